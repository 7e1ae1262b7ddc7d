"""The targets' own rules."""

import pytest

from hwgen import (
    Bit,
    DesignError,
    Model,
    Reg,
    SInt,
    UInt,
    Wire,
    case,
    default,
    mux,
    otherwise,
    rewritten,
    rule,
    stage,
    switch,
    when,
)
from hwgen.compiler import compile_design
from hwgen.ir import ops
from hwgen.lang.modules import use_within
from hwgen.lib import dsp48_preadder_registered
from tests.compiler.rules.parts import (
    S8,
    U4,
    U8,
    assert_computes,
    count,
    design,
    uses,
)


def rotated(c, a, b):
    y = Wire(S8)
    with when(c):
        y.drive((a - (b >> 2)).wrap(S8))
    with otherwise():
        y.drive((a + (b >> 2)).wrap(S8))
    return y


def test_an_adder_and_a_subtractor_are_one_by_default_and_two_in_the_reference():
    types = {"c": Bit, "a": S8, "b": S8}
    top = design(rotated, **types)
    assert uses(top) == {"one_adder": 1} and count(top, ops.ADD) == 1
    assert uses(top, None) == uses(use_within(top, {"one_adder": "off"})) == {}
    expected = lambda c, a, b: S8.wrap(a - (b >> 2) if c else a + (b >> 2))  # noqa: E731
    assert_computes(top, expected, "asic", **types)


@pytest.mark.parametrize(
    ("adds", "subtracts"), [((0,), (1,)), ((3,), (2,)), ((0, 3), (1, 2)), ((2,), ()), ((), (1, 5))]
)
def test_the_cases_of_a_switch_share_one_adder(adds, subtracts):
    """No values stand for the default case."""

    def alu(op, a, b):
        y = Wire(U8)
        y.drive(0)
        cases = [((7,), a & b), (adds, b + a), (subtracts, a - b)]
        with switch(op):
            for values, value in sorted(cases, key=lambda one: not one[0]):
                with case(*values) if values else default():
                    y.drive(value.wrap(U8))
        return y

    top = design(alu, op=UInt(3), a=U8, b=U8)
    assert uses(top) == {"one_adder": 1}
    results = {7: 8} | dict.fromkeys(adds, 21) | dict.fromkeys(subtracts, 253)
    other = 21 if not adds else 253 if not subtracts else 0
    given = Model(top, target="generic", engine="python")(op=range(8), a=9, b=12).y
    assert given.tolist() == [results.get(op, other) for op in range(8)]


def test_the_targets_own_rule_takes_no_match_from_the_designs():
    @rule
    def late_difference(a, b):
        return a - b, stage(a - b)

    top = rewritten(design(rotated, c=Bit, a=S8, b=S8), late_difference)
    assert uses(top) == {"late_difference": 1}


def test_a_rule_takes_the_place_of_the_targets_own_of_that_name():
    @rule(when=lambda c, a, b: a.type.signed)
    def one_adder(c, a, b):
        return mux(c, a - b, a + b), a + (b ^ -c) + c

    plain = design(lambda c, a, b: rotated(c, a, b) ^ mux(c, b[:] - 9, b[:] + 9), c=Bit, a=S8, b=S8)
    assert uses(plain) == {"one_adder": 2} and uses(rewritten(plain, one_adder)) == {"one_adder": 1}


def test_the_targets_own_rule_keeps_a_named_signal():
    top = design(lambda c, a, b: mux(c, a - b, (a + b).named("total")), c=Bit, a=U4, b=U4)
    model = Model(top, target="fpga", probes=["total"], engine="python")
    assert model(c=[1], a=[7], b=[2])["total"].tolist() == [9]


def test_the_targets_own_rule_gives_way_to_the_clock():
    def tracking(x):
        level = Reg(SInt(32))
        level.drive(mux(x < level, level - x, level + x).wrap(level.type))
        return level

    top = design(tracking, x=SInt(32))
    found = set()
    for mhz in range(60, 200, 10):
        try:
            compile_design(use_within(top, {"one_adder": "off"}), "fpga.ecp5", mhz)
        except DesignError:
            break
        found.add(bool(uses(top, "fpga.ecp5", mhz)))
    assert found == {True, False}


def test_a_multiply_add_with_a_pre_adder_takes_one_dsp48():
    def function(a, d, b, c):
        return c + b * (a + d)

    types = {"a": SInt(24), "d": UInt(16), "b": SInt(18), "c": SInt(47)}
    top = design(function, **types)
    assert uses(top, "fpga.xc7") == {"dsp48_preadder": 1} and uses(top, "fpga.ecp5") == {}
    assert not compile_design(top, "fpga.xc7").clocked
    assert uses(design(function, **types | {"a": SInt(25)}), "fpga.xc7") == {}
    assert assert_computes(top, function, "fpga.xc7", **types).latency == 0
    registered = rewritten(top, dsp48_preadder_registered)
    assert assert_computes(registered, function, "fpga.xc7", **types).latency == 2
