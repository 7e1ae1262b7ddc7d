import random

import numpy as np
import pytest

from hwgen.engines.cpu import CpuProgram
from hwgen.engines.cpu.rewriting import resets
from hwgen.engines.cpu.scheduling import branches, statements
from hwgen.ir import Field, Kind, Node, Property, Register, ops
from tests.engines.cpu.netlists import (
    BITS,
    MIXED,
    NARROW,
    NO_RESET,
    RandomNetlist,
    assert_runs_as_python,
    assert_steps_as_python,
    function_of,
)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(90))
def test_a_random_netlist_runs_as_on_python_ints(seed):
    rng = random.Random(seed)
    maker = RandomNetlist(seed, (NARROW, MIXED, BITS)[seed % 3], state=rng.random() < 0.7)
    program = CpuProgram(maker.make(rng.choice((5, 15, 40, 100))), threads=2)
    cycles, lanes = rng.choice([(40, 1), (5, 37), (3, 64), (2, 290)])
    assert_runs_as_python(program, cycles, lanes, seed, first_lane=rng.choice((0, 2**40)))


@pytest.mark.slow
@pytest.mark.parametrize("lanes", [1, 3, 33, 270])
def test_steps_keep_each_lanes_state(lanes):
    assert_steps_as_python(CpuProgram(RandomNetlist(lanes).make(60)), lanes)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_a_single_lane_may_take_any_test_as_a_reset_or_a_branch(seed, monkeypatch):
    monkeypatch.setattr(resets, "_FEWEST", 1)
    monkeypatch.setattr(branches, "_BRANCH", 1)
    monkeypatch.setattr(statements, "_SEGMENT_WORDS", (50, 1500)[seed % 2])
    netlist = RandomNetlist(seed, (NARROW, MIXED, BITS)[seed % 3], state=True).make(80)
    assert_runs_as_python(CpuProgram(netlist), 60, 1, seed)


def test_a_single_lane_reports_each_of_many_requirements():
    def eleven(b, x):
        for n in range(11):
            holds = b.apply(ops.NE, x, b.const(n), width=1)
            b.append(
                Node(ops.PROPERTY, 0, False, (holds, b.const(0)), Property(Kind.ASSUME, f"{n}"))
            )
        return [b.apply(ops.STAGE, x, attr=Register(), width=4)]

    lane = CpuProgram(function_of([Field(4)], eleven))
    for n in range(12):
        failures = lane.run(1, 1, [np.full((1, 1, 1), n, np.uint8)], NO_RESET).failures
        assert [f.requirement.attr.message for f in failures] == [f"{n}"] * (n < 11)
