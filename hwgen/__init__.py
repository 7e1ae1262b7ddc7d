"""Generate hardware accelerators and check them against a compiled reference."""

from hwgen import lang
from hwgen.building import build
from hwgen.checking.check import check
from hwgen.compiler.accelerating import accelerator
from hwgen.compiler.rules.marking import rewritten
from hwgen.compiler.streaming import streamed
from hwgen.errors import (
    DesignError,
    HwgenError,
    InputError,
    LaunchError,
    Mismatch,
    ToolError,
    Undecided,
)
from hwgen.importers import from_circt, from_pycde, from_verilog
from hwgen.lang import *  # noqa: F403
from hwgen.running.model import Model
from hwgen.verilog.building import Build
from hwgen.verilog.embedding import to_pycde

__all__ = [
    "Build",
    "DesignError",
    "HwgenError",
    "InputError",
    "LaunchError",
    "Mismatch",
    "Model",
    "ToolError",
    "Undecided",
    "accelerator",
    "build",
    "check",
    "from_circt",
    "from_pycde",
    "from_verilog",
    "rewritten",
    "streamed",
    "to_pycde",
]
__all__ += lang.__all__
