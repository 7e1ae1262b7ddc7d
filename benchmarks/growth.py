"""The CPU engine's time and memory to compile imported processors, against their size."""

from __future__ import annotations

import os
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from benchmarks.report import Table, figure, megabytes
from hwgen.engines.cpu import CpuProgram
from hwgen.ir import Netlist
from hwgen.running import engines

_DESIGNS = ("PicoRV32", "VexRiscv", "CV32E40P", "CVA6")


def _compile(netlist: Netlist, lanes: int) -> tuple[float, float]:
    """The CPU seconds and the megabytes that it adds to a new process, with an empty cache."""
    with tempfile.TemporaryDirectory() as cache:
        os.environ["HWGEN_CACHE"] = cache
        CpuProgram(Netlist("Empty", (), (), (), ())).start(1)  # loads LLVM
        memory, start = megabytes("VmRSS"), time.process_time()
        CpuProgram(netlist).start(lanes)
        return time.process_time() - start, megabytes("VmHWM") - memory


def tables() -> Iterator[Table]:
    from benchmarks.cases import CASES  # which the new processes have no use for

    columns = ["Design", "Operations", "Many lanes: ms", "KB", "One lane: ms", "KB"]
    table = Table("CPU time and memory to compile, for each operation", columns)
    for case in (case for case in CASES if case.name in _DESIGNS):
        netlist = engines.flat(case.netlist)
        with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
            costs = [cost for pair in pool.map(_compile, [netlist] * 2, (256, 1)) for cost in pair]
        size = len(netlist.nodes)
        table.add(case.name, f"{size:,}", *(figure(1000 * cost / size) for cost in costs))
    yield table
