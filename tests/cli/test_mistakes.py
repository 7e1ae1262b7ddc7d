"""Everyday mistakes exit with 2, and give the user's line and the fix."""

# ruff: noqa: E501

import re
import textwrap

import pytest

TEMPLATE = """\
from hwgen import *


@module
class Inc:
    x = Input(UInt(8))
    y = Output(UInt(8))

    @reference
    def body(self):
        self.y.drive((self.x + 1).wrap(UInt(8)))


@module
class Top:
    n: int = 0

    a = Input(UInt(8))
    c = Input(Bit)
    y = Output(UInt(8))

    @reference
    def body(self):
{body}
"""

MISTAKES = {
    "too wide": ("self.y.drive(self.a + 1)  #!", "Top.y is UInt(8), but the value needs UInt(9)", "saturate(UInt(8)) clamps"),
    "negative": ("self.y.drive(-1)  #!", "needs SInt(1)", "wrap(UInt(8))"),
    "if": ("if self.c:  #!\n    pass", "no truth value", "mux(c, a, b) or `with when(c):`"),
    "and": ("self.y.drive(self.c and self.a)  #!", "no truth value", "& | ~"),
    "max": ("self.y.drive(max(self.a, 3))  #!", "no truth value", "maximum"),
    "list index": ("self.y.drive([1, 2][self.c])  #!", "not a Python number", "array(items)[index]"),
    "twice": ("self.y.drive(1)\nself.y.drive(2)  #!", "Top.y is already driven, at", "remove one drive"),
    "one path": ("with when(self.c):\n    self.y.drive(1)  #!", "not driven on every path", "otherwise()"),
    "undriven wire": ("w = Wire(Bit)  #!\nself.y.drive(w)", "the wire w is never driven", ".drive(value)"),
    "assigned": ("self.y = self.a  #!", "not assigned to", "self.y.drive(value)"),
    "input driven": ("self.a.drive(1)  #!", "only an output", "an input"),
    "own port": ("self.y.drive(self.aa)  #!", "Top has no port, parameter or method 'aa'", "did you mean 'a'"),
    "instance input": ("instance(Inc(), xx=self.a)  #!", "Inc has no input 'xx'", "did you mean 'x'"),
    "instance output": ("instance(Inc(), x=self.a).yy  #!", "Inc has no output 'yy'", "did you mean 'y'"),
    "unconnected": ("instance(Inc())  #!", "Inc.x is not connected", "pass x="),
    "class for design": ("instance(Inc, x=self.a)  #!", "is not a design", "Inc()"),
    "parameter": ("instance(Top(nn=1))  #!", "Top has no parameter 'nn'", "did you mean 'n'"),
    "implementation": ("use(Inc(), 'referenc')  #!", "no implementation 'referenc'", "did you mean 'reference'"),
    "loop": ("self.y.drive(self.y ^ self.a)  #!", "combinational loop", "Reg or delay"),
    "stage in a loop": ("r = Reg(UInt(8))\nr.drive(stage(r ^ self.a))  #!\nself.y.drive(r)", "latency inside a feedback loop", "delay"),
    "endless hierarchy": ("self.y.drive(instance(Top(n=self.n + 1), a=self.a, c=self.c).y)  #!", "200 levels", "base case"),
    "itself": ("self.y.drive(instance(self, a=self.a, c=self.c).y)  #!", "200 levels", "base case"),
    "endless function": ("self.body()  #!", "calls itself without end", "base case"),
    "wide type": ("UInt(65537)  #!", "past the limit of 65,536", "Array"),
    "wide power": ("self.a ** 10**9  #!", "past the limit of 65,536", "wrap"),
    "wide shift": ("self.a << self.a * self.a * self.a  #!", "past the limit of 65,536", "shl"),
    "big memory": ("Memory(UInt(32), 2**26)  #!", "past the limit of 2**30", "smaller"),
    "many operations": ("delay(self.a, 10**7)  #!", "5,000,000 operations", "Memory"),
    "big array": ("Array(Array(Bit, 10**4), 10**4)  #!", "5,000,000 operations", "Memory"),
    "initial value": ("Reg(UInt(4), init=16)  #!", "UInt(4) cannot hold 16", "wrap"),
    "inferred width": ("~(self.a + 1)  #!", "depends on the width", "UInt(9).wrap(value)"),
    "plain int in concat": ("concat(self.a, 1)  #!", "a plain int", ".wrap(value)"),
    "float": ("self.a * 0.5  #!", "0.5 is not a hardware value", "T.const(0.5)"),
    "true division": ("self.a / 2  #!", "does not apply", "//"),
    "wide condition": ("mux(self.a, 1, 2)  #!", "a condition is a Bit", "x != 0"),
    "verilog slice": ("self.a[7:0]  #!", "runs backwards", "[0:8]"),
    "if for with": ("if when(self.c):  #!\n    self.y.drive(1)", "has no block", "with when(c)"),
    "memory from a dict": ("Memory(Bit, 4, init={2: 1})  #!", "a list of words", "[value] * depth"),
    "lone elsewhen": ("with elsewhen(self.c):  #!\n    pass", "no when to continue", "with when(c)"),
    "stage in a stream": ("stage(Wire(Stream(Bit)))  #!", "not a value", "Fifo"),
    "python error": ("1 // self.n  #!", "ZeroDivisionError", "HWGEN_TRACEBACK"),
}  # fmt: skip


def written(tmp_path, body):
    text = TEMPLATE.format(body=textwrap.indent(body, " " * 8))
    (tmp_path / "design.py").write_text(text)
    return tmp_path / "design.py", text.splitlines()


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_in_a_body(cli, tmp_path, mistake):
    body, message, hint = MISTAKES[mistake]
    path, lines = written(tmp_path, body)
    status, printed = cli("build", path, "-o", tmp_path / "out")
    number, line = next((n, line) for n, line in enumerate(lines, 1) if line.endswith("#!"))
    assert status == 2
    assert printed.startswith(f"{path}:{number}: ")
    assert f"\n    {line.strip()}\n" in printed
    assert message in printed
    assert hint in printed.partition("hint: ")[2]
    assert "Traceback" not in printed
    assert not (tmp_path / "out").exists()


def test_an_undriven_output_points_to_its_declaration(cli, tmp_path):
    status, printed = cli("build", written(tmp_path, "pass")[0])
    assert status == 2
    assert re.search(r":20: Top.y is never driven\n    y = Output", printed)


def test_a_syntax_error_has_its_line(cli, tmp_path):
    status, printed = cli("build", written(tmp_path, "self.y.drive(")[0])
    assert status == 2
    assert ":24: SyntaxError" in printed


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["designs/poly.py", "--target", "fgpa"], "did you mean 'fpga'"),
        (["designs/poly.py", "-p", "coefficient=(1,2)"], "did you mean 'coefficients'"),
        (["designs/poly.py", "-p", "coefficients"], "has no value"),
        (["designs/poly.py", "-p", "coefficients=(1,"], "is not a Python value"),
        (["designs/poly.py", "-p", "coefficients=()"], "at least one coefficient"),
        (["designs/poly.py", "--use", "Poly=hard_block"], "did you mean 'hard_blocks'"),
        (["designs/poly.py", "--use", "Poli=hard_blocks"], "did you mean 'Poly'"),
        (["designs/poly.py:Polly"], "did you mean 'Poly'"),
        (["designs/poly.py:Power"], "-p exp="),
        (["designs/polly.py"], "did you mean 'designs/poly.py'"),
    ],
)
def test_a_mistake_on_the_command_line(cli, arguments, expected):
    status, printed = cli("show", *arguments)
    assert status == 2
    assert expected in printed
    assert not re.match(r"(?!designs/)\S+:\d+: ", printed), "a line that is not the user's"
