"""Measuring a design on a target, with its pipeline as estimated or as settled by routing."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from hwgen.errors import Location
from hwgen.lang import Design
from hwgen.passes.pipelining import SlowPath
from hwgen.synthesis.jobs import prepare
from hwgen.synthesis.results import Report
from hwgen.synthesis.routing import SEEDS, Attempt, fewest_stages, finish, once


def report(
    design: Design,
    *,
    target: str,
    clock_mhz: float | None = None,
    part: str | None = None,
    place: bool = True,
    route: bool = False,
    seed: int | None = None,
    wide_luts: bool = True,
) -> Report:
    """Measures a design's area with Yosys, and its clock rate with nextpnr or by estimate.

    It synthesises the Verilog that `build` writes. The tools' results are cached by content.

    Args:
        design: An instance of a `@module` class.
        target: `"fpga.ecp5"`, `"fpga.ice40"`, `"fpga.xc7"` or `"asic"`, or a name below one.
        clock_mhz: A clock rate to pipeline for, which with several domains is the first one's.
            `Report.met` says whether it is reached, and every other domain's too.
        part: The part to place on, such as `"45k"` for an ECP5 or `"hx8k"` for an iCE40.
        place: Whether to place and route, on the targets that nextpnr supports. Without that,
            the rate is an estimate.
        route: Whether to settle the pipeline by placing and routing, as `routed` does. If no
            pipeline meets the clocks, the report is of the one that came nearest.
        seed: The seed of the placement, or with `route` the first. By default, nextpnr's own.
        wide_luts: Whether Yosys may join LUTs into wider ones, on an ECP5 or a 7-series part.
            False is its `-nowidelut`, which often takes far fewer LUTs.

    Raises:
        DesignError: The design is wrong. One that misses its clock is measured, and not refused.
        ToolError: A tool is missing or failed, or the design does not fit the part.

    Example:
        >>> from hwgen import UInt
        >>> from hwgen.lib import Fifo
        >>> report(Fifo(type=UInt(8), depth=2), target="asic", clock_mhz=100).met
        True
    """
    ready = partial(prepare, target=target, clock_mhz=clock_mhz, part=part, place=place)
    ready = partial(ready, seed=seed, wide_luts=wide_luts)
    return finish(fewest_stages(design, ready) if route else once(design, ready(design))).report


def routed(
    design: Design,
    *,
    target: str,
    clock_mhz: float | None = None,
    part: str | None = None,
    seed: int | None = None,
    wide_luts: bool = True,
) -> Design:
    """The same design, held to the fewest stages that meet its clocks once placed and routed.

    It is the pipeline that `route=True` gives. `Model`, `check`, `build`, `report` and the others
    all take the result as that hardware, on its target and at its clock.

    Args:
        design: An instance of a `@module` class.
        target: `"fpga.ecp5"` or `"fpga.ice40"`, or a name below one.
        clock_mhz: The clock rate to meet. With several domains, it is the first one's.
        part: The part to place on, as in `report`.
        seed: The first of the three seeds to try. By default, nextpnr's own and then 1 and 2.
        wide_luts: Whether Yosys may join LUTs into wider ones, as in `report`.

    Raises:
        DesignError: The design is wrong, or no pipeline that was tried meets the clock.
        ToolError: A tool is missing or failed, or the design does not fit the part.

    Example:
        >>> from hwgen import Model, UInt
        >>> from hwgen.lib import ConstMul
        >>> design = routed(ConstMul(constant=3, type=UInt(4)), target="fpga.ice40", clock_mhz=12)
        >>> Model(design, engine="python").latency
        0
    """
    return settled(design, target, clock_mhz, part, seed, wide_luts).design


def settled(
    design: Design,
    target: str,
    clock_mhz: float | None,
    part: str | None,
    seed: int | None,
    wide_luts: bool,
    rewrite: Callable[[Any], object] | None = None,
) -> Attempt:
    """The attempt that meets the clocks. If none does, it raises with the best one's figures."""
    ready = partial(prepare, target=target, clock_mhz=clock_mhz, part=part, place=True)
    ready = partial(ready, seed=seed, wide_luts=wide_luts, rewrite=rewrite)
    found = finish(fewest_stages(design, ready))
    if (best := found.report).met is not False:
        return found
    if slow := [rate for rate in best.domains or (best,) if rate.missed]:
        name = f" in {slow[0].name}" if len(best.domains) > 1 else ""  # type: ignore[union-attr]
        asked, reached = f"{slow[0].clock_mhz:g} MHz{name}", f"reaches {slow[0].fmax_mhz:g} MHz"
        steps, loop = slow[0].critical_path, slow[0].loop
    else:
        crossing = next(crossing for crossing in best.crossings if crossing.missed)
        asked = f"{crossing.limit_ns:g} ns from {crossing.source} to {crossing.sink}"
        reached, steps, loop = f"takes {crossing.delay_ns:g} ns", crossing.critical_path, ""
    lines: list[Location] = [step.where for step in steps if step.where]
    raise SlowPath(
        f"{best.top} does not meet {asked} on {best.target}: the best pipeline {reached}, placed "
        f"and routed on the {best.part} with up to {SEEDS} seeds:"
        + "".join(f"\n    {line}: {line.text}" for line in lines)
        + f"\n  the loop's registers: {loop}" * bool(loop),
        hint="ask for a slower clock, shorten that path, or try other seeds",
        where=next(iter(lines), found.job.netlist.where),
    )
