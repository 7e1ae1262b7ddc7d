"""IEEE 754 arithmetic units, for floats of any size."""

from hwgen.lib.floats.add import FloatAdd, FloatSub
from hwgen.lib.floats.compare import FloatCompare
from hwgen.lib.floats.convert import FloatConvert
from hwgen.lib.floats.divide import FloatDiv
from hwgen.lib.floats.fma import FloatFma
from hwgen.lib.floats.multiply import FloatMul
from hwgen.lib.floats.sqrt import FloatSqrt

__all__ = [
    "FloatAdd",
    "FloatCompare",
    "FloatConvert",
    "FloatDiv",
    "FloatFma",
    "FloatMul",
    "FloatSqrt",
    "FloatSub",
]
