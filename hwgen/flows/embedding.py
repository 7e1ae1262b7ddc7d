"""Using a design in a PyCDE system."""

from __future__ import annotations

from typing import Any

from hwgen.compiler import compile_design
from hwgen.verilog import refuse_calls
from hwgen.verilog.embedding import pycde_module


def to_pycde(design: Any, *, target: str = "generic", clock_mhz: float | None = None) -> Any:
    """A target's hardware as a PyCDE module's class, with its `latency` as an attribute."""
    netlist = compile_design(design, target, clock_mhz)
    refuse_calls(netlist)
    return pycde_module(netlist)
