"""`build`: a design's files, with its pipeline as estimated or as settled by routing."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from typing import Any

from hwgen.compiler.compilation import as_routed
from hwgen.errors import InputError, here
from hwgen.lang import Design
from hwgen.verilog.building import Build, write_build
from hwgen.verilog.packaging import packages_named


def build(
    design: Design,
    *,
    target: str = "generic",
    out: str | os.PathLike[str] | None = None,
    clock_mhz: float | None = None,
    rewrite: Callable[[Any], object] | None = None,
    package: str | Iterable[str] = (),
    route: bool = False,
    part: str | None = None,
    seed: int | None = None,
    wide_luts: bool = True,
) -> Build:
    """Writes a design's SystemVerilog, CIRCT IR, file list, timing constraints and manifest.

    The new build replaces the last one in the folder whole, or not at all. Files that you added
    stay. If it would overwrite a file that you wrote or edited, it changes nothing.

    Args:
        design: An instance of a `@module` class.
        target: Chooses each module's implementation, such as `"fpga.ecp5"` or `"asic"`.
        out: The folder to write into. The default is `build/<Top>/<target>`.
        clock_mhz: A clock rate to pipeline for. With several domains, it is the first one's.
        rewrite: A function that may edit the CIRCT module before it becomes Verilog.
        package: `"fusesoc"` for a core file, `"vivado"` for a wrapper with Vivado's interface
            attributes and a script that packages it, or a list of both.
        route: Whether to settle the pipeline by placing and routing, on an ECP5 or an iCE40: the
            fewest stages that really meet the clock, over three seeds.
        part: With `route`, the part to place on, as in `report`.
        seed: With `route`, the first seed to try. The manifest has the one that met the clock.
        wide_luts: With `route`, whether Yosys may join LUTs into wider ones, as in `report`.

    Returns:
        The folder, the files and the latency.

    Raises:
        DesignError: The design is wrong, or cannot reach the clock rate.
        InputError: One of your files is in the way, or the folder cannot be written.

    Example:
        >>> import tempfile
        >>> from hwgen import UInt, build
        >>> from hwgen.lib import Fifo
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     built = build(Fifo(type=UInt(8)), target="fpga", out=folder)
        >>> built.files[-1].name
        'Fifo.sv'
    """
    target, clock_mhz = as_routed(design, target, clock_mhz)
    packages, notes = packages_named(package, target), []
    if route:
        from hwgen.synthesis.reports import settled

        design, *_, found = settled(design, target, clock_mhz, part, seed, wide_luts, rewrite)
        notes = [
            f"the clock is not known to be met: nothing timed {what}" for what in found.untimed
        ]
    elif (part, seed, wide_luts) != (None, None, True):
        raise InputError(
            "a part, a seed or a choice of LUTs would not be used, as nothing is placed and routed",
            hint="add --route, or route=True",
            where=here(),
        )
    return write_build(design, target, out, clock_mhz, rewrite, packages, notes)
