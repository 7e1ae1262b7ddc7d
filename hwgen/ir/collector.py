"""Keeping Python's cycle collector out of the way of large netlists."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def paused_collector() -> Iterator[None]:
    """Nodes form no cycles, yet scanning millions of them again and again doubles the time."""
    if was_enabled := gc.isenabled():  # else another thread's pause may be about to end
        gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
