"""Plain values of a struct, in each form that users give them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from hwgen.errors import InputError, here
from hwgen.lang.aggregates import Array, Struct
from hwgen.lang.complex import Complex, split
from hwgen.lang.integers import UInt
from hwgen.lang.signal import Type


def by_field(type: Struct, given: Any, what: str, words: bool) -> Mapping[str, Any]:
    """From a record array, a mapping of arrays, or lists or tuples of rows."""
    names = [name for name, _ in type.fields]
    if isinstance(type, Complex) and (parts := split(given)):
        return parts
    if isinstance(given, tuple) and hasattr(given, "_asdict"):
        given = given._asdict()
    if isinstance(given, tuple) and _is_one_value(type, given, words):
        return dict(zip(names, given))
    if isinstance(given, list | tuple):
        rows = [by_field(type, item, what, words) for item in given]
        return {name: [row[name] for row in rows] for name in names}
    if isinstance(given, int) and given == 0:
        return dict.fromkeys(names, 0)
    found: Any = (
        given if isinstance(given, Mapping) else getattr(getattr(given, "dtype", 0), "names", 0)
    )
    if set(found or ()) != set(names):
        raise InputError(
            f"{what} is {type}, so it needs exactly the fields {', '.join(names)}",
            hint="give a record array, a dict with an array for each field, or a list of tuples",
            where=here(),
        )
    return {name: given[name] for name in names}


def _is_one_value(type: Type, given: Any, words: bool) -> bool:
    """Whether it is shaped like a single value of the type, and not like several rows."""
    listed = isinstance(given, list | tuple) or np.ndim(given) > 0
    if isinstance(type, Array):
        return not listed or (
            len(given) == type.length and all(_is_one_value(type.element, g, words) for g in given)
        )
    if isinstance(type, Complex) and not isinstance(given, Mapping):
        return not listed
    if isinstance(type, Struct):
        if isinstance(given, Mapping):
            return set(given) == {name for name, _ in type.fields}
        if not isinstance(given, tuple):
            return not listed
        return len(given) == len(type.fields) and all(
            _is_one_value(field, item, words) for (_, field), item in zip(type.fields, given)
        )
    if listed and words and type.width > 64:
        return _is_one_value(Array(UInt(64), -(-type.width // 64)), given, words)
    return not listed and not isinstance(given, Mapping | np.void)
