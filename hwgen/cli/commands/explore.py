"""`hwgen explore`."""

from __future__ import annotations

import json
import sys
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hwgen.cli.app import File, Folder, Json, Parameters, Top, Uses, Vectors, app
from hwgen.cli.options import Chip, Part, Place, Scheduler
from hwgen.cli.progress import progress_bar
from hwgen.errors import InputError
from hwgen.flows.choices import settle
from hwgen.flows.loading import pairs, with_top

if TYPE_CHECKING:
    from hwgen.synthesis.explore.points import Exploration


@app.command()
def explore(
    file: File,
    target: Chip = None,
    clock: Annotated[
        list[str] | None, typer.Option(metavar="MHZ,...", help="Clocks to pipeline for.")
    ] = None,
    sweep: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=A,B,...", help="Values to try for a parameter."),
    ] = None,
    goal: Annotated[
        str | None,
        typer.Option(metavar="G", help="area, latency or clock; or such as area@200, for 200 MHz."),
    ] = None,
    out: Folder = None,
    part: Part = None,
    place: Place = True,
    vectors: Vectors = 100_000,
    scheduler: Scheduler = None,
    top: Top = None,
    parameters: Parameters = None,
    uses: Uses = None,
    as_json: Json = False,
) -> None:
    """Check and measure implementations, clocks and parameters, and give the Pareto front."""
    from hwgen.synthesis.explore import exploring
    from hwgen.synthesis.explore.points import Goal

    with progress_bar() as progress:
        found = exploring.explore(
            with_top(file, top),
            settle(None, target, None, parameters, uses, "fpga.ecp5"),
            sweeps=pairs(sweep, "--sweep"),
            clocks=[_rate(text) for texts in clock or () for text in texts.split(",")],
            goal=Goal.parse(goal) if goal else None,
            vectors=vectors,
            part=part,
            place=place,
            scheduler=scheduler,
            progress=progress,
        )
    by_cause: dict[str, list[str]] = {}
    for point in (point for point in found.points if point.cause):
        by_cause.setdefault(str(point.cause), []).append(
            f"{point.status}: {point.choices.describe()}"
        )
    for cause, names in by_cause.items():
        print(*names, textwrap.indent(cause, "  "), sep="\n", file=sys.stderr)
    statuses = {point.status for point in found.points}
    if statuses == {"failed"}:
        raise typer.Exit(2)
    written = exploring.save(found, out or Path("build", found.top, f"{found.target}.explore"))
    print(json.dumps(found.as_json(), indent=2) if as_json else _text(found, written))
    raise typer.Exit(int("mismatch" in statuses or bool(found.goal and not found.best)))


def _rate(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"--clock {text} is not a number", hint="write --clock 100,150") from None


def _text(found: Exploration, written: list[Path]) -> str:
    table = found.table()
    widths = [max(map(len, column)) for column in zip(*table)]
    lines = [
        "  ".join(f"{cell:{'<' if i < 2 else '>'}{widths[i]}}" for i, cell in enumerate(row))
        for row in table
    ]
    lines += found.notes
    if found.goal:
        best = found.best.choices.describe() if found.best else "none is that fast"
        lines.append(f"\nFor {found.goal}: {best}")
    return "\n".join([*lines, "", *(f"wrote {path}" for path in written)])
