"""Users' arrays to and from the rows of bytes that engines take."""

from __future__ import annotations

import math
from collections.abc import Mapping, Set
from functools import lru_cache, reduce
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hwgen.errors import InputError, here
from hwgen.ir import Field, span, wrap
from hwgen.lang.aggregates import Array, Struct, split_axes
from hwgen.lang.complex import Complex, joined
from hwgen.lang.floats import Float
from hwgen.lang.integers import Integer, UInt, show, whole_numbers
from hwgen.lang.records import by_field
from hwgen.lang.scalar import Scalar, Unfit
from hwgen.lang.signal import Type
from hwgen.running import wide

Bytes = NDArray[np.uint8]

_MACHINE_DTYPES = {
    (8 * size, kind == "i"): np.dtype(f"{kind}{size}") for kind in "ui" for size in (1, 2, 4, 8)
}


def to_bytes(type: Type, given: Any, what: str, raw: bool = False, words: bool = False) -> Bytes:
    """The array's leading axes, then the bytes of a row. It shares the array's memory if it can.

    `what` names the values in errors. With `raw`, each scalar is given as its unsigned bits. With
    `words`, one of over 64 bits is given as a last axis of 64-bit words, the lowest first.
    """
    is_int = given.__class__ is int and not raw  # as in a step
    if is_int and isinstance(type, Integer) and type._span.lo <= given <= type._span.hi:
        return np.frombuffer(given.to_bytes(_size(type), "little", signed=type.signed), np.uint8)
    dtype = _machine_dtype(type, raw)
    if (
        dtype is not None
        and given.__class__ in (np.ndarray, np.recarray)
        and given.dtype == dtype
        and given.flags.c_contiguous
    ):
        return np.asarray(given)[..., None].view(np.uint8)
    axes, element = split_axes(type)
    if isinstance(element, Struct):
        data = _struct_bytes(element, axes, given, what, raw, words)
    else:
        assert isinstance(element, Scalar)
        data = _scalar_bytes(element, as_array(given, what), what, raw, words)
        data = _with_axes(data, axes, what, type)
    lead = data.shape[: -len(axes) - 1]
    return np.ascontiguousarray(data).reshape(*lead, math.prod(axes) * data.shape[-1])


def _with_axes(data: Bytes, axes: tuple[int, ...], what: str, type: Type) -> Bytes:
    """With an array's own axes just before the bytes. One value fills the array."""
    shape = data.shape[:-1]
    if not shape:
        return np.broadcast_to(data, (*axes, data.shape[-1]))
    if shape[max(len(shape) - len(axes), 0) :] != axes:
        raise InputError(
            f"{what} is {type}, so its last axes must be {axes}, but the shape is {shape}",
            hint="the axes are time, then any lanes, then the port's own",
            where=here(),
        )
    return data


def from_bytes(type: Type, data: Bytes, raw: bool = False, words: bool = False) -> NDArray[Any]:
    """The inverse of `to_bytes`."""
    if (dtype := _machine_dtype(type, raw)) is not None:
        whole = data.view(dtype)[..., 0]
        return whole.view(np.recarray) if dtype.names else whole
    axes, element = split_axes(type)
    data = data.reshape(*data.shape[:-1], *axes, _size(element))
    if isinstance(element, Struct):
        fields, start = {}, 0
        for name, field in element.fields:
            part = data[..., start : start + _size(field)].copy()
            fields[name] = from_bytes(field, part, raw, words)
            start += _size(field)
        if isinstance(element, Complex) and element._dtype and not raw:
            return joined(fields["re"], fields["im"], element._dtype)
        lead = data.ndim - 1
        records = np.empty(
            data.shape[:-1], [(n, f.dtype, f.shape[lead:]) for n, f in fields.items()]
        )
        for name, values in fields.items():
            records[name] = values
        return records.view(np.recarray)
    assert isinstance(element, Scalar)
    if element.width > 64:
        if raw and element.signed:
            data = wide.extended(data, Field(element.width))
        if words:
            return data.view(np.uint64)
        values = wide.to_ints(data, element.signed and not raw)
        return values if raw else element._from_raw(values)
    values = data.view(element._raw_dtype)[..., 0]
    if not raw:
        return element._from_raw(values)
    bits = UInt(element.width)
    return (
        np.asarray(values.astype(bits._raw_dtype) & bits._span.hi, bits._raw_dtype)
        if element.signed
        else values
    )


@lru_cache
def _machine_dtype(type: Type, raw: bool) -> np.dtype[Any] | None:
    """The dtype whose values are just the type's, so that a short run spends no time converting."""
    if isinstance(type, Float) and not raw and type.width == 8 * Field(type.width).size:
        return type._dtype
    if isinstance(type, Struct) and not isinstance(type, Complex) and type.fields:
        members = []
        for name, field in type.fields:
            axes, element = split_axes(field)
            if not all(axes) or (dtype := _machine_dtype(element, raw)) is None:
                return None
            members.append((name, dtype, axes))
        return np.dtype(members)
    if not isinstance(type, Integer) or (raw and type.signed):
        return None
    return _MACHINE_DTYPES.get((type.width, type.signed))


def stored_dtype(type: Type, raw: bool = False) -> np.dtype[Any]:
    """One value of a port in a buffer: a model's dtype if that has a fixed size, else integers."""
    axes, element = split_axes(type)
    dtype: np.dtype[Any]
    if isinstance(element, Struct):
        dtype = np.dtype([(name, stored_dtype(field, raw)) for name, field in element.fields])
    else:
        assert isinstance(element, Scalar)
        none = from_bytes(element, np.zeros((0, _size(element)), np.uint8), raw, words=True)
        axes = (*axes, *none.shape[1:])
        dtype = none.dtype
        if dtype.kind == "O" or (isinstance(element, Float) and dtype.itemsize > _size(element)):
            dtype = element._raw_dtype
    return np.dtype((dtype, axes)) if axes else dtype


def idle_bytes(type: Type) -> Bytes:
    """The row of an input that was not given: zeros, or the first member of an enum without 0."""
    row = bytearray()
    for leaf in type._leaves():
        row += leaf.type._default.to_bytes(_size(leaf.type), "little", signed=leaf.type.signed)
    return np.frombuffer(row, np.uint8)


def with_valid_enums(type: Type, data: Bytes) -> Bytes:
    """The rows, with an enum's default member wherever it is 0 and has no such member."""
    for start, default in _enums_without_zero(type):
        field = data[..., start : start + len(default)]
        if (empty := ~field.any(axis=-1)).any():
            data = data.copy()
            data[empty, start : start + len(default)] = default
    return data


@lru_cache
def _enums_without_zero(type: Type) -> list[tuple[int, Bytes]]:
    """Where each of them starts in a row, and the bytes of its default member."""
    leaves = [leaf.type for leaf in type._leaves()]
    starts = accumulate(map(_size, leaves), initial=0)
    return [(start, idle_bytes(leaf)) for start, leaf in zip(starts, leaves) if leaf._default]


def as_array(given: Any, what: str) -> NDArray[Any]:
    """As `np.asarray`, but large ints never turn into floats, nor a mapping into its keys."""
    try:
        values = np.asarray(memoryview(given) if isinstance(given, bytes) else given)
    except ValueError:
        raise InputError(
            f"{what} is ragged", hint="give every row the same length", where=here()
        ) from None
    if given.__class__ is not np.ndarray:
        _check_containers(given, values.ndim, what)
    if values.dtype.kind == "f" and isinstance(given, list | tuple):
        return np.asarray(given, object)
    return values


def _check_containers(given: Any, axes: int, what: str) -> None:
    """Refuses those whose items NumPy would misread."""
    level = [given]
    for depth in range(max(axes, 1)):
        if depth:
            level = [item for row in level if isinstance(row, list | tuple) for item in row]
        for kind in set(map(type, level)):
            if issubclass(kind, Mapping | Set):
                raise InputError(
                    f"{what} needs its values in order, but a {kind.__name__} was given",
                    hint="give a list or an array, such as list(d.values()) for a dict d",
                    where=here(),
                )
            if issubclass(kind, np.ndarray) and any(map(np.ma.is_masked, level)):
                raise InputError(
                    f"{what} has masked values", hint="fill them: values.filled(0)", where=here()
                )


@lru_cache
def _size(type: Type) -> int:
    return sum(Field(leaf.type.width).size for leaf in type._leaves())


def _scalar_bytes(type: Scalar, values: NDArray[Any], what: str, raw: bool, words: bool) -> Bytes:
    field = Field(type.width, type.signed)
    try:
        if type.width > 64 and words and values.ndim:
            return _word_bytes(type, values, what, raw)
        if type.width > 64 and (raw or isinstance(type, Integer)):
            data = wide.from_ints(values, Field(type.width) if raw else field)
            if data is not None:
                return wide.extended(data, field) if raw and type.signed else data
        stored = _from_pattern(type, values) if raw else type._to_raw(values)
    except Unfit as unfit:
        place = f"[{', '.join(map(str, unfit.index))}]" if unfit.index else ""
        error = InputError(
            f"{what}{place} is {show(unfit.value)}, which {'the bits of ' * raw}{type} cannot hold",
            hint=unfit.hint,
            where=here(),
        )
        raise error from unfit
    if stored.dtype == object:
        data = wide.from_ints(stored, field)
        assert data is not None
        return data
    return np.ascontiguousarray(stored).view(np.uint8).reshape(*stored.shape, field.size)


def _word_bytes(type: Scalar, values: NDArray[Any], what: str, raw: bool) -> Bytes:
    field = Field(type.width, type.signed and not raw)
    if values.shape[-1] != field.size // 8:
        raise InputError(
            f"{what} is {type}, so its last axis must have {field.size // 8} words, "
            f"but the shape is {values.shape}",
            hint='with wide="words", give uint64 words, the lowest first',
            where=here(),
        )
    data = to_bytes(UInt(64), values, what).reshape(*values.shape[:-1], field.size)
    if field.width % 64 and not (fitting := wide.fits(data, field)).all():
        above = "repeat its sign" if field.signed else "are zero"
        raise Unfit(wide.to_ints(data, field.signed), ~fitting, f"the bits past its width {above}")
    if not raw and type._members():
        type._to_raw(wide.to_ints(data, type.signed))
    return wide.extended(data, Field(type.width, True)) if raw and type.signed else data


def _from_pattern(type: Scalar, values: NDArray[Any]) -> NDArray[Any]:
    bits = whole_numbers(values, span(type.width, False), UInt(type.width)._raw_dtype)
    if not type.signed:
        return bits
    if bits.dtype == object:
        return np.asarray(np.vectorize(wrap, otypes=[object])(bits, type.width, True))
    spare = 8 * bits.itemsize - type.width
    return np.asarray(bits.view(type._raw_dtype) << spare >> spare)


def _struct_bytes(
    type: Struct, axes: tuple[int, ...], given: Any, what: str, raw: bool, words: bool
) -> Bytes:
    """For an array of structs, each field has the array's axes."""
    fields, parts = by_field(type, given, what, words), {}
    for name, field in type.fields:
        label, column = f"{what}[{name!r}]", reduce(Array, reversed(axes), field)
        data = to_bytes(field, fields[name], label, raw, words)
        parts[label] = _with_axes(data, axes, label, column)
    own = len(axes) + 1
    lead = common_shape({label: part.shape[:-own] for label, part in parts.items()})
    spread = [
        np.broadcast_to(aligned(part, len(lead), own), lead + part.shape[-own:])
        for part in parts.values()
    ]
    return np.concatenate([np.empty((*lead, *axes, 0), np.uint8), *spread], axis=-1)


def aligned(data: Bytes, axes: int, own: int = 1) -> Bytes:
    """With that many axes before its `own` last ones. Those that are added come last."""
    return data.reshape(*data.shape[:-own], *[1] * (axes + own - data.ndim), *data.shape[-own:])


def common_shape(shapes: Mapping[str, tuple[int, ...]]) -> tuple[int, ...]:
    """The shape that these broadcast to, when they align from axis 0."""
    distinct = set(shapes.values()) - {()}
    if len(distinct) <= 1:
        return distinct.pop() if distinct else ()
    axes = max(map(len, shapes.values()), default=0)
    try:
        return np.broadcast_shapes(*((*s, *[1] * (axes - len(s))) for s in shapes.values()))
    except ValueError:
        listed = ", ".join(f"{name} has {shape}" for name, shape in shapes.items() if shape)
        raise InputError(
            f"the shapes do not agree: {listed}",
            hint="axis 0 is time and further axes are lanes; each has one length, or 1",
            where=here(),
        ) from None


def plain(values: Any) -> Any:
    """An array as lists, dicts and Python numbers."""
    if not isinstance(values, np.ndarray | np.void):
        return values
    if values.dtype.names is None:
        return values.tolist()
    if values.shape:
        return [plain(item) for item in np.asarray(values)]
    return {name: plain(np.asarray(values[name])) for name in values.dtype.names}
