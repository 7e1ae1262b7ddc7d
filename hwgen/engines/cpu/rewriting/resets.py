"""Taking resets out of the logic, so that they cost nothing in the cycles without one.

A reset is a select in front of each register, and if it is asynchronous, another behind it. In
their place the registers join a group, and the circuit gets one more kind of word:

| op    | args | attr         | meaning                                                       |
|-------|------|--------------|---------------------------------------------------------------|
| reset | test | group, early | Where the bit is set, gives each register of the group its    |
|       |      |              | value: early, before any is read, or else after the last commit |
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from hwgen.engines.llvm.circuit import Circuit, cone, rebuild
from hwgen.engines.llvm.words import Word, Words

_FEWEST = 8
_TERMS = 32
"""How much of an enable is searched for the reset."""


class _Forcing(NamedTuple):
    """A word that is `value` while a bit is at some level, and otherwise is the word `rest`."""

    when: tuple[int, int]
    """The bit and the level."""
    value: int
    rest: int
    enable: int | None = None
    """Where this bit is low, a register keeps its value in place of `rest`."""


def _when(words: Sequence[Word], test: int, level: int) -> tuple[int, int]:
    op, _, args, _ = words[test]
    inverts = op == "xor" and words[args[1]].op == "const"
    return (args[0], level ^ words[args[1]].attr) if inverts else (test, level)


def _forcings(words: Sequence[Word], index: int) -> Iterator[_Forcing]:
    """Each way to read a word as one."""
    when = partial(_when, words)
    op, bits, args, _ = words[index]
    if op == "select":
        for level, forced, rest in ((1, *args[1:]), (0, *args[:0:-1])):
            if words[forced].op == "const":
                yield _Forcing(when(args[0], level), words[forced].attr, rest)
    elif bits == 1 and op in ("and", "or"):
        level = int(op == "or")
        yield from (_Forcing(when(test, level), level, rest) for test, rest in (args, args[::-1]))


def _commit_forcings(circuit: Circuit, commit: int) -> Iterator[_Forcing]:
    """Those of a register's next value, including any that go through an enable."""
    words = circuit.words
    op, _, args, _ = words[value := words[commit].args[0]]
    yield from _forcings(words, value)
    if op != "select":
        return
    for level, held, rest in ((1, *args[1:]), (0, *args[:0:-1])):
        found = (f for f in _forcings(words, held) if f.when == _when(words, args[0], level))
        yield from (forcing._replace(rest=rest) for forcing in found)
    if args[2] == circuit.other_end[commit]:
        terms = [args[0]]
        for term in terms:
            terms += words[term].args if words[term].op == "or" and len(terms) < _TERMS else ()
        enabling = {_when(words, term, 1) for term in terms}
        found = (forcing for forcing in _forcings(words, args[1]) if forcing.when in enabling)
        yield from (forcing._replace(enable=args[0]) for forcing in found)


def _sizes(found: Mapping[int, _Forcing]) -> Counter[tuple[int, int]]:
    return Counter(forcing.when for forcing in found.values())


def _early(circuit: Circuit) -> dict[int, _Forcing]:
    """By the word of its state, each register that is only read through a reset."""
    words, users = circuit.words, circuit.users
    found = {
        index: forcing
        for index, word in enumerate(words)
        if word.op == "state" and len(users[index]) == 1
        for forcing in _forcings(words, users[index][0])
        if forcing.rest == index != forcing.when[0]
    }
    sizes = _sizes(found)
    tests = {when for when, size in sizes.items() if size >= _FEWEST}
    # The tests are computed first, so what they read must be right without an early reset.
    before = cone(words, [test for test, _ in tests])
    return {i: f for i, f in found.items() if f.when in tests and i not in before}


def _late(circuit: Circuit, early: Mapping[int, _Forcing]) -> dict[int, _Forcing]:
    """By the word of its commit. A test that clears only a few registers may be a common one."""
    words = circuit.words
    commits = (index for index, word in enumerate(words) if word.op == "commit")
    ways = {index: list(_commit_forcings(circuit, index)) for index in commits}
    sizes = Counter(forcing.when for found in ways.values() for forcing in found)
    fewest = max(_FEWEST, len(ways) // 6)
    tests = {when for when, size in sizes.items() if size >= fewest} | set(_sizes(early))
    return {
        index: max(resets, key=lambda forcing: sizes[forcing.when])
        for index, found in ways.items()
        if (resets := [forcing for forcing in found if forcing.when in tests])
    }


def extract_resets(circuit: Circuit) -> Circuit:
    words, registers = circuit.words, list(circuit.registers)
    early = _early(circuit)
    late = _late(circuit, early)
    groups: dict[tuple[tuple[int, int], bool], int] = {}
    for is_early, found in ((True, early), (False, late)):
        for index, (when, value, *_) in found.items():
            group = groups.setdefault((when, is_early), len(groups))
            register = registers[words[index].attr]
            registers[words[index].attr] = register._replace(
                resets=(*register.resets, (group, value))
            )
    if not groups:
        return circuit
    reads = {circuit.users[state][0]: state for state in early}
    b = Words()
    new: list[int] = []

    def rule(index: int, word: Word) -> int | None:
        if index == len(words) - 1:
            for ((test, level), is_early), group in groups.items():
                active = b.copy(b.immediate("xor", new[test], 1 - level))
                b.make("reset", 0, (active,), (group, is_early))
        if index in late:
            *_, rest, enable = late[index]
            enabled = b.const(1, 1) if enable is None else new[enable]
            return b.commit(word.attr, b.select(enabled, new[rest], new[circuit.other_end[index]]))
        return new[reads[index]] if index in reads else None

    return rebuild(circuit, b, rule, registers, new)
