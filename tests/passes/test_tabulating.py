import random

import pytest

from hwgen.engines.python import PythonProgram
from hwgen.ir import Field, ops
from hwgen.passes.tabulating import tabulate
from tests.engines.cpu.netlists import function_of, results


def case(b, subject, items, default):
    for label, item in items.items():
        default = b.apply(ops.MUX, b.apply(ops.EQ, subject, b.const(label)), item, default)
    return default


def operations(netlist):
    return [node.op for node in netlist.nodes if node.args]


def test_a_case_of_constants_becomes_a_table():
    rng = random.Random(0)
    items = {label: rng.randint(-100, 100) for label in rng.sample(range(64), 50)}

    def body(b, x):
        chosen = case(b, x, {label: b.const(item) for label, item in items.items()}, b.const(7))
        return [b.apply(ops.ADD, chosen, x, width=6, signed=True)]

    netlist = tabulate(function_of([Field(6)], body))
    assert operations(netlist) == [ops.SELECT]
    expected = [(items.get(x, 7) + x + 32) % 64 - 32 for x in range(64)]
    assert results(PythonProgram(netlist), range(64)) == [expected]


def test_a_case_of_stored_values_becomes_a_select():
    def body(b, x, data):
        return [case(b, x, {k + 3: b.bits(data, 4 * k, 4) for k in range(12)}, b.const(0))]

    netlist = tabulate(function_of([Field(4), Field(48)], body))
    assert ops.MUX not in operations(netlist)
    expected = [0, 0, 0, *range(1, 13), 0]
    assert results(PythonProgram(netlist), range(16), [0xCBA987654321] * 16) == [expected]


@pytest.mark.parametrize(("width", "labels"), [(8, 3), (16, 50)])
def test_a_short_case_or_a_wide_subject_is_left(width, labels):
    def body(b, x):
        return [case(b, x, {k: b.const(k * k) for k in range(labels)}, b.const(0))]

    netlist = function_of([Field(width)], body)
    assert tabulate(netlist) is netlist
