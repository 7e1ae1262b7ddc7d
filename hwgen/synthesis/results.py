"""What a report holds: a design's area, and the rate of each clock."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from hwgen.synthesis.tracing import Step

_FORMAT = 1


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
    loop: str = ""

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
        interval: The clock cycles from one transfer to the next.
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
        loop: If that path runs along a feedback loop, the loop's registers, in words.
        domains: For each domain, its `name`, its `clock` pin, whether it `missed` its rate, and
            its own `clock_mhz`, `fmax_mhz`, `estimated`, `method`, `critical_path` and `loop`.
        crossings: For each `source` and `sink` clock with a path between them, the slowest's
            `delay_ns` and `critical_path`, its `limit_ns`, and whether it `missed` that.
        notes: Everything that the figures leave out or assume, in words.
        yosys: The version of Yosys.

    Example:
        >>> from hwgen import UInt
        >>> from hwgen.lib import Fifo
        >>> from hwgen.synthesis import report
        >>> found = report(Fifo(type=UInt(8), depth=2), target="asic")
        >>> list(found.counts), found.untimed
        (['gates', 'flip-flops'], ())
    """

    top: str
    target: str
    clock_mhz: float | None
    latency: int
    interval: int = 1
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
    loop: str = ""
    domains: tuple[DomainRate, ...] = ()
    crossings: tuple[CrossingDelay, ...] = ()
    notes: tuple[str, ...]
    yosys: str

    @property
    def missed(self) -> bool:
        """Whether the first domain is known to miss its rate."""
        return self.fmax_mhz is not None and self.fmax_mhz < (self.clock_mhz or 0)

    @property
    def met(self) -> bool | None:
        """Whether it reaches every rate. None if all that was timed does, but some was not."""
        if not (self.clock_mhz or any(domain.clock_mhz for domain in self.domains)):
            return True
        if self.missed or any(
            [*(d.missed for d in self.domains), *(c.missed for c in self.crossings)]
        ):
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
