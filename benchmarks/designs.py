"""The designs that exist only to be measured."""

from __future__ import annotations

import random
from functools import reduce
from operator import xor

from designs.poly import Poly
from hwgen import (
    Bit,
    Input,
    Memory,
    Output,
    Signal,
    SInt,
    UInt,
    concat,
    delay,
    implementation,
    instance,
    module,
    mux,
    reference,
    when,
)

U8, U16, U32, U256 = UInt(8), UInt(16), UInt(32), UInt(256)
COEFFICIENTS = (62, 42, 6, 3, 17, 91, 5, 29)


@module
class PolyValue:
    """Poly's `y` alone, with eight coefficients."""

    x = Input(U32)
    y = Output(U32)

    @reference
    def definition(self) -> None:
        self.y.drive(instance(Poly(coefficients=COEFFICIENTS), x=self.x).y)


@module
class Mixed:
    """Random operators, each on a result that is not yet used and on one of the last sixteen."""

    operations: int
    widths: tuple[int, ...] = (32,)
    seed: int = 1

    a = Input(U32)
    b = Input(U32)
    y = Output(U32)

    @reference
    def definition(self) -> None:
        rng = random.Random(self.seed)
        values = [self.a, self.b]
        unused = {0, 1}
        done = 0
        while done < self.operations:
            # The oldest unused result goes first, so that none of the work is dead.
            first = min(unused)
            second = rng.choice([k for k in range(len(values))[-16:] if k != first])
            count, result = self.operate(rng, values[first], values[second])
            unused = unused - {first, second} | {len(values)}
            values.append(result.wrap(UInt(rng.choice(self.widths))))
            done += count
        self.y.drive(reduce(xor, [values[k] for k in sorted(unused)]).wrap(U32))

    def operate(self, rng: random.Random, x: Signal, y: Signal) -> tuple[int, Signal]:
        """How many operators it took, and a result that is about as random as x and y."""
        amount = rng.randrange(1, 8)
        count, make = rng.choice(
            [
                (1, lambda: x + y),
                (1, lambda: x - y),
                (1, lambda: x ^ y),
                (2, lambda: x * (y | 1)),
                (2, lambda: x + (y & rng.getrandbits(32))),
                (2, lambda: x ^ (y >> amount)),
                (2, lambda: x.rotl(amount) + y),
                (3, lambda: mux(x < y, ~x, y)),
            ]
        )
        return count, make()


@module
class Crc32:
    """The CRC-32 of a 32-bit word, written bit by bit as a shift register would make it."""

    crc = Input(U32)
    data = Input(U32)
    y = Output(U32)

    @reference
    def definition(self) -> None:
        bits = [self.crc[i] for i in range(32)]
        for i in range(32):
            feedback = bits[0] ^ self.data[i]
            shifted = [*bits[1:], Bit.const(0)]
            bits = [b ^ feedback if 0xEDB88320 >> k & 1 else b for k, b in enumerate(shifted)]
        self.y.drive(concat(*reversed(bits)))


@module
class Crc32Words:
    """The CRC-32 of 64 bits of data, written with a shift and a mux for each bit."""

    crc = Input(U32)
    data = Input(UInt(64))
    y = Output(U32)

    @reference
    def definition(self) -> None:
        crc = self.crc
        for i in range(64):
            crc = mux(crc[0] ^ self.data[i], crc >> 1 ^ 0xEDB88320, crc >> 1)
        self.y.drive(crc)


@module
class ModMul:
    """A product modulo the prime of the curve P-256."""

    modulus: int = 2**256 - 2**224 + 2**192 + 2**96 - 1

    a = Input(U256)
    b = Input(U256)
    y = Output(U256)

    @reference
    def definition(self) -> None:
        self.y.drive(self.a * self.b % self.modulus)


@module
class Average:
    """The mean of two numbers, rounded down, with and without a carry bit."""

    width: int

    a = Input(lambda p: UInt(p.width))
    b = Input(lambda p: UInt(p.width))
    y = Output(lambda p: UInt(p.width))

    @reference
    def definition(self) -> None:
        self.y.drive((self.a + self.b) >> 1)

    @implementation()
    def without_carry(self) -> None:
        self.y.drive(((self.a & self.b) + ((self.a ^ self.b) >> 1)).wrap(UInt(self.width)))


@module
class Fir64:
    """64 taps of 12 bits on 16-bit samples, in direct form."""

    x = Input(SInt(16))
    y = Output(SInt(34))

    @reference
    def definition(self) -> None:
        rng = random.Random(64)
        samples = [self.x]
        for _ in range(63):
            samples.append(delay(samples[-1]))
        self.y.drive(sum(rng.randrange(-2048, 2048) * sample for sample in samples))


@module
class Histogram:
    """Counts each byte's value in a RAM, and gives the count so far."""

    value = Input(U8)
    valid = Input(Bit)
    count = Output(U16)

    @reference
    def definition(self) -> None:
        counts = Memory(U16, 256)
        count = counts[self.value]
        with when(self.valid):
            counts.write(self.value, (count + 1).wrap(U16))
        self.count.drive(delay(count))
