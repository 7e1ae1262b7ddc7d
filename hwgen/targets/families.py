"""The families of chips that have a table of delays, and the blocks that each offers."""

from __future__ import annotations

from dataclasses import dataclass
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


@dataclass(frozen=True)
class Family:
    name: str
    margin: float
    """How much longer than its table says a path may be, once placed in a whole design."""
    averaging: float = 0
    """The table has the worst wire of many, and a path seldom meets several such. So each step
    after its first is quicker, by this share of a LUT."""
    lut_inputs: int = 0
    """None at all means gates, with no carry chains and no RAM."""
    dsp: Dsp | None = None
    block_ram_bits: int = 0
    """The size from which synthesis prefers block RAM."""
    lut_ram: bool = True
    shift_registers: bool = False
    """Whether synthesis packs a run of registers with no reset into LUTs."""


_ECP5_MULTIPLIER = Path(__file__).with_name("hwgen_ecp5_multiplier.sv")

FAMILIES = {
    family.name: family
    for family in (
        Family("fpga.ecp5", 1.15, 0.2, 4, Dsp((18, 18), True, _ECP5_MULTIPLIER), 2048),
        Family("fpga.ice40", 1.15, 0.2, 4, Dsp((16, 16), True), 1024, lut_ram=False),
        Family("fpga.xc7", 1.25, 0, 6, Dsp((25, 18), False), 8192, shift_registers=True),
        Family("asic", 1.0, lut_ram=False),
    )
}

# These are timed as an ECP5 is, but their Verilog must not name any vendor's block.
_ANY_FPGA = Family("fpga.ecp5", 1.15, 0.2, 4, Dsp((18, 18), True), 2048)


def family_of(target: str | None) -> Family:
    """The family whose name the target's starts with. Any other target is some FPGA."""
    names = (name for name in FAMILIES if f"{target}.".startswith(f"{name}."))
    return FAMILIES.get(next(names, ""), _ANY_FPGA)
