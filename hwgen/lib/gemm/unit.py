"""The Gemm element: its parameters, its reference, and the form with a single multiplier."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hwgen.errors import DesignError, InputError
from hwgen.lang import (
    FP32,
    Array,
    Bit,
    Fixed,
    Float,
    Input,
    Memory,
    Output,
    Reg,
    Signal,
    SInt,
    Stream,
    UInt,
    Wire,
    delay,
    implementation,
    module,
    mux,
    reference,
    when,
)
from hwgen.lib.coefficients import Exact, ends, integer_type
from hwgen.lib.gemm.cell import accumulate, multiply, widened_product
from hwgen.lib.gemm.counting import count, flag
from hwgen.lib.gemm.systolic import Systolic
from hwgen.lib.parameters import make_ints

_FLOAT_INTERLEAVE = 12
"""Enough cycles for an FP32 adder at 150 MHz on the slowest ECP5."""


@module
class Gemm:
    """C = A @ B, for one pair of matrices after another. A is m by k, and B is k by n.

    Each matrix streams row by row, `columns` elements a transfer, and a row starts a new transfer.
    An element of C is summed from zero in the order of k, which matters for floats.

    Args:
        m: The number of rows of A.
        k: The number of columns of A, and of rows of B.
        n: The number of columns of B.
        type: A `UInt`, `SInt`, `Fixed` or `Float` type for the elements of A and B.
        accumulator: The type of the elements of C. By default it is the narrowest type that
            holds every sum exactly, or for floats the wider of `FP32` and `type`.
        rows: The number of rows of multipliers.
        columns: The number of columns of multipliers.
        interleave: The fewest sums that a cell works on in turn, which is the number of cycles that
            its adder may take. It changes no value. By default it is 12 for floats, and else 1.

    Example:
        >>> from hwgen.lib import Gemm
        >>> gemm = Gemm(m=1, k=3, n=2, columns=2)
        >>> gemm.pack([[1, 2, 3]]).tolist()
        [[1, 2], [3, 0]]
    """

    m: int
    k: int
    n: int
    type: Exact | Float = SInt(8)
    accumulator: Exact | Float | None = None
    rows: int = 4
    columns: int = 4
    interleave: int | None = None

    a = Input(lambda p: Stream(Array(p.type, p.columns)))
    b = Input(lambda p: Stream(Array(p.type, p.columns)))
    c = Output(lambda p: Stream(Array(p._sum_type, p.columns), last=True))

    def __post_init__(self) -> None:
        make_ints(self, "m", "k", "n", "rows", "columns", least=1)
        if self.interleave is not None:
            make_ints(self, "interleave", least=1)
        if not isinstance(self.type, Exact | Float):
            raise DesignError(f"Gemm takes a UInt, SInt, Fixed or Float type, not {self.type!r}")
        if not self._holds_every_sum(self._sum_type):
            raise DesignError(
                f"the accumulator {self.accumulator} cannot sum {self.k} products of {self.type}",
                hint=f"leave it out to get {self._default_sum_type()}",
            )

    def pack(self, matrix: ArrayLike) -> NDArray[Any]:
        """The transfers that carry a matrix, as the rows of an array.

        The last transfer of each row of the matrix is padded with zeros.

        Args:
            matrix: A or B.

        Example:
            >>> from hwgen.lib import Gemm
            >>> Gemm(m=1, k=3, n=2, columns=2).pack([[1, 2, 3]]).tolist()
            [[1, 2], [3, 0]]
        """
        values = np.asarray(matrix)
        if values.shape not in ((self.m, self.k), (self.k, self.n)):
            raise InputError(
                f"a matrix of shape {values.shape} is neither A nor B",
                hint=f"A is {self.m} by {self.k}, and B is {self.k} by {self.n}",
            )
        padding = (0, 0), (0, -values.shape[1] % self.columns)
        return np.pad(values, padding).reshape(-1, self.columns)

    def unpack(self, transfers: ArrayLike) -> NDArray[Any]:
        """The matrix C that these transfers carry.

        Args:
            transfers: The data of each transfer on `c` for one matrix, in order.

        Example:
            >>> from hwgen.lib import Gemm
            >>> Gemm(m=1, k=2, n=3, columns=2).unpack([[1, 2], [3, 0]]).tolist()
            [[1, 2, 3]]
        """
        values, shape = np.asarray(transfers), (self.m * self._tiles, self.columns)
        if values.shape != shape:
            raise InputError(f"the transfers of C have the shape {shape}, not {values.shape}")
        return values.reshape(self.m, -1)[:, : self.n]

    @reference
    def definition(self) -> None:
        """Holds B and a row of A, and gives a transfer of C in one cycle."""
        tile, a, b, loaded = self._hold_operands()
        totals = [self._sum_type.const(0)] * self.columns
        for i in range(self.k):
            x, ys = a[i // self.columns][i % self.columns], b[i * self._tiles + tile]
            products = [widened_product(x, y, self._sum_type) for y in ys]
            totals = list(map(accumulate, totals, products))
        self.c.data.drive(totals)
        self.c.valid.drive(loaded)

    @implementation
    def systolic(self) -> None:
        """`rows` by `columns` cells, each of which works on several sums in turn."""
        is_float = isinstance(self.type, Float)
        total = self._sum_type if is_float else self._default_sum_type()
        interleave = self.interleave or (_FLOAT_INTERLEAVE if is_float else 1)
        array = Systolic(
            self.m, self.k, self._words, self._tiles, self.rows, self.columns, interleave, total
        )
        array.build(self.a, self.b, self.c)

    @implementation
    def serial(self) -> None:
        """One multiplier, which is given its operands by block RAMs a cycle later."""
        tile, a, b, loaded = self._hold_operands()
        sent = self.c.valid & self.c.ready
        step = Wire(Bit)
        index = count("index", self.k, step)
        element = count("element", self.columns, step, restart=index.last)
        word = count("word", self._words, element.done | index.done)
        column = count("column", self.columns, index.done)
        step.drive(loaded & ~flag("waiting", column.done, sent))
        b_row = Reg(UInt(len(b).bit_length()))
        with when(step):
            b_row.drive(mux(index.last, 0, b_row + self._tiles).wrap(b_row.type))

        x, place = delay(a[word.value])[delay(element.value)], delay(column.value)
        product = multiply(x, delay(b[b_row + tile])[place], self._sum_type)
        totals = Reg(self.c.data.type)
        so_far = mux(delay(index.value == 0), self._sum_type.const(0), totals[place])
        with when(delay(step)):
            totals[place].drive(accumulate(so_far, product))
        self.c.data.drive(totals)
        self.c.valid.drive(flag("full", delay(column.done), sent))

    def _hold_operands(self) -> tuple[Signal, Memory, Memory, Signal]:
        """Gives C's position within its row, a row of A, all of B, and whether both are loaded."""
        tile = count("tile", self._tiles, self.c.valid & self.c.ready)
        row = count("row", self.m, tile.done)
        self.c.last.drive(tile.last & row.last)
        a, a_loaded = _hold(self.a, self._words, until=tile.done)
        b, b_loaded = _hold(self.b, self.k * self._tiles, until=row.done)
        return tile.value, a, b, a_loaded & b_loaded

    @property
    def _words(self) -> int:
        """The transfers in a row of A."""
        return -(-self.k // self.columns)

    @property
    def _tiles(self) -> int:
        """The transfers in a row of B or C."""
        return -(-self.n // self.columns)

    @property
    def _sum_type(self) -> Any:
        return self._default_sum_type() if self.accumulator is None else self.accumulator

    def _default_sum_type(self) -> Exact | Float:
        if isinstance(self.type, Float):
            return self.type if self.type.width > FP32.width else FP32
        whole = integer_type(*self._sum_range())
        is_fixed = isinstance(self.type, Fixed)
        return Fixed(whole.width, 2 * self.type.frac, whole.signed) if is_fixed else whole

    def _sum_range(self) -> tuple[int, int]:
        """In units of a product's last place."""
        assert not isinstance(self.type, Float)
        lo, hi = ends(self.type)
        return self.k * lo * hi, self.k * max(lo * lo, hi * hi)

    def _holds_every_sum(self, type: Any) -> bool:
        if isinstance(self.type, Float):
            return isinstance(type, Float)
        if not isinstance(type, Exact) or (finer := type.frac - 2 * self.type.frac) < 0:
            return False
        (lo, hi), (least, greatest) = ends(type), self._sum_range()
        return bool(lo <= least << finer and greatest << finer <= hi)


def _hold(stream: Signal, length: int, until: Signal) -> tuple[Memory, Signal]:
    """Stores that many transfers in a memory. Gives the memory, and whether all have arrived."""
    words = Memory(stream.data.type, length)
    taken = stream.valid & stream.ready
    address = count("address", length, taken)
    with when(taken):
        words.write(address.value, stream.data)
    loaded = flag("loaded", address.done, until)
    stream.ready.drive(~loaded)
    return words, loaded
