"""Splitting words into pieces, where a loop among the words is none among their bits."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate

from hwgen.ir import Node, ops

_BIT_FOR_BIT = {ops.WIRE, ops.SLICE, ops.CONCAT, ops.AND, ops.OR, ops.XOR, ops.NOT, ops.MUX}


class Fields:
    """Finds the arguments of a CONCAT that hold some of its bits."""

    def __init__(self, concat: Node) -> None:
        self.args = concat.args[::-1]
        self.starts = [0, *accumulate(concat.attr[::-1])]

    def overlapping(self, low: int, width: int) -> Iterator[tuple[int, int, int]]:
        """Lowest first: an argument, and the lowest bit and number of bits taken from it."""
        for i in range(bisect_right(self.starts, low) - 1, len(self.args)):
            start, end = max(self.starts[i], low), min(self.starts[i + 1], low + width)
            if start >= low + width:
                return
            yield self.args[i], start - self.starts[i], end - start


def untangle(original: Sequence[Node], looped: Collection[int]) -> tuple[Node, ...]:
    """Makes each use of a looped word depend on just the bits that it reads."""
    nodes = list(original)
    split = {index for index in looped if nodes[index].op in _BIT_FOR_BIT}
    fields = lru_cache(maxsize=None)(lambda index: Fields(original[index]))
    pieces: dict[tuple[int, int, int], int] = {}
    pending: list[tuple[int, int, int]] = []

    def piece(index: int, low: int, width: int) -> int:
        key = index, low, width
        if key not in pieces:
            pieces[key] = len(nodes)
            nodes.append(Node(ops.SLICE, width, False, (index,), low, None, original[index].where))
            if index in split:
                pending.append(key)
        return pieces[key]

    def define(index: int, low: int, width: int) -> Node:
        node = original[index]
        made = Node(node.op, width, name=node.name, where=node.where)
        if low + width > node.width:
            start = min(low, node.width - 1)
            top = piece(index, start, node.width - start)
            nodes.append(
                Node(ops.SLICE, node.width - start, node.signed, (top,), 0, None, node.where)
            )
            return made._replace(op=ops.SLICE, args=(len(nodes) - 1,), attr=low - start)
        if node.op is ops.CONCAT:
            parts = list(fields(index).overlapping(low, width))[::-1]
            return made._replace(
                args=tuple(piece(*p) for p in parts), attr=tuple(p[2] for p in parts)
            )
        if node.op is ops.SLICE:
            return made._replace(op=ops.WIRE, args=(piece(node.args[0], low + node.attr, width),))
        whole = node.args[: node.op is ops.MUX]
        return made._replace(
            args=(*whole, *(piece(a, low, width) for a in node.args[len(whole) :]))
        )

    for index in sorted(split):
        whole = piece(index, 0, nodes[index].width)
        nodes[index] = nodes[index]._replace(op=ops.SLICE, args=(whole,), attr=0)
    while pending:
        key = pending.pop()
        nodes[pieces[key]] = define(*key)
    return tuple(nodes)
