"""Ranges of integers, and the bits that hold them."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple


class Interval(NamedTuple):
    """Every integer from lo to hi, both included."""

    lo: int
    hi: int

    @property
    def signed(self) -> bool:
        return self.lo < 0

    @property
    def width(self) -> int:
        """The fewest bits that hold the range: two's complement if it is signed."""
        if self.lo >= 0:
            return self.hi.bit_length()
        return max(~self.lo, self.hi).bit_length() + 1

    def holds(self, other: Interval) -> bool:
        return self.lo <= other.lo and other.hi <= self.hi


def hull(*ranges: Interval) -> Interval:
    lows, highs = zip(*ranges)
    return Interval(min(lows), max(highs))


@lru_cache(maxsize=4096)
def span(width: int, signed: bool) -> Interval:
    """Every value of that many bits."""
    if signed and width:
        return Interval(-(1 << width - 1), (1 << width - 1) - 1)
    return Interval(0, (1 << width) - 1)


def wrap(value: int, width: int, signed: bool) -> int:
    """The low bits of a value, read as signed or unsigned."""
    value &= (1 << width) - 1
    if signed and width and value >> width - 1:
        return value - (1 << width)
    return value
