"""`hwgen check`: comparing implementations with the reference."""

from __future__ import annotations

import dataclasses
import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from hwgen.checking import check as checking
from hwgen.cli.designs import load
from hwgen.cli.options import Engine, File, Json, Parameters, Scheduler, Seed, Simulation, Top, Uses
from hwgen.cli.progress import progress_bar
from hwgen.errors import Mismatch
from hwgen.importers import FIND


def check(
    file: File,
    exhaustive: Annotated[bool, typer.Option("--exhaustive", help="Try every input.")] = False,
    prove: Annotated[
        bool, typer.Option("--prove", help="Prove it, with bitwuzla and ABC.")
    ] = False,
    mutate: Annotated[
        bool, typer.Option("--mutate", help="Plant faults, and list those that pass.")
    ] = False,
    waves: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a failure's trace as a VCD file.")
    ] = None,
    cycles: Annotated[
        int, typer.Option(min=1, metavar="N", help="Cycles to prove, where all cannot be.")
    ] = 32,
    timeout: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="The time allowed for each proof.")
    ] = 300,
    vectors: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The fewest rows to compare: a million.")
    ] = None,
    seed: Seed = 0,
    engine: Engine = "auto",
    scheduler: Scheduler = None,
    top: Top = None,
    parameters: Parameters = None,
    uses: Uses = None,
    simulation: Simulation = False,
    reset: Annotated[
        list[str] | None, typer.Option(metavar="PIN", help="The Verilog's active-high reset.")
    ] = None,
    reset_n: Annotated[
        list[str] | None, typer.Option(metavar="PIN", help="The Verilog's active-low reset.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Compare every implementation with the reference."""
    resets = {"reset": reset, "reset_n": reset_n} if reset or reset_n else {"reset": FIND}
    design = load(file, top, parameters, uses, simulation=simulation, **resets)
    try:
        with progress_bar() as progress:
            result = checking.check(
                design,
                vectors=vectors,
                exhaustive=exhaustive,
                prove=prove,
                mutate=mutate,
                cycles=cycles,
                timeout=timeout,
                scheduler=scheduler,
                seed=seed,
                engine=engine,
                progress=progress,
            )
    except Mismatch as mismatch:
        if waves:
            mismatch.waves(waves)
            print(f"waveform: {waves}", file=sys.stderr if as_json else sys.stdout)
        raise
    facts = {**dataclasses.asdict(result), "verdict": result.verdict}
    print(json.dumps(facts, indent=2) if as_json else result)
