"""Settling a pipeline by routing. Most tests give the search rates in place of nextpnr's."""

import json
import pickle
import re
from functools import partial

import pytest

from hwgen import (
    DesignError,
    Domain,
    Input,
    InputError,
    Model,
    Output,
    Reg,
    Stream,
    UInt,
    build,
    check,
    instance,
    module,
    reference,
    streamed,
)
from hwgen.compiler import compile_design
from hwgen.passes.pipelining import SlowPath
from hwgen.synthesis import report, routed
from hwgen.synthesis.explore.choices import Choices, read_choices
from hwgen.synthesis.jobs import Job, prepare
from hwgen.synthesis.measuring import Measurement, Timed
from hwgen.synthesis.routing import fewest_stages, stages

ECP5, U8 = "fpga.ecp5", UInt(8)
SOURCE = """
from hwgen import *

def mix(x, rounds):
    for k in range(rounds):
        x = (x + (x >> 3) ^ 37 * k + 1) & 255
    return x

@module
class Mix:
    rounds: int = 12
    x = Input(UInt(8))
    y = Output(UInt(8))

    @reference
    def definition(self):
        self.y.drive(mix(self.x, self.rounds))
"""


def mix(x):
    for k in range(12):
        x = (x + (x >> 3) ^ 37 * k + 1) & 255
    return x


@module
class Mix:
    x, y = Input(U8), Output(U8)

    @reference
    def definition(self):
        self.y.drive(mix(self.x))


@pytest.fixture
def router(monkeypatch):
    """Takes the rate for each number of stages and seed. Gives the list of what was tried."""

    def replace_by(rate):
        tried = []

        def measure(job, call=None):
            tried.append((stages(job.netlist)[1], job.placement.seed))
            clock = job.domains[0].clock or ""
            return Measurement({}, (Timed(clock, clock, 1e6 / rate(*tried[-1])),))

        monkeypatch.setattr(Job, "measure", measure)
        return tried

    return replace_by


@pytest.mark.parametrize(("design", "least"), [(Mix(), 2), (Mix(), 11), (streamed(Mix()), 3)])
def test_it_settles_on_the_fewest_stages_that_meet_the_clock(router, design, least):
    router(lambda count, _: 100 * (count + 1) / (least + 1))
    found = routed(design, target=ECP5, clock_mhz=100)
    assert stages(compile_design(found))[1] == least


def test_a_seed_is_tried_before_a_stage_is_added_and_is_kept(router):
    usual = compile_design(Mix(), ECP5, 100).latency
    tried = router(lambda count, seed: 101 if (count, seed) == (usual, 9) else 95 * count / usual)
    found = routed(Mix(), target=ECP5, clock_mhz=100, seed=7)
    assert tried[:3] == [(usual, 7), (usual, 8), (usual, 9)]
    again = report(found, target=ECP5)
    assert (again.latency, again.seed, again.clock_mhz, again.met) == (usual, 9, 100, True)


def test_a_clock_that_nothing_meets_is_refused_with_the_figure_of_the_report(router, tmp_path):
    tried = router(lambda count, _: 60 + count / 100)
    nearest = report(Mix(), target=ECP5, clock_mhz=100, route=True)
    assert nearest.met is False and nearest.latency == max(tried)[0]
    assert len(tried) <= 4 and {seed for _, seed in tried} == {None}
    with pytest.raises(DesignError, match=f"best pipeline reaches {nearest.fmax_mhz:g} MHz"):
        build(Mix(), target=ECP5, clock_mhz=100, route=True, out=tmp_path)
    assert list(tmp_path.iterdir()) == []


@module
class Loop:
    x, y = Input(U8), Output(U8)

    @reference
    def definition(self):
        state = Reg(U8)
        state.drive(mix(state ^ self.x))
        self.y.drive(state)


def test_routing_decides_an_interval_that_the_table_refuses(router):
    least = compile_design(streamed(Loop(), interval="auto"), ECP5, 100).interval
    design = streamed(Loop(), interval=least - 1)
    with pytest.raises(SlowPath, match=f"at least {least}"):
        report(design, target=ECP5, clock_mhz=100)
    router(lambda *_: 101)
    found = routed(design, target=ECP5, clock_mhz=100)
    state, expected = 0, []
    for x in range(9):
        expected.append(state)
        state = mix(state ^ x)
    assert compile_design(found).interval == least - 1
    assert Model(found, engine="python").transfers(s_axis=range(9)).m_axis.tolist() == expected
    router(lambda *_: 80)
    with pytest.raises(SlowPath, match="best pipeline reaches 80 MHz"):
        routed(design, target=ECP5, clock_mhz=100)


def test_a_report_exits_with_1_for_a_clock_that_is_refused(cli, tmp_path):
    (file := tmp_path / "top.py").write_text(SOURCE)
    status, printed = cli("report", file, "--target", "asic", "--clock", 1e6)
    assert status == 1 and "nothing on asic runs" in printed


def test_each_domain_gets_its_own_stages():
    @module
    class Two:
        near, far = Domain(mhz=100), Domain(mhz=90)
        a_in, a_out = Input(Stream(U8)), Output(Stream(U8))
        b_in, b_out = Input(Stream(U8), domain=far), Output(Stream(U8), domain=far)

        @reference
        def definition(self):
            self.a_out.drive(instance(streamed(Mix()), s_axis=self.a_in).m_axis)
            with self.far:
                self.b_out.drive(instance(streamed(Mix()), s_axis=self.b_in).m_axis)

    def counts(job):
        return [stages(node.attr.netlist)[1] for node in job.netlist.instances]

    search = fewest_stages(
        Two(), partial(prepare, target=ECP5, clock_mhz=None, part=None, place=True)
    )
    with pytest.raises(StopIteration) as stop:
        job = next(search)
        while True:
            rates = zip(job.domains, counts(job), (5, 2))
            paths = [Timed(d.clock, d.clock, 1e6 / d.mhz * least / n) for d, n, least in rates]
            job = search.send(Measurement({}, tuple(paths)))
    assert counts(stop.value.value.job) == [5, 2]


def test_every_tool_takes_a_routed_design_as_that_pipeline(router, tmp_path):
    router(lambda count, _: 100 * count / 3)
    design = pickle.loads(pickle.dumps(routed(Mix(), target=ECP5, clock_mhz=100)))
    assert design != Mix() and compile_design(Mix(), ECP5, 100).latency != 3
    model = Model(design, engine="python")
    assert model.latency == 3 and model(x=range(256)).y.tolist() == [*map(mix, range(256))]
    assert check(design, vectors=256, engine="python").implementations == ("routed",)
    built = build(design, out=tmp_path / "held")
    direct = build(Mix(), target=ECP5, clock_mhz=100, route=True, out=tmp_path / "direct")
    assert (built.latency, built.mlir, built.manifest) == (3, direct.mlir, direct.manifest)
    assert built.manifest["routed"] == {"part": "25k", "seed": None, "wide_luts": True}
    with pytest.raises(InputError, match=r"was routed for fpga\.ecp5 at 100 MHz"):
        Model(design, clock_mhz=120)
    with pytest.raises(DesignError, match="Mix was routed alone"):
        compile_design(streamed(design), ECP5, 100)


def test_what_explore_routed_is_what_its_choices_build(router, cli, tmp_path):
    router(lambda count, seed: 100 * (count + 0.1) / 5.1 - (seed is None))
    (file := tmp_path / "top.py").write_text(SOURCE)
    options = "--goal", "area@100", "--route", "--no-wide-luts", "--vectors", 256
    assert cli("explore", file, *options, "-o", tmp_path / "out")[0] == 0
    chosen = "--choices", tmp_path / "out/choices.json", "--json"
    assert json.loads(chosen[1].read_text())["format"] == 2
    manifest = json.loads(cli("build", file, *chosen, "-o", tmp_path / "rtl")[1])
    assert (manifest["latency"], manifest["routed"]["seed"]) == (5, 1)
    found = json.loads(cli("report", file, *chosen)[1])
    assert (found["latency"], found["seed"], found["wide_luts"]) == (5, 1, False)
    other = json.loads(cli("build", file, *chosen, "--clock", 50, "-o", tmp_path / "rtl")[1])
    assert "routed" not in other


def test_explore_tries_each_interval_with_and_without_wide_luts(monkeypatch, cli, tmp_path):
    def measure(job, call=None):
        luts = (900 if "-nowidelut" in job.commands else 1200) // job.netlist.interval
        return Measurement({"LUT4": luts}, (Timed("clk", "clk", 5000),))

    monkeypatch.setattr(Job, "measure", measure)
    (file := tmp_path / "top.py").write_text(SOURCE)
    options = "--interval", "1,3", "--goal", "area", "--vectors", 64, "-p", "rounds=2"
    status, printed = cli("explore", file, *options, "-o", tmp_path / "out")
    assert status == 0 and re.search(r"latency +interval +LUTs", printed)
    points = json.loads((tmp_path / "out/explore.json").read_text())["points"]
    tried = [(point["interval"], point["wide_luts"], point["luts"]) for point in points]
    assert tried == [(1, True, 1200), (1, False, 900), (3, True, 400), (3, False, 300)]
    found = json.loads(cli("report", file, "--choices", tmp_path / "out/choices.json", "--json")[1])
    assert (found["interval"], found["wide_luts"]) == (3, False)


def test_choices_keep_the_first_format_where_it_holds_them(tmp_path):
    old = {"format": 1, "target": ECP5, "clock_mhz": 100, "parameters": {"n": "2"}, "use": {}}
    (file := tmp_path / "choices.json").write_text(json.dumps(old))
    assert read_choices(file) == Choices(ECP5, 100, {"n": "2"})
    assert json.loads(read_choices(file).text()) == old
    file.write_text(json.dumps(old | {"format": 2, "stretches": [[100, "long"]]}))
    with pytest.raises(InputError, match="not a file of choices"):
        read_choices(file)


def test_options_for_the_tools_need_route(tmp_path):
    with pytest.raises(InputError, match="would not be used"):
        build(Mix(), target=ECP5, clock_mhz=100, seed=2, out=tmp_path)


@pytest.mark.slow
def test_nextpnr_settles_the_pipeline_that_is_then_simulated(cli, tmp_path):
    (file := tmp_path / "top.py").write_text(SOURCE)
    options = file, "-p", "rounds=4", "--target", "fpga.ice40", "--clock", 20, "--route", "--json"
    status, printed = cli("report", *options)
    found = json.loads(printed)
    assert (status, found["estimated"]) == (0, False) and found["fmax_mhz"] >= 20
    status, printed = cli("test", *options, "--simulator", "icarus", "--vectors", 256)
    assert (status, json.loads(printed)["latency"]) == (0, found["latency"])
