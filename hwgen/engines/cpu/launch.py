"""Running a job on several threads, in a way that Ctrl-C can stop."""

from __future__ import annotations

import threading
from collections.abc import Sequence

import numpy as np

from hwgen.engines.cpu import arrays
from hwgen.engines.cpu.abi import Job, PortRows
from hwgen.engines.cpu.kernel import Kernel
from hwgen.engines.cpu.layout import CACHE_LINE
from hwgen.engines.cpu.segments import GROUP
from hwgen.engines.program import Failure
from hwgen.ir.rows import Rows

# Work is counted in words of a circuit times lanes times cycles. A vector core does about 10^10
# of those a second.
_WORTH_A_THREAD = 3_000_000
_GRAIN = 1_000_000
_SURELY_BRIEF = 200_000_000


def tile_lanes(kernel: Kernel, lanes: int, threads: int) -> int:
    """Full tiles, unless that would leave threads with none."""
    if lanes >= kernel.tile * threads:
        return kernel.tile
    return min(-(-lanes // (threads * GROUP)) * GROUP or GROUP, kernel.tile)


def port_rows(rows: Rows | None) -> PortRows:
    """An axis of length 1 is the same throughout."""
    if rows is None:
        return PortRows()
    strides = [stride if length > 1 else 0 for stride, length in zip(rows.strides, rows.shape)]
    return PortRows(rows.ctypes.data, *strides[:2])


def launch(kernel: Kernel, job: Job, ports: Sequence[Rows | None], threads: int) -> list[Failure]:
    """Fills in the job's ports and grain, and runs it."""
    circuit, entry = kernel.circuit, kernel.entry
    job.ports = (PortRows * len(ports))(*map(port_rows, ports))
    tiles = -(-job.lanes // job.tile_lanes)
    each = (len(circuit.words) + 10) * (job.stop - job.start) * max(job.tile_lanes, GROUP)
    each += kernel.state_size * (job.start == 0)
    # The time that a call takes is unknown, so assume the worst.
    calls = bool(kernel.callees)
    job.grain = job.tile_lanes * (max(min(_GRAIN // each, tiles // (8 * threads)), 1))
    work = each * tiles * (100 if calls else 1)
    threads = max(min(threads, tiles, work // _WORTH_A_THREAD), 1)
    spaces = arrays.empty((threads, kernel.workspace_size), "the design's working memory")
    tallies = np.zeros((threads, 3 * len(circuit.requirements) + CACHE_LINE // 4), np.int64)

    def run(k: int, _: object = ports) -> None:
        # A thread holds the ports, since after Ctrl-C it may outlive this call by a cycle.
        entry(job, spaces[k].ctypes.data, tallies[k].ctypes.data)

    # Python handles Ctrl-C only on its main thread and between calls, so that thread takes
    # no part in a long job.
    own = int(work < (_WORTH_A_THREAD if calls else _SURELY_BRIEF))
    started = []
    try:
        for k in range(own, threads):
            thread = threading.Thread(target=run, args=(k,), name="hwgen", daemon=True)
            started.append(thread)
            thread.start()
        if own:
            run(0)
        for thread in started:
            thread.join()
    except BaseException:
        job.cancelled = 1
        raise
    failures = []
    for number, node in enumerate(circuit.requirements):
        seen = [row for row in tallies[:, 3 * number : 3 * number + 3].tolist() if row[0]]
        if seen:
            cycle, lane = min((cycle, lane % 2**64) for _, cycle, lane in seen)
            failures.append(Failure(node, cycle, lane, sum(row[0] for row in seen)))
    return failures
