"""Making a design from a file's name, the text of its parameters, and chosen implementations."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from hwgen.cli.loading import python_files, verilog_files
from hwgen.cli.loading.parameters import with_parameters
from hwgen.errors import InputError, suggest
from hwgen.importers import FIND
from hwgen.lang import Design
from hwgen.synthesis.explore.choices import Maker, with_choices


def load_design(
    spec: str,
    top: str | None = None,
    parameters: Mapping[str, str] | None = None,
    uses: Mapping[str, str] | None = None,
    reading: Mapping[str, Any] | None = None,
) -> Design:
    """The design in `FILE` or `FILE:Name`. `uses` maps modules' names to implementations."""
    return with_choices(open_design(spec, top, reading)(parameters or {}), uses or {})


def open_design(
    spec: str, top: str | None = None, reading: Mapping[str, Any] | None = None
) -> Maker:
    """A Python file runs once, however many designs are then made from it.

    `reading` has the options for Verilog, as `from_verilog` names them.
    """
    file, _, name = spec.rpartition(":")
    if Path(spec).exists() or not file or not name.isidentifier():
        file, name = spec, ""
    if name and top and name != top:
        raise InputError(f"{spec} and --top {top} name two designs", hint="leave one out")
    path, name = Path(file), top or name
    if not path.is_file():
        near = [str(other) for other in path.parent.glob("*.py") if path.suffix in ("", ".py")]
        raise InputError(f"there is no file {path}", hint=suggest(file, near) if near else None)
    if verilog_files.is_verilog(path):
        return partial(verilog_files.load_verilog, path, name, reading or {})
    for option, value in (reading or {}).items():
        if value and value is not FIND:
            message = f"--{option.replace('_', '-')} is for Verilog files"
            raise InputError(message, hint=f"give from_verilog its {option}= instead")
    if path.suffix != ".py":
        raise InputError(
            f"{path.name} is not a Python file or Verilog",
            hint=f"its name must end in one of .py, {', '.join(verilog_files.SUFFIXES)}",
        )
    source = python_files.execute(path)
    return partial(with_parameters, python_files.pick(source, file, name), vars(source))
