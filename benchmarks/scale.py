"""Poly's `y` by every other means, from Amaranth's simulator up to a copy of memory."""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce
from time import process_time
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.designs import COEFFICIENTS, PolyValue
from benchmarks.report import Table, best_time, figure, ratio
from hwgen import Model

_ROWS = 1 << 24
_SLOW_ROWS = 5000
Words = NDArray[np.uint32]


def with_numpy(x: Words) -> Words:
    """By Horner's rule, in place, and in pieces that stay in the cache."""
    y = np.full_like(x, COEFFICIENTS[-1])
    for xs, ys in zip(x.reshape(-1, 1 << 15), y.reshape(-1, 1 << 15)):
        for coefficient in COEFFICIENTS[-2::-1]:
            ys *= xs
            ys += coefficient
    return y


def with_amaranth(xs: Words) -> list[int]:
    from amaranth import Module, Signal
    from amaranth.sim import Simulator

    m, x, y, ys = Module(), Signal(32), Signal(32), []
    m.d.comb += y.eq(reduce(lambda total, c: (total * x + c)[:32], reversed(COEFFICIENTS)))

    async def bench(context: Any) -> None:
        for value in xs.tolist():
            context.set(x, value)
            ys.append(context.get(y))

    simulator = Simulator(m)
    simulator.add_testbench(bench)
    simulator.run()
    return ys


def tables() -> Iterator[Table]:
    x = np.random.default_rng(0).integers(1 << 32, size=_ROWS, dtype=np.uint32)
    cpu, python = (Model(PolyValue(), engine=name, threads=1) for name in ("cpu", "python"))
    expected, copy = with_numpy(x), x.copy()
    ways = {
        "A copy into memory that is already in use": (lambda: np.copyto(copy, x), _ROWS),
        "hwgen's `cpu` engine": (lambda: cpu(x=x).y, _ROWS),
        "NumPy": (lambda: with_numpy(x), _ROWS),
        "Amaranth's simulator": (lambda: with_amaranth(x[:_SLOW_ROWS]), _SLOW_ROWS),
        "hwgen's `python` engine": (lambda: python(x=x[:_SLOW_ROWS]).y, _SLOW_ROWS),
    }
    for name, (run, rows) in list(ways.items())[1:]:
        if not np.array_equal(run(), expected[:rows]):
            raise AssertionError(f"{name} is wrong")
    rates = {name: rows / best_time(run, clock=process_time) for name, (run, rows) in ways.items()}
    table = Table("Poly's `y` on one core", ["How", "Millions of rows a second", "Against a copy"])
    for name, rate in rates.items():
        table.add(name, figure(rate / 1e6), ratio(rate / next(iter(rates.values()))))
    yield table
