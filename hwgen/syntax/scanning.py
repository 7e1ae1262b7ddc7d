"""What a Verilog file names, in every branch of its conditions, as slang's lexer reads it."""

from __future__ import annotations

import os
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple


class Mentions(NamedTuple):
    modules: tuple[str, ...]
    """Those that it declares."""
    headers: tuple[str, ...]
    """What it includes by name, or gives to a macro that it includes."""
    strings: tuple[str, ...]
    includes_macro: bool
    loads: bool
    """Whether it reads a memory image."""


def _tokens(text: bytes) -> list[tuple[str, str]]:
    """The kind and the text of each. Latin-1 keeps any bytes as they are."""
    import pyslang

    manager, memory, problems = (
        pyslang.SourceManager(),
        pyslang.BumpAllocator(),
        pyslang.Diagnostics(),
    )
    options = pyslang.parsing.LexerOptions()
    options.maxErrors = len(text) + 1
    buffer = manager.assignText(text.removeprefix(b"\xef\xbb\xbf").decode("latin-1"))
    lexer, found = pyslang.parsing.Lexer(buffer, memory, problems, manager, options), []
    while (kind := (token := lexer.lex()).kind.name) != "EndOfFile":
        found.append((kind, os.fsdecode(token.rawText.encode("latin-1"))))
    return found


@lru_cache(maxsize=1024)
def mentions(text: bytes) -> Mentions:
    tokens = [*_tokens(text), *[("", "")] * 3]
    modules, headers, strings, includes_macro = [], [], [], False
    for index, (kind, word) in enumerate(tokens[:-3]):
        (next_kind, name), (_, after) = tokens[index + 1 : index + 3]
        if kind == "ModuleKeyword" and tokens[index - 1][1] != "extern":
            modules.append((after if name in ("automatic", "static") else name).removeprefix("\\"))
        elif kind == "StringLiteral":
            strings.append(word[1:-1])
        elif word == "`include" and next_kind == "StringLiteral":
            headers.append(name[1:-1])
        elif word == "`include":
            includes_macro = True
            if after == "(":
                inside = takewhile(
                    ")".__ne__, (word for _, word in tokens[index + 3 : index + 200])
                )
                headers.append("".join(inside).strip('"'))
    loads = any(word.startswith("$readmem") for _, word in tokens)
    return Mentions(tuple(modules), tuple(headers), tuple(strings), includes_macro, loads)
