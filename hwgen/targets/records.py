"""What hwgen needs to know of a family of devices, to pipeline, build and measure for it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple


@dataclass(frozen=True)
class Dsp:
    """A hard multiplier."""

    widths: tuple[int, int]
    """The widths of its signed operands, the wider first."""
    unsigned: bool
    """Whether it also takes two unsigned operands of those widths."""
    verilog: Path | None = None
    """A module that uses the block's own registers, if synthesis does not move any into it."""
    primitive: str | None = None
    """The name of the extern in `hwgen.lib` that instantiates it as a multiplier and an adder."""
    registers_operands: bool = False
    """Whether that extern's first of two registers is before the multiplier, or else after it."""
    accumulates: bool = False
    """Whether synthesis moves an accumulator that follows a product into the block."""
    assumed_mhz: float | None = None
    """The highest rate that reports credit it with, where no open tool has a figure for that."""


class Synthesis(NamedTuple):
    """How Yosys synthesises for the family."""

    commands: str
    """With `{top}` for the name of the top module."""
    resources: Mapping[str, Mapping[str, int]]
    """For each resource, how much of it a cell takes, by a pattern for the cell's type."""
    other_cells: str
    """A pattern for the other cells of ordinary logic. Any cell beyond these is a black box."""
    without_wide_luts: str = ""
    """The option that stops it joining LUTs into wider ones, if the family has those."""


class Packer(NamedTuple):
    """How a placed design becomes a bitstream."""

    program: str
    suffix: str
    output: str
    """The option with which nextpnr writes what the packer reads."""
    devices: Mapping[str, str]
    """Each device, with its usual package. The first is the default."""
    speeds: tuple[str, ...] = ()
    """The speed grades, slowest first."""
    without_dsps: tuple[str, ...] = ()
    """The devices that have no DSP blocks."""


class Placer(NamedTuple):
    """How nextpnr places and routes for the family."""

    architecture: str
    options: tuple[str, ...]
    parts: Mapping[str, tuple[str, ...]]
    """The options for each part. The first part is the default."""
    flip_flops: tuple[str, str]
    """The Verilog of an instance of the plainest flip-flop, for a rising and a falling edge."""
    in_words: Mapping[str, str]
    """What to call each resource in nextpnr's report."""
    times_through_dsps: bool
    """Whether it times a path through a DSP block that has no registers."""
    packer: Packer

    @property
    def package(self) -> str:
        return f"yowasp-nextpnr-{self.architecture}"


@dataclass(frozen=True, kw_only=True, eq=False)
class Family:
    """A family of devices. Its delays are in `tables/<name>.json`."""

    name: str
    synthesis: Synthesis
    placer: Placer | None = None
    constraints: tuple[str, ...] = (".sdc",)
    """The ends of the names of its constraint files. The first is for its own tools."""
    fastest_mhz: float = 500
    """The rate that a crossing's constraint assumes for a clock that has none."""
    power_up_values: bool = True
    """Whether registers and memories can be given a value at power-up."""
    lut_inputs: int = 0
    """Zero for a family of plain gates, which has no carry chains and no RAM."""
    shortest_carry_chain: int = 3
    """In bits. Synthesis builds a narrower adder from plain logic."""
    chain_subtracts: bool = True
    """Whether a carry chain can invert an operand, or else needs a level of logic before it."""
    dsp: Dsp | None = None
    block_ram_bits: int = 0
    """The size of memory from which synthesis prefers block RAM."""
    lut_ram: bool = False
    shift_registers: bool = False
    """Whether synthesis packs a run of registers with no reset into LUTs."""
