"""Integers of any width, held in machine words."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from hwgen.engines.llvm.words import Words, word_bits
from hwgen.ir import Interval


class Value(NamedTuple):
    """An integer: one word of at least its width, or 64-bit limbs, lowest first.

    A constant has no words. The bits above the width may hold anything, since most operations
    ignore them. In a `clean` value they are copies of the sign, or zeros if it is unsigned.
    """

    words: tuple[int, ...]
    range: Interval
    width: int
    signed: bool
    clean: bool = True


Computed = tuple[list[int], bool]
"""An operation's words, and whether they are right in every bit, not only within the width."""


def constant(value: int) -> Value:
    exact = Interval(value, value)
    return Value((), exact, max(exact.width, 1), value < 0)


def limb_count(width: int) -> int:
    return (width + 63) // 64


class Limbs(Words):
    """Words, with the ways to take values apart and put them together."""

    least = 8
    """The fewest bits in which to compute on more than one."""

    def __init__(self) -> None:
        super().__init__()
        self._normalised: dict[tuple[int, int, bool], int] = {}

    def size(self, width: int) -> int:
        """The bits of the words in which to compute that many."""
        return max(word_bits(width), self.least) if width > 1 else 1

    def parts(self, v: Value, width: int, bits: int = 0, *, extend: bool = False) -> list[int]:
        """Words of `bits`, by default `size`, that hold the low `width` bits of a value.

        The bits above those are right too if `extend` is set, or if `is_extended`.
        """
        bits = bits or self.size(width)
        count = limb_count(width)
        if not v.words:
            return [self.const(v.range.lo >> 64 * k, bits) for k in range(count)]
        words = list(v.words[:count])
        if bits < self.bits(words[0]):
            words[0] = self.resize(words[0], bits)
        if not v.clean and (extend or width > v.width) and len(v.words) <= count:
            words[-1] = self.normalise(words[-1], v.width - 64 * (len(words) - 1), v.signed)
        words[0] = self.resize(words[0], bits, v.signed)
        if len(words) < count:
            words += [self.fill(words[-1], v.signed)] * (count - len(words))
        return words

    def word(self, v: Value, bits: int) -> int:
        """The value modulo 2**bits."""
        return self.parts(v, bits, bits)[0]

    def whole(self, v: Value) -> list[int]:
        """The clean words of a value, in the size that it has already."""
        return self.parts(v, v.width, self.bits(v.words[0]) if v.words else 0, extend=True)

    def normalise(self, word: int, width: int, signed: bool) -> int:
        clean = self._normalised[word, width, signed] = self.extend(word, width, signed)
        return clean

    def cleanest(self, v: Value) -> Value:
        """The value in clean words, if those have been made already."""
        word = None if v.clean else self._normalised.get((v.words[0], v.width, v.signed))
        return v if word is None or len(v.words) > 1 else v._replace(words=(word,), clean=True)

    def fill(self, top: int, signed: bool) -> int:
        """The word that lies above a clean value's top one."""
        return self.shift("ashr", top, 64) if signed else self.const(0, self.bits(top))

    def bit_of(self, v: Value, position: int) -> int:
        if not v.words:
            return self.const(v.range.lo >> position, 1)
        if position >= v.width and not v.signed:
            return self.const(0, 1)
        limb, within = divmod(min(position, v.width - 1), 64)
        return self.bit(v.words[limb], within)

    def extract(self, limbs: Sequence[int], low: int, width: int, signed: bool = False) -> int:
        """A word that starts with `width` bits of some limbs, from bit `low` up."""
        limb, within = divmod(low, 64)
        top = len(limbs) - 1
        if limb >= top:
            return self.shift("ashr" if signed else "lshr", limbs[top], low - 64 * top)
        word = self.shift("lshr", limbs[limb], within)
        if within + width > 64:
            word = self.binary("or", word, self.shift("shl", limbs[limb + 1], 64 - within))
        return word

    def pack(self, pieces: Iterable[tuple[int, int, int]], bits: int, count: int) -> list[int]:
        """Limbs from pieces: each a word of `bits`, its position, and how many bits it uses."""
        limbs = [self.const(0, bits)] * count
        for word, position, width in pieces:
            limb, within = divmod(position, bits)
            if limb < count:
                limbs[limb] = self.binary("or", limbs[limb], self.shift("shl", word, within))
            if limb + 1 < count and within + width > bits:
                high = self.shift("lshr", word, bits - within)
                limbs[limb + 1] = self.binary("or", limbs[limb + 1], high)
        return limbs


def is_extended(v: Value, width: int) -> bool:
    """Whether `Limbs.parts` of that width has every bit right."""
    return v.clean or width > v.width
