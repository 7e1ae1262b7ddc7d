"""Feedback loops and modules with streams, pipelined and then placed and routed on an ECP5."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from benchmarks.report import Table
from hwgen import (
    BF16,
    FP32,
    Bit,
    Input,
    Memory,
    Output,
    Reg,
    SInt,
    Stream,
    UInt,
    Wire,
    delay,
    module,
    mux,
    reference,
    streamed,
)
from hwgen.lang import Design
from hwgen.lib import Fifo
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


@module
class Filter:
    """Eight taps and an output register, with a handshake written by hand."""

    s_axis = Input(Stream(S16))
    m_axis = Output(Stream(S16))

    @reference
    def definition(self) -> None:
        moving = self.m_axis.ready | ~self.m_axis.valid
        self.s_axis.ready.drive(moving)
        x, total = self.s_axis.data, 0
        for tap in (-1229, 3571, 9437, 21013, 20731, 9181, 3323, -1453):
            x, total = delay(x, enable=moving & self.s_axis.valid), total + tap * x
        self.m_axis.valid.drive(delay(self.s_axis.valid, enable=moving))
        self.m_axis.data.drive(delay(S16.saturate(total >> 15), enable=moving))


@module
class Square:
    """An FP32 polynomial between two streams, with no register at all."""

    s_axis = Input(Stream(FP32))
    m_axis = Output(Stream(FP32))

    @reference
    def definition(self) -> None:
        x = self.s_axis.data
        self.s_axis.ready.drive(self.m_axis.ready)
        self.m_axis.valid.drive(self.s_axis.valid)
        self.m_axis.data.drive(x * x + x)


@module
class Quotient:
    a = Input(UInt(32))
    b = Input(UInt(8))
    y = Output(UInt(32))

    @reference
    def definition(self) -> None:
        self.y.drive(self.a // self.b)


def with_streams() -> dict[str, Design]:
    return {
        "FIR with its own handshake": Filter(),
        "FP32 x * x + x between streams": Square(),
        "32-bit division, streamed": streamed(Quotient()),
        "`Fifo`, 3,000 words of 33 bits": Fifo(type=UInt(33), depth=3000),
    }


def designs() -> dict[str, Design]:
    plain = {"two products, 16 registers": Cubic(), "FFT stage, 128 registers": Butterfly()}
    plain["BF16 sums, 12 registers"] = Sums(sums=12)
    return plain | {f"{name}, streamed": streamed(design) for name, design in plain.items()}


def tables() -> Iterator[Table]:
    columns = ["Design", "MHz", "Latency", "LUTs", "Flip-flops", "DSPs", "Block RAMs"]
    for title, named in (("Loops", designs()), ("Modules with streams", with_streams())):
        table = Table(f"{title} asked for {MHZ} MHz, on an ECP5 after place and route", columns)
        for name, design in named.items():
            one = report(design, target=TARGET, clock_mhz=MHZ)
            cells = one.fmax_mhz, one.latency, one.luts, one.flip_flops, one.dsps, one.rams
            table.add(name, *(f"{cell:,.0f}" for cell in cells))
        yield table
