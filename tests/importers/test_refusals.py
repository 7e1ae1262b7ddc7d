"""What cannot be imported is refused by name, with its file and line."""

import pytest

from hwgen import DesignError, InputError, from_verilog

HEAD = "module m(input clk, other, a,\n  output reg y, z);\n"
REFUSED = {
    "always @* if (a) y = clk;": "y is a latch",
    "always_comb if (a) y = clk;": "y is a latch",
    "wire g = clk & a; always @(posedge g) z <= a;": "z is clocked by g, a gated or derived",
    "always @(posedge clk or posedge other) z <= a;": "a second clock or a second edge",
    "reg t[0:1]; always @(posedge clk) t[a] <= 0; always @(negedge clk) t[other] <= 1; "
    "assign z = t[a];": "the memory t is written on two clocks or edges",
    "always @(negedge clk or posedge other) if (other) z <= a; else z <= y;": "asynchronous load",
    "assign z = clk & a;": "the clock clk is used as data",
    "assign z = a ? other : 1'bz;": "z is tri-state",
    "assign z = ~a; assign z = a & other;": "more than one driver",
    "/* absent */ absent u(a, z);": "the module absent is missing",
    "box u(a, z);": "the module box is missing: it is only a black box",
    "sub u(.nope(a));": "port 'nope' does not exist in 'sub'",
    "assign z = a +;": "syntax error",
    '`include "absent.vh"': "cannot find the file 'absent.vh'",
    'reg t[0:1]; initial $readmemh("absent.hex", t);': "cannot find the file 'absent.hex'",
    "wire w = a & z; assign z = ~w;": "combinational loop",
}
TAIL = """
endmodule
(* blackbox *) module box(input a, output y); endmodule
module sub(input a); endmodule
"""


@pytest.mark.filterwarnings("ignore:.*a model has no Z")
@pytest.mark.parametrize(("line", "message"), REFUSED.items())
def test_refused_at_its_line(write, line, message):
    clocked = "" if "latch" in message else "always @(posedge clk) y <= a; // absent"
    file = write("a folder/m.sv", f"{HEAD}{clocked}\n{line}{TAIL}")
    with pytest.raises(DesignError) as raised:
        from_verilog(file, top="m")
    assert message in raised.value.message
    assert (raised.value.where.file, raised.value.where.line) == (str(file), 4)


def test_a_tri_state_port(write):
    file = write("m.v", "module m(input a,\n inout pad);\nendmodule")
    with pytest.raises(DesignError, match=r"m.v:2: pad is an inout, and a tri-state port"):
        from_verilog(file, top="m")


def test_the_line_is_that_of_the_innermost_file(write):
    write("body.vh", "// a latch\nalways @* if (a) y = b;\n")
    sub = write("sub.v", 'module sub(input a, b, output reg y);\n`include "body.vh"\nendmodule')
    top = write("m.v", "module m(input a, b, output y); sub u(a, b, y); endmodule")
    with pytest.raises(DesignError, match=r"body.vh:2: u.y is a latch"):
        from_verilog(top, sub, top="m")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"top": "cor"}, "no module 'cor'(?s:.*)did you mean 'core'"),
        ({"top": "core; shell"}, "cannot be the name of a Verilog module"),
        ({"parameters": {"width": 1}}, "no parameter 'width'(?s:.*)did you mean 'WIDTH'"),
        ({"parameters": {"WIDTH": None}}, "a Verilog parameter is an int"),
        ({"clock": "clck"}, "no one-bit input 'clck'(?s:.*)did you mean 'clk'"),
        ({"reset": "rst"}, "has no port 'rst'"),
        ({"reset": True}, "reset is the name of a port, not True"),
        ({"clock": ["clk"]}, "clock is the name of a port"),
        ({"defines": ["FAST"]}, "defines maps names to values(?s:.*)give a dict"),
        ({"parameters": "WIDTH=2"}, "parameters maps names to values"),
        ({"includes": None}, "None is not the path of a folder"),
        ({"includes": ["nowhere"]}, "there is no folder nowhere"),
    ],
)
def test_a_wrong_option(write, options, message):
    file = write("m.v", "module core #(parameter WIDTH = 1) (input clk, output y); endmodule")
    with pytest.raises((InputError, DesignError), match=message):
        from_verilog(file, **{"top": "core", **options})


def test_a_missing_file():
    with pytest.raises(InputError, match=r"there is no file absent\.v"):
        from_verilog("absent.v", top="m")
