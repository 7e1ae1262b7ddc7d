"""Ibex, CV32E40P and CVA6, unedited, each on a small board that runs a compiled C program."""

from __future__ import annotations

import os
import tempfile
import time
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import groupby, islice
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pythondata_cpu_cv32e40p
import pythondata_cpu_cva6
import pythondata_cpu_ibex

from benchmarks.case import Case, Inputs
from benchmarks.report import Table, figure, ratio
from benchmarks.verilator import Peer
from hwgen import Model, from_verilog
from hwgen.ir import Netlist
from hwgen.running import engines
from hwgen.tools import cache as folders
from hwgen.tools import programs

BOARDS = Path(__file__).parent / "boards"
_IBEX_UNITS = (
    "pkg top core if_stage prefetch_buffer fetch_fifo compressed_decoder id_stage decoder "
    "controller ex_block alu multdiv_fast multdiv_slow load_store_unit wb_stage cs_registers csr "
    "counter register_file_ff"
)
_START, _RAM_BYTES, _COUNT = 0x80, 4096, 24


@cache
def images() -> Path:
    """A folder with `program.c` as an image for each width of RAM."""
    sources = [BOARDS / "link.ld", BOARDS / "program.c"]

    def make(folder: Path) -> None:
        command = [
            programs.find("clang"),
            *("--target=riscv32-unknown-elf", "-march=rv32imc", "-ffreestanding", "-nostdlib"),
            *("-O2", f"--ld-path={programs.find('ld.lld')}", "-T", *sources, "-o", "program.bin"),
        ]
        programs.run(command, what="compiling the cores' program", cwd=folder)
        data = (bytes(_START) + (folder / "program.bin").read_bytes()).ljust(_RAM_BYTES, b"\0")
        for bits in 32, 64:
            words = np.frombuffer(data, f"<u{bits // 8}")
            (folder / f"program{bits}.hex").write_text("".join(f"{word:x}\n" for word in words))

    key = [programs.version("clang"), *(source.read_bytes() for source in sources)]
    return folders.entry("benchmark", key, make)


def results(seed: int) -> Iterator[int]:
    """What the program writes."""
    while True:
        numbers = sorted(seed := (seed * 1664525 + 1013904223) % 2**32 for _ in range(_COUNT))
        data = bytes((n // (i + 3) + n % 251) % 256 for i, n in enumerate(numbers))
        yield (seed := zlib.crc32(data))


def stimuli(shape: tuple[int, ...]) -> Inputs:
    """Each lane has its own seed, and its memory stalls in its own cycles."""
    random = np.random.default_rng(0)
    seeds = random.integers(1 << 32, size=shape[1:], dtype=np.uint32)
    first, second = random.integers(4, size=(2, *shape), dtype=np.uint8)
    # A simulator applies an asynchronous reset only at an edge, so it begins with one.
    awake = np.ones(shape[0], np.uint8)
    awake[1:4] = 0
    return {"rst_n": awake, "seed": np.broadcast_to(seeds, shape), "stall": first & second}


@dataclass(frozen=True)
class Core:
    name: str
    top: str
    board: str
    files: Sequence[Path]
    includes: Sequence[Path] = ()
    defines: Mapping[str, None] = field(default_factory=dict)
    simulation: bool = False

    def imported(self, top: str, *more: Path, includes: Sequence[Path] = (), **options: Any) -> Any:
        """The core itself, or one of its units."""
        options = {"defines": self.defines, "simulation": self.simulation} | options
        return from_verilog(
            *self.files, *more, top=top, includes=[*self.includes, *includes], **options
        )

    def on_board(self) -> Any:
        return self.imported("board", BOARDS / self.board, includes=[images()])

    def peer(self, netlist: Netlist) -> Peer:
        """It gets copies of the headers, as it would take any module in their folders too."""
        opened = dict(next(m.extern for m in netlist.modules() if m.extern).opened)
        image = next(path for path in opened.values() if path.suffix == ".hex")
        texts = {name: path.read_bytes() for name, path in opened.items()}
        texts["board.sv"] = (BOARDS / self.board).read_bytes()
        flags = [f'-GIMAGE="{image}"']
        flags += [f"-D{name}" for name in (*self.defines, *["SYNTHESIS"] * (not self.simulation))]
        inputs, outputs = ({p.name: p for p in side} for side in (netlist.inputs, netlist.outputs))
        flags += ["-Wno-BLKANDNBLK", *map(str, self.files)]
        return Peer(texts, "board", inputs, outputs, "clk", flags)

    def case(self, cycles: int, lanes: int) -> Case:
        return Case(self.name, "Imported", self.on_board, (cycles, lanes), stimuli, self.peer)


def _ibex() -> Core:
    root = Path(pythondata_cpu_ibex.data_location)
    ip, wrappers = root / "vendor/lowrisc_ip/ip", root / "dv/uvm/core_ibex/common/prim"
    files = [
        *(wrappers / f"prim_{name}.sv" for name in ("pkg", "buf", "clock_gating")),
        *(ip / f"prim/rtl/prim_{name}_pkg.sv" for name in ("ram_1p", "secded", "mubi")),
        *(ip / f"prim_generic/rtl/prim_generic_{name}.sv" for name in ("buf", "clock_gating")),
        *(root / f"rtl/ibex_{name}.sv" for name in _IBEX_UNITS.split()),
    ]
    includes = [ip / "prim/rtl", root / "vendor/lowrisc_ip/dv/sv/dv_utils"]
    return Core("Ibex", "ibex_top", "obi_board.sv", files, includes, {"IBEX": None})


def _listed(path: Path, variable: str, folder: Path) -> tuple[list[Path], list[Path]]:
    """The files of a project's own list that its package has, and its folders."""
    lines = path.read_text().replace(f"${{{variable}}}", str(folder)).splitlines()
    files = [Path(line.strip()) for line in lines if line.startswith(str(folder))]
    includes = [
        Path(line.strip().removeprefix("+incdir+")) for line in lines if line.startswith("+incdir+")
    ]
    return [file for file in files if file.exists()], includes


def _cv32e40p() -> Core:
    root = Path(pythondata_cpu_cv32e40p.data_location)
    files, includes = _listed(root / "cv32e40p_manifest.flist", "DESIGN_RTL_DIR", root / "rtl")
    files = [
        file for file in files if file.stem not in ("cv32e40p_tb_wrapper", "cv32e40p_tracer_pkg")
    ]
    return Core("CV32E40P", "cv32e40p_top", "obi_board.sv", files, includes)


def _cva6() -> Core:
    """Its RAMs are inside `translate_off`, so it is read as Verilator reads it."""
    root = Path(pythondata_cpu_cva6.data_location)
    files, includes = _listed(root / "core/Flist.cv32a6_imac_sv0", "CVA6_REPO_DIR", root)
    defines = {"WT_DCACHE": None, "VERILATOR": None}
    return Core("CVA6", "cva6", "axi_board.sv", files, includes, defines, simulation=True)


IBEX, CV32E40P, CVA6 = _ibex(), _cv32e40p(), _cva6()
CASES = [IBEX.case(4096, 256), CV32E40P.case(4096, 256), CVA6.case(2048, 256)]


def tables() -> Iterator[Table]:
    """Each core must write the right results, and match Verilator in every output and cycle."""
    from benchmarks.rates import peer_rate

    columns = ["Core", "Operations", "Import", "Compile and run", "Verilator's build", "Ratio"]
    table, shape = Table("CPU seconds from a core's source to 30,000 cycles", columns), (30_000,)
    images()
    for case in CASES:
        inputs, start = stimuli(shape), time.process_time()
        design, read = case.design, time.process_time()
        with tempfile.TemporaryDirectory() as empty, patch.dict(os.environ, HWGEN_CACHE=empty):
            model = Model(design, engine="cpu", threads=1, wide="words")
            written, end = model(**inputs).result.tolist(), time.process_time()
        _, *found = (value for value, _ in groupby(written))
        if not found or found != list(islice(results(int(inputs["seed"][0])), len(found))):
            raise AssertionError(f"{case.name} wrote {found}")
        peer_rate(case, model, inputs, shape)
        size, peer = len(engines.flat(case.netlist).nodes), case.peer.build_seconds()
        seconds = map(figure, (read - start, end - read, peer))
        table.add(case.name, f"{size:,}", *seconds, ratio(peer / (end - start)))
    yield table
