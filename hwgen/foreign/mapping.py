"""Calling a function on each row of some arrays, where they lie, on several threads."""

from __future__ import annotations

import ctypes
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from math import prod
from typing import Any

import numpy as np

from hwgen.foreign import host
from hwgen.foreign.glue import Place
from hwgen.ir import Compound, Function, Parameter

Layout = tuple[np.dtype[Any], bool]
"""The dtype of a contiguous array, and whether it has a row for each call and not one for all."""

_GROUP = 64
"""Each part of the work starts at a multiple of this many rows."""
# In seconds.
_WORTH_A_THREAD = 250e-6
_BRIEF = 0.02
"""Python handles Ctrl-C only between calls, so each takes no longer than about this."""

_GROWTH = 256
"""A pace is trusted for this many times the rows that it was measured on."""

_paces: dict[str, tuple[float, int]] = {}
"""The CPU seconds that a row took when each entry last ran, and how many rows that was."""


def map_rows(
    function: Function,
    rows: int,
    layouts: tuple[Layout, ...],
    addresses: Sequence[int],
    threads: int | None,
) -> None:
    """The arrays are one for each argument, then one for the result and for each `Out`."""
    code = host.map_code(function, _places(function, layouts))
    entry, pointers = code.entry, [*map(ctypes.c_void_p, addresses)]

    def run(first: int, stop: int) -> None:
        entry(ctypes.c_int64(first), ctypes.c_int64(stop), *pointers)

    done = 0
    while done < rows:
        pace, measured = _paces.get(code.symbol, (0, 0))
        stop = min(rows, done + (_GROWTH * measured or _GROUP))
        seconds, began = pace * (stop - done), time.process_time()
        workers = int(seconds / _WORTH_A_THREAD)
        workers = min(workers, threads or len(os.sched_getaffinity(0))) if workers else 1
        if (parts := max(int(seconds / _BRIEF), 4 * workers - 3)) == 1:
            run(done, stop)
        else:
            step = -(-(stop - done) // (parts * _GROUP)) * _GROUP
            _share(run, deque((k, min(k + step, stop)) for k in range(done, stop, step)), workers)
        _paces[code.symbol] = (time.process_time() - began) / (stop - done), stop - done
        done = stop


@lru_cache(maxsize=1024)
def _places(function: Function, layouts: tuple[Layout, ...]) -> tuple[Place, ...]:
    values = [p for p in function.parameters if not p.out]
    values += [function.returns] if function.returns else []
    values += [p for p in function.parameters if p.out]
    return tuple(
        Place(pointer, offset, prod(_axes(value)) * dtype.itemsize * varies, steps)
        for pointer, (value, (dtype, varies)) in enumerate(zip(values, layouts, strict=True))
        for offset, steps in _columns(value, dtype)
    )


def _axes(value: Parameter | Compound) -> tuple[int, ...]:
    if isinstance(value, Compound):
        return value.axes
    return (value.length,) if value.length else ()


def _columns(
    value: Parameter | Compound, dtype: np.dtype[Any]
) -> Iterator[tuple[int, tuple[int, ...]]]:
    """The offset and the steps of each. `dtype` is that of one place along the value's axes."""
    axes = _axes(value)
    own = tuple(prod(axes[k + 1 :]) * dtype.itemsize for k in range(len(axes)))
    if isinstance(value, Parameter) or not value.fields:
        yield 0, own
        return
    assert dtype.fields
    for name, member in value.fields:
        inner, start = dtype.fields[name][:2]
        yield from ((start + at, own + steps) for at, steps in _columns(member, inner.base))


def _share(run: Callable[[int, int], None], parts: deque[tuple[int, int]], threads: int) -> None:
    def work() -> None:
        while True:
            try:
                part = parts.popleft()
            except IndexError:
                return
            run(*part)

    others = [threading.Thread(target=work) for _ in range(threads - 1)]
    try:
        for thread in others:
            thread.start()
        work()
    finally:
        # After Ctrl-C too, the caller's arrays must outlive every thread that writes to them.
        parts.clear()
        for thread in others:
            if thread.ident:
                thread.join()
