"""The errors for a function that is missing, ambiguous or not as it was declared."""

from __future__ import annotations

from collections.abc import Sequence
from difflib import SequenceMatcher

from hwgen.errors import DesignError
from hwgen.foreign import names, written
from hwgen.foreign.prototypes import describe, has_compounds
from hwgen.foreign.sources import Source, has_compiler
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


def differing(
    function: Function, source: Source, prototypes: Sequence[str], reason: str | None = None
) -> DesignError:
    problem = f"{function.name} is declared as {describe(function)}, but its prototype differs"
    problem += f": {reason}" if reason else ""
    hint = "a scalar passes as the next standard type of its sign; an Array or Out is a pointer"
    lines = sorted(set(prototypes))
    if has_compounds(function) and has_compiler():
        # The compiler's own text has neither the lengths of arrays nor the fields of structs.
        known, name = written.statements(source), names.parse(function.name)
        lines = sorted({text for text, _ in written.prototypes(known, name.base)}) or lines
        lines += written.definitions(known, " ".join(lines))
        if reason:
            hint = (
                "a Struct has the names, order and types of C's fields, with no packing or "
                "bit-fields; over 64 bits pass as uint64_t words"
            )
        elif len(prototypes) > 1 and name.parameters is None:
            hint = "to choose among overloads that take structs, name one by its whole signature"
    text = "\n    ".join([f"{problem}; {source.title} has:", *lines]) if lines else problem
    return DesignError(text, hint=hint, where=function.where)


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
