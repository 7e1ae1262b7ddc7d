"""Asking bitwuzla whether logic without state can give a 1."""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import bitwuzla
from bitwuzla import Kind

from hwgen.ir import Netlist, Node
from hwgen.proof.budget import NODE, Budget, Stopped, gates
from hwgen.proof.formula import Formula, Term

# What a `Solver` charges for a question, and for a step: the work between two calls of `stop`.
_QUESTION, _ASSUMPTION, _QUESTION_PER_GATE = 80, 2, 0.1
_STEP, _STEP_PER_GATE = 20, 0.004


def satisfy(netlist: Netlist, stop: Callable[[], bool]) -> dict[Any, int] | None:
    """A value for the attr of each INPUT that makes the result 1, or None if there is none.

    Raises `Stopped` soon after `stop` gives True.
    """
    formula = Formula(netlist.nodes, Budget())
    solver = _bitwuzla(formula)
    goal = formula.truth(formula.add(netlist.results[0]))
    solver.assert_formula(*formula.facts, goal)
    return formula.inputs(solver) if _check(solver, (), stop) else None


class Bit(NamedTuple):
    """That one bit of a node has a value."""

    node: int
    position: int = 0
    value: int = 1


class Solver:
    """Answers many questions on one growing list of nodes, and keeps what it learns."""

    def __init__(self, nodes: Sequence[Node], budget: Budget) -> None:
        self._nodes, self._budget = nodes, budget
        self._formula = Formula(nodes, budget)
        # Preprocessing cannot be interrupted, and it would rewrite shared logic for each question.
        self._solver = _bitwuzla(self._formula, PREPROCESS=False, PRODUCE_UNSAT_ASSUMPTIONS=True)
        self._terms: dict[Bit, Term] = {}
        self._asked: set[int] = set()
        self._gates = 0
        """The size of all that it has been asked about. Each step takes longer as this grows."""

    def prepare(self, node: int) -> None:
        """Pays for a node's logic ahead of a question. If that is `Stopped`, the work is kept."""
        self._formula.add(node)

    def allows(self, bits: Sequence[Bit]) -> bool:
        """Whether these can all hold at once. Raises `Stopped` if the budget runs out."""
        formula, budget = self._formula, self._budget
        for bit in bits:
            if bit not in self._terms:
                high = formula.truth(formula.add(bit.node), bit.position)
                self._terms[bit] = high if bit.value else formula.make(Kind.NOT, high)
                self._count(bit.node)
        budget.spend(_QUESTION + _ASSUMPTION * len(bits) + _QUESTION_PER_GATE * self._gates)
        while formula.facts:
            self._solver.assert_formula(formula.facts.pop())
        step = _STEP + _STEP_PER_GATE * self._gates

        def stop() -> bool:
            budget.left -= step
            return budget.exhausted

        return _check(self._solver, [self._terms[bit] for bit in bits], stop)

    def value(self, node: int) -> int:
        """After `allows` gave True: the value that it found for a prepared node."""
        self._budget.left -= NODE / 2
        return self._formula.found(self._solver, self._formula.add(node))

    def inputs(self) -> dict[Any, int]:
        """After `allows` gave True: the value that it found for the attr of each INPUT."""
        values = self._formula.inputs(self._solver)
        self._budget.left -= NODE / 2 * len(values)
        return values

    def conflict(self, bits: Sequence[Bit]) -> list[Bit]:
        """After `allows` gave False: those of its bits that were needed to rule the rest out."""
        blamed = set(self._solver.get_unsat_assumptions())
        return [bit for bit in bits if self._terms[bit] in blamed]

    def _count(self, root: int) -> None:
        pending = [root]
        while pending:
            if (index := pending.pop()) not in self._asked:
                self._asked.add(index)
                self._gates += gates(self._nodes, index)
                pending += self._nodes[index].args


def _bitwuzla(formula: Formula, **settings: bool) -> Any:
    options = bitwuzla.Options()
    for name, value in {"PRODUCE_MODELS": True, **settings}.items():
        options.set(bitwuzla.Option[name], value)
    return bitwuzla.Bitwuzla(formula.manager, options)


def _check(solver: Any, assumptions: Sequence[Term], stop: Callable[[], bool]) -> bool:
    with _interrupts_deferred() as interrupts:
        solver.configure_terminator(lambda: bool(interrupts) or stop())
        result = solver.check_sat(*assumptions)
    if result == bitwuzla.Result.UNKNOWN:
        raise Stopped
    return bool(result == bitwuzla.Result.SAT)


@contextmanager
def _interrupts_deferred() -> Iterator[list[int]]:
    """Notes Ctrl-C and raises it afterwards, since an exception cannot pass through the solver."""
    caught: list[int] = []
    if threading.current_thread() is not threading.main_thread():
        yield caught
        return
    previous = signal.signal(signal.SIGINT, lambda number, _: caught.append(number))
    try:
        yield caught
    finally:
        signal.signal(signal.SIGINT, previous)
    if caught:
        raise KeyboardInterrupt
