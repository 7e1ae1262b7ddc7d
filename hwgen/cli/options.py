"""The arguments and options that more than one command takes."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

File = Annotated[
    str,
    typer.Argument(
        metavar="FILE",
        help="A Python file, whose design is `top`, else its last module; FILE:Name picks another. "
        "Or Verilog: a .v or .sv file, or a .f list of them.",
    ),
]
Top = Annotated[str | None, typer.Option(metavar="NAME", help="The top module, as FILE:NAME.")]
Parameters = Annotated[
    list[str] | None,
    typer.Option("-p", "--parameter", metavar="NAME=VALUE", help="Set a parameter."),
]
Uses = Annotated[
    list[str] | None,
    typer.Option("--use", metavar="MODULE=IMPLEMENTATION", help="Hold a module to a choice."),
]
Target = Annotated[
    str | None,
    typer.Option(
        metavar="T",
        help="generic (the default), fpga, fpga.xc7, fpga.ice40, fpga.ecp5, asic, or your own.",
    ),
]
Clock = Annotated[float | None, typer.Option(metavar="MHZ", help="Pipeline to meet this clock.")]
Engine = Annotated[
    str, typer.Option(metavar="E", help="auto, cuda, cpu, python, verilator or icarus.")
]
Vectors = Annotated[int, typer.Option(min=1, metavar="N", help="How many input rows to compare.")]
Seed = Annotated[int, typer.Option(metavar="S", help="The seed of the stimuli.")]
Folder = Annotated[Path | None, typer.Option("-o", "--out", metavar="DIR", help="Where to write.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Chip = Annotated[
    str | None,
    typer.Option(metavar="T", help="fpga.ecp5 (the default), fpga.ice40, fpga.xc7 or asic."),
]
Part = Annotated[
    str | None,
    typer.Option(metavar="P", help="ECP5: 25k, 45k or 85k, with -7 or -8. iCE40: up5k or hx8k."),
]
Place = Annotated[bool, typer.Option(help="Place and route, or else estimate the clock rate.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on the workers of a Dask scheduler.")
]
ChoicesFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Take the choices that `explore --goal` wrote.")
]
