"""`hwgen test`: simulating a design's Verilog against its reference."""

from __future__ import annotations

import dataclasses
import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from hwgen.cli.designs import load_chosen, settle
from hwgen.cli.options import (
    ChoicesFile,
    Clock,
    Engine,
    File,
    Interval,
    Json,
    Parameters,
    Part,
    Route,
    Seed,
    Target,
    Top,
    Uses,
    Vectors,
    WideLuts,
)
from hwgen.cli.progress import progress_bar
from hwgen.errors import InputError
from hwgen.lang.elaborate import interface
from hwgen.testing.simulation import VECTORS, read_expected, simulate
from hwgen.verilog.building import default_directory


def test(
    file: File,
    target: Target = None,
    simulator: Annotated[str, typer.Option(metavar="S", help="verilator or icarus.")] = "verilator",
    engine: Engine = "auto",
    vectors: Vectors = VECTORS,
    seed: Seed = 0,
    waves: Annotated[
        bool, typer.Option("--waves", help="Write build/<Top>/<T>/<Top>.vcd.")
    ] = False,
    expected: Annotated[
        Path | None,
        typer.Option(metavar="OUTPUTS", help="Replay the vectors that `hwgen run` wrote."),
    ] = None,
    clock: Clock = None,
    interval: Interval = None,
    route: Route = False,
    part: Part = None,
    route_seed: Annotated[
        int | None, typer.Option(metavar="S", help="With --route, the first seed of the placement.")
    ] = None,
    wide_luts: WideLuts = None,
    choices: ChoicesFile = None,
    top: Top = None,
    parameters: Parameters = None,
    uses: Uses = None,
    as_json: Json = False,
) -> None:
    """Simulate the Verilog under cocotb, and compare it with the reference."""
    chosen = settle(
        choices,
        target,
        clock,
        parameters,
        uses,
        interval=interval,
        wide_luts=wide_luts,
        seed=route_seed,
    )
    design = load_chosen(file, top, chosen)
    if route:
        from hwgen.synthesis import routed

        design = routed(
            design,
            target=chosen.target,
            clock_mhz=chosen.clock_mhz,
            part=part,
            seed=chosen.seed,
            wide_luts=chosen.wide_luts,
        )
    elif (part, route_seed, wide_luts) != (None, None, None):
        raise InputError(
            "a part, a seed or a choice of LUTs would not be used, as nothing is placed and routed",
            hint="add --route",
        )
    name = interface(design).name
    vcd = default_directory(name, chosen.target) / f"{name}.vcd" if waves else None
    earlier = _written_at(vcd)
    try:
        with progress_bar() as progress:
            progress(f"Building and simulating {name}", 0, 1)
            result = simulate(
                design,
                target=chosen.target,
                simulator=simulator,
                engine=engine,
                vectors=vectors,
                seed=seed,
                clock_mhz=chosen.clock_mhz,
                expected=read_expected(design, expected) if expected else None,
                waves=vcd,
            )
    finally:
        if _written_at(vcd) != earlier:
            print(f"waveform: {vcd}", file=sys.stderr if as_json else sys.stdout)
    print(json.dumps(dataclasses.asdict(result), indent=2) if as_json else result)


def _written_at(path: Path | None) -> int | None:
    """Tells this run's waveform from one that an earlier run left."""
    return path.stat().st_mtime_ns if path and path.exists() else None
