"""Finding a pattern in a body's logic.

A match is found in two steps. The first looks only for the pattern's shape, and so learns the types
of its operands. The second takes the pattern as it is traced at those types, and shows that it has
the value of the logic in all the bits that are used.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hwgen.compiler.rules.logic import EXACT, Logic
from hwgen.compiler.rules.patterns import Term
from hwgen.ir import Node, ops
from hwgen.ir.names import Kept
from hwgen.passes.narrowing import demands

SHAPE = 0
"""As a number of bits that must agree: none."""


class Match(NamedTuple):
    bound: tuple[int | None, ...]
    """The node that each parameter stands for. `~node` is the opposite of a condition."""
    inner: tuple[int, ...] = ()
    """The operations and casts that the pattern covers, from the top."""


def resembles(term: Term, nodes: Sequence[Node], index: int) -> bool:
    """A quick test, by operations alone, that anything with the pattern's shape passes."""
    term, node = term.bare, nodes[index]
    if not term.args:
        return True
    while node.op is ops.SLICE and not node.attr:
        node = nodes[node.args[0]]
    return node.op is term.op and any(
        all(resembles(part, nodes, arg) for part, arg in zip(way, node.args)) for way in term.ways
    )


def matches(logic: Logic, term: Term, index: int, bits: int, so_far: Match) -> Iterator[Match]:
    """Each way in which a term and a node have the same low bits."""
    nodes, was_cast = logic.nodes, term.is_cast
    while True:
        while term.is_cast and not (term.wraps and bits > term.width):
            term = term.args[0]
        if term.op is ops.INPUT:
            if found := _bind(logic, term, index, bits, was_cast, so_far):
                yield found
            return
        value = logic.constant(index)
        if term.op is ops.CONST or value is not None:
            any_value = term.attr is None
            if term.op is ops.CONST and value is not None and (any_value or value == term.attr):
                yield so_far
            return
        node = nodes[index]
        if not node.op.evaluate or (type(node.name) is Kept and so_far.inner):
            return
        cut = bits > node.width and logic.wraps(index)
        if node.op is ops.SLICE and not node.attr and not cut:
            so_far, index = Match(so_far.bound, (*so_far.inner, index)), node.args[0]
        elif not (cut or (term.wraps and bits > term.width)):
            break
        elif (term.width, term.signed) == (node.width, node.signed):
            bits = node.width  # two values of one type are equal if its bits are
        else:
            return
    if node.op is not term.op or len(node.args) != len(term.args):
        return
    if bits and node.attr != term.attr and node.op is not ops.SHL:
        return
    if node.op.modular or not bits:
        needed: Sequence[int] = (bits,) * len(node.args)
    else:
        needed = [max(need, 1) for need in demands(nodes, node, bits)]
    so_far = Match(so_far.bound, (*so_far.inner, index))
    for way in term.ways:
        yield from _each(logic, list(zip(way, node.args, needed)), so_far)


def _each(logic: Logic, pairs: list[tuple[Term, int, int]], so_far: Match) -> Iterator[Match]:
    for place, (term, index, bits) in enumerate(pairs):
        if term.op is not ops.INPUT:
            rest = pairs[place + 1 :]
            for found in matches(logic, term, index, bits, so_far):
                yield from _each(logic, rest, found) if rest else (found,)
            return
        if (bound := _bind(logic, term, index, bits, False, so_far)) is None:
            return
        so_far = bound
    yield so_far


def _bind(
    logic: Logic, term: Term, index: int, bits: int, was_cast: bool, so_far: Match
) -> Match | None:
    bound, number = so_far.bound, term.attr
    if (before := bound[number]) is None:
        # Where the pattern casts a parameter, the design's own cast is the pattern's.
        node = logic.through_casts(index, bits if was_cast else EXACT)
        node = ~node if term.inverted else node
        return Match((*bound[:number], node, *bound[number + 1 :]), so_far.inner)
    if (before < 0) != term.inverted:
        return None
    before = max(before, ~before)
    if before == index or logic.through_casts(before, bits) == logic.through_casts(index, bits):
        return so_far
    value = logic.constant(index)
    return so_far if value is not None and value == logic.constant(before) else None
