"""Long runs, which take counters to their ends and fill delay lines.

Some lanes run without resets, in stages that double in length. After each stage, a lane goes on if
it is still moving some counter steadily in one direction. The others are replaced by copies of
those, with a few controls changed. That finds the fastest way to count, and tries other habits
along the way.
"""

from __future__ import annotations

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from hwgen.checking.bench.controls import ALWAYS, Knob
from hwgen.checking.bench.points import Carry
from hwgen.checking.lanes import Controls
from hwgen.checking.record import Record, Start
from hwgen.ir import ops
from hwgen.passes.pipelining.lines import LONG_FOR_A_CPU

LONGEST_RUN = 1 << 25
"""In cycles. It is enough to wrap a counter of 24 bits that steps in every other cycle."""

_MOST_STEPS = 1 << 24
"""A wider counter is followed for only this many steps."""
_FIRST_STAGE, _LONGEST_ROUND = 64, 1 << 15
_STIRRING = 32
_TRIAL = 4096
"""For this many cycles more lanes run, even if no counter moves, since one may be slow to start."""
_TRIAL_LANES = 6
"""As a multiple of the fewest."""
_NARROW = 3
"""Up to this many lanes run on code of their own, which is quicker than the fewest vector lanes."""
_VECTOR_COST = 4
"""Of those fewest lanes, against one."""
_STEADY = {"reset": 0, "rest": 0, "floods": 0}
_FILLING = {Knob.BIT: (15 * ALWAYS // 16, ALWAYS // 2, ALWAYS // 16), Knob.HOLD: (0, 0, 0)}
"""Lanes in which values keep changing, and an enable of either level is mostly on."""

_Speeds = NDArray[np.float64]
"""In steps a cycle, with a sign, for each lane and each counter."""


class LongRuns:
    def __init__(self, record: Record, work: float) -> None:
        """`work` is for all runs together, in cycles of one lane."""
        self._record, self._lanes = record, record.lanes
        self._whole = work
        self._work, self._varied = work, work / 6
        """What is left, and how much of that may go to lanes other than the fastest."""
        bench = record.lanes.bench
        widths = Counter(point.counter for point in bench.points if isinstance(point, Carry))
        self._spans = np.array([2.0 ** widths[name] for name in bench.counters])
        self._followed = np.zeros(len(self._spans), np.bool_)
        """The counters that have had their long run."""

    def run_stirred(self) -> None:
        """If the long runs were cheap, makes them again after a few cycles of noise.

        The lanes that count fastest have often done nothing else since power-up, and so miss what
        a restart leaves behind.
        """
        spent = self._whole - self._work
        if self._followed.any() and spent < self._whole / 4:
            self._followed[:] = False
            self._work, self._varied = spent, min(self._whole / 6, spent / 4)
            self.run(0, stirred=True)

    def _stir(self, starts: list[Start]) -> list[Start]:
        odds = {Knob.BIT: ALWAYS // 2, Knob.HOLD: 0}
        even = {name: odds[knob] for name, knob in self._lanes.bench.knobs.items() if knob in odds}
        controls = self._lanes.setting(self._record.controls(len(starts)), even | _STEADY)
        return self._record.run(starts, controls, _STIRRING)[0].ends(range(len(starts)))

    def run(self, least: int, *, stirred: bool = False) -> bool:
        """Runs for `least` cycles even if no counter moves. Gives whether it found a new point."""
        record, few = self._record, self._lanes.few
        known = record.known.copy()
        trial = int(min(_TRIAL, self._varied / _VECTOR_COST / _TRIAL_LANES))
        starts, controls = record.draw(min(_TRIAL_LANES * few, record.most_lanes))
        starts = self._stir(starts) if stirred else starts
        self._lanes.setting(controls, _STEADY)
        speeds = np.zeros((len(starts), len(self._spans)))
        best, followed = np.zeros(len(self._spans)), self._followed.copy()
        elapsed, cycles = 0, min(_FIRST_STAGE, trial)
        while cycles > 1:
            starts, now = self._stage(starts, controls, cycles)
            elapsed += cycles
            # A first step may be that of a slow counter. After that, a jump is not a speed.
            steady = np.where(now * speeds > 0, np.minimum(abs(now), abs(speeds)), 0)
            best = np.maximum(best, steady.max(axis=0))
            pace = np.where((best == 0) & (speeds == 0), abs(now), steady)
            left = np.where(
                (4 * pace >= best) & ~self._followed, self._durations(pace, best) - elapsed, 0
            )
            pace, speeds = np.where(left > 0, pace, 0), now
            followed |= pace.any(axis=0) & (elapsed > 4 * _TRIAL)
            leaders = _leaders(pace)
            others = record.random.permutation(np.flatnonzero(pace.any(axis=1))).tolist()
            going = list(dict.fromkeys([*leaders, *others]))
            wanted = max(left.max(initial=0), max(trial, least) - elapsed)
            cycles = int(min(elapsed, wanted, LONGEST_RUN - elapsed))
            count = len(starts) if elapsed < trial else few
            if elapsed >= trial and cycles * _VECTOR_COST > self._varied:
                going = leaders[:_NARROW]
                count = len(going)
                cycles = int(min(cycles, left[going].max(initial=0), self._work / max(count, 1)))
            if elapsed > 4 * _TRIAL and (cycles <= 1 or len(going) < len(starts) // 2):
                record.keep(starts[:4])
            if cycles > 1:
                going = going[: max(count * 3 // 4, min(count, _NARROW))]
                parents, controls = self._next(going or list(range(count // 2)), controls, count)
                starts, speeds = [starts[n] for n in parents], speeds[parents]
        self._followed = followed
        return bool((record.known & ~known).any())

    def _durations(self, pace: _Speeds, best: _Speeds) -> _Speeds:
        """The cycles in which each lane would take each counter through its range."""
        with np.errstate(divide="ignore"):
            cycles = np.minimum(self._spans / pace, _MOST_STEPS / np.minimum(pace, 1))
        return np.where(pace > 0, np.where(best > 0, 17 / 16 * cycles + 256, np.inf), 0)

    def _stage(
        self, starts: list[Start], controls: Controls, cycles: int
    ) -> tuple[list[Start], _Speeds]:
        record, count = self._record, len(starts)
        moved = np.zeros((count, len(self._spans)))
        rounds = -(-cycles // _LONGEST_ROUND)
        for _ in range(rounds):
            known = record.known.copy()
            done, *outputs = record.run(starts, controls, cycles // rounds)
            first, last = (rows["counters"].view(np.int32) for rows in outputs)
            moved += (last - first)[:, : len(self._spans)]
            starts = done.ends(range(count))
            if (record.known & ~known).any():
                record.rooted |= known
                record.keep_rare(done)
        cost = cycles * (
            count if count < self._lanes.few else _VECTOR_COST * count / self._lanes.few
        )
        self._work, self._varied = self._work - cost, self._varied - cost
        return starts, moved / cycles

    def _next(self, going: list[int], old: Controls, count: int) -> tuple[list[int], Controls]:
        """For each lane of the next stage, the lane that it goes on from; and the controls."""
        random = self._record.random
        parents = np.resize(going, count)
        controls = old[parents]
        fresh = self._lanes.setting(self._record.controls(count), _STEADY)
        copies = np.arange(count) >= len(going)
        for name in self._lanes.bench.knobs:
            changes = copies & ((random.random(count) < 0.3) | (name == "key"))
            controls[name][changes] = fresh[name][changes]
        return parents.tolist(), controls


def fill_chains(record: Record, work: float) -> bool:
    """Runs until values have passed through every delay line. Gives whether the work allowed it.

    No counter shows how far they have come, so the length is read from the netlists.
    """
    lanes = record.lanes
    nodes, needed = lanes.bench.netlist.nodes, 3 * lanes.bench.pair.filling
    if needed < _FIRST_STAGE:
        return True
    delays = sum(node.op is ops.REG and nodes[node.args[0]].op is ops.REG for node in nodes)
    # A longer delay line runs as a circular buffer, and costs no more.
    allowed = work / (len(nodes) - delays + min(delays, LONG_FOR_A_CPU))
    count = lanes.few if needed * _VECTOR_COST * 8 < allowed else _NARROW
    cycles = int(min(needed, max(allowed / _NARROW, 2), LONGEST_RUN))
    controls = lanes.setting(record.controls(count), _STEADY)
    for name, knob in lanes.bench.knobs.items():
        if knob in _FILLING:
            controls[name][:_NARROW] = _FILLING[knob]
    record.run([record.power_up] * count, controls, cycles)
    return 2 * cycles >= needed


def _leaders(pace: _Speeds) -> list[int]:
    """A few lanes, among which is about the fastest for each counter that moves."""
    leads = (pace > 0) & (pace >= 0.95 * pace.max(axis=0))
    leaders = []
    while leads.any():
        leaders.append(int(leads.sum(axis=1).argmax()))
        leads &= ~leads[leaders[-1]]
    return leaders
