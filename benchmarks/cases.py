"""The designs that are compared with Verilator, each with its stimuli."""

from __future__ import annotations

import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from benchmarks import designs
from benchmarks.verilator import Peer
from designs.sha256 import Sha256
from hwgen.compiler import compile_design
from hwgen.flows.model import Ports
from hwgen.flows.values import from_bytes
from hwgen.ir import Netlist, Port, wrap
from hwgen.ir.rows import Rows, encode
from hwgen.lib.floats import FloatAdd
from hwgen.verilog import emit

Inputs = dict[str, Any]


@dataclass
class Case:
    name: str
    group: str
    """Which table it is in: Stateless, Clocked or Imported."""
    make: Callable[[], Any]
    shape: tuple[int, ...]
    """The cycles, and the lanes if it is clocked."""
    stimuli: Callable[[tuple[int, ...]], Inputs] | None = None
    """Inputs of a shape. Those that it leaves out are random."""
    original: Callable[[Netlist], Peer] | None = None
    """The Verilog for Verilator, if it is not what hwgen writes."""

    @cached_property
    def design(self) -> Any:
        return self.make()

    @cached_property
    def netlist(self) -> Netlist:
        return compile_design(self.design)

    @cached_property
    def peer(self) -> Peer:
        netlist = self.netlist
        if self.original:
            return self.original(netlist)
        verilog = emit(netlist)
        names = verilog.top.ports
        return Peer(
            {name: verilog.files[name] for name in verilog.synthesis},
            verilog.top.name,
            {names[port.name]: port for port in netlist.inputs},
            {names[port.name]: port for port in netlist.outputs},
            "clk" if netlist.clocked else None,
        )

    def inputs(self, shape: tuple[int, ...]) -> Inputs:
        given = self.stimuli(shape) if self.stimuli else {}
        types = Ports(self.design).inputs
        return given | {
            port.name: from_bytes(types[port.name], _random_rows(port, shape, seed))
            for seed, port in enumerate(self.netlist.inputs)
            if port.name not in given
        }


def _random_rows(port: Port, shape: tuple[int, ...], seed: int) -> Rows:
    """Drawn from a pool too large for a branch predictor to learn."""
    rng = random.Random(seed)
    values = (
        [wrap(rng.getrandbits(f.width), f.width, f.signed) for f in port.fields]
        for _ in range(max(40_000 // len(port.fields), 1000))
    )
    pool = np.frombuffer(b"".join(encode(port, row) for row in values), np.uint8)
    rows = pool.reshape(-1, port.size)
    return rows.take(np.random.default_rng(seed).integers(len(rows), size=shape), axis=0)


def _long_messages(shape: tuple[int, ...]) -> Inputs:
    """A word is always on offer, and about one block in four is a message's last."""
    last = np.random.default_rng(0).integers(4, size=shape, dtype=np.uint8) == 0
    return {"valid": 1, "last": last.view(np.uint8)}


CASES = [
    Case("Poly's `y`, 8 coefficients", "Stateless", designs.PolyValue, (1 << 22,)),
    Case("300 mixed operations", "Stateless", lambda: designs.Mixed(operations=300), (1 << 21,)),
    Case("3,000 mixed operations", "Stateless", lambda: designs.Mixed(operations=3000), (1 << 19,)),
    Case(
        "300 operations of 8 to 64 bits",
        "Stateless",
        lambda: designs.Mixed(operations=300, widths=(8, 12, 16, 24, 32, 32, 48, 64)),
        (1 << 21,),
    ),
    Case("CRC-32, bit by bit", "Stateless", designs.Crc32, (1 << 21,)),
    Case("CRC-32 of 64 bits, by words", "Stateless", designs.Crc32Words, (1 << 21,)),
    Case("256-bit modular multiply", "Stateless", designs.ModMul, (1 << 17,)),
    Case("FP32 adder", "Stateless", FloatAdd, (1 << 21,)),
    Case("64-tap FIR", "Clocked", designs.Fir64, (2048, 1024)),
    Case("SHA-256 core", "Clocked", Sha256, (2048, 1024), _long_messages),
    Case("Histogram in a RAM", "Clocked", designs.Histogram, (4096, 1024)),
]
