"""Folding a design to an interval: binding, scheduling, and giving up sharing where a loop must."""

from __future__ import annotations

from collections import defaultdict
from functools import cache
from typing import NamedTuple

from hwgen.ir import Field, Instance, Netlist, Node, ops
from hwgen.passes import balance, optimise, order
from hwgen.passes.balancing import without_stages
from hwgen.passes.flattening import merge
from hwgen.passes.gating import gate
from hwgen.passes.graph import describe_path, feedback
from hwgen.passes.pipelining import Pipeliner, SlowPath, logic, products
from hwgen.passes.pipelining.clock import opened as opened_for_timing
from hwgen.passes.pipelining.paths import Analysis
from hwgen.passes.pipelining.splitting import split
from hwgen.passes.pipelining.timing import Cost
from hwgen.passes.sharing.area import Areas
from hwgen.passes.sharing.assembling import Assembler, Built
from hwgen.passes.sharing.binding import Terms, bind
from hwgen.passes.sharing.hierarchy import is_closed, opened, shared_modules
from hwgen.passes.sharing.timetable import LongLoop, Timetable, Timing, is_state
from hwgen.passes.sharing.units import Feed, Job, Shape, Unit, unit_module
from hwgen.targets import Family

MAX_INTERVAL = 1 << 16


class _Way(NamedTuple):
    """How feedback loops are treated."""

    shares: bool
    mixes: bool
    splits: bool


_WAYS = (
    _Way(True, True, True),
    _Way(True, False, True),
    _Way(False, False, True),
    _Way(False, False, False),
)
"""From the least area to the fewest cycles."""


class Folder:
    """Folds one balanced design. With no pipeliner, any logic fits in a cycle."""

    def __init__(self, netlist: Netlist, family: Family, pipeliner: Pipeliner | None) -> None:
        self._netlist, self._family, self._pipeliner = netlist, family, pipeliner
        self._areas = Areas(family)
        self._free = [module for module in netlist.modules() if module.manual_latency]
        self._gated = cache(lambda module: gate(module, self._free))
        self._built, self._launch = cache(self._build), cache(self._launch_of)
        self._plan = cache(self._plan_for)

    def fold(self, interval: int) -> Netlist:
        """See `Assembler.run` for its ports. Raises `SlowPath` if a loop needs more cycles."""
        if isinstance(plan := self._plan(interval), LongLoop):
            raise self._refusal(plan, interval)
        return optimise(plan.run())

    def pipelined(self) -> Netlist:
        """For an interval of 1: with every module opened, so that stages can go anywhere."""
        if not self._pipeliner:
            return self._netlist
        return self._staged(without_stages(opened(_inside(self._netlist), (), loops=False)))

    def least_interval(self, above: int = 1) -> int | None:
        """The least that every loop can meet, if there is one."""
        low, high = above, above + 1
        while isinstance(self._plan(high), LongLoop):
            if high == MAX_INTERVAL:
                return None
            low, high = high, min(2 * high, MAX_INTERVAL)
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (
                (middle, high) if isinstance(self._plan(middle), LongLoop) else (low, middle)
            )
        return high

    def _refusal(self, loop: LongLoop, interval: int) -> SlowPath:
        assert self._pipeliner
        clock, least = self._pipeliner.clock, self.least_interval(interval)
        text, where = describe_path([node for node in loop.nodes if is_state(node)] or loop.nodes)
        needs = f"needs an interval of at least {least}" if least else "fits no interval"
        return SlowPath(
            f"{self._netlist.name} cannot take a transfer every {interval} cycles at {clock.mhz:g} "
            f"MHz on {clock.target}: a feedback loop {needs}:{text}",
            hint=f'use interval={least} or "auto", ask for a slower clock, or shorten the loop'
            if least
            else "ask for a slower clock, or shorten the loop",
            where=where or self._netlist.where,
        )

    def _plan_for(self, interval: int) -> Assembler | LongLoop:
        shared = shared_modules(self._netlist, interval, self._areas)
        for way in _WAYS:
            try:
                return self._attempt(interval, shared, way)
            except LongLoop as loop:
                failure = loop
        return failure

    def _attempt(self, interval: int, shared: set[Netlist], way: _Way) -> Assembler:
        flat = self._timeless(opened(_inside(self._netlist), shared, loops=not way.shares))
        terms = Terms(interval, self._areas, shared, self._accumulates, way.shares, way.mixes)
        bound, jobs = bind(optimise(flat, trees=True), terms)
        # An instance that found no other to share with is logic like the rest.
        bound = optimise(self._timeless(opened(bound, jobs, loops=False)), trees=True)
        if self._pipeliner:
            clock, rules = self._pipeliner.clock, logic.RULES | products.RULES
            parts = split(bound, clock.chip, clock.budget, clock.period, rules, loops=way.splits)
            bound = bound if parts is bound else optimise(parts)
        units = self._units(bound, jobs)
        modules = {node.attr.netlist for node in bound.instances} - jobs.keys()
        latencies = {module: module.latency for module in modules}
        latencies |= {module: units[job.unit].latency for module, job in jobs.items()}
        timing = self._timing(bound, modules, {m: units[j.unit] for m, j in jobs.items()}, way)
        times = Timetable(bound, interval, jobs, latencies, timing, not self._pipeliner)
        gated = {m: self._gated(m) for m in modules if self._gated(m) is not m}
        return Assembler(bound, times, units, gated, self._staged)

    def _timeless(self, netlist: Netlist) -> Netlist:
        """With a clock, the timetable decides where all registers go."""
        return without_stages(netlist) if self._pipeliner else netlist

    def _accumulates(self, width: int) -> bool:
        if not self._pipeliner:
            return True
        clock = self._pipeliner.clock
        operands = [Node(ops.INPUT, width, attr=0)]
        return clock.chip.cost(operands, Node(ops.ADD, width, args=(0, 0))).delay <= clock.budget

    def _units(self, netlist: Netlist, jobs: dict[Netlist, Job]) -> dict[Unit, Built]:
        operands: dict[Unit, list[int]] = defaultdict(list)
        for node in netlist.instances:
            if job := jobs.get(node.attr.netlist):
                operands[job.unit] += node.args[1:]
        units = {}
        for unit, args in operands.items():
            count, feeds = len(unit.operator.operands), list[Feed | int]()
            for sources in ({*args[place::count]} for place in range(count)):
                nodes = [netlist.nodes[source] for source in sources]
                if any(node.op is not ops.CONST for node in nodes):
                    feeds.append(Feed.SELECTED)
                else:
                    feeds.append(Feed.TABLE if len({n.attr for n in nodes}) > 1 else nodes[0].attr)
            steps = tuple(job.steps for job in unit.jobs)
            units[unit] = self._built(Shape(unit.operator, steps, tuple(feeds)))
        return units

    def _build(self, shape: Shape) -> Built:
        operator = shape.operator
        is_gated = operator.op is ops.INSTANCE and self._gated(operator.attr) is not operator.attr
        if is_gated:
            operands = (*operator.operands, Field(1))
            operator = operator._replace(attr=self._gated(operator.attr), operands=operands)
            shape = shape._replace(operator=operator, feeds=(*shape.feeds, Feed.SELECTED))
        in_dsp = bool(self._family.dsp and self._family.dsp.accumulates)
        module = order(unit_module(shape, in_dsp, timed=bool(self._pipeliner)))
        if self._pipeliner:
            module = merge(module, lambda m: None if is_closed(m) else without_stages(m))
        return Built(shape, self._staged(module), in_dsp, is_gated)

    def _staged(self, module: Netlist) -> Netlist:
        unbalanced = optimise(module, trees=True)
        balanced = balance(unbalanced)
        balanced = balanced.with_clock(balanced.latency > 0)
        if not self._pipeliner:
            return balanced
        return self._pipeliner.pipeline(balanced, unbalanced, lambda _: None)

    def _launch_of(self, module: Netlist) -> int:
        """When in the cycle a unit's results settle."""
        assert self._pipeliner
        chip = self._pipeliner.clock.with_costs(module, [])
        cost = Analysis(opened_for_timing(module, chip), chip).summary()
        return max(cost.launch or 0, cost.delay * cost.through)

    def _timing(
        self, netlist: Netlist, modules: set[Netlist], jobs: dict[Netlist, Built], way: _Way
    ) -> Timing:
        count = len(netlist.nodes)
        if not self._pipeliner:
            return Timing(0, [Cost()] * count, [()] * count, 0)
        clock = self._pipeliner.clock
        chip = clock.with_costs(netlist, modules)
        chip.blocks |= {m: Cost(0, self._launch(built.module), False) for m, built in jobs.items()}
        analysis = Analysis(netlist, chip)
        return Timing(clock.budget, analysis.costs, analysis.arcs, chip.delays.lut, not way.splits)


def has_slow_loop(pipelined: Netlist, pipeliner: Pipeliner | None) -> bool:
    """Whether a loop keeps a design from the clock at an interval of 1."""
    if not pipeliner:
        return False
    chip = pipeliner.clock.with_costs(pipelined, [])
    flat = opened_for_timing(pipelined, chip)
    delay, path = Analysis(flat, chip).longest()
    return delay > pipeliner.clock.budget and len(feedback(flat.nodes) & {*path}) > 1


def _inside(netlist: Netlist) -> Netlist:
    """A design that cannot be opened, as the only instance of one that can."""
    if not is_closed(netlist):
        return netlist
    nodes = [Node(ops.RESET, 1, attr=0)]
    nodes += [
        Node(ops.INPUT, max(f.width, 1), f.signed, attr=n)
        for n, f in enumerate(netlist.input_fields)
    ]
    place = len(nodes)
    nodes.append(Node(ops.INSTANCE, 0, False, tuple(range(place)), Instance(netlist)))
    nodes += [
        Node(ops.RESULT, max(f.width, 1), f.signed, (place,), n)
        for n, f in enumerate(netlist.output_fields)
    ]
    results = tuple(range(place + 1, len(nodes)))
    name = f"Folded{netlist.name}"
    outer = Netlist(
        name, netlist.inputs, netlist.outputs, tuple(nodes), results, where=netlist.where
    )
    return outer.with_clock(netlist.clocked)
