"""Running the tools on a design's Verilog, once for each content."""

from __future__ import annotations

import json
import operator
import re
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from hwgen.errors import ToolError
from hwgen.synthesis import nextpnr, yosys
from hwgen.tools import cache, programs
from hwgen.verilog import Module, Verilog

_FORMAT = "1"
_HARNESS = "hwgen$harness"
_INSIDE = "design."
_MISSING = re.compile(r"Module `\\?(\S+)' referenced in module")


class Measurement(NamedTuple):
    cells: dict[str, int]
    mhz: float | None = None
    """After placing and routing, if there is any path between registers."""
    levels: int | None = None
    """The gates on the longest path, if the cells are gates."""
    starts: tuple[str, ...] = ()
    passes: tuple[str, ...] = ()
    """The names in the Verilog that the critical path starts at, and that it meets after."""


class Placement(NamedTuple):
    placer: nextpnr.Placer
    part: str
    mhz: float


def measure(
    verilog: Verilog,
    commands: str,
    placement: Placement | None,
    call: Callable[..., Measurement] = operator.call,
) -> Measurement:
    """Synthesises with those Yosys commands, and then places and routes, if told where.

    `call` may run the tools elsewhere: what it is given can be pickled, and the cache stays here.
    """
    top = verilog.top
    script = [yosys.read(verilog.synthesis), commands.format(top=top.name)]
    script += ["tee -q -o cells.json stat -json", "tee -q -o levels.txt ltp -noff t:$_* w:*"]
    files = dict(verilog.files)
    key: list[str | bytes] = [_FORMAT, programs.version("yosys")]
    if placement:
        files["harness.inc"] = _harness(top, placement.placer).encode()
        script += ["read_verilog harness.inc", f"hierarchy -top {_HARNESS}", "flatten"]
        # With no pins but the clock, a design fits however many ports it has.
        script += [f"delete -port {_HARNESS}/w:pins_*", f"write_json {yosys.NETLIST}"]
        key += [placement.placer.version(), repr(placement._replace(mhz=float(placement.mhz)))]

    def make(entry: Path) -> None:
        found = call(_run_tools, files, script, placement, top.name)
        (entry / "measurement.json").write_text(json.dumps(found))

    key += [*script, *(part for file in sorted(files.items()) for part in file)]
    entry = cache.entry("synthesis", key, make)
    return Measurement(*json.loads((entry / "measurement.json").read_bytes()))


def _run_tools(
    files: dict[str, bytes], script: list[str], placement: Placement | None, top: str
) -> Measurement:
    with tempfile.TemporaryDirectory(prefix="hwgen-") as scratch:
        folder = Path(scratch)
        for name, data in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data)
        _synthesise(folder, script, top)
        return _results(folder, placement, top)


def _synthesise(folder: Path, script: list[str], top: str) -> None:
    try:
        yosys.run(folder, script, f"synthesising {top}")
    except ToolError as error:
        if missing := _MISSING.search(error.message):
            raise ToolError(
                f"synthesising {top} failed: {missing[1]} has no Verilog, "
                "and is not a primitive of this target",
                hint="give the extern its files with verilog=, or choose a target that has it",
            ) from None
        raise


def _results(folder: Path, placement: Placement | None, top: str) -> Measurement:
    cells = yosys.cells(folder / "cells.json")
    if placement is None:
        levels = re.findall(r"length=(\d+)", (folder / "levels.txt").read_text("utf-8"))
        return Measurement(cells, levels=max(map(int, levels), default=0))
    placed = nextpnr.place(folder, *placement, top)
    paths = [path for path in placed["critical_paths"] if path["from"] == path["to"] != "<async>"]
    if not placed["fmax"] or not paths:
        return Measurement(cells)
    mhz = min(clock["achieved"] for clock in placed["fmax"].values())
    starts, passes = _names(paths[0]["path"], yosys.module(folder, _HARNESS))
    return Measurement(cells, mhz, None, starts, passes)


def _harness(top: Module, placer: nextpnr.Placer) -> str:
    """Registers around the synthesised design, so that the paths at its ports are timed."""
    netlist = top.netlist
    ports = [(top.ports[p.name], p.width, True) for p in netlist.inputs if p.width]
    ports += [("rst", 1, True)] * top.clocked
    ports += [(top.ports[p.name], p.width, False) for p in netlist.outputs if p.width]
    pins, lines, connections = ["input clk"], [], [".clk(clk)"] * top.clocked
    for number, (name, width, is_input) in enumerate(ports):
        outer, inner = f"pins_{number}", f"port_{number}"
        pins.append(f"{'input' if is_input else 'output'} [{width - 1}:0] {outer}")
        connections.append(f".{name}({inner})")
        lines.append(f"wire [{width - 1}:0] {inner};")
        d, q = (outer, inner) if is_input else (inner, outer)
        lines += [
            placer.flip_flop.format(name=f"hold_{number}_{i}", d=f"{d}[{i}]", q=f"{q}[{i}]")
            for i in range(width)
        ]
    design = f"{top.name} \\{_INSIDE[:-1]} ({', '.join(connections)});"
    return "\n".join([f"module {_HARNESS}({', '.join(pins)});", *lines, design, "endmodule\n"])


def _names(path: list[Any], module: dict[str, Any]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Every name of a path's first net and cell, and those of the rest with its last register."""
    bit_of, names_of = {}, dict[int, list[str]]()
    for name, net in module["netnames"].items():
        for index, bit in enumerate(net["bits"], net.get("offset", 0)):
            bit_of[name] = bit_of[f"{name}[{index}]"] = bit
            names_of.setdefault(bit, []).append(name)
    bits = [bit_of.get(step["net"]) for step in path if step["type"] == "routing"]
    first, last = path[0]["from"]["cell"], path[-1]["to"]["cell"]
    # An iCE40's logic cell is named for its flip-flop, or for the LUT that drives that.
    pins = module["cells"].get(re.sub("_(DFF)?LC$", "", last), {}).get("connections", {})
    if "O" in pins:
        cells = (cell["connections"] for cell in module["cells"].values())
        bits += pins["O"][:1]
        pins = next((other for other in cells if other.get("D") == pins["O"]), {})
    bits += pins.get("Q", [])

    def inside(cell: str, bits: list[Any]) -> tuple[str, ...]:
        names = [name for bit in bits for name in names_of.get(bit, [])]
        # A block's cell is named for the instance or the memory that it came from.
        names += [cell[: dot.start()] for dot in re.finditer(r"\.", cell)]
        return tuple(name.removeprefix(_INSIDE) for name in names if name.startswith(_INSIDE))

    return inside(first, bits[:1]), inside(last, bits[1:])
