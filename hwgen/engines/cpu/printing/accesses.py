"""Reading and writing memories and tables, where each lane has an address of its own."""

from __future__ import annotations

from typing import NamedTuple

from hwgen.engines.cpu.printing.transposes import splat
from hwgen.engines.cpu.scheduling.layout import GROUP
from hwgen.engines.llvm.circuit import Circuit
from hwgen.engines.llvm.code import Code
from hwgen.engines.llvm.words import Word

_UNROLLED = 8
_PARAMETERS = "ptr %values, ptr %rows, ptr %indices, ptr %enables, i64 %count"
"""Only a store has `enables`, which are a packed bit for each lane."""


class Access(NamedTuple):
    """A function that all ports of one shape share."""

    op: str
    """A circuit's `table`, `load` or `store`."""
    index_bits: int
    bits: int
    row_bits: int
    value_bits: int
    """A store may move only a part of its value, to a part of a row."""

    @classmethod
    def of(cls, word: Word, circuit: Circuit) -> Access:
        sizes = [circuit.words[arg].bits for arg in word.args]
        if word.op != "store":
            return cls(word.op, sizes[0], word.bits, word.bits, word.bits)
        row_bits = circuit.memories[word.attr[0]].bits
        return cls(word.op, sizes[0], 8 * word.attr[4], row_bits, sizes[1])

    @property
    def symbol(self) -> str:
        return "_".join(map(str, self))

    def definition(self, tile: int) -> str:
        f = Code(f"internal void @{self.symbol}({_PARAMETERS}) #0")
        with f.loop(0, "%count", GROUP) as first:
            enables = "-1"
            if self.op == "store":
                enables = f.load(f.at("%enables", f.i64("lshr", first, 3)), f"i{GROUP}")
            with f.when(f.let(f"icmp ne i{GROUP} {enables}, 0")):
                self._group(f, first, enables, tile)
        return f.end()

    def _group(self, f: Code, first: str, enables: str, tile: int) -> None:
        apart = "1"
        if self.bits == self.row_bits == self.value_bits:
            # Lanes often run in step, and then a whole group moves as one vector.
            index = f"i{self.index_bits}"
            here, kind = f.at("%indices", first, index), f"<{GROUP} x {index}>"
            leader = splat(f, f.load(here, index), self.index_bits, GROUP)
            others = f.let(f"icmp ne {kind} {f.load(here, kind)}, {leader}")
            differ = f.let(f"call i1 @llvm.vector.reduce.or(<{GROUP} x i1> {others})")
            apart = f.let(f"or i1 {differ}, {f.let(f'icmp ne i{GROUP} {enables}, -1')}")
            with f.when(f.let(f"xor i1 {apart}, 1")):
                self._move(f, first, GROUP, tile)
        with f.when(apart):
            if self.op == "store":
                with f.set_bits(f.let(f"zext i{GROUP} {enables} to i64")) as k:
                    self._move(f, f.i64("add nuw nsw", first, k), 1, tile)
            else:
                with f.loop(first, f.i64("add", first, GROUP), _UNROLLED) as lane:
                    for step in range(_UNROLLED):
                        self._move(f, f.i64("add nuw nsw", lane, step), 1, tile)

    def _move(self, f: Code, lane: str, lanes: int, tile: int) -> None:
        index, item, whole = (f"i{bits}" for bits in (self.index_bits, self.bits, self.row_bits))
        row = f.let(f"zext {index} {f.load(f.at('%indices', lane, index), index)} to i64")
        value = f.at("%values", lane, f"i{self.value_bits}")
        kind = f"<{lanes} x {item}>" if lanes > 1 else item
        if self.op == "table":
            found = f.load(f.at("%rows", row, item), item)
            f.store(splat(f, found, self.bits, lanes) if lanes > 1 else found, value, kind)
            return
        cell = f.at(f.at("%rows", lane, whole), row, f"[{tile} x {whole}]")
        source, target = (cell, value) if self.op == "load" else (value, cell)
        f.store(f.load(source, kind), target, kind)
