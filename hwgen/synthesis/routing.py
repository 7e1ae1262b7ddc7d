"""Settling a design's pipeline by placing and routing it.

Each clock has a stretch: how much more logic its stages may hold than the table of delays allows.
A search shortens the stages until every clock is met, and then lengthens them while it still is.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Generator, Iterator
from typing import NamedTuple

from hwgen.errors import DesignError, InputError, here
from hwgen.ir import Netlist
from hwgen.lang import Design
from hwgen.lang.modules import Routing, with_routing
from hwgen.passes.pipelining import SlowPath
from hwgen.synthesis.jobs import Job
from hwgen.synthesis.measuring import Measurement
from hwgen.synthesis.results import Report
from hwgen.targets import FAMILIES

SEEDS = 3
_STEP, _MOST_STEPS = 1.03, 24
"""A stretch is a power of the first, from about a half to about two."""
_NEAR = 0.85
"""Another seed cannot save a placement that reaches less than this share of its clock."""
_PATIENCE = 3
"""How many shorter stages in a row may bring no gain, before the clock is given up."""

Steps = dict[float, int]
"""For each clock rate, the power of its stretch."""


class Attempt(NamedTuple):
    """A pipeline, as it was placed with one seed."""

    design: Design
    """Held to that pipeline."""
    job: Job
    measurement: Measurement
    report: Report


Search = Generator[Job, Measurement, Attempt]
"""Yields each job that it needs measured, and returns the one that it settles on."""


def finish(search: Search) -> Attempt:
    """Runs a search on this machine."""
    try:
        job = next(search)
        while True:
            job = search.send(job.measure())
    except StopIteration as stop:
        found: Attempt = stop.value
        return found


def once(design: Design, job: Job) -> Search:
    """Takes the pipeline and the seed as they are."""
    found = yield job
    return Attempt(design, job, found, job.report(found))


def fewest_stages(design: Design, prepare: Callable[..., Job]) -> Search:
    """The pipeline with the fewest stages that meets every clock, or else the nearest miss."""
    design = with_routing(design, None)
    step, job = first_job(design, prepare)
    if not job.rates:
        raise InputError(
            "routing settles the pipeline for a clock, and none was given",
            hint="give one with --clock, clock_mhz= or Domain(mhz=...)",
            where=here(),
        )
    return _Searcher(design, job, prepare).run(step)


def first_job(design: Design, prepare: Callable[..., Job]) -> tuple[int, Job]:
    """Where a search starts, and the power of its stretch.

    The table may find an interval too short for a loop that would route. So the stages grow until
    the loop fits.
    """
    refusals = []
    for step in range(0, _MOST_STEPS + 1, 2):
        try:
            job = prepare(design, stretch=_stretch(step))
        except SlowPath as refusal:
            refusals.append(refusal)
        else:
            _refuse_unplaced(job)
            return step, job
    raise refusals[0]


def _refuse_unplaced(job: Job) -> None:
    if not job.placement:
        raise InputError(
            f"nothing is placed and routed for {job.target}, so routing cannot settle the pipeline",
            hint=f"only {' and '.join(n for n, f in FAMILIES.items() if f.placer)} are placed, "
            "and not with --no-place",
            where=here(),
        )


class _Searcher:
    def __init__(self, design: Design, first: Job, prepare: Callable[[Design], Job]) -> None:
        self._design, self._first, self._prepare = design, first, prepare
        self._missed: list[Attempt] = []

    def run(self, step: int) -> Search:
        steps = dict.fromkeys(self._first.rates, step)
        best = last = yield from self._placed(steps, self._first)
        in_vain = 0
        while best.report.met is False:
            if in_vain == _PATIENCE or not (shorter := self._shorter(steps, last)):
                return best
            steps, job = shorter
            last = yield from self._placed(steps, job)
            in_vain = 0 if _slack(last.report) > 1.02 * _slack(best.report) else in_vain + 1
            best = _better(best, last)
        # What was not timed might not bear longer stages.
        for mhz in self._first.rates if best.report.met else ():
            best = yield from self._fewest(steps, mhz, best)
        return best

    def _shorter(self, steps: Steps, last: Attempt) -> tuple[Steps, Job] | None:
        """The next pipeline that differs, with stages as much shorter as each clock was missed."""
        slacks = {mhz: _slack(last.report, own) for mhz, own in self._first.rates.items()}
        steps = {
            mhz: max(step + min(_steps_in(slacks[mhz]), 0), -_MOST_STEPS)
            for mhz, step in steps.items()
        }
        slow = [mhz for mhz in steps if slacks[mhz] < 1]
        while slow:
            job = self._job(steps)
            if job and all(job.verilog.files != old.job.verilog.files for old in self._missed):
                return steps, job
            slow = [mhz for mhz in slow if steps[mhz] > -_MOST_STEPS]
            steps |= {mhz: steps[mhz] - 1 for mhz in slow}
        return None

    def _fewest(self, steps: Steps, mhz: float, best: Attempt) -> Search:
        """Takes stages from one clock until the next fewer would miss. It updates `steps`."""
        ladder, rungs = self._ladder(dict(steps), mhz, best.job), list[tuple[Steps, Job]]()
        while True:
            reach = steps[mhz] + _steps_in(_slack(best.report, self._first.rates[mhz]))
            while (not rungs or rungs[-1][0][mhz] <= reach) and (rung := next(ladder, None)):
                rungs.append(rung)
            if not rungs:
                return best
            # The spare time shows how many stages are likely to be spare.
            place = max(sum(rung[0][mhz] <= reach for rung in rungs) - 1, 0)
            found = yield from self._placed(*rungs[place])
            if found.report.met:
                steps |= rungs[place][0]
                best, rungs = found, rungs[place + 1 :]
            else:
                ladder, rungs = iter(()), rungs[:place]

    def _ladder(self, steps: Steps, mhz: float, job: Job) -> Iterator[tuple[Steps, Job]]:
        """For each smaller number of stages, the pipeline whose stages are the shortest."""
        fewest = stages(job.netlist)
        own = self._first.rates[mhz]
        missed = {stages(old.job.netlist) for old in self._missed if _slack(old.report, own) < 1}
        for step in range(steps[mhz] + 1, _MOST_STEPS + 1):
            if not fewest[1]:
                return
            longer = self._job(steps | {mhz: step})
            if longer and stages(longer.netlist) < fewest:
                if (fewest := stages(longer.netlist)) in missed:
                    return
                yield steps | {mhz: step}, longer

    def _held(self, steps: Steps, job: Job) -> Design:
        assert job.placement
        stretches = tuple((mhz, _stretch(step)) for mhz, step in steps.items())
        part = None if job.placement.pins else job.placement.part
        tools = part, job.placement.seed, job.wide_luts
        return with_routing(self._design, Routing(job.target, job.clock_mhz, stretches, *tools))

    def _job(self, steps: Steps) -> Job | None:
        """None where the stages are too short for what must fit in them."""
        try:
            return self._prepare(self._held(steps, self._first))
        except DesignError:
            return None

    def _placed(self, steps: Steps, job: Job) -> Search:
        """With the first seed that meets the clocks, or else with the best."""
        assert job.placement
        placement, best = job.placement, None
        for more in range(SEEDS):
            seed = (placement.seed or 0) + more if more else placement.seed
            job = job._replace(placement=placement._replace(seed=seed))
            found = yield from once(self._held(steps, job), job)
            best = _better(best or found, found)
            if best.report.met is not False:
                return best
            if _slack(best.report) < _NEAR:
                break
        assert best
        self._missed.append(best)
        return best


def _better(old: Attempt, new: Attempt) -> Attempt:
    is_better = new.report.met is not False or _slack(new.report) > _slack(old.report)
    return new if is_better else old


def _slack(report: Report, domains: tuple[int, ...] | None = None) -> float:
    """The least share of its rate that any of those domains reaches. By default, of them all."""
    rates = report.domains or (report,)
    chosen = rates if domains is None else [rates[domain] for domain in domains]
    shares = (rate.fmax_mhz / rate.clock_mhz for rate in chosen if rate.fmax_mhz and rate.clock_mhz)
    return min(shares, default=1)


def _stretch(step: int) -> float:
    return round(_STEP**step, 4)


def _steps_in(ratio: float) -> int:
    return math.floor(math.log(ratio, _STEP))


def stages(netlist: Netlist) -> tuple[int, int]:
    """The intervals of its pipelines, and then their cycles. Streams hide those inside them."""
    found: dict[Netlist, tuple[int, int]] = {}
    for module in netlist.modules(models=False):
        inner = [found.get(node.attr.netlist, (0, 0)) for node in module.instances]
        intervals = module.interval - 1 or sum(interval for interval, _ in inner)
        found[module] = intervals, module.latency or sum(cycles for _, cycles in inner)
    return found[netlist]
