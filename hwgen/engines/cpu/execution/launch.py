"""Running a job on several threads, in a way that Ctrl-C can stop."""

from __future__ import annotations

import _thread
import ctypes
import math
import os
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from hwgen.engines import arrays
from hwgen.engines.arrays import CACHE_LINE
from hwgen.engines.cpu.abi import Job, PortRows
from hwgen.engines.cpu.kernel import Kernel
from hwgen.engines.cpu.scheduling.layout import GROUP
from hwgen.engines.program import Failure
from hwgen.ir import Node
from hwgen.ir.rows import Rows

_WORTH_STREAMING = 16 << 20
"""Outputs of this many bytes bypass the caches, since they would be evicted before any use."""
_APART = 512
"""Threads work at least this many lanes apart, or each would prefetch the other's cache lines."""
# In seconds.
_WORTH_A_THREAD = 150e-6
_GRAIN = 100e-6
BRIEF = 0.05
_WORD = 1e-10
"""About how long a word of a circuit takes for each lane."""
_current_core = ctypes.PyDLL(None).sched_getcpu


def tile_lanes(kernel: Kernel, lanes: int, threads: int) -> int:
    """The lanes in a tile, chosen so that each thread gets the same number of tiles."""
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
    large = cycles * job.lanes * kernel.output_size >= _WORTH_STREAMING
    job.streamed = large and kernel.processor.streams_well
    work = (len(circuit.words) + 10) * cycles * max(job.tile_lanes, GROUP)
    each = _WORD * (work + kernel.state_size * (job.start == 0))
    apart = min(_APART // job.tile_lanes, tiles // threads)
    job.grain = job.tile_lanes * max(min(int(_GRAIN / each), tiles // (8 * threads)), apart, 1)
    # Prefer the pace that the last run measured. The guess is too high for most circuits, and
    # cannot include the time that C calls take.
    rows = cycles * max(job.lanes, min(kernel.tile, GROUP))
    seconds = min(kernel.pace * rows, math.inf if kernel.callees else each * tiles)
    threads = max(int(min(threads, tiles, seconds / _WORTH_A_THREAD)), 1)
    # Each thread has its working memory, and then its failure counts in separate cache lines.
    size, counts = kernel.workspace_size, 3 * len(circuit.requirements)
    room = size + -(-8 * counts // CACHE_LINE) * CACHE_LINE
    spaces = arrays.empty((threads, room), "the design's working memory")
    spaces[:, size:], first = 0, arrays.address(spaces)

    def run(k: int, _: object = (ports, spaces)) -> None:
        # The default argument keeps the memory alive: after Ctrl-C, a thread may run for another
        # cycle.
        entry(job, first + k * room, first + k * room + size)

    began = time.perf_counter()
    try:
        # Python cannot handle Ctrl-C during a kernel, so in a long job this thread only waits.
        _run_together(run, threads, seconds < BRIEF, cancel)
    except BaseException:
        job.cancelled = 1
        raise
    kernel.pace = (time.perf_counter() - began) * threads / rows
    return failures_in(circuit.requirements, spaces[:, size:]) if counts else []


def _take_a_core(taken: set[int]) -> None:
    """Linux may start a thread on its parent's core, and leave it there until the job is over."""
    allowed = os.sched_getaffinity(0)
    if _current_core() in taken and (free := allowed - taken):
        with suppress(OSError):  # a sandbox may forbid it
            os.sched_setaffinity(0, free)
            os.sched_setaffinity(0, allowed)
    taken.add(_current_core())


def _run_together(
    run: Callable[[int], None], threads: int, taking_part: bool, cancel: threading.Event | None
) -> None:
    def finish(k: int, running: threading.Lock) -> None:
        # A thread that starts late finds that the caller has done all the work, and has its lock.
        if taking_part and not running.acquire(blocking=False):
            return
        try:
            _take_a_core(cores)
            run(k)
        finally:
            running.release()

    cores = {_current_core()} if taking_part and threads > 1 else set()
    locks = [threading.Lock() for _ in range(taking_part, threads)]
    for k, running in enumerate(locks, taking_part):
        if not taking_part:
            running.acquire()
        # `Thread.start` waits for the thread to begin, which takes as long as a short job.
        _thread.start_new_thread(finish, (k, running))
    if taking_part:
        if locks:
            time.sleep(0)  # lets a thread that is waiting for this core move to another
        run(0)
    for running in locks:
        while not running.acquire(timeout=BRIEF):
            if cancel and cancel.is_set():
                raise KeyboardInterrupt


def failures_in(requirements: Sequence[Node], tallies: Rows) -> list[Failure]:
    """From the bytes of each thread's tallies."""
    failures, numbers = [], tallies.view(np.int64)
    for k, node in enumerate(requirements):
        seen = [row for row in numbers[:, 3 * k : 3 * k + 3].tolist() if row[0]]
        if seen:
            cycle, lane = min((cycle, lane % 2**64) for _, cycle, lane in seen)
            failures.append(Failure(node, cycle, lane, sum(row[0] for row in seen)))
    return failures
