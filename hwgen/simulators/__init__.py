"""Running a design's SystemVerilog in Verilator or Icarus, under cocotb."""

from hwgen.simulators.launch import SIMULATORS, launched, prepare
from hwgen.simulators.program import SimulatorProgram

__all__ = ["SIMULATORS", "SimulatorProgram", "launched", "prepare"]
