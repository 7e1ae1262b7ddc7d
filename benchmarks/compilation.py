"""The time from Python source to a first result, against Verilator's build and against size."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from statistics import geometric_mean
from typing import Any
from unittest.mock import patch

from benchmarks.case import Inputs
from benchmarks.cases import CASES
from benchmarks.designs import Mixed
from benchmarks.report import Table, figure, ratio
from benchmarks.verilator import OPTIMISED, QUICK, cpu_time
from hwgen import Model

_SHORT = 1000
_LONG = 1 << 17
"""Enough rows for a first run to wait for optimised code."""
_DESIGNS = ("3,000 mixed operations", "PicoRV32", "SERV", "VexRiscv")


def first_result(make: Any, cycles: int, inputs: Inputs) -> float:
    """CPU seconds, with nothing in the cache. Importing hwgen is not counted."""
    with tempfile.TemporaryDirectory() as cache, patch.dict(os.environ, HWGEN_CACHE=cache):
        start = cpu_time()
        Model(make(), engine="cpu", wide="words")(cycles, **inputs)
        return cpu_time() - start


def tables() -> Iterator[Table]:
    first_result(lambda: Mixed(operations=1), 1, {"a": 0, "b": 0})  # loads LLVM
    columns = ["Design", "Verilator, `-O0`", f"{_SHORT:,} cycles", "Ratio"]
    columns += ["Verilator, `-O3`", "Optimised", "Ratio"]
    table, measured = Table("CPU seconds from source to the first result", columns), []
    for case in (case for case in CASES if case.name in _DESIGNS):
        lanes = case.shape[1:]
        shapes = [(_SHORT,), (_LONG // (lanes[0] if lanes else 1), *lanes)]
        pairs = [
            (
                case.peer.build_seconds(options),
                first_result(case.make, shape[0], case.inputs(shape)),
            )
            for options, shape in zip((QUICK, OPTIMISED), shapes)
        ]
        table.add(case.name, *(c for a, b in pairs for c in (figure(a), figure(b), ratio(a / b))))
        measured.append([a / b for a, b in pairs])
    for name, summary in (("Geometric mean", geometric_mean), ("Worst", min)):
        table.add(f"**{name}**", *(c for r in zip(*measured) for c in ("", "", ratio(summary(r)))))
    yield table

    table = Table("Seconds to optimised code, by size", ["Mixed operations", "Seconds", "Growth"])
    before = None
    for count in (1000, 10_000, 100_000):
        seconds = first_result(lambda n=count: Mixed(operations=n), _LONG, {"a": 1, "b": 2})
        table.add(f"{count:,}", figure(seconds), ratio(seconds / before) if before else "")
        before = seconds
    yield table
