"""Functions from netlist to netlist."""

from collections.abc import Callable
from dataclasses import replace

from hwgen.ir import Netlist, Node, ops
from hwgen.passes.balancing import balance
from hwgen.passes.branches import shorten_branches
from hwgen.passes.flattening import flatten
from hwgen.passes.narrowing import narrow
from hwgen.passes.ordering import order
from hwgen.passes.pruning import prune
from hwgen.passes.simplifying import simplify
from hwgen.passes.trees import make_trees

__all__ = [
    "balance",
    "flatten",
    "make_trees",
    "narrow",
    "optimise",
    "order",
    "prune",
    "simplify",
    "zeroed",
]


def optimise(netlist: Netlist, *, trees: bool = False) -> Netlist:
    """The same outputs in every cycle, from less logic. Trees make hardware shallower."""
    netlist = prune(simplify(narrow(netlist)))
    return shorten_branches(make_trees(netlist)) if trees else netlist


def zeroed(
    netlist: Netlist, chosen: Callable[[Node], bool] = lambda node: node.op is ops.UNKNOWN
) -> Netlist:
    """With zero in place of some nodes: by default, its UNKNOWNs. Itself, if it has none."""
    if not any(map(chosen, netlist.nodes)):
        return netlist
    zero = Node(ops.CONST, 1, attr=0)
    return prune(replace(netlist, nodes=tuple(zero if chosen(n) else n for n in netlist.nodes)))
