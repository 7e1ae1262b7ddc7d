"""Values as runs of bits, so that selecting and joining bits makes no logic."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

CONST, X, Z = -1, -2, -3
Run = tuple[Any, int, int]
"""A source, its lowest bit and a width. The source is the number of a node, a variable's `Cell`,
`X` or `Z`. For `CONST`, the value stands in place of the lowest bit."""


class Bits(NamedTuple):
    """A value with no sign. Its lowest run comes first."""

    runs: tuple[Run, ...]
    width: int

    @property
    def value(self) -> int | None:
        """If it is a constant with no X or Z."""
        runs = self.runs
        return runs[0][1] if len(runs) == 1 and runs[0][0] == CONST else None if runs else 0

    @property
    def is_literal(self) -> bool:
        """Whether it is a constant, which may have an X or a Z."""
        return all(run[0] in (CONST, X, Z) for run in self.runs)

    def part(self, low: int, width: int) -> Bits:
        if width == self.width:
            return self
        runs = []
        end = low + width
        for source, first, size in self.runs:
            if low < size and low < end:
                count = min(end, size) - low
                if source == CONST:
                    runs.append((CONST, first >> low & (1 << count) - 1, count))
                else:
                    runs.append((source, 0 if source in (X, Z) else first + low, count))
            low, end = max(low - size, 0), end - size
            if end <= 0:
                break
        return Bits(tuple(runs), width)

    def placed(self) -> Iterator[tuple[int, Run]]:
        """Each run, after its position."""
        position = 0
        for run in self.runs:
            yield position, run
            position += run[2]

    def mask(self, *sources: int) -> int:
        """Which bits come from any of those."""
        return sum((1 << run[2]) - 1 << at for at, run in self.placed() if run[0] in sources)

    def zeroed(self, mask: int) -> Bits:
        """With zero in the bits of a mask."""
        parts, low = [], 0
        while mask >> low:
            rest = mask >> low
            ends = ~rest if rest & 1 else rest
            size = (ends & -ends).bit_length() - 1
            parts.append(constant(0, size) if rest & 1 else self.part(low, size))
            low += size
        return join([*parts, self.part(low, self.width - low)]) if parts else self

    def known(self) -> Bits:
        """With zero for each X and Z."""
        return self if self.value is not None else self.zeroed(self.mask(X, Z))

    def resized(self, width: int) -> Bits:
        """Cut, or extended with zeros."""
        if width <= self.width:
            return self.part(0, width)
        return join([self, constant(0, width - self.width)])

    def pieces(self, width: int) -> list[Bits]:
        """Lowest first. The last may be narrower."""
        return [self.part(low, min(width, self.width - low)) for low in range(0, self.width, width)]


EMPTY = Bits((), 0)


def constant(value: int, width: int) -> Bits:
    return Bits(((CONST, value & (1 << width) - 1, width),), width) if width else EMPTY


def whole(source: Any, width: int) -> Bits:
    """The low bits of a node or a cell, or that many of `X` or `Z`."""
    return Bits(((source, 0, width),), width) if width else EMPTY


def join(parts: Iterable[Bits]) -> Bits:
    """Lowest first."""
    runs: list[Run] = []
    total = 0
    for part in parts:
        total += part.width
        rest = part.runs
        if runs and rest and runs[-1][0] == rest[0][0]:
            (source, low, size), (_, next_low, next_size) = runs[-1], rest[0]
            if source == CONST:
                runs[-1], rest = (CONST, low | next_low << size, size + next_size), rest[1:]
            elif source in (X, Z) or low + size == next_low:
                runs[-1], rest = (source, low, size + next_size), rest[1:]
        runs += rest
    return Bits(tuple(runs), total)


def of_digits(digits: str) -> Bits:
    """From binary digits, `x` and `z`, highest first."""
    undefined = {"x": X, "z": Z}
    return join(
        whole(undefined[digit], 1) if digit in undefined else constant(int(digit), 1)
        for digit in reversed(digits)
    )
