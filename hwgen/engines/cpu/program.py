"""The `Program` of the CPU engine: it picks a kernel, and shapes each run into a job."""

from __future__ import annotations

import copy
import os
from collections.abc import Callable, Sequence
from functools import cache
from threading import Event

import numpy as np

from hwgen.engines import arrays
from hwgen.engines.cpu.abi import Job
from hwgen.engines.cpu.execution.chunks import chunks, history_length, lanes_for
from hwgen.engines.cpu.execution.launch import BRIEF, launch, tile_lanes
from hwgen.engines.cpu.execution.snapshots import Snapshots
from hwgen.engines.cpu.execution.ticks import FIRST_OUTPUT, START, STOP, TAKEN, Ticks
from hwgen.engines.cpu.kernel import Kernel, Style
from hwgen.engines.cpu.rewriting.banks import joined_memories
from hwgen.engines.cpu.rewriting.widths import lane_sizes
from hwgen.engines.cpu.scheduling.layout import GROUP
from hwgen.engines.llvm.circuit import Circuit
from hwgen.engines.llvm.lower import lower
from hwgen.engines.program import Failure, Outcome, Snapshot, flush_cycles, interrupted
from hwgen.errors import InputError, here
from hwgen.ir import Netlist, ops
from hwgen.ir.collector import paused_collector
from hwgen.ir.rows import Rows

_MOST_SCALAR_LANES = 3
_LARGEST_VECTOR_STATE = 8 << 20
"""In bytes a lane. A tile holds a whole group of lanes, however few are in use."""
_MOST_DRAFT_ROWS = 1 << 16
_FEWEST_DRAFT_WORDS = 1500
_FOREVER = 2**63 - 1


class CpuProgram:
    """Kernels are compiled when a run first needs them."""

    def __init__(self, netlist: Netlist, threads: int | None = None) -> None:
        self.netlist = netlist
        self.threads = threads or len(os.sched_getaffinity(0))
        used = {node.op for node in netlist.nodes}
        self._has_reset = ops.RESET in used
        self._flush = flush_cycles(netlist)
        self._timed = bool(self._flush) or ops.LANE in used
        """Whether a row's cycle or lane matters, even with no state."""
        self._circuits: dict[bool, Circuit] = {}
        self._spans: dict[bool, int | None] = {}
        self._kernels: dict[tuple[bool, Style], Kernel] = {}
        self.snapshots = cache(Snapshots)

    def kernel(self, lanes: int, *, resets: bool = True, rows: int | None = None) -> Kernel:
        """The best kernel for that many lanes. Without `resets`, `rst` must stay low.

        `rows` is how many it will run in all, if it is for one run only.
        """
        resets &= self._has_reset
        circuit = self._circuit(resets)
        key = resets, self._style(circuit, lanes, rows)
        if key not in self._kernels:
            with paused_collector():
                self._kernels.setdefault(key, Kernel(self.netlist, circuit, key[1]))
        return self._kernels[key]

    def _circuit(self, resets: bool) -> Circuit:
        resets &= self._has_reset
        if resets not in self._circuits:
            with paused_collector():
                sizes, joined = lane_sizes(self.netlist), joined_memories(self.netlist)
                circuit = lower(self.netlist, resets=resets, sizes=sizes, joined=joined)
            self._circuits.setdefault(resets, circuit)
        return self._circuits[resets]

    def _style(self, circuit: Circuit, lanes: int, rows: int | None) -> Style:
        # A short first run of a large design is over before optimised code would be ready.
        short = rows is not None and rows <= _MOST_DRAFT_ROWS
        if short and not self._kernels and len(circuit.words) >= _FEWEST_DRAFT_WORDS:
            return Style.DRAFT
        if lanes <= _MOST_SCALAR_LANES and (circuit.stateful or self._timed):
            return Style.SCALAR
        memory = sum(m.rows * m.bits // 8 for m in circuit.memories)
        return Style.SCALAR if memory > _LARGEST_VECTOR_STATE else Style.VECTOR

    def run(
        self, cycles: int, lanes: int, inputs: Sequence[Rows], reset: Rows, first_lane: int = 0
    ) -> Outcome:
        outputs = arrays.outputs(self.netlist, cycles, lanes)
        return Outcome(outputs, self.run_into(outputs, cycles, lanes, inputs, reset, first_lane))

    def run_into(
        self,
        outputs: Sequence[Rows | None],
        cycles: int,
        lanes: int,
        inputs: Sequence[Rows],
        reset: Rows,
        first_lane: int = 0,
        *,
        cancel: Event | None = None,
    ) -> list[Failure]:
        """As `run`, into the caller's rows, which may overlap nothing. None drops an output.

        Setting `cancel` has the effect of Ctrl-C.
        """
        if not cycles or not lanes:
            return []
        resets = self._has_reset and bool(np.count_nonzero(reset))
        if lanes == 1 and self._run_in_chunks(outputs, cycles, [*inputs, reset], resets, cancel):
            return []
        kernel = self.kernel(lanes, resets=resets, rows=cycles * lanes)
        ports = [*inputs, reset, *outputs]
        if cycles > 1 and not (kernel.circuit.stateful or self._timed):
            # Every row is on its own, so all can be lanes of one cycle.
            flat = _as_one_cycle(ports, cycles, lanes, kernel.tile)
            if flat is not None:
                failures = self._launch(kernel, 1, cycles * lanes, flat, 0, cancel)
                return [
                    f._replace(cycle=f.lane // lanes, lane=first_lane + f.lane % lanes)
                    for f in failures
                ]
        return self._launch(kernel, cycles, lanes, ports, first_lane, cancel)

    def _run_in_chunks(
        self,
        outputs: Sequence[Rows | None],
        cycles: int,
        inputs: Sequence[Rows],
        resets: bool,
        cancel: Event | None,
    ) -> bool:
        """Runs one lane as many, if that is possible and worth it."""
        if cycles <= _MOST_DRAFT_ROWS or not self._circuit(resets).stateful:
            return False
        if resets not in self._spans:
            self._spans[resets] = history_length(self._circuit(resets))
        span, latency = self._spans[resets], self.netlist.latency
        if span is None or not (lanes := lanes_for(cycles, span + latency, self.threads)):
            return False
        kernel = self.kernel(lanes, resets=resets)
        for chunk in chunks(inputs, outputs, cycles, lanes, span, latency):
            job = Job(
                lanes=chunk.lanes,
                tile_lanes=tile_lanes(kernel, chunk.lanes, self.threads),
                stop=chunk.skipped + latency + chunk.cycles,
                rows=chunk.rows,
                first_output=chunk.skipped + latency,
            )
            launch(kernel, job, chunk.ports, self.threads, cancel)
        return True

    def _launch(
        self,
        kernel: Kernel,
        cycles: int,
        lanes: int,
        ports: Sequence[Rows | None],
        first_lane: int,
        cancel: Event | None,
    ) -> list[Failure]:
        job = Job(
            lanes=lanes,
            first_lane=first_lane,
            tile_lanes=tile_lanes(kernel, lanes, self.threads),
            stop=_countable(cycles + self._flush),
            rows=cycles,
            first_output=self.netlist.latency,
            aligned=1,
        )
        return launch(kernel, job, ports, self.threads, cancel)

    def start(self, lanes: int, state: Snapshot | None = None) -> CpuSimulation:
        return CpuSimulation(self, lanes, state)


def _countable(cycles: int) -> int:
    if cycles > _FOREVER:
        raise InputError(
            f"{cycles:,} cycles are too many: a run has fewer than 2**63", where=here()
        )
    return cycles


def _as_one_cycle(
    ports: Sequence[Rows | None], cycles: int, lanes: int, tile: int
) -> list[Rows | None] | None:
    """None if that needs copies of inputs, and there are enough lanes to do without."""
    flat: list[Rows | None] = []
    for rows in ports:
        if rows is not None and rows.shape[:2] != (1, 1):
            size = rows.shape[2]
            if rows.shape[:2] != (cycles, lanes):
                if lanes >= max(tile, 4 * GROUP):
                    return None
                whole = arrays.empty((cycles, lanes, size), "an input repeated in every lane")
                np.copyto(whole, rows)
                rows = whole
            rows = rows.reshape(1, cycles * lanes, size)
        flat.append(rows)
    return flat


class CpuSimulation:
    def __init__(self, program: CpuProgram, lanes: int, state: Snapshot | None = None) -> None:
        self.program = program
        self.lanes = lanes
        self.cycle = 0
        self._kernel = program.kernel(lanes)
        self._snapshots = program.snapshots(self._kernel)
        self._tile_lanes = tile_lanes(self._kernel, lanes, program.threads)
        self._state = self._room()
        self._ahead = int(state is not None)
        """How far the kernel's count of cycles is ahead. At its cycle 0 it powers up."""
        if state is not None:
            self._snapshots.restore(self._state, self._tile_lanes, lanes, state)
        self._interrupted = False
        self._kernel.entry  # noqa: B018  Compiling is no part of a step, and may be interrupted.

    def _room(self) -> Rows:
        tiles = -(-self.lanes // self._tile_lanes)
        return arrays.empty((tiles, self._kernel.state_size), f"the state of {self.lanes:,} lanes")

    def step(self, cycles: int, inputs: Sequence[Rows], reset: Rows) -> Outcome:
        outputs = arrays.outputs(self.program.netlist, 1, self.lanes)
        shown = self._ahead + self.cycle + cycles - 1
        return Outcome(outputs, self._advance(cycles, shown, [*inputs, reset, *outputs], None))

    def in_place(self, ports: Sequence[Rows]) -> Callable[[int], Sequence[Failure]]:
        """See `InPlace`."""
        kernel = self._kernel
        ticks = Ticks(kernel, self._state, self._tile_lanes, ports)
        job, run, tallies, clean = ticks.job, ticks.run, ticks.tallies, ticks.clean

        def step(cycles: int) -> Sequence[Failure]:
            start = self.cycle
            if self._interrupted or self._ahead or cycles > BRIEF / kernel.pace:
                return self._advance(cycles, self._ahead + start + cycles - 1, ports, None)
            job[START] = start
            job[STOP] = stop = start + cycles
            job[FIRST_OUTPUT] = stop - 1
            job[TAKEN] = 0
            self._interrupted = True
            run()
            self.cycle, self._interrupted = stop, False
            return () if tallies == clean else ticks.failures()

        return step

    def run(self, cycles: int, inputs: Sequence[Rows], reset: Rows) -> Outcome:
        outputs = arrays.outputs(self.program.netlist, cycles, self.lanes)
        return Outcome(outputs, self.run_into(outputs, cycles, inputs, reset))

    def run_into(
        self,
        outputs: Sequence[Rows | None],
        cycles: int,
        inputs: Sequence[Rows],
        reset: Rows,
        *,
        cancel: Event | None = None,
    ) -> list[Failure]:
        """As `run`, into the caller's rows. None drops an output."""
        return self._advance(cycles, 0, [*inputs, reset, *outputs], cancel)

    def snapshot(self, lanes: Sequence[int]) -> Snapshot:
        if self._interrupted:
            raise interrupted()
        numbers = np.arange(self.lanes)[np.asarray(lanes, np.intp)]
        if not self.cycle + self._ahead:
            return self._snapshots.power_up(len(numbers))
        return self._snapshots.take(self._state, self._tile_lanes, numbers)

    def copy(self) -> CpuSimulation:
        other = copy.copy(self)
        other._state = self._room()
        np.copyto(other._state, self._state)
        return other

    def _advance(
        self, cycles: int, first_output: int, ports: Sequence[Rows | None], cancel: Event | None
    ) -> list[Failure]:
        if self._interrupted:
            raise interrupted()
        if not self.lanes or not cycles:
            return []
        start = self._ahead + self.cycle
        job = Job(
            state=arrays.address(self._state),
            lanes=self.lanes,
            tile_lanes=self._tile_lanes,
            start=start,
            stop=_countable(start + cycles),
            rows=_FOREVER,
            first_output=first_output,
        )
        self._interrupted = True
        # The state goes last among the ports, so that the threads hold it too.
        failures = launch(
            self._kernel, job, [*ports, self._state[None]], self.program.threads, cancel
        )
        self._interrupted = False
        self.cycle += cycles
        return [failure._replace(cycle=failure.cycle - self._ahead) for failure in failures]
