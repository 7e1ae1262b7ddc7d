"""One record for each family of devices."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from hwgen.targets.records import Dsp, Family, Packer, Placer, Synthesis

_ECP5_PINS = "{name} (.CLK({clock}), .LSR(1'b0), .DI({d}), .Q({q}));"
_ICE40_PINS = "{name} (.C({clock}), .D({d}), .Q({q}));"
_ICE40_WITHOUT_DSPS = {
    **{"lp384": "qn32", "lp1k": "qn84", "lp4k": "cm81", "lp8k": "cm81"},
    **{"hx1k": "tq144", "hx4k": "tq144", "hx8k": "ct256"},
}

_ECP5 = Family(
    name="fpga.ecp5",
    synthesis=Synthesis(
        "synth_ecp5 -top {top}",
        resources={
            "luts": {"LUT4": 1, "CCU2C": 2, "TRELLIS_DPR16X4": 6},
            "flip_flops": {"TRELLIS_FF": 1},
            "dsps": {"MULT18X18D": 1},
            "rams": {"P?DPW?16KD": 1},
        },
        other_cells="PFUMX|L6MUX21",
        without_wide_luts="-nowidelut",
    ),
    placer=Placer(
        "ecp5",
        options=("--out-of-context", "--package", "CABGA381"),
        parts={
            f"{size}k{grade}": (f"--{size}k", "--speed", grade[1:] or "6")
            for grade in ("", "-7", "-8")
            for size in (25, 45, 85)
        },
        flip_flops=(f"TRELLIS_FF {_ECP5_PINS}", f'TRELLIS_FF #(.CLKMUX("INV")) {_ECP5_PINS}'),
        in_words={
            "TRELLIS_COMB": "LUTs",
            "TRELLIS_FF": "flip-flops",
            "MULT18X18D": "DSP blocks",
            "DP16KD": "block RAMs",
        },
        times_through_dsps=True,
        packer=Packer(
            "ecppack",
            ".bit",
            "--textcfg",
            devices=dict.fromkeys(
                ["25k", "12k", *(f"{k}{n}k" for k in ("", "um-", "um5g-") for n in (25, 45, 85))],
                "CABGA381",
            ),
            speeds=("6", "7", "8"),
        ),
    ),
    constraints=(".lpf", ".sdc"),
    lut_inputs=4,
    shortest_carry_chain=5,
    dsp=Dsp((18, 18), True, Path(__file__).with_name("hwgen_ecp5_multiplier.sv")),
    block_ram_bits=2048,
    lut_ram=True,
)

_ICE40 = Family(
    name="fpga.ice40",
    synthesis=Synthesis(
        # -dsp would also rewrite each SB_MAC16 that the design instantiates, and drop its
        # registers. So those have another type while that step runs.
        "synth_ice40 -dsp -top {top} -run :coarse; copy SB_MAC16 hwgen_kept; "
        "chtype -map SB_MAC16 hwgen_kept; synth_ice40 -dsp -run coarse:map_ram; "
        "chtype -map hwgen_kept SB_MAC16; delete =hwgen_kept; synth_ice40 -dsp -run map_ram:",
        resources={
            "luts": {"SB_LUT4": 1},
            "flip_flops": {"SB_DFF.*": 1},
            "dsps": {"SB_MAC16": 1},
            "rams": {"SB_RAM40_4K.*|SB_SPRAM256KA": 1},
        },
        other_cells="SB_CARRY|SB_GB",
    ),
    placer=Placer(
        "ice40",
        options=(),
        parts={"up5k": ("--up5k", "--package", "sg48"), "hx8k": ("--hx8k", "--package", "ct256")},
        flip_flops=(f"SB_DFF {_ICE40_PINS}", f"SB_DFFN {_ICE40_PINS}"),
        in_words={
            "ICESTORM_LC": "logic cells",
            "ICESTORM_DSP": "DSP blocks",
            "ICESTORM_RAM": "block RAMs",
        },
        times_through_dsps=False,
        packer=Packer(
            "icepack",
            ".bin",
            "--asc",
            devices=dict.fromkeys(["up5k", "up3k", "u1k", "u2k", "u4k"], "sg48")
            | _ICE40_WITHOUT_DSPS,
            without_dsps=tuple(_ICE40_WITHOUT_DSPS),
        ),
    ),
    constraints=(".pcf", ".sdc"),
    lut_inputs=4,
    chain_subtracts=False,
    dsp=Dsp((16, 16), True, primitive="SB_MAC16", registers_operands=True, assumed_mhz=50),
    block_ram_bits=1024,
)

_XC7 = Family(
    name="fpga.xc7",
    synthesis=Synthesis(
        "synth_xilinx -flatten -noiopad -noclkbuf -top {top}",
        resources={
            "luts": {
                r"LUT\d|INV|SRLC?\d+E|RAM(32|64)X1S": 1,
                "RAM(32|64)X1D|RAM128X1S": 2,
                "RAM(32|64)M|RAM128X1D|RAM256X1S": 4,
            },
            "flip_flops": {"FD[RSCP]E(_1)?": 1},
            "dsps": {"DSP48E1": 1},
            "rams": {"RAMB18E1": 1, "RAMB36E1": 2},
        },
        other_cells="CARRY4|MUXF[78]|BUFG",
        without_wide_luts="-nowidelut",
    ),
    constraints=(".xdc", "_scoped.xdc", ".sdc"),
    lut_inputs=6,
    dsp=Dsp((25, 18), False, primitive="DSP48E1", accumulates=True, assumed_mhz=250),
    block_ram_bits=8192,
    lut_ram=True,
    shift_registers=True,
)

_ASIC = Family(
    name="asic",
    synthesis=Synthesis(
        # Gate levels are counted within one module, so no module may be kept apart.
        "hierarchy -top {top}; setattr -mod -unset keep_hierarchy; setattr -unset keep_hierarchy; "
        "synth -flatten -noabc -top {top}; dffunmap; abc -script +strash;dch;map;topo; opt_clean",
        resources={
            "gates": {r"\$_(N?AND|N?OR|XN?OR|NOT|ANDNOT|ORNOT|N?MUX)_": 1},
            "flip_flops": {r"\$_.*DFF.*": 1},
        },
        other_cells=r"\$_BUF_|\$(check|print|assert|assume|cover)",
    ),
    fastest_mhz=1000,
    power_up_values=False,
)

FAMILIES = {family.name: family for family in (_XC7, _ICE40, _ECP5, _ASIC)}
BUILT_IN_TARGETS = ("generic", "fpga", *FAMILIES)

# It is timed like an ECP5, but its files must not name any vendor's block.
_ANY_FPGA = replace(_ECP5, dsp=Dsp((18, 18), True), placer=None, constraints=(".sdc",))


def family_of(target: str | None) -> Family:
    """The family whose name the target starts with. Any other target is an FPGA of no vendor."""
    names = (name for name in FAMILIES if f"{target}.".startswith(f"{name}."))
    return FAMILIES.get(next(names, ""), _ANY_FPGA)
