"""Measures a family's delays on small probes, and writes its table into hwgen/targets/tables/.

python scripts/measure_delays.py fpga.ecp5 fpga.ice40 fpga.xc7 asic

This drops any fitted figures. Run scripts/fit_delays.py afterwards for a family that had them.
"""

from __future__ import annotations

import argparse
import json
import math
import re
import tempfile
from collections.abc import Callable
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

from hwgen.synthesis import nextpnr, yosys
from hwgen.targets import FAMILIES, Family
from hwgen.targets.delays import GATE_LEVEL, REGISTER_LEVELS, TABLES
from hwgen.tools import programs
from hwgen.tools.files import write_atomically

CLOCKS_A_RUN = 7
"""Each probe has a clock of its own, and so its own rate. An iCE40 has eight clock networks."""
XC7_WIRE = 400
"""Nothing open routes a 7-series part, so each hop between slices is given this much."""
SIZES = {
    "fanout": (4, 16, 64, 256),
    "add": (4, 16, 32, 64, 128),
    "compare": (4, 16, 64, 128),
    "equal": (4, 16, 64, 256),
    "multiply": (4, 8, 16, 32),
}
DEPTH = 4
"""Of the runs of LUTs and of multiplexers. Each hides the wires to its ends."""


class Probe(NamedTuple):
    """Verilog from the registers `a` and `b` to `y`, which goes to a register."""

    width: int
    body: str


def lut_levels(inputs: int, levels: int) -> Probe:
    """Each level mixes that many bits of the last, in a way that cannot be simplified."""
    lines = ["wire [31:0] v0 = a;"]
    for level in range(levels):
        v = f"v{level}"
        taps = [f"32'({{{v}, {v}}} >> {(k * k + k * level) % 32})" for k in range(inputs)]
        mixed = taps[0]
        for k, tap in enumerate(taps[1:]):
            mixed = f"({mixed} {'^' if k % 2 else '&'} {tap})"
        lines.append(f"(* keep *) wire [31:0] v{level + 1} = {mixed};")
    return Probe(32, "\n".join([*lines, f"assign y = v{levels};"]))


def registered_dsp(family: Family, result: str) -> Probe:
    """A product `p` between the block's own registers."""
    assert family.dsp
    if family.dsp.verilog:
        product = f"{family.dsp.verilog.stem} block (clk, a[17:0], b[17:0], p);"
    else:
        product = (
            "reg [15:0] q, r; reg [31:0] m; assign p = m;\n"
            "always @(posedge clk) begin q <= a; r <= b; m <= q * r; end"
        )
    return Probe(36, f"(* keep *) wire [35:0] p;\n{product}\nassign y = {result};")


def block_ram(result: str) -> Probe:
    """A word `p` in the block's own register."""
    return Probe(
        32,
        "(* no_rw_check *) reg [15:0] m [0:1023]; reg [15:0] q; (* keep *) wire [15:0] p = q;\n"
        "always @(posedge clk) begin if (a[31]) m[b[9:0]] <= b[31:16]; q <= m[a[9:0]]; end\n"
        f"assign y = {result};",
    )


def probes(family: Family) -> dict[str, Probe]:
    inputs = family.lut_inputs or 2
    found = {
        "lut_1": lut_levels(inputs, 1),
        "lut_n": lut_levels(inputs, 1 + DEPTH),
        "mux": Probe(32, "assign y = {a, a} >> b[4:0];"),
    }
    makers: dict[str, Callable[[int], Probe]] = {
        "fanout": lambda n: Probe(n + 1, f"assign y = a[{n - 1}:0] ^ {{{n}{{b[0]}}}};"),
        "add": lambda n: Probe(n, "assign y = a + b;"),
        "compare": lambda n: Probe(n, "assign y = a < b;"),
        "equal": lambda n: Probe(n, "assign y = a == b;"),
        "multiply": lambda n: Probe(2 * n, f"assign y = a[{n - 1}:0] * b[{n - 1}:0];"),
    }
    found |= {f"{name}_{n}": makers[name](n) for name, sizes in SIZES.items() for n in sizes}
    if family.name == "fpga.xc7":  # its DSP block would take in any register that starts at zero
        for name in (f"multiply_{n}" for n in SIZES["multiply"]):
            found[name] = found[name]._replace(body=f"initial {{a, b, o}} = '1; {found[name].body}")
    if family.dsp:
        found |= {
            "dsp_setup": registered_dsp(family, "0"),
            "dsp_launch": registered_dsp(family, "p ^ b"),
            "ram_setup": block_ram("0"),
            "ram_launch": block_ram("p ^ a[25:10]"),
        }
    return found


def verilog(name: str, probe: Probe) -> str:
    top = f"[{probe.width - 1}:0]"
    return (
        f"module {name}(input clk, input {top} i, j, (* keep *) output reg {top} o);\n"
        f"(* keep *) reg {top} a, b; wire {top} y;\n{probe.body}\n"
        "always @(posedge clk) begin a <= i; b <= j; o <= y; end\nendmodule\n"
    )


def write(folder: Path, family: Family, batch: dict[str, Probe]) -> str:
    """Writes the probes and a top module around them. Returns the command that reads them."""
    ports = [
        f"input clk_{name}, input [{p.width - 1}:0] i_{name}, j_{name}, "
        f"output [{p.width - 1}:0] o_{name}"
        for name, p in batch.items()
    ]
    instances = [f"{n} u_{n}(clk_{n}, i_{n}, j_{n}, o_{n});\n" for n in batch]
    texts = [verilog(name, probe) for name, probe in batch.items()]
    if family.dsp and family.dsp.verilog:
        texts.append(family.dsp.verilog.read_text())
    top = f"module top({', '.join(ports)});\n{''.join(instances)}endmodule\n"
    (folder / "probes.sv").write_text("".join([*texts, top]))
    return yosys.read(["probes.sv"])


def placed_periods(folder: Path, family: Family, found: dict[str, Probe]) -> dict[str, int]:
    placer, periods = family.placer, {}
    assert placer
    # Neighbouring DSP blocks share their clock pins, so those probes get a run each.
    blocks = [["dsp_setup", "ram_setup"], ["dsp_launch", "ram_launch"]]
    logic = [name for name in found if not name.startswith(("dsp", "ram"))]
    runs = -(-len(logic) // CLOCKS_A_RUN)
    for names in (*blocks, *(logic[run::runs] for run in range(runs))):
        batch = {name: found[name] for name in names}
        synthesis = family.synthesis.commands.format(top="top")
        if names not in blocks:
            # nextpnr takes every pin of an SB_MAC16 for a register's, so time these in logic.
            synthesis = synthesis.replace(" -dsp", "")
        commands = [write(folder, family, batch), synthesis, "delete -port top/w:[ijo]_*"]
        yosys.run(folder, [*commands, f"write_json {yosys.NETLIST}"], "synthesising the probes")
        placement = nextpnr.Placement(placer, nextpnr.part_named(placer, None), 500)
        report = nextpnr.place(folder, placement, "the probes")
        for clock, rate in report["fmax"].items():
            if name := re.match(r"clk_(\w+?)(\$|$)", clock):
                periods[name[1]] = round(1e6 / rate["achieved"])
        for path in report["critical_paths"]:
            if "clk_multiply_16" in path["from"] and "clk" in path["to"]:
                cells = (step["delay"] for step in path["path"] if step["type"] == "logic")
                periods["dsp_inside"] = round(1000 * max(cells))
    return periods


def unplaced_periods(folder: Path, family: Family, found: dict[str, Probe]) -> dict[str, int]:
    """From the cells' own delays, or by counting gates."""
    synthesis = family.synthesis.commands.format(top="top").replace(" -flatten", "")
    timer = "sta" if family.lut_inputs else "ltp -noff"
    timers = [f"tee -q -o {name}.txt {timer} {name}" for name in found]
    cells = ["read_verilog -overwrite -lib -specify +/xilinx/cells_sim.v"] * bool(family.lut_inputs)
    yosys.run(folder, [write(folder, family, found), synthesis, *cells, *timers], "timing probes")
    periods = {}
    for name in found:
        text = (folder / f"{name}.txt").read_text()
        if family.lut_inputs:
            hops = 1 + len(re.findall(r"\((LUT\d|DSP48E1)\.", text))
            periods[name] = int(re.findall(r"time in .* is (\d+)", text)[0]) + hops * XC7_WIRE
        else:
            levels = int(re.findall(r"length=(\d+)", text)[0])
            periods[name] = (levels + REGISTER_LEVELS) * GATE_LEVEL
    return periods


def table(family: Family, source: str, periods: dict[str, int]) -> dict[str, object]:
    lut = (periods["lut_n"] - periods["lut_1"]) // DEPTH
    register = periods["lut_1"] - lut

    def curve(name: str, base: int) -> dict[int, int]:
        delays = (max(periods[f"{name}_{n}"] - base, 0) for n in SIZES[name])
        return dict(zip(SIZES[name], accumulate(delays, max)))

    curves = {name: curve(name, register) for name in SIZES}
    curves["fanout"] = curve("fanout", periods[f"fanout_{SIZES['fanout'][0]}"])
    delays = {"register": register, "lut": lut, "mux": (periods["mux"] - register) // 5}
    if family.dsp:
        for block in ("dsp", "ram"):
            delays[f"{block}_setup"] = max(periods[f"{block}_setup"] - register, 0)
            delays[f"{block}_launch"] = max(periods[f"{block}_launch"] - periods["lut_1"], 0)
        delays["dsp_inside"] = periods.get("dsp_inside", 0)
    linear = ["add", "compare"] if family.lut_inputs else []
    found = {"format": 2, "source": source, "delays": delays, "curves": curves, "linear": linear}
    return with_assumptions(family, found)


def with_assumptions(family: Family, found: dict[str, Any]) -> dict[str, Any]:
    """Adds the figures that no probe shows, and that only a fit to whole designs can improve."""
    delays, lut = found["delays"], found["delays"]["lut"]
    # A probe gives the slowest of many wires, and one path seldom meets several that slow.
    saving = round(0.2 * lut) if family.placer else 0
    delays |= {"gate": round(lut / math.log2(family.lut_inputs or 2)), "table": delays["mux"]}
    delays |= {"count": next(iter(found["curves"]["add"].values())), "enable": 0, "overlap": 0}
    delays |= dict.fromkeys(["into_block", "after_block", "between_blocks"], saving)
    delays |= {"into_select": lut, "case": delays["mux"], "signed": delays["gate"]}
    delays |= dict.fromkeys(["or_equal", "late_select", "merged_sum", "sum_tree", "stray"], 0)
    # Where the chain cannot subtract, a comparison is an adder with an inverter before it.
    add, compare = (list(found["curves"][name].values())[1] for name in ("add", "compare"))
    delays["invert"] = 0 if family.chain_subtracts else max(compare - add, 0)
    longer = round(0.8 * lut) if family.lut_inputs else 0
    found["curves"]["crowding"] = {200: 0, 800: 0, 1600: 0, 3200: 0, 20_000: longer}
    return found | {"margin": 1.15 if family.placer else 1.25 if family.lut_inputs else 1}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="+", choices=FAMILIES)
    for name in parser.parse_args().families:
        family = FAMILIES[name]
        source = f"Yosys {programs.version('yosys')}"
        with tempfile.TemporaryDirectory() as folder:
            if placer := family.placer:
                part = nextpnr.part_named(placer, None)
                source += f" and {placer.package} {nextpnr.version(placer)}, {part}"
                periods = placed_periods(Path(folder), family, probes(family))
            else:
                source += "'s cell delays" if family.lut_inputs else "'s gate levels"
                periods = unplaced_periods(Path(folder), family, probes(family))
        print(name, periods)
        text = json.dumps(table(family, source, periods), indent=2)
        write_atomically(TABLES / f"{name}.json", f"{text}\n".encode())


if __name__ == "__main__":
    main()
