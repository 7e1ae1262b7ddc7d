"""Integers, arrays, structs and enums have the same values on every engine."""

import enum
import operator
from itertools import product

import numpy as np
import pytest

from hwgen import (
    Array,
    Bit,
    Enum,
    SInt,
    Struct,
    UInt,
    Wire,
    array,
    concat,
    maximum,
    minimum,
    mux,
    when,
)
from tests.conformance.tables import Row, Table

U3, U4, U8, U16, U32 = map(UInt, (3, 4, 8, 16, 32))
S4, S8, S16, S32 = map(SInt, (4, 8, 16, 32))
PAIR = Struct(high=U4, low=S4)
BIG = 3**189  # 300 bits
WEIGHTS = np.array([[1, -2, 3], [4, 5, -6]])


class Colour(enum.Enum):
    RED = 1
    GREEN = 4
    BLUE = 6


def case(body, *inputs, gives):
    """One cycle. Each port is a type and a value."""
    return Row(body, [(type, [value]) for type, value in inputs], (gives[0], [gives[1]]))


def driven_at(items, index):
    wire = Wire(items.type)
    wire.drive(items)
    wire[index].drive(9)
    return wire


def loop_by_element(x):
    wire = Wire(Array(U8, 2))
    wire[1].drive((wire[0] + 1).wrap(U8))
    wire[0].drive(x)
    return wire


def loop_by_bit(x):
    """Each bit is the parity of those of `x` up to it."""
    wire = Wire(U4)
    wire.drive(x ^ wire.shl(1))
    return wire


def parts_driven(c, x):
    wire = Wire(PAIR)
    wire["high"][0:2].drive(x[0:2])
    wire["high"][2:4].drive(3)
    wire["low"].drive(-1)
    with when(c):
        wire["low"][1].drive(0)
    return wire


EDGES = {
    "mixed_sign_comparison": case(operator.lt, (U32, 0xFFFF_FFFE), (S32, 5), gives=(Bit, 0)),
    "signed_and_constant": case(lambda x: x - 1, (S8, 5), gives=(S16, 4)),
    "carry": case(lambda a, b: (a + b) >> 1, (U16, 0x8000), (U16, 0x8000), gives=(U16, 0x8000)),
    "floor_division": case(lambda x: [x // 2, x % 2], (S8, -5), gives=(Array(S8, 2), [-3, 1])),
    "most_negative_32": case(
        lambda a, b: [a // b, a % b, abs(a), -a],
        (S32, -(2**31)),
        (S32, -1),
        gives=(Array(SInt(33), 4), [2**31, 0, 2**31, 2**31]),
    ),
    "most_negative_64": case(
        lambda a, b: [a // b, a % b, abs(a), -a],
        (SInt(64), -(2**63)),
        (SInt(64), -1),
        gives=(Array(SInt(65), 4), [2**63, 0, 2**63, 2**63]),
    ),
    "division_by_zero": case(
        lambda a, b: [a // b, a % b, a // 0, a % 0], (U8, 7), (U8, 0), gives=(Array(U8, 4), [0] * 4)
    ),
    "sign_in_a_mux": case(
        lambda c, a, b, u: mux(c, a // b, u), (Bit, 1), (S8, -7), (S8, 2), (U8, 1), gives=(S16, -4)
    ),
    "sign_in_an_xor": case(lambda s, u: (s >> 2) ^ u, (S8, -64), (U8, 1), gives=(S16, -15)),
    "unsigned_shift_past_the_width": case(operator.rshift, (U4, 9), (U8, 16), gives=(U4, 0)),
    "signed_shift_past_the_width": case(operator.rshift, (S4, -3), (U8, 16), gives=(S4, -1)),
    "shift_by_a_wide_amount": case(
        lambda x, n: [x >> n, x.shl(n), x.rotl(n), x.rotr(n)],
        (U8, 0x81),
        (UInt(100), 2**64 + 1),
        gives=(Array(U8, 4), [0, 0, 0x03, 0xC0]),
    ),
    "chained_shifts": case(lambda x, n: (x >> n) >> n, (U8, 200), (U3, 5), gives=(U8, 0)),
    "all_of_no_bits": case(lambda x: x.all(), (UInt(0), 0), gives=(Bit, 1)),
    "concat_of_no_bits": case(concat, (U3, 5), (UInt(0), 0), gives=(U3, 5)),
    "output_of_no_bits": case(lambda x: x[2:2], (U3, 5), gives=(UInt(0), 0)),
    "very_wide": case(lambda x: x + 1, (UInt(4096), 2**4096 - 1), gives=(UInt(4097), 2**4096)),
    "wide_constant": case(lambda x: x ^ BIG, (U8, 1), gives=(UInt(300), BIG ^ 1)),
    "wide_division": case(
        lambda a, b: [a // b, a % b],
        (SInt(600), -(BIG**2) // 2),
        (UInt(300), BIG - 2),
        gives=(Array(SInt(601), 2), list(divmod(-(BIG**2) // 2, BIG - 2))),
    ),
    "index_read": Row(
        operator.getitem, [(Array(U8, 3), [[5, 6, 7]]), (S4, [0, 2, 3, -1])], (U8, [5, 7, 0, 0])
    ),
    "index_driven": Row(
        driven_at,
        [(Array(U8, 3), [[5, 6, 7]]), (UInt(2), [3, 1])],
        (Array(U8, 3), [[5, 6, 7], [5, 9, 7]]),
    ),
    "loop_by_element": case(loop_by_element, (U8, 4), gives=(Array(U8, 2), [4, 5])),
    "loop_by_bit": case(loop_by_bit, (U4, 0b0101), gives=(U4, 0b0011)),
}

OPERATIONS = {
    "inverted": case(lambda u, s: [~u, ~s], (U4, 5), (S4, 5), gives=(Array(S8, 2), [10, -6])),
    "bitwise_keeps_its_type": case(lambda a, b: ~(a & b), (U8, 0xFF), (U4, 3), gives=(U8, 0xFC)),
    "mux_keeps_its_type": case(lambda c, a: ~mux(c, a, 1), (Bit, 0), (U8, 7), gives=(U8, 0xFE)),
    "power": case(lambda x: [x**0, x**2, x**3], (S4, -7), gives=(Array(S16, 3), [1, 49, -343])),
    "range_fits": case(lambda x: x % 10 + 6, (U32, 99), gives=(U4, 15)),
    "wrapped": Row(lambda x: x.wrap(S4), [(S8, [7, 8, -9])], (S4, [7, -8, 7])),
    "saturated": Row(lambda x: x.saturate(U4), [(S8, [-1, 15, 16])], (U4, [0, 15, 15])),
    "plain_numbers": case(
        lambda: [S4.wrap(21), S4.wrap(-21), S4.saturate(21), S4.saturate(-21)],
        gives=(Array(S4, 4), [5, -5, 7, -8]),
    ),
    "bits": case(
        lambda x: [x[0], x[1:4], x[6:12], x[-1], x[-3:], x[40]],
        (S8, -0b0101_0011),
        gives=(Array(U8, 6), [1, 0b110, 0b111110, 1, 0b101, 1]),
    ),
    "within_the_type": case(
        lambda x: [x.shl(2), x.rotl(1), x.rotr(1), x.rotl(9), x.shl(9)],
        (S4, -7),
        gives=(Array(S4, 5), [4, 3, -4, 3, 0]),
    ),
    "reductions": Row(
        lambda x: [x.any(), x.all(), x.parity(), x.popcount(), x.leading_zeros()],
        [(S8, [0, -1, 0b0001_0110])],
        (Array(U4, 5), [[0, 0, 0, 0, 8], [1, 1, 0, 8, 0], [1, 0, 1, 3, 3]]),
    ),
    "extremes": case(
        lambda u, s: [minimum(u, s), maximum(u, s), maximum(s, -5, 2)],
        (U8, 200),
        (S8, -3),
        gives=(Array(S16, 3), [-3, 200, 2]),
    ),
    "concat_is_high_first": case(concat, (S4, -2), (U4, 3), gives=(U8, 0xE3)),
    "element_0_is_lowest": case(lambda x: x.view(U8), (Array(U4, 2), [1, 2]), gives=(U8, 0x21)),
    "first_field_is_highest": case(lambda x: x.view(PAIR), (U8, 0x2F), gives=(PAIR, (2, -1))),
    "struct": case(
        lambda s: PAIR(high=s["low"].view(U4), low=-2), (PAIR, (1, -1)), gives=(PAIR, (15, -2))
    ),
    "array_of_structs": Row(
        operator.getitem,
        [(Array(PAIR, 2), [[(1, -2), (3, -4)]]), (U3, [1, 2])],
        (PAIR, [(3, -4), (0, 0)]),
    ),
    "parts_driven": Row(parts_driven, [(Bit, [0, 1]), (U4, [6])], (PAIR, [(14, -1), (14, -3)])),
    "enum": Row(
        lambda c: mux(c == Colour.RED, Colour.BLUE, c),
        [(Enum(Colour), [Colour.RED, Colour.GREEN])],
        (Enum(Colour), [6, 4]),
    ),
    "matrix_product": case(
        lambda x: WEIGHTS @ x, (Array(S8, 3), [7, -8, 9]), gives=(Array(S16, 2), [50, -66])
    ),
    "transposed": case(
        lambda x: x.T,
        (Array(Array(S4, 3), 2), WEIGHTS.tolist()),
        gives=(Array(Array(S4, 2), 3), WEIGHTS.T.tolist()),
    ),
    "summed": case(sum, (Array(U8, 5), [255] * 5), gives=(U16, 1275)),
    "element_by_element": case(
        lambda c, x: S4.saturate(mux(c, maximum(np.asarray(x) * 2, 0), array([1, 2, 3]) - x)),
        (Array(Bit, 3), [1, 1, 0]),
        (Array(S8, 3), [-1, 50, 5]),
        gives=(Array(S4, 3), [0, 7, -2]),
    ),
}

BINARY = ["add", "sub", "mul", "floordiv", "mod", "and_", "or_", "xor"]
BINARY += ["eq", "ne", "lt", "le", "gt", "ge"]


def corners(type):
    half = 1 << type.width - 1
    return [-half, -1, 0, 3, half - 1] if type.signed else [0, 1, 3, half, 2 * half - 1]


def python_result(name, a, b):
    return 0 if name in ("floordiv", "mod") and b == 0 else int(getattr(operator, name)(a, b))


def as_python(left, right):
    """Every operator on every pair of corner values."""
    pairs = list(product(corners(left), corners(right)))
    return Row(
        lambda a, b: [getattr(operator, name)(a, b) for name in BINARY],
        list(zip((left, right), map(list, zip(*pairs)))),
        (
            Array(SInt(left.width + right.width + 1), len(BINARY)),
            [[python_result(name, a, b) for name in BINARY] for a, b in pairs],
        ),
    )


AS_PYTHON = {
    f"{type(left).__name__}{left.width}_with_{type(right).__name__}{right.width}": as_python(
        left, right
    )
    for widths in ((3, 3), (32, 8), (64, 64), (65, 130))
    for left, right in product(*((UInt(width), SInt(width)) for width in widths))
}

TABLE = Table(EDGES | OPERATIONS | AS_PYTHON)


@pytest.mark.parametrize("name", TABLE.rows)
def test_value(name, engine):
    assert TABLE.actual(name, engine) == TABLE.expected(name)
