"""Where a tile of lanes keeps its state, and the values that pass between segments."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from hwgen.engines.arrays import CACHE_LINE
from hwgen.engines.cpu.scheduling.segments import Kind, Segment
from hwgen.engines.cpu.scheduling.statements import overtaken
from hwgen.engines.llvm.circuit import Circuit

LATER, SOURCE, STREAMED = 8, 16, 16
GROUP = 32
"""Segments work on whole groups of this many lanes, even where fewer are in use."""


class Arena:
    """Hands out offsets in one block of memory."""

    def __init__(self) -> None:
        self._end = 0

    @property
    def size(self) -> int:
        """Rounded up to cache lines, with padding so that a read of the last byte may overrun."""
        return -(-(self._end + 8) // CACHE_LINE) * CACHE_LINE

    def take(self, size: int) -> int:
        alignment = min(size & -size, CACHE_LINE) or 1
        start = -(-self._end // alignment) * alignment
        # A loop reads the same lanes of many arrays. If the arrays start an odd number of cache
        # lines apart, they do not compete for one set of the cache.
        self._end = start + size + (CACHE_LINE if size and size % (4 * CACHE_LINE) == 0 else 0)
        return start


class Layout:
    """Each word is an array with an element for each lane. Single bits are packed."""

    def __init__(
        self, circuit: Circuit, segments: Sequence[Segment], row_sizes: Sequence[int], tile: int
    ) -> None:
        self.tile = tile
        self.state, self.scratch = Arena(), Arena()
        self.overtaken = overtaken(circuit) if tile == 1 else set()
        """Registers whose commits go to a second copy, at `next`, until the edge."""
        self.registers = [0] * len(circuit.registers)
        self._place(circuit, self.overtaken)
        self.next_size = self.state.take(0)
        self._place(circuit, set(range(len(circuit.registers))) - self.overtaken)
        self.zero = self.state.take(8 * (tile == 1))
        self.memories = [self.state.take(m.rows * self.bytes(m.bits)) for m in circuit.memories]
        self.cursors = [self.scratch.take(SOURCE + 8 if tile > 1 else 8) for _ in row_sizes]
        """For each port, a pointer to the tile's rows in this cycle, side by side. At `LATER` is
        one to the rows to prefetch. An input's `SOURCE` points to any row that fills the whole
        buffer, and an output's `STREAMED` says whether its rows may bypass the caches."""
        self.scratch.take(-8 * len(row_sizes) % CACHE_LINE * (tile == 1))
        self.strides = self.scratch.take(self.scratch.take(0) * (tile == 1))
        """A single lane's cursors are only the pointers. Here is what a cycle adds to each."""
        self.buffers = [self.scratch.take(size * tile) for size in row_sizes]
        """For each port, where its rows go when they cannot be used in place."""
        self.failed = self.scratch.take(self.bytes(1) * len(circuit.requirements))
        arrays = [
            sum(self.bytes(p.bits) * p.elements for p in callee.inputs + callee.outputs)
            for callee in circuit.callees
        ]
        self.arguments = self.scratch.take(max(arrays, default=0))
        """Where a call's arrays are put together."""
        self.next = self.scratch.take(-(-self.next_size // CACHE_LINE) * CACHE_LINE)
        self.slots = self._slots(circuit, segments)

    def _place(self, circuit: Circuit, numbers: set[int]) -> None:
        """The widest go first, which leaves no gaps."""
        for _, number in sorted((-circuit.registers[number].bits, number) for number in numbers):
            self.registers[number] = self.state.take(self.bytes(circuit.registers[number].bits))

    def bytes(self, bits: int) -> int:
        return max(bits * self.tile // 8, 1)

    def _slots(self, circuit: Circuit, segments: Sequence[Segment]) -> dict[int, int]:
        """Gives memory to each word that a later segment uses, and reuses it after that use."""
        words = circuit.words
        home = {
            index: (k, index if segment.kind is Kind.ACCESS else 0)
            for k, segment in enumerate(segments)
            for index in segment.words
        }
        last_user = {
            arg: index
            for index, k in home.items()
            for arg in words[index].args
            if home.get(arg, k) != k
        }
        slots: dict[int, int] = {}
        free: defaultdict[int, list[int]] = defaultdict(list)

        def release(index: int) -> None:
            for arg in set(words[index].args):
                if last_user.get(arg) == index:
                    free[words[arg].bits].append(slots[arg])

        for segment in segments:
            for index in segment.words:
                if segment.kind is not Kind.CALL:
                    release(index)
                if index in last_user:
                    bits = words[index].bits
                    spare = free[bits]
                    slots[index] = spare.pop() if spare else self.scratch.take(self.bytes(bits))
            if segment.kind is Kind.CALL:  # only now: its results may not overlap its arguments
                release(segment.words[0])
        return slots
