"""The library's larger elements, placed and routed on an ECP5."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from benchmarks.report import Table
from designs.gemm import MatrixEngine
from hwgen import Model, SInt, streamed
from hwgen.lang import Design
from hwgen.lib import Biquad, Fft, Gemm, IntSqrt
from hwgen.synthesis import report

TARGET = "fpga.ecp5"


def designs() -> dict[str, tuple[Design, int]]:
    """Each with the clock to ask for."""
    biquad = Biquad(b=[1105, 2210, 1105], a=[16384, -18727, 6763], type=SInt(16))
    return {
        "`designs/gemm.py`: int8, 13x18 by 18x11, 4x4 cells": (MatrixEngine(), 200),
        "`Gemm`: int8, 64x64 by 64x64, 4x4 cells": (Gemm(m=64, k=64, n=64), 200),
        "`designs/gemm.py`: BF16, 2x2 cells": (MatrixEngine(bf16=True, size=2), 150),
        "`Fft`: 1,024 points of 16 bits": (Fft(size=1024), 150),
        "`Biquad`: 16 bits, at interval 6": (streamed(biquad, interval=6), 150),
        "`IntSqrt`: 32 bits": (IntSqrt(), 150),
    }


def accuracy() -> Table:
    """Of the pipelined hardware, on frames of full-scale noise."""
    fft, random = Fft(size=1024), np.random.default_rng(0)
    x = fft.type.quantize(random.uniform(-1, 1, (100, 2 * fft.size)).view(complex))
    y = Model(fft, target=TARGET, clock_mhz=150)(x=np.append(x, np.zeros(fft.lag))).y[fft.lag :]
    exact = np.fft.fft(x).ravel() / fft.size
    table = Table("1,024 points against NumPy, in units of the last place", ["", "RMS", "Worst"])
    for name, found in ("`Fft`", y), ("NumPy's result, rounded", fft.type.quantize(exact)):
        errors = np.abs(found - exact) * 2**fft.type.part.frac
        table.add(name, f"{np.sqrt(np.mean(errors**2)):.2f}", f"{errors.max():.2f}")
    return table


def tables() -> Iterator[Table]:
    yield accuracy()
    columns = ["Design", "MHz asked", "MHz", "LUTs", "Flip-flops", "DSPs", "Block RAMs"]
    table = Table("On an ECP5 after place and route", columns)
    for name, (design, mhz) in designs().items():
        found = report(design, target=TARGET, clock_mhz=mhz)
        cells = mhz, found.fmax_mhz, found.luts, found.flip_flops, found.dsps, found.rams
        table.add(name, *(f"{cell:,.0f}" for cell in cells))
    yield table
