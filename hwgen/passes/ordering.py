"""Putting nodes in order of dependence, which removes wires and finds combinational loops."""

from __future__ import annotations

from collections.abc import Container, Sequence
from dataclasses import replace
from itertools import chain

from hwgen.errors import DesignError
from hwgen.ir import Netlist, Node, ops
from hwgen.ir.builder import LOOP_BREAKERS
from hwgen.ir.names import Kept
from hwgen.passes.graph import components, describe_path, is_loop, loop_through
from hwgen.passes.observing import observed
from hwgen.passes.pruning import keep
from hwgen.passes.untangle import untangle


@observed
def order(netlist: Netlist, *, stages_may_loop: bool = False) -> Netlist:
    """Takes nodes in any order, with WIREs. Puts each after its arguments, and drops the WIREs.

    After retiming, a loop may have only stages in it. With `stages_may_loop`, those become REGs.
    """
    nodes = netlist.nodes
    sequence, loops = _sequence(nodes)
    if loops and stages_may_loop:
        nodes = _as_registers(nodes, {node for loop in loops for node in loop})
        sequence, loops = _sequence(nodes)
    if loops:
        nodes = untangle(nodes, {node for loop in loops for node in loop})
        sequence, loops = _sequence(nodes)
    if loops:
        path = loop_through([node.args for node in nodes], min(loops[0]), loops[0])
        text, where = describe_path(nodes[index] for index in path)
        raise DesignError(
            f"{netlist.name} has a combinational loop:{text}",
            hint="break it with a Reg or delay",
            where=where or netlist.where,
        )
    ordered = list(nodes)
    same: dict[int, int] = {}
    for index in [i for i in sequence if nodes[i].op is ops.WIRE]:
        wire = nodes[index]
        source = same.get(wire.args[0], wire.args[0])
        driver = ordered[source]
        nameable = not (driver.name or driver.op in (ops.INPUT, ops.CONST, ops.RESET))
        fits = driver[1:3] == wire[1:3] if type(wire.name) is Kept else wire.span.holds(driver.span)
        if (nameable or not wire.name) and fits:
            same[index] = source
            if wire.name or (nameable and driver.name is None and wire.name is not None):
                ordered[source] = driver._replace(name=wire.name)
        else:
            ordered[index] = wire._replace(op=ops.SLICE, attr=0)
    kept = [index for index in sequence if index not in same]
    return keep(replace(netlist, nodes=tuple(ordered)), kept, same)


def _as_registers(nodes: Sequence[Node], chosen: Container[int]) -> tuple[Node, ...]:
    high, low = len(nodes), len(nodes) + 1
    changed = (
        node._replace(op=ops.REG, args=(*node.args, high, low))
        if node.op is ops.STAGE and index in chosen
        else node
        for index, node in enumerate(nodes)
    )
    return *changed, Node(ops.CONST, 1, attr=1), Node(ops.CONST, 1, attr=0)


def _sequence(nodes: Sequence[Node]) -> tuple[list[int], list[list[int]]]:
    """An order for the nodes, as near to the given one as can be, and any combinational loops."""
    graph = [node.args for node in nodes]
    # Wires are made before their drivers, and starting from them would scramble the order.
    early = (i for i, node in enumerate(nodes) if node.op is not ops.WIRE)
    sequence: list[int] = []
    loops: list[list[int]] = []
    for found in components(graph, chain(early, range(len(nodes)))):
        if len(found) == 1 and found[0] not in graph[found[0]]:
            sequence.append(found[0])
            continue
        found.sort(key=lambda i: (nodes[i].op not in LOOP_BREAKERS, nodes[i].op is ops.WIRE, i))
        position = {index: i for i, index in enumerate(found)}
        inner = [
            [] if nodes[i].op in LOOP_BREAKERS else [position[a] for a in graph[i] if a in position]
            for i in found
        ]
        for part in components(inner):
            sequence += [found[i] for i in part]
            if is_loop(inner, part):
                loops.append([found[i] for i in part])
    return sequence, loops
