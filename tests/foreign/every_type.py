"""A C model that takes and gives every kind of value, and the same in Python."""

import enum
import random

import ml_dtypes
import numpy as np

from hwgen import (
    BF16,
    FP8_E4M3,
    FP8_E5M2,
    FP16,
    FP64,
    Array,
    Bit,
    Enum,
    ExternalFunction,
    Fixed,
    Out,
    SInt,
    Struct,
    UInt,
)

SOURCE = """
#include <stdbool.h>
#include <stdint.h>
typedef struct { int8_t x; uint32_t y; } Point;
struct Shape {
  bool on;
  Point corners[2];
  int16_t grid[2][3];
  uint8_t mode;
  __int128 big;
  uint64_t words[3];
  _Float16 half;
  double real;
  int16_t fixed;
};
typedef uint64_t u200[4];

Point mirror(Point p) { Point q = {(int8_t)-p.x, p.y + 1}; return q; }
struct Shape turn(const struct Shape *s, Point by, struct Shape *partly) {
  struct Shape t = *s;
  t.on = !s->on;
  t.corners[0] = s->corners[1];
  t.corners[1] = by;
  for (int i = 0; i < 3; i++) t.grid[0][i] = s->grid[1][2 - i] * 2;
  t.mode = s->mode + 1;
  t.big = -3 * s->big;
  t.words[0] = s->words[1], t.words[1] = s->words[2], t.words[2] = s->words[0];
  t.half = -(float)s->half;
  t.real = s->real / 2;
  t.fixed = s->fixed + 1;
  partly->corners[1].y = s->corners[0].y;
  return t;
}
void reverse(const Point in[3], Point *out) { for (int i = 0; i < 3; i++) out[i] = in[2 - i]; }
unsigned __int128 square(unsigned __int128 x, __int128 *negated) { *negated = -x; return x * x; }
void add(const u200 a, const uint64_t b[][4], uint64_t sum[4]) {
  unsigned __int128 carry = 0;
  for (int i = 0; i < 4; i++, carry >>= 64) sum[i] = carry += (unsigned __int128)a[i] + b[1][i];
}
int64_t top(const int64_t *x) { return x[2]; }
_Float16 product(const _Float16 *v, uint16_t bits, uint16_t *negated) {
  *negated = bits ^ 0x8000;
  return (float)v[0] * (float)v[1];
}
uint16_t negate(uint16_t brain, uint8_t e4, uint8_t e5, uint8_t *n4, uint8_t *n5) {
  *n4 = e4 ^ 0x80, *n5 = e5 ^ 0x80;
  return brain ^ 0x8000;
}
"""


class Mode(enum.IntEnum):
    A, B, C = range(3)


POINT = Struct(x=SInt(8), y=UInt(32))
SHAPE = Struct(
    on=Bit,
    corners=Array(POINT, 2),
    grid=Array(Array(SInt(12), 3), 2),
    mode=Enum(Mode),
    big=SInt(100),
    words=UInt(130),
    half=FP16,
    real=FP64,
    fixed=Fixed(12, 4),
)
U200 = UInt(200)
GIVEN = Struct(
    point=POINT,
    shape=SHAPE,
    points=Array(POINT, 3),
    u128=UInt(128),
    u200=Array(U200, 2),
    s130=SInt(130),
    halves=Array(FP16, 2),
    brain=BF16,
    e4=FP8_E4M3,
    e5=FP8_E5M2,
)
RESULTS = Struct(
    mirrored=POINT,
    turned=SHAPE,
    partly=SHAPE,
    reversed=Array(POINT, 3),
    square=UInt(128),
    negated=SInt(65),
    sum=U200,
    top=SInt(64),
    product=FP16,
    half=FP16,
    brain=BF16,
    e4=FP8_E4M3,
    e5=FP8_E5M2,
)


def functions(*flags):
    """Each function, with the fields of GIVEN that it takes."""
    record = np.dtype([("x", np.int8), ("y", np.uint32)])
    e4, e5 = ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2
    table = [
        ("mirror", [record], record, lambda g: [g["point"]]),
        ("turn", [SHAPE, POINT, Out(SHAPE)], SHAPE, lambda g: [g["shape"], g["point"]]),
        ("reverse", [np.dtype((record, 3)), Out(Array(POINT, 3))], None, lambda g: [g["points"]]),
        ("square", [UInt(128), Out(SInt(65))], UInt(128), lambda g: [g["u128"]]),
        ("add", [U200, Array(U200, 2), Out(U200)], None, lambda g: [g["u128"], g["u200"]]),
        ("top", [SInt(130)], np.int64, lambda g: [g["s130"]]),
        (
            "product",
            [Array(FP16, 2), FP16, Out(np.float16)],
            FP16,
            lambda g: [g["halves"], g["shape"]["half"]],
        ),
        (
            "negate",
            [ml_dtypes.bfloat16, e4, e5, Out(e4), Out(e5)],
            BF16,
            lambda g: [g["brain"], g["e4"], g["e5"]],
        ),
    ]
    return [(ExternalFunction(*row[:3], source=SOURCE, flags=flags), row[3]) for row in table]


def through_c(declared, given, call=ExternalFunction.__call__):
    results = [call(function, *pick(given)) for function, pick in declared]
    values = [value for each in results for value in (each if isinstance(each, tuple) else [each])]
    return dict(zip(dict(RESULTS.fields), values, strict=True))


def signed(value, width):
    return (value + 2 ** (width - 1)) % 2**width - 2 ** (width - 1)


def expected(given):
    point, shape = given["point"], given["shape"]
    words = [shape["words"] >> 64 * k & 2**64 - 1 for k in range(3)]
    turned = {
        "on": 1 - shape["on"],
        "corners": [shape["corners"][1], point],
        "grid": [[signed(2 * n, 12) for n in shape["grid"][1][::-1]], shape["grid"][1]],
        "mode": (shape["mode"] + 1) % 3,  # 3 is no member, and gives the default
        "big": signed(-3 * shape["big"], 100),
        "words": (words[1] + (words[2] << 64) + (words[0] << 128)) % 2**130,
        "half": -shape["half"],
        "real": shape["real"] / 2,
        "fixed": signed(int(16 * shape["fixed"]) + 1, 12) / 16,
    }
    corners = [{"x": 0, "y": 0}, {"x": 0, "y": shape["corners"][0]["y"]}]
    with np.errstate(over="ignore"):
        product = float(np.float16(given["halves"][0] * given["halves"][1]))
    return {
        "mirrored": {"x": signed(-point["x"], 8), "y": (point["y"] + 1) % 2**32},
        "turned": turned,
        "partly": dict.fromkeys(shape, 0) | {"corners": corners, "grid": [[0] * 3] * 2},
        "reversed": given["points"][::-1],
        "square": given["u128"] ** 2 % 2**128,
        "negated": signed(-given["u128"], 65),
        "sum": (given["u128"] + given["u200"][1]) % 2**200,
        "top": given["s130"] >> 128,
        "product": product,
        "half": -shape["half"],
        **{name: -given[name] for name in ("brain", "e4", "e5")},
    }


def samples(count):
    """Values of GIVEN: the least of each scalar, then the greatest, then random ones."""
    rng = random.Random(0)

    def value(type, pick):
        if isinstance(type, Struct):
            return {name: value(field, pick) for name, field in type.fields}
        if isinstance(type, Array):
            return [value(type.element, pick) for _ in range(type.length)]
        if isinstance(type, Enum):
            return pick(0, 2)
        if isinstance(type, UInt | SInt):
            least = -(2 ** (type.width - 1)) * type.signed
            return pick(least, least + 2**type.width - 1)
        return type.quantize([pick(-(2**24), 2**24) / 2**16]).tolist()[0]

    return [value(GIVEN, pick) for pick in [min, max, *[rng.randint] * (count - 2)]]
