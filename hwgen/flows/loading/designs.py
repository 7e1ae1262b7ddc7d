"""From a file's name, the texts of parameters and choices of implementation to a design."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from hwgen.errors import InputError, suggest
from hwgen.flows.loading import python_files, verilog_files
from hwgen.flows.loading.parameters import with_parameters
from hwgen.lang.modules import use, use_within

Maker = Callable[[Mapping[str, str]], Any]
"""Makes a design from the texts of its parameters."""


def load_design(
    spec: str,
    top: str | None = None,
    parameters: Mapping[str, str] | None = None,
    uses: Mapping[str, str] | None = None,
) -> Any:
    """From `FILE` or `FILE:Name`. `uses` has an implementation for some modules' names."""
    return with_choices(open_design(spec, top)(parameters or {}), uses or {})


def open_design(spec: str, top: str | None = None) -> Maker:
    """A Python file runs once, however many designs are then made from it."""
    file, _, name = spec.rpartition(":")
    if Path(spec).exists() or not file or not name.isidentifier():
        file, name = spec, ""
    if name and top and name != top:
        raise InputError(f"{spec} and --top {top} name two designs", hint="leave one out")
    path, name = Path(file), top or name
    if not path.is_file():
        near = [str(other) for other in path.parent.glob("*.py") if path.suffix in ("", ".py")]
        raise InputError(f"there is no file {path}", hint=suggest(file, near) if near else None)
    if path.suffix in verilog_files.SUFFIXES:
        return partial(verilog_files.load_verilog, path, name)
    if path.suffix != ".py":
        raise InputError(
            f"{path.name} is not a Python file or Verilog",
            hint=f"its name must end in one of .py, {', '.join(verilog_files.SUFFIXES)}",
        )
    source = python_files.execute(path)
    return partial(with_parameters, python_files.pick(source, file, name), vars(source))


def with_choices(design: Any, uses: Mapping[str, str]) -> Any:
    """Holds every module of each named class, the design itself included, to an implementation."""
    if (own := uses.get(type(design).__name__)) is not None:
        design = use(design, own)
    return use_within(design, uses) if uses else design
