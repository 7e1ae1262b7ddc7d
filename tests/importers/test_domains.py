"""Imports with several clocks, falling edges, asynchronous resets and bundles."""

import pickle

import numpy as np
import pycde
import pytest
from pycde import types

from hwgen import (
    Bit,
    Bundle,
    DesignError,
    Domain,
    Input,
    InputError,
    Mismatch,
    Model,
    Output,
    SInt,
    Stream,
    UInt,
    build,
    check,
    delay,
    externmodule,
    flipped,
    from_pycde,
    from_verilog,
    instance,
    module,
    reference,
    to_pycde,
)
from hwgen.importers import FIND
from hwgen.lang.modules import declaration
from hwgen.lang.ports import declared_ports
from hwgen.lib import Fifo
from tests.verilog.clocked import Bridge

ROWS = 300
TWO = """
module two(input a_clk, a_rst, b_clk, b_rst_n, input [3:0] x, input [1:0] at,
           output reg [3:0] total = 0, output reg [3:0] count = 0, output reg [3:0] late = 0,
           output reg [3:0] fell = 0, output [3:0] word);
  reg [3:0] words [0:3];
  reg kick = 0;
  initial for (int i = 0; i < 4; i++) words[i] = 0;
  always @(posedge a_clk) begin
    total <= a_rst ? 0 : total + x;
    words[x[1:0]] <= total;
    kick <= x == 7;
  end
  always @(posedge b_clk or negedge b_rst_n)
    if (!b_rst_n) count <= 9; else count <= count + at;
  always @(posedge b_clk or posedge kick) if (kick) late <= 5; else late <= late + 1;
  always @(negedge a_clk) fell <= total;
  assign word = words[at];
endmodule
"""


def rows(seed, **limits):
    random = np.random.default_rng(seed)
    return {
        name: (random.random(ROWS) < n if n < 1 else random.integers(0, n, ROWS)).astype(int)
        for name, n in limits.items()
    }


def expected_of_two(given):
    shown, total, count, late, fell, kick, words = [], 0, 0, 0, 0, 0, [0] * 4
    for t in range(ROWS):
        row = {name: int(values[t]) for name, values in given.items()}
        count, late = count if row["b_rst_n"] else 9, 5 if kick else late
        shown.append((total, count, late, fell, words[row["at"]]))
        if row["b_clk"]:
            count = (count + row["at"]) % 16 if row["b_rst_n"] else 9
            late = 5 if kick else (late + 1) % 16
        if row["a_clk_falling"]:
            fell = total
        if row["a_clk"]:
            words[row["x"] % 4], kick = total, row["x"] == 7
            total = 0 if row["a_rst"] else (total + row["x"]) % 16
    return shown


def outputs(out, *names):
    return list(zip(*(out[name].tolist() for name in names)))


@pytest.mark.parametrize("engine", ["python", "cpu", "icarus"])
def test_each_clock_and_edge_is_a_domain(write, engine):
    design = from_verilog(write("two.sv", TWO), top="two")
    homes = {port.name: port.domain for port in declared_ports(design)}
    assert [[name for name in homes if homes[name] == n] for n in range(3)] == [
        ["a_rst", "x", "total"],
        ["fell"],
        ["b_rst_n", "at", "count", "late", "word"],
    ]
    given = rows(0, x=16, at=4, a_rst=0.05, b_rst_n=0.9, b_clk=0.3)
    given |= {"a_clk": np.arange(ROWS) % 2 == 0, "a_clk_falling": np.arange(ROWS) % 2}
    given["b_clk"] &= ~given["a_clk"]  # Verilog would race between that edge and kick's
    out = Model(design, engine=engine)(**given)
    assert outputs(out, "total", "count", "late", "fell", "word") == expected_of_two(given)
    assert pickle.loads(pickle.dumps(design)) == design


def test_each_reset_goes_to_the_domain_that_it_reaches(write, tmp_path):
    design = from_verilog(write("two.sv", TWO), top="two", reset="a_rst", reset_n=["b_rst_n"])
    edges = {"a_clk": [1, 0, 1, 0, 1], "a_clk_falling": [0, 1, 0, 1, 0], "b_clk": 1}
    resets = {"a_clk_rst": [0, 0, 1, 0, 0], "b_clk_rst": [0, 0, 0, 0, 1]}
    out = Model(design, engine="python")(x=1, at=1, **edges, **resets)
    assert outputs(out, "total", "count") == [(0, 9), (1, 10), (1, 11), (0, 12), (0, 9)]
    domains = build(design, out=tmp_path / "out").manifest["domains"]
    assert [(d["clock"], d["reset"]) for d in domains[::2]] == [
        ("a_clk", "a_rst"),
        ("b_clk", "b_rst_n"),
    ]
    with pytest.raises(InputError, match="both a_rst and x0 reach the state of one domain"):
        text = TWO.replace("a_rst,", "a_rst, x0,").replace("a_rst ?", "a_rst | x0 ?")
        from_verilog(write("more.sv", text), top="two", reset=["a_rst", "x0"])


@pytest.mark.parametrize("engine", ["python", "icarus"])
def test_one_falling_edge(write, engine):
    text = "module m(input c, x, output reg y = 0); always @(negedge c) y <= x; endmodule"
    design = from_verilog(write("m.v", text), top="m")
    assert Model(design, engine=engine)(x=[1, 0, 1]).y.tolist() == [0, 1, 0]

    @module
    class Rising:
        x, y = Input(Bit), Output(Bit)

        @reference
        def body(self):
            self.y.drive(instance(design, x=self.x).y)

    with pytest.raises(DesignError, match="works on the falling edge"):
        Model(Rising(), engine=engine)


COUNTER = """
module counter(input a, b, output reg [2:0] seen = 0);
  reg [2:0] count = 0, code = 0;
  wire [2:0] next = count + 1;
  always @(posedge a) begin count <= next; code <= CODE; end
  always @(posedge b) begin
    seen <= code;
    assert(seen != 3);
  end
endmodule
"""


@pytest.mark.slow
def test_check_lets_the_bits_of_an_imported_crossing_arrive_late(write):
    def counter(code):
        rtl = from_verilog(write("counter.sv", COUNTER.replace("CODE", code)), top="counter")

        @module
        class Top:
            first, second = Domain(), Domain()
            seen = Output(UInt(3), domain=second)

            @reference
            def body(self):
                self.seen.drive(instance(rtl, a=self.first, b=self.second).seen)

        return Top()

    check(counter("next[0] ? 1 << next[1] : 0"), vectors=2000, engine="python")
    with pytest.raises(Mismatch, match="assert"):
        check(counter("1 << next[0]"), vectors=2000, engine="python")


def test_an_output_of_two_clocks_needs_a_declaration(write):
    text = """module m(input a, b, output y); reg p = 0, q = 0;
    always @(posedge a) p <= !p; always @(posedge b) q <= !q; assign y = p ^ q; endmodule"""
    file = write("m.v", text)
    with pytest.raises(DesignError, match="the output y of m meets registers of both a and b"):
        from_verilog(file, top="m")

    named = from_verilog(write("n.v", text.replace(" y", " b_y")), top="m")
    assert [port.domain for port in declared_ports(named)] == [1]

    @externmodule("m", verilog=file)
    class Declared:
        first, second = Domain(clock="b"), Domain(clock="a")
        y = Output(Bit, domain=second)

    out = Model(Declared(), engine="python")(first=[1, 0, 1, 0], second=[0, 1, 1, 0])
    assert out.y.tolist() == [0, 1, 0, 0]

    @externmodule("m", verilog=file, clock="a")
    class Undeclared:
        y = Output(Bit)

    with pytest.raises(DesignError, match=r"q changes on the rising edge \(posedge\) of b, and no"):
        Model(Undeclared(), engine="python")


@pytest.mark.slow
@pytest.mark.parametrize("channels", [False, True])
def test_domains_and_streams_go_to_pycde_and_come_back(channels):
    cls = to_pycde(Bridge(), channels=channels)
    inputs = {port.name: port for port in cls.inputs()}
    kinds = [type(inputs[pin]) for pin in ("s_aclk", "s_aresetn", "aclk", "arst")]
    assert kinds == [pycde.Clock, pycde.Input, pycde.Clock, pycde.Reset]
    assert ("s_axis" in inputs) == channels
    design = from_pycde(cls)
    assert [port[:3] + port[4:] for port in declared_ports(design)] == [
        port[:3] + port[4:] for port in declared_ports(Bridge())
    ]
    given = rows(1, enable=2, s_axis_tdata=2000, s_axis_tvalid=2, m_axis_tready=2, level=8)
    given |= rows(2, bus=0.6, core=0.6, bus_rst=0.01, core_rst=0.01)
    for name in ("enable", "bus", "core"):  # so that a late start would show
        given[name][:6] = 1
    original, back = (Model(one, engine="python")(**given) for one in (Bridge(), design))
    assert original.m_axis_tvalid.sum() > 20
    assert {n: back[n].tolist() for n in back} == {n: original[n].tolist() for n in original}


@pytest.mark.slow
def test_what_came_back_builds_with_its_crossings(tmp_path):
    design = from_pycde(to_pycde(Bridge()))
    assert len(build(design, out=tmp_path).manifest["crossings"]) >= 9
    given = rows(3, enable=2, s_axis_tdata=2000, s_axis_tvalid=2, m_axis_tready=2, level=8)
    given |= rows(4, bus=0.6, core=0.6, core_rst=0.01)
    original, back = Model(Bridge(), engine="python"), Model(design, engine="icarus")
    names = "m_axis_tvalid", "m_axis_tdata", "seen", "word"
    assert outputs(back(**given), *names) == outputs(original(**given), *names)


Lookup = Bundle(address=UInt(2), word=flipped(UInt(4)))


def test_a_bundle_comes_back_and_connects_whole():
    @module
    class Squares:
        bus = Input(Lookup)

        @reference
        def body(self):
            self.bus.word.drive(delay(self.bus.address**2, init=7))

    @module
    class Top:
        bus = Input(Lookup)

        @reference
        def body(self):
            instance(from_pycde(to_pycde(Squares())), bus=self.bus)

    out = Model(Top(), engine="python")(bus_address=[2, 3, 1, 0], rst=[0, 0, 1, 0])
    assert out.bus_word.tolist() == [7, 4, 9, 7]


class Clocks(pycde.Module):
    slow, fast = pycde.Clock(), pycde.Clock()
    x, y = pycde.Input(types.UInt(4)), pycde.Output(types.UInt(4))

    @pycde.generator
    def body(self):
        self.y = self.x.reg(clk=self.slow).reg(clk=self.fast)


def test_pycdes_clocks_are_domains_with_their_own_names_or_a_designs():
    @externmodule
    class Shape:
        core, bus = Domain(clock="fast"), Domain(clock="slow")
        x, y = Input(UInt(4), domain=bus), Output(UInt(4))

    edges = [1, 0, 0, 1, 0, 0], [0, 0, 1, 1, 1, 0]
    for names, like in (("slow", "fast"), None), (("bus", "core"), Shape()):
        model = Model(from_pycde(Clocks, like=like), engine="python")
        assert model(x=[1, 2, 3, 4, 5, 6], **dict(zip(names, edges))).y.tolist() == [
            0,
            0,
            0,
            1,
            1,
            4,
        ]
    with pytest.raises(InputError, match="already name the clocks"):
        from_pycde(Clocks, like=Shape(), reset="x")
    with pytest.raises(DesignError, match="several clocks, but Fifo declares no domains"):
        from_pycde(Clocks, like=Fifo(type=Bit))


def test_esi_bundles_and_channels():
    ask = types.BundledChannel("ask", types.ChannelDirection.TO, types.UInt(8))
    answer = types.BundledChannel("answer", types.ChannelDirection.FROM, types.SInt(4))
    call, channel = types.Bundle([ask, answer]), types.Channel(types.UInt(3))

    class Through(pycde.Module):
        a, b = pycde.Input(call), pycde.Output(call)
        x, y = pycde.Input(channel), pycde.Output(channel)

        @pycde.generator
        def body(self):
            self.b, self.y = self.a, self.x

    bundle = Bundle(ask=Stream(UInt(8)), answer=flipped(Stream(SInt(4))))
    plain = {port.name: port.type for port in declared_ports(from_pycde(Through))}
    assert (plain["a"], plain["b"], plain["x"], plain["x_valid"]) == (bundle, bundle, UInt(3), Bit)
    model = Model(from_pycde(Through, streams=True), engine="python")
    out = model.transfers(stall=0.3, a_ask=[1, 200], b_answer=[-3], x=[5, 6, 7])
    assert [out[name].tolist() for name in ("b_ask", "a_answer", "y")] == [
        [1, 200],
        [-3],
        [5, 6, 7],
    ]


def test_both_edges_of_a_gated_clock(write):
    text = """module m(input clk, en, output reg [7:0] rises = 0, falls = 0);
      reg held; wire gated = clk & held;
      always @* if (!clk) held = en;
      always @(posedge gated) rises <= rises + 1;
      always @(negedge gated) falls <= falls + 1;
    endmodule"""
    en, rising = rows(5, en=2)["en"], np.arange(ROWS) % 2 == 0
    model = Model(from_verilog(write("m.v", text), top="m"), engine="python")
    out = model(en=en, clk=rising, clk_falling=~rising)
    pulses = np.cumsum(en * rising).tolist()
    assert (out.rises.tolist(), out.falls.tolist()) == ([0, *pulses[:-1]], [0, 0, *pulses[:-2]])


def test_resets_and_outputs_go_by_their_edges_and_their_names(write):
    file = write(
        "m.sv",
        """
        module m(input clk_src_i, clk_dst_i, arst_n, brst, output logic p, q, output dst_we_o);
          always_ff @(posedge clk_src_i or negedge arst_n) if (!arst_n) p <= 0; else p <= 1;
          always_ff @(posedge clk_dst_i or posedge brst) if (brst) q <= 0; else q <= 1;
          assign dst_we_o = p & q;
        endmodule""",
    )
    with pytest.warns(UserWarning, match="runs start after") as said:
        netlist = declaration(from_verilog(file, top="m", reset=FIND)).netlist
    assert [str(one.message).split()[3:7:3] for one in said] == [
        ["arst_n", "low"],
        ["brst", "high"],
    ]
    assert netlist.domains[netlist.outputs[-1].domain].clock == "clk_dst_i"


@pytest.mark.parametrize("first", [0, 1])
def test_the_latch_of_an_or_gate_starts_with_its_initial_value(write, first):
    text = f"""module m(input clk, off, output reg [3:0] n = 0);
      reg held = {first}; always_latch if (clk) held = off;
      wire gated = clk | held; always @(posedge gated) n <= n + 1;
    endmodule"""
    model = Model(from_verilog(write("m.sv", text), top="m"), engine="python")
    assert model(off=[1] * 4).n[-1] == 1 - first
