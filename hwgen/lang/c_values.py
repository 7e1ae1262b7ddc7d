"""Signals and NumPy arrays, to and from the columns that a C function takes and gives.

A column is one scalar field, over all the axes that lead to it. A scalar of over 64 bits adds a
last axis of words. The order is that of `Compound.columns`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hwgen.errors import InputError, here
from hwgen.lang.aggregates import Array, ArraySignal, Struct, split_axes
from hwgen.lang.complex import Complex, joined
from hwgen.lang.floats import FP16, FP32, FP64, Float
from hwgen.lang.integers import Integer, SInt, UInt, join, show
from hwgen.lang.number import as_numbers
from hwgen.lang.records import by_field
from hwgen.lang.scalar import Scalar, ScalarSignal, Unfit
from hwgen.lang.signal import Signal, Type

WORD = UInt(64)
Column = tuple[NDArray[Any], int]
"""Raw values, and how many of their last axes belong to one call."""


def _words(type: Scalar) -> int:
    return -(-type.width // 64) if type.width > 64 else 0


def taken_apart(signals: Sequence[Signal]) -> Iterator[ScalarSignal]:
    """The elements of the columns of some signals of one type."""
    type = signals[0].type
    if isinstance(type, Array):
        yield from taken_apart([item for signal in signals for item in signal])
    elif isinstance(type, Struct):
        for name, _ in type.fields:
            yield from taken_apart([signal[name] for signal in signals])
    else:
        for scalar in (scalar for signal in signals for scalar in signal._scalars()):
            if not (words := _words(scalar.type)):
                yield scalar
                continue
            raw = scalar._as((SInt if scalar.type.signed else UInt)(type.width))
            yield from (WORD.wrap(raw >> 64 * k)._scalars()[0] for k in range(words))


def put_together(type: Type, count: int, element: Callable[[Scalar], ScalarSignal]) -> list[Signal]:
    """The inverse of `taken_apart`. `element(T)` gives the next element, as a signal of T."""
    if isinstance(type, Array):
        items, length = put_together(type.element, count * type.length, element), type.length
        return [ArraySignal(type, items[k * length : (k + 1) * length]) for k in range(count)]
    if isinstance(type, Struct):
        fields = {name: put_together(field, count, element) for name, field in type.fields}
        return [type._signal(dict(zip(fields, row))) for row in zip(*fields.values())]
    assert isinstance(type, Scalar)
    if not (words := _words(type)):
        return [element(type)._legal() for _ in range(count)]
    joined = (join([element(WORD) for _ in range(words)][::-1]) for _ in range(count))
    return [bits._field(type, 0)._legal() for bits in joined]


def columns_of(
    type: Type, given: Any, what: str, words: bool, single: bool, outer: tuple[int, ...] = ()
) -> Iterator[Column]:
    """Checks plain values: one if `single`, else any array of them. It copies only if it must."""
    axes, element = split_axes(type)
    axes = outer + axes
    if isinstance(element, Struct):
        fields = by_field(element, given, what, words)
        for name, field in element.fields:
            yield from columns_of(field, fields[name], f"{what}[{name!r}]", words, single, axes)
        return
    assert isinstance(element, Scalar)
    values, count = _as_array(given, what), _words(element)
    shape = (*axes, count) if words and count else axes
    if values.shape[0 if single else max(values.ndim - len(shape), 0) :] != shape:
        found = f"has the shape {values.shape}" if values.shape else "is not an array"
        hint = f"its last axes must be {shape}" if shape else "f.map(...) takes arrays of values"
        raise InputError(f"{what} is {type}, but the value {found}", hint=hint, where=here())
    try:
        yield _raw(element, values, words), len(axes) + bool(count)
    except Unfit as unfit:
        if words and count and values.dtype.kind == "i" and (values < 0).any():
            raise InputError(
                f"{what} has the dtype {values.dtype}, but words are uint64",
                hint="values.astype(np.uint64) keeps the bits of each int64",
                where=here(),
            ) from None
        raise InputError(
            f"{what} is {type}, which cannot hold {show(unfit.value)}",
            hint="T.wrap(value) keeps the low bits; T.quantize(values) rounds and clamps",
            where=here(),
        ) from None


def rows_of(type: Type, given: Any, what: str, words: bool) -> tuple[NDArray[Any], tuple[int, ...]]:
    """Checked values as one array that C can read, and the shape before the type's own axes.

    It is the given array if that needs no conversion, whatever padding or order its fields have.
    """
    if given.__class__ in (np.ndarray, np.recarray):
        own, unchecked = _in_place(type, given.dtype, words)
        if own is not None and given.shape[(lead := max(given.ndim - len(own), 0)) :] == own:
            if not unchecked:
                list(columns_of(type, given, what, words, single=False))
            return given, given.shape[:lead]
    columns = list(columns_of(type, given, what, words, single=False))
    shape = common_shape([(what, values.shape[: values.ndim - axes]) for values, axes in columns])
    if not isinstance(type._element, Struct):
        return columns[0][0], shape
    records = np.empty(shape, storage(type))
    for field, (values, _) in zip(columns_in(records), columns):
        field.view(values.dtype)[...] = values
    return records, shape


@lru_cache
def _in_place(type: Type, dtype: np.dtype[Any], words: bool) -> tuple[tuple[int, ...] | None, bool]:
    """The last axes with which a dtype is as C stores a type, and whether it needs no more work."""
    element, stored = type._element, storage(type)
    if isinstance(element, Struct):
        if set(dtype.names or ()) != {name for name, _ in element.fields}:
            return None, False
        fields = [(dtype[n].shape, *_in_place(t, dtype[n].base, words)) for n, t in element.fields]
        if any(shape != own for shape, own, _ in fields):
            return None, False
        return stored.shape, all(f for _, _, f in fields) and not isinstance(element, Complex)
    assert isinstance(element, Scalar)
    if _words(element):
        as_is = words
    else:
        as_is = isinstance(element, Integer) or stored.base != element._raw_dtype
    if not as_is or dtype != stored.base:
        return None, False
    return stored.shape, element.width == 8 * dtype.itemsize * max(_words(element), 1)


def common_shape(shapes: Sequence[tuple[str, tuple[int, ...]]]) -> tuple[int, ...]:
    distinct = {shape for _, shape in shapes if shape}
    try:
        return distinct.pop() if len(distinct) == 1 else np.broadcast_shapes(*distinct)
    except ValueError:
        listed = ", ".join(f"{what} has {shape}" for what, shape in dict.fromkeys(shapes) if shape)
        raise InputError(
            f"the shapes do not agree: {listed}", hint="they broadcast as in NumPy", where=here()
        ) from None


def _as_array(given: Any, what: str) -> NDArray[Any]:
    if given.__class__ is np.ndarray:
        return given
    if isinstance(given, Signal):
        raise InputError(
            f"{what} is a signal, where plain values are needed",
            hint="in a body, call the function on each element: array(f(x) for x in xs)",
            where=here(),
        )
    if np.ma.is_masked(given):
        raise InputError(f"{what} has masked values", hint="use values.filled(0)", where=here())
    if isinstance(given, bytes):
        return np.frombuffer(given, np.uint8)
    # As objects, large ints never turn into floats.
    return np.asarray(given, None if hasattr(given, "__array__") else object)


def _raw(type: Scalar, values: NDArray[Any], words: bool) -> NDArray[Any]:
    count = _words(type)
    if count and words:
        raw = WORD._to_raw(values)
        if type.width % 64 and (bad := _top_word(type, raw) != raw[..., -1:]).any():
            raise Unfit(_joined(type, raw)[..., None], bad, "")
        return raw
    if isinstance(type, Float) and (type._dtype is None or values.dtype != type._dtype):
        values = _rounded(type, values)  # as C would round 0.1 for a float
    raw = np.asarray(type._to_raw(values))
    if not count:
        return raw
    return np.asarray((raw[..., None] >> _shifts(count)) & WORD._span.hi).astype(np.uint64)


def _rounded(type: Float, values: NDArray[Any]) -> NDArray[Any]:
    """What is too large becomes infinite, as in C. A type with no infinity cannot hold it."""
    if type in (FP16, FP32, FP64) and values.dtype.kind in "iuf" and values.itemsize <= 8:
        with np.errstate(all="ignore"):
            return np.asarray(values, type._dtype)
    numbers = as_numbers(values).reshape(-1)
    bits = type._encode_all(numbers)[0]
    largest, second = (Fraction(type._decode(type.max_bits - step)) for step in (0, 1))
    halfway = largest + (largest - second) / 2
    over = (bits & type._sign - 1) == type.max_bits
    sizes = np.abs(np.array(numbers[over].tolist(), object))
    over[over] = sizes >= halfway if type.infinity else sizes > halfway  # a tie goes to even
    if over.any() and not type.infinity:
        raise Unfit(numbers, over, "")
    bits[over] += 1
    return np.asarray(type._from_raw(bits)).reshape(values.shape)


def _shifts(words: int) -> NDArray[Any]:
    return np.array(range(0, 64 * words, 64), object)


def _top_word(type: Scalar, raw: NDArray[Any]) -> NDArray[Any]:
    """With zeros past the type's width, or copies of its sign."""
    spare, top = -type.width % 64, raw[..., -1:].view(np.int64 if type.signed else np.uint64)
    return np.asarray(top << spare >> spare).view(np.uint64)


def _joined(type: Scalar, raw: NDArray[Any]) -> NDArray[Any]:
    """Python ints, from words."""
    parts = raw.astype(object)
    parts[..., -1:] = raw[..., -1:].view(np.int64 if type.signed else np.uint64)
    return np.asarray((parts << _shifts(raw.shape[-1])).sum(-1, keepdims=True)[..., 0])


@lru_cache
def storage(type: Type) -> np.dtype[Any]:
    """The dtype that holds a result as C gives it."""
    axes, element = split_axes(type)
    if isinstance(element, Struct):
        dtype = np.dtype([(name, storage(field)) for name, field in element.fields])
        return np.dtype((dtype, axes))
    assert isinstance(element, Scalar)
    if words := _words(element):
        return np.dtype((np.uint64, (*axes, words)))
    own = element._dtype if isinstance(element, Float) else None
    return np.dtype((element._raw_dtype if own is None else own, axes))


def columns_in(stored: NDArray[Any]) -> Iterator[NDArray[Any]]:
    """Views of an array of `storage`."""
    if stored.dtype.names is None:
        yield stored
    for name in stored.dtype.names or ():
        yield from columns_in(stored[name])


def finished(type: Type, stored: NDArray[Any], words: bool) -> NDArray[Any]:
    """An array of `storage`, as a model would give the same values. It may change `stored`."""
    element = type._element
    if _in_place(type, stored.dtype, words)[1]:
        return stored
    if isinstance(element, Struct):
        fields = {name: finished(field, stored[name], words) for name, field in element.fields}
        if isinstance(element, Complex) and element._dtype:
            return joined(fields["re"], fields["im"], element._dtype)
        dtype = np.dtype([(name, f.dtype, f.shape[stored.ndim :]) for name, f in fields.items()])
        if dtype != stored.dtype:
            stored = np.empty(stored.shape, dtype)
            for name, values in fields.items():
                stored[name] = values
        return stored
    assert isinstance(element, Scalar)
    if _words(element):
        if element.width % 64:
            stored[..., -1:] = _top_word(element, stored)
        if words:
            return stored
        stored = _joined(element, stored)
    if element._members() is not None:
        seen = np.unique(stored).tolist()
        strays = [raw for raw in seen if element._constant(raw)._legal()._range.lo != raw]
        stored[np.isin(stored, np.array(strays, stored.dtype))] = element._default
    return np.asarray(element._from_raw(stored))


def as_python(values: NDArray[Any]) -> Any:
    """Numbers, in lists and dicts."""
    if values.dtype.names is None:
        return values.tolist()
    if values.ndim:
        return [as_python(values[k, ...]) for k in range(len(values))]
    return {name: as_python(values[name]) for name in values.dtype.names}
