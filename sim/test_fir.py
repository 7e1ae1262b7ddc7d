"""The streaming filter's Verilog against NumPy's convolution."""

import cocotb
import numpy as np
import pytest

from designs.fir import LowPass, top
from hwgen.testing import run_bench
from sim.axi_stream import Streams

PACKET = 100


def traffic():
    """Noise, and then a square wave whose overshoot saturates."""
    square = np.where(np.arange(PACKET) // 25 % 2, 32767, -32768)
    samples = np.append(np.random.default_rng(0).integers(-32768, 32768, 3 * PACKET), square)
    exact = np.convolve(samples, LowPass().taps())[: len(samples)]
    assert exact.max() > 32768
    filtered = np.rint(exact).clip(-32768, 32767).astype(int)
    sent, expected = ((v % 2**16).reshape(-1, PACKET).tolist() for v in (samples, filtered))
    return [sent], expected


@cocotb.test()
async def takes_a_sample_each_cycle(dut):
    first, last = await Streams(dut).at_full_rate(*traffic())
    assert last - first == 4 * PACKET - 1


@cocotb.test()
async def survives_stalls_and_a_reset(dut):
    await Streams(dut).under_stalls(*traffic())


@pytest.mark.parametrize("target", ["generic", "fpga", "asic"])
def test_fir(target):
    assert len(run_bench(top, __name__, target=target, simulator="icarus")) == 2
