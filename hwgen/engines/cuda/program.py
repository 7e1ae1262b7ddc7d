"""The `Program` of the CUDA engine: it picks a kernel and the GPUs, and makes each run a job."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hwgen.engines import arrays
from hwgen.engines.cuda.abi import Job, StateLayout, Strided, Variant
from hwgen.engines.cuda.compiler import Kernel, lowered
from hwgen.engines.cuda.discovery import architectures, require_installed
from hwgen.engines.cuda.execution import Execution
from hwgen.engines.cuda.gpu import Gpu, Stream, gpu
from hwgen.engines.cuda.pieces import WORK, spread
from hwgen.engines.cuda.state import State, power_up
from hwgen.engines.llvm.circuit import Circuit
from hwgen.engines.program import Failure, Outcome, Snapshot, flush_cycles, interrupted
from hwgen.ir import Netlist, ops
from hwgen.ir.collector import paused_collector
from hwgen.ir.rows import Rows

_WORTH_MORE_GPUS = WORK // 20
_LOW = Strided()
"""`rst` that stays low, for a kernel that does not read it."""


class Resident(NamedTuple):
    """How to run on ports that are in the GPU's own memory."""

    variant: Variant
    stream: Stream
    cancel: threading.Event


class CudaProgram:
    """CUDA is started, and kernels are compiled, when a run first needs them."""

    def __init__(self, netlist: Netlist, device: int = 0) -> None:
        require_installed()
        self.netlist = netlist
        self._device = device
        used = {node.op for node in netlist.nodes}
        self._has_reset = ops.RESET in used
        self._has_lane = ops.LANE in used
        self._flush = flush_cycles(netlist)
        self._circuits: dict[bool, Circuit] = {}
        self._kernels: dict[tuple[bool, Variant], Kernel] = {}

    @cached_property
    def gpu(self) -> Gpu:
        return gpu(self._device)

    def kernel(self, variant: Variant | None = None, *, resets: bool = True) -> Kernel:
        """Without `resets`, `rst` must stay low."""
        resets &= self._has_reset
        key = resets, variant or Variant()
        if resets not in self._circuits:
            with paused_collector():
                self._circuits[resets] = lowered(self.netlist, resets=resets)
        if key not in self._kernels:
            self._kernels[key] = Kernel(self.netlist, self._circuits[resets], key[1], self.gpu.arch)
        return self._kernels[key]

    def run(
        self, cycles: int, lanes: int, inputs: Sequence[Rows], reset: Rows, first_lane: int = 0
    ) -> Outcome:
        outputs, resets = arrays.outputs(self.netlist, cycles, lanes), bool(reset.any())
        ports = [*map(_strided, inputs), _strided(reset) if resets else _LOW]
        ports += map(_strided, outputs)
        return Outcome(outputs, self.run_into(ports, cycles, lanes, first_lane))

    def run_into(
        self,
        ports: Sequence[Strided],
        cycles: int,
        lanes: int,
        first_lane: int = 0,
        resident: Resident | None = None,
    ) -> list[Failure]:
        """As `run`, on inputs, `rst` and outputs. `rst` may be null, and then stays low."""
        job = Job(lanes, 0, cycles + self._flush, cycles, 0, self.netlist.latency, first_lane, 1)
        resets = bool(ports[len(self.netlist.inputs)].address)
        return self.execute(job, ports, resets, resident, None)

    def execute(
        self,
        job: Job,
        ports: Sequence[Strided],
        resets: bool,
        resident: Resident | None,
        state: State | None,
    ) -> list[Failure]:
        if not job.lanes or not job.rows:
            return []
        kernel, gpus = self.kernel(resident and resident.variant, resets=resets), [self.gpu]
        shaped = job._replace(row_rank=job.lanes)
        serial = kernel.circuit.stateful or self._flush or self._has_lane
        if not serial and job.first_input == job.first_output:
            shaped, ports = spread(shaped, ports)
        work = kernel.cost * job.lanes * job.rows
        if not (resident or state or self.netlist.outputs) and work >= _WORTH_MORE_GPUS:
            gpus += self._others()[: shaped.lanes - 1]
            kernel = self.kernel(Variant(shared_tallies=len(gpus) > 1), resets=resets)
        execution = Execution(kernel, shaped, gpus, state)
        if resident:
            tallies = execution.on_device(ports, resident.stream, resident.cancel)
        else:
            tallies = execution.from_host(ports)
        places = [(node, *divmod(rank, job.lanes), times) for node, times, rank in tallies]
        return [
            Failure(node, job.first_input + row, (job.first_lane + lane) % 2**64, times)
            for node, row, lane, times in places
        ]

    def _others(self) -> list[Gpu]:
        """The other GPUs that can run the same kernel."""
        alike = [number for number, arch in enumerate(architectures()) if arch == self.gpu.arch]
        return [gpu(number) for number in alike if number != self.gpu.number]

    def start(self, lanes: int, state: Snapshot | None = None) -> CudaSimulation:
        return CudaSimulation(self, lanes, state)


def _strided(rows: Rows) -> Strided:
    return Strided.of(rows.ctypes.data, rows.shape)


class CudaSimulation:
    """Its state stays on the GPU."""

    def __init__(self, program: CudaProgram, lanes: int, rows: Snapshot | None = None) -> None:
        self.program = program
        self.lanes = lanes
        self.cycle = 0
        self._circuit = program.kernel().circuit
        self._layout = StateLayout(self._circuit)
        self._state = State.zeros(program.gpu, self._layout.size, lanes)
        self._filled = rows is not None
        """Until it is, the state is all zeros, and the next launch writes the power-up values."""
        self._interrupted = False
        if rows is not None:
            if rows.shape != (wanted := (lanes, self._layout.size)):
                raise ValueError(f"the state has the shape {rows.shape}, and not {wanted}")
            self._state.write(program.gpu, self._layout, rows)

    def step(self, cycles: int, inputs: Sequence[Rows], reset: Rows) -> Outcome:
        return self._run(cycles, 1, inputs, reset)

    def run(self, cycles: int, inputs: Sequence[Rows], reset: Rows) -> Outcome:
        return self._run(cycles, cycles, inputs, reset)

    def _run(self, cycles: int, shown: int, inputs: Sequence[Rows], reset: Rows) -> Outcome:
        """Gives the outputs of the last `shown` cycles."""
        outputs = arrays.outputs(self.program.netlist, shown, self.lanes)
        ports = [_strided(rows) for rows in (*inputs, reset, *outputs)]
        return Outcome(outputs, self.advance(ports, cycles, cycles - shown))

    def advance(
        self, ports: Sequence[Strided], cycles: int, skip: int = 0, resident: Resident | None = None
    ) -> list[Failure]:
        """Runs from the kept state. Output row 0 is from `skip` cycles after input row 0."""
        self._check_not_interrupted()
        start = int(self._filled)  # a job that starts at 0 starts with power-up
        job = Job(self.lanes, start, start + cycles, cycles, start, start + skip)
        self._interrupted = True
        failures = self.program.execute(job, ports, True, resident, self._state)
        self._interrupted = False
        failures = [f._replace(cycle=self.cycle + f.cycle - start) for f in failures]
        self._filled |= cycles > 0
        self.cycle += cycles
        return failures

    def snapshot(self, lanes: Sequence[int]) -> Snapshot:
        self._check_not_interrupted()
        chosen = [range(self.lanes)[lane] for lane in lanes]  # the state has spare lanes too
        if not self._filled:
            return np.tile(power_up(self._circuit), (len(chosen), 1))
        return self._state.read(self.program.gpu, self._layout, chosen)

    def copy(self) -> CudaSimulation:
        self._check_not_interrupted()
        twin = CudaSimulation(self.program, self.lanes)
        twin.cycle, twin._filled = self.cycle, self._filled
        to, source = twin._state.allocation, self._state.allocation
        with self.program.gpu.current():
            self.program.gpu.transfer(to.address, source.address, source.size)
        return twin

    def _check_not_interrupted(self) -> None:
        if self._interrupted:
            raise interrupted()
