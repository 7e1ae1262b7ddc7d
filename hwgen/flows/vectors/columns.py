"""A design's ports as columns of text, one for each scalar."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal, InvalidOperation, localcontext
from difflib import get_close_matches
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hwgen.errors import InputError, suggest
from hwgen.flows.values import Bytes, from_bytes, to_bytes
from hwgen.lang import Array, Enum, Struct, Type
from hwgen.lang.integers import Integer
from hwgen.lang.scalar import Scalar

VERSION = 1
VERSION_NAME = "hwgen_version"

_PATTERN = re.compile(r"(?:0|\d*')([xhbo])([0-9a-f_]+)")
_BASES = {"x": 16, "h": 16, "b": 2, "o": 8}
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,]\d{3})+")


class Column(NamedTuple):
    name: str
    """Such as `taps[2].re`."""
    port: str
    type: Scalar


def columns_of(types: Mapping[str, Type]) -> list[Column]:
    def walk(name: str, type: Type) -> Iterator[tuple[str, Any]]:
        if isinstance(type, Array):
            for index in range(type.length):
                yield from walk(f"{name}[{index}]", type.element)
        elif isinstance(type, Struct):
            for field, inner in type.fields:
                yield from walk(f"{name}.{field}", inner)
        else:
            yield name, type

    return [Column(name, port, t) for port, type in types.items() for name, t in walk(port, type)]


class Names:
    """Finds the name that a heading means, whatever its letter case and punctuation."""

    def __init__(self, names: Sequence[str]) -> None:
        self.exact = dict.fromkeys(names)
        self.loose: dict[str, list[str]] = {}
        for name in self.exact:
            self.loose.setdefault(self._loosened(name), []).append(name)

    @staticmethod
    def _loosened(name: str) -> str:
        return " ".join(re.findall(r"[^\W_]+", name.casefold()))

    def find(self, heading: str) -> str | None:
        near = self.loose.get(self._loosened(heading), [])
        return (
            heading.strip()
            if heading.strip() in self.exact
            else near[0]
            if len(near) == 1
            else None
        )

    def among(self, headings: Sequence[str], place: str) -> dict[str, int]:
        """Where each name is. Other headings are the user's own, unless they look misspelt."""
        found: dict[str, int] = {}
        for position, heading in enumerate(headings):
            if (name := self.find(heading)) and found.setdefault(name, position) != position:
                raise InputError(f"{place}: {name} is there twice", hint="remove one")
        absent = [name for name in self.exact if name not in found]
        for heading in headings:
            near = get_close_matches(heading.strip().lower(), absent, n=1, cutoff=0.66)
            if near and not self.find(heading):
                raise InputError(f"{place}: {heading!r} is not a port", hint=suggest(heading, near))
        return found


def check_version(version: Any, place: str) -> None:
    if not re.fullmatch(rf"({VERSION}([.,]0*)?)?", str(version).strip()):
        raise InputError(
            f"{place}: the file has format version {version}, and this hwgen reads {VERSION}",
            hint="upgrade hwgen",
        )


def parse(type: Scalar, cells: Sequence[str], places: Sequence[str]) -> Bytes:
    """A row of bytes for each cell. `places` name the cells in errors."""
    values = np.zeros(len(cells), object)
    patterns = np.zeros(len(cells), object)
    is_pattern = np.zeros(len(cells), bool)
    for i, cell in enumerate(cells):
        text = cell.strip().lower().replace("\N{MINUS SIGN}", "-")
        try:
            if match := _PATTERN.fullmatch(text):
                patterns[i], is_pattern[i] = int(match[2], _BASES[match[1]]), True
            else:
                values[i] = _number(type, text)
        except (ValueError, InvalidOperation) as error:
            raise InputError(
                f"{places[i]}: {cell!r} is not a number" if text else f"{places[i]} is empty",
                hint=error.hint
                if isinstance(error, _Ambiguous)
                else "write 42, -7, 0x2A or 0b101010",
            ) from None
    rows = np.empty((len(cells), len(to_bytes(type, 0, "", raw=True))), np.uint8)
    for chosen, given, raw in ((is_pattern, patterns, True), (~is_pattern, values, False)):
        try:
            rows[chosen] = to_bytes(type, given[chosen], "", raw)
        except InputError as error:
            unfit: Any = error.__cause__
            i = np.flatnonzero(chosen)[unfit.index[0]]
            raise InputError(
                f"{places[i]}: {type} cannot hold {cells[i].strip()}", hint=error.hint
            ) from None
    return rows


class _Ambiguous(ValueError):
    def __init__(self, hint: str) -> None:
        self.hint = hint


def _number(type: Scalar, text: str) -> Any:
    if text.isdecimal() and len(text) < 100:
        return int(text)
    words = {"false": 0, "true": 1}
    if isinstance(type, Enum):
        words = {name.lower(): member.value for name, member in type.members.__members__.items()}
    if text in words:
        return words[text]
    whole = isinstance(type, Integer | Enum)
    if _GROUPED.fullmatch(text) and (whole or "," in text):
        raise _Ambiguous("it could be thousands or a fraction: write it without a separator")
    if whole and re.fullmatch(r"[+-]?[\d.,]+e[+-]?\d+", text):
        raise _Ambiguous("a spreadsheet may have dropped its digits: format the column as text")
    if re.fullmatch(r"-0[xbo]\w+", text):
        return int(text, 0)
    number = Decimal(text.replace(",", "."))
    if not number.is_finite() or not number:
        return float(number)  # which keeps the sign of a zero
    if abs(number.adjusted()) > 100_000:
        raise ValueError
    # The shortest text of a double, as Python prints it, stands for that double.
    return (
        float(number) if not whole and Decimal(repr(float(number))) == number else Fraction(number)
    )


def render(type: Scalar, rows: Bytes) -> list[str]:
    """The cell for each row of bytes. `parse` gives the same bytes back."""
    values, patterns = (from_bytes(type, rows, raw).tolist() for raw in (False, True))
    return [
        hex(pattern) if value != value or type.width > 4096 else _text(value)
        for value, pattern in zip(values, patterns)
    ]


def _text(value: Any) -> str:
    if not isinstance(value, Fraction):
        return repr(value)
    with localcontext(prec=value.numerator.bit_length() + value.denominator.bit_length() + 1):
        return f"{Decimal(value.numerator) / value.denominator:f}"


def split(columns: Sequence[Column], ports: Mapping[str, Bytes]) -> dict[str, list[str]]:
    """Each column's cells, from each port's bytes."""
    cells, starts = {}, dict.fromkeys(ports, 0)
    for name, port, type in (column for column in columns if column.port in ports):
        end = starts[port] + len(to_bytes(type, 0, "", raw=True))
        part: NDArray[Any] = ports[port][..., starts[port] : end]
        cells[name] = render(type, np.ascontiguousarray(part).reshape(-1, part.shape[-1]))
        starts[port] = end
    return cells


def merge(columns: Sequence[Column], found: Mapping[str, Bytes], place: str) -> dict[str, Bytes]:
    """The bytes of each port that has any column, from those of its columns."""
    present = {column.port for column in columns if column.name in found}
    parts: dict[str, list[Bytes]] = {}
    for name, port, _ in (column for column in columns if column.port in present):
        if name not in found:
            raise InputError(
                f"{place} has no column {name}", hint=f"{port} needs one for each scalar"
            )
        parts.setdefault(port, []).append(found[name])
    return {port: np.concatenate(arrays, axis=-1) for port, arrays in parts.items()}
