"""Proofs for all cycles by ABC, the model checker that comes with Yosys."""

from __future__ import annotations

import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from pathlib import Path

from hwgen.engines.python import Lane
from hwgen.errors import ToolError
from hwgen.ir import Netlist, wrap
from hwgen.proof.budget import Stopped
from hwgen.proof.gates import Gates
from hwgen.proof.unrolling import Rows
from hwgen.tools import programs

# `scorr` merges signals that are always equal. Several commands refuse logic without a flip-flop,
# so `addflop` adds one that does nothing.
_REDUCE = "read_aiger goal.aig; addflop; scorr; dc2; addflop; write_aiger reduced.aig\n"
_SELECT = "read_aiger reduced.aig; &get; &cone -a -O {0}; &put; addflop; scleanup; addflop\n"
_REPORT = "write_aiger logic{0}.aig\nwrite_cex -a trace{0}\nwrite_status status{0}\n"
_MOST_GATES_FOR_BDDS = 100_000
_MOST_CASES_FOR_BDDS = 200
_POLL = 0.01


class _Run:
    """ABC at work in the background on some numbered questions."""

    def __init__(self, process: subprocess.Popen[bytes], folder: Path, questions: int) -> None:
        self.process, self.folder, self.questions = process, folder, questions
        self._verdicts: list[str] = []

    def answered(self, verdict: str) -> list[int]:
        """The questions with a verdict so far: UNSAT for a proof, SAT for a counterexample."""
        while (status := self.folder / f"status{len(self._verdicts)}").exists():
            found, complete, _ = status.read_text().removeprefix("snl_").partition(" ")
            if not complete:
                break
            # PDR calls it undecided when the outputs are the constant 0 before it starts.
            zero = found == "UNK" and _is_zero(self.folder / f"logic{len(self._verdicts)}.aig")
            self._verdicts.append("UNSAT" if zero else found)
        return [n for n, found in enumerate(self._verdicts) if found == verdict]


def _is_zero(aiger: Path) -> bool:
    with aiger.open("rb") as lines:
        # The header counts outputs in two places: as plain ones, and as "bad states".
        _, _, flip_flops, outputs, _, *bad = map(int, next(lines).split()[1:])
        outputs += sum(bad[:1])
        return set(islice(lines, flip_flops, flip_flops + outputs)) == {b"0\n"}


@contextmanager
def _started(gates: Gates, outputs: Sequence[int], questions: Sequence[str]) -> Iterator[_Run]:
    """Runs a script for each question. The process and its files end with the block."""
    yosys = programs.locate("yosys")
    if yosys is None or not (program := yosys.path.resolve().with_name("yosys-abc")).exists():
        raise Stopped
    with tempfile.TemporaryDirectory() as name:
        folder, silent = Path(name), subprocess.DEVNULL
        (folder / "goal.aig").write_bytes(gates.aiger(outputs))
        steps = (f"{script}\n{_REPORT.format(n)}" for n, script in enumerate(questions))
        (folder / "script").write_text("".join([_REDUCE, *steps]))
        with programs.started(
            [program, "-s", "-f", "script"],
            what="model checking with ABC",
            cwd=folder,
            stdin=silent,
            stdout=silent,
            stderr=silent,
        ) as process:
            yield _Run(process, folder, len(questions))


class ModelCheck:
    """An attempt to show that a netlist's one output is 0 in every cycle after its latency.

    It starts at once and ends with the `ExitStack`. Raises `Stopped` if ABC cannot be used.
    """

    def __init__(self, netlist: Netlist, deadline: float, stack: ExitStack) -> None:
        self._netlist = netlist
        gates = self._gates = Gates(netlist, lambda: time.monotonic() > deadline)
        cases = gates.distinct(gates.cases(gates.both(gates.started, gates.results[0])))
        # ABC keeps the deadline too, in case this process is killed.
        seconds = _whole(deadline - time.monotonic() + 5)
        # PDR seeks an invariant, and suits most designs. But a queue has no short invariant.
        # There, decision diagrams (BDDs) list all the states of one bit of its words far sooner.
        methods = [[f"pdr -F 100000000 -T {seconds}"]]
        if gates.size <= _MOST_GATES_FOR_BDDS and len(cases) <= _MOST_CASES_FOR_BDDS:
            listing = f"&get; &reachy -T {min(seconds, 120)}"
            methods.append([_SELECT.format(n) + listing for n in range(len(cases))])
        self._runs = [stack.enter_context(_started(gates, cases, method)) for method in methods]
        self._polled = 0.0
        self.proved = False
        self._trace: Path | None = None

    def settled(self) -> bool:
        """Whether there is a proof or a counterexample yet. It is cheap to ask often."""
        if time.monotonic() >= self._polled + _POLL:
            self._poll()
        return self.proved or self._trace is not None

    def wait(self, deadline: float) -> None:
        while not self.settled() and time.monotonic() < deadline:
            if all(run.process.poll() is not None for run in self._runs):
                break
            time.sleep(_POLL)
        self._poll()

    def _poll(self) -> None:
        self._polled = time.monotonic()
        for run in self._runs:
            self.proved |= len(run.answered("UNSAT")) == run.questions
            if refuted := run.answered("SAT"):
                self._trace = run.folder / f"trace{refuted[0]}"

    def counterexample(self) -> Rows | None:
        """The rows up to the first that fails, if ABC has found some."""
        if self._trace is None:
            return None
        netlist, rows = self._netlist, []
        lane = Lane(netlist)
        # The first line has the flip-flops' values, and each of the others a cycle's inputs.
        for line in self._trace.read_text().partition("#")[0].splitlines()[1:]:
            *fields, reset = self._gates.row(line)
            inputs = [wrap(v, f.width, f.signed) for v, f in zip(fields, netlist.input_fields)]
            rows.append([*inputs, reset])
            if lane.cycle(inputs, reset)[0][0] and len(rows) > netlist.latency:
                return rows
        raise ToolError(f"ABC's counterexample for {netlist.name} does not fail when it is run")


def prove_unreachable(netlist: Netlist, frames: int = 20, seconds: float = 10) -> set[int]:
    """Tries to prove, in one run of ABC, that each of many goals is 0 in every cycle.

    Args:
        netlist: A flat netlist. Each result is a one-bit goal. Its latency is ignored.
        frames: How far the search for an invariant goes for each goal. With this and a limit on
            conflicts, the answer is the same each time, unless the time runs out.
        seconds: A limit on the whole run, since ABC has no other limit on its total work.

    Returns:
        The positions in `netlist.results` of the goals that were proved. It is empty where
        `prove_never` could not use ABC either.
    """
    deadline, goals = time.monotonic() + seconds, range(len(netlist.results))
    search = f"pdr -F {frames} -C 2000 -D 2000 -T {_whole(seconds / 4)}"
    try:
        gates = Gates(netlist, lambda: time.monotonic() > deadline)
        with _started(gates, gates.results, [_SELECT.format(n) + search for n in goals]) as run:
            with suppress(subprocess.TimeoutExpired):
                run.process.wait(deadline - time.monotonic())
            return set(run.answered("UNSAT"))
    except Stopped:
        return set()


def _whole(seconds: float) -> int:
    """A time limit as ABC takes it, where 0 would mean none."""
    return int(min(max(seconds, 1), 1e6))
