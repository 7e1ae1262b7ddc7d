"""Finding the cases that a leg gets wrong, and shrinking one."""

import traceback
from typing import NamedTuple

from hwgen import DesignError
from tests.fuzz.cases import Batch, Case

_CANDIDATES = 60
"""The smallest ones that a round of shrinking tries. They share a build."""


class Find(NamedTuple):
    case: Case
    problem: str
    crashed: bool = False


def finds(leg, batch):
    """Each case that differs. After an exception, the batch is halved to find its cause."""
    try:
        observed = leg(batch)
    except Exception:
        problem = traceback.format_exc(limit=-3)
    else:
        differences = [case.difference(seen) for case, seen in zip(batch.cases, observed)]
        yield from (Find(case, text) for case, text in zip(batch.cases, differences) if text)
        return
    half, blamed = len(batch.cases) // 2, False
    for cases in (batch.cases[:half], batch.cases[half:]) if half else ():
        for find in finds(leg, batch.of(cases)):
            blamed |= find.crashed
            yield find
    if not blamed:
        yield Find(batch.cases[0], problem + "(only in its whole batch)" * bool(half), True)


def shrink(leg, find, batch):
    """A smaller case that still fails, with the batch's options."""
    while True:
        size = len(str(find.case.source))
        texts = {str(source): source for source in find.case.source.smaller()}
        cases = [Case(texts[text]) for text in sorted(texts, key=len) if len(text) < size]
        # Candidates are all named as the original, so each requirement needs a batch to itself.
        legal = [case for case in cases if _is_legal(case)][:_CANDIDATES]
        groups = [[case] for case in legal] if find.case.source.messages else [legal]
        found = (f for group in groups if group for f in finds(leg, batch.of(group)))
        smaller = next((f for f in found if f.crashed == find.crashed), None)
        if smaller is None:
            return find
        find = smaller


def _is_legal(case):
    try:
        return bool(case.expected and Batch([case]).reference)
    except (NameError, AttributeError, DesignError):
        return False


def report(name, leg, find, batch):
    """The failure as a Python file to run."""
    comment = "".join(f"# {line}\n" for line in f"{name}: {find.problem}".splitlines())
    return comment + find.case.script(leg.options(batch))
