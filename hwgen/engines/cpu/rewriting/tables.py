"""Small tables as shuffles of a register, on x86.

`shuffle_tables` gives a circuit one more kind of word: `shuffle`, whose argument's low bits pick
one of the items in its attr. Those are 8 words of 32 bits, or 16 bytes, and a byte whose top bit
is set picks zero. With AVX-512 they may also be 128 bytes of 16-bit or 32-bit words.
"""

from __future__ import annotations

from itertools import zip_longest
from operator import xor

from hwgen.engines.llvm.circuit import Circuit, Table, rebuild
from hwgen.engines.llvm.words import Word, Words

_AVX2 = {8: 16, 32: 8}
_AVX512 = {8: 16, 16: 64, 32: 32}
"""The items in one shuffle, by their bits."""
_MOST_SHUFFLES = {8: 16, 16: 4, 32: 4}
"""A table that needs more shuffles than this is faster as one load for each lane."""
_FEW_SHUFFLES = 4
_MANY_LOOKUPS = 256
"""With more lookups than this, long rows of shuffles would multiply the compile time."""


def shuffle_tables(circuit: Circuit, *, avx512: bool) -> Circuit:
    lookups = sum(word.op == "table" for word in circuit.words)
    counts = _AVX512 if avx512 else _AVX2
    most = _MOST_SHUFFLES if lookups <= _MANY_LOOKUPS else dict.fromkeys(counts, _FEW_SHUFFLES)

    def size(word: Word) -> int:
        """The lane width in bits for its shuffles, or 0 if the word is not a small table."""
        if word.op != "table" or word.bits == 64:
            return 0
        bits, items = word.bits if word.bits in counts else 32, len(word.attr.items)
        if avx512 and bits == 8 and items > _FEW_SHUFFLES * counts[8]:
            bits, items = 16, -(-items // 2)
        return bits if items <= counts[bits] * most[bits] else 0

    def rule(_: int, word: Word) -> int | None:
        if not size(word) and (parts := _numbered(word)) and all(map(size, parts)):
            number = shuffled(parts[0])
            return shuffled(parts[1]._replace(args=(number,)))
        return shuffled(word) if size(word) else None

    def shuffled(word: Word) -> int:
        bits = size(word)
        index, items = b.resize(word.args[0], bits), word.attr.items
        if (word.bits, bits) != (8, 16):
            return b.resize(_choose(b, index, items, counts[bits]), word.bits)
        # The second half of the bytes goes in the words' upper halves.
        top = (len(items) - 1).bit_length() - 1
        halves = zip_longest(items[: 1 << top], items[1 << top :], fillvalue=0)
        pair = _choose(b, index, tuple([low | high << 8 for low, high in halves]), counts[bits])
        return b.resize(b.select(b.bit(index, top), b.shift("lshr", pair, 8), pair), 8)

    b = Words()
    return rebuild(circuit, b, rule) if lookups else circuit


def _numbered(word: Word) -> tuple[Word, Word] | None:
    """A long table of a few wide values as two: from an index to a number, and from that on."""
    if word.op != "table" or word.bits == 8:
        return None
    numbers = {item: k for k, item in enumerate(dict.fromkeys(word.attr.items))}
    first = Table(8, tuple(numbers[item] for item in word.attr.items))
    return Word("table", 8, word.args, first), word._replace(attr=Table(word.bits, tuple(numbers)))


def _choose(b: Words, index: int, items: tuple[int, ...], count: int) -> int:
    """Looks up groups of items by the index's low bits, and selects one by its high bits."""
    bits = b.bits(index)
    span = 128 if bits == 8 else count
    groups = [items[k : k + span] for k in range(0, len(items), span)]
    low = b.immediate("and", index, span - 1) if bits == 8 and len(groups) > 1 else index
    level = [_look_up(b, low, group, count) for group in groups]
    position = span.bit_length() - 1
    while len(level) > 1:
        test = b.bit(index, position)
        chosen = [b.select(test, high, low) for low, high in zip(level[::2], level[1::2])]
        level, position = chosen + level[2 * len(chosen) :], position + 1
    return level[0]


def _look_up(b: Words, index: int, items: tuple[int, ...], count: int) -> int:
    """Looks up at most `count` words or 128 bytes, as an XOR of shuffles of `count` items.

    Each shuffle holds the XOR of its row and the row before. It gives zero if the index is below
    its row, so the total is the item in the row that the index falls in.
    """
    bits = b.bits(index)
    result, before = b.const(0, bits), (0,) * count
    for start in range(0, len(items), count):
        row = (items[start : start + count] + (0,) * count)[:count]
        changes = tuple(map(xor, row, before))
        picked = b.make("shuffle", bits, (b.immediate("sub", index, start),), changes)
        result, before = b.binary("xor", result, picked), row
    return result
