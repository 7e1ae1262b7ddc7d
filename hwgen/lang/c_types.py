"""The types in the declaration of a C function, and the NumPy dtypes that stand for types."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import reduce
from math import prod
from typing import Any

import numpy as np

from hwgen.errors import DesignError
from hwgen.ir import Compound, Parameter
from hwgen.lang.aggregates import Array, Struct, split_axes
from hwgen.lang.complex import Complex
from hwgen.lang.floats import BF16, FP8_E4M3, FP8_E5M2, FP16, FP32, FP64, Float
from hwgen.lang.integers import Bit, SInt, UInt
from hwgen.lang.scalar import Scalar
from hwgen.lang.signal import Type, check_type

_NATIVE: dict[Type, str] = {FP16: "_Float16", BF16: "__bf16"}
_BY_NAME: dict[str, Type] = {
    "bool": Bit,
    **{f"int{width}": SInt(width) for width in (2, 4, 8, 16, 32, 64)},
    **{f"uint{width}": UInt(width) for width in (2, 4, 8, 16, 32, 64)},
    "float16": FP16,
    "float32": FP32,
    "float64": FP64,
    "complex64": Complex(FP32),
    "complex128": Complex(FP64),
    "bfloat16": BF16,
    "float8_e5m2": FP8_E5M2,
    "float8_e4m3fn": FP8_E4M3,
    "float8_e4m3": Float(4, 3),
    "float8_e3m4": Float(3, 4),
}


def declared_type(given: Any, what: str) -> Type:
    """A type, or the one that a dtype stands for."""
    if isinstance(given, type) and issubclass(given, np.generic):
        with suppress(TypeError):  # such as np.integer, which has no size
            given = np.dtype(given)
    if not isinstance(given, np.dtype):
        return check_type(given, what)
    if given.subdtype:
        return reduce(Array, reversed(given.shape), declared_type(given.base, what))
    if given.names is not None:
        return Struct(**{name: declared_type(given[name], what) for name in given.names})
    if given.name not in _BY_NAME:
        raise DesignError(
            f"{what} has the dtype {given}, which stands for no type",
            hint=f"use records or arrays of these: {', '.join(_BY_NAME)}",
        )
    return _BY_NAME[given.name]


def parameter(type: Type, out: bool, what: str) -> Parameter | Compound:
    value = _compound(type, what)
    if value.scalar is None or value.words or value.native:
        return replace(value, out=out)
    length = prod(value.shape) if value.shape else None
    return value.scalar._replace(
        length=length, out=out, shape=value.shape if value.shape[1:] else ()
    )


def _compound(type: Type, what: str) -> Compound:
    shape, element = split_axes(type)
    if isinstance(element, Scalar) and all(shape):
        unfit = (
            element._default if element._members() is not None else 1 if element == Bit else None
        )
        scalar = Parameter(element.width, element.signed, element in (FP32, FP64), unfit=unfit)
        return Compound(scalar, (), shape, native=_NATIVE.get(element))
    if not isinstance(element, Struct) or not element.fields or not all(shape):
        raise DesignError(
            f"{what} is {type}, which has no standard C type",
            hint="pass scalars, and arrays and structs that are not empty",
        )
    for name, _ in element.fields:
        if not (name.isascii() and name.isidentifier()):
            raise DesignError(
                f"{what} has a field {name!r}, which is not a name in C",
                hint="give each field the name that it has in the C struct",
            )
    fields = ((name, _compound(t, f"the field {name} of {what}")) for name, t in element.fields)
    return Compound(None, tuple(fields), shape)
