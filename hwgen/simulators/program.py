"""The `verilator` and `icarus` engines."""

from __future__ import annotations

import os
import weakref
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path
from subprocess import PIPE
from typing import IO

import numpy as np
from numpy.typing import NDArray

from hwgen.engines.program import Failure, Outcome
from hwgen.errors import InputError, LaunchError, ToolError, here
from hwgen.ir import Netlist
from hwgen.ir.rows import Rows
from hwgen.simulators import harness
from hwgen.simulators.launch import Launch, launched, prepare
from hwgen.tools import programs
from hwgen.verilog import NO_REQUIRE, emit

MAX_STEPPED_LANES = 256
"""Lanes that keep their state are all alive at once, each a process."""
_WORTH_OPTIMISING = 200_000
"""The cycles in a run, over all lanes, from which Verilator's C++ is compiled with -O1."""


@dataclass(frozen=True)
class Observation(Outcome):
    unknown: list[NDArray[np.bool_]]
    """For each output, the cycles and lanes in which it has an X or a Z."""


@dataclass(frozen=True)
class _Batch:
    """What the harness wrote: the words of each cycle and lane, and a row for each failure."""

    words: NDArray[np.uint32]
    failures: NDArray[np.int64]


class SimulatorProgram:
    """A hierarchical netlist's SystemVerilog in a simulator. `waves` records a run's first lane."""

    def __init__(self, netlist: Netlist, simulator: str, waves: Path | None = None) -> None:
        self.netlist = netlist
        self.simulator = simulator
        self.waves = waves
        self.verilog = emit(netlist)
        self.checks = harness.checks_of(self.verilog)
        sources = prepare(self.verilog, simulator)
        file, text = f"{harness.TOP}.sv", harness.harness(self.verilog, self.checks)
        self._sources = replace(
            sources,
            top=harness.TOP,
            files={**sources.files, file: text.encode()},
            compiled=(*sources.compiled, file),
            defines=(NO_REQUIRE,),  # the harness reads their wires, and so can go on after one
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
        rows = input_rows(cycles, lanes, inputs, reset)
        shape = cycles, lanes, harness.words(self.netlist.outputs), 2
        if not (cycles and lanes):
            return self.decode(_Batch(np.empty(shape, np.uint32), np.empty((0, 3), np.int64)))
        if self.verilog.top.clocked:
            batch = self._run_once(rows)
        else:  # with no state, the lanes can follow each other in one
            batch = self._run_once(rows.reshape(cycles * lanes, 1, -1))
            batch.failures[:, 2], batch.failures[:, 1] = np.divmod(batch.failures[:, 2], lanes)
            batch = replace(batch, words=batch.words.reshape(shape))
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

    def _run_once(self, rows: Rows, waves: Path | None = None) -> _Batch:
        cycles, lanes, _ = rows.shape
        latency = self.netlist.latency
        flush = max([latency, *(check.node.attr.latency for check in self.checks)])
        held = rows[-1:].copy()
        held[..., 0] = 0
        with self.session(lanes, cycles * lanes, waves=bool(waves)) as session:
            batch = session.ask(np.concatenate([rows, held]), cycles + flush, latency, last=True)
            if waves:
                session.launch.process.wait()
                session.launch.save_waves(waves)
        return replace(batch, words=batch.words[:cycles])

    @contextmanager
    def session(self, lanes: int, work: int | None, waves: bool = False) -> Iterator[_Session]:
        """A simulator for one batch of `work` cycles, or with None, for any number of batches."""
        sources = replace(self._sources, waves=waves, optimise=(work or 0) >= _WORTH_OPTIMISING)
        driver = {"hwgen_driver.py": Path(__file__).with_name("driver.py").read_bytes()}
        reading, writing = os.pipe()
        environment = {
            "PYTHONPATH": os.pathsep.join(filter(None, [".", os.environ.get("PYTHONPATH")])),
            "HWGEN_LANES": str(lanes),
            "HWGEN_REPLIES": str(writing),
            "HWGEN_ONE_BATCH": "" if work is None else "1",
            "COCOTB_LOG_LEVEL": "WARNING",
            "COCOTB_REWRITE_ASSERTION_FILES": "",
            "COCOTB_TEST_FILTER": "",
        }
        options = {"stdin": PIPE, "bufsize": 0, "pass_fds": [writing]}
        launch = launched(sources, self.simulator, "hwgen_driver", environment, driver, **options)
        try:
            with (
                open(reading, "rb", 0) as replies,
                open(writing, "wb") as theirs,
                launch as running,
            ):
                theirs.close()
                yield _Session(self, running, replies)
        except OSError as error:
            raise ToolError(f"the simulation's files could not be written: {error}") from None

    def decode(self, batch: _Batch) -> Observation:
        data, masks = (batch.words[..., half].copy().view(np.uint8) for half in (0, 1))
        ends = list(accumulate(port.size for port in self.netlist.outputs))
        spans = list(zip([0, *ends], ends))
        outputs = [np.ascontiguousarray(data[..., start:end]) for start, end in spans]
        known = np.zeros(masks.shape[:2], np.bool_)
        some = masks.any()
        unknown = [np.asarray(masks[..., a:b].any(-1) if some else known) for a, b in spans]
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


def input_rows(cycles: int, lanes: int, inputs: Sequence[Rows], reset: Rows) -> Rows:
    """Whole rows as the harness reads them: highest byte first, which is the reset."""
    whole = [np.broadcast_to(rows, (cycles, lanes, rows.shape[2])) for rows in (*inputs, reset)]
    return np.concatenate(whole, axis=2)[..., ::-1]


@dataclass(frozen=True)
class _Session:
    program: SimulatorProgram
    launch: Launch
    replies: IO[bytes]

    def ask(self, rows: Rows, cycles: int, skipped: int, last: bool = False) -> _Batch:
        """Runs every lane for some cycles, sampling all but the first `skipped`."""
        folder, requests, lanes = self.launch.folder, self.launch.process.stdin, rows.shape[1]
        assert requests
        header = harness.header(cycles, skipped)
        for lane in range(lanes):
            (folder / f"inputs_{lane}.bin").write_bytes(header + rows[:, lane].tobytes())
        for name in (harness.OUTPUTS, harness.FAILURES):
            (folder / name).write_bytes(b"")
        with suppress(BrokenPipeError):
            requests.write(b".")
        if last:
            requests.close()
        finished = self.replies.read(1)
        what = f"the simulation in {self.program.simulator}"
        if complaints := self.launch.complaints:
            raise LaunchError(programs.failure(what, "\n".join(complaints)).message)
        words = np.fromfile(folder / harness.OUTPUTS, np.uint32)
        shape = lanes, cycles - skipped, harness.words(self.program.netlist.outputs), 2
        if not finished or words.size != np.prod(shape):
            raise programs.failure(what, self.launch.log or "it stopped early, and said nothing")
        failures = np.fromfile(folder / harness.FAILURES, np.int64, sep=" ").reshape(-1, 3)
        return _Batch(words.reshape(shape).swapaxes(0, 1), failures)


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
            batch = self._session.ask(input_rows(1, self.lanes, inputs, reset), cycles, cycles - 1)
            on_error.pop_all()
        seen = self.program.decode(batch)
        self.cycle += cycles
        if self.cycle > self.program.netlist.latency:
            self.program.refuse_unknown(seen, reset, self.cycle - 1)
        return seen
