"""Gemm, against NumPy."""

import numpy as np
import pytest
from ml_dtypes import bfloat16, float8_e4m3fn

from hwgen import (
    BF16,
    FP8_E4M3,
    FP16,
    FP32,
    Array,
    DesignError,
    Fixed,
    Float,
    InputError,
    Model,
    SInt,
    UInt,
    check,
    use,
)
from hwgen.compiler import compile_design
from hwgen.ir import ops
from hwgen.lib import Gemm
from hwgen.lib.gemm.cell import GemmCell, WideningMul
from hwgen.passes import flatten

BODIES = ["reference", "systolic", "serial"]


def multiply(gemm, jobs, pace=1.0, engine="python"):
    """The products, and the cycles that they took. Each stream is willing at that pace."""
    sim, random = Model(gemm, engine=engine).start(), np.random.default_rng(0)
    words = {name: np.vstack([gemm.pack(job[i]) for job in jobs]) for i, name in enumerate("ab")}
    sent, offered = dict.fromkeys("ab", 0), dict.fromkeys("ab", False)
    products, transfers = [], []
    for cycle in range(20_000):
        inputs = {"c_tready": random.random() < pace}
        for name in "ab":
            offered[name] |= sent[name] < len(words[name]) and random.random() < pace
            inputs[f"{name}_tvalid"] = offered[name]
            inputs[f"{name}_tdata"] = words[name][sent[name] % len(words[name])]
        out = sim.step(**inputs)
        for name in "ab":
            if offered[name] and out[f"{name}_tready"][0]:
                sent[name], offered[name] = sent[name] + 1, False
        if out.c_tvalid[0] and inputs["c_tready"]:
            transfers.append(out.c_tdata[0])
            if out.c_tlast[0]:
                products.append(gemm.unpack(transfers))
                transfers = []
            if len(products) == len(jobs):
                return products, cycle + 1
    pytest.fail("it hangs")


def operands(gemm, draw, count=2):
    return [(draw((gemm.m, gemm.k)), draw((gemm.k, gemm.n))) for _ in range(count)]


@pytest.mark.slow
@pytest.mark.parametrize("body", BODIES)
@pytest.mark.parametrize(
    ("m", "k", "n", "rows", "columns"),
    [(5, 7, 4, 2, 3), (1, 1, 1, 1, 1), (2, 1, 3, 4, 4), (4, 4, 4, 2, 2), (7, 2, 1, 3, 1)],
)
def test_int8_equals_numpy(body, m, k, n, rows, columns):
    gemm, random = Gemm(m=m, k=k, n=n, rows=rows, columns=columns), np.random.default_rng(1)
    jobs = operands(gemm, lambda shape: np.full(shape, -128), 1)
    jobs += operands(gemm, lambda shape: random.integers(-128, 128, shape))
    for pace in (1.0, 0.5):
        products, _ = multiply(use(gemm, body), jobs, pace)
        assert [c.tolist() for c in products] == [(a @ b).tolist() for a, b in jobs]


@pytest.mark.slow
@pytest.mark.parametrize("body", BODIES)
@pytest.mark.parametrize(("accumulator", "dtype"), [(None, np.float32), (BF16, bfloat16)])
def test_bf16_sums_in_order(body, accumulator, dtype):
    gemm = Gemm(m=3, k=9, n=3, type=BF16, accumulator=accumulator, rows=2, columns=2)
    random = np.random.default_rng(2)
    [(a, b)] = operands(
        gemm, lambda shape: (random.standard_cauchy(shape) ** 3).astype(bfloat16), 1
    )
    terms = [np.outer(x, y) for x, y in zip(a.T.astype(dtype), b.astype(dtype))]
    assert sum(terms).tobytes() != sum(terms[::-1]).tobytes()
    [c], _ = multiply(use(gemm, body), [(a, b)], 0.7)
    assert c.tobytes() == sum(terms).tobytes()
    if body == "systolic" and not accumulator:
        pipelined = Model(gemm, target="fpga.ecp5", clock_mhz=150, engine="cpu")
        c = gemm.unpack(pipelined.transfers(a=gemm.pack(a), b=gemm.pack(b), stall=0.3).c)
        assert c.tobytes() == sum(terms).tobytes()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("m", "k", "n", "rows", "columns", "interleave"),
    [(9, 3, 3, 2, 2, 3), (3, 2, 141, 2, 2, 1), (5, 2, 1, 2, 1, 7), (2, 12, 2, 2, 2, 1)],
)
def test_fixed_point_in_each_arrangement_of_memories(m, k, n, rows, columns, interleave):
    sizes = {"m": m, "k": k, "n": n, "rows": rows, "columns": columns, "interleave": interleave}
    gemm, random = (
        Gemm(**sizes, type=Fixed(8, 3), accumulator=Fixed(24, 8)),
        np.random.default_rng(4),
    )
    jobs = operands(gemm, lambda shape: random.integers(-128, 128, shape) / 8)
    a, b = (np.vstack([gemm.pack(job[i]) for job in jobs]) for i in (0, 1))
    model = Model(gemm, target="fpga.ecp5", clock_mhz=200, engine="cpu")
    transfers = model.transfers(a=a, b=b, stall=0.3).c.reshape(len(jobs), -1, columns)
    assert [gemm.unpack(c).tolist() for c in transfers] == [(a @ b).tolist() for a, b in jobs]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "dtype", "format", "wide"),
    [(BF16, bfloat16, FP32, np.float32), (FP8_E4M3, float8_e4m3fn, FP16, np.float16)],
)
def test_a_narrow_multiplier_gives_the_wide_product(source, dtype, format, wide):
    bits = np.random.default_rng(5).integers(0, 1 << source.width, (2, 50_000))
    a, b = bits.astype(f"u{source.width // 8}").view(dtype)
    with np.errstate(all="ignore"):
        expected = a.astype(wide) * b.astype(wide)
    expected[np.isnan(expected)] = np.nan
    model = Model(WideningMul(source=source, format=format), target="fpga", engine="cpu")
    assert model(a=a, b=b).y.tobytes() == expected.tobytes()


@pytest.mark.slow
@pytest.mark.parametrize("format", [Float(3, 3), Float(4, 2)], ids=str)
def test_a_narrow_multiplier_rounds_where_the_product_does_not_fit(format):
    assert check(
        WideningMul(source=Float(3, 2), format=format), exhaustive=True, engine="cpu"
    ).exhaustive


@pytest.mark.slow
def test_a_large_product_keeps_the_multipliers_busy():
    gemm, random = Gemm(m=47, k=50, n=43, rows=4, columns=4), np.random.default_rng(3)
    [(a, b)] = operands(gemm, lambda shape: random.integers(-128, 128, shape), 1)
    [c], cycles = multiply(use(gemm, "systolic"), [(a, b)], engine="cpu")
    assert c.tolist() == (a @ b).tolist()
    assert 47 * 50 * 43 / (16 * cycles) > 0.9


@pytest.mark.slow
def test_the_implementations_agree_under_stalls_and_resets():
    gemm = Gemm(m=3, k=3, n=3, type=UInt(4), rows=2, columns=2)
    assert {"systolic", "serial"} <= set(check(gemm, vectors=2000, engine="cpu").implementations)


def test_each_has_its_multipliers():
    def multipliers(body):
        netlist = flatten(compile_design(use(Gemm(m=9, k=9, n=9, rows=2, columns=3), body)))
        return sum(node.op is ops.MUL for node in netlist.nodes)

    assert [multipliers("systolic"), multipliers("serial")] == [6, 1]


@pytest.mark.slow
def test_a_bf16_cell_has_one_narrow_multiplier():
    netlist = flatten(compile_design(Gemm(m=2, k=2, n=2, type=BF16, rows=1, columns=2), "fpga"))
    assert [node.width for node in netlist.nodes if node.op is ops.MUL] == [16, 16]


def test_a_cell_takes_its_registers_into_the_multiplier_with_no_queue():
    cell = GemmCell(type=SInt(8), accumulator=SInt(20), sums=3, multiply_cycles=3, add_cycles=1)
    modules = list(compile_design(cell, "fpga.ecp5", 200).modules())
    assert "hwgen_ecp5_multiplier" in {module.name for module in modules}
    assert not any(node.op is ops.MEMORY for module in modules for node in module.nodes)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"m": 0}, "m must be an int of 1 or more"),
        ({"columns": 1.5}, "columns must be an int"),
        ({"interleave": 0}, "interleave must be an int of 1 or more"),
        ({"type": Array(SInt(8), 2)}, "UInt, SInt, Fixed or Float"),
        ({"type": Fixed(8, 4), "accumulator": Fixed(32, 7)}, r"(?s)cannot sum.*Fixed\(18, 8\)"),
        ({"type": Fixed(8, 4), "accumulator": Fixed(18, 9)}, "cannot sum"),
        ({"accumulator": SInt(17)}, r"(?s)cannot sum 4 products.*SInt\(18\)"),
        ({"accumulator": UInt(32)}, "cannot sum"),
        ({"accumulator": FP32}, "cannot sum"),
        ({"type": BF16, "accumulator": SInt(32)}, "cannot sum"),
    ],
)
def test_senseless_parameters(parameters, message):
    with pytest.raises(DesignError, match=message):
        Gemm(**{"m": 4, "k": 4, "n": 4} | parameters)


def test_matrices_of_the_wrong_shape():
    gemm = Gemm(m=2, k=3, n=4)
    with pytest.raises(InputError, match="neither A nor B"):
        gemm.pack(np.zeros((3, 2)))
    with pytest.raises(InputError, match=r"have the shape \(2, 4\)"):
        gemm.unpack(np.zeros((1, 4)))
