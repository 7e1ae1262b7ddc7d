"""What an exploration found, as a table and as JSON."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from hwgen.synthesis.explore.points import Goal, Point, area, front
from hwgen.synthesis.results import Report

_FORMAT = 1


@dataclass(frozen=True)
class Exploration:
    top: str
    target: str
    points: Sequence[Point]
    goal: Goal | None

    @cached_property
    def front(self) -> list[Point]:
        return front(self.points)

    @cached_property
    def best(self) -> Point | None:
        return self.goal.best(self.front) if self.goal else None

    @cached_property
    def ranked(self) -> list[Point]:
        """The points that were measured, with the front first."""
        return self.front + [p for p in self.points if p.report and p not in self.front]

    @property
    def ran(self) -> bool:
        """Whether any candidate got as far as a result."""
        return any(point.status != "failed" for point in self.points)

    @property
    def passed(self) -> bool:
        """Whether no candidate differs from the reference, and any goal is met."""
        agree = all(point.status != "mismatch" for point in self.points)
        return agree and (self.goal is None or self.best is not None)

    @property
    def estimated(self) -> bool:
        return any(r.estimated or any(d.estimated for d in r.domains) for r in self._reports)

    @property
    def outcome(self) -> str:
        """What was chosen for the goal, in words."""
        if self.best:
            return self.best.choices.describe()
        if any(report.untimed for report in self._reports):
            return "none is known to be fast enough"
        return "none is that fast" if self._reports else "none agrees with the reference"

    @property
    def notes(self) -> list[str]:
        """What the measurements leave out or assume."""
        return list(dict.fromkeys(f"Note: {note}." for r in self._reports for note in r.notes))

    @property
    def _reports(self) -> list[Report]:
        return [point.report for point in self.points if point.report]

    def failures(self) -> dict[str, list[Point]]:
        """The points that were not measured, by cause."""
        by_cause: dict[str, list[Point]] = {}
        for point in self.points:
            if point.cause:
                by_cause.setdefault(point.cause, []).append(point)
        return by_cause

    def table(self) -> list[list[str]]:
        """Headings, then a row for each of `ranked`."""
        resources = list(self._reports[0].counts) if self._reports else []
        rate = "MHz (estimate)" if self.estimated else "MHz"
        others = list(dict.fromkeys(d.name for r in self._reports for d in r.domains[1:]))
        columns = [f"{name} {rate}" for name in others]
        cycles = ["latency"] + ["interval"] * any(r.interval > 1 for r in self._reports)
        rows = [["front", "choices", "asked", rate, *columns, *cycles, *resources]]
        for place, point in enumerate(self.ranked):
            report = point.report
            assert report
            mark = "best" if point is self.best else "yes" if place < len(self.front) else ""
            mark = "misses" if point.misses_a_domain else mark
            reached = {domain.name: domain.fmax_mhz for domain in report.domains}
            figures = report.clock_mhz, report.fmax_mhz, *map(reached.get, others)
            rates = [f"{mhz:g}" if mhz else "-" for mhz in figures]
            if report.untimed:
                rates[1:] = ["unknown"] * len(rates[1:])
            counts = (f"{count:,}" for count in report.counts.values())
            timing = (str(getattr(report, name)) for name in cycles)
            rows.append([mark, point.choices.label, *rates, *timing, *counts])
        return rows

    def as_json(self) -> dict[str, Any]:
        return {
            "format": _FORMAT,
            "top": self.top,
            "target": self.target,
            "goal": self.goal and self.goal._asdict(),
            "best": self.best and _described(self.best),
            "front": [_described(point) for point in self.front],
            "points": [_described(point) for point in self.points],
        }


def _described(point: Point) -> dict[str, Any]:
    measured = {**point.report.as_json(), "area": area(point.report)} if point.report else {}
    measured.pop("format", None)
    return {**point.choices.as_json(), "status": point.status, "cause": point.cause, **measured}
