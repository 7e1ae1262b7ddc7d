"""Design elements, written only with the public language."""

from hwgen.lib.axi.buses import Axi, AxiLite
from hwgen.lib.axi.dma import AxiReader, AxiWriter
from hwgen.lib.axi.registers import Registers
from hwgen.lib.axi.sharing import share_bus
from hwgen.lib.biquad import Biquad
from hwgen.lib.counter import Counter
from hwgen.lib.crc import Crc
from hwgen.lib.crossings import AsyncFifo, PulseCrossing, ResetCrossing, ValueCrossing
from hwgen.lib.dot import Dot
from hwgen.lib.dsp import DSP48E1, SB_MAC16
from hwgen.lib.fft import Fft
from hwgen.lib.fir import Fir
from hwgen.lib.floats import (
    FloatAdd,
    FloatCompare,
    FloatConvert,
    FloatDiv,
    FloatFma,
    FloatMul,
    FloatSqrt,
    FloatSub,
)
from hwgen.lib.function import Function
from hwgen.lib.gemm import Gemm
from hwgen.lib.matmul import ConstMatMul, ConstMul
from hwgen.lib.multiply import Multiply
from hwgen.lib.resize import Resize
from hwgen.lib.routing import Arbiter, Fork, Join, Route
from hwgen.lib.rules import dsp48_preadder, dsp48_preadder_registered, one_adder
from hwgen.lib.sqrt import IntSqrt
from hwgen.lib.streams import Fifo, SkidBuffer

__all__ = [
    "DSP48E1",
    "SB_MAC16",
    "Arbiter",
    "AsyncFifo",
    "Axi",
    "AxiLite",
    "AxiReader",
    "AxiWriter",
    "Biquad",
    "ConstMatMul",
    "ConstMul",
    "Counter",
    "Crc",
    "Dot",
    "Fft",
    "Fifo",
    "Fir",
    "FloatAdd",
    "FloatCompare",
    "FloatConvert",
    "FloatDiv",
    "FloatFma",
    "FloatMul",
    "FloatSqrt",
    "FloatSub",
    "Fork",
    "Function",
    "Gemm",
    "IntSqrt",
    "Join",
    "Multiply",
    "PulseCrossing",
    "Registers",
    "ResetCrossing",
    "Resize",
    "Route",
    "SkidBuffer",
    "ValueCrossing",
    "dsp48_preadder",
    "dsp48_preadder_registered",
    "one_adder",
    "share_bus",
]
