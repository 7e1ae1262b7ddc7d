"""A reset in mid-run, with rows inside a block whose results go to a memory."""

import pytest

from hwgen import (
    Bit,
    Input,
    Memory,
    Mismatch,
    Model,
    Output,
    UInt,
    check,
    delay,
    externmodule,
    implementation,
    instance,
    module,
    reference,
    rewritten,
    rule,
    use,
    when,
)
from hwgen.compiler import compile_design
from hwgen.testing.simulation import simulate
from hwgen.verilog.power_up import reset_cycles

U4 = UInt(4)
VERILOG = """
module Not(input clk, input rst, input [3:0] a, output reg [3:0] y);
  reg [3:0] p;
  always @(posedge clk) if (rst) begin p <= 0; y <= 0; end else begin p <= ~a; y <= p; end
endmodule
"""
ROWS = {"a": [1, 2, 3, 4, 0, 0, 0, 0], "write": [1] * 4 + [0] * 4, "rst": [0] * 4 + [1, 0, 0, 0]}


def block(folder, model=lambda a: ~a, latency=2, verilog=True):
    (folder / "not.v").write_text(VERILOG)
    members = {"a": Input(U4), "y": Output(U4)}
    if model:
        members["model"] = reference(lambda self: self.y.drive(model(self.a)))
    files = {"verilog": folder / "not.v"} if verilog else {}
    return externmodule(latency=latency, clock="clk", reset="rst", **files)(
        type("Not", (), members)
    )()


def keeper(function):
    @module
    class Keep:
        a = Input(U4)
        write = Input(Bit)
        y = Output(U4)

        @reference
        def definition(self):
            memory, value = Memory(U4, 2), function(self.a)
            with when(self.write):
                memory.write(0, value)
            self.y.drive(memory[0])

        @implementation
        def same(self):
            self.definition()

    return Keep()


def placing(inner):
    return keeper(lambda a: instance(inner, a=a).y)


@pytest.mark.slow
def test_a_block_with_no_state_loses_no_row(tmp_path):
    cell = block(tmp_path)
    top = rewritten(keeper(lambda a: a ^ 15), rule(lambda a: (a ^ 15, instance(cell, a=a).y)))
    for engine in ("python", "icarus"):
        model = Model(top, target="generic", engine=engine)
        assert model(**ROWS).y.tolist() == [0, 14, 13, 12, 11, 11, 11, 11]
    checked = check(use(placing(cell), "same"), vectors=20, engine="python")
    assert checked.externs == ("Not",)


@pytest.mark.slow
def test_it_is_still_reset_where_there_are_no_power_up_values(tmp_path):
    cell = block(tmp_path)

    @module
    class Alone:
        a = Input(U4)
        y = Output(U4)

        @reference
        def definition(self):
            self.y.drive(instance(cell, a=self.a).y)

    assert reset_cycles(compile_design(Alone(), "asic")) == 3
    assert simulate(Alone(), target="asic", simulator="icarus", engine="python", vectors=50).vectors


@module
class ByHand:
    a = Input(U4)
    y = Output(U4)

    @reference
    def definition(self):
        self.y.drive(~self.a)

    @implementation(latency=2)
    def delayed(self):
        self.y.drive(delay(~self.a, 2))


@pytest.mark.slow
@pytest.mark.parametrize(
    "inner",
    [
        lambda folder: block(folder, model=None),
        lambda folder: block(folder, model=lambda a: a ^ delay(a), verilog=False),
        lambda _: ByHand(),
    ],
    ids=["only Verilog", "state", "by hand"],
)
def test_check_fails_where_a_lost_row_matters(inner, tmp_path):
    with pytest.raises(Mismatch, match=r"discards the rows inside (Not|ByHand), so a memory"):
        check(placing(inner(tmp_path)), vectors=20, engine="python")


@pytest.mark.slow
def test_a_model_loses_the_rows_that_the_verilog_does(tmp_path):
    top = placing(block(tmp_path, model=None))
    for engine in ("python", "icarus"):
        assert Model(top, target="generic", engine=engine)(**ROWS).y.tolist()[-1] == 0


@pytest.mark.slow
def test_a_wrong_latency_is_named_with_the_rule_and_the_block(tmp_path):
    cell = block(tmp_path, latency=1)

    @rule
    def on_cell(a):
        return a ^ 15, instance(cell, a=a).y

    top = rewritten(keeper(lambda a: a ^ 15), on_cell)
    with pytest.raises(Mismatch, match=r"latency of 1, but .* needs latency=2"):
        check(top, vectors=50, engine="python")
    with pytest.raises(Mismatch, match="with the rule on_cell and Not, differs"):
        simulate(use(top, "reference"), simulator="icarus", engine="python", vectors=50)
