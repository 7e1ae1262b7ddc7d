"""The area of some small designs on an ECP5, by Yosys."""

from __future__ import annotations

from collections.abc import Iterator

from benchmarks.report import Table
from hwgen import FP32, Input, Output, UInt, delay, module, reference
from hwgen.lib import Fifo
from hwgen.synthesis import report


@module
class Sum:
    """A float adder whose flags are not used."""

    a = Input(FP32)
    b = Input(FP32)
    y = Output(FP32)

    @reference
    def definition(self) -> None:
        self.y.drive(self.a + self.b)


@module
class Line:
    width: int
    cycles: int

    x = Input(lambda p: UInt(p.width))
    y = Output(lambda p: UInt(p.width))

    @reference
    def definition(self) -> None:
        self.y.drive(delay(self.x, self.cycles))


DESIGNS = [
    ("`Fifo`, 512 words of 33 bits", Fifo(type=UInt(32), depth=512, last=True), True),
    ("FP32 adder without flags, `-nowidelut`", Sum(), False),
    ("`delay` of 16 bits by 64", Line(width=16, cycles=64), True),
    ("`delay` of 32 bits by 512", Line(width=32, cycles=512), True),
]
"""A name, a design, and whether Yosys may join LUTs into wider ones."""


def tables() -> Iterator[Table]:
    table = Table("Area on an ECP5, with no clock", ["Design", "LUTs", "Flip-flops", "Block RAMs"])
    for name, design, wide_luts in DESIGNS:
        found = report(design, target="fpga.ecp5", place=False, wide_luts=wide_luts)
        table.add(name, *(f"{cell:,}" for cell in (found.luts, found.flip_flops, found.rams)))
    yield table
