"""A plain sum of absolute differences, mapped onto a hand-made cell by one rule."""

from hwgen import (
    Array,
    Input,
    Output,
    Signal,
    UInt,
    externmodule,
    instance,
    module,
    reference,
    rewritten,
    rule,
)


@module
class Sad:
    """How far apart two blocks of pixels are, as motion estimation measures it."""

    pixels: int = 16

    a = Input(lambda p: Array(UInt(8), p.pixels))
    b = Input(lambda p: Array(UInt(8), p.pixels))
    y = Output()

    @reference
    def definition(self) -> None:
        self.y.drive(sum(abs(a - b) for a, b in zip(self.a, self.b)))


@externmodule("sad_cell", verilog="rtl/sad_cell.sv")
class SadCell:
    WIDTH: int
    TOTAL: int

    a = Input(lambda p: UInt(p.WIDTH))
    b = Input(lambda p: UInt(p.WIDTH))
    total = Input(lambda p: UInt(p.TOTAL))
    y = Output(lambda p: UInt(p.TOTAL))

    @reference
    def model(self) -> None:
        self.y.drive((self.total + abs(self.a - self.b)).wrap(self.y.type))


@rule
def on_sad_cell(total: Signal, a: Signal, b: Signal) -> tuple[Signal, Signal]:
    plain = total + abs(a - b)
    cell = SadCell(WIDTH=max(a.type.width, b.type.width), TOTAL=plain.type.width)
    return plain, instance(cell, a=a, b=b, total=total).y


top = rewritten(Sad(), on_sad_cell)
