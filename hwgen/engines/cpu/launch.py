"""Running a job on several threads, in a way that Ctrl-C can stop."""

from __future__ import annotations

import threading
import time
from collections.abc import Sequence

import numpy as np

from hwgen.engines.cpu import arrays
from hwgen.engines.cpu.abi import Job, PortRows
from hwgen.engines.cpu.kernel import Kernel
from hwgen.engines.cpu.layout import CACHE_LINE, GROUP
from hwgen.engines.program import Failure
from hwgen.ir.rows import Rows

_WORTH_STREAMING = 16 << 20
"""From this many bytes, outputs would leave the caches before anything read them."""
# In seconds.
_WORTH_A_THREAD = 300e-6
_GRAIN = 100e-6
_BRIEF = 0.02
_WORD = 1e-10
"""About how long a word of a circuit takes for each lane."""


def tile_lanes(kernel: Kernel, lanes: int, threads: int) -> int:
    """As many as give each thread the same number of tiles."""
    tiles = -(-lanes // (kernel.tile * threads)) * threads
    return min(-(-lanes // (tiles * GROUP)) * GROUP, kernel.tile) if lanes else kernel.tile


def _port_rows(rows: Rows | None, first_row: int) -> PortRows:
    if rows is None:
        return PortRows()
    cycles, lanes, _ = rows.shape
    cycle, lane = rows.strides[0] * (cycles > 1), rows.strides[1] * (lanes > 1)
    return PortRows(arrays.address(rows) - first_row * cycle, cycle, lane)


def launch(
    kernel: Kernel,
    job: Job,
    ports: Sequence[Rows | None],
    threads: int,
    cancel: threading.Event | None = None,
) -> list[Failure]:
    """Fills in the job's ports and grain, and runs it. Row 0 of each port is its first cycle's."""
    circuit, entry = kernel.circuit, kernel.entry
    job.ports = (PortRows * len(ports))(*[_port_rows(rows, job.start) for rows in ports])
    tiles, cycles = -(-job.lanes // job.tile_lanes), job.stop - job.start
    job.streamed = cycles * job.lanes * kernel.output_size >= _WORTH_STREAMING
    work = (len(circuit.words) + 10) * cycles * max(job.tile_lanes, GROUP)
    each = _WORD * (work + kernel.state_size * (job.start == 0))
    job.grain = job.tile_lanes * max(min(int(_GRAIN / each), tiles // (8 * threads)), 1)
    # Only a run shows how long a call takes.
    seconds = kernel.pace * cycles * job.lanes if kernel.callees else each * tiles
    threads = max(int(min(threads, tiles, seconds / _WORTH_A_THREAD)), 1)
    size = kernel.workspace_size
    spaces = arrays.empty((threads, size), "the design's working memory")
    tallies = np.zeros((threads, 3 * len(circuit.requirements) + CACHE_LINE // 4), np.int64)

    def run(k: int, _: object = ports) -> None:
        # A thread holds the ports, since after Ctrl-C it may outlive this call by a cycle.
        entry(
            job, arrays.address(spaces) + k * size, arrays.address(tallies) + k * tallies.strides[0]
        )

    # Python handles Ctrl-C only between calls, so this thread takes no part in a long job.
    own = int(seconds < _BRIEF)
    others = [threading.Thread(target=run, args=(k,), daemon=True) for k in range(own, threads)]
    began = time.perf_counter()
    try:
        for thread in others:
            thread.start()
        if own:
            run(0)
        for thread in others:
            while thread.is_alive():
                thread.join(_BRIEF)
                if cancel and cancel.is_set():
                    raise KeyboardInterrupt
    except BaseException:
        job.cancelled = 1
        raise
    kernel.pace = (time.perf_counter() - began) * threads / (cycles * job.lanes)
    failures = []
    for number, node in enumerate(circuit.requirements):
        seen = [row for row in tallies[:, 3 * number : 3 * number + 3].tolist() if row[0]]
        if seen:
            cycle, lane = min((cycle, lane % 2**64) for _, cycle, lane in seen)
            failures.append(Failure(node, cycle, lane, sum(row[0] for row in seen)))
    return failures
