"""What a second core gains hwgen and Verilator, in wall time, which needs a quiet machine."""

from __future__ import annotations

import math
from collections.abc import Iterator
from statistics import geometric_mean
from timeit import timeit

import numpy as np
from numpy.typing import NDArray

from benchmarks.case import Case
from benchmarks.cases import CASES
from benchmarks.rates import loaded_peer, peer_rows
from benchmarks.report import Table, ratio
from hwgen import Model

_PASSES, _PAIRS = 3, 4
"""A virtual machine may have less than two whole cores for seconds on end."""
_PEER_SECONDS = 0.04
"""Long enough that the two processes' different starts hardly count."""


def _rates(case: Case) -> NDArray[np.float64]:
    """The best of hwgen and then of Verilator, each on one core and on two."""
    models, inputs = (case.model(1), case.model(2)), case.inputs(case.shape)

    def rate(model: Model) -> float:
        return 1 / timeit(lambda: model(case.shape[0], **inputs), number=1)

    ours = [[rate(model) for model in models] for _ in range(_PAIRS)]
    with loaded_peer(case, models[0], inputs, case.shape) as peer:
        repeats = math.ceil(_PEER_SECONDS * peer.rate(1) / peer_rows(case))
        theirs = [[peer.wall_rate(n, repeats) for n in (1, 2)] for _ in range(_PAIRS)]
    return np.max([ours, theirs], axis=1)  # type: ignore[no-any-return]


def tables() -> Iterator[Table]:
    """Imported designs are left out, as they take long to compile."""
    table = Table("Two cores against one", ["Design", "hwgen's threads", "Verilator's processes"])
    cases = [case for case in CASES if case.group != "Imported"]
    best = np.max([[_rates(case) for case in cases] for _ in range(_PASSES)], axis=0)
    gains = {case.name: rates[:, 1] / rates[:, 0] for case, rates in zip(cases, best)}
    for name, pair in gains.items():
        table.add(name, *map(ratio, pair))
    for name, summary in (("Geometric mean", geometric_mean), ("Worst", min)):
        table.add(f"**{name}**", *(ratio(summary(side)) for side in zip(*gains.values())))
    yield table
