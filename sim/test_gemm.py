"""The matrix engine's Verilog against NumPy, on sizes that do not divide its array."""

import os

import cocotb
import numpy as np
import pytest
from ml_dtypes import bfloat16

from designs.gemm import MatrixEngine
from hwgen.testing import run_bench
from sim.axi_stream import Streams, word

ENGINES = {
    "int8": MatrixEngine(m=61, k=70, n=63, size=8),
    "bf16": MatrixEngine(m=11, k=17, n=4, size=2, bf16=True),
}


def words(matrix, size):
    """Row by row, `size` elements to a word."""
    bits = matrix.view(f"u{matrix.itemsize}")
    starts = range(0, bits.shape[1], size)
    return [word(row[i : i + size], 8 * matrix.itemsize) for row in bits for i in starts]


def traffic(engine, products):
    random, jobs = np.random.default_rng(0), []
    shapes = (engine.m, engine.k), (engine.k, engine.n)
    for _ in range(products):
        if engine.bf16:
            a, b = (random.normal(size=shape).astype(bfloat16) for shape in shapes)
            c = sum(np.outer(x, y) for x, y in zip(a.T.astype("f4"), b.astype("f4")))
        else:
            a, b = (random.integers(-128, 128, shape, np.int8) for shape in shapes)
            c = a.astype(np.int32) @ b
        jobs.append([words(matrix, engine.size) for matrix in (a, b, c)])
    *inputs, expected = map(list, zip(*jobs))
    return inputs, expected


@cocotb.test()
async def keeps_its_multipliers_busy(dut):
    engine = ENGINES[os.environ["ENGINE"]]
    _, cycles = await Streams(dut, ("a", "b"), "c").at_full_rate(*traffic(engine, 1))
    busy = engine.m * engine.k * engine.n / (engine.size**2 * cycles)
    cocotb.log.info("%d cycles, with the multipliers %.1f%% busy", cycles, 100 * busy)
    assert busy > (0.4 if engine.bf16 else 0.9)


@cocotb.test()
async def survives_stalls_and_a_reset(dut):
    await Streams(dut, ("a", "b"), "c").under_stalls(*traffic(ENGINES[os.environ["ENGINE"]], 2))


@pytest.mark.parametrize(("name", "simulator"), [("int8", "verilator"), ("bf16", "icarus")])
def test_gemm(name, simulator, monkeypatch):
    monkeypatch.setenv("ENGINE", name)
    assert len(run_bench(ENGINES[name], __name__, target="fpga", simulator=simulator)) == 2
