"""Vectors as NumPy's `.npz`: an array for each port. Nothing is ever pickled or unpickled."""

from __future__ import annotations

import io
import zipfile
import zlib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hwgen.errors import InputError
from hwgen.lang import Array, Complex, Enum, Struct, Type
from hwgen.lang.integers import Integer
from hwgen.running.values import Bytes, from_bytes, to_bytes
from hwgen.running.vectors.cells import parse
from hwgen.running.vectors.columns import columns_of, merge, split
from hwgen.running.vectors.headings import VERSION, VERSION_NAME, Names, Notify, check_version


def read(
    path: Path,
    types: Mapping[str, Type],
    needed: Collection[str],
    reset: str,
    clocks: Collection[str],
    notify: Notify,
) -> dict[str, Bytes]:
    """The bytes of those of the `needed` ports that the file has, and of its reset and clocks."""
    columns = columns_of(types)
    wanted = {port: types[port] for port in (*needed, reset, *clocks)}
    scalars = {column.name: column.type for column in columns if column.port in wanted}
    names = Names([*types, *(column.name for column in columns)], reset)
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.namelist()
            headings = [member.removesuffix(".npy") for member in members]
            if needed and headings == [f"arr_{i}" for i in range(len(needed))]:
                headings = list(needed)
                notify(f"{path} names no arrays, so they were read as {', '.join(needed)}")
            given = {names.find(heading) for heading in headings}
            as_columns = {column.port for column in columns if column.name in given}
            found = names.among(headings, [n for n in needed if n not in as_columns], str(path))
            usable = {*wanted, *scalars, VERSION_NAME}
            used = {i: name for name, i in found.items() if name in usable}
            arrays = {
                name: np.lib.format.read_array(archive.open(members[i]), allow_pickle=False)
                for i, name in used.items()
            }
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"{path} is not a file of plain arrays: {error}",
            hint="write it with np.savez; hwgen never unpickles, so save wide integers as strings",
        ) from None
    check_version(arrays.pop(VERSION_NAME, VERSION), str(path))
    ports, parts = {}, {}
    for name, values in arrays.items():
        place = f"{path}: {name}"
        if name in scalars and values.dtype.kind in "US":
            places = [f"{place}{list(index)}" for index in np.ndindex(values.shape)]
            rows = parse(scalars[name], values.astype(str).ravel().tolist(), places)
            parts[name] = rows.reshape(*values.shape, rows.shape[-1])
        elif name in wanted:
            ports[name] = _to_bytes(wanted[name], values, place)
        else:
            parts[name] = _to_bytes(scalars[name], values, place)
    parts_by_port = merge(columns, parts, str(path))
    for name in ports.keys() & parts_by_port.keys():
        raise InputError(f"{path}: {name} is there twice, whole and in parts", hint="remove one")
    if ignored := [repr(heading) for i, heading in enumerate(headings) if i not in used]:
        notify(f"{path}: ignored these arrays: {'; '.join(ignored)}")
    return ports | parts_by_port


def _to_bytes(type: Type, values: NDArray[Any], place: str) -> Bytes:
    data = to_bytes(type, values, place)
    _refuse_rounded_integers(type, values, place)
    return data


def _refuse_rounded_integers(type: Type, values: NDArray[Any], place: str) -> None:
    while isinstance(type, Array):
        type = type.element
    if isinstance(type, Complex) and not values.dtype.names:
        for part in values.real, values.imag:
            _refuse_rounded_integers(type.part, part, place)
    elif isinstance(type, Struct) and values.dtype.names:
        for name, field in type.fields:
            _refuse_rounded_integers(field, values[name], f"{place}.{name}")
    elif isinstance(type, Integer | Enum) and values.dtype.kind == "f":
        bits = np.finfo(values.dtype).nmant + 1
        if (np.abs(values) >= 2.0**bits).any():
            raise InputError(
                f"{place} is a {values.dtype} array, which rounds integers from 2**{bits} up",
                hint="save it with an integer dtype, or as strings",
            )


def write(types: Mapping[str, Type], ports: Mapping[str, Bytes], shape: tuple[int, ...]) -> bytes:
    arrays = {name: from_bytes(types[name], data) for name, data in ports.items()}
    as_text = {name: ports[name] for name, values in arrays.items() if not _is_plain(values.dtype)}
    arrays = {name: values for name, values in arrays.items() if name not in as_text}
    for name, cells in split(columns_of(types), as_text).items():
        arrays[name] = np.array(cells).reshape(shape)
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:  # np.savez cannot take a port called `file`
        for name, values in (arrays | {VERSION_NAME: np.array(VERSION)}).items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, values, allow_pickle=False)
    return data.getvalue()


def is_result(path: Path) -> bool:
    """Whether a file has the arrays that `write` gives it, with none added after them."""
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.namelist()[-1:] == [f"{VERSION_NAME}.npy"]
    except zipfile.BadZipFile:
        return False


def _is_plain(dtype: np.dtype[Any]) -> bool:
    """Whether NumPy stores it faithfully without pickling."""
    if dtype.names is not None:
        return all(_is_plain(dtype[name].base) for name in dtype.names)
    return dtype.isbuiltin == 1 and dtype.kind in "iufc"
