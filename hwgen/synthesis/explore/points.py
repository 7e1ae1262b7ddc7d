"""Measured candidates, their Pareto front, and the one that best meets a goal."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hwgen.errors import InputError
from hwgen.synthesis.explore.choices import Choices
from hwgen.synthesis.results import Report

BLOCK_AREA = 200
"""A DSP or RAM block counts as this many LUTs, about its share of a mid-range FPGA."""


@dataclass(frozen=True)
class Point:
    choices: Choices
    status: str
    """`measured`, `mismatch` or `failed`."""
    report: Report | None = None
    cause: str | None = None

    @property
    def misses_a_domain(self) -> bool:
        """Whether it is not known to reach the rates that the design itself declares."""
        if not self.report:
            return False
        declared = self.report.domains[bool(self.choices.clock_mhz) :]
        if self.report.untimed and any(domain.clock_mhz for domain in declared):
            return True
        return any(d.missed for d in declared) or any(c.missed for c in self.report.crossings)


def logic(report: Report) -> int:
    return report.luts or report.gates or 0


def area(report: Report) -> int:
    return (
        logic(report) + report.flip_flops + BLOCK_AREA * ((report.dsps or 0) + (report.rams or 0))
    )


def rate(report: Report) -> float:
    """What its first clock is known to reach, which is nothing if some logic was not timed."""
    if report.untimed:
        return 0
    return math.inf if report.fmax_mhz is None else report.fmax_mhz


def _boxes(report: Report) -> int:
    return sum(report.cells[kind] for kind in report.black_boxes)


def _costs(r: Report, misses: bool) -> tuple[float, ...]:
    resources = logic(r), r.flip_flops, r.dsps or 0, r.rams or 0
    return *resources, r.latency, r.interval, -rate(r), _boxes(r), misses


def front(points: Sequence[Point]) -> list[Point]:
    """The points for which no other is as good in every cost and better in one, by area."""
    measured = sorted(((p.report, p) for p in points if p.report), key=lambda pair: area(pair[0]))
    costs = [_costs(report, point.misses_a_domain) for report, point in measured]
    return [
        point
        for (_, point), own in zip(measured, costs)
        if not any(other != own and all(a <= b for a, b in zip(other, own)) for other in costs)
    ]


_MEASURES: dict[str, Callable[[Report], tuple[float, ...]]] = {
    # A black box has an unknown area, so it never makes a candidate the smaller one.
    "area": lambda report: (_boxes(report), area(report)),
    "latency": lambda report: (report.latency,),
    "clock": lambda report: (-rate(report),),
}


class Goal(NamedTuple):
    """The least area or latency, or the fastest clock; perhaps at a clock rate or above."""

    measure: str
    mhz: float | None = None

    @classmethod
    def parse(cls, text: str) -> Goal:
        measure, at, mhz = text.lower().removesuffix("mhz").partition("@")
        if measure not in _MEASURES or (at and not mhz.strip().replace(".", "", 1).isdecimal()):
            raise InputError(
                f"{text!r} is not a goal",
                hint=f"write {', '.join(_MEASURES)}, or with a clock rate such as area@200",
            )
        return cls(measure, float(mhz) if at else None)

    def __str__(self) -> str:
        what = "the fastest clock" if self.measure == "clock" else f"the least {self.measure}"
        return what + (f" at {self.mhz:g} MHz" if self.mhz else "")

    def _admits(self, report: Report) -> bool:
        return rate(report) >= (self.mhz or 0) and not (self.measure == "clock" and report.untimed)

    def best(self, points: Sequence[Point]) -> Point | None:
        sound = (point for point in front(points) if not point.misses_a_domain)
        fast = [(p.report, p) for p in sound if p.report and self._admits(p.report)]
        return min(fast, key=lambda pair: _MEASURES[self.measure](pair[0]))[1] if fast else None
