"""Placing and routing a synthesised netlist with nextpnr."""

from __future__ import annotations

import json
import re
import sys
from importlib import metadata
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

from hwgen.errors import InputError, ToolError, here, suggest
from hwgen.synthesis.yosys import NETLIST
from hwgen.targets import Placer
from hwgen.tools import programs

_UTILISATION = re.compile(r"^Info:\s+(\w+):\s+(\d+)/\s*(\d+)\s+\d+%", re.MULTILINE)
_ROUTED, _PACKED = "hwgen-routed", "hwgen-packed"
_SEEDS = 2_000_000_000


class Placement(NamedTuple):
    placer: Placer
    part: str
    mhz: float
    """The aim for each clock that has no other."""
    options: tuple[str, ...] = ()
    """Those for a board's device. Otherwise the part is one of the placer's own."""
    pins: tuple[str, str] | None = None
    """For a bitstream, the suffix and the text of the file of pins."""
    seed: int | None = None
    """None for nextpnr's own."""


def version(placer: Placer) -> str:
    try:
        return metadata.version(placer.package)
    except metadata.PackageNotFoundError:
        raise ToolError(
            f"placing and routing needs {placer.package}, which is not installed",
            hint="pip install 'hwgen[place]'; or --no-place measures the area alone",
        ) from None


def part_named(placer: Placer, name: str | None) -> str:
    """The name, if the family has such a part. With no name, its default part."""
    if name is not None and name not in placer.parts:
        raise InputError(
            f"there is no {placer.architecture} part {name!r}", hint=suggest(name, placer.parts)
        )
    return name or next(iter(placer.parts))


def checked_seed(seed: object) -> int | None:
    """A seed that a user gave."""
    if seed is None:
        return None
    if not isinstance(seed, Integral) or isinstance(seed, bool) or not 0 <= int(seed) < _SEEDS:
        raise InputError(
            f"the seed is an int that is not negative and below {_SEEDS:,}, not {seed!r}",
            where=here(),
        )
    return int(seed)


def _run(placer: Placer, program: str, arguments: list[str], folder: Path, what: str) -> Any:
    """It runs in a sandbox with a /tmp of its own, so paths must be relative."""
    package = placer.package.replace("-", "_")
    start = f"import sys, {package} as p; sys.exit(p.run_{program}(sys.argv[1:]))"
    command = [sys.executable, "-c", start, *arguments]
    return programs.run(command, what=what, cwd=folder, check=False)


def pack(folder: Path, placer: Placer, design: str) -> bytes:
    """The bitstream of what `place` left in a folder."""
    what = f"packing the bitstream of {design}"
    result = _run(placer, placer.packer.program, [_ROUTED, _PACKED], folder, what)
    if result.returncode:
        raise programs.failure(what, result.stdout + result.stderr)
    return (folder / _PACKED).read_bytes()


def place(folder: Path, placement: Placement, design: str) -> dict[str, Any]:
    """nextpnr's report on the netlist in a folder."""
    placer, part, mhz, chosen, pins, seed = placement
    architecture = placer.architecture
    options = ["--json", NETLIST, "--report", "placed.json", "--freq", f"{mhz:f}"]
    options += ["--timing-allow-fail", *(chosen or [*placer.options, *placer.parts[part]])]
    if seed is not None:
        options += ["--seed", str(seed)]
    if pins:
        suffix, text = pins
        (folder / f"hwgen-pins{suffix}").write_text(text, "utf-8")
        options += [f"--{suffix[1:]}", f"hwgen-pins{suffix}", placer.packer.output, _ROUTED]
    what = f"placing and routing {design}"
    result = _run(placer, f"nextpnr_{architecture}", options, folder, what)
    if not result.returncode:
        report: dict[str, Any] = json.loads((folder / "placed.json").read_bytes())
        return report
    said = result.stdout + result.stderr
    short = [
        f"{int(used):,} {placer.in_words.get(kind, kind)} of {int(available):,}"
        for kind, used, available in _UTILISATION.findall(said)
        if int(used) > int(available)
    ]
    if short:
        raise ToolError(
            f"{design} is too large for the {architecture} {part}: it needs {', '.join(short)}",
            hint=f"--device chooses among {', '.join(placer.packer.devices)}"
            if pins
            else f"--part chooses among {', '.join(placer.parts)}; "
            "--no-place measures the area alone",
        )
    raise programs.failure(what, "\n".join(re.findall("ERROR.*", said)) or said)
