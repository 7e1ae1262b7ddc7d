"""Searching for a failure: random lanes, steered to the points that no lane has reached yet.

A round runs some hundreds of lanes, each from a saved state and with settings of its own. The
state in which a lane reaches a rare point is kept, and later rounds go on from it. The solver gets
the points that are left, and counters get long runs.

All limits count work and not time, so a seed always gives the same run.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hwgen.checking.bench import assembly
from hwgen.checking.bench.clocks import rows_at_steep_rates
from hwgen.checking.bench.controls import ALWAYS
from hwgen.checking.bench.pair import Pair, Trace
from hwgen.checking.bench.points import Condition, Cover, Point
from hwgen.checking.bench.rates import AT_RATES
from hwgen.checking.bench.scoreboard import Finding, Rule
from hwgen.checking.coincidences import cross_rare_conditions
from hwgen.checking.lanes import AS_GIVEN, LANES, History, Lanes
from hwgen.checking.long_runs import LongRuns, fill_chains
from hwgen.checking.record import Failure, FoundError, Record, Round, Start, counts
from hwgen.ir.rows import encode
from hwgen.running import engines

USUAL_VECTORS = 1_000_000

# Work is in operations of the test bench, times cycles and lanes, for the usual vectors.
_WIDE_WORK = 3e9
_DEEP_WORK = 2e10
_GPU_WORK = 2e10
"""With less to do than this, "auto" stays on the CPU."""
_SHORTEST_ROUND, _LONGEST_ROUND = 8, 4096
_QUIET_ROUNDS, _MOST_ROUNDS = 50, 1500
_SOLVER_DEPTH, _REFUTING_DEPTH = 40, 12
_LARGEST_TO_REFUTE = 5000
_SHOWN_AT_ONCE = Rule.PROPERTY, Rule.TRANSFER, Rule.PROTOCOL
"""Where streams are compared by their transfers, the failures that need no wait for rest."""
_ABC_SECONDS = 2
_LANES_FOR_RESETS = 16
_HABITS_OF_REST = "waits", "floods"


@dataclass(frozen=True)
class Effort:
    vectors: int
    """The fewest rows to compare. The rest of the search grows with it."""
    seed: int
    engine: str
    progress: Callable[[int, int], None] = lambda done, total: None
    bounded: bool = False
    """Whether a large design with streams may stop at a tenth of the vectors."""
    shallow: bool = False
    """Whether a design with state goes without the long runs and the solver."""


class Search:
    """One pair's test bench, on which several searches may be run."""

    def __init__(self, pair: Pair, effort: Effort, *, recording: bool = False) -> None:
        self.pair, self.effort = pair, effort
        self.bench = bench = assembly.searching(pair, recording=recording)
        large = effort.vectors * len(bench.netlist.nodes) >= _GPU_WORK
        asked = "cpu" if effort.engine == "auto" and not large else effort.engine
        self.engine = engines.resolve(asked, bench.netlist)
        self.lanes = Lanes(bench, self.engine)
        self._recording = recording
        self.scale = effort.vectors / USUAL_VECTORS * (1e-3 if self.engine == "python" else 1)
        self._points = slice(len(bench.findings), self.lanes.flags - 1)
        self.unreachable: set[Point] = set()
        self.filled = True
        """Whether some run was long enough to fill every delay line."""
        self.leads: list[Trace] = []
        """Rows that lead to states worth going on from."""

    def run(
        self, settings: Mapping[str, int] | None = None, ignored: Collection[Finding] = ()
    ) -> Failure | None:
        self.lanes.settings = dict(settings or {})
        self.record = Record(self.lanes, self.effort.seed, ignored, self._tell)
        with suppress(FoundError):
            self._explore() if self.pair.remembers else self._sample()
        return self.record.failure

    def _tell(self, compared: int) -> None:
        self.effort.progress(min(compared, self.effort.vectors), self.effort.vectors)

    @property
    def compared(self) -> int:
        return self.record.compared

    @property
    def longest(self) -> int:
        return self.record.longest

    @property
    def covers(self) -> dict[Cover, bool]:
        """Whether each was reached."""
        reached = zip(self.bench.points, self.record.known[self._points].tolist())
        return {point: hit for point, hit in reached if isinstance(point, Cover)}

    @cached_property
    def recorder(self) -> Lanes:
        """Plays histories, and shows the rows that the hardware got."""
        if self._recording:
            return self.lanes
        engine = "python" if self.engine == "python" else "cpu"
        return Lanes(assembly.searching(self.pair, recording=True), engine)

    def trace(self, failure: Failure) -> Trace:
        """The rows up to the one in which it shows."""
        return self.replay(failure)[0]

    def replay(self, failure: Failure) -> tuple[Trace, dict[str, NDArray[np.uint8]]]:
        """Those rows, and in each of them the habits by which the scoreboard tells a rest."""
        flag, pieces, ticks = self.bench.findings.index(failure.finding), [], []
        for outputs in self.recorder.play([failure.history], failure.history.age):
            failed = np.flatnonzero(outputs["seen"][:, 0, flag // 8] & 1 << flag % 8)
            end = failed[0] + 1 if failed.size else None
            ticks.append(outputs["advance"][:end, 0, 0] != 0)
            pieces.append(outputs["row"][:end, 0].compress(ticks[-1], axis=0))
            if failed.size:
                break
        parts, ticked = failure.history.parts(), np.concatenate(ticks)
        lengths, habits = [part.cycles for part in parts], {}
        for name in _HABITS_OF_REST if self.pair.by_transfers else ():
            values = np.array([part.controls[name] for part in parts], np.uint8)
            habits[name] = values.repeat(lengths)[: len(ticked)][ticked]
        return np.concatenate(pieces), habits

    def _sample(self) -> None:
        """With no state, every row is on its own, and there is nothing to go on from."""
        vectors, rows = self.effort.vectors, 0
        width = min(LANES[self.engine] * 4, vectors)
        while (left := vectors - self.compared) > 0 and rows < 20 * (
            vectors + width * self.pair.lag
        ):
            count = min(width, left)
            cycles = min(left, max(vectors // 4, count), 1 << 26) // count
            cycles += self.pair.lag + self.pair.clocked
            # Fewer lanes would need other code, so the spare ones run and are not counted.
            lanes, controls = self.lanes.program.start(width), self.record.controls(width)
            outputs = self.lanes.step(lanes, controls, cycles)
            seen = self.record.note([self.record.nothing] * count, controls, cycles, outputs, 0)
            if self._recording:
                starts = [self.record.power_up] * count
                self.record.keep_rare(Round(starts, controls, cycles, seen, lanes))
            rows += max(count * cycles, width)
        self._solve()

    def _explore(self) -> None:
        work, vectors = _WIDE_WORK * self.scale, self.effort.vectors
        if self.effort.bounded and self.pair.ports.streams:
            vectors = min(vectors, max(int(work) // self.lanes.size, vectors // 10))
        # Only one cycle of each interval takes a transfer.
        vectors = max(vectors, min(vectors * self.pair.interval, int(8 * work) // self.lanes.size))
        for script in self.leads:
            self._follow(script)
        self._widen(work, vectors)
        self._run_at_steep_rates(work)
        self._reset_often()
        if self.effort.shallow:
            return
        if self._solve():
            self._widen(work / 4)
        self._refute()
        deep = _DEEP_WORK * min(self.scale, 4)
        runs = LongRuns(self.record, deep / self.lanes.size)
        # What is still unreached may wait for a timer that is no counter, such as an LFSR.
        least = int(work / 2 / self.lanes.size / self.lanes.few) * bool(self._left())
        for cycles in (least, 0):
            if not runs.run(cycles):
                break
            self._widen(work / 4)
        runs.run_stirred()
        if cross_rare_conditions(self.record, self._left(), work / self.lanes.size):
            self._widen(work / 4)
        self.filled = fill_chains(self.record, deep)

    def _run_at_steep_rates(self, work: float) -> None:
        """A round is too short to see much of a clock that is far slower than another."""
        if cycles := rows_at_steep_rates(self.pair):
            rows, few = int(work / self.lanes.size), self.lanes.few
            count = max(min(rows // cycles, LANES[self.engine], self.record.most_lanes), few)
            steady = {AT_RATES: 1, "reset": 0, "reset alone": 0}
            controls = self.lanes.setting(self.record.controls(count), steady)
            cycles = min(cycles, 4 * rows // count + 2)
            self.record.run([self.record.power_up] * count, controls, cycles)

    def _reset_often(self) -> None:
        """A reset may cost a memory the rows in flight, and a small search has few resets."""
        hardware, few = self.pair.hardware, self.lanes.few
        if hardware.has_ram and not hardware.answers_in_reset:
            for _ in range(_LANES_FOR_RESETS // few):
                often = {"reset": ALWAYS // 4, **self.lanes.settings}
                controls = self.lanes.setting(self.record.controls(few), often)
                self.record.run([self.record.power_up] * few, controls, 16 + 4 * self.pair.lag)

    def _widen(self, work: float, vectors: int = 0) -> None:
        """Rounds of many lanes. They are short while they find new points, and else grow."""
        rows = max(work / self.lanes.size, vectors)
        most = min(LANES[self.engine], self.record.most_lanes)
        pace = self.pair.interval
        count = max(min(most, int(rows) // (512 * pace)), self.lanes.few)
        longest = min(_LONGEST_ROUND * pace, int(rows) // count // 4)
        longest = max(longest, 4 * self.pair.lag, 8 * pace)
        done = quiet = rounds = 0
        cycles = shortest = min(_SHORTEST_ROUND * pace + self.pair.lag, longest)
        while done < 20 * max(rows, 64) and rounds < _MOST_ROUNDS + vectors // count:
            busy = quiet < 8 and done * self.lanes.size < 3 * work
            more = quiet < _QUIET_ROUNDS and done * self.lanes.size < work
            if self.compared >= vectors and not (busy or more):
                return
            found = self._round(count, cycles)
            done, rounds, quiet = done + count * cycles, rounds + 1, 0 if found else quiet + 1
            # Every eighth round is long, so that a stream of new points cannot crowd those out.
            cycles = shortest if found or cycles >= longest else min(4 * cycles, longest)
            cycles = max(cycles, longest // 8 * (rounds % 8 == 0))
            cycles = longest if quiet > _QUIET_ROUNDS else cycles

    def _round(self, count: int, cycles: int) -> bool:
        """Gives whether it reached a new point, or kept a new state."""
        record, known = self.record, self.record.known.copy()
        done, _, outputs = record.run(*record.draw(count), cycles)
        alive = np.flatnonzero(outputs["spoilt"][:, 0] == 0)
        record.ends = done.ends(record.random.permutation(alive)[: count // 4].tolist())
        pasts = (end.history for end in record.ends if end.history)
        record.samples = [*pasts, *record.samples][:64]
        return record.keep_rare(done) or bool((record.known & ~known).any())

    def _left(self) -> list[Point]:
        """The points that are worth a solver's time."""
        unknown = zip(self.bench.points, self.record.known[self._points])
        left = (point for point, hit in unknown if not (hit or point in self.unreachable))
        sides = ["hardware"] if self.pair.by_transfers else ["hardware", "reference"]
        return [
            p
            for p in left
            if isinstance(p, Cover) or (isinstance(p, Condition) and p.side in sides)
        ]

    @property
    def _solver_effort(self) -> float:
        return min(max(self.effort.vectors / USUAL_VECTORS, 0.05), 4)

    def _solve(self) -> bool:
        """Asks the solver for rows that reach each point that is left, and runs them."""
        if not (left := self._left()) or not self.compared:
            return False
        from hwgen.proof import reach

        wanted, found = set(range(len(left))), False
        flags = [self._points.start + self.bench.points.index(point) for point in left]
        effort = self._solver_effort
        depth = (_SOLVER_DEPTH if self.pair.remembers else 1) + self.pair.lag
        for answer in reach(assembly.reaching(self.pair, left), depth, effort, wanted=wanted):
            if answer.unreachable:
                self.unreachable.add(left[answer.goal])
            elif answer.rows:
                found = True
                self._follow(script_of(self.pair, answer.rows))
                wanted -= {goal for goal in wanted if self.record.known[flags[goal]]}
        return found

    def _refute(self) -> None:
        """Asks the solver for a few rows that fail, since a failure need not have a point."""
        if self.lanes.size > _LARGEST_TO_REFUTE or self.scale < 0.1 or self.record.failure:
            return
        from hwgen.proof import reach

        findings, ignored = self.bench.findings, set(self.record.ignored)
        if ignored >= set(findings):
            return
        ignored |= {f for f in findings if f.rule not in _SHOWN_AT_ONCE}
        goal = assembly.proving(self.pair, self.lanes.settings, (4, 4), None, ignored)
        depth = _REFUTING_DEPTH + self.pair.lag
        for answer in reach(goal, depth, self._solver_effort / 4):
            if answer.rows:
                self._follow(script_of(self.pair, answer.rows), 4 * _REFUTING_DEPTH)

    def run_script(self, script: Trace) -> Failure | None:
        """Runs given rows from power-up, after a search that found nothing."""
        with suppress(FoundError):
            self._follow(script, 4 * self.lanes.settings.get("patience", 0), keep=False)
        return self.record.failure

    def _follow(self, script: Trace, wait: int = 0, *, keep: bool = True) -> None:
        """Keeps the states before and after the last row."""
        # A bench without state takes no script, as that would slow every check of one.
        runner = self.lanes if self.pair.remembers else self.recorder
        settings = {"scripted": 1} if keep else AS_GIVEN
        controls = runner.setting(runner.controls(self.record.random, 1), settings | {"floods": 1})
        whole, lanes, done = self.pair.settling(script, wait), runner.program.start(runner.few), 0
        for end in sorted({len(script) - 1, len(script), len(whole)} - {0}):
            every = runner.run(lanes, controls, end - done, whole[done:end, None])
            last, done = {name: rows[-1] for name, rows in every.items()}, end
            seen = self.record.note(
                [self.record.nothing], controls, end, last, counts(last), whole[:end]
            )
            if keep and end <= len(script):
                history = History.after(None, controls[0].copy(), end, whole[:end])
                self.record.kept.append(Start(history, lanes.snapshot([0])[0], seen[0]))

    def prove_unreachable(self, points: Sequence[Point]) -> None:
        """Gives ABC the points that the solver's short induction could not settle."""
        left = [point for point in points if point not in self.unreachable]
        if left and self.pair.remembers and self.scale >= 0.1:
            from hwgen.proof import prove_unreachable

            proved = prove_unreachable(assembly.reaching(self.pair, left), seconds=_ABC_SECONDS)
            self.unreachable |= {left[goal] for goal in proved}

    def random_histories(self, count: int, cycles: int) -> list[History]:
        """Lanes whose settings change three times. Some are reset in mid-run."""
        histories: list[History | None] = [None] * count
        for part in range(4):
            controls = self.lanes.setting(self.record.controls(count), {"floods": 0})
            if part == 2 and "reset" in self.bench.knobs:
                controls["reset"][::2] = min(8 * ALWAYS // cycles + 1, ALWAYS // 4)
            histories = [History.after(h, c, -(-cycles // 4)) for h, c in zip(histories, controls)]
        return list(filter(None, histories))


def script_of(pair: Pair, rows: Sequence[Sequence[int]]) -> Trace:
    """From the values of a bench's input fields in each cycle, as a solver gives them."""
    data = b"".join(encode(pair.row, row) for row in rows)
    return np.frombuffer(data, np.uint8).reshape(len(rows), pair.row.size)
