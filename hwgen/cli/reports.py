"""A design's area and clock rates, as text."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer

from hwgen.passes.pipelining import SlowPath
from hwgen.targets import family_of

if TYPE_CHECKING:
    from hwgen.synthesis.results import DomainRate, Report
    from hwgen.synthesis.tracing import Step


@contextmanager
def missing_a_clock_exits() -> Iterator[None]:
    """A clock that is refused has the same status as one that is measured and missed."""
    try:
        yield
    except SlowPath as missed:
        print(missed, file=sys.stderr)
        raise typer.Exit(1) from None


def as_text(found: Report, surroundings: str) -> str:
    """`surroundings` ends the sentence that says how a rate was found."""
    has_several = len(found.domains) > 1
    rates: list[tuple[str, DomainRate | Report]] = [("", found)]
    if has_several:
        rates = [(domain.name, domain) for domain in found.domains]
    pace = f"an interval of {found.interval}" * (found.interval > 1)
    lines = [f"{found.top} on {found.target}, with {pace or f'a latency of {found.latency}'}"]
    lines += [f"  {name:<12}{count:>9,}" for name, count in found.counts.items()]
    for name, rate in rates:
        if rate.fmax_mhz is not None:
            how = f"an estimate {rate.method}" if rate.estimated else rate.method
            figure = f"{rate.fmax_mhz:>9.1f} MHz{' or less' * bool(found.untimed)}"
            lines.append(f"  {name or 'clock':<12}{figure}: {how}{surroundings}")
    for crossing in found.crossings:
        between = f"from {crossing.source} to {crossing.sink}{', by estimate' * crossing.estimated}"
        lines.append(f"  {'crossing':<12}{crossing.delay_ns:>9.1f} ns: {between}")
    for name, rate in rates:
        if rate.fmax_mhz is not None:
            of = f" of {name}" * has_several
            lines.append(f"Critical path{of}{', by estimate' * rate.path_estimated}:")
            lines += _path(rate.critical_path)
            lines += [f"It is in a feedback loop, whose registers are: {rate.loop}."] * bool(
                rate.loop
            )
        elif not found.untimed:
            subject = f"The domain {name}" if name else "It"
            lines.append(f"{subject} has no clock rate, as no path runs between two registers.")
    lines += [f"Note: the seed of the placement is {found.seed}."] * (found.seed is not None)
    lines += [f"Note: {note}." for note in found.notes]
    for name, rate in rates:
        if rate.clock_mhz:
            goal = f"{rate.clock_mhz:g} MHz" + f" in {name}" * has_several
            if found.untimed and not rate.missed:
                lines.append(f"Not known to meet {goal}, as some logic was not timed.")
            else:
                verdict = "Misses" if rate.missed else "Meets"
                lines.append(f"{verdict} {goal}{', by estimate' * rate.estimated}.")
    for crossing in found.crossings:
        if crossing.missed:
            lines.append(
                f"Misses {crossing.limit_ns:g} ns from {crossing.source} to {crossing.sink}: a "
                "crossing may take one period of the faster clock."
            )
            lines += _path(crossing.critical_path)
    if found.met is None and found.part is None and family_of(found.target).placer:
        lines.append("Without --no-place, nextpnr times the inside of externs too.")
    return "\n".join(lines)


def _path(steps: tuple[Step, ...]) -> Iterator[str]:
    for where, operations in steps:
        if where:
            yield f"  {where}: {where.text}"
        yield f"      {' > '.join(operations)}"
