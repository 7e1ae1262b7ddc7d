"""The third step: optimising each planned module, and giving it its stages."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable
from dataclasses import replace
from functools import cache

from hwgen import passes
from hwgen.compiler.externs import extern_netlist
from hwgen.compiler.plans import Plan
from hwgen.ir import Netlist
from hwgen.lang import Design
from hwgen.lang.modules import cycles, declaration
from hwgen.passes.balancing import without_stages
from hwgen.passes.pipelining import Clock, Pipeliner
from hwgen.passes.pipelining.separating import Parts


class Scheduler:
    """Where a plan has a rate, a top module gets the stages that the clock needs.

    The modules inside it are only balanced, and are inlined if it has to be pipelined. One whose
    latency is fixed, or declared by hand, stays a module and is pipelined alone.
    """

    def __init__(self, clock: Callable[[float], Clock]) -> None:
        self.pipeliner = cache(lambda mhz: Pipeliner(clock(mhz)))
        """The one for a rate."""
        self._netlists: dict[Plan, Netlist] = {}
        self._unbalanced: dict[Netlist, Netlist] = {}
        """With a clock, each module that may take its parent's stages, before it was balanced."""
        self._unstaged: dict[Netlist, Netlist] = {}
        """The same for each that only its ports keep from taking stages, such as its streams."""
        self.designs: dict[Netlist, Design] = {}
        """The design that each netlist came from."""

    def inner(self, plan: Plan) -> Netlist:
        """The module as its parent finds it."""
        for part in list(plan.walk(self._netlists)):
            netlist = self._netlists[part] = self._module(part)
            self.designs.setdefault(netlist, part.design)
        return self._netlists[plan]

    def latency(self, plan: Plan) -> int:
        return self.inner(plan).latency

    def top(self, plan: Plan, *, gated: bool = True) -> Netlist:
        """The module with all of its stages. Only if it is `gated` may `passes.gating` follow."""
        netlist = self.inner(plan)
        if not plan.mhz or not plan.timed or netlist not in self._unbalanced:
            return netlist
        staged = self.pipeliner(plan.mhz).pipeline(
            netlist, self._unbalanced[netlist], self._unbalanced.get, gated=gated
        )
        self.designs.setdefault(staged, plan.design)
        return staged

    def separated(self, plan: Plan) -> Parts | None:
        """For a module with streams that misses its clock: its control, and its datapath."""
        netlist = self.inner(plan)
        if not plan.mhz or netlist not in self._unstaged or self.pipeliner(plan.mhz).meets(netlist):
            return None
        bodies = ChainMap(self._unstaged, self._unbalanced)
        return self.pipeliner(plan.mhz).separated(bodies[netlist], bodies.get)

    def adopt(self, plan: Plan, netlist: Netlist) -> None:
        """Takes the module for a plan from outside."""
        self._netlists[plan], self.designs[netlist] = netlist, plan.design

    def _module(self, plan: Plan) -> Netlist:
        children = [self._netlists[child] for child in plan.children]
        if given := declaration(plan.design).netlist:
            if plan.points and given.extern and given.extern.reread:
                return given.extern.reread("points")
            # It takes stages only if hwgen writes its Verilog and it has no state.
            if plan.mhz and plan.timed and not (given.clocked or given.extern):
                self._unbalanced |= {m: m for m in given.modules(models=False) if not m.extern}
            return given
        if plan.source is None:
            return extern_netlist(plan.design, next(iter(children), None), plan.timed)
        netlist = plan.source.linked(children)
        if not plan.timed:
            netlist = without_stages(netlist)
        # Before any pass, so that a module's ports do not depend on the optimiser.
        netlist = netlist.with_clock(netlist.needs_clock())
        return self._timed(plan, netlist) if plan.timed else netlist

    def _timed(self, plan: Plan, netlist: Netlist) -> Netlist:
        """Optimised and balanced. A fixed latency includes the cycles that are declared by hand."""
        assert plan.body
        manual = cycles(plan.body.latency, plan.design)
        unbalanced = passes.optimise(netlist, trees=True)
        own = None if plan.latency is None else max(plan.latency - manual, 0)
        netlist = passes.balance(unbalanced, own or 0)
        if netlist is not unbalanced:
            netlist = passes.prune(passes.simplify(netlist))
        stays_a_module = own is not None or manual > 0
        if plan.mhz and stays_a_module and own in (None, netlist.latency):
            netlist = self.pipeliner(plan.mhz).pipeline(
                netlist, unbalanced, self._unbalanced.get, own, gated=plan.waits
            )
        latency = netlist.latency + manual
        netlist = replace(netlist, latency=latency, manual_latency=manual).with_clock(latency > 0)
        if plan.mhz and not stays_a_module:
            self._unbalanced[netlist] = unbalanced
        is_stated = declaration(plan.design).latency is not None
        if plan.mhz and own == latency == 0 and not is_stated and len(netlist.domains) < 2:
            self._unstaged[netlist] = unbalanced
        return netlist
