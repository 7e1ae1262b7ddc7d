"""Refusing a design with a path that can take no stage and misses its clock."""

from __future__ import annotations

from dataclasses import replace

from hwgen.ir import Netlist, Node, ops
from hwgen.passes import order
from hwgen.passes.graph import describe_path, feedback
from hwgen.passes.pipelining.clock import Clock, SlowPath, opened
from hwgen.passes.pipelining.paths import Analysis


def refuse_slow_paths(clock: Clock, netlist: Netlist, domain: int = 0) -> None:
    """Raises if a domain misses the clock by more than the margin of the delay tables."""
    flat = _ending_in(opened(netlist, clock.chip), domain)
    delay, path = Analysis(flat, clock.chip, at_best=True).longest()
    register = clock.chip.delays.register
    if delay + register <= clock.chip.family.margin * (clock.period + register) or netlist.extern:
        return
    nodes = [flat.nodes[index] for index in path]
    if path[0] in clock.chip.ram_registers(flat.nodes):
        what = "a path from a block RAM"
        fix = "use memories small enough for LUTs: Yosys uses no block's output register"
    elif len(feedback(flat.nodes).intersection(path)) > 1:
        what, fix = "a feedback loop", "shorten the loop: it cannot take a stage"
    else:
        what = "a path that can take no stage"
        fix = "move it out of the module with streams or a fixed latency, as streamed() does"
    asked = f"{clock.mhz:g} MHz"
    if len(flat.domains) > 1:
        asked += f" in {flat.domains[domain].name}"
    text, where = describe_path(node for node in nodes if node.where or node.name)
    raise SlowPath(
        f"{netlist.name} cannot meet {asked} on {clock.target}: {what} reaches about "
        f"{clock.reached(delay)} MHz, by estimate:{text}",
        hint=f"ask for a slower clock, or {fix}",
        where=where or netlist.where,
    )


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
