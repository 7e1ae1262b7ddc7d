"""Giving netlists the stages that a clock needs."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from hwgen.ir import Netlist, Node, ops
from hwgen.passes import balance, optimise, order, prune, simplify
from hwgen.passes.balancing import own_latency
from hwgen.passes.flattening import Bodies, merge
from hwgen.passes.graph import resets_followed
from hwgen.passes.pipelining import logic, products
from hwgen.passes.pipelining.advancing import advance
from hwgen.passes.pipelining.clock import Clock, opened
from hwgen.passes.pipelining.paths import Analysis
from hwgen.passes.pipelining.retiming import Opening, Run, extracted, movable, slow_loops
from hwgen.passes.pipelining.scheduling import assign_cycles, fits
from hwgen.passes.pipelining.separating import Parts, separated
from hwgen.passes.pipelining.splitting import Rule, Splitter, split
from hwgen.passes.pipelining.tasks import Tasks, make_tasks
from hwgen.passes.pipelining.timing import Chip

_RULES = logic.RULES | products.RULES
_RELAXATIONS = [1.15**step for step in (*range(8), *range(8, 40, 3))]
"""The longer periods to try, in turn, where the latency is fixed."""
_HURRIES = [1.04**step for step in range(1, 128)]
"""The same, for logic that has too few registers of its own."""
_WORTH_MOVING = 0.9
"""Registers that cannot meet the clock are moved only if that leaves this share of the delay."""
_AMONG_OTHERS = 0.85
"""The share of a cycle to aim for in a module of latency 0. Its registers are there anyway, and the
design around it makes its wires longer than they are alone."""


class Pipeliner:
    def __init__(self, clock: Clock) -> None:
        self.clock = clock

    def pipeline(
        self,
        balanced: Netlist,
        netlist: Netlist,
        body_of: Bodies,
        latency: int | None = None,
        *,
        gated: bool = True,
    ) -> Netlist:
        """The netlist with the stages that it needs, or just `balanced` if that needs no more.

        `body_of` gives each module that may take stages as it was before it was balanced, and
        these are inlined. If a fixed latency is too short for the clock, the latency is kept.
        Only a result that is `gated` may go through `passes.gating`. Its loops cost more.
        """
        chip = self.clock.with_costs(balanced, [])
        if (delay := _delay(balanced, chip)) <= self.clock.budget:
            return balanced
        if (flat := merge(netlist, body_of)) is not netlist:
            netlist = optimise(flat, trees=True)
        chip = self.clock.with_costs(netlist, [node.attr.netlist for node in netlist.instances])
        if latency == 0:
            stager = _Stager(chip, self.clock.budget, self.clock.period, gated)
            if not netlist.streams:
                tighter = _Stager(chip, round(stager.budget * _AMONG_OTHERS), stager.period, gated)
                if (staged := tighter.retimed(netlist, delay)) and self.meets(staged):
                    return staged
            return stager.retimed(netlist, delay) or balanced
        for relaxation in _RELAXATIONS:
            budget, period = (round(t * relaxation) for t in (self.clock.budget, self.clock.period))
            staged = _Stager(chip, budget, period, gated).pipelined(netlist, latency or 0)
            if latency in (None, staged.latency):
                return staged
        return balanced

    def meets(self, netlist: Netlist) -> bool:
        return _delay(netlist, self.clock.with_costs(netlist, [])) <= self.clock.budget

    def improves(self, new: Netlist, old: Netlist) -> bool:
        """Whether the new one meets the clock, or at least comes much nearer."""
        delay, before = (_delay(one, self.clock.with_costs(one, [])) for one in (new, old))
        return delay <= max(before * _WORTH_MOVING, self.clock.budget)

    def separated(self, netlist: Netlist, body_of: Bodies) -> Parts | None:
        """A module with streams as its control and its datapath, if that needs any stage."""
        flat = optimise(merge(netlist, body_of), trees=True)
        chip = self.clock.with_costs(flat, [node.attr.netlist for node in flat.instances])
        if not (parts := separated(flat, chip, self.clock.budget)):
            return None
        control, datapath, late = parts
        datapath = self.pipeline(balance(datapath), datapath, lambda _: None, gated=False)
        control = self.pipeline(balance(control), control, lambda _: None, 0, gated=False)
        return Parts(control, datapath.with_clock(), late)


def _delay(netlist: Netlist, chip: Chip) -> int:
    return Analysis(opened(netlist, chip), chip).longest().delay


@dataclass
class _Stager:
    """Places registers for one length of cycle."""

    chip: Chip
    budget: int
    period: int
    gated: bool
    splits_loop: dict[Hashable, bool | None] = field(default_factory=dict)
    """For each kind of slow loop, whether to split its operations. None to leave it as it is."""

    def pipelined(self, netlist: Netlist, latency: int) -> Netlist:
        """With at least that latency, and with the registers of slow loops moved into them."""
        cut, unsplit = list[Run](), set[Run]()
        if runs := {run[0]: run for run in movable(netlist, self.chip)}:
            resets = resets_followed(netlist.nodes)
            for loop in slow_loops(Analysis(netlist, self.chip), self.budget):
                own = [runs[index] for index in loop if index in runs]
                if own and (splits := self._try(extracted(netlist, loop, resets))) is not None:
                    cut += own
                    unsplit.update(() if splits else own)
        opening = self._opening(netlist, cut)
        staged = self._staged(opening, opening.loops_of(unsplit), latency)
        staged = staged or self._staged(self._opening(netlist, []), (), latency)
        assert staged
        return staged

    def _try(self, loop: Netlist) -> bool | None:
        """Splitting shortens paths, but a DSP block's registers may be more than the loop has."""
        if loop.nodes not in self.splits_loop:
            self.splits_loop[loop.nodes] = None
            opening = self._opening(loop, movable(loop, self.chip))
            best = self._bar(self._delay(loop))
            for splits in (True, False):
                staged = self._staged(opening, () if splits else range(len(opening.netlist.nodes)))
                if staged and (delay := self._delay(staged)) <= best:
                    best, self.splits_loop[loop.nodes] = delay - 1, splits
                    if delay <= self.budget:
                        break
        return self.splits_loop[loop.nodes]

    def retimed(self, netlist: Netlist, delay: int) -> Netlist | None:
        """With no latency, and its own registers moved. None if that gains little on `delay`."""
        best, found = self._bar(delay), None
        for staged in self._retimings(netlist):
            # State with no reset would notice the cycles before its first row.
            if staged and not any(map(_is_put_off, staged.instances)):
                if (delay := self._delay(staged)) <= best:
                    best, found = delay - 1, staged
                if delay <= self.budget:
                    break
        return found

    def _retimings(self, netlist: Netlist) -> Iterator[Netlist | None]:
        if not all(node.attr.balanced for node in netlist.instances):
            return
        for is_advanced in (False, True):
            cut = movable(netlist, self.chip)
            if cut and is_advanced:
                registers = {index for run in cut for index in run}
                ahead = advance(netlist, Analysis(netlist, self.chip), registers, self.budget)
                cut = [] if ahead is netlist else movable(netlist := optimise(ahead), self.chip)
            if cut:
                opening = self._opening(netlist, cut)
                for whole in (opening.before_outputs(), range(len(opening.netlist.nodes))):
                    yield self._staged(opening, whole, is_fixed=True)

    def _opening(self, netlist: Netlist, cut: Sequence[Run]) -> Opening:
        return Opening(netlist, cut, self.chip, self.gated)

    def _bar(self, delay: int) -> int:
        return max(round(delay * _WORTH_MOVING), self.budget)

    def _delay(self, netlist: Netlist) -> int:
        return _delay(netlist, self.chip)

    def _staged(
        self, opening: Opening, whole: Collection[int], latency: int = 0, *, is_fixed: bool = False
    ) -> Netlist | None:
        """None if the delays that were cut out are too short. The `whole` nodes are not split."""
        chip, rules = opening.chip, _RULES
        if spared := {opening.netlist.nodes[index] for index in whole}:
            rules = {op: partial(_unless, spared, rule) for op, rule in _RULES.items()}
        parts = split(opening.netlist, chip, self.budget, self.period, rules)
        netlist = _unshare_shifts(parts if parts is opening.netlist else optimise(parts))
        tasks = make_tasks(netlist, chip, self.budget)
        opening.link(netlist, tasks)
        fitted = _fitted(tasks, self.budget, latency if is_fixed else None)
        if fitted is None:
            return None
        earliest = [0] * len(netlist.nodes)
        for members, cycle in zip(tasks.members, assign_cycles(fitted, self.budget, latency)):
            for index in members:
                earliest[index] = cycle
        staged = opening.closed(prune(simplify(balance(netlist, latency, earliest))))
        has_stages = any(map(own_latency, staged.nodes))
        return staged.with_clock(has_stages or staged.latency > 0)


def _unless(spared: Collection[Node], rule: Rule, b: Splitter, node: Node) -> int | None:
    return None if node in spared else rule(b, node)


def _is_put_off(instance: Node) -> bool:
    module = instance.attr.netlist
    return bool(
        instance.attr.latency
        and module.clocked
        and not instance.attr.lagging
        and not module.latency
    )


def _fitted(tasks: Tasks, budget: int, latency: int | None) -> Tasks | None:
    """Where there are too few registers for the clock, they miss it by as little as they can."""
    if not tasks.links or fits(tasks, budget, latency):
        return tasks
    hurried = partial(tasks.hurried, tasks.looped() if latency is None else range(len(tasks.alone)))
    if not fits(hurried(_HURRIES[-1]), budget, latency):
        return None
    least = bisect_left(_HURRIES, True, key=lambda by: fits(hurried(by), budget, latency))
    return hurried(_HURRIES[least])


def _unshare_shifts(netlist: Netlist) -> Netlist:
    """Gives each user of a shifted value a shift of its own, so registers hold the value itself."""
    nodes = list(netlist.nodes)

    def is_shift(node: Node) -> bool:
        variables = (nodes[arg].op is not ops.CONST for arg in node.args)
        return node.op is ops.CONCAT and not node.name and sum(variables) == 1

    shifts = {index for index, node in enumerate(nodes) if is_shift(node)}
    for index, node in enumerate(netlist.nodes):
        if not shifts.isdisjoint(node.args):
            args = list(node.args)
            for position, arg in enumerate(args):
                if arg in shifts:
                    args[position] = len(nodes)
                    nodes.append(netlist.nodes[arg])
            nodes[index] = node._replace(args=tuple(args))
    return prune(order(replace(netlist, nodes=tuple(nodes)))) if shifts else netlist
