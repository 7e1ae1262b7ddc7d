"""Twenty small designs as people write them, for refining a table of delays."""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any

from hwgen import (
    BF16,
    FP16,
    FP32,
    Array,
    Bit,
    Input,
    Memory,
    Output,
    Reg,
    SInt,
    UInt,
    Wire,
    array,
    case,
    concat,
    delay,
    maximum,
    minimum,
    module,
    mux,
    reference,
    streamed,
    switch,
)
from hwgen.lang import Design
from hwgen.lib import FloatAdd, FloatConvert, FloatMul

U8, U16, U32, S12, S16 = UInt(8), UInt(16), UInt(32), SInt(12), SInt(16)


def kernel(output: Any, **inputs: Any) -> Callable[[Callable[..., Any]], Design]:
    """Makes a design from a function of its inputs."""

    def design(function: Callable[..., Any]) -> Design:
        def definition(self: Any) -> None:
            self.result.drive(function(*(getattr(self, name) for name in inputs)))

        members = {name: Input(type) for name, type in inputs.items()}
        members |= {"result": Output(output), "definition": reference(definition)}
        return module(type(function.__name__.title().replace("_", ""), (), members))()

    return design


@kernel(Array(S12, 2), x=S12, y=S12, angle=S12)
def cordic(x: Any, y: Any, angle: Any) -> Any:
    for step in range(8):
        turn, back = round(math.atan(2**-step) / math.pi * 2048), angle < 0
        x, y, angle = (
            mux(back, x + (y >> step), x - (y >> step)).wrap(S12),
            mux(back, y - (x >> step), y + (x >> step)).wrap(S12),
            mux(back, angle + turn, angle - turn).wrap(S12),
        )
    return [x, y]


@kernel(UInt(12), x=UInt(24))
def square_root(x: Any) -> Any:
    root, rest = 0, 0
    for step in range(12):
        rest = rest << 2 | x[22 - 2 * step : 24 - 2 * step]
        trial = rest - (root << 2 | 1)
        root, rest = root << 1 | (trial >= 0), mux(trial >= 0, trial, rest).wrap(UInt(step + 2))
    return root


@kernel(U16, n=U16, d=U8)
def divide(n: Any, d: Any) -> Any:
    return n // d


@kernel(Array(U8, 3), rgb=Array(U8, 3))
def ycbcr(rgb: Any) -> Any:
    rows = ((66, 129, 25), 16), ((-38, -74, 112), 128), ((112, -94, -18), 128)
    sums = ((sum(k * c for k, c in zip(row, rgb)) + 128 >> 8) + offset for row, offset in rows)
    return [total.saturate(U8) for total in sums]


@kernel(U8, w=Array(U8, 9))
def sobel(w: Any) -> Any:
    across = w[2] + 2 * w[5] + w[8] - w[0] - 2 * w[3] - w[6]
    down = w[6] + 2 * w[7] + w[8] - w[0] - 2 * w[1] - w[2]
    return (abs(across) + abs(down)).saturate(U8)


@kernel(U8, w=Array(U8, 9))
def median(w: Any) -> Any:
    def middle(a: Any, b: Any, c: Any) -> Any:
        return maximum(minimum(a, b), minimum(maximum(a, b), c))

    rows = [list(w[first : first + 3]) for first in (0, 3, 6)]
    lows, highs = [minimum(*row) for row in rows], [maximum(*row) for row in rows]
    return middle(maximum(*lows), middle(*(middle(*row) for row in rows)), minimum(*highs))


@kernel(U32, x=U16, y=U16, key=U16)
def speck(x: Any, y: Any, key: Any) -> Any:
    for number in range(10):
        x = (x.rotr(7) + y).wrap(U16) ^ key.rotl(number)
        y = y.rotl(2) ^ x
    return concat(x, y)


@kernel(U32, h=U32)
def murmur(h: Any) -> Any:
    h = ((h ^ h >> 16) * 0x85EB_CA6B).wrap(U32)
    h = ((h ^ h >> 13) * 0xC2B2_AE35).wrap(U32)
    return h ^ h >> 16


@kernel(UInt(11), a=Array(U8, 8), b=Array(U8, 8))
def differences(a: Any, b: Any) -> Any:
    return sum(abs(x - y) for x, y in zip(a, b))


@kernel(Array(S16, 4), a=Array(S16, 2), b=Array(S16, 2), w=Array(S16, 2))
def butterfly(a: Any, b: Any, w: Any) -> Any:
    exact = b[0] * w[0] - b[1] * w[1], b[0] * w[1] + b[1] * w[0]
    turned = [part + (1 << 14) >> 15 for part in exact]
    return [(x + sign * t).saturate(S16) for sign in (1, -1) for x, t in zip(a, turned)]


@kernel(S16, x=S16, c=Array(S16, 4))
def horner(x: Any, c: Any) -> Any:
    total = c[3]
    for coefficient in c[2], c[1], c[0]:
        total = ((total * x >> 15) + coefficient).saturate(S16)
    return total


@kernel(Array(U32, 4), state=Array(U32, 4))
def chacha(state: Any) -> Any:
    a, b, c, d = state
    for first, second in ((16, 12), (8, 7)) * 2:
        a = (a + b).wrap(U32)
        d = (d ^ a).rotl(first)
        c = (c + d).wrap(U32)
        b = (b ^ c).rotl(second)
    return [a, b, c, d]


@kernel(U16, x=UInt(24))
def logarithm(x: Any) -> Any:
    zeros = x.leading_zeros()
    fraction = x.shl(zeros)[10:23]
    points = [round(2048 * math.log2(1 + n / 32)) for n in range(33)]
    bases = Memory(UInt(11), 32, init=points[:32])
    slopes = Memory(UInt(7), 32, init=[b - a for a, b in pairwise(points)])
    segment = fraction[8:13]
    return ((23 - zeros << 11) + bases[segment] + (slopes[segment] * fraction[:8] >> 8)).wrap(U16)


@kernel(UInt(20), x=U16)
def decimal_digits(x: Any) -> Any:
    digits = UInt(20).const(0)
    for bit in reversed(range(16)):
        parts = [digits[low : low + 4] for low in range(16, -1, -4)]
        parts = [mux(part > 4, part + 3, part).wrap(UInt(4)) for part in parts]
        digits = concat(*parts, x[bit])[:20]
    return digits


@kernel(UInt(17), words=Array(U16, 4), instruction=UInt(11), limit=U16)
def alu(words: Any, instruction: Any, limit: Any) -> Any:
    """Operands from four registers, one of them shifted, and a flag on the result."""
    a, b, y = words[instruction[:2]], words[instruction[2:4]] >> instruction[4:8], Wire(U16)
    results = a + b, a - b, a & b, a | b, a ^ b, a < b, a.view(S16) < b.wrap(S16), b
    with switch(instruction[8:11]):
        for code, result in enumerate(results):
            with case(code):
                y.drive(result.wrap(U16))
    return concat(y > limit, y)


@kernel(S12, x=S12)
def half_band(x: Any) -> Any:
    taps = [delay(x, age) for age in range(11)]
    pairs = (k * (taps[age] + taps[10 - age]) for age, k in ((0, 3), (2, -25), (4, 150)))
    return (sum(pairs) + 256 * taps[5] + 256 >> 9).saturate(S12)


@kernel(Array(Bit, 2), word=U32, pattern=U32, threshold=UInt(10))
def correlator(word: Any, pattern: Any, threshold: Any) -> Any:
    """How many bits matched in the last four words, against a threshold and the last count."""
    matches, total = (~(word ^ pattern)).popcount(), Reg(U8)
    total.drive((total + (matches - delay(matches, 4))).wrap(U8))
    return array([5 * total > threshold, total > delay(total)])


DESIGNS: dict[str, Design] = {
    "CORDIC, 12 bits": cordic,
    "Square root, 24 bits": square_root,
    "Divide, 16 by 8 bits": divide,
    "BF16 add": FloatAdd(format=BF16),
    "FP16 multiply": FloatMul(format=FP16),
    "int32 to FP32": FloatConvert(source=SInt(32), format=FP32),
    "RGB to YCbCr": ycbcr,
    "Sobel": sobel,
    "Median of 9": median,
    "Speck, 10 rounds": speck,
    "Murmur's finaliser": murmur,
    "Sum of 8 differences": differences,
    "FFT butterfly": butterfly,
    "Cubic, by Horner": horner,
    "ChaCha, 2 quarter rounds": chacha,
    "Logarithm, by table": logarithm,
    "Binary to decimal": decimal_digits,
    "ALU with a shifter": alu,
    "Half-band filter, streamed": streamed(half_band),
    "Correlator, streamed": streamed(correlator),
}
