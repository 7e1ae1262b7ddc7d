"""A whole exploration of a design, and the files that it leaves."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from html import escape
from pathlib import Path

from hwgen.checking.checker import Progress
from hwgen.errors import InputError
from hwgen.lang.elaborate import interface
from hwgen.synthesis.explore.candidates import candidates, sweep_values
from hwgen.synthesis.explore.choices import Choices, Interval, Maker, read_choices
from hwgen.synthesis.explore.page import page
from hwgen.synthesis.explore.points import Goal
from hwgen.synthesis.explore.results import Exploration
from hwgen.synthesis.explore.running import measure_all
from hwgen.targets import family_of
from hwgen.tools import cluster
from hwgen.tools.files import Record, holds, publish

CHOICES, RESULTS, PAGE = "choices.json", "explore.json", "explore.html"


def explore(
    make: Maker,
    fixed: Choices,
    *,
    sweeps: Mapping[str, str],
    clocks: Sequence[float],
    intervals: Sequence[Interval],
    wide_luts: bool | None,
    goal: Goal | None,
    vectors: int,
    part: str | None,
    place: bool,
    route: bool,
    scheduler: str | None,
    progress: Progress,
) -> Exploration:
    """Each candidate is tried with no clock, at each of `clocks`, and at the goal's.

    For a goal, it is tried with wide LUTs and without, unless `wide_luts` says which.
    """
    swept = {name: sweep_values(name, text) for name, text in sweeps.items()}
    rates = list(dict.fromkeys([None, *clocks, goal.mhz if goal else None]))
    has_both = goal and wide_luts is None and family_of(fixed.target).synthesis.without_wide_luts
    luts = [True, False] if has_both else [wide_luts is not False]
    found = candidates(make, fixed, swept, rates, list(dict.fromkeys(intervals)) or [None], luts)
    with cluster.connected(scheduler) as client:
        points = measure_all(
            found,
            vectors=vectors,
            part=part,
            place=place,
            route=route,
            client=client,
            progress=progress,
        )
    return Exploration(interface(found[0][1]).name, fixed.target, points, goal)


def save(found: Exploration, folder: Path) -> list[Path]:
    """Writes the page, the results and any choices, and returns their paths."""
    files = {PAGE: page(found).encode()}
    if found.best:
        files[CHOICES] = found.best.choices.text().encode()
    record = Record(RESULTS, found.as_json())
    publish(
        folder,
        files,
        what="the results",
        record=record,
        is_own=_is_from_unlisted_run,
        keep=[CHOICES],
    )
    return [folder / name for name in (*files, RESULTS)]


def _is_from_unlisted_run(path: Path) -> bool:
    """Whether a file agrees with an `explore.json` beside it that does not list its files."""
    try:
        results = json.loads(path.with_name(RESULTS).read_bytes())
        # A run that chose nothing kept the choices of the run before it.
        points = [results["best"]] if results["best"] else results["points"]
        if path.name == CHOICES:
            stored = read_choices(path).as_json()
            return any(stored.items() <= point.items() for point in points)
        title = escape(f"{results['top']} on {results['target']}")
        return path.name == RESULTS or holds(path, f"<title>{title}</title>")
    except (OSError, ValueError, KeyError, TypeError, InputError):
        return False


def stale_choices(found: Exploration, folder: Path) -> Path | None:
    """An earlier run's choices, which `save` leaves alone because a build may rely on them."""
    return folder / CHOICES if not found.best and (folder / CHOICES).exists() else None
