"""The language: types, signals, decorators and elaboration."""

from hwgen.lang.aggregates import Array, Struct, array
from hwgen.lang.bundles import Bundle, flipped
from hwgen.lang.complex import Complex
from hwgen.lang.conditions import elsewhen, otherwise, when
from hwgen.lang.crossings import crossing, reset_when, synchronize
from hwgen.lang.decorators import externmodule, implementation, module, reference
from hwgen.lang.design import Design
from hwgen.lang.domains import Domain
from hwgen.lang.drivers import Reg, Wire
from hwgen.lang.elaborate import instance
from hwgen.lang.enums import Enum
from hwgen.lang.external import ExternalFunction, Out
from hwgen.lang.fixed import Fixed
from hwgen.lang.floats import BF16, FP8_E4M3, FP8_E5M2, FP16, FP32, FP64, Float
from hwgen.lang.functions import concat, maximum, minimum, mux
from hwgen.lang.integers import Bit, SInt, UInt
from hwgen.lang.modules import use
from hwgen.lang.ports import Input, Output
from hwgen.lang.properties import cover, display, ensure, require
from hwgen.lang.rounding import Rounding
from hwgen.lang.rules import rule
from hwgen.lang.signal import Signal, Type
from hwgen.lang.state import Memory, delay, stage
from hwgen.lang.streams import Stream
from hwgen.lang.switches import case, default, switch

__all__ = [
    "BF16",
    "FP8_E4M3",
    "FP8_E5M2",
    "FP16",
    "FP32",
    "FP64",
    "Array",
    "Bit",
    "Bundle",
    "Complex",
    "Design",
    "Domain",
    "Enum",
    "ExternalFunction",
    "Fixed",
    "Float",
    "Input",
    "Memory",
    "Out",
    "Output",
    "Reg",
    "Rounding",
    "SInt",
    "Signal",
    "Stream",
    "Struct",
    "Type",
    "UInt",
    "Wire",
    "array",
    "case",
    "concat",
    "cover",
    "crossing",
    "default",
    "delay",
    "display",
    "elsewhen",
    "ensure",
    "externmodule",
    "flipped",
    "implementation",
    "instance",
    "maximum",
    "minimum",
    "module",
    "mux",
    "otherwise",
    "reference",
    "require",
    "reset_when",
    "rule",
    "stage",
    "switch",
    "synchronize",
    "use",
    "when",
]
