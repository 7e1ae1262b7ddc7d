"""Square root of floats."""

from __future__ import annotations

from hwgen.lang import Signal, UInt, concat, implementation, module, mux, reference
from hwgen.lib.floats import exact
from hwgen.lib.floats.datapath import GUARD, Unrounded, place, resized, rounded
from hwgen.lib.floats.operand import normalised, unpack
from hwgen.lib.floats.unit import Rounded, Unit
from hwgen.lib.sqrt import greatest_root, restoring_root


@module
class FloatSqrt(Unit):
    """y = sqrt(a), rounded as in IEEE 754.

    `flags` holds invalid (16), divide by zero (8), overflow (4), underflow (2) and inexact (1).

    Args:
        format: The `Float` type of the operands and of y.
        rounding: One of the five IEEE 754 modes. None adds the input `rounding` instead.
        tininess: Whether underflow is judged `"after"` rounding or `"before"`.

    Example:
        >>> from hwgen import *
        >>> from hwgen.lib import FloatSqrt
        >>> design = FloatSqrt(format=FP16)
        >>> Model(design, engine="python")(a=[2.25]).y.tolist()
        [1.5]
    """

    operands = 1

    @reference
    def definition(self) -> None:
        x = exact.value(normalised(unpack(self.a)), self.format)
        places = self.precision + 3
        places += (x.exponent - places) & 1
        square = x.magnitude << places
        root = greatest_root(square, self.precision + 2)
        whole = exact.Exact(x.sign, root, x.exponent - places >> 1)
        self.finish(exact.rounded(self, exact.and_a_little(whole, root * root != square)))

    @implementation
    def restoring(self) -> None:
        """One subtractor for each bit of the root, and each a bit longer than the last."""
        a = normalised(unpack(self.a))
        twice = a.exponent + self.format.bias
        square = mux(twice[0], a.significand << 1, a.significand).wrap(UInt(self.precision + 1))
        root = Unrounded(twice >> 1, _root(square, self.precision + 1))
        self.finish(rounded(self, a.sign, place(root, self.precision + GUARD)))

    def finish(self, finite: Rounded) -> None:
        a = unpack(self.a)
        self.answer(finite, [a], invalid=a.sign & ~a.zero & ~a.nan, infinite=a.infinite)


def _root(square: Signal, count: int) -> Signal:
    """The first bits of the root of a number with two bits before its point, and a sticky bit."""
    root, remainder = restoring_root(resized(square, 2 * count))
    return concat(root, remainder.any())
