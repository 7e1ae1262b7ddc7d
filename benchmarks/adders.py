"""Adders in ConstMatMul's shift_add, counted in the compiled netlist, against two solvers."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchmarks.report import Table, figure
from hwgen import SInt, use
from hwgen.compiler import compile_design
from hwgen.ir import Netlist, ops
from hwgen.lib import ConstMatMul

MATRICES = {8: 40, 16: 10, 32: 3}
"""How many random int8 matrices of each size."""
_INPUT, _ADDERS = -1, (0, 1)
"""The peers' opcodes."""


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
    start = time.process_time()
    netlist = compile_design(use(ConstMatMul(matrix=matrix, type=SInt(8)), "shift_add"))
    seconds = time.process_time() - start
    return Result(*adders_and_depth(netlist), seconds)


def peer(solve: Callable[[NDArray[Any]], Sequence[Any]], matrix: NDArray[Any]) -> Result:
    """`solve` gives stages, each feeding the next. Their negations are not counted."""
    kernel = np.ascontiguousarray(matrix.T, np.float32)
    start = time.process_time()
    stages = solve(kernel)
    seconds = time.process_time() - start
    if not np.array_equal(np.linalg.multi_dot([stage.kernel for stage in stages]), kernel):
        raise AssertionError("a peer's graph is of another matrix")
    count, given = 0, [0] * len(kernel)
    for stage in stages:
        depths: list[int] = []
        for op in stage.ops:
            assert op.opcode in (_INPUT, *_ADDERS)
            # da4ml's operands are `id0` and `id1`. alkaid's are `addr`, or for an input, `data`.
            args = (op.id0, op.id1) if hasattr(op, "id0") else op.addr or op.data
            adds = op.opcode != _INPUT
            count += adds
            depths.append(1 + max(depths[k] for k in args) if adds else given[args[0]])
        given = [depths[k] if k >= 0 else 0 for k in stage.out_idxs]
    return Result(count, max(given), seconds)


def tables() -> Iterator[Table]:
    from alkaid.cmvm import cmvm_solve
    from da4ml.cmvm import solve

    solvers = {
        "hwgen": ours,
        "da4ml": partial(peer, lambda kernel: solve(kernel).solutions),
        "alkaid": partial(peer, cmvm_solve),
    }
    columns = ["Size", "Solver", "Adders", "hwgen's worst difference", "Depth", "CPU seconds"]
    table = Table("Random int8 matrices: means", columns)
    for solver in solvers.values():
        solver(np.array([[3, 5], [7, 11]]))  # loads its code
    for size, count in MATRICES.items():
        matrices = np.random.default_rng(size).integers(-128, 128, (count, size, size))
        results = {name: list(map(solver, matrices)) for name, solver in solvers.items()}
        for name, each in results.items():
            adders, depth, seconds = map(fmean, zip(*each))
            worst = max(a.adders - b.adders for a, b in zip(results["hwgen"], each))
            cells = f"{adders:,.1f}", f"{worst:+}" * (name != "hwgen"), f"{depth:.1f}"
            table.add(f"{size}x{size}", name, *cells, figure(seconds))
    yield table
