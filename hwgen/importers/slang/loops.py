"""Putting an import's nodes in order, without the loops that no value can go round."""

from __future__ import annotations

from dataclasses import replace

from hwgen import passes
from hwgen.errors import DesignError
from hwgen.ir import Netlist, Node, ops, wrap
from hwgen.passes.pruning import keep, liveness


def ordered(netlist: Netlist) -> Netlist:
    try:
        return passes.order(netlist := _needed(netlist))
    except DesignError:
        return passes.order(_needed(_with_constants(netlist)))


def users_of(netlist: Netlist) -> list[list[int]]:
    users = [list[int]() for _ in netlist.nodes]
    for index, node in enumerate(netlist.nodes):
        for arg in node.args:
            users[arg].append(index)
    return users


def _needed(netlist: Netlist) -> Netlist:
    return keep(netlist, [index for index, is_live in enumerate(liveness(netlist)) if is_live])


def _with_constants(netlist: Netlist) -> Netlist:
    """A constant that comes through a wire may cut a loop."""
    nodes, users = list(netlist.nodes), users_of(netlist)
    pending = [
        user for index, node in enumerate(nodes) if node.op is ops.CONST for user in users[index]
    ]
    while pending:
        node = nodes[index := pending.pop()]
        values = [nodes[arg].attr if nodes[arg].op is ops.CONST else None for arg in node.args]
        if node.op is ops.MUX and values[0] is not None:
            nodes[index] = node._replace(op=ops.WIRE, args=(node.args[2 - values[0]],))
            pending.append(index)
            continue
        ones = wrap(-1, node.width, node.signed)
        if node.op is ops.WIRE:
            value = values[0]
        elif node.op is ops.AND and 0 in values:
            value = 0
        elif node.op is ops.OR and ones in values:
            value = ones
        elif node.op.evaluate and values and None not in values:
            value = node.op.evaluate(node.attr, *values)
        else:
            continue
        if value is not None:
            nodes[index] = Node(ops.CONST, *node[1:3], attr=wrap(value, node.width, node.signed))
            pending += users[index]
    return replace(netlist, nodes=tuple(nodes))
