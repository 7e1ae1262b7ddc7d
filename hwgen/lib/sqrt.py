"""The square root of an integer."""

from __future__ import annotations

from typing import Any

from hwgen.errors import DesignError
from hwgen.lang import Input, Output, Signal, UInt, concat, implementation, module, mux, reference


@module
class IntSqrt:
    """y is the square root of x, rounded down, and `remainder` is x - y * y.

    Args:
        type: A `UInt` type for x.

    Example:
        >>> from hwgen import *
        >>> from hwgen.lib import IntSqrt
        >>> out = Model(IntSqrt(type=UInt(8)), engine="python")(x=[49, 99])
        >>> out.y.tolist(), out.remainder.tolist()
        ([7, 9], [0, 18])
    """

    type: UInt = UInt(32)

    x = Input(lambda p: p.type)
    y = Output(lambda p: UInt(p._bits))
    remainder = Output(lambda p: UInt(p._bits + 1))

    def __post_init__(self) -> None:
        if not isinstance(self.type, UInt):
            raise DesignError(
                f"IntSqrt takes a UInt type, not {self.type!r}",
                hint="x.view(UInt(n)) gives the bits of fixed point; x.sqrt() takes a float",
            )

    @property
    def _bits(self) -> int:
        return (self.type.width + 1) // 2

    @reference
    def definition(self) -> None:
        """The greatest number whose square is at most x, found bit by bit."""
        root = greatest_root(self.x, self._bits)
        self.y.drive(root)
        self.remainder.drive((self.x - root * root).wrap(self.remainder.type))

    @implementation
    def restoring(self) -> None:
        """One subtractor for each bit of the root, and no multiplier."""
        root, remainder = restoring_root(self.x.wrap(UInt(2 * self._bits)))
        self.y.drive(root)
        self.remainder.drive(remainder)


def greatest_root(square: Signal, bits: int) -> Any:
    """The greatest number of that many bits whose square is at most `square`."""
    root: Any = 0
    for bit in reversed(range(bits)):
        trial = root | 1 << bit
        root = mux(trial * trial <= square, trial, root)
    return root


def restoring_root(pairs: Signal) -> tuple[Signal, Signal]:
    """The root and the remainder of a number whose width is even."""
    root = remainder = UInt(0).const(0)
    for low in reversed(range(0, pairs.type.width, 2)):
        remainder = concat(remainder, pairs[low : low + 2])
        trial = remainder - (root << 2 | 1)
        root = concat(root, trial >= 0)
        remainder = mux(trial >= 0, trial, remainder).wrap(UInt(root.type.width + 1))
    return root, remainder
