"""Splitting words into single bits, wherever logic on packed bits is cheaper.

Packed bits hold one lane in each bit of a vector register. One gate then computes all of those
lanes, and a shift by a constant is free. But each bit that enters or leaves such logic has to be
packed or unpacked. Costs here estimate the vector instructions for one register's worth of lanes.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial, reduce

from hwgen.engines.llvm.circuit import Circuit, pieces, rebuild
from hwgen.engines.llvm.words import CASTS, SHIFTS, Word, Words, ones
from hwgen.ir.expansions import tree
from hwgen.ir.min_cut import UNCUTTABLE, Choice

GATE = 2
"""The cost of one gate on packed bits, including its share of the loads and stores."""
BIT_IN, BIT_OUT = 24, 48
_MOST_GATES = 10
"""The most gates for each word of the circuit. It keeps the compile time linear in the size."""

_LARGEST_PIECE = 4000
"""The most words in one minimum cut, since a cut takes more than linear time."""
_BITWISE = ("and", "or", "xor")
_TESTS = ("eq", "ult", "slt", "parity")


def slice_words(circuit: Circuit) -> Circuit:
    analysis = _Analysis(circuit)
    most = _MOST_GATES * len(circuit.words) + 2000
    for widest in (64, 8):
        able = {
            index
            for index, (gates, cost) in analysis.costs.items()
            if GATE * gates <= 2 * cost and gates <= 3 * widest
        }
        chosen = {index for piece in analysis.pieces(able) for index in analysis.choose(piece)}
        if sum(analysis.costs[index][0] for index in chosen) <= most:
            break
    return _Slicer(analysis, chosen).circuit() if chosen else circuit


def _positions(mask: int) -> Iterator[int]:
    return (k for k in range(mask.bit_length()) if mask >> k & 1)


def _bytes(mask: int) -> list[int]:
    return [byte for byte in mask.to_bytes(8, "little") if byte]


class _Analysis:
    def __init__(self, circuit: Circuit) -> None:
        self.circuit = circuit
        self.words = words = circuit.words
        self.users = circuit.users
        self.possible: list[int] = []
        """The bits of each word that may be one."""
        self.other_end = circuit.other_end
        for word in words:
            self.possible.append(self._possible(word) & ones(word.bits))
        self.needed = [0] * len(words)
        """Those of them that matter."""
        self.costs: dict[int, tuple[int, int]] = {}
        """For each word that could be sliced: its gates, and what it costs as a word."""
        for index in reversed(range(len(words))):
            word = words[index]
            self.needed[index] &= self.possible[index]
            for arg, mask in zip(word.args, self.demands(index)):
                self.needed[arg] |= mask
            size = max([word.bits, *[words[arg].bits for arg in word.args]])
            if size > 1 and (gates := self._gates(index)) is not None:
                on_bit = word.bits == 1 or any(words[arg].bits == 1 for arg in word.args)
                weight = 12 if word.op == "parity" else 3 if on_bit else 1
                # A byte costs more than 8 bits: a loop's length must also suit its wider words, so
                # a vector of bytes seldom fills a register.
                self.costs[index] = gates, max(size, 12) * weight

    def amount(self, word: Word) -> int | None:
        """Of a shift by a constant."""
        amount = self.words[word.args[1]] if word.op in SHIFTS else None
        return amount.attr if amount and amount.op == "const" else None

    def _possible(self, word: Word) -> int:
        op, masks = word.op, [self.possible[arg] for arg in word.args]
        if op == "const":
            return int(word.attr)
        if op == "state":
            return ones(self.circuit.registers[word.attr].used)
        if op == "and":
            return masks[0] & masks[1]
        if op in ("or", "xor", "select"):
            return masks[-1] | masks[-2]
        if op == "add":
            return ones(sum(masks).bit_length())
        if op in ("zext", "trunc", "copy"):
            return masks[0]
        if op in ("shl", "lshr") and (amount := self.amount(word)) is not None:
            return masks[0] << amount if op == "shl" else masks[0] >> amount
        return -1

    def demands(self, index: int) -> Sequence[int]:
        """For each argument, a mask of the bits that the word's needed bits depend on."""
        word, mask = self.words[index], self.needed[index]
        op = word.op
        if op == "and":
            return mask, mask
        if op in ("or", "xor", "select"):
            return (1, mask, mask)[-len(word.args) :]
        if op in ("add", "sub", "mul"):
            return (ones(mask.bit_length()),) * 2
        if op == "bit":
            return (1 << word.attr,)
        amount = 0 if op in CASTS else self.amount(word)
        if amount is None:
            return (-1,) * len(word.args)
        mask = mask >> amount if op == "shl" else mask << amount
        top = self.words[word.args[0]].bits - 1
        return mask | (op in ("sext", "ashr") and mask >> top > 0) << top, -1

    def _gates(self, index: int) -> int | None:
        word, mask = self.words[index], self.needed[index]
        op = word.op
        varying = [self.possible[arg] for arg in word.args if self.words[arg].op != "const"]
        either = reduce(int.__or__, varying, 0)
        if op in CASTS or op == "bit" or self.amount(word) is not None:
            return 0
        if op in _BITWISE:
            return (mask & varying[0] & varying[1]).bit_count() if len(varying) == 2 else 0
        if op == "select":
            return mask.bit_count() * (0, 1, 3)[max(len(varying) - 1, 0)]
        if op in ("add", "sub"):
            return mask.bit_length() * (5 if len(varying) == 2 else 2)
        if op in _TESTS:
            return either.bit_count() * len(varying) * (2 if op.endswith("lt") else 1)
        if op in ("state", "commit"):
            return int(self.circuit.registers[word.attr].used) // GATE
        return None

    def is_wide(self, index: int) -> bool:
        return self.words[index].bits > 1 and self.words[index].op != "const"

    def pieces(self, able: set[int]) -> Iterator[set[int]]:
        """Splits the words in `able` into groups that share no value of more than one bit."""
        shared: set[int] = set()

        def near(index: int) -> Iterator[int]:
            yield self.other_end.get(index, index)
            for value in (index, *self.words[index].args):
                if value not in shared and self.is_wide(value):
                    shared.add(value)
                    yield from (value, *self.users[value])

        for piece in pieces(able, near):
            for start in range(0, len(piece), _LARGEST_PIECE):
                yield set(piece[start : start + _LARGEST_PIECE])

    def entering(self, piece: Iterable[int]) -> dict[int, int]:
        """For each argument of these words, a mask of the bits that they need from it."""
        masks: dict[int, int] = {}
        for index in piece:
            for arg, mask in zip(self.words[index].args, self.demands(index)):
                masks[arg] = masks.get(arg, 0) | mask & self.possible[arg]
        return masks

    def choose(self, piece: set[int]) -> set[int]:
        """The words of a piece whose slicing saves the most in total, by a minimum cut."""
        choice, wanted = Choice(), self.entering(piece)
        for index in piece:
            gates, cost = self.costs[index]
            choice.gains[index] += cost - GATE * gates
            if index in self.other_end:
                choice.charge(index, self.other_end[index], UNCUTTABLE)
            for arg, mask in zip(self.words[index].args, self.demands(index)):
                if self.is_wide(arg):
                    mask &= self.possible[arg]
                    if (arg, mask) not in choice.gains:
                        choice.gains[arg, mask] = 0
                        choice.charge((arg, mask), arg, self._splitting(arg, mask, wanted[arg]))
                    choice.charge(index, (arg, mask), UNCUTTABLE)
            if self.is_wide(index):
                mask, size = self.needed[index], self.words[index].bits
                joining = BIT_OUT * mask.bit_count() + 3 * (size - 8) * len(_bytes(mask))
                if not piece.issuperset(self.users[index]):
                    choice.gains[index] -= joining
                    continue
                choice.charge(index, (index,), joining)
                for user in self.users[index]:
                    choice.charge((index,), user, UNCUTTABLE)
        for outside in {*wanted, *[self.other_end.get(index, index) for index in piece]} - piece:
            choice.gains[outside] = -UNCUTTABLE
        return piece.intersection(choice.best())

    def _splitting(self, index: int, mask: int, wanted: int) -> int:
        """The cost of packing some bits of a word. The `wanted` bits share each byte's cost."""
        size = self.words[index].bits
        pairs = zip(mask.to_bytes(8, "little"), wanted.to_bytes(8, "little"))
        return sum(
            some.bit_count() * min(3 * size, BIT_IN + 2 * size // whole.bit_count())
            for some, whole in pairs
            if some
        )


class _Slicer:
    def __init__(self, analysis: _Analysis, chosen: set[int]) -> None:
        self.analysis = analysis
        self.chosen = chosen
        self.entering = analysis.entering(chosen)
        self.b = Words()
        self.zero = self.b.const(0, 1)
        self.registers = list(analysis.circuit.registers)
        self.bits: dict[int, list[int]] = {}
        """Each word's single bits, by its old index. Bits that are not needed may be wrong."""

    def circuit(self) -> Circuit:
        return rebuild(self.analysis.circuit, self.b, self.rule, self.registers)

    def rule(self, index: int, word: Word) -> int | None:
        if index not in self.chosen:
            return None
        analysis, b = self.analysis, self.b
        old = analysis.words[index]
        args = [self.split(*pair) for pair in zip(old.args, word.args)]
        if word.op == "commit":
            for state, value in zip(self.bits[analysis.other_end[index]], args[0]):
                if state != self.zero:
                    b.commit(b.list[state].attr, value)
            return self.zero
        bits = self.compute(old, analysis.needed[index], *args)
        self.bits[index] = bits = (bits + [self.zero] * word.bits)[: word.bits]
        if word.bits == 1:
            return bits[0]
        if self.chosen.issuperset(analysis.users[index]):
            return b.const(0, word.bits)
        return self.join(bits, analysis.needed[index])

    def split(self, old: int, word: int) -> list[int]:
        """The bits of an argument. Several are cheaper to take from a byte than from a word."""
        if old not in self.bits:
            b, mask = self.b, self.entering[old]
            self.bits[old] = bits = [self.zero] * b.bits(word)
            for k in _positions(mask):
                low = k & -8
                if (mask >> low & 0xFF).bit_count() > 1:
                    bits[k] = b.bit(b.resize(b.shift("lshr", word, low), 8), k - low)
                else:
                    bits[k] = b.bit(word, k)
        return self.bits[old]

    def join(self, bits: Sequence[int], mask: int) -> int:
        b, size = self.b, len(bits)
        word = b.const(0, size)
        for low in range(0, size, 8):
            byte = b.const(0, 8)
            for k in _positions(mask >> low & 0xFF):
                byte = b.binary(
                    "or", byte, b.immediate("and", b.resize(bits[low + k], 8, True), 1 << k)
                )
            word = b.binary("or", word, b.shift("shl", b.resize(byte, size), low))
        return word

    def compute(self, word: Word, mask: int, *args: list[int]) -> list[int]:
        """A word's bits, lowest first. Any that are left off are zero."""
        b, op = self.b, word.op

        def each(gate: Callable[[int, int], int]) -> list[int]:
            pairs = enumerate(zip(args[-2], args[-1]))
            return [gate(x, y) if mask >> k & 1 else self.zero for k, (x, y) in pairs]

        if op == "state":
            register = self.registers[word.attr]
            first = len(self.registers)
            self.registers += map(register.part, range(register.used))
            return [b.make("state", 1, (), first + k) for k in range(register.used)]
        if op in _BITWISE:
            return each(partial(b.binary, op))
        if op == "select":
            return each(partial(b.select, args[0][0]))
        if op in ("add", "sub"):
            return self.add(args[0][: mask.bit_length()], args[1], subtract=op == "sub")
        if op == "bit":
            return [args[0][word.attr]]
        if op == "parity":
            return [tree(partial(b.binary, "xor"), args[0])]
        if op == "eq":
            return [
                b.invert(tree(partial(b.binary, "or"), list(map(partial(b.binary, "xor"), *args))))
            ]
        if op in ("ult", "slt"):
            less = self.zero
            for k, (x, y) in enumerate(zip(*args), 1):
                larger = x if op == "slt" and k == len(args[0]) else y
                less = b.select(b.binary("xor", x, y), larger, less)
            return [less]
        amount = self.analysis.amount(word) or 0
        if op == "shl":
            return [self.zero] * amount + args[0]
        return args[0][amount:] + args[0][-1:] * (word.bits if op in ("sext", "ashr") else 0)

    def add(self, xs: Sequence[int], ys: Sequence[int], *, subtract: bool) -> list[int]:
        b, carry, total = self.b, self.zero, []
        for x, y in zip(xs, ys):
            differ = b.binary("xor", x, y)
            total.append(b.binary("xor", differ, carry))
            carry = b.select(differ, y, carry) if subtract else b.select(differ, carry, y)
        return total
