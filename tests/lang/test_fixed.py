"""Fixed point against apytypes and Fractions."""

import operator
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from apytypes import APyFixedArray, OverflowMode, QuantizationMode

from hwgen import (
    FP16,
    Array,
    Bit,
    DesignError,
    Fixed,
    InputError,
    Reg,
    Rounding,
    SInt,
    UInt,
    Wire,
    concat,
    delay,
    maximum,
    minimum,
    mux,
)
from tests.lang.bodies import assert_refused, run

Q4 = Fixed(8, 4)
QUANTIZATIONS = {
    Rounding.NEAREST_EVEN: QuantizationMode.TIES_EVEN,
    Rounding.NEAREST_AWAY: QuantizationMode.TIES_AWAY,
    Rounding.NEAREST_UP: QuantizationMode.TIES_POS,
    Rounding.TOWARD_ZERO: QuantizationMode.TO_ZERO,
    Rounding.FLOOR: QuantizationMode.TO_NEG,
    Rounding.CEIL: QuantizationMode.TO_POS,
}
OVERFLOWS = {"wrap": OverflowMode.WRAP, "saturate": OverflowMode.SAT}


def every_value(type):
    first = -(1 << type.width - 1) if type.signed else 0
    return [raw * Fraction(2) ** -type.frac for raw in range(first, first + (1 << type.width))]


def apy(bits, type):
    """apytypes has only signed numbers, so an unsigned one takes a bit more."""
    return APyFixedArray(bits, bits=type.width + (not type.signed), frac_bits=type.frac)


@pytest.mark.parametrize(
    "source",
    [Fixed(10, 5), Fixed(9, 4, signed=False), Fixed(6, -2), Fixed(5, 8), Fixed(90, 50)],
    ids=str,
)
def test_every_rounding_and_overflow_equals_apytypes(source):
    rng = np.random.default_rng(0)
    bits = list(range(1 << min(source.width, 10)))
    if source.width > 10:
        bits = [int.from_bytes(rng.bytes(12)) << n & (1 << 90) - 1 for n in range(90)]
        bits += [value >> n for value in bits for n in (30, 38, 47)]
        bits += [-value % (1 << 90) for value in bits]
    types = [Fixed(4, 2), Fixed(7, 0), Fixed(3, -3), Fixed(12, 6), Fixed(1, 1), Fixed(70, 3)]
    cases = list(product(types, OVERFLOWS, Rounding))

    def body(x):
        return [getattr(x, how)(type, rounding=mode) for type, how, mode in cases]

    outputs = run(body, [source], [case[0] for case in cases], bits, raw=True)
    for (type, how, mode), actual in zip(cases, outputs):
        expected = apy(bits, source).cast(
            bits=type.width,
            frac_bits=type.frac,
            quantization=QUANTIZATIONS[mode],
            overflow=OVERFLOWS[how],
        )
        assert actual.tolist() == expected.to_bits(), (type, how, mode)


@pytest.mark.parametrize("op", [operator.add, operator.sub, operator.mul])
def test_arithmetic_equals_apytypes(op):
    left, right, result = Fixed(6, 4), Fixed(5, -1, signed=False), Fixed(16, 4)
    a, b = map(list, zip(*product(range(64), range(32))))
    [y] = run(lambda x, y: [op(x, y)], [left, right], [result], a, b, raw=True)
    assert y.tolist() == op(apy(a, left), apy(b, right)).cast(bits=16, frac_bits=4).to_bits()


@pytest.mark.parametrize("mode", Rounding)
def test_plain_numbers_round_as_signals_do(mode):
    values = every_value(Q4)
    for type, how in product([Fixed(4, 1), Fixed(3, 2, signed=False), UInt(2)], OVERFLOWS):
        convert = getattr(type, how)
        [y] = run(lambda x, f=convert: [f(x, rounding=mode)], [Q4], [type], values, engine="python")
        assert y.tolist() == convert(values, rounding=mode)


@pytest.mark.parametrize("right", [Fixed(4, 3), Fixed(3, -1, signed=False), SInt(3)], ids=str)
def test_operators_give_what_fractions_give(right):
    left = Fixed(5, 2)
    shared = [operator.add, operator.sub, operator.mul, operator.lt, operator.ge, operator.eq]
    shared += [lambda x, y: abs(x) - -y, lambda x, y: 3 - x**3 * y, lambda x, y: y != x]
    pairs = [(op, op) for op in shared] + [
        (minimum, min),
        (maximum, max),
        (operator.floordiv, lambda x, y: x // y if y else 0),
        (operator.mod, lambda x, y: x % y if y else 0),
        (lambda x, y: mux(x < 0, x, y), lambda x, y: x if x < 0 else y),
        (lambda x, y: (x >> 3) + (x << 2), lambda x, y: x / 8 + x * 4),
    ]
    a, b = zip(*product(every_value(left), every_value(right)))
    types = [Fixed(40, 12)] * len(pairs)
    outputs = run(lambda x, y: [op(x, y) for op, _ in pairs], [left, right], types, a, b)
    for (_, meaning), y in zip(pairs, outputs):
        assert y.tolist() == list(map(meaning, a, b))


def test_shifts_by_a_signal_are_exact():
    a, n = zip(*product(every_value(Q4), range(8)))
    up, down = run(lambda x, n: [x << n, x >> n], [Q4, UInt(3)], [Fixed(22, 11)] * 2, a, n)
    assert up.tolist() == [x * 2**k for x, k in zip(a, n)]
    assert down.tolist() == [x / 2**k for x, k in zip(a, n)]


def test_results_take_the_fewest_bits_and_choices_keep_a_declared_type():
    def body(x):
        assert (x * x).type == Fixed(16, 8)
        assert (x + 1).type == Fixed(9, 4)
        assert abs(x).type == Fixed(8, 4, signed=False)
        assert maximum(x + x, 0).type == Fixed(8, 4, signed=False)
        assert mux(x < 0, 0, x).type == Q4
        return [mux(x < 0, 0, x).view(UInt(8)), maximum(x, 0)]

    outputs = run(body, [Q4], [UInt(8), Fixed(7, 4, signed=False)], [-1.5, 1.5], engine="python")
    assert [y.tolist() for y in outputs] == [[0, 24], [0, 1.5]]


def test_state_and_bits():
    def body(x):
        total, flipped = Reg(Q4, init=0.5), Wire(Q4)
        total.drive((total + x).saturate(Q4))
        flipped[:7].drive(x[:7])
        flipped[7].drive(~x[-1])
        return [total, delay(x * x), flipped]

    outputs = run(body, [Q4], [Q4, Fixed(16, 8), Q4], [5, 4.5, -1], engine="python")
    assert [y.tolist() for y in outputs] == [[0.5, 5.5, 7.9375], [0, 25, 20.25], [-3, -3.5, 7]]


def test_matrix_product_with_constants():
    weights = [[0.5, -1.25], [2, 0.0625]]
    body = lambda x: [Array(Array(Q4, 2), 2).const(weights) @ x]  # noqa: E731
    [y] = run(body, [Array(Q4, 2)], [Array(Fixed(17, 8), 2)], [[1.5, -3.25]], engine="python")
    assert y.tolist() == [(np.array(weights) @ [1.5, -3.25]).tolist()]


def test_arrays_are_float64_and_past_53_bits_fractions():
    fine = [Fraction(2**69 - 1, 2**40), -0.5, 3]
    types = [Fixed(53, 40), Fixed(70, 40), Fixed(0, 3)]
    narrow, wide, empty = run(lambda *xs: xs, types, types, [2**-40, 1, -3], fine, 0)
    assert narrow.dtype == np.float64
    assert narrow.tolist() == [2**-40, 1, -3]
    assert wide.tolist() == fine
    assert {type(value) for value in wide} == {Fraction}
    assert empty.tolist() == [0, 0, 0]


@pytest.mark.parametrize("type", [Q4, Fixed(60, 56)], ids=str)
@pytest.mark.parametrize(
    "value", [8, -8.0625, 2.0**-57, np.nan, np.inf, Fraction(1, 3), 10**400, "1", None, 1j]
)
def test_an_input_is_never_rounded(type, value):
    for values in ([0, value], np.array([0, value])):
        with pytest.raises(InputError, match=r"(?s)x0\[.\] is .*cannot hold.*quantize"):
            run(lambda x: [x], [type], [type], values, engine="python")


def test_quantize_rounds_to_even_and_saturates():
    values = [0.03125, 0.09375, -0.1, 100, -np.inf]
    expected = [0, 0.125, -0.125, 7.9375, -8]
    assert Q4.quantize(np.array(values)).tolist() == expected
    assert Q4.quantize([*values, Fraction(1, 3)]).tolist() == [*expected, 0.3125]
    assert Fixed(64, 1).quantize([2**60 + 1, 0.25]).tolist() == [2**60 + 1, 0]
    assert SInt(8).quantize([2.5, -200]).tolist() == [2, -128]
    with pytest.raises(InputError, match="NaN has no nearest value"):
        Q4.quantize([np.nan])


@pytest.mark.parametrize(
    ("body", "output", "words"),
    [
        (lambda x: x + x, Q4, ["is Fixed(8, 4), but the value needs Fixed(9, 4)", "saturate"]),
        (lambda x: x >> 1, Q4, ["the value needs Fixed(8, 5)", "wrap"]),
        (lambda x: x, SInt(8), ["is SInt(8), but the value needs Fixed(8, 4)"]),
        (lambda x: x * 0.5, Q4, ["T.const(0.5)"]),
        (lambda x: Q4.const(0.1), Q4, ["Fixed(8, 4) cannot hold 0.1", "NEAREST_EVEN"]),
        (lambda x: x / x, Q4, ["a quotient has no exact fixed-point type"]),
        (lambda x: x & x, Q4, ["and does not apply", "view"]),
        (lambda x: x**x, Q4, ["an exponent must be a plain int"]),
        (lambda x: 1 << x, Q4, ["expected an integer"]),
        (lambda x: (x + x).view(SInt(9)), SInt(9), ["view depends on the width"]),
        (lambda x: concat(x >> 1), UInt(8), ["concat depends on the width"]),
        (lambda x: (x + x)[-1], Bit, ["depends on the width"]),
        (lambda x: x.wrap(Q4, rounding="floor"), Q4, ["floor is not a rounding mode"]),
        (lambda x: x.to(SInt(4)), SInt(4), ["to or from a float", "x.wrap(T)"]),
        (lambda x: x.wrap(FP16), FP16, ["x.to(FP16)"]),
    ],
)
def test_mistakes_say_the_way_out(body, output, words):
    assert_refused(body, [Q4], output, *words)


@pytest.mark.parametrize("arguments", [(-1, 0), (8, 0.5), (8, 10**9), (10**6, 0)])
def test_senseless_types_are_refused(arguments):
    with pytest.raises(DesignError):
        Fixed(*arguments)
