"""Moving wide rows through shared memory, so that a warp's accesses to its ports are coalesced.

A thread moves at most 16 bytes at a time. If each moved its own wider row, every access of the warp
would touch a part of many cache lines. Instead the threads take neighbouring pieces of the warp's
rows, and exchange them in shared memory, one stretch of the rows at a time.

Each warp has a buffer of its own. An exchange is a barrier, the writes, a barrier and the reads, so
no write meets another thread's access. Whether an exchange happens never depends on the lane.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from hwgen.engines.cuda.abi import Variant
from hwgen.engines.cuda.code import GLOBAL, SHARED, KernelCode

VECTOR = 16
_WARP = 32
_LENGTHS = (64, 32)
"""Of a stretch, in bytes: the longest that fits. The caches move 32 bytes at a time."""
_NAME = "@exchange"


class Stretch(NamedTuple):
    """Some bytes of each row of a port."""

    port: int
    start: int
    pieces: int
    unit: int
    """The bytes in a piece."""

    @property
    def pitch(self) -> int:
        """From row to row in shared memory. An odd number of pieces spreads them over its banks."""
        return (self.pieces | 1) * self.unit


def stretches(
    fields: Mapping[tuple[int, int], int], sizes: Sequence[int], variant: Variant, room: int
) -> dict[tuple[int, int], Stretch]:
    """Where the fields worth exchanging lie. `fields` has their bytes, by port and offset."""
    length = next((n for n in _LENGTHS if (n + VECTOR) * variant.threads <= room), None)
    if length is None:
        return {}
    groups: dict[tuple[int, int], list[int]] = {}
    crossed = set()
    for (port, offset), size in fields.items():
        groups.setdefault((port, offset - offset % length), []).append(offset)
        if offset % length + size > length:
            crossed.add(port)
    found: dict[tuple[int, int], Stretch] = {}
    for (port, start), offsets in groups.items():
        if port not in crossed and len({offset // VECTOR for offset in offsets}) > 1:
            unit = math.gcd(variant.alignment, sizes[port])
            stretch = Stretch(port, start, min(length, sizes[port] - start) // unit, unit)
            found |= {(port, offset): stretch for offset in offsets}
    return found


def declaration(used: Sequence[Stretch], variant: Variant) -> list[str]:
    size = variant.threads * max([stretch.pitch for stretch in used], default=0)
    return [f"{_NAME} = internal addrspace(3) global [{size} x i8] undef, align 16"] * bool(used)


class Warp:
    """Those threads of a warp that have a lane. All of them must make the same calls."""

    def __init__(self, f: KernelCode, thread: str, lane: str, variant: Variant, pitch: int) -> None:
        """`pitch` is the largest of any stretch."""
        self.f = f
        self.own = f.narrow(f.i64("and", thread, _WARP - 1))
        leader = f.i64("and", thread, -_WARP)
        self.first_lane = f.i64("sub", lane, f.widen(self.own))
        count = f.i64("smin", f.i64("sub", "%lanes", self.first_lane), _WARP)
        if variant.threads % _WARP:
            count = f.i64("smin", count, f.i64("sub", variant.threads, leader))
        self.count = f.narrow(count)
        self.members = f.i32("lshr", -1, f.i32("sub", _WARP, self.count))
        self.buffer = f.item(_NAME, f.i64("mul", leader, pitch), 8, SHARED)

    def field(self, stretch: Stretch, offset: int) -> tuple[str, int]:
        """A pointer into this thread's row in shared memory, and its alignment."""
        f, within = self.f, offset - stretch.start
        row = f.item(self.buffer, f.widen(f.i32("mul", self.own, stretch.pitch)), 8, SHARED)
        return f.item(row, within, 8, SHARED), math.gcd(stretch.unit, within)

    def fetch(self, stretch: Stretch, rows: str, constant: bool) -> None:
        """Copies a stretch from the port to shared memory. `rows` is the address of lane 0's."""
        f, bits, places = self.f, 8 * stretch.unit, list(self._pieces(stretch, rows))
        pieces = [f.read(far, bits, GLOBAL, constant=constant) for far, _ in places]
        self.wait()
        for piece, (_, near) in zip(pieces, places):
            f.write(piece, near, bits, SHARED)
        self.wait()

    def deliver(self, stretch: Stretch, rows: str) -> None:
        """The other way, once each thread has waited and then written its fields."""
        f, bits = self.f, 8 * stretch.unit
        self.wait()
        for far, near in self._pieces(stretch, rows):
            f.write(f.read(near, bits, SHARED), far, bits)

    def wait(self) -> None:
        self.f.warp_barrier(self.members)

    def _pieces(self, stretch: Stretch, rows: str) -> Iterator[tuple[str, str]]:
        """Where each of this thread's pieces is in the port, and in shared memory."""
        f, stride = self.f, f"%lane_stride{stretch.port}"
        first = f.item(f.item(f.pointer(rows), f.scaled(self.first_lane, stride)), stretch.start)
        for turn in range(stretch.pieces):
            number = f.i32("add", self.own, f.i32("mul", self.count, turn))
            row = f.i32("udiv", number, stretch.pieces)
            within = f.i32("mul", f.i32("urem", number, stretch.pieces), stretch.unit)
            far = f.item(first, f.i64("add", f.scaled(f.widen(row), stride), f.widen(within)))
            near = f.i32("add", f.i32("mul", row, stretch.pitch), within)
            yield far, f.item(self.buffer, f.widen(near), 8, SHARED)
