"""Removing dead code."""

from __future__ import annotations

from dataclasses import replace
from itertools import accumulate, compress

from hwgen.ir import Netlist, Node, ops


def roots(netlist: Netlist) -> list[int]:
    """The nodes that matter in themselves."""
    effects = (ops.REQUIRE, ops.INSTANCE)
    return [*netlist.results, *(i for i, node in enumerate(netlist.nodes) if node.op in effects)]


def prune(netlist: Netlist) -> Netlist:
    """Keeps what the outputs, the requirements and the instances depend on."""
    nodes = netlist.nodes
    live = [False] * len(nodes)
    pending = roots(netlist)
    while pending:
        index = pending.pop()
        if not live[index]:
            live[index] = True
            pending += nodes[index].args
    if all(live):
        return netlist
    new = list(accumulate(live, initial=0))
    kept = [
        Node(op, width, signed, tuple([new[arg] for arg in args]), attr, name, where)
        for op, width, signed, args, attr, name, where in compress(nodes, live)
    ]
    return replace(netlist, nodes=tuple(kept), results=tuple(new[r] for r in netlist.results))
