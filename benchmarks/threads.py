"""What a second core gains hwgen and Verilator, in wall time, which needs a quiet machine."""

from __future__ import annotations

import math
from collections.abc import Iterator
from statistics import geometric_mean, median
from timeit import timeit

from benchmarks.case import Case
from benchmarks.cases import CASES
from benchmarks.rates import loaded_peer, peer_rows
from benchmarks.report import Table, ratio
from hwgen import Model

_PAIRS, _PEER_PAIRS = 9, 3
_PEER_SECONDS = 0.04
"""Long enough that the two processes' different starts hardly count."""


def _gains(case: Case) -> tuple[float, float]:
    """hwgen's and Verilator's. Each ratio is of two runs in a row, which meet the same machine."""
    shape = (case.shape[0] // 4, *case.shape[1:])
    one, two, inputs = case.model(1), case.model(2), case.inputs(shape)

    def seconds(model: Model) -> float:
        return timeit(lambda: model(shape[0], **inputs), number=1)

    seconds(two)  # which compiles
    with loaded_peer(case, one, inputs, shape) as peer:
        repeats = math.ceil(_PEER_SECONDS * peer.rate(1) / peer_rows(case))
        theirs = [
            peer.wall_rate(2, repeats) / peer.wall_rate(1, repeats) for _ in range(_PEER_PAIRS)
        ]
    return median(seconds(one) / seconds(two) for _ in range(_PAIRS)), median(theirs)


def tables() -> Iterator[Table]:
    """Imported designs are left out, as they take long to compile."""
    table = Table("Two cores against one", ["Design", "hwgen's threads", "Verilator's processes"])
    gains = {case.name: _gains(case) for case in CASES if case.group != "Imported"}
    for name, pair in gains.items():
        table.add(name, *map(ratio, pair))
    for name, summary in (("Geometric mean", geometric_mean), ("Worst", min)):
        table.add(f"**{name}**", *(ratio(summary(side)) for side in zip(*gains.values())))
    yield table
