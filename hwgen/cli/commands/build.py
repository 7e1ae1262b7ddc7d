"""`hwgen build`: writing a design's Verilog."""

from __future__ import annotations

import os

from hwgen.cli.app import Clock, File, Folder, Json, Parameters, Target, Uses, app
from hwgen.flows import build as flow
from hwgen.flows.loading import load_design


@app.command()
def build(
    file: File,
    target: Target = "generic",
    clock: Clock = None,
    out: Folder = None,
    parameters: Parameters = None,
    use: Uses = None,
    json: Json = False,
) -> None:
    """Write CIRCT IR, SystemVerilog, a file list and a manifest, by default to build/<Top>/<T>."""
    built = flow.build(load_design(file, parameters, use), target=target, out=out, clock_mhz=clock)
    if json:
        print((built.directory / flow.MANIFEST).read_text("utf-8"), end="")
        return
    print(f"Built {built.top} for {target}, with a latency of {built.latency}:")
    folder = out or os.path.relpath(built.directory)
    names = [f"{built.top}.mlir", *(path.name for path in built.files), f"{built.top}.f"]
    for name in [*names, flow.MANIFEST]:
        print(f"  {os.path.join(folder, name)}")
