"""Float addition and subtraction."""

from __future__ import annotations

from hwgen.lang import Signal, UInt, implementation, module, mux, reference
from hwgen.lib.floats import exact
from hwgen.lib.floats.datapath import GUARD, Unrounded, normalise, resized, rounded, shift_sticky
from hwgen.lib.floats.operand import Operand, unpack
from hwgen.lib.floats.unit import Rounded, Unit


class _Adder(Unit):
    def addend(self) -> Signal:
        return self.b

    @reference
    def definition(self) -> None:
        a, b = unpack(self.a), unpack(self.addend())
        x, y = exact.value(a, self.format), exact.value(b, self.format)
        finite = exact.rounded(self, exact.total(self, x, y, reach=self.precision + 2))
        sign = mux(a.infinite, a.sign, mux(b.infinite, b.sign, finite.sign))
        self.finish(finite._replace(sign=sign), a, b)

    @implementation
    def single_path(self) -> None:
        """Align, add, normalise, round: the least area."""
        large, small = self.ordered(swap=self.a[:-1] < self.b[:-1])
        total = self.aligned_sum(large, small, gap=large.exponent - small.exponent)
        # The sign of the new exponent tells whether the shift must stop short, for a subnormal.
        zeros = total.leading_zeros()
        exponent = large.exponent - zeros
        places = mux(exponent < 0, large.exponent, zeros).wrap(zeros.type)
        result = Unrounded(exponent + 1, total.shl(places))
        too_large = total[-1] & (large.exponent == self.format.max_bits >> self.format.frac)
        # In order of size, the smaller operand is not finite only if the larger is not either.
        small = small._replace(infinite=large.infinite & small.exponent.all(), nan=large.nan)
        finite = rounded(self, large.sign, result, too_large)
        self.finish_sum(finite, ~total.any(), large, small)

    @implementation("asic")
    def dual_path(self) -> None:
        """A sum needs a long shift before the adder or after it, never both: the least delay."""
        fields = slice(self.format.frac, -1)
        swap = self.a[fields] < self.b[fields]
        large, small = self.ordered(swap)
        a, b = unpack(self.a).exponent, unpack(self.b).exponent
        gap = mux(swap, b - a, a - b)[: self.format.exp]
        subtract = large.sign ^ small.sign
        near = subtract & (gap < 2)

        x = large.significand << 1
        y = mux(a[0] ^ b[0], small.significand, small.significand << 1)
        difference = mux(x < y, y - x, x - y).wrap(UInt(self.precision + 1))
        close = normalise(Unrounded(large.exponent, difference))

        wide = self.aligned_sum(large, small, gap)
        carry, borrow = wide[-1], subtract & ~wide[-2]
        far = mux(carry, wide, mux(borrow, wide.shl(2), wide.shl(1)))
        far_exponent = mux(
            carry, large.exponent + 1, mux(borrow, large.exponent - 1, large.exponent)
        )

        total = Unrounded(
            mux(near, close.exponent, far_exponent),
            mux(near, resized(close.significand, far.type.width), far),
        )
        finite = rounded(self, large.sign ^ (near & (x < y)), total)
        self.finish_sum(finite, self.a[:-1] == self.b[:-1], large, small)

    def ordered(self, swap: Signal) -> tuple[Operand, Operand]:
        a, b = self.a, self.addend()
        return unpack(mux(swap, b, a)), unpack(mux(swap, a, b))

    def aligned_sum(self, large: Operand, small: Operand, gap: Signal) -> Signal:
        """Its top bit is one place above that of the larger operand."""
        width, subtract = self.precision + GUARD, large.sign ^ small.sign
        x = resized(large.significand, width)
        y = shift_sticky(resized(small.significand, width), gap[: self.format.exp])[: width + 1]
        # The low bits of x are zero, so subtraction's carry can go in there.
        total = (x | subtract) + mux(subtract, ~y, y)
        return total.wrap(y.type)

    def finish_sum(self, total: Rounded, cancels: Signal, large: Operand, small: Operand) -> None:
        sign = self.sign_of_sum(total.sign, is_zero=cancels, signs_differ=large.sign ^ small.sign)
        # A sum in the subnormal range is exact, so it never underflows.
        self.finish(total._replace(sign=sign, tiny=False), large, small)

    def finish(self, result: Rounded, a: Operand, b: Operand) -> None:
        invalid = a.infinite & b.infinite & (a.sign ^ b.sign)
        self.answer(result, [a, b], invalid=invalid, infinite=a.infinite | b.infinite)


@module
class FloatAdd(_Adder):
    """y = a + b, rounded as in IEEE 754.

    `flags` holds invalid (16), divide by zero (8), overflow (4), underflow (2) and inexact (1).

    Args:
        format: The `Float` type of the operands and of y.
        rounding: One of the five IEEE 754 modes. None adds the input `rounding` instead.
        tininess: Whether underflow is judged `"after"` rounding or `"before"`.

    Example:
        >>> from hwgen import *
        >>> from hwgen.lib import FloatAdd
        >>> design = FloatAdd(format=FP16)
        >>> Model(design, engine="python")(a=[1.5], b=[2]).y.tolist()
        [3.5]
    """


@module
class FloatSub(_Adder):
    """y = a - b, rounded as in IEEE 754.

    `flags` holds invalid (16), divide by zero (8), overflow (4), underflow (2) and inexact (1).

    Args:
        format: The `Float` type of the operands and of y.
        rounding: One of the five IEEE 754 modes. None adds the input `rounding` instead.
        tininess: Whether underflow is judged `"after"` rounding or `"before"`.

    Example:
        >>> from hwgen import *
        >>> from hwgen.lib import FloatSub
        >>> design = FloatSub(format=FP16)
        >>> Model(design, engine="python")(a=[1.5], b=[2]).y.tolist()
        [-0.5]
    """

    def addend(self) -> Signal:
        return -self.b
