"""Other people's designs, from their Verilog in packages. Each lane has work of its own."""

from __future__ import annotations

import random
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np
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


def _openrisc_instruction(rng: random.Random) -> int:
    """Likewise for OpenRISC."""
    rd, ra, rb = (rng.randrange(1, 32) << at for at in (21, 16, 11))
    choices = {
        0x38 << 26 | rd | ra | rb | rng.choice((0, 2, 3, 4, 5, 8, 0x48, 0x88, 0x306)): 6,
        rng.choice((0x27, 0x29, 0x2A, 0x2B)) << 26 | rd | ra | rng.getrandbits(16): 6,
        0x06 << 26 | rd | rng.getrandbits(16): 2,
        rng.choice((0x21, 0x23, 0x24, 0x25)) << 26 | rd | rng.getrandbits(9) << 2: 2,
        rng.choice((0x35, 0x36, 0x37)) << 26 | rb | rng.getrandbits(9) << 2: 2,
        0x39 << 26 | rng.randrange(6) << 21 | ra | rb: 2,
        rng.choice((0, 3, 4)) << 26 | rng.randrange(2, 64): 2,
    }
    return rng.choices(list(choices), list(choices.values()))[0]


def _instructions(
    shape: Shape, draw: Callable[[random.Random], int] = _instruction
) -> NDArray[np.uint32]:
    rng = random.Random(0)
    pool = np.array([draw(rng) for _ in range(4096)], np.uint32)
    return np.random.default_rng(0).choice(pool, shape)


def _one_in(n: int, shape: Shape, seed: int) -> NDArray[np.uint8]:
    return (np.random.default_rng(seed).integers(n, size=shape, dtype=np.uint8) == 0).view(np.uint8)


def _reset(shape: Shape) -> NDArray[np.uint8]:
    """It starts a cycle late, since Verilator needs an edge for an asynchronous reset."""
    return ((np.arange(shape[0]) - 1) % 10_000 < 4).view(np.uint8)


def _phase(period: int, shape: Shape) -> NDArray[np.int64]:
    """Counts round, from a different start in each lane."""
    starts = np.random.default_rng(0).integers(period, size=shape[1:])
    return np.add.outer(np.arange(shape[0]), starts) % period


def _every(period: int, shape: Shape) -> NDArray[np.uint8]:
    return (_phase(period, shape) == 0).view(np.uint8)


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


def _mor1kx(shape: Shape) -> Inputs:
    unused = ("iwbm_err_i", "iwbm_rty_i", "dwbm_err_i", "dwbm_rty_i", "irq_i", "du_stall_i")
    return dict.fromkeys((*unused, "du_stb_i", "snoop_en_i"), 0) | {
        "rst": _reset(shape),
        "iwbm_ack_i": _one_in(2, shape, 1),
        "iwbm_dat_i": _instructions(shape, _openrisc_instruction),
        "dwbm_ack_i": _one_in(2, shape, 2),
    }


def _sha256_core(shape: Shape) -> Inputs:
    """A block as soon as the last is done. One in four starts a message."""
    start, first = _every(66, shape), _one_in(4, shape, 1)
    return {"reset_n": 1 - _reset(shape), "init": start & first, "next": start & ~first, "mode": 1}


def _sha256_on_a_bus(shape: Shape) -> Inputs:
    """Writes a block, starts it, polls the status, and reads the digest."""
    addresses = [*range(0x10, 0x20), 8, *[9] * 67, *range(0x20, 0x28)]
    phase = _phase(len(addresses), shape)
    words = np.random.default_rng(1).integers(1 << 32, size=shape, dtype=np.uint32)
    return {
        "reset_n": 1 - _reset(shape),
        "cs": 1,
        "we": (phase <= 16).view(np.uint8),
        "address": np.array(addresses, np.uint8)[phase],
        "write_data": np.where(phase == 16, 6 - _one_in(4, shape, 2), words),
    }


def _aes(shape: Shape) -> Inputs:
    return {"rst": 1 - _reset(shape), "ld": _every(12, shape)}


def _ethernet(shape: Shape) -> Inputs:
    return {
        "rst": _reset(shape),
        "s_axis_tvalid": 1,
        "s_axis_tlast": _one_in(100, shape, 1),
        "s_axis_tuser": 0,
        "ptp_ts": np.zeros((shape[0], 2), np.uint64),
        "clk_enable": 1,
        "mii_select": 0,
        "cfg_ifg": 12,
        "cfg_tx_enable": 1,
    }


def _jpeg(shape: Shape) -> Inputs:
    steps = np.random.default_rng(1).integers(1, 32, size=shape, dtype=np.uint8)
    return {"rst": 1 - _reset(shape), "ena": 1, "dstrb": _every(64, shape), "qnt_val": steps}


def _viterbi(shape: Shape) -> Inputs:
    return {"rst": _reset(shape), "in_valid": 1, "in_last": _every(128, shape)}


def _fft(shape: Shape) -> Inputs:
    return {"rst": _reset(shape), "in_valid": 1 - _one_in(8, shape, 1)}


def _case(
    name: str,
    top: str,
    package: str,
    patterns: Sequence[str],
    stimuli: Callable[[Shape], Inputs],
    cycles: int,
) -> Case:
    """The files are found only when it runs, and their package is never imported."""

    def sources() -> tuple[list[Path], list[Path]]:
        spec = find_spec(package)
        if not spec or not spec.origin:
            raise ModuleNotFoundError(f"{name} is in {package}, which `make benchmarks` installs")
        root = Path(spec.origin).parent
        files = [file for pattern in patterns for file in sorted(root.glob(pattern))]
        folder = files[0].parent
        return files, [folder, *folder.glob("include")]

    def design() -> object:
        files, folders = sources()
        return from_verilog(*files, top=top, includes=folders)

    def original(netlist: Netlist) -> Peer:
        files, folders = sources()
        return Peer(
            {file.name: file.read_bytes() for file in files},
            top,
            {port.name: port for port in netlist.inputs},
            {port.name: port for port in netlist.outputs},
            "clk",
            # Without the text that the cores keep for waveforms.
            ["-DSYNTHESIS", *(f"-I{folder}" for folder in folders)],
        )

    return Case(name, "Imported", design, (cycles, 1024), stimuli, original)


_CPU, _BLOCKS = "pythondata_cpu_", "benchmarks/blocks/"
_SHA256 = [f"{_BLOCKS}sha256/rtl/*.v"]
_ETHERNET = [f"{_BLOCKS}ethmac/rtl/{name}.v" for name in ("axis_gmii_tx", "eth_lfsr")]
CASES = [
    _case("PicoRV32", "picorv32", f"{_CPU}picorv32", ["verilog/picorv32.v"], _picorv32, 2048),
    _case("SERV", "serv_rf_top", f"{_CPU}serv", ["verilog/rtl/*.v"], _serv, 4096),
    _case("VexRiscv", "VexRiscv", f"{_CPU}vexriscv", ["verilog/VexRiscv.v"], _vexriscv, 2048),
    _case("mor1kx", "mor1kx", f"{_CPU}mor1kx", ["verilog/rtl/verilog/*.v"], _mor1kx, 1024),
    _case("SHA-256, 512-bit port", "sha256_core", "logikbench", _SHA256, _sha256_core, 1024),
    _case("SHA-256 on a bus", "sha256", "logikbench", _SHA256, _sha256_on_a_bus, 2048),
    _case("AES-128", "aes_cipher_top", "scgallery", ["designs/aes/src/*.v"], _aes, 2048),
    _case("JPEG encoder", "jpeg_encoder", "scgallery", ["designs/jpeg/src/*.v"], _jpeg, 1024),
    _case("Ethernet transmitter", "axis_gmii_tx", "logikbench", _ETHERNET, _ethernet, 4096),
    _case(
        "Viterbi decoder", "viterbi", "logikbench", [f"{_BLOCKS}viterbi/rtl/*.v"], _viterbi, 1024
    ),
    _case("FFT", "fft", "logikbench", [f"{_BLOCKS}fft/rtl/*.v"], _fft, 2048),
]
