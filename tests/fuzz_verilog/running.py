"""Making modules, and running them in hwgen and in each simulator."""

import random
import re
import shutil
import warnings
from pathlib import Path
from typing import NamedTuple

from benchmarks import verilator
from hwgen import HwgenError, Model, ToolError, from_verilog
from hwgen.tools import programs
from tests.fuzz_verilog.expressions import DECLARATIONS
from tests.fuzz_verilog.kinds import KINDS

ROWS = 24
_INPUTS = "input clk, rst_n, input [15:0] a, b, input [7:0] c"


class Generated(NamedTuple):
    name: str
    kind: str
    text: str
    image: str
    simulators: tuple[str, ...]


def generate(seed, kinds=KINDS):
    rng, name = random.Random(seed), f"m{seed}"
    (kind,) = rng.choices(list(kinds), list(kinds.values()))
    piece = kind(rng)
    head = f"module {name}({_INPUTS}, output [63:0] Y);"
    text = f"{piece.outside}\n{head}{DECLARATIONS}{piece.body}\nendmodule\n"
    text = text.replace("NAME", f"{name}_part")
    return Generated(name, kind.__name__, text, piece.image, piece.simulators)


def stimuli(seed):
    rng = random.Random(seed)

    def value(width):
        return rng.choice([0, (1 << width) - 1, *(rng.getrandbits(width) for _ in range(8))])

    rows = [
        (int(n == 0 or rng.random() < 0.85), value(16), value(16), value(8)) for n in range(ROWS)
    ]
    return dict(zip(("rst_n", "a", "b", "c"), zip(*rows)))


def _bench(modules):
    lines = [f"module bench(input show, {_INPUTS});"]
    for one in modules:
        lines.append(
            f"wire [63:0] {one.name}_y; {one.name} {one.name}_u(clk, rst_n, a, b, c, {one.name}_y);"
        )
        lines.append(f'always @(posedge show) $display("{one.name} %b", {one.name}_y);')
    return "\n".join([*lines, "endmodule\n"])


def _icarus(folder, files, inputs):
    steps = (
        f"clk = 0; show = 0; #1 {{rst_n, a, b, c}} = {{1'd{r}, 16'd{a}, 16'd{b}, 8'd{c}}}; "
        "#1 show = 1; #1 clk = 1; #1;"
        for r, a, b, c in zip(*inputs.values())
    )
    (folder / "driver.sv").write_text(
        "module driver; reg show, clk, rst_n; reg [15:0] a, b; reg [7:0] c;\n"
        f"bench u(show, clk, rst_n, a, b, c); initial begin {' '.join(steps)} end endmodule"
    )
    command = [
        programs.find("iverilog"),
        "-g2012",
        "-gstrict-expr-width",
        "-o",
        "all.vvp",
        "driver.sv",
        *files,
    ]
    programs.run(command, what="Icarus", cwd=folder)
    return programs.run([programs.find("vvp"), "all.vvp"], what="Icarus", cwd=folder).stdout


def _verilator(folder, files, inputs):
    shutil.rmtree(folder / "obj_dir", ignore_errors=True)
    made = verilator.verilate(folder, "bench", files)
    steps = (
        f"t.clk = t.show = 0; t.eval(); t.rst_n = {r}; t.a = {a}; t.b = {b}; t.c = {c}; t.eval();"
        "t.show = 1; t.eval(); t.clk = 1; t.eval();"
        for r, a, b, c in zip(*inputs.values())
    )
    (made / "main.cpp").write_text(
        f'#include "Vtop.h"\nint main() {{ Vtop t; t.rst_n = 1; {" ".join(steps)} }}'
    )
    verilator.link(made, folder / "all", verilator.QUICK)
    return programs.run([folder / "all"], what="Verilator", cwd=folder).stdout


SIMULATORS = {"icarus": _icarus, "verilator": _verilator}


def simulated(simulator, modules, folder, inputs):
    """Each module's output in each row, as binary digits."""
    if not (modules := [one for one in modules if simulator in one.simulators]):
        return {}
    (folder / "bench.sv").write_text(_bench(modules))
    try:
        said = SIMULATORS[simulator](
            folder, ["bench.sv", *(f"{m.name}.sv" for m in modules)], inputs
        )
    except ToolError as error:  # it gives up on a few, which it then does not judge
        named = re.findall(
            r"(m\d+)\.sv:[\d:]+ (?:assert|error|sorry)|Error[^\n]*?(m\d+)\.sv", str(error)
        )
        rest = [one for one in modules if all(one.name not in pair for pair in named)]
        half = len(modules) // 2
        parts = (
            [rest] if len(rest) < len(modules) else [modules[:half], modules[half:]] * bool(half)
        )
        return {
            k: v for part in parts for k, v in simulated(simulator, part, folder, inputs).items()
        }
    shown = {one.name: [] for one in modules}
    for name, digits in re.findall(r"^(m\d+) ([01xz]{64})$", said, re.MULTILINE):
        shown[name].append(digits)
    assert all(len(rows) == ROWS for rows in shown.values()), said
    return shown


def _difference(ours, theirs):
    """Where a simulator has an X or a Z, any value will do."""
    for row, (value, digits) in enumerate(zip(ours, theirs, strict=True)):
        if any(digit in "01" and digit != own for own, digit in zip(f"{value:064b}", digits)):
            return f"row {row}:\n  hwgen     {value:064b}\n  simulator {digits}"
    return None


def compare(modules, folder: Path, simulators=tuple(SIMULATORS), seed=0):
    """For each module, what differs from each simulator that ran it, or None."""
    inputs = stimuli(seed)
    for one in modules:
        (folder / f"{one.name}.sv").write_text(one.text)
        (folder / f"{one.name}_part.hex").write_bytes(one.image.encode())
    shown = {name: simulated(name, modules, folder, inputs) for name in simulators}
    for one in modules:
        if not (
            judges := {name: rows[one.name] for name, rows in shown.items() if one.name in rows}
        ):
            continue
        try:
            with warnings.catch_warnings(action="ignore"):
                design = from_verilog(folder / f"{one.name}.sv", top=one.name, clock="clk")
        except HwgenError as error:
            yield one, dict.fromkeys(judges, str(error))
            continue
        ours = Model(design, engine="python")(**inputs).Y.tolist()
        yield one, {name: _difference(ours, rows) for name, rows in judges.items()}
