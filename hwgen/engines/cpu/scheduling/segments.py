"""Ordering a circuit's words, and cutting them into segments that each loop over a tile's lanes.

A short loop runs from the processor's decoded-instruction cache, overlaps its iterations, and has
the vector length that suits its own words. It also keeps the time to compile in step with size.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import groupby, pairwise
from typing import NamedTuple

from hwgen.engines.cpu.rewriting.accesses import ACCESSES
from hwgen.engines.cpu.scheduling.guards import ALWAYS, Block, blocks, find_guards
from hwgen.engines.cpu.scheduling.loops import cut
from hwgen.engines.llvm.circuit import Circuit, cone, pieces
from hwgen.engines.llvm.words import Word


class Kind(IntEnum):
    """How a segment goes through the lanes."""

    ACCESS = 0
    """Each word accesses a memory or a table, or is a reset, and has a loop of its own."""
    SLICED = 1
    """All at once: its words are single bits, packed side by side."""
    VECTOR = 2
    """A vector at a time, or in a scalar kernel, the only lane."""
    CALL = 3
    """One call, with its results and the outputs that take those unchanged."""


class Segment(NamedTuple):
    kind: Kind
    words: list[int]
    blocks: Sequence[Block] = ()
    """A vector segment's words again, in the parts that it may skip and those between."""

    def touched(self, words: Sequence[Word]) -> list[Word]:
        """Its own words and their arguments, including the leaves that it fetches."""
        return [words[i] for index in self.words for i in (index, *words[index].args)]


_MASK_COSTS = {"select": 2, "state": 2, "commit": 2, "require": 2, "copy": 0}
_LARGE_GAIN = 32
"""In gates on masks. Saving this many pays for a segment, however many bits cross its edge."""
_MOST_WORDS = 400
"""The words in a segment. A run of up to twice as many is not cut, to save loads and stores."""


def schedule(circuit: Circuit, row_sizes: Sequence[int], inputs: int) -> list[Segment]:
    """Puts every word in a segment, except the leaves, which each segment fetches for itself."""
    words = circuit.words
    kinds = [_kind(word, row_sizes) for word in words]
    users = circuit.users
    for index, word in enumerate(words):
        # If a result's only user is an output, the call writes it straight to the port.
        if word.op == "result" and len(users[index]) == 1:
            user = users[index][0]
            output = words[user]
            if output.op == "output" and 8 * row_sizes[inputs + output.attr[0]] == word.bits:
                kinds[user] = Kind.CALL
    for index in _sliced(circuit):
        kinds[index] = Kind.SLICED
    followers = _followers(words, users)
    order = _around_resets(words, _order(circuit, kinds, followers))
    segments = []
    for kind, group in groupby(order, kinds.__getitem__):
        assert kind is not None
        run = list(group)
        if kind is Kind.CALL:
            for call in (index for index in run if words[index].op == "call"):
                after = [user for result in users[call] for user in users[result]]
                outputs = [i for i in after if words[i].op == "output" and kinds[i] is kind]
                segments.append(Segment(kind, [call, *users[call], *outputs]))
        elif kind is Kind.VECTOR:
            segments += [Segment(kind, loop) for loop in cut(circuit, run)]
        else:
            count = -(-len(run) // _MOST_WORDS) if len(run) > 2 * _MOST_WORDS else 1
            cuts = [len(run) * k // count for k in range(count + 1)]
            segments += [Segment(kind, run[a:b]) for a, b in pairwise(cuts)]
    return list(_with_blocks(circuit, segments, followers))


def _with_blocks(
    circuit: Circuit, segments: Sequence[Segment], followers: list[list[int]]
) -> Iterator[Segment]:
    homes = {index: k for k, segment in enumerate(segments) for index in segment.words}
    loops = {k for k, segment in enumerate(segments) if segment.kind is Kind.VECTOR}
    # Without state, the rows of a tile have no reason to be alike.
    guards = find_guards(circuit, homes, loops) if circuit.stateful else None
    for kind, words, _ in segments:
        parts = [Block(ALWAYS, words)]
        if guards and kind is Kind.VECTOR:
            parts = blocks(circuit.words, words, guards, followers)
        yield Segment(kind, [index for part in parts for index in part.words], parts)


def _around_resets(words: Sequence[Word], order: Sequence[int]) -> list[int]:
    """Moves the early resets to the start, after their tests, and the late ones to the end."""
    resets = {index: words[index].attr[1] for index in order if words[index].op == "reset"}
    tests = cone(words, [words[index].args[0] for index, early in resets.items() if early])
    ranks = dict.fromkeys(tests, 0) | {index: 1 if early else 3 for index, early in resets.items()}
    return sorted(order, key=lambda index: ranks.get(index, 2))


def packs_bits(circuit: Circuit) -> bool:
    """Whether any of its segments would be sliced."""
    return next(_sliced(circuit), None) is not None


def _kind(word: Word, row_sizes: Sequence[int]) -> Kind | None:
    op = word.op
    if op in ("const", "lane", "state"):
        return None
    if op == "input" and 8 * row_sizes[word.attr[0]] == word.bits:
        return None
    if op in ("call", "result"):
        return Kind.CALL
    return Kind.ACCESS if op in ACCESSES or op == "reset" else Kind.VECTOR


def _sliced(circuit: Circuit) -> Iterator[int]:
    """The words of each connected piece of one-bit logic that is worth packing bits for."""
    words, users = circuit.words, circuit.users
    gates = {
        index
        for index, word in enumerate(words)
        if word.bits <= 1
        and (word.args or word.op == "state")
        and word.op != "reset"
        and all([words[arg].bits == 1 for arg in word.args])
    }
    for piece in pieces(gates, circuit.neighbours):
        # Packing or unpacking a bit costs about a gate on masks. In a small piece, cutting the
        # loop around it costs twice as much again.
        inside = set(piece)
        entering = {a for i in piece for a in words[i].args if words[a].op != "const"} - inside
        leaving = sum(not inside.issuperset(users[index]) for index in piece)
        masked = sum(_MASK_COSTS.get(words[index].op, 1) for index in piece)
        crossing = len(entering) + leaving
        if masked > min(3 * crossing, crossing + _LARGE_GAIN):
            yield from (index for index in piece if words[index].args)


def _followers(words: Sequence[Word], users: list[list[int]]) -> list[list[int]]:
    """What must come after each word: its users, and whatever overwrites what it reads."""
    followers = [list(group) for group in users]
    readers: dict[tuple[str, int], list[int]] = {}
    for index, word in enumerate(words):
        earlier: Sequence[int] = ()
        if word.op == "state":
            readers["state", word.attr] = users[index]
        elif word.op == "load":
            readers.setdefault(("load", word.attr), []).append(index)
        elif word.op == "commit":
            earlier = readers["state", word.attr]
        elif word.op == "store":
            earlier = readers["load", word.attr[0]]
            readers["load", word.attr[0]] = [index]
        for reader in earlier:
            followers[reader].append(index)
    return followers


def _order(circuit: Circuit, kinds: Sequence[Kind | None], followers: list[list[int]]) -> list[int]:
    """Orders the words so that the kind seldom changes, and few values are live at once.

    Each word goes in the last run of its kind that comes before its followers, and each run keeps
    the source's order. But the last user of a value goes as early as it can.
    """
    words, users, stateful = circuit.words, circuit.users, circuit.stateful
    phases = [0] * len(words)
    waiting = Counter[int]()
    scheduled = []
    for index in reversed(range(len(words))):
        kind = kinds[index]
        if kind is not None:
            latest = max([phases[follower] for follower in followers[index]], default=0)
            phases[index] = latest + (kind - latest) % len(Kind)
            waiting.update(followers[index])
            scheduled.append(index)
    unused = [set(group) for group in users]
    order: list[int] = []
    done: set[int] = set()
    # A datapath runs faster as it was written, with its like operations side by side.
    base = _depth_first(scheduled[::-1], followers) if stateful else scheduled[::-1]
    for first in sorted(base, key=phases.__getitem__, reverse=True):
        stack = [first]
        while stack:
            index = stack.pop()
            if index in done:
                continue
            done.add(index)
            order.append(index)
            ready = []
            for follower in followers[index]:
                waiting[follower] -= 1
                tested = stateful and words[index].bits > 1
                if len(unused[index]) == 1 or words[follower].bits <= tested:
                    ready.append(follower)
            for arg in words[index].args:
                unused[arg].discard(index)
                if len(unused[arg]) == 1 and kinds[arg] is not None:
                    ready += unused[arg]
            stack += [i for i in ready if not waiting[i] and kinds[i] is kinds[index]]
    return order


def _depth_first(indices: Sequence[int], followers: list[list[int]]) -> list[int]:
    """Each word just before the first that must follow it."""
    leaders: dict[int, list[int]] = {index: [] for index in indices}
    for index in reversed(indices):
        for follower in followers[index]:
            leaders[follower].append(index)
    order, stack = [], [index for index in reversed(indices) if not followers[index]]
    while stack:
        if (index := stack.pop()) < 0:
            order.append(~index)
        elif index in leaders:
            stack += [~index, *leaders.pop(index)]
    return order
