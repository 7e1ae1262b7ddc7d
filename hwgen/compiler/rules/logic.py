"""A body's logic as it was written, with what a match needs to know of each node."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from hwgen.ir import Netlist, Node, ops
from hwgen.ir.builder import LOOP_BREAKERS
from hwgen.ir.names import Kept
from hwgen.ir.netlist import make_node
from hwgen.passes.simplifying import Simplifier

EXACT = 1 << 62
"""As a number of low bits: all of them."""
_WIRING = frozenset({ops.SLICE, ops.CONCAT, ops.CONST, ops.INPUT, ops.RESET})
_SIZES = {ops.MUL: 8, ops.DIV: 16, ops.MOD: 16, ops.SHL: 3, ops.SHR: 3, ops.NOT: 0.25}


def shared(netlist: Netlist) -> Netlist:
    """With one node for equal operations. It simplifies no more, so that patterns still match."""
    nodes: list[Node] = []
    new: list[int] = []
    moved = new.__getitem__
    known: dict[tuple[Any, ...], int] = {}
    open_loops = []
    for index, node in enumerate(netlist.nodes):
        op, width, signed, args, attr, name, where = node
        place = len(nodes)
        if op in LOOP_BREAKERS and max(args) >= index:
            open_loops.append(place)
        else:
            args = tuple(map(moved, args))
            if op is ops.MUX and nodes[args[0]].op is ops.CONST:
                op, args, attr = ops.SLICE, (args[1 if nodes[args[0]].attr else 2],), 0
            if op is ops.SLICE and not attr and name is None and nodes[args[0]][1:3] == node[1:3]:
                place = args[0]
            elif op.evaluate and args and type(name) is not Kept:
                first = known.setdefault((op, width, signed, args, attr), place)
                if not name:
                    place = first
                elif first != place:
                    op, args, attr = ops.SLICE, (first,), 0
        if place == len(nodes):
            nodes.append(make_node((op, width, signed, args, attr, name, where)))
        new.append(place)
    for place in open_loops:
        nodes[place] = nodes[place]._replace(args=tuple(map(moved, nodes[place].args)))
    return replace(netlist, nodes=tuple(nodes), results=tuple(map(moved, netlist.results)))


def size(nodes: Sequence[Node], index: int) -> float:
    """A rough area, in adders. That of state or an instance is not known."""
    op, args = nodes[index].op, nodes[index].args
    if op in _WIRING or (op in (ops.SHL, ops.SHR) and nodes[args[1]].op is ops.CONST):
        return 0
    return _SIZES.get(op, 1) if op.evaluate else math.inf


class Logic:
    """Nodes and their ranges. More may be added."""

    def __init__(self, netlist: Netlist) -> None:
        self.netlist = netlist
        self._builder = Simplifier()
        self.nodes, self.ranges = self._builder.nodes, self._builder.ranges
        self._wraps: dict[int, bool] = {}
        self.extend(netlist.nodes)

    def extend(self, nodes: Sequence[Node]) -> None:
        self._builder.adopt(nodes)

    def redirect(self, index: int, source: int) -> None:
        """Makes a node a cast of another, which has its value."""
        self.nodes[index] = self.nodes[index]._replace(op=ops.SLICE, args=(source,), attr=0)
        self._wraps.pop(index, None)

    def constant(self, index: int) -> int | None:
        lo, hi = self.ranges[index]
        return lo if lo == hi else None

    def wraps(self, index: int) -> bool:
        """Whether an operation's width may cut its result."""
        if index not in self._wraps:
            node = self.nodes[index]
            assert node.op.bounds
            values = node.op.bounds(node.attr, *[self.ranges[arg] for arg in node.args])
            self._wraps[index] = not node.span.holds(values)
        return self._wraps[index]

    def through_casts(self, index: int, bits: int) -> int:
        """The node behind any casts that leave that many low bits as they are."""
        while True:
            op, width, _, args, attr, name, _ = self.nodes[index]
            if op is not ops.SLICE or attr or type(name) is Kept:
                return index
            if bits > width and self.wraps(index):
                return index
            index = args[0]
