"""Writing a design's MLIR, SystemVerilog, file list and manifest."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hwgen.compiler.compilation import Compilation
from hwgen.drivers import driver_files
from hwgen.ir.collector import paused_collector
from hwgen.lang import Design
from hwgen.lang.modules import routing
from hwgen.lang.register_maps import register_maps
from hwgen.targets import family_of
from hwgen.tools.files import Record, holds, publish
from hwgen.verilog.calls import refuse_calls
from hwgen.verilog.constraints import Constraints
from hwgen.verilog.emission import MARK, Verilog, emit
from hwgen.verilog.manifest import describe
from hwgen.verilog.packaging import package_files

MANIFEST = "manifest.json"
_FORMAT = 1


@dataclass(frozen=True)
class Build:
    """What `build` wrote.

    Attributes:
        directory: The folder, as an absolute path.
        top: The name of the top module in the Verilog.
        mlir: The design's CIRCT IR, as text.
        files: The Verilog files for synthesis, in the order in which to compile them.
        latency: The clock cycles from a row of inputs to its outputs.
        manifest: The contents of `manifest.json`: the ports, instances and files.
        doubts: In words, each reason why it may miss a clock. `report` settles them.

    Example:
        >>> import tempfile
        >>> from hwgen import UInt, build
        >>> from hwgen.lib import Fifo
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     built = build(Fifo(type=UInt(8)), out=folder)
        >>> built.top, built.manifest["clock"]
        ('Fifo', 'clk')
    """

    directory: Path
    top: str
    mlir: str = field(repr=False)
    files: list[Path]
    latency: int
    manifest: dict[str, Any] = field(repr=False)
    doubts: tuple[str, ...] = ()


def write_build(
    design: Design,
    target: str,
    out: str | os.PathLike[str] | None,
    clock_mhz: float | None,
    rewrite: Callable[[Any], object] | None,
    packages: list[str],
    doubts: Iterable[str],
) -> Build:
    """What `hwgen.build` does once the pipeline is settled."""
    compilation = Compilation(design, target, clock_mhz)
    netlist = compilation.hardware
    refuse_calls(netlist)
    # JSON cannot store NumPy's numbers.
    clock_mhz = float(clock_mhz) if clock_mhz else next((d.mhz for d in netlist.domains), None)
    with paused_collector():
        verilog = emit(netlist, rewrite)
    top = verilog.top.name
    directory = Path(out if out is not None else default_directory(top, target)).absolute()
    facts: dict[str, Any] = {
        "format": _FORMAT,
        "note": MARK,
        "target": target,
        "clock_mhz": clock_mhz,
    }
    if held := routing(design):
        facts["routed"] = {"part": held.part, "seed": held.seed, "wide_luts": held.wide_luts}
    timing = Constraints(verilog, family_of(target))
    facts |= describe(verilog, timing)
    facts["rules"] = compilation.rules.counts
    facts["rewrites"] = [one._asdict() for one in compilation.rules.rewrites]
    manifest = publish(
        directory,
        _files(verilog, timing, packages),
        what="the build",
        record=Record(MANIFEST, facts),
        is_own=lambda path: path.name == MANIFEST and holds(path, MARK),
        copies=[name for name, data in verilog.files.items() if MARK.encode() not in data],
    )
    files = [directory / name for name in verilog.synthesis]
    return Build(
        directory,
        top,
        verilog.mlir,
        files,
        netlist.latency,
        manifest,
        (*doubts, *compilation.doubts),
    )


def default_directory(top: str, target: str) -> Path:
    return Path("build", top, str(target).replace(os.sep, "_"))


def _files(verilog: Verilog, timing: Constraints, packages: list[str]) -> dict[str, bytes]:
    def listing(names: Iterable[str]) -> str:
        return "".join(f"{name}\n" for name in names)

    top = verilog.top.name
    texts = {f"{top}.mlir": verilog.mlir, f"{top}.f": listing(verilog.synthesis)}
    if verilog.simulation:
        texts[f"{top}_sim.f"] = listing([*verilog.synthesis, *verilog.simulation])
    texts |= timing.files(timing.family.constraints) | package_files(packages, verilog, timing)
    texts |= driver_files(top, register_maps(verilog.top.netlist), MARK)
    return verilog.files | {name: text.encode() for name, text in texts.items()}
