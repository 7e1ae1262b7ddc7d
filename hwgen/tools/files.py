"""Writing a file so that no reader ever sees half of it."""

from __future__ import annotations

import os
from pathlib import Path

from hwgen.errors import InputError


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    """Replaces a file whole, or leaves it as it was. It makes the folder and follows links."""
    given = Path(path)
    try:
        if given.exists() and not given.is_file():
            given.write_bytes(data)  # a pipe or a device must not be replaced
            return
        target = Path(os.path.realpath(given))
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".hwgen-{os.urandom(8).hex()}")
        try:
            draft.write_bytes(data)
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {given}: {error.strerror}") from None
