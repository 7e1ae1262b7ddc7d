"""Changing some tokens of the Verilog, in copies of its files in which every line keeps its number.

slang's own rewriter is no use here, since the enums of the tree that it makes have no type.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pyslang import parsing, syntax


def nodes_of(root: Any, *kinds: Any) -> list[Any]:
    found: list[Any] = []
    root.visit(lookup_table=dict.fromkeys(kinds, found.append))
    return found


def around(node: Any, type: type) -> Any:
    """The innermost node of a type that holds another, or None."""
    while node is not None and not isinstance(node, type):
        node = node.parent
    return node


def tokens_of(part: Any) -> Iterator[Any]:
    if isinstance(part, parsing.Token):
        yield from [part] if part and part.rawText else []
    elif part is not None:
        for inner in part:
            yield from tokens_of(inner)


def _spelt(token: Any) -> str:
    return " " * bool(token.trivia) + str(token.rawText)


def text_of(*parts: Any) -> str:
    """On one line, and with macros expanded."""
    return f" {' '.join(''.join(map(_spelt, tokens_of(part))) for part in parts)} "


class Edits:
    """Of two edits to one token the first is made, and the other's fault is then found again."""

    def __init__(self, tree: Any) -> None:
        self._tree, self._manager = tree, tree.sourceManager
        self._new: dict[Any, str] = {}
        self._added: defaultdict[Any, dict[str, None]] = defaultdict(dict)
        self._tokens: dict[Any, tuple[Any, Any]] = {}
        """Each token that changes, with a node near it. All go by the token's location."""

    def replace(self, near: Any, *changes: tuple[Any, str]) -> bool:
        """Each change is a node or a token, and its new text. False if they cannot be made."""
        new = {
            token.location: (token, "" if number else f" {text} ")
            for part, text in changes
            for number, token in enumerate(tokens_of(part))
        }
        if any(map(self._is_shared, new)):
            return False
        if self._new.keys().isdisjoint(new):
            self._new |= {place: text for place, (_, text) in new.items()}
            self._tokens |= {place: (token, near) for place, (token, _) in new.items()}
        return True

    def add(self, near: Any, token: Any, text: str) -> bool:
        """After a token."""
        if self._is_shared(token.location):
            return False
        self._added[token.location][f" {text} "] = None
        self._tokens[token.location] = token, near
        return True

    def _is_shared(self, place: Any) -> bool:
        """Whether it is in a header that is read twice, and so may mean two things."""
        manager = self._manager
        if not manager.isIncludedFileLoc(place := manager.getFullyExpandedLoc(place)):
            return False
        headers = (one.buffer.id for one in self._tree.getIncludeDirectives() if one.buffer)
        return Counter(map(manager.getFullPath, headers))[manager.getFullPath(place.buffer)] > 1

    def _text(self, token: Any) -> str:
        place = token.location
        return self._new.get(place, _spelt(token)) + "".join(self._added.get(place, ()))

    def _span(self, token: Any) -> tuple[Any, int, int]:
        """Its buffer and its bytes there. For a token of a macro, those of the macro's use."""
        manager, start = self._manager, token.location
        end = start.offset + len(token.rawText.encode())
        while manager.isMacroLoc(start):
            use = manager.getExpansionRange(start)
            start, end = use.start, use.end.offset
        return start.buffer, start.offset, end

    def applied(self, earlier: Mapping[Path, str]) -> dict[Path, str]:
        """The new text of each file that changes. `earlier` has those that slang was given."""
        manager, texts = self._manager, {}
        files: defaultdict[Path, dict[tuple[int, int], str]] = defaultdict(dict)
        uses: dict[Any, defaultdict[Any, list[Any]]] = {}
        for token, near in self._tokens.values():
            (buffer, start, end), tokens = self._span(token), [token]
            if manager.isMacroLoc(token.location):
                module = around(near, syntax.ModuleDeclarationSyntax) or self._tree.root
                if (key := module.sourceRange.start) not in uses:
                    uses[key] = defaultdict(list)
                    for one in tokens_of(module):
                        uses[key][manager.getFullyExpandedLoc(one.location)].append(one)
                tokens = uses[key][manager.getFullyExpandedLoc(token.location)]
            files[manager.getFullPath(buffer)][start, end] = "".join(map(self._text, tokens))
        for path, changes in files.items():
            data = bytearray(earlier[path].encode() if path in earlier else path.read_bytes())
            for (start, end), text in sorted(changes.items(), reverse=True):
                data[start:end] = text.encode() + b"\n" * data.count(b"\n", start, end)
            texts[path] = data.decode(errors="replace")
        return texts
