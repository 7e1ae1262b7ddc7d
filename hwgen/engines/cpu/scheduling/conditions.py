"""What one-bit words say about each other, and what is known of them inside a branch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from hwgen.engines.llvm.words import Word

_ZERO, _ONE = 0, 1
_MOST_IMPLIED = 12
_MOST_LABELS = 128
_DEEPEST_LOOK = 3

Labels = tuple[int, tuple[int, ...]]
"""A word, and the values of it for which a bit is set."""


def with_constants(words: Sequence[Word]) -> list[Word]:
    """With the two constant bits first, so that each is its own index."""
    moved = [Word(op, bits, tuple([a + 2 for a in args]), attr) for op, bits, args, attr in words]
    return [Word("const", 1, (), _ZERO), Word("const", 1, (), _ONE), *moved]


class _Values(NamedTuple):
    listed: frozenset[int]
    among: bool
    """Whether the word has one of those values, or else none of them."""


class Conditions:
    """The words must come from `with_constants`."""

    def __init__(self, words: Sequence[Word]) -> None:
        self.words = words
        self.known: dict[int, _Values] = {}
        """What some words can be, in the arms that are open."""
        self._before: list[dict[int, _Values]] = []
        self._labels: dict[int, Labels] = {}
        self.bases = list(range(len(words)))
        """Each word itself, unless it is a test so cheap that each use computes it again. For
        that, the word that it tests."""
        for index, (op, bits, args, _) in enumerate(words):
            if op == "eq":
                for subject, other in (args, args[::-1]):
                    if words[other].op == "const":
                        self._labels[index] = subject, (words[other].attr,)
            elif op == "or" and bits == 1:
                a, b = map(self._labels.get, args)
                if a and b and a[0] == b[0] and len(a[1] + b[1]) <= _MOST_LABELS:
                    self._labels[index] = a[0], tuple(sorted({*a[1], *b[1]}))
            if index in self._labels:
                self.bases[index] = self._labels[index][0]
            elif op == "bit" or self.inverted(index) is not None:
                self.bases[index] = self.bases[args[0]]

    def labels(self, test: int) -> Labels | None:
        return self._labels.get(test)

    def inverted(self, test: int) -> int | None:
        """The bit of which this one is the inverse."""
        op, bits, args, _ = self.words[test]
        is_inverse = op == "xor" and bits == 1 and self.words[args[1]][::3] == ("const", 1)
        return args[0] if is_inverse else None

    def choices(self, index: int) -> list[tuple[int, int, int]]:
        """Each way to read a word as a select: a test, and the word if it is set and if not."""
        op, bits, args, _ = self.words[index]
        if op == "select":
            ways = [(args[0], args[1], args[2])]
        elif bits == 1 and op in ("and", "or"):
            pairs = (args, args[::-1])
            ways = [(a, b, _ZERO) if op == "and" else (a, _ONE, b) for a, b in pairs]
        else:
            return []
        return [
            (test, yes, no) if (plain := self.inverted(test)) is None else (plain, no, yes)
            for test, yes, no in ways
        ]

    def case(self, index: int, subject: int) -> tuple[tuple[int, ...], int, int] | None:
        """A word as a select on values of the subject: those, and the word if so and if not."""
        for test, yes, no in self.choices(index):
            if (found := self._labels.get(test)) and found[0] == subject:
                return found[1], yes, no
        return None

    def implied(self, test: int, level: int) -> list[tuple[int, int]]:
        """Some bits whose levels follow from that of one. It comes first itself."""
        found = [(test, level)]
        for test, level in found:
            op, _, args, _ = self.words[test]
            if len(found) < _MOST_IMPLIED:
                if op == ("and" if level else "or"):
                    found += [(arg, level) for arg in args]
                elif (plain := self.inverted(test)) is not None:
                    found.append((plain, 1 - level))
        return found

    def assume(self, subject: int, values: Sequence[int], among: bool = True) -> None:
        """Enters an arm in which the subject has one of these values, or none of them."""
        self._before.append(self.known)
        known = self.known = dict(self.known)
        if self.words[subject].bits > 1:
            known[subject] = _Values(frozenset(values), among)
            return
        for test, level in self.implied(subject, int(among)):
            known[test] = _Values(frozenset({1}), bool(level))
            if found := self._labels.get(test):
                old = known.get(found[0], _Values(frozenset(), False))
                if level:
                    known[found[0]] = _Values(frozenset(found[1]), True)
                elif not old.among:
                    known[found[0]] = _Values(old.listed.union(found[1]), False)

    def forget(self) -> None:
        self.known = self._before.pop()

    def level(self, test: int, depth: int = _DEEPEST_LOOK) -> bool | None:
        """That of a bit, if it is known here."""
        if values := self.known.get(test):
            return values.among
        op, _, args, attr = self.words[test]
        if found := self._labels.get(test):
            if not (values := self.known.get(found[0])):
                return None
            if not values.among:
                return False if values.listed.issuperset(found[1]) else None
            levels = {value in found[1] for value in values.listed}
            return levels.pop() if len(levels) == 1 else None
        if (plain := self.inverted(test)) is not None:
            return None if (level := self.level(plain, depth)) is None else not level
        if op in ("and", "or") and depth:
            a, b = (self.level(arg, depth - 1) for arg in args)
            forcing = op == "or"
            return forcing if forcing in (a, b) else a if a == b else None
        return bool(attr) if op == "const" else None

    def decided(self, index: int) -> int | None:
        """The word that this one equals here, because its test is known."""
        for test, yes, no in self.choices(index) if self.known else ():
            if (level := self.level(test)) is not None:
                return yes if level else no
        return None

    def is_data(self, test: int) -> bool:
        """Whether a test depends on data, so that a branch on it would often be mispredicted."""
        op, _, args, _ = self.words[test]
        return op in ("ult", "slt", "parity") or (op == "bit" and self.words[args[0]].op != "input")
