"""Timing, and tables in Markdown."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Table:
    title: str
    columns: Sequence[str]
    rows: list[Sequence[str]] = field(default_factory=list)

    def add(self, *cells: str) -> None:
        self.rows.append(cells)

    def __str__(self) -> str:
        rule = ["---", *["--:"] * (len(self.columns) - 1)]
        lines = [f"| {' | '.join(row)} |" for row in (self.columns, rule, *self.rows)]
        return "\n".join([f"### {self.title}", "", *lines])


def best_time(
    run: Callable[[], object],
    budget: float = 0.5,
    least: int = 3,
    clock: Callable[[], float] = time.perf_counter,
) -> float:
    """The shortest of several runs, in seconds."""
    times: list[float] = []
    while len(times) < least or sum(times) < budget:
        start = clock()
        run()
        times.append(clock() - start)
    return min(times)


def figure(value: float) -> str:
    """Three significant digits, or all those before the point."""
    return f"{value:,.{max(2 - math.floor(math.log10(value)), 0)}f}"


def ratio(value: float) -> str:
    return f"{figure(value)}x"


def megabytes(key: str) -> float:
    """From the kernel's status, since `ru_maxrss` starts from the parent's."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status[key].split()[0]) / 1024
