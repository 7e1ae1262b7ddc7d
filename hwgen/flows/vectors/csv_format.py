"""Vectors as CSV: a column for each scalar, and a row for each cycle."""

from __future__ import annotations

import csv
import io
import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from hwgen.errors import InputError
from hwgen.flows.values import Bytes
from hwgen.flows.vectors.columns import (
    VERSION,
    VERSION_NAME,
    Names,
    check_version,
    columns_of,
    merge,
    parse,
    split,
)
from hwgen.lang import Type, UInt

Row = tuple[int, list[str]]
"""A line number and its cells."""


def _lane_name(types: Mapping[str, Type]) -> str:
    return "hwgen_lane" if "lane" in types else "lane"


def read(path: Path, types: Mapping[str, Type]) -> dict[str, Bytes]:
    columns = columns_of(types)
    lane = _lane_name(types)
    names = Names([*(column.name for column in columns), lane, VERSION_NAME])
    (line, headings), *rows = _table(path, names)
    found = names.among(headings, f"{path}, row {line}")
    rows = [(number, cells) for number, cells in rows if cells != headings]
    if not rows:
        raise InputError(f"{path} has headings but no values", hint="add a row for each cycle")
    for number, cells in rows:
        for i, cell in enumerate(cells):
            if cell.strip() and not (i < len(headings) and headings[i].strip()):
                raise InputError(
                    f"{path}, row {number}, column {i + 1}: {cell!r} has no heading",
                    hint="remove it; a decimal comma needs quotes or another separator",
                )
    scalars = {column.name: column.type for column in columns} | {lane: UInt(64)}
    data = {}
    for name, i in found.items():
        cells = [row[i] if i < len(row) else "" for _, row in rows]
        if name == VERSION_NAME:
            check_version(cells[0], str(path))
        else:
            places = [f"{path}, row {number}, column {name}" for number, _ in rows]
            data[name] = parse(scalars[name], cells, places)
    if lane in data:
        numbers = data[lane].view(np.uint64)[:, 0]
        counts = np.unique(numbers, return_counts=True)[1]
        if counts.min() != counts.max():
            raise InputError(
                f"{path}: its lanes have from {counts.min()} to {counts.max()} rows",
                hint="give every lane the same number of cycles",
            )
        order = np.argsort(numbers, kind="stable").reshape(len(counts), -1).T
        data = {name: values[order] for name, values in data.items()}
    return merge(columns, data, str(path))


def _table(path: Path, names: Names) -> list[Row]:
    """The rows that are not blank, from the headings on, split as best matches the ports."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text", hint="save it as CSV UTF-8") from None
    best: tuple[tuple[int, int], list[Row]] = (1, 0), []
    for separator in ",;\t| ":
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        try:
            rows = [(reader.line_num, cells) for cells in reader if "".join(cells).strip()]
        except csv.Error as error:
            raise InputError(f"{path}, row {reader.line_num}: {error}") from None
        rows = [
            (number, cells) for number, cells in rows if cells[0][:1] != "#" or names.find(cells[0])
        ]
        for start, (_, cells) in enumerate(rows[:100]):
            known = [names.find(cell) is not None for cell in cells if cell.strip()]
            # A title may mention a port, but not as all of its words.
            matches = sum(known) if separator != " " or all(known) else 0
            score = matches, 1 + (len(cells) > 1 and separator != " ")
            if score > best[0]:
                best = score, rows[start:]
    if not best[1]:
        raise InputError(
            f"{path} has no row of headings that names a port",
            hint=f"start it with the line {','.join(list(names.exact)[:-2][:12])}",
        )
    return best[1]


def write(types: Mapping[str, Type], ports: Mapping[str, Bytes], shape: tuple[int, ...]) -> bytes:
    cells = split(columns_of(types), ports)
    lanes = math.prod(shape[1:])
    if len(shape) > 1:
        cells = {_lane_name(types): [str(n) for n in range(lanes)] * shape[0], **cells}
    cells[VERSION_NAME] = [str(VERSION)] * math.prod(shape)
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([cells, *zip(*cells.values())])
    return text.getvalue().encode()
