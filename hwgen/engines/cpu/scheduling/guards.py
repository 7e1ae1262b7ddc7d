"""Finding the words that a tile can skip, in a cycle when none of its lanes selects them.

Much of a processor is idle nearly always: its traps, its debugger, its control registers. A test of
a whole tile's packed bits costs little, and its result is easy to predict.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from heapq import heappop, heappush
from itertools import groupby
from typing import NamedTuple

from hwgen.engines.llvm.circuit import Circuit
from hwgen.engines.llvm.words import Word

Term = frozenset[tuple[int, int]]
"""It holds if each of these bits has its level in some lane."""
Guard = frozenset[Term]
"""It holds if any of its terms does."""
ALWAYS: Guard = frozenset({frozenset()})

_MOST_TERMS = 24
_RARE = 0.2
"""A level of a test that is less likely than this guards even a single select."""
_SMALLEST, _LARGE = 96, 256
"""In bits computed: the least to put under a guard, and enough for any test to be one."""


class Block(NamedTuple):
    """If it is skipped, a select whose own test is in the guard still gives its other value."""

    guard: Guard
    words: list[int]


def _either(terms: Iterable[Term]) -> Guard:
    kept: list[Term] = []
    for term in sorted(set(terms), key=len):
        if not any(other <= term for other in kept):
            kept.append(term)
    return frozenset(kept) if len(kept) <= _MOST_TERMS else ALWAYS


def _chances(words: Sequence[Word]) -> list[float]:
    """How likely each bit is to be high, if everything else were random."""
    chances: list[float] = []
    for op, bits, args, attr in words:
        p = [chances[arg] for arg in args]
        if bits != 1 or op not in ("const", "eq", "and", "or", "xor", "select"):
            chances.append(0.5)
        elif op in ("const", "eq"):
            chances.append(attr if op == "const" else 1 / 16)
        elif op == "and":
            chances.append(p[0] * p[1])
        elif op == "select":
            chances.append(p[0] * p[1] + (1 - p[0]) * p[2])
        else:
            chances.append(p[0] + p[1] - p[0] * p[1] * (1 if op == "or" else 2))
    return chances


def _cost(word: Word) -> int:
    return max(word.bits, 16) * (3 if word.op == "select" else 1)


def find_guards(circuit: Circuit, homes: Mapping[int, int], loops: set[int]) -> dict[int, Guard]:
    """`homes` numbers each word's segment, and `loops` are the segments that may have guards."""
    words, users, chances = circuit.words, circuit.users, _chances(circuit.words)
    costs: list[int] = []
    for word in words:
        own = (costs[arg] for arg in word.args if len(users[arg]) == 1)
        costs.append(_cost(word) + sum(own) if homes.get(len(costs)) in loops else 0)

    def is_known(test: int, index: int) -> bool:
        return words[test].op == "state" or homes.get(test, homes[index]) < homes[index]

    def enables(commit: int) -> Guard:
        value, state, terms = words[commit].args[0], circuit.other_end[commit], []
        while (word := words[value]).op == "select" and homes[value] == homes[commit]:
            level = int(word.args[1] != state)
            terms.append(frozenset({(word.args[0], level)}))
            value = word.args[1 + level]
        return _either(terms) if value == state else ALWAYS

    wanted: dict[int, set[Term]] = {}
    guards: dict[int, Guard] = {}
    for index in sorted(homes, reverse=True):
        op, bits, args, _ = words[index]
        need = ALWAYS
        # A division must not meet a divisor of zero, which a skipped word might give.
        if homes[index] in loops and op != "udiv" and (bits or op == "commit"):
            terms = wanted.pop(index) if bits else enables(index)
            need = _either(frozenset(t for t in term if is_known(t[0], index)) for term in terms)
        guards[index], needs = need, [need] * len(args)
        if op == "select" and bits > 1 and is_known(test := args[0], index):
            chance, arm = min((chances[test], 1), (1 - chances[test], 2))
            is_new = all(bit != test for term in need for bit, _ in term)
            if is_new and (costs[args[arm]] >= _LARGE or (need == ALWAYS and chance < _RARE)):
                needs[arm] = _either(term | {(test, 2 - arm)} for term in need)
                if all(homes[user] == homes[index] for user in users[index]):
                    guards[index] = needs[arm]
        for arg, each in zip(args, needs):
            wanted.setdefault(arg, set()).update(each)
    return guards


def blocks(
    words: Sequence[Word],
    loop: Sequence[int],
    guards: Mapping[int, Guard],
    followers: Sequence[Sequence[int]],
) -> list[Block]:
    """A loop's words, with those of one guard side by side where their order allows."""
    positions = {index: k for k, index in enumerate(loop)}
    leaders: dict[int, list[int]] = {index: [] for index in loop}
    waiting = dict.fromkeys(loop, 0)
    for index in loop:
        for follower in followers[index]:
            if follower in positions:
                leaders[follower].append(index)
                waiting[index] += 1
    ready: dict[Guard, list[int]] = {guards[index]: [] for index in loop}
    for index in reversed(loop):
        if not waiting[index]:
            heappush(ready[guards[index]], -positions[index])
    order: dict[int, None] = {}
    for last in (index for index in reversed(loop) if index not in order):
        same = ready[guards[last]]
        while same:
            order[index := loop[-heappop(same)]] = None
            for leader in leaders[index]:
                waiting[leader] -= 1
                if not waiting[leader]:
                    heappush(ready[guards[leader]], -positions[leader])
            if guards[last] == ALWAYS:
                break
    made: list[Block] = []
    for guard, group in groupby(reversed(order), guards.__getitem__):
        run = list(group)
        # A commit has to keep its guard, since its value may have been skipped.
        commits = any(words[index].op == "commit" for index in run)
        if guard != ALWAYS and (commits or sum(_cost(words[i]) for i in run) >= _SMALLEST):
            made.append(Block(guard, run))
        elif made and made[-1].guard == ALWAYS:
            made[-1].words.extend(run)
        else:
            made.append(Block(ALWAYS, run))
    return made
