"""Planning and scheduling a design with the target's own rules, and without any that do harm."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import cached_property

from hwgen.compiler.choosing import Chooser, Rates
from hwgen.compiler.plans import Plan
from hwgen.compiler.rules.rewriter import OFF
from hwgen.compiler.scheduling import Scheduler
from hwgen.compiler.streaming import Streamed
from hwgen.ir import Netlist
from hwgen.lang import Design
from hwgen.passes.pipelining import SlowPath, overrun


class Attempt:
    """A design's hardware, for one choice of rules."""

    def __init__(self, top: Design, rates: Rates, scheduler: Scheduler, chooser: Chooser) -> None:
        self.scheduler, self.chooser = scheduler, chooser
        self.pipeliners = {n: scheduler.pipeliner(mhz) for n, mhz in enumerate(rates) if mhz}
        """For each domain that has a rate."""
        self._result: tuple[Plan, Netlist] | SlowPath
        try:
            plan = chooser.plan(top, rates)
            self._result = plan, scheduler.top(plan, gated=False)
        except SlowPath as error:
            self._result = error

    def result(self) -> tuple[Plan, Netlist]:
        if isinstance(self._result, SlowPath):
            raise self._result
        return self._result

    @property
    def shares_operators(self) -> bool:
        if isinstance(self._result, SlowPath):
            return True
        plans = (plan for plan in self._result[0].walk() if isinstance(plan.design, Streamed))
        return any(plan.source and plan.source.netlist.interval > 1 for plan in plans)

    @cached_property
    def slowness(self) -> tuple[float, int]:
        """How far it is from its clocks, and the cycles that "auto" has added to intervals."""
        if isinstance(self._result, SlowPath):
            return math.inf, 0
        plan, netlist = self._result
        missed = sum(overrun(one.clock, netlist, n) for n, one in self.pipeliners.items())
        free = (
            p for p in plan.walk() if isinstance(p.design, Streamed) and p.design.interval == "auto"
        )
        return missed, sum(p.source.netlist.interval - 1 for p in free if p.source)

    @property
    def latency(self) -> int:
        """Of its longest pipeline, which may be behind streams."""
        return max(module.latency for module in self.result()[1].modules())


def best_attempt(attempt: Callable[[Mapping[str, str]], Attempt]) -> Attempt:
    """`attempt` takes further choices, which turn rules off.

    A rule that nobody asked for must not cost the clock. A block that it places can be neither cut
    by stages nor shared with other products, so that must cost no latency and no sharing either.
    """
    best, off = attempt({}), dict[str, str]()
    if blocks := {
        rule.name: OFF for rule, places in best.chooser.rewriter.unasked.items() if places
    }:
        if best.shares_operators:
            best, off = attempt(blocks), blocks
        elif best.pipeliners:
            other = attempt(blocks)
            is_tie = other.slowness == best.slowness
            if other.latency < best.latency if is_tie else other.slowness < best.slowness:
                best, off = other, blocks
    if (rest := {rule.name: OFF for rule in best.chooser.rewriter.unasked}) and any(best.slowness):
        return min(best, attempt(off | rest), key=lambda one: one.slowness)
    return best
