"""Operations on words of 1, 8, 16, 32 or 64 bits, shared and simplified as they are made."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from hwgen.ir import wrap


class Word(NamedTuple):
    """One operation. `instructions.py` has the arithmetic and `circuit.py` lists the rest."""

    op: str
    bits: int
    """The size of its result, or 0 if it only has an effect."""
    args: tuple[int, ...] = ()
    attr: Any = None


def word_bits(width: int) -> int:
    """The narrowest word that holds a value, or each limb of it."""
    return (
        1 if width <= 1 else 8 if width <= 8 else 16 if width <= 16 else 32 if width <= 32 else 64
    )


def ones(width: int) -> int:
    return (1 << width) - 1


_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
}
SHIFTS = ("shl", "lshr", "ashr")
CASTS = ("zext", "sext", "trunc", "copy")
_ON_BITS = {"add": "xor", "sub": "xor", "mul": "and"}


class Words:
    """A growing list of words, each known by its index."""

    def __init__(self) -> None:
        self.list: list[Word] = []
        self.constants: dict[int, int] = {}
        """The unsigned value of each word that is constant."""
        self._known: dict[tuple[Any, ...], int] = {}

    def make(self, op: str, bits: int, args: tuple[int, ...] = (), attr: Any = None) -> int:
        key = (op, bits, args, attr)
        index = self._known.get(key)
        if index is None:
            index = self._known[key] = len(self.list)
            self.list.append(Word(op, bits, args, attr))
        return index

    def remake(self, word: Word) -> int:
        """A word of another circuit, whose arguments are already this one's."""
        op, bits, args, attr = word
        if op == "const":
            return self.const(attr, bits)
        if op == "commit":
            return self.commit(attr, *args)
        if op in _ARITHMETIC:
            return self.binary(op, *args)
        if op == "select":
            return self.select(*args)
        if op == "bit":
            return self.bit(args[0], attr)
        if op in ("eq", "ult", "slt"):
            return self.compare(op, *args)
        if op in ("zext", "sext", "trunc"):
            return self.resize(args[0], bits, op == "sext")
        if op in SHIFTS and args[1] in self.constants:
            return self.shift(op, args[0], self.constants[args[1]])
        if op in ("table", "load", "store", "call", "reset"):  # these take addresses
            args = tuple(map(self.stored, args))
        return self.make(op, bits, args, attr)

    def bits(self, a: int) -> int:
        return self.list[a].bits

    def const(self, value: int, bits: int) -> int:
        value &= ones(bits)
        index = self.make("const", bits, (), value)
        self.constants[index] = value
        return index

    def binary(self, op: str, a: int, b: int) -> int:
        """One of add, sub, mul, and, or and xor."""
        bits, constants = self.list[a].bits, self.constants
        if bits == 1:
            op = _ON_BITS.get(op, op)
        if op != "sub" and (a in constants or (a > b and b not in constants)):
            a, b = b, a
        if b not in constants:
            if a == b and op in ("and", "or", "xor", "sub"):
                return a if op in ("and", "or") else self.const(0, bits)
            simpler = self._gate(op, a, b) if bits == 1 else None
            return self.make(op, bits, (a, b)) if simpler is None else simpler
        k = constants[b]
        if a in constants:
            return self.const(_ARITHMETIC[op](constants[a], k), bits)
        if k == {"mul": 1, "and": ones(bits)}.get(op, 0):
            return a
        if k == {"mul": 0, "and": 0, "or": ones(bits)}.get(op):
            return b
        inner = self.list[a]
        if inner.op == op != "sub" and inner.args[1] in constants:
            merged = _ARITHMETIC[op](constants[inner.args[1]], k)
            return self.binary(op, inner.args[0], self.const(merged, bits))
        return self.make(op, bits, (a, b))

    def _inverted(self, a: int) -> int | None:
        op, _, args, _ = self.list[a]
        return args[0] if op == "xor" and args[1] in self.constants else None

    def _gate(self, op: str, a: int, b: int) -> int | None:
        """A simpler form of a gate on two bits that are not constant, if there is one."""
        if op == "xor":
            return None
        dual = "or" if op == "and" else "and"
        not_a, not_b = self._inverted(a), self._inverted(b)
        if not_a is not None and not_b is not None:
            return self.invert(self.binary(dual, not_a, not_b))
        if not_a == b or not_b == a:
            return self.const(op == "or", 1)
        for x, y in ((a, b), (b, a)):
            inner, _, args, _ = self.list[y]
            if x in args and inner in (op, dual):
                return y if inner == op else x
        return None

    def immediate(self, op: str, a: int, value: int) -> int:
        return self.binary(op, a, self.const(value, self.list[a].bits))

    def invert(self, a: int) -> int:
        return self.immediate("xor", a, -1)

    def shift(self, op: str, a: int, amount: int) -> int:
        """One of shl, lshr and ashr, by a constant of any size."""
        word = self.list[a]
        bits = word.bits
        if word.op == op and word.args[1] in self.constants:
            a, amount = word.args[0], amount + self.constants[word.args[1]]
        if op == "ashr":
            amount = min(amount, bits - 1)
        elif amount >= bits:
            return self.const(0, bits)
        if amount == 0 or (op == "ashr" and word.op == "sext" and self.bits(word.args[0]) == 1):
            return a
        if a in self.constants:
            value = wrap(self.constants[a], bits, op == "ashr")
            return self.const(value << amount if op == "shl" else value >> amount, bits)
        if op == "lshr" and word.op == "zext" and amount >= self.bits(word.args[0]):
            return self.const(0, bits)
        if op == "shl" and word.op == "zext" and self.bits(word.args[0]) == 1:
            # Among vectors a bit is a mask already, so this is one instruction.
            return self.immediate("and", self.resize(word.args[0], bits, signed=True), 1 << amount)
        if op == "shl" and (spread := self._spread(a)):
            return self.immediate("and", self.resize(spread[0], bits, True), spread[1] << amount)
        return self.make(op, bits, (a, self.const(amount, bits)))

    def _spread(self, a: int) -> tuple[int, int] | None:
        """If a word is zero or a constant: the bit that says which, and the constant."""
        word, mask = self.list[a], -1
        if word.op == "and" and word.args[1] in self.constants:
            word, mask = self.list[word.args[0]], self.constants[word.args[1]]
        if word.op == "sext" and self.bits(word.args[0]) == 1:
            return word.args[0], mask & ones(word.bits)
        return None

    def compare(self, op: str, a: int, b: int) -> int:
        """One of eq, ult and slt."""
        bits = self.list[a].bits
        if a == b:
            return self.const(op == "eq", 1)
        if a in self.constants and b in self.constants:
            x, y = (wrap(self.constants[w], bits, op == "slt") for w in (a, b))
            return self.const(op != "eq" and x < y, 1)
        if bits > 1:
            return self.make(op, 1, (a, b))
        if op == "eq":
            return self.invert(self.binary("xor", a, b))
        low, high = (a, b) if op == "ult" else (b, a)
        return self.binary("and", self.invert(low), high)

    def select(self, condition: int, a: int, b: int) -> int:
        constants = self.constants
        if condition in constants or a == b:
            return a if constants.get(condition) else b
        test = self.list[condition]
        if test.op == "xor" and test.args[1] in constants:
            condition, a, b = test.args[0], b, a
        bits = self.list[a].bits
        if bits == 1 and condition in (a, b):
            return self.binary("or" if condition == a else "and", a, b)
        if bits == 1 and a in constants:
            if constants[a]:
                return self.binary("or", condition, b)
            return self.binary("and", self.invert(condition), b)
        if bits == 1 and b in constants:
            if constants[b]:
                return self.binary("or", self.invert(condition), a)
            return self.binary("and", condition, a)
        for changed, plain in ((a, b), (b, a)):
            # A choice of whether to flip some bits, as in a CRC, needs no select.
            word = self.list[changed]
            if word.op == "xor" and word.args[0] == plain and word.args[1] in constants:
                flips = (word.args[1], self.const(0, bits))[:: 1 if changed == a else -1]
                return self.binary("xor", plain, self.select(condition, *flips))
        return self.make("select", bits, (condition, a, b))

    def bit(self, a: int, position: int) -> int:
        """One bit of a word."""
        word = self.list[a]
        if word.bits == 1:
            return a
        if a in self.constants:
            return self.const(self.constants[a] >> position, 1)
        if word.op in ("zext", "sext") and position < self.bits(word.args[0]):
            return self.bit(word.args[0], position)
        if word.op in ("zext", "sext"):
            top = self.bits(word.args[0]) - 1
            return self.bit(word.args[0], top) if word.op == "sext" else self.const(0, 1)
        return self.make("bit", 1, (a,), position)

    def resize(self, a: int, bits: int, signed: bool = False) -> int:
        word = self.list[a]
        if word.bits == bits:
            return a
        if bits == 1:
            return self.bit(a, 0)
        if a in self.constants:
            return self.const(wrap(self.constants[a], word.bits, signed), bits)
        op = "trunc" if bits < word.bits else "sext" if signed else "zext"
        if word.op == op or (op == "trunc" and word.op in ("zext", "sext")):
            return self.resize(word.args[0], bits, word.op == "sext")
        if op == "zext" and word.bits > 1 and (spread := self._spread(a)):
            return self.immediate("and", self.resize(spread[0], bits, True), spread[1])
        return self.make(op, bits, (a,))

    def extend(self, a: int, width: int, signed: bool) -> int:
        """Extends the low bits of a word over the rest."""
        op, bits, args, _ = self.list[a]
        if (spare := bits - width) <= 0:
            return a
        low = self.constants.get(args[1], bits) if op in ("lshr", "ashr") else bits
        if signed:
            source, amount = (args[0], spare - low) if low <= spare else (a, spare)
            return self.shift("ashr", self.shift("shl", source, amount), spare)
        if low == spare:
            return self.shift("lshr", args[0], spare)
        return self.immediate("and", a, ones(width))

    def low_zeros(self, a: int) -> int:
        """How many of a word's lowest bits are plainly zero."""
        op, bits, args, _ = self.list[a]
        while op in ("zext", "trunc", "and") and bits > 1:
            op, _, args, _ = self.list[args[0]]
        return min(self.constants.get(args[1], 0), bits) if op == "shl" else 0

    def half(self, a: int, low: int) -> int:
        """The 32 bits of a word that start at bit `low`."""
        return self.resize(self.shift("lshr", a, low), 32)

    def commit(self, register: int, value: int) -> int:
        """With a copy of any other register's value, the order of commits does not matter."""
        value = self.copy(value) if self.list[value].op == "state" else value
        return self.make("commit", 0, (value,), register)

    def stored(self, a: int) -> int:
        """The same value in a word that has an address."""
        return self.copy(a) if self.list[a].op in ("const", "lane") else a

    def copy(self, a: int) -> int:
        """The same value in a word of its own."""
        return self.make("copy", self.list[a].bits, (a,))
