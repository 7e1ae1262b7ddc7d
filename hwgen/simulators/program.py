"""The `verilator` and `icarus` engines."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hwgen.engines.program import Failure, Outcome
from hwgen.errors import InputError, LaunchError, here
from hwgen.ir import Netlist
from hwgen.ir.rows import Rows
from hwgen.simulators import harness
from hwgen.simulators.launch import prepare
from hwgen.simulators.session import Batch, Session, input_rows, opened
from hwgen.verilog import NO_REQUIRE, emit

MAX_STEPPED_LANES = 256
"""Lanes that keep their state are all alive at once, each a process."""
_WORTH_OPTIMISING = 200_000
"""The cycles in a run, over all lanes, from which Verilator's C++ is compiled with -O1."""


@dataclass(frozen=True)
class Observation(Outcome):
    unknown: list[NDArray[np.bool_]]
    """For each output, the cycles and lanes in which it has an X or a Z."""


class SimulatorProgram:
    """A hierarchical netlist's SystemVerilog in a simulator. `waves` records a run's first lane."""

    def __init__(self, netlist: Netlist, simulator: str, waves: Path | None = None) -> None:
        self.netlist = netlist
        self.simulator = simulator
        self.waves = waves
        self.verilog = emit(netlist)
        self.checks = harness.checks_of(self.verilog)
        sources = prepare(self.verilog, simulator)
        file, text = f"{harness.TOP}.sv", harness.harness(self.verilog, self.checks, simulator)
        self._sources = replace(
            sources,
            top=harness.TOP,
            files={**sources.files, file: text.encode()},
            compiled=(*sources.compiled, file),
            defines=(NO_REQUIRE,),  # the harness reads their wires, and so can go on after one
            stepped=True,
        )

    def run(
        self, cycles: int, lanes: int, inputs: Sequence[Rows], reset: Rows, first_lane: int = 0
    ) -> Outcome:
        if self.waves and cycles and lanes:
            self.record(self.waves, cycles, 0, inputs, reset)
        seen = self.observe(cycles, lanes, inputs, reset, first_lane)
        self.refuse_unknown(seen, reset, 0, first_lane)
        return seen

    def start(self, lanes: int) -> SimulatorSimulation:
        if lanes > MAX_STEPPED_LANES:
            raise InputError(
                f"a simulator steps at most {MAX_STEPPED_LANES} lanes, not {lanes}",
                hint="call the model on whole arrays, or use the cpu engine",
                where=here(),
            )
        return SimulatorSimulation(self, lanes)

    def observe(
        self, cycles: int, lanes: int, inputs: Sequence[Rows], reset: Rows, first_lane: int = 0
    ) -> Observation:
        """As `run`, but an X is marked and not raised."""
        if not (cycles and lanes):
            outputs = [np.empty((cycles, lanes, p.size), np.uint8) for p in self.netlist.outputs]
            return Observation(outputs, [], [np.empty((cycles, lanes), np.bool_) for _ in outputs])
        rows = input_rows(cycles, lanes, inputs, reset)
        if self.verilog.top.clocked:
            batch = self._run_once(rows)
        else:  # with no state, the lanes can follow each other in one
            batch = self._run_once(rows.reshape(cycles * lanes, 1, -1)).in_lanes(lanes)
        check, lane, cycle = batch.failures.T
        lane += first_lane
        cycle -= np.array([c.node.attr.latency for c in self.checks], np.int64)[check]
        return self.decode(replace(batch, failures=batch.failures[(cycle >= 0) & (cycle < cycles)]))

    def record(
        self, waves: Path, cycles: int, lane: int, inputs: Sequence[Rows], reset: Rows
    ) -> None:
        """Writes one lane's waveform as VCD."""
        *inputs, reset = (r[:cycles, min(lane, r.shape[1] - 1), None] for r in (*inputs, reset))
        self._run_once(input_rows(cycles, 1, inputs, reset), waves)

    def _run_once(self, rows: Rows, waves: Path | None = None) -> Batch:
        cycles, lanes, _ = rows.shape
        latency = self.netlist.latency
        flush = max([latency, *(check.node.attr.latency for check in self.checks)])
        with self.session(lanes, cycles * lanes, waves=bool(waves)) as session:
            batch = session.run(rows, cycles + flush, latency)
            if waves:
                session.launch.process.wait()
                session.launch.save_waves(waves)
        return replace(batch, words=batch.words[:cycles])

    def session(
        self, lanes: int, work: int | None, waves: bool = False
    ) -> AbstractContextManager[Session]:
        """A simulator for one batch of `work` cycles, or with None, for any number of batches."""
        sources = replace(self._sources, waves=waves, optimise=(work or 0) >= _WORTH_OPTIMISING)
        size = sum(port.size for port in self.netlist.outputs)
        return opened(sources, self.simulator, lanes, harness.words(size), work is not None)

    def decode(self, batch: Batch) -> Observation:
        outputs, unknown = batch.ports([port.size for port in self.netlist.outputs])
        found = batch.failures[np.lexsort(batch.failures[:, [1, 2, 0]].T)]
        _, firsts, counts = np.unique(found[:, 0], return_index=True, return_counts=True)
        failures = [
            Failure(self.checks[check].node, cycle, lane, times)
            for (check, lane, cycle), times in zip(found[firsts].tolist(), counts.tolist())
        ]
        return Observation(outputs, failures, unknown)

    def refuse_unknown(self, seen: Observation, reset: Rows, cycle: int, lane: int = 0) -> None:
        """Raises for an X outside reset. The rows start at that cycle and lane."""
        for port, unknown in zip(self.netlist.outputs, seen.unknown):
            for row, column in np.argwhere(unknown & (reset[..., 0] == 0))[:1]:
                raise LaunchError(
                    f"{self.netlist.name}.{port.name} is X in lane {lane + column}, "
                    f"cycle {cycle + row}",
                    hint="an extern's Verilog has an undriven signal, or state with no first value",
                    where=self.netlist.where,
                )


class SimulatorSimulation:
    """A simulator that stays alive between steps, until this is collected."""

    def __init__(self, program: SimulatorProgram, lanes: int) -> None:
        self.program = program
        self.lanes = lanes
        self.cycle = 0
        self._alive = ExitStack()
        self._session = self._alive.enter_context(program.session(lanes, None))
        weakref.finalize(self, self._alive.close)

    def step(self, cycles: int, inputs: Sequence[Rows], reset: Rows) -> Outcome:
        if not self._session.launch.folder.exists():
            raise LaunchError("this simulation has stopped", hint="start another", where=here())
        with ExitStack() as on_error:
            on_error.push(self._alive)
            batch = self._session.step(input_rows(1, self.lanes, inputs, reset), cycles)
            on_error.pop_all()
        seen = self.program.decode(batch)
        self.cycle += cycles
        if self.cycle > self.program.netlist.latency:
            self.program.refuse_unknown(seen, reset, self.cycle - 1)
        return seen
