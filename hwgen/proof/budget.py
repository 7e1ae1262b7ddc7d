"""Limits on the provers' work that do not depend on the clock, so that answers repeat."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from hwgen.ir import Node, ops

# Work is counted in units of about a microsecond of one core.
UNIT_OF_EFFORT = 1_600_000
NODE = 20
"""To unroll one node, or to give it to the solver."""
GATE = 5
"""To turn one gate into clauses."""


class Stopped(Exception):
    """The work was cut short, and nothing is known of its result."""


class Budget:
    """The work that is left."""

    def __init__(self, effort: float = math.inf) -> None:
        self.left = effort * UNIT_OF_EFFORT
        self._floor = 0.0

    @property
    def exhausted(self) -> bool:
        return self.left <= self._floor

    def spend(self, work: float) -> None:
        """Pays for a step before it is taken. A share's last step may cost more than it has."""
        if self.exhausted or work > self.left:
            raise Stopped
        self.left -= work

    @contextmanager
    def share(self, work: float) -> Iterator[None]:
        """Within the block, only this much may be spent."""
        before, self._floor = self._floor, max(self._floor, self.left - work)
        try:
            yield
        finally:
            self._floor = before


def gates(nodes: Sequence[Node], index: int) -> int:
    """About how many gates a node takes."""
    node = nodes[index]
    op, widest = node.op, max([node.width, *(nodes[arg].width for arg in node.args)])
    constant = len(node.args) == 2 and any(nodes[arg].op is ops.CONST for arg in node.args)
    if op in (ops.CONST, ops.SLICE, ops.CONCAT, ops.CALL):
        return 0
    if op in ops.NATIVE_FLOATS:
        return (12 if op in (ops.FADD, ops.FMUL) else 80) * widest**2
    if op in (ops.MUL, ops.DIV, ops.MOD):
        return (15 if op is not ops.MUL else 2 if constant else 5) * widest**2
    if op in (ops.SHL, ops.SHR):
        return 3 * widest * widest.bit_length()
    if op in (ops.ADD, ops.SUB):
        return (4 if constant else 9) * widest
    if op in (ops.INPUT, ops.AND, ops.OR, ops.NOT) or constant:
        return widest
    return 3 * widest * max(len(node.args) - 2, 1)
