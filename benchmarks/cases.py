"""The designs that are compared with Verilator."""

from __future__ import annotations

import numpy as np

from benchmarks import cores, designs, imported, kernels
from benchmarks.case import Case, Inputs
from designs.sha256 import Sha256
from hwgen.lib.floats import FloatAdd


def _long_messages(shape: tuple[int, ...]) -> Inputs:
    """A word is always on offer, and about one block in four is a message's last."""
    last = np.random.default_rng(0).integers(4, size=shape, dtype=np.uint8) == 0
    return {"valid": 1, "last": last.view(np.uint8)}


CASES = [
    Case("Poly's `y`, 8 coefficients", "Stateless", designs.PolyValue, (1 << 24,)),
    Case("300 mixed operations", "Stateless", lambda: designs.Mixed(operations=300), (1 << 23,)),
    Case("3,000 mixed operations", "Stateless", lambda: designs.Mixed(operations=3000), (1 << 19,)),
    Case(
        "300 operations of 8 to 64 bits",
        "Stateless",
        lambda: designs.Mixed(operations=300, widths=(8, 12, 16, 24, 32, 32, 48, 64)),
        (1 << 22,),
    ),
    Case("CRC-32, bit by bit", "Stateless", designs.Crc32, (1 << 23,)),
    Case("CRC-32 of 64 bits, by words", "Stateless", designs.Crc32Words, (1 << 23,)),
    Case("256-bit modular multiply", "Stateless", designs.ModMul, (1 << 17,)),
    Case("FP32 adder", "Stateless", FloatAdd, (1 << 23,)),
    Case("32-bit ALU", "Stateless", kernels.Alu, (1 << 24,)),
    Case("Sorting eight values", "Stateless", kernels.Sort, (1 << 23,)),
    Case("Two rounds like AES's", "Stateless", kernels.Cipher, (1 << 22,)),
    Case("Four rounds of ChaCha", "Stateless", kernels.ChaCha, (1 << 21,)),
    Case("CORDIC", "Stateless", kernels.Cordic, (1 << 23,)),
    Case("16-bit restoring divider", "Stateless", kernels.Divider, (1 << 23,)),
    Case("Dot product of 16 bytes", "Stateless", kernels.Dot, (1 << 23,)),
    Case("Ripple adder of gates", "Stateless", kernels.Ripple, (1 << 23,)),
    Case("64-tap FIR", "Clocked", designs.Fir64, (8192, 1024)),
    Case("SHA-256 core", "Clocked", Sha256, (4096, 1024), _long_messages),
    Case("Histogram in a RAM", "Clocked", designs.Histogram, (16_384, 1024)),
    *imported.CASES,
    *cores.CASES,
]
