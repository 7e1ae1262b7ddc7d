"""Computing 64-bit words as two 32-bit halves, where the words around them are narrower.

Converting between 32-bit and 64-bit lanes moves values across a register, and costs as much as
several operations. Halves need no conversion, and an upper half that is zero needs no work at all.
"""

from __future__ import annotations

from collections.abc import Sequence

from hwgen.engines.llvm.circuit import Circuit, pieces, rebuild
from hwgen.engines.llvm.words import SHIFTS, Word, Words

Halves = tuple[int, int]
"""The low one first."""

_COSTS = {
    **dict.fromkeys(("and", "or", "xor", "copy", *SHIFTS), (2, 2)),
    **dict.fromkeys(("state", "commit", "read_row", "write_row"), (2, 2)),
    **dict.fromkeys(("add", "sub"), (2, 5)),
    **dict.fromkeys(("ult", "slt", "eq"), (8, 6)),
    **dict.fromkeys(("zext", "sext"), (8, 0)),
    "select": (8, 3),
    "bit": (6, 1),
    "trunc": (6, 0),
}
"""Each operation's instructions for a register of 32-bit lanes: as a whole word, and as halves."""
_SPLITTING, _JOINING = 8, 10


def halve_words(circuit: Circuit) -> Circuit:
    words, users = circuit.words, circuit.users
    able = {index for index, word in enumerate(words) if _can_halve(word, words)}

    def wide(index: int) -> list[int]:
        return [
            i for i in (index, *words[index].args) if words[i].bits == 64 and words[i].op != "const"
        ]

    shared: set[int] = set()

    def near(index: int) -> list[int]:
        values = set(wide(index)) - shared
        shared.update(values)
        others = [other for value in values for other in (value, *users[value])]
        return [*others, circuit.other_end.get(index, index)]

    chosen: set[int] = set()
    for piece in pieces(able, near):
        inside = set(piece)
        gain = sum(whole - halved for whole, halved in (_COSTS[words[i].op] for i in piece))
        for index in {w for member in piece for w in wide(member)}:
            if index not in inside:
                gain -= _SPLITTING
            elif not inside.issuperset(users[index]):
                gain -= 0 if words[index].op in ("zext", "sext") else _JOINING
        if gain > 0:
            chosen |= inside
    return _Halver(circuit, chosen).circuit() if chosen else circuit


def _can_halve(word: Word, words: Sequence[Word]) -> bool:
    if word.op not in _COSTS or 64 not in (word.bits, *[words[a].bits for a in word.args[:1]]):
        return False
    return word.op not in SHIFTS or words[word.args[1]].op == "const"


class _Halver:
    def __init__(self, circuit: Circuit, chosen: set[int]) -> None:
        self.old = circuit
        self.chosen = chosen
        self.registers = list(circuit.registers)
        self.lower_halves: dict[int, int] = {}
        """For each register that is split, the first of the two in its place."""
        self.b = Words()
        self.zero = self.b.const(0, 32)
        self.halves: dict[int, Halves] = {}
        """Each whole word's halves. The whole word is pruned later, unless it has another user."""

    def circuit(self) -> Circuit:
        return rebuild(self.old, self.b, self.rule, self.registers)

    def rule(self, index: int, word: Word) -> int | None:
        b = self.b
        if index not in self.chosen:
            return None
        if not word.bits:
            self.effect(word, [half for arg in word.args for half in self.split(arg)])
            return self.zero
        if word.bits < 64:
            return self.narrow(word, *map(self.split, word.args))
        low, high = halves = self.compute(word)
        if word.op in ("zext", "sext", "copy"):
            whole = b.remake(word)
        else:
            whole = b.binary("or", b.resize(low, 64), b.shift("shl", b.resize(high, 64), 32))
        self.halves[whole] = halves
        return whole

    def split(self, word: int) -> Halves:
        return self.halves.get(word) or (self.b.half(word, 0), self.b.half(word, 32))

    def effect(self, word: Word, halves: Sequence[int]) -> None:
        if word.op == "write_row":
            self.b.make("write_row", 0, tuple(halves), word.attr)
            return
        for number, half in enumerate(halves, self.lower_halves[word.attr]):
            self.b.commit(number, half)

    def narrow(self, word: Word, x: Halves, y: Halves = (0, 0)) -> int:
        b = self.b
        if word.op == "trunc":
            return b.resize(x[0], word.bits)
        if word.op == "bit":
            return b.bit(x[word.attr // 32], word.attr % 32)
        same = b.compare("eq", x[1], y[1])
        if word.op == "eq":
            return b.binary("and", same, b.compare("eq", x[0], y[0]))
        below = b.binary("and", same, b.compare("ult", x[0], y[0]))
        return b.binary("or", b.compare(word.op, x[1], y[1]), below)

    def compute(self, word: Word) -> Halves:
        b, op = self.b, word.op
        if op in ("zext", "sext"):
            low = b.resize(word.args[0], 32, op == "sext")
            return low, b.shift("ashr", low, 31) if op == "sext" else self.zero
        if op == "state":
            first = self.lower_halves[word.attr] = len(self.registers)
            self.registers += [self.registers[word.attr].part(low, 32) for low in (0, 32)]
            return b.make(op, 32, (), first), b.make(op, 32, (), first + 1)
        if op == "read_row":
            *block, unit = word.attr
            return b.make(op, 32, (), (*block, 2 * unit)), b.make(
                op, 32, (), (*block, 2 * unit + 1)
            )
        if op == "copy":
            return self.split(word.args[0])
        x, y = map(self.split, word.args[-2:])
        if op in SHIFTS:
            return self.shift(op, *x, b.constants[word.args[1]])
        if op == "select":
            return b.select(word.args[0], x[0], y[0]), b.select(word.args[0], x[1], y[1])
        low, high = (b.binary(op, p, q) for p, q in zip(x, y))
        if op in ("add", "sub"):
            carry = b.compare("ult", *((low, x[0]) if op == "add" else (x[0], y[0])))
            high = b.binary("sub" if op == "add" else "add", high, b.resize(carry, 32, signed=True))
        return low, high

    def shift(self, op: str, low: int, high: int, amount: int) -> Halves:
        b = self.b
        if op == "shl":
            if amount >= 32:
                return self.zero, b.shift(op, low, amount - 32)
            across = b.shift("lshr", low, 32 - amount)
            return b.shift(op, low, amount), b.binary("or", b.shift(op, high, amount), across)
        if amount >= 32:
            return b.shift(op, high, amount - 32), b.shift(op, high, 32)
        across = b.shift("shl", high, 32 - amount)
        return b.binary("or", b.shift("lshr", low, amount), across), b.shift(op, high, amount)
