"""Reading and writing memories and tables, where each lane has an address of its own."""

from __future__ import annotations

from typing import NamedTuple

from hwgen.engines.cpu.printing.transposes import splat
from hwgen.engines.cpu.scheduling.layout import GROUP
from hwgen.engines.llvm.circuit import Circuit
from hwgen.engines.llvm.code import Code
from hwgen.engines.llvm.words import Word

_UNROLLED = 8
_PARAMETERS = "ptr %values, ptr %rows, ptr %indices, i64 %count, i64 %spare"


class Access(NamedTuple):
    """A function `(values, rows, indices, count, spare)`, shared by all ports of one shape.

    A store does nothing in the lanes whose index is `spare`.
    """

    op: str
    """A circuit's `table`, `load` or `store`."""
    index_bits: int
    bits: int
    row_bits: int
    """More than `bits` for a store to a part of a row."""

    @classmethod
    def of(cls, word: Word, circuit: Circuit) -> Access:
        sizes = [circuit.words[arg].bits for arg in word.args]
        row_bits = word.bits or circuit.memories[word.attr[0]].bits
        return cls(word.op, sizes[0], word.bits or sizes[1], row_bits)

    @property
    def symbol(self) -> str:
        return "_".join(map(str, self))

    def definition(self, tile: int) -> str:
        f = Code(f"internal void @{self.symbol}({_PARAMETERS}) #0")
        index, item = f"i{self.index_bits}", f"i{self.bits}"
        kind, whole = f"<{GROUP} x {index}>", f"i{self.row_bits}"

        def move(lane: str, lanes: int) -> None:
            row = f.let(f"zext {index} {f.load(f.at('%indices', lane, index), index)} to i64")
            value, kind = f.at("%values", lane, item), f"<{lanes} x {item}>" if lanes > 1 else item
            if self.op == "table":
                found = f.load(f.at("%rows", row, item), item)
                f.store(splat(f, found, self.bits, lanes) if lanes > 1 else found, value, kind)
                return
            cell = f.at(f.at("%rows", lane, whole), row, f"[{tile} x {whole}]")
            source, target = (cell, value) if self.op == "load" else (value, cell)
            f.store(f.load(source, kind), target, kind)

        def differing(indices: str, other: str) -> str:
            """A bit for each lane whose index is not that one."""
            tests = f.let(f"icmp ne {kind} {indices}, {splat(f, other, self.index_bits, GROUP)}")
            return f.let(f"bitcast <{GROUP} x i1> {tests} to i{GROUP}")

        with f.loop(0, "%count", GROUP) as first:
            here = f.at("%indices", first, index)
            indices = f.load(here, kind)
            apart = "1"
            if self.bits == self.row_bits:
                # Lanes often run in step, and then a whole group moves as one vector.
                apart = f.let(f"icmp ne i{GROUP} {differing(indices, f.load(here, index))}, 0")
                with f.when(f.let(f"xor i1 {apart}, 1")):
                    move(first, GROUP)
            with f.when(apart):
                if self.op == "store":
                    writing = differing(indices, f.let(f"trunc i64 %spare to {index}"))
                    with f.set_bits(f.let(f"zext i{GROUP} {writing} to i64")) as k:
                        move(f.i64("add nuw nsw", first, k), 1)
                else:
                    with f.loop(first, f.i64("add", first, GROUP), _UNROLLED) as lane:
                        for step in range(_UNROLLED):
                            move(f.i64("add nuw nsw", lane, step), 1)
        return f.end()
