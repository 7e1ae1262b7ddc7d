"""The parts of a float, and what kind of value it is."""

from __future__ import annotations

from typing import NamedTuple

from hwgen.lang import Float, Signal, concat, maximum


class Operand(NamedTuple):
    """If finite, it is `significand * 2**(exponent - bias - frac)`, with its sign."""

    sign: Signal
    exponent: Signal
    """Biased, and 1 for a subnormal."""
    significand: Signal
    """With its leading bit, which is 0 for a subnormal."""
    zero: Signal
    infinite: Signal
    nan: Signal
    signalling: Signal


def unpack(x: Signal) -> Operand:
    format = x.type
    assert isinstance(format, Float)
    field, fraction = x[format.frac : -1], x[: format.frac]
    normal = field.any()
    nan = x != x
    return Operand(
        sign=x[-1],
        exponent=maximum(field, 1),
        significand=concat(normal, fraction),
        zero=~normal & ~fraction.any(),
        infinite=field.all() & ~fraction.any() & format.infinity,
        nan=nan,
        signalling=nan & ~fraction[-1],
    )


def normalised(x: Operand) -> Operand:
    """The same value with a leading one, unless it is zero. The exponent may fall below 1."""
    zeros = x.significand.leading_zeros()
    return x._replace(exponent=x.exponent - zeros, significand=x.significand.shl(zeros))
