"""Connecting to a Dask scheduler."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from hwgen.errors import ToolError


@contextmanager
def connected(address: str | None) -> Iterator[Any]:
    """A Dask client, or None with no address. Dask runs a lost worker's tasks again."""
    if address is None:
        yield None
        return
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise ToolError("a scheduler needs Dask", hint="install the extra hwgen[cluster]") from None
    with ExitStack() as stack:
        try:
            client = stack.enter_context(Client(address, timeout=10, set_as_default=False))
            client.wait_for_workers(1, timeout=30)
        except (OSError, ValueError) as error:
            raise ToolError(
                f"no Dask scheduler with a worker answers at {address}: {error}",
                hint="start `dask scheduler`, and `dask worker ADDRESS` on each machine",
            ) from None
        try:
            yield client
        except KilledWorker as error:
            raise ToolError(f"workers keep dying: {error}", hint="see the workers' logs") from None


def threads(client: Any) -> int:
    """How many tasks its workers run at once."""
    return max(sum(client.nthreads().values()), 1)
