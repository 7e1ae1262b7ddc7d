"""Loading the design that the options name, and settling how to build it."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

from hwgen.cli.loading import load_design, open_design
from hwgen.errors import InputError
from hwgen.lang import Design
from hwgen.synthesis.explore.choices import Choices, Interval, read_choices


def pairs(items: list[str] | None, option: str) -> dict[str, str]:
    """Splits each `name=value` that an option was given."""
    split = [item.partition("=") for item in items or ()]
    for name, equals, _ in split:
        if not equals:
            raise InputError(f"{option} {name} has no value", hint=f"write {option} {name}=...")
    return {name.strip(): value.strip() for name, _, value in split}


def load(
    file: str, top: str | None, parameters: list[str] | None, uses: list[str] | None, **reading: Any
) -> Design:
    return load_design(file, top, pairs(parameters, "-p"), pairs(uses, "--use"), reading)


def settle(
    path: Path | None,
    target: str | None,
    clock_mhz: float | None,
    parameters: list[str] | None,
    uses: list[str] | None,
    usual_target: str = "generic",
    *,
    interval: str | None = None,
    wide_luts: bool | None = None,
    seed: int | None = None,
) -> Choices:
    """The choices in a file, if there is one, overridden by the options that are given."""
    stored = read_choices(path) if path else Choices(usual_target)
    chosen = Choices(
        target or stored.target,
        stored.clock_mhz if clock_mhz is None else clock_mhz,
        {**stored.parameters, **pairs(parameters, "-p")},
        {**stored.use, **pairs(uses, "--use")},
        stored.interval if interval is None else interval_in(interval),
        stored.wide_luts,
        stored.seed,
        stored.stretches,
    )
    # What routing found holds only for the design, the target and the clock that were routed.
    chosen = chosen if chosen == stored else replace(chosen, stretches=(), seed=None)
    return replace(
        chosen,
        wide_luts=chosen.wide_luts if wide_luts is None else wide_luts,
        seed=chosen.seed if seed is None else seed,
    )


def load_chosen(file: str, top: str | None, chosen: Choices) -> Design:
    return chosen.applied_to(open_design(file, top)(chosen.parameters))


def interval_in(text: str) -> Interval:
    if text.strip() == "auto":
        return "auto"
    if not text.strip().isdecimal():
        raise InputError(
            f"--interval {text} is not a number", hint="write a number of cycles, or auto"
        )
    return int(text)
