"""Turning a single lane's selects back into branches, so that it skips what it does not need.

It works backwards from the effects. Selects that share a test become one branch. A word goes in an
arm if all its uses are there, and a register that keeps its value in an arm is not written there.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from heapq import heappop, heappush
from typing import NamedTuple

from hwgen.engines.cpu.rewriting.accesses import write_enable
from hwgen.engines.cpu.scheduling.conditions import Conditions, with_constants
from hwgen.engines.llvm.circuit import Bank, Circuit
from hwgen.engines.llvm.words import Word

LEAVES = ("const", "lane", "state", "input")
_PINNED = (*LEAVES, "call", "result")
_DEEPEST = 24
# In instructions, over both arms.
_BRANCH = 7
_UNPREDICTABLE = 4
"""How many times as much a branch must save if its test depends on data."""
_COSTS = {"select": 2, "trunc": 0, "copy": 0, "load": 2, "table": 2, "pick": 2, "udiv": 20}


class Assign(NamedTuple):
    target: int
    """An effect to have with this value, or `~word` for the variable that stands for a word."""
    source: int


class Branch(NamedTuple):
    subject: int
    cases: tuple[tuple[int, ...], ...]
    """The subject's values for each arm but the last, which takes all others."""
    arms: list[list[Statement]]
    variables: list[int]
    """The words whose values it gives."""


Statement = int | Assign | Branch
"""An int computes that word."""


@dataclass
class _Scope:
    """An arm, or the whole cycle, while it is filled from its end."""

    opened: int
    statements: list[Statement] = field(default_factory=list)
    ready: list[Assign] = field(default_factory=list)
    waiting: dict[int, int] = field(default_factory=dict)
    """By target, the sources that may yet join a branch."""
    queue: list[tuple[int, int, tuple[int, ...]]] = field(default_factory=list)
    """The same, latest first, each with the subjects that it could branch on."""
    groups: dict[int, list[int]] = field(default_factory=dict)
    own: set[int] = field(default_factory=set)
    """The targets that stand for its own words."""


class _Plan(NamedTuple):
    """A branch that might be made."""

    cases: tuple[tuple[int, ...], ...]
    arms: list[list[Assign]]
    targets: list[int]
    dissolved: list[int]
    """The selects and gates that it replaces."""


def statements(circuit: Circuit, *, branching: bool) -> tuple[Conditions, list[list[Statement]]]:
    """The words, and the parts of a cycle: early resets, logic, each store, and late resets."""
    words = with_constants(circuit.words)
    maker = _Maker(words, circuit.memories, _DEEPEST * branching)
    effects = [index for index, word in enumerate(words) if not word.bits and word.op != "call"]
    resets = [index for index in effects if words[index].op == "reset"]
    late = maker.effects([index for index in resets if not words[index].attr[1]])
    ports: dict[int, list[int]] = {}
    for index in effects:
        if words[index].op == "store":
            ports.setdefault(words[index].attr[1], []).append(index)
    stores = [maker.stores(ports[port]) for port in sorted(ports, reverse=True)]
    logic = maker.logic([i for i in effects if words[i].op not in ("reset", "store")])
    early = maker.effects([index for index in resets if words[index].attr[1]])
    return maker.conditions, [maker.logic([]), early, logic, *stores[::-1], late]


class _Maker:
    def __init__(self, words: Sequence[Word], memories: Sequence[Bank], deepest: int) -> None:
        self.memories = memories
        self.words = words
        self.deepest = deepest
        self.conditions = Conditions(words)
        self.uses = [0] * len(words)
        """How many of each word's uses are still to be placed."""
        self.bases = bases = self.conditions.bases
        for index, word in enumerate(words):
            for arg in word.args if bases[index] == index else ():
                self.uses[bases[arg]] += 1
        self.first: dict[int, int] = {}
        """When each word's first use was placed. Time counts the scopes that were opened."""
        self.time = 0
        self.scopes = [_Scope(0)]
        self.pinned = {*_PINNED, "load"}
        """What stays outside all branches. While the stores are placed, so does a load."""

    def effects(self, indices: Sequence[int]) -> list[Statement]:
        for index in indices:
            self.use(self.words[index].args)
        return list(indices)

    def stores(self, indices: Sequence[int]) -> list[Statement]:
        """A store's place is a select that ends at a spare row, where there is nothing to do."""
        words, top = self.words, self.scopes[0]
        groups: dict[tuple[int, int] | None, list[int]] = {}
        for index in indices:
            spare = self.memories[words[index].attr[0]].rows - 1
            found = write_enable(words, words[index], spare)
            groups.setdefault(found[:2] if found else None, []).append(index)
        for enable, members in groups.items():
            args = [arg for index in members for arg in words[index].args]
            if enable is None or not self.deepest or self.saving([args], 2 * len(args)) < _BRANCH:
                top.statements += self.effects(members)
                continue
            test, level = enable
            self.hold(test)
            self.open(test, (1,), bool(level))
            self.scopes[-1].statements += self.effects(members)
            arms = [self.close(), []]
            top.statements.append(Branch(test, ((1,),), arms if level else arms[::-1], []))
            self.use([test])
        made, top.statements = top.statements, []
        return made

    def logic(self, indices: Sequence[int]) -> list[Statement]:
        """Places these effects, and all that the statements after them still need."""
        words, top = self.words, self.scopes[0]
        self.pinned.discard("load")
        for index in indices:
            source = words[index].args[0]
            top.ready.append(Assign(index, source))
        self.fill(top)
        made, top.statements = top.statements[::-1], []
        return made

    def use(self, args: Iterable[int]) -> None:
        """Notes that a statement that takes these words was placed in the innermost scope."""
        for arg in args:
            self.first.setdefault(self.bases[arg], self.time)
            self.drop(arg)

    def hold(self, index: int) -> None:
        """Adds a use, by a branch that is about to be opened."""
        self.uses[self.bases[index]] += 1
        self.first.setdefault(self.bases[index], self.time)

    def drop(self, index: int) -> None:
        """Gives up a use. After its last, a word is ready to be placed, unless it had none."""
        stack = [index]
        while stack:
            index = self.bases[stack.pop()]
            self.uses[index] -= 1
            op, _, args, _ = self.words[index]
            if self.uses[index] or op in LEAVES:
                continue
            if index not in self.first:
                stack += args
                continue
            outside = self.scopes[:1] if op in self.pinned else reversed(self.scopes)
            scope = next(scope for scope in outside if scope.opened <= self.first[index])
            scope.own.add(~index)
            scope.ready.append(Assign(~index, index))

    def owns(self, target: int, source: int) -> bool:
        """Whether a source is computed for this target alone, so that it may be taken apart."""
        alone = target == ~source or (self.uses[source] == 1 and source not in self.first)
        return alone and self.words[source].op not in self.pinned

    def keeps(self, target: int, source: int) -> bool:
        """Whether it gives a register the value that it has."""
        words = self.words
        if target < 0 or words[target].op != "commit":
            return False
        word = words[words[source].args[0]] if words[source].op == "copy" else words[source]
        return word.op == "state" and word.attr == words[target].attr

    def fill(self, scope: _Scope) -> None:
        while scope.ready or scope.queue:
            if scope.ready:
                self.offer(scope, *scope.ready.pop())
                continue
            _, target, subjects = heappop(scope.queue)
            if target in scope.waiting:
                for subject in subjects:
                    members = dict.fromkeys(scope.groups[subject])
                    scope.groups[subject] = [t for t in members if t in scope.waiting]
                largest = sorted(subjects, key=lambda subject: -len(scope.groups[subject]))
                if not any(self.branch(scope, subject) for subject in largest):
                    self.place(scope, target, scope.waiting.pop(target))

    def offer(self, scope: _Scope, target: int, source: int) -> None:
        """Takes an assignment, which has one use of its source unless that is its own word."""
        while self.owns(target, source) and (arm := self.conditions.decided(source)) is not None:
            self.uses[self.bases[arm]] += 1
            self.dissolve(source)
            source = arm
        if self.keeps(target, source):
            return self.drop(source)
        if self.bases[source] != source and (level := self.conditions.level(source)) is not None:
            self.drop(source)
            source = int(level)
        may_branch = len(self.scopes) <= self.deepest and self.owns(target, source)
        subjects = tuple(dict.fromkeys(self.subjects(target, source))) if may_branch else ()
        if not subjects:
            return self.place(scope, target, source)
        scope.waiting[target] = source
        heappush(scope.queue, (-source, target, subjects))
        for subject in subjects:
            scope.groups.setdefault(subject, []).append(target)

    def dissolve(self, index: int) -> None:
        self.uses[index] = 0
        for arg in self.words[index].args:
            self.drop(arg)

    def place(self, scope: _Scope, target: int, source: int) -> None:
        if target != ~source or target not in scope.own:
            scope.statements.append(Assign(target, source))
        if target == ~source or self.owns(target, source):
            scope.statements.append(source)
            self.uses[source] = 0
            self.use(self.words[source].args)
        else:
            self.use([source])

    def guards(self, target: int, source: int) -> Iterator[tuple[int, int, int]]:
        """Bits, each with a level without which the source is a leaf, and that leaf."""
        for test, yes, no in self.conditions.choices(source):
            for level, other in ((1, no), (0, yes)):
                if self.keeps(target, other) or self.words[other].op == "const":
                    yield from ((*pair, other) for pair in self.conditions.implied(test, level))

    def subjects(self, target: int, source: int) -> Iterator[int]:
        c = self.conditions
        tests = [test for test, _, _ in c.choices(source)]
        guards = [(test, level) for test, level, _ in self.guards(target, source)]
        yield from (test for test in (*tests, *dict(guards)) if c.level(test) is None)
        for test in (*tests, *[test for test, level in guards if level]):
            found = c.labels(test)
            if found and (test in tests or len(found[1]) == 1) and c.level(test) is None:
                yield found[0]

    def two_ways(self, scope: _Scope, subject: int) -> _Plan:
        plan = _Plan(((1,),), [[], []], scope.groups[subject], [])
        for target in plan.targets:
            source = scope.waiting[target]
            sides = next(
                (s for test, *s in self.conditions.choices(source) if test == subject), None
            )
            if sides:
                plan.dissolved.append(source)
            else:
                level, leaf = next(g[1:] for g in self.guards(target, source) if g[0] == subject)
                sides = [source, leaf] if level else [leaf, source]
            for arm, side in zip(plan.arms, sides):
                if not self.keeps(target, side):
                    arm.append(Assign(target, side))
        return plan

    def many_ways(self, scope: _Scope, subject: int) -> _Plan | None:
        """A case statement. None if it would repeat too many assignments."""
        c, dissolved = self.conditions, list[int]()
        chosen: dict[int, dict[int, int]] = {}
        defaults: dict[int, int] = {}
        for target in scope.groups[subject]:
            source = start = scope.waiting[target]
            while self.owns(target, source) and (case := c.case(source, subject)):
                dissolved.append(source)
                labels, value, source = case
                for label in labels:
                    chosen.setdefault(label, {}).setdefault(target, value)
            if source == start:
                found = (
                    (c.labels(t), leaf) for t, high, leaf in self.guards(target, start) if high
                )
                labels, source = next(
                    (f[1], leaf) for f, leaf in found if f and f[0] == subject and len(f[1]) == 1
                )
                chosen.setdefault(labels[0], {})[target] = start
            if not self.keeps(target, source):
                defaults[target] = source
        given = sum(map(len, chosen.values()))
        if len(chosen) < 2 or len(chosen) * len(defaults) > 8 * given:
            return None
        cases: dict[tuple[tuple[int, int], ...], list[int]] = {}
        for label, values in chosen.items():
            cases.setdefault(tuple((defaults | values).items()), []).append(label)
        arms = [
            [Assign(*pair) for pair in arm if not self.keeps(*pair)]
            for arm in (*cases, defaults.items())
        ]
        return _Plan(tuple(map(tuple, cases.values())), arms, scope.groups[subject], dissolved)

    def saving(self, arms: Iterable[Iterable[int]], total: int = 0, enough: int = _BRANCH) -> int:
        """The cost of the words that only one arm would need, until that is enough."""
        for sources in arms:
            taken: dict[int, int] = {}
            stack = list(sources)
            while stack and total < enough:
                index = self.bases[top := stack.pop()]
                total += index != top
                taken[index] = count = taken.get(index, 0) + 1
                op, _, args, _ = self.words[index]
                alone = count >= self.uses[index] and index not in self.first
                if op not in self.pinned and (alone or not self.uses[index]):
                    total += _COSTS.get(op, 1)
                    stack += args
        return total

    def branch(self, scope: _Scope, subject: int) -> bool:
        words = self.words
        plan = (self.two_ways if words[subject].bits == 1 else self.many_ways)(scope, subject)
        if not plan:
            scope.groups[subject] = []  # or each of them would try again
            return False
        enough = _BRANCH * (_UNPREDICTABLE if self.conditions.is_data(subject) else 1)
        if len(plan.arms) > 2:
            enough *= 2
        # A register that is not written needs no load and no store.
        unwritten = max(2 * len(plan.targets) - sum(map(len, plan.arms)), 0)
        fixed = 2 * unwritten + sum(2 * _COSTS.get(words[i].op, 1) - 1 for i in plan.dissolved)
        if self.saving([[a.source for a in arm] for arm in plan.arms], fixed, enough) < enough:
            return False
        self.hold(subject)
        sources = {scope.waiting.pop(target) for target in plan.targets}
        whole = sources.difference(plan.dissolved)
        for source, count in Counter(a.source for arm in plan.arms for a in arm).items():
            self.uses[self.bases[source]] += count * (source not in whole)
        # The rest of a chain goes with its first select.
        for index in sorted(sources - whole):
            self.dissolve(index)
        arms = []
        every = [label for labels in plan.cases for label in labels]
        for labels, assignments in zip((*plan.cases, ()), plan.arms):
            self.open(subject, labels or every, bool(labels))
            self.scopes[-1].ready += assignments
            arms.append(self.close())
        variables = [~target for target in plan.targets if target in scope.own]
        scope.statements.append(Branch(subject, plan.cases, arms, variables))
        self.use([subject])
        return True

    def open(self, subject: int, labels: Sequence[int], among: bool) -> None:
        self.time += 1
        self.scopes.append(_Scope(self.time))
        self.conditions.assume(subject, labels, among)

    def close(self) -> list[Statement]:
        self.fill(self.scopes[-1])
        self.conditions.forget()
        return self.scopes.pop().statements[::-1]
