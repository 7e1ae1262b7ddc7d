"""The implementations' shifters and their rounder."""

from __future__ import annotations

from typing import Any, NamedTuple

from hwgen.lang import Signal, UInt, concat, maximum, mux
from hwgen.lib.floats.unit import Rounded, Unit

GUARD = 3
"""Bits kept below the last place: guard, round, and sticky, which is 1 if any lower bit was."""


class Unrounded(NamedTuple):
    """A significand, and the biased exponent of its top bit."""

    exponent: Any
    significand: Signal


def shift_sticky(x: Signal, places: Signal) -> Signal:
    """Shifts right, and sets the lowest bit if a 1 was lost."""
    lost = x & ~x.type.const((1 << x.type.width) - 1).shl(places)
    return (lost.any() | x >> places).wrap(x.type)


def resized(x: Signal, width: int) -> Signal:
    """The top bits of x, padded with zeros or ending in a sticky bit."""
    extra = x.type.width - width
    return x[extra:] | x[:extra].any() if extra > 0 else concat(x, UInt(-extra).const(0))


def normalise(x: Unrounded) -> Unrounded:
    """Shifts left until the top bit is 1, or the exponent is 1. The exponent must be positive."""
    word = x.significand.type
    # Setting the bit at the furthest allowed place caps the count, which saves a comparator.
    furthest = (1 << word.width) >> x.exponent
    places = (x.significand | furthest).wrap(word).leading_zeros()
    return Unrounded(x.exponent - places, x.significand.shl(places))


def normalise_once(x: Unrounded) -> Unrounded:
    """As `normalise`, where one place is enough."""
    low = ~x.significand[-1] & (x.exponent > 1)
    exponent = mux(low, x.exponent - 1, x.exponent)
    return Unrounded(exponent, mux(low, x.significand.shl(1), x.significand))


def place(x: Unrounded, width: int, zeros: Any = 0, most: int = 0) -> Unrounded:
    """Drops up to `most` leading `zeros`, or shifts right to reach exponent 1, with one shifter."""
    places = maximum(most - zeros, most + 1 - x.exponent)
    moved = shift_sticky(resized(x.significand, most + width), places)
    return Unrounded(maximum(x.exponent - zeros, 1), moved[:width])


def rounded(unit: Unit, sign: Signal, x: Unrounded, too_large: Signal | None = None) -> Rounded:
    """Rounds a significand with its guard bits, which is normal, or zero, or at exponent 1.

    `too_large` says whether its exponent is past the largest, if the unit has a cheap way to tell.
    """
    format = unit.format
    bits, last = x.significand, x.significand.type.width - unit.precision
    normal, fraction = bits[-1], bits[last:-1]
    half, more = bits[last - 1], bits[: last - 1].any()
    up = unit.rounds_up(sign, odd=bits[last], half=half, more=more)
    field = mux(normal, x.exponent[: format.exp], 0)
    truncated = concat(field.wrap(UInt(format.exp)), fraction)
    overflow = normal & (x.exponent > format.max_bits >> format.frac)
    overflow = overflow if too_large is None else too_large
    if not format.infinity:
        overflow |= truncated.all()
    tiny = ~normal
    if unit.tininess == "after":
        # With no lower limit on the exponent, it would round one place further down.
        finer = unit.rounds_up(sign, odd=True, half=bits[last - 2], more=bits[: last - 2].any())
        tiny &= ~(bits[last - 1 : -1].all() & finer)
    return Rounded(sign, truncated, overflow, tiny, half | more, up)
