"""`hwgen cache`: what is in the cache, and clearing it."""

from __future__ import annotations

from typing import Annotated, Literal

import typer

from hwgen.tools import cache as store


def cache(
    action: Annotated[Literal["show", "clear"], typer.Argument(help="What to do.")] = "show",
) -> None:
    """Show or clear the cache of compiled models and simulators. HWGEN_CACHE moves it."""
    kinds = store.usage()
    total = store.Usage(*map(sum, zip(*kinds.values())))
    if action == "clear":
        store.clear()
        print(f"Removed {_amount(total)} from {store.directory()}")
        return
    print(f"{store.directory()} holds {_amount(total)}")
    for kind, usage in kinds.items():
        print(f"  {kind:<12} {_amount(usage)}")


def _amount(usage: store.Usage) -> str:
    return f"{usage.entries} entr{'y' if usage.entries == 1 else 'ies'}, {usage.size / 1e6:.1f} MB"
