"""Cycles a second of `model(...)` against Verilator's native loop: one core, two, and one lane."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from itertools import groupby
from statistics import geometric_mean
from time import perf_counter, process_time

import numpy as np

from benchmarks.case import Case, Inputs
from benchmarks.cases import CASES
from benchmarks.report import Table, best_time, figure, ratio
from hwgen import Model
from hwgen.flows.model import Ports
from hwgen.flows.values import to_bytes

_PEER_ROWS = 1 << 17
"""Verilator's rate does not depend on the length of a run, so it gets only the first rows."""


def engine_rate(
    model: Model, inputs: Inputs, shape: tuple[int, ...], clock: Callable[[], float] = process_time
) -> float:
    """By default in CPU time, as Verilator's is."""
    return math.prod(shape) / best_time(lambda: model(shape[0], **inputs), clock=clock)


def peer_rate(
    case: Case, model: Model, inputs: Inputs, shape: tuple[int, ...], copies: int = 1
) -> float:
    """Verilator's rate on the same stimuli. Its outputs must be the model's."""
    ports, out = Ports(case.design), model(shape[0], **inputs)
    cycles = min(shape[0], _PEER_ROWS)
    part = np.s_[:cycles, : max(_PEER_ROWS // cycles, 1)]
    expected = [
        to_bytes(kind, out[name][part[: len(shape)]], name).reshape(cycles, -1, port.size)
        for (name, kind), port in zip(ports.outputs.items(), case.netlist.outputs)
    ]
    given = [rows[part] for rows in ports.rows(shape[0], inputs)[1]]
    return case.peer.run(given, expected, model.latency, copies)


def tables() -> Iterator[Table]:
    for group, cases in groupby(CASES, lambda case: case.group):
        columns = ["Design", "Rows", "Verilator", "hwgen", "Ratio", "On two cores", "Gain"]
        columns += ["Ratio on two"]
        if group != "Stateless":
            columns += ["One lane", "Ratio on one lane"]
        table = Table(f"{group} designs: millions of cycles a second", columns)
        for case in cases:
            one, two = (case.model(n) for n in (1, 2))
            shape, inputs = case.shape, case.inputs(case.shape)
            peer, peers = (peer_rate(case, m, inputs, shape, n) for n, m in ((1, one), (2, two)))
            rate = engine_rate(one, inputs, shape)
            alone, both = (engine_rate(m, inputs, shape, perf_counter) for m in (one, two))
            table.bars[case.name] = rate / peer
            cells = [case.name, " x ".join(f"{n:,}" for n in shape), figure(peer / 1e6)]
            cells += [figure(rate / 1e6), ratio(rate / peer)]
            cells += [figure(both / 1e6), ratio(both / alone), ratio(both / peers)]
            if group != "Stateless":
                shape, inputs = (_PEER_ROWS,), case.inputs((_PEER_ROWS,))
                peer, rate = peer_rate(case, one, inputs, shape), engine_rate(one, inputs, shape)
                cells += [figure(rate / 1e6), ratio(rate / peer)]
            table.add(*cells)
        table.add(
            "Geometric mean",
            "",
            "",
            "",
            ratio(geometric_mean(table.bars.values())),
            *[""] * len(columns[5:]),
        )
        yield table
