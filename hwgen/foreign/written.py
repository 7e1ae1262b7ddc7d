"""Reading declarations in a source's own words, for what its compiler cannot be asked.

C has no way to name the type of a function's parameter, and both languages forget the length of
an array that is one. Glue copies such text into a typedef, and the compiler gives it its meaning.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hwgen.foreign.sources import Source

_IGNORED = re.compile(r"""^\s*#.*|"(?:\\.|[^"\\\n])*"|(?<!\d)'(?:\\.|[^'\\\n])*'""", re.MULTILINE)
_SCOPE = re.compile(r'\s*((inline\s+)?namespace\b.*|extern\s*""\s*)', re.DOTALL)
_ATTRIBUTE = re.compile(
    r"\b(?:__attribute__|alignas|_Alignas)\s*\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)|\[\[.*?\]\]"
)
_QUALIFIERS = r"\b(?:const|volatile|static|register|restrict|__restrict|__restrict__)\b"
_TYPE_WORD = re.compile("void|char|short|int|long|float|double|(un)?signed|bool|_Bool|__int128")
_TAGS = ("struct", "union", "enum", "class")


class Statement(NamedTuple):
    """A declaration outside any function or class. A function's body is left out."""

    text: str
    has_body: bool = False


def statements(source: Source) -> list[Statement]:
    text = _IGNORED.sub(
        lambda match: '""' * ("#" not in match[0].lstrip()[:1]),
        source.compile("-E", "-P", source.path).stdout,
    )
    found, start, depth, head = [], 0, 0, ""
    for match in re.finditer("[{};]", text):
        mark = match[0]
        if not depth:
            head = text[start : match.start()]
            if mark == "{" and not _SCOPE.fullmatch(head):
                depth = 1
                continue
            found += [Statement(" ".join(head.split()))] * (mark == ";")
            start = match.end()
            continue
        depth += (mark == "{") - (mark == "}")
        if not depth and "(" in _ATTRIBUTE.sub("", head):
            found.append(Statement(" ".join(head.split()), has_body=True))
            start = match.end()
    return found


def prototypes(known: Sequence[Statement], base: str) -> Iterator[tuple[str, list[str]]]:
    """Each declaration of a function of this name, with its parameters. Definitions come first."""
    opening = re.compile(rf"[^{{=]*?\b{re.escape(base)}\s*\)?\s*\(")
    for text, _ in sorted((s for s in known if base in s.text), key=lambda s: not s.has_body):
        if match := opening.match(bare := _ATTRIBUTE.sub("", text)):
            yield text, _split(bare[match.end() :])


def _split(text: str) -> list[str]:
    """The parameters up to the closing bracket, without their default values."""
    parts, depth = [""], 0
    for mark in re.findall(r"<<|.", text):
        depth += (mark in "([{<") - (mark in ")]}>")
        if depth < 0:
            break
        if mark == "," and not depth:
            parts.append("")
        else:
            parts[-1] += mark
    parts = [part.partition("=")[0].strip() for part in parts]
    return [] if parts in ([""], ["void"]) else parts


def typedef(parameters: Sequence[str], index: int, name: str) -> str:
    """Gives a name to the type of a parameter. An array keeps its length, if that is fixed."""
    front, brackets = _declarator(parameters[index])
    others = {match[0] for other in parameters if (match := _own_name(_declarator(other)[0]))}
    if own := _own_name(front):
        front = f"{front[: own.start()]} {name} {front[own.end() :]}"
    else:
        front += f" {name}"
    lengths = re.findall(r"\[(.*?)\]", re.sub(_QUALIFIERS, "", brackets))
    if lengths and (not lengths[0].strip() or others & set(re.findall(r"\w+", lengths[0]))):
        front, lengths = front.replace(name, f"(*{name})"), lengths[1:]
    return f"typedef {front}{''.join(f'[{length}]' for length in lengths)};"


def _declarator(parameter: str) -> tuple[str, str]:
    """What comes before any array lengths, and those."""
    front, bracket, rest = re.sub(r"\bregister\b", "", parameter).partition("[")
    return front, bracket + rest


def _own_name(front: str) -> re.Match[str] | None:
    """The parameter's name, which a prototype may leave out."""
    words = [m for m in re.finditer(r"\w+", front) if not re.fullmatch(_QUALIFIERS, m[0])]
    if len(words) < 2 or _TYPE_WORD.fullmatch(words[-1][0]) or words[-2][0] in _TAGS:
        return None
    last = words[-1]
    return None if front[: last.start()].endswith("::") or ">" in front[last.end() :] else last


def definitions(known: Sequence[Statement], prototype: str) -> list[str]:
    """The structs and typedefs that a prototype uses, and those that they use in turn."""
    defining: dict[str, list[str]] = {}
    for text, has_body in known:
        bare = _ATTRIBUTE.sub("", text)
        named = re.findall(r"^[^{(]*\b(?:struct|union|class) +(\w+)[^{(]*\{", bare)
        named += re.findall(r"^using (\w+) ?=", bare)
        named += re.findall(r"^(?:\w+ )?typedef .*?(\w+) ?(?:\[[^{}]*\])? *$", bare)
        for name in () if has_body else named:
            if not re.fullmatch(r"__\w+|u?int\d+_t|size_t|array", name):
                defining.setdefault(name, []).append(f"{text};")
    found = [prototype]
    for text in found:
        used = (d for word in re.findall(r"\w+", text) for d in defining.pop(word, ()))
        found += [definition for definition in dict.fromkeys(used) if definition not in found]
    return found[1:]
