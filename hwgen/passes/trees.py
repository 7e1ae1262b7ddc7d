"""Turning long sums, and long chains of one bitwise operation, into trees."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from heapq import heapify, heappop, heappush

from hwgen.ir import Builder, Netlist, Node, ops
from hwgen.ir.builder import LOOP_BREAKERS
from hwgen.passes.balancing import own_latency
from hwgen.passes.observing import observed
from hwgen.passes.pruning import keep, liveness, without_observers
from hwgen.passes.simplifying import Simplifier

_FAMILY = {ops.ADD: ops.ADD, ops.SUB: ops.ADD, ops.AND: ops.AND, ops.OR: ops.OR, ops.XOR: ops.XOR}
_LEVELS = {ops.SLICE: 0, ops.CONCAT: 0, ops.NOT: 0, ops.RESULT: 0, ops.MUL: 4}
# Terms are added in the order in which they arrive. A later pipeline stage counts as later than any
# amount of logic. A register's feedback is added last, to keep its loop short.
_STAGE = 1 << 24
_FEEDBACK = 1 << 48

Term = tuple[int, int, bool]
"""When it arrives, its node, and whether it is subtracted."""


@observed
def make_trees(netlist: Netlist) -> Netlist:
    """The netlist must be simplified and have no dead code. The result is like that too."""
    nodes = netlist.nodes
    hardware = without_observers(netlist)
    uses = hardware.uses()
    candidates = {
        arg
        for node in hardware.nodes
        if node.op in _FAMILY
        for arg in node.args
        if uses[arg] == 1 and _FAMILY.get(nodes[arg].op) is _FAMILY[node.op] and not nodes[arg].name
    }
    if not candidates:
        return netlist
    b = Simplifier()
    b.adopt(nodes)
    terms = _chains(b, hardware.nodes, candidates)
    arrival: list[int] = []
    sequence: list[int] = []
    same: dict[int, int] = {}
    for index, node in enumerate(nodes):
        time, first = arrival_of(node, index, arrival), len(b.nodes)
        if index in terms:
            heap = [(arrival[i], same.get(i, i), negative) for i, negative in terms[index]]
            if (sooner := _tree_arrival(heap)) < time:
                time, same[index] = sooner, b.append(_tree(b, node, heap))
                b.nodes[index] = Node(ops.WIRE, node.width, node.signed, (same[index],))
        sequence += range(first, len(b.nodes)) if index in same else (index,)
        arrival.append(time)
    if not same:
        return netlist
    netlist = replace(netlist, nodes=tuple(b.nodes))
    return keep(netlist, list(filter(liveness(netlist).__getitem__, sequence)), same)


def _chains(
    b: Builder, hardware: Sequence[Node], candidates: set[int]
) -> dict[int, list[tuple[int, bool]]]:
    """The terms of each chain, by its last node."""
    terms: dict[int, list[tuple[int, bool]]] = {}
    interior: set[int] = set()
    for root in range(len(b.nodes) - 1, -1, -1):
        if root in interior or candidates.isdisjoint(hardware[root].args):
            continue
        found, pending = [], [(root, False)]
        while pending:
            index, negative = pending.pop()
            node = b.nodes[index]
            if index == root or (index in candidates and _keeps(b, node, b.nodes[root].width)):
                interior.add(index)
                pending += [
                    (node.args[0], negative),
                    (node.args[1], negative ^ (node.op is ops.SUB)),
                ]
            else:
                found.append((index, negative))
        if len(found) > 2:
            terms[root] = found
    return terms


def _keeps(b: Builder, node: Node, width: int) -> bool:
    """Whether the node's wrapping leaves that many low bits of its exact result as they are."""
    assert node.op.bounds
    return node.width >= width or node.span.holds(
        node.op.bounds(None, *(b.ranges[a] for a in node.args))
    )


def arrival_of(node: Node, index: int, arrival: Sequence[int]) -> int:
    """When a value arrives, in levels of logic, given when each earlier node's does."""
    if not node.args:
        return -1 if node.op is ops.CONST else 0
    if node.op in LOOP_BREAKERS and max(node.args) >= index:
        return _FEEDBACK
    latest = max(map(arrival.__getitem__, node.args))
    stages = own_latency(node)
    if stages or node.op is ops.REG:
        return (latest % _FEEDBACK // _STAGE + stages) * _STAGE
    return latest + _LEVELS.get(node.op, 1)


def _tree_arrival(terms: Sequence[Term]) -> int:
    heap = sorted(term[0] for term in terms)
    while len(heap) > 1:
        heappush(heap, max(heappop(heap), heappop(heap)) + 1)
    return heap[0]


def _tree(b: Builder, root: Node, heap: list[Term]) -> Node:
    """Adds the tree's other nodes, and returns its last, which is yet to be added."""
    heapify(heap)
    b.where = root.where
    while True:
        first, second = heappop(heap), heappop(heap)
        (_, x, negative), (_, y, other) = sorted((first, second), key=lambda term: term[2])
        op = _FAMILY[root.op] if negative == other else ops.SUB
        if not heap:
            return root._replace(op=op, args=(x, y))
        assert op.bounds
        exact = op.bounds(None, b.ranges[x], b.ranges[y])
        width, signed = (exact.width, exact.signed) if exact.width < root.width else root[1:3]
        heappush(heap, (second[0] + 1, b.apply(op, x, y, width=width, signed=signed), negative))
