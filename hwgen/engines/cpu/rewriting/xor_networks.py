"""Dense XOR networks, such as CRCs, codes and scramblers, as shuffles of a register, on x86.

Each bit that leaves such a network is the XOR of some bits that enter it, however the design wrote
it. So a byte that leaves is an XOR of small tables, one for each four bits that enter. Costs are in
the units of `bit_slicing`.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial, reduce
from itertools import count
from operator import or_, xor

from hwgen.engines.cpu.rewriting import byte_packing
from hwgen.engines.cpu.rewriting.bit_slicing import BIT_IN, BIT_OUT, GATE
from hwgen.engines.llvm.circuit import Circuit, pieces, rebuild
from hwgen.engines.llvm.words import CASTS, SHIFTS, Word, Words, ones

Form = list[int]
"""For each bit of a word, the set of source bits whose XOR it is. Source bit 0 is a constant 1."""

_LOOKUP = 24
_TRANSPOSING = 200
"""For 32 bits that enter or leave."""
_MOST_SOURCE_BITS = 4096


def shuffle_networks(circuit: Circuit) -> Circuit:
    words = circuit.words
    able = {index for index, word in enumerate(words) if _may_be_linear(word, words)}
    chosen: dict[int, _Network] = {}
    for piece in pieces(able, circuit.neighbours):
        as_words = sum(_cost(words[index], words) for index in piece)
        if as_words > 4 * _TRANSPOSING and (network := _Network(circuit, piece)).gains(as_words):
            chosen |= dict.fromkeys(network.roots, network)
    if not chosen:
        return circuit
    b = Words()
    made: list[int] = []

    def rule(index: int, _: Word) -> int | None:
        return chosen[index].compute(b, index, made) if index in chosen else None

    return rebuild(circuit, b, rule, new=made)


def _may_be_linear(word: Word, words: Sequence[Word]) -> bool:
    if word.op in ("and", "select", *SHIFTS):
        return all(words[arg].op == "const" for arg in word.args[1:])
    return word.op in ("xor", "bit", "parity", *CASTS) or (word.op == "or" and word.bits > 1)


def _cost(word: Word, words: Sequence[Word]) -> int:
    size = max(word.bits, words[word.args[0]].bits, 8)
    return size * (12 if word.op == "parity" else 2 if word.op == "bit" else 1)


def _form(word: Word, args: Sequence[Form]) -> Form | None:
    """The word's bits as XORs of source bits, or None if it is not linear."""
    op, bits, x = word.op, word.bits, args[0]
    if op == "xor":
        return list(map(xor, *args))
    if op == "and":
        return [bit * kept for bit, kept in zip(*args)]
    if op == "or":
        overlap = any(p > 1 and q > 1 and p != q for p, q in zip(*args))
        return None if overlap else [1 if 1 in pair else or_(*pair) for pair in zip(*args)]
    if op == "select":
        return [x[0] * (p ^ q) ^ q for p, q in zip(args[1], args[2])]
    if op == "bit":
        return [x[word.attr]]
    if op == "parity":
        return [reduce(xor, x)]
    amount = sum(bit << k for k, bit in enumerate(args[1])) if op in SHIFTS else 0
    if op == "shl":
        return ([0] * min(amount, bits) + x)[:bits]
    return (x[amount:] + [x[-1] if op in ("sext", "ashr") else 0] * bits)[:bits]


class _Network:
    """Connected words as functions of their sources, which are taken 32 bits at a time."""

    def __init__(self, circuit: Circuit, piece: Sequence[int]) -> None:
        self.words = words = circuit.words
        self.forms: dict[int, Form] = {}
        self.sources: list[tuple[int, int]] = []
        """A word, and where in it the 32 bits start."""
        self.gates = 0
        linear = set()
        for index in piece:
            args = [self.form(arg) for arg in words[index].args]
            if 32 * len(self.sources) > _MOST_SOURCE_BITS:
                break
            if (form := _form(words[index], args)) is not None:
                self.forms[index] = form
                linear.add(index)
                if words[index].op in ("xor", "parity"):
                    self.gates += sum(p > 1 and q > 1 for p, q in zip(args[0], args[-1]))
        self.roots = [i for i in sorted(linear) if not linear.issuperset(circuit.users[i])]

    def form(self, index: int) -> Form:
        if index not in self.forms:
            op, bits, _, attr = self.words[index]
            if op == "const":
                return [attr >> k & 1 for k in range(bits)]
            self.forms[index] = [2 << 32 * len(self.sources) + k for k in range(bits)]
            self.sources += [(index, low) for low in range(0, bits, 32)]
        return self.forms[index]

    def matrices(self, root: int) -> dict[tuple[int, ...], list[tuple[int, int]]]:
        """Groups the sources by their matrix, which says what each bit flips in the root."""
        form = self.forms[root]
        used = reduce(or_, form)
        found: dict[tuple[int, ...], list[tuple[int, int]]] = {}
        for start, source in zip(count(1, 32), self.sources):
            if used >> start & ones(32):
                rows = [bit >> start & ones(32) for bit in form]
                columns = (
                    sum((row >> k & 1) << n for n, row in enumerate(rows)) for k in range(32)
                )
                found.setdefault(tuple(columns), []).append(source)
        return found

    def gains(self, as_words: int) -> bool:
        """Whether shuffles are cheaper than both the original words and gates on packed bits."""
        words = self.words
        entering = reduce(or_, (bit for root in self.roots for bit in self.forms[root]), 0)
        sliced = GATE * self.gates
        for start, (index, _) in zip(count(1, 32), self.sources):
            if words[index].bits > 1 and words[index].op != "state":
                sliced += BIT_IN * (entering >> start & ones(32)).bit_count()
        wide = [self.forms[root] for root in self.roots if words[root].bits > 1]
        sliced += BIT_OUT * sum(bit > 1 for form in wide for bit in form)
        left = min(as_words, sliced) - _TRANSPOSING * (len(self.sources) + len(self.roots))
        for root in self.roots:
            if left > 0:
                left -= _LOOKUP * sum(len([*_tables(columns)]) for columns in self.matrices(root))
        return left > 0

    def compute(self, b: Words, root: int, made: Sequence[int]) -> int:
        """Builds a root from shuffles. `made` has the new word for each old one."""
        form = self.forms[root]
        totals = [b.const(0, 8)] * max(len(form) // 8, 4)
        for columns, sources in self.matrices(root).items():
            halves = [b.half(made[index], low) for index, low in sources]
            whole = reduce(partial(b.binary, "xor"), halves)
            parts = byte_packing.split(b, whole)
            for low, byte, items in _tables(columns):
                nibble = b.immediate("and", b.shift("lshr", parts[low // 8], low % 8), 15)
                totals[byte] = b.binary("xor", totals[byte], b.make("shuffle", 8, (nibble,), items))
        flipped = sum((bit & 1) << k for k, bit in enumerate(form))
        return b.resize(b.immediate("xor", byte_packing.join(b, totals), flipped), len(form))


def _tables(columns: Sequence[int]) -> Iterator[tuple[int, int, tuple[int, ...]]]:
    """A table for each four input bits and each output byte that they affect.

    It gives the position of the four bits, the byte's number, and the 16 items of the table.
    """
    for low in range(0, 32, 4):
        flips = [0]
        for column in columns[low : low + 4]:
            flips += [flip ^ column for flip in flips]
        for byte in range(8):
            if any(items := tuple([flip >> 8 * byte & 0xFF for flip in flips])):
                yield low, byte, items
