"""Finding a design in Verilog, as the command line names it."""

from __future__ import annotations

import ast
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from hwgen.errors import InputError, Location
from hwgen.importers import from_verilog, top_of
from hwgen.ir import wrap

SUFFIXES = (".v", ".sv", ".f")
_BASES = {"b": 2, "o": 8, "d": 10, "h": 16}
_HOLDS = "a file list holds files, +incdir+FOLDER and +define+NAME=VALUE"
_COMMENT = re.compile(r"(?<!\S)((//|#)[^\n]*|/\*.*?\*/)", re.DOTALL)


def load_verilog(path: Path, top: str | None, parameters: Mapping[str, str]) -> Any:
    """From one file, or from a list of files, `+incdir+` folders and `+define+` macros."""
    files, includes, defines = _listed(path) if path.suffix == ".f" else ([path], [], {})
    return from_verilog(
        *files,
        top=top or top_of(files, includes, defines),
        parameters={name: _value(name, text) for name, text in parameters.items()},
        includes=includes,
        defines=defines,
    )


def _listed(path: Path) -> tuple[list[Path], list[Path], dict[str, str]]:
    files, includes, defines = [], [], dict[str, str]()
    for word, where in _words(path):
        items = filter(None, word.split("+")[2:])
        if word.startswith("+incdir+"):
            includes += [path.parent / folder for folder in items]
        elif word.startswith("+define+"):
            defines |= dict(macro.partition("=")[::2] for macro in items)
        elif word.startswith(("+", "-")):
            raise InputError(f"{word} is not an option that hwgen knows", hint=_HOLDS, where=where)
        elif (path.parent / word).is_file():
            files.append(path.parent / word)
        else:
            raise InputError(
                f"there is no file {path.parent / word}",
                hint="a path starts at the list's own folder, and needs double quotes for a space",
                where=where,
            )
    if not files:
        raise InputError(f"{path} lists no files", hint=_HOLDS)
    return files, includes, defines


def _words(path: Path) -> Iterator[tuple[str, Location]]:
    text = path.read_text("utf-8-sig", errors="surrogateescape")
    text = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text)
    for number, line in enumerate(text.split("\n"), 1):
        where = Location(str(path), number)
        lexer = shlex.shlex(line, posix=True)
        # In a macro's value, ' and # are Verilog's: 8'hff, #1.
        lexer.whitespace_split, lexer.quotes, lexer.commenters = True, '"', ""
        try:
            words = list(lexer)
        except ValueError as error:
            raise InputError(str(error).lower(), hint=_HOLDS, where=where) from None
        yield from ((word, where) for word in words)


def _value(name: str, text: str) -> Any:
    """A number as Verilog or Python writes it, or else a string."""
    if found := re.fullmatch(r"(-?)(\d*)'(s?)([bodh])(\w+)", text.lower()):
        minus, width, signed, base, digits = found.groups()
        try:
            value = wrap(int(digits, _BASES[base]), int(width or 32), bool(signed))
        except ValueError:
            raise InputError(f"-p {name}={text} is not a number") from None
        return -value if minus else value
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text
