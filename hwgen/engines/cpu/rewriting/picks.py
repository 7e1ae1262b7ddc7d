"""Reading an array of registers at an index, for a single lane, where a tree of selects did.

| op   | args             | attr    | meaning                                                 |
|------|------------------|---------|---------------------------------------------------------|
| pick | index, registers | offsets | The bytes at an offset in the register that is indexed  |

Each register is its `state` word, or a constant zero. The index is in range.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from hwgen.engines.cpu.rewriting.accesses import bytes_of
from hwgen.engines.llvm.circuit import Circuit, rebuild
from hwgen.engines.llvm.words import Word, Words, ones

_FEWEST_LEVELS = 2
Place = tuple[int, int]
"""A word, and an offset in it in bytes."""


class _Tree(NamedTuple):
    """Selects on consecutive bits of one word, with the highest at the root."""

    subject: int
    low: int
    places: list[Place]

    @property
    def levels(self) -> int:
        return len(self.places).bit_length() - 1


def _place(words: Sequence[Word], index: int) -> Place | None:
    source, byte = bytes_of(words, index)
    return (
        (source, byte)
        if words[source].op == "state" or words[source][::3] == ("const", 0)
        else None
    )


def _trees(words: Sequence[Word]) -> dict[int, _Tree]:
    trees: dict[int, _Tree] = {}
    for index, (op, _, args, _) in enumerate(words):
        if op != "select" or words[args[0]].op != "bit":
            continue
        _, _, (source,), position = words[args[0]]
        sides = [
            trees.get(arm) or _Tree(source, position, [place])
            for arm in args[:0:-1]
            if (place := _place(words, arm) if arm not in trees else (0, 0))
        ]
        if len(sides) == 2 and all(
            t.subject == source and t.low + t.levels <= position for t in sides
        ):
            low = min(side.low for side in sides)
            if position - low < 12:
                # A side that ignores some of the bits repeats its places.
                numbers = range(1 << position - low)
                places = [
                    side.places[k >> side.low - low & ones(side.levels)]
                    for side in sides
                    for k in numbers
                ]
                if len(places) <= 4 * sum(len(side.places) for side in sides):
                    trees[index] = _Tree(source, low, places)
    return trees


def pick_registers(circuit: Circuit) -> Circuit:
    trees = {
        index: tree
        for index, tree in _trees(circuit.words).items()
        if len(set(tree.places)) >= 1 << _FEWEST_LEVELS
    }
    if not trees:
        return circuit
    b = Words()
    new: list[int] = []

    def rule(index: int, word: Word) -> int | None:
        if not (tree := trees.get(index)):
            return None
        number = b.shift("lshr", new[tree.subject], tree.low)
        number = b.immediate("and", b.resize(number, 32), ones(tree.levels))
        registers, offsets = zip(*tree.places)
        return b.make("pick", word.bits, (number, *[new[r] for r in registers]), offsets)

    return rebuild(circuit, b, rule, new=new)
