"""Assertions, messages and coverage in imported Verilog."""

import re
import warnings
from contextlib import nullcontext

import numpy as np
import pytest

from hwgen import (
    DesignError,
    Input,
    LaunchError,
    Mismatch,
    Model,
    Output,
    UInt,
    check,
    externmodule,
    from_verilog,
    implementation,
    instance,
    module,
    reference,
)
from hwgen.lang.modules import declaration

ROWS, LANES = 14, 60


def _eventually(goal, waiting=lambda t: True):
    """The first cycle from which `waiting` fails before `goal` holds."""

    def fails(t):
        while t < ROWS and not goal(t):
            if not waiting(t):
                return t
            t += 1
        return None

    return fails


def _chain(t, *tests):
    return next((t + n for n, test in enumerate(tests) if t + n < ROWS and not test(t + n)), None)


def _oracles(a, b, c):
    """For an attempt that starts in a cycle, the cycle in which it fails."""

    def always(t):
        return True

    def after(trigger, rest):
        return lambda t: rest(t) if trigger(t) else None

    def before(signal, t, n=1):
        return signal(t - n) if t >= n else 0

    def two_ways(t):
        ends = [_chain(t, always, b, c), _chain(t, always, always, b, c)]
        return None if None in ends else max(ends)

    return {
        "a |-> b": after(a, lambda t: _chain(t, b)),
        "a |=> b": after(a, lambda t: _chain(t + 1, b)),
        "a |-> ##2 b": after(a, lambda t: _chain(t + 2, b)),
        "a ##1 b |=> c[*2]": after(lambda t: a(t) and b(t + 1), lambda t: _chain(t + 2, c, c)),
        "a ##0 b |-> c ##0 !b": after(lambda t: a(t) and b(t), lambda t: t),
        "a |-> ##[1:3] b": after(
            lambda t: a(t) and not (b(t + 1) or b(t + 2)), lambda t: _chain(t + 3, b)
        ),
        "a |-> ##[0:1] b": after(lambda t: a(t) and not b(t), lambda t: _chain(t + 1, b)),
        "a |-> ##[1:2] b ##1 c": after(a, two_ways),
        "a |=> b until c": after(a, lambda t: _eventually(c, b)(t + 1)),
        "a |-> b throughout c[->1]": after(a, _eventually(lambda t: b(t) and c(t), b)),
        "a |=> (b |=> c)": after(lambda t: a(t) and b(t + 1), lambda t: _chain(t + 2, c)),
        "a |-> (b and c[*0:1])": after(a, lambda t: _chain(t, b)),
        "not (a ##1 b ##1 c)": after(lambda t: a(t) and b(t + 1) and c(t + 2), lambda t: t + 2),
        "a |-> (b or ##1 c)": after(lambda t: a(t) and not b(t), lambda t: _chain(t + 1, c)),
        "if (a) b else nexttime c": lambda t: _chain(t, b) if a(t) else _chain(t + 1, c),
        "$rose(a) |-> b": after(lambda t: a(t) and not before(a, t), lambda t: _chain(t, b)),
        "$fell(a) |-> b": after(
            lambda t: not a(t) and (t == 0 or a(t - 1)), lambda t: _chain(t, b)
        ),
        "a |=> $stable(b)": after(a, lambda t: _chain(t + 1, lambda t: b(t) == b(t - 1))),
        "a |-> $past(b, 2)": after(a, lambda t: _chain(t, lambda t: before(b, t, 2))),
        "pair(a, b) |-> c": after(lambda t: a(t) and b(t + 1), lambda t: _chain(t + 1, c)),
    }


@pytest.mark.parametrize("text", _oracles(None, None, None))
def test_a_concurrent_assertion_fails_first_where_the_standard_says(write, text):
    disabled = "disable iff (off)" if len(text) % 2 else ""
    file = write(
        "m.sv",
        f"""module m(input clk, a, b, c, off);
          sequence pair(x, z); x ##1 z; endsequence
          {"" if disabled else "default disable iff (off !== 1'b0);"}
          default clocking @(posedge clk); endclocking
          assert property ({disabled} {text});
        endmodule""",
    )
    rng = np.random.default_rng(0)
    chances = {"a": 0.25, "b": 0.7, "c": 0.7, "off": 0.1}
    inputs = {name: (rng.random((ROWS, LANES)) < p).astype(int) for name, p in chances.items()}
    expected = {}
    for lane in range(LANES):
        a, b, c, off = (rows[:, lane].tolist() + [0] * 5 for rows in inputs.values())
        fails = _oracles(a.__getitem__, b.__getitem__, c.__getitem__)[text]
        ends = [(t, fails(t)) for t in range(ROWS)]
        if ends := [e for t, e in ends if e is not None and e < ROWS and not any(off[t : e + 1])]:
            expected[lane] = min(ends)
    out = Model(from_verilog(file, top="m"), engine="python", on_failure="record")(**inputs)
    assert {failure.lane: failure.cycle for failure in out.failures} == expected != {}


def imported(write, body, **options):
    text = f"module m(input clk, input [7:0] a, output [7:0] y);\n{body}\nassign y = a; endmodule"
    return from_verilog(write("m.sv", text), top="m", clock="clk", **options)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('always @* assert (a != 7) else $error("a is %0d {%h}", a, a);', "a is 7 {07}"),
        ('always @(posedge clk) if (a == 7) $fatal(1, "%m: %b%%", a[3:0]);', "m: 0111%"),
        ("always_comb seven: assert (a != 7);", "seven does not hold"),
        (
            'always @* assert (a < 7) else $warning("%s", $sformatf("at %0d", -$signed(a)));',
            "at -7",
        ),
        ('assert property (@(posedge clk) a != 7) else $error("was ", $past(a));', "was 1"),
        ("always @(posedge clk) if (a == 7) $finish;", "calls $finish"),
    ],
)
def test_a_failure_has_its_line_and_its_message(write, body, message):
    with pytest.raises(LaunchError, match=rf"m\.sv:2: .*{re.escape(message)}") as raised:
        Model(imported(write, body), engine="python")(a=[0, 1, 7])
    assert raised.value.cycle == 2


@pytest.mark.parametrize(
    "hidden",
    ["`ifndef SYNTHESIS\n{}\n`endif", "// synthesis translate_off\n{}\n// synthesis translate_on"],
)
def test_hidden_assertions_are_mentioned_and_can_be_had(write, hidden):
    body = hidden.format("always @* assert (a != 7);")
    with pytest.warns(UserWarning, match=r"m.sv:3: .* hides this assertion; .*simulation=True"):
        assert Model(imported(write, body), engine="python")(a=[7]).y.tolist() == [7]
    with pytest.raises(LaunchError, match=r"m\.sv:3"):
        Model(imported(write, body, simulation=True), engine="python")(a=[7])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a[0] |=> @(negedge clk) a[1]", "several clocks"),
        ("a[0] |-> ##[1:5000] a[1]", "too many states"),
        ("accept_on (a[0]) a[1]", "this abort"),
    ],
)
def test_an_assertion_that_cannot_be_modelled_is_refused(write, text, message):
    with pytest.raises(DesignError, match=rf"m\.sv:2: .*{message}"):
        imported(write, f"assert property (@(posedge clk) {text});")


COUNTER = """
module counter(input clk, rst_ni, up, output logic [3:0] n);
  always_ff @(posedge clk or negedge rst_ni)
    if (!rst_ni) n <= 0;
    else if (n == 12) n <= 1;
    else if (up) n <= n == LAST ? 0 : n + 1;
`ifndef SYNTHESIS
  assert property (@(posedge clk) disable iff (!rst_ni) n < 10) else $error("n is %0d", n);
`endif
endmodule
"""


@pytest.mark.slow
def test_the_command_finds_the_reset_and_reports_by_line(write, cli):
    options = "--simulation", "--vectors", 500, "--engine", "python"
    status, said = cli("check", write("counter.sv", COUNTER.replace("LAST", "9")), *options)
    assert (status, "counter.sv:4" in said, "true side of this if" in said) == (0, True, True), said
    assert "warning: runs start after rst_ni has been low" in said
    status, said = cli("check", write("counter.sv", COUNTER.replace("LAST", "10")), *options)
    assert (status, "counter.sv:7" in said, "n is 10" in said) == (1, True, True), said


def test_check_starts_from_any_state_unless_the_reset_is_tied(write):
    design = from_verilog(
        write("c.sv", COUNTER.replace("LAST", "9")), top="counter", simulation=True
    )
    with pytest.raises(Mismatch, match="n is 1"):
        check(design, vectors=500, engine="python")


HIDDEN = "`ifndef SYNTHESIS {} `endif"
SKIPPED = [
    *(
        f"assert property (@(posedge clk) a[0] |-> {rest});"
        for rest in ("s_eventually a[1]", "##[1:$] a[1]", "strong(a[1][->1])", "a[1][->2]")
    ),
    "final assert (a == 1);",
    "wire [7:0] w = a; initial assert (w == 1);",
    HIDDEN.format("always @* assert (a != 7);"),
    HIDDEN.format('always @* if (a == 7) $error("seven");'),
    "endmodule module b; bind m watch u(a); endmodule module rest(input a, output y);",
    HIDDEN.format("watch u(a);"),
]
WATCH = "\nmodule deep(input [7:0] a); always @* assert (a != 7); endmodule\n"
WATCH += "module watch(input [7:0] a); deep u(a); endmodule"
TRUE = (
    "\nreg [3:0] p = 0; always @(posedge clk) p <= p == 9 ? 0 : p + 1; always @* assert (p < 10);"
)


def with_checker(write, body):
    text = f"module m(input clk, input [7:0] a, output [7:0] y);\n{body}\nassign y = a; endmodule"
    with warnings.catch_warnings(action="ignore"):
        return from_verilog(write("m.sv", text + WATCH), top="m", clock="clk")


@pytest.mark.parametrize("body", SKIPPED)
def test_a_module_whose_assertions_are_all_left_out_cannot_pass(write, body):
    with pytest.raises(DesignError, match=r"m\.sv:2: .* no assertion that can be checked"):
        check(with_checker(write, body), vectors=10, engine="python")


@pytest.mark.slow
@pytest.mark.parametrize(
    "body", [SKIPPED[0], SKIPPED[-1], "assert property (@(posedge clk) a[0] s_until !a[0]);"]
)
def test_the_verdict_names_what_was_left_out(write, body):
    result = check(with_checker(write, body + TRUE), vectors=50, engine="python", prove=True)
    assert re.fullmatch(r"proved, but with no check of .* at \S*m\.sv:2", result.verdict)
    assert re.search(r"other assertions: proved(?s:.*)not checked\n  \S*m\.sv:2: ", str(result))


@pytest.mark.parametrize(
    "text",
    [
        "strong(##2 a[1])",
        "s_eventually [1:3] a[1]",
        "eventually [0:0] a[1]",
        "s_nexttime a[1]",
        "a[1] until a[2]",
    ],
)
def test_what_has_a_limit_or_may_wait_for_ever_is_checked_whole(write, text):
    design = with_checker(write, f"assert property (@(posedge clk) a[0] |-> {text});")
    assert declaration(design).netlist.extern.skipped == ()
    with pytest.raises(LaunchError, match=r"m\.sv:2"):
        Model(design, engine="python")(a=[1, 0, 0, 0, 0])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*no run is endless")
@pytest.mark.parametrize("is_extern", [False, True])
def test_so_does_that_of_a_design_that_holds_the_verilog(write, is_extern):
    inner = with_checker(write, SKIPPED[0])
    if is_extern:

        @externmodule(verilog=declaration(inner).netlist.extern.files, name="m", clock="clk")
        class Inner:
            a = Input(UInt(8))
            y = Output(UInt(8))

        inner = Inner()

    @module
    class Outer:
        a = Input(UInt(8))
        y = Output(UInt(8))

        @reference
        def wires(self):
            self.y.drive(self.a)

        @implementation
        def rtl(self):
            self.y.drive(instance(inner, a=self.a).y)

    assert check(Outer(), vectors=20, engine="python").verdict.endswith("m.sv:2")


RESETTING = """
module sub(input clk, input [3:0] v); assume property (@(posedge clk) v != 5); endmodule
module m(input clk, rst_n, other, input [3:0] a, output logic [3:0] y, z);
  always_ff @(posedge clk or negedge rst_n) if (!rst_n) y <= 0; else y <= y + a;
  assert property (@(posedge clk) !rst_n |-> y == 0);
  {}
endmodule
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "line"),
    [
        ("assert property (@(posedge clk) !rst_n |-> a != 5);", 5),
        ("always @(posedge clk or negedge rst_n) if (!rst_n) assert (a != 5);", 5),
        ("always @(posedge other) z <= y; assert property (@(posedge clk) rst_n || a != 5);", 5),
        ("sub u(clk, y);", 1),
        ("sub u(clk, a); assert property (@(posedge clk) a != 5);", None),
    ],
)
def test_what_holds_in_a_reset_and_what_a_submodule_assumes_are_judged(write, body, line):
    design = from_verilog(write("m.sv", RESETTING.format(body)), top="m", reset_n="rst_n")
    with pytest.raises(Mismatch, match=rf"m\.sv:{line}") if line else nullcontext():
        assert check(design, vectors=2000, engine="cpu").verdict == "tested"
