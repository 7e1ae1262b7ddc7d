"""The application, and the arguments that its commands share."""

from __future__ import annotations

from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"hwgen {version('hwgen')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Generate hardware from Python, and check it against its reference.

    Exit status: 0 fine, 1 a mismatch or a missed goal, 2 anything that kept it from running.
    """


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
