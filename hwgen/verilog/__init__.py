"""From a hierarchical netlist to CIRCT IR and SystemVerilog."""

from hwgen.verilog.calls import refuse_calls
from hwgen.verilog.emission import Verilog, emit
from hwgen.verilog.modules import Module
from hwgen.verilog.state import NO_REQUIRE

__all__ = ["NO_REQUIRE", "Module", "Verilog", "emit", "refuse_calls"]
