import _thread
import gc
import sys
import threading
import time
from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest

from hwgen import InputError, LaunchError
from hwgen.engines import arrays
from hwgen.engines.cpu import CpuProgram, machine
from hwgen.engines.cpu.kernel import Style
from hwgen.ir import Field, Function, Kind, Node, Parameter, Port, Property, Register, ops
from tests.engines.cpu.netlists import NO_RESET, function_of, results

U32 = Parameter(32)


def counter(b):
    count = b.append(Node(ops.REG, 64, False, (), Register(0)))
    b.connect(count, b.apply(ops.ADD, count, b.const(1), width=64), b.const(1), b.const(0))
    return [count]


def chain(b, x, length=1200):
    for k in range(length):
        x = b.apply(ops.XOR, b.apply(ops.MUL, x, b.const(2 * k + 3), width=32), b.const(k))
    return [x]


def as_rows(values):
    return values.view(np.uint8).reshape(len(values), -1, values.itemsize)


@pytest.mark.parametrize("lanes", [1, 2000])
def test_ctrl_c_ends_an_endless_run_and_its_threads(lanes):
    simulation = CpuProgram(function_of([], counter), threads=2).start(lanes)
    simulation.step(1, [], NO_RESET)
    before = set(sys._current_frames())
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.1, _thread.interrupt_main).start()
        simulation.step(2**62, [], NO_RESET)
    deadline = time.monotonic() + 30
    while set(sys._current_frames()) - before:
        assert time.monotonic() < deadline
        time.sleep(0.01)
    with pytest.raises(LaunchError, match="interrupted"):
        simulation.step(1, [], NO_RESET)


def test_a_run_too_large_for_memory_is_refused():
    program = CpuProgram(function_of([], counter))
    with pytest.raises(LaunchError, match=r"out of memory: the outputs of 1,000,000,000 cycles"):
        program.run(10**9, 10**6, [], NO_RESET)
    with pytest.raises(LaunchError, match=r"out of memory: the state of .* lanes"):
        program.start(10**15)


def test_more_cycles_than_can_be_counted_are_refused():
    with pytest.raises(InputError, match="cycles are too many"):
        CpuProgram(function_of([], counter)).start(1).step(2**64 + 1, [], NO_RESET)


def test_memory_is_used_again_only_once_no_view_of_it_is_left():
    program = CpuProgram(function_of([Field(32)], lambda b, x: [x]))

    def run(value):
        (rows,) = program.run(10**6, 1, [as_rows(np.array([value], np.uint32))], NO_RESET).outputs
        return rows.view(np.uint32)[5::7, 0, 0]

    gc.collect()  # or what earlier tests left might be freed meanwhile, and be used first
    first, second = run(1), run(2)
    address = second.ctypes.data
    del second
    third = run(3)
    assert third.ctypes.data == address
    assert (first == 1).all() and (third == 3).all()


def test_threads_add_up_failures_and_agree_on_the_first():
    def body(b):
        lane, (cycle,) = b.append(Node(ops.LANE, 64)), counter(b)
        total = b.apply(ops.ADD, lane, b.apply(ops.MUL, cycle, b.const(1000)))
        holds = b.apply(ops.LT, total, b.const(250_000), width=1)
        b.append(Node(ops.PROPERTY, 0, False, (holds, b.const(0)), Property(Kind.ASSUME, "small")))
        return []

    (failure,) = CpuProgram(function_of([], body), 3).run(300, 100_001, [], NO_RESET).failures
    times = sum(min(max(1000 * cycle + 100_001 - 250_000, 0), 100_001) for cycle in range(300))
    assert failure[1:] == (150, 100_000, times)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("latency", [0, 2])
def test_a_long_lane_with_a_short_memory_is_run_in_chunks(latency, threads):
    def body(b, x):
        reset, total, late = b.append(Node(ops.RESET, 1, attr=0)), x, x
        for k in range(5):
            late = b.append(Node(ops.REG, 16, False, (late, b.const(1), reset), Register(k + 1)))
            total = b.apply(ops.ADD, total, late, width=16)
        return [total]

    rng, cycles = np.random.default_rng(0), 70_001
    x = rng.integers(1 << 16, size=cycles, dtype=np.uint16)
    reset = (rng.integers(50, size=cycles) == 0).view(np.uint8)
    late, expected = [1, 2, 3, 4, 5], []
    for value, resetting in zip(x.tolist() + [int(x[-1])] * latency, [*reset.tolist(), 0, 0]):
        expected.append((value + sum(late)) % 2**16)
        late = [1, 2, 3, 4, 5] if resetting else [value, *late[:-1]]
    program = CpuProgram(function_of([Field(16)], body, latency), threads)
    (rows,) = program.run(cycles, 1, [as_rows(x)], as_rows(reset)).outputs
    assert rows.view(np.uint16).ravel().tolist() == expected[latency:]
    assert [style for _, style in program._kernels] == [Style.VECTOR]


@pytest.mark.slow
def test_a_large_design_is_drafted_once_then_optimised_and_cached(tmp_path, monkeypatch):
    monkeypatch.setenv("HWGEN_CACHE", str(tmp_path))
    monkeypatch.setattr(machine, "_SHORTEST_CACHED", 0)
    compiled, compile_object = [], machine.compile_object

    def spy(text, processor, *, optimise=True):
        compiled.append(optimise)
        return compile_object(text, processor, optimise=optimise)

    monkeypatch.setattr(machine, "compile_object", spy)
    expected = xs = [0, 1, 2**32 - 1]
    for k in range(1200):
        expected = [x * (2 * k + 3) % 2**32 ^ k for x in expected]
    for _ in range(2):
        program = CpuProgram(function_of([Field(32)], chain))
        assert [results(program, xs) for _ in range(3)] == [[expected]] * 3
    assert [optimise for optimise, _ in groupby(compiled)] == [False, True, False]


def call(b, function, *args):
    node = b.append(Node(ops.CALL, 0, False, args, function))
    kinds = [p for p in function.outputs for _ in range(p.elements)]
    return [b.append(Node(ops.RESULT, p.width, p.signed, (node,), k)) for k, p in enumerate(kinds)]


@pytest.mark.parametrize("count", [1, 33, 2500])
def test_a_function_sees_only_real_rows(count):
    source = """
    #include <stdint.h>
    uint32_t split(uint32_t x, const uint32_t *by, uint32_t *rest) {
        rest[0] = x % by[0];
        rest[1] = x % by[1];
        return x / by[0];
    }
    """
    pair = U32._replace(length=2)
    function = Function("split", (U32, pair, pair._replace(out=True)), U32, source)

    def body(b, x, y):
        quotient, first, second = call(b, function, x, y, b.const(7))
        return [quotient, b.apply(ops.ADD, first, second), call(b, function, first, y, y)[2]]

    xs, ys = range(1000, 1000 + count), range(1, 1 + count)
    assert results(CpuProgram(function_of([Field(32)] * 2, body)), xs, ys) == [
        [x // y for x, y in zip(xs, ys)],
        [x % y + x % 7 for x, y in zip(xs, ys)],
        [x % y for x, y in zip(xs, ys)],
    ]


@pytest.mark.parametrize("misalignment", [0, 4])
@pytest.mark.parametrize("shape", [(1, 4099), (3, 2048), (5, 1000)])
def test_outputs_that_bypass_the_caches_are_whole(shape, misalignment, monkeypatch):
    monkeypatch.setattr("hwgen.engines.cpu.execution.launch._WORTH_STREAMING", 0)
    monkeypatch.setattr("hwgen.engines.cpu.machine.Processor.streams_well", True)

    def body(b, x):
        (count,) = counter(b)
        return [
            b.apply(ops.ADD, x, b.apply(ops.MUL, count, b.const(k)), width=32) for k in range(9)
        ]

    ports = Port("y", (Field(32),)), Port("taps", (Field(32),) * 8)
    program = CpuProgram(replace(function_of([Field(32)], body), outputs=ports), threads=2)
    assert program.kernel(shape[1]).text().count("nontemporal") > 4
    xs = np.random.default_rng(0).integers(1 << 32, size=shape, dtype=np.uint32)
    blocks = [arrays.empty((xs.size * size + 4,), "a test") for size in (4, 32)]
    outputs = [block[misalignment:][: block.size - 4].reshape(*shape, -1) for block in blocks]
    program.run_into(outputs, *shape, [as_rows(xs)], NO_RESET)
    steps = np.outer(range(shape[0]), range(9)).astype(np.uint32)[:, None]
    assert (np.concatenate(outputs, -1).view(np.uint32) == xs[..., None] + steps).all()


def test_one_lane_of_very_many_ports():
    def body(b, *xs):
        (count,) = counter(b)
        return [b.apply(ops.ADD, x, count, width=8) for x in xs]

    columns = [[k, 2 * k % 256, 255] for k in range(150)]
    expected = [[(x + cycle) % 256 for cycle, x in enumerate(column)] for column in columns]
    assert results(CpuProgram(function_of([Field(8)] * 150, body)), *columns) == expected
