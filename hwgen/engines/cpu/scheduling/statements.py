"""Ordering a single lane's statements, and cutting them into segments.

The result is a circuit whose words run in order. It has these kinds of word besides:

| op       | args            | attr   | meaning                                                 |
|----------|-----------------|--------|---------------------------------------------------------|
| branch   | subject         | cases  | Runs one of the arms that follow, as a `Branch` does    |
| arm      |                 | number | Starts an arm. Any that are left out are empty          |
| end      |                 |        | Ends the branch                                         |
| variable |                 |        | Holds what the last `set` gave it                       |
| set      | variable, value |        |                                                         |
| among    | subject         | values | A bit: whether it has one of them                       |
| edge     |                 |        | Gives registers the values that were committed to them  |

A register may have a commit in each arm, or none.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from hwgen.engines.cpu.scheduling.branches import LEAVES, Assign, Branch, Statement, statements
from hwgen.engines.cpu.scheduling.conditions import Conditions
from hwgen.engines.cpu.scheduling.segments import Kind, Segment
from hwgen.engines.llvm.circuit import Circuit
from hwgen.engines.llvm.words import Word

_SEGMENT_WORDS = 1500
"""Of those that compute. LLVM's time grows faster than a function's size."""


def schedule_scalar(circuit: Circuit, *, branching: bool) -> tuple[Circuit, list[Segment]]:
    conditions, (*parts, late) = statements(circuit, branching=branching)
    writer = _Writer(conditions)
    for part in parts:
        writer.write(_ordered(conditions, part)[0])
    writer.add(Word("edge", 0))
    writer.write(late)
    segments = [segment for segment in writer.segments if segment.words]
    return replace(circuit, words=tuple(writer.made)), segments


class _Links(NamedTuple):
    needs: dict[int, None]
    """The words that it takes from outside, in order."""
    gives: Sequence[int]
    writes: Sequence[int]
    """Registers."""


def _linked(conditions: Conditions, statement: Statement) -> tuple[Statement, _Links]:
    words, bases = conditions.words, conditions.bases
    if isinstance(statement, int):
        return statement, _Links({bases[a]: None for a in words[statement].args}, (statement,), ())
    if isinstance(statement, Assign):
        target, source = statement
        gives = (~target,) if target < 0 and ~target != source else ()
        writes: Sequence[int] = (
            (words[target].attr,) if target >= 0 and words[target].op == "commit" else ()
        )
        return statement, _Links({bases[source]: None}, gives, writes)
    arms = [_ordered(conditions, arm) for arm in statement.arms]
    needs = {need: None for _, links in arms for need in links.needs} | {
        bases[statement.subject]: None
    }
    writes = tuple({register: None for _, links in arms for register in links.writes})
    return statement._replace(arms=[a for a, _ in arms]), _Links(needs, statement.variables, writes)


def _ordered(conditions: Conditions, scope: Sequence[Statement]) -> tuple[list[Statement], _Links]:
    """Each value comes just before its first use, and a register is written after it is read."""
    words = conditions.words
    items = [_linked(conditions, statement) for statement in scope]
    givers = {word: k for k, (_, links) in enumerate(items) for word in links.gives}
    readers: dict[int, list[int]] = {}
    for k, (_, links) in enumerate(items):
        for need in links.needs:
            if words[need].op == "state":
                readers.setdefault(words[need].attr, []).append(k)
    needed = {givers.get(need) for _, links in items for need in links.needs}
    order: list[Statement] = []
    seen: set[int] = set()
    stack = [k for k in reversed(range(len(items))) if k not in needed]
    while stack:
        if (k := stack.pop()) < 0:
            order.append(items[~k][0])
        elif k not in seen:
            seen.add(k)
            links = items[k][1]
            stack += [~k, *[givers[need] for need in reversed(links.needs) if need in givers]]
            if k not in needed:  # so that no reader waits for it
                stack += [reader for r in links.writes for reader in readers.get(r, ())]
    outside = {need: None for _, links in items for need in links.needs if need not in givers}
    return order, _Links(outside, (), [r for _, links in items for r in links.writes])


class _Writer:
    def __init__(self, conditions: Conditions) -> None:
        self.conditions = conditions
        self.words = words = conditions.words
        self.made = [word for word in words if word.op in LEAVES]
        leaves = (index for index, word in enumerate(words) if word.op in LEAVES)
        self.new = {old: new for new, old in enumerate(leaves)}
        self.variables: dict[int, int] = {}
        self.segments = [Segment(Kind.VECTOR, [])]
        self.size = 0
        self.open: list[tuple[Word, Word]] = []
        """The `branch` and the `arm` of each that is open."""
        self.results: dict[int, list[int]] = {}
        for index, word in enumerate(words):
            if word.op == "result":
                self.results.setdefault(word.args[0], []).append(index)

    def add(self, word: Word) -> int:
        self.segments[-1].words.append(len(self.made))
        self.made.append(word)
        self.size += word.op not in ("arm", "end", "variable", "set")
        return len(self.made) - 1

    def compute(self, index: int) -> None:
        op, bits, args, attr = self.words[index]
        self.new[index] = self.add(Word(op, bits, tuple(map(self.value, args)), attr))

    def value(self, index: int) -> int:
        if self.conditions.bases[index] != index:
            if self.words[index].op == "or" and (found := self.conditions.labels(index)):
                return self.add(Word("among", 1, (self.new[found[0]],), found[1]))
            self.compute(index)
        return self.new[index]

    def cut(self) -> None:
        """Starts a segment, which must enter the open branches again."""
        for _ in self.open:
            self.add(Word("end", 0))
        self.segments.append(Segment(Kind.VECTOR, []))
        self.size = 0
        for pair in self.open:
            for word in pair:
                self.add(word)

    def write(self, scope: Sequence[Statement]) -> None:
        words, new = self.words, self.new
        for statement in scope:
            if 4 * self.size > _SEGMENT_WORDS * (4 + len(self.open)):
                self.cut()
            if isinstance(statement, Branch):
                self.branch(statement)
            elif isinstance(statement, Assign):
                target, source = statement
                if target >= 0:
                    self.add(words[target]._replace(args=(self.value(source),)))
                elif ~target in self.variables:
                    self.add(Word("set", 0, (self.variables[~target], self.value(source))))
                else:
                    new[~target] = self.value(source)
            elif words[statement].op == "call":
                self.segments.append(Segment(Kind.CALL, []))
                for index in (statement, *self.results[statement]):
                    self.compute(index)
                self.cut()
            elif words[statement].op != "result":
                self.compute(statement)

    def branch(self, branch: Branch) -> None:
        for index in branch.variables:
            self.variables[index] = self.add(Word("variable", self.words[index].bits))
        start = Word("branch", 0, (self.value(branch.subject),), branch.cases)
        self.add(start)
        for number, arm in enumerate(branch.arms):
            if arm:
                self.open.append((start, Word("arm", 0, (), number)))
                self.add(self.open[-1][1])
                self.write(arm)
                self.open.pop()
        self.add(Word("end", 0))
        self.new |= {index: self.variables.pop(index) for index in branch.variables}


def overtaken(circuit: Circuit) -> set[int]:
    """The registers of a scheduled circuit that may be read after a commit, in the same cycle."""
    words, found = circuit.words, set[int]()
    written: set[int] = set()
    # For each open arm, what it was first to write, and what the arms before it wrote.
    arms: list[tuple[set[int], set[int]]] = [(set(), set())]
    for op, _, args, attr in words:
        found |= written.intersection([words[a].attr for a in args if words[a].op == "state"])
        if op == "commit" and attr not in written:
            written.add(attr)
            arms[-1][0].add(attr)
        elif op == "branch":
            arms.append((set(), set()))
        elif op == "arm":
            own, others = arms[-1]
            written -= own
            others |= own
            own.clear()
        elif op == "end":
            own, others = arms.pop()
            written |= others
            arms[-1][0].update(own, others)
    return found
