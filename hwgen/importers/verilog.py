"""Designs from Verilog."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from hwgen.importers.cells import convert
from hwgen.importers.yosys import Source
from hwgen.ir import Extern, Netlist
from hwgen.lang.ready_made import ready_made

File = str | os.PathLike[str]


def from_verilog(
    *files: File,
    top: str,
    parameters: Mapping[str, Any] | None = None,
    clock: str | None = None,
    includes: Sequence[File] = (),
    defines: Mapping[str, Any] | None = None,
) -> Any:
    extern = Extern(
        files=tuple(Path(file).absolute() for file in files),
        parameters=tuple((parameters or {}).items()),
        clock=clock,
    )
    return ready_made(read(Source(top, extern, tuple(Path(p).absolute() for p in includes))))


def read(source: Source) -> Netlist:
    reading = source.read()
    netlist, clock = convert(source.top, reading.module, source.extern.clock, source.location)
    return replace(netlist, extern=replace(source.extern, clock=clock))
