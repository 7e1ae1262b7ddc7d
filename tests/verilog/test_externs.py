import json

import numpy as np
import pytest

from hwgen import (
    FP32,
    Array,
    Bit,
    DesignError,
    ExternalFunction,
    Input,
    LaunchError,
    Model,
    Out,
    Output,
    Reg,
    SInt,
    UInt,
    build,
    externmodule,
    instance,
    module,
    reference,
    require,
    stage,
)

U8 = UInt(8)
SHOW = """
`include "inc/sizes.svh"
module Show #(
  parameter A = 0, B = 0, C = 0, D = 0, WIDE = 0, FLAG = 0, TEXT = "", TICK = "",
  parameter real THIRD = 0, HALF = 0
) (input [7:0] \\reg , output [`BITS-1:0] ok);
  assign ok = {
    A < 0 && A == -1, B > 0 && B == 33'd2684354559, C < 0 && C == -64'sd5000000000,
    D < 0 && D == -64'sd2147483648, WIDE < 0 && -WIDE == 101'sd1 << 99, FLAG == 1,
    TEXT == 64'h61_22_62_5c_0a_c3_a9_25, TICK == 24'h60_7b_22,
    $realtobits(THIRD) == 64'h3fd5555555555555, HALF == -0.5, \\reg == 7
  };
endmodule
"""


@pytest.mark.parametrize("simulator", ["verilator", "icarus"])
def test_the_verilog_sees_parameters_of_every_kind(simulator, tmp_path):
    folder = tmp_path / "é 'dir'"
    (folder / "inc").mkdir(parents=True)
    (folder / "my show.sv").write_text(SHOW)
    (folder / "inc/sizes.svh").write_text("`define BITS 11\n")

    @externmodule(verilog=folder / "my show.sv")
    class Show:
        A: int = -1
        B: int = 2684354559
        C: int = -5000000000
        D: int = -(2**31)
        WIDE: int = -(2**99)
        FLAG: bool = True
        TEXT: str = 'a"b\\\né%'
        TICK: str = '`{"'
        THIRD: float = 1 / 3
        HALF: float = -0.5
        reg, ok = Input(U8), Output(UInt(11))

    assert f"{Model(Show(), engine=simulator)(reg=7).ok[0]:011b}" == "1" * 11
    built = build(Show(), out=tmp_path / "out")
    assert [path.name for path in built.files] == ["my_show.sv", "Show_wrapper.sv"]
    assert '"C": si64 = -5000000000' in built.mlir


def test_a_build_has_the_headers_and_images_that_an_externs_verilog_opens(tmp_path):
    files = {
        "common/one.svh": "`define ONE 1\n",
        "rtl/inc/outer.svh": '`include "ten.svh"\n',
        "rtl/inc/ten.svh": "`define TEN 10\n",
        "rtl/unused.svh": "",
        "rtl/a.hex": "20 40",
        "data/b.hex": "03 05",
        "rtl/rom.sv": """
            `include "../common/one.svh"
            `include "inc/outer.svh"
            // `include "unused.svh"
            module Rom #(parameter IMAGE = "") (input x, output [7:0] y);
              reg [7:0] a[0:1], b[0:1];
              initial begin $readmemh("a.hex", a); $readmemh(IMAGE, b); end
              assign y = a[x] + b[x] + `ONE + `TEN;
            endmodule""",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)

    @externmodule(verilog=[tmp_path / "rtl/rom.sv", tmp_path / "data/b.hex"])
    class Rom:
        IMAGE: str = "data/b.hex"
        x, y = Input(Bit), Output(U8)

    assert Model(Rom(), engine="icarus")(x=[0, 1]).y.tolist() == [0x23 + 11, 0x45 + 11]
    built = build(Rom(), out=tmp_path / "out")
    assert (built.directory / "one.svh").exists()
    assert not (built.directory / "unused.svh").exists()


def adds_k(folder, start, body="assign y = x + `K;", **parameters):
    header = 'module AddK #(parameter IMAGE = "") (input [7:0] x, output [7:0] y);'
    (folder / "add.sv").write_text(f"{start}\n{header}\n{body}\nendmodule\n")

    @externmodule(verilog=folder / "add.sv", parameters=lambda _: parameters)
    class AddK:
        x, y = Input(U8), Output(U8)

    return AddK()


LOADS = "reg [7:0] m[0:1]; initial $readmemh({}, m); assign y = x + m[0];"


@pytest.mark.parametrize(
    "start",
    [
        '`include "FAR/k.vh"',
        '`include "FAR/outer.vh"',
        '`define HEADER "FAR/outer.vh"\n`include `HEADER',
        '`define QUOTED(name) `"name`"\n`include `QUOTED(FAR/k.vh)',
        "image",
        "parameter",
    ],
)
def test_a_file_at_an_absolute_path_is_in_the_key_and_the_build(start, tmp_path):
    far = tmp_path / "far"
    far.mkdir()
    (far / "outer.vh").write_text(f'`include "{far}/k.vh"\n')
    if start == "image":
        design = adds_k(tmp_path, "", LOADS.format(f'"{far}/k.hex"'))
    elif start == "parameter":
        design = adds_k(tmp_path, "", LOADS.format("IMAGE"), IMAGE=f"{far}/k.hex")
    else:
        design = adds_k(tmp_path, start.replace("FAR", str(far)))
    for k in (1, 2):
        (far / "k.vh").write_text(f"`define K {k}\n")
        (far / "k.hex").write_text(f"{k} 0")
        assert Model(design, engine="icarus")(x=[10]).y.tolist() == [10 + k]
    folder = build(design, out=tmp_path / "out").directory
    assert (folder / ("k.vh" if "include" in start else "k.hex")).exists()
    assert not [file for file in folder.glob("*.*v*") if str(far) in file.read_text()]


@pytest.mark.parametrize("simulator", ["verilator", "icarus"])
def test_a_header_whose_name_is_put_together_is_refused(simulator, tmp_path):
    (tmp_path / "k.vh").write_text("`define K 1\n")
    design = adds_k(tmp_path, f'`define AT(name) `"{tmp_path}/name.vh`"\n`include `AT(k)')
    with pytest.raises(DesignError, match=r"includes .*k\.vh by a name that hwgen cannot follow"):
        Model(design, engine=simulator)(x=1)


@pytest.mark.parametrize("simulator", ["verilator", "icarus"])
def test_a_missing_image_fails_the_simulation(simulator, tmp_path):
    with pytest.raises(LaunchError, match=r"missing\.hex"):
        Model(adds_k(tmp_path, "", LOADS.format('"missing.hex"')), engine=simulator)(x=1)


def test_an_image_may_be_shorter_than_its_memory_but_not_longer(tmp_path):
    design = adds_k(tmp_path, "", LOADS.format('"k.hex"'))
    (tmp_path / "k.hex").write_text("3")
    assert Model(design, engine="icarus")(x=[1]).y.tolist() == [4]
    (tmp_path / "k.hex").write_text("3 4 5")
    with pytest.raises(LaunchError, match="Too many words"):
        Model(design, engine="icarus")(x=[1])


def test_a_parameter_that_verilog_cannot_express_is_refused(tmp_path):
    @externmodule
    class Scale:
        gain: float = float("inf")
        x = Input(U8)

    with pytest.raises(DesignError, match="parameter gain is inf, which Verilog cannot express"):
        build(Scale(), out=tmp_path)


@pytest.mark.parametrize(
    "pins",
    [
        {"clock": "x"},
        {"tied": {"y": Bit.const(1)}},
        {"clock": "c", "reset": "r", "enable": "r"},
        {"parameters": lambda _: {"x": 1}},
    ],
)
def test_a_pin_that_is_named_twice_is_refused(pins, tmp_path):
    @externmodule(**pins)
    class Twice:
        x, y = Input(Bit), Output(Bit)

    with pytest.raises(DesignError, match=r"Twice has 2 ports, pins or parameters named [xyr]"):
        build(Twice(), out=tmp_path)


def two_shapes(**options):
    @externmodule(name="invert", latency=1, clock="ck", enable="ce", **options)
    class Invert:
        width: int
        x, y = Input(lambda p: UInt(p.width)), Output(lambda p: UInt(p.width))

        @reference
        def model(self):
            self.y.drive(~self.x)

    @module
    class Both:
        a, b, y, z = Input(U8), Input(UInt(16)), Output(U8), Output(UInt(16))

        @reference
        def definition(self):
            self.y.drive(instance(Invert(width=8), x=self.a).y)
            self.z.drive(instance(Invert(width=16), x=self.b).y)

    return Both()


@pytest.mark.parametrize("has_verilog", [True, False])
def test_one_extern_in_two_shapes(has_verilog, tmp_path):
    (tmp_path / "both.v").write_text(
        "module invert #(parameter width = 1) (input ck, ce, input [width-1:0] x,"
        " output reg [width-1:0] y); always @(posedge ck) if (ce) y <= ~x; endmodule"
    )
    design = two_shapes(verilog=[tmp_path / "both.v"] * has_verilog)
    out = Model(design, engine="icarus")(a=[1, 2], b=[0x1234, 5])
    assert (out.y.tolist(), out.z.tolist()) == ([254, 253], [0xEDCB, 0xFFFA])
    build(design, out=tmp_path / "out")
    manifest = json.loads((tmp_path / "out/manifest.json").read_text())
    how = "verilog" if has_verilog else "model"
    assert [(e["parameters"], e["simulated_by"]) for e in manifest["externs"]] == [
        ({"width": 8}, how),
        ({"width": 16}, how),
    ]
    listed = (tmp_path / "out/Both.f").read_text().split()
    assert listed == ["both_1.v"] * has_verilog + ["Both.sv"]
    assert has_verilog or "sim/invert.sv" in (tmp_path / "out/Both_sim.f").read_text()


def test_two_models_for_the_same_parameters_build_but_cannot_be_simulated(tmp_path):
    design = two_shapes(parameters=lambda _: {})
    assert build(design, out=tmp_path).top == "Both"
    with pytest.raises(DesignError, match="invert has two models for one set of parameters"):
        Model(design, engine="icarus")


def test_an_extern_with_only_ports_builds_but_cannot_be_simulated(tmp_path):
    @externmodule
    class Pll:
        x, y = Input(Bit), Output(Bit)

    assert "Pll u_pll (" in build(Pll(), out=tmp_path).files[0].read_text()
    with pytest.raises(DesignError, match="Pll has neither Verilog nor a model"):
        Model(Pll(), engine="icarus")


@externmodule(
    clock="clk", reset_n="rst_n", parameters=lambda _: {}, tied=lambda p: {"step": U8.const(p.step)}
)
class Counter:
    step: int
    y = Output(U8)

    @reference
    def model(self):
        count = Reg(U8, init=3)
        count.drive((count + self.step).wrap(U8))
        self.y.drive(count)


@externmodule
class Positive:
    x, y = Input(U8), Output(U8)

    @reference
    def model(self):
        require(self.x != 0, "x is zero")
        self.y.drive(self.x)


@module
class Blocks:
    x, y, z, w = Input(U8), Output(U8), Output(U8), Output(U8)

    @reference
    def definition(self):
        self.y.drive(instance(Counter(step=1)).y)
        self.z.drive(instance(Counter(step=10)).y)
        self.w.drive(instance(Positive(), x=stage(self.x)).y)


@pytest.mark.parametrize("simulator", ["verilator", "icarus"])
def test_stand_ins_keep_state_tied_pins_and_requirements(simulator):
    model = Model(Blocks(), engine=simulator)
    out = model(x=[1, 2, 0, 4, 5], rst=[0, 0, 1, 0, 0])
    assert (out.y.tolist(), out.z.tolist()) == ([3, 4, 5, 3, 4], [3, 13, 23, 3, 13])
    with pytest.raises(LaunchError, match="lane 0, cycle 2: x is zero"):
        model(x=[1, 2, 0, 4])


spread = ExternalFunction(
    "spread",
    [Array(SInt(5), 3), UInt(40), FP32, Out(Array(SInt(12), 2)), Out(FP32)],
    SInt(64),
    source="""
    #include <stdint.h>
    int64_t spread(const int8_t *v, uint64_t k, float f, int16_t *ends, float *half) {
        ends[0] = v[0] * 100; ends[1] = v[2]; *half = f / 2;
        return v[1] * (int64_t)k;
    }""",
)


@module
class Calls:
    v, k, f = Input(Array(SInt(5), 3)), Input(UInt(40)), Input(FP32)
    y, ends, half = Output(SInt(64)), Output(Array(SInt(12), 2)), Output(FP32)

    @reference
    def definition(self):
        results = spread(self.v, self.k, self.f)
        for port, result in zip((self.y, self.ends, self.half), results, strict=True):
            port.drive(result)


def test_verilator_calls_c_through_dpi():
    inputs = {"v": [[-16, -3, 15], [1, 2, -1]], "k": [2**39, 5], "f": np.float32([3, -1])}
    out = Model(Calls(), engine="verilator")(**inputs)
    assert out.y.tolist() == [-3 * 2**39, 10]
    assert (out.ends.tolist(), out.half.tolist()) == ([[-1600, 15], [100, -1]], [1.5, -0.5])


def test_icarus_refuses_a_call():
    with pytest.raises(DesignError, match=r"Icarus has no DPI, so it cannot call .* spread"):
        Model(Calls(), engine="icarus")


def test_a_call_that_would_reach_synthesis_is_an_error_at_its_line(tmp_path):
    with pytest.raises(DesignError, match="spread, which would reach synthesis") as error:
        build(Calls(), out=tmp_path)
    assert error.value.where.text == "results = spread(self.v, self.k, self.f)"
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("start", ["(* keep *) module", "module automatic"])
def test_a_generated_module_gives_way_to_one_in_an_externs_file(start, tmp_path):
    (tmp_path / "outer.sv").write_text(
        f"{start} Top(output [3:0] y); assign y = 9; endmodule\n"
        "module Outer(output [3:0] y); Top inner(y); endmodule\n"
    )

    @externmodule(verilog=tmp_path / "outer.sv")
    class Outer:
        y = Output(UInt(4))

    @module
    class Top:
        y = Output(UInt(5))

        @reference
        def definition(self):
            self.y.drive(instance(Outer()).y + 1)

    assert Model(Top(), target="generic", engine="icarus")(1).y.tolist() == [10]
