"""The solver's lowering and the algebra, against Python ints on every input."""

import itertools
import random

import pytest

from hwgen.ir import Builder, Netlist, Node, ops, wrap
from hwgen.ir.expansions import expand_count
from hwgen.proof.algebra import settle_equalities
from hwgen.proof.formula import LOWERINGS
from hwgen.proof.solver import satisfy

UNROLLED_AWAY = {
    "crossing",
    "reset",
    "lane",
    "reg",
    "stage",
    "memory",
    "read",
    "property",
    "unknown",
    "instance",
    "wire",
}


def test_every_operation_has_a_lowering():
    expanded = {op.name for op in (ops.POPCOUNT, ops.BIT_LENGTH, ops.CASE)}
    assert {op.name for op in LOWERINGS} == set(ops.OPS) - UNROLLED_AWAY - expanded
    assert expand_count(Builder(), Node(ops.ADD, 1)) is None


def evaluate(netlist, inputs):
    values = []
    for node in netlist.nodes:
        args = [values[arg] for arg in node.args]
        value = inputs[node.attr] if node.op is ops.INPUT else node.op.evaluate(node.attr, *args)
        values.append(wrap(value, node.width, node.signed))
    return values[netlist.results[0]]


def finished(b, result):
    return Netlist("goal", (), (), tuple(b.nodes), (result,))


def test_the_solver_computes_what_python_does():
    rng = random.Random(1)
    pure = [op for op in ops.OPS.values() if op.evaluate and op not in (ops.CONST, ops.CASE)]
    for op in pure * 12:
        b = Builder()
        arity = {"not": 1, "slice": 1, "mux": 3, "select": 4, "ffma": 3, "fsqrt": 1}.get(op.name, 2)
        types = [(rng.choice([1, 2, 3, 8, 70]), rng.random() < 0.5) for _ in range(arity)]
        width, attr = rng.choice([1, 4, 9, 80]), None
        if op in (ops.PARITY, ops.POPCOUNT, ops.BIT_LENGTH):
            types = [(types[0][0], False)]
        elif op in ops.NATIVE_FLOATS:
            types, width, attr = [(32, False)] * arity, 32, 32
        elif op in (ops.SHL, ops.SHR):
            types[1], attr = (types[1][0], False), width
        elif op is ops.MUX:
            types[0] = (1, False)
        attr = {ops.SLICE: rng.randrange(12), ops.CONCAT: (5, 3)}.get(op, attr)
        args = [b.append(Node(ops.INPUT, *type, (), i)) for i, type in enumerate(types)]
        values = [wrap(rng.choice([0, -1, rng.getrandbits(80)]), *type) for type in types]
        result = b.apply(op, *args, attr=attr, width=width, signed=rng.random() < 0.5)
        goal = b.apply(ops.NE, result, b.const(evaluate(finished(b, result), values)))
        for arg, value in zip(args, values):
            goal = b.apply(ops.AND, goal, b.apply(ops.EQ, arg, b.const(value)), width=1)
        assert satisfy(finished(b, goal), lambda: False) is None, (op, types, values)


def random_sum(b, rng, terms):
    """The same sum of products each time, but in any order, and now and then wrapped."""

    def apply(op, *args, attr=None):
        node = b.apply(op, *args, attr=attr)
        if rng.random() < 0.15:
            return b.bits(node, 0, rng.randrange(2, 12), rng.random() < 0.5)
        return node

    def scaled(node, factor):
        if factor == 4 and rng.random() < 0.7:
            wide = apply(ops.CONCAT, node, b.const(0), attr=(b.nodes[node].width, 3))
            return b.bits(wide, 1, b.nodes[node].width + 2, b.nodes[node].signed)
        if factor == -1 and rng.random() < 0.7:
            return apply(ops.ADD, apply(ops.NOT, node), b.const(1))
        return apply(ops.MUL, node, b.const(factor))

    def product(x, y):
        if y == 2 and rng.random() < 0.5:  # the input of one bit
            return apply(ops.MUX, y, x, b.const(0))
        if rng.random() < 0.3:
            high = apply(ops.MUL, scaled(apply(ops.SLICE, x, attr=2), 4), y)
            return apply(ops.ADD, high, apply(ops.MUL, b.bits(x, 0, 2), y))
        return apply(ops.MUL, x, y)

    total = b.const(0)
    for factor, x, y in rng.sample(terms, len(terms)):
        total = apply(ops.ADD, total, scaled(product(x, y), factor))
    return total


@pytest.mark.slow
def test_algebra_settles_only_what_is_true():
    rng = random.Random(2)
    settled = untrue = 0
    for _ in range(400):
        b = Builder()
        for position, type in enumerate([(3, True), (3, False), (1, False)]):
            b.append(Node(ops.INPUT, *type, (), position))
        terms = [(rng.choice([-1, 3, 4]), rng.randrange(2), rng.randrange(3)) for _ in range(2)]
        width = rng.randrange(2, 12)
        sides = [b.bits(random_sum(b, rng, terms), 0, width) for _ in range(2)]
        netlist = finished(b, b.apply(ops.EQ, *sides))
        inputs = itertools.product(range(-4, 4), range(8), range(2))
        true = all(evaluate(netlist, values) for values in inputs)
        after = settle_equalities(netlist)
        claimed = after.nodes[after.results[0]][::4] == (ops.CONST, 1)
        assert true or not claimed, str(netlist)
        settled, untrue = settled + claimed, untrue + (not true)
    assert settled > 100
    assert untrue > 50


def test_algebra_knows_that_a_square_is_not_negative():
    def is_settled(width):
        b = Builder()
        x, three = b.append(Node(ops.INPUT, 16, True, (), 0)), b.const(3)
        square = b.apply(ops.MUL, x, x, width=width)
        plain = b.apply(ops.ADD, square, b.apply(ops.MUL, x, three))
        horner = b.apply(ops.MUL, x, b.apply(ops.ADD, x, three))
        after = settle_equalities(finished(b, b.apply(ops.EQ, plain, horner)))
        return after.nodes[after.results[0]][::4] == (ops.CONST, 1)

    assert is_settled(31)
    assert not is_settled(30), "the square of -32768 needs 31 bits"
