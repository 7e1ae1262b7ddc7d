"""Each domain's rate and each crossing's delay, by the table, by gate levels and by nextpnr."""

import json

import pytest

from hwgen import (
    Domain,
    Input,
    Output,
    SInt,
    UInt,
    crossing,
    delay,
    module,
    reference,
)
from hwgen.synthesis import report
from hwgen.synthesis.explore.choices import Choices
from hwgen.synthesis.explore.points import Goal, Point
from hwgen.synthesis.explore.results import Exploration
from hwgen.synthesis.jobs import prepare

U8 = UInt(8)
THREE_WAYS = [("fpga.ecp5", True), ("fpga.ice40", False), ("asic", False)]
WAYS = [*THREE_WAYS, ("fpga.ice40", True)]


def slow(x):
    return x % (x[:3] + 9)


@module
class Two:
    """It has slow logic in one place, and quick logic everywhere else."""

    place: str = "core"

    bus = Domain(clock="bus_clk", reset_n="resetn")
    core = Domain(clock="core_clk", reset="arst", asynchronous=True, falling=True)
    x, y = Input(U8), Output(U8)
    z, w, seen = Input(U8, domain=core), Output(U8, domain=core), Output(U8, domain=core)

    @reference
    def body(self):
        def logic(place, x):
            return slow(x) if place == self.place else ~x

        held = delay(logic("bus", self.x))
        self.y.drive(held)
        with self.core:
            self.w.drive(delay(logic("core", self.z)))
            self.seen.drive(delay(logic("crossing", crossing(held))))


def judged(job, found, *rates):
    domains = tuple(domain._replace(mhz=mhz) for domain, mhz in zip(job.domains, rates))
    return job._replace(domains=domains).report(found)


@pytest.mark.slow
@pytest.mark.parametrize(("target", "place"), WAYS)
def test_slow_logic_limits_only_its_own_domain(target, place):
    job = prepare(Two(), target, None, None, place)
    found = job.measure()
    bus, core = (plain := job.report(found)).domains
    assert (bus.name, core.clock, plain.fmax_mhz) == ("bus", "core_clk", bus.fmax_mhz)
    assert bus.fmax_mhz > 2 * core.fmax_mhz and plain.untimed == ()
    assert (core.estimated, core.path_estimated) == (not place, not place)
    assert any("%" in step.where.text for step in core.critical_path if step.where)
    assert not any("%" in step.where.text for step in bus.critical_path if step.where)
    assert [(c.source, c.sink) for c in plain.crossings] == [("bus_clk", "core_clk")]
    low, high = core.fmax_mhz * 0.9, core.fmax_mhz * 1.1
    rates = (high, low), (high, None), (None, high), (low, high), (bus.fmax_mhz + 1, low)
    assert [judged(job, found, *two).met for two in rates] == [True, True, False, False, False]


@pytest.mark.slow
@pytest.mark.parametrize(("target", "place"), THREE_WAYS)
def test_slow_logic_in_a_crossing_is_not_left_out(target, place):
    job = prepare(Two(place="crossing"), target, None, None, place)
    found = job.measure()
    plain = job.report(found)
    (crossed,) = plain.crossings
    mhz = 1000 / crossed.delay_ns
    assert min(domain.fmax_mhz for domain in plain.domains) > 2 * mhz
    assert any("%" in step.where.text for step in crossed.critical_path if step.where)
    rates = (mhz * 0.9, mhz * 0.9), (1, mhz * 1.1), (mhz * 1.1, None)
    reports = [judged(job, found, *two) for two in rates]
    assert [one.met for one in reports] == [True, False, False]

    points = [Point(Choices(target), "measured", one) for one in reports]
    assert Goal("area").best(points[::-1]) is points[0]
    assert Goal("area").best(points[1:]) is None
    headings, *rows = Exploration("Two", target, points, None).table()
    assert headings[4].startswith("core MHz") and [r[0] for r in rows] == ["yes", *["misses"] * 2]


@pytest.mark.slow
@pytest.mark.parametrize(("target", "place"), THREE_WAYS)
def test_a_path_between_two_edges_has_half_a_cycle(target, place):
    def rate(falling):
        @module
        class Edges:
            first = Domain(clock="clk", reset="reset")
            second = Domain(clock="clk", reset="reset", falling=falling)
            x, y = Input(U8), Output(U8, domain=second)

            @reference
            def body(self):
                held = delay(self.x)
                with self.second:
                    self.y.drive(delay(slow(crossing(held))))

        found = report(Edges(), target=target, place=place)
        assert (found.crossings, found.untimed) == ((), ())
        return found.domains[1].fmax_mhz

    assert rate(True) / rate(False) == pytest.approx(0.5, rel=0.25)


@pytest.mark.slow
def test_a_dsp_block_limits_only_the_domain_that_has_it():
    @module
    class Product:
        bus, core = Domain(mhz=80), Domain(mhz=20)
        x, y = Input(U8), Output(U8)
        a, square = Input(SInt(16), domain=core), Output(SInt(32), domain=core)

        @reference
        def body(self):
            self.y.drive(delay(self.x))
            with self.core:
                self.square.drive(self.a * delay(self.a))

    found = report(Product(), target="fpga.ice40")
    assert (found.dsps, found.met, found.clock_mhz) == (1, True, 80)
    assert found.domains[1].fmax_mhz <= 50


@pytest.mark.slow
def test_the_command_gives_each_domains_verdict(cli):
    command = "report", "tests/verilog/clocked.py", "--target", "fpga.ecp5"
    status, text = cli(*command)
    assert status == 0, text
    assert text.endswith("Meets 100 MHz in bus.\nMeets 150 MHz in core.\n")
    assert "ns: from s_aclk to aclk" in text and "Critical path of core:" in text
    facts = json.loads(cli(*command, "--json")[1])
    assert [(d["name"], d["missed"]) for d in facts["domains"]] == [("bus", False), ("core", False)]
    assert [crossing["limit_ns"] for crossing in facts["crossings"]] == [6.667] * 2
