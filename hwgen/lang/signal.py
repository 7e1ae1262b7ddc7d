"""The base classes of types and signals. Each kind of value has its subclasses in its own file."""

from __future__ import annotations

import operator
import sys
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, singledispatch
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, NoReturn, Self, overload

from numpy.typing import ArrayLike, NDArray

from hwgen.errors import DesignError
from hwgen.ir.expansions import tree
from hwgen.lang.attributes import check_attributes
from hwgen.lang.naming import assigned_name
from hwgen.lang.numpy_calls import AnsweringNumpy
from hwgen.lang.refusals import Refusing
from hwgen.lang.rounding import Rounding
from hwgen.lang.updates import check_comparison, check_update

Operator = Callable[..., Any]


class Leaf(NamedTuple):
    """A scalar within a type: where its bits start, and a suffix for its name."""

    type: Any
    """A `Scalar`."""
    lsb: int
    path: str


class Type:
    """The base class of all types. Each has a `width`, which is its number of bits.

    Example:
        >>> from hwgen import *
        >>> isinstance(UInt(8), Type), Array(UInt(8), 4).width
        (True, 32)
    """

    _is_connection: ClassVar[bool] = False

    if TYPE_CHECKING:

        @property
        def width(self) -> int: ...

    @property
    def _count(self) -> int:
        """How many scalars it has, found without listing them. An empty part counts as one."""
        return 1

    @property
    def _element(self) -> Type:
        """The type within any nested arrays."""
        return self

    @abstractmethod
    def const(self, value: Any) -> Signal:
        """A constant signal of this type.

        Args:
            value: A plain value that the type holds exactly. An array takes a list, and a struct
                takes a dict.

        Example:
            >>> from hwgen import *
            >>> Fixed(8, 4).const(1.5).type
            Fixed(8, 4)
        """

    @overload
    def wrap(self, value: Signal | Sequence[Signal], *, rounding: Rounding = ...) -> Signal: ...
    @overload
    def wrap(self, value: object, *, rounding: Rounding = ...) -> Any: ...
    def wrap(self, value: Any, *, rounding: Rounding = Rounding.FLOOR) -> Any:
        """Fits a value to this type by keeping its low bits.

        Args:
            value: A signal, a plain number, or an array of either. Outside a body, plain numbers
                give plain numbers.
            rounding: How to round away fraction bits that the type lacks.

        Example:
            >>> from hwgen import *
            >>> UInt(8).wrap(300)
            44
        """
        return self._resize(value, False, rounding)

    @overload
    def saturate(self, value: Signal | Sequence[Signal], *, rounding: Rounding = ...) -> Signal: ...
    @overload
    def saturate(self, value: object, *, rounding: Rounding = ...) -> Any: ...
    def saturate(self, value: Any, *, rounding: Rounding = Rounding.FLOOR) -> Any:
        """Fits a value to this type by clamping it to the type's range.

        Args:
            value: A signal, a plain number, or an array of either. Outside a body, plain numbers
                give plain numbers.
            rounding: How to round away fraction bits that the type lacks.

        Example:
            >>> from hwgen import *
            >>> UInt(8).saturate([300, -1])
            [255, 0]
        """
        return self._resize(value, True, rounding)

    def quantize(self, values: ArrayLike) -> NDArray[Any]:
        """The nearest values that this type holds, as a NumPy array.

        Ties go to even, and values beyond the type's range are clamped.

        Args:
            values: Plain numbers, in an array of any shape.

        Example:
            >>> from hwgen import *
            >>> Fixed(8, 4).quantize([0.1, 100]).tolist()
            [0.125, 7.9375]
        """
        raise DesignError(
            f"nothing is rounded to {self}", hint="quantize to an integer, Fixed or Float type"
        )

    def _resize(self, value: Any, clamp: bool, rounding: Rounding) -> Any:
        raise DesignError(f"nothing wraps or saturates to {self}", hint="x.view(T) keeps the bits")

    def _convert(self, value: Signal, rounding: Rounding) -> Signal:
        """`value.to(self)`, for a value that is no array."""
        raise DesignError(
            f"`to` converts to or from a float, not from {value.type} to {self}",
            hint="x.wrap(T) and x.saturate(T) convert among integers and fixed point",
        )

    def _unpack(self, bits: Any) -> Signal:
        """A signal of this type from the unsigned integer of its bits, with no check on them."""
        return self._assemble(bits._field(leaf.type, leaf.lsb) for leaf in self._leaves())

    @abstractmethod
    def _coerce(self, value: Any, what: str) -> Signal:
        """The same value in exactly this type, or an error about `what`."""

    @abstractmethod
    def _leaves(self) -> Sequence[Leaf]: ...

    def _subscripts(self) -> Sequence[str]:
        """How a user reaches each of its scalars, such as `[2]['re']`."""
        return [""]

    @abstractmethod
    def _assemble(self, leaves: Iterator[Any]) -> Signal:
        """A signal of this type from the next of these scalars."""


def check_type(value: Any, what: str) -> Type:
    if not isinstance(value, Type):
        raise DesignError(
            f"{what} needs a type, not {value!r}", hint="such as UInt(8), Bit or Array(SInt(16), 4)"
        )
    return value


def _binary(op: Operator) -> Callable[[Signal, Any], Signal]:
    def method(self: Signal, other: Any) -> Signal:
        other = as_signal(other)
        return (other if other._rank > self._rank else self)._binary(op, self, other)

    return method


def _reflected(op: Operator) -> Callable[[Signal, Any], Signal]:
    forward = _binary(op)
    return lambda self, other: forward(as_signal(other), self)


def _in_place(op: Operator) -> Callable[[Signal, Any], Signal]:
    forward = _binary(op)

    def method(self: Signal, other: Any) -> Signal:
        if not (target := self._first_target()):
            return forward(self, other)
        result = forward(self, other)
        nodes = [scalar._index for scalar in result._scalars() if scalar._index is not None]
        check_update(sys._getframe(1), self._called(target), target.name, nodes)
        return result

    return method


_at_most = _binary(operator.le)


# Neither Type nor Signal is an ABC, on which isinstance is several times slower.
class Signal(Refusing["Signal"], AnsweringNumpy):
    """A value in hardware, of the type `.type`.

    Signals come from ports, state and operators. Integer signals compute as Python ints do. A
    signal has no value while its body runs, so `if`, `in`, dict lookups and f-strings refuse it.

    Example:
        >>> from hwgen import *
        >>> (UInt(8).const(200) + 100).type
        UInt(9)
    """

    __slots__ = ()
    _rank: ClassVar[int]
    """Where two kinds meet, the one of higher rank decides."""

    type: Type

    __add__, __radd__ = _binary(operator.add), _reflected(operator.add)
    __sub__, __rsub__ = _binary(operator.sub), _reflected(operator.sub)
    __mul__, __rmul__ = _binary(operator.mul), _reflected(operator.mul)
    __matmul__, __rmatmul__ = _binary(operator.matmul), _reflected(operator.matmul)
    __truediv__, __rtruediv__ = _binary(operator.truediv), _reflected(operator.truediv)
    __floordiv__, __rfloordiv__ = _binary(operator.floordiv), _reflected(operator.floordiv)
    __mod__, __rmod__ = _binary(operator.mod), _reflected(operator.mod)
    __pow__, __rpow__ = _binary(operator.pow), _reflected(operator.pow)
    __lshift__, __rlshift__ = _binary(operator.lshift), _reflected(operator.lshift)
    __rshift__, __rrshift__ = _binary(operator.rshift), _reflected(operator.rshift)
    __and__, __rand__ = _binary(operator.and_), _reflected(operator.and_)
    __or__, __ror__ = _binary(operator.or_), _reflected(operator.or_)
    __xor__, __rxor__ = _binary(operator.xor), _reflected(operator.xor)
    __lt__, __gt__ = _binary(operator.lt), _reflected(operator.lt)
    __ge__ = _reflected(operator.le)
    __eq__ = _binary(operator.eq)  # type: ignore[assignment]
    __ne__ = _binary(operator.ne)  # type: ignore[assignment]
    __hash__ = Refusing.__hash__  # a class with __eq__ would inherit none
    __iadd__, __isub__, __imul__ = map(_in_place, (operator.add, operator.sub, operator.mul))
    __iand__, __ior__, __ixor__ = map(_in_place, (operator.and_, operator.or_, operator.xor))
    __ilshift__, __irshift__ = map(_in_place, (operator.lshift, operator.rshift))
    __itruediv__, __ifloordiv__ = map(_in_place, (operator.truediv, operator.floordiv))
    __imod__, __ipow__, __imatmul__ = map(_in_place, (operator.mod, operator.pow, operator.matmul))

    def __le__(self, other: Any) -> Signal:
        if target := self._first_target():
            check_comparison(sys._getframe(1), self._called(target))
        return _at_most(self, other)

    def __copy__(self) -> Self:
        if target := self._first_target():
            raise DesignError(
                f"a copy of {self._called(target)} would be the same hardware, not a new one",
                hint="call Reg or Wire again for another",
            )
        return self

    def __deepcopy__(self, memo: Any) -> Self:
        return self.__copy__()

    def __divmod__(self, other: Any) -> tuple[Signal, Signal]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[Signal, Signal]:
        return divmod(as_signal(other), self)

    def __neg__(self) -> Signal:
        return self._unary(operator.neg)

    def __pos__(self) -> Signal:
        return self

    def __abs__(self) -> Signal:
        return self._unary(operator.abs)

    def __invert__(self) -> Signal:
        return self._unary(operator.invert)

    def __repr__(self) -> str:
        return f"<Signal {self.type}>"

    def wrap(self, type: Type, *, rounding: Rounding = Rounding.FLOOR) -> Signal:
        """Fits the value to a type by keeping its low bits.

        Args:
            type: An integer or fixed-point type, or an array of one.
            rounding: How to round away fraction bits that the type lacks.

        Example:
            >>> from hwgen import *
            >>> SInt(16).const(300).wrap(UInt(8)).type
            UInt(8)
        """
        return as_signal(check_type(type, "wrap")._resize(self, False, rounding))

    def saturate(self, type: Type, *, rounding: Rounding = Rounding.FLOOR) -> Signal:
        """Fits the value to a type by clamping it to the type's range.

        Args:
            type: An integer or fixed-point type, or an array of one.
            rounding: How to round away fraction bits that the type lacks.

        Example:
            >>> from hwgen import *
            >>> SInt(16).const(300).saturate(UInt(8)).type
            UInt(8)
        """
        return as_signal(check_type(type, "saturate")._resize(self, True, rounding))

    def to(self, type: Type, *, rounding: Rounding = Rounding.NEAREST_EVEN) -> Signal:
        """Converts to or from a float. An integer or fixed-point result saturates; NaN gives 0.

        Args:
            type: The type of the result, or of each of its elements.
            rounding: How to round a value that the type cannot hold.

        Example:
            >>> from hwgen import *
            >>> def widened(x):
            ...     return x.to(FP32)
        """
        element = check_type(type, "to")._element
        converted = self._to(element, rounding)
        return converted if element is type else type._coerce(converted, "this")

    def view(self, type: Type) -> Signal:
        """The same bits as another type.

        Bits that are no member of an enum give that enum's default member.

        Args:
            type: A type of the same width.

        Example:
            >>> from hwgen import *
            >>> UInt(16).const(0x1234).view(Array(UInt(8), 2)).type
            Array(UInt(8), 2)
        """
        check_type(type, "view")
        bits = self._pack("view")
        if bits.type.width != type.width:
            raise DesignError(
                f"{self.type} has {bits.type.width} bits, but {type} has {type.width}",
                hint="view keeps every bit; wrap or slice to change the width",
            )
        fields = (bits._field(leaf.type, leaf.lsb) for leaf in type._leaves())
        return type._assemble(field._legal() for field in fields)

    def is_in(self, values: Iterable[Any]) -> Signal:
        """A `Bit` that is 1 where the signal equals one of the values. An array gives one each.

        Args:
            values: A list, set or range of plain values, or a list of signals.

        Example:
            >>> def is_digit(byte):
            ...     return byte.is_in(range(48, 58))
        """
        if isinstance(values, str) or not isinstance(values, Iterable):
            raise DesignError(
                f"is_in takes a list, set or range of values, not {values!r}",
                hint="as in x.is_in([1, 2, 3])",
            )
        # The order of a set may differ from run to run, and the Verilog should not.
        listed = sorted(values, key=repr) if isinstance(values, set | frozenset) else values
        tests: list[Signal] = [self == value for value in listed]
        return tree(operator.or_, tests) if tests else as_signal(False)

    def named(self, name: str) -> Self:
        """Gives the signal its name in Verilog and waveforms, and returns the signal.

        Args:
            name: The name. The parts of an array or a struct get a suffix each.

        Example:
            >>> def fires(stream):
            ...     return (stream.valid & stream.ready).named("fires")
        """
        check_name(name)
        for scalar, leaf in zip(self._scalars(), self.type._leaves()):
            scalar._name(name + leaf.path)
        return self

    def kept(self, **attributes: int | str) -> Self:
        """Makes the signal survive optimisation, in hwgen and in synthesis, and returns it.

        It stays whole even if nothing reads it, and is never merged with an equal signal.

        Args:
            attributes: For its declaration in Verilog, beside `keep = "true"`. Each is a string,
                an int, or a bool, which is written as `"true"` or `0`.

        Example:
            >>> from hwgen import *
            >>> def watched(x):
            ...     late = delay(x).kept(mark_debug=True, max_fanout=16)
            ...     return late
        """
        checked, name = check_attributes(attributes), assigned_name("kept")
        for scalar, leaf in zip(self._scalars(), self.type._leaves()):
            scalar._keep(name and name + leaf.path, checked)
        return self

    def drive(self, value: Any) -> None:
        """Gives an output or a wire its value, or a register its next one.

        Args:
            value: A value that the type holds. Nothing is narrowed: use `wrap` or `saturate`.

        Example:
            >>> def count_up(register):
            ...     register.drive((register + 1).wrap(register.type))
        """
        scalars = self._scalars()
        targets = [scalar._target for scalar in scalars if scalar._target]
        if len(targets) < len(scalars):
            raise DesignError(
                "only an output, a Wire, a Reg or a part of one can be driven",
                hint="an input or a computed value already has its value",
            )
        what = self._called(targets[0]) if targets else "this"
        for bits, new in zip(targets, self.type._coerce(value, what)._scalars()):
            bits.drive(0, new.type.width, new, None)

    def _lifted(self, value: Any) -> Signal:
        return as_signal(value)

    def _first_target(self) -> Any:
        """If it can be driven, the `Target` of its first scalar."""
        return None

    def _called(self, first: Any) -> str:
        """What a message calls it, given the target of its first scalar."""
        return str(first.what).partition("[")[0]

    def _to(self, type: Type, rounding: Rounding) -> Signal:
        """Each element converted to a type that is no array."""
        return type._convert(self, rounding)

    @abstractmethod
    def _pack(self, what: str) -> Any:
        """Its bits as one unsigned integer, laid out as in its Verilog vector."""

    def _binary(self, op: Operator, a: Signal, b: Signal) -> Signal:
        """Applies an operator to two signals, of which this is the one of higher rank."""
        raise DesignError(
            f"the operator {op.__name__.strip('_')} does not apply to {a.type} and {b.type}",
            hint="// divides integers" if op is operator.truediv else "x.view(T) changes a type",
        )

    def _unary(self, op: Operator) -> Signal:
        self._refuse(f"the operator {op.__name__}")

    def _extreme(self, pick: Callable[[int, int], int], other: Any) -> Signal:
        """The `min` or `max` of this and another signal of its type."""
        self._refuse(f"{pick.__name__}imum")

    def _is_nan(self) -> Signal:
        return as_signal(False)

    def _unify(self, items: Sequence[Signal]) -> Sequence[Signal]:
        """The same values in one type. This signal is among them, and of the highest rank."""
        for item in items:
            if item.type != self.type:
                raise DesignError(
                    f"{self.type} and {item.type} have no common type",
                    hint="convert one of them first",
                )
        return items

    @abstractmethod
    def _scalars(self) -> Sequence[Any]:
        """Each `ScalarSignal` in it, in the order of `Type._leaves`."""


def check_name(name: Any) -> None:
    if not isinstance(name, str) or not name:
        raise DesignError(f"a name is a string that is not empty, not {name!r}")
    if "<Signal " in name:
        raise DesignError(
            "this name has a signal turned into text", hint="a name is fixed at design time"
        )


def not_hardware(value: Any) -> NoReturn:
    hint = "use signals, ints, enum members, or lists of them"
    if isinstance(value, float):
        hint = f"give it a type: T.const({value!r})"
    raise DesignError(f"{value!r} is not a hardware value", hint=hint)


@singledispatch
def _lift(value: Any) -> Signal:
    not_hardware(value)


lifts = _lift.register
"""Registers how a kind of Python value becomes a signal."""
_lifter = lru_cache(maxsize=256)(_lift.dispatch)  # every kind is registered on import


def as_signal(value: Any) -> Signal:
    return value if isinstance(value, Signal) else _lifter(value.__class__)(value)


def unify(values: Sequence[Any]) -> Sequence[Signal]:
    """The same values as signals of one type."""
    items = [as_signal(value) for value in values]
    return max(items, key=lambda item: item._rank)._unify(items)
