"""Deciding a bit from the levels of others, by a truth table of the gates that they share."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from heapq import heapify, heappop, heappush

from hwgen.engines.llvm.words import Word, ones

Level = tuple[int, int]
"""A word of one bit, and its value."""

MOST_INPUTS, _MOST_GATES = 12, 40
_GATES = ("and", "or", "xor", "select", "const")


@cache
def _column(position: int, inputs: int) -> int:
    """An input's value in each row of a truth table."""
    period = 1 << position
    return ones(1 << inputs) // ones(2 * period) * (ones(period) << period)


def _gates_before(words: Sequence[Word], bits: set[int]) -> tuple[list[int], list[int]]:
    """The nearest gates that compute some bits, in order, and the inputs of those."""
    pending, seen = [-index for index in bits], set(bits)
    gates: list[int] = []
    inputs: list[int] = []
    heapify(pending)
    while pending:
        op, _, args, _ = words[index := -heappop(pending)]
        new = set(args) - seen
        fits = len(gates) < _MOST_GATES and len(inputs) + len(pending) + len(new) <= MOST_INPUTS
        if op == "const" or (op in _GATES and fits):
            gates.append(index)
            seen |= new
            for arg in new:
                heappush(pending, -arg)
        else:
            inputs.append(index)
    return gates[::-1], inputs


def decide(words: Sequence[Word], test: int, known: Sequence[Level]) -> int | None:
    """The level that a bit must have when the others have theirs, if that is easy to show."""
    gates, inputs = _gates_before(words, {test, *[bit for bit, _ in known]})
    table = {index: _column(k, len(inputs)) for k, index in enumerate(inputs)}
    rows = ones(1 << len(inputs))
    for index in gates:
        op, _, args, attr = words[index]
        x = [table[arg] for arg in args]
        if op == "const":
            table[index] = -attr
        elif op == "select":
            table[index] = x[0] & x[1] | ~x[0] & x[2]
        else:
            table[index] = (
                x[0] & x[1] if op == "and" else x[0] | x[1] if op == "or" else x[0] ^ x[1]
            )
    for bit, level in known:
        rows &= table[bit] if level else ~table[bit]
    return 0 if not rows & table[test] else 1 if not rows & ~table[test] else None
