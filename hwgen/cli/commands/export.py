"""`hwgen export`: a model as a shared library and a C header."""

from __future__ import annotations

from typing import Annotated

import typer

from hwgen.cli.app import Clock, File, Folder, Parameters, Top, Uses, app
from hwgen.flows.loading import load_design, with_top


@app.command()
def export(
    file: File,
    engine: Annotated[str, typer.Option(metavar="E", help="cpu or cuda.")] = "cpu",
    out: Folder = None,
    target: Annotated[
        str | None, typer.Option(metavar="T", help="Model this target's hardware.")
    ] = None,
    clock: Clock = None,
    raw: Annotated[bool, typer.Option("--raw", help="Pass every scalar as its bits.")] = False,
    arch: Annotated[
        list[int] | None,
        typer.Option(metavar="N", help="A GPU's compute capability, such as 90. Default: many."),
    ] = None,
    top: Top = None,
    parameters: Parameters = None,
    use: Uses = None,
) -> None:
    """Write the model as lib<Top>.so and <Top>.h, by default to build/<Top>/<E>."""
    from hwgen.flows import export as flow

    written = flow.export(
        load_design(with_top(file, top), parameters, use),
        engine=engine,
        out=out,
        target=target,
        clock_mhz=clock,
        raw=raw,
        architectures=arch or (),
    )
    print(f"Exported the model for {engine}:\n  {written.library}\n  {written.header}")
