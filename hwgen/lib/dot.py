"""The dot product of floats, with one rounding."""

from __future__ import annotations

from typing import Any, NamedTuple

from hwgen.errors import DesignError
from hwgen.lang import (
    BF16,
    Array,
    Float,
    Input,
    Rounding,
    Signal,
    UInt,
    array,
    concat,
    implementation,
    maximum,
    module,
    mux,
    reference,
)
from hwgen.lib.floats import exact
from hwgen.lib.floats.datapath import GUARD, Unrounded, place, rounded
from hwgen.lib.floats.operand import Operand, unpack
from hwgen.lib.floats.unit import Rounded, Unit, any_of, check_format
from hwgen.lib.parameters import make_ints

_MOST_EXPONENT_BITS = 13
"""The sum has two bits for each exponent, and a scalar has at most 65,536."""


class _Term(NamedTuple):
    """`value << places`, in units of the least product."""

    value: Signal
    places: Signal


class _Piece(NamedTuple):
    """What a term adds to one limb of the sum."""

    value: Any
    limb: Any


@module
class Dot(Unit):
    """y = a[0] * b[0] + a[1] * b[1] + ..., computed exactly and rounded once.

    So the order of the terms does not matter, and nothing overflows unless the result does.
    `flags` holds invalid (16), divide by zero (8), overflow (4), underflow (2) and inexact (1).

    Args:
        format: The `Float` type of y.
        rounding: One of the five IEEE 754 modes. None adds the input `rounding` instead.
        tininess: Whether underflow is judged `"after"` rounding or `"before"`.
        length: The number of terms.
        type: The `Float` type of the elements of a and b.

    Example:
        >>> from hwgen import *
        >>> from hwgen.lib import Dot
        >>> model = Model(Dot(length=3, type=BF16), engine="python")
        >>> model(a=[[2.0**100, 3, -(2.0**100)]], b=[[1, 0.5, 1]]).y.tolist()
        [1.5]
    """

    length: int
    type: Float = BF16

    a = Input(lambda p: Array(p.type, p.length))
    b = Input(lambda p: Array(p.type, p.length))

    def check_types(self) -> None:
        make_ints(self, "length", least=1)
        check_format(self, self.format)
        if not isinstance(self.type, Float) or self.type.exp > _MOST_EXPONENT_BITS:
            raise DesignError(
                f"Dot takes a float type with up to {_MOST_EXPONENT_BITS} exponent bits, "
                f"not {self.type!r}",
                hint="for integers and fixed point, a @ b is exact",
            )

    @reference
    def definition(self) -> None:
        total: Any = sum(value << places for value, places in self._terms())
        finite = exact.rounded(self, exact.Exact(total < 0, abs(total), self._least_exponent))
        self._finish(finite, is_zero=total == 0)

    @implementation
    def limbs(self) -> None:
        """The sum is cut into limbs with no carries between them, and only two are normalised."""
        terms, spare = self._terms(), self.length.bit_length() + 1
        product_bits = 2 * self.type.frac + 3
        limb_bits = 1 << (max(product_bits, self.precision + GUARD, spare + 1) - 1).bit_length()
        sum_bits = (2 << self.type.exp) - 4 + product_bits + spare
        limbs = _sum(terms, limb_bits, count=max(-(-sum_bits // limb_bits), 2))

        negative = limbs[-1][-1]
        significant = concat(*(mux(negative, ~x.all(), x.any()) for x in reversed(limbs)))
        low = maximum(len(limbs) - 2 - significant.leading_zeros(), 0)
        occupied = concat(*(x.any() for x in reversed(limbs)))
        windows = [concat(limbs[i + 1], x, occupied[:i].any()) for i, x in enumerate(limbs[:-1])]
        width = 2 * limb_bits + 2
        window = concat(negative, array(windows)[low])
        size = ((window ^ -negative) + negative).wrap(UInt(width))

        top = low * limb_bits + (self._least_exponent + width - 2 + self.format.bias)
        placed = place(Unrounded(top, size), self.precision + GUARD, size.leading_zeros(), width)
        self._finish(rounded(self, negative, placed), is_zero=~occupied.any())

    @property
    def _least_exponent(self) -> int:
        return 2 * (1 - self.type.bias - self.type.frac)

    def _factors(self) -> list[tuple[Operand, Operand]]:
        return [(unpack(a), unpack(b)) for a, b in zip(self.a, self.b)]

    def _terms(self) -> list[_Term]:
        return [
            _Term(
                mux(a.sign ^ b.sign, -a.significand, a.significand) * b.significand,
                a.exponent + b.exponent - 2,
            )
            for a, b in self._factors()
        ]

    def _finish(self, finite: Rounded, is_zero: Signal) -> None:
        factors = self._factors()
        signs = array(a.sign ^ b.sign for a, b in factors)
        infinite = array((a.infinite | b.infinite) & ~(a.nan | b.nan) for a, b in factors)
        above, below = (infinite & ~signs).any(), (infinite & signs).any()
        undefined = (a.infinite & b.zero | a.zero & b.infinite for a, b in factors)
        zero_sign = mux(self.rounds(Rounding.FLOOR), signs.any(), signs.all())
        sign = mux(above | below, below, mux(is_zero, zero_sign, finite.sign))
        self.answer(
            finite._replace(sign=sign),
            [x for pair in factors for x in pair],
            invalid=any_of(above & below, *undefined),
            infinite=above | below,
        )


def _sum(terms: list[_Term], limb_bits: int, count: int) -> list[Signal]:
    """The limbs of the terms' sum in two's complement, the lowest first."""
    evens, odds = zip(*(_pieces(term, limb_bits) for term in terms))
    # Each limb borrows from the next, so that none is negative and every carry goes up.
    loan = len(terms)
    offset = (loan << limb_bits) - loan
    totals = [_limb_sum(odds if i % 2 else evens, i // 2, offset) for i in range(count)]
    spills: list[Any] = [loan, *(total >> limb_bits for total in totals)]
    limbs = [(x[:limb_bits] + spill).wrap(UInt(limb_bits + 1)) for x, spill in zip(totals, spills)]
    # A short adder finds the carry into each limb, from those that make one or pass one on.
    makes = concat(*(x[-1] for x in reversed(limbs)))
    allows = makes | concat(*(x[:-1].all() for x in reversed(limbs)))
    carries = (makes + allows) ^ makes ^ allows
    return [(x + carries[i]).wrap(UInt(limb_bits)) for i, x in enumerate(limbs)]


def _pieces(term: _Term, limb_bits: int) -> tuple[_Piece, _Piece]:
    """A term lies in two limbs. Gives its part in the even one and the odd, each numbered apart."""
    within = limb_bits.bit_length() - 1
    moved, first = term.value << term.places[:within], term.places >> within
    low, high = moved[:limb_bits], moved >> limb_bits
    even = _Piece(mux(first[0], high, low), first + 1 >> 1)
    return even, _Piece(mux(first[0], low, high), first >> 1)


def _limb_sum(pieces: tuple[_Piece, ...], limb: int, offset: int) -> Any:
    """The offset plus the pieces that lie in a limb.

    Two pieces share a limb in at most one place, so every limb uses the same adder for a pair.
    """
    total: Any = 0
    for i in range(0, len(pieces), 2):
        base = 0 if i else offset
        x = pieces[i]
        chosen: Any = base
        value = x.value + base
        for y in pieces[i + 1 : i + 2]:
            value += mux(x.limb == y.limb, y.value, 0)
            chosen = mux(y.limb == limb, y.value + base, base)
        total += mux(x.limb == limb, value, chosen)
    return total
