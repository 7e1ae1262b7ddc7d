"""What Python ints cost on wide ports, against `wide="words"`."""

from __future__ import annotations

from collections.abc import Iterator
from time import process_time

import numpy as np

from benchmarks.report import Table, best_time, figure
from hwgen import Input, Model, Output, UInt, module, reference
from hwgen.running.values import from_bytes, to_bytes

_CYCLES, _LANES = 256, 1024


@module
class Fold:
    """It has the ports of a SHA-256 core, and almost nothing to compute."""

    block = Input(UInt(512))
    digest = Output(UInt(256))

    @reference
    def definition(self) -> None:
        self.digest.drive(self.block[:256] ^ self.block[256:])


def _times(held: int) -> list[float]:
    """The seconds to convert the inputs, the outputs, and for a whole call with ints and words."""
    shape = _CYCLES // held, _LANES, 8
    few = np.random.default_rng(0).integers(1 << 64, size=shape, dtype=np.uint64)
    words, ints = (a.repeat(held, 0) for a in (few, from_bytes(UInt(512), few.view(np.uint8))))
    as_ints = Model(Fold(), engine="cpu", threads=1)
    as_words = Model(Fold(), engine="cpu", threads=1, wide="words")
    if (as_ints(block=ints).digest != ints % 2**256 ^ ints >> 256).any():
        raise AssertionError("the ints are wrong")
    digest = as_words(block=words).digest.view(np.uint8)
    runs = [
        lambda: to_bytes(UInt(512), ints, "block"),
        lambda: from_bytes(UInt(256), digest),
        lambda: as_ints(block=ints),
        lambda: as_words(block=words),
    ]
    return [best_time(run, 0.2, clock=process_time) for run in runs]


def tables() -> Iterator[Table]:
    columns = ["Each value", "512 bits in", "256 bits out", "A call with ints", "With words"]
    table = Table("Wide ports: nanoseconds a row", columns)
    for name, held in (("Is new in every cycle", 1), ("Is held for 64 cycles", 64)):
        table.add(name, *(figure(1e9 * seconds / (_CYCLES * _LANES)) for seconds in _times(held)))
    yield table
