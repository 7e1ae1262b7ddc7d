"""Checking each candidate in this process, while the tools measure others in the background."""

from __future__ import annotations

import operator
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import cache, partial
from typing import Any

from hwgen.checking.checker import Checker, Progress
from hwgen.errors import HwgenError, Mismatch
from hwgen.lang import Design
from hwgen.lang.modules import released
from hwgen.synthesis.explore.choices import Choices
from hwgen.synthesis.explore.points import Point
from hwgen.synthesis.jobs import Job, prepare
from hwgen.synthesis.measuring import Measurement
from hwgen.synthesis.routing import Search, fewest_stages, first_job, once
from hwgen.tools import cluster


def measure_all(
    candidates: Sequence[tuple[Choices, Design]],
    *,
    vectors: int,
    part: str | None,
    place: bool,
    route: bool,
    client: Any,
    progress: Progress,
) -> list[Point]:
    """A point for each candidate. One that fails does not stop the others."""
    call = partial(_on_cluster, client) if client else operator.call
    at_once = cluster.threads(client) if client else len(os.sched_getaffinity(0))
    checker = cache(lambda design: Checker(design, vectors, 0, "auto"))
    points: dict[int, Point] = {}
    running: dict[Future[Measurement], tuple[int, Search]] = {}
    agreeing: set[tuple[Design, float | None]] = set()

    def verify(choices: Choices, design: Design, job: Job) -> None:
        if (design, choices.clock_mhz) not in agreeing:
            checker(released(design)).sample(choices.describe(), job.netlist)
            agreeing.add((design, choices.clock_mhz))

    def advance(index: int, search: Search, measured: Future[Measurement] | None) -> None:
        """Starts the search's next job, or takes its result."""
        choices = candidates[index][0]
        try:
            try:
                job = search.send(measured.result()) if measured else next(search)
                running[_in_background(partial(job.measure, call))] = index, search
            except StopIteration as stop:
                design, job, _, report = stop.value
                verify(choices, design, job)
                points[index] = Point(choices.as_routed_in(design), "measured", report)
        except HwgenError as error:
            points[index] = _failure(choices, error)

    def collect(leave: int) -> None:
        while len(running) > leave:
            progress("exploring", len(points), len(candidates))
            for finished in wait(running, return_when=FIRST_COMPLETED).done:
                advance(*running.pop(finished), finished)

    for index, (choices, design) in enumerate(candidates):
        ready = partial(prepare, target=choices.target, clock_mhz=choices.clock_mhz, part=part)
        ready = partial(ready, place=place, seed=choices.seed, wide_luts=choices.wide_luts)
        try:
            job = first_job(design, ready)[1] if route else ready(design)
            verify(choices, design, job)
            search = fewest_stages(design, ready) if route and job.rates else once(design, job)
        except HwgenError as error:
            points[index] = _failure(choices, error)
            continue
        collect(leave=at_once - 1)
        advance(index, search, None)
    collect(leave=0)
    return [points[index] for index in sorted(points)]


def _failure(choices: Choices, error: HwgenError) -> Point:
    return Point(choices, "mismatch" if isinstance(error, Mismatch) else "failed", cause=str(error))


def _on_cluster(client: Any, *task: Any) -> Any:
    return client.submit(*task, pure=False).result()


def _in_background(work: Callable[[], Measurement]) -> Future[Measurement]:
    """Uses a daemon thread, because an executor would make Ctrl-C wait for the tools."""
    future: Future[Measurement] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
