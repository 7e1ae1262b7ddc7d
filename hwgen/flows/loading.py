"""Finding a design in a user's file, as the command line names it."""

from __future__ import annotations

import ast
import dataclasses
import enum
import importlib.util
import inspect
import linecache
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from hwgen import lang
from hwgen.compiler.streaming import Streamed
from hwgen.errors import DesignError, InputError, Location, suggest
from hwgen.flows.loading_verilog import SUFFIXES, load_verilog
from hwgen.lang.modules import held, parameters_of, use, use_within


def load_design(
    spec: str, parameters: Iterable[str] | None = None, uses: Iterable[str] | None = None
) -> Any:
    """From `FILE` or `FILE:Name`, with `name=value` parameters and `Module=implementation` uses."""
    file, _, name = spec.rpartition(":")
    if Path(spec).exists() or not file or not name.isidentifier():
        file, name = spec, ""
    if Path(file).suffix in SUFFIXES:
        design = load_verilog(Path(file), name, pairs(parameters, "-p"))
        return with_choices(design, pairs(uses, "--use"))
    source = _execute(Path(file))
    design = _with_parameters(_pick(source, file, name), pairs(parameters, "-p"), vars(source))
    return with_choices(design, pairs(uses, "--use"))


def _with_parameters(found: Any, texts: Mapping[str, str], scope: Mapping[str, Any]) -> Any:
    """From a class or a design. Those of a streamed design reach the design inside."""
    if isinstance(found, Streamed) and texts.keys() - {"last"}:
        inner = {key: text for key, text in texts.items() if key != "last"}
        found = dataclasses.replace(found, design=_with_parameters(found.design, inner, scope))
        texts = {key: text for key, text in texts.items() if key == "last"}
    cls = found if isinstance(found, type) else type(found)
    given = {} if found is cls else parameters_of(found)
    defaults = {f.name: f.default for f in dataclasses.fields(cls)} | given
    changed = {key: _value(key, text, cls, defaults.get(key), scope) for key, text in texts.items()}
    design = found if found is not cls and not changed else cls(**given | changed)
    if design is not found and found is not cls and (choice := held(found)):
        design = use(design, choice)
    return design


def with_top(file: str, top: str | None) -> str:
    """`FILE --top Name` is `FILE:Name`."""
    return f"{file}:{top}" if top else file


def with_choices(design: Any, chosen: Mapping[str, str]) -> Any:
    """Holds each named module, the design's own included, to an implementation."""
    inner = dict(chosen)
    if own := inner.pop(type(design).__name__, None):
        design = use(design, own)
    return use_within(design, inner) if inner else design


def pairs(items: Iterable[str] | None, option: str) -> dict[str, str]:
    split = [item.partition("=") for item in items or ()]
    for name, equals, _ in split:
        if not equals:
            raise InputError(f"{option} {name} has no value", hint=f"write {option} {name}=...")
    return {name.strip(): value.strip() for name, _, value in split}


def _execute(path: Path) -> ModuleType:
    if not path.is_file():
        near = [str(other) for other in path.parent.glob("*.py")]
        raise InputError(
            f"there is no file {path}", hint=suggest(str(path), near) if near else None
        )
    path = path.absolute()
    name = path.stem.replace(".", "_")
    while name in sys.modules or name in sys.stdlib_module_names:
        name += "_"
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise InputError(
            f"{path.name} is not a Python file or Verilog",
            hint=f"its name must end in one of .py, {', '.join(SUFFIXES)}",
        )
    source = sys.modules[name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.parent))
    linecache.cache.pop(str(path), None)
    try:
        # Not the loader, whose bytecode cache misses an edit made within the same second.
        exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), vars(source))
    except SyntaxError as error:
        where = Location(error.filename or str(path), error.lineno or 1)
        raise DesignError(f"{type(error).__name__}: {error.msg}", where=where) from None
    return source


def _pick(source: ModuleType, file: str, name: str) -> Any:
    found = {
        key: v
        for key, v in vars(source).items()
        if hasattr(v if inspect.isclass(v) else type(v), "_hwgen")
    }
    if name or "top" in vars(source):
        name = name or "top"
        if name not in found:
            raise InputError(f"{file} has no design {name!r}", hint=suggest(name, found))
        return found[name]
    own: list[Any] = [
        v for v in found.values() if inspect.isclass(v) and v.__module__ == source.__name__
    ]
    if not own:
        raise InputError(
            f"{file} has no design", hint="define a @module class, or set `top = SomeModule(...)`"
        )
    return max(reversed(own), key=lambda cls: (not cls._hwgen.extern, not _needs_parameters(cls)))


def _needs_parameters(cls: type) -> bool:
    parameters = inspect.signature(cls).parameters.values()
    return any(parameter.default is parameter.empty for parameter in parameters)


def _value(name: str, text: str, cls: type, default: Any, scope: Mapping[str, Any]) -> Any:
    """A Python expression over hwgen's names and the file's, or for a string just its text."""
    annotation = next((f.type for f in dataclasses.fields(cls) if f.name == name), None)
    if isinstance(default, enum.Enum) and text in type(default).__members__:
        return type(default)[text]
    if annotation is None or annotation in (str, "str"):
        return ast.literal_eval(text) if text[:1] == text[-1:] and text[:1] in ("'", '"') else text
    try:
        value = eval(text, {**vars(lang), **scope})
    except (SyntaxError, NameError) as error:
        if isinstance(default, str):
            return text
        raise InputError(
            f"-p {name}={text} is not a Python value: {error.args[0]}",
            hint="write it as in Python, such as 8, True, (1, 2, 3) or UInt(16)",
        ) from None
    return (value,) if isinstance(default, tuple) and isinstance(value, int | float) else value
