"""Compiling a design: choosing a plan for it, scheduling that, and checking the whole."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TypeVar

from hwgen import foreign, passes
from hwgen.compiler.attempts import Attempt, best_attempt
from hwgen.compiler.choosing import Chooser, Rates
from hwgen.compiler.handshakes import refuse_delayed_clocks, refuse_delayed_handshakes
from hwgen.compiler.implementations import check_choices, check_target
from hwgen.compiler.plans import Plan
from hwgen.compiler.rules.usage import Usage, refuse_misspelt, refuse_unused
from hwgen.compiler.scheduling import Scheduler
from hwgen.errors import DesignError, InputError, here
from hwgen.ir import Domain, Netlist, ops
from hwgen.ir.collector import paused_collector
from hwgen.lang import Design
from hwgen.lang.domains import domains_of
from hwgen.lang.modules import choices, declaration, released, routing
from hwgen.passes.block_resets import drained_before_reset
from hwgen.passes.domains import refuse_glitches
from hwgen.passes.pipelining import Clock, SlowPath, refuse_slow_paths
from hwgen.passes.pipelining.clock import chip_of, rate
from hwgen.passes.pipelining.lines import shorten_lines
from hwgen.passes.pipelining.timing import UNKNOWN
from hwgen.passes.resets import at_the_pins, with_domain_kinds
from hwgen.targets import family_of

T = TypeVar("T", str, str | None)


def compile_design(
    design: Design,
    target: str | None = "generic",
    clock_mhz: float | None = None,
    *,
    delays_in_ram: bool = True,
) -> Netlist:
    """A target's hardware: hierarchical, optimised and balanced.

    With no target, each module is its reference unless it is held to an implementation.
    """
    insist = not getattr(design, "_is_never_built", False)
    compilation = Compilation(design, target, clock_mhz, insist=insist)
    return compilation.hardware if delays_in_ram else compilation.staged


def compile_reference(design: Design, *, points: bool = False) -> Netlist:
    """What the design computes: references only, with no latency and no optimisation."""
    scheduler = Scheduler(partial(Clock, None))
    with paused_collector():
        plan = Chooser(scheduler, hardware=False, points=points).plan(design)
        return _finished(plan, _checked(plan, scheduler.top(plan)))


def as_routed(design: Design, target: T, clock_mhz: float | None) -> tuple[T, float | None]:
    """The target and the clock to compile for. A routed design has its own, and takes no others."""
    declaration(design)
    if not (held := routing(design)):
        return target, clock_mhz
    clock_mhz = held.clock_mhz if clock_mhz is None else clock_mhz
    rates = set(_rates(design, held.target, clock_mhz)) - {None}
    if target not in (None, "generic", held.target) or not rates <= dict(held.stretches).keys():
        at = ", ".join(f"{mhz:g}" for mhz, _ in held.stretches)
        raise InputError(
            f"this design's pipeline was routed for {held.target} at {at} MHz",
            hint="leave out the target and the clock, or start from the design before `routed`",
            where=here(),
        )
    return held.target, clock_mhz


class Compilation:
    """A design's hardware, and how it was chosen.

    With `insist`, a path that can take no stage and cannot meet the clock is an error. `picks` has
    an implementation for some designs, which each takes wherever it can. `points` adds a cover
    property for each branch. If it is `one_of_many`, a rule need not match in this one. `stretch`
    lengthens the stages of a design that is not routed yet.
    """

    def __init__(
        self,
        top: Design,
        target: str | None = None,
        clock_mhz: float | None = None,
        *,
        insist: bool = True,
        points: bool = False,
        picks: Mapping[Design, str] | None = None,
        one_of_many: bool = False,
        stretch: float = 1,
    ) -> None:
        target, clock_mhz = as_routed(top, target, clock_mhz)
        stretches = dict(held.stretches) if (held := routing(top)) else {}
        self.rates = rates = _rates(top, target, clock_mhz)

        def attempt(more: Mapping[str, str]) -> Attempt:
            scheduler = Scheduler(lambda mhz: Clock(target, mhz, stretches.get(mhz, stretch)))
            chooser = Chooser(
                scheduler,
                hardware=True,
                points=points,
                target=target,
                by_design=picks,
                by_class={**choices(top), **more},
            )
            return Attempt(top, rates, scheduler, chooser)

        with paused_collector():
            best = best_attempt(attempt)
            plan, netlist = best.result()
            netlist, pipeliners = _checked(plan, netlist), best.pipeliners
            self.met = best.chooser.met()
            """Every design that was tried as hardware, children first."""
            self.rules = Usage(plan)
            """What the rules did."""
            bodies = [b for design in self.met for b in declaration(design).implementations]
            if target is not None:
                mentioned = [*(b.targets for b in bodies), *(r.targets for r in self.rules.given)]
                check_target(target, [name for names in mentioned for name in names])
                refuse_misspelt(self.rules.given, target, choices(top))
            check_choices(self.rules.other_choices(choices(top)), self.met)
            # With no target, a rule may be meant for an implementation that was not taken.
            if not one_of_many and (target is not None or not bodies):
                expected = self.rules.expected(target, choices(top))
                refuse_unused(expected, [self.rules], netlist.name)
            refuse_delayed_handshakes(netlist, declaration(top).latency is not None)
            _refuse_routed_parts(top, self.met)
            self.staged = _finished(plan, netlist, rates)
            """The hardware before long delays become RAM, which hides the registers in them."""
            self.hardware = self.staged
            if target is not None or pipeliners:
                budget = min((p.clock.budget for p in pipeliners.values()), default=UNKNOWN)
                if (shorter := shorten_lines(netlist, chip_of(target), budget)) is not netlist:
                    self.hardware = _finished(plan, shorter, rates)
            # Where routing has shown the rates, an estimate of them has nothing to add.
            clocks = {n: p.clock for n, p in pipeliners.items() if insist and not held}
            self.doubts = _doubts(self.hardware, clocks, best.chooser)
            """With `insist`, the clocks that it misses by estimate and yet may meet, in words."""
        self.top = top
        self.designs = best.scheduler.designs
        """The design that each netlist came from."""
        if not family_of(target).power_up_values:
            self.hardware = replace(self.hardware, power_up_values=False)
        self.designs[self.hardware] = self.designs[netlist]
        self.taken = {(released(p.design), p.body.name) for p in plan.walk() if p.timed and p.body}
        """Each design in the hardware, with the name of an implementation that it took."""
        for merged in (p.source.taken for p in plan.walk() if p.source):
            self.taken |= {(released(design), name) for design, name in merged}


def _rates(top: Design, target: str | None, clock_mhz: float | None) -> Rates:
    """A declared rate asks for stages only where there is a target to time them on."""
    first, *others = domains_of(top) or (Domain(),)
    declared = [domain.mhz if target else None for domain in (first, *others)]
    if clock_mhz is None:
        return tuple(declared)
    alike = [True, *(domain.mhz and domain.clock == first.clock for domain in others)]
    return tuple(rate(clock_mhz) if same else mhz for same, mhz in zip(alike, declared))


def _doubts(hardware: Netlist, clocks: Mapping[int, Clock], chooser: Chooser) -> list[str]:
    def advice() -> str:
        least = chooser.least_intervals().items()
        return " and ".join(f"stream {name} with interval={cycles}" for name, cycles in least)

    try:
        found = [refuse_slow_paths(clock, hardware, n) for n, clock in clocks.items()]
    except SlowPath as refusal:
        if fix := advice():
            refusal.hint = f'{fix} or "auto", ask for a slower clock, or shorten the loop'
        raise
    fix = advice() if any(found) else ""
    return [doubt + f"\n  to meet it, {fix}" * bool(fix) for doubt in found if doubt]


def _refuse_routed_parts(top: Design, met: list[Design]) -> None:
    for design in met:
        if routing(design) not in (None, routing(top)):
            raise DesignError(
                f"{type(design).__name__} was routed alone, and cannot keep that pipeline inside "
                f"{type(top).__name__}",
                hint="place the plain design, and route the whole",
                where=declaration(top).where,
            )


def _finished(plan: Plan, netlist: Netlist, rates: Rates = ()) -> Netlist:
    """The design as its pins show it. Verilog that hwgen does not write stays as it is."""
    netlist = drained_before_reset(with_domain_kinds(netlist))
    if any(rates) and netlist.clocked:
        domains = (d._replace(mhz=mhz or d.mhz) for d, mhz in zip(netlist.domains, rates))
        netlist = replace(netlist, domains=tuple(domains))
    return at_the_pins(netlist) if plan.source else netlist


def _checked(plan: Plan, netlist: Netlist) -> Netlist:
    """Looks for the mistakes that only the whole design shows."""
    if any(child.in_loop for p in plan.walk() if p.source for child in p.source.children):
        passes.flatten(netlist)  # which raises for a combinational loop through instances
    refuse_glitches(netlist)
    refuse_delayed_clocks(netlist)
    nodes = (node for module in netlist.modules() for node in module.nodes)
    foreign.check_agreement(node.attr for node in nodes if node.op is ops.CALL)
    return netlist
