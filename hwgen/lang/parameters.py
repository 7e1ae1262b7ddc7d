"""Parameters as plain values: frozen, and compared by type and bits."""

from __future__ import annotations

import dataclasses
import pickle
import reprlib
from collections.abc import Iterator, Mapping
from typing import Any, NoReturn

import numpy as np

from hwgen.errors import DesignError
from hwgen.lang.design import Design
from hwgen.lang.modules import held, parameters_of, rules_of
from hwgen.lang.signal import Signal
from hwgen.lang.snapshots import Snapshot, is_constant


class FrozenDict(dict[Any, Any]):
    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("a design's parameters cannot change")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenDict, (dict(self),)


def freeze(value: Any, what: str) -> Any:
    """Lists, dicts, sets and arrays as copies that cannot change. Other objects stay as is."""
    if isinstance(value, Signal):
        raise DesignError(
            f"{what} is fixed at design time, so it cannot be a signal",
            hint="make it an Input, and pass it as instance(design, port=signal)",
        )
    if type(value) in (list, tuple):
        return tuple(freeze(item, what) for item in value)
    if isinstance(value, np.ndarray):
        value = value.copy()
        value.flags.writeable = False
    elif isinstance(value, Mapping):
        return FrozenDict({key: freeze(item, what) for key, item in value.items()})
    elif isinstance(value, set):
        return frozenset(value)
    elif isinstance(value, Iterator):
        raise DesignError(
            f"{what} is an iterator, which gives its items only once", hint="pass list(items)"
        )
    return value


def _fields(value: Any) -> list[Any] | None:
    """The values in a frozen dataclass."""
    kind = type(value)
    if not dataclasses.is_dataclass(kind) or hasattr(kind, "_hwgen"):
        return None
    if "__dataclass_params__" not in vars(kind) or not vars(kind)["__dataclass_params__"].frozen:
        return None
    return [getattr(value, field.name) for field in dataclasses.fields(value)]


def can_change(value: Any) -> bool:
    """Whether a value that `freeze` gave still holds something mutable."""
    if type(value) in (int, float) or is_constant(value):
        return False
    if isinstance(value, tuple | frozenset):
        return any(map(can_change, value))
    if isinstance(value, FrozenDict):
        return any(map(can_change, value.items()))
    if isinstance(value, np.ndarray):
        if value.flags.writeable or value.base is not None:
            return True
        return value.dtype.hasobject and any(map(can_change, value.flat))
    fields = _fields(value)
    return fields is None or any(map(can_change, fields))


def snapshot(value: Any, what: str) -> Snapshot:
    try:
        return Snapshot(value)
    except (pickle.PicklingError, RecursionError, TypeError) as error:
        raise DesignError(
            f"{what} can change, and it cannot be copied: {error}",
            hint="use numbers, strings, types, lists, NumPy arrays or a frozen dataclass",
        ) from None


def identity(value: Any) -> Any:
    """Equal for two frozen values only if they have the same types and bits."""
    kind = type(value)
    if isinstance(value, np.ndarray | np.generic):
        bits = identity(tuple(value.flat)) if value.dtype == object else value.tobytes()
        return kind, value.dtype, value.shape, bits
    if isinstance(value, float | complex):
        return kind, np.array(value).tobytes()
    if isinstance(value, tuple):
        return kind, *map(identity, value)
    if isinstance(value, frozenset):
        return kind, frozenset(map(identity, value))
    if isinstance(value, Mapping):
        return kind, identity(tuple(value.items()))
    if kind is not int and (fields := _fields(value)) is not None:
        return kind, *map(identity, fields)
    return kind, value


class _Summary(reprlib.Repr):
    """Short texts that are the same on every run: no addresses and no paths."""

    def __init__(self) -> None:
        super().__init__()
        self.maxtuple, self.maxstring = 16, 80

    def repr_ndarray(self, value: Any, level: int) -> str:
        return f"{value.dtype} array of shape {value.shape}"

    def repr_FrozenDict(self, value: Any, level: int) -> str:
        return self.repr_dict(value, level)

    def repr_int(self, x: int, level: int) -> str:
        return super().repr_int(x, level) if x.bit_length() < 4096 else f"{x.bit_length()} bits"

    def repr_instance(self, x: Any, level: int) -> str:
        if hasattr(x, "__fspath__"):
            return repr(x.name)
        is_design = vars(type(x)).get("__repr__") is describe
        text = self.design(x, level - 1) if is_design else repr(x)
        if " at 0x" in text:
            return str(getattr(x, "__name__", type(x).__name__))
        return text if len(text) <= 80 else f"{text[:38]}...{text[-39:]}"

    def design(self, design: Design, level: int) -> str:
        given = parameters_of(design).items()
        shown = ", ".join(f"{k}={self.repr1(v, level)}" for k, v in given) if level > 0 else "..."
        text = f"{type(design).__name__}({shown})"
        if rules := rules_of(design):
            text = f"rewritten({', '.join([text, *map(repr, rules)])})"
        return f"use({text}, {held(design)!r})" if held(design) else text


def describe(design: Design) -> str:
    """A design's `repr`. Designs that lie deep within its parameters are only named."""
    return _summary.design(design, _summary.maxlevel)


_summary = _Summary()
summary = _summary.repr
