"""Making nodes from values, and values from nodes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import groupby, pairwise
from typing import Any

from hwgen.errors import DesignError, HwgenError
from hwgen.importers.slang.bits import CONST, Bits, Run, X, Z, constant, join, whole
from hwgen.importers.slang.variables import Cell
from hwgen.importers.unknowns import Unknowns
from hwgen.ir import Builder, Node, Op, ops
from hwgen.ir.expansions import tree
from hwgen.ir.netlist import MAX_OPERATIONS
from hwgen.passes.simplifying import Simplifier

NO_TRI_STATE = "give it separate input, output and enable signals"


class Logic(Simplifier):
    """A condition is the number of a node of one unsigned bit."""

    def __init__(self) -> None:
        super().__init__()
        self.unknowns = Unknowns(self)
        self.no, self.yes = self.const(0), self.const(1)
        self.target = ""
        """The name of what is being assigned, for messages."""
        self.wires: dict[int, tuple[Cell, int, int]] = {}
        """The WIREs that stand for bits of variables, whose drivers may come later."""
        self.unconnected: list[int] = []
        self.refusals: dict[str, HwgenError] = {}
        """By the label of an UNKNOWN, what to raise if the design turns out to depend on it."""
        self.undefined: dict[int, int] = {}
        """For each UNKNOWN that was an X or a Z in the Verilog, which."""
        self._wires: dict[Run, int] = {}

    def placeholder(self, width: int) -> int:
        """A WIRE, to be connected later."""
        return Builder.append(self, Node(ops.WIRE, width, where=self.where))

    def refused(self, width: int, message: str, hint: str | None = None) -> Bits:
        """A value that cannot be modelled. That is an error only if something depends on it."""
        node = self.unknowns.make(f"refusal {len(self.refusals)}", max(width, 1))
        self.refusals[self.nodes[node].attr.label] = DesignError(
            message, hint=hint, where=self.where
        )
        return whole(node, width)

    def check_size(self) -> None:
        if len(self.nodes) > MAX_OPERATIONS:
            message = f"this makes more than {MAX_OPERATIONS:,} operations, which is the limit"
            raise DesignError(message, where=self.where)

    def named_x(self, value: Bits, label: str = "") -> Bits:
        """With an UNKNOWN for each X and Z, so that all who read it see the same."""
        if not any(run[0] in (X, Z) for run in value.runs):
            return value
        return join(
            whole(self._unknown(run, label), run[2]) if run[0] in (X, Z) else Bits((run,), run[2])
            for run in value.runs
        )

    def _unknown(self, run: Run, label: str = "") -> int:
        label = label or (f"an X in {self.target}" if self.target else "an X")
        node = self.unknowns.make(label, run[2])
        self.undefined[node] = run[0]
        return node

    def _run(self, run: Run) -> int:
        source, low, width = run
        if type(source) is not int:
            if (wire := self._wires.get(run)) is None:
                wire = self._wires[run] = self.placeholder(width)
                self.wires[wire] = run
                self.unconnected.append(wire)
            return wire
        if source < 0:
            return self.const(low) if source == CONST else self._unknown(run)
        node = self.nodes[source]
        if low == 0 and node.width <= width and not node.signed:
            return source
        return self.bits(source, low, width)

    def node(self, value: Bits, signed: bool = False) -> int:
        runs = value.runs
        if len(runs) == 1:
            source, low, width = runs[0]
            if signed and type(source) is int and source >= 0:
                return self.bits(source, low, width, True)
            node = self._run(runs[0])
        elif len(runs) == 2 and runs[1][:2] == (CONST, 0):
            return self._run(runs[0])
        else:
            parts, widths = [self._run(run) for run in runs[::-1]], [run[2] for run in runs[::-1]]
            node = self.apply(ops.CONCAT, *parts, attr=tuple(widths), width=value.width)
        return self.bits(node, 0, value.width, True) if signed else node

    def vector(self, index: int, width: int = 1) -> Bits:
        """The low bits of a node."""
        node = self.nodes[index]
        if node.op is ops.CONST:
            return constant(node.attr, width)
        if node.op is ops.WIRE and index in self.wires:
            return Bits((self.wires[index],), node.width).resized(width)
        if node.width < width and not node.signed:
            return whole(index, node.width).resized(width)
        return whole(index, width)

    def make(self, op: Op, width: int, *args: int, signed: bool = False, attr: Any = None) -> Bits:
        return self.vector(self.apply(op, *args, attr=attr, width=width, signed=signed), width)

    def extended(self, value: Bits, width: int, signed: bool) -> Bits:
        if width <= value.width or not signed or not value.width:
            return value.resized(width)
        top = value.part(value.width - 1, 1).runs[0]
        if top[0] == CONST:
            return join([value, constant(-top[1], width - value.width)])
        if top[0] in (X, Z):
            return join([value, whole(top[0], width - value.width)])
        return self.vector(self.node(value, True), width)

    def truth(self, value: Bits) -> int:
        """Whether any bit is 1. It does not first pack unrelated bits into a word."""
        if value.width == 1:
            return self._run(value.runs[0])
        return self.any(self.test(ops.NE, self._run(run), self.no) for run in value.runs)

    def equal(self, a: Bits, b: Bits) -> int:
        if a.value is not None:
            a, b = b, a
        if b.value is not None and len(a.runs) > 1:
            pairs = [(Bits((run,), run[2]), b.part(at, run[2])) for at, run in a.placed()]
            return self.all(self.equal(*pair) for pair in pairs)
        return self.test(ops.EQ, self.node(a), self.node(b))

    def test(self, op: Op, a: int, b: int) -> int:
        return self.apply(op, a, b, width=1)

    def within(self, index: int, count: int) -> int:
        """Whether an index is at least 0 and less than a count."""
        return self.both(
            self.test(ops.LE, self.no, index), self.test(ops.LT, index, self.const(count))
        )

    def inverse(self, a: int) -> int:
        if a == self.no or a == self.yes:
            return self.no + self.yes - a
        return self.apply(ops.NOT, a, width=1)

    def _opposed(self, a: int, b: int) -> bool:
        x, y = self.nodes[a], self.nodes[b]
        return (x.op is ops.NOT and x.args[0] == b) or (y.op is ops.NOT and y.args[0] == a)

    def both(self, a: int, b: int) -> int:
        if a == self.yes or b == self.yes:
            return a + b - self.yes
        return self.no if self._opposed(a, b) else self.apply(ops.AND, a, b, width=1)

    def either(self, a: int, b: int) -> int:
        if a == self.no or b == self.no:
            return a + b - self.no
        return self.yes if self._opposed(a, b) else self.apply(ops.OR, a, b, width=1)

    def all(self, conditions: Iterable[int]) -> int:
        """A chain, since paths through a process share their beginnings."""
        result = self.yes
        for condition in conditions:
            result = self.both(result, condition)
        return result

    def any(self, conditions: Iterable[int]) -> int:
        return tree(self.either, list(conditions) or [self.no])

    def choose(self, condition: int, a: int, b: int) -> int:
        """A mux of conditions."""
        if a == b:
            return a
        if a == self.no:
            return self.both(self.inverse(condition), b)
        if b == self.yes:
            return self.either(self.inverse(condition), a)
        return self.apply(ops.MUX, condition, a, b, width=1)

    def mux(self, condition: int, a: Bits, b: Bits) -> Bits:
        """Runs that both sides share go round the mux."""
        if condition == self.yes or a == b:
            return a
        if condition == self.no:
            return b
        if len(a.runs) == len(b.runs) == 1:
            return self._mux(condition, a, b)
        edges = sorted({a.width, *(at for side in (a, b) for at, _ in side.placed())})
        pairs = [
            (a.part(low, high - low), b.part(low, high - low)) for low, high in pairwise(edges)
        ]

        def is_shared(pair: tuple[Bits, Bits]) -> bool:
            return pair[0] == pair[1] and (pair[0].value is None or pair is pairs[-1])

        parts = []
        for _, group in groupby(pairs, is_shared):
            x, y = map(join, zip(*group))
            parts.append(x if x == y else self._mux(condition, x, y))
        return join(parts)

    def _mux(self, condition: int, a: Bits, b: Bits) -> Bits:
        x, y = self._driven(a), self._driven(b)
        if a.width == 1:
            return self.vector(self.choose(condition, x, y))
        return self.make(ops.MUX, a.width, condition, x, y)

    def _driven(self, value: Bits) -> int:
        """One of the values that something chooses between, which must not be Z."""
        if any(run[0] == Z for run in value.runs):
            message = f"{self.target or 'this'} is tri-state, which cannot be imported"
            value = self.refused(value.width, message, NO_TRI_STATE)
        return self.node(value)

    def select(self, index: int, items: Sequence[Bits]) -> Bits:
        """Zero if the index is out of range."""
        nodes = {item: self._driven(item) for item in dict.fromkeys(items)}
        return self.make(ops.SELECT, items[0].width, index, *map(nodes.__getitem__, items))

    def unknown_if(self, condition: int, value: Bits, label: str) -> Bits:
        """With any value in its place while a condition holds. A model still gives the value."""
        if condition == self.no:
            return value
        if condition == self.yes and value.value == 0:
            return whole(X, value.width)
        noise = self.apply(ops.MUX, condition, self.unknowns.make(label, value.width), self.no)
        return self.make(ops.XOR, value.width, self.node(value), noise)
