"""Merging nodes that are equal, one small proof at a time.

Two circuits that differ in many small places, as after rewrite rules, are very hard for the solver
as a whole. Once one place is merged, the next has the same inputs on both sides.
"""

from __future__ import annotations

import random
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from heapq import heappop, heappush

from hwgen.ir import Builder, Netlist, Node, ops, wrap
from hwgen.ir.builder import rewrite
from hwgen.passes import prune
from hwgen.passes.simplifying import Simplifier
from hwgen.proof.algebra import settle_equalities
from hwgen.proof.budget import Stopped
from hwgen.proof.solver import satisfy

_SAMPLES = 16
_MOST_NODES = 40
"""In the logic of a pair, down to what both sides read."""
_SECONDS = 2.0
"""Of CPU time, for one pair."""
_MOST_STOPS = 2
"""After so many pairs that were too hard, it tries no more."""


def within(seconds: float, stop: Callable[[], bool]) -> Callable[[], bool]:
    """Also stops after that much CPU time. That clock is slow to read, so it is read seldom."""
    end, next_look = time.thread_time() + seconds, time.monotonic() + seconds

    def stops() -> bool:
        nonlocal next_look
        if time.monotonic() < next_look:
            return stop()
        next_look = time.monotonic() + (left := end - time.thread_time())
        return left <= 0 or stop()

    return stops


def sweep(goal: Netlist, stop: Callable[[], bool]) -> Netlist:
    """The same logic without state. Random inputs suggest the pairs, and each is proved."""
    rng, samples, stops = random.Random(0), list[tuple[int, ...]](), 0
    first: dict[tuple[int, ...], int] = {}
    standing_for: dict[int, int] = {}

    def merged(b: Builder, node: Node) -> int:
        nonlocal stops
        index = b.append(node)
        samples.extend(_sampled(new, samples, rng) for new in b.nodes[len(samples) :])
        if index not in standing_for:
            other = first.setdefault(samples[index], index)
            standing_for[index] = index
            if other != index and len(set(samples[index])) > 1 and stops < _MOST_STOPS:
                stops += 1
                with suppress(Stopped):
                    if _are_equal(b.nodes, index, other, within(_SECONDS, stop)):
                        standing_for[index] = other
                    stops -= 1
        return standing_for[index]

    return prune(rewrite(goal, merged, Simplifier()))


def _sampled(node: Node, samples: Sequence[tuple[int, ...]], rng: random.Random) -> tuple[int, ...]:
    if node.op is ops.CONST:
        values = [node.attr] * _SAMPLES
    elif evaluate := node.op.evaluate:
        values = [evaluate(node.attr, *row) for row in zip(*(samples[arg] for arg in node.args))]
    else:
        values = [rng.getrandbits(node.width) for _ in range(_SAMPLES)]
    return tuple(wrap(value, node.width, node.signed) if node.width else 0 for value in values)


def _are_equal(nodes: Sequence[Node], x: int, y: int, stop: Callable[[], bool]) -> bool:
    """Whether they are, whatever the values of the nodes that both read."""
    sides, pending, free = {x: {x}, y: {y}}, sorted([-x, -y]), set()
    while pending:
        node = nodes[index := -heappop(pending)]
        if node.op is not ops.CONST and (len(sides[index]) > 1 or not node.op.evaluate):
            free.add(index)
            continue
        for arg in node.args:
            if arg not in sides:
                heappush(pending, -arg)
            sides.setdefault(arg, set()).update(sides[index])
        if len(sides) > _MOST_NODES:
            return False
    b, new = Builder(), dict[int, int]()
    for index in sorted(sides):
        node = nodes[index]
        if index in free:
            new[index] = b.append(Node(ops.INPUT, node.width, node.signed, attr=index))
        else:
            new[index] = b.append(node._replace(args=tuple(new[arg] for arg in node.args)))
    differ = b.apply(ops.NOT, b.apply(ops.EQ, new[x], new[y], width=1), width=1)
    question = Netlist("pair", (), (), tuple(b.nodes), (differ,))
    return satisfy(settle_equalities(question), stop) is None
