"""Picking one of several signals: by a selector, or as the greatest or the least."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial
from math import prod

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from hwgen.errors import DesignError
from hwgen.ir import Op, ops
from hwgen.ir.expansions import tree
from hwgen.lang.integers import IntSignal, UInt, compute, integer
from hwgen.lang.numpy_calls import refuse_out
from hwgen.lang.refusals import Axes
from hwgen.lang.signal import Operator, Signal, as_signal, unify


def choose(op: Op, selector: IntSignal, items: Sequence[Signal]) -> Signal:
    """A MUX or SELECT among signals of one type, scalar by scalar."""
    return items[0].type._assemble(
        compute(op, selector, *column)._as(column[0].type, column[0]._declared)
        for column in zip(*(item._scalars() for item in items))
    )


def better(pick: Callable[[int, int], int], a: Signal, b: Signal) -> Signal:
    """The `min` or `max` of two values."""
    left, right = unify([a, b])
    return left._extreme(pick, right)


def _first_best(beats: Operator, values: Sequence[Signal]) -> Signal:
    """The index of the first value that no other beats. A NaN beats any number."""

    def winner(a: Sequence[Signal], b: Sequence[Signal]) -> Sequence[Signal]:
        b_wins = integer(beats(b[1], a[1]) | b[1]._is_nan() & ~a[1]._is_nan())
        return [choose(ops.MUX, b_wins, unify(pair)) for pair in zip(b, a)]

    index = UInt((len(values) - 1).bit_length())
    entries: list[Sequence[Signal]] = [(index.const(i), value) for i, value in enumerate(values)]
    return tree(winner, entries)[0]


_SEARCHES: dict[str, Callable[[Sequence[Signal]], Signal]] = {
    "max": partial(tree, partial(better, max)),
    "min": partial(tree, partial(better, min)),
    "argmax": partial(_first_best, operator.gt),
    "argmin": partial(_first_best, operator.lt),
}


def search(name: str, values: Signal, axis: Axes, out: None, keepdims: bool) -> Signal:
    """NumPy's function of that name on an array, from a tree of comparisons."""
    refuse_out(out, f"np.{name}")
    items = np.asarray(values)
    every = range(items.ndim)
    if not items.size:
        raise DesignError(f"{values.type} is empty, so it has no {name}")
    try:
        axes = sorted(every if axis is None else normalize_axis_tuple(axis, items.ndim))
    except (TypeError, ValueError):
        raise DesignError(
            f"{values.type} has no axis {axis!r}", hint=f"axes go from 0 to {every[-1]}"
        ) from None
    others = [i for i in every if i not in axes]
    rows = items.transpose(*others, *axes).reshape(-1, prod(items.shape[i] for i in axes))
    found = [_SEARCHES[name](list(row)) for row in rows]
    shape = [1 if i in axes else items.shape[i] for i in (every if keepdims else others)]
    return as_signal(found).reshape(shape) if shape else found[0]
