"""Reaching many goals, and drawing solutions of one."""

import pytest

from hwgen.ir import ops
from hwgen.proof import Answer, reach, solutions
from tests.proof.circuits import Circuit, last_row

PRIMES = 3_141_592_661 * 2_718_281_831


def answers(netlist, *args, **options):
    found = list(reach(netlist, *args, **options))
    assert sorted(answer.goal for answer in found) == list(range(len(netlist.results)))
    for goal, rows, _ in found:
        assert rows is None or last_row(netlist, rows, options.get("start"))[goal] == 1
    return [
        "never" if unreachable else rows and len(rows) for _, rows, unreachable in sorted(found)
    ]


def lock():
    c = Circuit((32, True))
    (x,) = c.inputs
    key = c.equals(x, -123_456_789)
    count, evens = c.counter(8, key), c.counter(8, key, 2)
    never = c.apply(ops.AND, key, c.equals(x, 4))
    goals = [key, never, c.equals(count, 3), c.equals(count, 200), c.bits(evens, 0, 1)]
    return c.finish(*goals), count, evens


def test_each_goal_is_reached_as_soon_as_it_can_be_or_is_proved_or_is_unknown():
    netlist = lock()[0]
    assert answers(netlist, 10) == [1, "never", 4, None, "never"]
    assert answers(netlist, 3) == [1, "never", None, None, "never"]
    assert list(reach(netlist, 10)) == list(reach(netlist, 10))


def test_a_search_from_a_state_proves_nothing_that_power_up_can_break():
    netlist, count, _ = lock()
    assert answers(netlist, 3, start={count: 198}) == [1, "never", None, 3, "never"]
    c = Circuit((1, False))
    first = c.register(1, init=1)
    c.connect(first, c.const(0), c.inputs[0], c.const(0))
    assert answers(c.finish(first), 5, start={first: 0}) == [None]


def test_a_search_from_a_state_reads_its_memories():
    c = Circuit((4, False), (1, False))
    address, enable = c.inputs
    ram = c.memory(8, 16, (5, 6), address, c.const(1), enable)
    word = c.apply(ops.READ, ram, address, width=8)
    netlist = c.finish(*[c.equals(word, value) for value in (5, 6, 99, 1)])
    assert answers(netlist, 3, start={ram: {1: 99}}) == [1, None, 1, 2]


def test_a_goal_that_the_caller_drops_gets_no_answer():
    wanted, seen = set(range(5)), []
    for answer in reach(lock()[0], 10, wanted=wanted):
        seen.append(answer.goal)
        wanted -= {2, 3}
    assert sorted(seen) == [0, 1, 4]


def test_a_hard_goal_does_not_starve_easy_ones():
    c = Circuit((32, False), (32, False))
    x, y = c.inputs
    factors = c.equals(c.apply(ops.MUL, x, y), PRIMES)
    netlist = c.finish(factors, *[c.equals(x, n) for n in range(20)])
    assert answers(netlist, 4, 0.3) == [None, *[1] * 20]
    assert list(reach(netlist, 4, 0)) == [Answer(goal) for goal in range(21)]


@pytest.mark.slow
def test_solutions_are_varied_and_include_the_extremes():
    c = Circuit((16, True), (32, False), (4, False), (33, False))
    x, y, _, total = c.inputs
    goal = c.apply(ops.AND, c.apply(ops.LT, c.const(-1000), x), c.apply(ops.LE, x, c.const(77)))
    goal = c.apply(ops.AND, goal, c.equals(c.bits(y, 0, 4), 5))
    netlist = c.finish(c.apply(ops.AND, goal, c.apply(ops.EQ, total, c.apply(ops.ADD, y, y))))
    rows, ranges, exact = found = solutions(netlist, 60, seed=1)
    assert exact
    assert ranges == [(-999, 77), (5, 2**32 - 11), (0, 15), (10, 2**33 - 22)]
    assert [(min(column), max(column)) for column in zip(*rows)] == ranges
    assert len(set(map(tuple, rows))) == 60
    assert all(-1000 < x <= 77 and y % 16 == 5 and total == 2 * y for x, y, _, total in rows)
    assert len({y >> 29 for _, y, _, _ in rows}) == 8
    assert found == solutions(netlist, 60, seed=1) != solutions(netlist, 60, seed=2)


def test_few_solutions_and_none():
    c = Circuit((6, False))
    ones = c.apply(ops.POPCOUNT, c.inputs[0])
    rows = solutions(c.finish(c.equals(ones, 1)), 50, seed=0).rows
    assert sorted(rows) == [[1 << n] for n in range(6)]
    assert solutions(c.finish(c.equals(ones, 7)), 50, seed=0)[::2] == ([], True)


def test_solutions_say_when_the_work_ran_out():
    c = Circuit((32, False), (32, False))
    netlist = c.finish(c.equals(c.apply(ops.MUL, *c.inputs), PRIMES))
    assert solutions(netlist, 5, 0, effort=0.1) == ([], [(0, 2**32 - 1)] * 2, False)
