"""Where the bits of each type lie, and variables as rows of cells."""

from __future__ import annotations

import enum
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

from hwgen.errors import Location
from hwgen.importers.slang.bits import Bits, X, constant, join, whole

STRING_BITS = 8 * 1024
_MOST_NAMED = 256
"""The words of a larger array cannot be probed."""
_WIDEST_CELL = 64
"""A wider struct or array is cut at its members, so that each is chosen and stored by itself."""


class Form(enum.Enum):
    BITS = enum.auto()
    REAL = enum.auto()
    """The bits of a double. Only constants can be computed with."""
    STRING = enum.auto()
    """Its characters, at the low end."""
    OTHER = enum.auto()
    """A class, a queue or the like, which no hardware holds."""


@dataclass(frozen=True, eq=False)
class Layout:
    """A type as one vector. The leftmost element or the first member is highest, packed or not."""

    width: int
    signed: bool = False
    two_state: bool = False
    form: Form = Form.BITS
    packed: bool = True
    element: Layout | None = None
    left: int = 0
    right: int = 0
    members: Mapping[str, tuple[int, Layout]] = field(default_factory=dict)
    """The lowest bit and the type of each."""
    is_union: bool = False
    names: tuple[tuple[int, str], ...] = ()
    """Of an enum, the bits and the name of each member."""
    has_defaults: bool = False
    """Whether it holds a struct that gives a member a first value."""

    @property
    def count(self) -> int:
        return abs(self.left - self.right) + 1

    @property
    def is_unpacked_array(self) -> bool:
        return self.element is not None and not self.packed

    @cached_property
    def edges(self) -> tuple[int, ...]:
        """Where each cell starts, and where the last ends."""
        if self.width <= _WIDEST_CELL or self.is_union:
            return 0, self.width
        parts = list(self.members.values())
        if not parts and self.element and self.element.width > 1:
            parts = [(n * self.element.width, self.element) for n in range(self.count)]
        return tuple(sorted({0, self.width, *(low + e for low, part in parts for e in part.edges)}))

    def cut(self, value: Bits) -> list[Bits]:
        return [value.part(low, high - low) for low, high in pairwise(self.edges)]

    def named_parts(self, name: str, low: int = 0) -> Iterator[tuple[str, int, Layout]]:
        """Itself, its members and its words, as Verilog names them, each with its lowest bit."""
        if self.packed:
            yield name, low, self
        for member, (start, part) in self.members.items():
            yield from part.named_parts(f"{name}.{member}", low + start)
        if self.element and (self.element.members or not self.packed) and self.count <= _MOST_NAMED:
            for n in range(self.count):
                index = self.right + (n if self.left > self.right else -n)
                yield from self.element.named_parts(
                    f"{name}[{index}]", low + n * self.element.width
                )

    def blank(self, width: int) -> Bits:
        """What a variable holds before it is assigned, and what is read out of range."""
        return constant(0, width) if self.two_state else whole(X, width)

    def by_index(self, value: Bits) -> Bits:
        """With the lowest index of each unpacked array at the low end. It is its own inverse."""
        if self.packed:
            return value
        if self.element:
            items = [self.element.by_index(item) for item in value.pieces(self.element.width)]
            return join(reversed(items) if self.left < self.right else items)
        members = reversed(list(self.members.values()))
        return join(part.by_index(value.part(low, part.width)) for low, part in members)


class Layouts(dict[Any, Layout]):
    """By slang's type."""

    def __missing__(self, type: Any) -> Layout:
        self[type] = layout = self._of(type.canonicalType)
        return layout

    def _of(self, type: Any) -> Layout:
        kind = type.kind.name
        if type.isEnum:
            names = tuple((_bits_of(one.value.value, type.bitWidth), one.name) for one in type)
            return replace(self[type.baseType], names=names)
        if type.isIntegral and not type.isTaggedUnion:
            width, two_state, bounds = type.bitWidth, not type.isFourState, type.fixedRange
            is_array = kind == "PackedArrayType"
            element = self[type.elementType] if is_array else Layout(1, two_state=two_state)
            fields = [m for m in type if m.kind.name == "Field"] if type.isScope else []
            members = {one.name: (one.bitOffset, self[one.type]) for one in fields}
            shape = element, bounds.left, bounds.right, members, type.isPackedUnion
            return Layout(width, type.isSigned, two_state, Form.BITS, True, *shape)
        if kind == "FixedSizeUnpackedArrayType":
            element, bounds = self[type.elementType], type.range
            form = Form.OTHER if element.form is Form.OTHER else Form.BITS
            shape = element, bounds.left, bounds.right, {}, False
            row = Layout(
                bounds.width * element.width, False, element.two_state, form, False, *shape
            )
            return replace(row, has_defaults=element.has_defaults)
        if kind == "UnpackedStructType":
            members, width, given = {}, 0, False
            for one in reversed([m for m in type if m.kind.name == "Field"]):
                members = {one.name: (width, self[one.type]), **members}
                width += self[one.type].width
                given |= one.initializer is not None or self[one.type].has_defaults
            two_state = not type.isFourState
            return Layout(
                width, False, two_state, packed=False, members=members, has_defaults=given
            )
        if type.isFloating and type.bitWidth == 64:
            return Layout(64, two_state=True, form=Form.REAL)
        if type.isString:
            return Layout(STRING_BITS, two_state=True, form=Form.STRING)
        return Layout(0) if type.isVoid else Layout(1, form=Form.OTHER)


def _bits_of(number: Any, width: int) -> int:
    return -1 if number.hasUnknown else int(number) & (1 << width) - 1


class Segment(NamedTuple):
    """Some bits of a cell, and the value that they are given while a condition holds."""

    low: int
    data: Bits
    enable: int

    @property
    def high(self) -> int:
        return self.low + self.data.width


@dataclass(eq=False, slots=True)
class Cell:
    """A word of an array, a member of a wide struct, or else a whole variable."""

    variable: Variable
    low: int
    width: int


class Variable:
    """A net or a variable of one instance, or a local of one call."""

    def __init__(self, name: str, layout: Layout, where: Location | None) -> None:
        self.name, self.layout, self.where = name, layout, where
        self.word, self.dimensions = layout, list[Layout]()
        while self.word.element and not self.word.packed:
            self.dimensions.append(self.word)
            self.word = self.word.element
        self.depth = layout.width // self.word.width
        self.net: str | None = None
        """The kind of net that it is, such as `Wire` or `Tri1`."""
        self.is_local = False
        self.is_gone = False
        """Whether it is a local of a call or a block that has ended."""
        self.fixed: Bits | None = None
        """What an input port is connected to, or what a local holds until it is assigned."""
        self.cells: dict[int, Cell] = {}
        """Those that have been used, by their lowest bit."""

    def parts(self, low: int, width: int) -> Iterator[tuple[Cell, int, int]]:
        """The cells that hold some bits, each with the lowest and the number of those in it."""
        edges, size, end = self.word.edges, self.word.width, low + width
        while low < end:
            within = low % size
            number = bisect_right(edges, within) - 1
            start = low - within + edges[number]
            if (cell := self.cells.get(start)) is None:
                cell = self.cells[start] = Cell(self, start, edges[number + 1] - edges[number])
            count = min(end, start + cell.width) - low
            yield cell, low - start, count
            low += count

    def signal(self, low: int, width: int) -> Bits:
        """Some of its bits, as other processes see them."""
        if self.fixed is not None:
            return self.fixed.part(low, width)
        return join(Bits((run,), run[2]) for run in self.parts(low, width))

    def address(self, word: int) -> int:
        """From a word's position to its address, which rises with each index, or back."""
        address, step = 0, 1
        for dimension in reversed(self.dimensions):
            word, index = divmod(word, count := dimension.count)
            address += step * (count - 1 - index if dimension.left < dimension.right else index)
            step *= count
        return address

    def label(self, low: int, width: int) -> str:
        """Its name, with what selects those bits, such as `m[2][7:4]`."""
        name, layout = self.name, self.layout
        while width < layout.width:
            members = layout.members.items()
            inside = [(n, at, m) for n, (at, m) in members if at <= low <= at + m.width - width]
            if inside:
                member, start, layout = inside[0]
                name, low = f"{name}.{member}", low - start
                continue
            if layout.element is None:
                break
            size, step = layout.element.width, 1 if layout.left >= layout.right else -1
            first, last = (layout.right + step * (bit // size) for bit in (low + width - 1, low))
            if first != last:
                return f"{name}[{first}:{last}]"
            name, low, layout = f"{name}[{first}]", low % size, layout.element
        return name
