"""All that the processes of a design have said, before it is made into state and wires."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from hwgen.errors import DesignError, Location
from hwgen.importers.slang.bits import Bits, Z
from hwgen.importers.slang.logic import Logic
from hwgen.importers.slang.process import Clocking, Process, Write
from hwgen.importers.slang.variables import Cell, Layout, Segment, Variable
from hwgen.ir import Property, Skipped, ops

Trace = Callable[[Bits], Bits]
"""Gives a value with what drives it in place of each wire."""
_LONGEST_ALIAS = 64


class Driver(NamedTuple):
    """What a process with no clock assigns. It is a latch, unless its enable always holds."""

    segment: Segment
    where: Location | None


class Update(NamedTuple):
    """What a clocked process assigns: at its clock's edge, or while a reset is active."""

    segment: Segment
    clocking: Clocking
    later: bool
    reset: int | None = None
    is_write: bool = False
    """Whether it came from a `Write`, and so follows its process's other assignments."""

    @property
    def rank(self) -> tuple[bool, int, bool]:
        return self.later, self.clocking.number, self.is_write


class Read(NamedTuple):
    """Some bits of a word of an array, which may turn out to be a memory."""

    wire: int
    address: int
    low: int
    from_signals: Callable[[], Bits]
    """Makes the value, if the array is not a memory."""


class Check(NamedTuple):
    what: Property
    fires: int
    values: Sequence[int]
    clocking: Clocking | None
    where: Location | None


class Circuit:
    def __init__(self, covered: bool = False) -> None:
        self.logic = Logic()
        self.covered = covered
        """Whether each branch gets a cover."""
        self.initial = Process(self.logic, is_initial=True)
        """Every initial value and `initial` block, in order."""
        self.waited = False
        """Whether the current `initial` block is past a delay."""
        self.drivers: defaultdict[Cell, list[Driver]] = defaultdict(list)
        self.updates: defaultdict[Cell, list[Update]] = defaultdict(list)
        self.writes: defaultdict[Variable, list[tuple[Write, Clocking]]] = defaultdict(list)
        self.reads: defaultdict[Variable, list[Read]] = defaultdict(list)
        self.tests: list[tuple[int, Callable[[Trace], int]]] = []
        """The tests for X and Z, each with the WIRE that stands for it."""
        self.checks: list[Check] = []
        self.clockings: list[Clocking] = []
        self.warnings: dict[str, None] = {}
        self.skipped: dict[Skipped, None] = {}
        self._shared: dict[tuple[Bits, bool], Clocking] = {}

    def warn(self, message: str, where: Location | None = None) -> None:
        self.warnings[f"{where or self.logic.where}: {message}"] = None

    def skip(self, why: str) -> None:
        """Leaves out the current assertion, or a part of it."""
        self.warn(why)
        self.skipped[Skipped(self.logic.where, why)] = None

    def deferred(self, test: Callable[[Trace], int]) -> int:
        """A condition that can be worked out only when every driver is known."""
        self.tests.append((self.logic.placeholder(1), test))
        return self.tests[-1][0]

    def new_clocking(self) -> Clocking:
        self.clockings.append(Clocking(len(self.clockings), self.logic.where))
        return self.clockings[-1]

    def clocking(self, signal: Bits, falling: bool) -> Clocking:
        """One that assertions share."""
        if (signal, falling) not in self._shared:
            made = self._shared[signal, falling] = self.new_clocking()
            made.signal, made.falling = signal, falling
        return self._shared[signal, falling]

    def origin(self, bit: Bits) -> tuple[Bits, bool]:
        """What a bit is a copy of, and whether it is inverted on the way."""
        b, inverted = self.logic, False
        for _ in range(_LONGEST_ALIAS):
            source, low, _ = bit.runs[0]
            if isinstance(source, Cell):
                found = [d.segment for d in self.drivers.get(source, ())]
                found = [one for one in found if one.low <= low < one.high]
                if len(found) != 1 or found[0].enable != b.yes:
                    break
                bit = found[0].data.part(low - found[0].low, 1)
            elif source >= 0 and b.nodes[source][:2] == (ops.NOT, 1) and not low:
                bit, inverted = b.vector(b.nodes[source].args[0]), not inverted
            else:
                break
        return bit, inverted

    def _check_free(self, variable: Variable) -> None:
        if variable.fixed is not None:
            message = f"{variable.name} is an input, so it has more than one driver"
            raise DesignError(message, where=self.logic.where)

    def _drive(self, cell: Cell, segment: Segment) -> None:
        """To drive an input or an inout is to drive the nets that it is connected to."""
        variable, (low, data, enable) = cell.variable, segment
        if variable.fixed is None:
            self.drivers[cell].append(Driver(segment, self.logic.where))
            return
        for at, (outer, start, size) in variable.fixed.part(cell.low + low, data.width).placed():
            if not isinstance(outer, Cell):
                self._check_free(variable)
            self._drive(outer, Segment(start, data.part(at, size), enable))

    def drive_all(self, process: Process) -> None:
        for cell, segments in process.assigned().items():
            for segment in segments:
                self._drive(cell, segment)
                if any(run[0] == Z for run in segment.data.runs):
                    self.warn("a model has no Z, and takes it for an X")

    def update_all(self, process: Process, path: int, reset: int | None) -> None:
        b, clocking = self.logic, process.clocking
        assert clocking
        for (cell, later), segments in process.state.items():
            if not cell.variable.is_local:
                self._check_free(cell.variable)
                for low, data, enable in segments:
                    segment = Segment(low, data, b.both(path, enable) if reset is None else enable)
                    self.updates[cell].append(Update(segment, clocking, later, reset))
        for variable, writes in process.writes.items():
            self._check_free(variable)
            if reset is None:
                self.writes[variable] += [(write, clocking) for write in writes]
                continue
            for write in writes:
                for cell, segment in self.by_cell(variable, write):
                    self.updates[cell].append(Update(segment, clocking, write.later, reset, True))

    def by_cell(self, array: Variable, write: Write) -> list[tuple[Cell, Segment]]:
        """A write to a memory, as an assignment to each word that it may reach."""
        b, found = self.logic, []
        lo, hi = b.ranges[write.address]
        for address in range(max(lo, 0), min(hi + 1, array.depth)):
            enable = b.both(write.enable, b.test(ops.EQ, write.address, b.const(address)))
            low = array.address(address) * array.word.width + write.low
            for cell, start, size in array.parts(low, write.data.width):
                data = write.data.part(cell.low + start - low, size)
                found.append((cell, Segment(start, data, enable)))
        b.check_size()
        return found

    def delayed(self, name: str, value: Bits, first: Bits, clocking: Clocking, enable: int) -> Bits:
        """A value as it was at the last edge, for an assertion."""
        variable = Variable(name, Layout(value.width), self.logic.where)
        self.initial.write(variable, 0, first, self.logic.yes, False)
        for cell, _, _ in variable.parts(0, value.width):
            self.updates[cell].append(Update(Segment(0, value, enable), clocking, True))
        return variable.signal(0, value.width)
