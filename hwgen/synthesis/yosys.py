"""Synthesising Verilog with Yosys, and counting what it made."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hwgen.tools import programs

NETLIST = "netlist.json"


class Flow(NamedTuple):
    commands: str
    resources: Mapping[str, Mapping[str, int]]
    """For each kind of resource, how many of it each type of cell takes, by pattern."""


FLOWS = {
    "fpga.ecp5": Flow(
        "synth_ecp5 -top {top}",
        {
            "luts": {"LUT4": 1, "CCU2C": 2, "TRELLIS_DPR16X4": 6},
            "flip_flops": {"TRELLIS_FF": 1},
            "dsps": {"MULT18X18D": 1},
            "rams": {"P?DPW?16KD": 1},
        },
    ),
    "fpga.ice40": Flow(
        "synth_ice40 -dsp -top {top}",
        {
            "luts": {"SB_LUT4": 1},
            "flip_flops": {"SB_DFF.*": 1},
            "dsps": {"SB_MAC16": 1},
            "rams": {"SB_RAM40_4K.*|SB_SPRAM256KA": 1},
        },
    ),
    "fpga.xc7": Flow(
        "synth_xilinx -flatten -noiopad -noclkbuf -top {top}",
        {
            "luts": {
                r"LUT\d|INV|SRLC?\d+E|RAM(32|64)X1S": 1,
                "RAM(32|64)X1D|RAM128X1S": 2,
                "RAM(32|64)M|RAM128X1D|RAM256X1S": 4,
            },
            "flip_flops": {"FD[RSCP]E(_1)?": 1},
            "dsps": {"DSP48E1": 1},
            "rams": {"RAMB18E1": 1, "RAMB36E1": 2},
        },
    ),
    "asic": Flow(
        "synth -flatten -noabc -top {top}; dffunmap; abc -script +strash;dch;map;topo; opt_clean",
        {
            "gates": {r"\$_(N?AND|N?OR|XN?OR|NOT|ANDNOT|ORNOT|N?MUX)_": 1},
            "flip_flops": {r"\$_.*DFF.*": 1},
        },
    ),
}


def run(folder: Path, commands: Sequence[str], what: str) -> None:
    """Runs a script in a folder. It must name files relative to that, in plain letters."""
    (folder / "synthesis.ys").write_text("\n".join([*commands, ""]))
    result = programs.run(
        [programs.find("yosys"), "-q", "-s", "synthesis.ys"], what=what, cwd=folder, check=False
    )
    if result.returncode:
        said = result.stdout + result.stderr
        error = re.search(r"^.*ERROR.*", said, re.MULTILINE)
        raise programs.failure(what, said[error.start() if error else 0 :])


def read(files: Sequence[str]) -> str:
    return " ".join(["read_verilog -sv", *files])


def module(folder: Path, top: str) -> dict[str, Any]:
    """One module of the netlist that `write_json` left."""
    found: dict[str, Any] = json.loads((folder / NETLIST).read_bytes())["modules"][top]
    return found


def cells(statistics: Path) -> dict[str, int]:
    """How many cells of each type `stat -json` counted."""
    counts: dict[str, int] = json.loads(statistics.read_bytes())["design"]["num_cells_by_type"]
    return {kind: count for kind, count in counts.items() if kind != "$scopeinfo"}


def resources(family: str, cells: Mapping[str, int]) -> dict[str, int]:
    used = Counter(dict.fromkeys(FLOWS[family].resources, 0))
    for resource, patterns in FLOWS[family].resources.items():
        for pattern, each in patterns.items():
            used[resource] += each * sum(n for k, n in cells.items() if re.fullmatch(pattern, k))
    return dict(used)
