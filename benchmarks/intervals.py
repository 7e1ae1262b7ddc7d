"""What an interval saves, placed and routed on an ECP5, and how long scheduling takes."""

from __future__ import annotations

import time
from collections.abc import Iterator
from random import Random

import numpy as np

from benchmarks.report import Table
from designs.digits import Digits
from hwgen import (
    FP32,
    Array,
    Input,
    Model,
    Output,
    SInt,
    delay,
    module,
    reference,
    streamed,
)
from hwgen.compiler import compile_design
from hwgen.lang import Design
from hwgen.synthesis import Report, report

TARGET, MHZ = "fpga.ecp5", 150
INTERVALS = 2, 4, 8, 16
S16 = SInt(16)
_DSPS_OF_25K = 28


@module
class Filter:
    """Its coefficients are inputs."""

    x = Input(S16)
    h = Input(Array(S16, 64))
    y = Output()

    @reference
    def definition(self) -> None:
        taps = [self.x]
        while len(taps) < 64:
            taps.append(delay(taps[-1]))
        self.y.drive(sum(tap * h for tap, h in zip(taps, self.h)))


@module
class MatVec:
    m = Input(Array(Array(S16, 8), 8))
    v = Input(Array(S16, 8))
    y = Output(Array(SInt(35), 8))

    @reference
    def definition(self) -> None:
        self.y.drive([sum(a * b for a, b in zip(row, self.v)) for row in self.m])


@module
class Polynomial:
    """Of degree 8, by Horner's rule."""

    x = Input(FP32)
    y = Output(FP32)

    @reference
    def definition(self) -> None:
        first, *rest = (FP32.const(FP32.quantize(1 / (k + 3))) for k in range(9))
        for coefficient in rest:
            first = first * self.x + coefficient
        self.y.drive(first)


@module
class Tangle:
    """Random products and sums, each of which needs the one before."""

    operations: int

    x = Input(Array(S16, 8))
    y = Output(S16)

    @reference
    def definition(self) -> None:
        random, values = Random(1), list(self.x)
        for _ in range(self.operations):
            a, b = values[-1], random.choice(values[-40:-1])
            values.append(random.choice((a * b >> 7, a + b, a - b, a ^ b)).wrap(S16))
        self.y.drive(values[-1])


def kernels() -> dict[str, tuple[Design, int, int]]:
    """Each with its number of products, and the DSP blocks that one takes."""
    return {
        "64-tap FIR": (Filter(), 64, 1),
        "8x8 matrix by vector": (MatVec(), 64, 1),
        "FP32 polynomial": (Polynomial(), 8, 4),
    }


def spacing(design: Design) -> float:
    """The cycles from one transfer to the next, when nothing stalls."""
    model = Model(design, target=TARGET, clock_mhz=MHZ)
    ready = model.start().run(2000, s_axis_tdata=0, s_axis_tvalid=1, m_axis_tready=1).s_axis_tready
    return float(np.diff(np.flatnonzero(ready)).max())


def _cells(found: Report) -> list[str]:
    cells = found.dsps, found.luts, found.flip_flops, found.rams
    return [f"{found.fmax_mhz:.0f}", *(f"{cell:,}" for cell in cells)]


def tables() -> Iterator[Table]:
    columns = ["MHz", "DSPs", "LUTs", "Flip-flops", "Block RAMs"]
    title = f"Asked for {MHZ} MHz, on an ECP5 after place and route"
    table = Table(title, ["Design", "Interval", "Cycles apart", "DSPs allowed", *columns])
    for name, (kernel, products, blocks) in kernels().items():
        for interval in INTERVALS:
            design = streamed(kernel, interval=interval)
            figures = interval, spacing(design), -(-products // interval) * blocks
            part = "25k" if figures[-1] <= _DSPS_OF_25K else "45k"
            for route in (False, True):
                found = report(design, target=TARGET, clock_mhz=MHZ, part=part, route=route)
                label = name + ", with --route" * route
                table.add(label, *(f"{figure:g}" for figure in figures), *_cells(found))
                if found.met:
                    break
    yield table

    table = Table("designs/digits.py on an ECP5", ["Interval", *columns])
    for interval in (1, 64):
        design = streamed(Digits(), last=True, interval=interval)
        table.add(str(interval), *_cells(report(design, target=TARGET, clock_mhz=100, part="85k")))
    yield table

    table = Table("Compiling for an interval of 8 at 100 MHz", ["Operations", "Seconds of CPU"])
    for operations in (1000, 10_000, 100_000):
        start = time.process_time()
        compile_design(streamed(Tangle(operations=operations), interval=8), TARGET, 100)
        table.add(f"{operations:,}", f"{time.process_time() - start:.1f}")
    yield table
