"""Ending a command on SIGTERM or SIGHUP as Ctrl-C does, so that no tool outlives it."""

from __future__ import annotations

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType


@contextmanager
def terminating_cleanly() -> Iterator[None]:
    """Tools run in process groups of their own, which a signal to the command does not reach."""
    received: list[int] = []

    def interrupt(number: int, frame: FrameType | None) -> None:
        if received:  # `timeout` and a closing terminal both signal twice
            return
        received.append(number)
        # Code that an exception cannot pass through, such as the prover, has its own handler.
        handler = signal.getsignal(signal.SIGINT)
        (handler if callable(handler) else signal.default_int_handler)(signal.SIGINT, frame)

    # What `nohup` or a calling program has set stays, and only the main thread may set any.
    endings = (signal.SIGTERM, signal.SIGHUP)
    on_main = threading.current_thread() is threading.main_thread()
    taken = [each for each in endings if on_main and signal.getsignal(each) is signal.SIG_DFL]
    for each in taken:
        signal.signal(each, interrupt)
    try:
        yield
    finally:
        if received:
            sys.exit(128 + received[0])
        for each in taken:
            signal.signal(each, signal.SIG_DFL)
