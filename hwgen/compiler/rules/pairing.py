"""Joining the cases of a `switch` that add and subtract, so that one adder can do both."""

from __future__ import annotations

from dataclasses import replace

from hwgen import passes
from hwgen.ir import Builder, Netlist, Node, ops
from hwgen.ir.expansions import matches


def paired(netlist: Netlist) -> Netlist:
    """With `mux(c, a - b, a + b)` in each two cases that had its sides. Itself, if none do."""
    nodes = netlist.nodes
    found = [
        (index, pairs)
        for index, node in enumerate(nodes)
        if node.op is ops.CASE and (pairs := _pairs(nodes, node))
    ]
    if not found:
        return netlist
    b = Builder(nodes)
    for index, pairs in found:
        node, args = nodes[index], list(nodes[index].args)
        b.where = node.where
        for add, subtract in pairs:
            sides = _subtracts(b, node, add, subtract), args[subtract], args[add]
            both = Node(ops.MUX, node.width, node.signed, sides, None, None, node.where)
            args[add] = args[subtract] = b.append(both)
        b.connect(index, *args)
    return passes.order(replace(netlist, nodes=tuple(b.nodes)))


def _pairs(nodes: tuple[Node, ...], case: Node) -> list[tuple[int, int]]:
    """The places, among its arguments, of each sum and of the difference of the same operands."""

    def bare(index: int) -> int:
        while nodes[index].op is ops.SLICE and not nodes[index].attr:
            index = nodes[index].args[0]
        return index

    def operand(index: int) -> object:
        node = nodes[bare(index)]
        return (node.op, node.attr) if node.op is ops.CONST else bare(index)

    places: dict[object, dict[object, int]] = {ops.ADD: {}, ops.SUB: {}}
    for place, arg in enumerate(case.args[1:], 1):
        if (node := nodes[bare(arg)]).op in places:
            places[node.op].setdefault(frozenset(map(operand, node.args)), place)
    sums, differences = places.values()
    return [(place, differences[key]) for key, place in sums.items() if key in differences]


def _subtracts(b: Builder, case: Node, add: int, subtract: int) -> int:
    """A condition that tells two of its cases apart: if it can be, one bit of the subject."""
    subject, listed = case.args[0], dict(enumerate(case.attr.values, 1))
    if add in listed and subtract in listed:
        for low in range(b.nodes[subject].width):
            zero, one = ({value >> low & 1 for value in listed[p]} for p in (add, subtract))
            if not zero & one:
                bit = b.bits(subject, low, 1)
                return bit if 1 in one else b.apply(ops.NOT, bit, width=1)
    is_one = matches(b, subject, listed.get(subtract) or listed[add])
    return is_one if subtract in listed else b.apply(ops.NOT, is_one, width=1)
