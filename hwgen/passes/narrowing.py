"""Computing only the bits that are used."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from heapq import heappop, heappush

from hwgen.ir import MemoryOperands, Netlist, Node, RegisterOperands, WritePort, ops, wrap
from hwgen.ir.netlist import make_node
from hwgen.passes.observing import observed
from hwgen.passes.ordering import order
from hwgen.passes.pruning import roots, without_observers

_ALL = 1 << 62
_ZERO = Node(ops.CONST, 1, attr=0)
_NARROWABLE = frozenset(op for op in ops.OPS.values() if op.modular) | {
    ops.SHL, ops.SHR, ops.MUX, ops.SELECT, ops.CASE, ops.SLICE, ops.CONCAT, ops.REG, ops.STAGE,
}  # fmt: skip


@observed
def narrow(netlist: Netlist) -> Netlist:
    """Cuts each node to the low bits that its users need. One that nobody needs becomes zero."""
    whole = _narrowed(netlist)
    hardware = without_observers(netlist)
    if hardware is netlist:
        return replace(netlist, nodes=tuple(whole))
    # Where a display needs more bits than the hardware does, it gets a wider copy of the node.
    nodes, copies = _narrowed(hardware), {}
    watching = [index for index, node in enumerate(nodes) if node is _ZERO]
    for index, wide in enumerate(whole):
        if nodes[index] is not _ZERO and nodes[index].width < wide.width:
            copies[index] = len(nodes)
            nodes.append(wide._replace(name=None))
    for index in watching:
        nodes[index] = whole[index]
    for index in (*watching, *copies.values()):
        args = tuple(copies.get(arg, arg) for arg in nodes[index].args)
        nodes[index] = nodes[index]._replace(args=args)
    narrowed = replace(netlist, nodes=tuple(nodes))
    return order(narrowed) if copies else narrowed


def _narrowed(netlist: Netlist) -> list[Node]:
    nodes = netlist.nodes
    widths = [node.width for node in nodes]
    fixed = [node.op not in _NARROWABLE for node in nodes]
    needed = [-1] * len(nodes)
    signs = [False] * len(nodes)  # a cut node takes its user's sign, which saves a cast
    for root in roots(netlist):
        needed[root] = nodes[root].width
    again: list[int] = []

    def visit(index: int, passed: int) -> None:
        node, wanted = nodes[index], needed[index]
        sign = signs[index] if wanted < node.width else node.signed
        asked = (wanted, wanted) if node.op.modular else demands(nodes, node, wanted)
        for arg, bits in zip(node.args, asked):
            if bits > widths[arg] or fixed[arg]:
                bits = widths[arg]
            elif bits <= 0:
                continue
            if bits > needed[arg]:
                needed[arg], signs[arg] = bits, sign
                if arg >= passed:
                    heappush(again, -arg)

    for index in range(len(nodes) - 1, -1, -1):
        if needed[index] >= 0:
            visit(index, index)
    # A loop that shifts right needs more bits each time round, so after three it keeps them all.
    rounds: dict[int, int] = {}
    while again:
        index = -heappop(again)
        if not again or -again[0] != index:
            rounds[index] = rounds.get(index, 0) + 1
            if rounds[index] > 3:
                needed[index] = nodes[index].width
            visit(index, 0)

    cut = list(nodes)
    for index, bits in enumerate(needed):
        if bits < 0:
            cut[index] = _ZERO
        elif bits < widths[index]:
            op, _, _, args, attr, name, where = nodes[index]
            if op is ops.REG or op is ops.STAGE:
                attr = attr._replace(init=wrap(attr.init, bits, signs[index]))
            cut[index] = make_node((op, bits, signs[index], args, attr, name, where))
    return cut


def demands(nodes: Sequence[Node], node: Node, bits: int) -> Sequence[int]:
    """How many low bits of each argument give that many of the node."""
    op = node.op
    if op is ops.STAGE:
        return (bits,)
    if op is ops.SLICE:
        return (node.attr + bits,)
    if op is ops.MUX or op is ops.SELECT or op is ops.CASE:
        return _ALL, *[bits] * (len(node.args) - 1)
    if op is ops.REG:
        return RegisterOperands(next=bits, enable=_ALL, reset=_ALL)
    if op is ops.SHL or op is ops.SHR:
        amount = nodes[node.args[1]]
        least, most = (amount.attr,) * 2 if amount.op is ops.CONST else (0, amount.span.hi)
        return bits + (most if op is ops.SHR else -least), _ALL
    if op is ops.CONCAT:
        parts = []
        for width in node.attr[::-1]:
            parts.append(min(width, bits))
            bits -= width
        return parts[::-1]
    if op is ops.MEMORY:
        port = WritePort(address=_ALL, data=node.width, enable=_ALL)
        return MemoryOperands(_ALL, [port for _ in MemoryOperands.of(node.args).ports]).args
    return [_ALL] * len(node.args)
