"""The runtime's back end for an NVIDIA GPU."""

from __future__ import annotations

import math
import threading
from typing import Any

import numpy as np
from cuda.core.utils import StridedMemoryView

from hwgen.engines.cuda.abi import Strided, Variant
from hwgen.engines.cuda.compiler import CLUSTER_ARCH
from hwgen.engines.cuda.gpu import gpu
from hwgen.engines.cuda.program import CudaProgram, Resident
from hwgen.engines.program import Failure
from hwgen.errors import InputError, here
from hwgen.ir import Netlist
from hwgen.runtime.backend import Backend, Block, Foreign, Launch, Shape, Triple

_DLPACK_CUDA = 2
_LEGACY_STREAM = 1
"""DLPack's name for the default stream."""


class CudaBackend:
    def __init__(self, number: int) -> None:
        self.gpu = gpu(number)
        self.name = f"cuda:{number}"
        self.dlpack_device = (_DLPACK_CUDA, number)
        with self.gpu.current():
            self._low = self.gpu.zeros(1, "a reset")

    def allocate(self, size: int, what: str, peer: bool) -> Block:
        with self.gpu.current():
            memory = self.gpu.allocate(size, what, peer=peer)
        return Block(memory.address, size, memory, peer)

    def copy(self, to: int, source: int, size: int) -> None:
        with self.gpu.current():
            self.gpu.transfer(to, source, size)

    def reaches(self, other: Backend) -> bool:
        with self.gpu.current():
            return isinstance(other, CudaBackend) and self.gpu.number in other.gpu.peers()

    def borrow(self, array: Any) -> Foreign:
        with self.gpu.current():
            view = StridedMemoryView.from_dlpack(array, _LEGACY_STREAM)
        shape, dtype = tuple(view.shape), np.dtype(view.dtype)
        dense = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        steps = zip(shape, view.strides or dense, dense)
        contiguous = 0 in shape or all(n == 1 or given == wanted for n, given, wanted in steps)
        block = Block(int(view.ptr), math.prod(shape) * dtype.itemsize, view)
        return Foreign(block, shape, dtype, contiguous, not view.readonly)

    def lend(self, block: Block, shape: Shape, dtype: np.dtype[Any], **options: Any) -> Any:
        with self.gpu.current():
            view = block.owner
            if not isinstance(view, StridedMemoryView):
                view = StridedMemoryView.from_buffer(block.owner.buffer, shape, dtype=dtype)
            return view.__dlpack__(**options)

    def wait_for_libraries(self) -> None:
        with self.gpu.current():
            self.gpu.wait_for_default_stream()

    def program(self, netlist: Netlist) -> CudaProgram:
        return CudaProgram(netlist, self.gpu.number)

    def prepare(self, program: CudaProgram, block: Triple, cluster: Triple) -> None:
        if math.prod(cluster) > 1 and self.gpu.arch < CLUSTER_ARCH:
            raise InputError(
                f"{self.gpu.name} has no clusters: they need compute capability 9.0", where=here()
            )
        with self.gpu.current():
            self.gpu.function(program.kernel(Variant(block, cluster), resets=False))

    def stream(self) -> Any:
        with self.gpu.current():
            return self.gpu.stream()

    def run(self, launch: Launch, stream: Any, cancel: threading.Event) -> list[Failure]:
        program: CudaProgram = launch.program
        resident = Resident(_variant(launch), stream, cancel)
        ports = [Strided.of(p.block.address, p.shape) if p else Strided() for p in launch.ports]
        if not launch.simulation:
            return program.run_into(ports, launch.cycles, launch.lanes, resident=resident)
        if not launch.ports[reset := len(program.netlist.inputs)]:
            ports[reset] = Strided(self._low.address)
        return list(launch.simulation.advance(ports, launch.cycles, resident=resident))

    def ptx(self, launch: Launch) -> str:
        program: CudaProgram = launch.program
        resets = bool(launch.simulation or launch.ports[len(program.netlist.inputs)])
        return program.kernel(_variant(launch), resets=resets).ptx()


def _variant(launch: Launch) -> Variant:
    blocks = {number: port.block for number, port in enumerate(launch.ports) if port}
    alignment = math.gcd(Variant().alignment, *(block.address for block in blocks.values()))
    peers = frozenset(number for number, block in blocks.items() if block.peer)
    return Variant(launch.block, launch.cluster, alignment, peers)
