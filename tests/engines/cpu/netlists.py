"""Seeded random netlists and stimuli, and a comparison of a program with the Python engine."""

import random

import numpy as np

from hwgen.engines.cpu.machine import Processor
from hwgen.engines.python import PythonProgram
from hwgen.ir import (
    Builder,
    Contents,
    Field,
    Kind,
    Netlist,
    Node,
    Port,
    Property,
    Register,
    ops,
    span,
)
from hwgen.ir.rows import decode, encode

NO_RESET = np.zeros((1, 1, 1), np.uint8)
NARROW = (1, 1, 1, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 23, 24, 31, 32)
MIXED = (*NARROW, 33, 48, 63, 64, 65, 96, 127, 128, 129, 200)
BITS = (1,) * 12 + (2, 3, 4, 8, 32)
PURE = [op for op in ops.OPS.values() if op.evaluate and op is not ops.CASE]
BINARY = [ops.ADD, ops.SUB, ops.MUL, ops.DIV, ops.MOD, ops.AND, ops.OR, ops.XOR]
COMPARISONS = [ops.EQ, ops.NE, ops.LT, ops.LE]
COUNTS = [ops.PARITY, ops.POPCOUNT, ops.BIT_LENGTH]


class WithMaskRegisters(Processor):
    """The IR for AVX-512, which LLVM then splits to fit the host."""

    vector_bits = 512


def corner(rng, width, signed):
    """A value of that type, often one of those where mistakes show."""
    lo, hi = span(width, signed)
    power = 1 << rng.randrange(width + 1)
    picks = [lo, hi, 0, 1, -1, power, power - 1, -power, rng.randrange(power), hi - power]
    return min(max(rng.choice(picks), lo), hi) if rng.random() < 0.5 else rng.randint(lo, hi)


class RandomNetlist:
    def __init__(self, seed, widths=MIXED, *, state=True):
        self.rng = random.Random(seed)
        self.widths = widths
        self.state = state
        self.b = Builder()
        self.pool = []
        self.memories = []
        self.open = []

    def kind(self):
        return self.rng.choice(self.widths), self.rng.random() < 0.35

    def any(self):
        if self.rng.random() < 0.15:
            return self.b.const(corner(self.rng, *self.kind()))
        return self.rng.choice(self.pool[-self.rng.choice((3, 10, 1000)) :])

    def unsigned(self, width=None):
        value = self.any()
        return self.b.bits(value, 0, width or self.b.nodes[value].width)

    def index(self):
        if self.state and self.rng.random() < 0.2:
            return self.b.append(Node(ops.STAGE, 3, False, (self.any(),), Register(0)))
        return self.any() if self.rng.random() < 0.2 else self.unsigned(self.rng.randint(1, 7))

    def operation(self):
        """An operation, its arguments and its attr."""
        rng, b = self.rng, self.b
        op = rng.choice(PURE + BINARY[5:] + [ops.MUX] * 3)
        if op in BINARY or op in COMPARISONS:
            return op, (self.any(), self.any()), None
        if op in (ops.SHL, ops.SHR):
            amount = rng.choice(
                [b.const(rng.randrange(140)), self.unsigned(rng.randint(1, 9)), self.unsigned()]
            )
            return op, (self.any(), amount), max(self.widths) if op is ops.SHL else None
        if op is ops.MUX:
            return op, (self.unsigned(1), self.any(), self.any()), None
        if op is ops.SELECT:
            kind, count = self.kind(), rng.choice((1, 2, 3, 5, 8, 13, 16, 40, 70))
            items = [b.const(corner(rng, *kind)) for _ in range(count)]
            if rng.random() < 0.5:
                items = [self.any() for _ in items[:13]]
            return op, (self.index(), *items), None
        if op is ops.SLICE:
            value = self.any()
            return op, (value,), rng.randrange(b.nodes[value].width + 2)
        if op is ops.CONCAT:
            widths = tuple(rng.choice(self.widths) for _ in range(rng.randint(1, 4)))
            return op, tuple(self.any() for _ in widths), widths
        if op in COUNTS:
            return op, (self.unsigned(),), None
        if op in ops.NATIVE_FLOATS:
            bits, count = rng.choice((32, 64)), {ops.FSQRT: 1, ops.FFMA: 3}.get(op, 2)
            return op, tuple(self.unsigned(bits) for _ in range(count)), bits
        return ops.NOT, (self.any(),), None

    def grow(self):
        rng, b = self.rng, self.b
        width, signed = self.kind()
        luck = rng.random() if self.state else 1
        if luck < 0.08:
            index = b.append(Node(ops.REG, width, signed, (), Register(corner(rng, width, signed))))
            self.open.append(index)
            return index
        if luck < 0.11:
            return b.append(
                Node(ops.STAGE, width, signed, (self.any(),), Register(corner(rng, width, signed)))
            )
        if luck < 0.13:
            depth = rng.choice((1, 3, 8, 20))
            init = tuple(corner(rng, width, signed) for _ in range(rng.randint(0, depth)))
            self.memories.append(
                b.append(Node(ops.MEMORY, width, signed, (), Contents(depth, init)))
            )
            self.open.append(self.memories[-1])
        if luck < 0.18 and self.memories:
            memory = rng.choice(self.memories)
            node = b.nodes[memory]
            return b.append(Node(ops.READ, node.width, node.signed, (memory, self.index())))
        op, args, attr = self.operation()
        exact = op.bounds(attr, *[b.ranges[arg] for arg in args]).width
        if rng.random() < 0.5 and exact <= 2 * max(self.widths) and op is not ops.SHL:
            return b.apply(op, *args, attr=attr)
        return b.apply(op, *args, attr=attr, width=width, signed=signed)

    def ports(self, prefix, fields):
        ports = []
        while fields:
            count = self.rng.choice((1, 1, 1, 2, 5, 9))
            ports.append(Port(f"{prefix}{len(ports)}", tuple(fields[:count])))
            fields = fields[count:]
        return tuple(ports)

    def make(self, size):
        rng, b = self.rng, self.b
        fields = [Field(*self.kind()) for _ in range(rng.randint(2, 8))]
        fields += [Field(*self.kind())] * rng.choice((0, 0, 4, 11))
        self.pool = [
            b.append(Node(ops.INPUT, f.width, f.signed, (), k)) for k, f in enumerate(fields)
        ]
        reset = b.append(Node(ops.RESET, 1, attr=0))
        if rng.random() < 0.2:
            self.pool.append(b.append(Node(ops.LANE, 64)))
        for _ in range(size):
            self.pool.append(self.grow())
        for index in self.open:
            if b.nodes[index].op is ops.REG:
                enable = rng.choice((b.const(1), self.unsigned(1)))
                b.connect(index, self.any(), enable, rng.choice((reset, b.const(0))))
            else:
                writes = [
                    (self.index(), self.any(), self.unsigned(1)) for _ in range(rng.randrange(3))
                ]
                b.connect(index, reset, *(arg for write in writes for arg in write))
        latency = rng.choice((0, 0, 2)) * self.state
        for k in range(rng.randrange(3)):
            check = Property(Kind.ASSUME, f"check {k}", rng.randint(0, 2 * latency))
            b.append(Node(ops.PROPERTY, 0, False, (self.unsigned(1), reset), check))
        results = rng.sample(self.pool, len(self.pool) // 3) + self.pool[-3:]
        if rng.random() < 0.5:
            results.sort(key=lambda result: b.nodes[result].width)
        outputs = [
            Field(b.nodes[r].width + rng.choice((0, 0, 9)), b.nodes[r].signed) for r in results
        ]
        inputs, outputs = self.ports("x", fields), self.ports("y", outputs)
        return Netlist("Random", inputs, outputs, tuple(b.nodes), tuple(results), latency)


def stimuli(rng, netlist, cycles, lanes):
    """Inputs and a reset, each perhaps the same in every cycle or lane."""

    def shape():
        return rng.choice([(cycles, lanes)] * 6 + [(1, lanes), (cycles, 1), (1, 1)])

    inputs = []
    for port in netlist.inputs:
        size = shape()
        rows = [
            encode(port, [corner(rng, f.width, f.signed) for f in port.fields])
            for _ in range(size[0] * size[1])
        ]
        inputs.append(np.frombuffer(b"".join(rows), np.uint8).reshape(*size, port.size))
    size, chance = shape(), rng.choice((0, 0.15))
    reset = np.array([rng.random() < chance for _ in range(size[0] * size[1])], np.uint8)
    return inputs, reset.reshape(*size, 1)


def assert_same(netlist, actual, expected):
    for port, got, wanted in zip(netlist.outputs, actual.outputs, expected.outputs, strict=True):
        np.testing.assert_array_equal(got, wanted, err_msg=port.name, strict=True)
    assert actual.failures == expected.failures


def assert_runs_as_python(program, cycles, lanes, seed=0, first_lane=0):
    netlist = program.netlist
    inputs, reset = stimuli(random.Random(seed), netlist, cycles, lanes)
    expected = PythonProgram(netlist).run(cycles, lanes, inputs, reset, first_lane)
    assert_same(netlist, program.run(cycles, lanes, inputs, reset, first_lane), expected)


def assert_steps_as_python(program, lanes, seed=0):
    netlist, rng = program.netlist, random.Random(seed)
    actual, expected = program.start(lanes), PythonProgram(netlist).start(lanes)
    for cycles in (1, 3, 1):
        inputs, reset = stimuli(rng, netlist, 1, lanes)
        wanted = expected.step(cycles, inputs, reset)
        assert_same(netlist, actual.step(cycles, inputs, reset), wanted)


def function_of(fields, body, latency=0):
    """A netlist with a port for each field, and for each node that `body(b, *inputs)` gives."""
    b = Builder()
    args = [b.append(Node(ops.INPUT, f.width, f.signed, (), k)) for k, f in enumerate(fields)]
    results = tuple(body(b, *args))
    inputs = tuple(Port(f"x{k}", (field,)) for k, field in enumerate(fields))
    outputs = tuple(
        Port(f"y{k}", (Field(b.nodes[r].width, b.nodes[r].signed),)) for k, r in enumerate(results)
    )
    return Netlist("Function", inputs, outputs, tuple(b.nodes), results, latency)


def results(program, *columns, lanes=None):
    """A list of ints for each output, from one for each input: as cycles, or as lanes."""
    netlist, count = program.netlist, len(columns[0])
    shape = (count // lanes, lanes) if lanes else (count, 1)
    inputs = [
        np.frombuffer(b"".join(encode(port, [n]) for n in column), np.uint8).reshape(*shape, -1)
        for port, column in zip(netlist.inputs, columns, strict=True)
    ]
    outputs = program.run(*shape, inputs, NO_RESET).outputs
    return [
        [decode(port, bytes(row))[0] for row in rows.reshape(count, -1)]
        for port, rows in zip(netlist.outputs, outputs)
    ]


def crc_on_words(b, data):
    crc = b.apply(ops.NOT, b.bits(data, 0, 32), width=32)
    for k in range(64):
        if k == 32:
            crc = b.apply(ops.XOR, crc, b.bits(data, 32, 32))
        shifted = b.bits(crc, 1, 31)
        flipped = b.apply(ops.XOR, shifted, b.const(0xEDB8_8320))
        crc = b.apply(ops.MUX, b.bits(crc, 0, 1), flipped, shifted)
    return [b.apply(ops.NOT, crc, width=32)]
