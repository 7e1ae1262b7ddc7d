"""The control of a folded design: the phase within the interval, and where rows are in flight."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache

from hwgen.ir import Builder, Contents, Field, Instance, Netlist, Node, Register, ops
from hwgen.passes.sharing.units import module_of


class Control:
    """Rows are taken in phase 0, and the first cycle after a reset is phase 1.

    A reset drops the rows in flight. But a memory outlasts a reset, and must hold all that those
    rows write. So with `drain`, they get that many cycles to finish before the reset acts.
    """

    def __init__(
        self,
        b: Builder,
        interval: int,
        taken: int,
        drain: int,
        staged: Callable[[Netlist], Netlist],
    ) -> None:
        self.b, self.interval, self._staged = b, interval, staged
        self.pin = self.reset = self.resetting = b.append(Node(ops.RESET, 1, attr=0))
        """`resetting` lasts from the pin's reset to the design's own."""
        if drain:
            self._drain(drain)
            taken = self.unless(taken, self.pin)
        self._valid = [taken]
        self.tables: set[Netlist] = set()
        """The modules that it has placed."""
        self.counter, self.strobe = cache(self._counter), cache(self._strobe)
        self.row, self._table = cache(self._row), cache(self._new_table)

    def both(self, x: int, y: int) -> int:
        return self.b.apply(ops.AND, x, y, width=1)

    def either(self, x: int, y: int) -> int:
        return self.b.apply(ops.OR, x, y, width=1)

    def unless(self, x: int, y: int) -> int:
        return self.both(x, self.b.apply(ops.NOT, y, width=1))

    def outside_reset(self, x: int) -> int:
        return x if self.resetting == self.pin else self.unless(x, self._busy)

    def _bit(
        self, name: str, value: int, reset: int, init: int = 0, enable: int | None = None
    ) -> int:
        args = value, self.b.const(1) if enable is None else enable, reset
        return self.b.append(Node(ops.REG, 1, False, args, Register(init), name))

    def _drain(self, cycles: int) -> None:
        b, width = self.b, cycles.bit_length()
        left = b.append(Node(ops.REG, width, False, (), Register(cycles), "drain"))
        going = b.apply(ops.NE, left, b.const(0), width=1)
        b.connect(left, b.apply(ops.SUB, left, b.const(1), width=width), going, self.pin)
        self.reset = self._bit("drained", b.apply(ops.EQ, left, b.const(1), width=1), self.pin)
        self._busy = self._bit("draining", going, self.pin, init=1)
        self.resetting = self.either(self.pin, self._busy)

    def _counter(self, ahead: int) -> int:
        """The phase that it will be so many cycles from now."""
        b, n = self.b, self.interval
        width, attr = (n - 1).bit_length(), Register((1 + ahead) % n)
        name = f"phase_plus_{ahead}" if ahead else "phase"
        count = b.append(Node(ops.REG, width, False, (), attr, name))
        after = b.apply(ops.ADD, count, b.const(1), width=width)
        if n < 1 << width:
            is_last = b.apply(ops.EQ, count, b.const(n - 1), width=1)
            after = b.apply(ops.MUX, is_last, b.const(0), after, width=width)
        b.connect(count, after, b.const(1), self.reset)
        return count

    def _strobe(self, phase: int) -> int:
        """A register that is 1 in that phase."""
        before = self.b.const((phase - 1) % self.interval)
        is_next = self.b.apply(ops.EQ, self.counter(0), before, width=1)
        return self._bit(f"in_phase_{phase}", is_next, self.reset, init=int(phase == 1))

    def _row(self, cycle: int) -> int:
        """Whether a row was taken that many cycles ago."""
        if cycle < 2:
            return self._bit("row_at_1", self._valid[0], self.reset) if cycle else self._valid[0]
        turn, valid = (cycle - 2) // self.interval + 1, self._valid
        while len(valid) <= turn:
            valid.append(self._bit(f"valid_{len(valid)}", valid[-1], self.reset, 0, self.strobe(0)))
        is_next = self.both(valid[turn], self.strobe((cycle - 1) % self.interval))
        return self._bit(f"row_at_{cycle}", is_next, self.reset)

    def periodic(self, values: Mapping[int, int], field: Field) -> int:
        """A register with those values in those phases, and any value in the others."""
        n, (phase, value) = self.interval, next(iter(values.items()))
        if len(set(values.values())) == 1:
            return self.b.const(value)
        if all(v == (p + value - phase) % n for p, v in values.items()):
            return self.b.bits(self.counter((value - phase) % n), 0, field.width, field.signed)
        # Up to a power of two, so that nothing has to test the address.
        words = (values.get(phase % n, value) for phase in range(1 << (n - 1).bit_length()))
        return self._table(tuple(words), field.width, field.signed)

    def _new_table(self, words: tuple[int, ...], width: int, signed: bool) -> int:
        """It is read ahead of time, by as many cycles as it takes."""
        b = Builder()
        address = b.append(Node(ops.INPUT, (len(words) - 1).bit_length(), attr=0))
        rom = b.append(Node(ops.MEMORY, width, signed, (b.const(0),), Contents(len(words), words)))
        word = b.apply(ops.READ, rom, address, width=width, signed=signed)
        word = b.apply(ops.STAGE, word, attr=Register(), width=width, signed=signed)
        table = self._staged(module_of("Table", b, [word], [Field(width, signed)]))
        self.tables.add(table)
        args = self.reset, self.counter(table.latency % self.interval)
        placed = self.b.append(Node(ops.INSTANCE, 0, False, args, Instance(table)))
        assert table.latency < self.interval or self.interval <= 2, (
            "it is full before the first row"
        )
        return self.b.apply(ops.RESULT, placed, attr=0, width=width, signed=signed)
