"""The `Program` of the CUDA engine: it picks a kernel and the GPUs, and makes each run a job."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from typing import NamedTuple

from hwgen.engines import arrays
from hwgen.engines.cuda.abi import Job, Strided, Variant
from hwgen.engines.cuda.compiler import Kernel
from hwgen.engines.cuda.discovery import architectures
from hwgen.engines.cuda.execution import Execution, State
from hwgen.engines.cuda.gpu import Gpu, Stream, gpu
from hwgen.engines.cuda.pieces import WORK, spread
from hwgen.engines.llvm.circuit import Circuit
from hwgen.engines.llvm.lower import lower
from hwgen.engines.program import Failure, Outcome, flush_cycles, interrupted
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
    """Kernels are compiled when a run first needs them."""

    def __init__(self, netlist: Netlist, device: int = 0) -> None:
        self.netlist = netlist
        self.gpu = gpu(device)
        used = {node.op for node in netlist.nodes}
        self._has_reset = ops.RESET in used
        self._has_lane = ops.LANE in used
        self._flush = flush_cycles(netlist)
        self._circuits: dict[bool, Circuit] = {}
        self._kernels: dict[tuple[bool, Variant], Kernel] = {}

    def kernel(self, variant: Variant | None = None, *, resets: bool = True) -> Kernel:
        """Without `resets`, `rst` must stay low."""
        resets &= self._has_reset
        key = resets, variant or Variant()
        if resets not in self._circuits:
            with paused_collector():
                self._circuits[resets] = lower(self.netlist, resets=resets)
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

    def start(self, lanes: int) -> CudaSimulation:
        return CudaSimulation(self, lanes)


def _strided(rows: Rows) -> Strided:
    return Strided.of(rows.ctypes.data, rows.shape)


class CudaSimulation:
    """Its state stays on the GPU."""

    def __init__(self, program: CudaProgram, lanes: int) -> None:
        self.program = program
        self.lanes = lanes
        self.cycle = 0
        self._state = State.zeros(program.gpu, program.kernel().state_size, lanes)
        self._interrupted = False

    def step(self, cycles: int, inputs: Sequence[Rows], reset: Rows) -> Outcome:
        outputs = arrays.outputs(self.program.netlist, 1, self.lanes)
        ports = [_strided(rows) for rows in (*inputs, reset, *outputs)]
        return Outcome(outputs, self.advance(ports, cycles, cycles - 1))

    def advance(
        self, ports: Sequence[Strided], cycles: int, skip: int = 0, resident: Resident | None = None
    ) -> list[Failure]:
        """Runs from the kept state. Output row 0 is from `skip` cycles after input row 0."""
        if self._interrupted:
            raise interrupted()
        now, self._interrupted = self.cycle, True
        job = Job(self.lanes, now, now + cycles, cycles, now, now + skip)
        failures = self.program.execute(job, ports, True, resident, self._state)
        self._interrupted = False
        self.cycle += cycles
        return failures
