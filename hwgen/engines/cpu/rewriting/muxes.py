"""Rewriting trees of selects, so that each distinct value is selected once, and only if it can be.

Nested conditions make long chains of selects among the same few values, such as a register's old
value or zero. A select of whole words costs as much as tens of gates on packed bits. So it is
cheaper to compute each value's condition with gates, and then to select it once.
"""

from __future__ import annotations

from collections import Counter
from functools import cache, partial

from hwgen.engines.cpu.rewriting.implications import MOST_INPUTS, Level, decide
from hwgen.engines.llvm.circuit import Circuit, prune, rebuild
from hwgen.engines.llvm.words import Word, Words


def merge_selects(circuit: Circuit) -> Circuit:
    words = circuit.words
    uses = Counter(arg for word in words for arg in word.args)
    selects = [i for i, word in enumerate(words) if word.op == "select" and word.bits > 1]
    inner = {a for i in selects for a in words[i].args[1:] if uses[a] == 1}.intersection(selects)

    def leaves(root: int) -> list[int]:
        found = [root]
        for index in found:
            found += words[index].args[1:] if index == root or index in inner else ()
        return [index for index in found[1:] if index not in inner]

    trees = {root: Counter(leaves(root)) for root in selects if root not in inner}
    trees = {root: counts for root, counts in trees.items() if len(counts) < counts.total()}
    if not trees:
        return circuit
    b = Words()
    made: dict[int, Word] = {}

    def rule(index: int, word: Word) -> int | None:
        made[index] = word
        if index not in trees:
            return None
        wins: dict[int, int] = {}
        pending = [(index, b.const(1, 1))]
        for select, reached in pending:
            test, *arms = made[select].args
            for old, arm, way in zip(words[select].args[1:], arms, (test, b.invert(test))):
                taken = b.binary("and", reached, way)
                if old in inner:
                    pending.append((old, taken))
                else:
                    wins[arm] = b.binary("or", wins[arm], taken) if arm in wins else taken
        # One value is the default, which needs no condition. Prefer a constant, which needs no load
        # either.
        result, *others = sorted(wins, key=lambda arm: (arm not in b.constants, arm))
        for arm in others:
            result = b.select(wins[arm], arm, result)
        return result

    return rebuild(circuit, b, rule)


def drop_dead_arms(circuit: Circuit) -> Circuit:
    """Skips each select whose test follows from those of the selects that it leads to.

    RTL often gives a register's next value a default that its enable never lets through.
    """
    words, users = list(circuit.words), circuit.users
    decided = cache(partial(decide, circuit.words))
    paths: dict[int, tuple[Level, ...]] = {}
    for index in reversed(range(len(words))):
        op, bits, args, _ = words[index]
        if op != "select" or bits == 1:
            continue
        arms = []
        for level, arm in ((1, args[1]), (0, args[2])):
            path, alone = (*paths.get(index, ()), (args[0], level)), args[1] != args[2]
            alone &= len(users[arm]) == 1
            while words[arm].op == "select":
                if (taken := decided(words[arm].args[0], path)) is None:
                    break
                arm = words[arm].args[2 - taken]
                alone &= len(users[arm]) == 1
            if alone:
                paths.setdefault(arm, path[:2] + path[2:][4 - MOST_INPUTS :])
            arms.append(arm)
        words[index] = words[index]._replace(args=(args[0], *arms))
    if tuple(words) == circuit.words:
        return circuit
    return prune(words, circuit.registers, circuit.memories, circuit.requirements)
