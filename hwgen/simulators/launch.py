"""Compiling a design's Verilog for a simulator, and starting it with cocotb tests."""

from __future__ import annotations

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from hwgen import foreign
from hwgen.errors import DesignError, InputError, ToolError, here, suggest
from hwgen.simulators.sources import WAVES, Sources
from hwgen.tools import programs
from hwgen.tools.files import write_atomically
from hwgen.verilog import Verilog

_LOG = "log.txt"


def prepare(verilog: Verilog, simulator: str) -> Sources:
    """What the simulator would compile, if it can run this design."""
    if simulator not in programs.SIMULATORS:
        hint = suggest(simulator, programs.SIMULATORS)
        raise InputError(f"there is no simulator {simulator!r}", hint=hint, where=here())
    for obstacle in verilog.obstacles.values():
        raise obstacle
    functions = [function for module in verilog.modules for function in module.functions]
    if functions and simulator == "icarus":
        raise DesignError(
            f"Icarus has no DPI, so it cannot call the C function {functions[0].name}",
            hint="use Verilator, or give the extern its Verilog",
            where=functions[0].where,
        )
    programs.find("iverilog" if simulator == "icarus" else simulator)
    objects = dict.fromkeys(path for f in functions for path in foreign.dpi_code(f).objects)
    compiled = (*verilog.synthesis, *verilog.simulation)
    return Sources(verilog.top.name, verilog.files, compiled, objects=tuple(objects))


@cache
def _cocotb_libraries() -> str:
    from cocotb_tools import config
    from find_libpython import find_libpython

    if not (libpython := find_libpython()):
        raise ToolError(
            "cocotb needs this Python's shared library, which was not found",
            hint="install libpython (python3-dev on Debian), or build Python with --enable-shared",
        )
    return f"{libpython};{config.pygpi_entry_point()}"


@dataclass(frozen=True)
class Launch:
    """A running simulator, in a folder that lasts as long as it does."""

    process: subprocess.Popen[bytes]
    folder: Path

    @property
    def log(self) -> str:
        return (self.folder / _LOG).read_text("utf-8", "replace")

    def clear_log(self) -> None:
        os.truncate(self.folder / _LOG, 0)

    @property
    def results(self) -> Path:
        return self.folder / "results.xml"

    @property
    def complaints(self) -> list[str]:
        """What the Verilog reported with `$error` or `$fatal`. Icarus goes on after the first."""
        return re.findall(r"^(?:ERROR: |FATAL: |(?:\[\d+\] )?%(?:Error|Fatal): ).*", self.log, re.M)

    def save_waves(self, path: Path) -> None:
        if (self.folder / WAVES).exists():
            write_atomically(path, (self.folder / WAVES).read_bytes())


@contextmanager
def launched(
    sources: Sources,
    simulator: str,
    tests: str,
    environment: Mapping[str, str],
    files: Mapping[str, bytes] = {},
    **options: Any,
) -> Iterator[Launch]:
    """Starts the cocotb tests of a module. `files` join the design's in the working folder."""
    from hwgen.simulators import icarus, verilator

    executable = (icarus if simulator == "icarus" else verilator).build(sources)
    env = {
        "GPI_USERS": _cocotb_libraries(),
        "PYGPI_PYTHON_BIN": sys.executable,
        "COCOTB_TOPLEVEL": sources.top,
        "COCOTB_TEST_MODULES": tests,
        "COCOTB_RESULTS_FILE": "results.xml",
        "COCOTB_TRUST_INERTIAL_WRITES": str(int(simulator == "verilator")),
        **executable.environment,
        **environment,
    }
    what = f"starting {simulator}"
    with tempfile.TemporaryDirectory(prefix="hwgen-") as name:
        folder = Path(name)
        sources.write(folder)
        for file, text in files.items():
            (folder / file).write_bytes(text)
        with (folder / _LOG).open("ab") as log:
            options = {"cwd": folder, "stdout": log, "stderr": log, **options}
            with programs.started(executable.command, what=what, env=env, **options) as process:
                yield Launch(process, folder)
