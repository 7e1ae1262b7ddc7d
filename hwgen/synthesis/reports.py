"""A design's area and clock rate on a target."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import asdict, dataclass
from itertools import permutations
from typing import Any, NamedTuple

from hwgen.compiler import compile_design
from hwgen.errors import InputError, here
from hwgen.ir import Domain, Netlist
from hwgen.ir.collector import paused_collector
from hwgen.lang import Design
from hwgen.synthesis import nextpnr
from hwgen.synthesis.measuring import Measurement, measure
from hwgen.synthesis.nextpnr import Placement
from hwgen.synthesis.rates import Slowest, Timing, chip_for
from hwgen.synthesis.tracing import Step
from hwgen.synthesis.yosys import black_boxes, resources
from hwgen.targets import FAMILIES, family_of
from hwgen.tools import programs
from hwgen.verilog import Verilog, emit, refuse_calls
from hwgen.verilog.crossings import clock_rates
from hwgen.verilog.modules import domains_in

_FORMAT = 1
_AIM_MHZ = 200
"""nextpnr improves the slowest paths whatever its aim, so one run serves every clock rate."""


class DomainRate(NamedTuple):
    """The rate of one domain's clock. Its fields mean what those of a `Report` do."""

    name: str
    clock: str
    """Its pin. Domains that share one have the same rate."""
    clock_mhz: float | None
    fmax_mhz: float | None
    estimated: bool
    method: str
    critical_path: tuple[Step, ...]
    path_estimated: bool

    @property
    def missed(self) -> bool:
        return bool(self.clock_mhz and self.fmax_mhz is not None and self.fmax_mhz < self.clock_mhz)


class CrossingDelay(NamedTuple):
    """The slowest path from one clock pin to another."""

    source: str
    sink: str
    delay_ns: float
    limit_ns: float | None
    """A period of the faster clock, of those that have a rate."""
    estimated: bool
    critical_path: tuple[Step, ...]

    @property
    def missed(self) -> bool:
        return self.limit_ns is not None and self.delay_ns > self.limit_ns


@dataclass(frozen=True, kw_only=True)
class Report:
    """A design's area and clock rate, as `report` returns them.

    With several clock domains, the rates and the path here are those of the first.

    Attributes:
        top: The name of the top module.
        target: The target that it was built for.
        clock_mhz: The rate that was asked for, if any.
        latency: The clock cycles from a row of inputs to its outputs.
        luts: LUTs, with those of carry chains and LUT RAM. None on `asic`.
        gates: Simple gates. None on an FPGA.
        flip_flops: Flip-flops, without those that were put around the design to time it.
        dsps: DSP blocks. None on `asic`.
        rams: Block RAMs. None on `asic`.
        cells: Yosys's count of each type of cell.
        black_boxes: The types of cell that the counts of resources leave out.
        fmax_mhz: The highest clock rate, with a register on every port. None if no path runs
            between two registers. If anything is `untimed`, the real rate may be lower.
        untimed: The logic that the rate leaves out, in words.
        estimated: Whether the rate is an estimate, and not that of a placed and routed design.
        method: How the rate was found, in words.
        part: The part that it was placed on, if any.
        seed: The seed of that placement. None for nextpnr's own.
        wide_luts: False if Yosys was told not to join LUTs into wider ones.
        critical_path: The slowest path, as your source lines and the operations on each.
        path_estimated: Whether that path comes from the table of delays, and not from nextpnr.
        domains: For each domain, its `name`, its `clock` pin, whether it `missed` its rate, and
            its own `clock_mhz`, `fmax_mhz`, `estimated`, `method` and `critical_path`.
        crossings: For each `source` and `sink` clock with a path between them, the slowest's
            `delay_ns` and `critical_path`, its `limit_ns`, and whether it `missed` that.
        notes: Everything that the figures leave out or assume, in words.
        yosys: The version of Yosys.

    Example:
        >>> from hwgen import UInt
        >>> from hwgen.lib import Fifo
        >>> found = report(Fifo(type=UInt(8), depth=2), target="asic")
        >>> list(found.counts), found.untimed
        (['gates', 'flip-flops'], ())
    """

    top: str
    target: str
    clock_mhz: float | None
    latency: int
    luts: int | None = None
    gates: int | None = None
    flip_flops: int
    dsps: int | None = None
    rams: int | None = None
    cells: dict[str, int]
    black_boxes: tuple[str, ...] = ()
    fmax_mhz: float | None
    untimed: tuple[str, ...] = ()
    estimated: bool
    method: str
    part: str | None
    seed: int | None = None
    wide_luts: bool = True
    critical_path: tuple[Step, ...]
    path_estimated: bool
    domains: tuple[DomainRate, ...] = ()
    crossings: tuple[CrossingDelay, ...] = ()
    notes: tuple[str, ...]
    yosys: str

    @property
    def met(self) -> bool | None:
        """Whether it reaches every rate. None if all that was timed does, but some was not."""
        if not (self.clock_mhz or any(domain.clock_mhz for domain in self.domains)):
            return True
        if self.fmax_mhz is not None and self.fmax_mhz < (self.clock_mhz or 0):
            return False
        if any(domain.missed for domain in self.domains) or any(c.missed for c in self.crossings):
            return False
        return None if self.untimed else True

    @property
    def counts(self) -> dict[str, int]:
        """The resources that the target has, by their names in words."""
        counts = {
            "LUTs": self.luts,
            "gates": self.gates,
            "flip-flops": self.flip_flops,
            "DSPs": self.dsps,
            "block RAMs": self.rams,
        }
        return {name: count for name, count in counts.items() if count is not None}

    def as_json(self) -> dict[str, Any]:
        """Every field and `met`, as `hwgen report --json` prints them."""
        return {
            "format": _FORMAT,
            **asdict(self),
            "critical_path": _path_as_json(self.critical_path),
            "domains": [_part_as_json(domain) for domain in self.domains],
            "crossings": [_part_as_json(crossing) for crossing in self.crossings],
            "met": self.met,
        }


def _path_as_json(path: tuple[Step, ...]) -> list[dict[str, Any]]:
    return [
        {
            "file": where and where.file,
            "line": where and where.line,
            "text": where and where.text,
            "operations": operations,
        }
        for where, operations in path
    ]


def _part_as_json(part: DomainRate | CrossingDelay) -> dict[str, Any]:
    path = _path_as_json(part.critical_path)
    return {**part._asdict(), "critical_path": path, "missed": part.missed}


def report(
    design: Design,
    *,
    target: str,
    clock_mhz: float | None = None,
    part: str | None = None,
    place: bool = True,
    seed: int | None = None,
    wide_luts: bool = True,
) -> Report:
    """Measures a design's area with Yosys, and its clock rate with nextpnr or by estimate.

    It synthesises the Verilog that `build` writes. The tools' results are cached by content.

    Args:
        design: An instance of a `@module` class.
        target: `"fpga.ecp5"`, `"fpga.ice40"`, `"fpga.xc7"` or `"asic"`, or a name below one.
        clock_mhz: A clock rate to pipeline for, which with several domains is the first one's.
            `Report.met` says whether it is reached, and every other domain's too.
        part: The part to place on, such as `"45k"` for an ECP5 or `"hx8k"` for an iCE40.
        place: Whether to place and route, on the targets that nextpnr supports. Without that,
            the rate is an estimate.
        seed: The seed of the placement. By default, nextpnr's own.
        wide_luts: Whether Yosys may join LUTs into wider ones, on an ECP5 or a 7-series part.
            False is its `-nowidelut`, which often takes far fewer LUTs.

    Raises:
        DesignError: The design is wrong, or has a path that cannot be pipelined for the clock.
        ToolError: A tool is missing or failed, or the design does not fit the part.

    Example:
        >>> from hwgen import UInt
        >>> from hwgen.lib import Fifo
        >>> report(Fifo(type=UInt(8), depth=2), target="asic", clock_mhz=100).met
        True
    """
    job = prepare(design, target, clock_mhz, part, place, seed=seed, wide_luts=wide_luts)
    return job.report(job.measure())


def prepare(
    design: Design,
    target: str,
    clock_mhz: float | None,
    part: str | None,
    place: bool,
    *,
    seed: int | None = None,
    wide_luts: bool = True,
) -> Job:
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
    netlist = compile_design(design, target, clock_mhz)
    refuse_calls(netlist)
    with paused_collector():
        verilog = emit(netlist)
    first, *others = domains_in(netlist)
    first = first._replace(mhz=float(clock_mhz) if clock_mhz else first.mhz)
    return Job(netlist, verilog, target, (first, *others), commands, placement)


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

    def measure(self, call: Callable[..., Measurement] = operator.call) -> Measurement:
        """The slow step, and the only one that may run in another thread."""
        return measure(self.verilog, self.commands, self.placement, call)

    def report(self, found: Measurement) -> Report:
        netlist, verilog, target, domains, commands, placement = self
        chip = chip_for(netlist, target)
        timing, wanted = Timing(verilog, chip, placement, found), clock_rates(domains)
        slowest = {clock: timing.slowest(clock, clock) for clock in wanted}
        rates = [_rate(domain, slowest[domain.clock or ""]) for domain in domains]
        crossings = []
        for source, sink in permutations(wanted, 2):
            period, _, estimated, steps, _ = timing.slowest(source, sink)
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
        wide_luts = option not in commands.split()
        notes += [f"it was synthesised with Yosys's {option}"] * (not wide_luts)
        first = rates[0]
        return Report(
            top=verilog.top.name,
            target=target,
            clock_mhz=first.clock_mhz,
            latency=netlist.latency,
            cells=found.cells,
            black_boxes=tuple(uncounted),
            fmax_mhz=first.fmax_mhz,
            untimed=tuple(timing.untimed),
            estimated=first.estimated,
            method=first.method,
            part=placement.part if placement else None,
            seed=placement.seed if placement else None,
            wide_luts=wide_luts,
            critical_path=first.critical_path,
            path_estimated=first.path_estimated,
            domains=tuple(rates) if verilog.top.clocked else (),
            crossings=tuple(crossings),
            notes=tuple(notes),
            yosys=programs.version("yosys"),
            **resources(chip.family, found.cells),
        )


def _rate(domain: Domain, slowest: Slowest) -> DomainRate:
    period, method, estimated, steps, is_traced = slowest
    mhz, path = (round(1e6 / period, 2), steps) if period else (None, ())
    clock = domain.clock or ""
    return DomainRate(domain.name, clock, domain.mhz, mhz, estimated, method, path, not is_traced)
