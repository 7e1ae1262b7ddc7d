"""Seeded random designs, each a mix of a few common idioms, for fitting a table of delays."""

from __future__ import annotations

from collections.abc import Callable
from random import Random
from typing import Any

from hwgen import (
    Array,
    Input,
    Memory,
    Output,
    Reg,
    Signal,
    SInt,
    UInt,
    Wire,
    array,
    case,
    concat,
    delay,
    elsewhen,
    maximum,
    minimum,
    module,
    mux,
    reference,
    streamed,
    switch,
    when,
)
from hwgen.lang import Design


class Idioms:
    """Each method that `WEIGHTS` names makes a value from the latest one, `a`, and from others."""

    def __init__(self, random: Random, type: Any, values: list[Signal]) -> None:
        self.random, self.type, self.values, self.width = random, type, values, type.width

    def other(self) -> Any:
        return self.random.choice(self.values[-6:-1])

    def bits(self, value: Any, count: int) -> Any:
        count = min(count, self.width)
        low = self.random.randrange(self.width - count + 1)
        return value[low : low + count]

    def moved(self, value: Any) -> Any:
        return value.rotl(self.random.randrange(1, self.width))

    def add(self, a: Any) -> Any:
        b = self.other() >> self.random.choice([0, 0, 1, 3])
        return a + b if self.random.random() < 0.6 else b - a

    def average(self, a: Any) -> Any:
        return (a + self.other() + self.random.choice([0, 1, self.other()])) >> 1

    def add_or_subtract(self, a: Any) -> Any:
        b = self.other()
        return mux(a[self.width - 1], b + (a >> 2), b - (a >> 2))

    def distance(self, a: Any) -> Any:
        return abs(a - self.other())

    def saturate(self, a: Any) -> Any:
        return (a + self.other()).saturate(self.type)

    def extreme(self, a: Any) -> Any:
        return self.random.choice([minimum, maximum])(a, self.moved(self.other()))

    def reduce(self, a: Any) -> Any:
        b = self.other()
        return mux(a >= b, a - b, a).wrap(self.type) << 1 | b[0]

    def gates(self, a: Any) -> Any:
        b, c, d = self.moved(a), self.other(), self.moved(self.other())
        return self.random.choice([a ^ b ^ c, a & c ^ ~b & d, (a | c) ^ d, a & b | c & d])

    def choose(self, a: Any) -> Any:
        return mux(self.bits(self.random.choice([a, self.other()]), 1), self.moved(a), self.other())

    def test(self, a: Any) -> Any:
        part = self.bits(a, self.random.choice([4, 8, 64]))
        tests = [part == 5, part.any(), part.parity(), a == self.other(), part > 9]
        return mux(self.random.choice(tests), self.other(), self.moved(a))

    def select(self, a: Any) -> Any:
        bits = self.random.choice([2, 2, 3])
        items = [a, *(self.moved(self.other()) for _ in range(2**bits - 1))]
        return array(items)[self.bits(self.random.choice([a, self.other()]), bits)]

    def cases(self, a: Any) -> Any:
        y = Wire(self.type)
        y.drive(a)
        with switch(self.bits(self.random.choice([a, self.other()]), 5)):
            for key in self.random.sample(range(32), self.random.choice([3, 5, 9])):
                with case(key):
                    y.drive(self.moved(self.other()))
        return y

    def branches(self, a: Any) -> Any:
        y = Wire(self.type)
        y.drive(a)
        for number in range(self.random.choice([3, 5, 10])):
            condition = self.bits(self.other(), 2) == self.random.randrange(4)
            with (elsewhen if number else when)(condition):
                y.drive(self.moved(self.other()))
        return y

    def shift(self, a: Any) -> Any:
        amount = self.bits(self.other(), (self.width - 1).bit_length())
        return self.random.choice([a >> amount, a.shl(amount)]) ^ self.other()

    def count(self, a: Any) -> Any:
        bits = a.view(UInt(self.width))
        found = self.random.choice([bits.leading_zeros, bits.leading_zeros, bits.popcount])()
        return self.other() + found

    def table(self, a: Any) -> Any:
        bits, width = self.random.choice([4, 5, 6, 7]), min(self.width, 8)
        words = [self.random.getrandbits(width) for _ in range(2**bits)]
        return a ^ Memory(UInt(width), 2**bits, init=words)[self.bits(a, bits)]

    def product(self, a: Any) -> Any:
        size = self.random.choice([16, 16, 24])
        return (self.bits(a, size) * self.bits(self.other(), 16) >> 5) + self.other()

    def scale(self, a: Any) -> Any:
        return a * self.random.choice([3, 5, 7, 11, 23, 45]) >> 2

    def accumulate(self, a: Any) -> Any:
        total = Reg(self.type)
        with when(self.bits(self.other(), 3) != 0):
            total.drive(mux(self.bits(self.other(), 1), a, total + a).wrap(self.type))
        return total

    def memory(self, a: Any) -> Any:
        bits = self.random.choice([4, 5])
        words = Memory(self.type, 2**bits)
        with when(self.bits(self.other(), 1)):
            words.write(self.bits(self.other(), bits), a)
        return words[self.bits(self.other(), bits)] ^ a

    def broadcast(self, a: Any) -> Any:
        """One condition that enables or steers many bits."""
        condition, line = self.bits(a, 3) == 2, [self.other()]
        is_enable = self.random.random() < 0.5
        for _ in range(self.random.choice([64, 128, 320]) // self.width):
            if is_enable:
                line.append(delay(line[-1], enable=condition))
            else:
                line.append(delay(mux(condition, self.moved(a), line[-1])))
        return line[-1]


WEIGHTS = {
    **{"add": 1, "average": 1.5, "add_or_subtract": 3, "distance": 3, "saturate": 2, "extreme": 2},
    **{"reduce": 3, "gates": 1, "choose": 1, "test": 1.5, "select": 5, "cases": 6, "branches": 6},
    **{"shift": 6, "count": 3, "table": 3, "product": 2, "scale": 2, "accumulate": 2},
    **{"memory": 3, "broadcast": 6},
}
"""About how many LUTs each idiom takes for a bit of its result."""


@module
class Mixture:
    seed: int
    luts: int
    """About how large it is."""

    x = Input(lambda p: Array(p.type, 4))
    y = Output(lambda p: UInt(2 * p.type.width))

    @property
    def type(self) -> Any:
        random = Random(f"type {self.seed}")
        return random.choice([UInt, SInt])(random.choice([8, 8, 12, 16, 16, 20, 24, 32, 48]))

    @reference
    def definition(self) -> None:
        random, values = Random(self.seed), list(self.x)
        idioms, size = Idioms(random, self.type, values), 0.0
        names = list(WEIGHTS)
        # Every idiom leads some designs, so that its own delay decides their rates.
        names = [names[self.seed % len(names)]] * 2 + random.sample(names, random.choice([1, 2, 4]))
        while size < self.luts or len(values) < 8:
            name = random.choice(names)
            make: Callable[[Any], Any] = getattr(idioms, name)
            values.append(make(values[-1]).wrap(self.type))
            size += WEIGHTS[name] * self.type.width
        self.y.drive(concat(values[-1], values[-3]))


def random_design(seed: int, luts: int) -> Design:
    """Some have streams, and so a queue and a clock enable that reaches all of their state."""
    design = Mixture(seed=seed, luts=luts)
    return streamed(design) if seed % 8 == 5 else design


@module
class Lookup:
    """A memory that is read with no register, and so is made of LUTs however deep it is."""

    bits: int
    is_rom: bool

    read = Input(lambda p: UInt(p.bits))
    write = Input(lambda p: UInt(p.bits))
    x = Input(UInt(12))
    y = Output(UInt(12))

    @reference
    def definition(self) -> None:
        random, depth = Random(0), 2**self.bits
        init = [random.getrandbits(12) for _ in range(depth * self.is_rom)]
        words = Memory(UInt(12), depth, init)
        if not self.is_rom:
            words.write(self.write, self.x)
        self.y.drive(words[self.read])
