"""Splitting operations that are too slow for a cycle into parts that registers can go between."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from hwgen.errors import DesignError
from hwgen.ir import Builder, Netlist, Node, Op, ops
from hwgen.ir.netlist import MAX_OPERATIONS
from hwgen.passes.graph import feedback
from hwgen.passes.observing import observed
from hwgen.passes.ordering import order
from hwgen.passes.pipelining.paths import built_costs
from hwgen.passes.pipelining.timing import Chip
from hwgen.passes.pruning import without_observers
from hwgen.passes.simplifying import Simplifier

Rule = Callable[["Splitter", Node], int | None]
"""Gives a value whose low bits are the node's, or None to leave it whole."""


class Splitter(Simplifier):
    """A builder that splits each node as it is added, and then splits its parts if they need it."""

    def __init__(
        self, netlist: Netlist, chip: Chip, budget: int, period: int, rules: dict[Op, Rule]
    ) -> None:
        super().__init__()
        self.netlist, self.chip, self.budget, self.rules = netlist, chip, budget, rules
        self.period = period
        """The time allowed for a block that cannot be split. A part must fit in `budget`."""
        self.stand_ins: dict[int, int] = {}
        reads = chip.ram_registers(without_observers(netlist).nodes).values()
        self.in_block_ram = {netlist.nodes[i] for i in reads}
        """The reads whose words already go straight to registers."""
        for node in netlist.nodes:
            Builder.append(self, node)

    def append(self, node: Node) -> int:
        index = super().append(node)
        return self.split(index) if index >= len(self.netlist.nodes) else index

    def split(self, index: int) -> int:
        node = self.nodes[index]
        if node.op in self.rules and index not in self.stand_ins:
            self.stand_ins[index] = index
            self.expect(0)
            if (parts := self.rules[node.op](self, node)) is not None:
                self.stand_ins[index] = self.cast(node, parts)
        return self.stand_ins.get(index, index)

    def is_slow(self, node: Node, share: int = 1) -> bool:
        """Whether the node takes more than one `share`th of a cycle, and more than a gate."""
        delay = self.chip.cost(self.nodes, node).delay
        return delay * share > self.budget and delay > self.chip.delays.lut

    def expect(self, more: int) -> None:
        """Raises now if that many more nodes would pass the limit."""
        if len(self.nodes) + more > MAX_OPERATIONS:
            raise DesignError(
                f"pipelining {self.netlist.name} takes more than {MAX_OPERATIONS:,} operations, "
                "which is the limit",
                hint="ask for a slower clock, or use narrower values",
                where=self.where or self.netlist.where,
            )

    def high(self, value: int, low: int) -> int:
        """`value >> low`."""
        return self.apply(ops.SLICE, value, attr=low)

    def join(self, parts: Sequence[tuple[int, int]], signed: bool = False) -> int:
        """Values side by side, each with its width, the highest first."""
        args, widths = zip(*parts)
        return self.apply(ops.CONCAT, *args, attr=widths, width=sum(widths), signed=signed)

    def low(self, op: Op, width: int, *args: int) -> int:
        """The operation, as wide as its exact result, but no wider than `width`."""
        assert op.bounds
        exact = op.bounds(None, *[self.ranges[arg] for arg in args])
        return self.apply(op, *args, width=min(exact.width, width), signed=exact.signed)

    def left(self, value: int, amount: int, width: int) -> int:
        """The low `width` bits of `value << amount`."""
        node = self.nodes[value]
        kept = min(node.width, width - amount)
        if kept <= 0:
            return self.const(0)
        return self.join([(value, kept), (self.const(0), amount)], node.signed) if amount else value


@observed
def split(
    netlist: Netlist,
    chip: Chip,
    budget: int,
    period: int,
    rules: dict[Op, Rule],
    *,
    loops: bool = False,
) -> Netlist:
    """Leaves dead nodes behind. What is in a loop stays whole, unless `loops` take registers."""
    b = Splitter(netlist, chip, budget, period, rules)
    looped, costs = () if loops else feedback(netlist.nodes), built_costs(netlist, chip)
    wires = {}
    for index, node in enumerate(netlist.nodes):
        if node.op in rules and index not in looped and costs[index].delay:
            b.where = node.where
            if (stand_in := b.split(index)) != index:
                wires[index] = node._replace(op=ops.WIRE, args=(stand_in,), attr=None)
    if not wires:
        return netlist
    nodes = tuple(wires.get(index, node) for index, node in enumerate(b.nodes))
    return order(replace(netlist, nodes=nodes))
