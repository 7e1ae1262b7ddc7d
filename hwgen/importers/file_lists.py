"""Lists of Verilog files, as simulators take them with `-f`."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from hwgen.errors import InputError, Location

SUFFIXES = (".f", ".F", ".flist", ".lst")
_HOLDS = "a file list holds files, +incdir+, +define+, -I, -D, -f, -F, -v, -y and +libext+"
_COMMENT = re.compile(r"(?<!\S)((//|#)[^\n]*|/\*.*?\*/)", re.DOTALL)
_VARIABLE = re.compile(r"\$(?:\{(\w+)\}|\((\w+)\)|(\w+))")
_FOR_SIMULATORS = ("-sv", "-sverilog", "+v2k", "-timescale=", "-Wno-", "-Wall", "+notimingcheck")
"""These change nothing that is read."""


def is_list(path: Path) -> bool:
    return path.suffix in SUFFIXES or path.name.startswith("Flist")


@dataclass
class Listed:
    files: list[Path] = field(default_factory=list)
    includes: list[Path] = field(default_factory=list)
    defines: dict[str, str] = field(default_factory=dict)
    libraries: list[Path] = field(default_factory=list)
    """Folders that have a file for each module, to be read if the module is needed."""

    def add(self, path: Path, within: tuple[Path, ...] = ()) -> None:
        """Takes in a file, or all that a list names."""
        if not is_list(path) and not within:
            self.files.append(path)
            return
        before, words, within = len(self.files), _words(path), (*within, path.resolve())
        for word, where in words:
            items = list(filter(None, word.split("+")[2:]))
            if word in ("-f", "-F", "-v", "-y", "-I", "-D", "-incdir", "-define"):
                word, (value, where) = word, next(words, ("", where))
                if not value:
                    raise InputError(f"nothing follows {word}", hint=_HOLDS, where=where)
                items = [value]
            elif word.startswith(("-I", "-D")):
                items = [word[2:]]
            if word.startswith(("+incdir+", "-I", "-incdir")):  # lists often name spare folders
                self.includes += filter(None, (_found(item, path, where) for item in items))
            elif word.startswith(("+define+", "-D", "-define")):
                self.defines |= dict(macro.partition("=")[::2] for macro in items)
            elif word == "-y":
                self.libraries.append(_needed(items[0], path, where, "folder"))
            elif word in ("-f", "-F"):
                if (inner := _needed(items[0], path, where, "file")).resolve() in within:
                    raise InputError(f"{inner} lists itself", where=where)
                self.add(inner, within)
            elif word == "-v" or not word.startswith(("+", "-")):
                self.files.append(_needed(items[0] if word == "-v" else word, path, where, "file"))
            elif not word.startswith(("+libext+", *_FOR_SIMULATORS)):
                message = f"{word} is not an option that hwgen knows"
                raise InputError(message, hint=_HOLDS, where=where)
        if len(within) == 1 and len(self.files) == before and not self.includes + self.libraries:
            raise InputError(f"{path} lists no files", hint=_HOLDS)


def _found(name: str, listing: Path, where: Location) -> Path | None:
    def value(found: re.Match[str]) -> str:
        variable = found[1] or found[2] or found[3]
        if variable not in os.environ:
            raise InputError(f"the variable {variable} is not set", hint="export it", where=where)
        return os.environ[variable]

    name = _VARIABLE.sub(value, name)
    paths = (folder / name for folder in (listing.parent, Path.cwd()))
    return next((path for path in paths if path.exists()), None)


def _needed(name: str, listing: Path, where: Location, kind: str) -> Path:
    path = _found(name, listing, where)
    if path is None or path.is_dir() != (kind == "folder"):
        raise InputError(
            f"there is no {kind} {os.path.expandvars(name)}",
            hint="a path starts at the list's own folder or at the working folder, and needs "
            "double quotes for a space",
            where=where,
        )
    return path


def _words(path: Path) -> Iterator[tuple[str, Location]]:
    text = path.read_text("utf-8-sig", errors="surrogateescape")
    text = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text)
    for number, line in enumerate(text.split("\n"), 1):
        where = Location(str(path), number)
        lexer = shlex.shlex(line.rstrip().removesuffix("\\"), posix=True)
        # In a macro's value, ' and # are Verilog's: 8'hff, #1.
        lexer.whitespace_split, lexer.quotes, lexer.commenters = True, '"', ""
        try:
            words = list(lexer)
        except ValueError as error:
            raise InputError(str(error).lower(), hint=_HOLDS, where=where) from None
        yield from ((word, where) for word in words)
