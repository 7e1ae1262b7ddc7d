"""Feedback loops whose own registers are moved into their logic, placed and routed on an ECP5."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from benchmarks.report import Table
from hwgen import (
    BF16,
    Bit,
    Input,
    Memory,
    Output,
    Reg,
    SInt,
    UInt,
    Wire,
    delay,
    module,
    mux,
    reference,
    streamed,
)
from hwgen.lang import Design
from hwgen.synthesis import report

TARGET, MHZ = "fpga.ecp5", 150
S16 = SInt(16)


@module
class Cubic:
    """Two products in a row, in a loop of 16 registers."""

    x = Input(SInt(18))
    y = Output(SInt(18))

    @reference
    def definition(self) -> None:
        y = Wire(SInt(18))
        old = delay(y, 16)
        y.drive((((old * self.x >> 17) * old >> 17) + self.x).saturate(y.type))
        self.y.drive(y)


@module
class Butterfly:
    """The first stage of a 256-point FFT, with its complex product inside the loop."""

    re = Input(S16)
    im = Input(S16)
    y_re = Output(S16)
    y_im = Output(S16)

    @reference
    def definition(self) -> None:
        count = Reg(UInt(8))
        count.drive((count + 1).wrap(count.type))
        turns = np.exp(-2j * np.pi * np.arange(128) / 256) * (2**15 - 1)
        c, s = (
            Memory(S16, 128, [round(t) for t in p])[count[:7]] for p in (turns.real, turns.imag)
        )
        back = Wire(S16), Wire(S16)
        re, im = (delay(part, 128) for part in back)
        a, b = (re - self.re) >> 1, (im - self.im) >> 1
        back[0].drive(mux(count[7], ((a * c - b * s) >> 15).saturate(S16), self.re))
        back[1].drive(mux(count[7], ((a * s + b * c) >> 15).saturate(S16), self.im))
        self.y_re.drive(mux(count[7], (re + self.re) >> 1, re))
        self.y_im.drive(mux(count[7], (im + self.im) >> 1, im))


@module
class Sums:
    """Interleaved BF16 sums of products."""

    sums: int

    a = Input(BF16)
    b = Input(BF16)
    first = Input(Bit)
    y = Output(BF16)

    @reference
    def definition(self) -> None:
        total = Wire(BF16)
        total.drive(mux(self.first, 0, delay(total, self.sums)) + self.a * self.b)
        self.y.drive(total)


def designs() -> dict[str, Design]:
    plain = {"two products, 16 registers": Cubic(), "FFT stage, 128 registers": Butterfly()}
    plain["BF16 sums, 12 registers"] = Sums(sums=12)
    return plain | {f"{name}, streamed": streamed(design) for name, design in plain.items()}


def tables() -> Iterator[Table]:
    columns = ["Loop", "MHz", "Latency", "LUTs", "Flip-flops", "DSPs", "Block RAMs"]
    table = Table(f"Loops asked for {MHZ} MHz, on an ECP5 after place and route", columns)
    for name, design in designs().items():
        found = report(design, target=TARGET, clock_mhz=MHZ)
        cells = found.fmax_mhz, found.latency, found.luts, found.flip_flops, found.dsps, found.rams
        table.add(name, *(f"{cell:,.0f}" for cell in cells))
    yield table
