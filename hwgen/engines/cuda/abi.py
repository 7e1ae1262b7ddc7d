"""What a kernel is given: its parameters, and the layout of its state and tallies.

Every parameter has 64 bits: the fields of `Job`, then a `Strided` for each input, for `rst` and
for each output. Lanes are spread over the x axis of the grid. A kernel with no state also spreads
cycles over the y axis.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from hwgen.engines.llvm.circuit import Circuit

ENTRY = "hwgen_kernel"
MOST_LANES = 1 << 30
"""In one launch, so that an address costs a 32-bit multiply."""
LAST_RANK = 2**63 - 1
_REGISTERS = 65_536
"""A multiprocessor's registers. A whole block must fit in them, rounded up to four warps."""
TALLY_SIZE = 16
"""A requirement's failures, then `LAST_RANK` less the lowest rank of one. Both start at zero."""


class Job(NamedTuple):
    """A run, or the piece of it that one launch makes."""

    lanes: int
    start: int
    """The first clock cycle. Cycle 0 starts with power-up, and with all of `state` zero."""
    stop: int
    rows: int
    """How many the ports have. Past them the inputs hold and `rst` is low."""
    first_input: int = 0
    """The cycle whose inputs are row 0."""
    first_output: int = 0
    first_lane: int = 0
    """The number of lane 0, for LANE."""
    aligned: int = 0
    """1 to count each requirement as of its input row, and 0 as of the clock cycle."""
    rank: int = 0
    """Failures are ordered by `rank + row * row_rank + lane * lane_rank`."""
    row_rank: int = 0
    lane_rank: int = 1
    state: int = 0
    """Where state is kept. Null if there are no memories and registers need not be kept."""
    state_lanes: int = 0
    """How many lanes that has room for."""
    state_lane: int = 0
    """Which of them is lane 0."""
    tallies: int = 0


class Strided(NamedTuple):
    """Row t of lane i is at `address + t * row_stride + i * lane_stride`.

    An input's strides may be zero. An output is dropped if its address is null.
    """

    address: int = 0
    row_stride: int = 0
    lane_stride: int = 0

    @staticmethod
    def of(address: int, shape: tuple[int, ...]) -> Strided:
        """For contiguous (rows, lanes, size) bytes. An axis of length 1 is the same throughout."""
        rows, lanes, size = shape
        return Strided(address, lanes * size * (rows > 1), size * (lanes > 1))


MOST_PORTS = (32_764 // 8 - len(Job._fields)) // len(Strided._fields) - 1
"""What fits in a kernel's parameters, beside `rst`."""


class Variant(NamedTuple):
    """The choices that are compiled into a kernel."""

    block: tuple[int, int, int] = (256, 1, 1)
    cluster: tuple[int, int, int] = (1, 1, 1)
    alignment: int = 16
    """Every port's address is a multiple of this."""
    peers: frozenset[int] = frozenset()
    """The ports that another GPU may be writing, which therefore get no read-only loads."""
    shared_tallies: bool = False
    """Whether other GPUs count in the same tallies."""

    @property
    def threads(self) -> int:
        return math.prod(self.block)

    def registers(self, blocks: int = 1) -> int:
        """The most that a thread may have, if that many blocks are to share a multiprocessor."""
        threads = 128 * math.ceil(self.threads / 128)
        return min(_REGISTERS // (blocks * threads) // 8 * 8, 255)


class StateLayout:
    """Each register, and each row of a memory, is an array with an element for every lane.

    Offsets and `size` are in bytes a lane. The widest come first, which aligns them all.
    """

    def __init__(self, circuit: Circuit) -> None:
        arrays = [(max(r.bits // 8, 1), 1) for r in circuit.registers]
        arrays += [(m.bits // 8, m.rows) for m in circuit.memories]
        offsets, self.size = [0] * len(arrays), 0
        self.elements: dict[int, int] = {}
        """How many elements of each size a lane has, the widest first."""
        for number, (element, rows) in sorted(enumerate(arrays), key=lambda item: -item[1][0]):
            offsets[number] = self.size
            self.size += element * rows
            self.elements[element] = self.elements.get(element, 0) + rows
        self.registers = offsets[: len(circuit.registers)]
        self.memories = offsets[len(circuit.registers) :]
