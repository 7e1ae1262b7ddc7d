"""A `switch` is timed as one parallel multiplexer, and split where it is still too slow."""

import random

import pytest

from hwgen import Model, Reg, UInt, Wire, case, elsewhen, switch, when
from hwgen.compiler import compile_design
from hwgen.passes.pipelining import Clock
from hwgen.passes.pipelining.paths import Analysis
from tests.lang.bodies import design_of

U8 = UInt(8)
KEYS = random.Random(3).sample(range(256), 48)


def by_switch(y, x, data):
    with switch(x):
        for key in KEYS:
            with case(key):
                y.drive(data ^ key)


def by_when(y, x, data):
    for key in KEYS:
        with (when if key == KEYS[0] else elsewhen)(x == key):
            y.drive(data ^ key)


def in_a_loop(drive):
    def body(data):
        state = Reg(U8)
        drive(state, state, data)
        return [state]

    return design_of(body, [U8], [U8])


@pytest.mark.parametrize("drive", [by_switch, by_when])
def test_exclusive_branches_in_a_loop_are_not_timed_as_a_chain(drive):
    netlist, clock = compile_design(in_a_loop(drive), "fpga.ecp5", 80), Clock("fpga.ecp5", 80)
    assert netlist.latency <= 1
    assert Analysis(netlist, clock.chip).longest().delay <= clock.period


def test_a_slow_switch_is_split_into_a_tree():
    def design(drive):
        def body(x, data):
            y = Wire(U8)
            y.drive(77)
            drive(y, x, data)
            return [y]

        return design_of(body, [U8, U8], [U8])

    model = Model(design(by_switch), target="fpga.ecp5", clock_mhz=300, engine="python")
    expected = [x ^ 0xA5 if x in KEYS else 77 for x in range(256)]
    assert model(x0=range(256), x1=0xA5).y0.tolist() == expected
    assert 0 < model.latency == compile_design(design(by_when), "fpga.ecp5", 300).latency < 12
