"""An extern's source files: their macros, and the headers and memory images that they name."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from hwgen.ir import Extern
from hwgen.syntax.scanning import mentions

COMPILED = (".v", ".sv")
"""Other files, such as headers and memory images, are copied but not listed."""


def definitions(extern: Extern) -> str:
    return "".join(f"`define {name} {text}\n" for name, text in extern.defines)


def name_in_build(name: str) -> str:
    """A file that the Verilog names by a path that leads out of its folder moves into it."""
    path = Path(name)
    return path.name if path.is_absolute() or ".." in path.parts else name


def opened_by(extern: Extern, text_of: Callable[[Path], bytes]) -> tuple[tuple[str, Path], ...]:
    """Each file by the name that the Verilog spells. One that is not there is left out.

    A name may reach `$readmemh` or `` `include`` through a parameter or a macro. Where it can, any
    string that names a file is taken to be such a name.
    """
    folders = [file.parent for file in extern.files]
    found: dict[tuple[str, Path], None] = {}
    strings: dict[tuple[str, Path], None] = {}
    loads = includes_macro = False

    def note(text: bytes, near: list[Path]) -> list[Path]:
        """Records what a text names, and gives the headers that it includes."""
        nonlocal loads, includes_macro
        named, headers = mentions(text), []
        loads |= named.loads
        includes_macro |= named.includes_macro
        for name in (*named.headers, *named.strings):
            if path := _find(name, [*near, *folders], extern):
                (found if name in named.headers else strings)[name, path] = None
                headers += [path] * (name in named.headers)
        return headers

    def follow(source: Path) -> None:
        pending = [source]
        for file in pending:
            headers = note(text_of(file), [source.parent, file.parent])
            pending += [header for header in dict.fromkeys(headers) if header not in pending]

    note(os.fsencode(definitions(extern)), [])
    for source in extern.files:
        follow(source)
    while includes_macro and (new := [pair for pair in strings if pair not in found]):
        found |= dict.fromkeys(new)
        for _, header in new:
            follow(header)
    for _, value in extern.parameters:
        if isinstance(value, str) and (path := _find(value, folders, extern)):
            strings[value, path] = None
    return tuple(found | strings if loads else found)


def _find(name: str, folders: Iterable[Path], extern: Extern) -> Path | None:
    """At an absolute path, in one of the folders, or else among the files that the extern lists."""
    if not name:
        return None
    listed = [file for file in extern.files if file.as_posix().endswith(f"/{name}")]
    paths = [*(folder / name for folder in folders), *listed]
    return next((path.resolve() for path in paths if os.path.isfile(path)), None)
