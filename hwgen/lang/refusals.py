"""What a signal refuses: Python's own uses of a value, and the methods of other kinds of signal.

Each method is documented here once. The kinds of signal that have it override it.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from numbers import Number
from typing import Any, Generic, NoReturn, TypeVar

from hwgen.errors import DesignError

S = TypeVar("S")
"""Always `Signal`, which is made from this class and so cannot be imported here."""
Axes = int | tuple[int, ...] | None

_WITHOUT_ARGUMENTS = (
    *("any", "all", "parity", "popcount", "leading_zeros", "sqrt", "conjugate"),
    *("sum", "max", "min", "argmax", "argmin", "transpose", "flatten"),
)


class _NotAKey(DesignError, TypeError):
    """Hashing a signal. Libraries expect a TypeError from what has no hash."""


class _Uncalled(partial[Any]):
    """A signal's method. Python would find `x.any == 1` false, and say nothing."""

    def __get__(self, signal: Any, owner: Any = None) -> Any:
        return self.func if signal is None else _Uncalled(self.func, signal)

    def _compare(self, other: object) -> Any:
        if not isinstance(other, Number | Refusing):
            return NotImplemented
        name = self.func.__name__
        raise DesignError(f"the method {name} is compared, and not called", hint=f"write .{name}()")

    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _compare
    __hash__ = partial.__hash__

    def __repr__(self) -> str:
        return f"the method {self.func.__name__}, without its (),"


class Refusing(Generic[S]):
    __slots__ = ()

    type: Any

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for name in _WITHOUT_ARGUMENTS:
            if name in vars(cls):
                setattr(cls, name, _Uncalled(vars(cls)[name]))

    def __hash__(self) -> NoReturn:
        raise _NotAKey(
            "a signal cannot be looked up in a set or a dict: it has no value while the design "
            "is being built",
            hint="x.is_in(values) tests membership, and array(items)[x] looks up a table; "
            "to keep signals in a dict, use their names or id(x) as the keys",
        )

    def __contains__(self, value: Any) -> NoReturn:
        self._refuse("`in`", "(xs == value).any() searches an array")

    def __format__(self, spec: str) -> NoReturn:
        raise DesignError(
            "a signal cannot be formatted: it has no value while the design is being built",
            hint='pass it after the message, as in display("x is {}", x) or '
            'require(c, "x is {}", x); {x!r} gives its type',
        )

    def __bool__(self) -> NoReturn:
        raise DesignError(
            "a signal has no truth value while the design is being built",
            hint="choose in hardware with mux(c, a, b) or `with when(c):`; use & | ~ for "
            "and, or, not; minimum or maximum for min or max; and x.is_in(values) for `in`",
        )

    def __index__(self) -> NoReturn:
        raise DesignError(
            "a signal is not a Python number: it has no value while the design is being built",
            hint="to index a list by a signal, write array(items)[index]",
        )

    def __round__(self, digits: int | None = None) -> NoReturn:
        self._refuse("round", "x.saturate(T, rounding=...) rounds fixed point, and x.to(T) a float")

    def __trunc__(self) -> NoReturn:
        self.__round__()

    def __getitem__(self, key: Any) -> S:
        self._refuse("indexing")

    def __setitem__(self, key: Any, value: Any) -> NoReturn:
        raise DesignError("a part of a signal is not assigned to", hint="write x[i].drive(value)")

    def __iter__(self) -> Iterator[S]:
        self._refuse("iteration", "x.view(Array(Bit, x.type.width)) gives its bits")

    def __len__(self) -> int:
        self._refuse("len", "x.type.width is its number of bits")

    def sqrt(self) -> S:
        """The square root of a float.

        Example:
            >>> def length(x, y):
            ...     return (x * x + y * y).sqrt()
        """
        self._refuse("sqrt", "x.to(FP32) gives a float")

    def fma(self, factor: Any, addend: Any) -> S:
        """A float times `factor` plus `addend`, rounded once.

        Args:
            factor: A float of the same format.
            addend: A float of the same format.

        Example:
            >>> def step(total, weight, x):
            ...     return weight.fma(x, total)
        """
        self._refuse("fma", "x * factor + addend is exact for integers and fixed point")

    def shl(self, amount: S | int) -> S:
        """Shifts left within the signal's type, dropping the bits that leave it.

        Args:
            amount: An int or an unsigned signal, of any size.

        Example:
            >>> from hwgen import *
            >>> UInt(8).const(200).shl(1).type
            UInt(8)
        """
        self._refuse("shl")

    def rotl(self, amount: S | int) -> S:
        """Rotates left within the signal's type.

        Args:
            amount: An int or an unsigned signal, of any size.

        Example:
            >>> def swap_nibbles(byte):
            ...     return byte.rotl(4)
        """
        self._refuse("rotl")

    def rotr(self, amount: S | int) -> S:
        """Rotates right within the signal's type.

        Args:
            amount: An int or an unsigned signal, of any size.

        Example:
            >>> def sigma(x):
            ...     return x.rotr(7) ^ x.rotr(18) ^ x >> 3
        """
        self._refuse("rotr")

    def any(self) -> S:
        """Whether any bit is 1.

        Example:
            >>> def holds(items, x):
            ...     return (items == x).any()
        """
        self._refuse("any")

    def all(self) -> S:
        """Whether every bit is 1.

        Example:
            >>> def same(xs, ys):
            ...     return (xs == ys).all()
        """
        self._refuse("all")

    def parity(self) -> S:
        """Whether an odd number of its bits are 1.

        Example:
            >>> from hwgen import *
            >>> def with_parity(byte):
            ...     return concat(byte.parity(), byte)
        """
        self._refuse("parity")

    def popcount(self) -> S:
        """How many of its bits are 1.

        Example:
            >>> def distance(a, b):
            ...     return (a ^ b).popcount()
        """
        self._refuse("popcount")

    def leading_zeros(self) -> S:
        """How many bits of its type lie above its highest 1. For 0, that is all of them.

        Example:
            >>> def normalised(x):
            ...     return x.shl(x.leading_zeros())
        """
        self._refuse("leading_zeros")

    @property
    def T(self) -> S:
        """An array with its axes reversed."""
        self._refuse(".T")

    def transpose(self, *axes: Any) -> S:
        """An array with its axes in another order, as in NumPy.

        Args:
            axes: The old number of each new axis. By default, they are reversed.

        Example:
            >>> from hwgen import *
            >>> array(range(6)).reshape(2, 3).transpose(1, 0).type
            Array(Array(UInt(3), 2), 3)
        """
        self._refuse("transpose")

    def flatten(self) -> S:
        """An array's elements along one axis, row by row.

        Example:
            >>> from hwgen import *
            >>> array([[0, 1], [2, 3]]).flatten().type
            Array(UInt(2), 4)
        """
        self._refuse("flatten")

    def reshape(self, *shape: Any) -> S:
        """An array with the same elements in another shape, as in NumPy.

        Args:
            shape: The length of each axis. One may be -1.

        Example:
            >>> from hwgen import *
            >>> array(range(6)).reshape(2, 3).type
            Array(Array(UInt(3), 3), 2)
        """
        self._refuse("reshape")

    def sum(self, axis: int | None = None, out: None = None, keepdims: bool = False) -> S:
        """The sum of an array's elements, as in NumPy.

        Args:
            axis: The axis to sum along. By default, all of them.
            out: Must be None. It is here so that `np.sum` works.
            keepdims: Whether a summed axis stays, with a length of 1.

        Example:
            >>> def dot(xs, ys):
            ...     return (xs * ys).sum()
        """
        self._refuse("sum")

    def max(self, axis: Axes = None, out: None = None, keepdims: bool = False) -> S:
        """The greatest of an array's elements, as in NumPy. It is NaN if any is.

        Args:
            axis: The axis to search along. By default, the whole array.
            out: Must be None. It is here so that `np.max` works.
            keepdims: Whether a searched axis stays, with a length of 1.

        Example:
            >>> def pool(pixels):
            ...     return pixels.reshape(-1, 2).max(axis=1)
        """
        self._refuse("max", "maximum(a, b) compares two values")

    def min(self, axis: Axes = None, out: None = None, keepdims: bool = False) -> S:
        """The least of an array's elements, as in NumPy. It is NaN if any is.

        Args:
            axis: The axis to search along. By default, the whole array.
            out: Must be None. It is here so that `np.min` works.
            keepdims: Whether a searched axis stays, with a length of 1.

        Example:
            >>> def spread(xs):
            ...     return xs.max() - xs.min()
        """
        self._refuse("min", "minimum(a, b) compares two values")

    def argmax(self, axis: int | None = None, out: None = None, keepdims: bool = False) -> S:
        """The index of an array's first greatest element, or of its first NaN, as in NumPy.

        Args:
            axis: The axis to search along. By default, the whole array.
            out: Must be None. It is here so that `np.argmax` works.
            keepdims: Whether a searched axis stays, with a length of 1.

        Example:
            >>> def label(scores):
            ...     return scores.argmax()
        """
        self._refuse("argmax")

    def argmin(self, axis: int | None = None, out: None = None, keepdims: bool = False) -> S:
        """The index of an array's first least element, or of its first NaN, as in NumPy.

        Args:
            axis: The axis to search along. By default, the whole array.
            out: Must be None. It is here so that `np.argmin` works.
            keepdims: Whether a searched axis stays, with a length of 1.

        Example:
            >>> def nearest(xs, x):
            ...     return abs(xs - x).argmin()
        """
        self._refuse("argmin")

    @property
    def real(self) -> S:
        """The real part of a complex number, or of each in an array."""
        self._refuse(".real", "only a Complex has it")

    @property
    def imag(self) -> S:
        """The imaginary part of a complex number, or of each in an array."""
        self._refuse(".imag", "only a Complex has it")

    def conjugate(self) -> S:
        """A complex number with its imaginary part negated. An array gives one for each element.

        Example:
            >>> def power(z):
            ...     return (z * z.conjugate()).real
        """
        self._refuse("conjugate", "only a Complex has it")

    @property
    def data(self) -> S:
        """What a stream carries."""
        self._refuse(".data", "only a Stream has it")

    @property
    def valid(self) -> S:
        """Whether a stream's producer offers a transfer."""
        self._refuse(".valid", "only a Stream has it")

    @property
    def last(self) -> S:
        """Whether a stream's transfer ends a packet."""
        self._refuse(".last", "only a Stream(T, last=True) has it")

    @property
    def ready(self) -> S:
        """Whether a stream's consumer takes a transfer."""
        self._refuse(".ready", "only a Stream has it")

    @property
    def keep(self) -> S:
        """Which bytes of a stream's transfer count."""
        self._refuse(".keep", "only a Stream(T, keep=True) has it")

    @property
    def user(self) -> S:
        """The user's own value beside a stream's data."""
        self._refuse(".user", "only a Stream(T, user=...) has it")

    @property
    def id(self) -> S:
        """Which source a stream's transfer comes from."""
        self._refuse(".id", "only a Stream(T, id=...) has it")

    @property
    def dest(self) -> S:
        """Where a stream's transfer is going."""
        self._refuse(".dest", "only a Stream(T, dest=...) has it")

    @property
    def payload(self) -> S:
        """All that a stream's transfer carries."""
        self._refuse(".payload", "only a Stream has it")

    def _refuse(self, what: str, hint: str = "x.view(UInt(n)) gives its bits") -> NoReturn:
        raise DesignError(f"a signal of {self.type} does not support {what}", hint=hint)
