"""Which implementation a target takes."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from hwgen.errors import DesignError, suggest
from hwgen.lang.modules import Implementation, implementations_of

BUILT_IN_TARGETS = ("generic", "fpga", "fpga.xc7", "fpga.ice40", "fpga.ecp5", "asic")


def _prefixes(target: str) -> list[str]:
    parts = str(target).split(".")
    return [".".join(parts[: n + 1]) for n in range(len(parts))]


def matching(design: Any, target: str) -> list[Implementation]:
    """The design's implementations for a target, the best first."""
    length = {prefix: n + 1 for n, prefix in enumerate(_prefixes(target))}
    scored = [
        (max((length.get(name, -1) for name in candidate.targets), default=0), candidate)
        for candidate in implementations_of(design)
    ]
    return [candidate for score, candidate in sorted(scored, key=lambda s: -s[0]) if score >= 0]


def check_target(target: str, mentioned: Iterable[str]) -> None:
    known = [*BUILT_IN_TARGETS, *sorted({p for name in mentioned for p in _prefixes(name)})]
    if target not in known:
        raise DesignError(
            f"nothing knows the target {target!r}", hint=suggest(target, dict.fromkeys(known))
        )
