"""Where imported RTL may have any value, against where Icarus has an X."""

import random
from dataclasses import replace

import pytest

from hwgen import (
    Input,
    Mismatch,
    Output,
    UInt,
    check,
    externmodule,
    from_circt,
    from_verilog,
    passes,
)
from hwgen.compiler import compile_reference, flat_model
from hwgen.engines.python import Lane
from hwgen.ir import Kind, Node, ops, wrap
from hwgen.ir.verifier import verify
from hwgen.running.engines import runnable
from hwgen.tools import programs


def model(design):
    netlist = flat_model(compile_reference(design))
    verify(netlist)
    return netlist


def unknowns(netlist):
    return [node for node in netlist.nodes if node.op is ops.UNKNOWN]


def possible(netlist, rows):
    """For each row, the bits of the one output, with an x where the UNKNOWNs can change them."""
    rng, found, fields = random.Random(0), unknowns(netlist), len(netlist.input_fields)
    assert len({node.attr.label for node in found}) == len(found)
    inputs = {node: Node(ops.INPUT, node.width, attr=fields + n) for n, node in enumerate(found)}
    netlist = replace(netlist, nodes=tuple(inputs.get(node, node) for node in netlist.nodes))
    width, runs = netlist.output_fields[0].width, []
    for _ in range(30):
        lane, run = Lane(netlist), []
        kept = {node: rng.getrandbits(node.width) for node in found if node.attr.lasting}
        for row in rows:
            values = [kept.get(node, rng.getrandbits(node.width)) for node in found]
            (y,), _ = lane.cycle([*row, *values], 0)
            run.append(f"{wrap(y, width, False):0{width}b}")
        runs.append(run)
    return [
        "".join(bits[0] if len(set(bits)) == 1 else "x" for bits in zip(*row)) for row in zip(*runs)
    ]


def icarus(write, file, rows, reset):
    """With `reset`, after one cycle of it in which every input is zero."""
    steps = [
        f"{{rst, a, b}} = {{1'd0, 4'd{a}, 4'd{b}}}; #1 $display(\"%b\", y); clk = 1; #1 clk = 0;"
        for a, b in rows
    ]
    bench = write(
        "bench.sv",
        f"""
        module bench; reg clk = 0, rst = {int(reset)}; reg [3:0] a = 0, b = 0; wire [3:0] y;
          m m(clk, rst, a, b, y);
          initial begin {"#1 clk = 1; #1 clk = 0;" * reset} {" ".join(steps)} end
        endmodule
        """,
    )
    built = bench.with_suffix(".vvp")
    programs.run([programs.find("iverilog"), "-g2012", "-o", built, bench, file], what="Icarus")
    return (
        programs.run([programs.find("vvp"), built], what="Icarus").stdout.replace("z", "x").split()
    )


UNDEFINED = {
    "literal": "assign y = a[0] ? b : 4'b1x0x;",
    "undriven": "assign y[2:0] = a[2:0];",
    "constant select": "wire [2:0] at = 2; assign y = b[at +: 4];",
    "open port": "pass p(.i(), .o(y[1])); assign {y[3:2], y[0]} = a;",
    "default": """reg [3:0] r; assign y = r;
        always @* case (a) 1: r = b; 2: r = 5; default: r = 'x; endcase""",
    "part select": "assign y = b[a[2:0] +: 4];",
    "division": "assign y = 4'd9 / a[1:0];",
    "constant register": "reg [3:0] r; assign y = r; always @(posedge clk) r <= 0;",
    "twin registers": "reg [3:0] r, s; assign y = r ^ s; always @(posedge clk) {r, s} <= {a, a};",
    "held": "reg [3:0] r = 4'b1xx0; assign y = r; always @(posedge clk) if (a == 9) r <= b;",
    "never loaded": "reg [3:0] r; assign y = r; always @(posedge clk) r <= r;",
    "memory": "reg [3:0] w[1:6]; assign y = w[b]; always @(posedge clk) if (a[3]) w[a[2:0]] <= b;",
    "two words": """reg [3:0] w[0:15]; assign y = w[b] ^ w[b ^ 4'd1];
        always @(posedge clk) w[a] <= b;""",
    "byte enables": """reg [3:0] w[0:3]; assign y = w[b[1:0]]; always @(posedge clk) begin
        if (a == 3) w[b[3:2]][1:0] <= b[1:0]; if (a[3]) w[b[3:2]][3:2] <= a[1:0]; end""",
    "partial table": """reg [3:0] w[0:3]; assign y = w[a[1:0]];
        initial begin w[0] = 3; w[2] = 4'b10x1; end""",
    "past a table": """reg [3:0] w[0:2]; assign y = w[a[1:0]];
        initial begin w[0] = 3; w[1] = 4; w[2] = 5; end""",
}
DEFINED = {
    "unused default": """reg [3:0] r; assign y = r;
        always @* case ({a[0], !a[0]}) 1: r = b; 2: r = 5; default: r = 'x; endcase""",
    "pipeline": """reg [3:0] r; reg valid = 0; assign y = valid ? r : 0;
        always @(posedge clk) begin valid <= a[0]; r <= a[0] ? b : 'x; end""",
    "idle port": """reg [3:0] w[0:3]; assign y = w[b[1:0]];
        initial for (int i = 0; i < 4; i++) w[i] = i;
        always @(posedge clk) if (a[3]) begin if (a[2]) w[a[1:0]] <= b; end""",
    "identical": "assign y = {a === 4'bx, a !== 4'b00x0, {a[0], 1'bx} === 2'b1x, a === b};",
}
AFTER_RESET = {
    "cleared and not": """reg [1:0] r, s; assign y = {r, s};
        always @(posedge clk) if (rst) r <= 2; else if (a == 9) {r, s} <= b;""",
    "half cleared": """reg [3:0] r; assign y = r;
        always @(posedge clk) if (rst) r[2:1] <= 1; else if (a == 9) r <= b;""",
    "reset to x": """reg [3:0] r; assign y = r;
        always @(posedge clk or posedge rst) if (rst) r <= 4'b1xx0; else if (a == 9) r <= b;""",
    "passed on": """reg [3:0] r, s; assign y = s;
        always @(posedge clk) begin r <= rst ? 3 : a; s <= r; end""",
    "one word": """reg [3:0] w[0:3]; assign y = w[b[1:0]];
        always @(posedge clk) if (rst | a[3]) w[a[1:0]] <= ~b;""",
}


def module_with(write, body):
    return write(
        "m.sv",
        f"""
        module m(input clk, rst, input [3:0] a, b, output [3:0] y);
          {body}
        endmodule
        module pass(input i, output o); assign o = i; endmodule
        """,
    )


@pytest.mark.parametrize("name", [*UNDEFINED, *DEFINED, *AFTER_RESET])
def test_a_bit_can_vary_just_where_icarus_has_an_x(write, name):
    file, reset = module_with(write, (UNDEFINED | DEFINED | AFTER_RESET)[name]), name in AFTER_RESET
    rng = random.Random(3)
    rows = [(rng.randrange(16), rng.randrange(16)) for _ in range(40)]
    expected = icarus(write, file, rows, reset)
    assert ("x" in "".join(expected)) == (name not in DEFINED)
    design = from_verilog(file, top="m", clock="clk", reset="rst" if reset else None)
    assert possible(model(design), [row if reset else (0, *row) for row in rows]) == expected


def test_each_has_the_users_name_and_line(write):
    file = write(
        "m.sv",
        """
        module m(input clk, input [3:0] a, output [11:4] y, output reg [3:0] q, output [3:0] z);
          assign y[10:4] = a;
          always @(posedge clk) q <= a;
          assign z = a[0] ? a : 'x;
        endmodule
        """,
    )
    found = {(*n.attr, n.where.line) for n in unknowns(model(from_verilog(file, top="m")))}
    assert found == {
        ("y[11], which is undriven or X", False, 1),
        ("q at power-up", True, 3),
        ("an X in z", False, 4),
    }


def test_as_zero_they_leave_no_logic_behind(write):
    def operations(start):
        body = f"""reg [3:0] r, w[0:7]; assign y = w[b] + r; {start}
            always @(posedge clk) begin r <= r + a; if (a[3]) w[a[2:0]] <= b; end"""
        netlist = model(from_verilog(module_with(write, body), top="m"))
        return sorted(node.op.name for node in passes.optimise(runnable(netlist)).nodes)

    found = operations("")
    assert found == operations("initial begin r = 0; for (int i = 0; i < 8; i++) w[i] = 0; end")
    assert (found.count("reg"), found.count("memory"), found.count("xor")) == (1, 1, 0)


def test_an_externs_pipeline_is_defined_and_its_unconnected_input_is_not(write):
    text = """
        module Late(input clk, spare, input [2:0] x, output reg [3:0] y);
          reg [3:0] r;
          always @(posedge clk) begin r <= {spare, x}; y <= r; end
        endmodule
        """

    @externmodule(verilog=write("late.v", text), latency=2, clock="clk")
    class Late:
        x = Input(UInt(3))
        y = Output(UInt(4))

    netlist = model(Late())
    assert not netlist.needs_clock()
    assert possible(netlist, [[5], [2]]) == ["x101", "x010"]


def test_a_circt_design_is_defined_because_hwgen_writes_its_verilog():
    text = """
        hw.module @Late(in %clk: !seq.clock, in %x: i2, out y: i2) {
          %y = seq.compreg %x, %clk : i2
          hw.output %y : i2
        }
        """
    netlist = model(from_circt(text))
    assert possible(netlist, [[1], [2]]) == ["00", "01"]
    assert [node.op for node in netlist.nodes].count(ops.REG) == 1


def test_a_cover_fires_when_it_is_reached(write):
    body = "assign y = a; always @* if (a == 1) both: cover (b == 2);"
    netlist = model(from_verilog(module_with(write, body), top="m", clock="clk"))
    lane = Lane(netlist)
    fired = [lane.cycle([0, a, b], 0)[1] for a, b in [(1, 1), (0, 2), (1, 2)]]
    assert fired[:2] == [[], []]
    assert [netlist.nodes[index].attr[:2] for index in fired[2]] == [(Kind.COVER, "both")]


@pytest.mark.slow
def test_a_proof_finds_what_needs_several_unwritten_words(write):
    file = write(
        "m.sv",
        """
        module m(input clk, input [5:0] a, output [7:0] y);
          logic [7:0] t[64];
          always @(posedge clk) if (a < 9) t[a] <= 0;
          assign y = t[a];
          assert property (@(posedge clk) {t[1], t[2], t[33], t[34]} != 32'h0102_07ff);
        endmodule""",
    )
    with pytest.raises(Mismatch, match=r"m\.sv:5"):
        check(from_verilog(file, top="m"), vectors=10, engine="python", prove=True)
