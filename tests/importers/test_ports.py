"""Ports that are structs, arrays, interfaces and buses, and parameters of every type."""

import pickle

import pytest

from hwgen import (
    Array,
    Bit,
    Bundle,
    DesignError,
    InputError,
    Model,
    SInt,
    Stream,
    Struct,
    UInt,
    build,
    flipped,
    from_verilog,
)
from hwgen.lang.ports import declared_ports
from hwgen.lib import AxiLite
from hwgen.tools import programs


def types(design):
    return {port.name: port.type for port in declared_ports(design)}


def lint(design, folder):
    built = build(design, out=folder / "out")
    command = [programs.find("verilator"), "--lint-only", "-Wno-lint", "-f", f"{built.top}.f"]
    programs.run(command, what="linting", cwd=built.directory)
    return built


def shipped(design, folder):
    """What a build ships, read again."""
    built = lint(design, folder)
    return Model(from_verilog(*built.files, top=built.top), engine="python")


SHAPES = """
package p;
  typedef struct packed { logic signed [3:0] n; logic [1:0][2:0] k; } word;
  typedef struct { logic [1:0] x; logic [2:0] z[2]; } loose;
  typedef enum logic [1:0] { A, B, C } mode;
endpackage
module m(input p::word w, input [3:0] up[1:2], down[1:0], input p::loose l, input p::mode e,
         output signed [7:0] y[2], output p::word v);
  assign y[0] = w.n, y[1] = up[1] + 2 * down[1] + l.z[1] + l.x * (e == p::C), v = '{w.k[1], l.z[0]};
endmodule
"""


def test_structs_and_arrays(write, tmp_path):
    file = write("m.sv", SHAPES)
    word = Struct(n=SInt(4), k=Array(UInt(3), 2))
    assert types(from_verilog(file, top="m"))["w"] == UInt(10)
    design = from_verilog(file, top="m", structs=True)
    assert types(design) == {
        "w": word,
        "up": Array(UInt(4), 2),
        "down": Array(UInt(4), 2),
        "l": Struct(x=UInt(2), z=Array(UInt(3), 2)),
        "e": UInt(2),
        "y": Array(SInt(8), 2),
        "v": word,
    }
    given = {"w": [{"n": -3, "k": [1, 5]}], "up": [[1, 9]], "down": [[7, 4]], "e": [2]}
    out = Model(design, engine="python")(**given, l=[{"x": 3, "z": [6, 2]}])
    assert (out.y.tolist(), out.v["n"].tolist(), out.v["k"].tolist()) == ([[-3, 14]], [5], [[6, 0]])
    flat = shipped(design, tmp_path)(w=[0b1101_101_001], up=0x91, down=0x47, l=0b11_010_110, e=2)
    assert (flat.y.tolist(), flat.v.tolist()) == ([14 << 8 | 253], [5 << 6 | 6])


BUS = """
interface bus #(W = 4) (input clk);
  logic [W-1:0] ask, answer; logic spare;
  modport server(input clk, ask, output answer);
endinterface
module m(PORT b);
  initial b.answer = 9;
  always_ff @(posedge b.clk) b.answer <= b.ask + 1;
endmodule
"""


@pytest.mark.parametrize("port", ["bus.server", "bus"])
def test_an_interface_is_a_bundle(write, tmp_path, port):
    design = from_verilog(write("m.sv", BUS.replace("PORT", port)), top="m")
    spare = {"spare": Bit} if port == "bus" else {}
    assert types(design) == {"b": Bundle(ask=UInt(4), **spare, answer=flipped(UInt(4)))}
    inputs = {"b_ask": [3, 15, 0], **{f"b_{name}": 0 for name in spare}}
    assert Model(design, engine="python")(**inputs).b_answer.tolist() == [9, 4, 0]
    assert shipped(design, tmp_path)(**inputs, rst=0).b_answer.tolist() == [9, 4, 0]


@pytest.mark.parametrize("bounds", ["1:2", "2:1"])
def test_an_array_of_interfaces_is_a_bundle_for_each(write, tmp_path, bounds):
    file = write(
        "m.sv",
        f"""
        interface bus(input [1:0] gain);
          logic [3:0] ask, answer; modport server(input gain, ask, output answer);
        endinterface
        module m(bus.server b[{bounds}]);
          for (genvar i = 1; i < 3; i++) assign b[i].answer = b[3 - i].ask * b[i].gain + i;
        endmodule""",
    )
    design = from_verilog(file, top="m")
    kind = Bundle(gain=UInt(2), ask=UInt(4), answer=flipped(UInt(4)))
    assert types(design) == {"b_1": kind, "b_2": kind}
    inputs = {"b_1_ask": [3], "b_2_ask": [5], "b_1_gain": [2], "b_2_gain": [1]}
    for out in Model(design, engine="python")(**inputs), shipped(design, tmp_path)(**inputs):
        assert (out.b_1_answer.tolist(), out.b_2_answer.tolist()) == ([11], [5])
    lint(design, tmp_path / "lint")


def test_streams_on_request_in_either_case(write):
    file = write(
        "m.v",
        """
        module m(input clk, input [15:0] s_tdata, input [1:0] s_tkeep, input s_tvalid, s_tlast,
                 output s_tready, output [15:0] M_TDATA, output M_TVALID, input M_TREADY);
          assign M_TDATA = s_tdata + s_tlast, M_TVALID = s_tvalid, s_tready = M_TREADY;
        endmodule
        """,
    )
    assert "M_TDATA" in types(from_verilog(file, top="m"))
    design = from_verilog(file, top="m", clock="clk", streams=True)
    assert types(design) == {"s": Stream(UInt(16), last=True, keep=True), "M": Stream(UInt(16))}
    for engine in "python", "icarus":
        out = Model(design, engine=engine).transfers(stall=0.4, s=[5, 6, 7])
        assert out.M.tolist() == [5, 6, 8]


@pytest.mark.parametrize("protection", [True, False])
def test_an_axi_bus_on_request(write, protection):
    pins = [
        f"{'output' if member.flipped else 'input'} [{member.type.width - 1}:0] s_{name}"
        for name, member in AxiLite(8).members
        if protection or "prot" not in name
    ]
    text = f"""module m({", ".join(pins)}, input [3:0] s_awqos);
      assign s_rvalid = s_arvalid, s_arready = s_rready, s_rdata = s_araddr * 3, s_rresp = 0;
      assign {{s_awready, s_wready, s_bvalid, s_bresp}} = 0;
    endmodule"""
    design = from_verilog(write("m.v", text), top="m", streams=True)
    found = types(pickle.loads(pickle.dumps(design)))
    assert [*found] == ["s", "s_awqos"]
    assert (found["s"] == AxiLite(8), [*found["s"].channels]) == (protection, [*AxiLite.channels])


PARAMETERS = """
package p; typedef enum logic [1:0] { A, B = 3 } mode;
  typedef struct packed { logic [3:0] hi, lo; } pair;
  typedef struct packed { mode e; mode [1:0] row; } set; endpackage
module m #(parameter p::mode E = p::A, parameter int L[2] = '{0, 0}, parameter p::pair S = 0,
           parameter type T = logic, parameter real R = 0, parameter string N = "",
           parameter p::set C = 0, parameter U = 0,
           parameter [99:0] W = 0) (output signed [127:0] y);
  assign y = VALUE;
endmodule
"""


@pytest.mark.parametrize(
    ("name", "value", "shown", "expected"),
    [
        ("E", "B", "E", 3),
        ("E", 3, "E", 3),
        ("L", [4, -5], "L[1] * L[0]", -20),
        ("S", {"lo": 1, "hi": 2}, "S", 0x21),
        ("C", {"e": "B", "row": ["A", "B"]}, "C", 0b11_00_11),
        ("T", "logic [6:0]", "$bits(T)", 7),
        ("R", 0.1 + 0.2, "R == 0.1 + 0.2", 1),
        ("N", 'a"\\é', 'N == "a\\"\\\\\\303\\251"', 1),
        ("U", -(2**70), "U", -(2**70)),
        ("U", 2**31, "U", 2**31),
        ("W", -1, "W", 2**100 - 1),
    ],
)
def test_a_parameter_arrives_in_the_model_and_in_a_build(
    write, tmp_path, name, value, shown, expected
):
    file = write("m.sv", PARAMETERS.replace("VALUE", shown))
    design = from_verilog(file, top="m", parameters={name: value})
    assert Model(design, engine="python")(1).y.tolist() == [expected]
    assert shipped(design, tmp_path)(1).y.tolist() == [expected % 2**128]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"E": "C"}, "E cannot be 'C'"),
        ({"E": 1}, "E cannot be 1"),
        ({"C": {"e": "MUL", "row": 0}}, "C.e cannot be 'MUL'"),
        ({"T": 3}, "T is a type"),
        ({"L": [1]}, "in the parameters"),
        ({"R": float("inf")}, "finite float"),
    ],
)
def test_a_parameter_that_does_not_fit(write, given, message):
    with pytest.raises((DesignError, InputError), match=message):
        from_verilog(write("m.sv", PARAMETERS.replace("VALUE", "0")), top="m", parameters=given)


@pytest.mark.parametrize("given", [{"W": 2**100}, {"S": {"hi": -9, "lo": 15}}, {"L": [1, 2**32]}])
def test_a_number_that_is_cut_short_gives_a_warning(write, given):
    with pytest.warns(UserWarning, match="keeps only the low bits") as said:
        from_verilog(write("m.sv", PARAMETERS.replace("VALUE", "0")), top="m", parameters=given)
    assert len(said) == 1


def test_a_probe_goes_through_an_interface_port(write):
    top = "module t(input clk, input [3:0] a); bus i(clk); assign i.ask = a; m u(i); endmodule"
    design = from_verilog(
        write("m.sv", BUS.replace("PORT", "bus.server") + top), top="t", clock="clk"
    )
    out = Model(design, engine="python", probes=["u.b.answer"])(a=[3, 4])
    assert out["u.b.answer"].tolist() == [9, 4]


def test_a_projects_file_list(write, monkeypatch, tmp_path):
    write("ip/inc/k.vh", "`define K 5\n")
    write("ip/lib/sizes.sv", "package sizes; localparam N = 100; endpackage")
    write("ip/lib/leaf.v", "module leaf(output [7:0] y); assign y = sizes::N + `J; endmodule")
    write("ip/lib/unused.v", "not Verilog")
    write("ip/Flist.ip", "-sv -I inc +incdir+absent\n-y lib +libext+.v+.sv -DJ=20\n")
    write(
        "rtl/m.v",
        '`include "k.vh"\nmodule m(output [7:0] y, z); leaf u(y); assign z = `K; endmodule',
    )
    listing = write("all.f", "-F ${IP}/Flist.ip // nested\n$(IP)/../rtl/m.v \\\n")
    monkeypatch.setenv("IP", str(tmp_path / "ip"))
    design = from_verilog(listing, top="m")
    for model in Model(design, engine="python"), shipped(design, tmp_path):
        assert (model(1).y[0], model(1).z[0]) == (120, 5)
