"""Which `when` a block belongs to."""

from contextlib import contextmanager

import pytest

from hwgen import Reg, UInt, Wire, elsewhen, otherwise, when
from tests.lang.bodies import assert_refused, run

U8 = UInt(8)


def seen(bit):
    """A function with a `when` of its own. Gives the bit back."""
    flag = Reg(U8)
    with when(~bit):
        flag.drive(1)
    return bit


def calls_between_branches(x, y):
    with when(x[0]):
        y.drive(1)
    with elsewhen(seen(x[1])):
        y.drive(2)
    seen(x[2])
    with otherwise():
        y.drive(3)


def wrapped_in_context_managers(x, y):
    @contextmanager
    def on_bit(kind, bit):
        with kind(x[bit]):
            yield

    with when(x[2]):
        y.drive(9)
    with on_bit(when, 0):
        y.drive(1)
    with on_bit(elsewhen, 1):
        y.drive(2)
    with otherwise():
        y.drive(3)


def one_call_for_each_branch(x, y):
    def case(block, value):
        with block:
            y.drive(value)

    with when(x[2]):
        y.drive(9)
    for value, block in enumerate([when(x[0]), elsewhen(x[1]), otherwise()], 1):
        case(block, value)


def kept_and_entered_twice(x, y):
    second = when(x[1])
    y.drive(3)
    with second:
        y.drive(2)
    with when(x[0]):
        y.drive(9)
        with second:
            y.drive(1)
        with otherwise():
            y.drive(1)


@pytest.mark.parametrize(
    "drives",
    [
        calls_between_branches,
        wrapped_in_context_managers,
        one_call_for_each_branch,
        kept_and_entered_twice,
    ],
)
def test_a_priority_chain_however_it_is_written(drives):
    def body(x):
        y = Wire(U8)
        drives(x, y)
        return [y]

    (y,) = run(body, [U8], [U8], range(8), engine="python")
    assert y.tolist() == [1 if x & 1 else 2 if x & 2 else 3 for x in range(8)]


def test_a_part_is_driven_and_not_assigned_to():
    def body(x):
        Wire(U8)[0] = x[0]

    assert_refused(body, [U8], U8, "not assigned to", "x[i].drive(value)")
