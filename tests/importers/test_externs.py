"""An extern with Verilog and no reference runs from that Verilog."""

import pytest

from designs.poly import Poly
from hwgen import (
    Array,
    DesignError,
    ExternalFunction,
    HwgenError,
    Input,
    Mismatch,
    Model,
    Output,
    SInt,
    UInt,
    build,
    check,
    delay,
    externmodule,
    implementation,
    instance,
    module,
    reference,
    streamed,
)
from hwgen.tools import programs

U8 = UInt(8)
DOT = """
    module dot #(parameter K = 1) (input ck, rst_n, ce, input [1:0] mode, input [15:0] x,
                                   output reg signed [11:0] y);
      reg signed [11:0] first;
      always @(posedge ck)
        if (!rst_n) {first, y} <= 0;
        else if (ce) begin first <= K * $signed(x[7:0]) - $signed(x[15:8]); y <= first + mode; end
    endmodule
    """


def dot(write, latency=2, text=DOT, clock="ck", width=12):
    pins = {"clock": clock, "reset_n": "rst_n", "enable": "ce", "tied": {"mode": UInt(2).const(2)}}

    @externmodule("dot", verilog=write("dot.v", text), latency=latency, **pins)
    class Dot:
        K: int = 3

        x = Input(Array(SInt(8), 2))
        y = Output(SInt(width))

    return Dot()


def user_of(block):
    @module
    class User:
        x = Input(Array(SInt(8), 2))
        y = Output(SInt(13))

        @reference
        def definition(self):
            self.y.drive(3 * self.x[0] + 2)

        @implementation
        def with_block(self):
            self.y.drive(instance(block, x=self.x).y + self.x[1])

    return User()


@pytest.mark.parametrize(
    "options", [{}, {"target": "generic"}, {"target": "generic", "engine": "icarus"}], ids=str
)
def test_a_row_answers_its_row_whatever_the_latency(write, options):
    model = Model(dot(write), **{"engine": "python", **options})
    assert model.latency == 2 * bool(options)
    assert model(x=[[1, 2], [-5, 7], [100, -100]]).y.tolist() == [3, -20, 402]


@pytest.mark.slow
def test_it_can_be_checked_proved_and_streamed(write):
    design = user_of(dot(write))
    assert check(design, exhaustive=True, prove=True).vectors == 1 << 16
    assert check(streamed(design), vectors=500).implementations


def test_delays_placed_by_hand_around_it_run_on_between_transfers(write):
    text = "module Next(input [7:0] x, output [7:0] y); assign y = x + 1; endmodule"

    @externmodule(verilog=write("next.v", text))
    class Next:
        x = Input(U8)
        y = Output(U8)

    @module
    class Late:
        x = Input(U8)
        y = Output(U8)

        @reference
        def definition(self):
            self.y.drive(U8.wrap(self.x + 1))

        @implementation(latency=2)
        def manual(self):
            self.y.drive(delay(instance(Next(), x=self.x).y, 2))

    model = Model(streamed(Late()), target="generic", engine="python")
    data = [10, 0, 0, 20, 30] + [0] * 10
    out = model(s_axis_tdata=data, s_axis_tvalid=[int(x > 0) for x in data], m_axis_tready=1)
    assert out.m_axis_tdata[out.m_axis_tvalid == 1].tolist() == [11, 21, 31]


@pytest.mark.parametrize("options", [{}, {"target": "generic"}, {"engine": "icarus"}], ids=str)
def test_state_and_latency_together(write, options):
    file = write(
        "tally.v",
        """
        module Tally(input clk, input [1:0] x, output reg [7:0] y = 0);
          reg [7:0] counts[0:3];
          reg [1:0] held = 0;
          reg live = 0;
          initial for (int i = 0; i < 4; i++) counts[i] = 0;
          reg [1:0] older = 0;
          always @(posedge clk) begin
            {live, held, older} <= {1'b1, x, held};
            if (live) counts[held] <= counts[held] + 1;
            y <= counts[older];
          end
        endmodule
        """,
    )

    @externmodule(verilog=file, latency=2, clock="clk")
    class Tally:
        x = Input(UInt(2))
        y = Output(U8)

    xs = [1, 1, 2, 1, 0, 2, 2]
    out = Model(Tally(), **{"engine": "python", **options})(x=xs)
    assert out.y.tolist() == [0] + [xs[: i + 1].count(x) for i, x in enumerate(xs[:-1])]


def test_a_build_does_not_read_the_verilog(write, tmp_path, monkeypatch):
    design = user_of(dot(write, text=DOT.replace("reg signed [11:0] first", "reg +")))
    with pytest.raises(DesignError, match=r"dot.v:3: syntax error(?s:.*)has no @reference"):
        Model(design, target="generic")
    monkeypatch.setattr(programs, "find", None)
    assert "dot.v" in [file.name for file in build(design, out=tmp_path / "out").files]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"latency": 3}, "latency of 3, but in its Verilog x reaches an output sooner"),
        ({"width": 11}, "dot.y is declared with 11 bits, but has 12"),
        ({"clock": None, "latency": 0}, 'has no clock(?s:.*)clock="ck"'),
    ],
)
def test_a_declaration_that_its_verilog_contradicts(write, options, message):
    with pytest.raises(HwgenError, match=message):
        Model(dot(write, **options))


@pytest.mark.parametrize("option", ["parameters", "tied"])
@pytest.mark.parametrize("given", [["K"], lambda design: None, lambda design: {1: U8.const(2)}])
def test_parameters_and_tied_pins_go_by_name(option, given):
    @externmodule(**{option: given})
    class Block:
        y = Output(U8)

    with pytest.raises(DesignError, match=f"{option} of Block must map names to values"):
        Model(Block())


def test_a_proof_goes_through_the_verilog_of_a_block_whose_model_is_c():
    assert check(Poly(), vectors=1000, prove=True).proofs["hard_blocks"] is None


def test_such_a_proof_finds_a_fault_in_the_verilog(write):
    same = ExternalFunction(
        "same", [U8], U8, source="unsigned char same(unsigned char x) {return x;}"
    )
    text = "module Same(input [7:0] x, output [7:0] y); assign y = x ^ (x == 77); endmodule"

    @externmodule(verilog=write("same.v", text))
    class Same:
        x = Input(U8)
        y = Output(U8)

        @reference
        def model(self):
            self.y.drive(same(self.x))

    @module
    class Copy:
        x = Input(U8)
        y = Output(U8)

        @reference
        def definition(self):
            self.y.drive(self.x)

        @implementation
        def with_block(self):
            self.y.drive(instance(Same(), x=self.x).y)

    with pytest.raises(Mismatch) as raised:
        check(Copy(), vectors=100, prove=True)
    assert raised.value.inputs["x"] == 77
