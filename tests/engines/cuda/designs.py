"""Small designs that the tests of the CUDA engine, the runtime and export share."""

import enum

from hwgen import (
    FP32,
    Array,
    Bit,
    Enum,
    Fixed,
    Input,
    Memory,
    Output,
    Reg,
    SInt,
    Struct,
    UInt,
    array,
    delay,
    module,
    reference,
    require,
    stage,
    when,
)

U8, U32 = UInt(8), UInt(32)


@module
class Halve:
    """Fails on an odd x. `copy` depends only on z, and nothing depends on `spare`."""

    x = Input(U32)
    z = Input(U32)
    spare = Input(U8)
    y = Output(U32)
    copy = Output(U32)

    @reference
    def definition(self):
        require(self.x[0] == 0, 'x must be "even" */ é')
        self.y.drive(self.x >> 1)
        self.copy.drive(self.z)


@module
class Total:
    """The sum of the rows so far, which must stay below a million."""

    stages: int = 0

    x = Input(U32)
    y = Output(U32)

    @reference
    def definition(self):
        before = Reg(U32)
        total = U32.wrap(before + self.x)
        before.drive(total)
        require(total < 1_000_000, "too much")
        for _ in range(self.stages):
            total = stage(total)
        self.y.drive(total)


@module
class Histogram:
    """How often x was seen before, starting from 5 for x = 0."""

    x = Input(UInt(4))
    count = Input(Bit)
    y = Output(UInt(16))

    @reference
    def definition(self):
        bins = Memory(UInt(16), 16, init=[5])
        with when(self.count):
            bins.write(self.x, UInt(16).wrap(bins[self.x] + 1))
        self.y.drive(bins[self.x])


def histogram(xs):
    return [list(xs[:t]).count(x) + 5 * (x == 0) for t, x in enumerate(xs)]


SQUARES = [n * n % 251 for n in range(256)]


@module
class Lookup:
    x = Input(U8)
    y = Output(U8)

    @reference
    def definition(self):
        self.y.drive(array([U8.const(n) for n in SQUARES])[self.x])


class Sign(enum.Enum):
    PLUS = 1
    MINUS = 2


RECORD = Struct(int=SInt(5), pair=Array(UInt(20), 2))


@module
class Kinds:
    """A port of each kind of type."""

    sign = Input(Enum(Sign))
    fixed = Input(Fixed(12, 4))
    real = Input(FP32)
    wide = Input(SInt(100))
    record = Input(RECORD)
    signed = Output(Fixed(13, 4))
    doubled = Output(FP32)
    less = Output(SInt(101))
    swapped = Output(RECORD)

    @reference
    def definition(self):
        self.signed.drive(self.fixed)
        with when(self.sign == Sign.MINUS):
            self.signed.drive(-self.fixed)
        self.doubled.drive(self.real + self.real)
        self.less.drive(self.wide - 1)
        pair = self.record["pair"]
        self.swapped.drive(RECORD(int=self.record["int"], pair=[pair[1], pair[0]]))


@module
class Reverse:
    type: object
    delays: int = 0
    x = Input(lambda p: p.type)
    y = Output(lambda p: p.type)

    @reference
    def definition(self):
        items = list(self.x)[::-1]
        for _ in range(self.delays):
            items = [delay(item) for item in items]
        self.y.drive(items)
