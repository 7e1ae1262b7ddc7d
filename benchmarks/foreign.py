"""Small C models called from the cpu engine, against a plain C loop over each, on one core."""

import ctypes
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from benchmarks.report import Table, figure, ratio
from hwgen import ExternalFunction, Input, Model, Output, UInt, module, reference
from hwgen.tools import programs

U32 = UInt(32)
SIZES = (1 << 20, 1 << 23)
"""The arrays of the first fit a last-level cache, and those of the second do not."""
MODELS = {
    "multiply-add": "return x * y + 7;",
    "hash": "x ^= y; x ^= x >> 16; x *= 0x7feb352d; x ^= x >> 15; x *= y | 1; return x ^ x >> 16;",
    "division": "return x / (y >> 20 | 1);",
    "power": "uint32_t p = 1; for (y &= 15; y; y >>= 1, x *= x) if (y & 1) p *= x; return p;",
}
LOOP = """
void loop(long n, const uint32_t *restrict x, const uint32_t *restrict y, uint32_t *restrict z) {
  for (long i = 0; i < n; i++) z[i] = model(x[i], y[i]);
}
"""


@module
class Call:
    function: ExternalFunction

    x = Input(U32)
    y = Input(U32)
    z = Output(U32)

    @reference
    def definition(self) -> None:
        self.z.drive(self.function(self.x, self.y))


def cpu_times(*runs: Callable[[], object]) -> list[float]:
    """The least CPU time of each, in seconds, from several turns."""
    timers = [timeit.Timer(run, timer=time.process_time) for run in runs]
    turns = [[min(timer.repeat(3, 1)) for timer in timers] for _ in range(4)]
    return [min(times) for times in zip(*turns)]


def compare(name: str, body: str, calls: int, folder: Path) -> tuple[str, str, str]:
    source = f"#include <stdint.h>\nstatic uint32_t model(uint32_t x, uint32_t y) {{ {body} }}\n"
    text, library = folder / f"{name}.c", folder / f"{name}{calls}.so"
    text.write_text(source + LOOP)
    options = ["-O3", "-march=native", "-shared", "-fPIC"]
    programs.run([programs.find("cc"), *options, text, "-o", library], what="compiling the loop")
    loop = ctypes.CDLL(str(library)).loop
    function = ExternalFunction("model", [U32, U32], U32, source=source)
    model = Model(Call(function=function), engine="cpu", threads=1)
    x, y = np.random.default_rng(0).integers(0, 2**32, (2, calls), np.uint32)
    z = np.empty_like(x)
    plain, engine = cpu_times(
        lambda: loop(ctypes.c_long(calls), x.ctypes, y.ctypes, z.ctypes), lambda: model(x=x, y=y)
    )
    if not np.array_equal(model(x=x, y=y).z, z):
        raise SystemExit(f"the results of {name} differ")
    return figure(calls / plain / 1e6), figure(calls / engine / 1e6), ratio(plain / engine)


def tables() -> Iterator[Table]:
    table = Table(
        "C models: millions of calls a second, on one core",
        ["Model", "Calls", "C loop, -O3 -march=native", "cpu engine", "Ratio"],
    )
    with tempfile.TemporaryDirectory() as folder:
        for name, body in MODELS.items():
            for calls in SIZES:
                table.add(name, f"{calls:,}", *compare(name, body, calls, Path(folder)))
    yield table
