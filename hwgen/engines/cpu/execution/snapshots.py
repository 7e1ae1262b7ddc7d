"""Copying lanes' state between a kernel's tiles and rows that all of a program's kernels share.

A row holds each register of the lowered circuit and then each of its memories. A vector kernel may
have split registers into bits, or dropped state that no output depends on, which then reads as 0.
"""

from __future__ import annotations

from collections import defaultdict
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hwgen.engines import arrays
from hwgen.engines.cpu.kernel import Kernel
from hwgen.engines.llvm.circuit import Bank

Bytes = NDArray[np.uint8]


def _depth(memory: Bank) -> int:
    """Without the two rows for addresses that are out of range."""
    return memory.rows - 2


class Snapshots:
    """Takes and restores the state of one kernel's lanes."""

    def __init__(self, kernel: Kernel) -> None:
        lowered, circuit, layout = kernel.lowered, kernel.circuit, kernel.layout
        self._tile = layout.tile
        sizes = [max(register.bits // 8, 1) for register in lowered.registers]
        starts = list(accumulate(sizes, initial=0))
        self._register_bytes = starts[-1]
        self._inits = b"".join(
            r.init.to_bytes(n, "little") for r, n in zip(lowered.registers, sizes)
        )
        lengths = [_depth(memory) * memory.bits // 8 for memory in lowered.memories]
        *firsts, self.size = accumulate(lengths, initial=starts[-1])
        self._columns = {
            m: slice(at, at + n) for m, at, n in zip(lowered.memories, firsts, lengths)
        }
        self._memories = list(zip(circuit.memories, layout.memories))
        places: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
        for register, offset in zip(circuit.registers, layout.registers):
            number, bit = register.origin
            places[register.bits].append((offset, 8 * starts[number] + bit))
        self._registers = {bits: np.array(pairs).T for bits, pairs in places.items()}
        """For each size: the registers' offsets in a tile in bytes, and in a row in bits."""

    def _zeros(self, lanes: int) -> Bytes:
        rows = arrays.empty((lanes, self.size), f"the state of {lanes:,} lanes")
        rows.fill(0)
        return rows

    def power_up(self, lanes: int) -> Bytes:
        rows = self._zeros(lanes)
        rows[:, : self._register_bytes] = np.frombuffer(self._inits, np.uint8)
        for memory, columns in self._columns.items():
            words = np.array(memory.init.items, f"u{memory.bits // 8}")
            rows[:, columns][:, : words.nbytes] = words.view(np.uint8)
        return rows

    def take(self, tiles: Bytes, tile_lanes: int, lanes: NDArray[np.intp]) -> Bytes:
        """A row for each of those lanes."""
        rows = self._zeros(len(lanes))
        tile, lane = np.divmod(lanes[:, None], tile_lanes)
        for bits, (offsets, positions) in self._registers.items():
            if bits == 1:
                spread = np.zeros((len(lanes), 8 * self._register_bytes), np.uint8)
                spread[:, positions] = (
                    tiles[tile, offsets + lane // 8] >> (lane % 8).astype(np.uint8) & 1
                )
                rows[:, : self._register_bytes] |= np.packbits(spread, axis=1, bitorder="little")
            else:
                size = bits // 8
                words = tiles.view(f"u{size}")[tile, offsets // size + lane]
                rows[:, _byte_columns(positions, size)] = np.ascontiguousarray(words).view(np.uint8)
        for memory, offset in self._memories:
            words = self._cells(tiles, memory, offset)[tile[:, 0], :, lane[:, 0]]
            rows[:, self._columns[memory]] = np.ascontiguousarray(words).view(np.uint8)
        return rows

    def restore(self, tiles: Bytes, tile_lanes: int, lanes: int, rows: Bytes) -> None:
        """Fills the tiles, with a lane from each row."""
        assert rows.shape == (lanes, self.size), "the state is not from this program"
        tiles.fill(0)
        padded = self._zeros(len(tiles) * tile_lanes)
        padded[:lanes] = rows

        def by_tile(data: Bytes, size: int) -> NDArray[Any]:
            """From a row for each lane to the axes (tile, word, lane)."""
            words = np.ascontiguousarray(data).view(f"u{size}")
            return words.reshape(len(tiles), tile_lanes, words.shape[1]).transpose(0, 2, 1)

        for bits, (offsets, positions) in self._registers.items():
            if bits == 1:
                single = padded[:, positions // 8] >> (positions % 8).astype(np.uint8) & 1
                size, words = 1, np.packbits(by_tile(single, 1), axis=2, bitorder="little")
            else:
                size = bits // 8
                words = by_tile(padded[:, _byte_columns(positions, size)], size)
            places = offsets[:, None] // size + np.arange(words.shape[2])
            tiles.view(f"u{size}")[:, places] = words
        for memory, offset in self._memories:
            words = by_tile(padded[:, self._columns[memory]], memory.bits // 8)
            self._cells(tiles, memory, offset)[..., :tile_lanes] = words

    def _cells(self, tiles: Bytes, memory: Bank, offset: int) -> NDArray[Any]:
        """A view of a memory's words, with the axes (tile, address, lane)."""
        size, depth = memory.bits // 8, _depth(memory)
        words = tiles[:, offset : offset + depth * self._tile * size].view(f"u{size}")
        return words.reshape(len(tiles), depth, self._tile)


def _byte_columns(positions: NDArray[np.intp], size: int) -> NDArray[np.intp]:
    return (positions[:, None] // 8 + np.arange(size)).ravel()
