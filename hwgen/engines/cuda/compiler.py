"""From a kernel's LLVM IR to PTX, a cubin and a fatbin. None of it needs a GPU or a driver."""

from __future__ import annotations

import math
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm

from hwgen.engines.cuda.abi import MOST_PORTS, Job, StateLayout, Variant
from hwgen.engines.cuda.discovery import OLDEST_ARCH, linker_version, needing
from hwgen.engines.cuda.kernel import cycles_a_pass, lanes_a_thread, module_text
from hwgen.engines.llvm.circuit import Callee, Circuit
from hwgen.engines.llvm.lower import lower
from hwgen.engines.program import row_sizes
from hwgen.errors import DesignError, ToolError
from hwgen.foreign import DeviceCode, device_code, ptx
from hwgen.ir import Netlist
from hwgen.tools import cache as disk

CLUSTER_ARCH = 90
_TRIPLE = "nvptx64-nvidia-cuda"
BLOCKS_A_MULTIPROCESSOR = 32
"""Enough to keep it busy, and few enough that setting up the blocks takes little of the time."""
_TALLEST_GRID = 65_535
_WORKING_REGISTERS = 16
_NO_SPILLS = ("-Xptxas=--warn-on-spills", "-Xptxas=--warning-as-error")

_lock = threading.Lock()


def lowered(netlist: Netlist, *, resets: bool = True) -> Circuit:
    """The circuit for a GPU, in words of 32 bits or more.

    NVIDIA's assembler packs narrower ones into registers, and spends many instructions on taking
    them out and putting them back.
    """
    return lower(netlist, resets=resets, sizes=dict.fromkeys(range(len(netlist.nodes)), 32))


class Kernel:
    """A circuit compiled for a compute capability, such as 90."""

    def __init__(self, netlist: Netlist, circuit: Circuit, variant: Variant, arch: int) -> None:
        if (ports := len(netlist.inputs + netlist.outputs)) > MOST_PORTS:
            raise DesignError(
                f"{netlist.name} has {ports:,} ports, and a GPU kernel takes {MOST_PORTS:,}",
                hint='gather them into arrays, or use engine="cpu"',
                where=netlist.where,
            )
        self.netlist, self.circuit, self.variant, self.arch = netlist, circuit, variant, arch
        self.row_sizes = row_sizes(netlist)
        self.state_size = StateLayout(circuit).size
        self.cost = 32 + sum(200 if word.op == "call" else 1 for word in circuit.words)
        """About how many instructions a lane takes for a cycle."""
        self.block_lanes = variant.threads * lanes_a_thread(netlist, circuit)

    @cached_property
    def foreign(self) -> dict[Callee, DeviceCode]:
        """The user's functions that the kernel calls."""
        functions = {callee: callee.function for callee in self.circuit.callees if callee.function}
        return {callee: device_code(function, self.arch) for callee, function in functions.items()}

    @cached_property
    def text(self) -> str:
        symbols = {callee: callee.symbol for callee in self.circuit.callees}
        symbols |= {callee: code.symbol for callee, code in self.foreign.items()}
        return module_text(self.netlist, self.circuit, self.variant, symbols)

    def ptx(self) -> str:
        """The kernel alone, without the functions that it calls."""
        with _lock:
            machine = _machine(CLUSTER_ARCH if self.arch >= CLUSTER_ARCH else OLDEST_ARCH)
            with (
                llvm.create_context() as context,
                llvm.parse_assembly(self.text, context) as module,
            ):
                module.triple = _TRIPLE
                module.data_layout = str(machine.target_data)
                module.verify()
                passes = llvm.create_new_module_pass_manager()
                passes.add_sroa_pass()
                builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(0))
                with builder, passes:
                    passes.run(module, builder)
                return ptx.widened(machine.emit_assembly(module))

    def cubin(self) -> bytes:
        """Machine code. A driver could compile PTX only if it were as new as NVRTC."""
        # A function is compiled apart from its caller, and must keep to the caller's registers.
        options = [f"-arch=sm_{self.arch}", f"-maxrregcount={self.variant.registers()}"]
        options += ["-no-cache"] * (linker_version() >= (12, 9))  # its cache would start CUDA
        functions = sorted({code.ptx for code in self.foreign.values()})

        def make(folder: Path) -> None:
            code = self.ptx()
            cubin = self._lean(code, options) or _link([code.encode(), *functions], options)
            (folder / "kernel.cubin").write_bytes(cubin)

        versions = str((linker_version(), llvm.llvm_version_info))
        rewrites = Path(ptx.__file__).read_bytes()
        folder = disk.entry("cuda", [self.text, versions, rewrites, *options, *functions], make)
        return (folder / "kernel.cubin").read_bytes()

    def _lean(self, code: str, options: Sequence[str]) -> bytes | None:
        """For a delay line, a cubin with few registers beyond its state, unless that spills.

        Left to itself the assembler takes twice as many, so that fewer blocks run at a time.
        """
        needed = _WORKING_REGISTERS + sum(-(-r.bits // 32) for r in self.circuit.registers)
        limits = [n for n in map(self.variant.registers, range(2, 9)) if n >= max(needed, 64)]
        if cycles_a_pass(self.circuit) > 1 and limits:
            with suppress(ToolError):
                bounded = code.replace(".reqntid", f".maxnreg {min(limits)}\n.reqntid")
                return _link([bounded.encode()], [*options, *_NO_SPILLS])
        return None

    def grid(self, job: Job, multiprocessors: int) -> tuple[int, int, int]:
        """The grid's size, in clusters. Threads loop until no lanes and cycles are left."""
        together = math.prod(self.variant.cluster)
        most = max(multiprocessors * BLOCKS_A_MULTIPROCESSOR // together, 1)
        wide = min(-(-job.lanes // (self.block_lanes * together)), most)
        tallest = 1 if self.circuit.stateful else _TALLEST_GRID // self.variant.cluster[1]
        return wide, min(job.stop - job.start, most // wide, tallest), 1


@cache
def _machine(arch: int) -> Any:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    # PTX 8.1 is the first with more than 4 KiB of parameters.
    return llvm.Target.from_triple(_TRIPLE).create_target_machine(f"sm_{arch}", "+ptx81", opt=2)


def _link(modules: Sequence[bytes], options: Sequence[str]) -> bytes:
    from cuda.bindings import nvjitlink

    try:
        linker = nvjitlink.create(len(options), list(options))
    except nvjitlink.nvJitLinkError as error:
        raise ToolError(f"nvJitLink refuses {' '.join(options)}: {error}") from None
    try:
        for number, module in enumerate(modules):
            data = module + b"\0"
            nvjitlink.add_data(linker, nvjitlink.InputType.PTX, data, len(data), f"module{number}")
        nvjitlink.complete(linker)
        cubin = bytearray(nvjitlink.get_linked_cubin_size(linker))
        nvjitlink.get_linked_cubin(linker, cubin)
        return bytes(cubin)
    except nvjitlink.nvJitLinkError as error:
        log = bytearray(nvjitlink.get_error_log_size(linker) + 1)
        nvjitlink.get_error_log(linker, log)
        said = log.rstrip(b"\0\n").decode(errors="replace")
        raise ToolError(
            f"linking for the GPU failed: {error}\n{said}", hint='engine="cpu" can run it'
        ) from None
    finally:
        nvjitlink.destroy(linker)


def fatbin(kernels: Sequence[Kernel]) -> bytes:
    """One image for several architectures, from which a driver picks its GPU's."""
    cubins = {kernel.arch: kernel.cubin() for kernel in kernels}
    with needing("nvFatbin", "pip install 'hwgen[cuda]', or ask for one architecture: --arch 90"):
        from cuda.bindings import nvfatbin

        packer = nvfatbin.create(["-compress=false"], 1)
    try:
        for arch, cubin in cubins.items():
            nvfatbin.add_cubin(packer, cubin, len(cubin), str(arch), "kernel")
        image = bytearray(nvfatbin.size(packer))
        nvfatbin.get(packer, image)
        return bytes(image)
    finally:
        nvfatbin.destroy(packer)
