"""The bytes in which ports' values pass to and from an engine."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hwgen.ir.netlist import Port

Rows = NDArray[np.uint8]
"""A port's values: C-contiguous, of shape (cycles, lanes, port.size), perhaps unaligned.
In an input, either of the first two axes may have length 1, and is then the same throughout."""


def encode(port: Port, values: Sequence[int]) -> bytes:
    """One row, from the value of each field."""
    return b"".join(
        value.to_bytes(f.size, "little", signed=f.signed) for f, value in zip(port.fields, values)
    )


def decode(port: Port, row: bytes) -> list[int]:
    """The value of each field of one row."""
    values, start = [], 0
    for f in port.fields:
        values.append(int.from_bytes(row[start : start + f.size], "little", signed=f.signed))
        start += f.size
    return values
