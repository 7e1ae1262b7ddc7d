import random
from collections import UserDict, namedtuple

import numpy as np
import pytest

from hwgen import FP16, Array, Fixed, Float, InputError, Model, SInt, Struct, UInt
from hwgen.ir import span
from hwgen.running.values import from_bytes, plain, stored_dtype, to_bytes
from tests.engines.cpu.netlists import corner
from tests.running.designs import U8, Same

PAIR = Struct(a=U8, b=U8)
ROWS = [{"a": 1, "b": 2}, {"a": 3, "b": 4}]
Backwards = namedtuple("Backwards", "b a")


def through(type, given, **options):
    return Model(Same(type=type), engine="python", **options)(x=given).y


@pytest.mark.parametrize(
    ("type", "given", "expected"),
    [
        (PAIR, ((1, 2), (3, 4)), ROWS),
        (PAIR, tuple(ROWS), ROWS),
        (PAIR, [Backwards(2, 1), Backwards(4, 3)], ROWS),
        (PAIR, (1, 2), ROWS[:1]),
        (Array(PAIR, 2), [((1, 2), (3, 4))], [ROWS]),
        (Struct(p=PAIR, q=PAIR), ((1, 2), (3, 4)), [{"p": ROWS[0], "q": ROWS[1]}]),
        (Struct(a=Array(U8, 2), b=U8), ((1, 2), 3), [{"a": [1, 2], "b": 3}]),
        (Struct(a=Array(U8, 2), b=U8), (((1, 2), 3),) * 2, [{"a": [1, 2], "b": 3}] * 2),
    ],
)
def test_a_tuple_is_one_struct_only_if_it_is_shaped_like_one(type, given, expected):
    assert plain(through(type, given)) == expected


def test_a_tuple_of_columns_is_refused():
    with pytest.raises(InputError, match="needs exactly the fields a, b"):
        through(PAIR, ([1, 3], [2, 4]))


@pytest.mark.parametrize(
    "given", [{0: 5, 1: 7}, UserDict({0: 5, 1: 7}), [UserDict({0: 5, 1: 7})], {5, 7}]
)
def test_a_mapping_or_a_set_is_not_an_array(given):
    with pytest.raises(InputError, match="x needs its values in order"):
        through(Array(U8, 2), given)


def test_masked_values_are_refused():
    with pytest.raises(InputError, match="masked"):
        through(U8, np.ma.array([1, 2], mask=[0, 1]))


@pytest.mark.parametrize("kind", [UInt, SInt])
@pytest.mark.parametrize("width", [65, 128, 129, 2048])
def test_wide_ints_become_their_bytes_and_back(width, kind):
    rng, type, size = random.Random(width), kind(width), -(-width // 64) * 8
    numbers = [*span(width, type.signed), *(corner(rng, width, type.signed) for _ in range(58))]
    values = np.array(numbers, object).reshape(6, 10).T
    rows = to_bytes(type, values, "x")
    assert rows.tobytes() == b"".join(
        n.to_bytes(size, "little", signed=type.signed) for n in values.flat
    )
    assert from_bytes(type, rows).tolist() == values.tolist()
    patterns = from_bytes(type, rows, raw=True)
    assert patterns.tolist() == (values % 2**width).tolist()
    assert to_bytes(type, patterns, "x", raw=True).tobytes() == rows.tobytes()


@pytest.mark.parametrize("type", [UInt(65), SInt(65), UInt(128), SInt(128)])
def test_a_wide_value_that_does_not_fit_is_refused(type):
    lo, hi = span(type.width, type.signed)
    for item in (lo - 1, hi + 1, 1 << 5000, -(1 << 5000), 1.5, "1", None):
        with pytest.raises(InputError, match=r"x\[1\] is .* cannot hold"):
            to_bytes(type, np.array([0, item], object), "x")


@pytest.mark.parametrize("shape", [(70_000,), (130, 600), (700, 5), (1, 3000)])
@pytest.mark.parametrize("type", [UInt(130), SInt(256)], ids=str)
def test_wide_ints_that_repeat_keep_their_places(type, shape):
    rng, pick = random.Random(0), np.random.default_rng(0)
    base = rng.getrandbits(type.width) - type.signed * 2 ** (type.width - 1)
    # Neighbours differ in one bit, and there are enough for their addresses to share slots.
    pool = np.array([base ^ 1 << rng.randrange(type.width - 1) for _ in range(20_000)], object)
    values = pool[np.cumsum(pick.random(shape) < 0.3, axis=0) * 7 % len(pool)]
    values.flat[pick.integers(values.size, size=values.size // 8)] = pool[::-1]
    data = to_bytes(type, values, "x")
    expected = (n.to_bytes(data.shape[-1], "little", signed=type.signed) for n in values.flat)
    assert data.tobytes() == b"".join(expected)
    assert from_bytes(type, data).tolist() == values.tolist()
    values.flat[-2] = 2**type.width
    with pytest.raises(InputError, match="cannot hold"):
        to_bytes(type, values[-9:], "x")


def test_wide_ports_as_words():
    ones = 2**64 - 1
    words = np.array([[5, 1], [ones - 1, ones]], np.uint64)
    out = through(SInt(70), words, wide="words")
    assert (out.dtype, out.tolist()) == (np.uint64, words.tolist())
    assert from_bytes(SInt(70), to_bytes(SInt(70), words, "x", words=True)).tolist() == [
        2**64 + 5,
        -2,
    ]
    assert through(SInt(70), -2, wide="words").tolist() == [[ones - 1, ones]]
    assert through(SInt(70), [[7, 63]], wide="words", raw=True).tolist() == [[7, 63]]
    record = through(Struct(a=UInt(65), b=U8), [([3, 1], 9)], wide="words")
    assert (record.a.tolist(), record.b.tolist()) == ([[3, 1]], [9])


def test_words_must_fit_their_port():
    with pytest.raises(InputError, match=rf"x\[1\] is {2**65}, which UInt\(65\) cannot hold"):
        through(UInt(65), [[0, 1], [0, 2]], wide="words")
    with pytest.raises(InputError, match="its last axis must have 2 words"):
        through(UInt(65), [1, 2, 3], wide="words")


def test_stored_dtypes_have_a_fixed_size():
    types = [SInt(9), Fixed(7, 3), Fixed(60, 3), FP16, Float(5, 3), Array(SInt(65), 3)]
    expected = ["i2", "f8", "i8", "f2", "u2", ("u8", (3, 2))]
    assert list(map(stored_dtype, types)) == list(map(np.dtype, expected))
