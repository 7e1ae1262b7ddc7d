"""Making the registers, the memories and the properties, once the clocks are known."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from hwgen.importers.slang.bits import CONST, Bits, X, Z, join, whole
from hwgen.importers.slang.clocks import Clocks, Refusal
from hwgen.importers.slang.memories import Memory
from hwgen.importers.slang.process import Clocking, Write
from hwgen.importers.slang.signals import Signals, Stored
from hwgen.importers.slang.variables import Segment, Variable
from hwgen.ir import Builder, Kind, Node, Register, ops


class State:
    def __init__(self, signals: Signals, clocks: Clocks) -> None:
        self._signals, self._clocks = signals, clocks
        self._b, self._circuit = signals.logic, signals.circuit
        self._memories: dict[Variable, Memory | Bits] = {}
        self._held: dict[tuple[int, int], int] = {}
        self.refused_in: dict[str, set[int]] = {}
        """By the label of a refusal, the domains that its state would have been in."""

    def connect(self) -> None:
        """Leaves no WIRE open, except those of the inputs."""
        b, signals = self._b, self._signals
        self._properties()
        for array in self._circuit.reads:
            for read in self._circuit.reads[array] if array in signals.memories else ():
                self._read(array, read.wire, read.address, read.low)
        signals.settle()
        while signals.stored or signals.words:
            while signals.stored:
                wire, stored = signals.stored.popitem()
                b.where, b.target = b.nodes[wire].where, stored.cell.variable.name
                b.connect(wire, b.node(self._register(stored)))
            while signals.words:
                wire, cell = signals.words.pop()
                word, low = divmod(cell.low, cell.variable.word.width)
                self._read(cell.variable, wire, b.const(cell.variable.address(word)), low)
            signals.settle()
        for wire, latch in signals.latches.items():
            b.where, message = latch.where, f"{latch.name} is a latch, which cannot be imported"
            hint = "assign it on every path, or at the clock's edge"
            b.connect(wire, b.node(b.refused(latch.data.width, message, hint)))

    def _properties(self) -> None:
        b = self._b
        # Logic with no clock may be pipelined, and its checks must then wait for the stages.
        unchecked = b.no if self._clocks.domains else b.append(Node(ops.RESET, 1, attr=0))
        for what, fires, values, clocking, b.where in self._circuit.checks:
            timing = self._clocks.timing(clocking) if clocking else (0, b.yes)
            if isinstance(timing, Refusal):
                message = f"this {what.kind.value} {timing.message}"
                timing = 0, b.truth(b.refused(1, message, timing.hint))
            holds = b.inverse(b.both(fires, timing[1]))
            if holds != b.yes or what.kind is Kind.COVER:
                attr = what._replace(domain=timing[0], in_reset=unchecked == b.no)
                b.append(
                    Node(ops.PROPERTY, 0, False, (holds, unchecked, *values), attr, None, b.where)
                )

    def _timing(
        self, name: str, clockings: Iterable[Clocking]
    ) -> tuple[int, dict[Clocking, int]] | Refusal:
        """The one domain of some state, and the enable of each process that assigns it."""
        domains, enables = set(), {}
        for clocking in clockings:
            self._b.where = clocking.where
            if isinstance(timing := self._clocks.timing(clocking), Refusal):
                return timing._replace(message=f"{name} {timing.message}")
            enables[clocking] = timing[1]
            domains |= set() if timing[1] == self._b.no else {timing[0]}
        if len(domains) > 1:
            hint = "to be imported, it must be written in one domain; any may read it"
            return Refusal(f"the memory {name} is written on two clocks or edges", hint)
        return min(domains, default=0), enables

    def _refused(self, width: int, refusal: Refusal, clockings: Iterable[Clocking]) -> Bits:
        b, timings = self._b, map(self._clocks.timing, clockings)
        value = b.refused(width, *refusal)
        domains = {timing[0] for timing in timings if not isinstance(timing, Refusal)}
        self.refused_in[b.nodes[b.node(value)].attr.label] = domains
        return value

    def _read(self, array: Variable, wire: int, address: int, low: int) -> None:
        b = self._b
        if array not in self._memories:
            self._memories[array] = self._memory(array)
        memory, b.where, width = self._memories[array], b.nodes[wire].where, b.nodes[wire].width
        value = (
            memory.part(low, width)
            if isinstance(memory, Bits)
            else memory.read(address, low, width)
        )
        b.connect(wire, b.node(value))

    def _memory(self, array: Variable) -> Memory | Bits:
        b, width = self._b, array.word.width
        ranked = [((w.later, c.number, True), w, c) for w, c in self._circuit.writes[array]]
        for cell, update in self._signals.assigned[array]:
            (low, data, enable), address = update.segment, b.const(array.address(cell.low // width))
            write = Write(address, cell.low % width + low, data, enable, update.later)
            ranked.append((update.rank, write, update.clocking))
        ranked.sort(key=lambda one: one[0])
        clockings = dict.fromkeys(clocking for _, _, clocking in ranked)
        if isinstance(timing := self._timing(array.name, clockings), Refusal):
            return self._refused(width, timing, clockings)
        first = self._signals.initial_words(array)
        for word in first.values():
            for source, _, _ in word.runs:
                if source not in (CONST, X, Z):  # a refusal
                    return b.vector(source, width)
        writes = [w._replace(enable=b.both(w.enable, timing[1][c])) for _, w, c in ranked]
        b.where, b.target = array.where, array.name
        return Memory(b, array, [w for w in writes if w.enable != b.no], first, timing[0])

    def _register(self, stored: Stored) -> Bits:
        """An asynchronous reset shows in the cycle that asserts it, and decides the next value."""
        b, width, name = self._b, stored.width, stored.name
        clockings = dict.fromkeys(update.clocking for update in stored.updates)
        if isinstance(timing := self._timing(name, clockings), Refusal):
            return self._refused(width, timing, clockings)
        (domain, enables), where = timing, b.where
        first, b.where = self._signals.first(stored.cell).part(stored.low, width), where
        if not first.is_literal:
            return first
        register = None
        if all(enable == b.no for enable in enables.values()):
            value = first
        else:
            attr = Register(first.known().value or 0, domain)
            register = Builder.append(b, Node(ops.REG, width, attr=attr, where=where))
            value = whole(register, width)
            if missing := first.mask(X, Z):
                bits = b.unknowns.masked(width, missing, f"{name} at power-up", lasting=True)
                value = b.vector(
                    b.unknowns.flipped(register, bits, b.unknowns.first_cycle(domain)), width
                )
        if isinstance(shown := self._reset(stored, value, domain), Refusal):
            return self._refused(width, shown, clockings)
        if register is not None:
            clocked = [(u.segment, enables[u.clocking]) for u in stored.updates if u.reset is None]
            b.connect(register, b.node(self._after(shown, clocked)), b.yes, b.no)
        return shown

    def _reset(self, stored: Stored, value: Bits, domain: int) -> Bits | Refusal:
        b = self._b
        resets = [(u.segment, u.reset) for u in stored.updates if u.reset is not None]
        usual = {u.segment[:2] for u in stored.updates if u.reset is None}
        loads = [s for s, _ in resets if not self._signals.traced(s.data).is_literal]
        if any(segment[:2] in usual for segment in loads):
            message = f"{stored.name} changes on a second clock or a second edge"
            return Refusal(message, "reset it there, or assign it in a block of its own")
        if len(self._clocks.domains) > 1 and resets:
            is_plain = all(segment.enable == b.yes for segment, _ in resets)
            if loads or not is_plain or len({reset for _, reset in resets}) > 1:
                return Refusal(
                    f"{stored.name} has an asynchronous load, or both an asynchronous set and "
                    "reset, which cannot be imported in a design with several domains",
                    "give it one asynchronous reset, to a constant",
                )
            resets = [(segment, self._lasting(reset, domain)) for segment, reset in resets]
        b.target = f"the reset of {stored.name}"
        value, b.target = self._after(value, resets), stored.cell.variable.name
        return value

    def _after(self, value: Bits, assignments: Sequence[tuple[Segment, int]]) -> Bits:
        b = self._b
        for (low, data, enable), condition in assignments:
            high = low + data.width
            middle = b.mux(b.both(condition, enable), data, value.part(low, data.width))
            value = join([value.part(0, low), middle, value.part(high, value.width - high)])
        return value

    def _lasting(self, reset: int, domain: int) -> int:
        """With several clocks, a reset may come and go between two edges, and must still count."""
        b, attr = self._b, Register(1, domain, asynchronous=True, power_up=0)
        if (reset, domain) not in self._held:
            self._held[reset, domain] = b.apply(ops.REG, b.no, b.yes, reset, attr=attr, width=1)
        return self._held[reset, domain]
