"""What a simulator compiles, and what comes of it."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

WAVES = "dump.vcd"
"""Where a run leaves its waveform, in its working folder."""
TIMESCALE = "1ns/1ps"


@dataclass(frozen=True)
class Sources:
    top: str
    files: Mapping[str, bytes]
    """Every file by its relative name, with those that are only included or read."""
    compiled: tuple[str, ...]
    defines: tuple[str, ...] = ()
    objects: tuple[Path, ...] = ()
    """The C side of the DPI imports, whose symbols change whenever it does."""
    public: bool = False
    """Whether cocotb may reach every signal, which slows Verilator."""
    waves: bool = False
    optimise: bool = False
    """Whether the run is long enough to repay a slower build."""
    stepped: bool = False
    """Whether the top is the harness, which `stepper.h` clocks under Verilator."""

    @property
    def key(self) -> list[str | bytes]:
        options = self.top, self.compiled, self.defines, self.public, self.waves, self.optimise
        return [repr(options), *self.files, *self.files.values()]

    def write(self, folder: Path) -> None:
        for name, text in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(text)


class Executable(NamedTuple):
    command: list[str | os.PathLike[str]]
    environment: dict[str, str]
