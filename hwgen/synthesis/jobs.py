"""Making a design ready for the tools, and reading a report from what they found."""

from __future__ import annotations

import operator
from collections.abc import Callable
from itertools import permutations
from typing import Any, NamedTuple

from hwgen.compiler.compilation import Compilation, as_routed
from hwgen.errors import InputError, here
from hwgen.ir import Domain, Netlist
from hwgen.ir.collector import paused_collector
from hwgen.lang import Design
from hwgen.lang.modules import routing
from hwgen.synthesis import nextpnr
from hwgen.synthesis.measuring import Measurement, measure
from hwgen.synthesis.nextpnr import Placement
from hwgen.synthesis.rates import Slowest, Timing, chip_for
from hwgen.synthesis.results import CrossingDelay, DomainRate, Report
from hwgen.synthesis.yosys import black_boxes, resources
from hwgen.targets import FAMILIES, family_of
from hwgen.tools import programs
from hwgen.verilog import Verilog, emit, refuse_calls
from hwgen.verilog.crossings import clock_rates
from hwgen.verilog.modules import domains_in

_AIM_MHZ = 200
"""nextpnr improves the slowest paths whatever its aim, so one run serves every clock rate."""


def prepare(
    design: Design,
    target: str,
    clock_mhz: float | None,
    part: str | None,
    place: bool,
    *,
    seed: int | None = None,
    wide_luts: bool = True,
    rewrite: Callable[[Any], object] | None = None,
    stretch: float = 1,
) -> Job:
    """A routed design keeps its own part, seed and kind of LUTs, unless it is given others."""
    target, clock_mhz = as_routed(design, target, clock_mhz)
    if held := routing(design):
        wide_luts = wide_luts and held.wide_luts
        if place:
            part, seed = part or held.part, held.seed if seed is None else seed
    family = family_of(target)
    if family not in FAMILIES.values():
        raise InputError(
            f"there is no chip to measure for the target {target!r}",
            hint=f"choose from {', '.join(FAMILIES)}",
            where=here(),
        )
    placer, placement = family.placer, None
    if placer and place:
        nextpnr.version(placer)
        part, seed = nextpnr.part_named(placer, part), nextpnr.checked_seed(seed)
        placement = Placement(placer, part, _AIM_MHZ, seed=seed)
    elif part is not None or seed is not None:
        unused = f"seed {seed!r}" if part is None else f"part {part!r}"
        raise InputError(
            f"the {unused} would not be used, as nothing is placed and routed",
            hint=f"only {' and '.join(n for n, f in FAMILIES.items() if f.placer)} are placed",
            where=here(),
        )
    commands = family.synthesis.commands
    if not wide_luts and family.synthesis.without_wide_luts:
        commands += f" {family.synthesis.without_wide_luts}"
    programs.find("yosys")
    compilation = Compilation(design, target, clock_mhz, insist=False, stretch=stretch)
    netlist, rates = compilation.hardware, compilation.rates
    refuse_calls(netlist)
    with paused_collector():
        verilog = emit(netlist, rewrite)
    first, *others = domains_in(netlist)
    first = first._replace(mhz=float(clock_mhz) if clock_mhz else first.mhz)
    places = {
        mhz: tuple(n for n in range(1 + len(others)) if rates[n] == mhz) for mhz in rates if mhz
    }
    clock_mhz = None if clock_mhz is None else float(clock_mhz)
    return Job(netlist, verilog, target, (first, *others), commands, placement, clock_mhz, places)


class Job(NamedTuple):
    """A design that is ready for the tools."""

    netlist: Netlist
    verilog: Verilog
    target: str
    domains: tuple[Domain, ...]
    """With the rates that they must reach. A design with no clock has one too."""
    commands: str
    """Yosys's."""
    placement: Placement | None
    clock_mhz: float | None
    """The rate that was given for the first domain."""
    rates: dict[float, tuple[int, ...]]
    """Each rate that it was pipelined for, with the domains that have it."""

    @property
    def wide_luts(self) -> bool:
        return family_of(self.target).synthesis.without_wide_luts not in self.commands.split()

    def measure(self, call: Callable[..., Measurement] = operator.call) -> Measurement:
        """The slow step, and the only one that may run in another thread."""
        return measure(self.verilog, self.commands, self.placement, call)

    def report(self, found: Measurement) -> Report:
        netlist, verilog, target, domains, _, placement, *_ = self
        chip = chip_for(netlist, target)
        timing, wanted = Timing(verilog, chip, placement, found), clock_rates(domains)
        slowest = {clock: timing.slowest(clock, clock) for clock in wanted}
        rates = [_rate(domain, slowest[domain.clock or ""]) for domain in domains]
        crossings = []
        for source, sink in permutations(wanted, 2):
            period, _, estimated, steps, *_ = timing.slowest(source, sink)
            fastest = max(wanted[source] or 0, wanted[sink] or 0)
            if period:
                limit = round(1000 / fastest, 3) if fastest else None
                delay = round(period / 1000, 3)
                crossings.append(CrossingDelay(source, sink, delay, limit, estimated, steps))
        uncounted = black_boxes(chip.family, found.cells)
        notes = [
            *(f"the area leaves out {name}" for name in uncounted),
            *(f"the clock rate leaves out {what}" for what in timing.untimed),
            *timing.notes,
        ]
        option = chip.family.synthesis.without_wide_luts
        notes += [f"it was synthesised with Yosys's {option}"] * (not self.wide_luts)
        first = rates[0]
        return Report(
            top=verilog.top.name,
            target=target,
            clock_mhz=first.clock_mhz,
            latency=netlist.latency,
            interval=netlist.interval,
            cells=found.cells,
            black_boxes=tuple(uncounted),
            fmax_mhz=first.fmax_mhz,
            untimed=tuple(timing.untimed),
            estimated=first.estimated,
            method=first.method,
            part=placement.part if placement else None,
            seed=placement.seed if placement else None,
            wide_luts=self.wide_luts,
            critical_path=first.critical_path,
            path_estimated=first.path_estimated,
            loop=first.loop,
            domains=tuple(rates) if verilog.top.clocked else (),
            crossings=tuple(crossings),
            notes=tuple(notes),
            yosys=programs.version("yosys"),
            **resources(chip.family, found.cells),
        )


def _rate(domain: Domain, slowest: Slowest) -> DomainRate:
    period, method, estimated, steps, is_traced, loop = slowest
    mhz, path = (round(1e6 / period, 2), steps) if period else (None, ())
    clock = domain.clock or ""
    return DomainRate(
        domain.name, clock, domain.mhz, mhz, estimated, method, path, not is_traced, loop
    )
