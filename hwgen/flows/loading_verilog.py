"""Finding a design in Verilog, as the command line names it."""

from __future__ import annotations

import ast
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hwgen.errors import InputError, Location
from hwgen.importers import from_verilog, top_of
from hwgen.ir import wrap

SUFFIXES = (".v", ".sv", ".f")
_BASES = {"b": 2, "o": 8, "d": 10, "h": 16}


def load_verilog(path: Path, top: str | None, parameters: Mapping[str, str]) -> Any:
    """From one file, or from a list of files, `+incdir+` folders and `+define+` macros."""
    files, includes, defines = _listed(path) if path.suffix == ".f" else ([path], [], {})
    return from_verilog(
        *files,
        top=top or top_of(files),
        parameters={name: _value(name, text) for name, text in parameters.items()},
        includes=includes,
        defines=defines,
    )


def _listed(path: Path) -> tuple[list[Path], list[Path], dict[str, str]]:
    files, includes, defines = [], [], dict[str, str]()
    for number, line in enumerate(path.read_text("utf-8").splitlines(), 1):
        for word in shlex.split(re.sub(r"(^|\s)//.*", "", line), comments=True):
            if word.startswith("+incdir+"):
                includes += [path.parent / folder for folder in word.split("+")[2:]]
            elif word.startswith("+define+"):
                defines |= dict(macro.partition("=")[::2] for macro in word.split("+")[2:])
            elif word.startswith(("+", "-")):
                raise InputError(
                    f"{word} is not an option that hwgen knows",
                    hint="a file list holds files, +incdir+FOLDER and +define+NAME=VALUE",
                    where=Location(str(path), number),
                )
            else:
                files.append(path.parent / word)
    return files, includes, defines


def _value(name: str, text: str) -> Any:
    """A number as Verilog or Python writes it, or else a string."""
    if found := re.fullmatch(r"(\d*)'(s?)([bodh])(\w+)", text.lower()):
        try:
            return wrap(int(found[4], _BASES[found[3]]), int(found[1] or 32), bool(found[2]))
        except ValueError:
            raise InputError(f"-p {name}={text} is not a number") from None
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text
