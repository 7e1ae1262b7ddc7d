"""Making the values that are given for the top's parameters fit their types."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from pyslang import ast

from hwgen.errors import DesignError, suggest
from hwgen.importers.source import Aggregate
from hwgen.syntax.text import Parameter, Verbatim


def exactly(name: str, value: Parameter, known: Mapping[str, Any]) -> Parameter:
    """For a type or an enum, a string is a name. An enum's value must be one of its members."""
    if name not in known:
        raise DesignError(f"there is no parameter {name!r}", hint=suggest(name, known))
    if isinstance(known[name], ast.TypeParameterSymbol):
        if not isinstance(value, str):
            raise DesignError(f"{name} is a type, not {value!r}", hint='as in "logic [7:0]"')
        return Verbatim(value)
    return _with_enums(name, value, known[name].type)


def cut_short(name: str, value: Parameter, type: Any) -> Iterator[str]:
    """A warning for each number that has too many bits."""
    for _, label, part, kind in _parts(name, value, type):
        yield from cut_short(label, part, kind)
    bits = (value if value >= 0 else ~value << 1).bit_length() if isinstance(value, int) else 0
    if type.isIntegral and bits > type.bitWidth:
        yield f"{name} has {type.bitWidth} bits, so it keeps only the low bits of {value}"


def _parts(name: str, value: Parameter, type: Any) -> list[tuple[Any, str, Parameter, Any]]:
    """The key, the name, the value and the type of each part that the type has too."""
    parts, type = value.parts if isinstance(value, Aggregate) else (), type.canonicalType
    if isinstance(parts, list) and type.isArray:
        return [(n, f"an element of {name}", one, type.elementType) for n, one in enumerate(parts)]
    if not (isinstance(parts, dict) and type.isStruct):
        return []
    fields = (one for one in type if one.kind.name == "Field" and one.name in parts)
    return [(one.name, f"{name}.{one.name}", parts[one.name], one.type) for one in fields]


def _with_enums(name: str, value: Parameter, type: Any) -> Parameter:
    if isinstance(value, Aggregate):
        parts: Any = value.parts.copy()
        for key, label, part, kind in _parts(name, value, type):
            parts[key] = _with_enums(label, part, kind)
        return value if (new := Aggregate.of(parts)) == value else new
    if isinstance(value, Verbatim) or not type.isEnum:
        return value
    members = {one.name: int(one.value.value) for one in type.canonicalType}
    wanted = value.rpartition("::")[2] if isinstance(value, str) else value
    for member, number in members.items():
        if wanted in (member, number):
            scope = next(iter(type.canonicalType)).lexicalPath.rpartition("::")[0]
            return Verbatim(f"{scope}::{member}") if scope not in ("", "$unit") else number
    raise DesignError(f"{name} cannot be {value!r}", hint=suggest(value, members))
