import random
from itertools import product

import pytest

from hwgen.engines.python import PythonProgram
from hwgen.ir import Field, ops, wrap
from hwgen.passes import prune
from hwgen.passes.carries import fold_carries
from tests.engines.cpu.netlists import function_of, results


@pytest.mark.parametrize("subtracts", [False, True])
def test_a_carry_through_a_low_bit_becomes_a_sum_that_wraps_alike(subtracts):
    rng = random.Random(0)
    kinds = [[(rng.randint(2, 5), rng.random() < 0.5) for _ in range(8)] for _ in range(60)]

    def output(b, k, x, y, c, d):
        def make(kind, op, *args, attr=None):
            return b.apply(op, *args, attr=attr, width=kind[0], signed=kind[1])

        def joined(value, low, inner, outer):
            return make(outer, ops.OR, low, make(inner, ops.CONCAT, value, b.const(0), attr=(4, 1)))

        if subtracts:
            c, y = b.const(1), make(k[6], ops.XOR, y, make(k[7], ops.SUB, b.const(0), d))
        total = make(k[4], ops.ADD, joined(x, c, *k[:2]), joined(y, d, *k[2:4]))
        return make(k[5], ops.SLICE, total, attr=1 + k[0][0] % 2)

    def expected(k, x, y, c, d):
        if subtracts:
            c, y = 1, wrap(y ^ wrap(-d, *k[7]), *k[6])
        p, q = wrap(wrap(2 * x, *k[0]) | c, *k[1]), wrap(wrap(2 * y, *k[2]) | d, *k[3])
        return wrap(wrap(p + q, *k[4]) >> 1 + k[0][0] % 2, *k[5])

    fields = [Field(3, True), Field(3), Field(1), Field(1)]
    netlist = function_of(fields, lambda b, *inputs: [output(b, k, *inputs) for k in kinds])
    netlist = prune(fold_carries(netlist))
    used = {node.op for node in netlist.nodes}
    assert (ops.CONCAT in used, ops.MUX in used) == (False, subtracts)
    rows = list(product(range(-4, 4), range(8), (0, 1), (0, 1)))
    assert results(PythonProgram(netlist), *zip(*rows)) == [
        [expected(k, *row) for row in rows] for k in kinds
    ]
