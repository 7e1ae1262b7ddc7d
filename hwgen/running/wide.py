"""Arrays of Python ints that are wider than 64 bits, to and from rows of little-endian bytes.

Python takes about 0.1 microseconds for each int, which is longer than most designs take for a
cycle. But a wide port often holds its value for many cycles, so each repeat is converted only once.
"""

from __future__ import annotations

import math
import pickle
from itertools import pairwise, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hwgen.engines import arrays
from hwgen.ir import Field

Bytes = NDArray[np.uint8]

_FEW = 16
_BATCH = 1 << 11
"""How many ints are converted at a time, so that all the steps work within the cache."""
_SEARCHED = 1 << 16
"""Likewise, among how many rows repeats are looked for."""
_FEWEST_CYCLES = 64
_SLOTS = 1 << 16


def to_ints(data: Bytes, signed: bool) -> NDArray[Any]:
    """An object array with an int for the bytes along the last axis. Axis 0 is time."""
    *shape, size = data.shape
    count = math.prod(shape)
    if count <= _FEW:
        rows = data.reshape(count, size)
        few = [int.from_bytes(row.tobytes(), "little", signed=signed) for row in rows]
        return np.array(few, object).reshape(shape)
    data = np.ascontiguousarray(data).reshape(shape[0], -1, size)
    ints = np.empty(data.shape[:2], object)
    step = max(_SEARCHED // data.shape[1], _FEWEST_CYCLES)
    for first in range(0, len(data), step):
        part, made = data[first : first + step], ints[first : first + step]
        changed = _changes(part)
        places, rows = np.flatnonzero(changed), part.reshape(-1, size)
        if 4 * len(places) > 3 * len(rows):
            _make_ints(rows, signed, made.reshape(-1))
            continue
        new = np.empty(len(places), object)
        _make_ints(rows.take(places, 0), signed, new)
        latest = np.zeros(changed.shape, np.intp)
        latest.reshape(-1)[places] = np.arange(len(places))
        new.take(_running_maximum(latest), out=made, mode="clip")
    return ints.reshape(shape)


def _changes(data: Bytes) -> NDArray[np.bool_]:
    """Whether each row differs from its lane's in the cycle before."""
    words, changed = data.view(np.uint64), np.zeros(data.shape[:2], np.bool_)
    changed[0] = True
    # `any` along so short an axis would be several times slower.
    differs = words[1:] != words[:-1]
    flags = differs.view(f"u{math.gcd(words.shape[2], 8)}")
    for column in range(flags.shape[2]):
        changed[1:] |= flags[..., column] != 0
    return changed


def _running_maximum(numbers: NDArray[np.intp]) -> NDArray[np.intp]:
    """Along axis 0, in place. NumPy's own goes lane by lane, which is slow if there are many."""
    if numbers.shape[1] < 256:
        return np.maximum.accumulate(numbers, out=numbers)
    for before, row in pairwise(numbers):
        np.maximum(before, row, out=row)
    return numbers


def _make_ints(rows: Bytes, signed: bool, ints: NDArray[Any]) -> None:
    # A pickle holds a long int as these same bytes, so one call makes many ints. That is quicker
    # than `int.from_bytes` on each. Every opcode is written here: the data are only ever operands.
    size = rows.shape[1]
    length = size + (not signed)
    heading = pickle.LONG4 + length.to_bytes(4, "little")
    items = np.zeros((min(len(rows), _BATCH), len(heading) + length), np.uint8)
    items[:, : len(heading)] = np.frombuffer(heading, np.uint8)
    for first in range(0, len(rows), _BATCH):
        part = rows[first : first + _BATCH]
        items[: len(part), len(heading) : len(heading) + size] = part
        text = b"".join([pickle.MARK, items[: len(part)].ravel().data, pickle.LIST, pickle.STOP])
        ints[first : first + _BATCH] = np.fromiter(pickle.loads(text), object, len(part))


def from_ints(values: NDArray[Any], field: Field) -> Bytes | None:
    """With one more axis, of bytes. None unless every item is a Python int that the field holds."""
    ints = np.ascontiguousarray(values, object).reshape(-1)
    data = arrays.empty((len(ints), field.size), "the bytes of a wide input")
    for first in range(0, len(ints), _SEARCHED):
        part, rows = ints[first : first + _SEARCHED], data[first : first + _SEARCHED]
        distinct, which = _distinct(part)
        made = rows if which is None else np.empty((len(distinct), field.size), np.uint8)
        if not _make_bytes(distinct, field, made):
            return None
        if which is not None:
            made.take(which, 0, out=rows, mode="clip")
    return data.reshape(*values.shape, field.size)


def _distinct(objects: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp] | None]:
    """Those that are not repeats, and where each of all is among them. None if there are few."""
    if len(objects) < _BATCH:
        return objects, None
    # Each object's address picks a slot, which one object wins. A repeat of that one is found.
    addresses = np.frombuffer(objects.data, np.intp)
    slots, winners = addresses >> 4, np.zeros(_SLOTS, np.intp)
    slots &= _SLOTS - 1
    winners[slots] = np.arange(1, len(objects) + 1)
    used = np.flatnonzero(winners != 0)
    if 2 * len(used) > len(objects):
        return objects, None
    places = winners[used] - 1
    winners[used] = np.arange(len(used))
    which = winners.take(slots)
    losers = np.flatnonzero(addresses[places].take(which) != addresses)
    which[losers] = np.arange(len(used), len(used) + len(losers))
    return objects[np.concatenate([places, losers])], which


def _make_bytes(ints: NDArray[Any], field: Field, rows: Bytes) -> bool:
    """Says whether all were Python ints that the field holds."""
    order: Any = "little"
    size, text = field.size, rows.reshape(-1).data
    for first in range(0, len(ints), _BATCH):
        part = ints[first : first + _BATCH].tolist()
        try:
            made = b"".join(
                [int.to_bytes(n, size, order, signed=True) for n in part]
                if field.signed
                else map(int.to_bytes, part, repeat(size), repeat(order))
            )
        except (TypeError, OverflowError):
            return False
        text[first * size : first * size + len(made)] = made
    return field.width == 8 * size or bool(fits(rows, field).all())


def fits(data: Bytes, field: Field) -> NDArray[np.bool_]:
    """Whether each row's bits above the field's width are zeros, or copies of its sign."""
    top = data.view(np.int64 if field.signed else np.uint64)[..., -1]
    spare = 8 * field.size - field.width
    return np.asarray(top << spare >> spare == top)


def extended(data: Bytes, field: Field) -> Bytes:
    """A copy in which the bits above the field's width are zeros, or copies of its sign."""
    words = data.copy().view(np.int64 if field.signed else np.uint64)
    spare = 8 * field.size - field.width
    words[..., -1] = words[..., -1] << spare >> spare
    return words.view(np.uint8)
