"""Float operators on the processor's own FP32 and FP64, where those give the same bits."""

from __future__ import annotations

from hwgen.ir import Op, ops
from hwgen.lang import (
    FP32,
    FP64,
    Float,
    Input,
    Output,
    Rounding,
    Signal,
    UInt,
    concat,
    minimum,
    module,
    mux,
    reference,
)
from hwgen.lang.float_signal import FloatOperation
from hwgen.lang.integers import compute, integer

_OPERATIONS = {
    "add": (ops.FADD, 2),
    "sub": (ops.FADD, 2),
    "mul": (ops.FMUL, 2),
    "truediv": (ops.FDIV, 2),
    "sqrt": (ops.FSQRT, 1),
    "fma": (ops.FFMA, 3),
    "convert": (None, 1),
}


def native(operation: FloatOperation) -> NativeFloat | None:
    name, source, result, rounding = operation
    if (
        isinstance(source, Float)
        and isinstance(result, Float)
        and rounding is Rounding.NEAREST_EVEN
    ):
        for wide in (FP32, FP64):
            if _holds(wide, source) and _holds(wide, result) and _rounds_alike(name, result, wide):
                return NativeFloat(operation=name, source=source, format=result, wide=wide)
    return None


def _holds(wide: Float, format: Float) -> bool:
    return format.frac <= wide.frac and format.exp + (not format.infinity) <= wide.exp


def _rounds_alike(name: str, format: Float, wide: Float) -> bool:
    """Whether rounding to `wide` and then to `format` is the same as rounding once."""
    if format == wide or name == "convert":
        return True
    # Twice the precision and two bits is enough for + - * / and roots, but not when fused. Where
    # the wide format is subnormal too, it must still hold a whole product below the last place.
    precision = format.frac + 1
    needed = 3 * precision if format.exp == wide.exp else 2 * precision + 2
    return name != "fma" and needed <= wide.frac + 1


@module
class NativeFloat:
    """Widens the operands, applies one instruction, and narrows its result."""

    operation: str
    source: Float
    format: Float
    wide: Float

    a = Input(lambda p: p.source)
    b = Input(lambda p: p.source if _OPERATIONS[p.operation][1] > 1 else None)
    c = Input(lambda p: p.source if _OPERATIONS[p.operation][1] > 2 else None)
    y = Output(lambda p: p.format)

    @reference
    def definition(self) -> None:
        op, count = _OPERATIONS[self.operation]
        operands = [self.widened(getattr(self, port)) for port in "abc"[:count]]
        if self.operation == "sub":
            operands[1] ^= 1 << self.wide.width - 1
        bits = self.instruction(op, *operands) if op else operands[0]
        self.y.drive(
            (bits if op and self.format == self.wide else self.narrowed(bits)).view(self.format)
        )

    def instruction(self, op: Op, *operands: Signal | int) -> Signal:
        width = self.wide.width
        return compute(op, *map(integer, operands), attr=width, to=UInt(width))

    def power(self, exponent: int) -> int:
        """The bits of 2**exponent."""
        return exponent + self.wide.bias << self.wide.frac

    def widened(self, x: Signal) -> Signal:
        source, wide = self.source, self.wide
        padding = UInt(wide.frac - source.frac).const(0)
        if source.exp == wide.exp:
            return concat(x, padding)
        size, least = x[:-1], self.power(1 - source.bias)
        normal = concat(size, padding) + self.power(-source.bias)
        # A subnormal 0.f is 1.f less 1.0, at the least exponent.
        subnormal = self.instruction(
            ops.FADD, concat(size, padding) + least, least | 1 << wide.width - 1
        )
        beyond = mux(size > source.max_bits + source.infinity, wide.nan_bits, wide.max_bits + 1)
        bits = mux(size > source.max_bits, beyond, mux(size < 1 << source.frac, subnormal, normal))
        return concat(x[-1], bits[: wide.width - 1])

    def narrowed(self, bits: Signal) -> Signal:
        format, wide = self.format, self.wide
        size, spare = bits[:-1], wide.frac - format.frac
        rebiased = (size - self.power(-format.bias)).wrap(size.type)
        result = rebiased + ((1 << spare - 1) - 1) + rebiased[spare] >> spare if spare else rebiased
        if format.exp < wide.exp:
            # Added to this, a subnormal is rounded to its last place, and fills the low bits.
            large = self.power(1 - format.bias + spare)
            subnormal = self.instruction(ops.FADD, size, large)[: format.frac + 1]
            result = mux(size < self.power(1 - format.bias), subnormal, result)
        result = minimum(result, format.max_bits + 1).wrap(UInt(format.width - 1))
        nan = size > wide.max_bits + 1
        if not format.infinity:
            nan |= result > format.max_bits
        return mux(nan, format.nan_bits, concat(bits[-1], result))
