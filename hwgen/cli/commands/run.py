"""`hwgen run`: running a model on a file of vectors."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from hwgen.cli.designs import load
from hwgen.cli.options import Clock, Engine, File, Parameters, Simulation, Top, Uses
from hwgen.compiler.accelerating import Accelerator
from hwgen.errors import InputError
from hwgen.host.job_files import run_job_file
from hwgen.running.model import Model
from hwgen.running.vectors import run_file


def _count(text: str) -> tuple[str, int]:
    name, _, count = text.partition("=")
    if not count.isdecimal():
        raise InputError(f"--count takes STREAM=N, not {text!r}", hint="as in --count m_axis=100")
    return name, int(count)


def run(
    file: File,
    inputs: Annotated[Path, typer.Argument(metavar="INPUTS", help="A .csv or .npz file.")],
    out: Annotated[
        Path, typer.Option("-o", "--out", metavar="OUTPUTS", help="A .csv or .npz file to write.")
    ],
    target: Annotated[
        str | None, typer.Option(metavar="T", help="Run this target's hardware, not the reference.")
    ] = None,
    clock: Clock = None,
    engine: Engine = "auto",
    top: Top = None,
    parameters: Parameters = None,
    uses: Uses = None,
    simulation: Simulation = False,
    counts: Annotated[
        list[str] | None,
        typer.Option(
            "--count", metavar="STREAM=N", help="The transfers of an accelerator's output stream."
        ),
    ] = None,
) -> None:
    """Run the model on a file of vectors, and write the inputs with the outputs.

    An accelerator runs the file as one job, through its driver.
    """
    design = load(file, top, parameters, uses, simulation=simulation)
    if isinstance(design, Accelerator):
        options = {"engine": engine, "target": target, "clock_mhz": clock}
        print(
            *run_job_file(design, inputs, out, dict(map(_count, counts or ())), **options), sep="\n"
        )
        return
    if counts:
        raise InputError("--count is for an accelerator's streams", hint="leave it out")
    model = Model(design, target=target, engine=engine, clock_mhz=clock, raw=True)
    rows = run_file(model, inputs, out)
    print(f"ran {rows:,} vectors on {model.engine}, and wrote {out}")
