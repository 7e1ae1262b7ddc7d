"""Choosing each task's cycle: the fewest cycles first, and then few register bits."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress

from hwgen.ir.min_cut import SINK, SOURCE, UNCUTTABLE, Network
from hwgen.passes.pipelining.tasks import Link, Tasks

_TIGHTENINGS = 4
_FEWEST_ROUNDS, _EFFORT = 24, 1_000_000
"""Loops get this many rounds to settle, or more while that visits no more tasks than the effort."""


def fits(tasks: Tasks, budget: int, latency: int | None = None) -> bool:
    """Whether the links are long enough for their loops, and the outputs come within `latency`."""
    return _Windows(tasks, budget).start(latency)


def assign_cycles(tasks: Tasks, budget: int, latency: int = 0) -> list[int]:
    """The cycle in which each task starts. The outputs take at least `latency`.

    Tasks with links must pass `fits`.
    """
    widest = _Windows(tasks, budget)
    widest.start()
    latency = max(latency, widest.earliest[-1])

    def tightened(budget: int) -> _Windows | None:
        windows = _Windows(tasks, budget)
        if not windows.start(latency):
            return None
        writers = (link.writer for link in tasks.links)
        return None if any(windows.earliest[w] > widest.earliest[w] for w in writers) else windows

    # The last cycle usually has time to spare. Use half of it to shorten every cycle. Keep the
    # other half as slack, so that registers can move to where signals are narrow.
    low, high = max(tasks.alone), budget
    for _ in range(_TIGHTENINGS):
        middle = (low + high) // 2
        low, high = (low, middle) if tightened(middle) else (middle, high)
    return (tightened((high + budget) // 2) or widest).settle(latency)


class _Windows:
    """The earliest and the latest cycle of each task, narrowed until they meet."""

    def __init__(self, tasks: Tasks, budget: int) -> None:
        count = len(tasks.inputs)
        self.tasks, self.budget = tasks, budget
        self.earliest, self.latest = [0] * count, [0] * count
        self.before = [0] * count
        """Each task's finishing time within its cycle, if every task is in its earliest cycle."""
        self.after = [0] * count
        """The time that its cycle needs after each task, if every task is in its latest cycle."""
        self.wanted = [0] * len(tasks.bits)
        """For each value, the latest cycle in which it is known to be needed."""
        self.floor, self.launch = [0] * count, [0] * count
        """For a link's reader, the first cycle that its writer allows, and the time in it."""
        self.spare = [0] * count
        """For a link's writer, the time that it must leave in its cycle for the reader's logic."""

    def start(self, latency: int | None = None) -> bool:
        """Finds the earliest cycles. False if a loop has too few registers, or they are too late.

        A late writer holds up its reader, and so in turn what follows that. A loop that is too
        slow never settles.
        """
        links, count = self.tasks.links, len(self.earliest)
        for _ in range(min(8 + 2 * len(links), max(_FEWEST_ROUNDS, _EFFORT // count))):
            self.open(range(count), 0)
            if latency is not None and self.earliest[-1] > latency:
                return False
            if not sum(map(self._follow, links)):
                return True
        return False

    def _follow(self, link: Link) -> bool:
        """Puts a reader off as far as its writer needs. Returns whether that changed anything."""
        cycle = self.earliest[link.writer] - link.length
        time = max(self.before[link.writer] + link.bypass, link.launch or 0)
        if link.launch is None or time > self.budget:
            cycle, time = cycle + 1, 0
        if (cycle, time) <= (self.earliest[link.reader], self.launch[link.reader]):
            return False
        self.floor[link.reader], self.launch[link.reader] = cycle, time
        return True

    def open(self, part: Sequence[int], first: int) -> None:
        """Finds the earliest cycles, from `first` on."""
        tasks, earliest, before = self.tasks, self.earliest, self.before
        latencies, floor, launch = tasks.latencies, self.floor, self.launch
        for task in part:
            cycle, time = max(first, floor[task]), 0
            for source, _, _, _, follows, direct in tasks.inputs[task]:
                ready = earliest[source] + latencies[source]
                if ready >= cycle:
                    arrival = direct + (before[source] if follows else launch[source])
                    if ready > cycle or arrival > time:
                        cycle, time = ready, arrival
            if time > self.budget:
                cycle, time = cycle + 1, 0
            earliest[task], before[task] = cycle, max(time, tasks.alone[task])
            if cycle > floor[task]:
                launch[task] = 0

    def close(self, part: Sequence[int], last: int) -> None:
        """Finds the latest cycles, up to `last`."""
        tasks, latest, after, budget = self.tasks, self.latest, self.after, self.budget
        for task in reversed(part):
            latency = tasks.latencies[task]
            cycle, time = min(latest[task], last), self.spare[task]
            for _, user, _, _, follows, direct in tasks.outputs[task]:
                due = latest[user] - latency
                if due <= cycle:
                    rest = direct + after[user]
                    if rest + follows * tasks.alone[task] > budget:
                        due, rest = due - 1, 0
                    if due < cycle or (due == cycle and rest * follows > time):
                        cycle, time = due, rest * follows
            latest[task], after[task] = cycle, time

    def settle(self, latency: int) -> list[int]:
        """Fixes each task's cycle: makes the cheapest cut at the middle, then within each half."""
        tasks, earliest, latest = self.tasks, self.earliest, self.latest
        *part, outputs = range(len(earliest))
        earliest[outputs] = latency
        last = max(earliest)
        latest[:] = [last] * len(part) + [latency]
        for task in tasks.eager:
            latest[task] = earliest[task]
        if tasks.links:
            self._fix_links(part, last)
        self._want([outputs], latency)
        pending = [(part, 0, last, True)]
        while pending:
            part, first, last, is_early_half = pending.pop()
            if is_early_half:
                self.close(part, last)
            else:
                self.open(part, first)
            if any(earliest[task] < latest[task] for task in part):
                middle = (first + last) // 2
                early, late = self._cut(part, middle)
                pending += (late, middle + 1, last, False), (early, first, middle, True)
        return earliest

    def _fix_links(self, part: Sequence[int], last: int) -> None:
        """Each writer goes as early as it can and each reader as late, so few registers move."""
        earliest, latest = self.earliest, self.latest
        for link in self.tasks.links:
            latest[link.writer] = earliest[link.writer]
        loose = self.tasks.links
        while True:
            self.close(part, last)
            is_tight = [latest[k.reader] + k.length <= latest[k.writer] for k in loose]
            if not any(is_tight):
                break
            for link in compress(loose, is_tight):
                self.spare[link.writer] = self.budget - self.before[link.writer]
            loose = [link for link, tight in zip(loose, is_tight) if not tight]
        for link in loose:
            self.launch[link.reader] = 0
        for link in self.tasks.links:
            self.floor[link.reader] = latest[link.reader]
        self.open(part, 0)

    def _want(self, part: Sequence[int], cycle: int) -> None:
        wanted = self.wanted
        for task in part:
            until = max(self.earliest[task], cycle)
            for edge in self.tasks.inputs[task]:
                if until > wanted[edge.value]:
                    wanted[edge.value] = until

    def _cut(self, part: Sequence[int], cycle: int) -> tuple[list[int], list[int]]:
        """The tasks that start by `cycle` and those after it, with few bits between them."""
        tasks, earliest, latest = self.tasks, self.earliest, self.latest
        network = Network()
        free = {task: network.vertex() for task in part if earliest[task] <= cycle < latest[task]}
        if free:
            self._want(part, 0)
        held: dict[int, int] = {}  # for each value, a vertex that is early if all its users are
        for task, vertex in free.items():
            for source, _, value, *_ in tasks.inputs[task]:
                if source in free:
                    network.connect(vertex, free[source], UNCUTTABLE)
                if self.wanted[value] <= cycle:
                    if value not in held:
                        held[value] = network.vertex()
                        network.connect(free.get(source, SOURCE), held[value], tasks.bits[value])
                    network.connect(held[value], vertex, UNCUTTABLE)
            for value in tasks.members[task]:
                if self.wanted[value] > cycle:
                    network.connect(vertex, SINK, tasks.bits[value])
        is_early = network.cut()
        early, late = list[int](), list[int]()
        for task in part:
            stays = is_early[free[task]] if task in free else latest[task] <= cycle
            (early if stays else late).append(task)
        self._want(late, cycle + 1)
        return early, late
