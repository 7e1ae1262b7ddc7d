"""Paths that can take no stage and miss their clock: describing them, and refusing the hopeless."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from hwgen.ir import Netlist, Node, ops
from hwgen.passes import order
from hwgen.passes.graph import components, describe_path, is_loop, timing_graph
from hwgen.passes.pipelining.bounds import least_delay
from hwgen.passes.pipelining.clock import Clock, SlowPath, opened
from hwgen.passes.pipelining.paths import Analysis

_MOST_NAMED = 6


def refuse_slow_paths(clock: Clock, netlist: Netlist, domain: int = 0) -> str | None:
    """Raises if no synthesis could meet a domain's clock. Gives a doubt if its estimate misses."""
    if netlist.extern:
        return None
    flat = _ending_in(opened(netlist, clock.chip, named=True), domain)
    delay, path = Analysis(flat, clock.chip).longest()
    if delay <= clock.period:
        return None
    registers = loop_registers(flat.nodes, path)
    if path[0] in clock.chip.ram_registers(flat.nodes):
        what = "a path from a block RAM"
        fix = "use memories small enough for LUTs: Yosys uses no block's output register"
    elif registers:
        what = "a feedback loop"
        fix = 'shorten the loop, or give it more cycles with streamed(design, interval="auto")'
    else:
        what = "a path that can take no stage"
        fix = "move it out of the module with streams or a fixed latency, as streamed() does"
    asked = f"{clock.mhz:g} MHz"
    if len(flat.domains) > 1:
        asked += f" in {flat.domains[domain].name}"
    miss = f"meet {asked} on {clock.target}: {what} reaches about {clock.reached(delay)} MHz"
    nodes = [flat.nodes[index] for index in path]
    text, where = describe_path(node for node in nodes if node.where or node.name)
    text += f"\n  the loop's registers: {registers}" * bool(registers)
    if least_delay(flat, clock.chip) <= clock.period + clock.chip.delays.stray:
        return f"{netlist.name} may not {miss}, by estimate:{text}"
    if clock.chip.family.placer:
        fix += "; --route lets nextpnr decide, on the --part that you name"
    raise SlowPath(
        f"{netlist.name} cannot {miss}, by estimate:{text}",
        hint=f"ask for a slower clock, or {fix}",
        where=where or netlist.where,
    )


def overrun(clock: Clock, netlist: Netlist, domain: int = 0) -> int:
    """By how much a domain's longest path is over the clock's budget."""
    chip = clock.with_costs(netlist, [])
    flat = _ending_in(opened(netlist, chip), domain)
    return max(Analysis(flat, chip).longest().delay - clock.budget, 0)


def loop_registers(nodes: Sequence[Node], path: Sequence[int]) -> str:
    """In words, those of a feedback loop that a path runs along. Its own come first."""
    graph = timing_graph(nodes)
    for found in components(graph, path):
        members = set(found)
        if is_loop(graph, found) and sum(index in members for index in path) > 1:
            ranked = (nodes[index] for index in (*path, *sorted(found)) if index in members)
            state = (node for node in ranked if node.op in (ops.REG, ops.MEMORY))
            names = list(dict.fromkeys(map(_called, state)))
            more = len(names) - _MOST_NAMED
            return ", ".join(names[:_MOST_NAMED]) + f" and {more} more" * (more > 0)
    return ""


def _called(register: Node) -> str:
    return f"the one at {register.where}" if register.name is None else str(register.name)


def _ending_in(flat: Netlist, domain: int) -> Netlist:
    """With a constant at the end of each path of another domain, and at each crossing."""
    if len(flat.domains) < 2:
        return flat
    nodes, zero = [*flat.nodes, Node(ops.CONST, 1, attr=0)], len(flat.nodes)
    for index, node in enumerate(flat.nodes):
        keeps = [True] * len(node.args)
        if node.op is ops.INSTANCE:
            bound, ports = node.attr.domains, node.attr.netlist.inputs
            keeps = [
                d == domain for d in (*bound, *(bound[p.domain] for p in ports for _ in p.fields))
            ]
        elif node.op in (ops.REG, ops.STAGE, ops.MEMORY) and node.attr.domain != domain:
            keeps = [False] * len(node.args)
        elif node.op is ops.CROSSING:
            keeps = [node.attr.is_word or node.attr.source == node.attr.sink]
        nodes[index] = node._replace(args=tuple(a if k else zero for a, k in zip(node.args, keeps)))
    ports = (port for port in flat.outputs for _ in port.fields)
    results = (
        result if port.domain == domain else zero for port, result in zip(ports, flat.results)
    )
    return order(replace(flat, nodes=tuple(nodes), results=tuple(results)))
