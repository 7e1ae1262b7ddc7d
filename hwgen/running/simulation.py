"""Lanes of a model that keep their state from one call to the next."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from hwgen.ir.rows import Rows
from hwgen.lang.integers import Bit
from hwgen.running.clocks import Phase
from hwgen.running.failures import Failed
from hwgen.running.pins import Layout, Pins, suits
from hwgen.running.ports import Ports, at_least
from hwgen.running.results import Values, values_of
from hwgen.running.runner import Result, Stepper
from hwgen.running.values import aligned, idle_bytes, with_valid_enums

_MOST_MOMENTS = 1 << 16


class Simulation:
    """Lanes of a model, run clock cycle by clock cycle. `Model.start` makes one.

    Its outputs are what the ports show in each cycle, so they lag the inputs by the latency. An
    input that is left out keeps its last value. At first that is zero, or the first member of an
    enum that has no 0. The edges of a clock that is left out follow from its rate.

    Attributes:
        lanes: How many independent copies of the design it runs.

    Example:
        >>> from hwgen import Model, UInt
        >>> from hwgen.lib import Fir
        >>> sim = Model(Fir(taps=(1, 10), type=UInt(8)), engine="python").start()
        >>> sim.run(x=[1, 2]).y.tolist()
        [1, 12]
        >>> sim.copy().step(x=3).y.tolist(), sim.step(x=4).y.tolist()
        ([23], [24])
    """

    def __init__(self, ports: Ports, stepper: Stepper, ran_on: Callable[[str], None]) -> None:
        self.lanes = stepper.lanes
        self._ports = ports
        self._stepper = stepper
        self._ran_on = ran_on
        self._held = [idle_bytes(type)[None, None] for type in (*ports.inputs.values(), Bit)]
        self._phase = Phase()
        self._told = frozenset[int]()
        """The resets of domains that have been given, and so are held."""
        self._layout: Layout | None = None
        self._pins: Pins | None = None
        """Where a single lane holds its inputs, from its first step on."""

    @property
    def cycle(self) -> int:
        """How many clock cycles have run."""
        return self._stepper.cycle

    def step(self, cycles: int = 1, /, **inputs: Any) -> Values:
        """Holds the inputs for some cycles. Gives each lane's outputs before the last clock edge.

        Args:
            cycles: How many clock edges to run.
            **inputs: For each input that changes, one value, or one for each lane.
        """
        if cycles.__class__ is not int or cycles < 1:
            cycles = at_least(1, cycles, "cycles")
        if pins := self._pins or self._make_pins():
            shown = pins.step(cycles, inputs)
            if type(shown) is Result:
                return self._values(shown, (1, 1), self._held, time_axis=False)
            self._ran_on("cpu")
            return shown  # type: ignore[return-value]
        given = self._ports.one_row(inputs, self.lanes)
        if not self._ports.clocks:
            rows = self._take(given, cycles)
            result = self._stepper.step(cycles, rows[:-1], rows[-1])
            return self._values(result, (1, self.lanes), rows, time_axis=False)
        failures: dict[int, Failed] = {}
        # Clocks that follow their rates differ from row to row, so they are made a piece at a time.
        for done in range(0, cycles, _MOST_MOMENTS):
            rows = self._take(given, count := min(_MOST_MOMENTS, cycles - done))
            result = self._stepper.step(count, rows[:-1], rows[-1])
            failures = {failed.lane: failed for failed in result.failures} | failures
        result = result._replace(failures=sorted(failures.values(), key=self._order))
        rows = [data[-1:] for data in rows]
        return self._values(result, (1, self.lanes), rows, time_axis=False)

    def run(self, cycles: int | None = None, /, **inputs: Any) -> Values:
        """Runs a cycle for each row of the inputs, and gives the outputs of every cycle.

        Args:
            cycles: How many cycles to run, if no input has a row for each.
            **inputs: Arrays whose axis 0 is time and whose axis 1, if they have one, is the lanes.
                The outputs have that axis too, unless there is one lane and no input has it.
        """
        encoded = self._ports.encode(inputs)
        self._ports.check_lanes(encoded, self.lanes, 1, "axis 0 is time, and axis 1 is the lanes")
        cycles, *lanes = self._ports.shape(cycles, encoded)
        rows = self._take(
            {k: aligned(data, 2) for k, data in encoded.items()} if cycles else {}, cycles
        )
        result = self._stepper.run(cycles, rows[:-1], rows[-1])
        shape = (cycles, self.lanes) if lanes or self.lanes > 1 else (cycles,)
        return self._values(result, shape, rows, time_axis=True)

    def copy(self) -> Simulation:
        """An independent simulation with the same state, inputs and count of cycles."""
        other = Simulation(self._ports, self._stepper.copy(), self._ran_on)
        other._held = [rows.copy() for rows in self._held]
        other._phase, other._told, other._layout = self._phase, self._told, self._layout
        return other

    __copy__ = copy

    def __deepcopy__(self, memo: object) -> Simulation:
        return self.copy()

    def _make_pins(self) -> Pins | None:
        stepper = self._stepper
        if stepper.works_in_place and suits(self._ports):
            sizes = [port.size for port in stepper.netlist.outputs]
            self._layout = self._layout or Layout(self._ports, sizes, self._pipelined)
            pins = Pins(self._layout, self._held, stepper)
            self._pins, self._held = pins, pins.rows[: len(self._held)]
        return self._pins

    @property
    def _pipelined(self) -> bool:
        return self._stepper.runner.netlist.latency > 0

    def _take(self, given: Mapping[int, Rows], cycles: int) -> list[Rows]:
        """The rows of every input and the reset. The last of each is held from then on."""
        rows = [given.get(position, held) for position, held in enumerate(self._held)]
        for position, data in given.items():
            if self._pins:
                self._held[position][...] = data[-1:]
            else:
                self._held[position] = data[-1:].copy()
        if clocks := self._ports.clocks:
            first = len(self._ports.required)
            self._told |= {k for k in given if first + len(clocks.edges) <= k < len(rows) - 1}
            told = {self._ports.names[k]: rows[k] for k in (*given, *self._told)}
            rows[first:-1], self._phase = clocks.complete(told, rows[-1], cycles, self._phase)
        return rows

    def _order(self, failed: Failed) -> int:
        return failed.lane if self._stepper.runner.record else failed.cycle

    def _values(
        self, result: Result, shape: tuple[int, ...], rows: list[Rows], time_axis: bool
    ) -> Values:
        self._ran_on(result.engine)
        runner = self._stepper.runner
        if self._pipelined and not self._ports.raw:
            # The stages that the compiler adds hold zeros until the first row reaches them.
            types = self._ports.outputs.values()
            result = result._replace(outputs=list(map(with_valid_enums, types, result.outputs)))
        return values_of(self._ports, result, shape, rows, runner.record, time_axis=time_axis)
