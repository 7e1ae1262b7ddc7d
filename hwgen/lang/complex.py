"""Complex types, which are structs of two numbers with complex arithmetic."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hwgen.errors import DesignError, InputError, here
from hwgen.lang.aggregates import Struct, StructSignal, is_array
from hwgen.lang.body import active
from hwgen.lang.floats import FP32, FP64, Float
from hwgen.lang.number import Number
from hwgen.lang.rounding import Rounding
from hwgen.lang.signal import Operator, Signal, as_signal, lifts, unify


class Complex(Struct):
    """Complex numbers. It is a struct with the fields `re` and `im`, and it has arithmetic.

    Args:
        part: A `UInt`, `SInt`, `Fixed` or `Float` type for each of the two parts.

    Example:
        >>> from hwgen import *
        >>> (Complex(SInt(8)).const(3 + 4j) * 2j).type
        Complex(SInt(4))
    """

    def __init__(self, part: Number | Float) -> None:
        if not isinstance(part, Number | Float):
            raise DesignError(
                f"the parts of a complex number cannot be {part!r}",
                hint="give a UInt, SInt, Fixed or Float type, as in Complex(Fixed(16, 15))",
            )
        super().__init__(re=part, im=part)

    def __repr__(self) -> str:
        return f"Complex({self.part})"

    @property
    def part(self) -> Any:
        """The type of the real part, and of the imaginary part."""
        return self.fields[0][1]

    def const(self, value: Any) -> Signal:
        return super().const(_by_field(value))

    def quantize(self, values: ArrayLike) -> NDArray[Any]:
        if (fields := split(values)) is None:
            raise InputError(
                f"{values!r} is not an array of numbers", hint="give an array of them", where=here()
            )
        re, im = (np.asarray(self.part.quantize(part)) for part in fields.values())
        if self._dtype is None:
            return np.rec.fromarrays([re, im], [("re", re.dtype), ("im", im.dtype)])
        return joined(re, im, self._dtype)

    @property
    def _dtype(self) -> np.dtype[Any] | None:
        """The complex dtype that holds each value bit for bit, if there is one."""
        if isinstance(self.part, Float):
            return np.dtype(f"c{self.part.width // 4}") if self.part in (FP32, FP64) else None
        return np.dtype("c16") if self.part._fits_a_double else None

    def _coerce(self, value: Any, what: str) -> Signal:
        if isinstance(value, complex | np.complexfloating):
            return self.const(value)
        return super()._coerce(_by_field(value), what)

    def _resize(self, value: Any, clamp: bool, rounding: Rounding) -> Any:
        plain = active.get() is None and not isinstance(value, Signal)
        if is_array(value):
            items = [self._resize(item, clamp, rounding) for item in value]
            return items if plain else as_signal(items)
        given = self._by_name(_by_field(value), "this")
        re, im = (self.part._resize(given[name], clamp, rounding) for name in ("re", "im"))
        if plain:
            return complex(re, im) if self._dtype else {"re": re, "im": im}
        return self(re=re, im=im)

    def _convert(self, value: Signal, rounding: Rounding) -> Signal:
        re, im = (p if p is None else p.to(self.part, rounding=rounding) for p in _parts(value))
        return self(re=re, im=0 if im is None else im)

    def _signal(self, fields: Mapping[str, Signal]) -> Signal:
        return ComplexSignal(self, fields)


class ComplexSignal(StructSignal):
    __slots__ = ()
    _rank = 4

    @property
    def real(self) -> Signal:
        return self._fields["re"]

    @property
    def imag(self) -> Signal:
        return self._fields["im"]

    def conjugate(self) -> Signal:
        return _complex(self.real, -self.imag)

    def __iter__(self) -> NoReturn:
        raise DesignError(
            f"a signal of {self.type} cannot be iterated, or fitted to a real type",
            hint="z.real and z.imag are its parts, and z.saturate(Complex(T)) fits both",
        )

    def _binary(self, op: Operator, a: Signal, b: Signal) -> Signal:
        (p, q), (r, s) = _parts(a), _parts(b)
        if op in (operator.eq, operator.ne):
            equal: Signal = (p == r) & ((0 if q is None else q) == (0 if s is None else s))
            return equal if op is operator.eq else ~equal
        if op in (operator.add, operator.sub):
            if q is None:
                return _complex(op(p, r), s if op is operator.add else -s)
            return _complex(op(p, r), q if s is None else op(q, s))
        if op is operator.mul and q is None:
            return _complex(p * r, p * s)
        if op is operator.mul and s is not None:
            return _complex(p * r - q * s, p * s + q * r)
        if op in _SCALINGS and s is None:
            return _complex(op(p, r), op(q, r))
        raise DesignError(
            f"the operator {op.__name__.strip('_')} does not apply to {a.type} and {b.type}",
            hint="complex numbers have + - * == and !=; z.real and z.imag are the parts",
        )

    def _unary(self, op: Operator) -> Signal:
        if op is not operator.neg:
            self._refuse(f"the operator {op.__name__}", "z.real**2 + z.imag**2 is abs(z) squared")
        return _complex(-self.real, -self.imag)

    def _extreme(self, pick: Callable[[int, int], int], other: Any) -> Signal:
        self._refuse(f"{pick.__name__}imum", "compare z.real, or z.real**2 + z.imag**2")

    def _unify(self, items: Sequence[Signal]) -> Sequence[Signal]:
        parts = unify([0 if part is None else part for item in items for part in _parts(item)])
        type = Complex(parts[0].type)  # type: ignore[arg-type]
        return [type._signal({"re": re, "im": im}) for re, im in zip(parts[::2], parts[1::2])]


_SCALINGS = (operator.mul, operator.truediv, operator.lshift, operator.rshift)
"""With a real number on the right, these apply to each part."""


def _parts(value: Signal) -> tuple[Any, Any]:
    """A real number's imaginary part is None, since a float's zero would change some results."""
    return (value.real, value.imag) if isinstance(value, ComplexSignal) else (value, None)


def _complex(re: Any, im: Any) -> Signal:
    re, im = unify([re, im])
    return Complex(re.type)._signal({"re": re, "im": im})


def _by_field(value: Any) -> Any:
    """A number, real or complex, as a struct's fields."""
    if isinstance(value, StructSignal | Mapping) or is_array(value):
        return value
    if isinstance(value, np.ndarray):
        value = value[()]
    if isinstance(value, complex | np.complexfloating):
        return {"re": value.real, "im": value.imag}
    return {"re": value, "im": 0}


@lifts(complex)
@lifts(np.complexfloating)
def _from_complex(value: Any) -> Signal:
    if isinstance(value, np.complex64):
        return _complex(value.real, value.imag)
    if not (value.real.is_integer() and value.imag.is_integer()):
        raise DesignError(
            f"{value!r} is not a hardware value",
            hint=f"give it a type: Complex(T).const({complex(value)!r})",
        )
    return _complex(int(value.real), int(value.imag))


def split(given: Any) -> dict[str, Any] | None:
    """The fields of real or complex numbers, or None for anything else, such as records."""
    if isinstance(given, list | tuple):
        rows = [split(item) for item in given]
        if None in rows:
            return None
        return {name: [row[name] for row in rows if row] for name in ("re", "im")}
    if isinstance(given, np.ndarray | np.generic):
        if given.dtype == object:
            return split(given.tolist())
        return None if given.dtype.names else {"re": given.real, "im": given.imag}
    return {"re": given.real, "im": given.imag} if hasattr(given, "imag") else None


def joined(re: NDArray[Any], im: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """As `re + 1j * im`, but infinities, NaNs and the signs of zeros stay as they are."""
    values = np.empty(re.shape, dtype)
    values.real, values.imag = re, im
    return values
