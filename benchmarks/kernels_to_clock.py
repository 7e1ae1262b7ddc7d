"""Twenty small designs for judging `--clock`. The table of delays is never fitted on these."""

from __future__ import annotations

from functools import reduce
from operator import xor
from typing import Any

from hwgen import (
    BF16,
    FP16,
    FP32,
    Array,
    Bit,
    Reg,
    SInt,
    UInt,
    array,
    concat,
    delay,
    maximum,
    minimum,
    mux,
    streamed,
)
from hwgen.lang import Design
from hwgen.lib import FloatAdd, FloatConvert, FloatMul
from scripts.kernels import S12, S16, U8, U16, U32, kernel

S8, U12 = SInt(8), UInt(12)


@kernel(Array(U16, 4), x=Array(U16, 4))
def sort(x: Any) -> Any:
    items = list(x)
    for i, j in (0, 1), (2, 3), (0, 2), (1, 3), (1, 2):
        items[i], items[j] = minimum(items[i], items[j]), maximum(items[i], items[j])
    return items


@kernel(Array(U8, 3), over=Array(U8, 3), under=Array(U8, 3), alpha=U8)
def blend(over: Any, under: Any, alpha: Any) -> Any:
    totals = [a * alpha + b * (255 - alpha) + 128 for a, b in zip(over, under)]
    return [(total + (total >> 8) >> 8).wrap(U8) for total in totals]


@kernel(U12, corners=Array(U12, 4), x=UInt(6), y=UInt(6))
def bilinear(corners: Any, x: Any, y: Any) -> Any:
    def between(a: Any, b: Any, share: Any) -> Any:
        return (a + ((b - a) * share + 32 >> 6)).wrap(U12)

    return between(between(corners[0], corners[1], x), between(corners[2], corners[3], x), y)


@kernel(Array(U32, 2), v=Array(U32, 2), key=Array(U32, 2))
def xtea(v: Any, key: Any) -> Any:
    a, b = v
    for number in range(3):
        mixed = (b << 4 ^ b >> 5) + b ^ key[number % 2] + 0x9E37_79B9 * (number + 1)
        a, b = b, (a + mixed).wrap(U32)
    return [a, b]


@kernel(U16, re=S16, im=S16)
def magnitude(re: Any, im: Any) -> Any:
    large, small = maximum(abs(re), abs(im)), minimum(abs(re), abs(im))
    return maximum(large, large - (large >> 3) + (small >> 1)).saturate(U16)


@kernel(UInt(27), word=U32)
def hamming(word: Any) -> Any:
    """Corrects one wrong bit of 32, and flags two."""
    checks = [reduce(xor, (word[n] for n in range(32) if n >> k & 1)) for k in range(5)]
    syndrome, is_odd = concat(*reversed(checks)), word.parity()
    data = [word[n] ^ is_odd & (syndrome == n) for n in range(32) if n & n - 1]
    return concat(syndrome.any() & (is_odd == 0), *data)


@kernel(U8, x=S16)
def mu_law(x: Any) -> Any:
    size = (minimum(abs(x), 32635) + 132).wrap(UInt(15))
    exponent = (8 - size[7:15].leading_zeros() - 1).wrap(UInt(3))
    return ~concat(x < 0, exponent, (size >> exponent)[3:7])


@kernel(Array(S12, 4), x=Array(SInt(9), 4))
def cosine_transform(x: Any) -> Any:
    even, odd = (x[0] + x[3], x[1] + x[2]), (x[0] - x[3], x[1] - x[2])
    sums = 64 * (even[0] + even[1]), 83 * odd[0] + 36 * odd[1]
    differences = 64 * (even[0] - even[1]), 36 * odd[0] - 83 * odd[1]
    return [(total + 16 >> 5).saturate(S12) for total in (*sums, *differences)]


@kernel(S8, total=SInt(24), bias=S16, scale=UInt(15), shift=UInt(4), zero=S8)
def requantise(total: Any, bias: Any, scale: Any, shift: Any, zero: Any) -> Any:
    scaled = (total + bias) * scale >> 14 >> shift
    return (maximum(scaled + 1 >> 1, 0) + zero).saturate(S8)


@kernel(U16, header=Array(U16, 10))
def checksum(header: Any) -> Any:
    total = sum(header)
    total = total[:16] + (total >> 16)
    return ~(total + (total >> 16)).wrap(U16)


@kernel(UInt(15), scores=Array(U12, 8))
def best_score(scores: Any) -> Any:
    found = [concat(UInt(3).const(place), score) for place, score in enumerate(scores)]
    while len(found) > 1:
        found = [mux(b[:12] > a[:12], b, a) for a, b in zip(found[::2], found[1::2])]
    return found[0]


@kernel(Array(U8, 3), seconds=UInt(17))
def time_of_day(seconds: Any) -> Any:
    minutes = seconds // 60
    return [part.wrap(U8) for part in (minutes // 60, minutes % 60, seconds % 60)]


@kernel(U12, a=U12, b=U12)
def barrett(a: Any, b: Any) -> Any:
    product = a * b
    rest = (product - (product * 5039 >> 24) * 3329).wrap(UInt(13))
    return mux(rest >= 3329, rest - 3329, rest).wrap(U12)


@kernel(Array(U8, 4), metrics=Array(U8, 4), costs=Array(UInt(4), 4))
def viterbi(metrics: Any, costs: Any) -> Any:
    """Two steps of add, compare and select, and then the least metric is taken from each."""
    for step in range(2):
        metrics = [
            minimum(metrics[n // 2] + costs[n ^ step], metrics[2 + n // 2] + costs[3 - n])
            for n in range(4)
        ]
    least = minimum(minimum(*metrics[:2]), minimum(*metrics[2:]))
    return [(metric - least).wrap(U8) for metric in metrics]


@kernel(U32, x=U32, key=U16)
def present(x: Any, key: Any) -> Any:
    """Six rounds of a cipher with PRESENT's S-box."""
    box = array([UInt(4).const(int(digit, 16)) for digit in "C56B90AD3EF84712"])
    for number in range(6):
        x ^= concat(key, key).rotl(5 * number)
        x = concat(*(box[x[low : low + 4]] for low in range(28, -1, -4)))
        x = concat(x[31], *(x[8 * bit % 31] for bit in range(30, -1, -1)))
    return x


@kernel(U8, x=U8, above=U8)
def paeth(x: Any, above: Any) -> Any:
    left, corner = delay(x), delay(above)
    a, b, c = abs(above - corner), abs(left - corner), abs(left + above - 2 * corner)
    return (x - mux((a <= b) & (a <= c), left, mux(b <= c, above, corner))).wrap(U8)


@kernel(Array(Bit, 2), wanted=S12, measured=S12, limit=S16)
def controller(wanted: Any, measured: Any, limit: Any) -> Any:
    """Whether a PID controller's output is above a limit, or below its negative."""
    error, total = wanted - measured, Reg(SInt(20))
    total.drive((total + error).wrap(total.type))
    output = (5 * error + (total >> 4) + 3 * (error - delay(error))).saturate(S16)
    return array([output > limit, output < -limit])


DESIGNS: dict[str, Design] = {
    "Sort 4 of 16 bits": sort,
    "Alpha blend": blend,
    "Bilinear interpolation": bilinear,
    "XTEA, 3 half rounds": xtea,
    "FP16 add": FloatAdd(format=FP16),
    "BF16 multiply": FloatMul(format=BF16),
    "FP32 to int16": FloatConvert(source=FP32, format=S16),
    "Complex magnitude": magnitude,
    "Hamming decoder": hamming,
    "Mu-law encoder": mu_law,
    "4-point DCT": cosine_transform,
    "Requantise to int8": requantise,
    "IPv4 checksum": checksum,
    "Best of 8 scores": best_score,
    "Seconds to time of day": time_of_day,
    "Barrett product": barrett,
    "Viterbi, 2 steps": viterbi,
    "S-boxes, 6 rounds": present,
    "Paeth filter, streamed": streamed(paeth),
    "PID controller, streamed": streamed(controller),
}
