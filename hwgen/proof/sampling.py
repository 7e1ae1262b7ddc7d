"""Varied inputs that meet a condition."""

from __future__ import annotations

import random
from contextlib import suppress
from typing import NamedTuple

from hwgen.ir import Interval, Netlist, ops, span
from hwgen.proof.budget import Budget, Stopped
from hwgen.proof.solver import Bit, Solver
from hwgen.proof.unrolling import POWER_UP, Unrolling

_REPEATS = 32
"""After this many draws in a row that find nothing new, there are taken to be no more."""
_DICTATED = 3
"""Once other fields have dictated this many bits of a field, the solver chooses the rest."""


class Solutions(NamedTuple):
    """What `solutions` found."""

    rows: list[list[int]]
    """Each has a value for every input field, and no two are the same. The extremes come first."""
    ranges: list[Interval]
    """For each input field, bounds that no solution lies outside."""
    exact: bool
    """Whether the bounds are the least and greatest allowed values. With no rows, whether it is
    proved that there is no solution. It is False if the work ran out first."""


def solutions(netlist: Netlist, count: int, seed: int, effort: float = 1) -> Solutions:
    """Finds inputs that make a result 1, spread over all that do.

    Work is counted and not timed, so the same call always gives the same answer. The solver takes
    a C function to return whatever suits it, so rows that depend on one may not be solutions.

    Args:
        netlist: A flat netlist without state, with one result of one bit. Its reset is taken as 0.
        count: The most rows to give.
        seed: Chooses among the solutions.
        effort: How much work to do. 1 is at most about two seconds of one core.
    """
    budget = Budget(effort)
    sampler, exact = _Sampler(netlist, budget, random.Random(seed)), False
    with suppress(Stopped):
        if not sampler.begin():
            return Solutions([], sampler.ranges, True)
        with budget.share(budget.left / 2), suppress(Stopped):
            for field in sampler.inputs:
                sampler.find_extreme(field, greatest=False)
                sampler.find_extreme(field, greatest=True)
            exact = True
        repeats = 0
        while len(sampler.rows) < count and repeats < _REPEATS:
            known = len(sampler.rows)
            with budget.share(budget.left / 4), suppress(Stopped):
                sampler.draw()
            repeats = repeats + 1 if len(sampler.rows) == known else 0
    rows = [list(row) for row in sampler.rows] or [sampler.last] * bool(sampler.last)
    return Solutions(rows[:count], sampler.ranges, exact)


class _Sampler:
    def __init__(self, netlist: Netlist, budget: Budget, rng: random.Random) -> None:
        self.fields, self.budget, self.rng = netlist.input_fields, budget, rng
        self.unrolling = Unrolling(netlist, POWER_UP, budget)
        self.solver = Solver(self.unrolling.b.nodes, budget)
        self.ranges = [span(field.width, field.signed) for field in self.fields]
        self.inputs: dict[int, int] = {}
        """The node of each field that the result depends on."""
        self.required: list[Bit] = []
        self.impossible: set[Bit] = set()
        self.last: list[int] = []
        """The latest solution."""
        self.rows: dict[tuple[int, ...], None] = {}

    def begin(self) -> bool:
        """Whether there is a solution."""
        self.required = [Bit(self.unrolling.output(0))]
        for index, node in enumerate(self.unrolling.b.nodes):
            if node.op is ops.INPUT:
                self.solver.prepare(index)
                if node.attr.position < len(self.fields):
                    self.inputs[node.attr.position] = index
                else:
                    self.required.append(Bit(index, value=0))
        if not self._allows([]):
            return False
        # The other fields are free, so two rows show the extremes of them all.
        for end in (0, 1) if len(self.inputs) < len(self.fields) else ():
            row = (self.last[n] if n in self.inputs else r[end] for n, r in enumerate(self.ranges))
            self.rows[tuple(row)] = None
        return True

    def find_extreme(self, field: int, greatest: bool) -> None:
        """Fixes the field's bits from the highest down, each at its best value that is allowed."""
        ideal = self._bits(field, self.ranges[field][greatest])
        if not self._allows(ideal):
            fixed: list[Bit] = []
            for bit in self._bits(field, span(*self.fields[field][:2])[greatest]):
                has_it = self.last[field] >> bit.position & 1 == bit.value
                allowed = has_it or self._allows([*fixed, bit])
                fixed.append(bit if allowed else bit._replace(value=1 - bit.value))
        end = {"hi" if greatest else "lo": self.last[field]}
        self.ranges[field] = self.ranges[field]._replace(**end)
        self.rows[tuple(self.last)] = None

    def draw(self) -> None:
        """Aims at a random point, and gives up as little of it as the solver's conflicts demand."""
        rng = self.rng
        aims = {
            node: [bit for bit in self._bits(n, self._random(n)) if bit not in self.impossible]
            for n, node in self.inputs.items()
        }
        # Whole fields go first, so that a field that follows from others leaves them uniform.
        kept = dict(aims)
        while not self._allows(fixed := [bit for bits in kept.values() for bit in bits]):
            del kept[rng.choice(sorted({bit.node for bit in self._blamed(fixed)}))]
        wishes = [bit for node, bits in aims.items() if node not in kept for bit in bits]
        dictated = 0
        while wishes and dictated < _DICTATED and not self._allows([*fixed, *wishes]):
            conflict = self._blamed([*fixed, *wishes])
            blamed = [bit for bit in conflict if bit.node not in kept]
            dictated += len(blamed) == 1 < len(conflict)
            dropped = set(rng.sample(blamed, (len(blamed) + 1) // 2) or wishes)
            wishes = [bit for bit in wishes if bit not in dropped]
        self.rows[tuple(self.last)] = None

    def _allows(self, bits: list[Bit]) -> bool:
        if allowed := self.solver.allows([*self.required, *bits]):
            self.budget.left -= 2 * len(self.fields)
            self.last = [
                self.solver.value(self.inputs[n]) if n in self.inputs else self._random(n)
                for n in range(len(self.fields))
            ]
        return allowed

    def _blamed(self, bits: list[Bit]) -> list[Bit]:
        blamed = self.solver.conflict(bits) or bits
        if len(blamed) == 1:
            self.impossible.update(blamed)
        return blamed

    def _random(self, field: int) -> int:
        return self.rng.randint(*self.ranges[field])

    def _bits(self, field: int, value: int) -> list[Bit]:
        """That a field has a value, highest bit first."""
        positions = reversed(range(self.fields[field].width))
        return [Bit(self.inputs[field], n, value >> n & 1) for n in positions]
