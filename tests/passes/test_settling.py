from hwgen import passes
from hwgen.engines.python import PythonProgram
from hwgen.ir import Field, Node, Register, ops
from hwgen.passes.settling import settle
from tests.engines.cpu.netlists import function_of, results


def handshake(b, x, start):
    """A request and its answer wake each other, and a total counts while the answer is high."""
    asked, answered = (b.append(Node(ops.REG, 1, attr=Register(0))) for _ in range(2))
    total = b.append(Node(ops.REG, 8, attr=Register(5)))
    again = b.apply(ops.AND, answered, b.bits(x, 0, 1))
    b.connect(asked, b.apply(ops.OR, again, start), b.const(1), b.const(0))
    b.connect(answered, asked, b.const(1), b.const(0))
    b.connect(total, b.apply(ops.ADD, total, x), answered, b.const(0))
    return [total]


def test_registers_that_keep_each_other_still_become_constants():
    netlist = passes.optimise(
        settle(function_of([Field(8)], lambda b, x: handshake(b, x, b.const(0))))
    )
    assert not any(node.op is ops.REG for node in netlist.nodes)
    assert results(PythonProgram(netlist), [1, 3, 5]) == [[5, 5, 5]]


def test_one_input_that_can_wake_them_keeps_them_all():
    netlist = function_of([Field(8), Field(1)], handshake)
    assert settle(netlist) is netlist
