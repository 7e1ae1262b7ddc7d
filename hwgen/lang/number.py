"""What integer and fixed-point types share: wrapping, saturating and quantizing to them."""

from __future__ import annotations

from abc import abstractmethod
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hwgen.errors import DesignError, InputError, here
from hwgen.ir import Interval, wrap
from hwgen.lang.body import active
from hwgen.lang.rounding import Rounding, check_rounding, to_integer
from hwgen.lang.scalar import Scalar, ScalarSignal
from hwgen.lang.signal import Signal, as_signal


class Number(Scalar):
    """A type whose values are its raw values times 2**-frac."""

    if TYPE_CHECKING:

        @property
        def frac(self) -> int: ...

    def quantize(self, values: ArrayLike) -> NDArray[Any]:
        """The nearest values of this type: ties go to even, and the ends saturate."""
        given = as_numbers(values)
        if np.any(given != given):
            raise InputError(
                f"NaN has no nearest value in {self}", hint="remove it first", where=here()
            )
        doubles = as_doubles(given) if self._fits_a_double else None
        if doubles is None:
            raw = np.vectorize(self._nearest_raw, otypes=[object])(given.astype(object))
        else:
            raw = self._nearest(doubles)
        return self._from_raw(raw.astype(self._raw_dtype))

    @property
    def _fits_a_double(self) -> bool:
        return self.width <= 53 and abs(self.frac) <= 960

    def _nearest(self, doubles: NDArray[np.float64]) -> NDArray[np.float64]:
        with np.errstate(all="ignore"):
            return np.asarray(np.clip(np.rint(np.ldexp(doubles, self.frac)), *self._span))

    def _nearest_raw(self, value: Any) -> int:
        lo, hi = self._span
        if value in (np.inf, -np.inf):
            return hi if value > 0 else lo
        return min(max(round(self._in_units(exact(value))), lo), hi)

    def _in_units(self, value: Fraction) -> Fraction:
        """A number in units of the last place."""
        return value * Fraction(2) ** self.frac if self.frac else value

    def _resize(self, value: Any, clamp: bool, rounding: Rounding) -> Any:
        check_rounding(rounding)
        if isinstance(value, NumberSignal):
            return value._resize(self, clamp, rounding)
        if isinstance(value, ScalarSignal):
            raise DesignError(
                f"only integers and fixed point wrap or saturate, not {value.type}",
                hint="x.to(T) converts a float; x.view(T) keeps the bits",
            )
        if isinstance(value, np.ndarray) and not value.ndim:
            return self._resize(value.item(), clamp, rounding)
        if isinstance(value, Signal | list | tuple | range | np.ndarray):
            items = [self._resize(item, clamp, rounding) for item in value]
            return items if active.get() is None else as_signal(items)
        raw = to_integer(self._in_units(exact(value)), rounding)
        lo, hi = self._span
        raw = min(max(raw, lo), hi) if clamp else wrap(raw, self.width, self.signed)
        if active.get() is None:
            return self._from_raw(np.array([raw], self._raw_dtype)).item()
        return self._constant(raw)

    @abstractmethod
    def _narrowed(self, values: Interval) -> Number:
        """The type of this kind and point with the fewest bits that hold these raw values."""

    def _unfit(self, given: Signal, what: str) -> DesignError:
        """The error for driving a value that this type does not hold."""
        if not isinstance(given, NumberSignal):
            return DesignError(
                f"{what} is {self}, but the value is {given.type}",
                hint="value.to(T) converts a float; value.view(T) gives the bits as another type",
            )
        return DesignError(
            f"{what} is {self}, but the value needs {given.type._narrowed(given._range)}",
            hint=f"value.wrap({self}) keeps the low bits; value.saturate({self}) clamps",
        )


class NumberSignal(ScalarSignal):
    __slots__ = ()

    type: Number

    @abstractmethod
    def _resize(self, type: Number, clamp: bool, rounding: Rounding) -> Signal: ...


def exact(value: Any) -> Fraction:
    """A plain number, as it is."""
    try:
        number = value.item() if isinstance(value, np.generic) else value
        return Fraction(*number.as_integer_ratio())
    except (AttributeError, ValueError, OverflowError):
        raise DesignError(f"expected a finite number, not {value!r}") from None


def are_numbers(values: NDArray[Any]) -> NDArray[np.bool_]:
    """Which elements are real numbers, infinities or NaN."""
    if np.can_cast(values.dtype, np.float64) or _all_plain(values):
        return np.ones(values.shape, bool)
    return np.asarray(np.vectorize(_is_number, otypes=[bool])(values))


def _all_plain(values: NDArray[Any]) -> bool:
    return values.dtype == object and set(map(type, values.flat)) <= {bool, int, float, np.float64}


def _is_number(value: Any) -> bool:
    return hasattr(value.item() if isinstance(value, np.generic) else value, "as_integer_ratio")


def as_numbers(given: ArrayLike) -> NDArray[Any]:
    """As `np.asarray`, but large Python ints never turn into floats."""
    values = np.asarray(given, object if isinstance(given, list | tuple) else None)
    for stray in values[~are_numbers(values)].tolist():
        raise InputError(f"{stray!r} is not a number", hint="give an array of them", where=here())
    return values


def as_doubles(values: NDArray[Any]) -> NDArray[np.float64] | None:
    """The same values as float64, or None if any might change."""
    if not (np.can_cast(values.dtype, np.float64) or _all_plain(values)):
        return None
    try:
        with np.errstate(invalid="ignore"):
            doubles = values.astype(np.float64, copy=False)
    except OverflowError:
        return None
    if values.dtype.kind not in "iuO":
        return doubles
    large = (np.abs(doubles) >= 2**53) & np.isfinite(doubles)
    return doubles if values[large].tolist() == doubles[large].tolist() else None
