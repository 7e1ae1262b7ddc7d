"""Options that the commands which build or measure share."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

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
