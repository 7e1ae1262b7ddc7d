"""The second step: choosing an implementation for each module, children first."""

from __future__ import annotations

import enum
from collections.abc import Generator, Mapping
from dataclasses import replace
from typing import NamedTuple

from hwgen.compiler.accelerating import Accelerator
from hwgen.compiler.elaborating import Source, source_of
from hwgen.compiler.externs import with_imported_models
from hwgen.compiler.implementations import candidates
from hwgen.compiler.plans import Plan
from hwgen.compiler.queueing import ResultQueue, may_queue, needs_lut_ram
from hwgen.compiler.rules.rewriter import Rewriter
from hwgen.compiler.scheduling import Scheduler
from hwgen.compiler.streaming import Streamed, without_latency, wrapper_source
from hwgen.errors import DesignError, Location
from hwgen.ir import Netlist
from hwgen.ir.netlist import MAX_DEPTH
from hwgen.lang import Design
from hwgen.lang.body import check_operations
from hwgen.lang.modules import Implementation, cycles, declaration, held, released, rules_of
from hwgen.passes.gating import gate
from hwgen.passes.pipelining import Pipeliner
from hwgen.passes.pipelining.separating import joined
from hwgen.passes.sharing import Folder, has_slow_loop
from hwgen.targets import family_of


class Need(enum.Enum):
    """What a module's place asks of it."""

    REFERENCE = enum.auto()
    HARDWARE = enum.auto()
    NO_LATENCY = enum.auto()
    """Hardware for a place that has no cycle to spare, such as a feedback loop."""
    TRANSFERS = enum.auto()
    """Hardware whose neighbours follow only its handshakes: the top, or an accelerator's kernel."""


Rates = tuple[float | None, ...]
"""In MHz, for each domain of a module."""


class _Request(NamedTuple):
    design: Design
    need: Need
    rates: Rates = (None,)
    waits: bool = False
    """Whether it is inside a streamed design, so that it moves on only with a transfer."""
    where: Location | None = None


_Steps = Generator[_Request, Plan, Plan]
"""Plans one module: yields each child that it needs, and is sent that child's plan."""


class Chooser:
    """Where a choice depends on a plan's latency, it asks the scheduler, which keeps its work."""

    def __init__(
        self,
        scheduler: Scheduler,
        *,
        hardware: bool,
        points: bool = False,
        target: str | None = None,
        by_design: Mapping[Design, str] | None = None,
        by_class: Mapping[str, str] | None = None,
    ) -> None:
        self._scheduler, self._hardware, self._target = scheduler, hardware, target
        self._points = points
        self._by_design, self._by_class = by_design or {}, by_class or {}
        self._sources: dict[tuple[Design, str], Source] = {}
        self._answers: dict[tuple[Design, Need, Rates, bool], Plan] = {}
        self._plans: dict[tuple[object, ...], Plan] = {}
        self._unfolded: dict[tuple[Design, Rates], Netlist] = {}
        """The cores of the streamed designs whose interval is 1."""
        self.rewriter = Rewriter(self, target, self._by_class)

    def plan(self, design: Design, rates: Rates = ()) -> Plan:
        declaration(design)
        need = Need.TRANSFERS if self._hardware else Need.REFERENCE
        return self._answer(_Request(design, need, rates if any(rates) else (None,)))

    def hardware(self, design: Design, may_be_late: bool) -> Plan:
        """With no clock."""
        return self._answer(_Request(design, Need.HARDWARE if may_be_late else Need.NO_LATENCY))

    def reference(self, design: Design) -> Netlist:
        return self._scheduler.inner(self._answer(_Request(design, Need.REFERENCE)))

    def latency(self, plan: Plan) -> int:
        return self._scheduler.latency(plan)

    def _answer(self, request: _Request) -> Plan:
        return self._answers.get(request[:4]) or self._answered(self._module(request), request)

    def _answered(self, steps: _Steps, request: _Request | None = None) -> Plan:
        """A loop over a stack of generators, since a hierarchy may be too deep to recurse."""
        stack = [(request, steps)]
        plan: Plan | None = None
        while stack:
            request, steps = stack[-1]
            try:
                child = steps.send(plan) if plan else next(steps)
            except StopIteration as finished:
                plan = finished.value
                if request:
                    self._answers[request[:4]] = plan
                stack.pop()
                continue
            plan = self._answers.get(child[:4])
            if len(stack) + (plan.levels if plan else 1) > MAX_DEPTH:
                raise DesignError(
                    f"{type(child.design).__name__} is more than {MAX_DEPTH} levels deep "
                    "in the hierarchy, which is the limit",
                    hint="the recursion of a module within itself needs a base case",
                    where=child.where,
                )
            if plan is None:
                stack.append((child, self._module(child)))
        assert plan
        return plan

    def met(self) -> list[Design]:
        """Every design that was tried as hardware, children first."""
        return [design for design, need, *_ in self._answers if need is not Need.REFERENCE]

    def least_intervals(self) -> dict[str, int]:
        """For each streamed design that has a loop too slow for its interval of 1, the least."""
        found = {}
        for (design, rates), netlist in list(self._unfolded.items()):
            pipeliner = self._scheduler.pipeliner(rates[0]) if rates[0] else None
            if has_slow_loop(netlist, pipeliner):
                core = self._answered(self._unmixed(design, Need.HARDWARE, (None,)))
                if least := self._folder(core, pipeliner).least_interval():
                    found[type(design).__name__] = least
        return found

    def _shared(self, plan: Plan) -> Plan:
        """Requests that differ, in or out of a loop say, still share a module where they can."""
        rules = rules_of(plan.design) if plan.timed else ()
        timing = plan.timed, plan.mhz, plan.waits
        key = released(plan.design), rules, timing, plan.source, *plan.children
        # Both figures are worked out children first, so that neither has to recurse.
        _ = plan.operations, plan.levels
        return self._plans.setdefault(key, plan)

    def _module(self, request: _Request) -> _Steps:
        design, need, rates, *_ = request
        if need is Need.TRANSFERS:
            return (yield from self._with_queues(request))
        declared, timed = declaration(design), need is not Need.REFERENCE
        if declared.netlist:
            return self._shared(Plan(design, timed, mhz=rates[0], points=self._points))
        if declared.extern:
            body = declared.reference
            model = (
                [(yield from self._body(_Request(design, Need.REFERENCE), body))] if body else []
            )
            return self._shared(Plan(design, timed, tuple(model)))
        if isinstance(design, Streamed):
            return (yield from self._streamed(design, request))
        assert declared.reference
        if not timed:
            return (yield from self._body(request, declared.reference))
        chosen = self._by_design.get(released(design)) or self._by_class.get(type(design).__name__)
        for candidate in candidates(design, self._target, chosen):
            plan = yield from self._within_latency(request, candidate)
            if need is Need.HARDWARE or held(design) or not self._scheduler.latency(plan):
                return plan
        return (yield from self._within_latency(request, declared.reference))

    def _with_queues(self, request: _Request) -> _Steps:
        """A module with streams takes stages only where a queue can catch what they hold."""
        plan = yield from self._module(request._replace(need=Need.HARDWARE))
        if not (plan.mhz and plan.source and may_queue(plan.source.netlist)):
            return plan
        if isinstance(plan.design, Streamed) or not (parts := self._scheduler.separated(plan)):
            return plan
        pipeliner, queues = self._scheduler.pipeliner(plan.mhz), list[Plan]()
        for late in parts.late:
            in_luts = needs_lut_ram(pipeliner.clock)
            queue = ResultQueue(width=late.width, cycles=parts.datapath.latency, in_luts=in_luts)
            queues.append((yield _Request(queue, Need.HARDWARE, request.rates)))
        netlist = joined(*parts, [self._scheduler.inner(queue) for queue in queues])
        if not pipeliner.improves(netlist, self._scheduler.inner(plan)):
            return plan
        plan = self._shared(replace(plan, children=(*plan.children, *queues)))
        self._scheduler.adopt(plan, netlist)
        return plan

    def _within_latency(self, request: _Request, body: Implementation) -> _Steps:
        """One implementation. If its children break a fixed latency, they get none."""
        design = request.design
        declared, netlist = declaration(design), self.source(design, body).netlist
        reason = _takes_no_stages(netlist)
        if declared.latency is None and not reason:
            return (yield from self._body(request, body))
        fixed = 0 if reason else cycles(declared.latency or 0, design)
        for inner in (Need.HARDWARE, Need.NO_LATENCY) if fixed else (Need.NO_LATENCY,):
            plan = yield from self._body(request._replace(need=inner), body, fixed)
            if (latency := self._scheduler.latency(plan)) == fixed:
                return plan
        raise DesignError(
            f"{netlist.name} is fixed at a latency of {fixed}, but its {body.name} needs {latency}",
            hint=f"a module with {reason} has no stages: wrap a pipeline with streamed(design)"
            if reason
            else "remove stages, or raise the latency in @module",
            where=body.where,
        )

    def source(self, design: Design, body: Implementation) -> Source:
        key = released(design), body.name
        if key not in self._sources:
            self._sources[key] = source_of(design, body, self._hardware, self._points)
        return self._sources[key]

    def _body(self, request: _Request, body: Implementation, latency: int | None = None) -> _Steps:
        design, need, rates, *_ = request
        source = self.source(design, body)
        if need is not Need.REFERENCE:
            source = self.rewriter.rewritten(design, source, need is Need.HARDWARE)
        waits = request.waits and bool(rates[0]) and (latency is not None or bool(body.latency))
        timed = need is not Need.REFERENCE
        plan = Plan(design, timed, (), source, body, latency, rates[0], waits=waits)
        return (yield from self._with_children(plan, source, request))

    def _with_children(self, plan: Plan, source: Source, request: _Request) -> _Steps:
        """Plans those of the source's children that the plan does not have yet."""
        _, need, rates, waits, _ = request
        size, children = plan.operations, list(plan.children)
        for child in source.children[len(children) :]:
            inner = Need.NO_LATENCY if child.in_loop and plan.timed else need
            if plan.timed and not waits and _is_kernel(child.design, plan.design):
                inner = Need.TRANSFERS
            bound = source.netlist.nodes[child.node].attr.domains
            own = tuple(rates[domain] for domain in bound) if any(rates) else (None,)
            children.append((yield _Request(child.design, inner, own, waits, child.where)))
            size += children[-1].operations
            check_operations(size, child.where)
        return self._shared(replace(plan, children=tuple(children)))

    def _streamed(self, design: Streamed, request: _Request) -> _Steps:
        """The wrapper's queue is sized by the core's latency, so the core is scheduled first.

        One inside another has the timing of its reference, which the outer one's results show.
        """
        _, need, rates, is_inner, _ = request
        if need is not Need.REFERENCE:
            need = Need.NO_LATENCY if is_inner else Need.HARDWARE
        if need is Need.HARDWARE:
            core, netlist = yield from self._core(design, rates)
        else:
            core = yield from self._unmixed(design.design, need, rates := (None,))
            netlist = _gated(without_latency(self._scheduler.inner(core)))
        in_luts = needs_lut_ram(self._scheduler.pipeliner(rates[0]).clock if rates[0] else None)
        source, body = wrapper_source(design, netlist, self._hardware, in_luts)
        placed = self._shared(Plan(source.children[0].design, core.timed, (core,)))
        plan = Plan(design, core.timed, (placed,), source, body, 0, rates[0])
        request = request._replace(need=need, rates=rates)
        return (yield from self._with_children(plan, source, request))

    def _core(
        self, design: Streamed, rates: Rates
    ) -> Generator[_Request, Plan, tuple[Plan, Netlist]]:
        """Its hardware, with an input that says in which cycles a transfer is taken."""
        pipeliner = self._scheduler.pipeliner(rates[0]) if rates[0] else None
        interval, netlist = design.interval, None
        if interval in (1, "auto"):
            core = yield from self._unmixed(design.design, Need.HARDWARE, rates)
            if not any(isinstance(plan.design, Streamed) for plan in core.walk()):
                netlist = self._scheduler.top(core)
        if netlist is None or (interval == "auto" and has_slow_loop(netlist, pipeliner)):
            core = yield from self._unmixed(design.design, Need.HARDWARE, (None,))
            folder = self._folder(core, pipeliner)
            if interval != "auto" and interval > 1:
                return core, folder.fold(interval)
            netlist = netlist or folder.pipelined()
            is_slow = interval == "auto" and has_slow_loop(netlist, pipeliner)
            if is_slow and (least := folder.least_interval()):
                return core, folder.fold(least)
        self._unfolded[design.design, rates] = netlist
        return core, _gated(netlist)

    def _folder(self, core: Plan, pipeliner: Pipeliner | None) -> Folder:
        plain = with_imported_models(self._scheduler.inner(core), staged=True)
        return Folder(plain, family_of(self._target), pipeliner)

    def _unmixed(self, design: Design, need: Need, rates: Rates) -> _Steps:
        core = yield _Request(design, need, rates, True)
        if (yield from self._mixed(core)):
            core = yield _Request(design, Need.NO_LATENCY, rates, True)
        if mixed := (yield from self._mixed(core)):
            netlist = self._scheduler.inner(mixed)
            raise DesignError(
                f"{netlist.name} has state, so its {netlist.implementation}, which is pipelined "
                "by hand, cannot be streamed",
                hint="pipeline it with stage instead of delay",
                where=netlist.where,
            )
        return core

    def _mixed(self, core: Plan) -> Generator[_Request, Plan, Plan | None]:
        """A module that has both state and delays placed by hand.

        Between transfers the delays must run on and the state must wait, and nothing tells
        them apart.
        """
        for plan in core.walk():
            if plan.timed and plan.body and cycles(plan.body.latency, plan.design):
                reference = yield _Request(plan.design, Need.REFERENCE)
                if self._scheduler.inner(reference).clocked:
                    return plan
        return None


def _is_kernel(design: Design, parent: Design) -> bool:
    return isinstance(parent, Accelerator) and design == parent.design


def _gated(core: Netlist) -> Netlist:
    # Only its model shows whether an extern has state.
    core = with_imported_models(core, staged=True)
    return gate(core, [module for module in core.modules() if module.manual_latency])


def _takes_no_stages(netlist: Netlist) -> str | None:
    """What a module has that fixes its latency at 0."""
    if len(netlist.domains) > 1:
        return "several domains"
    if netlist.streams:
        return "streams"
    return "flipped members" if netlist.has_flipped_pins else None
