"""Setting a Python design's parameters from text, as `-p` gives it."""

from __future__ import annotations

import ast
import dataclasses
import enum
import inspect
import sys
from collections.abc import Mapping
from contextlib import suppress
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

from hwgen import lang
from hwgen.compiler.streaming import Streamed
from hwgen.errors import HwgenError, InputError
from hwgen.lang.modules import marked_like, parameters_of

_OF_THE_WRAPPER = frozenset({"last", "interval"})


def with_parameters(found: Any, scope: Mapping[str, Any], texts: Mapping[str, str]) -> Any:
    """From a class or a design. Those of a streamed design reach the design inside."""
    if isinstance(found, type):
        return found(**_values(found, {}, scope, texts))
    if isinstance(found, Streamed) and texts.keys() - _OF_THE_WRAPPER:
        inner = {name: text for name, text in texts.items() if name not in _OF_THE_WRAPPER}
        found = dataclasses.replace(found, design=with_parameters(found.design, scope, inner))
        texts = {name: text for name, text in texts.items() if name in _OF_THE_WRAPPER}
    if not texts:
        return found
    given = parameters_of(found)
    design = type(found)(**given | _values(type(found), given, scope, texts))
    return marked_like(design, found)


def _values(
    cls: type, given: Mapping[str, Any], scope: Mapping[str, Any], texts: Mapping[str, str]
) -> dict[str, Any]:
    values: dict[str, Any] = dict(texts)  # the class itself reports a name that it does not have
    for field in dataclasses.fields(cls):
        if (name := field.name) in texts:
            default = given.get(name, field.default)
            values[name] = _value(name, texts[name], _kinds(cls, field.type), default, scope)
    return values


def _kinds(cls: type, annotation: Any) -> tuple[Any, ...]:
    """The alternatives in an annotation, such as `str` and `NoneType` in `str | None`."""
    if isinstance(annotation, str):
        with suppress(Exception):  # it may use names that only a type checker sees
            annotation = eval(annotation, vars(sys.modules[cls.__module__]))
    return get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)


def _value(
    name: str, text: str, kinds: tuple[Any, ...], default: Any, scope: Mapping[str, Any]
) -> Any:
    """An expression over hwgen's names and the file's. Strings and members need no quotes."""
    for kind in (type(default), *kinds):
        if isinstance(kind, enum.EnumType) and text in kind.__members__:
            return kind[text]
        if get_origin(kind) is Literal and text in get_args(kind):
            return text
    if kinds == (str,):
        return _unquoted(text)
    may_be_text = isinstance(default, str) or str in kinds
    try:
        value = eval(text, {**vars(lang), **scope})
    except Exception as error:
        if may_be_text:
            return text
        if isinstance(error, HwgenError):
            raise InputError(f"-p {name}={text}: {error.message}", hint=error.hint) from None
        raise InputError(
            f"-p {name}={text} is not a Python value: {getattr(error, 'msg', error)}",
            hint="write it as in Python, such as 8, True, (1, 2, 3) or UInt(16)",
        ) from None
    if may_be_text and (inspect.isroutine(value) or inspect.ismodule(value)):
        return text  # such as `max`, which is meant as a word
    return (value,) if isinstance(default, tuple) and isinstance(value, int | float) else value


def _unquoted(text: str) -> str:
    with suppress(SyntaxError, ValueError):
        if text.startswith(("'", '"')) and isinstance(value := ast.literal_eval(text), str):
            return value
    return text
