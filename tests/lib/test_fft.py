"""Fft, against NumPy."""

import numpy as np
import pytest

from hwgen import FP32, Complex, DesignError, Fixed, Model, SInt, UInt, check, streamed, use
from hwgen.compiler import compile_design
from hwgen.ir import ops
from hwgen.lib import Fft


def frames(fft, count):
    """Noise, and the largest square waves, constants and impulse, which would overflow."""
    part, random = fft.type.part, np.random.default_rng(0)
    top = 2.0 ** (part.width - 1 - part.frac)
    tones = np.exp(2j * np.pi * (np.outer([1, -3], range(fft.size)) + 0.1) / fft.size)
    squares = np.sign(tones.real) + 1j * np.sign(tones.imag)
    noise = random.uniform(-1, 1, (count, 2 * fft.size)).view(complex)
    ends = np.outer([-1 - 1j, 1 - 1j], np.ones(fft.size))
    return fft.type.quantize(top * np.vstack([squares, ends, np.eye(1, fft.size, 1), noise]))


def errors(fft, x, **options):
    """In units of the last place, and as if the transform were scaled."""
    y = Model(fft, **options)(x=np.append(x, np.zeros(fft.lag))).y
    assert not y[: fft.lag].any()
    y = y[fft.lag :].reshape(x.shape) / (1 if fft.scaled else fft.size)
    exact = np.fft.ifft(x) if fft.inverse else np.fft.fft(x) / fft.size
    if fft.order == "bit_reversed":
        bits = fft.size.bit_length() - 1
        exact = exact[:, [int(f"{i:0{bits}b}"[::-1], 2) for i in range(fft.size)]]
    return np.abs(y - exact) * 2.0**fft.type.part.frac


@pytest.mark.parametrize(
    ("size", "part", "options"),
    [
        (2, SInt(6), {}),
        (4, Fixed(8, 7), {"inverse": True}),
        (8, SInt(8), {"scaled": False}),
        (16, Fixed(6, -1), {"order": "bit_reversed"}),
        (32, Fixed(12, 4), {"inverse": True, "scaled": False, "order": "bit_reversed"}),
        (32, Fixed(40, 39), {}),
    ],
    ids=str,
)
@pytest.mark.parametrize("body", ["reference", "block_ram"])
def test_it_is_within_its_bound(size, part, options, body):
    fft = Fft(size=size, type=Complex(part), **options)
    assert errors(use(fft, body), frames(fft, 2), engine="python").max() <= 0.75 * np.log2(size)


@pytest.mark.slow
def test_1024_points_have_little_more_error_than_one_rounding():
    fft = Fft(size=1024)
    found = errors(fft, frames(fft, 20), engine="cpu", target="fpga.ecp5", clock_mhz=150)
    assert found.max() <= 7.5
    # Rounding each part of the exact result would give the root of 1/6, which is 0.41.
    assert np.sqrt(np.mean(found[5:] ** 2)) < 0.5


@pytest.mark.slow
def test_its_block_rams_wait_for_a_stream_with_stalls():
    fft = Fft(size=256, type=Complex(SInt(8)))
    x = np.append(frames(fft, 1), np.zeros(fft.lag))
    model = Model(streamed(fft), target="fpga.ecp5", clock_mhz=150, engine="cpu")
    y = model.transfers(s_axis=x, stall=0.4).m_axis[fft.lag :].reshape(-1, fft.size)
    assert np.abs(y - np.fft.fft(frames(fft, 1)) / fft.size).max() < 2


@pytest.mark.slow
def test_the_rams_hide_what_a_reset_leaves_in_them():
    result = check(Fft(size=32, type=Complex(SInt(6))), vectors=20_000, cycles=200, engine="cpu")
    assert result.implementations == ("block_ram",)


def test_two_butterflies_share_a_complex_multiplier():
    netlist = compile_design(Fft(size=64), "fpga")
    assert sum(node.op is ops.MUL and node.width > 32 for node in netlist.nodes) == 8


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"size": 1}, "size must be an int of 2 or more"),
        ({"size": 12}, "(?s)a power of two.*pad each frame"),
        ({"size": 1 << 17}, "up to 65,536"),
        ({"type": SInt(16)}, r"(?s)takes a Complex.*Complex\(Fixed\(16, 15\)\)"),
        ({"type": Complex(FP32)}, "an SInt or a signed Fixed"),
        ({"type": Complex(UInt(8))}, "an SInt or a signed Fixed"),
        ({"type": Complex(SInt(5))}, "of 6 to 48 bits"),
        ({"scaled": "ortho"}, "scaled is True or False"),
        ({"order": "reversed"}, "(?s)has no order.*bit_reversed"),
    ],
)
def test_senseless_parameters(parameters, message):
    with pytest.raises(DesignError, match=message):
        Fft(**{"size": 8} | parameters)
