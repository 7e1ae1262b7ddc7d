"""Constant coefficients, and the types of the exact sums that they weight."""

from __future__ import annotations

import math
from collections.abc import Iterable
from fractions import Fraction
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from hwgen.errors import DesignError
from hwgen.lang import Fixed, SInt, UInt

Exact = UInt | SInt | Fixed

_MOST_BITS = 1024
_MOST_FRACTION_BITS = 32
"""Nearly every float is a multiple of 2**-60. One that needs more bits than this is unrounded."""


class Coefficients(NamedTuple):
    """A matrix of integers that count in units of 2**-frac."""

    rows: tuple[tuple[int, ...], ...]
    frac: int


def is_sequence(value: Any) -> bool:
    return isinstance(value, tuple | list | range) or np.ndim(value) > 0


def coefficients(rows: Iterable[Iterable[Any]], type: Any, module: str) -> Coefficients:
    """Checks the coefficients for inputs of a type, and converts them to integers."""
    if not isinstance(type, Exact):
        raise DesignError(
            f"{module} takes a UInt, SInt or Fixed type, not {type!r}",
            hint="its result is exact, which a float's would not be",
        )
    values = [[_fraction(entry, type, module) for entry in row] for row in rows]
    unit = max(value.denominator for row in values for value in row)
    whole = tuple(tuple(int(value * unit) for value in row) for row in values)
    if (bits := max(entry.bit_length() for row in whole for entry in row)) > _MOST_BITS:
        raise DesignError(
            f"a coefficient of {bits:,} bits is past {module}'s limit of {_MOST_BITS:,}",
            hint="write the product as constant * x",
        )
    return Coefficients(whole, unit.bit_length() - 1)


def _fraction(entry: Any, type: Exact, module: str) -> Fraction:
    entry = entry.item() if isinstance(entry, np.generic) else entry
    if isinstance(entry, Integral):
        return Fraction(int(entry))
    if not isinstance(entry, Real) or not math.isfinite(entry):
        raise DesignError(f"{module} multiplies by finite numbers, not by {entry!r}")
    value = Fraction(entry)  # type: ignore[call-overload]
    if (value * 2**_MOST_FRACTION_BITS).denominator > 1:
        raise DesignError(
            f"{module} cannot multiply by {entry} exactly in {_MOST_FRACTION_BITS} fraction bits",
            hint="round them first, to a type that holds the largest: Fixed(18, 14).quantize(c)",
        )
    if value.denominator > 1 and not isinstance(type, Fixed):
        raise DesignError(
            f"{module} of {type} multiplies by integers, not by {entry}",
            hint=f"scale the coefficients, or use the type {Fixed(type.width, 0, type.signed)}",
        )
    return value  # type: ignore[no-any-return]


def ends(type: Exact) -> tuple[int, int]:
    """The least and the greatest value, in units of the last place."""
    least = -(1 << type.width >> 1) if type.signed else 0
    return least, least + (1 << type.width) - 1


def integer_type(least: int, greatest: int) -> UInt | SInt:
    """The narrowest type that holds a range."""
    if least >= 0:
        return UInt(greatest.bit_length())
    return SInt(max(~least, greatest).bit_length() + 1)


def sum_type(rows: Iterable[Iterable[int]], type: Any, frac: int = 0) -> Exact:
    """The narrowest type that holds `matrix @ x`, for any values x of the given type."""
    lo, hi = ends(type)
    products = [[sorted((c * lo, c * hi)) for c in row] for row in rows]
    least, greatest = ([sum(p[end] for p in row) for row in products] for end in (0, 1))
    whole = integer_type(min(least), max(greatest))
    return Fixed(whole.width, type.frac + frac, whole.signed) if isinstance(type, Fixed) else whole
