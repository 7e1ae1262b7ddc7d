"""The command line: arguments and presentation, and no logic."""

from __future__ import annotations

import os
import sys
import traceback
import warnings

from hwgen.cli.app import app
from hwgen.cli.signals import terminating_cleanly
from hwgen.errors import HwgenError, Mismatch, Undecided, raised_at


def main(arguments: list[str] | None = None) -> None:
    """Exits with 0 when fine, 1 on a mismatch or a missed goal, 2 when it could not run."""
    try:
        with terminating_cleanly(), warnings.catch_warnings():
            warnings.showwarning = _show_warning
            app(arguments, prog_name="hwgen")
    except Exception as error:
        if os.environ.get("HWGEN_TRACEBACK"):
            traceback.print_exc()
        print(_explained(error), file=sys.stderr)
        sys.exit(1 if isinstance(error, Mismatch | Undecided) else 2)


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    print(f"warning: {message}", file=sys.stderr)


def _explained(error: Exception) -> HwgenError:
    if isinstance(error, HwgenError):
        return error
    where = raised_at(error)
    if isinstance(error, OSError | MemoryError) and where is None:
        return HwgenError(str(error) or "out of memory")
    return HwgenError(
        f"{type(error).__name__}: {error}",
        where=where,
        hint="set HWGEN_TRACEBACK=1 to see the whole traceback",
    )
