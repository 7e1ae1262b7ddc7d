"""A netlist as LLVM IR, with the entry point that `abi.py` describes."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Callable, Collection
from dataclasses import replace
from enum import Enum, auto
from functools import cached_property
from typing import TYPE_CHECKING

from hwgen.engines.cpu import machine
from hwgen.engines.cpu.abi import ENTRY, Job
from hwgen.engines.cpu.printing import resets
from hwgen.engines.cpu.printing.accesses import Access
from hwgen.engines.cpu.printing.entry import entry_point
from hwgen.engines.cpu.printing.functions import PARAMETERS, segment_function
from hwgen.engines.cpu.printing.prefetches import assign_prefetches
from hwgen.engines.cpu.printing.printer import Context
from hwgen.engines.cpu.printing.scalar import pick_table
from hwgen.engines.cpu.rewriting.accesses import enable_stores, narrow_indices
from hwgen.engines.cpu.rewriting.bit_slicing import slice_words
from hwgen.engines.cpu.rewriting.byte_packing import transpose_bytes
from hwgen.engines.cpu.rewriting.halves import halve_words
from hwgen.engines.cpu.rewriting.muxes import drop_dead_arms, merge_selects
from hwgen.engines.cpu.rewriting.picks import pick_registers
from hwgen.engines.cpu.rewriting.ports import widen
from hwgen.engines.cpu.rewriting.resets import extract_resets
from hwgen.engines.cpu.rewriting.tables import shuffle_tables
from hwgen.engines.cpu.rewriting.xor_networks import shuffle_networks
from hwgen.engines.cpu.scheduling.layout import GROUP, Layout
from hwgen.engines.cpu.scheduling.segments import Kind, Segment, packs_bits, schedule
from hwgen.engines.cpu.scheduling.statements import schedule_scalar
from hwgen.engines.llvm.circuit import Callee, Circuit, Table
from hwgen.engines.llvm.code import declarations, table_initializer
from hwgen.engines.program import row_sizes
from hwgen.ir import Netlist
from hwgen.ir.collector import paused_collector

if TYPE_CHECKING:
    from hwgen.foreign import HostCode

_MODULE_WORDS = 2000
"""Ctrl-C cannot stop LLVM, so it gets a part of a second's work at a time."""
_TILES = (64, 128, 256, 512, 1024)
_SLICED_TILE = 256
_START, _MISS = 60, 0.01
"""In cycles: to start a segment, and for each byte whenever a tile doubles past the first cache."""
_FIRST_CACHE = 24 << 10
_SECOND_CACHE = 192 << 10
"""How much of a small processor's caches a tile may take."""
_LARGEST_TILE = 64 << 20
"""In bytes. Most of a large tile is memories, of which a cycle touches little."""


class Style(Enum):
    VECTOR = auto()
    SCALAR = auto()
    """One lane at a time."""
    DRAFT = auto()
    """Likewise, and not optimised: it runs tens of times slower, but compiles as much sooner."""


class Kernel:
    """The code for a netlist's circuit."""

    def __init__(
        self,
        netlist: Netlist,
        circuit: Circuit,
        style: Style = Style.VECTOR,
        processor: machine.Processor | None = None,
    ) -> None:
        scalar = style is not Style.VECTOR
        self.style = style
        self.callees = circuit.callees
        self.processor = processor or machine.host()
        self._inputs = len(netlist.inputs) + 1
        self._row_sizes = row_sizes(netlist)
        self.output_size = sum(port.size for port in netlist.outputs)
        self.lowered = circuit
        """The circuit before it was rewritten."""
        numbered = (r._replace(origin=(k, 0)) for k, r in enumerate(circuit.registers))
        circuit = replace(circuit, registers=tuple(numbered))
        if style is Style.DRAFT:
            self.circuit, self._segments = schedule_scalar(circuit, branching=False)
        elif scalar:
            circuit = pick_registers(extract_resets(circuit))
            self.circuit, self._segments = schedule_scalar(circuit, branching=True)
        else:
            self.circuit = self._for_vectors(extract_resets(circuit))
            self._segments = schedule(self.circuit, self._row_sizes, self._inputs)
        self.pace = 1.0
        """The seconds that a lane's cycle took in the last run, or at first a pessimistic guess."""
        self.tile = 1 if scalar else self._best_tile()
        """The most lanes that run together."""
        self.layout = Layout(self.circuit, self._segments, self._row_sizes, self.tile)
        self.state_size = self.layout.state.size
        self.workspace_size = self.layout.scratch.size + self.state_size

    def _for_vectors(self, circuit: Circuit) -> Circuit:
        circuit = merge_selects(drop_dead_arms(widen(enable_stores(circuit), self._row_sizes)))
        if self.processor.has_avx2:
            circuit = shuffle_networks(shuffle_tables(circuit, avx512=self.processor.has_avx512))
        # Slicing counts on the bits being packed, which too little logic would not be worth.
        sliced = slice_words(circuit)
        circuit = narrow_indices(
            sliced if sliced is not circuit and packs_bits(sliced) else circuit
        )
        # Wider registers change the size of lanes in one instruction.
        return (
            transpose_bytes(halve_words(circuit)) if self.processor.vector_bits < 512 else circuit
        )

    def _best_tile(self) -> int:
        """Longer loops cost less to start, so long as what they work on stays in the cache."""
        memories = sum(m.rows * m.bits // 8 for m in self.circuit.memories)
        trial = Layout(self.circuit, self._segments, self._row_sizes, GROUP)
        whole = (trial.state.size + trial.scratch.size) // GROUP
        sliced = sum(len(s.words) for s in self._segments if s.kind is Kind.SLICED)
        least = _SLICED_TILE if 4 * sliced > len(self.circuit.words) else _TILES[0]

        def cycles(tile: int) -> float:
            """What each lane loses."""
            busy = whole - memories
            doublings = math.log2(max(busy * tile / _FIRST_CACHE, 1))
            return len(self._segments) * _START / tile + busy * doublings * _MISS

        tile = min((n for n in _TILES if n >= least), key=cycles)
        while tile > least and whole * tile > _SECOND_CACHE:
            tile //= 2
        while tile > GROUP and whole * tile > _LARGEST_TILE:
            tile //= 2
        return tile

    @cached_property
    def foreign(self) -> dict[Callee, HostCode]:
        """The user's functions that the code calls."""
        functions = {callee: callee.function for callee in self.callees if callee.function}
        if not functions:
            return {}
        from hwgen.foreign import host_code

        return {callee: host_code(function) for callee, function in functions.items()}

    def text(self) -> str:
        """The whole kernel as one module."""
        return self._modules(math.inf)[0]

    def _modules(self, most_words: float) -> list[str]:
        """Modules of about that many words each, to link together. The last has the entry point."""
        groups: list[dict[str, Segment]] = [{}]
        size = 0
        for number, segment in enumerate(self._segments):
            if size >= most_words:
                groups.append({})
                size = 0
            groups[-1][f"segment{number}"] = segment
            size += len(segment.words)
        shares = iter(
            assign_prefetches(self.circuit.words, self._segments, self._row_sizes, self._inputs)
        )
        linkage = "internal" if len(groups) == 1 else "hidden"
        modules = []
        for group in groups:
            context, parts = self._support(group.values())
            parts += [
                segment_function(f"{linkage} void @{n}", s, context, next(shares))
                for n, s in group.items()
            ]
            modules.append(parts)
        modules[-1] += [f"declare hidden void @{n}({PARAMETERS})" for g in groups[:-1] for n in g]
        groups_reset = [word.attr[0] for word in self.circuit.words if word.op == "reset"]
        for parts in modules[:-1]:
            symbols = map(resets.reset_symbol, groups_reset)
            parts += [f"declare hidden void @{name}({resets.PARAMETERS})" for name in symbols]
        modules[-1] += resets.reset_functions(self.circuit, self.layout)
        modules[-1] += entry_point(context, [name for group in groups for name in group])
        # One wide instruction is enough to slow some processors' clocks.
        bits = self.processor.vector_bits if self.style is Style.VECTOR else 128
        width = f'"prefer-vector-width"="{bits}" "min-legal-vector-width"="{bits}"'
        return ["\n".join([*parts, f"attributes #0 = {{ nounwind {width} }}"]) for parts in modules]

    def _support(self, segments: Collection[Segment]) -> tuple[Context, list[str]]:
        """The tables and functions that some segments use."""
        words = self.circuit.words
        used = [words[index] for segment in segments for index in segment.words]
        tables: dict[int, str] = {}
        names: dict[Table, str] = {}
        for index in (index for segment in segments for index in segment.words):
            if (word := words[index]).op in ("table", "pick"):
                table = word.attr if word.op == "table" else pick_table(word, words, self.layout)
                tables[index] = names.setdefault(table, f"@table{len(names)}")
        parts = [f"{name} = private constant {table_initializer(t)}" for t, name in names.items()]
        callees = [word.attr for word in used if word.op == "call"]
        symbols = {callee: callee.symbol or self.foreign[callee].symbol for callee in callees}
        parts += declarations(symbols)
        accesses = [words[i] for s in segments if s.kind is Kind.ACCESS for i in s.words]
        accesses = [word for word in accesses if word.op != "reset"]
        shapes = sorted({Access.of(word, self.circuit) for word in accesses})
        parts += [shape.definition(self.tile) for shape in shapes]
        context = Context(
            self.circuit, self.layout, self._row_sizes, self._inputs, tables, symbols,
            self.processor.vector_bits,
        )  # fmt: skip
        return context, parts

    def object_code(self) -> bytes:
        """An object file, which needs the C library and the objects of `foreign`."""
        return self._compile(self.text())

    def _compile(self, text: str) -> bytes:
        if self.style is Style.DRAFT:
            return machine.compile_object(text, self.processor, optimise=False)
        return machine.cached_object(text, self.processor)

    @cached_property
    def entry(self) -> Callable[[Job, int, int], None]:
        """The entry point, loaded into this process. It releases the GIL."""
        imports = {code.symbol: code.address for code in self.foreign.values()}
        with paused_collector():
            objects = [self._compile(text) for text in self._modules(_MODULE_WORDS)]
        library = machine.load(objects[-1], ENTRY, imports, objects[:-1])
        prototype = ctypes.CFUNCTYPE(None, ctypes.POINTER(Job), ctypes.c_void_p, ctypes.c_void_p)
        function = prototype(library[ENTRY])
        vars(function)["library"] = library  # which unloads the code once nothing can call it
        return function
