"""Biquad, against SciPy, and against its recurrence on Fractions."""

import math
from fractions import Fraction

import numpy as np
import pytest
from scipy import signal

from hwgen import FP32, DesignError, Fixed, Model, Rounding, SInt, UInt, check, streamed, use
from hwgen.lib import Biquad

BODIES = ["reference", "short_loop"]
ROUNDINGS = {
    Rounding.NEAREST_UP: lambda value: math.floor(value + Fraction(1, 2)),
    Rounding.NEAREST_EVEN: round,
    Rounding.TOWARD_ZERO: math.trunc,
}


@pytest.mark.parametrize("body", BODIES)
def test_it_filters_as_scipy_does_to_within_its_rounding(body):
    b, a = Fixed(16, 14).quantize(signal.butter(2, 0.2))
    x = Fixed(16, 15).quantize(np.random.default_rng(0).uniform(-0.7, 0.7, 200))
    y = Model(use(Biquad(b=b, a=a, type=Fixed(16, 15)), body), engine="python")(x=x).y
    # Each rounding adds at most half a unit, which then passes through the feedback.
    gain = np.abs(signal.lfilter([1], a, signal.unit_impulse(200))).sum()
    assert np.abs(y - signal.lfilter(b, a, x)).max() <= gain * 2**-16 < 2**-13


@pytest.mark.parametrize("body", BODIES)
@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize(
    ("type", "lo", "hi", "b", "a"),
    [
        (SInt(6), -32, 31, [3, -5, 2], [4, -6, 3]),
        (UInt(4), 0, 15, [0.75, -1, 0], [1, -0.5, 0]),
        (SInt(6), -32, 31, [0.25, 0, -0.25], [0.5, 0, 0.25]),
        (SInt(6), -32, 31, [1, 0, 0], [1, -1, 0]),
    ],
    ids=str,
)
def test_it_feeds_back_the_rounded_and_saturated_value(body, rounding, type, lo, hi, b, a):
    xs, ys = [0, 0, *np.random.default_rng(1).integers(lo, hi + 1, 60).tolist()], [0, 0]
    for t in range(2, len(xs)):
        total = sum(Fraction(b[i]) * xs[t - i] for i in range(3))
        total -= sum(Fraction(a[i]) * ys[t - i] for i in (1, 2))
        ys.append(min(max(ROUNDINGS[rounding](total / Fraction(a[0])), lo), hi))
    biquad = use(Biquad(b=b, a=a, type=type, rounding=rounding), body)
    assert Model(biquad, engine="python")(x=xs).y.tolist() == ys


def test_an_interval_gives_its_loop_time():
    b, a, xs = [1105, 2210, 1105], [16384, -18727, 6763], [0, 0, 32767, -32768, 12345, 0, 0, 7]
    ys = [0, 0]
    for t in range(2, len(xs)):
        total = sum(b[i] * xs[t - i] for i in range(3)) - a[1] * ys[-1] - a[2] * ys[-2]
        ys.append(total + 8192 >> 14)
    design = streamed(Biquad(b=b, a=a, type=SInt(16)), interval=6)
    model = Model(design, target="fpga.ecp5", clock_mhz=150, engine="python")
    assert model.transfers(s_axis=xs, stall=0.3).m_axis.tolist() == ys


@pytest.mark.slow
def test_the_forms_agree_through_resets():
    biquad = Biquad(b=[3, -5, 2], a=[4, -6, 3], type=Fixed(8, 3))
    assert check(biquad, vectors=500).implementations == ("short_loop",)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"b": [1, 2]}, "(?s)b is a list of three.*pad"),
        ({"a": 1}, "a is a list of three"),
        ({"a": [3, 0, 0]}, "must be a power of two, not 3"),
        ({"a": [0, 1, 0]}, "must be a power of two, not 0"),
        ({"a": [-1, 0, 0]}, "must be a power of two, not -1"),
        ({"b": [0.1, 0, 0]}, "quantize"),
        ({"type": FP32}, "takes a UInt, SInt or Fixed type"),
        ({"rounding": "up"}, "is a Rounding"),
    ],
)
def test_senseless_parameters(parameters, message):
    with pytest.raises(DesignError, match=message):
        Biquad(**{"b": [1, 0, 0], "a": [1, 0, 0], "type": SInt(8)} | parameters)
