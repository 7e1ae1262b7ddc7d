"""`hwgen build`: writing a design's Verilog."""

from __future__ import annotations

import os

from hwgen.cli.app import Clock, File, Folder, Json, Parameters, Target, Top, Uses, app
from hwgen.cli.options import ChoicesFile
from hwgen.flows import build as flow
from hwgen.flows.choices import settle
from hwgen.flows.loading import with_top


@app.command()
def build(
    file: File,
    target: Target = None,
    clock: Clock = None,
    out: Folder = None,
    choices: ChoicesFile = None,
    top: Top = None,
    parameters: Parameters = None,
    uses: Uses = None,
    as_json: Json = False,
) -> None:
    """Write CIRCT IR, SystemVerilog, a file list and a manifest, by default to build/<Top>/<T>."""
    chosen = settle(choices, target, clock, parameters, uses)
    design, target, clock = chosen.design(with_top(file, top)), chosen.target, chosen.clock_mhz
    built = flow.build(design, target=target, out=out, clock_mhz=clock)
    if as_json:
        print((built.directory / flow.MANIFEST).read_text("utf-8"), end="")
        return
    print(f"Built {built.top} for {target}, with a latency of {built.latency}:")
    folder = out or os.path.relpath(built.directory)
    names = [f"{built.top}.mlir", *(path.name for path in built.files), f"{built.top}.f"]
    for name in [*names, flow.MANIFEST]:
        print(f"  {os.path.join(folder, name)}")
