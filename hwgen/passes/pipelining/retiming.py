"""Moving a design's own registers into its logic, with the same values in every cycle.

A delay is cut out, which leaves a reader where its value comes from and a writer where its input
goes. What was a loop is then plain logic, and takes stages like any other. If the writer ends up
some cycles after the reader, the delay that joins them again is shorter by as many registers.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from hwgen.ir import (
    Builder,
    Field,
    Instance,
    Netlist,
    Node,
    Port,
    Register,
    RegisterOperands,
    ops,
)
from hwgen.ir.names import Kept
from hwgen.passes.graph import components, is_loop, resets_followed, timing_graph
from hwgen.passes.observing import observed
from hwgen.passes.ordering import order
from hwgen.passes.pipelining.lagging import Delay, lagging_delay
from hwgen.passes.pipelining.lines import runs
from hwgen.passes.pipelining.paths import Analysis
from hwgen.passes.pipelining.tasks import Link, Tasks
from hwgen.passes.pipelining.timing import DEEPEST_LUT_RAM, Chip, Cost
from hwgen.passes.pruning import prune, without_observers

Run = tuple[int, ...]
"""The registers of one delay, from its input on."""


def movable(netlist: Netlist, chip: Chip) -> list[Run]:
    """The delays whose registers may move."""
    if len(netlist.domains) > 1:
        return []
    netlist = without_observers(netlist)
    nodes = netlist.nodes
    found = [run for run in runs(netlist) if nodes[run[0]].op is ops.REG]
    inside = {index for run in found for index in run}
    alone = [i for i, node in enumerate(nodes) if node.op is ops.REG and i not in inside]
    if not found and not alone:
        return []
    found += [[index] for index in _not_feeding_themselves(nodes, alone)]
    resets, in_block_ram = resets_followed(nodes), chip.ram_registers(nodes)
    crossed = _crossed(nodes)
    kept = []
    for run in found:
        first = RegisterOperands(*nodes[run[0]].args)
        run = run[run[0] in in_block_ram : len(run) - isinstance(nodes[run[-1]].name, Kept)]
        # Only a domain's reset is sure to hold the late side still until the first row arrives.
        if run and first.reset in resets and first.next not in crossed:
            kept.append(tuple(run))
    return kept


def _not_feeding_themselves(nodes: Sequence[Node], registers: Sequence[int]) -> list[int]:
    """One register alone in a loop gains nothing by moving round it."""
    sources = [0] * len(nodes)
    for number, index in enumerate(registers):
        sources[index] = 1 << number
    for index, node in enumerate(nodes):
        if node.op.evaluate:
            for arg in node.args:
                sources[index] |= sources[arg]
    return [index for index in registers if not sources[nodes[index].args[0]] & sources[index]]


def _crossed(nodes: Sequence[Node]) -> set[int]:
    """What comes from another clock, and the first register that takes it."""
    raw = {index for index, node in enumerate(nodes) if node.op is ops.CROSSING}
    for index, node in enumerate(nodes if raw else ()):
        if node.op in (ops.SLICE, ops.CONCAT) and not raw.isdisjoint(node.args):
            raw.add(index)
    return raw | {i for i, node in enumerate(nodes) if node.op is ops.REG and node.args[0] in raw}


def slow_loops(analysis: Analysis, budget: int) -> Iterator[list[int]]:
    """The nodes of each loop that has a path within it of more than the budget."""
    graph = timing_graph(analysis.netlist.nodes)
    for loop in components(graph):
        if is_loop(graph, loop):
            loop.sort()
            times = {index: analysis.costs[index].launch or 0 for index in loop}
            longest = 0
            for index in sorted(loop, key=lambda index: not analysis.costs[index].through):
                arcs = analysis.arcs[index]
                ways = [
                    times[a] + delay - saving if a in times else delay for a, delay, saving in arcs
                ]
                longest = max([longest, *ways])
                if analysis.costs[index].through:
                    times[index] = max([times[index], *ways])
            if longest > budget:
                yield loop


def extracted(netlist: Netlist, loop: Sequence[int], resets: Collection[int]) -> Netlist:
    """A loop as a module of its own, without names or lines, so that equal loops look the same."""
    nodes = netlist.nodes
    new = {index: position for position, index in enumerate(loop)}
    made, fields = [nodes[index] for index in loop], list[Field]()
    for position, node in enumerate(made):  # which grows
        for arg in node.args:
            if arg not in new:
                new[arg], outer = len(made), nodes[arg]
                if arg in resets:
                    outer = Node(ops.RESET, 1, attr=0)
                elif outer.op not in (ops.CONST, ops.MEMORY):
                    fields.append(Field(outer.width, outer.signed))
                    outer = Node(ops.INPUT, outer.width, outer.signed, (), len(fields) - 1)
                made.append(outer)
        name = node.name if isinstance(node.name, Kept) else None
        made[position] = node._replace(args=tuple(new[a] for a in node.args), name=name, where=None)
    # The registers that logic reads are outputs, which keeps the loop alive and its delays whole.
    read = {arg for node in made if node.op is not ops.REG for arg in node.args}
    results = tuple(index for index in sorted(read) if made[index].op is ops.REG)
    outputs = Port("y", tuple(Field(made[i].width, made[i].signed) for i in results))
    inputs = Port("x", tuple(fields))
    return order(Netlist(netlist.name, (inputs,), (outputs,), tuple(made), results).with_clock())


@dataclass(frozen=True, eq=False)
class Gap:
    """Where a delay was cut out. Its reader and its writer are instances of empty modules."""

    delay: Delay
    reader: Netlist
    """Takes the reset and the enable. Its second result only keeps the writer from coming first."""
    writer: Netlist


@observed
def _with_gaps(netlist: Netlist, gaps: Sequence[tuple[Run, Gap]]) -> Netlist:
    """The other registers of each delay are left for any display that reads them."""
    b = Builder(netlist.nodes)
    for run, gap in gaps:
        last = netlist.nodes[run[-1]]
        value, enable, reset = netlist.nodes[run[0]].args
        b.where = last.where
        end = Node(ops.INSTANCE, 0, where=last.where)
        reader = b.append(end._replace(args=(reset, enable), attr=Instance(gap.reader)))
        b.nodes[run[-1]] = last._replace(op=ops.RESULT, args=(reader,), attr=0)
        value = b.bits(value, 0, last.width, last.signed)
        args = b.const(0), value, b.apply(ops.RESULT, reader, attr=1, width=1)
        b.append(end._replace(args=args, attr=Instance(gap.writer)))
    return prune(order(replace(netlist, nodes=tuple(b.nodes))))


class Opening:
    """A netlist with some delays cut out, and how to join them again once it has its stages."""

    def __init__(self, netlist: Netlist, cut: Sequence[Run], chip: Chip, gated: bool) -> None:
        self.cut = cut
        self.gaps = [_gap(netlist.nodes, run, gated) for run in cut]
        self.netlist = _with_gaps(netlist, list(zip(cut, self.gaps))) if cut else netlist
        self.chip = replace(chip, blocks=dict(chip.blocks))
        delays = chip.delays
        for gap in self.gaps:
            is_ram = gap.delay.stalls and gap.delay.length > 1
            setup = max(delays.ram_setup, delays.lut) if is_ram else 0
            self.chip.blocks[gap.reader] = Cost(delays.fanout(gap.delay.width), 0, False)
            self.chip.blocks[gap.writer] = Cost(setup, 0, False)

    def loops_of(self, chosen: Collection[Run]) -> set[int]:
        """The nodes that were in a loop with some of the delays."""
        if not chosen:
            return set()
        graph, places = list(timing_graph(self.netlist.nodes)), _places(self.netlist)
        for gap in self.gaps:
            graph[places[gap.reader]] = [*graph[places[gap.reader]], places[gap.writer]]
        readers = {places[gap.reader] for run, gap in zip(self.cut, self.gaps) if run in chosen}
        return {i for found in components(graph) if not readers.isdisjoint(found) for i in found}

    def before_outputs(self) -> set[int]:
        """The nodes that reach an output by way of no delay that was cut out."""
        graph = timing_graph(self.netlist.nodes)
        return {index for found in components(graph, self.netlist.results) for index in found}

    def link(self, netlist: Netlist, tasks: Tasks) -> None:
        """Tells the tasks how late each writer may be."""
        places = _places(netlist) if self.gaps else {}
        task_of = {index: task for task, members in enumerate(tasks.members) for index in members}
        chip, lut = self.chip, self.chip.delays.lut
        for gap in self.gaps:
            reader, writer = task_of[places[gap.reader]], task_of[places[gap.writer]]
            delay = gap.delay
            bypass = lut - self.chip.blocks[gap.writer].delay
            launch = lut + chip.delays.fanout(delay.width)
            if delay.stalls:
                launch += chip.lookup(min(4 * delay.length, DEEPEST_LUT_RAM))
            # A reader that its own enable depends on is timed as a register, so one must stay.
            is_plain = all(netlist.nodes[i].op in _READING for i in tasks.members[reader])
            is_plain &= sum(netlist.nodes[i].op is ops.INSTANCE for i in tasks.members[reader]) == 1
            link = Link(reader, writer, delay.length, max(bypass, 0), launch if is_plain else None)
            tasks.links.append(link)

    def closed(self, staged: Netlist) -> Netlist:
        """With a delay in each gap again."""
        return _closed(staged, self.gaps, self.chip.family.lut_ram) if self.gaps else staged


_READING = ops.INSTANCE, ops.RESULT


def _gap(nodes: Sequence[Node], run: Run, gated: bool) -> Gap:
    last = nodes[run[-1]]
    enable = nodes[RegisterOperands(*last.args).enable]
    has_enable = enable.op is not ops.CONST or not enable.attr
    delay = Delay(
        last.width, last.signed, last.attr.init, len(run), has_enable, has_enable or gated
    )
    word, bit = Port("word", (Field(last.width, last.signed),)), Port("bit", (Field(1),))
    return Gap(delay, Netlist("Reader", (bit,), (word, bit)), Netlist("Writer", (word, bit), ()))


def _places(netlist: Netlist) -> dict[Netlist, int]:
    nodes = enumerate(netlist.nodes)
    return {node.attr.netlist: index for index, node in nodes if node.op is ops.INSTANCE}


@observed
def _closed(staged: Netlist, gaps: Sequence[Gap], lut_ram: bool) -> Netlist:
    b, places = Builder(staged.nodes), _places(staged)
    nothing, plain = Node(ops.CONST, 1, attr=0), {}
    for gap in gaps:
        reader, writer = (staged.nodes[places[end]] for end in (gap.reader, gap.writer))
        (reset, enable), value, delay = reader.args, writer.args[1], gap.delay
        b.where = reader.where
        b.nodes[places[gap.writer]] = b.nodes[places[gap.reader]] = nothing
        if lag := writer.attr.latency - reader.attr.latency:
            attr = replace(reader.attr, netlist=lagging_delay(delay, lag, lut_ram), lagging=True)
            args = reset, value, *[enable] * delay.has_enable
            b.nodes[places[gap.reader]] = reader._replace(args=args, attr=attr)
            continue
        register = Node(ops.REG, delay.width, delay.signed, (), Register(delay.init), None, b.where)
        for _ in range(delay.length):
            value = b.append(register._replace(args=(value, enable, reset)))
        plain[places[gap.reader]] = value
    for index, node in enumerate(staged.nodes):
        if node.op is ops.RESULT and node.args[0] in plain:
            wire = node._replace(op=ops.WIRE, args=(plain[node.args[0]],), attr=None)
            b.nodes[index] = nothing if node.attr else wire
    return prune(order(replace(staged, nodes=tuple(b.nodes))))
