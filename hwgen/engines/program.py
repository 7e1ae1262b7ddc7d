"""What every engine offers once it has a netlist."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, runtime_checkable

from numpy.typing import NDArray

from hwgen.errors import LaunchError
from hwgen.ir import Netlist, Node, ops
from hwgen.ir.rows import Rows

Snapshot = NDArray[Any]
"""The registers and memories of some lanes, one lane in each row. Only the `Program` that made the
rows can read them. They are bytes, except on the python engine, where each row is one object."""


class Failure(NamedTuple):
    """A requirement that did not hold: how often, and the lowest lane of the first cycle."""

    requirement: Node
    cycle: int
    lane: int
    times: int


@dataclass(frozen=True)
class Outcome:
    outputs: list[Rows]
    failures: list[Failure]
    """One for each PROPERTY node that fired. A failure does not stop the run."""


class Simulation(Protocol):
    """Lanes that keep their state between calls. It starts as the design is after power-up."""

    def step(self, cycles: int, inputs: Sequence[Rows], reset: Rows) -> Outcome:
        """Holds one row of inputs for `cycles` clock edges, at least one.

        Gives one row of outputs, from just before the last edge. A failure's cycle is the clock
        cycle since the start, whatever the requirement's latency.
        """

    def run(self, cycles: int, inputs: Sequence[Rows], reset: Rows) -> Outcome:
        """As `step`, but the inputs may have a row for each cycle, and the outputs do."""

    def snapshot(self, lanes: Sequence[int]) -> Snapshot:
        """The state of those lanes, in that order."""

    def copy(self) -> Simulation:
        """An independent simulation in the same state, at the same cycle."""


@runtime_checkable
class InPlace(Protocol):
    """A `Simulation` with a quicker way to step a single lane."""

    def in_place(self, ports: Sequence[Rows]) -> Callable[[int], Sequence[Failure]]:
        """Gives a `step` that takes only the cycles, and works on these rows each time.

        There is one row for each input, for `rst` and for each output.
        """


class Program(Protocol):
    """A netlist that is ready to run. Inputs and outputs are in the order of its ports."""

    def run(
        self, cycles: int, lanes: int, inputs: Sequence[Rows], reset: Rows, first_lane: int = 0
    ) -> Outcome:
        """Runs from power-up. Output row t is what the ports show at clock cycle t + latency.

        Past the last input row, the inputs hold and reset is low. A requirement counts, as of
        row t, at clock cycle t + its own latency, for the rows given only. `reset` has one
        byte a row. Lanes are numbered from `first_lane`, for LANE and for failures.
        """

    def start(self, lanes: int, state: Snapshot | None = None) -> Simulation:
        """Lane i starts from row i of `state`, or else from power-up. Cycles count from 0.

        The rows may come from several simulations of this program, with any numbers of lanes.
        """


def row_sizes(netlist: Netlist) -> list[int]:
    """For each input, `rst` and each output."""
    return [*(p.size for p in netlist.inputs), 1, *(p.size for p in netlist.outputs)]


def flush_cycles(netlist: Netlist) -> int:
    """How long a run goes on past its last row, for its outputs and requirements to come."""
    checks = [node.attr.latency for node in netlist.nodes if node.op is ops.PROPERTY]
    return max([netlist.latency, *checks])


def interrupted() -> LaunchError:
    """For a step that follows one that did not end."""
    return LaunchError(
        "this simulation was interrupted, which left its lanes at different cycles",
        hint="start a new one",
    )
