"""Externs from end to end: the black box, the model and the stand-in."""

import numpy as np
import pytest

from designs.median import Median, median
from hwgen import (
    Array,
    Bit,
    HwgenError,
    Input,
    Memory,
    Model,
    Output,
    Reg,
    SInt,
    UInt,
    build,
    externmodule,
    instance,
    module,
    reference,
)
from tests.foreign.declarations import cubin_calling

U8 = UInt(8)
TEXT = 'a "quote", a \\ and */'


def test_the_median_design_agrees_with_numpy_and_links_for_a_gpu():
    window = np.random.default_rng(0).integers(-(2**15), 2**15, (200, 16))
    window[:2] = [[-(2**15)] * 8 + [2**15 - 1] * 8, [7] * 16]
    ordered = np.sort(window)
    runs = [(None, "python"), (None, "cpu"), (None, "verilator"), ("generic", "cpu")]
    for target, engine in runs:
        out = Model(Median(), target=target, engine=engine)(window=window)
        assert np.array_equal(out.y, ordered[:, 8]), engine
        assert np.array_equal(out.spread, ordered[:, 12] - ordered[:, 4]), engine
    assert cubin_calling(median._function).startswith(b"\x7fELF")


def test_verilog_sees_parameters_of_every_kind_and_each_pin(tmp_path):
    (tmp_path / "probe.sv").write_text(r"""
        module probe #(parameter A = 0, B = 0, C = 0, FLAG = 0,
                       parameter real R = 0, parameter S = "")
          (input ck, input rn, input ce, input [2:0] mode, input x, output reg [8:0] seen);
          initial seen = 0;
          always @(posedge ck) seen <= {x, rn & ce, mode == 5, S == "a \"quote\", a \\ and */",
            R == 0.1, FLAG == 1, C == -64'sd5000000000, B == 64'sd2684354559, A == -1 && A < 0};
        endmodule
    """)
    pins = {"clock": "ck", "reset_n": "rn", "enable": "ce", "tied": {"mode": UInt(3).const(5)}}

    @externmodule("probe", verilog=tmp_path / "probe.sv", latency=1, **pins)
    class Probe:
        A: int = -1
        B: int = 2684354559
        C: int = -5000000000
        FLAG: bool = True
        R: float = 0.1
        S: str = TEXT

        x = Input(Bit)
        seen = Output(UInt(9))

    assert Model(Probe(), engine="icarus")(x=[0, 1]).seen.tolist() == [0x0FF, 0x1FF]
    assert "2684354559" in build(Probe(), out=tmp_path / "out").mlir


@externmodule("accumulator", latency=lambda p: p.WIDTH // 8, clock="ck", reset_n="rn")
class Accumulator:
    WIDTH: int

    x = Input(lambda p: SInt(p.WIDTH))
    y = Output(lambda p: SInt(p.WIDTH))

    @reference
    def model(self):
        total = Reg(self.y.type, init=3)
        total.drive((total + self.x).wrap(total.type))
        self.y.drive(total)


@externmodule(latency=1, clock="clk")
class Previous:
    """What was last written to an address."""

    address = Input(UInt(2))
    data = Input(U8)
    y = Output(U8)

    @reference
    def model(self):
        words = Memory(U8, 4)
        words.write(self.address, self.data)
        self.y.drive(words[self.address])


@module
class TwoShapes:
    x = Input(SInt(8))
    sums = Output(Array(SInt(16), 2))
    earlier = Output(U8)

    @reference
    def definition(self):
        narrow = instance(Accumulator(WIDTH=8), x=self.x).y
        self.sums.drive([narrow, instance(Accumulator(WIDTH=16), x=narrow).y])
        self.earlier.drive(instance(Previous(), address=self.x[:2], data=self.x[:8]).y)


def test_models_with_state_and_latency_stand_in_for_two_shapes(engine):
    x = np.random.default_rng(0).integers(-128, 128, 40)
    narrow = (3 + np.cumsum(x) - x).astype(np.int8)
    words, earlier = [0] * 4, []
    for value in x:
        earlier.append(words[value % 4])
        words[value % 4] = value % 256
    model = Model(TwoShapes(), target="generic", engine=engine)
    out = model(x=x)
    assert model.latency == 3
    assert np.array_equal(out.sums, np.c_[narrow, 3 + np.cumsum(narrow) - narrow])
    assert out.earlier.tolist() == earlier


def test_a_stand_in_stays_out_of_the_synthesis_files(tmp_path):
    built = build(TwoShapes(), out=tmp_path)
    assert [file.name for file in built.files] == ["TwoShapes.sv"]
    assert (built.directory / "TwoShapes.f").read_text().split() == ["TwoShapes.sv"]


@externmodule(latency=2, clock="clk")
class Sealed:
    x = Input(U8)
    y = Output(U8)


@module
class AroundSealed:
    x = Input(U8)
    y = Output(UInt(9))

    @reference
    def definition(self):
        self.y.drive(instance(Sealed(), x=self.x).y + self.x)


def test_an_extern_with_only_ports_builds_but_does_not_run(tmp_path):
    assert build(AroundSealed(), out=tmp_path).latency == 2
    for engine in ("python", "icarus"):
        with pytest.raises(HwgenError, match="Sealed has n"):
            Model(AroundSealed(), engine=engine)(x=[1])


@pytest.mark.parametrize(
    ("latency", "factor", "status", "phrase"),
    [(2, 3, 0, "Verilog"), (1, 3, 1, "latency=2"), (3, 3, 1, "latency=2"), (2, 5, 1, "expected")],
)
def test_hwgen_test_checks_an_externs_verilog(cli, tmp_path, latency, factor, status, phrase):
    (tmp_path / "triple.v").write_text("""
        module Triple(input clk, input [7:0] x, output reg [7:0] y = 0);
          reg [7:0] held = 0;
          always @(posedge clk) {y, held} <= {held, 8'd3 * x};
        endmodule
    """)
    (tmp_path / "triple.py").write_text(f"""
from hwgen import ExternalFunction, Input, Output, UInt, externmodule, reference
source = "char f(char x) {{ return {factor} * x; }}"
times = ExternalFunction("f", [UInt(8)], UInt(8), source=source)

@externmodule(verilog="triple.v", latency={latency}, clock="clk")
class Triple:
    x = Input(UInt(8))
    y = Output(UInt(8))

    @reference
    def model(self):
        self.y.drive(times(self.x))
""")
    code, printed = cli("test", f"{tmp_path}/triple.py", "--simulator", "icarus", "--vectors", 100)
    assert (code, phrase in printed) == (status, True), printed
