"""Answering NumPy's functions when one of their arguments is a signal."""

from __future__ import annotations

import dis
import operator
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from types import FrameType
from typing import Any

import numpy as np

from hwgen.errors import DesignError, HwgenError

ANSWERS: dict[Any, Callable[..., Any]] = {}
"""What stands in for each NumPy function that would otherwise ask for a signal's value."""

_OPERATORS: dict[np.ufunc, Callable[[Any, Any], Any]] = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.matmul: operator.matmul,
    np.divide: operator.truediv,
    np.floor_divide: operator.floordiv,
    np.remainder: operator.mod,
    np.divmod: divmod,
    np.power: operator.pow,
    np.left_shift: operator.lshift,
    np.right_shift: operator.rshift,
    np.bitwise_and: operator.and_,
    np.bitwise_or: operator.or_,
    np.bitwise_xor: operator.xor,
    np.equal: operator.eq,
    np.not_equal: operator.ne,
    # Written with > and >=, since `<=` on a register is taken for a mistaken assignment.
    np.less: lambda a, b: b > a,
    np.less_equal: lambda a, b: b >= a,
    np.greater: operator.gt,
    np.greater_equal: operator.ge,
}
"""An ndarray's operators call these, so `weights @ x` arrives as `np.matmul(weights, x)`."""


class AnsweringNumpy:
    """Any function with no answer here runs as it does on an ndarray of objects."""

    __slots__ = ()

    def _lifted(self, value: Any) -> Any:
        """The value as a signal."""
        raise NotImplementedError

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if ufunc in ANSWERS:
            if method != "__call__" or options:
                raise DesignError(
                    f"on signals, np.{ufunc.__name__} takes its operands and nothing else",
                    hint="x.max(axis) and x.min(axis) reduce an array",
                )
            return ANSWERS[ufunc](*inputs)
        is_operator = not options or _in_operator(sys._getframe(1))
        if ufunc in _OPERATORS and method == "__call__" and is_operator:
            return _OPERATORS[ufunc](*map(self._lifted, inputs))
        if any(isinstance(x, AnsweringNumpy) for x in (*options.get("out", ()), *options.values())):
            raise DesignError(
                f"np.{ufunc.__name__} takes signals only as its operands",
                hint="y.drive(value) gives y a value, and np.where(c, a, b) chooses",
            )
        with _refusing(ufunc):
            return getattr(ufunc, method)(*map(_as_objects, inputs), **options)

    def __array_function__(
        self, function: Any, types: Any, args: tuple[Any, ...], options: Mapping[str, Any]
    ) -> Any:
        with _refusing(function):
            if function in ANSWERS:
                return ANSWERS[function](*args, **options)
            return np.empty(0).__array_function__(function, (np.ndarray,), args, options)


@contextmanager
def _refusing(function: Any) -> Iterator[None]:
    try:
        yield
    except HwgenError:
        raise
    except (TypeError, AttributeError, np.exceptions.AxisError) as error:
        raise DesignError(
            f"np.{function.__name__} cannot do this on signals: {error}",
            hint="write it with operators, np.where, x.sum(axis) or a loop over the elements",
        ) from error


def _in_operator(frame: FrameType) -> bool:
    """Whether it is running `total += x`, which names an `out` but must leave `total` alone."""
    return dis.opname[frame.f_code.co_code[frame.f_lasti]] == "BINARY_OP"


def _as_objects(value: Any) -> Any:
    return np.asarray(value) if isinstance(value, AnsweringNumpy) else value


def refuse_out(out: Any, function: str) -> None:
    if out is not None:
        raise DesignError(
            f"{function} takes no `out` on signals", hint=f"write y.drive({function}(...))"
        )
