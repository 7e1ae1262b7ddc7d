"""The arguments of `$display` and its kin, as a message with values."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from pyslang import ast

from hwgen.importers.slang.bits import Bits
from hwgen.importers.slang.expressions import Expressions
from hwgen.importers.slang.operators import real_of
from hwgen.importers.slang.variables import Form
from hwgen.ir import Format, wrap

_FIELD = re.compile(r"%(-?)(\d*)(\.\d+)?([a-zA-Z%])")
_BASES = {"b": ("b", 1), "o": ("o", 3), "h": ("x", 4), "x": ("x", 4)}
_TIMES = ("$time", "$stime", "$realtime")


class Slot(NamedTuple):
    node: int
    spec: str
    format: Format = Format()


class Message(NamedTuple):
    """Plain text if it has no slots. Otherwise a template with a field for each."""

    text: str
    slots: Sequence[Slot] = ()


def text_of(value: Bits) -> str | None:
    """A constant as characters."""
    if (number := value.value) is None:
        return None
    return (
        number.to_bytes(-(-number.bit_length() // 8)).replace(b"\0", b"").decode(errors="replace")
    )


def message_of(
    reader: Expressions, arguments: Sequence[Any], scope: str, base: str = "d"
) -> Message:
    pieces = list(_pieces(reader, arguments, scope, base))
    slots = [piece for piece in pieces if isinstance(piece, Slot)]
    if not slots:
        return Message("".join(map(str, pieces)))
    fields = (
        f"{{:{p.spec}}}" if isinstance(p, Slot) else p.replace("{", "{{").replace("}", "}}")
        for p in pieces
    )
    return Message("".join(fields).replace("{:}", "{}"), slots)


def _is_call(e: Any, *names: str) -> bool:
    return isinstance(e, ast.CallExpression) and e.isSystemCall and e.subroutineName in names


def _pieces(
    reader: Expressions, arguments: Sequence[Any], scope: str, base: str
) -> Iterator[str | Slot]:
    remaining = iter(arguments)
    for argument in remaining:
        if not isinstance(argument, ast.StringLiteral):
            yield from _field(reader, argument, scope, "", "", base)
            continue
        parts = _FIELD.split(text_of(reader.value(argument)) or "")
        for start in range(0, len(parts) - 1, 5):
            before, _, size, precision, letter = parts[start : start + 5]
            yield before
            if letter in "%mM":
                yield "%" if letter == "%" else scope
            elif (value := next(remaining, None)) is not None:
                yield from _field(reader, value, scope, size, precision or "", letter.lower())
        yield parts[-1]


def _field(
    reader: Expressions, e: Any, scope: str, size: str, precision: str, letter: str
) -> Iterator[str | Slot]:
    """A decimal is never padded with spaces. What a model cannot show is a question mark."""
    b, layout = reader.logic, reader.layout(e)
    if _is_call(e, "$sformatf", "$psprintf"):
        yield from _pieces(reader, e.arguments, scope, "d")
    elif _is_call(e, "name"):
        enum = e.arguments[0]
        yield Slot(b.node(reader.value(enum)), "", Format(names=reader.layout(enum).names))
    elif isinstance(e, ast.EmptyArgumentExpression):
        yield " "
    elif _is_call(e, *_TIMES) or layout.form is Form.OTHER:
        yield "?"
    elif layout.form is Form.REAL:
        number, spec = reader.value(e).value, f"{precision}{letter if letter in 'efg' else 'g'}"
        yield "?" if number is None else format(real_of(number), spec)
    else:
        value, spec = reader.value(e), ""
        if letter in "sc" or layout.form is Form.STRING:
            if (text := text_of(value.resized(8) if letter == "c" else value)) is not None:
                yield text
                return
            if layout.form is Form.STRING:
                yield "?"
                return
            letter = "x"
        if letter in _BASES:
            spec, bits = _BASES[letter]
            digits = int(size or -(-value.width // bits))
            spec = f"0{digits}{spec}" if digits > 1 else spec
        signed = layout.signed and not spec
        if value.value is None:
            yield Slot(b.node(value, signed), spec)
        else:
            yield format(wrap(value.value, value.width, signed), spec)
