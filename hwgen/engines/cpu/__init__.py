"""The engine that runs a netlist as compiled vector code, on all cores."""

from hwgen.engines.cpu.program import CpuProgram

__all__ = ["CpuProgram"]
