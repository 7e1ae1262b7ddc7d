"""What a design compares its inputs with, which stimuli then try."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from hwgen.ir import Netlist, Node, ops
from hwgen.ir.builder import LOOP_BREAKERS

COMPARISONS = frozenset({ops.EQ, ops.NE, ops.LT, ops.LE})
_NARROWEST = 6
"""Random values meet a comparison of fewer bits often enough."""


def _wide_comparisons(nodes: Sequence[Node]) -> Iterator[tuple[Node, int, int]]:
    """Each in both orders of its operands, with one that is wide and not constant first."""
    for node in nodes:
        if node.op in COMPARISONS:
            for this, other in (node.args, node.args[::-1]):
                if nodes[this].op is not ops.CONST and nodes[this].width >= _NARROWEST:
                    yield node, this, other


def constants(netlist: Netlist) -> list[int]:
    """The constants that wide values are compared with, and the neighbours of each bound."""
    nodes, found = netlist.nodes, list[int]()
    for node, this, other in _wide_comparisons(nodes):
        if nodes[other].op is ops.CONST and nodes[other].attr:
            value = nodes[other].attr
            found += [value] if node.op in (ops.EQ, ops.NE) else [value - 1, value, value + 1]
            if nodes[this].op is ops.SLICE:
                found.append(value << nodes[this].attr)
    return list(dict.fromkeys(found))


def equalities(netlist: Netlist) -> list[tuple[int, int]]:
    """The pairs of wide values that are compared for equality."""
    found = _wide_comparisons(netlist.nodes)
    pairs = ((min(x, y), max(x, y)) for node, x, y in found if node.op in (ops.EQ, ops.NE))
    return list(dict.fromkeys(pairs))


def echoes(netlist: Netlist) -> list[int]:
    """The nodes that wide values are compared with, of those that depend on state alone."""
    nodes, from_outside = netlist.nodes, list[bool]()
    for node in nodes:
        held = node.op in LOOP_BREAKERS or node.op is ops.STAGE
        source = node.op in (ops.INPUT, ops.RESET, ops.UNKNOWN)
        from_outside.append(source or (not held and any(from_outside[arg] for arg in node.args)))
    others = dict.fromkeys(other for _, _, other in _wide_comparisons(nodes))
    return [i for i in others if not from_outside[i] and nodes[i].op is not ops.CONST]
