"""Arrays and structs. They exist only in the language: the netlist holds their scalars."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import zip_longest
from math import prod
from typing import Any, Never, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hwgen.errors import DesignError, suggest
from hwgen.ir import Interval, ops
from hwgen.ir.netlist import MAX_OPERATIONS
from hwgen.lang.body import active, check_operations, check_ordered, check_slice, count_of, is_int
from hwgen.lang.integers import Bit, IntSignal, UInt, integer, pack
from hwgen.lang.picking import choose, search
from hwgen.lang.refusals import Axes
from hwgen.lang.rounding import Rounding
from hwgen.lang.scalar import ScalarSignal, Target
from hwgen.lang.signal import Leaf, Operator, Signal, Type, as_signal, check_type, lifts, unify


@dataclass(frozen=True, repr=False)
class Array(Type):
    """A fixed number of elements of one type. Element 0 has the lowest bits.

    Args:
        element: The type of each element. It may be another array.
        length: The number of elements.

    Example:
        >>> from hwgen import *
        >>> Array(SInt(8), 4).width
        32
    """

    element: Type
    length: int

    def __post_init__(self) -> None:
        check_type(self.element, "Array")
        object.__setattr__(self, "length", count_of(self.length, "an array's length"))
        check_operations(self._count)

    def __repr__(self) -> str:
        return f"Array({self.element}, {self.length})"

    @property
    def width(self) -> int:
        return self.element.width * self.length

    @cached_property
    def _count(self) -> int:
        return max(self.element._count * self.length, 1)

    @property
    def _element(self) -> Type:
        return self.element._element

    def const(self, value: Any) -> Signal:
        return self._map(value, "this constant", lambda item, _: self.element.const(item))

    def quantize(self, values: ArrayLike) -> NDArray[Any]:
        return self.element.quantize(values)

    def _coerce(self, value: Any, what: str) -> Signal:
        return self._map(value, what, lambda item, i: self.element._coerce(item, f"{what}[{i}]"))

    def _resize(self, value: Any, clamp: bool, rounding: Rounding) -> Any:
        items = [self.element._resize(item, clamp, rounding) for item in self._items(value, "this")]
        plain = active.get() is None and not isinstance(value, Signal)
        return items if plain else ArraySignal(self, items)

    def _map(self, value: Any, what: str, convert: Callable[[Any, int], Signal]) -> Signal:
        items = self._items(value, what)
        return ArraySignal(self, [convert(item, i) for i, item in enumerate(items)])

    def _items(self, value: Any, what: str) -> list[Any]:
        if not is_array(value) or len(value) != self.length:
            found = f"has {len(value)} elements" if is_array(value) else "is not an array"
            raise DesignError(
                f"{what} is {self}, but the value {found}",
                hint=f"give a list of {self.length} values",
            )
        return list(value)

    @cached_property
    def _all_leaves(self) -> Sequence[Leaf]:
        step, inner = self.element.width, self.element._leaves()
        return [
            Leaf(type, lsb + i * step, f"_{i}{path}")
            for i in range(self.length)
            for type, lsb, path in inner
        ]

    def _leaves(self) -> Sequence[Leaf]:
        return self._all_leaves

    def _subscripts(self) -> Sequence[str]:
        inner = self.element._subscripts()
        return [f"[{i}]{rest}" for i in range(self.length) for rest in inner]

    def _assemble(self, leaves: Iterator[ScalarSignal]) -> Signal:
        return ArraySignal(self, [self.element._assemble(leaves) for _ in range(self.length)])


@dataclass(frozen=True, init=False, repr=False)
class Struct(Type):
    """Named fields. The first has the highest bits.

    Call the type with its fields to make a value, and read a field as `s["name"]`.

    Args:
        fields: The type of each field, by name.

    Example:
        >>> from hwgen import *
        >>> Point = Struct(x=UInt(8), y=UInt(8))
        >>> Point(x=1, y=2)["y"].type
        UInt(8)
    """

    fields: tuple[tuple[str, Type], ...]

    def __init__(self, /, **fields: Type) -> None:
        checked = ((name, check_type(type, f"the field {name}")) for name, type in fields.items())
        object.__setattr__(self, "fields", tuple(checked))
        check_operations(self._count)

    def __repr__(self) -> str:
        return f"Struct({', '.join(f'{name}={type}' for name, type in self.fields)})"

    def __call__(self, /, *unnamed: Never, **values: Any) -> Signal:
        if unnamed:
            example = ", ".join(f"{name}=..." for name, _ in self.fields)
            raise DesignError("a struct takes its fields by name", hint=f"pass {example}")
        return self._coerce(values, "struct")

    @property
    def width(self) -> int:
        return sum(type.width for _, type in self.fields)

    @cached_property
    def _count(self) -> int:
        return max(sum(type._count for _, type in self.fields), 1)

    def const(self, value: Any) -> Signal:
        given = self._by_name(value, "this constant")
        return self._signal({name: type.const(given[name]) for name, type in self.fields})

    def _coerce(self, value: Any, what: str) -> Signal:
        given = self._by_name(value, what)
        fields = {name: t._coerce(given[name], f"{what}[{name!r}]") for name, t in self.fields}
        return self._signal(fields)

    def _signal(self, fields: Mapping[str, Signal]) -> Signal:
        return StructSignal(self, fields)

    def _by_name(self, value: Any, what: str) -> Mapping[str, Any]:
        names = [name for name, _ in self.fields]
        given = value._fields if isinstance(value, StructSignal) else value
        if not isinstance(given, Mapping):
            raise DesignError(
                f"{what} is {self}, but the value is {value!r}",
                hint=f"call the type with its fields: {', '.join(names)}",
            )
        for name in given:
            if name not in names:
                raise DesignError(f"{self} has no field {name!r}", hint=suggest(name, names))
        for name in names:
            if name not in given:
                raise DesignError(f"{what} lacks the field {name!r}", hint=f"pass {name}=...")
        return given

    def _leaves(self) -> Sequence[Leaf]:
        leaves, low = [], self.width
        for name, field in self.fields:
            low -= field.width
            leaves += [Leaf(t, low + lsb, f"_{name}{path}") for t, lsb, path in field._leaves()]
        return leaves

    def _subscripts(self) -> Sequence[str]:
        return [f"[{name!r}]{rest}" for name, type in self.fields for rest in type._subscripts()]

    def _assemble(self, leaves: Iterator[ScalarSignal]) -> Signal:
        return self._signal({name: type._assemble(leaves) for name, type in self.fields})


class ArraySignal(Signal):
    __slots__ = ("_items", "type")
    _rank = 10
    _pack = pack

    type: Array

    def __init__(self, type: Array, items: Sequence[Signal]) -> None:
        self.type = type
        self._items = items

    def __len__(self) -> int:
        return len(self._items)

    def __iter__(self) -> Iterator[Signal]:
        return iter(self._items)

    @property
    def shape(self) -> tuple[int, ...]:
        return split_axes(self.type)[0]

    def __array__(self, dtype: Any = None, copy: Any = None) -> NDArray[np.object_]:
        items = self._items
        for _ in self.shape[1:]:
            items = [item for row in items for item in row]
        return np.fromiter(items, object, len(items)).reshape(self.shape)

    def __getitem__(self, key: Any) -> Signal:
        if isinstance(key, tuple) and key:
            first, rest = self[key[0]], key[1:]
            if rest and isinstance(key[0], slice):
                return array(row[rest] for row in first)
            return first[rest if len(rest) > 1 else rest[0]] if rest else first
        if isinstance(key, slice):
            items = self._items[check_slice(key)]
            return ArraySignal(Array(self.type.element, len(items)), items)
        if isinstance(key, Signal):
            return self._select(integer(key))
        if not is_int(key) or not -len(self) <= int(key) < len(self):
            raise DesignError(
                f"{self.type} has no element {key!r}", hint=f"indices go from 0 to {len(self) - 1}"
            )
        return self._items[int(key)]

    def _select(self, index: IntSignal) -> Signal:
        if not self._items:
            return default(self.type.element)
        result = choose(ops.SELECT, index, self._items)
        if not Interval(0, len(self) - 1).holds(index._range):
            result = or_default(result)
        for scalar, column in zip(result._scalars(), zip(*(i._scalars() for i in self._items))):
            if all(item._target for item in column):
                scalar._target = _AnyElement([i._target for i in column if i._target], index)
        return result

    @property
    def T(self) -> Signal:
        return as_signal(np.asarray(self).T)

    def transpose(self, *axes: Any) -> Signal:
        try:
            return as_signal(np.asarray(self).transpose(*axes))
        except (TypeError, ValueError):
            raise DesignError(
                f"{self.type} cannot put its axes in the order {', '.join(map(str, axes))}",
                hint=f"give each axis from 0 to {len(self.shape) - 1} once",
            ) from None

    def flatten(self) -> Signal:
        return self.reshape(-1)

    def reshape(self, *shape: Any) -> Signal:
        try:
            return as_signal(np.asarray(self).reshape(*shape))
        except (TypeError, ValueError):
            raise DesignError(
                f"{self.type} cannot take the shape {', '.join(map(str, shape))}",
                hint=f"give ints whose product is {prod(self.shape)}; one may be -1",
            ) from None

    def sum(self, axis: int | None = None, out: None = None, keepdims: bool = False) -> Signal:
        try:
            return as_signal(np.sum(np.asarray(self), axis, keepdims=keepdims))
        except np.exceptions.AxisError:
            raise DesignError(
                f"{self.type} has no axis {axis}", hint=f"axes go from 0 to {len(self.shape) - 1}"
            ) from None

    def max(self, axis: Axes = None, out: None = None, keepdims: bool = False) -> Signal:
        return search("max", self, axis, out, keepdims)

    def min(self, axis: Axes = None, out: None = None, keepdims: bool = False) -> Signal:
        return search("min", self, axis, out, keepdims)

    def argmax(self, axis: int | None = None, out: None = None, keepdims: bool = False) -> Signal:
        return search("argmax", self, axis, out, keepdims)

    def argmin(self, axis: int | None = None, out: None = None, keepdims: bool = False) -> Signal:
        return search("argmin", self, axis, out, keepdims)

    def clip(self, min: Any = None, max: Any = None) -> Any:
        return np.clip(self, min, max)

    @property
    def real(self) -> Signal:
        return elementwise(lambda z: z.real, self)

    @property
    def imag(self) -> Signal:
        return elementwise(lambda z: z.imag, self)

    def conjugate(self) -> Signal:
        return elementwise(lambda z: z.conjugate(), self)

    def is_in(self, values: Iterable[Any]) -> Signal:
        shared = list(values) if isinstance(values, Iterator) else values
        return elementwise(lambda x: x.is_in(shared), self)

    def drive(self, value: Any) -> None:
        if not self.type._element._is_connection:
            return super().drive(value)
        for stream, source in zip(self, self.type._coerce(value, "this")):
            stream.drive(source)

    def named(self, name: str) -> Self:
        if not self.type._element._is_connection:
            return super().named(name)
        for index, item in enumerate(self._items):
            item.named(f"{name}_{index}")
        return self

    def _first_target(self) -> Any:
        return _first_target(self._items)

    def _to(self, type: Type, rounding: Rounding) -> Signal:
        return elementwise(lambda x: x._to(type, rounding), self)

    def sqrt(self) -> Signal:
        return elementwise(lambda x: x.sqrt(), self)

    def fma(self, factor: Any, addend: Any) -> Signal:
        return elementwise(lambda x, y, z: x.fma(y, z), self, factor, addend)

    def any(self) -> Signal:
        return reduce(operator.or_, (item.any() for item in self), Bit.const(0))

    def all(self) -> Signal:
        return reduce(operator.and_, (item.all() for item in self), Bit.const(1))

    def parity(self) -> Signal:
        return reduce(operator.xor, (item.parity() for item in self), Bit.const(0))

    def popcount(self) -> Signal:
        return as_signal(sum(item.popcount() for item in self))

    def _binary(self, op: Operator, a: Signal, b: Signal) -> Signal:
        if op is not operator.matmul:
            return elementwise(op, a, b)
        left, right = np.asarray(a), np.asarray(b)
        check_operations(left.size * (right.shape[-1] if right.ndim > 1 else 1))
        try:
            return as_signal(left @ right)
        except ValueError:
            raise DesignError(
                f"cannot multiply {a.type} by {b.type}",
                hint="the last axis of the left must be as long as the first of the right",
            ) from None

    def _unary(self, op: Operator) -> Signal:
        return elementwise(op, self)

    def _unify(self, items: Sequence[Signal]) -> Sequence[Signal]:
        length = len(self)
        if not length or any(not is_array(item) or len(item) != length for item in items):
            return super()._unify(items)
        elements = unify([element for item in items for element in item])
        type = Array(elements[0].type, length)
        return [
            ArraySignal(type, elements[i : i + length]) for i in range(0, len(elements), length)
        ]

    def _scalars(self) -> Sequence[ScalarSignal]:
        return [scalar for item in self._items for scalar in item._scalars()]


class StructSignal(Signal):
    __slots__ = ("_fields", "type")
    _rank = 5
    _pack = pack

    def __init__(self, type: Struct, fields: Mapping[str, Signal]) -> None:
        self.type = type
        self._fields = fields

    def __getitem__(self, key: Any) -> Signal:
        if not isinstance(key, str) or key not in self._fields:
            raise DesignError(f"{self.type} has no field {key!r}", hint=suggest(key, self._fields))
        return self._fields[key]

    def _first_target(self) -> Any:
        return _first_target(self._fields.values())

    def _binary(self, op: Operator, a: Signal, b: Signal) -> Signal:
        if op not in (operator.eq, operator.ne):
            return super()._binary(op, a, b)
        left, right = self._unify([a, b])
        equal = array(x == y for x, y in zip(left._scalars(), right._scalars())).all()
        return equal if op is operator.eq else ~equal

    def _scalars(self) -> Sequence[ScalarSignal]:
        return [scalar for field in self._fields.values() for scalar in field._scalars()]


def _first_target(parts: Iterable[Signal]) -> Any:
    """That of the first part, if every part can be driven."""
    first = None
    for part in parts:
        if not (target := part._first_target()):
            return None
        first = first or target
    return first


@dataclass(frozen=True, eq=False)
class _AnyElement:
    """The one of several targets that a signal picks, if any."""

    targets: Sequence[Target]
    index: Signal

    @property
    def what(self) -> str:
        return self.targets[0].what

    @property
    def name(self) -> str | None:
        return self.targets[0].name

    def drive(self, low: int, width: int, value: ScalarSignal, guard: Signal | None) -> None:
        for position, target in enumerate(self.targets):
            picked = self.index == position
            target.drive(low, width, value, picked if guard is None else picked & guard)


def is_array(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    return isinstance(value, ArraySignal | list | tuple | range)


def split_axes(type: Type) -> tuple[tuple[int, ...], Type]:
    """The lengths of nested arrays, and the type within them."""
    shape: tuple[int, ...] = ()
    while isinstance(type, Array):
        shape, type = (*shape, type.length), type.element
    return shape, type


@lifts(list)
@lifts(tuple)
@lifts(range)
def array(items: Iterable[Any]) -> Signal:
    """An array of values, in a type that holds them all.

    A signal can index it. An index that is out of range reads the type's default, which is zero for
    a number.

    Args:
        items: Signals or plain values, in order. Nested lists give nested arrays.

    Example:
        >>> from hwgen import *
        >>> @module
        ... class Square:
        ...     x = Input(UInt(2))
        ...     y = Output(UInt(8))
        ...     @reference
        ...     def definition(self):
        ...         self.y.drive(array([0, 1, 4, 9])[self.x])
        >>> Model(Square(), engine="python")(x=[2, 3]).y.tolist()
        [4, 9]
    """
    check_ordered(items, "an array")
    if isinstance(items, range):
        check_operations(len(items[: MAX_OPERATIONS + 1]))
    values = list(items)
    elements = unify(values) if values else []
    return ArraySignal(Array(elements[0].type if values else UInt(0), len(values)), elements)


@lifts(np.ndarray)
def _from_ndarray(values: NDArray[Any]) -> Signal:
    if values.dtype.kind in "biuO":
        return as_signal(values.tolist())
    return as_signal(list(values) if values.ndim else values[()])


def default(type: Type) -> Signal:
    """The value whose bits are all 0, but for an enum with no 0, which takes its first member."""
    return type._assemble(leaf.type._constant(leaf.type._default) for leaf in type._leaves())


def or_default(value: Signal) -> Signal:
    """For bits that may be all 0 in place of a value: each enum with no 0 gets its default."""
    return value.type._assemble(scalar._or_default() for scalar in value._scalars())


def elementwise(function: Callable[..., Signal], *values: Any) -> Signal:
    """Applies a function to each element, broadcasting as NumPy does."""
    signals = [as_signal(value) for value in values]
    shapes = [split_axes(signal.type)[0] for signal in signals]
    axes = [len(shape) for shape in shapes]
    if not (most := max(axes)):
        return function(*signals)
    lengths = {len(signal) for signal, n in zip(signals, axes) if n == most} - {1}
    if len(lengths) > 1:
        raise DesignError(
            f"the lengths of {' and '.join(str(signal.type) for signal in signals)} differ",
            hint="arrays go element by element, so slice them to one length",
        )
    check_operations(prod(map(max, zip_longest(*map(reversed, shapes), fillvalue=1))))
    return array(
        elementwise(function, *(s[i % len(s)] if n == most else s for s, n in zip(signals, axes)))
        for i in range(max(lengths, default=1))
    )
