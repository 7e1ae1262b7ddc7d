"""Bit counts as trees of simpler operations, for back ends that lack them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from hwgen.ir import ops
from hwgen.ir.builder import Builder
from hwgen.ir.netlist import Node

T = TypeVar("T")


def tree(combine: Callable[[T, T], T], items: Sequence[T]) -> T:
    """Combines neighbours in pairs, and those in pairs, until one is left."""
    while len(items) > 1:
        pairs = [combine(items[i], items[i + 1]) for i in range(0, len(items) - 1, 2)]
        items = [*pairs, *items[2 * len(pairs) :]]
    return items[0]


def _popcount(b: Builder, value: int) -> int:
    bits = [b.bits(value, low, 1) for low in range(b.nodes[value].width)]
    return tree(lambda x, y: b.apply(ops.ADD, x, y), bits)


def _bit_length(b: Builder, value: int) -> int:
    # The bit length of v is the position of the highest one in 2v + 1. Each part is whether it
    # holds a one, the position of the highest within it, and the bits of that position.
    def merge(low: tuple[int, int, int], high: tuple[int, int, int]) -> tuple[int, int, int]:
        found, bits = high[0], low[2]
        within = b.apply(ops.MUX, found, high[1], low[1])
        position = b.apply(ops.CONCAT, found, within, attr=(1, bits)) if bits else found
        return b.apply(ops.OR, found, low[0]), position, bits + 1

    ones = [b.const(1), *(b.bits(value, low, 1) for low in range(b.nodes[value].width))]
    return tree(merge, [(one, b.const(0), 0) for one in ones])[1]


def expand_count(b: Builder, node: Node) -> int | None:
    """A `rewrite` rule that replaces POPCOUNT and BIT_LENGTH."""
    expansion = {ops.POPCOUNT: _popcount, ops.BIT_LENGTH: _bit_length}.get(node.op)
    return expansion and b.bits(expansion(b, node.args[0]), 0, node.width, node.signed)
