"""Small C models, on the cpu engine and by `map`, against a plain C loop over each, on one core."""

import ctypes
import statistics
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.report import Table, figure, ratio
from hwgen import (
    FP16,
    FP32,
    Array,
    ExternalFunction,
    Input,
    Model,
    Output,
    Struct,
    Type,
    UInt,
    module,
    reference,
)
from hwgen.running.values import stored_dtype
from hwgen.tools import programs

U32 = UInt(32)
SIZES = (1 << 20, 1 << 23)
"""In 32-bit words. The arrays of the first fit a last-level cache, and the others do not."""
HEADERS = """
#include <math.h>
#include <stdint.h>
typedef struct { uint32_t re, im; } Pair;
typedef struct { uint32_t v[4]; } Block;
"""


class Case(NamedTuple):
    """A function of two values of one type, which returns another."""

    body: str
    type: Type = U32
    c_type: str = "uint32_t"
    length: int = 0
    """If this is set, x is an array."""
    shared: int = 0
    """If this is set, y is one array for all calls, and only `map` is measured."""


MODELS = {
    "multiply-add": Case("return x * y + 7;"),
    "hash": Case(
        "x ^= y; x ^= x >> 16; x *= 0x7feb352d; x ^= x >> 15; x *= y | 1; return x ^ x >> 16;"
    ),
    "division": Case("return x / (y >> 20 | 1);"),
    "power": Case("uint32_t p = 1; for (y &= 15; y; y >>= 1, x *= x) if (y & 1) p *= x; return p;"),
    "sine": Case("return sinf(x) * y;", FP32, "float"),
    "FP16 product": Case("return (float)x * (float)y;", FP16, "_Float16"),
    "128-bit product": Case("return x * y;", UInt(128), "unsigned __int128"),
    "struct product": Case(
        "return (Pair){x.re * y.re - x.im * y.im, x.re * y.im + x.im * y.re};",
        Struct(re=U32, im=U32),
        "Pair",
    ),
    "array in a struct": Case(
        "for (int i = 0; i < 4; i++) x.v[i] += y.v[3 - i]; return x;",
        Struct(v=Array(U32, 4)),
        "Block",
    ),
    "table of 4,096": Case("return y[x >> 20] ^ x;", shared=4096),
    "dot product of 64": Case(
        "T sum = 0; for (int i = 0; i < 64; i++) sum += x[i] * y[i]; return sum;",
        length=64,
        shared=64,
    ),
}
LOOP = """
void loop(long n, const T *restrict x, const T *restrict y, T *restrict z) {{
  for (long i = 0; i < n; i++) z[i] = model({x}, {y});
}}
"""


@module
class Call:
    function: ExternalFunction

    x = Input(lambda p: p.function.returns)
    y = Input(lambda p: p.function.returns)
    z = Output(lambda p: p.function.returns)

    @reference
    def definition(self) -> None:
        self.z.drive(self.function(self.x, self.y))


def cpu_times(*runs: Callable[[], object]) -> list[float]:
    """The least CPU time of each, in seconds, from several turns."""
    timers = [timeit.Timer(run, timer=time.process_time) for run in runs]
    turns = [[min(timer.repeat(2, 1)) for timer in timers] for _ in range(3)]
    return [min(times) for times in zip(*turns)]


def values(type: Type, calls: int, seed: int) -> Any:
    dtype, rng = stored_dtype(type), np.random.default_rng(seed)
    if dtype.kind == "f":
        return rng.standard_normal(calls, np.float32).astype(dtype)
    words = rng.integers(0, 2**32, calls * dtype.itemsize // 4, np.uint32)
    return np.frombuffer(words, dtype)


def compare(name: str, case: Case, calls: int, folder: Path) -> list[float]:
    """The seconds that the C loop, `map` and the cpu engine take."""
    types = [Array(case.type, n) if n else case.type for n in (case.length, case.shared)]
    x_type, y_type = ("const T *" if isinstance(type, Array) else "T" for type in types)
    source = f"{HEADERS}typedef {case.c_type} T;\n"
    source += f"static T model({x_type} x, {y_type} y) {{ {case.body} }}\n"
    text, library = folder / f"{name}.c", folder / f"{name}{calls}.so"
    row = f"x + i * {case.length}" if case.length else "x[i]"
    text.write_text(source + LOOP.format(x=row, y="y" if case.shared else "y[i]"))
    options = ["-O3", "-march=native", "-shared", "-fPIC", "-lm", "-o", str(library)]
    programs.run([programs.find("cc"), text, *options], what="compiling the loop")
    loop = ctypes.CDLL(str(library)).loop
    function = ExternalFunction("model", types, case.type, source=source)
    x, y = values(types[0], calls, 0), values(case.type, case.shared or calls, 1)
    z = np.empty(calls, stored_dtype(case.type))
    runs: list[Callable[[], Any]] = [
        lambda: loop(ctypes.c_long(calls), x.ctypes, y.ctypes, z.ctypes),
        lambda: function.map(x, y, threads=1, wide="words"),
    ]
    if not case.shared:
        model = Model(Call(function=function), engine="cpu", threads=1, wide="words")
        runs.append(lambda: model(x=x, y=y).z)
    times = cpu_times(*runs)
    if any(run().tobytes() != z.tobytes() for run in runs[1:]):
        raise SystemExit(f"the results of {name} differ")
    return times


def tables() -> Iterator[Table]:
    table = Table(
        "C models: millions of calls a second, on one core",
        ["Model", "Calls", "C loop, -O3 -march=native", "map", "Ratio", "cpu engine", "Ratio"],
    )
    ratios: list[list[float]] = [[], []]
    with tempfile.TemporaryDirectory() as folder:
        for name, case in MODELS.items():
            row = stored_dtype(case.type).itemsize * (case.length or 1)
            for calls in (size * 4 // row for size in SIZES):
                plain, *ours = compare(name, case, calls, Path(folder))
                cells = [name, f"{calls:,}", figure(calls / plain / 1e6)]
                for seconds, column in zip(ours, ratios):
                    column.append(plain / seconds)
                    cells += [figure(calls / seconds / 1e6), ratio(column[-1])]
                table.add(*cells, *[""] * (len(table.columns) - len(cells)))
    for title, summary in {"Geometric mean": statistics.geometric_mean, "Worst": min}.items():
        mapped, engine = (ratio(summary(column)) for column in ratios)
        table.add(title, "", "", "", mapped, "", engine)
    yield table
