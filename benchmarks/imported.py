"""Three RISC-V cores from their Verilog, each fed a different random program in every lane."""

from __future__ import annotations

import random
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pythondata_cpu_picorv32
import pythondata_cpu_serv
import pythondata_cpu_vexriscv
from numpy.typing import NDArray

from benchmarks.case import Case, Inputs
from benchmarks.verilator import Peer
from hwgen import from_verilog
from hwgen.ir import Netlist

Shape = tuple[int, ...]


def _instruction(rng: random.Random) -> int:
    """Any of RV32I's computations, loads, stores and jumps, with its address aligned."""
    rd, rs1, rs2, function = (
        rng.getrandbits(n) << at for n, at in ((5, 7), (5, 15), (5, 20), (3, 12))
    )
    kind = function >> 12
    other = rng.getrandbits(1) << 30
    immediate = other * (kind == 5) | rs2 if kind in (1, 5) else rng.getrandbits(12) << 20
    choices = {
        0x33 | rd | function | rs1 | rs2 | other * (kind in (0, 5)): 6,
        0x13 | rd | function | rs1 | immediate: 6,
        rng.choice((0x37, 0x17)) | rd | rng.getrandbits(20) << 12: 2,
        0x03 | rd | rng.choice((0, 1, 2, 4, 5)) << 12 | rng.getrandbits(9) << 22: 2,
        0x23 | rng.randrange(3) << 12 | rs2 | rng.getrandbits(6) << 25: 2,
        0x63 | rng.choice((0, 1, 4, 5, 6, 7)) << 12 | rs1 | rs2 | rng.randrange(1, 8) << 9: 2,
        0x6F | rd | rng.randrange(1, 64) << 22: 1,
    }
    return rng.choices(list(choices), list(choices.values()))[0]


def _instructions(shape: Shape) -> NDArray[np.uint32]:
    rng = random.Random(0)
    pool = np.array([_instruction(rng) for _ in range(4096)], np.uint32)
    return np.random.default_rng(0).choice(pool, shape)


def _one_in(n: int, shape: Shape, seed: int) -> NDArray[np.uint8]:
    return (np.random.default_rng(seed).integers(n, size=shape, dtype=np.uint8) == 0).view(np.uint8)


def _reset(shape: Shape) -> NDArray[np.uint8]:
    return (np.arange(shape[0]) % 10_000 < 4).view(np.uint8)


def _picorv32(shape: Shape) -> Inputs:
    return {
        "resetn": 1 - _reset(shape),
        "mem_ready": _one_in(2, shape, 1),
        "mem_rdata": _instructions(shape),
    }


def _serv(shape: Shape) -> Inputs:
    # It takes a word whenever one is acknowledged, so they come no faster than it can use them.
    cycle = np.arange(shape[0]) % 120
    return {
        "i_rst": _reset(shape),
        "i_ibus_ack": (cycle == 8).view(np.uint8),
        "i_ibus_rdt": _instructions(shape),
        "i_dbus_ack": (cycle == 60).view(np.uint8),
        "i_timer_irq": 0,
    }


def _vexriscv(shape: Shape) -> Inputs:
    return {
        "reset": _reset(shape),
        "externalResetVector": 0,
        "iBusWishbone_ACK": _one_in(2, shape, 1),
        "iBusWishbone_DAT_MISO": _instructions(shape),
        "iBusWishbone_ERR": 0,
        "dBusWishbone_ACK": _one_in(2, shape, 2),
        "dBusWishbone_ERR": 0,
    }


def _core(
    name: str, top: str, files: list[Path], stimuli: Callable[[Shape], Inputs], cycles: int
) -> Case:
    def original(netlist: Netlist) -> Peer:
        return Peer(
            {file.name: file.read_bytes() for file in files},
            top,
            {port.name: port for port in netlist.inputs},
            {port.name: port for port in netlist.outputs},
            "clk",
            ["-DSYNTHESIS"],  # without the text that the cores keep for waveforms
        )

    design = partial(from_verilog, *files, top=top)
    return Case(name, "Imported", design, (cycles, 1024), stimuli, original)


_PICORV32 = [Path(pythondata_cpu_picorv32.data_location, "picorv32.v")]
_SERV = sorted(Path(pythondata_cpu_serv.data_location, "rtl").glob("*.v"))
_VEXRISCV = [Path(pythondata_cpu_vexriscv.data_location, "VexRiscv.v")]
CASES = [
    _core("PicoRV32", "picorv32", _PICORV32, _picorv32, 2048),
    _core("SERV", "serv_rf_top", _SERV, _serv, 4096),
    _core("VexRiscv", "VexRiscv", _VEXRISCV, _vexriscv, 2048),
]
