"""C and C++ functions, called on signals or on plain numbers."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count, islice
from math import prod
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike, NDArray

from hwgen import foreign
from hwgen.engines import arrays as memory
from hwgen.errors import DesignError, InputError, here, suggest, user_folder
from hwgen.ir import Compound, Function, Interval, Parameter, ops, wrap
from hwgen.lang import c_values
from hwgen.lang.aggregates import Array
from hwgen.lang.body import active, check_ordered, current
from hwgen.lang.c_types import declared_type, parameter
from hwgen.lang.scalar import Scalar, ScalarSignal
from hwgen.lang.signal import Signal, Type

_SEARCH_OPTIONS = ("-I", "-iquote", "-isystem")
_Argument = tuple[Type, Any, str]
"""A parameter's type, its value, and what errors call it."""


@dataclass(frozen=True, init=False)
class Out:
    """Marks a parameter that a C function fills. It is left out of the call, and returned.

    Args:
        type: Its type, or a NumPy dtype.

    Example:
        >>> from hwgen import *
        >>> Out(Array(UInt(8), 4))
        Out(Array(UInt(8), 4))
    """

    type: Type

    def __init__(self, type: Type | DTypeLike) -> None:
        object.__setattr__(self, "type", declared_type(type, "Out"))

    def __repr__(self) -> str:
        return f"Out({self.type})"


@dataclass(frozen=True, init=False, repr=False)
class ExternalFunction:
    """A pure C or C++ function that a model can call, on signals or on plain numbers.

    With neither `source` nor `file`, it is a function of the C maths library.

    Args:
        name: The function's name, such as `"isqrt"` or `"ns::add<int>"`.
        params: The type of each parameter, or `Out(T)` for one that the function fills. A NumPy
            dtype, such as `np.int32`, stands for the type that has its values.
        returns: The type of its return value, or None for `void`.
        source: Its code, as text.
        file: The file with its code. A relative path starts at the declaring file.
        flags: Options for the compiler.

    Example:
        >>> from hwgen import *
        >>> code = "int twice(int x) { return 2 * x; }"
        >>> twice = ExternalFunction("twice", [SInt(32)], SInt(32), source=code)
    """

    name: str
    params: tuple[Type | Out, ...]
    returns: Type | None
    _function: Function

    def __init__(
        self,
        name: str,
        params: Iterable[Type | DTypeLike | Out],
        returns: Type | DTypeLike | None = None,
        *,
        source: str | None = None,
        file: str | os.PathLike[str] | None = None,
        flags: Iterable[str] = (),
    ) -> None:
        _check_declaration(name, params, source, file, flags)
        returns = None if returns is None else declared_type(returns, f"the result of {name}")
        result = None if returns is None else _result(returns, name)
        declared, parameters = [], []
        for position, given in enumerate(params, 1):
            what, out = f"parameter {position} of {name}", isinstance(given, Out)
            type = given.type if isinstance(given, Out) else declared_type(given, what)
            declared.append(given if out else type)
            parameters.append(parameter(type, out, what))
        folder = user_folder()
        options = list(_anchored(flags, folder))
        if "include" in (source or "") or "-include" in options:
            options += ["-iquote", str(folder)]
        path = None if file is None else folder / file
        function = Function(name, tuple(parameters), result, source, path, tuple(options), here())
        vars(self).update(name=name, params=tuple(declared), returns=returns, _function=function)
        foreign.declare(function)

    def __repr__(self) -> str:
        return f"ExternalFunction({self.name!r}, {list(self.params)}, {self.returns})"

    def __call__(self, /, *args: Any, **named: Any) -> Any:
        """The return value, then each `Out`: a tuple if there are several."""
        if named:
            raise DesignError(
                f"{self.name} takes no keyword arguments, and was given {', '.join(named)}",
                hint="C parameters are positional: pass them in order",
            )
        run = self._on_numbers if active.get() is None else self._on_signals
        return _together(run(self._labelled(args)))

    def map(
        self, /, *arrays: Any, threads: int | None = None, wide: Literal["ints", "words"] = "ints"
    ) -> Any:
        """Calls the function on each element of whole arrays, in one compiled loop on the CPU.

        It gives an array for the return value and for each `Out`: a tuple if there are several.

        Args:
            arrays: The values of each parameter. An `Array` parameter has its own axes last, and
                the other axes broadcast as in NumPy. A struct takes a record array, a dict of
                arrays or a list of tuples.
            threads: The most cores that it uses. By default it uses all.
            wide: How values of over 64 bits are taken and given: as Python "ints", or, much
                faster, as "words", a last axis of `uint64` with the lowest word first.

        Example:
            >>> from hwgen import *
            >>> ExternalFunction("hypot", [FP64, FP64], FP64).map([3, 0], 4).tolist()
            [5.0, 4.0]
        """
        _check_options(threads, wide)
        words = wide == "words"
        given = [
            (what, *c_values.rows_of(type, value, what, words))
            for type, value, what in self._labelled(arrays)
        ]
        shape = c_values.common_shape([(what, lead) for what, _, lead in given])
        stored = [_empty(type, shape, self.name) for type in self._outputs]
        if rows := prod(shape):
            used = [_spread(values, lead, shape) for _, values, lead in given]
            used += [(values, True) for values in stored]
            layouts = tuple([(values.dtype, varies) for values, varies in used])
            addresses = [values.ctypes.data for values, _ in used]
            foreign.map_rows(self._function, rows, layouts, addresses, threads)
        else:
            foreign.check(self._function)
        results = [c_values.finished(t, values, words) for t, values in zip(self._outputs, stored)]
        return _together([v.view(np.recarray) if v.dtype.names else v for v in results])

    @cached_property
    def _outputs(self) -> list[Type]:
        returned = [self.returns] if self.returns is not None else []
        return returned + [p.type for p in self.params if isinstance(p, Out)]

    def _labelled(self, args: Sequence[Any]) -> list[_Argument]:
        inputs = [p for p in self.params if not isinstance(p, Out)]
        if len(args) != len(inputs):
            outs = "; an Out is returned, not passed" * (len(inputs) < len(self.params))
            raise DesignError(
                f"{self.name} takes {len(inputs)} argument{'s' * (len(inputs) != 1)}, "
                f"and was given {len(args)}",
                hint=f"it takes ({', '.join(map(str, inputs))}){outs}",
            )
        labels = (f"argument {position} of {self.name}" for position in count(1))
        return list(zip(inputs, args, labels))

    def _on_signals(self, args: list[_Argument]) -> list[Signal]:
        signals = [type._coerce(value, what) for type, value, what in args]
        foreign.check(self._function)
        nodes = tuple(s._node for signal in signals for s in c_values.taken_apart([signal]))
        call = current().add(ops.CALL, Interval(0, 0), nodes, self._function)
        fields = count()

        def result(type: Scalar) -> ScalarSignal:
            return type._node(ops.RESULT, call, attr=next(fields))

        return [c_values.put_together(type, 1, result)[0] for type in self._outputs]

    def _on_numbers(self, args: list[_Argument]) -> list[Any]:
        raw = [
            element
            for type, value, what in args
            for values, _ in c_values.columns_of(type, value, what, words=False, single=True)
            for element in values.ravel().tolist()
        ]
        results = iter(foreign.call(self._function, raw))
        stored = [np.empty((), c_values.storage(type)) for type in self._outputs]
        columns = (column for values in stored for column in c_values.columns_in(values))
        for column, p in zip(columns, self._function.outputs):
            wrapped = [wrap(bits, p.width, p.signed) for bits in islice(results, p.elements)]
            column.view(f"{'i' if p.signed else 'u'}{p.bits // 8}").flat[:] = wrapped
        finished = (c_values.finished(t, values, False) for t, values in zip(self._outputs, stored))
        return [c_values.as_python(values) for values in finished]


def _together(results: Sequence[Any]) -> Any:
    return tuple(results) if len(results) > 1 else next(iter(results), None)


def _check_declaration(name: Any, params: Any, source: Any, file: Any, flags: Any) -> None:
    if not isinstance(name, str) or not name.strip():
        raise DesignError(f"{name!r} is not a function's name", hint='such as "ns::add<int>"')
    if not isinstance(params, Iterable):
        raise DesignError(f"the parameters of {name} are a list", hint=f"write [{params}]")
    check_ordered(params, f"the signature of {name}")
    if source is not None and file is not None:
        raise DesignError(f"{name} has both a source and a file", hint="give one of them")
    if not isinstance(source, str | None) or not isinstance(file, str | os.PathLike | None):
        raise DesignError(
            f"the code of {name} is text in source=, or one path in file=",
            hint="to join several files, #include them from source=",
        )
    if isinstance(flags, str) or not isinstance(flags, Iterable):
        raise DesignError(f"the flags of {name} are a list", hint='as in flags=["-O2", "-DN=4"]')
    check_ordered(flags, f"the command line for {name}")


def _anchored(flags: Iterable[str], folder: Path) -> Iterator[str]:
    """The flags, with each relative folder to search starting at the declaring file's."""
    remaining = map(str, flags)
    for flag in remaining:
        option = next((option for option in _SEARCH_OPTIONS if flag.startswith(option)), None)
        if option:
            yield from (option, str(folder / (flag.removeprefix(option) or next(remaining, ""))))
        else:
            yield flag


def _result(type: Type, name: str) -> Parameter | Compound:
    if isinstance(type, Array) or (isinstance(type, Scalar) and type.width > 128):
        raise DesignError(
            f"{name} returns {type}, and C returns only a struct or a scalar of up to 128 bits",
            hint="add Out(T) to its parameters instead, or return a Struct that holds it",
        )
    return parameter(type, False, f"the result of {name}")


def _check_options(threads: Any, wide: Any) -> None:
    if threads is not None and (not isinstance(threads, int | np.integer) or int(threads) < 1):
        raise InputError(f"threads must be an int of at least 1, not {threads!r}", where=here())
    if wide not in (known := ("ints", "words")):
        raise InputError(f"wide cannot be {wide!r}", hint=suggest(wide, known), where=here())


def _empty(type: Type, shape: tuple[int, ...], name: str) -> NDArray[Any]:
    dtype = c_values.storage(type)
    room = memory.empty((prod(shape) * dtype.itemsize,), f"the results of {name}")
    return np.ndarray(shape, dtype, room)


def _spread(
    values: NDArray[Any], lead: tuple[int, ...], shape: tuple[int, ...]
) -> tuple[NDArray[Any], bool]:
    """An aligned, contiguous array, and whether it has a row for each call and not one for all."""
    varies = lead == shape or prod(lead) > 1
    if varies and lead != shape:
        values = np.broadcast_to(values, shape + values.shape[len(lead) :])
    return values if values.flags.c_contiguous and values.flags.aligned else values.copy(), varies
