"""`check`: comparing every implementation in a design with the reference."""

from __future__ import annotations

from functools import partial
from numbers import Integral, Real

from hwgen.checking.bench.buses import buses
from hwgen.checking.bench.points import Cover
from hwgen.checking.checker import (
    Checker,
    Progress,
    asserts,
    at_full_rate,
    crosses,
    kernel_of,
    unchecked_outputs,
)
from hwgen.checking.mutation import Grading, Mutant
from hwgen.checking.proving import Prover
from hwgen.checking.results import Checked, coverage_of, least
from hwgen.checking.variants import variants
from hwgen.compiler import compile_design
from hwgen.errors import DesignError, InputError, Mismatch, here
from hwgen.ir import Netlist
from hwgen.lang import Design
from hwgen.lang.modules import REFERENCE, declaration, routing, with_routing
from hwgen.running.ports import at_least


def check(
    design: Design,
    *,
    vectors: int | None = None,
    exhaustive: bool = False,
    prove: bool = False,
    mutate: bool = False,
    seed: int = 0,
    engine: str = "auto",
    cycles: int = 32,
    timeout: float = 300,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Checked:
    """Compares each implementation with the reference, and tries to break each `ensure`.

    Args:
        design: What to check. If `use` holds it to one implementation, only that one is checked.
        vectors: The fewest rows to compare: by default a million, or 2,000 on an engine that is
            not compiled. The search for rare cases and the long runs grow with it.
        exhaustive: Try every input of a design without state.
        prove: After the search, prove that nothing can fail.
        mutate: Grade the check by planting faults in each implementation.
        seed: The same seed gives the same run.
        engine: As for `Model`.
        cycles: How many cycles from power-up a proof covers, where it cannot cover all.
        timeout: The seconds for each implementation's proof, and for its mutants' proofs.
        scheduler: The address of a Dask scheduler, for an exhaustive check.
        progress: Is called with what is running, how much is done, and how much there is.

    Raises:
        Mismatch: With a short trace that fails.
        Undecided: If a proof was asked for, and not one cycle was proved.
        DesignError: If there is nothing to compare, or an output cannot be compared.

    Example:
        >>> from hwgen import UInt
        >>> from hwgen.lib import Fir
        >>> check(Fir(type=UInt(8), taps=(1, 2, 1)), vectors=100, engine="python").verdict
        'tested'
    """
    if scheduler and not exhaustive:
        raise InputError("only an exhaustive check runs on a scheduler", where=here())
    if not isinstance(seed, Integral):
        raise InputError(f"seed must be an int, not {seed!r}", where=here())
    if prove or mutate:
        cycles = at_least(1, cycles, "cycles")
        if not isinstance(timeout, Real) or not timeout >= 0:
            raise InputError(f"timeout must be a number of seconds, not {timeout!r}", where=here())
    checker = Checker(design, vectors, int(seed), engine, progress)
    work = [(checker, _subjects(checker))]
    kernel = kernel_of(design)
    hurried = at_full_rate(kernel or design)
    for part in filter(None, [kernel, hurried]):
        inner = Checker(part, vectors, int(seed), engine, progress)
        work = [(inner, _subjects(inner)), *work]
    work = [(one, compiled) for one, compiled in work if compiled]
    if not work:
        raise _nothing_to_compare(checker)
    counts, used = [], engine
    for one, compiled in work:
        compare = partial(one.exhaust, scheduler=scheduler) if exhaustive else one.sample
        try:
            counts += [compare(name, hardware) for name, hardware in compiled]
        except Mismatch as mismatch:
            if one.design is hurried:
                note = "the trace is for this design at interval=1, which has the same transfers"
                mismatch.hint = "; ".join(filter(None, [mismatch.hint, note]))
            raise
        used = one.engine
        _refuse_nothing_judged(one, compiled)
    proofs: dict[str, int | None] = {}
    mutants, survivors = 0, list[Mutant]()
    subjects = [(one, name, hardware) for one, compiled in work for name, hardware in compiled]
    for done, (one, name, hardware) in enumerate(subjects):
        if prove:
            one.progress(f"proving {name}", done, len(subjects))
            for netlist in one.forms(hardware):
                for comparison in (one.compare(name, netlist), *one.with_late_bits(name, netlist)):
                    proved = Prover(comparison, cycles, timeout).prove()
                    proofs[name] = least([proofs.get(name), proved])
        # The reference is graded only where its assertions are all that there is to check.
        graded = name != REFERENCE or len(dict(work)[one]) == 1
        if mutate and graded and not kernel_of(one.design):
            one.progress(f"planting faults in {name}", done, len(subjects))
            grading = Grading(one.compare(name, one.forms(hardware)[-1]), timeout)
            mutants, survivors = mutants + grading.count, survivors + grading.survivors
    checkers = [one for one, _ in work]
    points: dict[Cover, bool | None] = {}
    for one in checkers:
        points |= {point: points.get(point) or hit for point, hit in one.coverage().items()}
    coverage, unreached = coverage_of(points)
    assumed = (name for one, compiled in work for name in one.assumed(h for _, h in compiled))
    verified = {name for one in checkers for name in one.verified}
    alone = (one for one, name, _ in subjects if name == REFERENCE)
    return Checked(
        vectors=min(counts),
        implementations=tuple(dict.fromkeys(name for _, name, _ in subjects)),
        assumed=tuple(sorted(set(assumed) - verified)),
        engine=used,
        exhaustive=exhaustive,
        proofs=proofs,
        cycles=max(c.search.longest for one in checkers for c in one.searched),
        coverage=coverage,
        unreached=unreached,
        unchecked=unchecked_outputs(kernel or design),
        externs=tuple(sorted(verified)),
        limits=tuple(dict.fromkeys(limit for one in checkers for limit in one.limits())),
        hazards=tuple(dict.fromkeys(hazard for one in checkers for hazard in one.hazards())),
        mutants=mutants if mutate else None,
        survivors=tuple(survivors),
        judged=tuple(dict.fromkeys(claim for one in alone for claim in _judged(one))),
        skipped=tuple(
            dict.fromkeys(s for one, own in work for s in one.skipped(dict(own).values()))
        ),
        at_rest=tuple(dict.fromkeys(name for one in checkers for name in one.only_at_rest())),
    )


def _gives_transfers(netlist: Netlist) -> bool:
    checked = {port.name for port in netlist.outputs if port.checked}
    return any(stream["valid"] in checked for stream in netlist.streams)


def _has_claims(netlist: Netlist) -> bool:
    """Whether it can be wrong with nothing to compare it with."""
    return asserts(netlist) or bool(buses(netlist))


def _judged(checker: Checker) -> tuple[str, ...]:
    reference = checker.reference.netlist
    late = checker.late.get(reference)
    claims = {
        "keeps its other assertions" if checker.skipped(()) else "keeps its assertions": asserts(
            reference
        ),
        "keeps to the protocols of its buses": buses(reference),
        "gives the same transfers when bits cross late": late
        and late.pair.reference
        and _gives_transfers(reference)
        and not late.timing_matters,
    }
    return tuple(claim for claim, made in claims.items() if made)


def _refuse_nothing_judged(checker: Checker, compiled: list[tuple[str, Netlist]]) -> None:
    """Raises if all that there was to compare were transfers that turn out to depend on timing."""
    reference = checker.reference.netlist
    late = checker.late.get(reference)
    if len(compiled) == 1 and late and late.timing_matters and not _has_claims(reference):
        raise DesignError(
            f"nothing to compare: the transfers of {checker.design!r} depend on stalls, so late "
            "bits cannot be told from other timing",
            hint="if it should give the same transfers however it is stalled, it loses or repeats "
            "some; otherwise say what must hold with ensure",
            where=declaration(checker.design).where,
        )


def _subjects(checker: Checker) -> list[tuple[str, Netlist]]:
    """All that there is to check, each with its name."""
    design, reference = checker.design, checker.reference.netlist
    compiled = [] if kernel_of(design) else list(variants(with_routing(design, None)))
    if routing(design) and not kernel_of(design):
        compiled.append(("routed", compile_design(design)))
    if not any(port.checked for port in reference.outputs) and not any(
        map(_has_claims, dict(compiled).values())
    ):
        compiled = []
    # Late bits make a design with streams differ from itself, if it crosses its clocks wrongly.
    if _has_claims(reference) or (crosses(reference) and _gives_transfers(reference)):
        compiled.insert(0, (REFERENCE, reference))
    return compiled


def _nothing_to_compare(checker: Checker) -> DesignError:
    why = "has no implementation besides its reference"
    hint = "add an @implementation or an ensure; `hwgen test` checks the Verilog without one"
    if not any(port.checked for port in checker.reference.netlist.outputs):
        why, hint = "has no output that is checked", "check an output, or add an ensure"
    where = declaration(checker.design).where
    if (extern := checker.reference.netlist.extern) and extern.reread:
        why, hint = "has no assertion that can fail", "add one, or place it in an @implementation"
    if skipped := checker.skipped(()):
        why, (where, hint) = "has no assertion that can be checked", skipped[0]
    return DesignError(f"nothing to compare: {checker.design!r} {why}", hint=hint, where=where)
