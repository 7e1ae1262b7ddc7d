"""Finding inputs that reach each of many goals, or proving that none do."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from hwgen.ir import Netlist, ops
from hwgen.ir.expansions import tree
from hwgen.proof.budget import Budget, Stopped
from hwgen.proof.solver import Bit, Solver
from hwgen.proof.unrolling import POWER_UP, Rows, State, Unrolling, rows_of

_ROUNDS = (0.2, 0.4, 0.7, 1.0)
"""In each round, the goals split this part of the work that is left, as their allowance for one
step. A goal that needs more waits for the next round, so hard goals cannot starve easy ones."""
_INDUCTIONS = {0: 0, 1: 1, 3: 2, 7: 4}
"""After the search of each of these cycles, induction over that many cycles is tried."""
_GROUP = 16
_PROOFS = 0.3
"""The most of the work that induction may take."""


class Answer(NamedTuple):
    """What `reach` found for one goal. With no rows and not unreachable, it is unknown."""

    goal: int
    """Its position in `netlist.results`."""
    rows: Rows | None = None
    """For each cycle, the input fields and then the reset. The goal is 1 in the last."""
    unreachable: bool = False
    """Whether it is proved to be 0 in every cycle of every run from power-up."""


def reach(
    netlist: Netlist,
    depth: int,
    effort: float = 1,
    *,
    start: State = POWER_UP,
    wanted: Container[int] | None = None,
) -> Iterator[Answer]:
    """Gives one `Answer` for each goal, as it finds them. The unknown ones come last.

    Work is counted and not timed, so the same call always gives the same answers. The solver
    takes a C function to return whatever suits it, so rows that depend on one may miss their goal.

    Args:
        netlist: A flat netlist with no properties or UNKNOWNs. Each result is a one-bit goal.
            Its latency is ignored.
        depth: The most rows that an answer may have.
        effort: How much work to do in all. 1 is at most about two seconds of one core.
        start: The state that the rows start from, as in `Lane.state`.
        wanted: The goals to answer, or None for all. The caller may remove goals from it between
            answers, and they then get no more work and no answer.
    """
    goals = range(len(netlist.results))
    search = _Search(netlist, Budget(effort), start, goals if wanted is None else wanted)
    for part in _ROUNDS:
        yield from search.round(depth, part)
    yield from (Answer(goal) for goal in goals if search.is_open(goal))


class _Timeline:
    """An unrolling, and the solver that answers every question about it."""

    def __init__(self, netlist: Netlist, start: State | None, budget: Budget) -> None:
        self.unrolling = Unrolling(netlist, start, budget)
        self.b = self.unrolling.b
        self.solver = Solver(self.b.nodes, budget)

    def any(self, conditions: Sequence[int]) -> int:
        return tree(partial(self.b.apply, ops.OR, width=1), [self.b.const(0), *conditions])

    def before(self, cycle: int, goal: int) -> int:
        """That a goal is 1 in some earlier cycle."""
        return self.any([self.unrolling.output(earlier, goal) for earlier in range(cycle)])

    def first_at(self, cycle: int, goal: int) -> int:
        """That a goal is 1 in this cycle and in no earlier one."""
        before, now = self.before(cycle, goal), self.unrolling.output(cycle, goal)
        return self.b.apply(ops.MUX, before, self.b.const(0), now, width=1)


class _Search:
    def __init__(
        self, netlist: Netlist, budget: Budget, start: State, wanted: Container[int]
    ) -> None:
        self.netlist, self.budget, self.wanted = netlist, budget, wanted
        state = {n: dict(v) if isinstance(v, dict) else v for n, v in start.items()}
        self.real = _Timeline(netlist, state, budget)
        self.power_up = _Timeline(netlist, POWER_UP, budget) if state else self.real
        self.arbitrary = _Timeline(netlist, None, budget)
        self.searched = dict.fromkeys(range(len(netlist.results)), 0)
        """For each goal without an answer, the number of cycles that do not reach it."""
        self.not_inductive: set[tuple[int, int]] = set()
        self.for_proofs = budget.left * _PROOFS
        self.allowance = 0.0

    def is_open(self, goal: int) -> bool:
        return goal in self.searched and goal in self.wanted

    def open_goals(self) -> list[int]:
        return [goal for goal in self.searched if goal in self.wanted]

    def round(self, depth: int, part: float) -> Iterator[Answer]:
        self.allowance = self.budget.left * part / max(len(self.open_goals()), 1)
        for cycle in range(max(depth, max(_INDUCTIONS) + 1)):
            if self.budget.exhausted or not (goals := self.open_goals()):
                return
            if cycle < depth:
                yield from self._search([g for g in goals if self.searched[g] == cycle], cycle)
            if cycle in _INDUCTIONS:
                for goal in self._induct(_INDUCTIONS[cycle]):
                    if self.is_open(goal):
                        del self.searched[goal]
                        yield Answer(goal, unreachable=True)

    def _search(self, goals: list[int], cycle: int) -> Iterator[Answer]:
        real = self.real
        for sifted, possible in self._sift(real, goals, partial(real.unrolling.output, cycle)):
            values = real.solver.inputs() if possible else {}
            for goal in filter(self.is_open, sifted):
                if possible:
                    del self.searched[goal]
                    yield Answer(goal, rows_of(self.netlist, values, cycle + 1))
                else:
                    self.searched[goal] += 1

    def _induct(self, cycles: int) -> list[int]:
        """The goals that stay 0 after that many cycles at 0, and that begin so at power-up."""
        goals = [goal for goal in self.open_goals() if (goal, cycles) not in self.not_inductive]
        steps = (self.arbitrary, self.arbitrary.first_at), (self.power_up, self.power_up.before)
        left = self.budget.left
        with self.budget.share(self.for_proofs):
            for timeline, condition in steps:
                verdicts = list(self._sift(timeline, goals, partial(condition, cycles)))
                goals = [goal for sifted, possible in verdicts if not possible for goal in sifted]
                self.not_inductive |= {
                    (g, cycles) for sifted, yes in verdicts if yes for g in sifted
                }
        self.for_proofs -= left - self.budget.left
        return goals

    def _sift(
        self, timeline: _Timeline, goals: list[int], condition: Callable[[int], int]
    ) -> Iterator[tuple[list[int], bool]]:
        """Groups of goals, each with whether their conditions can be 1. Hard goals are left out.

        With True, the solver holds values that meet the conditions of the whole group.
        """
        solver, nodes = timeline.solver, dict[int, int]()
        for goal in goals:
            try:
                with self.budget.share(self.allowance):
                    solver.prepare(node := condition(goal))
            except Stopped:
                continue
            if timeline.b.value(node) == 0:
                yield [goal], False
            else:
                nodes[goal] = node
        # One question asks for any goal of a group. If that is too hard, each is asked alone.
        groups = [list(nodes)]
        while groups:
            if not (group := list(filter(self.is_open, groups.pop()))):
                continue
            try:
                with self.budget.share(self.allowance * max(len(group) / 4, 1)):
                    possible = solver.allows([Bit(timeline.any([nodes[goal] for goal in group]))])
            except Stopped:
                groups += [[goal] for goal in reversed(group) if len(group) > 1]
                continue
            met = {goal for goal in group if not possible or solver.value(nodes[goal])}
            # The rest are likely to be met one by one, and a small group is cheaper to ask about.
            rest = [goal for goal in group if goal not in met]
            groups += [rest[n : n + _GROUP] for n in reversed(range(0, len(rest), _GROUP))]
            yield sorted(met), possible
