"""From one cycle at a time to all of them."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any

from hwgen.ir import Netlist, RegisterOperands, ops
from hwgen.passes.graph import feedback
from hwgen.proof.algebra import settle_equalities
from hwgen.proof.budget import Stopped
from hwgen.proof.model_checker import ModelCheck
from hwgen.proof.solver import satisfy
from hwgen.proof.sweeping import sweep, within
from hwgen.proof.unrolling import POWER_UP, Rows, UnknownContents, Unrolling, rows_of

_HEAD_START = 0.5
"""The seconds for which the bounded search and induction work alone, before ABC is started."""
_BEFORE_SWEEPING = 1.0
"""The CPU seconds for which the solver tries logic that keeps no state as a whole."""


@dataclass(frozen=True)
class Result:
    cycles: int | None
    """How many rows from power-up are proved. None stands for all."""
    counterexample: Rows | None = None
    """For each cycle, the input fields and then the reset. The last row is the first that fails.

    One from ABC may be longer than it need be, and longer than `cycles`.
    """


def prove_never(netlist: Netlist, most_cycles: int, seconds: float) -> Result:
    """Tries to prove that a netlist's one output is 0 in every cycle from its latency on.

    A bounded search and induction go first. If they do not settle it soon, ABC's model checker
    runs beside them in two more processes. ABC is left out if Yosys is not installed, or if the
    netlist has C calls, native floats, over 65,536 bits of RAM or over about a million gates.

    Args:
        netlist: A flat netlist with one result of one bit, and no properties or UNKNOWNs.
        most_cycles: How many rows the bounded search tries, where state can last without end.
        seconds: When to give up, and return the rows that are proved by then.
    """
    start = time.monotonic()
    deadline, search = start + seconds, _Search(netlist, most_cycles)
    if not search.remembers:
        return search.run(deadline) or Result(search.rows)
    if result := search.run(min(deadline, start + _HEAD_START), patience=1):
        return result
    with ExitStack() as stack:
        try:
            abc = ModelCheck(netlist, deadline, stack)
        except Stopped:
            return search.run(deadline) or Result(search.rows)
        if result := search.run(deadline, abc.settled):
            return result
        abc.wait(deadline)
        return Result(None) if abc.proved else Result(search.rows, abc.counterexample())


class _Search:
    """A bounded search from power-up, with an attempt at induction after 1, 2, 4, ... rows."""

    def __init__(self, netlist: Netlist, most_cycles: int) -> None:
        self.netlist, self.most_cycles = netlist, most_cycles
        self.real, self.arbitrary = Unrolling(netlist, POWER_UP), Unrolling(netlist, None)
        self.remembers = _remembers(netlist)
        self.rows = 0
        """How many are proved."""
        self.induction_is_due = False

    def run(
        self, deadline: float, settled: Callable[[], bool] = lambda: False, patience: float = 0.25
    ) -> Result | None:
        """Goes on from where it last stopped. Gives None unless it reaches a verdict.

        An attempt at induction may take the fraction `patience` of the time that is left.
        """

        def until(end: float) -> Callable[[], bool]:
            return lambda: time.monotonic() > end or settled()

        with suppress(Stopped):
            while True:
                cycle, now = self.netlist.latency + self.rows, time.monotonic()
                if self.induction_is_due:
                    step = _first_failure(self.arbitrary, cycle)
                    with suppress(Stopped):
                        if _solve(step, until(now + (deadline - now) * patience)) is None:
                            return Result(None)
                    self.induction_is_due = until(deadline)()  # if so, the next run tries again
                if self.remembers and self.rows >= self.most_cycles:
                    break
                goal = self.real.cone(self.real.output(cycle))
                found = (_solve if self.remembers else _solve_or_sweep)(goal, until(deadline))
                if found is not None:
                    return Result(self.rows, rows_of(self.netlist, found, cycle + 1))
                # Once the output does not depend on the first state, later cycles are the same.
                if not _depends_on_state(self.arbitrary.cone(self.arbitrary.output(cycle))):
                    return Result(None)
                self.rows += 1
                self.induction_is_due = self.remembers and self.rows.bit_count() == 1
        return None


def _remembers(netlist: Netlist) -> bool:
    """Whether a value can last without end: in a loop, in a memory or behind an enable."""
    nodes = netlist.nodes
    return bool(feedback(nodes)) or any(
        node.is_ram
        or (node.op is ops.REG and nodes[RegisterOperands(*node.args).enable].op is not ops.CONST)
        for node in nodes
    )


def _solve(goal: Netlist, stop: Callable[[], bool]) -> dict[Any, int] | None:
    if stop():
        raise Stopped
    return satisfy(settle_equalities(goal), stop)


def _solve_or_sweep(goal: Netlist, stop: Callable[[], bool]) -> dict[Any, int] | None:
    try:
        return _solve(goal, within(_BEFORE_SWEEPING, stop))
    except Stopped:
        if stop():
            raise
    return _solve(sweep(goal, stop), stop)


def _depends_on_state(cone: Netlist) -> bool:
    return any(
        isinstance(node.attr, UnknownContents) or (node.op is ops.INPUT and node.attr.cycle is None)
        for node in cone.nodes
    )


def _first_failure(unrolling: Unrolling, cycle: int) -> Netlist:
    """That the output is 1 in this cycle, after 0 in all earlier rows."""
    b, goal = unrolling.b, unrolling.output(cycle)
    for earlier in range(unrolling.netlist.latency, cycle):
        goal = b.apply(ops.MUX, unrolling.output(earlier), b.const(0), goal, width=1)
    return unrolling.cone(goal)
