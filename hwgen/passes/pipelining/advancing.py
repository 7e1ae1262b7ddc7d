"""Moving registers forward through the logic that reads them."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from hwgen.ir import Builder, Netlist, Node, Register, ops, wrap
from hwgen.ir.names import Kept
from hwgen.passes.observing import observed
from hwgen.passes.ordering import order
from hwgen.passes.pipelining.paths import Analysis
from hwgen.passes.pruning import prune


class _Behind(NamedTuple):
    """A value that depends only on delays with the same controls."""

    controls: tuple[int, ...]
    cycles: int
    """The length of the shortest of them."""
    init: int


@observed
def advance(netlist: Netlist, analysis: Analysis, movable: Collection[int], budget: int) -> Netlist:
    """Computes each slow function of delayed values before the delay, and delays its result.

    Retiming only makes logic later. Where the latency is fixed, it needs registers after the logic.
    """
    nodes = analysis.netlist.nodes
    behind: dict[int, _Behind] = {}
    times = [0] * len(nodes)
    for index, node in enumerate(nodes):
        args = [arg for arg in node.args if nodes[arg].op is not ops.CONST]
        if index in movable:
            own = _Behind(node.args[1:], 0, node.attr.init)
            before = behind.get(node.args[0]) if nodes[node.args[0]][:3] == node[:3] else None
            cycles = before.cycles if before and before._replace(cycles=0) == own else 0
            behind[index] = own._replace(cycles=cycles + 1)
        elif node.op.evaluate and not isinstance(node.name, Kept) and args:
            kinds = {behind[arg].controls if arg in behind else None for arg in args}
            if len(kinds) == 1 and None not in kinds:
                values = [
                    behind[arg].init if arg in behind else nodes[arg].attr for arg in node.args
                ]
                init = wrap(node.op.evaluate(node.attr, *values), node.width, node.signed)
                cycles = min(behind[arg].cycles for arg in args)
                behind[index] = _Behind(behind[args[0]].controls, cycles, init)
                ways = (times[arg] + delay - saving for arg, delay, saving in analysis.arcs[index])
                times[index] = max(ways)
    users = (n for i, n in enumerate(nodes) if i not in behind or n.op is ops.REG)
    ends = {*netlist.results, *(arg for node in users for arg in node.args)}
    slow = [index for index in sorted(ends) if 2 * times[index] > budget]
    if not slow:
        return netlist
    b = Builder(netlist.nodes)
    copies: dict[int, dict[int, int]] = {}  # for a number of cycles, each node that much earlier
    for end in slow:
        controls, cycles, init = behind[end]
        earlier = copies.setdefault(cycles, {})
        for index in _cone(nodes, end, earlier):
            node = nodes[index]
            if node.op is ops.REG:
                source = index
                for _ in range(cycles):
                    source = nodes[source].args[0]
                earlier[index] = b.bits(source, 0, node.width, node.signed)
            else:
                args = [earlier.get(arg, arg) for arg in node.args]
                earlier[index] = b.append(node._replace(args=tuple(args), name=None))
        value, node = earlier[end], nodes[end]
        register = node._replace(op=ops.REG, attr=Register(init), name=None)
        for _ in range(cycles):
            value = b.append(register._replace(args=(value, *controls)))
        b.nodes[end] = node._replace(op=ops.WIRE, args=(value,), attr=None)
    return prune(order(replace(netlist, nodes=tuple(b.nodes))))


def _cone(nodes: tuple[Node, ...], end: int, known: Collection[int]) -> list[int]:
    """The logic behind a node and the registers behind that, in order, less what is known."""
    found, pending = set[int](), [end]
    while pending:
        index = pending.pop()
        if index not in found and index not in known and nodes[index].op is not ops.CONST:
            found.add(index)
            pending += nodes[index].args if nodes[index].op is not ops.REG else ()
    return sorted(found)
