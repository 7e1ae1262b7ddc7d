"""The sum of absolute differences, built from the hand-made cell, against NumPy."""

import cocotb
import numpy as np
from cocotb.triggers import Timer

from designs.sad import top
from hwgen.testing import Bench, run_bench

rng = np.random.default_rng(0)
A = np.concatenate([np.full((1, 16), 255), np.zeros((1, 16), int), rng.integers(0, 256, (50, 16))])
B = np.concatenate([np.zeros((1, 16), int), np.full((1, 16), 255), rng.integers(0, 256, (50, 16))])


@cocotb.test()
async def agrees_with_the_reference(dut):
    await Bench(dut).check(a=A, b=B)


@cocotb.test()
async def agrees_with_numpy(dut):
    for a, b in zip(A, B):
        dut.a.value, dut.b.value = (int.from_bytes(bytes(x.tolist()), "little") for x in (a, b))
        await Timer(1, "ns")
        assert int(dut.y.value) == np.abs(a - b).sum()


def test_sad():
    passed = run_bench(top, __name__, target="fpga.ecp5", simulator="icarus")
    assert passed == ["agrees_with_the_reference", "agrees_with_numpy"]
