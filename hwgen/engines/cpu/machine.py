"""Compiling LLVM IR for a processor, and loading it into this process."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite.binding as llvm

from hwgen.tools import cache as disk

_SHORTEST_CACHED = 40_000
"""Less IR than this compiles in a few hundredths of a second, and would only litter the cache."""

_libraries = itertools.count()
_lock = threading.RLock()


class Processor(NamedTuple):
    triple: str
    name: str
    features: str = ""

    @property
    def has_avx2(self) -> bool:
        return "+avx2" in self.features.split(",")

    @property
    def has_avx512(self) -> bool:
        return "+avx512bw" in self.features.split(",")

    @property
    def streams_well(self) -> bool:
        """Whether a core writes memory faster past the caches. Skylake's servers do not."""
        return self.name not in ("skylake-avx512", "cascadelake", "cooperlake")

    @property
    def vector_bits(self) -> int:
        return 512 if self.has_avx512 else 256 if self.has_avx2 else 128


@cache
def host() -> Processor:
    features = llvm.get_host_cpu_features().flatten()
    return Processor(llvm.get_process_triple(), llvm.get_host_cpu_name(), features)


@cache
def _machine(processor: Processor, optimise: bool = True) -> Any:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    return llvm.Target.from_triple(processor.triple).create_target_machine(
        processor.name, processor.features, opt=2 * optimise, reloc="pic", codemodel="small"
    )


def compile_object(text: str, processor: Processor, *, optimise: bool = True) -> bytes:
    """A position-independent object file."""
    with _lock:
        machine = _machine(processor, optimise)
        with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
            module.triple = processor.triple
            module.data_layout = str(machine.target_data)
            module.verify()
            # The netlist's own passes have done what the rest of LLVM's optimiser would.
            passes = llvm.create_new_module_pass_manager()
            passes.add_always_inliner_pass()
            passes.add_sroa_pass()
            builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(0))
            with builder, passes:
                passes.run(module, builder)
            return bytes(machine.emit_object(module))


def cached_object(text: str, processor: Processor) -> bytes:
    if len(text) < _SHORTEST_CACHED:
        return compile_object(text, processor)

    def make(folder: Path) -> None:
        (folder / "kernel.o").write_bytes(compile_object(text, processor))

    key = (text, *processor, str(llvm.llvm_version_info))
    return (disk.entry("cpu", key, make) / "kernel.o").read_bytes()


@cache
def _linker() -> Any:
    return llvm.create_lljit_compiler(_machine(host()), use_jit_link=True)


def load(code: bytes, symbol: str, imports: Mapping[str, int], others: Iterable[bytes] = ()) -> Any:
    """Links object files in. The result maps `symbol` to its address, and keeps it loaded."""
    builder = llvm.JITLibraryBuilder().add_current_process()
    for each in (code, *others):
        builder.add_object_img(each)
    for name, address in imports.items():
        builder.import_symbol(name, address)
    with _lock:
        return builder.export_symbol(symbol).link(_linker(), f"hwgen{next(_libraries)}")
