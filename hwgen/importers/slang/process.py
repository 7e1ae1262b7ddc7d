"""What one run of a process assigns, along all of its paths at once."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

from hwgen.errors import DesignError, Location
from hwgen.importers.slang.bits import CONST, EMPTY, Bits, X, constant, join, whole
from hwgen.importers.slang.decisions import always
from hwgen.importers.slang.logic import Logic
from hwgen.importers.slang.variables import Cell, Segment, Variable

T = TypeVar("T")
Key = tuple[Cell, bool]
"""A cell, and whether the assignments to it are non-blocking."""
Segments = tuple[Segment, ...]
Changes = dict[Key, Segments]
_SMALLEST_TABLE = 4


@dataclass(eq=False)
class Clocking:
    """What a clocked process waits for."""

    number: int
    """Its place among all of the design's."""
    where: Location | None
    signal: Bits = EMPTY
    falling: bool = False
    is_refused: bool = False
    """Whether it waits for more than one clock edge."""


class Levels:
    """The levels that a process's clock and resets have while it runs."""

    def __init__(
        self, origin: Callable[[Bits], tuple[Bits, bool]], levels: dict[Bits, int]
    ) -> None:
        self._origin = origin
        self._held: dict[tuple[Any, int], tuple[Bits, int]] = {}
        self.read: dict[Bits, None] = {}
        """Those of the signals that it has tested, in order."""
        for signal, level in levels.items():
            for bit, inverted in (signal, False), origin(signal):
                if not bit.is_literal:
                    self._held[bit.runs[0][:2]] = signal, level ^ inverted

    def within(self, value: Bits) -> Bits:
        """With its level in place of each of those signals."""
        if value.width == 1 and value.runs[0][:2] not in self._held:
            bit, inverted = self._origin(value)
            if bit.runs[0][:2] not in self._held:
                return value
            return constant((self.within(bit).value or 0) ^ inverted, 1)
        for (source, index), (signal, level) in self._held.items():
            for at, (other, first, size) in value.placed():
                if other == source and first <= index < first + size:
                    self.read[signal] = None
                    at += index - first
                    above = value.part(at + 1, value.width - at - 1)
                    value = join([value.part(0, at), constant(level, 1), above])
        return value


class Write(NamedTuple):
    """An assignment to a word of an array, at an address that may change."""

    address: int
    low: int
    data: Bits
    enable: int
    later: bool


class Table(NamedTuple):
    """For a `case` on a narrow subject, the arm that each of its values takes."""

    subject: int
    arms: Sequence[int]


@dataclass(eq=False)
class Target:
    """What `break`, `continue`, `return` or `disable` goes to the end of."""

    mark: int
    depth: int
    pending: int
    exits: list[tuple[int, Changes]] = field(default_factory=list)


def spans(segments: Iterable[Segment], low: int, width: int, no: int) -> Iterator[Segment]:
    """The segments for just those bits. Where there is none, one whose enable is `no`."""
    end = low + width
    for segment in segments:
        start, stop = max(segment.low, low), min(segment.high, end)
        if start < stop:
            if low < start:
                yield Segment(low, whole(X, start - low), no)
            yield Segment(
                start, segment.data.part(start - segment.low, stop - start), segment.enable
            )
            low = stop
    if low < end:
        yield Segment(low, whole(X, end - low), no)


def _packed(segments: Iterable[Segment], no: int) -> Segments:
    kept: list[Segment] = []
    for segment in segments:
        if kept and kept[-1].enable == segment.enable and kept[-1].high == segment.low:
            kept[-1] = Segment(kept[-1].low, join([kept[-1].data, segment.data]), segment.enable)
        elif segment.enable != no:
            kept.append(segment)
    return tuple(kept)


class Process:
    """Each branch runs from the same state, is undone, and is then merged with the others."""

    def __init__(
        self,
        logic: Logic,
        clocking: Clocking | None = None,
        held: Levels | None = None,
        *,
        is_initial: bool = False,
    ) -> None:
        self.logic, self.clocking, self.is_initial = logic, clocking, is_initial
        self.state: Changes = {}
        self.writes: dict[Variable, list[Write]] = {}
        """For the arrays that it writes as memories. These come after anything in `state`."""
        self.blocking: set[Variable] = set()
        """What it has assigned with `=`."""
        self.masked: set[Variable] = set()
        """What it has assigned with `<=` by changing some bits of the old value."""
        self.mixed: set[Variable] = set()
        """What it also assigns with `=`, and so may not assign in that way."""
        self.inputs: set[Variable] = set()
        """What it has read and not assigned."""
        self.held = held
        self.sampled = False
        """Whether reads see the values from before it ran."""
        self.conditions: list[int] = []
        """All of these hold on the current path."""
        self.alive = True
        """Whether the current path goes on, and has not left by `break` or the like."""
        self._trail: list[tuple[Key, Segments | None]] = []
        self._pending = 0
        self._proofs: dict[int, bool] = {}

    @property
    def path(self) -> int:
        return self.logic.all(self.conditions)

    def before(self, variable: Variable, low: int, width: int) -> Bits:
        """What some bits hold until the process assigns them."""
        if self.is_initial and variable.fixed is None and not variable.net:
            return variable.layout.blank(width)
        value = variable.signal(low, width)
        if variable.is_local:
            return value
        self.inputs.add(variable)
        return self.held.within(value) if self.held else value

    def read(self, variable: Variable, low: int, width: int, later: bool = False) -> Bits:
        """With `later`, as the non-blocking assignments so far would leave it."""
        is_fresh = variable not in self.blocking or (self.sampled and not variable.is_local)
        if is_fresh and not later:
            return self.before(variable, low, width)
        b, parts = self.logic, []
        for cell, start, size in variable.parts(low, width):
            for at, data, enable in spans(self.state.get((cell, later), ()), start, size, b.no):
                if enable != b.yes and (enable == b.no or not self._implied(variable, enable)):
                    data = b.mux(enable, data, self.before(variable, cell.low + at, data.width))
                parts.append(data)
        return parts[0] if len(parts) == 1 else join(parts)

    def _implied(self, variable: Variable, enable: int) -> bool:
        """Whether a variable that some paths leave unassigned was assigned on this one."""
        if self.clocking and not variable.is_local:
            return False
        b = self.logic
        claim = b.either(b.inverse(self.path), enable)
        if claim not in self._proofs:
            self._proofs[claim] = always(b, claim)
        return self._proofs[claim]

    def is_assigned(self, variable: Variable, low: int, width: int, later: bool) -> bool:
        return all(
            segment.enable == self.logic.yes
            for cell, start, size in variable.parts(low, width)
            for segment in spans(self.state.get((cell, later), ()), start, size, self.logic.no)
        )

    def write(self, variable: Variable, low: int, data: Bits, enable: int, later: bool) -> None:
        if not later:
            self.blocking.add(variable)
        for cell, start, size in variable.parts(low, data.width):
            new = Segment(start, data.part(cell.low + start - low, size), enable)
            old = self.state.get((cell, later))
            is_whole = size == cell.width and enable == self.logic.yes
            self._set((cell, later), (new,) if is_whole or not old else self.over(new, old))

    def over(self, new: Segment, old: Segments) -> Segments:
        """Some segments, after one more assignment."""
        b, middle = self.logic, [new]
        if new.enable != b.yes:
            middle = []
            for at, data, enable in spans(old, new.low, new.data.width, b.no):
                part = new.data.part(at - new.low, data.width)
                part = part if enable == b.no else b.mux(new.enable, part, data)
                middle.append(Segment(at, part, b.either(enable, new.enable)))
        above = spans(old, new.high, old[-1].high - new.high, b.no) if old else ()
        return _packed([*spans(old, 0, new.low, b.no), *middle, *above], b.no)

    def assigned(self) -> dict[Cell, Segments]:
        """At its end, when the non-blocking assignments have come after the others."""
        result = {cell: found for (cell, later), found in self.state.items() if not later}
        for (cell, later), found in self.state.items():
            if later and cell in result:
                for segment in found:
                    result[cell] = self.over(segment, result[cell])
            elif later:
                result[cell] = found
        return {cell: found for cell, found in result.items() if not cell.variable.is_local}

    def _set(self, key: Key, segments: Segments) -> None:
        self._trail.append((key, self.state.get(key)))
        self.state[key] = segments

    def _changes(self, mark: int) -> Changes:
        state = self.state
        return {key: state[key] for key, _ in self._trail[mark:] if not key[0].variable.is_gone}

    def _undo(self, mark: int) -> None:
        while len(self._trail) > mark:
            key, old = self._trail.pop()
            if old is None:
                del self.state[key]
            else:
                self.state[key] = old

    def branch(
        self, arms: Sequence[tuple[int, Callable[[], object]]], table: Table | None = None
    ) -> None:
        """Runs each arm under its condition. Exactly one of those must hold."""
        b, mark, depth, pending = self.logic, len(self._trail), len(self.conditions), self._pending
        live: dict[int, tuple[int, Changes]] = {}
        paths = []
        for number, (condition, run) in enumerate(arms):
            if condition == b.no:
                continue
            self.conditions.append(condition)
            self.alive = True
            run()
            if self.alive:
                live[number] = condition, self._changes(mark)
                paths.append(self.conditions[depth:])
            self._undo(mark)
            del self.conditions[depth:]
        self.alive = bool(live)
        self._merge(live, table)
        if self._pending != pending:
            self.conditions.append(b.any(map(b.all, paths)))

    def under(self, condition: int, run: Callable[[Any], T], argument: Any) -> T:
        """Runs something whose effects count only where a condition holds."""
        b, mark, depth = self.logic, len(self._trail), len(self.conditions)
        if condition == b.yes:
            return run(argument)
        self.conditions.append(condition)
        result = run(argument)
        if not self.alive or len(self.conditions) > depth + 1:
            raise DesignError("an assertion's action cannot leave its block", where=b.where)
        self.conditions.pop()
        if len(self._trail) > mark:
            changes = self._changes(mark)
            self._undo(mark)
            self._merge({0: (condition, changes), 1: (b.inverse(condition), {})}, None)
        return result

    def undefine(self, since: Target, condition: int) -> None:
        """Gives an X to what has been assigned on all paths but those with a condition."""
        b = self.logic

        def filled(segment: Segment) -> Segment:
            low, data, enable = segment
            if enable == b.yes or not always(b, b.either(enable, condition)):
                return segment
            return Segment(low, b.mux(enable, data, whole(X, data.width)), b.yes)

        for key, segments in self._changes(since.mark).items():
            b.target = key[0].variable.name
            self._set(key, _packed(map(filled, segments), b.no))
        b.target = ""

    def enter(self) -> Target:
        return Target(len(self._trail), len(self.conditions), self._pending)

    def leave(self, target: Target, condition: int | None = None) -> None:
        """Goes to the end of a target: always, or where a condition holds."""
        b = self.logic
        condition = b.yes if condition is None else condition
        if condition == b.no:
            return
        path = b.all([*self.conditions[target.depth :], condition])
        target.exits.append((path, self._changes(target.mark)))
        self._pending += 1
        self.conditions.append(b.inverse(condition))
        self.alive = condition != b.yes

    def finish(self, target: Target) -> None:
        """Joins the paths that left early with the one that ran to the end."""
        if not target.exits:
            return
        b, arms = self.logic, list(target.exits)
        if self.alive:
            arms.append((b.all(self.conditions[target.depth :]), self._changes(target.mark)))
        self._undo(target.mark)
        del self.conditions[target.depth :]
        self.alive = True
        self._merge(dict(enumerate(arms)), None)
        self._pending -= len(target.exits)
        if self._pending != target.pending:
            self.conditions.append(b.any(condition for condition, _ in arms))

    def _merge(self, arms: dict[int, tuple[int, Changes]], table: Table | None) -> None:
        b = self.logic
        versions: dict[Key, dict[int, Segments]] = {}
        for number, (_, changes) in arms.items():
            for key, segments in changes.items():
                if not key[0].variable.is_gone:
                    versions.setdefault(key, {})[number] = segments
        conditions = {number: condition for number, (condition, _) in arms.items()}
        outer = b.target
        for key, changed in versions.items():
            if len(changed) < len(arms):
                changed[-1] = self.state.get(key, ())  # for all the arms that leave it alone
            b.target = key[0].variable.name
            self._set(key, self._merged(changed, conditions, table))
        b.target = outer

    def _merged(
        self, versions: dict[int, Segments], conditions: dict[int, int], table: Table | None
    ) -> Segments:
        """The last version is the one that needs no condition."""
        b = self.logic
        if len(versions) == 1:
            return next(iter(versions.values()))
        edges = {edge for found in versions.values() for s in found for edge in (s.low, s.high)}
        merged = []
        for low, high in pairwise(sorted(edges)):
            parts = {n: next(spans(found, low, high - low, b.no)) for n, found in versions.items()}
            if not (given := {n: part.data for n, part in parts.items() if part.enable != b.no}):
                continue
            enable = self._chain(
                {n: part.enable for n, part in parts.items()}, conditions, b.choose
            )
            data = self._looked_up(given, conditions, table) if table else None
            merged.append(Segment(low, data or self._chain(given, conditions, b.mux), enable))
        return _packed(merged, b.no)

    def _chain(
        self, values: dict[int, T], conditions: dict[int, int], mux: Callable[[int, T, T], T]
    ) -> T:
        result = last = next(reversed(values.values()))
        groups: dict[T, list[int]] = {}
        for number, value in values.items():
            if value != last:
                groups.setdefault(value, []).append(conditions[number])
        for value, group in reversed(groups.items()):
            result = mux(self.logic.any(group), value, result)
        return result

    def _looked_up(
        self, values: dict[int, Bits], conditions: dict[int, int], table: Table
    ) -> Bits | None:
        """As one look-up, where most arms give constants or nearly all values have their own."""
        b, distinct, last = self.logic, set(values.values()), next(reversed(values.values()))
        if len(distinct) < _SMALLEST_TABLE:
            return None
        if len(table.arms) <= 2 * len(distinct):
            return b.select(table.subject, [values.get(arm, last) for arm in table.arms])
        if any(run[0] != CONST for value in distinct - {last} for run in value.runs):
            return None
        filler = last if last.value is not None else constant(0, last.width)
        items = {arm: value for arm, value in values.items() if value != last}
        word = b.select(table.subject, [items.get(arm, filler) for arm in table.arms])
        if filler == last:
            return word
        listed = b.select(table.subject, [constant(arm in items, 1) for arm in table.arms])
        return b.mux(b.truth(listed), word, last)
