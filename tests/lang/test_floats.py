"""Float types, their arrays, and the operators that need no unit."""

import math
import operator
import pickle
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

from hwgen import (
    BF16,
    FP8_E4M3,
    FP8_E5M2,
    FP16,
    FP32,
    FP64,
    Array,
    Bit,
    DesignError,
    Float,
    InputError,
    Reg,
    Rounding,
    UInt,
    maximum,
    minimum,
    mux,
)
from tests.lang.bodies import assert_refused, run

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

DTYPES = {
    FP8_E4M3: ml_dtypes.float8_e4m3fn,
    FP8_E5M2: ml_dtypes.float8_e5m2,
    FP16: np.float16,
    BF16: ml_dtypes.bfloat16,
    FP32: np.float32,
    FP64: np.float64,
}
FP128 = Float(15, 112)


def sample(type, count=3000):
    """Every bit pattern of a small type, or the corners and random ones."""
    if type.width == 8:
        return np.arange(256, dtype=np.uint8)
    noise = np.random.default_rng(0).integers(1 << type.width, size=count, dtype=np.uint64)
    return np.append(np.array(type._corners(), np.uint64), noise).astype(f"u{type.width // 8}")


def bits_of(type, values):
    return run(lambda x: [x.view(UInt(type.width))], [type], [UInt(type.width)], values)[0]


@pytest.mark.parametrize("type", DTYPES, ids=str)
def test_arrays_and_constants_are_encoded_as_the_dtype(type):
    bits = sample(type, 300)
    values = bits.view(DTYPES[type])
    [same] = run(lambda x: [x], [type], [type], values)
    assert same.dtype == DTYPES[type]
    assert same.tobytes() == bits.tobytes()
    doubles = values.astype(np.float64)
    canonical = np.where(np.isnan(doubles), type.nan_bits, bits).tolist()
    assert bits_of(type, doubles.tolist()).tolist() == canonical
    array = Array(type, len(bits))
    [constants] = run(lambda: [array.const(values)], [], [array], raw=True, engine="python")
    assert constants[0].tolist() == canonical


@pytest.mark.parametrize("type", [FP8_E4M3, FP8_E5M2, FP16, BF16], ids=str)
def test_quantize_is_the_dtypes_rounding_but_saturates(type):
    singles = np.append(sample(FP32).view(np.float32), np.arange(1 << 16, dtype="u2").view("f2"))
    singles = singles[np.isfinite(singles)]
    largest = float(ml_dtypes.finfo(DTYPES[type]).max)
    expected = np.clip(singles, -largest, largest).astype(DTYPES[type])
    assert type.quantize(singles).tobytes() == expected.tobytes()
    exact = [Fraction(1, 3), *singles[:1000].tolist()]
    assert type.quantize(exact)[1:].tobytes() == expected[:1000].tobytes()


def test_quantize_rounds_once_and_keeps_what_is_not_finite():
    assert FP32.quantize([2**60 + 2**36 + 1]).tolist() == [2**60 + 2**37]
    assert BF16.quantize(1 + 2**-8 + 2**-40) == 1 + 2**-7
    assert FP64.quantize([10**400]).tolist() == [np.finfo(np.float64).max]
    np.testing.assert_equal(FP16.quantize([-np.inf, np.nan]).tolist(), [-np.inf, np.nan])
    assert FP8_E4M3.quantize([-np.inf]).tolist() == [-448]
    with pytest.raises(InputError, match="'a' is not a number"):
        FP16.quantize([1, "a"])


def test_other_formats_use_float64_or_fractions():
    small = Float(3, 4)
    [y] = run(lambda x: [x.view(small)], [UInt(8)], [small], np.arange(256))
    np.testing.assert_equal(y, sample(small).view(ml_dtypes.float8_e3m4).astype(np.float64))
    assert y.dtype == np.float64
    values = [1 + Fraction(1, 2**112), -(2**16383), Fraction(1, 2**16494), -math.inf, -0.0]
    expected = [0x3FFF << 112 | 1, 0xFFFE << 112, 1, 0xFFFF << 112, 1 << 127]
    assert bits_of(FP128, values).tolist() == expected
    [y] = run(lambda x: [x], [FP128], [FP128], [*values, math.nan])
    assert y[:-1].tolist() == values
    assert math.copysign(1, y[-2]) == -1
    assert math.isnan(y[-1])


@pytest.mark.parametrize("value", [0.1, 65505, 2.0**-25, 1e300, 10**400, Fraction(1, 3), "1", None])
def test_an_input_is_never_rounded(value):
    for values in ([0, value], np.array([0, value])):
        with pytest.raises(InputError, match=r"x0\[.\] is .*which FP16 cannot hold"):
            bits_of(FP16, values)


@pytest.mark.parametrize("values", [[2**62 + 1], [np.int64(2**62 + 1), 0.5], np.array([2**62 + 1])])
def test_a_large_int_is_not_rounded_on_its_way_in(values):
    with pytest.raises(InputError, match=r"4611686018427387905.*which FP64 cannot hold"):
        bits_of(FP64, values)


def test_an_array_of_another_float_dtype_must_be_exact():
    assert bits_of(FP16, np.array([1.5], ml_dtypes.bfloat16)).tolist() == [0x3E00]
    with pytest.raises(InputError, match="is inf, which FP8_E4M3 cannot hold"):
        bits_of(FP8_E4M3, np.array([np.inf], np.float16))


@pytest.mark.parametrize("type", DTYPES, ids=str)
def test_comparisons_signs_and_extremes_equal_numpy(type):
    a, b = (grid.ravel().view(DTYPES[type]) for grid in np.meshgrid(*[sample(type, 100)] * 2))
    relations = [operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne]

    def body(x, y):
        return [-x, abs(x), minimum(x, y), maximum(x, y), *(op(x, y) for op in relations)]

    negated, size, least, most, *truths = run(body, [type] * 2, [type] * 4 + [Bit] * 6, a, b)
    x, y = a.astype(np.float64), b.astype(np.float64)
    for op, truth in zip(relations, truths):
        np.testing.assert_equal(truth, op(x, y))
    for actual, expected in [
        (negated, -x),
        (size, abs(x)),
        (least, np.minimum(x, y)),
        (most, np.maximum(x, y)),
    ]:
        np.testing.assert_equal(actual.astype(np.float64), expected)
    zeros = (x == 0) & (y == 0)
    np.testing.assert_equal(np.signbit(least[zeros]), (np.signbit(x) | np.signbit(y))[zeros])
    np.testing.assert_equal(np.signbit(most[zeros]), (np.signbit(x) & np.signbit(y))[zeros])


def test_exact_ints_mix_with_floats():
    def body(x):
        total = Reg(FP16, init=0.5)
        total.drive(total + x)
        return [2 * x - 1, mux(x < 0, 0, x), 1 / x, total]

    outputs = run(body, [FP16], [FP16] * 4, [-4, 0.25], engine="python")
    assert [y.tolist() for y in outputs] == [[-9, -0.5], [0, 0.25], [-0.25, 4], [0.5, -3.5]]


def test_numpy_floats_are_constants_of_their_format():
    weights = BF16.quantize([[0.5, 2], [-1, 0.25]])

    def body(x):
        return [weights @ x, x[0].to(FP16) * np.float16(0.5)]

    outputs = run(body, [Array(BF16, 2)], [Array(BF16, 2), FP16], [[3, 4]], engine="python")
    assert [y.tolist() for y in outputs] == [[[9.5, -2]], [1.5]]


def test_adding_to_zero_is_an_addition():
    bits = np.arange(1 << 16, dtype=np.uint16)
    [y] = run(lambda x: [sum([x])], [FP16], [FP16], bits, raw=True)
    expected = np.float16(0) + bits.view(np.float16)
    np.testing.assert_equal(y, np.where(np.isnan(expected), 0x7E00, expected.view(np.uint16)))


def test_arrays_go_element_by_element():
    def body(x):
        wide = x.to(FP32)
        return [(wide @ wide).sqrt(), x.fma(x, 1).to(Array(UInt(4), 2)), (x * x).sqrt()]

    types = [FP32, Array(UInt(4), 2), Array(FP16, 2)]
    outputs = run(body, [Array(FP16, 2)], types, [[3, -4]], engine="python")
    assert [y.tolist() for y in outputs] == [[5], [[10, 15]], [[3, 4]]]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (lambda h, s, n: h + s, ["must be FP16, but it is FP32", "value.to(FP16)"]),
        (lambda h, s, n: h * n, ["but it is UInt(8)", "value.to(FP16)"]),
        (lambda h, s, n: s, ["y0 must be FP16", "value.to(FP16)"]),
        (lambda h, s, n: h + 2049, ["FP16 cannot hold 2049", "quantize"]),
        (lambda h, s, n: h + 0.5, ["T.const(0.5)"]),
        (lambda h, s, n: h + np.float64(0.5), ["is not a hardware value", "T.const("]),
        (lambda h, s, n: FP16.const(0.1), ["FP16 cannot hold 0.1"]),
        (lambda h, s, n: FP8_E4M3.const(math.inf), ["FP8_E4M3 cannot hold inf"]),
        (lambda h, s, n: h // h, ["floordiv does not apply"]),
        (lambda h, s, n: ~h, ["does not support the operator invert"]),
        (lambda h, s, n: h.wrap(UInt(8)), ["not FP16", "x.to(T)"]),
        (lambda h, s, n: n.sqrt(), ["does not support sqrt"]),
        (
            lambda h, s, n: s.to(FP16, rounding=Rounding.NEAREST_UP),
            ["not a rounding mode for floats"],
        ),
    ],
)
def test_mistakes_say_the_way_out(body, words):
    assert_refused(body, [FP16, FP32, UInt(8)], FP16, *words)


@pytest.mark.parametrize("arguments", [(1, 4), (5, 0), (23, 8), (5.0, 10), (8, 10**6)])
def test_senseless_types_are_refused(arguments):
    with pytest.raises(DesignError):
        Float(*arguments)


def test_types_are_plain_values():
    assert pickle.loads(pickle.dumps(FP8_E4M3)) == Float(4, 3, infinity=False) != Float(4, 3)
    assert [repr(Float(8, 7)), repr(Float(4, 3)), FP64.width] == ["BF16", "Float(4, 3)", 64]
