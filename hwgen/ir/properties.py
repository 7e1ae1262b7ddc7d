"""What a design asserts, assumes, covers and displays."""

from __future__ import annotations

import enum
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from hwgen.errors import Location

T = TypeVar("T")


class Kind(enum.Enum):
    """What it means when a property fires. Engines count every kind alike."""

    ASSUME = "assume"
    """The inputs broke a precondition."""
    ASSERT = "assert"
    """The design is wrong."""
    COVER = "cover"
    """A point was reached."""
    DISPLAY = "display"
    """A message is to be printed."""

    def __repr__(self) -> str:
        return str(self)


class Skipped(NamedTuple):
    """An assertion of some Verilog that is no PROPERTY, or is one only in part."""

    where: Location | None
    why: str

    def __str__(self) -> str:
        return f"{self.where}: {self.why}"


class Format(NamedTuple):
    """How a scalar in a message is shown. With no field set, it is an integer."""

    fraction: int | None = None
    """For fixed point, the bits after the point."""
    names: tuple[tuple[int, str], ...] = ()
    """For an enum, each member's value and name."""

    def shown(self, raw: int) -> int | float | str:
        if self.fraction is not None:
            return math.ldexp(raw, -self.fraction)
        return dict(self.names).get(raw, raw)


class Property(NamedTuple):
    """The attr of a PROPERTY."""

    kind: Kind
    message: str
    """If it has values, a template with a `{}` or a `{:spec}` for each. Otherwise plain text."""
    latency: int = 0
    """How many cycles after an input row the check on that row is made."""
    port: str | None = None
    """For an assumption that an input's array holds only values of its type, that input."""
    formats: tuple[Format, ...] = ()
    """One for each value."""
    domain: int = 0
    in_reset: bool = False
    """Whether it is judged in the cycles of a reset too, as one from Verilog is."""

    def text(self, values: Sequence[int] = ()) -> str:
        if not self.formats:
            return self.message
        return self.message.format(*map(Format.shown, self.formats, values))

    def __repr__(self) -> str:
        defaults = self._field_defaults
        given = [f"{k}={v!r}" for k, v in self._asdict().items() if defaults.get(k, v) != v]
        return f"Property({', '.join([repr(self.kind), repr(self.message), *given])})"


@dataclass(frozen=True)
class PropertyOperands(Generic[T]):
    """The arguments of a PROPERTY. It fires in each cycle in which `holds` and `reset` are 0."""

    holds: T
    reset: T
    values: Sequence[T] = ()
    """What its message shows."""

    @staticmethod
    def of(args: Sequence[T]) -> PropertyOperands[T]:
        return PropertyOperands(args[0], args[1], args[2:])

    @property
    def args(self) -> tuple[T, ...]:
        return self.holds, self.reset, *self.values
