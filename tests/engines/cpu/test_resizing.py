"""The rewrites that avoid changes of lane size: `halves` and `byte_packing`."""

import random
from dataclasses import replace

import numpy as np
import pytest

from hwgen.engines.cpu import CpuProgram, machine
from hwgen.engines.cpu.rewriting import byte_packing, halves
from hwgen.ir import Field, Node, Port, Register, ops
from tests.engines.cpu.netlists import (
    NO_RESET,
    RandomNetlist,
    assert_runs_as_python,
    corner,
    function_of,
    results,
)


@pytest.fixture(autouse=True)
def narrow_registers(monkeypatch):
    if machine.host().vector_bits == 512:
        haswell = machine.Processor(machine.host().triple, "haswell", "+avx2")
        monkeypatch.setattr(machine, "host", lambda: haswell)


def sizes(program):
    return {(word.op, word.bits) for word in program.kernel(1000).circuit.words}


@pytest.mark.parametrize("signed", [False, True])
def test_a_wide_sum_of_narrow_values_needs_no_wide_lanes(signed):
    def body(b, x, y):
        total = b.apply(ops.SUB, b.apply(ops.ADD, x, y), b.apply(ops.SHL, x, b.const(9), attr=9))
        return [b.bits(total, 11, 32), b.apply(ops.LT, total, y), b.apply(ops.EQ, total, y)]

    program, rng = CpuProgram(function_of([Field(32, signed)] * 2, body)), random.Random(0)
    assert 64 not in {bits for _, bits in sizes(program)}
    xs, ys = ([corner(rng, 32, signed) for _ in range(2000)] for _ in range(2))
    rows = [(t >> 11 & 2**32 - 1, t < y, t == y) for x, y in zip(xs, ys) for t in [y - 511 * x]]
    assert results(program, xs, ys) == [list(column) for column in zip(*rows)]


@pytest.mark.parametrize("length", [4, 8, 16, 23])
def test_an_array_of_bytes_is_transposed(length):
    netlist = function_of(
        [Field(8)] * length,
        lambda b, *xs: [b.apply(ops.ADD, x, b.const(k), width=8) for k, x in enumerate(xs[::-1])],
    )
    fields = (Field(8),) * length
    program = CpuProgram(
        replace(netlist, inputs=(Port("x", fields),), outputs=(Port("y", fields),))
    )
    assert {("byte", 8), ("bytes", 32)} <= sizes(program)
    xs = np.random.default_rng(0).integers(256, size=(1, 333, length), dtype=np.uint8)
    (ys,) = program.run(1, 333, [xs], NO_RESET).outputs
    assert (ys == xs[..., ::-1] + np.arange(length, dtype=np.uint8)).all()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(20))
def test_they_are_right_wherever_they_could_apply(seed, monkeypatch):
    monkeypatch.setattr(halves, "_COSTS", dict.fromkeys(halves._COSTS, (100, 0)))
    monkeypatch.setattr(byte_packing, "_FEWEST", 1)
    netlist = RandomNetlist(seed, (1, 8, 8, 20, 32, 33, 47, 64, 64, 100)).make(30)
    assert_runs_as_python(CpuProgram(netlist), 3, 70, seed)


def test_a_wide_counter_is_kept_in_halves():
    start = 2**32 - 3

    def body(b, step):
        count = b.append(Node(ops.REG, 64, attr=Register(start)))
        b.connect(count, b.apply(ops.ADD, count, step, width=64), b.const(1), b.const(0))
        return [b.bits(count, 0, 32), b.bits(count, 32, 32)]

    program, steps = CpuProgram(function_of([Field(32)], body)), np.full((1, 40, 1), 2, "u4")
    assert 64 not in {bits for _, bits in sizes(program)}
    many = program.start(40)
    many.run(2, [steps.view("u1")], NO_RESET)
    for lanes in (1, 40):
        again = program.start(lanes, many.snapshot(range(lanes)))
        outputs = again.run(1, [steps[:, :lanes].view("u1")], NO_RESET).outputs
        low, high = (rows.view("u4")[0, -1, 0] for rows in outputs)
        assert (high, low) == divmod(start + 4, 2**32)
