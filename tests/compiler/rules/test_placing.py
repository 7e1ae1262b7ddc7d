"""Latency, and a rewritten design as a design like any other."""

import functools
import json
import pickle

import pytest

from designs.sad import Sad, on_sad_cell
from hwgen import (
    Bit,
    DesignError,
    Model,
    Reg,
    UInt,
    accelerator,
    check,
    instance,
    mux,
    rewritten,
    rule,
    stage,
    streamed,
    use,
)
from hwgen.compiler import compile_design
from hwgen.compiler.compilation import Compilation
from hwgen.synthesis.explore.candidates import candidates
from hwgen.synthesis.explore.choices import Choices
from tests.compiler.rules.parts import (
    U4,
    U8,
    assert_computes,
    design,
    late_triple,
    on_mac,
    reasons,
    triple,
    uses,
)


def accumulated(a):
    total = Reg(U8)
    total.drive((total * 3 + a * 3).wrap(U8))
    return total


def test_a_rule_with_latency_stays_out_of_a_feedback_loop():
    top = rewritten(design(accumulated, a=U4), late_triple)
    assert uses(top) == {"late_triple": 1} and "is in a feedback loop" in reasons(top)
    model = Model(top, engine="python")
    assert model(a=[1, 2, 3, 4]).y.tolist() == [0, 3, 15, 54] and model.latency == 1
    assert uses(rewritten(top, triple)) == {"late_triple": 1, "triple": 1}


@pytest.mark.parametrize(("latency", "used"), [(0, 0), (1, 0), (2, 1), (3, 1)])
def test_a_fixed_latency_is_kept(latency, used):
    top = rewritten(design(lambda a, b: a * b + a, latency, a=U8, b=U4), on_mac)
    if used:
        assert uses(top) == {"on_mac": 1} and compile_design(top).latency == latency
    else:
        with pytest.raises(DesignError, match=r"(?s)used nowhere.*no cycle to spare"):
            compile_design(top)


def test_a_rule_that_matches_only_in_a_loop_is_an_error():
    top = rewritten(design(accumulated, a=U4), rule(lambda a, b: (a + b, stage(a) + b)))
    with pytest.raises(DesignError, match=r"(?s)used nowhere.*is in a feedback loop"):
        compile_design(streamed(top, interval=8))


def test_the_clock_adds_stages_around_what_is_placed():
    def function(a, b, c):
        return (a * b + 1) * c

    types = {"a": U8, "b": U4, "c": UInt(24)}
    top = rewritten(design(function, **types), on_mac)
    assert assert_computes(top, function, "fpga.ecp5", 150, **types).latency > 2


def test_rules_go_through_wrappers_instances_and_use():
    plain = design(lambda a: 3 * a, a=U4)
    top = rewritten(plain, late_triple)
    assert top != plain and repr(top) == "rewritten(Top(), late_triple)"
    assert streamed(top) == rewritten(streamed(plain), late_triple)
    model = Model(streamed(top), engine="python")
    assert model.transfers(s_axis=[1, 15, 4], stall=0.5).m_axis.tolist() == [3, 45, 12]
    parent = design(lambda a: instance(top, a=a).y + a * 3, a=U4)
    for holder in (
        use(top, "reference"),
        parent,
        rewritten(accelerator(streamed(plain)), late_triple),
    ):
        assert uses(holder) == {"late_triple": 1}
    assert check(parent, vectors=20, engine="python").implementations == ("late_triple",)


@pytest.mark.parametrize("clock", [None, 100])
def test_an_interval_shares_the_cells_that_a_rule_places(clock):
    def dot(a, b):
        return sum((a ^ n) * (b ^ n) for n in range(4)) + 7

    def chain(a, b):
        return functools.reduce(lambda total, n: (a ^ n) * (b ^ n) + total, range(4), 7)

    top = rewritten(streamed(design(chain, a=U8, b=U4), interval=4), on_mac)
    compilation = Compilation(top, "fpga.ecp5", clock)
    placed = [n.attr.netlist for m in compilation.hardware.modules() for n in m.instances]
    assert compilation.rules.counts == {"on_mac": 4} and sum(bool(m.extern) for m in placed) == 1
    rows = {"a": [1, 200, 255], "b": [3, 15, 0]}
    model = Model(top, target="fpga.ecp5", clock_mhz=clock)
    assert model.transfers(s_axis=rows).m_axis.tolist() == list(map(dot, *rows.values()))


def test_a_rewritten_design_pickles():
    top = rewritten(Sad(pixels=2), on_sad_cell)
    assert pickle.loads(pickle.dumps(top)) == top


def test_explore_tries_each_rule_on_and_off():
    top = rewritten(design(lambda c, a: mux(c, a - 9, a + 9) ^ 3 * a, c=Bit, a=U8), triple)
    found = candidates(lambda _: top, Choices("asic"), {}, [None], [None], [True])
    tried = {frozenset(n for n, c in chosen.use.items() if c == "on"): d for chosen, d in found}
    assert len(tried) == 4
    for names, candidate in tried.items():
        assert set(uses(candidate, "asic")) == names


@pytest.mark.slow
def test_the_command_line_keeps_the_rules_and_counts_them(cli, tmp_path):
    status, printed = cli("build", "designs/sad.py", "-p", "pixels=3", "--out", tmp_path)
    assert status == 0 and "The rule on_sad_cell has 3 uses, proved." in printed
    assert json.loads((tmp_path / "manifest.json").read_text())["rules"] == {"on_sad_cell": 3}
    status, printed = cli("build", "designs/sad.py", "--use", "on_sad_cell=off", "--out", tmp_path)
    assert status == 0 and "sad_cell.sv" not in printed
    status, printed = cli("build", "designs/sad.py", "--use", "on_sad=off", "--out", tmp_path)
    assert status == 2 and "did you mean 'on_sad_cell'?" in printed
