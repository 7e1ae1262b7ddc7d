"""Starting a run from the state that a reset leaves."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from hwgen import passes
from hwgen.engines.python import Lane
from hwgen.importers.unknowns import Unknowns
from hwgen.ir import Builder, MemoryOperands, Netlist, Node, RegisterOperands, ops
from hwgen.passes.simplifying import Simplifier

RESET_NAME = re.compile(r"(?<![a-z])[a-z]?(rst|reset)", re.IGNORECASE)


def found_resets(netlist: Netlist) -> dict[str, bool]:
    """The inputs that are named as resets, and that give undefined state a value at one level.

    Each comes with that level.
    """
    if not any(node.op is ops.UNKNOWN and node.attr.lasting for node in netlist.nodes):
        return {}
    known, found = passes.zeroed(netlist), {}

    def forced(number: int, level: int) -> int:
        held = Node(ops.CONST, 1, attr=level)
        nodes = (held if n.op is ops.INPUT and n.attr == number else n for n in known.nodes)
        simple = passes.simplify(replace(known, nodes=tuple(nodes))).nodes
        left = [n for n in simple if n.op is ops.REG and simple[n.args[0]].op is not ops.CONST]
        return -sum(node.width for node in left)

    edges = dict(_asynchronous(known))
    for number, port in enumerate(netlist.inputs):
        if port.width != 1 or not RESET_NAME.search(port.name):
            continue
        if number in edges:
            found[port.name] = edges[number]
        elif gain := forced(number, 1) - forced(number, 0):
            found[port.name] = gain > 0
    return found


def _asynchronous(netlist: Netlist) -> Iterator[tuple[int, bool]]:
    """Each input that is a register's asynchronous reset, with its active level."""
    for node in netlist.nodes:
        if node.op is ops.REG and node.attr.asynchronous:
            source, level = netlist.nodes[RegisterOperands(*node.args).reset], True
            while source.op in (ops.CROSSING, ops.NOT):
                source, level = netlist.nodes[source.args[0]], level != (source.op is ops.NOT)
            if source.op is ops.INPUT:
                yield source.attr, level


def after_reset(netlist: Netlist) -> Netlist:
    """With the state that one cycle of reset leaves, while every input is 0, as its power-up state.

    Verilog that has a reset seldom gives initial values as well. A register that the reset clears
    is then known, and the others keep the unknown bits that they had.
    """
    lane, held = _one_cycle(netlist)
    b = Simplifier()
    b.adopt(netlist.nodes)
    unknowns = Unknowns(b)
    during = _during_reset(netlist, b, unknowns, held)
    for index, state in lane.state.items():
        node = netlist.nodes[index]
        if index in held:
            continue
        if node.op is ops.MEMORY:
            words = dict(enumerate(node.attr.init)) | state
            init = tuple(words.get(i, 0) for i in range(max(words, default=-1) + 1))
            b.nodes[index] = node._replace(attr=replace(node.attr, init=init))
            continue
        node = b.nodes[index] = node._replace(attr=node.attr._replace(init=state))
        left = b.cast(node, during[RegisterOperands(*node.args).next])
        if b.value(left) is None:
            # Its users keep its number, so the register moves and a wire takes its place.
            b.where, doubt = node.where, b.like(node, ops.XOR, left, b.const(state))
            register = Builder.append(b, node)  # not simplified, as it may be in a loop
            value = unknowns.flipped(register, doubt, unknowns.first_cycle(node.attr.domain))
            b.nodes[index] = Node(ops.WIRE, node.width, node.signed, (value,), where=node.where)
    return passes.order(replace(netlist, nodes=tuple(b.nodes)))


def _one_cycle(netlist: Netlist) -> tuple[Lane, dict[int, int]]:
    """The state after an edge of every clock, and what each asynchronous register showed before."""
    nodes = enumerate(netlist.nodes)
    held = {index: 0 for index, node in nodes if node.op is ops.REG and node.attr.asynchronous}
    wires = (n._replace(op=ops.SLICE, attr=0) if n.op is ops.CROSSING else n for n in netlist.nodes)
    netlist = replace(netlist, nodes=tuple(wires))
    while True:  # one asynchronous reset may bring on another
        lane = Lane(netlist)
        lane.state |= held
        lane.cycle([0] * len(netlist.input_fields), 1)
        if held == (now := {index: was | lane.state[index] for index, was in held.items()}):
            return lane, held
        held = now


def _during_reset(
    netlist: Netlist, b: Simplifier, unknowns: Unknowns, held: dict[int, int]
) -> list[int]:
    """Each node's value in the cycle of reset, which is a constant or depends only on UNKNOWNs."""
    values: list[int] = []
    for index, node in enumerate(netlist.nodes):
        b.where = node.where
        if node.op in (ops.INPUT, ops.PROPERTY, ops.RESET):
            values.append(b.const(int(node.op is ops.RESET)))
        elif node.op is ops.REG:
            values.append(b.const(held.get(index, node.attr.init)))
        elif node.op is ops.CROSSING:
            values.append(values[node.args[0]])
        elif node.op is ops.MEMORY:
            values.append(b.append(node._replace(args=MemoryOperands(b.const(0)).args)))
        elif node.op is ops.UNKNOWN and node.attr.lasting:
            values.append(index)
        elif node.op is ops.UNKNOWN:
            values.append(unknowns.make(f"{node.attr.label} at power-up", node.width, lasting=True))
        else:
            values.append(b.like(node, node.op, *[values[a] for a in node.args], attr=node.attr))
    return values
