"""Running a netlist with its probes, its displays and the values in its messages.

A design with none of them runs as it is. Otherwise `probes.expose` brings them to an extra output,
which is read here. A run that only needs them to explain a failure is repeated once it has failed.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from hwgen.engines.program import Failure, InPlace, Outcome, Program
from hwgen.ir import Kind, Netlist, ops
from hwgen.ir.rows import Rows
from hwgen.lang.signal import Type
from hwgen.running import engines
from hwgen.running.failures import Failed, first_failure, lane_index
from hwgen.running.power_up import with_random_power_up
from hwgen.running.probes import Exposed, Watched, expose

_CHUNK_BYTES = 1 << 24
"""The most outputs that a long step holds at a time."""
_SIMULATED_LANES = 64
"""How many lanes go to a simulator at a time, since each is a process."""


class Result(NamedTuple):
    outputs: list[Rows]
    probes: dict[str, tuple[Type, Rows]]
    failures: list[Failed]
    """When recording, the first in each lane that has one. Otherwise only the first of all."""
    engine: str


class Runner:
    """A netlist on an engine. With `record`, it finds the failure of every lane."""

    def __init__(
        self,
        netlist: Netlist,
        engine: str,
        threads: int | None = None,
        probes: Sequence[str] = (),
        record: bool = False,
        late: bool = False,
        random: bool = False,
    ) -> None:
        load = partial(engines.load, engine=engine, threads=threads, late=late)
        self._load: Callable[[Netlist], Program] = (
            (lambda one: load(with_random_power_up(one))) if random else load
        )
        self.random = random
        """Whether each lane has its own values for what is undefined at power-up."""
        self.netlist = netlist
        self.engine = engine
        self.stepping_engine = "cpu" if engine == "auto" else engine
        self.record = record
        self.simulated = engine in engines.SIMULATORS
        self._probes = probes
        checks = [n.attr for m in netlist.modules() for n in m.nodes if n.op is ops.PROPERTY]
        self._always_exposed = bool(probes) or any(c.kind is Kind.DISPLAY for c in checks)
        self._has_values = any(check.formats for check in checks)
        self.program = self.exposed_program if self._always_exposed else self._load(netlist)

    @cached_property
    def exposed(self) -> Exposed:
        return expose(self.netlist, self._probes, simulated=self.simulated)

    @cached_property
    def exposed_program(self) -> Program:
        return self._load(self.exposed.netlist)

    def run(self, shape: tuple[int, ...], inputs: Sequence[Rows], reset: Rows) -> Result:
        """From power-up. `shape` is the cycles, then the lanes. Row t answers input row t."""
        if self._always_exposed:
            return self._run_exposed(shape, inputs, reset)
        outcome = self.program.run(shape[0], _count(shape), inputs, reset)
        failures = [first_failure(outcome.failures)] if outcome.failures else []
        if failures and (self.record or self.random):
            failures = self._run_exposed(shape, inputs, reset).failures or failures
        elif failures and failures[0].node.attr.formats:
            lane = failures[0].lane
            *inputs, reset = (_lanes(rows, lane, 1) for rows in (*inputs, reset))
            again = self._run_exposed(shape[:1], inputs, reset).failures
            failures = [failed._replace(lane=lane) for failed in again] or failures
        return Result(outcome.outputs, {}, failures, engines.last_used(self.program, self.engine))

    def start(self, lanes: int) -> Stepper:
        # A step cannot be repeated to explain its failure, as the state before it is gone.
        return Stepper(self, lanes, self._always_exposed or self._has_values or self.record)

    def _run_exposed(self, shape: tuple[int, ...], inputs: Sequence[Rows], reset: Rows) -> Result:
        program, flush = self.exposed_program, self.exposed.flush
        cycles, lanes = shape[0], _count(shape)
        if not (flush and cycles and lanes):
            outputs = program.run(cycles, lanes, inputs, reset).outputs
        else:
            # Each column has its own latency, so every clock cycle is needed, from the first.
            after = (0, flush), (0, 0), (0, 0)
            padded = [np.pad(rows, after, "edge") if len(rows) > 1 else rows for rows in inputs]
            padded.append(np.pad(np.broadcast_to(reset, (cycles, *reset.shape[1:])), after))
            step, parts = _SIMULATED_LANES if self.simulated else lanes, []
            for first in range(0, lanes, step):
                count = min(step, lanes - first)
                *inputs, reset = (_lanes(rows, first, count) for rows in padded)
                parts.append(program.start(count).run(cycles + flush, inputs, reset).outputs)
            outputs = [np.concatenate(part, axis=1) for part in zip(*parts)]
        return self.read(outputs, shape, aligned=True)

    def read(
        self, outputs: list[Rows], shape: tuple[int, ...], *, aligned: bool, printing: bool = True
    ) -> Result:
        """Takes the exposed netlist's outputs apart, and prints what it displays."""
        cycles, count = shape[0], len(self.netlist.outputs)
        first = self.netlist.latency * aligned
        own = [rows[first : first + cycles] for rows in outputs[:count]]
        engine = engines.last_used(self.exposed_program, self.engine)
        if len(outputs) == count:
            return Result(own, {}, [], engine)
        probes = {
            name: (type, np.concatenate([c.rows(outputs[-1], cycles, aligned) for c in columns], 2))
            for name, (type, columns) in self.exposed.probes.items()
        }
        events = _Events(self.exposed.properties, outputs[-1], cycles, aligned)
        failures = events.failures(self.record)
        if printing:
            events.print(failures[0].cycle if failures and not self.record else cycles, shape[1:])
        return Result(own, probes, failures, engine)


def _count(shape: tuple[int, ...]) -> int:
    return math.prod(shape[1:])


def _lanes(rows: Rows, first: int, count: int) -> Rows:
    return rows if rows.shape[1] == 1 else np.ascontiguousarray(rows[:, first : first + count])


class _Events:
    """When and where the properties fired in one run."""

    def __init__(
        self, properties: Sequence[Watched], extra: Rows, cycles: int, aligned: bool
    ) -> None:
        self.extra, self.cycles, self.aligned = extra, cycles, aligned
        flags = ((p, p.fired.rows(extra, cycles, aligned)[..., 0]) for p in properties)
        fired = [(watched, flag) for watched, flag in flags if flag.any()]
        self.displays = [pair for pair in fired if pair[0].node.attr.kind is Kind.DISPLAY]
        self.checks = [pair for pair in fired if pair[0].node.attr.kind is not Kind.DISPLAY]

    def values(self, watched: Watched, cycle: int, lane: int) -> list[int]:
        cells = ((c, c.rows(self.extra, self.cycles, self.aligned)) for c in watched.values)
        return [
            int.from_bytes(rows[cycle, lane].tobytes(), "little", signed=column.field.signed)
            for column, rows in cells
        ]

    def failures(self, every_lane: bool) -> list[Failed]:
        if not self.checks:
            return []
        firsts = np.array([np.where(f.any(0), f.argmax(0), self.cycles) for _, f in self.checks])
        which, cycles = firsts.argmin(0), firsts.min(0)
        lanes = np.flatnonzero(cycles < self.cycles) if every_lane else cycles.argmin()[None]
        found = ((self.checks[which[lane]][0], int(cycles[lane]), lane) for lane in lanes.tolist())
        return [
            Failed(w.node, cycle, lane, self.values(w, cycle, lane)) for w, cycle, lane in found
        ]

    def print(self, last_cycle: int, lanes: tuple[int, ...]) -> None:
        """In order of cycle, then lane, then the order in the design."""
        places = [
            (cycle, lane, number)
            for number, (_, fired) in enumerate(self.displays)
            for cycle, lane in np.argwhere(fired[: last_cycle + 1]).tolist()
        ]
        for cycle, lane, number in sorted(places):
            watched = self.displays[number][0]
            prefix = f"lane {lane_index(lane, lanes)}: " if math.prod(lanes) > 1 else ""
            print(prefix + watched.node.attr.text(self.values(watched, cycle, lane)))


class Stepper:
    """Lanes of a `Runner` that keep their state. Its outputs are those of each clock cycle."""

    def __init__(self, runner: Runner, lanes: int, exposed: bool) -> None:
        self.runner = runner
        self.lanes = lanes
        self.cycle = 0
        self._exposed = exposed
        self._engine = runner.stepping_engine
        self._running = (runner.exposed_program if exposed else runner.program).start(lanes)
        self.netlist = (runner.exposed if exposed else runner).netlist
        """What the engine runs."""
        self.works_in_place = lanes == 1 and isinstance(self._running, InPlace)

    def run(
        self, cycles: int, inputs: Sequence[Rows], reset: Rows, printing: bool = True
    ) -> Result:
        """The inputs may have a row for each cycle, and the outputs do."""
        return self._read(self._running.run(cycles, inputs, reset), cycles, printing)

    def _read(self, outcome: Outcome, cycles: int, printing: bool = True) -> Result:
        start, self.cycle = self.cycle, self.cycle + cycles
        if not self._exposed:
            return self._plain(outcome)
        shape = cycles, self.lanes
        result = self.runner.read(outcome.outputs, shape, aligned=False, printing=printing)
        failures = [failed._replace(cycle=start + failed.cycle) for failed in result.failures]
        return result._replace(failures=failures, engine=self._engine)

    def step(self, cycles: int, inputs: Sequence[Rows], reset: Rows) -> Result:
        """Gives the last cycle's outputs. An input has one row to hold, or one for each cycle."""
        if not self._exposed and all(len(rows) == 1 for rows in inputs):
            outcome = self._running.step(cycles, inputs, reset)
            self.cycle += cycles
            return self._plain(outcome)
        row = self.lanes * sum(port.size for port in self.netlist.outputs)
        chunk, record = max(_CHUNK_BYTES // (row + 1), 1), self.runner.record
        failures: dict[int, Failed] = {}
        for done in range(0, cycles, chunk):
            going_on = record or not failures
            part = [rows[done : done + chunk] if len(rows) > 1 else rows for rows in inputs]
            result = self.run(min(chunk, cycles - done), part, reset, printing=going_on)
            if going_on:
                failures = {failed.lane: failed for failed in result.failures} | failures
        return Result(
            [rows[-1:].copy() for rows in result.outputs],
            {name: (type, rows[-1:].copy()) for name, (type, rows) in result.probes.items()},
            [failures[lane] for lane in sorted(failures)],
            self._engine,
        )

    def in_place(self, ports: Sequence[Rows]) -> Callable[[int], Result | None]:
        """Gives a `step` that works on these rows of the inputs, `rst` and the outputs.

        That gives None if the outputs say all: nothing failed, and there are no probes.
        """
        assert isinstance(self._running, InPlace)
        tick: Callable[[int], Sequence[Failure]] = self._running.in_place(ports)
        *inputs, reset = ports[: len(self.netlist.inputs) + 1]
        outputs, exposed = ports[len(inputs) + 1 :], self.runner.exposed if self._exposed else None
        probed = bool(exposed and exposed.probes)
        flags = [watched.fired.offset for watched in exposed.properties] if exposed else []
        extra = outputs[-1].reshape(-1).data if flags else b""

        def plain(cycles: int) -> Result | None:
            failures = tick(cycles)
            self.cycle += cycles
            return self._plain(Outcome(shown(), [*failures])) if failures else None

        def watching(cycles: int) -> Result | None:
            if cycles > 1:
                return self.step(cycles, inputs, reset)
            tick(1)
            if probed or any(map(extra.__getitem__, flags)):
                return self._read(Outcome(shown(), []), 1)
            self.cycle += 1
            return None

        def shown() -> list[Rows]:
            return [rows.copy() for rows in outputs]

        return watching if exposed else plain

    def _plain(self, outcome: Outcome) -> Result:
        failures = [first_failure(outcome.failures)] if outcome.failures else []
        return Result(outcome.outputs, {}, failures, self._engine)

    def copy(self) -> Stepper:
        other = copy.copy(self)
        other._running = self._running.copy()
        return other
