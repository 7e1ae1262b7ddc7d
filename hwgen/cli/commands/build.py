"""`hwgen build`: writing a design's Verilog."""

from __future__ import annotations

import json
import os
import sys
from typing import Annotated

import typer

from hwgen import building
from hwgen.cli.designs import load_chosen, settle
from hwgen.cli.options import (
    ChoicesFile,
    Clock,
    File,
    Folder,
    Interval,
    Json,
    Parameters,
    Part,
    PlacementSeed,
    Route,
    Target,
    Top,
    Uses,
    WideLuts,
)
from hwgen.compiler.rules.usage import Rewrite, summary
from hwgen.verilog.building import MANIFEST


def build(
    file: File,
    target: Target = None,
    clock: Clock = None,
    interval: Interval = None,
    route: Route = False,
    part: Part = None,
    seed: PlacementSeed = None,
    wide_luts: WideLuts = None,
    out: Folder = None,
    package: Annotated[
        list[str] | None,
        typer.Option(metavar="KIND,...", help="Also package it for fusesoc or vivado."),
    ] = None,
    choices: ChoicesFile = None,
    top: Top = None,
    parameters: Parameters = None,
    uses: Uses = None,
    as_json: Json = False,
) -> None:
    """Write CIRCT IR, SystemVerilog, constraints and a manifest, by default to build/<Top>/<T>."""
    chosen = settle(
        choices, target, clock, parameters, uses, interval=interval, wide_luts=wide_luts, seed=seed
    )
    design = load_chosen(file, top, chosen)
    built = building.build(
        design,
        target=chosen.target,
        out=out,
        clock_mhz=chosen.clock_mhz,
        package=package or (),
        route=route,
        part=part,
        # A file's choices for the tools matter only if they run.
        seed=chosen.seed if route else seed,
        wide_luts=chosen.wide_luts if route else wide_luts is not False,
    )
    for doubt in built.doubts:
        print(f"warning: {doubt}", file=sys.stderr)
    if built.doubts and not route:
        print("  hint: `hwgen report` measures it", file=sys.stderr)
    if as_json:
        print(json.dumps(built.manifest, indent=2))
        return
    how = ", as settled by routing" * ("routed" in built.manifest)
    print(f"Built {built.top} for {chosen.target}, with a latency of {built.latency}{how}:")
    folder = out or os.path.relpath(built.directory)
    for name in [*built.manifest["written"], MANIFEST]:
        print(f"  {os.path.join(folder, name)}")
    for line in summary([Rewrite(**one) for one in built.manifest["rewrites"]]):
        print(line)
