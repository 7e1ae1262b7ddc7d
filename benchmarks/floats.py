"""Float operators against NumPy, and the rates of the float units.

`python -m benchmarks.floats softfloat` and `python -m benchmarks.floats pairs` are the checks
that are too long for the test suite.
"""

from __future__ import annotations

import argparse
import operator
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from benchmarks.report import Table, best_time, figure, ratio
from hwgen import (
    BF16,
    FP8_E4M3,
    FP16,
    FP32,
    FP64,
    Array,
    Float,
    Input,
    Model,
    Output,
    UInt,
    check,
    implementation,
    instance,
    module,
    reference,
    use,
)
from hwgen.lang.modules import implementations_of
from hwgen.lib.floats import FloatAdd, FloatDiv, FloatFma, FloatMul, FloatSqrt

_ROWS = 1 << 18
_CASES = 1_000_000


@module
class MultiplyAdd:
    format: Float

    a = Input(lambda p: p.format)
    b = Input(lambda p: p.format)
    c = Input(lambda p: p.format)
    y = Output(lambda p: p.format)

    @reference
    def definition(self) -> None:
        self.y.drive(self.a * self.b + self.c)


@module
class AgainstTheProcessor:
    """Each implementation's values against the processor's, and its flags against the reference."""

    unit: Any
    names: tuple[str, ...]
    operation: Callable[[Any, Any], Any]

    a = Input(lambda p: p.unit.format)
    b = Input(lambda p: p.unit.format)
    y = Output(lambda p: Array(p.unit.format, len(p.names)))
    flags = Output(lambda p: Array(UInt(5), len(p.names)))

    @reference
    def definition(self) -> None:
        self.y.drive([self.operation(self.a, self.b)] * len(self.names))
        self.flags.drive([instance(self.unit, a=self.a, b=self.b).flags] * len(self.names))

    @implementation
    def hardware(self) -> None:
        outs = [instance(use(self.unit, name), a=self.a, b=self.b) for name in self.names]
        self.y.drive([out.y for out in outs])
        self.flags.drive([out.flags for out in outs])


def _operands(format: Float, count: int) -> dict[str, Any]:
    return dict(zip("abc", format.quantize(np.random.default_rng(0).normal(size=(count, _ROWS)))))


def _rate(run: Callable[..., object], operands: dict[str, Any]) -> float:
    return _ROWS / best_time(partial(run, **operands), budget=0.2) / 1e6


def tables() -> Iterator[Table]:
    table = Table(
        "`a * b + c` in a reference: millions a second on one core",
        ["Format", "NumPy", "hwgen", "Ratio"],
    )
    for format in (FP8_E4M3, FP16, BF16, FP32, FP64):
        operands = _operands(format, 3)
        peer = _rate(lambda a, b, c: a * b + c, operands)
        rate = _rate(Model(MultiplyAdd(format=format), engine="cpu", threads=1), operands)
        table.add(str(format), figure(peer), figure(rate), ratio(rate / peer))
    yield table

    formats = (FP16, FP32, FP64)
    table = Table("Float units: millions a second on one core", ["Unit", *map(str, formats)])
    for unit in (FloatAdd, FloatMul, FloatFma, FloatDiv, FloatSqrt):
        for name in ["reference", *(body.name for body in implementations_of(unit()))]:
            rates = (
                _rate(
                    Model(use(unit(format=f), name), engine="cpu", threads=1),
                    _operands(f, unit.operands),
                )
                for f in formats
            )
            table.add(f"`{unit.__name__}`, {name}", *map(figure, rates))
    yield table


def against_softfloat() -> None:
    from tests.lib.floats import softfloat

    def compare(what: str, run: Callable[..., int], *arguments: Any) -> None:
        print(f"{what}: {run(*arguments, _CASES)} bodies agree on {_CASES:,} cases", flush=True)

    for format in (FP16, FP32, FP64):
        compare(f"FloatCompare, {format}", softfloat.compare_comparison, format)
    for tininess in ("after", "before"):
        modes = f"each mode, tininess {tininess}"
        for unit, format in product(softfloat.FUNCTIONS, (FP16, FP32, FP64)):
            what = f"{unit.__name__}, {format}, {modes}"
            compare(what, softfloat.compare_arithmetic, unit, format, tininess)
        for source, format in softfloat.CONVERSIONS:
            what = f"FloatConvert, {source} to {format}, {modes}"
            compare(what, softfloat.compare_conversion, source, format, tininess)


def all_pairs() -> None:
    units = {FloatAdd: operator.add, FloatMul: operator.mul}
    for format, (unit, operation) in product((FP16, BF16), units.items()):
        names = tuple(body.name for body in implementations_of(unit(format=format)))
        design = AgainstTheProcessor(unit=unit(format=format), names=names, operation=operation)
        wall, cpu = time.perf_counter(), time.process_time()
        checked = check(use(design, "hardware"), exhaustive=True)
        print(
            f"{unit.__name__}, {format}, {' and '.join(names)}: all {checked.vectors:,} pairs on "
            f"{checked.engine} in {time.perf_counter() - wall:.0f} s "
            f"({time.process_time() - cpu:.0f} s of CPU time)",
            flush=True,
        )


if __name__ == "__main__":
    checks = {"softfloat": against_softfloat, "pairs": all_pairs}
    parser = argparse.ArgumentParser("python -m benchmarks.floats")
    parser.add_argument("check", choices=checks)
    checks[parser.parse_args().check]()
