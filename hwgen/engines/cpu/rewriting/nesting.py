"""Nesting chains of selects as the `if` and `case` statements that they came from.

Each assignment in a process may arrive as a select on the whole of its condition. Where neighbours
share a part of that, it is tested once for them all. A single lane can then branch on it.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from hwgen.engines.llvm.circuit import Circuit, rebuild
from hwgen.engines.llvm.words import Word, Words

_MOST_PARTS = 24
_DEEPEST = 16


class _Part(NamedTuple):
    """A bit that a condition needs at some level, and the value that this gives its subject."""

    test: int
    level: int
    value: int


class _Assignment(NamedTuple):
    test: int
    level: int
    value: int


def _links(words: Sequence[Word], index: int) -> list[tuple[int, int, int, int]]:
    """Each way to read a word as a link: a test, its level, the value then, and the rest.

    The value is a word, or for a gate, `~bit`.
    """
    op, bits, args, _ = words[index]
    if op == "select":
        return [(args[0], 1, args[1], args[2]), (args[0], 0, args[2], args[1])]
    if bits == 1 and op in ("and", "or"):
        level = int(op == "or")
        return [(test, level, ~level, rest) for test, rest in (args, args[::-1])]
    return []


def nest_selects(circuit: Circuit) -> Circuit:
    words = circuit.words
    uses = Counter(arg for word in words for arg in word.args)
    lengths = [0] * len(words)
    links: dict[int, tuple[int, int, int, int]] = {}
    for index in range(len(words)):
        if ways := _links(words, index):
            links[index] = max(ways, key=lambda way: lengths[way[3]])
            lengths[index] = (1 + lengths[links[index][3]]) * (uses[index] == 1)
    inner = {rest for *_, rest in links.values() if lengths[rest]}
    nester = _Nester()
    b = nester.b
    new: list[int] = []

    def rule(index: int, word: Word) -> int | None:
        if index not in links or index in inner:
            return None
        chain, rest = [], index
        while rest == index or rest in inner:
            test, level, value, rest = links[rest]
            chain.append(
                _Assignment(new[test], level, b.const(~value, 1) if value < 0 else new[value])
            )
        default = new[rest]
        if word.bits == 1 and words[rest].op != "state":
            chain, default = [*chain, _Assignment(default, 1, b.const(1, 1))], b.const(0, 1)
        return b.stored(nester.nested(chain, default)) if nester.shares(chain) else None

    return rebuild(circuit, b, rule, new=new)


class _Nester:
    def __init__(self) -> None:
        self.b = Words()
        self._parts: dict[tuple[int, int], dict[int, _Part]] = {}

    def parts(self, test: int, level: int) -> dict[int, _Part]:
        """What must hold for a bit to have a level, by subject."""
        if (test, level) not in self._parts:
            b, parts, found = self.b, {}, [(test, level)]
            for bit, high in found:
                op, _, args, _ = b.list[bit]
                if op == "xor" and args[1] in b.constants:
                    found.append((args[0], 1 - high))
                    continue
                parts[bit] = _Part(bit, high, high)
                if op == "eq" and high:
                    for subject, other in (args, args[::-1]):
                        if other in b.constants:
                            parts[subject] = _Part(bit, high, b.constants[other])
                elif op == ("and" if high else "or") and len(found) < _MOST_PARTS:
                    found += [(arg, high) for arg in args]
            self._parts[test, level] = parts
        return self._parts[test, level]

    def shares(self, chain: Sequence[_Assignment]) -> bool:
        subjects = [self.parts(test, level).keys() for test, level, _ in chain]
        return any(not a.isdisjoint(b) for a, b in pairwise(subjects))

    def given(self, test: int, part: _Part, depth: int = _MOST_PARTS) -> int:
        """A test, for where one of its parts holds."""
        b = self.b
        if test == part.test:
            return b.const(part.level, 1)
        op, _, args, _ = b.list[test]
        if op == "xor" and args[1] in b.constants:
            return b.invert(self.given(args[0], part, depth))
        if op in ("and", "or") and depth:
            level = int(op == "and")
            inside = [part.test in self.parts(arg, level) for arg in args]
            rest = [self.given(a, part, depth - 1) if has else a for a, has in zip(args, inside)]
            return b.binary(op, *rest)
        return test

    def nested(self, chain: Sequence[_Assignment], result: int, depth: int = _DEEPEST) -> int:
        """The first assignment whose condition holds wins. With none, it is `result`."""
        b, stop = self.b, len(chain)
        parts = [self.parts(test, level) for test, level, _ in chain]
        runs: list[dict[int, int]] = []
        """For each assignment and each of its subjects, how many in a row up to it have that."""
        for own in parts:
            runs.append({subject: 1 + (runs[-1].get(subject, 0) if runs else 0) for subject in own})
        while stop:
            # Of equals, the earliest word is likely to be the outermost condition.
            subject, count = max(runs[stop - 1].items(), key=lambda run: (run[1], -run[0]))
            if count < 2 or not depth:
                test, level, value = chain[stop := stop - 1]
                result = b.select(test, value, result) if level else b.select(test, result, value)
                continue
            arms: dict[int, tuple[_Part, list[_Assignment]]] = {}
            for k in range(stop - count, stop):
                part = parts[k][subject]
                inside = chain[k]._replace(test=self.given(chain[k].test, part))
                arms.setdefault(part.value, (part, []))[1].append(inside)
            stop, default = stop - count, result
            values = [(part, self.nested(arm, default, depth - 1)) for part, arm in arms.values()]
            if len(values) == 2 and b.bits(subject) == 1:
                result = values.pop()[1]
            for (test, level, _), value in values:
                result = b.select(test, value, result) if level else b.select(test, result, value)
        return result
