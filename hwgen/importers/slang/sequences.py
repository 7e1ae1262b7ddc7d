"""Sequences as automata, and the registers that follow them.

A pattern has a position for each cycle that a match can spend in it. A match goes through
positions whose conditions hold, from a first one to a last one.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import product
from typing import NamedTuple

from hwgen.errors import DesignError
from hwgen.importers.slang.decisions import always
from hwgen.importers.slang.logic import Logic

Positions = frozenset[int]
_MOST_POSITIONS = 1024
_MOST_STATES = 2048
_MOST_CHOICES = 8


class Pattern(NamedTuple):
    conditions: tuple[int, ...] = ()
    follow: tuple[Positions, ...] = ()
    first: Positions = frozenset()
    last: Positions = frozenset()
    empty: bool = False
    """Whether it also matches in no cycles at all."""


NOTHING = Pattern(empty=True)


def single(condition: int) -> Pattern:
    return Pattern((condition,), (frozenset(),), frozenset({0}), frozenset({0}))


class Patterns:
    def __init__(self, logic: Logic) -> None:
        self.logic = logic

    def too_large(self) -> DesignError:
        return DesignError(
            "this sequence has too many states to be imported", where=self.logic.where
        )

    def _beside(self, a: Pattern, b: Pattern) -> Pattern:
        """`b`, with its positions numbered after those of `a`."""
        base = len(a.conditions)
        if base + len(b.conditions) > _MOST_POSITIONS:
            raise self.too_large()
        first, last, *follow = (
            frozenset(p + base for p in s) for s in (b.first, b.last, *b.follow)
        )
        return Pattern(a.conditions + b.conditions, (*a.follow, *follow), first, last, b.empty)

    def either(self, a: Pattern, b: Pattern) -> Pattern:
        b = self._beside(a, b)
        return b._replace(first=a.first | b.first, last=a.last | b.last, empty=a.empty or b.empty)

    def then(self, a: Pattern, b: Pattern) -> Pattern:
        """`a ##1 b`."""
        b = self._beside(a, b)
        follow = tuple(s | b.first if p in a.last else s for p, s in enumerate(b.follow))
        first, last = (
            a.first | b.first if a.empty else a.first,
            a.last | b.last if b.empty else b.last,
        )
        return Pattern(b.conditions, follow, first, last, a.empty and b.empty)

    def fused(self, a: Pattern, b: Pattern) -> Pattern:
        """`a ##0 b`."""
        b = self._beside(a, b)
        pairs = dict(enumerate(product(a.last, b.first), len(b.conditions)))

        def widened(positions: Positions) -> Positions:
            return positions | {n for n, (end, _) in pairs.items() if end in positions}

        both = (self.logic.both(b.conditions[x], b.conditions[y]) for x, y in pairs.values())
        follow = (*map(widened, b.follow), *(b.follow[y] for _, y in pairs.values()))
        last = b.last | {n for n, (_, y) in pairs.items() if y in b.last}
        return _trimmed(Pattern((*b.conditions, *both), follow, widened(a.first), last))

    def repeated(self, a: Pattern, least: int, most: int | None) -> Pattern:
        if max(least, most or 0) > _MOST_POSITIONS:
            raise self.too_large()
        result = NOTHING
        if most is None:
            follow = tuple(s | a.first if p in a.last else s for p, s in enumerate(a.follow))
            result = a._replace(follow=follow, empty=True)
        for _ in range((most or 0) - least):
            result = self.then(a, result)._replace(empty=True)
        for _ in range(least):
            result = self.then(result, a) if most == least else self.then(a, result)
        return result

    def delayed(self, a: Pattern, least: int, most: int | None, b: Pattern) -> Pattern:
        """`a ##[least:most] b`."""
        if most == 0:
            return self.fused(a, b)
        gap = self.repeated(single(self.logic.yes), max(least - 1, 0), most and most - 1)
        later = self.then(self.then(a, gap), b)
        return later if least else self.either(self.fused(a, b), later)

    def intersection(self, a: Pattern, b: Pattern) -> Pattern:
        pairs = list(product(a.first, b.first))
        numbers = {pair: n for n, pair in enumerate(pairs)}
        first, follow = frozenset(numbers.values()), []
        for x, y in pairs:
            after = list(product(a.follow[x], b.follow[y]))
            for pair in after:
                if numbers.setdefault(pair, len(pairs)) == len(pairs):
                    pairs.append(pair)
            follow.append(frozenset(map(numbers.__getitem__, after)))
            if len(pairs) > _MOST_POSITIONS:
                raise self.too_large()
        conditions = tuple(self.logic.both(a.conditions[x], b.conditions[y]) for x, y in pairs)
        last = frozenset(n for n, (x, y) in enumerate(pairs) if x in a.last and y in b.last)
        return _trimmed(Pattern(conditions, tuple(follow), first, last, a.empty and b.empty))


def _trimmed(a: Pattern) -> Pattern:
    """With no way into the positions from which it can never match."""
    useful = a.last
    while useful != (more := useful | {p for p, s in enumerate(a.follow) if s & useful}):
        useful = more
    return a._replace(follow=tuple(s & useful for s in a.follow), first=a.first & useful)


class Monitors(Patterns):
    """Attempts begin in each cycle in which `start` holds, and those in one state are merged."""

    def __init__(
        self, logic: Logic, delay: Callable[[int], int], endless: Callable[[], None]
    ) -> None:
        super().__init__(logic)
        self.delay = delay
        """Gives a condition as it was a cycle ago."""
        self.endless = endless
        """Is told that an attempt can wait for ever, so that no run shows whether it holds."""

    def matched(self, a: Pattern, start: int) -> int:
        """Whether any attempt matches in this cycle."""
        b, entries = self.logic, [self.logic.placeholder(1) for _ in a.conditions]
        passed = [b.both(entry, condition) for entry, condition in zip(entries, a.conditions)]
        for position, entry in enumerate(entries):
            before = b.any(passed[p] for p, after in enumerate(a.follow) if position in after)
            b.connect(entry, b.either(start if position in a.first else b.no, self.delay(before)))
        return b.any(passed[position] for position in a.last)

    def failed(self, a: Pattern, start: int, strong: bool = False) -> int:
        """Whether an attempt that has not matched loses its last chance in this cycle.

        If it is not `strong`, it may wait for ever, so long as it can still fail.
        """
        b, states, failures = self.logic, [a.first], list[int]()
        entries = {a.first: b.placeholder(1)}
        arrivals: defaultdict[Positions, list[int]] = defaultdict(list)
        edges: defaultdict[Positions, set[Positions]] = defaultdict(set)
        for state in states:
            ends = b.any(a.conditions[position] for position in state & a.last)
            waiting = b.both(entries[state], b.inverse(ends))
            for condition, after in self._steps(a, state - a.last):
                if not after and always(b, b.either(ends, b.inverse(condition))):
                    continue
                edges[state].add(after)
                (arrivals[after] if after else failures).append(b.both(waiting, condition))
                if after and after not in entries:
                    entries[after] = b.placeholder(1)
                    states.append(after)
            if len(states) > _MOST_STATES:
                raise self.too_large()
        waits = set(states)
        while not strong and (failing := {s for s in waits if not edges[s] <= waits}):
            waits -= failing
        while ending := {state for state in waits if not edges[state] & waits}:
            waits -= ending
        if waits:
            self.endless()
        for state, entry in entries.items():
            carried = self.delay(b.any(arrivals[state]))
            b.connect(entry, b.either(start if state == a.first else b.no, carried))
        return b.any(failures)

    def _steps(self, a: Pattern, state: Positions) -> Iterable[tuple[int, Positions]]:
        """For each way that the conditions can turn out, the positions that may come next."""
        b = self.logic
        tested = sorted({a.conditions[position] for position in state} - {b.yes, b.no})
        if len(tested) > _MOST_CHOICES:
            raise self.too_large()
        for outcome in product((False, True), repeat=len(tested)):
            holding = {b.yes, *(c for c, holds in zip(tested, outcome) if holds)}
            after = frozenset().union(*(a.follow[p] for p in state if a.conditions[p] in holding))
            yield b.all(c if c in holding else b.inverse(c) for c in tested), after
