"""The peer: Verilator's own C++ loop over arrays in memory, with no Python and no cocotb."""

from __future__ import annotations

import os
import shutil
import tempfile
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hwgen.ir import Field, Port
from hwgen.ir.rows import Rows
from hwgen.tools import cache, programs

_OPTIMISE = "-O3 -march=native"
_FLAGS = ["-O3", "--x-assign", "fast", "--x-initial", "fast", "--no-assert", "--no-timing"]

_REPEATS = 5
_HARNESS = """
#include <cstdio>
#include <cstring>
#include <ctime>
#include <fstream>
#include <vector>
#include "Vtop.h"

// Usage: peer LANES CYCLES REPEATS. Each port has a file, with a lane's cycles side by side.
int main(int, char **argv) {{
    const size_t lanes = atol(argv[1]), cycles = atol(argv[2]);
    {declare}
    double best = 1e30;
    for (int repeat = atoi(argv[3]); repeat > 0; repeat--) {{
        double seconds = 0;
        for (size_t lane = 0; lane < lanes; lane++) {{
            VerilatedContext context;
            context.threads(1);
            Vtop top(&context);
            const clock_t start = clock();
            for (size_t row = lane * cycles; row < (lane + 1) * cycles; row++) {{
                {cycle}
            }}
            seconds += double(clock() - start) / CLOCKS_PER_SEC;
        }}
        best = std::min(best, seconds);
    }}
    {save}
    printf("%.9f\\n", best);
}}
"""


@dataclass(frozen=True)
class Peer:
    """Some Verilog. Each port is given by its name there; a port left out stays low."""

    files: Mapping[str, bytes]
    top: str
    inputs: Mapping[str, Port]
    outputs: Mapping[str, Port]
    clock: str | None = None
    flags: Sequence[str] = ()

    def harness(self) -> str:
        declare, drive, sample, save = [], [], [], []
        for k, (name, port) in enumerate({**self.inputs, **self.outputs}.items()):
            size = _size(port)
            declare.append(f"std::vector<char> p{k}(lanes * cycles * {size});")
            whole = f"(p{k}.data(), p{k}.size());"
            if name in self.inputs:
                declare.append(f'std::ifstream("{name}").read{whole}')
                drive.append(f"memcpy(&top.{name}, &p{k}[row * {size}], {size});")
            else:
                sample.append(f"memcpy(&p{k}[row * {size}], &top.{name}, {size});")
                save.append(f'std::ofstream("{name}").write{whole}')
        cycle = [*drive, "top.eval();", *sample]
        if self.clock:
            cycle = [f"top.{self.clock} = 0;", *cycle, f"top.{self.clock} = 1;", "top.eval();"]
        return _HARNESS.format(
            declare="\n".join(declare), cycle="\n".join(cycle), save="\n".join(save)
        )

    def build(self, folder: Path) -> None:
        """Leaves the program `peer` there, and in `seconds` how long all cores took to make it."""
        with tempfile.TemporaryDirectory() as name:
            work = Path(name)
            for file, text in {**self.files, "peer.cpp": self.harness().encode()}.items():
                (work / file).write_bytes(text)
            levels = [f"OPT_{part}=-O3" for part in ("FAST", "GLOBAL")]
            command = [
                *(programs.find("verilator"), "--cc", "--exe", "--build", "-o", "peer"),
                *("-j", str(len(os.sched_getaffinity(0))), "-Wno-fatal", "-Wno-lint", "-Wno-style"),
                *("--prefix", "Vtop", "--top-module", self.top, *_FLAGS, *self.flags),
                *(
                    "-CFLAGS",
                    _OPTIMISE,
                    *(arg for level in levels for arg in ("-MAKEFLAGS", level)),
                ),
                *("-MAKEFLAGS", f"CXX={programs.find('c++')}"),
                *("-MAKEFLAGS", f"LINK={programs.find('c++')}", "-MAKEFLAGS", "AR=ar"),
                *(file for file in self.files if file.endswith((".v", ".sv"))),
                "peer.cpp",
            ]
            start = time.perf_counter()
            programs.run(command, what=f"building {self.top} with Verilator", cwd=work)
            (folder / "seconds").write_text(str(time.perf_counter() - start))
            shutil.copy(work / "obj_dir" / "peer", folder)

    def built(self) -> Path:
        versions = [programs.version(name) for name in ("verilator", "c++")]
        key = [self.harness(), self.top, *_FLAGS, *self.flags, *versions, *self.files.values()]
        return cache.entry("benchmark", key, self.build)

    def build_seconds(self) -> float:
        """Of a build made now."""
        with tempfile.TemporaryDirectory() as name:
            self.build(Path(name))
            return float(Path(name, "seconds").read_text())

    def run(
        self, inputs: Sequence[Rows], expected: Sequence[Rows], latency: int = 0, copies: int = 1
    ) -> float:
        """Cycles a second over that many processes, if the outputs are as expected."""
        cycles, lanes = expected[0].shape[:2]
        command = [self.built() / "peer", str(lanes), str(cycles), str(_REPEATS)]

        def rate(_: int) -> float:
            with tempfile.TemporaryDirectory() as folder:
                for (name, port), rows in zip(self.inputs.items(), inputs, strict=True):
                    whole = np.broadcast_to(rows, (cycles, lanes, port.size))
                    Path(folder, name).write_bytes(_packed(port, whole))
                said = programs.run(command, what=f"running {self.top}", cwd=Path(folder))
                for (name, port), rows in zip(self.outputs.items(), expected, strict=True):
                    shown = np.fromfile(Path(folder, name), np.uint8).reshape(lanes, cycles, -1)
                    if shown[:, latency:].tobytes() != _packed(port, rows[: cycles - latency]):
                        raise AssertionError(f"Verilator and hwgen differ on {self.top}.{name}")
            return cycles * lanes / float(said.stdout.split()[-1])

        with ThreadPoolExecutor(copies) as pool:
            return sum(pool.map(rate, range(copies)))


def _size(port: Port) -> int:
    """The bytes of the C++ type that Verilator gives a port."""
    return Field(port.width).size if port.width <= 64 else -(-port.width // 32) * 4


def _packed(port: Port, rows: Rows) -> bytes:
    """As Verilog packs a port, lane after lane."""
    source = np.unpackbits(rows.swapaxes(0, 1), axis=-1, bitorder="little")
    bits = np.zeros((*source.shape[:2], 8 * _size(port)), np.uint8)
    start = 0
    for field in port.fields:
        bits[..., field.lsb : field.lsb + field.width] = source[..., start : start + field.width]
        start += 8 * field.size
    return np.packbits(bits, axis=-1, bitorder="little").tobytes()
