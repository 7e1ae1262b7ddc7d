"""Importing Verilog: its state, its options and its builds."""

import os
import pickle
import shutil
import subprocess

import pytest

from hwgen import (
    DesignError,
    Input,
    LaunchError,
    Mismatch,
    Model,
    Output,
    Reg,
    SInt,
    UInt,
    build,
    check,
    from_verilog,
    implementation,
    instance,
    module,
    reference,
)
from hwgen.tools import programs


def run(design, engine="python", **inputs):
    out = Model(design, engine=engine)(**inputs)
    return {name: out[name].tolist() for name in out}


def test_initial_values_and_resets(write, engine):
    file = write(
        "state.v",
        """
        module state(input ck, input rst, input arst_n, input signed [3:0] d,
                     output reg signed [7:0] sum = -3, output reg [3:0] held = 2);
          always @(posedge ck) sum <= rst ? 8'sd0 : sum + d;
          always @(posedge ck or negedge arst_n) if (!arst_n) held <= 9; else held <= d;
        endmodule
        """,
    )
    inputs = {"rst": [0, 0, 1, 0, 0], "arst_n": [1, 1, 0, 1, 1], "d": [-2, 7, 1, 3, 0]}
    out = run(from_verilog(file, top="state"), engine, **inputs)
    assert out == {"sum": [-3, -5, 2, 0, 3], "held": [2, 14, 9, 9, 3]}


def test_an_asynchronous_set_clear_and_load(write):
    file = write(
        "m.v",
        """
        module m(input clk, s, c, d, output reg q, output reg r);
          always @(posedge clk or posedge s or posedge c)
            if (c) q <= 0; else if (s) q <= 1; else q <= d;
          always @(posedge clk or posedge s) if (s) r <= c; else r <= d;
        endmodule
        """,
    )
    out = run(from_verilog(file, top="m"), s=[1, 0, 1, 0, 0], c=[0, 0, 1, 0, 0], d=[0, 1, 1, 0, 0])
    assert out == {"q": [1, 1, 0, 0, 0], "r": [0, 0, 1, 1, 0]}


def test_a_model_takes_x_as_zero_even_where_another_value_would_be_cheaper(write):
    file = write(
        "m.v",
        """
        module m(input clk, c, input [3:0] a, output [3:0] y, z, open, output reg q);
          assign y = c ? a : 4'bx;
          assign z = a + 4'b1x0x;
          always @(posedge clk) q <= 1;
        endmodule
        """,
    )
    out = run(from_verilog(file, top="m"), c=[0, 1], a=5)
    assert out == {"y": [0, 5], "z": [13, 13], "open": [0, 0], "q": [0, 1]}


def test_the_first_case_that_matches_wins_whatever_the_attributes(write):
    file = write(
        "m.v",
        """
        (* keep_hierarchy *) module s(input [1:0] a, output reg [1:0] y);
          always @* (* parallel_case *)
            case (1'b1) a[0]: y = 1; a[1]: y = 2; default: y = 0; endcase
        endmodule
        module m(input [1:0] a, output [1:0] y); s u(a, y); endmodule
        """,
    )
    assert run(from_verilog(file, top="m"), a=[0, 1, 2, 3]) == {"y": [0, 1, 2, 1]}


@pytest.mark.parametrize("engine", ["python", "cpu", "icarus"])
def test_a_memory_with_byte_enables_two_writers_and_an_offset(write, engine):
    write("words.hex", "1111 2222\n@7 4444")
    file = write(
        "ram.v",
        """
        module ram(input clk, input [2:0] a, b, input [1:0] bytes, input w, input [15:0] d,
                   output [15:0] now, output reg [15:0] later = 0);
          reg [15:0] m[4:7];
          initial begin m[6] = 16'h3333; $readmemh("words.hex", m); end
          always @(posedge clk) begin
            if (bytes[0]) m[a][7:0] <= d[7:0];
            if (bytes[1]) m[a][15:8] <= d[15:8];
            if (w) m[b] <= ~d;
            later <= m[b];
          end
          assign now = m[a];
        endmodule
        """,
    )
    inputs = {"a": [4, 4, 7, 7, 6], "b": [5, 5, 7, 4, 4], "bytes": [1, 2, 3, 0, 0]}
    out = run(from_verilog(file, top="ram"), engine, **inputs, w=[1, 0, 1, 0, 0], d=0xABCD)
    assert out["now"] == [0x1111, 0x11CD, 0x4444, 0x5432, 0x3333]
    assert out["later"] == [0, 0x2222, 0x5432, 0x4444, 0xABCD]


def test_an_address_out_of_range_reads_zero_and_writes_nothing(write):
    file = write(
        "m.v",
        """
        module m(input clk, input signed [7:0] a, input [3:0] d, output [3:0] y, z);
          reg [3:0] plain[0:3], around[-2:1];
          initial around[-2] = 7;
          always @(posedge clk) begin plain[a] <= d; around[a] <= d; end
          assign y = plain[a], z = around[a];
        endmodule
        """,
    )
    out = run(from_verilog(file, top="m"), a=[-2, 5, 1, 5, 1, -2], d=[1, 2, 3, 4, 5, 6])
    assert out == {"y": [0, 0, 0, 0, 3, 0], "z": [7, 0, 0, 0, 3, 1]}


def test_a_z_that_nothing_enables_is_reported(write):
    file = write("m.v", "module m(input a, output [1:0] y);\nassign y = {a, 1'bz}; endmodule")
    with pytest.warns(UserWarning, match="m.v:2: a model has no Z"):
        assert run(from_verilog(file, top="m"), a=[1]) == {"y": [2]}


def test_a_clock_rate_adds_no_stages_to_verilog_that_ships_as_it_is(write):
    text = "module m(input [15:0] a, output [15:0] y); assign y = a * a * a; endmodule"
    design = from_verilog(write("m.v", text), top="m")
    assert Model(design, target="fpga.ecp5", clock_mhz=200, engine="python").latency == 0


def test_a_loop_only_by_word_is_accepted(write):
    text = "module m(input [3:0] g, output [3:0] b); assign b = g ^ {1'b0, b[3:1]}; endmodule"
    out = run(from_verilog(write("m.v", text), top="m"), g=[n ^ n >> 1 for n in range(16)])
    assert out["b"] == list(range(16))


def test_an_assertion_is_a_requirement_and_a_display_prints(write, capsys):
    file = write(
        "m.sv",
        """
        module m(input clk, en, a, output logic y);
          always_ff @(posedge clk) begin y <= a; $display("y"); end
          always_ff @(posedge clk) if (en) assert (a);
        endmodule
        """,
    )
    design = from_verilog(file, top="m")
    run(design, en=0, a=[0, 1])
    assert capsys.readouterr().out.count("y") >= 2
    with pytest.raises(LaunchError, match=r"m.sv:3: .* cycle 2"):
        run(design, en=[0, 1, 1], a=[0, 1, 0])


@pytest.fixture
def project(write, tmp_path):
    """Everything that a design can need, in awkward places."""
    root = 'mon "projet" é; #1'
    write(f"{root}/inc/sub/outer.vh", '`include "inner.vh"\n')
    write(f"{root}/inc/sub/inner.vh", "`define STEP 3\n")
    write(f"{root}/shared.vh", "`define BASE 100\n")
    write(f"{root}/rtl/data/table.hex", "1 2")
    image = write("image.hex", "10 20")
    file = write(
        f"{root}/rtl/my core.sv",
        """
        `include "sub/outer.vh"
        `include "../shared.vh"
        module core #(parameter W = 4, parameter signed [63:0] K = 0, parameter FILE = "")
            (input a, output signed [W-1:0] y);
          reg [7:0] t[0:1], u[0:1];
          initial begin $readmemh("data/table.hex", t); $readmemh(FILE, u); end
          assign y = K + `STEP + `BASE + `GIVEN + t[a] + u[a];
        endmodule
        """,
    )
    return lambda given=1000: from_verilog(
        file,
        top="core",
        parameters={"W": 40, "K": -5_000_000_000, "FILE": image},
        includes=[tmp_path / root / "inc"],
        defines={"GIVEN": given},
    )


ANSWERS = [-5_000_000_000 + 1103 + 1 + 16, -5_000_000_000 + 1103 + 2 + 32]


def parent_of(*children):
    @module
    class Parent:
        a = Input(UInt(1))
        y = Output(SInt(42))

        @reference
        def body(self):
            self.y.drive(sum(instance(child, a=self.a).y for child in children))

    return Parent()


@pytest.mark.parametrize("engine", ["python", "icarus"])
def test_parameters_includes_defines_and_images_at_the_top_and_inside(project, engine):
    assert run(project(), engine, a=[0, 1]) == {"y": ANSWERS}
    twice = parent_of(project(), project())
    assert run(twice, engine, a=[0, 1]) == {"y": [2 * y for y in ANSWERS]}


def test_a_build_needs_nothing_outside_its_folder(project, tmp_path, tmp_path_factory):
    built = build(project(), out=tmp_path_factory.mktemp("build"))
    assert any("assign y = K + `STEP" in file.read_text() for file in built.files)
    shutil.rmtree(tmp_path)
    again = from_verilog(*built.files, top=built.top)
    assert run(again, a=[0, 1]) == {"y": [y % 2**40 for y in ANSWERS]}
    lint = [programs.find("verilator"), "--lint-only", "-Wno-lint", "-f", f"{built.top}.f"]
    subprocess.run(lint, cwd=built.directory, check=True)


def test_one_module_cannot_be_built_with_two_sets_of_macros(project, tmp_path):
    both = parent_of(project(1000), project(1001))
    assert run(both, a=[0]) == {"y": [2 * ANSWERS[0] + 1]}
    with pytest.raises(DesignError, match="two modules named core"):
        build(both, out=tmp_path / "out")


def test_it_is_a_plain_value(project):
    design = project()
    assert design == project() != project(7)
    assert {pickle.loads(pickle.dumps(design))} == {design}


def test_an_import_sees_every_file_that_counts(write, monkeypatch):
    header, image = write("far/h.vh", "`define K 1\n"), write("here/t.hex", "10")
    text = """
        `include "h.vh"
        module m(output [7:0] y);
          reg [7:0] t[0:0]; initial $readmemh("t.hex", t); assign y = t[0] + `K;
        endmodule
        """
    file = write("m.v", text)
    monkeypatch.chdir(image.parent)

    def value():
        return Model(from_verilog(file, top="m", includes=header.parent), engine="python")(1).y[0]

    assert value() == 17
    stamp = header.stat().st_mtime_ns
    header.write_text("`define K 2\n")
    os.utime(header, ns=(stamp, stamp))
    assert value() == 18
    image.write_text("20")
    assert value() == 34
    write("h.vh", "`define K 3\n")  # found first from now on
    assert value() == 35


@pytest.mark.parametrize("step", [1, 2])
def test_check_compares_hand_written_rtl_with_a_reference_that_has_state(write, step):
    file = write(
        "acc.v",
        f"""
        module acc(input clk, rst_n, input [7:0] x, output reg [7:0] y);
          always @(posedge clk or negedge rst_n) if (!rst_n) y <= 5; else y <= y + {step} * x;
        endmodule
        """,
    )

    @module
    class Accumulator:
        x = Input(UInt(8))
        y = Output(UInt(8))

        @reference
        def definition(self):
            total = Reg(UInt(8), init=5)
            total.drive((total + self.x).wrap(UInt(8)))
            self.y.drive(total)

        @implementation
        def manual(self):
            self.y.drive(instance(from_verilog(file, top="acc", reset_n="rst_n"), x=self.x).y)

    if step == 2:
        with pytest.raises(Mismatch, match="manual"):
            check(Accumulator(), vectors=2000)
        return
    assert check(Accumulator(), vectors=2000, prove=True).implementations == ("manual",)
    out = Model(Accumulator(), target="generic", engine="icarus")(x=3, rst=[0, 0, 1, 0, 0])
    assert out.y.tolist() == [5, 8, 5, 5, 8]
