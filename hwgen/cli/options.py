"""The arguments and options that more than one command takes."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from hwgen.targets import BUILT_IN_TARGETS, FAMILIES

USUAL_CHIP = "fpga.ecp5"
_PARTS = " ".join(
    f"For {name}: {', '.join(family.placer.parts)}."
    for name, family in FAMILIES.items()
    if family.placer
)

File = Annotated[
    str,
    typer.Argument(
        metavar="FILE",
        help="A Python file, a .v or .sv file, or a .f list of Verilog files. A Python file's "
        "design is its variable `top`, or else its last module. FILE:Name picks another.",
    ),
]
Top = Annotated[str | None, typer.Option(metavar="NAME", help="The top module, as FILE:NAME.")]
Parameters = Annotated[
    list[str] | None,
    typer.Option("-p", "--parameter", metavar="NAME=VALUE", help="Set a parameter."),
]
Uses = Annotated[
    list[str] | None,
    typer.Option(
        "--use", metavar="MODULE=IMPLEMENTATION", help="Choose a module's implementation."
    ),
]
Target = Annotated[
    str | None,
    typer.Option(
        metavar="T",
        help=f"{', '.join(BUILT_IN_TARGETS)}, or your own. The default is generic.",
    ),
]
Clock = Annotated[float | None, typer.Option(metavar="MHZ", help="Pipeline to meet this clock.")]
Engine = Annotated[
    str, typer.Option(metavar="E", help="auto, cuda, cpu, python, verilator or icarus.")
]
Vectors = Annotated[int, typer.Option(min=1, metavar="N", help="How many input rows to compare.")]
Seed = Annotated[int, typer.Option(metavar="S", help="The seed of the stimuli.")]
Folder = Annotated[
    Path | None, typer.Option("-o", "--out", metavar="DIR", help="The output folder.")
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Chip = Annotated[
    str | None,
    typer.Option(metavar="T", help=f"{', '.join(FAMILIES)}. The default is {USUAL_CHIP}."),
]
Part = Annotated[
    str | None,
    typer.Option(metavar="P", help=f"The part to place on. {_PARTS}"),
]
Place = Annotated[bool, typer.Option(help="Place and route. --no-place estimates the clock rate.")]
Route = Annotated[
    bool,
    typer.Option("--route", help="Place and route to find the fewest stages that meet the clock."),
]
Interval = Annotated[
    str | None,
    typer.Option(
        metavar="N", help="Take a transfer every N cycles, or with auto, as the clock needs."
    ),
]
PlacementSeed = Annotated[int | None, typer.Option(metavar="S", help="The seed of the placement.")]
WideLuts = Annotated[
    bool | None,
    typer.Option(help="Let Yosys join LUTs into wider ones. Without them it often takes fewer."),
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on the workers of a Dask scheduler.")
]
ChoicesFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Take the choices that `explore --goal` wrote.")
]
Simulation = Annotated[
    bool,
    typer.Option("--simulation", help="Read Verilog as a simulator does, without SYNTHESIS."),
]
