"""What SystemVerilog means, where the fuzzer's simulators cannot say or it does not go."""

import pickle

import numpy as np
import pytest

from hwgen import (
    DesignError,
    Input,
    InputError,
    Model,
    Output,
    UInt,
    from_circt,
    from_verilog,
    instance,
    module,
    reference,
)
from hwgen.ir import ops
from hwgen.lang.modules import declaration
from tests.fuzz_verilog.running import compare, generate


def imported(write, body, name="m.sv", **options):
    head = "module m(input clk, input [15:0] a, output [31:0] y);"
    return from_verilog(
        write(name, f"{head}\n{body}\nendmodule\n"), top="m", clock="clk", **options
    )


@pytest.mark.slow
def test_generated_modules_agree_with_icarus(tmp_path):
    found = list(compare([generate(seed) for seed in range(60)], tmp_path, ["icarus"]))
    assert len(found) > 45
    assert [(one.text, said) for one, said in found if said["icarus"]] == []


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("if (1) begin : g wire [7:0] t = a + 1; end assign y = g.t;", [2, 3, 4]),
        ("reg [7:0] t, r; always @* begin r = 0; if (a[0]) begin t = a; r = t; end end assign y = r;", [1, 0, 3]),
        ("reg [7:0] r; wire n = !a[0]; always @* if (a[0]) r = 5; else if (n) r = 6; assign y = r;", [5, 6, 5]),
        ("reg [7:0] r; always_comb unique case (1) a[1]: r = 8; a[0]: r = 9; endcase assign y = r;", [9, 8, 8]),
        ("task t; static int n = 0; n++; r <= n; endtask int r; always @(posedge clk) t; assign y = r;", [0, 1, 2]),
        ("reg [7:0] t[4]; initial foreach (t[i]) t[i] = $rtoi(99 * $sin(i)); assign y = t[a];", [83, 90, 13]),
        ("s u({y[3:0], y[7:4]}, a); assign y[31:8] = 0; endmodule module s(inout [7:0] o, input [7:0] i); assign o = i;", [16, 32, 48]),
        ("s u(y, a); endmodule module s(input [31:0] o, input [7:0] i); assign o = i;", [1, 2, 3]),
        ("wire [7:0] w; wire [7:0] w = a; assign y = w;", [1, 2, 3]),
        ("wire w; bufif0 (w, a[0], 0); assign y = w;", [1, 0, 1]),
        ("reg [7:0] t; reg [1:0] i; always @* begin t = 0; i = 0; {t[i], i} = {1'b1, a[1:0]}; end assign y = t;", [1, 1, 1]),
        ("wor w; tri1 p; assign w = a[0], w = a == 0, y = {w, p};", [3, 1, 3]),
        ("reg r = 0; always @(posedge clk iff a[1]) r <= 1; assign y = r;", [0, 0, 1]),
        ("reg [3:0] n = 0; reg off = 0; wire g = clk | off; always @(posedge clk) off <= a == 1; always @(posedge g) n <= n + 1; assign y = n;", [0, 1, 1]),
        ("function automatic int f(ref int p, q); p++; q *= 2; return p; endfunction int t, r; always @* begin t = a; r = f(t, t); end assign y = r + t;", [8, 12, 16]),
        ("int q = 0, r = 0; always @(posedge clk) begin q = a; r <= $sampled(q); end assign y = r;", [0, 0, 1]),
        ("int r = 0; always @(posedge clk or negedge a[0]) if (!a[0]) r <= 7; else if (clk) r <= r + 1; assign y = r;", [0, 7, 7]),
        ("int r = 0; always @(posedge clk or posedge a[9]) if (a[9]) r <= 7; else if (clk == 1) r <= a; assign y = r;", [0, 1, 2]),
        ("typedef struct { logic [7:0] k = 5, v; } t; t s[2]; int r; always @* begin automatic t q; r = q.k + s[1].k + a; end assign y = r;", [11, 12, 13]),
        ("s u(y, a, ); endmodule `unconnected_drive pull1 module s(output [31:0] o, input [7:0] i, k); assign o = i & k;", [1, 2, 3]),
        ("wire on = 0; wire [7:0] p, q; assign p = on ? q : a, q = p + 1, y = q;", [2, 3, 4]),
        ("function automatic int f(int v, n); return n ? v * f(v, n - 1) : 1; endfunction assign y = f(a, 3);", [1, 8, 27]),
    ],
)  # fmt: skip
def test_values(write, body, expected):
    assert Model(imported(write, body), engine="python")(a=[1, 2, 3]).y.tolist() == expected


def test_a_long_case_that_lists_every_value_is_no_latch(write):
    items = "".join(f"{n}: r = {n * n};" for n in range(2048))
    design = imported(write, f"int r; always @* case (a[10:0]) {items} endcase assign y = r;")
    assert Model(design, engine="python")(a=[3, 2047]).y.tolist() == [9, 2047**2]


def test_a_v_file_may_use_the_newer_keywords_as_names(write):
    design = imported(write, "wire bit = a[0], logic = a[1]; assign y = {logic, bit};", "m.v")
    assert Model(design, engine="python")(a=[6]).y.tolist() == [2]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("reg r; always @(posedge clk) r <= $random; assign y = r;", r"\$random"),
        ("assign y = $anyseq;", r"\$anyseq"),
        ("assign y = $time;", r"\$time"),
        ("reg r; initial begin r = 1; #5 r = 0; end assign y = r;", "r changes after a delay"),
        ("reg r; initial begin r = 1; r <= #5 0; end assign y = r;", "r changes after a delay"),
        ("reg r; always @(posedge clk) r <= repeat (2) @(posedge clk) a;", "waits for an event"),
        ("localparam P = 8'b1???_01??; assign y = a ==? P[a[0]*4+:4];", "wildcards depend on a signal"),
        ("tri0 t; assign (strong0, highz1) t = a; assign y = t;", "highz"),
        ("reg r; always @(posedge clk or negedge clk) if (clk) r <= a; assign y = r;", "second edge"),
        ("reg [7:0] r = a; assign y = r;", "initial value of r depends on a signal"),
        ("reg r, h; always @(posedge clk) h <= !h; always @(posedge h) r <= a; assign y = r;", "derived"),
        ("reg l, r; always @* if (clk) l = a; wire g = clk & l; always @(posedge g) r <= a; assign y = r;", "gated"),
        ("reg r; always @(posedge clk) r <= 0; always @(posedge clk) r <= a; assign y = r;", "more than one"),
        ("reg r; always @(posedge clk) begin @(posedge clk) r <= a; end", "waiting for an event"),
        ("reg r; always @(posedge clk) force r = 1;", "procedural assign"),
        ("int q[$]; assign y = q[0];", "cannot be imported"),
        ("int r; always @* begin r = a; while (r != 1) r = r * 3 + 1; end", "has not ended"),
        ('localparam N = 4; initial if (N > 2) begin $display("N is %0d", N); $finish; end', "N is 4"),
        ('if (1) $error("no such size");', "no such size"),
    ],
)  # fmt: skip
def test_refused_by_name(write, body, message):
    with pytest.raises(DesignError, match=rf"m\.sv:2: .*{message}"):
        imported(write, body)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1\n8h2", "'8h2' is not a hex word"),
        ("1\n2,3", "'2,3' is not a hex word"),
        ("1\n/* open", "'/' is not a hex word"),
        ("// far\n@4 1", "address 4 is outside"),
    ],
)
def test_a_malformed_image_is_refused_at_its_line(write, text, message):
    write("t.hex", text)
    with pytest.raises(DesignError, match=rf"t\.hex:2: {message}"):
        imported(write, 'reg [7:0] t[4]; initial $readmemh("t.hex", t); assign y = t[a];')


def test_a_ram_that_is_written_by_blocking_assignment_stays_one(write):
    body = """reg [7:0] t[2048], r; assign y = r;
        always @(posedge clk) begin if (a[15]) t[a[10:0]] = a[14:7]; r <= t[a[10:0]]; end"""
    design = imported(write, body)
    nodes = declaration(design).netlist.nodes
    assert len(nodes) < 100 and any(node.op is ops.MEMORY for node in nodes)
    assert Model(design, engine="python")(a=[0x8180, 0, 0x180, 0]).y.tolist() == [0, 3, 0, 3]


@pytest.mark.parametrize("engine", ["python", "cpu"])
def test_a_random_power_up_shows_a_missing_reset(write, engine):
    body = """reg [7:0] kept, cleared, given = 5, t[2]; assign y = {kept, cleared, given, t[0]};
        always @(posedge clk) begin cleared <= 0; if (a) {kept, given, t[a[1]]} <= 0; end"""
    design, a = imported(write, body), np.zeros((3, 40), int)
    assert set(Model(design, engine=engine)(a=a).y.flat) == {5 << 8}
    y = Model(design, engine=engine, power_up="random")(a=a).y
    assert (y[1] == y[2]).all() and set(y[1] >> 8 & 0xFFFF) == {5}
    assert min(len(set(part & 255)) for part in (y[0] >> 16, y[1] >> 24, y[1])) > 25
    with pytest.raises(InputError, match="icarus has no random power-up"):
        Model(design, engine="icarus", power_up="random")


def test_probes_go_by_the_verilogs_paths(write):
    body = """assign y = 0;
        for (genvar i = 0; i < 2; i++) begin : g leaf u(clk, a + i); end
      endmodule
      module leaf(input clk, input [7:0] x);
        struct packed { logic signed [3:0] hi, lo; } pair; assign pair = x;
        reg [7:0] t[2:1]; reg held; always @(posedge clk) t[2] <= x; always @* if (x) held = x[0];"""
    design = pickle.loads(pickle.dumps(imported(write, body)))

    @module
    class Top:
        a, y = Input(UInt(16)), Output(UInt(32))

        @reference
        def body(self):
            self.y.drive(instance(design, "core", a=self.a).y)

    for top, prefix in (design, ""), (Top(), "core."):
        paths = [prefix + path for path in ("g[1].u.x", "g[0].u.pair.hi", "g[1].u.t[2]")]
        out = Model(top, engine="python", probes=paths)(a=[0xF0, 3])
        assert [out[path].tolist() for path in paths] == [[0xF1, 4], [-1, 0], [0, 0xF1]]
    with pytest.raises(InputError, match="no signal"):
        Model(design, engine="python", probes="g[0].u.held")


@pytest.mark.parametrize(("latency", "expected"), [("old", [0, 7, 1, 2]), ("new", [0, 1, 2, 3])])
def test_a_circt_memory_keeps_its_image_and_its_order(write, latency, expected):
    image = write("t.hex", "6 7 8 9")
    design = from_circt(f"""hw.module @T(in %clk: !seq.clock, in %i: i2, in %d: i8, out y: i8) {{
      %m = seq.firmem 1, 1, {latency}, port_order {{init = #seq.firmem.init<"{image}", false, false>}} : <4 x 8>
      seq.firmem.write_port %m[%i] = %d, clock %clk : <4 x 8>
      %y = seq.firmem.read_port %m[%i], clock %clk : <4 x 8>
      hw.output %y : i8
    }}""")
    assert Model(design, engine="python")(i=1, d=[1, 2, 3, 4]).y.tolist()[1:] == expected[1:]
