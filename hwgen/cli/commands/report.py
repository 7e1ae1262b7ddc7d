"""`hwgen report`: a design's area and clock rate."""

from __future__ import annotations

import json

import typer

from hwgen.cli.designs import load_chosen, settle
from hwgen.cli.options import (
    USUAL_CHIP,
    Chip,
    ChoicesFile,
    Clock,
    File,
    Interval,
    Json,
    Parameters,
    Part,
    Place,
    PlacementSeed,
    Route,
    Top,
    Uses,
    WideLuts,
)
from hwgen.cli.reports import as_text, missing_a_clock_exits


def report(
    file: File,
    target: Chip = None,
    clock: Clock = None,
    interval: Interval = None,
    route: Route = False,
    part: Part = None,
    place: Place = True,
    seed: PlacementSeed = None,
    wide_luts: WideLuts = None,
    choices: ChoicesFile = None,
    top: Top = None,
    parameters: Parameters = None,
    uses: Uses = None,
    as_json: Json = False,
) -> None:
    """Measure the area with Yosys, and the clock rate with nextpnr or by estimate.

    It exits with 1 unless every path is known to reach --clock and each domain's own rate.
    """
    from hwgen import synthesis

    chosen = settle(
        choices,
        target,
        clock,
        parameters,
        uses,
        USUAL_CHIP,
        interval=interval,
        wide_luts=wide_luts,
        seed=seed,
    )
    with missing_a_clock_exits():
        found = synthesis.report(
            load_chosen(file, top, chosen),
            target=chosen.target,
            clock_mhz=chosen.clock_mhz,
            part=part,
            place=place,
            route=route,
            seed=chosen.seed if place else seed,
            wide_luts=chosen.wide_luts,
        )
    print(
        json.dumps(found.as_json(), indent=2)
        if as_json
        else as_text(found, ", with registers around it")
    )
    raise typer.Exit(0 if found.met else 1)
