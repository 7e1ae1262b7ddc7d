"""What a check that passed has shown."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from hwgen.checking.bench.points import Cover
from hwgen.checking.mutation import Mutant
from hwgen.errors import Location
from hwgen.ir import Skipped
from hwgen.lang.modules import REFERENCE

_MOST_LISTED = 12


@dataclass(frozen=True)
class Unreached:
    """A point that no stimuli reached."""

    name: str
    where: Location | None
    unreachable: bool
    """Whether it is proved that none can."""

    def __str__(self) -> str:
        proof = "proved unreachable" if self.unreachable else "not reached"
        return f"{self.where or 'hwgen.lib'}: {self.name}: {proof}"


@dataclass(frozen=True)
class Checked:
    """The result of `check`. It prints as a summary.

    Attributes:
        vectors: The fewest rows that any implementation was compared on.
        implementations: Their names. One inside the design is named `Module.implementation`.
        assumed: The externs that were taken at their model's word.
        engine: The one that ran the check.
        exhaustive: Whether every input was tried.
        proofs: For each implementation, the cycles from power-up that are proved, or None for all.
        cycles: The longest run.
        coverage: The fraction of points that were reached.
        unreached: The other points.
        unchecked: The outputs that are declared `checked=False`.
        externs: Those whose Verilog was compared.
        limits: What the stimuli did not do, mostly since the reference itself does not bear it.
        mutants: How many faults were planted, or None if that was not asked for.
        survivors: The faults that were neither caught nor proved harmless.
        judged: What was asked of the reference itself, such as "keeps its assertions".
        hazards: The crossings that may fail on a chip in ways that no model shows, with lines.
        at_rest: The plain outputs that were compared only while no transfer was in flight.
        skipped: The assertions in imported Verilog that were not checked, or only in part. Each
            has `where` and `why`.
    """

    vectors: int
    implementations: tuple[str, ...]
    assumed: tuple[str, ...]
    engine: str
    exhaustive: bool = False
    proofs: Mapping[str, int | None] = field(default_factory=dict)
    cycles: int = 1
    coverage: float = 1.0
    unreached: tuple[Unreached, ...] = ()
    unchecked: tuple[str, ...] = ()
    externs: tuple[str, ...] = ()
    limits: tuple[str, ...] = ()
    mutants: int | None = None
    survivors: tuple[Mutant, ...] = ()
    judged: tuple[str, ...] = ()
    hazards: tuple[str, ...] = ()
    at_rest: tuple[str, ...] = ()
    skipped: tuple[Skipped, ...] = ()

    @property
    def verdict(self) -> str:
        """`tested`, `proved`, or such as `proved for 32 cycles`: the least that holds for all.

        If any assertions were `skipped`, it goes on to name them.
        """
        verdict = _verdict(least(self.proofs.values())) if self.proofs else "tested"
        places = list(dict.fromkeys(str(one.where) for one in self.skipped))
        named = ", ".join(places[:3]) + f" and {len(places) - 3} more" * (len(places) > 3)
        return f"{verdict}, but with no check of what is asserted at {named}" if places else verdict

    def __str__(self) -> str:
        extent = f"{'all ' * self.exhaustive}{self.vectors:,} vectors, on {self.engine}"
        lines = [
            (
                f"the reference {' and '.join(self.judged)}"
                if name == REFERENCE
                else f"{name} equals the reference"
            )
            + (f": {_verdict(self.proofs[name])}" if self.proofs else f" on {extent}")
            for name in self.implementations
        ]
        lines.append(f"longest run: {self.cycles:,} cycles; coverage: {percent(self.coverage)}")
        left_out = self.assumed, self.unchecked, self.at_rest, self.limits, self.hazards
        lines += caveats(self.unreached, *left_out)
        if self.externs:
            lines.append(f"Verilog compared with its model: {', '.join(self.externs)}")
        if self.mutants is not None:
            settled = self.mutants - len(self.survivors)
            lines.append(f"mutants: {settled:,} of {self.mutants:,} caught or proved harmless")
            lines += _listed(self.survivors)
        if self.skipped:
            lines += ["INCOMPLETE: these assertions were not checked", *_listed(self.skipped)]
        return "\n".join(lines)


def coverage_of(points: Mapping[Cover, bool | None]) -> tuple[float, tuple[Unreached, ...]]:
    """The fraction that was reached, and the others. See `Checker.coverage`."""
    unreached = tuple(Unreached(*point, hit is False) for point, hit in points.items() if not hit)
    return 1 - len(unreached) / max(len(points), 1), unreached


def percent(fraction: float) -> str:
    return f"{int(1000 * fraction) / 10:g}%"


def caveats(
    unreached: Sequence[Unreached],
    assumed: Sequence[str],
    unchecked: Sequence[str],
    at_rest: Sequence[str],
    limits: Sequence[str],
    hazards: Sequence[str],
) -> list[str]:
    """Lines for all that a pass left out, or took on trust."""
    kinds = {
        "assumed to equal their models": assumed,
        "declared unchecked": unchecked,
        "compared only at rest": at_rest,
        "not tried": limits,
    }
    lines = _listed(sorted(unreached, key=lambda point: point.unreachable))
    lines += [f"{title}: {', '.join(items)}" for title, items in kinds.items() if items]
    return lines + [f"may fail on a chip: {hazard}" for hazard in hazards]


def _listed(items: Sequence[object]) -> list[str]:
    more = [f"  and {len(items) - _MOST_LISTED} more"] * (len(items) > _MOST_LISTED)
    return [f"  {item}" for item in items[:_MOST_LISTED]] + more


def least(proofs: Iterable[int | None]) -> int | None:
    return min((cycles for cycles in proofs if cycles is not None), default=None)


def _verdict(cycles: int | None) -> str:
    return "proved" if cycles is None else f"proved for {cycles} cycles"
