"""Logic in the shapes that RTL gives: processes, resets, arrays of registers and RAMs of bytes."""

import random
from collections import Counter
from itertools import groupby

import numpy as np
import pytest

from hwgen.engines.cpu import CpuProgram, machine
from hwgen.engines.cpu.scheduling import guards, segments, statements
from hwgen.engines.python import PythonProgram
from hwgen.ir import Builder, Contents, Field, Node, Register, ops
from tests.engines.cpu.netlists import (
    NO_RESET,
    WithMaskRegisters,
    assert_runs_as_python,
    assert_steps_as_python,
    function_of,
    results,
)


def register(b, width, init=0):
    return b.append(Node(ops.REG, width, attr=Register(init)))


def drive(b, index, value):
    b.connect(index, value, b.const(1), b.const(0))


class Processes:
    """Random `if` and `case` statements, as nested muxes or as a mux for each assignment."""

    def __init__(self, seed, b: Builder, inputs):
        self.rng, self.b = random.Random(seed), b
        self.nested = seed % 2
        self.reset = b.apply(ops.EQ, b.bits(inputs[0], 0, 4), b.const(5))
        widths = [self.rng.choice((1, 1, 1, 3, 3, 8, 12, 32, 70)) for _ in range(14)]
        self.registers = [register(b, width, self.rng.getrandbits(width)) for width in widths]
        self.inits = [b.const(self.rng.getrandbits(width)) for width in widths]
        self.reads = [
            b.apply(ops.MUX, self.reset, init, held) if seed % 3 else held
            for init, held in zip(self.inits, self.registers)
        ]
        self.pool = [*inputs, *self.reads]
        self.subjects = [b.bits(self.rng.choice(self.pool), 0, n) for n in (2, 3, 3, 7)]
        self.tests = [b.bits(self.rng.choice(self.pool), 0, 1) for _ in range(6)]

    def expression(self, width, depth=2):
        rng, b = self.rng, self.b
        if not depth or rng.random() < 0.3:
            constant = b.const(rng.getrandbits(width))
            return constant if rng.random() < 0.3 else b.bits(rng.choice(self.pool), 0, width)
        args = [self.expression(width, depth - 1) for _ in range(2)]
        self.pool.append(b.apply(rng.choice((ops.ADD, ops.XOR, ops.OR)), *args, width=width))
        return self.pool[-1]

    def test(self):
        rng, b = self.rng, self.b
        if rng.random() < 0.4:
            op = rng.choice((ops.AND, ops.OR))
            self.tests.append(b.apply(op, rng.choice(self.tests), self.label(), width=1))
        return rng.choice(self.tests)

    def label(self, subject=None):
        rng, b = self.rng, self.b
        subject = subject or rng.choice(self.subjects)
        values = [rng.getrandbits(b.nodes[subject].width) for _ in range(rng.choice((1, 1, 2, 9)))]
        test = b.const(0)
        for value in values:
            test = b.apply(ops.OR, test, b.apply(ops.EQ, subject, b.const(value)), width=1)
        return test

    def block(self, values, path, depth):
        rng, b = self.rng, self.b
        for _ in range(rng.randint(1, 3)):
            if depth and rng.random() < 0.6:
                subject = rng.choice(self.subjects)
                case = [self.label(subject) for _ in range(4)]
                self.choice(values, path, depth, case if rng.random() < 0.4 else [self.test()])
                continue
            k = rng.randrange(len(values))
            value = self.expression(b.nodes[self.registers[k]].width)
            values[k] = value if self.nested else b.apply(ops.MUX, path, value, values[k])

    def choice(self, values, path, depth, tests):
        if not tests:
            return self.block(values, path, depth - 1)
        b, taken = self.b, list(values) if self.nested else values
        self.block(taken, b.apply(ops.AND, path, tests[0], width=1), depth - 1)
        otherwise = b.apply(ops.AND, path, b.apply(ops.NOT, tests[0], width=1), width=1)
        self.choice(values, otherwise, depth, tests[1:])
        for k, (yes, no) in enumerate(zip(taken, values)):
            values[k] = no if yes == no else b.apply(ops.MUX, tests[0], yes, no)

    def outputs(self):
        b = self.b
        wires = [b.const(0) for _ in self.reads]
        self.choice(wires, b.const(1), 2, [self.test()])
        self.pool += wires
        self.tests += [b.bits(wire, 0, 1) for wire in wires[:4]]
        values = list(self.reads)
        self.choice(values, b.const(1), 3, [self.test()])
        for held, init, value in zip(self.registers, self.inits, values):
            drive(b, held, b.apply(ops.MUX, self.reset, init, value))
        return [*self.reads, *wires[:3]]


def processes(seed):
    fields = [Field(width) for width in (8, 3, 32, 1, 64)]
    return function_of(fields, lambda b, *inputs: Processes(seed, b, inputs).outputs())


def counts(program, lanes):
    return Counter(word.op for word in program.kernel(lanes).circuit.words)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_processes_run_as_python_does(seed, monkeypatch):
    monkeypatch.setattr(statements, "_SEGMENT_WORDS", (40, 1200)[seed < 3])
    program = CpuProgram(processes(seed))
    assert counts(program, 1)["branch"]
    assert counts(program, 1)["reset"]
    assert_runs_as_python(program, 40, 2, seed)
    assert_steps_as_python(program, 1, seed)
    if seed < 2:
        assert_runs_as_python(program, 4, 35, seed)


def assert_like_lanes_run_as_python(program, cycles, seed):
    """All lanes but one have the same inputs, so that a tile often has no use for some logic."""
    rng, ports = np.random.default_rng(seed), program.netlist.inputs
    pairs = [rng.integers(256, size=(cycles, 2, port.size), dtype=np.uint8) for port in ports]
    for port, rows in zip(ports, pairs):
        rows[..., -1] &= 0xFF >> 8 * port.size - port.width
    expected = PythonProgram(program.netlist).run(cycles, 2, pairs, NO_RESET).outputs
    for lanes, odd in ((32, 32), (96, 70), (45, 44)):
        which = (np.arange(lanes) == odd).astype(int)
        inputs = [rows.take(which, axis=1) for rows in pairs]
        for got, wanted in zip(program.run(cycles, lanes, inputs, NO_RESET).outputs, expected):
            np.testing.assert_array_equal(got, wanted[:, which])


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 2, 3, 11])
def test_a_tile_skips_only_what_no_lane_selects(seed, monkeypatch):
    if seed == 3:
        processor = WithMaskRegisters(*machine.host())
        monkeypatch.setattr(machine, "host", lambda: processor)
    if seed:
        monkeypatch.setattr(guards, "_SMALLEST", 0)
    program = CpuProgram(processes(seed), threads=1)
    found = {block.guard for segment in program.kernel(32)._segments for block in segment.blocks}
    assert found - {guards.ALWAYS}
    assert_like_lanes_run_as_python(program, 80, seed)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 3])
def test_a_register_holds_while_its_value_is_skipped(seed, monkeypatch):
    """Each commit is put in a block of its own, which is too small to be worth a branch."""
    whole = guards.blocks

    def apart(words, loop, found, followers):
        runs = groupby(loop, lambda index: words[index].op == "commit" and index)
        return [block for _, run in runs for block in whole(words, [*run], found, followers)]

    monkeypatch.setattr(segments, "blocks", apart)
    assert_like_lanes_run_as_python(CpuProgram(processes(seed), threads=1), 80, seed)


def test_a_default_that_the_enable_never_lets_through_is_dropped():
    def body(b, load, shift, data):
        held, zero = register(b, 32), b.const(0)
        shifted = b.apply(ops.MUX, shift, b.bits(held, 1, 31), zero)
        value = b.apply(ops.MUX, load, data, shifted)
        b.connect(held, value, b.apply(ops.OR, load, shift), zero)
        return [held]

    program = CpuProgram(function_of([Field(1), Field(1), Field(32)], body))
    columns = [1, 0, 0, 1, 0], [0, 1, 0, 1, 0], [12, 1, 2, 3, 4]
    eight_lanes = ([n for n in column for _ in range(8)] for column in columns)
    assert results(program, *eight_lanes, lanes=8)[0][::8] == [0, 12, 6, 6, 3]
    assert counts(program, 8)["select"] == 2


@pytest.mark.parametrize("lanes", [1, 40])
@pytest.mark.parametrize("asynchronous", [False, True])
def test_a_reset_is_found_behind_an_enable(asynchronous, lanes):
    def body(b, reset, enable, data):
        chain = [data]
        for k in range(8):
            held, init = register(b, 16), b.const(k)
            if asynchronous:
                read = b.apply(ops.MUX, reset, init, held)
                value = b.apply(ops.MUX, enable, chain[-1], read)
                drive(b, held, b.apply(ops.MUX, reset, read, value))
            else:
                read, value = held, b.apply(ops.MUX, reset, init, chain[-1])
                b.connect(held, value, b.apply(ops.OR, reset, enable), b.const(0))
            chain.append(read)
        return [chain[-1]]

    rng, rows, expected = random.Random(0), [], []
    chains = [[0] * 8 for _ in range(lanes)]
    for _ in range(60):
        for chain in chains:
            rows.append((int(rng.random() < 0.05), rng.getrandbits(1), rng.getrandbits(16)))
            reset, enable, data = rows[-1]
            expected.append(7 if reset and asynchronous else chain[-1])
            chain[:] = range(8) if reset else [data, *chain[:-1]] if enable else chain
    program = CpuProgram(function_of([Field(1), Field(1), Field(16)], body))
    assert results(program, *zip(*rows), lanes=lanes) == [expected]
    assert counts(program, lanes)["reset"] == 1 + asynchronous


@pytest.mark.parametrize("lanes", [1, 40])
def test_a_register_file_with_an_asynchronous_reset(lanes):
    def body(b, reset, address, data):
        held = [register(b, 16) for _ in range(8)]
        reads = [b.apply(ops.MUX, reset, b.const(100 + k), r) for k, r in enumerate(held)]
        for k, (index, read) in enumerate(zip(held, reads)):
            written = b.apply(ops.MUX, b.apply(ops.EQ, address, b.const(k)), data, read)
            drive(b, index, b.apply(ops.MUX, reset, b.const(100 + k), written))
        return [b.apply(ops.SELECT, b.bits(data, 0, 3), *reads)]

    rng, rows, expected = random.Random(0), [], []
    files = [[0] * 8 for _ in range(lanes)]
    for _ in range(60):
        for file in files:
            rows.append((int(rng.random() < 0.1), rng.randrange(8), rng.getrandbits(16)))
            reset, address, data = rows[-1]
            file[:] = range(100, 108) if reset else file
            expected.append(file[data % 8])
            file[address] = file[address] if reset else data
    program = CpuProgram(function_of([Field(1), Field(3), Field(16)], body))
    assert results(program, *zip(*rows), lanes=lanes) == [expected]
    assert counts(program, lanes)["reset"] == 2
    assert (counts(program, 1)["pick"], counts(program, 1)["select"]) == (1, 0)


@pytest.mark.parametrize("lanes", [1, 40])
def test_the_bytes_of_a_ram_share_a_load(lanes):
    def body(b, address, enables, data):
        reads = []
        for k in range(5):
            port = (address, b.bits(data, 8 * k, 8), b.bits(enables, k, 1))
            memory = b.append(
                Node(ops.MEMORY, 8, False, (b.const(0), *port), Contents(3, (k,) * 2))
            )
            reads.append(b.append(Node(ops.READ, 8, False, (memory, address))))
        return [b.apply(ops.CONCAT, *reads[::-1], attr=(8,) * 5), reads[2]]

    rng, rows, expected = random.Random(0), [], []
    rams = [[bytearray(range(5)), bytearray(range(5)), bytearray(5)] for _ in range(lanes)]
    for _ in range(30):
        for ram in rams:
            rows.append((rng.randrange(4), rng.getrandbits(5), rng.getrandbits(40)))
            address, enables, data = rows[-1]
            word = ram[address] if address < 3 else bytearray(5)
            expected.append(int.from_bytes(word, "little"))
            word[:] = (data >> 8 * k & 255 if enables >> k & 1 else word[k] for k in range(5))
    program = CpuProgram(function_of([Field(2), Field(5), Field(40)], body))
    assert results(program, *zip(*rows), lanes=lanes) == [
        expected,
        [n >> 16 & 255 for n in expected],
    ]
    assert counts(program, lanes)["load"] == 2
