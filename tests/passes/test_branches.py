"""Long chains of branches become cases and trees, and keep their values."""

from random import Random

import pytest

from hwgen import Bit, Model, SInt, UInt, Wire, elsewhen, mux, when
from hwgen.compiler import compile_design
from hwgen.ir import ops
from tests.lang.bodies import design_of

U4, U8 = UInt(4), UInt(8)


def depth(netlist):
    """In levels of gates and multiplexers."""
    levels = []
    for node in netlist.nodes:
        own = node.op in (ops.MUX, ops.AND, ops.OR, ops.CASE)
        levels.append(max((levels[arg] for arg in node.args), default=0) + own)
    return max(levels)


def count(netlist, op):
    return sum(node.op is op for node in netlist.nodes)


def chain(conditions, continued, guarded=False):
    def body(x, y):
        out = Wire(U8)
        out.drive(y)
        with when(y[7] if guarded else 1):
            for number, condition in enumerate(conditions):
                with (elsewhen if number and continued else when)(condition(x)):
                    out.drive(y ^ number + 1)
        return [out]

    return compile_design(design_of(body, [UInt(64), U8], [U8]))


@pytest.mark.parametrize("continued", [False, True])
@pytest.mark.parametrize("guarded", [False, True])
def test_branches_that_exclude_each_other_become_a_case(continued, guarded):
    netlist = chain([lambda x, k=k: x == 3 * k for k in range(40)], continued, guarded)
    assert (count(netlist, ops.CASE), depth(netlist)) == (1, 1 + guarded)


@pytest.mark.parametrize(("continued", "most"), [(False, 7), (True, 18)])
def test_branches_with_priority_become_a_tree(continued, most):
    netlist = chain([lambda x, k=k: x[k] for k in range(63)], continued)
    assert count(netlist, ops.MUX) == 63 and depth(netlist) <= most


def test_a_short_chain_stays_as_it_was_written():
    netlist = chain([lambda x, k=k: x == k for k in range(4)], False)
    assert (count(netlist, ops.MUX), count(netlist, ops.OR), depth(netlist)) == (4, 0, 4)


def random_branches(random):
    """Each is whether it continues the last, its condition on ints or signals, and its value."""
    kinds = [
        lambda k: lambda x, y: x == k,
        lambda k: lambda x, y: (x == k) | (x == k ^ 9),
        lambda k: lambda x, y: (x == k) & (y >> 3 != 0),
        lambda k: lambda x, y: x != k,
        lambda k: lambda x, y: y == k,
        lambda k: lambda x, y: (x ^ y) >> k % 4 & 1 == 1,
    ]
    usual, keys, continues = random.choice(kinds), random.sample(range(16), 16), random.random()
    return [
        (
            random.random() < 2 * continues - 0.5,
            (usual if random.random() < 0.85 else random.choice(kinds))(key),
            random.choice([None, *range(-20, 20)]),
        )
        for key in [*keys, *keys][: random.randint(6, 20)]
    ]


@pytest.mark.parametrize("seed", range(24))
def test_any_chain_keeps_its_values(seed):
    branches = random_branches(Random(seed))

    def body(x, y):
        out, flag = Wire(SInt(8)), Wire(Bit)
        out.drive(y)
        flag.drive(y[0])
        for number, (continues, condition, value) in enumerate(branches):
            with (elsewhen if number and continues else when)(condition(x, y)):
                if value is not None:
                    out.drive(value + y)
                    flag.drive(value & 1)
        wrapped = x
        for number, (_, condition, _) in enumerate(branches):
            wrapped = mux(condition(x, y), wrapped, y * number).wrap(UInt(4 + number % 7))
        return [out, flag, wrapped]

    def expected(x, y):
        out, flag, wrapped, taken = y, y & 1, x, False
        for number, (continues, condition, value) in enumerate(branches):
            taken &= continues
            if condition(x, y) and not taken:
                taken = True
                out, flag = (out, flag) if value is None else (value + y, value & 1)
            wrapped = (wrapped if condition(x, y) else y * number) % 2 ** (4 + number % 7)
        return out, flag, wrapped

    design = design_of(body, [U4, U4], [SInt(8), Bit, UInt(10)])
    rows = [(x, y) for x in range(16) for y in range(16)]
    xs, ys = zip(*rows)
    found = Model(design, target="generic", engine="python")(x0=xs, x1=ys)
    assert list(zip(found.y0, found.y1, found.y2)) == [expected(*row) for row in rows]
