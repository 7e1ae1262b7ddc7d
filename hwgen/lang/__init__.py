"""The language: types, signals, decorators and elaboration."""

from hwgen.lang.aggregates import Array, Struct, array
from hwgen.lang.conditions import elsewhen, otherwise, when
from hwgen.lang.drivers import Reg, Wire
from hwgen.lang.elaborate import instance
from hwgen.lang.enums import Enum
from hwgen.lang.function import ExternalFunction, Out
from hwgen.lang.functions import concat, maximum, minimum, mux
from hwgen.lang.integers import Bit, SInt, UInt
from hwgen.lang.modules import externmodule, implementation, module, reference, use
from hwgen.lang.ports import Input, Output
from hwgen.lang.rounding import Rounding
from hwgen.lang.signal import Signal, Type
from hwgen.lang.state import Memory, delay, require, stage

__all__ = [
    "Array",
    "Bit",
    "Enum",
    "ExternalFunction",
    "Input",
    "Memory",
    "Out",
    "Output",
    "Reg",
    "Rounding",
    "SInt",
    "Signal",
    "Struct",
    "Type",
    "UInt",
    "Wire",
    "array",
    "concat",
    "delay",
    "elsewhen",
    "externmodule",
    "implementation",
    "instance",
    "maximum",
    "minimum",
    "module",
    "mux",
    "otherwise",
    "reference",
    "require",
    "stage",
    "use",
    "when",
]
