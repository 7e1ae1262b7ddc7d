"""The machine code of GPU kernels, counted with NVIDIA's assembler and disassembler and no GPU."""

from __future__ import annotations

import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from importlib.metadata import files
from pathlib import Path

from benchmarks.cases import CASES
from benchmarks.report import Table
from hwgen.engines.cuda.abi import Variant
from hwgen.engines.cuda.compiler import Kernel, lowered
from hwgen.engines.cuda.kernel import cycles_a_pass, lanes_a_thread
from hwgen.running.engines import flat
from hwgen.tools import programs

ARCH = 90
DESIGNS = ("Poly", "300 mixed", "Sorting", "Two rounds", "Four", "Dot", "64-tap", "SHA-256 core")
_LINE = re.compile(r"^(\.L\w+):|/\*[0-9a-f]{4,}\*/\s+(?:@!?\w+\s+)?(\w+)(.*);", re.MULTILINE)
_KINDS = {
    "Byte permutes": ("PRMT",),
    "Global loads and stores": ("LDG", "STG"),
    "Shared": ("LDS", "STS"),
    "Spills": ("LDL", "STL"),
}


def disassembled(kernel: Kernel) -> str:
    listed = files("nvidia-cuda-nvdisasm") or ()
    (program,) = (Path(file.locate()) for file in listed if file.name == "nvdisasm")
    with tempfile.TemporaryDirectory() as folder:
        (cubin := Path(folder, "kernel.cubin")).write_bytes(kernel.cubin())
        return programs.run([program, cubin], what="disassembling a kernel").stdout


def main_loop(text: str) -> list[str]:
    """The instructions of the longest loop that has no other inside it."""
    names: list[str] = []
    labels: dict[str, int] = {}
    loops = []
    for label, name, operands in _LINE.findall(text):
        if label:
            labels[label] = len(names)
            continue
        names.append(name)
        target = re.search(r"\.L\w+", operands)
        if name == "BRA" and target and target[0] in labels:
            loops.append(range(labels[target[0]], len(names)))
    inner = [a for a in loops if not any(b != a and b[0] in a and b[-1] in a for b in loops)]
    return [names[k] for k in max(inner, key=len)]


def tables() -> Iterator[Table]:
    columns = ["Design", "Registers", "Instructions", *_KINDS]
    table = Table(f"Code for sm_{ARCH}: instructions for each lane and cycle", columns)
    for case in CASES:
        if case.name.startswith(DESIGNS) and case.group != "Imported":
            netlist = flat(case.netlist)
            kernel = Kernel(netlist, lowered(netlist, resets=False), Variant(), ARCH)
            text = disassembled(kernel)
            registers = re.search(r"EIATTR_REGCOUNT.*?\.word\s+(0x\w+)", text, re.DOTALL)
            assert registers
            counts, circuit = Counter(main_loop(text)), kernel.circuit
            rows = lanes_a_thread(netlist, circuit) * cycles_a_pass(circuit)
            totals = [counts.total(), *(sum(map(counts.__getitem__, k)) for k in _KINDS.values())]
            table.add(case.name, str(int(registers[1], 16)), *(f"{n / rows:.4g}" for n in totals))
    yield table
