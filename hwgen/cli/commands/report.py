"""`hwgen report`: a design's area and clock rate."""

from __future__ import annotations

import json as json_module
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from hwgen.cli.app import Clock, File, Json, Parameters, Uses, app
from hwgen.flows.loading import load_design
from hwgen.passes.pipelining import SlowPath

if TYPE_CHECKING:
    from hwgen.synthesis import Report

Chip = Annotated[str, typer.Option(metavar="T", help="fpga.ecp5, fpga.ice40, fpga.xc7 or asic.")]
Part = Annotated[
    str | None,
    typer.Option(metavar="P", help="ECP5: 25k, 45k or 85k, with -7 or -8. iCE40: up5k or hx8k."),
]
Place = Annotated[bool, typer.Option(help="Place and route, or else estimate the clock rate.")]


@app.command()
def report(
    file: File,
    target: Chip = "fpga.ecp5",
    clock: Clock = None,
    part: Part = None,
    place: Place = True,
    parameters: Parameters = None,
    use: Uses = None,
    json: Json = False,
) -> None:
    """Measure area with Yosys and the clock rate with nextpnr. Exits with 1 on a missed clock."""
    from hwgen import synthesis

    design = load_design(file, parameters, use)
    try:
        found = synthesis.report(design, target=target, clock_mhz=clock, part=part, place=place)
    except SlowPath as missed:
        print(missed, file=sys.stderr)
        raise typer.Exit(1) from None
    print(json_module.dumps(found.as_json(), indent=2) if json else _text(found))
    raise typer.Exit(0 if found.met else 1)


def _text(found: Report) -> str:
    counts = {
        "LUTs": found.luts,
        "gates": found.gates,
        "flip-flops": found.flip_flops,
        "DSPs": found.dsps,
        "block RAMs": found.rams,
    }
    lines = [f"{found.top} on {found.target}, with a latency of {found.latency}"]
    lines += [f"  {name:<12}{count:>9,}" for name, count in counts.items() if count is not None]
    if found.fmax_mhz is None:
        return "\n".join([*lines, "It has no clock rate, as no path runs between two registers."])
    how = f"an estimate {found.method}" if found.estimated else found.method
    lines.append(f"  {'clock':<12}{found.fmax_mhz:>9.1f} MHz: {how}, with registers around it")
    lines.append(f"Critical path{', by estimate' * found.path_estimated}:")
    for where, operations in found.critical_path:
        lines += [f"  {where}: {where.text}"] if where else []
        lines.append(f"      {' > '.join(operations)}")
    lines += [f"Note: {note}." for note in found.notes]
    if found.clock_mhz:
        verdict = "Meets" if found.met else "Misses"
        lines.append(f"{verdict} {found.clock_mhz:g} MHz{', by estimate' * found.estimated}.")
    return "\n".join(lines)
