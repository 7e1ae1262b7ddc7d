"""Illegal Verilog that other tools take imports with a warning, unless its meaning is unclear."""

import warnings

import pytest

from hwgen import DesignError, LaunchError, Model, from_verilog

A = [0, 1, 2, 0x96, 5]
OTHERS = """
module s #(parameter A = 1) (input [7:0] a, output [7:0] y);
  parameter B = 2; localparam L = 3; assign y = a + A + 2 * B + L;
endmodule
module unused; assign nowhere.x = nothing(1); endmodule
"""
TAKEN = {
    "always @* y = a + 1;": lambda a: a + 1,
    "wire [7:0] v = a + 1, w, u = v + 1; always @* w = u; assign y = w;": lambda a: a + 2,
    "wire signed [3:0] bit; always @* bit = a; assign y = bit;": lambda a: (a % 16 ^ 8) - 8,
    "task k(output [7:0] o); o = ~a; endtask always @* k(y);": lambda a: ~a,
    "s #(.B(5)) u(a, y);": lambda a: a + 14,
    "s #(4, 5) u(a, y);": lambda a: a + 17,
    "s u(a, y); defparam u.B = 7;": lambda a: a + 18,
    "s u(.a(a), .y(y),);": lambda a: a + 8,
    "s u(a, y,);": lambda a: a + 8,
    "reg r; always @* case (a) default: r = 0; 1: r = 0; default: r = 1; endcase assign y = r;": (
        lambda a: a != 1
    ),
    "reg [7:0] r; always @* begin r = a; case (a) endcase end assign y = r;": lambda a: a,
    "assign y = a | {0{1'b1}};": lambda a: a,
    "assign y = ~{(1 - 1){a}};": lambda a: 255,
    "assign y = {a[1:0], {{0{1'b1}}}, {-1{a}}, 1'b1};": lambda a: a % 4 * 2 + 1,
    "assign y = 0 ? a[0+:0] : a;": lambda a: a,
    "reg [7:0] r; always @* begin r = a; reg [7:0] k; k = r; r = k + 1; end assign y = r;": (
        lambda a: a + 1
    ),
    "function [7:0] f(input [7:0] x); f = #1 x + 1; endfunction assign y = f(a);": lambda a: a + 1,
    "logic [7:0] r; always_comb #1 r = a; assign y = r;": lambda a: a,
    "enum logic [1:0] {P = 1'b0, Q = 3'd2} e; assign y = a + Q;": lambda a: a + 2,
    "generate if (1) begin generate assign y = a; endgenerate end endgenerate": lambda a: a,
    "typedef enum {P, Q} t; t e = Q; always @* y = a + e;": lambda a: a + 1,
    'always @* $display("%d", core.id); assign y = a;': lambda a: a,
    "assign y = a; `resetall": lambda a: a,
}


def imported(write, body, head="module m(input [7:0] a, output [7:0] y);"):
    return from_verilog(write("m.v", f"{head}\n{body}\nendmodule\n{OTHERS}"), top="m")


def results(design):
    return Model(design, engine="python")(a=A).y.tolist()


@pytest.mark.parametrize("body", TAKEN)
def test_it_is_taken_with_a_warning_at_its_line(write, body):
    with pytest.warns(UserWarning, match=r"m\.v:2: "):
        assert results(imported(write, body)) == [TAKEN[body](a) % 256 for a in A]


@pytest.mark.parametrize(
    "head",
    [
        "module m(input [7:0] a, output [7:0] z, y);",
        "module m(a, y, z); input [7:0] a; output [7:0] y, z;",
        "module m(a, y, z); input [7:0] a; output wire [7:0] y, z;",
        "module m(a, y, z); input [7:0] a; output [7:0] y, z; wire [7:0] y, z;",
    ],
)
def test_outputs_that_an_always_block_assigns(write, head):
    with pytest.warns(UserWarning, match="is taken for a reg"):
        design = imported(write, "always @* begin z = a + 1; y = z + 1; end", head)
    assert results(design) == [a + 2 for a in A]


def test_a_parameter_of_the_tops_body_can_be_given(write):
    file = write("s.v", OTHERS)
    with pytest.warns(UserWarning, match=r"s\.v:2: B is not in its module's #"):
        assert results(from_verilog(file, top="s", parameters={"B": 9})) == [a + 22 for a in A]
    with pytest.raises(DesignError, match="no parameter 'L'"):
        from_verilog(file, top="s", parameters={"L": 9})


def test_instances_for_which_it_was_legal_keep_their_meaning(write):
    file = write(
        "m.v",
        """
        `define LOW(x) x[N-1:0]
        module p #(parameter N = 0) (input [7:0] a, output [7:0] y);
          localparam [7:0] K = 8'h5a, C = N ? K[N-1:0] : 0;
          wire [0:7] up = a;
          wire [7:0] ones = {N{1'b1}}, low = N ? `LOW(a) : 0;
          reg [7:0] r;
          always @* begin r = 0; if (N) r = up[0:N-1] + a[1+:N]; end
          assign y = ones + low + r + C;
        endmodule
        module m(input [7:0] a, output [15:0] y);
          p #(0) u(a, y[15:8]); p #(3) v(a, y[7:0]);
        endmodule""",
    )
    with warnings.catch_warnings(action="ignore"):
        found = results(from_verilog(file, top="m"))
    assert found == [7 + a % 8 + (a >> 5) + a // 2 % 8 + 2 for a in A]


@pytest.mark.filterwarnings("ignore:.*nothing may depend on it")
@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("assign y = a[0:3];", "runs against its vector's range"),
        ("reg [7:0] r; always @* r[0:7] = a; assign y = r;", "runs against its vector's range"),
        ("localparam [3:0] P = 1, Q = P[0:3]; assign y = Q;", "reversed"),
        ("assign y = a[1+:0];", "a part-select of no bits"),
        ("assign y = &{0{a}};", "can only be zero inside of a concatenation"),
        ("always @* a = 1;", "cannot assign to a net"),
        ("wire w = a[0]; always @* w = 1;", "cannot assign to a net"),
        ("s #(.L(5)) u(a, y);", "localparam"),
        ("reg r; always @* begin r = 1; automatic int k = r; end", "must come before"),
    ],
)
def test_what_is_unclear_is_refused(write, body, message):
    with pytest.raises(DesignError, match=rf"m\.v:2: .*{message}"):
        imported(write, body)


@pytest.mark.parametrize("body", ["r = 0; r[a[2:0]] <= 1;", "r[a[2:0]] <= 1; r = 0;"])
def test_both_kinds_of_assignment_to_one_vector(write, body):
    head = "module m(input clk, input [7:0] a, output [7:0] y); reg [7:0] r = 0; assign y = r;"
    design = imported(write, f"always @(posedge clk) begin {body} end", head)
    assert results(design) == [0, *(1 << a % 8 for a in A[:-1])]


@pytest.mark.parametrize(
    ("text", "limits", "message", "words"),
    [
        ("1 2 3\n104", "", r"t\.hex:2: 104 does not fit a word of 8 bits", [1, 2, 3, 4]),
        ("1 2 3 4\n5 @0 6", "", r"t\.hex:2: address 4 is outside", [1, 2, 3, 4]),
        ("1 2\n3 4", ", 1, 2", r"t\.hex:2: address 3 is outside", [0, 1, 2, 0]),
        ("1 2 3 4", ", 0, 4", r"m\.v:2: 0 to 4 is outside t", [1, 2, 3, 4]),
    ],
)
def test_an_image_that_does_not_fit_is_cut(write, text, limits, message, words):
    write("t.hex", text)
    body = f'reg [7:0] t[0:3]; initial $readmemh("t.hex", t{limits}); assign y = t[a];'
    with pytest.warns(UserWarning, match=message):
        design = imported(write, body)
    assert Model(design, engine="python")(a=[0, 1, 2, 3]).y.tolist() == words


def test_lines_stay_as_they_were_and_so_do_the_files(write, tmp_path):
    text = b"// caf\xe9\nwire [7:0] w; always @* w = `OR(a,\n {0{a}});\nalways @* assert (w != 5);"
    (tmp_path / "a folder").mkdir()
    (tmp_path / "a folder" / "body.vh").write_bytes(text)
    (tmp_path / "link").symlink_to(tmp_path / "a folder")
    top = 'module m(input [7:0] a, output [7:0] y);\n`include "body.vh"\nalways @* y = w; endmodule'
    with warnings.catch_warnings(action="ignore"):
        design = from_verilog(write("link/m.v", f"`define OR(p, q) p | q\n{top}"), top="m")
    with pytest.raises(LaunchError, match=r"body\.vh:4"):
        results(design)
    assert (tmp_path / "link" / "body.vh").read_bytes() == text
