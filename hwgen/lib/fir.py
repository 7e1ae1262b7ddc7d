"""Finite impulse response filters."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

from hwgen.errors import DesignError
from hwgen.lang import Array, Input, Output, Signal, Type, delay, implementation, module, reference
from hwgen.lib.coefficients import Coefficients, Exact, coefficients, is_sequence, sum_type
from hwgen.lib.parameters import make_ints
from hwgen.lib.shift_add import shift_add


class _Term(NamedTuple):
    """A tap times one of the samples that came `age` cycles ago."""

    tap: int
    age: int
    place: int


def _is_mirrored(design: Fir) -> bool:
    taps = design._taps
    mirrors = taps, tuple(-tap for tap in taps)
    return design.interpolation == 1 and len(taps) > 1 and taps[::-1] in mirrors


def _several(type: Type, count: int) -> Type:
    return type if count == 1 else Array(type, count)


@module
class Fir:
    """A filter: y[t] = taps[0] * x[t] + taps[1] * x[t - 1] + ..., exactly.

    Samples from before the end of a reset count as 0. To change the sample rate, it takes or gives
    an array of samples in each cycle, the earliest first.

    Args:
        taps: The coefficients. They are integers, or with a `Fixed` type may have fraction bits.
        type: A `UInt`, `SInt` or `Fixed` type for the samples.
        decimation: It keeps one result in so many, starting with the first. If that is above 1, x
            is an array of so many samples.
        interpolation: It puts zeros after each sample, to give so many times the rate, before it
            filters. If that is above 1, y is an array of so many results.

    Example:
        >>> from hwgen import *
        >>> from hwgen.lib import Fir
        >>> design = Fir(taps=[1, 2, 1], type=SInt(8))
        >>> Model(design, engine="python")(x=[10, 0, 0]).y.tolist()
        [10, 20, 10]
    """

    taps: Any
    type: Exact
    decimation: int = 1
    interpolation: int = 1

    x = Input(lambda p: _several(p.type, p.decimation))
    y = Output(lambda p: _several(p._sum_type, p.interpolation))

    def __post_init__(self) -> None:
        make_ints(self, "decimation", "interpolation", least=1)
        if not is_sequence(self.taps) or not len(self.taps):
            raise DesignError(
                f"a filter needs a list of one tap or more, not {self.taps!r}",
                hint="taps=[1] passes x unchanged",
            )
        _ = self._weights

    @cached_property
    def _weights(self) -> Coefficients:
        return coefficients([self.taps], self.type, "Fir")

    @property
    def _taps(self) -> tuple[int, ...]:
        return self._weights.rows[0]

    @cached_property
    def _phases(self) -> list[list[_Term]]:
        """For each result of a cycle, the taps that meet a sample and not an added zero."""
        phases: list[list[_Term]] = [[] for _ in range(self.interpolation)]
        for phase, terms in enumerate(phases):
            for k, tap in enumerate(self._taps):
                sample, between = divmod(phase * self.decimation - k, self.interpolation)
                if not between:
                    terms.append(_Term(tap, -(sample // self.decimation), sample % self.decimation))
        return phases

    @cached_property
    def _sum_type(self) -> Exact:
        rows = ([term.tap for term in terms] for terms in self._phases)
        return sum_type(rows, self.type, self._weights.frac)

    @reference
    def direct(self) -> None:
        past = self._history()
        self._answer([sum(t.tap * past[t.age][t.place] for t in terms) for terms in self._phases])

    @implementation(when=_is_mirrored)
    def symmetric(self) -> None:
        """Half the multipliers: samples that meet equal or opposite taps are combined first."""
        taps, past = self._taps, self._history()
        xs = [past[term.age][term.place] for term in self._phases[0]]
        half = len(taps) // 2
        total = taps[half] * xs[half] if len(taps) % 2 else 0
        for i in range(half):
            total += taps[i] * (xs[i] + xs[~i] if taps[i] == taps[~i] else xs[i] - xs[~i])
        self._answer([total])

    @implementation("fpga")
    def transposed(self) -> None:
        """One multiply and one add between registers, whatever the length."""
        self._accumulate(lambda size, place: size * self._samples()[place])

    @implementation("asic", "fpga.ice40")
    def shift_add(self) -> None:
        """Transposed, with all the products of a sample from one graph of adders."""
        products: list[dict[int, Signal]] = []
        for place, x in enumerate(self._samples()):
            sizes = sorted({abs(t.tap) for ts in self._phases for t in ts if t.place == place})
            column = tuple((size,) for size in sizes)
            products.append(dict(zip(sizes, shift_add(column, [x]) if sizes else ())))
        self._accumulate(lambda size, place: products[place][size])

    def _samples(self) -> list[Signal]:
        return [self.x] if self.decimation == 1 else list(self.x)

    def _history(self) -> list[list[Signal]]:
        """The samples of this cycle, and of each earlier one that is needed."""
        past = [self._samples()]
        for _ in range(max(term.age for terms in self._phases for term in terms)):
            past.append([delay(x) for x in past[-1]])
        return past

    def _accumulate(self, product: Callable[[int, int], Signal]) -> None:
        """The chains of registers of a transposed filter, whose adders apply the taps' signs."""
        totals = []
        for terms in self._phases:
            total: Any = 0
            age = terms[-1].age if terms else 0
            for term in reversed(terms):
                partial_sum = delay(total, age - term.age)
                size, age = product(abs(term.tap), term.place), term.age
                total = partial_sum + size if term.tap > 0 else partial_sum - size
            totals.append(delay(total, age))
        self._answer(totals)

    def _answer(self, totals: list[Any]) -> None:
        """y holds every sum, even where the range inferred for a graph of adders is wider."""
        results = [self._sum_type.wrap(total >> self._weights.frac) for total in totals]
        self.y.drive(results[0] if self.interpolation == 1 else results)
