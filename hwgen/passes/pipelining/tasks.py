"""A netlist as tasks that each start in one cycle: a node, an instance or a whole loop."""

from __future__ import annotations

from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from hwgen.ir import Netlist, Node, ops
from hwgen.passes.balancing import TIMELESS, own_latency, schedule
from hwgen.passes.graph import components, timing_graph
from hwgen.passes.pipelining.paths import Analysis
from hwgen.passes.pipelining.timing import Arc, Chip, Cost


class Edge(NamedTuple):
    source: int
    user: int
    value: int
    """The node whose value it carries."""
    delay: int
    """The user's delay, if the value comes from a register."""
    follows: bool
    """Whether the value waits for the source's own arguments."""
    direct: int
    """The user's delay with no register between, from the source's end or the clock's edge."""


class Link(NamedTuple):
    """A delay that was cut out. The task that writes it may come after the one that reads it."""

    reader: int
    writer: int
    length: int
    """The most cycles between them. With that many, no register is left between their logic."""
    bypass: int
    """The delay from the writer's end to the reader's value, if no register is left."""
    launch: int | None
    """The earliest time of the reader's value in that case. None if a register must stay."""


@dataclass
class Tasks:
    """The tasks in order of dependence. The last one stands for the outputs."""

    members: list[Sequence[int]]
    latencies: list[int]
    alone: list[int]
    """How long each takes when all its arguments come from registers."""
    inputs: list[list[Edge]]
    outputs: list[list[Edge]]
    eager: list[int]
    """Those that must start as soon as they can."""
    bits: list[int]
    """The flip-flops that hold each node for a cycle."""
    links: list[Link] = field(default_factory=list)

    def looped(self) -> set[int]:
        """The tasks in the loops that the links close."""
        graph = [[edge.source for edge in edges] for edges in self.inputs]
        for link in self.links:
            graph[link.reader].append(link.writer)
        return {task for found in components(graph) if len(found) > 1 for task in found}

    def hurried(self, chosen: Container[int], factor: float) -> Tasks:
        """As if some tasks were that many times faster, which lets more of them share a cycle."""

        def fast(task: int, time: int) -> int:
            return int(time / factor) if task in chosen else time

        def edge(old: Edge) -> Edge:
            return old._replace(delay=fast(old.user, old.delay), direct=fast(old.user, old.direct))

        def link(old: Link) -> Link:
            launch = old.launch and fast(old.reader, old.launch)
            return old._replace(bypass=fast(old.reader, old.bypass), launch=launch)

        return replace(
            self,
            alone=[fast(task, time) for task, time in enumerate(self.alone)],
            inputs=[list(map(edge, edges)) for edges in self.inputs],
            outputs=[list(map(edge, edges)) for edges in self.outputs],
            links=list(map(link, self.links)),
        )


def make_tasks(netlist: Netlist, chip: Chip, budget: int) -> Tasks:
    """A task that takes longer than the budget counts as the budget, so it gets a whole cycle."""
    analysis = Analysis(netlist, chip)
    netlist = analysis.netlist  # without the covers and displays
    nodes = netlist.nodes
    costs, arcs = analysis.costs, analysis.arcs
    timeless = [end == TIMELESS for end in schedule(netlist)[1]]
    members: list[Sequence[int]] = [g for g in _groups(nodes) if not timeless[g[0]]]
    tasks = Tasks(members, [], [], [], [[] for _ in members], [], [_bits(nodes, n) for n in nodes])
    task_of = [-1] * len(nodes)
    launches: dict[int, int] = {}  # of the values that do not wait for their task's arguments

    def add(entries: Sequence[Arc], own: int, latency: int) -> None:
        task, edges = len(tasks.inputs), []
        for arg, delay, saving in entries:
            if not timeless[arg]:
                launch = launches.get(arg)
                direct = delay - saving if launch is None else delay + launch
                delay, direct = min(delay, budget), min(direct, budget + (launch is not None))
                edges.append(Edge(task_of[arg], task, arg, delay, launch is None, direct))
                tasks.outputs[task_of[arg]].append(edges[-1])
                own = max(own, delay)
        tasks.inputs.append(edges)
        tasks.alone.append(min(own, budget))
        tasks.latencies.append(latency)

    for task, group in enumerate(members):
        for index in group:
            task_of[index] = task
        latency = max([own_latency(nodes[index]) for index in group])
        cost = costs[group[0]]
        if len(group) == 1 and cost.through and cost.launch is None:
            add(arcs[group[0]], 0, latency)
        else:
            add(*_contract(group, costs, arcs, launches, bool(latency)), latency)
        if any(_is_eager(nodes[index]) for index in group):
            tasks.eager.append(task)
    add([Arc(result, 0, 0) for result in dict.fromkeys(netlist.results)], 0, 0)
    tasks.members.append(())
    tasks.outputs.append([])
    return tasks


def _groups(nodes: Sequence[Node]) -> list[list[int]]:
    """Loops, each instance or call with its results, and each written memory with its reads."""
    graph = list(timing_graph(nodes))
    parts: dict[int, list[int]] = {}
    for index, node in enumerate(nodes):
        if node.op is ops.RESULT or (node.op is ops.READ and len(nodes[node.args[0]].args) > 1):
            parts.setdefault(node.args[0], []).append(index)
    for whole, indices in parts.items():
        graph[whole] = [*graph[whole], *indices]
    return [sorted(group) for group in components(graph)]


def _contract(
    group: Sequence[int],
    costs: Sequence[Cost],
    arcs: Sequence[Sequence[Arc]],
    launches: dict[int, int],
    late: bool,
) -> tuple[list[Arc], int]:
    """The longest path through a group from each of its inputs, and when its values settle."""
    inside, own = set(group), 0
    times: dict[int, int] = {}
    for index in group:
        cost = costs[index]
        ways = arcs[index] if cost.through else ()
        arrivals = [times.get(arg, 0) + delay - saving for arg, delay, saving in ways]
        times[index] = max([cost.launch or 0, *arrivals])
        if late or all(arc.arg in inside and arc.arg in launches for arc in ways):
            launches[index] = times[index]
        else:
            own = max(own, times[index])
    rest = dict.fromkeys(group, 0)
    entries = []
    for index in sorted(group, key=lambda index: (costs[index].through, -index)):
        after = rest[index] if costs[index].through else 0
        for arg, delay, saving in arcs[index]:
            if arg in inside:
                rest[arg] = max(rest[arg], delay - saving + after)
            else:
                entries.append(Arc(arg, delay + after, saving))
    return entries, own


def _is_eager(node: Node) -> bool:
    """Whether it cannot be put off: an input, or an instance whose state may have no reset."""
    if node.op is ops.INSTANCE:
        modules = node.attr.netlist.modules()
        return any(inner.op in (ops.REG, ops.MEMORY) for m in modules for inner in m.nodes)
    return not node.args


def _bits(nodes: Sequence[Node], node: Node) -> int:
    if node.op is ops.CONCAT:
        parts = zip(node.attr, (nodes[arg] for arg in node.args))
        return sum(min(width, part.width) for width, part in parts if part.op is not ops.CONST)
    return node.width
