"""Leaving to each access of a memory or a table the work that it can do for nothing.

After `enable_stores`, a `store` has more arguments and attrs:

| args                 | attr                                      |
|----------------------|-------------------------------------------|
| index, value, enable | memory, port, byte of the row, byte, size |

It writes `size` bytes of the value, from that byte up, and only in the lanes that are enabled.
"""

from __future__ import annotations

from collections.abc import Sequence

from hwgen.engines.llvm.circuit import Circuit, prune, rebuild
from hwgen.engines.llvm.words import Word, Words

ACCESSES = ("table", "load", "store")
"""The words that take an index."""


def write_enable(words: Sequence[Word], store: Word, spare: int) -> tuple[int, int, int] | None:
    """If a store may go to its memory's spare row: a bit, the level for a write, and the index."""
    place = words[store.args[0]]
    op, _, args, _ = words[place.args[0]] if place.op == "zext" else place
    for level in (1, 0) if op == "select" else ():
        if words[args[1 + level]][::3] == ("const", spare):
            return args[0], level, args[2 - level]
    return None


def bytes_of(words: Sequence[Word], index: int) -> tuple[int, int]:
    """The widest word of which this one is some whole bytes, and the first of those."""
    size, low = words[index].bits, 0
    while (word := words[index]).op in ("trunc", "lshr"):
        if word.op == "lshr":
            op, _, _, amount = words[word.args[1]]
            if op != "const" or amount % 8 or low + amount + size > word.bits:
                break
            low += amount
        index = word.args[0]
    return index, low // 8


def enable_stores(circuit: Circuit) -> Circuit:
    b = Words()

    def rule(_: int, word: Word) -> int | None:
        if word.op != "store":
            return None
        memory, port, *part = word.attr
        found = write_enable(b.list, word, circuit.memories[memory].rows - 1)
        test, level, index = found or (b.const(1, 1), 1, word.args[0])
        value, byte = bytes_of(b.list, word.args[1])
        args = tuple(map(b.stored, (index, value, b.immediate("xor", test, 1 - level))))
        return b.make("store", 0, args, (memory, port, sum(part), byte, b.bits(word.args[1]) // 8))

    return rebuild(circuit, b, rule) if circuit.memories else circuit


def narrow_indices(circuit: Circuit) -> Circuit:
    """The printed code takes an index of any size, so none needs extending to 32 bits."""
    words = list(circuit.words)
    changed = False
    for index, word in enumerate(words):
        if word.op in ACCESSES:
            place = words[word.args[0]]
            if place.op == "zext" and words[place.args[0]].bits >= 8:
                words[index], changed = word._replace(args=(*place.args, *word.args[1:])), True
    if not changed:
        return circuit
    return prune(words, circuit.registers, circuit.memories, circuit.requirements)
