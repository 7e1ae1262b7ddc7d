"""Aligned arrays, with the memory of large ones used again once nothing refers to it."""

from __future__ import annotations

import ctypes
import math
import re
import weakref
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hwgen.errors import LaunchError, here
from hwgen.ir import Netlist
from hwgen.ir.rows import Rows

CACHE_LINE = 64
_PAGE = 4096
_SMALLEST_KEPT = 1 << 17
"""From about this size malloc asks the system for fresh pages, and a first write to those takes
several times as long as a fast kernel does."""
_MOST_KEPT = 1 << 30
_SURELY_FITS = 1 << 28

_spare: deque[NDArray[np.uint8]] = deque(maxlen=64)


def address(array: NDArray[Any]) -> int:
    """As `array.ctypes.data`, which is slow enough to show in a short run."""
    if array.size and array.flags.carray:
        return ctypes.addressof(ctypes.c_char.from_buffer(array))  # type: ignore[arg-type]
    return int(array.ctypes.data)


def _check_room(size: int, what: str) -> None:
    """Refuses what cannot fit, which the system might grant and then kill the process for."""
    if size > _SURELY_FITS and size > _available():
        raise _out_of_memory(size, what)


def _available() -> int:
    """The bytes that the system could give now, within any limit on this container."""
    free = re.findall(r"(?:MemAvailable|SwapFree): *(\d+) kB", Path("/proc/meminfo").read_text())
    room = 1024 * sum(map(int, free)) + sum(kept.size for kept in _spare.copy())
    with suppress(OSError, ValueError):  # there is no limit
        room = min(room, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return room


def _out_of_memory(size: int, what: str) -> LaunchError:
    return LaunchError(
        f"out of memory: {what} would take {size / 2**30:,.1f} GiB",
        hint="run fewer cycles or lanes at a time",
        where=here(),
    )


def empty(shape: tuple[int, ...], what: str, line: int = 0) -> NDArray[np.uint8]:
    """Bytes that start on a cache line: if they are many, on that one of a page.

    `what` names them if there is no room.
    """
    size = math.prod(shape)
    _check_room(size, what)
    period = CACHE_LINE if size < _SMALLEST_KEPT else _PAGE
    try:
        block = _take(size + period)
    except MemoryError:
        raise _out_of_memory(size, what) from None
    start = (line * CACHE_LINE - address(block)) % period
    if size < _SMALLEST_KEPT:
        return block[start : start + size].reshape(shape)
    # NumPy makes every view refer to this array and not to the block, as a memoryview is between.
    owner = np.frombuffer(block.data, np.uint8, size, start)
    weakref.finalize(owner, _keep, block).atexit = False
    return owner.reshape(shape)


def outputs(netlist: Netlist, cycles: int, lanes: int) -> list[Rows]:
    """Room for each output of a run."""
    what = f"the outputs of {cycles:,} cycles in {lanes:,} lanes"
    sizes = [port.size for port in netlist.outputs]
    _check_room(cycles * lanes * sum(sizes), what)
    # Ports that are written in step would otherwise compete for one set of the cache.
    return [empty((cycles, lanes, size), what, 11 * k) for k, size in enumerate(sizes)]


def _take(size: int) -> NDArray[np.uint8]:
    if size >= _SMALLEST_KEPT:
        with suppress(IndexError):  # another thread took the last
            for _ in range(len(_spare)):
                block = _spare.pop()
                if size <= block.size <= size + size // 4:
                    return block
                _spare.appendleft(block)
    try:
        return np.empty(size, np.uint8)
    except MemoryError:
        _spare.clear()
        return np.empty(size, np.uint8)


def _keep(block: NDArray[np.uint8]) -> None:
    if block.size <= _MOST_KEPT:
        _spare.append(block)
        with suppress(IndexError):
            while sum(kept.size for kept in _spare.copy()) > _MOST_KEPT:
                _spare.popleft()
