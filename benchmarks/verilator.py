"""The peer: Verilator's own C++ loop over arrays in memory, with no Python and no cocotb."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hwgen.ir import Field, Port
from hwgen.ir.rows import Rows
from hwgen.tools import cache, programs

QUICK = ("-O0",)
OPTIMISED = ("-O3", "-march=native", "-fcf-protection=none")
FASTEST = (*OPTIMISED, "-flto=auto")
"""For the C++ compiler. The last inlines Verilator's runtime into the loop."""
_FLAGS = ["-O3", "--x-assign", "fast", "--x-initial", "fast", "--no-assert", "--no-timing"]
_RUNTIME = ("verilated", "verilated_threads", "verilated_dpi")
_UNIT_BYTES = 2_000_000

_REPEATS = 5
_HARNESS = """
#include <chrono>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <fstream>
#include <vector>
#include "Vtop.h"

static double now() {{
    using namespace std::chrono;
    return duration<double>(steady_clock::now().time_since_epoch()).count();
}}

// Usage: peer LANES CYCLES REPEATS SAVE. Each port has a file, with a lane's cycles side by side.
// It prints when it began and ended, and the CPU seconds of its best repeat.
int main(int, char **argv) {{
    const size_t lanes = atol(argv[1]), cycles = atol(argv[2]);
    {declare}
    double best = 1e30, began = now();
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
    printf("%.9f %.9f %.9f\\n", began, now(), best);
    if (!atoi(argv[4])) return 0;
    {save}
}}
"""


def cpu_time() -> float:
    """Of this process and the programs that it ran."""
    return sum(os.times()[:4])


def _compile(*arguments: str | Path, cwd: Path) -> None:
    asked = [programs.find("verilator"), "--getenv", "VERILATOR_ROOT"]
    include = Path(programs.run(asked, what="locating Verilator").stdout.strip(), "include")
    common = ["-std=gnu++17", "-w", "-DVERILATOR=1", f"-I{include}", f"-I{include / 'vltstd'}"]
    programs.run([programs.find("c++"), *common, *arguments], what="compiling a peer", cwd=cwd)


def versions() -> list[str]:
    return [programs.version(name) for name in ("verilator", "c++")]


def runtime(parts: Sequence[str] = _RUNTIME) -> Path:
    """Verilator's runtime, which is the same for every design and so is compiled once."""
    options = [*FASTEST, "-ffat-lto-objects"]

    def make(folder: Path) -> None:
        (folder / "runtime.cpp").write_text("".join(f"#include <{n}.cpp>\n" for n in parts))
        _compile(*options, "-c", "runtime.cpp", cwd=folder)

    return cache.entry("benchmark", [*options, *parts, *versions()], make) / "runtime.o"


def _header(options: Sequence[str]) -> Path:
    """Likewise its header."""

    def make(folder: Path) -> None:
        (folder / "all.h").write_text("#include <verilated.h>\n")
        _compile(*options, "-x", "c++-header", "all.h", "-o", "all.h.gch", cwd=folder)

    return cache.entry("benchmark", ["header", *options, *versions()], make) / "all.h"


def _units(files: Sequence[Path]) -> list[str]:
    """Texts that include the files. Few are best, since each pays for the design's headers."""
    units: list[str] = []
    size = _UNIT_BYTES
    for file in files:
        if size >= _UNIT_BYTES:
            units, size = [*units, ""], 0
        units[-1] += f'#include "{file.name}"\n'
        size += file.stat().st_size
    return units


def verilate(folder: Path, top: str, arguments: Sequence[str]) -> Path:
    """Translates the Verilog there, and gives the folder of C++."""
    command = [programs.find("verilator"), "--cc", "-Wno-fatal", "-Wno-lint", "-Wno-style"]
    command += ["--prefix", "Vtop", "--top-module", top, *_FLAGS, *arguments]
    programs.run(command, what=f"building {top} with Verilator", cwd=folder)
    return folder / "obj_dir"


def link(folder: Path, program: Path, options: Sequence[str], more: Sequence[str] = ()) -> None:
    """Makes a program of all the C++ there. `more` is for the linker."""
    # Verilator marks the code that runs only at the start, which is not worth optimising.
    by_options: dict[Sequence[str], list[Path]] = {}
    for path in sorted(folder.glob("*.cpp")):
        by_options.setdefault(QUICK if "__Slow" in path.name else options, []).append(path)
    objects: list[str] = []
    for each, files in by_options.items():
        for unit in _units(files):
            (folder / "unit.cc").write_text(unit)
            objects.append(f"unit{len(objects)}.o")
            flags = [*each, "-include", str(_header(each))]
            _compile(*flags, "-c", "unit.cc", "-o", objects[-1], cwd=folder)
    objects += [str(runtime()), *more, "-pthread", "-latomic"]
    _compile(*options, *["-fno-lto"] * (options != FASTEST), *objects, "-o", program, cwd=folder)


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

    def build(self, folder: Path, options: Sequence[str] = FASTEST) -> None:
        """Leaves the program `peer` there, and in `seconds` the CPU time that making it took."""
        runtime(), _header(QUICK), _header(options)  # which are not timed
        with tempfile.TemporaryDirectory() as name:
            work, start = Path(name), cpu_time()
            for file, text in self.files.items():
                (work / file).parent.mkdir(exist_ok=True)
                (work / file).write_bytes(text)
            files = [file for file in self.files if file.endswith((".v", ".sv"))]
            made = verilate(work, self.top, [*self.flags, *files])
            (made / "peer.cpp").write_text(self.harness())
            link(made, folder / "peer", options)
            (folder / "seconds").write_text(str(cpu_time() - start))

    def built(self) -> Path:
        key = [self.harness(), self.top, *_FLAGS, *FASTEST, *self.flags, *versions()]
        return cache.entry("benchmark", [*key, *self.files.values()], self.build)

    def build_seconds(self, options: Sequence[str] = OPTIMISED) -> float:
        """The CPU time of a build made now. The runtime and its header are already compiled."""
        with tempfile.TemporaryDirectory() as name:
            self.build(Path(name), options)
            return float(Path(name, "seconds").read_text())

    @contextmanager
    def loaded(
        self, inputs: Sequence[Rows], expected: Sequence[Rows], latency: int = 0
    ) -> Iterator[Loaded]:
        """Ready to be timed on these inputs, as often as needed."""
        cycles, lanes = expected[0].shape[:2]
        wanted = {
            name: _packed(port, rows[: cycles - latency])
            for (name, port), rows in zip(self.outputs.items(), expected, strict=True)
        }
        with tempfile.TemporaryDirectory() as folder:
            for (name, port), rows in zip(self.inputs.items(), inputs, strict=True):
                whole = np.broadcast_to(rows, (cycles, lanes, port.size))
                Path(folder, name).write_bytes(_packed(port, whole))
            yield Loaded(self.built() / "peer", Path(folder), cycles, lanes, latency, wanted)

    def run(self, inputs: Sequence[Rows], expected: Sequence[Rows], latency: int = 0) -> float:
        """Cycles a CPU second, if the outputs are as expected."""
        with self.loaded(inputs, expected, latency) as peer:
            return peer.rate()


@dataclass(frozen=True)
class Loaded:
    """A peer's program, and the folder that holds its inputs."""

    program: Path
    folder: Path
    cycles: int
    lanes: int
    latency: int
    expected: Mapping[str, bytes]

    def _times(self, repeats: int, save: bool = False) -> list[float]:
        command = [self.program, *map(str, (self.lanes, self.cycles, repeats, int(save)))]
        said = programs.run(command, what="running Verilator's loop", cwd=self.folder)
        return [float(number) for number in said.stdout.split()[-3:]]

    def rate(self, repeats: int = _REPEATS) -> float:
        """Cycles a CPU second, if the outputs are as expected."""
        *_, best = self._times(repeats, save=True)
        for name, wanted in self.expected.items():
            shown = np.fromfile(self.folder / name, np.uint8).reshape(self.lanes, self.cycles, -1)
            if shown[:, self.latency :].tobytes() != wanted:
                raise AssertionError(f"Verilator and hwgen differ on {name}")
        return self.cycles * self.lanes / best

    def wall_rate(self, processes: int, repeats: int) -> float:
        """Of that many together, from when the first begins until the last ends."""
        with ThreadPoolExecutor(processes) as pool:
            began, ended, _ = zip(*pool.map(self._times, [repeats] * processes))
        return processes * repeats * self.cycles * self.lanes / (max(ended) - min(began))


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
