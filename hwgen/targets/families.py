"""The families of chips that have a table of delays, and the blocks that each offers."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path


@dataclass(frozen=True)
class Dsp:
    """A hard multiplier."""

    widths: tuple[int, int]
    """Of its signed operands, the wider first."""
    unsigned: bool
    """Whether it also takes two unsigned operands of those widths."""
    verilog: Path | None = None
    """How to use its own registers, where synthesis does not move any into it."""


@dataclass(frozen=True, kw_only=True)
class Family:
    name: str
    margin: float = 1
    """How much longer than its table says a path may be, once placed in a whole design."""
    averaging: float = 0
    """The table has the worst wire of many, and a path seldom meets several such. So each step
    after its first is quicker, by this share of a LUT."""
    crowding: float = 0
    """Each step is slower by this share of a LUT, each time that the design doubles in size."""
    lut_inputs: int = 0
    """None at all means gates, with no carry chains and no RAM."""
    dsp: Dsp | None = None
    block_ram_bits: int = 0
    """The size from which synthesis prefers block RAM."""
    lut_ram: bool = False
    shift_registers: bool = False
    """Whether synthesis packs a run of registers with no reset into LUTs."""


_ECP5 = Family(
    name="fpga.ecp5",
    margin=1.15,
    averaging=0.2,
    crowding=0.3,
    lut_inputs=4,
    dsp=Dsp((18, 18), True, Path(__file__).with_name("hwgen_ecp5_multiplier.sv")),
    block_ram_bits=2048,
    lut_ram=True,
)
_ICE40 = replace(
    _ECP5, name="fpga.ice40", dsp=Dsp((16, 16), True), block_ram_bits=1024, lut_ram=False
)
_XC7 = Family(
    name="fpga.xc7",
    margin=1.25,
    crowding=0.3,
    lut_inputs=6,
    dsp=Dsp((25, 18), False),
    block_ram_bits=8192,
    lut_ram=True,
    shift_registers=True,
)
FAMILIES = {family.name: family for family in (_ECP5, _ICE40, _XC7, Family(name="asic"))}

# Timed as an ECP5 is, but its Verilog must not name any vendor's block.
_ANY_FPGA = replace(_ECP5, dsp=Dsp((18, 18), True))


def family_of(target: str | None) -> Family:
    """The family whose name the target's starts with. Any other target is some FPGA."""
    names = (name for name in FAMILIES if f"{target}.".startswith(f"{name}."))
    return FAMILIES.get(next(names, ""), _ANY_FPGA)
