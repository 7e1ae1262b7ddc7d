"""Running the Verilog on the stimuli that a search found worth running."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from hwgen.checking.bench.pair import Pair, Trace
from hwgen.checking.comparing import nothing_compared
from hwgen.checking.lanes import History
from hwgen.checking.observing import Judge, Vectors, counting_rows
from hwgen.checking.search import Search
from hwgen.errors import Mismatch
from hwgen.ir import Netlist
from hwgen.ir.rows import Rows
from hwgen.running.ports import Ports
from hwgen.simulators import SimulatorProgram

_MOST_LANES = 32
"""A simulator pays for each clocked lane, so more vectors make the lanes longer."""
_LONG_RUNS, _LONGEST = 4, 8
"""How many kept runs that are too long for a lane are added, and in vectors, the longest."""


def worth_running(search: Search, hardware: Netlist, vectors: int) -> Iterator[Vectors]:
    """That many rows: those that reached rare points, and random ones. Then a few long runs."""
    pair = search.pair
    kept = [start.history for start in search.record.kept[::-1] if start.history]
    # A lane must be long enough for many transfers to pass through the deepest pipeline.
    depth = max(module.latency for module in hardware.modules()) * bool(hardware.streams)
    span = max(256, 32 * pair.interval + 4 * depth)
    if span > 256:
        vectors = max(vectors * min(pair.interval, 8), 2 * span)
    lanes = min(max(vectors // span, 2), _MOST_LANES) if pair.clocked else search.lanes.few
    cycles = -(-vectors // lanes) + 4 * hardware.latency + 1
    short = [history for history in kept if history.age < cycles] if pair.clocked else []
    histories = _ends(short)[: lanes // 2]
    histories += search.random_histories(lanes - len(histories), cycles)
    special = [] if pair.clocked else [trace[-1:] for trace in _played(search, kept)]
    for _ in range(6):  # preconditions and resets take an unknown share of the rows
        traces = _played(search, histories, cycles)
        if not pair.clocked:
            traces = [np.concatenate([*special, *traces])[:vectors]]
        rows = _side_by_side(pair, traces)
        counts = counting_rows(hardware, pair.split(rows)[1])
        if counts.sum() >= vectors + pair.clocked * lanes * hardware.latency:
            break
        cycles += cycles // 4 + 1 if counts.sum() > vectors // 2 else cycles
    if not counts.any():
        raise nothing_compared(pair.ports.name)
    yield Vectors(*pair.split(_cut(pair, hardware, rows, vectors)))
    long = [h for h in kept if cycles <= h.age <= _LONGEST * vectors] if pair.clocked else []
    if long := _ends(long)[:_LONG_RUNS]:
        yield Vectors(*pair.split(_side_by_side(pair, _played(search, long))))


def _ends(histories: Sequence[History]) -> list[History]:
    """Those that are not merely the start of another."""
    longest: dict[tuple[int, bytes], History] = {}
    for history in histories:
        key = id(history.before), history.controls.tobytes()
        if history.script is not None:
            key = id(history.script.base), b""
        if key not in longest or longest[key].age < history.age:
            longest[key] = history
    return list(longest.values())


def _played(search: Search, histories: Sequence[History], cycles: int | None = None) -> list[Trace]:
    """The rows of each history, or of that many cycles, less those that break a precondition."""
    if not histories:
        return []
    ends = [cycles or history.age for history in histories]
    # Fewer lanes would need other code.
    padded = [*histories, *[histories[0]] * (search.lanes.few - len(histories))]
    pieces = [(out["row"], out["advance"]) for out in search.recorder.play(padded, max(ends))]
    rows, advance = (np.concatenate(column) for column in zip(*pieces))
    return [rows[:end, n][advance[:end, n, 0] != 0] for n, end in enumerate(ends)]


def _side_by_side(pair: Pair, traces: Sequence[Trace]) -> Rows:
    """Each as a lane. Those that are shorter end in reset."""
    rows = np.zeros((max(map(len, traces)), len(traces), pair.row.size), np.uint8)
    rows[..., pair.reset_column] = 1
    for lane, trace in enumerate(traces):
        rows[: len(trace), lane] = trace
    return rows


def _cut(pair: Pair, hardware: Netlist, rows: Rows, vectors: int) -> Rows:
    """With just enough rows for that many to count."""
    counts = counting_rows(hardware, pair.split(rows)[1])
    return rows[: int(np.searchsorted(np.cumsum(counts.sum(axis=1)), vectors)) + 1]


def vectors_of(mismatch: Mismatch, ports: Ports) -> Vectors:
    """A mismatch's trace."""
    _, inputs, reset = ports.rows(None, mismatch.trace)
    return Vectors(inputs, reset)


def simulate(
    program: SimulatorProgram, judge: Judge, vectors: Vectors, seed: int | None, waves: Path | None
) -> int:
    """Gives the rows compared, or raises. `waves` gets the lane that fails, or else the first."""
    cycles, lanes = vectors.shape
    seen = program.observe(cycles, lanes, vectors.inputs, vectors.reset)
    compared, mismatch, lane = judge.verdict(vectors, seen, seed)
    if waves:
        program.record(waves, cycles, lane, vectors.inputs, vectors.reset)
    if mismatch:
        raise mismatch
    return compared
