"""Placing and routing a synthesised netlist with nextpnr."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

from hwgen.errors import InputError, ToolError, suggest
from hwgen.synthesis.yosys import NETLIST
from hwgen.tools import programs


class Placer(NamedTuple):
    architecture: str
    options: tuple[str, ...]
    parts: Mapping[str, tuple[str, ...]]
    """The options for each part, the default first."""
    flip_flop: str
    """An instance of the plainest one."""

    @property
    def package(self) -> str:
        return f"yowasp-nextpnr-{self.architecture}"

    def version(self) -> str:
        try:
            return metadata.version(self.package)
        except metadata.PackageNotFoundError:
            raise ToolError(
                f"placing and routing needs {self.package}, which is not installed",
                hint="pip install 'hwgen[place]'; or --no-place measures the area alone",
            ) from None

    def part(self, name: str | None) -> str:
        if name is not None and name not in self.parts:
            raise InputError(
                f"there is no {self.architecture} part {name!r}", hint=suggest(name, self.parts)
            )
        return name or next(iter(self.parts))


PLACERS = {
    "fpga.ecp5": Placer(
        "ecp5",
        ("--out-of-context", "--package", "CABGA381"),
        {
            f"{size}k{grade}": (f"--{size}k", "--speed", grade[1:] or "6")
            for grade in ("", "-7", "-8")
            for size in (25, 45, 85)
        },
        "TRELLIS_FF {name} (.CLK(clk), .LSR(1'b0), .DI({d}), .Q({q}));",
    ),
    "fpga.ice40": Placer(
        "ice40",
        (),
        {"up5k": ("--up5k", "--package", "sg48"), "hx8k": ("--hx8k", "--package", "ct256")},
        "SB_DFF {name} (.C(clk), .D({d}), .Q({q}));",
    ),
}

_UTILISATION = re.compile(r"^Info:\s+(\w+):\s+(\d+)/\s*(\d+)\s+\d+%", re.MULTILINE)
_IN_WORDS = {
    "TRELLIS_COMB": "LUTs",
    "TRELLIS_FF": "flip-flops",
    "MULT18X18D": "DSP blocks",
    "DP16KD": "block RAMs",
    "ICESTORM_LC": "logic cells",
    "ICESTORM_DSP": "DSP blocks",
    "ICESTORM_RAM": "block RAMs",
}


def place(folder: Path, placer: Placer, part: str, mhz: float, design: str) -> dict[str, Any]:
    """nextpnr's report on the netlist in a folder."""
    package, architecture = placer.package.replace("-", "_"), placer.architecture
    start = f"import sys, {package} as p; sys.exit(p.run_nextpnr_{architecture}(sys.argv[1:]))"
    options = ["--json", NETLIST, "--report", "placed.json", "--freq", f"{mhz:f}"]
    options += ["--timing-allow-fail", *placer.options, *placer.parts[part]]
    what = f"placing and routing {design}"
    # It runs in a sandbox with a /tmp of its own, so paths are relative.
    result = programs.run(
        [sys.executable, "-c", start, *options], what=what, cwd=folder, check=False
    )
    if not result.returncode:
        report: dict[str, Any] = json.loads((folder / "placed.json").read_bytes())
        return report
    said = result.stdout + result.stderr
    short = [
        f"{int(used):,} {_IN_WORDS.get(kind, kind)} of {int(available):,}"
        for kind, used, available in _UTILISATION.findall(said)
        if int(used) > int(available)
    ]
    if short:
        raise ToolError(
            f"{design} is too large for the {architecture} {part}: it needs {', '.join(short)}",
            hint=f"--part chooses among {', '.join(placer.parts)}; "
            "--no-place measures the area alone",
        )
    raise programs.failure(what, "\n".join(re.findall("ERROR.*", said)) or said)
