"""`hwgen report`: a design's area and clock rate."""

from __future__ import annotations

import json
import sys

import typer

from hwgen.cli.designs import settle
from hwgen.cli.loading import load_design
from hwgen.cli.options import (
    USUAL_CHIP,
    Chip,
    ChoicesFile,
    Clock,
    File,
    Json,
    Parameters,
    Part,
    Place,
    PlacementSeed,
    Top,
    Uses,
    WideLuts,
)
from hwgen.cli.reports import as_text
from hwgen.passes.pipelining import SlowPath


def report(
    file: File,
    target: Chip = None,
    clock: Clock = None,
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

    chosen = settle(choices, target, clock, parameters, uses, USUAL_CHIP)
    design = load_design(file, top, chosen.parameters, chosen.use)
    try:
        found = synthesis.report(
            design,
            target=chosen.target,
            clock_mhz=chosen.clock_mhz,
            part=part,
            place=place,
            seed=seed,
            wide_luts=wide_luts is not False,
        )
    except SlowPath as missed:
        print(missed, file=sys.stderr)
        raise typer.Exit(1) from None
    print(
        json.dumps(found.as_json(), indent=2)
        if as_json
        else as_text(found, ", with registers around it")
    )
    raise typer.Exit(0 if found.met else 1)
