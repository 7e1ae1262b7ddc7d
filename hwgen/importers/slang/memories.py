"""Arrays as memories. Verilog may write any bits of a word, and a MEMORY has one enable for all."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from hwgen.importers.slang.bits import Bits, X, Z, join
from hwgen.importers.slang.logic import Logic
from hwgen.importers.slang.process import Write
from hwgen.importers.slang.variables import Variable
from hwgen.ir import Contents, MemoryOperands, WritePort, ops

_WINDOWS = 5
"""The low bits of an address that choose what an undefined word holds."""
_FREE_WORDS = 4
"""This many undefined words, at any addresses, can have values of their own."""


class _Column(NamedTuple):
    """Some bits of each word that are always written together."""

    low: int
    width: int
    data: int
    known: int | None
    """A second MEMORY that says what is defined: with a bit a word, or one for each bit. It is
    None if all of the column has an initial value."""


def merged(writes: Sequence[Write]) -> list[Write]:
    """With one write for neighbouring bits that are written under the same condition."""
    result: list[Write] = []
    for write in writes:
        last = result[-1] if result else None
        if last and (last.address, last.enable) == (write.address, write.enable):
            low, high = sorted((last, write), key=lambda one: one.low)
            if low.low + low.data.width == high.low:
                result[-1] = low._replace(data=join([low.data, high.data]))
                continue
        result.append(write)
    return result


class Memory:
    """One MEMORY for each range of bits that is always written together."""

    def __init__(
        self,
        b: Logic,
        array: Variable,
        writes: Sequence[Write],
        first: Mapping[int, Bits],
        domain: int,
    ) -> None:
        """`first` has the initial value of each word that is given one."""
        self._b, self._array, self._domain = b, array, domain
        width, count = array.word.width, max(first, default=-1) + 1
        self._words, self._masks = [0] * count, [0] * count
        for address, word in first.items():
            self._words[address] = word.known().value or 0
            self._masks[address] = -1 if word.value is not None else ~word.mask(X, Z)
        writes = merged(writes)
        edges = {0, width, *(e for w in writes for e in (w.low, w.low + w.data.width))}
        self._columns = [
            self._column(low, high - low, writes) for low, high in pairwise(sorted(edges))
        ]
        # Each address sees a different window of one UNKNOWN, so that undefined words can differ.
        label = f"a word of {array.name} that is unwritten or out of range"
        self._address_bits = array.depth.bit_length()
        size = width + (1 << _WINDOWS) - 1 + _FREE_WORDS * (self._address_bits + width)
        self._unknown = b.no if array.word.two_state else b.unknowns.make(label, size, lasting=True)

    def _undefined(self, address: int) -> int:
        b, width, count = self._b, self._array.word.width, self._address_bits
        shared = width + (1 << _WINDOWS) - 1
        windows = b.bits(self._unknown, 0, shared)
        word = b.apply(ops.SHR, windows, b.bits(address, 0, _WINDOWS), width=width)
        for number in range(_FREE_WORDS):
            low = shared + number * (count + width)
            is_free = b.test(ops.EQ, address, b.bits(self._unknown, low, count))
            word = b.apply(ops.MUX, is_free, b.bits(self._unknown, low + count, width), word)
        return word

    def read(self, address: int, low: int, width: int) -> Bits:
        b, parts = self._b, []
        window = self._undefined(address)
        for start, size, data, known in self._columns:
            if start >= low + width or start + size <= low:
                continue
            word, bits = b.apply(ops.READ, data, address, width=size), b.bits(window, start, size)
            if known is None:
                bits = b.apply(ops.MUX, b.within(address, self._array.depth), b.no, bits)
            else:  # out of range, this reads as zero too; a single flag is spread over the word
                count = b.nodes[known].width
                flags = b.bits(b.apply(ops.READ, known, address, width=count), 0, count, True)
                bits = b.apply(ops.AND, bits, b.apply(ops.NOT, flags), width=size)
            first = max(low - start, 0)
            whole = b.make(ops.XOR, size, word, bits)
            parts.append(whole.part(first, min(low + width - start, size) - first))
        return join(parts)

    def _column(self, low: int, width: int, writes: Sequence[Write]) -> _Column:
        b, ones = self._b, (1 << width) - 1
        ports = [
            WritePort(write.address, b.node(write.data.part(low - write.low, width)), write.enable)
            for write in writes
            if write.low <= low < write.low + write.data.width
        ]
        data = self._memory(width, self._words, low, ports)
        kinds = {mask >> low & ones for mask in self._masks}
        if self._array.word.two_state or (
            len(self._masks) == self._array.depth and kinds == {ones}
        ):
            return _Column(low, width, data, None)
        size = 1 if kinds <= {0, ones} else width
        marks = [port._replace(data=b.const((1 << size) - 1)) for port in ports]
        return _Column(low, width, data, self._memory(size, self._masks, low, marks))

    def _memory(self, width: int, words: list[int], low: int, ports: list[WritePort[int]]) -> int:
        init = tuple(word >> low & (1 << width) - 1 for word in words)
        contents = Contents(self._array.depth, init, self._domain)
        args = MemoryOperands(self._b.no, ports).args
        return self._b.apply(ops.MEMORY, *args, attr=contents, width=width)
