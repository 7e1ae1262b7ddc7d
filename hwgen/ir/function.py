"""A C or C++ function as a netlist calls it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from math import prod
from pathlib import Path
from typing import NamedTuple

from hwgen.errors import Location


class Parameter(NamedTuple):
    """A scalar, or a pointer to scalars. In the netlist a float is its unsigned bit pattern."""

    width: int
    signed: bool = False
    floating: bool = False
    length: int | None = None
    """How many elements an array has."""
    out: bool = False
    """Whether the function fills it."""
    shape: tuple[int, ...] = ()
    """The lengths of a nested array."""
    unfit: int | None = None
    """What a result becomes if its width cannot hold it. With None, it wraps."""

    @property
    def elements(self) -> int:
        return 1 if self.length is None else self.length

    @property
    def bits(self) -> int:
        """The width of the standard C type that holds an element."""
        return max(8, 1 << (self.width - 1).bit_length())


@dataclass(frozen=True)
class Compound:
    """A value that C may spell in several ways, or an array of such values.

    It is a struct, an integer of over 64 bits, or a float that C holds in its own type or as bits.
    Only the glue around the function knows of these. A CALL has their `columns`.
    """

    scalar: Parameter | None = None
    """None for a struct."""
    fields: tuple[tuple[str, Compound], ...] = ()
    shape: tuple[int, ...] = ()
    out: bool = False
    native: str | None = None
    """The type that some compilers have for a float, such as `_Float16`."""

    @property
    def words(self) -> int:
        """How many 64-bit words a scalar takes, or 0 if it needs no more than one."""
        return -(-self.scalar.width // 64) if self.scalar and self.scalar.width > 64 else 0

    @property
    def axes(self) -> tuple[int, ...]:
        return (*self.shape, self.words) if self.words else self.shape

    @property
    def unit(self) -> Parameter | None:
        """What stands at each place along the axes, unless a struct does."""
        return Parameter(64) if self.words else self.scalar

    def columns(self, outer: tuple[int, ...] = ()) -> Iterator[Parameter]:
        """Each scalar field, as one row-major array over all the axes that lead to it."""
        axes = outer + self.axes
        if self.unit:
            yield self.unit._replace(length=prod(axes) if axes else None, out=self.out)
        for _, member in self.fields:
            yield from (column._replace(out=self.out) for column in member.columns(axes))


def _columns(parameters: Iterable[Parameter | Compound]) -> tuple[Parameter, ...]:
    return tuple(c for p in parameters for c in (p.columns() if isinstance(p, Compound) else [p]))


@dataclass(frozen=True)
class Function:
    """A declaration. With neither `source` nor `file` it names a C maths library function."""

    name: str
    parameters: tuple[Parameter | Compound, ...]
    returns: Parameter | Compound | None = None
    source: str | None = None
    file: Path | None = None
    flags: tuple[str, ...] = ()
    where: Location | None = field(default=None, compare=False)

    @cached_property
    def inputs(self) -> tuple[Parameter, ...]:
        """A CALL's arguments are the elements of these, in order."""
        return _columns(p for p in self.parameters if not p.out)

    @cached_property
    def outputs(self) -> tuple[Parameter, ...]:
        """A CALL's results are the elements of these, in order, wrapped to their widths."""
        returned = (self.returns,) if self.returns else ()
        return _columns(returned + tuple(p for p in self.parameters if p.out))
