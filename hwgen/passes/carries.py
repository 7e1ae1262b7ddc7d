"""Adders whose carry comes in through a further low bit, as plain sums.

`((a << 1 | c) + (b << 1 | d)) >> 1` is one carry chain in hardware. On a processor it is seven
operations, where `a + b + (c & d)` is at most three. One that adds or subtracts becomes a mux
again.
"""

from __future__ import annotations

from collections.abc import Sequence

from hwgen.ir import Builder, Netlist, Node, ops, rewrite
from hwgen.passes.observing import observed


@observed
def fold_carries(netlist: Netlist) -> Netlist:
    """It leaves dead nodes and needless casts, for `optimise` to remove."""
    nodes = netlist.nodes
    return rewrite(netlist, _fold) if any(_is_candidate(nodes, n) for n in nodes) else netlist


def _is_candidate(nodes: Sequence[Node], node: Node) -> bool:
    """Whether it is the upper bits of a sum of two ORs."""
    if node.op is not ops.SLICE or not node.attr:
        return False
    op, width, _, args, *_ = nodes[node.args[0]]
    return op is ops.ADD and width > 1 and all(nodes[arg].op is ops.OR for arg in args)


def _fold(b: Builder, node: Node) -> int | None:
    if not _is_candidate(b.nodes, node):
        return None
    total = b.nodes[node.args[0]]
    x, y = (_split(b, b.nodes[arg]) for arg in total.args)
    if not x or not y:
        return None
    if b.ranges[x[1]] == (1, 1) and (term := _before_inverting(b, *y, total.width - 1)) is not None:
        sides = (b.apply(op, x[0], term) for op in (ops.SUB, ops.ADD))
        exact = b.apply(ops.MUX, b.bits(y[1], 0, 1), *sides)
    else:
        exact = b.apply(ops.ADD, b.apply(ops.ADD, x[0], y[0]), b.apply(ops.AND, x[1], y[1]))
    half = _as_half_of(b, total, exact)
    return b.bits(half, node.attr - 1, node.width, node.signed)


def _split(b: Builder, node: Node) -> tuple[int, int] | None:
    """For `a << 1 | c`, its upper bits and its lowest."""
    if node.width < 2:
        return None
    for upper, low in (node.args, node.args[::-1]):
        moved, bit = b.nodes[upper], b.ranges[low]
        if (
            moved.op is ops.CONCAT
            and moved.attr[1:] == (1,)
            and 2 <= moved.width <= sum(moved.attr)
            and b.ranges[moved.args[1]] == (0, 0)
            and 0 <= bit.lo <= bit.hi <= 1
        ):
            return _as_half_of(b, node, _as_half_of(b, moved, moved.args[0])), low
    return None


def _before_inverting(b: Builder, value: int, carry: int, width: int) -> int | None:
    """If the value's low `width` bits are those of `term ^ -carry`, the term."""
    while (node := b.nodes[value]).op is ops.XOR or (node.op is ops.SLICE and not node.attr):
        assert node.op.bounds
        exact = node.op.bounds(node.attr, *[b.ranges[arg] for arg in node.args])
        if node.width < width and exact != b.ranges[value]:
            return None
        if node.op is ops.SLICE:
            value = node.args[0]
            continue
        for term, mask in (node.args, node.args[::-1]):
            op, _, signed, args, *_ = b.nodes[mask]
            if op is ops.SUB and signed and b.ranges[args[0]] == (0, 0) and args[1] == carry:
                return term
        break
    return None


def _as_half_of(b: Builder, whole: Node, value: int) -> int:
    """Wrapped as the upper bits of that node are."""
    return b.bits(value, 0, whole.width - 1, whole.signed)
