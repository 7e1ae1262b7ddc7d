"""Adders in ConstMatMul's shift_add, counted in the compiled netlist, against da4ml's solver."""

from __future__ import annotations

import time
from collections.abc import Iterator
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchmarks.report import Table, figure, ratio
from hwgen import SInt, use
from hwgen.compiler import compile_design
from hwgen.ir import Netlist, ops
from hwgen.lib import ConstMatMul

MATRICES = {8: 40, 16: 10, 32: 3}
"""How many random int8 matrices of each size."""


class Result(NamedTuple):
    adders: float
    depth: float
    seconds: float


def adders_and_depth(netlist: Netlist) -> tuple[int, int]:
    """Additions, subtractions and negations: in all, and on the longest path."""
    depths: list[int] = []
    count = 0
    for node in netlist.nodes:
        assert node.op is not ops.MUL, "it has a multiplier"
        adds = node.op in (ops.ADD, ops.SUB)
        count += adds
        depths.append(max((depths[arg] for arg in node.args), default=0) + adds)
    return count, max(depths)


def ours(matrix: NDArray[Any]) -> Result:
    """The time is for all from the matrix to the optimised netlist."""
    start = time.perf_counter()
    netlist = compile_design(use(ConstMatMul(matrix=matrix, type=SInt(8)), "shift_add"))
    seconds = time.perf_counter() - start
    return Result(*adders_and_depth(netlist), seconds)


def peer(matrix: NDArray[Any]) -> Result:
    """With its defaults, da4ml's cost is its adders, without negations, and its latency depth."""
    from da4ml.cmvm import solve

    kernel = np.ascontiguousarray(matrix.T, np.float32)
    start = time.perf_counter()
    solution = solve(kernel)
    seconds = time.perf_counter() - start
    return Result(solution.cost, max(solution.latency), seconds)


def tables() -> Iterator[Table]:
    columns = ["Size", "Matrices", "Adders", "da4ml", "Worst difference", "Depth", "da4ml"]
    table = Table("Random int8 matrices: means", [*columns, "Seconds", "Time over da4ml's"])
    for solver in (ours, peer):
        solver(np.array([[3, 5], [7, 11]]))  # loads its code
    for size, count in MATRICES.items():
        matrices = np.random.default_rng(size).integers(-128, 128, (count, size, size))
        pairs = [(ours(matrix), peer(matrix)) for matrix in matrices]
        mine, theirs = (Result(*map(fmean, zip(*results))) for results in zip(*pairs))
        table.add(
            f"{size}x{size}",
            str(count),
            *(f"{result.adders:,.1f}" for result in (mine, theirs)),
            f"{max(a.adders - b.adders for a, b in pairs):+.0f}",
            *(f"{result.depth:.1f}" for result in (mine, theirs)),
            figure(mine.seconds),
            ratio(mine.seconds / theirs.seconds),
        )
    yield table
