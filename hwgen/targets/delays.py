"""A family's delays in picoseconds, from its table.

scripts/measure_delays.py writes each table from small probes. scripts/fit_delays.py then adds the
figures that best predict whole designs, and those are used where there are any.
"""

from __future__ import annotations

import json
import math
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

TABLES = Path(__file__).with_name("tables")
GATE_LEVEL = 40
"""What `asic` takes one level of simple gates to cost. It stands for no real process."""
REGISTER_LEVELS = 4
"""The gate levels that it allows for a register and for the clock's skew."""


@dataclass(frozen=True)
class Curve:
    """A delay that was measured at a few sizes."""

    sizes: tuple[int, ...]
    delays: tuple[int, ...]
    linear: bool = False
    """Whether it grows with the size, as a carry chain does, or with its logarithm."""

    def __call__(self, size: int) -> int:
        if size <= self.sizes[0]:
            return self.delays[0]
        above = min(bisect_left(self.sizes, size), len(self.sizes) - 1)
        scale = float if self.linear else math.log2
        low, high = scale(self.sizes[above - 1]), scale(self.sizes[above])
        rise = self.delays[above] - self.delays[above - 1]
        return round(self.delays[above - 1] + rise * (scale(size) - low) / (high - low))


@dataclass(frozen=True)
class Delays:
    """Each delay includes the wires to the inputs. It is zero for a block that a family lacks."""

    source: str
    margin: float
    """How many times longer than the table says a pipeline's slowest stage is allowed to be."""
    register: int
    """What a cycle spends on a path with no logic."""
    stray: int
    """What the slowest of many paths takes more, at any length, as some wire always goes astray."""
    lut: int
    """One level of logic."""
    gate: int
    """Each level in a run of two-input gates."""
    mux: int
    """Each level in a run of two-way multiplexers."""
    table: int
    """Each bit of a constant table's address, beyond those of one LUT."""
    count: int
    """Each level in a tree that counts bits."""
    case: int
    """Each level of the tree that picks among a switch's values, an array's items or banks."""
    signed: int
    or_equal: int
    """What a comparison takes more, if it has signs, and if it is also true for equal values."""
    late_select: int
    """What a wide multiplexer takes more, if its select comes from a carry chain."""
    merged_sum: int
    """What an adder saves besides, if it is the only user of the one before it."""
    sum_tree: int
    """What it takes more, if it is the only user of two."""
    invert: int
    """The inverter before a carry chain that subtracts. Logic that comes before takes it in."""
    enable: int
    """Into a register's enable or reset."""
    into_select: int
    """The most that logic saves by being just before a wide multiplexer's select."""
    into_block: int
    """What a carry chain or a multiplier saves when it follows logic, and not a register."""
    after_block: int
    """What logic saves when it follows one."""
    between_blocks: int
    """What one saves when it follows another."""
    overlap: int
    """In thousandths, how much of a carry's rippling is hidden by that of an adder before it."""
    crowding: Curve
    """The extra delay of each wire, in a design whose operations give that many bits."""
    fanout: Curve
    """The extra delay of a bit that drives that many loads."""
    add: Curve
    compare: Curve
    equal: Curve
    multiply: Curve
    """By the operands' width, as synthesis builds it from `a * b`."""
    dsp_setup: int = 0
    dsp_launch: int = 0
    dsp_inside: int = 0
    """From a DSP block's input registers to its output register."""
    ram_setup: int = 0
    ram_launch: int = 0


@cache
def delays_of(family: str) -> Delays:
    return from_table(json.loads((TABLES / f"{family}.json").read_text("utf-8")))


def from_table(table: Mapping[str, Any]) -> Delays:
    figures = table.get("fitted", table)
    curves: dict[str, Any] = {
        name: Curve(tuple(map(int, points)), tuple(points.values()), name in table["linear"])
        for name, points in figures["curves"].items()
    }
    return Delays(source=figures["source"], margin=figures["margin"], **figures["delays"], **curves)
