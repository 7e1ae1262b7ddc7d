"""From a design and a target to a netlist."""

from hwgen.compiler.hierarchy import compile_design, compile_reference

__all__ = ["compile_design", "compile_reference"]
