"""Running a design's SystemVerilog in Verilator or Icarus, under cocotb."""

from hwgen.simulators.launch import Launch, launched, prepare
from hwgen.simulators.program import Observation, SimulatorProgram

__all__ = ["Launch", "Observation", "SimulatorProgram", "launched", "prepare"]
