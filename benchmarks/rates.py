"""Cycles a CPU second of `model(...)` against Verilator's native loop, on one core."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from itertools import groupby
from statistics import geometric_mean
from time import process_time

import numpy as np

from benchmarks.case import Case, Inputs
from benchmarks.cases import CASES
from benchmarks.report import Table, best_time, figure, ratio
from benchmarks.verilator import Loaded
from hwgen import Model
from hwgen.running.ports import Ports
from hwgen.running.values import to_bytes

_PEER_ROWS = 1 << 17
"""Verilator's rate does not depend on the length of a run, so it gets only the first rows."""
_ROUNDS = 6


def peer_rows(case: Case) -> int:
    """Fewer for a large design, whose own run is short."""
    return min(_PEER_ROWS, math.prod(case.shape) // (16 if len(case.shape) > 1 else 4))


def engine_rate(model: Model, inputs: Inputs, shape: tuple[int, ...]) -> float:
    """In CPU time, as Verilator's is."""
    seconds = best_time(lambda: model(shape[0], **inputs), 0.05, 2, process_time)
    return math.prod(shape) / seconds


def loaded_peer(
    case: Case, model: Model, inputs: Inputs, shape: tuple[int, ...]
) -> AbstractContextManager[Loaded]:
    """Verilator on the same stimuli. Its outputs must be the model's."""
    ports, out = Ports(case.design, words=True), model(shape[0], **inputs)
    cycles = min(shape[0], peer_rows(case))
    part = np.s_[:cycles, : peer_rows(case) // cycles]
    expected = [
        to_bytes(kind, out[name][part[: len(shape)]], name, words=True).reshape(
            cycles, -1, port.size
        )
        for (name, kind), port in zip(ports.outputs.items(), case.netlist.outputs)
    ]
    given = [rows[part] for rows in ports.rows(shape[0], inputs)[1]]
    return case.peer.loaded(given, expected, model.latency)


def peer_rate(case: Case, model: Model, inputs: Inputs, shape: tuple[int, ...]) -> float:
    with loaded_peer(case, model, inputs, shape) as peer:
        return peer.rate()


def best_of(*measures: Callable[[], float]) -> list[float]:
    """Each one's best rate. They take turns, so that a busy spell on the machine favours none."""
    rounds = [[measure() for measure in measures] for _ in range(_ROUNDS)]
    return [max(rates) for rates in zip(*rounds)]


def _copier(size: int) -> Callable[[], float]:
    """Measures the copies a second that read and write `size` bytes in all."""
    source = np.ones(size // 2, np.uint8)
    to = source.copy()
    return lambda: 1 / best_time(lambda: np.copyto(to, source), 0.02, 2, process_time)


def _rates(case: Case, shape: tuple[int, ...], *others: Callable[[], float]) -> list[float]:
    """Verilator's, hwgen's, and any others'."""
    model, inputs = case.model(1), case.inputs(shape)
    with loaded_peer(case, model, inputs, shape) as peer:
        return best_of(lambda: peer.rate(2), lambda: engine_rate(model, inputs, shape), *others)


def _stateless(case: Case) -> tuple[list[float], list[str]]:
    """The ratio to Verilator, and the table's cells."""
    (rows,), netlist = case.shape, case.netlist
    size = rows * sum(port.size for port in netlist.inputs + netlist.outputs)
    peer, rate, copies = _rates(case, case.shape, _copier(size))
    cells = [figure(peer / 1e6), figure(rate / 1e6), ratio(rate / peer)]
    return [rate / peer], [*cells, f"{rate / (copies * rows):.0%}"]


def _clocked(case: Case) -> tuple[list[float], list[str]]:
    """Likewise, with many lanes and then with one."""
    peers, rates = zip(*[_rates(case, shape) for shape in (case.shape, (peer_rows(case),))])
    peer = max(peers)  # Short lanes would charge Verilator for its start, which may be long.
    cells = [[figure(peer / 1e6), figure(rate / 1e6), ratio(rate / peer)] for rate in rates]
    return [rate / peer for rate in rates], cells[0] + cells[1][1:]


def _table(group: str, cases: list[Case]) -> Table:
    clocked = len(cases[0].shape) > 1
    last = ["hwgen on one lane", "Ratio"] if clocked else ["Of a copy's rate"]
    columns = ["Design", "Rows", "Verilator", "hwgen", "Ratio", *last]
    table, measured = Table(f"{group} designs: millions of cycles a second", columns), []
    for case in cases:
        ratios, cells = (_clocked if clocked else _stateless)(case)
        table.add(case.name, " x ".join(f"{n:,}" for n in case.shape), *cells)
        measured.append(ratios)
    for name, summary in (("Geometric mean", geometric_mean), ("Worst", min)):
        cells = [cell for ratios in zip(*measured) for cell in ("", ratio(summary(ratios)))]
        table.add(f"**{name}**", "", "", *cells, *[""] * (not clocked))
    return table


def tables() -> Iterator[Table]:
    for group, cases in groupby(CASES, lambda case: case.group):
        yield _table(group, list(cases))
