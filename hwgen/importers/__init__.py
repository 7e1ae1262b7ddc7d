"""Other people's designs, as netlists."""

from hwgen.importers.verilog import from_verilog

__all__ = ["from_verilog"]
