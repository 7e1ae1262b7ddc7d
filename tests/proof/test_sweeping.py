"""Merging equal nodes keeps a netlist's value, and settles what is too hard as a whole."""

from hwgen.ir import Builder, Netlist, ops
from hwgen.proof.solver import satisfy
from hwgen.proof.sweeping import sweep


def difference(steps, wrong_at=None):
    """Of two chains of products. One takes a - b, and the other ~(~a + b)."""
    b = Builder()
    x, y = (b.apply(ops.INPUT, attr=number, width=24) for number in range(2))

    def word(op, *args):
        return b.apply(op, *args, width=24)

    left = right = x
    for step in range(steps):
        left = word(ops.MUL, word(ops.SUB, left, y), left)
        other = word(ops.NOT, word(ops.ADD, word(ops.NOT, right), y))
        if step == wrong_at:
            other = word(ops.XOR, other, b.apply(ops.EQ, y, b.const(0xABCDE), width=1))
        right = word(ops.MUL, other, right)
    goal = b.apply(ops.NE, left, right, width=1)
    return Netlist("goal", (), (), tuple(b.nodes), (goal,))


def test_chains_that_differ_in_each_step_become_one():
    swept = sweep(difference(6), lambda: False)
    assert [(node.op, node.attr) for node in swept.nodes] == [(ops.CONST, 0)]


def test_nodes_that_differ_for_one_value_stay_apart():
    assert satisfy(sweep(difference(2, wrong_at=1), lambda: False), lambda: False)[1] == 0xABCDE
