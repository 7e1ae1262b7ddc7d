"""Writes docs/reference.md from the docstrings of hwgen's public names. `make docs` runs it."""

from __future__ import annotations

import enum
import inspect
import re
import sys
import textwrap
from collections.abc import Iterator
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

from hwgen.lang.rules import Rule

PAGE = Path(__file__).resolve().parent.parent / "docs" / "reference.md"
PACKAGES = ("hwgen", "hwgen.lib", "hwgen.host", "hwgen.runtime", "hwgen.testing", "hwgen.synthesis")
INTRODUCTION = """\
# API reference

<!-- `make docs` writes this page from the docstrings. Edit those, and not this file. -->

Every public name is here, with its parameters and an example. The other pages explain how to use
them together, and [the glossary](glossary.md) defines the terms. An example may leave out the
import of the name that it shows."""
LISTS = {"Args": "Parameters", "Attributes": "Attributes", "Raises": "Raises"}
SECTION = re.compile(r"^(Args|Attributes|Raises|Returns|Example):\n((?:(?: .*)?\n)*)", re.MULTILINE)


def markdown(docstring: str) -> str:
    """A Google-style docstring as Markdown."""

    def section(match: re.Match[str]) -> str:
        title, body = match[1], textwrap.dedent(match[2]).strip()
        if title == "Example":
            return f"```pycon\n{body}\n```\n\n"
        if title not in LISTS:
            return f"{title}: {body}\n\n"
        items = re.sub(r"^(\S.*?):", r"- `\1`:", re.sub(r"\n +", " ", body), flags=re.MULTILINE)
        return f"{LISTS[title]}:\n\n{items}\n\n"

    return SECTION.sub(section, inspect.cleandoc(docstring) + "\n").strip()


def call(name: str, function: Any) -> str:
    """How it is called, with defaults and without annotations."""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    text = re.sub(r"<([\w.]+): [^>]*>", r"\1", str(inspect.Signature(parameters)))  # enum members
    return f"`{name}{re.sub(r'<[^>]*>+', '...', text)}`"


def members(cls: type, public: list[Any]) -> dict[str, Any]:
    """Its documented methods and properties, with those that it inherits from private classes."""
    if hasattr(cls, "_hwgen"):  # the methods of a design are its bodies, which users do not call
        return {}
    shown_elsewhere = {
        base for other in cls.__mro__[1:] if other in public for base in other.__mro__
    }
    return {
        name: member
        for base in reversed(cls.__mro__)
        if base not in shown_elsewhere and base.__module__.startswith("hwgen.")
        for name, member in vars(base).items()
        if (name == "__call__" or not name.startswith("_"))
        and (inspect.isfunction(member) or isinstance(member, property | cached_property))
        and member.__doc__
    }


def entry(name: str, value: Any, public: list[Any]) -> Iterator[str]:
    yield f"### {name}"
    if isinstance(value, Rule):
        value = value.function
    if not (inspect.isclass(value) or inspect.isfunction(value)):
        kind = type(value).__name__
        yield f"A [`{kind}`](#{kind.lower()}) of {value.width} bit{'s' * (value.width > 1)}."
        return
    if not value.__doc__:
        raise SystemExit(f"{name} has no docstring")
    if inspect.isfunction(value) or "Args:" in value.__doc__:
        yield call(name, value)
    yield markdown(value.__doc__)
    if isinstance(value, enum.EnumType):
        yield "Members: " + ", ".join(f"`{member}`" for member in value.__members__) + "."
    for label, member in members(value, public).items() if inspect.isclass(value) else ():
        path = f"{name}.{label}"
        yield f"#### {call(path, member) if inspect.isfunction(member) else f'`{path}`'}"
        yield markdown(member.__doc__)


def results(public: list[Any]) -> dict[str, type]:
    """The classes that public functions return, and that users do not import."""
    methods = [m for v in public if inspect.isclass(v) for m in members(v, public).values()]
    found = {}
    for function in filter(inspect.isfunction, [*public, *methods]):
        name = function.__annotations__.get("return")
        cls = vars(sys.modules[function.__module__]).get(name)
        if inspect.isclass(cls) and cls not in public and "Attributes:" in (cls.__doc__ or ""):
            found[name] = cls
    return found


def page() -> str:
    groups = {
        f"`{package.__name__}`": {name: getattr(package, name) for name in package.__all__}
        for package in map(import_module, PACKAGES)
    }
    public = [value for names in groups.values() for value in names.values()]
    groups["What calls return"] = results(public)
    parts = [INTRODUCTION]
    for title, names in groups.items():
        parts.append(f"## {title}")
        for name in sorted(names, key=str.lower):
            parts += entry(name, names[name], public)
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
