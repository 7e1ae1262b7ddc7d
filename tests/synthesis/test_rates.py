"""A clock is never met by leaving logic out."""

import json

import pytest

from hwgen import Input, Output, SInt, UInt, externmodule, instance, module, reference
from hwgen.lib.multiply import Multiply
from hwgen.synthesis import Report, report
from hwgen.synthesis.explore.choices import Choices
from hwgen.synthesis.explore.points import Goal, Point
from hwgen.synthesis.jobs import prepare
from hwgen.targets import delays_of

U8 = UInt(8)
DIVIDER = "assign y = x / (x[3:0] + 5'd1);"


def block(tmp_path, body, attribute="", modelled=False, **options):
    file = tmp_path / "block.v"
    clock = "input clk, " * ("clock" in options)
    file.write_text(
        f"{attribute} module block({clock}input [7:0] x, output [7:0] y);{body} endmodule"
    )

    class Block:
        x, y = Input(U8), Output(U8)
        if modelled:

            @reference
            def model(self):
                self.y.drive(self.x)

    return externmodule("block", verilog=file, **options)(Block)()


def inside_a_top(inner):
    @module
    class Top:
        x, y = Input(U8), Output(U8)

        @reference
        def definition(self):
            self.y.drive(instance(inner, x=self.x).y)

    return Top()


@pytest.mark.parametrize("as_top", [True, False])
def test_the_table_cannot_vouch_for_an_externs_verilog(tmp_path, as_top):
    design = block(tmp_path, DIVIDER, modelled=not as_top)
    design = design if as_top else inside_a_top(design)
    found = report(design, target="fpga.ecp5", clock_mhz=100, place=False)
    assert (found.met, found.untimed) == (None, ("the inside of block",))
    assert found.notes == ("the clock rate leaves out the inside of block",)


@pytest.mark.parametrize("attribute", ["", "(* blackbox *)"])
def test_a_black_box_is_neither_timed_nor_counted(tmp_path, attribute):
    found = report(inside_a_top(block(tmp_path, "", attribute)), target="asic", clock_mhz=100)
    assert (found.met, found.black_boxes) == (None, ("block",))
    assert "the area leaves out block" in found.notes


def test_gates_are_timed_through_a_module_that_asks_to_be_kept(tmp_path):
    plain, kept = (
        report(inside_a_top(block(tmp_path, DIVIDER, attribute)), target="asic", clock_mhz=2000)
        for attribute in ("", "(* keep_hierarchy *)")
    )
    assert (kept.met, kept.untimed, kept.fmax_mhz) == (False, (), plain.fmax_mhz)


def test_paths_between_two_clocks_are_not_timed(tmp_path):
    body = "reg half; reg [7:0] r; always @(posedge clk) half <= !half;"
    body += "always @(posedge half) r <= x / 3; assign y = r;"
    found = report(block(tmp_path, body, clock="clk", latency=1), target="fpga.ice40", clock_mhz=10)
    assert found.met is None
    assert [what.startswith("paths from") for what in found.untimed] == [True, True]


def test_a_path_through_an_ice40s_dsp_block_counts():
    @module
    class Product:
        a, b, y = Input(SInt(16)), Input(SInt(16)), Output(SInt(32))

        @reference
        def definition(self):
            self.y.drive(self.a * self.b)

    found = report(Product(), target="fpga.ice40", clock_mhz=12)
    assert (found.dsps, found.met, found.estimated) == (1, True, True)
    assert found.fmax_mhz < 1e6 / delays_of("fpga.ice40").multiply(16)


def test_a_dsp_primitive_keeps_its_registers_and_says_what_is_assumed():
    job = prepare(Multiply(a_type=SInt(16), b_type=SInt(16)), "fpga.ice40", 40, None, place=True)
    measured = job.measure()
    # There is no path to a block without a clock, so synthesis kept the block's registers.
    assert [(path.source, path.sink) for path in measured.paths] == [("clk", "clk")]
    found = job.report(measured)
    assert (found.dsps, found.met, found.fmax_mhz) == (1, True, 50)
    assert any("50 MHz is assumed" in note for note in found.notes)
    assert any("SB_MAC16 is timed as a multiplier" in note for note in found.notes)


def test_the_command_exits_with_1_on_a_clock_that_it_cannot_confirm(cli, tmp_path):
    block(tmp_path, DIVIDER)
    command = "report", tmp_path / "block.v", "--no-place", "--clock", 100
    status, printed = cli(*command)
    assert (status, "Not known to meet 100 MHz" in printed) == (1, True)
    assert json.loads(cli(*command, "--json")[1])["met"] is None


def test_no_goal_is_won_by_what_was_left_out():
    def point(luts, mhz, **left_out):
        unused = ["top", "target", "clock_mhz", "method", "part", "notes", "yosys", "estimated"]
        facts = dict.fromkeys([*unused, "critical_path", "path_estimated"]) | left_out
        found = Report(luts=luts, flip_flops=0, fmax_mhz=mhz, latency=0, cells={"box": 1}, **facts)
        return Point(Choices("fpga"), "measured", found)

    whole, opaque = point(100, 150), point(50, 900, untimed=("x",))
    box = point(0, 900, untimed=("box",), black_boxes=("box",))
    goals = {"area": opaque, "area@100": whole, "clock": whole, "area@200": None}
    assert {text: Goal.parse(text).best([box, opaque, whole]) for text in goals} == goals
    assert Goal.parse("clock").best([opaque]) is None
