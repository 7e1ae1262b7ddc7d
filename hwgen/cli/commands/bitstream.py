"""`hwgen bitstream`: a design for an ECP5 or iCE40 board."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Annotated

import typer

from hwgen.cli.designs import load_chosen, settle
from hwgen.cli.options import (
    USUAL_CHIP,
    ChoicesFile,
    Clock,
    File,
    Folder,
    Interval,
    Json,
    Parameters,
    PlacementSeed,
    Route,
    Top,
    Uses,
    WideLuts,
)
from hwgen.cli.reports import as_text, missing_a_clock_exits
from hwgen.targets import FAMILIES

_DEVICES = " ".join(
    f"For {name}: {', '.join(family.placer.packer.devices)}."
    for name, family in FAMILIES.items()
    if family.placer
)


def bitstream(
    file: File,
    pins: Annotated[
        Path, typer.Option(metavar="FILE", help="The board's pins: LPF for ECP5, PCF for iCE40.")
    ],
    target: Annotated[
        str | None,
        typer.Option(metavar="T", help="fpga.ecp5, which is the default, or fpga.ice40."),
    ] = None,
    clock: Clock = None,
    interval: Interval = None,
    device: Annotated[
        str | None, typer.Option(metavar="D", help=f"The first is the default. {_DEVICES}")
    ] = None,
    package: Annotated[
        str | None, typer.Option(metavar="P", help="The chip's package, such as CABGA256 or sg48.")
    ] = None,
    speed: Annotated[
        int | None, typer.Option(metavar="G", help="An ECP5's speed grade: 6, 7 or 8.")
    ] = None,
    route: Route = False,
    seed: PlacementSeed = None,
    wide_luts: WideLuts = None,
    allow_unused_pins: Annotated[
        bool,
        typer.Option("--allow-unused-pins", help="Let the file name ports that are not there."),
    ] = False,
    out: Folder = None,
    choices: ChoicesFile = None,
    top: Top = None,
    parameters: Parameters = None,
    uses: Uses = None,
    as_json: Json = False,
) -> None:
    """Make a bitstream with Yosys and nextpnr, by default in build/<Top>/<T>.bitstream.

    It exits with 1 unless every clock is known to be met.
    """
    from hwgen import synthesis

    chosen = settle(
        choices, target, clock, parameters, uses, USUAL_CHIP, interval=interval, wide_luts=wide_luts
    )
    with missing_a_clock_exits():
        made = synthesis.bitstream(
            load_chosen(file, top, chosen),
            target=chosen.target,
            pins=pins,
            out=out,
            clock_mhz=chosen.clock_mhz,
            device=device,
            package=package,
            speed=speed,
            route=route,
            seed=1 if seed is None else seed,
            wide_luts=chosen.wide_luts,
            allow_unused_pins=allow_unused_pins,
        )
    written = made.file and (str(out / made.file.name) if out else os.path.relpath(made.file))
    if as_json:
        print(json.dumps({**made.report.as_json(), "file": written}, indent=2))
    else:
        print(as_text(made.report, ""))
        print(f"Wrote {written}" if written else "Wrote no bitstream, as it would not work.")
    raise typer.Exit(0 if made.met else 1)
