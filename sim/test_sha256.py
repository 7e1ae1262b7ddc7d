"""The SHA-256 core's Verilog against hashlib, with a sender that pauses at random."""

import hashlib
import random

import cocotb
import pytest
from cocotb.clock import Clock
from cocotb.triggers import RisingEdge

from designs.sha256 import Sha256, padded, stimulus
from hwgen.testing import Bench, run_bench

MESSAGES = [b"", b"abc", random.Random(0).randbytes(150)]


async def send(dut, message):
    pauses = random.Random(message)
    words = padded(message)
    while words:
        valid = pauses.random() < 0.7
        dut.valid.value, dut.word.value, dut.last.value = valid, words[0], len(words) == 1
        await RisingEdge(dut.clk)
        if valid and dut.ready.value:
            del words[0]
    dut.valid.value = 0


async def receive(dut):
    while not dut.done.value:
        await RisingEdge(dut.clk)
    bits = dut.digest.value.to_unsigned()
    return b"".join((bits >> 32 * i & 0xFFFF_FFFF).to_bytes(4) for i in range(8))


@cocotb.test(timeout_time=100, timeout_unit="us")
async def hashes_as_hashlib_does(dut):
    dut.rst.value, dut.valid.value = 1, 0
    Clock(dut.clk, 10, "ns").start(start_high=False)
    await RisingEdge(dut.clk)
    dut.rst.value = 0
    for message in MESSAGES:
        await send(dut, message)
        assert await receive(dut) == hashlib.sha256(message).digest()


@cocotb.test()
async def agrees_with_the_reference(dut):
    await Bench(dut).check(**stimulus(*MESSAGES))


@pytest.mark.parametrize("simulator", ["verilator", "icarus"])
def test_sha256(simulator):
    passed = run_bench(Sha256(), __name__, target="generic", simulator=simulator)
    assert passed == ["hashes_as_hashlib_does", "agrees_with_the_reference"]
