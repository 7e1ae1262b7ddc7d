"""Binary decision diagrams of conditions, to tell a latch from logic and a gate from a glitch."""

from __future__ import annotations

from collections.abc import Callable, Hashable

from hwgen.importers.slang.logic import Logic
from hwgen.ir import Node, ops
from hwgen.passes.rules import Fields

FALSE, TRUE = 0, 1
_MOST_STEPS = 20_000
_DEPTHS = (0, 1, 3)
"""How many wires to look through, in each attempt at a proof."""
_WIDEST_COMPARED = 256


class TooLarge(Exception):
    """The diagram would take too long."""


class Diagrams:
    """A diagram is a number, and equal functions have equal numbers.

    What it cannot look into, such as a sum or a register, is an atom: a free variable.
    """

    def __init__(self, logic: Logic) -> None:
        self._logic = logic
        self.atoms: list[tuple[int, int]] = []
        """A node and a bit of it, for each."""
        self._numbers: dict[Hashable, int] = {}
        self._rows: list[tuple[int, int, int]] = [(-1, 0, 0), (-1, 1, 1)]
        """The atom that each tests, and what it is if that is 0 and if it is 1."""
        self._unique: dict[tuple[int, int, int], int] = {}
        self._choices: dict[tuple[int, int, int], int] = {}
        self._bits: dict[tuple[int, int, int], int] = {}
        self._steps = 0

    def _row(self, atom: int, low: int, high: int) -> int:
        if low == high:
            return low
        if (atom, low, high) not in self._unique:
            self._unique[atom, low, high] = len(self._rows)
            self._rows.append((atom, low, high))
        return self._unique[atom, low, high]

    def _step(self) -> None:
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise TooLarge

    def choose(self, c: int, a: int, b: int) -> int:
        if c <= TRUE or a == b:
            return a if c else b
        if (c, a, b) not in self._choices:
            self._step()
            rows = self._rows
            top = max(rows[f][0] for f in (c, a, b))
            low, high = (
                self.choose(*(rows[f][side] if rows[f][0] == top else f for f in (c, a, b)))
                for side in (1, 2)
            )
            self._choices[c, a, b] = self._row(top, low, high)
        return self._choices[c, a, b]

    def inverse(self, f: int) -> int:
        return self.choose(f, FALSE, TRUE)

    def fold(self, f: int, combine: Callable[[int, int, int], int], ends: tuple[int, int]) -> int:
        """Rebuilds it from its ends up. `combine` takes an atom, and the low and high sides."""
        done = dict(enumerate(ends))

        def walk(f: int) -> int:
            if f not in done:
                atom, low, high = self._rows[f]
                done[f] = combine(atom, walk(low), walk(high))
            return done[f]

        return walk(f)

    def given(self, f: int, atom: int, value: bool) -> int:
        def combine(other: int, low: int, high: int) -> int:
            return (high if value else low) if other == atom else self._row(other, low, high)

        return self.fold(f, combine, (FALSE, TRUE))

    def support(self, f: int) -> list[int]:
        mask = self.fold(f, lambda atom, low, high: 1 << atom | low | high, (0, 0))
        return [atom for atom in range(mask.bit_length()) if mask >> atom & 1]

    def of(self, index: int, depth: int, bit: int = 0) -> int:
        """Of a bit of a node, looking through at most `depth` wires in a row."""
        node = self._logic.nodes[index]
        if bit >= node.width:
            if not node.signed:
                return FALSE
            bit = node.width - 1
        if node.op is ops.CONST:
            return int(node.attr >> bit & 1)
        if (index, depth, bit) not in self._bits:
            self._step()
            found = self._inside(node, depth, bit)
            self._bits[index, depth, bit] = self._atom(index, bit) if found is None else found
        return self._bits[index, depth, bit]

    def _atom(self, index: int, bit: int) -> int:
        source, low, _ = self._logic.wires.get(index, (index, 0, 0))
        if (source, low + bit) not in self._numbers:
            self._numbers[source, low + bit] = len(self.atoms)
            self.atoms.append((index, bit))
        return self._row(self._numbers[source, low + bit], FALSE, TRUE)

    def _inside(self, node: Node, depth: int, bit: int) -> int | None:
        op, args = node.op, node.args
        if op is ops.WIRE:
            return self.of(args[0], depth - 1, bit) if args and depth else None
        if op is ops.SLICE:
            return self.of(args[0], depth, bit + node.attr)
        if op is ops.CONCAT:
            found = next(Fields(node).overlapping(bit, 1), None)
            return self.of(found[0], depth, found[1]) if found else FALSE
        if op is ops.NOT:
            return self.inverse(self.of(args[0], depth, bit))
        if op is ops.MUX:
            c = self.of(args[0], depth)
            if c <= TRUE:
                return self.of(args[2 - c], depth, bit)
            return self.choose(c, self.of(args[1], depth, bit), self.of(args[2], depth, bit))
        if op in (ops.AND, ops.OR, ops.XOR):
            a, b = (self.of(arg, depth, bit) for arg in args)
            if op is ops.XOR:
                return self.choose(a, self.inverse(b), b)
            return self.choose(a, b, FALSE) if op is ops.AND else self.choose(a, TRUE, b)
        if op in (ops.EQ, ops.NE, ops.LT, ops.LE):
            return self._compared(node, depth)
        return None

    def _compared(self, node: Node, depth: int) -> int | None:
        """From the lowest bit up. The bit above the widest argument is the sign."""
        width = max(self._logic.nodes[arg].width for arg in node.args)
        if width > _WIDEST_COMPARED:
            return None
        result = int(node.op in (ops.EQ, ops.LE))
        for bit in range(width + 1):
            a, b = (self.of(arg, depth, bit) for arg in node.args)
            unequal = int(node.op is ops.NE) if node.op.commutative else a if bit == width else b
            result = self.choose(self.choose(a, b, self.inverse(b)), result, unequal)
        return result


def always(logic: Logic, condition: int, *, through_wires: bool = False) -> bool:
    """Whether a condition is proved to hold, whatever the design's inputs and state."""
    for depth in _DEPTHS if through_wires else _DEPTHS[:1]:
        try:
            if Diagrams(logic).of(condition, depth) == TRUE:
                return True
        except (TooLarge, RecursionError):
            break
    return False
