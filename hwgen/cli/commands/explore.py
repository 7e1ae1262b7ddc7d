"""`hwgen explore`: the best trade-offs among the ways to build a design."""

from __future__ import annotations

import json
import sys
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hwgen.cli.designs import interval_in, pairs, settle
from hwgen.cli.loading import open_design
from hwgen.cli.options import (
    USUAL_CHIP,
    Chip,
    File,
    Folder,
    Json,
    Parameters,
    Part,
    Place,
    PlacementSeed,
    Route,
    Scheduler,
    Top,
    Uses,
    Vectors,
    WideLuts,
)
from hwgen.cli.progress import progress_bar
from hwgen.errors import InputError
from hwgen.verilog.building import default_directory

if TYPE_CHECKING:
    from hwgen.synthesis.explore.results import Exploration


def explore(
    file: File,
    target: Chip = None,
    clock: Annotated[
        list[str] | None, typer.Option(metavar="MHZ,...", help="Clocks to pipeline for.")
    ] = None,
    interval: Annotated[
        list[str] | None, typer.Option(metavar="N,...", help="Cycles between transfers to try.")
    ] = None,
    sweep: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=A,B,...", help="Values to try for a parameter."),
    ] = None,
    goal: Annotated[
        str | None,
        typer.Option(metavar="G", help="area, latency or clock. area@200 also needs 200 MHz."),
    ] = None,
    out: Folder = None,
    part: Part = None,
    place: Place = True,
    route: Route = False,
    seed: PlacementSeed = None,
    wide_luts: WideLuts = None,
    vectors: Vectors = 100_000,
    scheduler: Scheduler = None,
    top: Top = None,
    parameters: Parameters = None,
    uses: Uses = None,
    as_json: Json = False,
) -> None:
    """Try implementations, clocks, intervals and parameters, and list the best trade-offs."""
    from hwgen.synthesis.explore import exploring
    from hwgen.synthesis.explore.points import Goal

    with progress_bar() as progress:
        found = exploring.explore(
            open_design(file, top),
            settle(None, target, None, parameters, uses, USUAL_CHIP, seed=seed),
            sweeps=pairs(sweep, "--sweep"),
            clocks=[_rate(text) for texts in clock or () for text in texts.split(",")],
            intervals=[interval_in(text) for texts in interval or () for text in texts.split(",")],
            wide_luts=wide_luts,
            goal=Goal.parse(goal) if goal else None,
            vectors=vectors,
            part=part,
            place=place,
            route=route,
            scheduler=scheduler,
            progress=progress,
        )
    for cause, points in found.failures().items():
        names = (f"{point.status}: {point.choices.describe()}" for point in points)
        print(*names, textwrap.indent(cause, "  "), sep="\n", file=sys.stderr)
    folder = out or default_directory(found.top, f"{found.target}.explore")
    if stale := exploring.stale_choices(found, folder):
        print(f"warning: this run chose nothing; {stale} is an earlier run's", file=sys.stderr)
    if not found.ran:
        raise typer.Exit(2)
    written = exploring.save(found, folder)
    print(json.dumps(found.as_json(), indent=2) if as_json else _text(found, written))
    raise typer.Exit(0 if found.passed else 1)


def _rate(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"--clock {text} is not a number", hint="write --clock 100,150") from None


def _text(found: Exploration, written: list[Path]) -> str:
    table = found.table()
    widths = [max(map(len, column)) for column in zip(*table)]
    lines = [
        "  ".join(f"{cell:{'<' if i < 2 else '>'}{widths[i]}}" for i, cell in enumerate(row))
        for row in table
    ]
    lines += found.notes
    if found.goal:
        lines.append(f"\nFor {found.goal}: {found.outcome}")
    return "\n".join([*lines, "", *(f"wrote {path}" for path in written)])
