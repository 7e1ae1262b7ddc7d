"""Small everyday datapaths, to measure the engine on more than the headline designs."""

from __future__ import annotations

import math
import random
from functools import reduce
from operator import xor

from hwgen import (
    Array,
    Bit,
    Input,
    Output,
    Signal,
    SInt,
    UInt,
    array,
    concat,
    maximum,
    minimum,
    module,
    mux,
    reference,
)

U8, U16, U32, S20 = UInt(8), UInt(16), UInt(32), SInt(20)


@module
class Alu:
    """Sixteen operations on 32 bits."""

    a = Input(U32)
    b = Input(U32)
    op = Input(UInt(4))
    y = Output(U32)

    @reference
    def definition(self) -> None:
        a, b, n = self.a, self.b, self.b[:5]
        signed_a, signed_b = a.view(SInt(32)), b.view(SInt(32))
        results = [a + b, a - b, a & b, a | b, a ^ b, a.shl(n), a >> n, signed_a >> n, a.rotl(n)]
        results += [signed_a < signed_b, a < b, a * b, a * b >> 32, minimum(a, b)]
        results += [a.popcount(), a.leading_zeros()]
        self.y.drive(array(U32.wrap(results))[self.op])


@module
class Sort:
    """An odd-even transposition network."""

    x = Input(Array(U16, 8))
    y = Output(Array(U16, 8))

    @reference
    def definition(self) -> None:
        v = list(self.x)
        for step in range(len(v)):
            for i in range(step % 2, len(v) - 1, 2):
                v[i], v[i + 1] = minimum(v[i], v[i + 1]), maximum(v[i], v[i + 1])
        self.y.drive(v)


@module
class Cipher:
    """Two rounds with the shape of AES, and a random S-box."""

    block = Input(Array(U8, 16))
    key = Input(Array(U8, 16))
    y = Output(Array(U8, 16))

    @reference
    def definition(self) -> None:
        box = array([U8.const(n) for n in random.Random(1).sample(range(256), 256)])
        state = list(self.block)
        for _ in range(2):
            moved = [box[state[5 * i % 16]] for i in range(16)]
            mixed = [byte for i in range(0, 16, 4) for byte in self.mix(moved[i : i + 4])]
            state = list(map(xor, mixed, self.key))
        self.y.drive(state)

    def mix(self, column: list[Signal]) -> list[Signal]:
        pairs = [a ^ b for a, b in zip(column, column[1:] + column[:1])]
        doubled = [pair.shl(1) ^ mux(pair[7], U8.const(0x1B), U8.const(0)) for pair in pairs]
        return [byte ^ twice ^ reduce(xor, column) for byte, twice in zip(column, doubled)]


@module
class ChaCha:
    """Four of its rounds."""

    x = Input(Array(U32, 16))
    y = Output(Array(U32, 16))

    @reference
    def definition(self) -> None:
        v = list(self.x)
        for slant in (0, 1, 0, 1):
            for column in range(4):
                a, b, c, d = (4 * row + (column + slant * row) % 4 for row in range(4))
                for total, term, mixed, n in (
                    (a, b, d, 16),
                    (c, d, b, 12),
                    (a, b, d, 8),
                    (c, d, b, 7),
                ):
                    v[total] = U32.wrap(v[total] + v[term])
                    v[mixed] = (v[mixed] ^ v[total]).rotl(n)
        self.y.drive(v)


@module
class Cordic:
    """A cosine, in sixteen rotations."""

    angle = Input(SInt(16))
    y = Output(S20)

    @reference
    def definition(self) -> None:
        x, y, z = S20.const(80_000), S20.const(0), S20.wrap(self.angle)
        for i in range(16):
            steps = -(y >> i), x >> i, -round(math.atan(2**-i) * 2**15)
            x, y, z = [S20.wrap(mux(z < 0, v - d, v + d)) for v, d in zip((x, y, z), steps)]
        self.y.drive(x)


@module
class Divider:
    """Restoring division, a bit at a time."""

    a = Input(U16)
    b = Input(U16)
    y = Output(U16)

    @reference
    def definition(self) -> None:
        rest, bits = UInt(17).const(0), []
        for i in reversed(range(16)):
            rest = concat(rest[:16], self.a[i])
            bits.append(rest >= self.b)
            rest = mux(bits[-1], rest - self.b, rest).wrap(UInt(17))
        self.y.drive(concat(*bits))


@module
class Dot:
    """Sixteen products of signed bytes."""

    a = Input(Array(SInt(8), 16))
    b = Input(Array(SInt(8), 16))
    y = Output(S20)

    @reference
    def definition(self) -> None:
        self.y.drive(sum(a * b for a, b in zip(self.a, self.b)))


@module
class Ripple:
    """An adder of gates."""

    a = Input(U32)
    b = Input(U32)
    y = Output(U32)

    @reference
    def definition(self) -> None:
        carry, bits = Bit.const(0), []
        for a, b in ((self.a[i], self.b[i]) for i in range(32)):
            bits.append(a ^ b ^ carry)
            carry = a & b | carry & (a ^ b)
        self.y.drive(concat(*reversed(bits)))
