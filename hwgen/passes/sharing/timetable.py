"""Modulo scheduling: the cycle of each node, counted from the one in which its row arrives.

Rows arrive a multiple of the interval apart, so a unit is free for a job unless another has the
same cycle modulo the interval. State that a row writes in cycle `w` has that row's old value from
`w - interval + 1` to `w`. That is what gives a feedback loop its cycles.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from hwgen.ir import Netlist, Node, ops
from hwgen.ir.names import Kept
from hwgen.passes.graph import components, is_loop
from hwgen.passes.pipelining.timing import Arc, Cost
from hwgen.passes.sharing.units import Job, Unit

_TIMELESS = frozenset({ops.CONST, ops.RESET, ops.UNKNOWN, ops.LANE})
_FOR_EVER = 1 << 60
_ROUNDS = 24
"""How often a loop is scheduled again, at most, before it is taken not to fit."""


class Timing(NamedTuple):
    """In picoseconds. With no clock, nothing takes any time."""

    budget: int
    costs: Sequence[Cost]
    arcs: Sequence[Sequence[Arc]]
    gate: int
    """What it takes to let an enable through only with a row."""
    strict: bool = False
    """Whether a loop fails if one node is too slow. If not, that node gets a cycle to itself."""


class LongLoop(Exception):
    """A feedback loop takes more cycles than the interval."""

    def __init__(self, nodes: list[Node]) -> None:
        self.nodes = nodes


def is_state(node: Node) -> bool:
    return node.op is ops.REG or node.is_ram


class _Slots:
    """When one unit is busy. Jobs of several steps lie side by side, so that the rest will fit."""

    def __init__(self, unit: Unit, interval: int) -> None:
        self.interval, self.together = interval, any(job.steps > 1 for job in unit.jobs)
        self.arcs: list[tuple[int, int]] = []
        """After each job: where it starts, or else all of them do, and the number of steps."""
        self.busy: set[int] = set()

    def take(self, cycle: int, steps: int) -> int:
        n = self.interval
        if self.together and self.arcs:
            begin, size = self.arcs[-1]
            after, before = (begin + size - cycle) % n, (begin - steps - cycle) % n
            self.arcs.append((begin if after <= before else begin - steps, size + steps))
            return cycle + min(after, before)
        while cycle % n in self.busy:
            cycle += 1
        self.arcs.append((cycle % n, steps))
        self.busy.add(cycle % n)
        return cycle

    def give_back(self) -> None:
        """The slots that were taken last."""
        begin, _ = self.arcs.pop()
        if not self.together or not self.arcs:
            self.busy.discard(begin)


class Timetable:
    """Each node starts as soon as it can. `latencies` has that of each instance's module."""

    def __init__(
        self,
        netlist: Netlist,
        interval: int,
        jobs: Mapping[Netlist, Job],
        latencies: Mapping[Netlist, int],
        timing: Timing,
        aliases: bool,
    ) -> None:
        """With `aliases`, a STAGE is no register: it only makes its users wait a cycle."""
        self.nodes = nodes = netlist.nodes
        self.interval, self.jobs, self._latencies, self._timing = interval, jobs, latencies, timing
        self.start = [0] * len(nodes)
        """When it takes its arguments. For state, that is when it is written."""
        self.first = [0] * len(nodes)
        self.last = [_FOR_EVER if n.op in _TIMELESS or n.is_rom else 0 for n in nodes]
        """The last cycle in which its value is there without being held."""
        self._ready = [0] * len(nodes)
        """When in the cycle its value settles."""
        self.wires: dict[int, int] = {}
        """For each node that only rewires another, that one. It is made anew for each use."""
        self.source = list(range(len(nodes)))
        """What a node comes from, through such wiring."""
        for index, node in enumerate(nodes):
            if type(node.name) is not Kept and (inner := self._rewired(node, aliases)) is not None:
                self.wires[index], self.source[index] = inner, self.source[inner]
        self._slots = {job.unit: _Slots(job.unit, interval) for job in jobs.values()}
        self._reads: dict[int, list[int]] = defaultdict(list)
        for index, node in enumerate(nodes):
            if node.op is ops.READ and nodes[node.args[0]].is_ram:
                self._reads[node.args[0]].append(index)
        self.sequence = self._schedule()
        """The nodes in order of dependence within a row."""
        self.latency = max([0, *map(self._delivered, netlist.results)])
        self._results = netlist.results
        self._write_late()

    def _rewired(self, node: Node, aliases: bool) -> int | None:
        if node.op is ops.SLICE or (aliases and node.op is ops.STAGE):
            return node.args[0]
        variable = [arg for arg in node.args if self.nodes[arg].op is not ops.CONST]
        return variable[0] if node.op is ops.CONCAT and len(set(variable)) == 1 else None

    def job(self, node: Node) -> Job | None:
        return self.jobs.get(node.attr.netlist) if node.op is ops.INSTANCE else None

    def needs(self, index: int) -> list[tuple[int, int]]:
        """Each argument, and the cycle in which the node takes it."""
        node, start = self.nodes[index], self.start[index]
        if job := self.job(node):
            operands = len(job.unit.operator.operands)
            return [(arg, start + place // operands) for place, arg in enumerate(node.args[1:])]
        return [(arg, start) for arg in node.args]

    def uses(self) -> dict[int, dict[int, set[int]]]:
        """For each source, the cycles in which each user needs it. The outputs are user -1."""
        uses: dict[int, dict[int, set[int]]] = defaultdict(lambda: defaultdict(set))
        for result in self._results:
            uses[self.source[result]][-1].add(self.latency)
        for index in range(len(self.nodes)):
            for arg, cycle in () if index in self.wires else self.needs(index):
                uses[self.source[arg]][index].add(cycle)
        return uses

    def _schedule(self) -> list[int]:
        nodes = self.nodes
        whole = [[*node.args, *self._reads.get(index, ())] for index, node in enumerate(nodes)]
        in_a_row = [[arg for arg in args if not is_state(nodes[arg])] for args in whole]
        groups = [sorted(group) for group in components(in_a_row)]
        place = {index: number for number, group in enumerate(groups) for index in group}
        for found in components(whole):
            parts = [groups[number] for number in sorted({place[index] for index in found})]
            if is_loop(whole, found):
                self._settle(parts, [is_loop(in_a_row, part) for part in parts])
            else:
                self._place(found[0])
        return [index for group in groups for index in group]

    def _settle(self, parts: list[list[int]], tangled: list[bool]) -> None:
        """Schedules a loop again and again, with its state written later, until nothing moves."""
        members = [index for part in parts for index in part]
        state = [index for index in members if is_state(self.nodes[index])]
        jobs = [job for index in members if (job := self.job(self.nodes[index]))]
        for index in state:
            self._written(index, 0)
        for _ in range(min(len(state), _ROUNDS) + 2 + bool(jobs) * 2):
            before = [self.start[index] for index in state]
            fits = [self._together(p) if t else self._place(p[0]) for p, t in zip(parts, tangled)]
            if not all(fits):
                break
            if before == [self.start[index] for index in state]:
                return
            for job in jobs:
                self._slots[job.unit].give_back()
        raise LongLoop([self.nodes[index] for index in members])

    def _together(self, group: list[int]) -> bool:
        """A loop through a closed module that has state of its own gets one whole cycle."""
        inside, nodes = set(group), self.nodes
        args = [arg for index in group for arg in nodes[index].args if arg not in inside]
        cycle = max([0, *(self._registered(arg) for arg in args)])
        for index in group:
            self.start[index] = self.first[index] = self.last[index] = cycle
            self._ready[index] = self._timing.budget
        modules = [nodes[index].attr.netlist for index in group if nodes[index].op is ops.INSTANCE]
        return not any(module in self.jobs or self._latencies[module] for module in modules)

    def _registered(self, index: int) -> int:
        """The first cycle in which a value comes straight from a register."""
        source = self.source[index]
        is_still = self.last[source] == _FOR_EVER or self.nodes[source].op is ops.REG
        if is_still and not self._ready[source]:
            return self.first[index]
        return max(self.first[index], self.last[source] + 1)

    def _delivered(self, result: int) -> int:
        """The first cycle that leaves time to write a result into the queue behind the design."""
        is_late = self._ready[result] + self._timing.gate > self._timing.budget
        return self._registered(result) if is_late else self.first[result]

    def _place(self, index: int) -> bool:
        """Whether the node fits the clock."""
        node, (budget, costs, _, _, strict) = self.nodes[index], self._timing
        if self.last[index] == _FOR_EVER or not node.args:
            return True
        if index in self.wires or node.op is ops.RESULT:
            inner = self.wires.get(index, node.args[0])
            self.first[index] = self.first[inner] + (node.op is ops.STAGE)
            self.start[index], self.last[index] = self.first[index], self.last[inner]
            self._ready[index] = self._ready[inner]
            return True
        if job := self.job(node):
            # Operands come from registers, so no path runs from one unit straight into another.
            self.start[index] = 0
            cycle = max([1, *(self._registered(arg) - step for arg, step in self.needs(index))])
            cycle, time = self._slots[job.unit].take(cycle, job.steps), 0
        else:
            cycle = max(0, *(self.first[arg] for arg in node.args))
            cycle = max([cycle, *(self.start[read] for read in self._reads.get(index, ()))])
            time, alone = self._arrival(index, cycle), self._arrival(index, _FOR_EVER)
            if time > max(budget, alone) and self._arrival(index, cycle + 1) < time:
                cycle, time = cycle + 1, self._arrival(index, cycle + 1)
        if is_state(node):
            self._written(index, max(cycle, self.start[index]))
            return True
        latency = self._latencies[node.attr.netlist] if node.op is ops.INSTANCE else 0
        latency += job.steps - 1 if job else node.op is ops.STAGE
        self.start[index] = cycle
        self.first[index] = self.last[index] = cycle + latency
        self._ready[index] = max(time * costs[index].through, costs[index].launch or 0)
        return not strict or time <= budget

    def _arrival(self, index: int, cycle: int) -> int:
        """When the slowest argument has passed through the node, if it starts in that cycle."""
        node, time = self.nodes[index], 0
        for arg, delay, saving in self._timing.arcs[index]:
            delay += self._timing.gate * (node.op is ops.REG and arg != node.args[0])
            time = max(
                time, self._ready[arg] + delay - saving if cycle <= self.last[arg] else delay
            )
        return time

    def _written(self, index: int, cycle: int) -> None:
        self.start[index] = self.last[index] = cycle
        self.first[index] = cycle - self.interval + 1
        self._ready[index] = self._timing.costs[index].launch or 0

    def _write_late(self) -> None:
        """A delay line moves on after its last use, so that its old values need no copies."""
        nodes, uses = self.nodes, self.uses()
        for index in reversed(range(len(nodes))):
            if nodes[index].op is not ops.REG or not uses[index]:
                continue
            cycles = [cycle for used in uses[index].values() for cycle in used]
            sources = [self.source[arg] for arg in nodes[index].args]
            cycle = min(max(cycles), min(cycles) + self.interval - 1)
            if nodes[sources[0]].op in (ops.REG, ops.INPUT) and cycle > self.start[index]:
                self._written(index, cycle)
                for source in sources:
                    uses[source][index] = {cycle}
