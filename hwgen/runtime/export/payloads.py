"""What each engine puts in an exported library: its code, and the constants that `c/` needs."""

from __future__ import annotations

import platform
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from hwgen.engines.llvm.circuit import Circuit
from hwgen.ir import Netlist

_MANY_LANES = 64
_X86_FEATURES = ("avx", "avx2", "bmi2", "fma", "avx512f", "avx512bw", "avx512vl", "avx512vbmi")


class Payload(NamedTuple):
    circuit: Circuit
    job_fields: Sequence[str]
    constants: Mapping[str, int | str]
    files: Mapping[str, bytes]
    """Those that end in .o are linked in."""
    objects: Sequence[Path] = ()
    """The user's compiled functions."""


def for_cpu(netlist: Netlist) -> Payload:
    from hwgen.engines.cpu import CpuProgram, abi, machine

    program = CpuProgram(netlist)
    kernels = [program.kernel(lanes, resets=False) for lanes in range(1, _MANY_LANES + 1)]
    few, many = kernels[0], kernels[-1]
    features = many.processor.features.split(",") if platform.machine() == "x86_64" else []
    tests = [
        f'__builtin_cpu_supports("{name}")' for name in _X86_FEATURES if f"+{name}" in features
    ]
    constants: dict[str, int | str] = {
        "HAS_INSTRUCTIONS": " && ".join(tests) or 1,
        "COST": 10 + sum(100 if word.op == "call" else 1 for word in many.circuit.words),
        "FEW_LANES": kernels.index(many),
        "LARGEST_INPUT": max([1, *(port.size for port in netlist.inputs)]),
    }
    files = {}
    for name, kernel in {"few": few, "many": many}.items():
        constants[f"{name.upper()}_TILE"] = kernel.tile
        constants[f"{name.upper()}_WORKSPACE"] = kernel.workspace_size
        if kernel is many and name == "few":
            constants["hwgen_few"] = "hwgen_many"
        else:
            text = kernel.text().replace(f"@{abi.ENTRY}(", f"@hwgen_{name}(")
            files[f"{name}.o"] = machine.cached_object(text, kernel.processor)
    objects = sorted({path for code in many.foreign.values() for path in code.objects})
    fields = [name for name, *_ in abi.Job._fields_]
    return Payload(many.circuit, fields, constants, files, objects)


def for_cuda(netlist: Netlist, architectures: Sequence[int]) -> Payload:
    from hwgen.engines.cuda import abi, compiler, pieces

    circuit, variant = compiler.lowered(netlist, resets=False), abi.Variant()
    kernels = [compiler.Kernel(netlist, circuit, variant, arch) for arch in architectures]
    kernel = kernels[0]
    constants: dict[str, int | str] = {
        "ENTRY": f'"{abi.ENTRY}"',
        "STATE": kernel.state_size,
        "COST": kernel.cost,
        "WORK": pieces.WORK,
        "FULL": pieces.FULL,
        "THREADS": variant.threads,
        "BLOCK_LANES": kernel.block_lanes,
        "BLOCKS": compiler.BLOCKS_A_MULTIPROCESSOR,
    }
    image = compiler.fatbin(kernels) if len(kernels) > 1 else kernel.cubin()
    return Payload(circuit, abi.Job._fields, constants, {"image": image})
