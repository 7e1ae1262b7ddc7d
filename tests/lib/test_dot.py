"""Dot, against sums of Fractions, and against NumPy for zeros, infinities and NaNs."""

from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from ml_dtypes import bfloat16

from hwgen import BF16, FP16, FP32, DesignError, Float, Model, Rounding, SInt, check, use
from hwgen.lib import Dot
from tests.lib.floats.test_formats import finite, to_float

BODIES = ["reference", "limbs"]


def cancelling(type, length, count):
    """The bits of finite operands. In most rows, some pairs of terms cancel or nearly do."""
    random, sign = np.random.default_rng(0), 1 << type.width - 1
    a, b = random.integers(0, type.max_bits + 1, (2, count, length))
    a |= sign * random.integers(0, 2, a.shape)
    for i in range(1, length, 2):
        rows = random.random(count) < 0.7
        a[rows, i] = a[rows, i - 1] ^ sign
        b[rows, i] = np.maximum(b[rows, i - 1] - (random.random(rows.sum()) < 0.2), 0)
    order = random.permuted(np.tile(range(length), (count, 1)), axis=1)
    return np.take_along_axis(a, order, 1), np.take_along_axis(b, order, 1)


def to_fp32(x):
    """Through a double that is rounded to odd, so that only the second rounding counts."""
    near = np.float64(x)
    if Fraction(near) != x and not near.view(np.uint64) & 1:
        near = np.nextafter(near, np.inf if x > near else -np.inf)
    with np.errstate(over="ignore"):
        return np.float32(near)


@pytest.mark.slow
@pytest.mark.parametrize("body", BODIES)
def test_eight_bf16_terms_round_once(body):
    a, b = (bits.astype(np.uint16).view(bfloat16) for bits in cancelling(BF16, 8, 300))
    terms = (a.astype(float) * b.astype(float)).tolist()
    expected = np.array([to_fp32(sum(map(Fraction, row))) for row in terms])
    assert np.isfinite(expected).mean() > 0.5 and (expected == 0).any()
    y = Model(use(Dot(length=8), body), engine="python")(a=a, b=b).y
    assert y.tobytes() == expected.tobytes()


@pytest.mark.slow
@pytest.mark.parametrize("body", BODIES)
@pytest.mark.parametrize(
    ("type", "format", "length"),
    [(Float(4, 1), Float(5, 2), 5), (Float(2, 2, infinity=False), Float(2, 3), 2)],
    ids=str,
)
def test_each_rounding_and_its_flags(body, type, format, length):
    a, b = cancelling(type, length, 200)
    value = finite(type)
    sums = [sum(value[x] * value[y] for x, y in zip(*row)) for row in zip(a, b)]
    modes = [list(Rounding)[i % 5] for i in range(len(sums))]
    dot = use(Dot(length=length, type=type, format=format, rounding=None), body)
    out = Model(dot, engine="python", raw=True)(a=a, b=b, rounding=[m.value for m in modes])
    for total, mode, *found in zip(sums, modes, out.y, out.flags):
        assert not total or tuple(found) == to_float(total, format, mode, "after")


@pytest.mark.parametrize("body", BODIES)
def test_zeros_infinities_and_nans(body):
    pairs = [(0, 1), (0, -1), (2, 1), (-1, 2), (np.inf, 1), (-1, np.inf), (np.inf, 0), (np.nan, 1)]
    a, b = np.array(list(product(pairs, repeat=2)), np.float16).transpose(2, 0, 1)
    with np.errstate(invalid="ignore"):
        expected = a[:, 0] * b[:, 0] + a[:, 1] * b[:, 1]
    expected[np.isnan(expected)] = np.nan
    model = Model(use(Dot(length=2, type=FP16, format=FP16, rounding=None), body), engine="python")
    out = model(a=a, b=b, rounding=Rounding.NEAREST_EVEN)
    assert out.y.tobytes() == expected.tobytes()
    invalid = np.isnan(expected) & ~np.isnan(a).any(1) | (np.isinf(a) & (b == 0)).any(1)
    assert out.flags.tolist() == (16 * invalid).tolist()
    down = model(a=[[0, 0], [0, -0.0], [2, -2]], b=1, rounding=Rounding.FLOOR).y
    assert np.signbit(down).tolist() == [False, True, True]


@pytest.mark.slow
def test_the_implementation_agrees_on_every_input():
    dot = Dot(length=2, type=Float(4, 1), format=Float(4, 2))
    assert check(dot, exhaustive=True, engine="cpu").implementations == ("limbs",)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"length": 0}, "length must be an int of 1 or more"),
        ({"type": SInt(8)}, "(?s)takes a float type.*a @ b is exact"),
        ({"type": Float(15, 3)}, "up to 13 exponent bits"),
        ({"format": SInt(32)}, "is a float type"),
    ],
)
def test_senseless_parameters(parameters, message):
    with pytest.raises(DesignError, match=message):
        Dot(**{"length": 2, "format": FP32} | parameters)
