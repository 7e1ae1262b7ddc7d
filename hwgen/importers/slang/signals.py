"""What each signal is: a wire, a register, a word of a memory, or a constant."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce
from itertools import groupby, pairwise
from typing import NamedTuple

from hwgen.errors import Location
from hwgen.importers.slang import operators
from hwgen.importers.slang.bits import CONST, Bits, X, Z, constant, join, whole
from hwgen.importers.slang.circuit import Circuit, Driver, Update
from hwgen.importers.slang.decisions import always
from hwgen.importers.slang.process import Clocking, spans
from hwgen.importers.slang.variables import Cell, Segment, Variable
from hwgen.ir import ops

_PULLED = {"Tri0": 0, "Supply0": 0, "Tri1": -1, "Supply1": -1}
_WIRED = {"WAnd": "BinaryAnd", "TriAnd": "BinaryAnd", "WOr": "BinaryOr", "TriOr": "BinaryOr"}
_MOST_FIXED_PORTS = 16
"""An array that has more assignments at constant addresses is made of registers."""
_LONGEST_TRACE = 256


class Stored(NamedTuple):
    """Some bits of a cell that clocked processes assign."""

    cell: Cell
    low: int
    width: int
    updates: Sequence[Update]
    """Cut to these bits."""

    @property
    def name(self) -> str:
        return self.cell.variable.label(self.cell.low + self.low, self.width)


class Latch(NamedTuple):
    """What a process with no clock leaves unassigned on some paths."""

    name: str
    enable: int
    data: Bits
    first: Bits
    where: Location | None


class Signals:
    """Connects wires as they are needed. State and latches stay open, each as a WIRE."""

    def __init__(self, circuit: Circuit) -> None:
        self.circuit, self.logic = circuit, circuit.logic
        self.stored: dict[int, Stored] = {}
        self.words: list[tuple[int, Cell]] = []
        """The cells of memories that are read at a constant address."""
        self.latches: dict[int, Latch] = {}
        self._doubted: list[tuple[int, Latch]] = []
        self._values: dict[Cell, Bits] = {}
        self._first = circuit.initial.assigned()
        self.memories: set[Variable] = set()
        self.assigned: defaultdict[Variable, list[tuple[Cell, Update]]] = defaultdict(list)
        """For arrays, the assignments at constant addresses."""
        self._sort_arrays()

    def _sort_arrays(self) -> None:
        circuit, b = self.circuit, self.logic
        driven = {cell.variable for cell in circuit.drivers}
        for cell, updates in circuit.updates.items():
            if cell.variable.dimensions:
                self.assigned[cell.variable] += [(cell, update) for update in updates]
        for array in {**circuit.writes, **circuit.reads}:
            fixed, writes = self.assigned[array], circuit.writes[array]
            count = len(fixed) + sum(b.value(write.address) is not None for write, _ in writes)
            is_addressed = any(b.value(write.address) is None for write, _ in writes)
            is_plain = all(update.reset is None for _, update in fixed) and array not in driven
            if (
                is_plain
                and not array.net
                and (not count or (is_addressed and count <= _MOST_FIXED_PORTS))
            ):
                self.memories.add(array)
                continue
            b.where = array.where
            for write, clocking in writes:
                for cell, segment in circuit.by_cell(array, write):
                    circuit.updates[cell].append(Update(segment, clocking, write.later, None, True))
            for read in circuit.reads[array]:
                b.where = b.nodes[read.wire].where
                b.connect(read.wire, b.node(read.from_signals()))

    def settle(self) -> None:
        """Connects every wire that has been made so far, and those that this makes."""
        b, tests = self.logic, self.circuit.tests
        while b.unconnected or tests or self._doubted:
            if b.unconnected:
                wire = b.unconnected.pop()
                cell, low, width = b.wires[wire]
                b.connect(wire, b.node(self.value(cell).part(low, width)))
            elif tests:
                wire, test = tests.pop()
                b.connect(wire, test(self.traced))
            else:
                wire, latch = self._doubted.pop()
                if always(b, latch.enable, through_wires=True):
                    b.connect(wire, b.node(latch.data))
                else:
                    self.latches[wire] = latch

    def delayed(self, name: str, bit: Bits, first: Bits, clocking: Clocking) -> Bits:
        """A register that is added after the processes have been read."""
        value = self.circuit.delayed(name, bit, first, clocking, self.logic.yes)
        cell = value.runs[0][0]
        assert isinstance(cell, Cell)
        self._first[cell] = (Segment(0, first, self.logic.yes),)
        return value

    def traced(self, value: Bits, depth: int = _LONGEST_TRACE) -> Bits:
        """With what drives each wire, and with an X or a Z where the Verilog has one."""
        parts = []
        for source, low, width in value.runs:
            if isinstance(source, Cell) and depth:
                parts.append(self.traced(self.value(source).part(low, width), depth - 1))
            elif source in self.logic.undefined:
                parts.append(whole(self.logic.undefined[source], width))
            else:
                parts.append(Bits(((source, low, width),), width))
        return join(parts)

    def first(self, cell: Cell) -> Bits:
        """Its value at power-up, which is a literal unless it is refused."""
        b, layout, given = self.logic, cell.variable.layout, self._first.get(cell, ())
        if given and given[0].enable == b.yes:
            data = given[0].data
            if data.width == cell.width and data.value is not None:
                return data
        parts = []
        for _, data, enable in spans(given, 0, cell.width, b.no):
            if enable == b.no:
                data = layout.blank(data.width)
            elif enable != b.yes or not data.is_literal:
                data = self._literal(cell.variable, b.mux(enable, data, layout.blank(data.width)))
            parts.append(data)
        return join(parts)

    def _literal(self, variable: Variable, value: Bits) -> Bits:
        """What is computed from an X is an X. What is computed from a signal is refused."""
        b, parts = self.logic, []
        for run in self.traced(value).runs:
            if run[0] in (CONST, X, Z):
                parts.append(Bits((run,), run[2]))
                continue
            cone = [b.node(Bits((run,), run[2]))]
            seen = set(cone)
            for index in cone:
                cone += (fresh := set(b.nodes[index].args) - seen)
                seen |= fresh
            nodes = [b.nodes[index] for index in cone]
            refused = [n for n in nodes if n.op is ops.UNKNOWN and n.attr.label in b.refusals]
            if refused:
                parts.append(b.vector(cone[nodes.index(refused[0])], run[2]))
            elif any(node.op is ops.WIRE for node in nodes):
                b.where = variable.where
                message = f"the initial value of {variable.name} depends on a signal"
                parts.append(
                    b.refused(run[2], message, "give it a constant, or use assign or wire")
                )
            else:
                parts.append(whole(X, run[2]))
        return join(parts)

    def initial_words(self, array: Variable) -> dict[int, Bits]:
        width = array.word.width
        if len(array.word.edges) == 2:  # each word is one cell
            given = (cell for cell in array.cells.values() if cell in self._first)
            return {array.address(cell.low // width): self.first(cell) for cell in given}
        words = {low // width for low, cell in array.cells.items() if cell in self._first}
        return {
            array.address(word): join(
                self.first(cell) for cell, _, _ in array.parts(word * width, width)
            )
            for word in words
        }

    def value(self, cell: Cell) -> Bits:
        if (found := self._values.get(cell)) is None:
            self._values[cell] = whole(X, cell.width)  # while its own initial value is traced
            found = self._values[cell] = self._resolved(cell)
        return found

    def _resolved(self, cell: Cell) -> Bits:
        b, variable = self.logic, cell.variable
        b.where, b.target = variable.where, variable.name
        if variable in self.memories:
            self.words.append((b.placeholder(cell.width), cell))
            return whole(self.words[-1][0], cell.width)
        drivers, updates = self.circuit.drivers.get(cell, ()), self.circuit.updates.get(cell, ())
        segments = [one.segment for one in (*drivers, *updates)]
        edges = sorted({0, cell.width, *(e for s in segments for e in (s.low, s.high))})

        def owners(span: tuple[int, int]) -> tuple[list[Driver], set[tuple[int, int | None]]]:
            low, _ = span
            clocked = (u for u in updates if u.segment.low <= low < u.segment.high)
            driving = [d for d in drivers if d.segment.low <= low < d.segment.high]
            return driving, {(update.clocking.number, update.reset) for update in clocked}

        parts = []
        for (driving, clocked), group in groupby(pairwise(edges), owners):
            spanned = list(group)
            low, width = spanned[0][0], spanned[-1][1] - spanned[0][0]
            b.where = variable.where
            if driving and not clocked:
                value = self._driven(cell, low, width, driving)
            elif clocked:
                value = self._stored(cell, low, width, updates, driving)
            elif variable.net:
                pulled = _PULLED.get(variable.net)
                value = whole(Z, width) if pulled is None else constant(pulled, width)
            else:
                value = self.first(cell).part(low, width)
            if any(run[0] in (X, Z) for run in value.runs):
                label = f"{variable.label(cell.low + low, width)}, which is undriven or X"
                value = b.named_x(value, label)
            parts.append(value)
        return join(parts)

    def _conflict(self, name: str, width: int, where: Location | None) -> Bits:
        self.logic.where = where
        hint = "a tri-state bus cannot be imported: choose between its drivers with a mux"
        return self.logic.refused(width, f"{name} has more than one driver", hint)

    def _driven(self, cell: Cell, low: int, width: int, drivers: Sequence[Driver]) -> Bits:
        b, variable, values = self.logic, cell.variable, dict[Bits, None]()
        for (start, data, enable), b.where in drivers:
            value = data.part(low - start, width)
            if enable != b.yes:
                where, first = b.where, self.first(cell).part(low, width)
                b.where, name = where, variable.label(cell.low + low, width)
                latch = Latch(name, enable, value, first, where)
                self._doubted.append((b.placeholder(width), latch))
                value = whole(self._doubted[-1][0], width)
            values[value] = None
        strong = (
            [value for value in values if value != whole(Z, width)] if variable.net else [*values]
        )
        if variable.net in _PULLED and (not strong or variable.net.startswith("Supply")):
            return constant(_PULLED[variable.net], width)
        if variable.net in _WIRED and strong:
            combine = operators.BINARY[_WIRED[variable.net]]
            return reduce(lambda x, y: combine(b, x, y, False, False), strong)
        if len(strong) > 1 or variable.net in ("UserDefined", "TriReg"):
            return self._conflict(variable.label(cell.low + low, width), width, b.where)
        return strong[0] if strong else whole(Z, width)

    def _stored(
        self, cell: Cell, low: int, width: int, updates: Sequence[Update], drivers: Sequence[Driver]
    ) -> Bits:
        b, own = self.logic, []
        for update in sorted(updates, key=lambda update: update.rank):
            start, data, enable = update.segment
            first, end = max(start, low), min(start + data.width, low + width)
            if first < end:
                segment = Segment(first - low, data.part(first - start, end - first), enable)
                own.append(update._replace(segment=segment))
        stored, b.where = Stored(cell, low, width, own), own[-1].clocking.where
        if drivers or (len({u.clocking for u in own}) > 1 and not cell.variable.dimensions):
            return self._conflict(stored.name, width, b.where)
        self.stored[wire := b.placeholder(width)] = stored
        return whole(wire, width)
