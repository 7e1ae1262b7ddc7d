"""The errors for a function that is missing, ambiguous or not as it was declared."""

from __future__ import annotations

from collections.abc import Sequence
from difflib import SequenceMatcher

from hwgen.errors import DesignError
from hwgen.foreign import names
from hwgen.foreign.prototypes import describe
from hwgen.foreign.sources import Source
from hwgen.ir import Function


def _listing(title: str, signatures: Sequence[str]) -> str:
    return "\n    ".join([title, *sorted(set(signatures))])


def missing(function: Function, source: Source, defined: Sequence[str]) -> DesignError:
    """The error for a name that is not there, with the nearest of those that are."""
    base = names.parse(function.name).base

    def distance(signature: str) -> float:
        return -SequenceMatcher(None, base, names.parse(signature).base).ratio()

    namesakes = [signature for signature in defined if names.parse(signature).base == base]
    nearest = namesakes or sorted(dict.fromkeys(defined), key=distance)[:8]
    problem = f"{source.title} has no function {names.demangle(function.name)}"
    return DesignError(
        _listing(f"{problem}; the candidates are:", nearest) if nearest else problem,
        hint="give its whole name, with any namespace" if namesakes else None,
        where=function.where,
    )


def differing(function: Function, source: Source, prototypes: Sequence[str]) -> DesignError:
    problem = f"{function.name} is declared as {describe(function)}, but its prototype differs"
    return DesignError(
        _listing(f"{problem}; {source.title} has:", prototypes) if prototypes else problem,
        hint="a scalar passes as the next standard type of its sign; an Array or Out is a pointer",
        where=function.where,
    )


def ambiguous(function: Function, source: Source, prototypes: Sequence[str]) -> DesignError:
    return DesignError(
        _listing(
            f"{function.name} is ambiguous in {source.title}; the candidates are:", prototypes
        ),
        hint="name one of them by its whole signature",
        where=function.where,
    )


def undefined(function: Function, source: Source, symbols: Sequence[str]) -> DesignError:
    listed = ", ".join(sorted(set(symbols)))
    return DesignError(
        f"calling {function.name} needs {listed}, which {source.title} does not define",
        hint="#include the file that does, or put both in an archive",
        where=function.where,
    )
