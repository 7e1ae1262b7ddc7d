"""The gates against Python ints, and proofs that need ABC."""

import random
import subprocess
import time
from contextlib import ExitStack

import pytest

from hwgen.engines.python import Lane
from hwgen.ir import ops, wrap
from hwgen.proof import Result, prove_never, prove_unreachable
from hwgen.proof.gates import LOWERINGS, Gates
from hwgen.proof.model_checker import ModelCheck
from hwgen.tools import programs
from tests.proof.circuits import Circuit, last_row, two_queues


def simulate(aiger, rows):
    """The outputs of a binary AIGER file for each row of input bits."""
    header, rest = aiger.split(b"\n", 1)
    _, _, latches, outputs, _ = map(int, header.split()[1:])
    *lines, packed = rest.split(b"\n", latches + outputs)
    deltas, value, shift = [], 0, 0
    for byte in packed:
        value, shift = value | (byte & 127) << shift, shift + 7
        if byte < 128:
            deltas.append(value)
            value = shift = 0
    state = [0] * latches
    for row in rows:
        values = [bit ^ sign for bit in [0, *row, *state] for sign in (0, 1)]
        for first, second in zip(deltas[::2], deltas[1::2]):
            bit = values[-first] & values[-first - second]
            values += [bit, bit ^ 1]
        now = [values[int(line)] for line in lines]
        state = now[:latches]
        yield now[latches:]


def assert_gates_agree(c, value, rng, cycles):
    netlist = c.finish(*[c.bits(value, n, 1) for n in range(c.nodes[value].width)])
    fields, lane, rows, expected = netlist.input_fields, Lane(netlist), [], []
    for _ in range(cycles):
        values = [wrap(rng.choice([0, -1, 1, *[rng.getrandbits(20)] * 4]), *f[:2]) for f in fields]
        reset = int(rng.random() < 0.1)
        rows.append([v >> n & 1 for v, f in zip(values, fields) for n in range(f.width)] + [reset])
        expected.append(lane.cycle(values, reset)[0])
    gates = Gates(netlist, lambda: False)
    assert list(simulate(gates.aiger(gates.results), rows)) == expected, str(netlist)
    cases = simulate(gates.aiger(gates.cases(gates.results[0])), rows)
    assert [any(row) for row in cases] == [row[0] for row in expected]


NO_GATES = {ops.CONST, ops.CASE, *ops.NATIVE_FLOATS}
PURE = [op for op in ops.OPS.values() if op.evaluate and op not in NO_GATES]


@pytest.mark.parametrize("op", PURE, ids=str)
def test_the_gates_compute_what_python_does(op):
    assert op in LOWERINGS or op in (ops.POPCOUNT, ops.BIT_LENGTH)
    rng = random.Random(1)
    for _ in range(20):
        arity = {"not": 1, "slice": 1, "mux": 3, "select": 4}.get(op.name, 2)
        types = [(rng.choice([1, 2, 3, 7]), rng.random() < 0.5) for _ in range(arity)]
        width = rng.choice([1, 4, 9])
        if op in (ops.PARITY, ops.POPCOUNT, ops.BIT_LENGTH):
            types = [(types[0][0], False)]
        elif op in (ops.SHL, ops.SHR):
            types[1] = (types[1][0], False)
        elif op is ops.MUX:
            types[0] = (1, False)
        attr = {ops.SLICE: rng.randrange(9), ops.CONCAT: (5, 3), ops.SHL: width}.get(op)
        c = Circuit(*types)
        assert_gates_agree(c, c.apply(op, *c.inputs, attr=attr, width=width), rng, 16)


def test_the_gates_keep_state_as_python_does():
    c = Circuit((4, True), (3, False), (6, True), (1, False), (1, False))
    a, b, data, first, second = c.inputs
    ram = c.memory(5, 6, (3, -2), a, data, first, b, a, second, signed=True)
    rom = c.memory(5, 7, (9, 0, 30))
    held = c.register(5, init=-3, signed=True)
    c.connect(held, c.apply(ops.READ, ram, a, width=5, signed=True), first, c.reset)
    total = c.apply(ops.ADD, held, c.apply(ops.READ, rom, b, width=5))
    assert_gates_agree(c, total, random.Random(2), 400)


def unequal_counters(latency=0):
    """The count by twos is never odd, and never differs from twice the count by ones."""
    c = Circuit((1, False))
    ones, twos = c.counter(8, c.inputs[0]), c.counter(9, c.inputs[0], 2)
    wrong = c.apply(ops.AND, c.equals(ones, 100), c.equals(twos, 202))
    return c.finish(wrong, latency=latency)


def test_what_induction_cannot_prove_is_proved():
    assert prove_never(unequal_counters(), 4, 300) == Result(None)


@pytest.mark.slow
@pytest.mark.parametrize("method", [0, 1], ids=["pdr", "bdd"])
def test_each_method_alone_settles_constant_stateless_and_deep_goals(method):
    c = Circuit((3, False), (1, False))
    x, step = c.inputs
    goals = [c.const(0), c.bits(c.counter(9, step, 2), 0, 1), c.const(1), c.equals(x, 5)]
    found = []
    for goal in [*goals, c.equals(c.counter(9, step), 200)]:
        with ExitStack() as stack:
            abc = ModelCheck(c.finish(goal), time.monotonic() + 300, stack)
            del abc._runs[1 - method]
            abc.wait(time.monotonic() + 300)
            rows = abc.counterexample()
            found.append("proved" if abc.proved else last_row(c.finish(goal), rows))
    assert found == ["proved", "proved", [1], [1], [1]]


def test_without_yosys_the_proof_is_bounded(monkeypatch):
    monkeypatch.setattr(programs, "locate", lambda name: None)
    assert prove_never(unequal_counters(), 4, 300) == Result(4)
    assert prove_unreachable(unequal_counters()) == set()


def test_a_large_memory_leaves_the_proof_bounded():
    c = Circuit((20, False), (1, False))
    address, enable = c.inputs
    ram = c.memory(8, 1 << 20, (), address, c.const(1), enable)
    goal = c.equals(c.apply(ops.READ, ram, address, width=8), 2)
    assert prove_never(c.finish(goal), 3, 300) == Result(3)


def test_a_deep_counterexample_ends_at_its_first_failure_after_the_latency():
    c = Circuit((8, True), (3, False))
    count = c.counter(7, c.equals(c.inputs[0], -77))
    early = c.register(1, init=1)
    c.connect(early, c.const(0), c.const(1), c.const(0))
    netlist = c.finish(c.apply(ops.OR, c.equals(count, 90), early), latency=1)
    rows = prove_never(netlist, 4, 300).counterexample
    lane = Lane(netlist)
    assert [lane.cycle(row[:-1], row[-1])[0] for row in rows] == [
        [1],
        *[[0]] * (len(rows) - 2),
        [1],
    ]
    assert sum(row[0] == -77 for row in rows) >= 90


@pytest.mark.slow
def test_two_queues_give_the_same_words():
    assert prove_never(two_queues(32, (8, 5)), 2, 300) == Result(None)


def test_one_wrong_bit_of_one_word_is_found():
    netlist = two_queues(16, (3, 4), flaw=0xBEEF)
    rows = prove_never(netlist, 1, 300).counterexample
    assert last_row(netlist, rows) == [1]


def test_abc_is_ended_at_the_deadline(monkeypatch):
    processes, popen = [], subprocess.Popen
    programs.find("yosys")
    monkeypatch.setattr(
        subprocess, "Popen", lambda *a, **k: processes.append(popen(*a, **k)) or processes[-1]
    )
    c = Circuit((1, False))
    endless = c.finish(c.equals(c.counter(60, c.inputs[0]), 1 << 59))
    assert prove_never(endless, 2, 2) == Result(2)
    assert {process.returncode for process in processes} == {-9}


@pytest.mark.slow
def test_many_goals_are_proved_unreachable_beside_reachable_ones():
    c = Circuit((1, False))
    ones, twos = c.counter(5, c.inputs[0]), c.counter(6, c.inputs[0], 2)
    slow, digit = c.counter(40, c.inputs[0]), c.register(4)
    following = c.apply(
        ops.MUX, c.equals(digit, 9), c.const(0), c.apply(ops.ADD, digit, c.const(1))
    )
    c.connect(digit, following, c.inputs[0], c.reset)
    goals = [c.equals(slow, 1 << 39), c.equals(twos, 7), c.equals(ones, 3), c.const(0), c.const(1)]
    goals += [c.inputs[0], c.equals(digit, 9), c.equals(digit, 12)]
    assert prove_unreachable(c.finish(*goals), seconds=300) == {1, 3, 7}
