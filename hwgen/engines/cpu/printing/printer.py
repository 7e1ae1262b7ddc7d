"""Printing words for some lanes of a tile, with the loads and stores that they need."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

from hwgen.engines.arrays import CACHE_LINE
from hwgen.engines.cpu.printing import transposes
from hwgen.engines.cpu.printing.accesses import Access
from hwgen.engines.cpu.printing.resets import reset_symbol
from hwgen.engines.cpu.rewriting.ports import BLOCK
from hwgen.engines.cpu.scheduling.layout import Layout
from hwgen.engines.llvm.circuit import Callee, Circuit
from hwgen.engines.llvm.code import Code, Operand
from hwgen.engines.llvm.instructions import Instructions
from hwgen.engines.llvm.words import Word
from hwgen.ir import Parameter

READS = ("input", "read_row")
WRITES = ("output", "write_row")


@dataclass(frozen=True)
class Context:
    """What all the segments of a kernel share."""

    circuit: Circuit
    layout: Layout
    row_sizes: Sequence[int]
    inputs: int
    """How many of the ports are inputs, `rst` included."""
    tables: Mapping[int, str]
    """By the word that reads it."""
    symbols: Mapping[Callee, str]
    vector_bits: int

    def port(self, word: Word) -> int:
        """The number of the port that a word reads or writes, among all of them."""
        port: int = word.attr[0]
        return port + self.inputs if word.op in WRITES else port


class Printer:
    """Prints words once, for `lanes` lanes that start at `first`."""

    streamed: Collection[int] = ()
    """The outputs to write past the caches."""

    def __init__(
        self, f: Code, context: Context, rows: Mapping[int, str], lanes: int, first: Operand
    ) -> None:
        self.f = f
        self.context = context
        self.layout = context.layout
        self.words = context.circuit.words
        self.rows = rows
        self.lanes = lanes
        self.first = first
        self.p = Instructions(f, self.words, lanes)
        self.names: dict[int, str] = {}
        self.blocks: dict[tuple[int, ...], list[str]] = {}
        self.held: defaultdict[int, list[tuple[int, int, str, str, str]]] = defaultdict(list)
        self.starts: dict[tuple[str, int], str] = {}
        self.variables: dict[int, str] = {}
        """Places on the stack, for the words that leave a branch."""

    def run(self, indices: Sequence[int]) -> None:
        for index in indices:
            self.print(index, self.words[index])

    @contextmanager
    def skippable(self) -> Iterator[None]:
        """Forgets afterwards all that is printed inside."""
        kept = dict(self.names), dict(self.blocks), dict(self.starts)
        yield
        self.names, self.blocks, self.starts = kept

    def save(self, index: int, pointer: str) -> None:
        """Stores a word's value as a slot would hold it."""
        self.store(self.operands([index])[0], pointer, self.words[index].bits)

    def print(self, index: int, word: Word) -> None:
        operands = self.operands(word.args)
        if word.bits:
            self.define(index, self.compute(word, operands))
        else:
            self.effect(word, *operands)

    def operands(self, args: Sequence[int]) -> list[str]:
        return [self.names.get(arg) or self.fetch(arg) for arg in args]

    def define(self, index: int, name: str) -> None:
        self.names[index] = name
        if index in self.layout.slots:
            self.store(name, self.address(index), self.words[index].bits)

    def compute(self, word: Word, operands: Sequence[str]) -> str:
        if word.op == "input":
            return transposes.read_field(self.f, *self.spread(word), word.bits)
        if word.op == "read_row":
            key = (*word.attr[:2], word.bits)
            if key not in self.blocks:
                self.blocks[key] = transposes.read_rows(self.f, *self.spread(word), word.bits)
            unit: str = self.blocks[key][word.attr[2]]
            return unit
        if word.op == "byte":
            if word.args not in self.blocks:
                self.blocks[word.args] = transposes.split_bytes(
                    self.f, self.p.opaque(operands[0], 32), self.lanes
                )
            return self.blocks[word.args][int(word.attr)]
        if word.op == "bytes":
            return self.p.opaque(transposes.join_bytes(self.f, operands, self.lanes), 32)
        if word.op == "shuffle":
            return transposes.print_shuffle(self.f, word, operands[0], self.lanes)
        if word.op == "load":
            return self.load(self.row(word.attr, operands[0]), word.bits)
        return self.p.compute(word, operands)

    def effect(self, word: Word, *operands: str) -> None:
        layout, bits = self.layout, self.words[word.args[-1]].bits
        if word.op in WRITES:
            return self.write(word, operands, bits)
        if word.op == "commit":
            pointer = self.element("%state", layout.registers[word.attr], bits)
        elif word.op == "store":
            pointer = self.f.at(self.row(word.attr[0], operands[0]), sum(word.attr[2:]))
        else:
            pointer = self.element("%scratch", layout.failed + word.attr * layout.bytes(1), 1)
        self.store(operands[-1], pointer, bits)

    def write(self, word: Word, operands: Sequence[str], bits: int) -> None:
        f, (first, size, lanes), port = self.f, self.spread(word), self.context.port(word)
        if word.op == "write_row":
            kind, span = f"<{len(operands)} x i{bits}>", BLOCK
            values = list(transposes.blocks(f, operands, lanes, bits))
        elif lanes == 1 or 8 * size == bits:
            kind, span, values = self.p.types[bits], size * lanes, [operands[0]]
        else:
            return transposes.write_field(f, operands[0], first, size, lanes, bits)
        stores = [
            (row, word.attr[1], v, f.at(first, row * size), kind) for row, v in enumerate(values)
        ]
        if port not in self.streamed:
            for _, _, value, pointer, kind in stores:
                f.store(value, pointer, kind)
            return
        # Writing a cache line to memory in parts is several times slower, so the stores are held
        # until the line is complete.
        self.held[port] += stores
        if len(self.held[port]) * span == size * lanes:
            for _, _, value, pointer, kind in sorted(self.held.pop(port)):
                f.stream(value, pointer, kind, min(span, CACHE_LINE))

    def fetch(self, index: int) -> str:
        """The value of a leaf, or of a word from an earlier segment."""
        word, f, p = self.words[index], self.f, self.p
        if word.op == "const":
            name = p.const(word.attr, word.bits)
        elif word.op == "lane":
            name = f.i64("add", "%lane", self.first)
            if self.lanes > 1:
                steps = ", ".join(f"i64 {k}" for k in range(self.lanes))
                name = f.let(
                    f"add {p.types[64]} {transposes.splat(f, name, 64, self.lanes)}, <{steps}>"
                )
        else:
            name = self.load(self.address(index), word.bits)
        self.names[index] = name
        return name

    def address(self, index: int) -> str:
        word = self.words[index]
        if index in self.variables:
            return self.variables[index]
        if index in self.layout.slots:
            return self.element("%scratch", self.layout.slots[index], word.bits)
        if word.op == "state":
            return self.element("%state", self.layout.registers[word.attr], word.bits)
        return self.field(word)

    def element(self, base: str, offset: int, bits: int) -> str:
        """The address of the first lane, in an array of elements of `bits`."""
        start = self.starts.get((base, bits))
        if start is None:
            step = self.first
            if step != 0:
                step = self.f.i64(*(("lshr", step, 3) if bits == 1 else ("mul", step, bits // 8)))
            start = self.starts[base, bits] = self.f.at(base, step)
        return self.f.at(start, offset)

    def field(self, word: Word) -> str:
        port = self.context.port(word)
        return self.element(self.rows[port], word.attr[1], 8 * self.context.row_sizes[port])

    def spread(self, word: Word) -> tuple[str, int, int]:
        """Where a port's field starts, the distance between lanes, and how many there are."""
        return self.field(word), self.context.row_sizes[self.context.port(word)], self.lanes

    def row(self, memory: int, index: str) -> str:
        bits = self.context.circuit.memories[memory].bits
        start = self.element("%state", self.layout.memories[memory], bits)
        row = self.p.resize(index, 32, 64)
        return self.f.at(start, row, f"[{self.layout.bytes(bits)} x i8]")

    def load(self, pointer: str, bits: int) -> str:
        f = self.f
        if bits > 1:
            return f.load(pointer, self.p.types[bits])
        if self.lanes == 1:
            byte = f.let(f"load i8, ptr {pointer}, !range !{{i8 0, i8 2}}, !noundef !{{}}")
            return f.let(f"trunc i8 {byte} to i1")
        packed = f"i{self.lanes}"
        return f.let(f"bitcast {packed} {f.load(pointer, packed)} to {self.p.types[1]}")

    def store(self, value: str, pointer: str, bits: int) -> None:
        f = self.f
        if bits > 1:
            f.store(value, pointer, self.p.types[bits])
        elif self.lanes == 1:
            f.store(f.let(f"zext i1 {value} to i8"), pointer, "i8")
        else:
            packed = f"i{self.lanes}"
            f.store(f.let(f"bitcast {self.p.types[1]} {value} to {packed}"), pointer, packed)

    def access(self, indices: Sequence[int]) -> None:
        f, memories = self.f, self.layout.memories
        for index in indices:
            word = self.words[index]
            if word.op == "reset":
                pointers = f"ptr %state, ptr {self.address(word.args[0])}"
                f.do(f"call void @{reset_symbol(word.attr[0])}({pointers}, i64 %count)")
                continue
            enables = "null"
            if word.op == "table":
                values, rows = self.address(index), self.context.tables[index]
            elif word.op == "load":
                values, rows = self.address(index), f.at("%state", memories[word.attr])
            else:
                memory, _, in_row, in_value, _ = word.attr
                values = f.at(self.address(word.args[1]), in_value)
                rows, enables = (
                    f.at("%state", memories[memory] + in_row),
                    self.address(word.args[2]),
                )
            pointers = f"ptr {values}, ptr {rows}, ptr {self.address(word.args[0])}, ptr {enables}"
            symbol = Access.of(word, self.context.circuit).symbol
            f.do(f"call void @{symbol}({pointers}, i64 %count)")

    def call(self, indices: Sequence[int]) -> None:
        """Calls a function on the lanes in use, and on no others."""
        f, layout = self.f, self.layout
        call = self.words[indices[0]]
        callee: Callee = call.attr
        kept = {}
        for index in indices[1:]:
            word = self.words[index]
            if word.op == "output":
                kept[self.words[word.args[0]].attr] = self.field(word)
            elif index in layout.slots:
                kept[word.attr] = self.address(index)
        sources = iter([self.address(arg) for arg in call.args])
        targets = iter([kept.get(k) for k in range(sum(p.elements for p in callee.outputs))])
        offset, pointers, copies_back = layout.arguments, [], []

        def elements(p: Parameter, array: str) -> Iterator[tuple[str, str]]:
            size = f.i64("mul", "%count", p.bits // 8) if layout.tile > 1 else str(p.bits // 8)
            return ((f.at(array, f.i64("mul", size, k)), size) for k in range(p.elements))

        for number, p in enumerate(callee.inputs + callee.outputs):
            is_input = number < len(callee.inputs)
            places = list(islice(sources if is_input else targets, p.elements))
            array = f.at("%scratch", offset)
            offset += layout.bytes(p.bits) * p.elements
            if p.length is None:
                pointers.append(places[0] or array)
                continue
            pointers.append(array)
            for place, (element, size) in zip(places, elements(p, array)):
                if place and is_input:
                    f.copy(element, place, size)
                elif place:
                    copies_back.append((place, element, size))
        listed = "".join(f", ptr {pointer}" for pointer in pointers)
        f.do(f"call void @{self.context.symbols[callee]}(i64 %count{listed})")
        for copy in copies_back:
            f.copy(*copy)
