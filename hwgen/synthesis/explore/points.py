"""Measured candidates, their Pareto front, and the one that best meets a goal."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from hwgen.errors import InputError
from hwgen.flows.choices import Choices
from hwgen.synthesis.reports import Report

BLOCK_AREA = 200
"""A DSP or RAM block counts as this many LUTs, about its share of a mid-range FPGA."""


@dataclass(frozen=True)
class Point:
    choices: Choices
    status: str
    """`measured`, `mismatch` or `failed`."""
    report: Report | None = None
    cause: str | None = None


def logic(report: Report) -> int:
    return report.luts or report.gates or 0


def area(report: Report) -> int:
    return (
        logic(report) + report.flip_flops + BLOCK_AREA * ((report.dsps or 0) + (report.rams or 0))
    )


def rate(report: Report) -> float:
    return math.inf if report.fmax_mhz is None else report.fmax_mhz


def _costs(r: Report) -> tuple[float, ...]:
    return logic(r), r.flip_flops, r.dsps or 0, r.rams or 0, r.latency, -rate(r)


def front(points: Sequence[Point]) -> list[Point]:
    """Those that no other beats in some cost while matching it in the rest. Smallest first."""
    measured = sorted(((p.report, p) for p in points if p.report), key=lambda pair: area(pair[0]))
    costs = [_costs(report) for report, _ in measured]
    return [
        point
        for (_, point), own in zip(measured, costs)
        if not any(other != own and all(a <= b for a, b in zip(other, own)) for other in costs)
    ]


_MEASURES: dict[str, Callable[[Report], float]] = {
    "area": area,
    "latency": lambda report: report.latency,
    "clock": lambda report: -rate(report),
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

    def best(self, points: Sequence[Point]) -> Point | None:
        fast = [
            (p.report, p) for p in front(points) if p.report and rate(p.report) >= (self.mhz or 0)
        ]
        return min(fast, key=lambda pair: _MEASURES[self.measure](pair[0]))[1] if fast else None


@dataclass(frozen=True)
class Exploration:
    top: str
    target: str
    points: Sequence[Point]
    goal: Goal | None

    @property
    def best(self) -> Point | None:
        return self.goal.best(self.points) if self.goal else None

    @property
    def estimated(self) -> bool:
        return any(point.report.estimated for point in self.points if point.report)

    @property
    def notes(self) -> list[str]:
        """What the measurements leave out."""
        reports = (point.report for point in self.points if point.report)
        return list(dict.fromkeys(f"Note: {note}." for report in reports for note in report.notes))

    def ranked(self) -> list[tuple[Point, bool]]:
        """Each point, and whether it is on the front. Those that are come first."""
        leading = front(self.points)
        return [(p, True) for p in leading] + [(p, False) for p in self.points if p not in leading]

    def table(self) -> list[list[str]]:
        """Headings, then a row for each of `ranked` that was measured."""
        reports = [point.report for point in self.points if point.report]
        counts = {
            "LUTs": "luts",
            "gates": "gates",
            "flip-flops": "flip_flops",
            "DSPs": "dsps",
            "RAMs": "rams",
        }
        counts = {
            title: key
            for title, key in counts.items()
            if any(getattr(r, key) is not None for r in reports)
        }
        rows = [
            [
                "front",
                "choices",
                "asked",
                "MHz (estimate)" if self.estimated else "MHz",
                "latency",
                *counts,
            ]
        ]
        for point, leads in self.ranked():
            if report := point.report:
                mark = "best" if point is self.best else "yes" * leads
                rates = (f"{mhz:g}" if mhz else "-" for mhz in (report.clock_mhz, report.fmax_mhz))
                sizes = (f"{getattr(report, key):,}" for key in counts.values())
                rows.append([mark, point.choices.label, *rates, str(report.latency), *sizes])
        return rows

    def as_json(self) -> dict[str, Any]:
        def described(point: Point) -> dict[str, Any]:
            measured = (
                {**point.report.as_json(), "area": area(point.report)} if point.report else {}
            )
            measured.pop("format", None)
            return {
                **asdict(point.choices),
                "status": point.status,
                "cause": point.cause,
                **measured,
            }

        return {
            "format": 1,
            "top": self.top,
            "target": self.target,
            "goal": self.goal and self.goal._asdict(),
            "best": self.best and described(self.best),
            "front": [described(point) for point in front(self.points)],
            "points": [described(point) for point in self.points],
        }
