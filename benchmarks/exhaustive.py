"""The rate and the peak memory of an exhaustive check, as its space grows."""

from __future__ import annotations

import multiprocessing
import re
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.designs import Average
from benchmarks.report import Table, figure
from hwgen import check


def measure(bits: int) -> tuple[float, int]:
    """The seconds that it takes, and the process's most memory in KiB."""
    start = time.perf_counter()
    checked = check(Average(width=bits // 2), exhaustive=True, engine="cpu")
    seconds = time.perf_counter() - start
    if checked.vectors != 1 << bits:
        raise AssertionError(f"only {checked.vectors} vectors were compared")
    return seconds, int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def tables() -> Iterator[Table]:
    columns = ["Input bits", "Seconds", "Millions of vectors a second", "Peak MiB"]
    table = Table("An exhaustive check of a carry-free average, on all cores", columns)
    for bits in (20, 28, 32):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            seconds, peak = fresh.submit(measure, bits).result()
        table.add(str(bits), figure(seconds), figure(2**bits / seconds / 1e6), figure(peak / 1024))
    yield table
