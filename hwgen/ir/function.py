"""A C or C++ function as a netlist calls it."""

from __future__ import annotations

from dataclasses import dataclass, field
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

    @property
    def elements(self) -> int:
        return 1 if self.length is None else self.length

    @property
    def bits(self) -> int:
        """The width of the standard C type that holds an element."""
        return max(8, 1 << (self.width - 1).bit_length())


@dataclass(frozen=True)
class Function:
    """A declaration. With neither `source` nor `file` it names a C maths library function."""

    name: str
    parameters: tuple[Parameter, ...]
    returns: Parameter | None = None
    source: str | None = None
    file: Path | None = None
    flags: tuple[str, ...] = ()
    where: Location | None = field(default=None, compare=False)

    @property
    def inputs(self) -> tuple[Parameter, ...]:
        """A CALL's arguments are the elements of these, in order."""
        return tuple(p for p in self.parameters if not p.out)

    @property
    def outputs(self) -> tuple[Parameter, ...]:
        """A CALL's results are the elements of these, in order, wrapped to their widths."""
        returned = (self.returns,) if self.returns else ()
        return returned + tuple(p for p in self.parameters if p.out)
