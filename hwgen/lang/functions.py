"""The combinational functions of the language."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from hwgen.errors import DesignError
from hwgen.ir import ops
from hwgen.ir.expansions import tree
from hwgen.lang.aggregates import elementwise
from hwgen.lang.body import active
from hwgen.lang.coverage import cover_sides
from hwgen.lang.integers import Bit, IntSignal, compute, condition, join, pack
from hwgen.lang.numpy_calls import ANSWERS, refuse_out
from hwgen.lang.picking import better, choose
from hwgen.lang.signal import Signal, as_signal, unify


def mux(c: Any, if_true: Any, if_false: Any) -> Signal:
    """Chooses between two values in hardware. Arrays go element by element.

    Args:
        c: A `Bit`, or an array of them.
        if_true: The result where `c` is 1.
        if_false: The result where `c` is 0.

    Example:
        >>> from hwgen import *
        >>> @module
        ... class Gate:
        ...     x = Input(UInt(8))
        ...     y = Output(UInt(8))
        ...     @reference
        ...     def definition(self):
        ...         self.y.drive(mux(self.x > 9, self.x, 0))
        >>> Model(Gate(), engine="python")(x=[3, 30]).y.tolist()
        [0, 30]
    """
    result = multiplex(c, if_true, if_false)
    if (body := active.get()) and body.points:
        cover_sides(as_signal(c))
    return result


def multiplex(c: Any, if_true: Any, if_false: Any) -> Signal:
    """A `mux` with no coverage points, for the logic that the language adds by itself."""
    if type(c) is type(if_true) is type(if_false) is IntSignal:  # by far the commonest
        x, y = if_true._unify([if_true, if_false])
        return compute(ops.MUX, condition(c), x, y)._as(x.type, x._declared)
    return elementwise(_mux, c, if_true, if_false)


def _mux(c: Signal, if_true: Signal, if_false: Signal) -> Signal:
    return choose(ops.MUX, condition(c), unify([if_true, if_false]))


def minimum(*values: Any) -> Signal:
    """The least of two or more values. Arrays go element by element.

    Args:
        values: Signals or plain ints.

    Example:
        >>> from hwgen import *
        >>> def at_most_100(x):
        ...     return minimum(x, 100)
    """
    return _extreme(min, values)


def maximum(*values: Any) -> Signal:
    """The greatest of two or more values. Arrays go element by element.

    Args:
        values: Signals or plain ints.

    Example:
        >>> from hwgen import *
        >>> def relu(x):
        ...     return maximum(x, 0)
    """
    return _extreme(max, values)


def _extreme(pick: Callable[[int, int], int], values: tuple[Any, ...]) -> Signal:
    if len(values) < 2:
        name = f"{pick.__name__}imum"
        raise DesignError(f"{name} needs two values or more", hint=f"for a list, {name}(*items)")
    return tree(partial(elementwise, partial(better, pick)), [as_signal(v) for v in values])


def _where(c: Any, *sides: Any) -> Signal:
    if len(sides) != 2:
        raise DesignError(
            "on signals, np.where takes a condition and two values",
            hint="the indices would have no fixed length; c.argmax() gives the first",
        )
    return mux(_truth(c), *sides)


def _truth(a: Any) -> Signal:
    return elementwise(lambda x: x if x.type == Bit else x != 0, as_signal(a))


def _logical(ufunc: np.ufunc, *values: Any) -> Any:
    return ufunc(*map(_truth, values))


def _over_truths(
    name: str, ufunc: np.ufunc, a: Any, axis: Any = None, out: Any = None, keepdims: bool = False
) -> Signal:
    refuse_out(out, name)
    return as_signal(ufunc.reduce(np.asarray(_truth(a)), axis, keepdims=keepdims))


def _clip(
    a: Any, a_min: Any = None, a_max: Any = None, out: Any = None, min: Any = None, max: Any = None
) -> Signal:
    refuse_out(out, "np.clip")
    clipped = as_signal(a)
    for limit, pick in (a_min, maximum), (min, maximum), (a_max, minimum), (max, minimum):
        clipped = clipped if limit is None else pick(clipped, limit)
    return clipped


ANSWERS.update(
    {
        np.maximum: maximum,
        np.minimum: minimum,
        np.where: _where,
        np.clip: _clip,
        np.any: partial(_over_truths, "np.any", np.bitwise_or),
        np.all: partial(_over_truths, "np.all", np.bitwise_and),
        np.count_nonzero: partial(_over_truths, "np.count_nonzero", np.add),
        np.logical_and: partial(_logical, np.bitwise_and),
        np.logical_or: partial(_logical, np.bitwise_or),
        np.logical_xor: partial(_logical, np.bitwise_xor),
        np.logical_not: lambda a: ~_truth(a),
    }
)


def concat(*parts: Any) -> Signal:
    """The bits of several signals side by side, as an unsigned integer.

    Args:
        parts: The signals, from the highest bits to the lowest. Each needs a declared width, so
            wrap a plain int or an arithmetic result first.

    Example:
        >>> from hwgen import *
        >>> concat(UInt(4).const(1), UInt(8).const(2)).type
        UInt(12)
    """
    signals = [as_signal(part) for part in parts]
    for signal in signals:
        for scalar in signal._scalars():
            scalar._need_declared("concat")
    return join([s if isinstance(s, IntSignal) else pack(s, "concat") for s in signals])
