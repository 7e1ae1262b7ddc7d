"""Changing files that other processes may be using: atomic writes, and locks."""

from __future__ import annotations

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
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


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Holds a lock, which the system releases if the process is killed.

    The file is made if need be, and stays. Only the lock's holder may remove it.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    while True:
        with path.open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if os.fstat(lock.fileno()).st_nlink:  # else the last holder removed it while we waited
                yield
                return
