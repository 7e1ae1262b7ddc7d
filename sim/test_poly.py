"""Poly's Verilog against its reference, and against values worked out by hand."""

import cocotb
import numpy as np
import pytest
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, Timer

from designs.poly import Poly
from hwgen.testing import Bench, run_bench


@cocotb.test()
async def agrees_with_the_reference(dut):
    bench = Bench(dut)
    noise = np.random.default_rng(0).integers(0, 2**32, 500).tolist()
    await bench.check(x=[0, 1, 2, 2**31, 2**32 - 1, *noise])
    cocotb.log.info("the reference ran on %s", bench.engine)


@cocotb.test()
async def evaluates_at_ten(dut):
    dut.x.value = 10
    if hasattr(dut, "clk"):
        Clock(dut.clk, 10, "ns").start()
        await ClockCycles(dut.clk, 4)
    await Timer(1, "ns")
    assert dut.y.value == 62 + 42 * 10 + 6 * 10**2 + 3 * 10**3


@pytest.mark.parametrize(
    ("target", "simulator"), [("fpga", "verilator"), ("asic", "icarus"), ("generic", "icarus")]
)
def test_poly(target, simulator):
    passed = run_bench(Poly(), __name__, target=target, simulator=simulator)
    assert passed == ["agrees_with_the_reference", "evaluates_at_ten"]
