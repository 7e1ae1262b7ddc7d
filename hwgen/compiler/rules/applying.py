"""Rewriting one body's logic until no rule applies."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import Any, NamedTuple

from hwgen import passes
from hwgen.compiler.rules.logic import Logic, shared, size
from hwgen.compiler.rules.matching import SHAPE, Match, matches
from hwgen.compiler.rules.patterns import Shape, Term
from hwgen.compiler.rules.tracing import Traced
from hwgen.errors import DesignError, Location
from hwgen.ir import Interval, Netlist, Node, Op, ops
from hwgen.ir.names import Kept
from hwgen.ir.netlist import make_node
from hwgen.lang.body import check_operations
from hwgen.lang.rules import Operand, Rule, Variable
from hwgen.passes.graph import feedback
from hwgen.passes.pruning import keep, without_observers

_MOST_GENERATIONS = 200
"""How often rules may rewrite what rules alone have made."""
_BIT = Interval(0, 1)

Tracer = Callable[[Rule, tuple[Operand, ...]], Traced | DesignError | None]
"""Gives None where the rule's `when` says no, and the error where the types do not suit it."""


class Use(NamedTuple):
    traced: Traced
    bits: int | None
    """How many low bits of the halves must agree. None is all."""


class LeftAlone(NamedTuple):
    """A match that was not rewritten."""

    rule: Rule
    why: str
    where: Location | None
    error: DesignError | None = None
    """What tracing the rule there raised."""


class Endless(DesignError):
    """Some rules never finish rewriting."""


class Rewriting:
    """It works from the outputs back, so a match takes in all that it can before a smaller one."""

    def __init__(
        self,
        netlist: Netlist,
        shapes: Sequence[Shape],
        trace: Tracer,
        is_late: Callable[[Traced], bool],
        is_proved: Callable[[Use], bool],
        *,
        may_be_late: bool,
        keep_names: bool,
    ) -> None:
        self._netlist = netlist = passes.narrow(shared(netlist))
        self._logic = Logic(netlist)
        self._nodes = self._logic.nodes
        self._readers = without_observers(netlist).uses()
        self._trace, self._is_late, self._may_be_late = trace, is_late, may_be_late
        self._is_proved, self._keep_names = is_proved, keep_names
        self._operand = cache(Variable.operand)
        self._roots = {shape.term.op for shape in shapes}
        self._below = {t.op for s in shapes for t in s.term.walk() if t is not s.term and t.args}
        self._depth = max(_depth(shape.term) for shape in shapes)
        self._candidates = cache(lambda *heads: [s for s in shapes if _may_fit(s.term, *heads)])
        self._replacement = cache(Traced.replacement)
        self._before: dict[int, range] = {}
        """For each node that was rewritten, the new nodes that give its value."""
        self._origins: dict[int, tuple[int, tuple[Traced, ...]]] = {}
        """For each new node, the old one that it is part of, and the rules that led to it."""
        self.uses: Counter[Use] = Counter()
        self.first_lines: dict[Use, Location | None] = {}
        self.left_alone: dict[int, list[LeftAlone]] = {}

    def run(self) -> Netlist:
        nodes, roots = self._nodes, self._roots
        pending = [index for index, node in enumerate(nodes) if node.op in roots]
        while pending:
            index = pending.pop()
            node = nodes[index]
            if node.op not in roots or not (self._readers[index] or type(node.name) is Kept):
                continue
            found = self._candidates(node.op, *map(self._head, node.args))
            if any(shape.repeats for shape in found) and not self._has_repeat(index):
                found = [shape for shape in found if not shape.repeats]
            if found and (node.op is not ops.SLICE or node.attr):
                self.left_alone.pop(index, None)
                if any(self._try(shape, index) for shape in found):
                    self.left_alone.pop(index, None)
                    pending += self._before[index]
                    pending += self._affected(index)
        return self._in_order() if self.uses else self._netlist

    def _head(self, index: int) -> Any:
        """A node's value if it is constant, or else its operation."""
        lo, hi = self._logic.ranges[index]
        return lo if lo == hi else self._nodes[self._logic.through_casts(index, SHAPE)].op

    def _has_repeat(self, index: int) -> bool:
        """Whether one value may be there twice, among a node's operands and theirs."""
        logic, nodes = self._logic, self._nodes
        near = [logic.through_casts(arg, SHAPE) for arg in nodes[index].args]
        near += [logic.through_casts(arg, SHAPE) for one in near for arg in nodes[one].args]
        return len(set(near)) < len(near) or sum(nodes[one].op is ops.CONST for one in near) > 1

    def _try(self, shape: Shape, root: int) -> bool:
        logic, rule, node = self._logic, shape.rule, self._nodes[root]
        empty = Match((None,) * len(shape.variables))
        tried, reasons, differs = set(), [], False
        for found in matches(logic, shape.term, root, SHAPE, empty):
            bound: Any = found.bound
            if bound in tried:
                continue
            tried.add(bound)
            ranges = [logic.ranges[index] if index >= 0 else _BIT for index in bound]
            operands: Any = tuple(map(self._operand, shape.variables, ranges))
            if None in operands:
                continue
            dying = self._dying(root, found.inner)
            if why := self._still_needed(shape, found.inner, dying):
                reasons.append(LeftAlone(rule, why, node.where))
                continue
            traced = self._for_any_value(rule, operands, root, bound) or self._trace(rule, operands)
            if traced is None:
                reasons.append(LeftAlone(rule, "its `when` rules it out", node.where))
            elif isinstance(traced, DesignError):
                reasons.append(LeftAlone(rule, traced.message, node.where, traced))
            elif root in self._origins and traced.restages(self._origins[root][1][-1]):
                return False
            elif not self._is_there(traced, root, bound):
                differs = True
            elif why := self._no_room(traced, root):
                reasons.insert(0, LeftAlone(rule, why, node.where))
            else:
                self._replace(root, traced, bound, dying)
                return True
        if reasons := [reason for reason in reasons if not (differs and reason.error)]:
            self.left_alone.setdefault(root, []).append(reasons[0])
        return False

    def _is_there(self, traced: Traced, root: int, bound: tuple[int, ...]) -> bool:
        """Whether the first half has the value of the root."""
        bits = self._nodes[root].width
        return any(matches(self._logic, traced.pattern, root, bits, Match(bound)))

    def _for_any_value(
        self, rule: Rule, operands: tuple[Operand, ...], root: int, bound: tuple[int, ...]
    ) -> Traced | None:
        """The rule with signals for its constants, if it holds so. One proof then serves many."""
        signals = tuple([Operand(one.type) if one.type else one for one in operands])
        traced = signals != operands and self._trace(rule, signals)
        if not isinstance(traced, Traced) or not self._is_there(traced, root, bound):
            return None
        use = Use(traced, traced.compared(self._nodes[root].width))
        return traced if self._is_proved(use) else None

    def _dying(self, root: int, inner: Sequence[int]) -> list[int]:
        """The nodes of a match that nothing outside it needs."""
        dying, read = [root], dict.fromkeys(inner, 0)
        for index in dying:
            for arg in self._nodes[index].args:
                if arg in read:
                    read[arg] += 1
                    if read[arg] == self._readers[arg]:
                        dying.append(arg)
        return dying

    def _still_needed(self, shape: Shape, inner: Sequence[int], dying: Sequence[int]) -> str | None:
        nodes = self._nodes
        if self._keep_names and any(nodes[index].name for index in inner[1:]):
            return "a value inside the match has a name"
        stays = any(size(nodes, index) for index in inner if index not in dying)
        if stays and shape.size >= sum(size(nodes, index) for index in dying):
            return "a value inside the match is needed elsewhere"
        return None

    def _no_room(self, traced: Traced, root: int) -> str | None:
        if traced.is_logic:
            return None
        if len(self._netlist.domains) > 1:
            return "it places state or an instance, and the module has several domains"
        in_loop = self._origins.get(root, (root,))[0] in self._in_loops
        if (in_loop or not self._may_be_late) and self._is_late(traced):
            place = "a feedback loop" if in_loop else "a module that has no cycle to spare"
            return f"it has latency, and the match is in {place}"
        return None

    @cached_property
    def _in_loops(self) -> set[int]:
        return feedback(self._netlist.nodes)

    def _replace(
        self, root: int, traced: Traced, bound: Sequence[int], dying: Sequence[int]
    ) -> None:
        """The root becomes a cast of the second half, so its readers stay as they are."""
        nodes, old, first = self._nodes, self._nodes[root], len(self._nodes)
        origin = self._origin(root, traced, dying)
        new = self._replacement(traced, old.width, old.signed)
        added: list[Node] = []
        places = []
        for node in new.nodes:
            if node.op is ops.INPUT and bound[node.attr] >= 0:
                places.append(bound[node.attr])
            else:
                places.append(first + len(added))
                added.append(node)
        for place, (op, width, signed, args, attr, name, _) in enumerate(added):
            if op is ops.INPUT:
                op, args, attr, width, signed = ops.NOT, (~bound[attr],), None, 1, False
            else:
                args = tuple([places[arg] for arg in args])
            added[place] = make_node((op, width, signed, args, attr, name, old.where))
        check_operations(first + len(added), old.where)
        self._logic.extend(added)
        self._logic.redirect(root, places[new.results[0]])
        made = self._before[root] = range(first, len(nodes))
        self._origins.update(dict.fromkeys(made, origin))
        users = vars(self).get("_users")
        for index in (*made, root):
            for arg in nodes[index].args:
                self._readers[arg] += 1
                if users is not None:
                    users.setdefault(arg, []).append(index)
        unread = list(old.args)
        for index in unread:
            self._readers[index] -= 1
            node = nodes[index]
            if not self._readers[index] and node.op.evaluate and type(node.name) is not Kept:
                unread += node.args
        use = Use(traced, traced.compared(old.width))
        self.uses[use] += 1
        self.first_lines.setdefault(use, old.where)

    def _origin(
        self, root: int, traced: Traced, dying: Sequence[int]
    ) -> tuple[int, tuple[Traced, ...]]:
        """A rewrite that uses up an older operation has made progress, so it counts from that."""
        operations = [i for i in dying if self._nodes[i].op is not ops.SLICE or self._nodes[i].attr]
        before = min((self._origins.get(index, (0, ()))[1] for index in operations), key=len)
        if len(before) >= _MOST_GENERATIONS:
            rules = list(dict.fromkeys(one.rule for one in before[len(before) // 2 :]))
            names = " and ".join(sorted(rule.name for rule in rules))
            subject = f"rules {names} never finish" if rules[1:] else f"rule {names} never finishes"
            where = self._nodes[root].where
            raise Endless(
                f"the {subject} rewriting {self._netlist.name}"
                + (f", at {where}" if where else ""),
                hint="what is put there matches again, since operands match in either order; "
                "leave a rule out, or limit it with `when`",
                where=next((rule.where for rule in rules if rule.where), where),
            )
        return self._origins.get(root, (root,))[0], (*before, traced)

    @cached_property
    def _users(self) -> dict[int, list[int]]:
        users: dict[int, list[int]] = {}
        for index, node in enumerate(self._nodes):
            for arg in node.args:
                users.setdefault(arg, []).append(index)
        return users

    def _affected(self, root: int) -> list[int]:
        """The nodes above a rewritten one that may match now."""
        value = self._logic.through_casts(root, SHAPE)
        node = self._nodes[value]
        if value in self._before[root] and node.op not in self._below and node.op is not ops.CONST:
            return []
        levels = {root: 0}
        found = [root]
        for index in found:
            for user in self._users.get(index, ()):
                node = self._nodes[user]
                level = levels[index] + (node.op is not ops.SLICE or node.attr != 0)
                if level <= self._depth and node.op.evaluate and user not in levels:
                    levels[user] = level
                    found.append(user)
        return found[1:]

    def _in_order(self) -> Netlist:
        """With each new node just before the one that it stands for. Dead nodes stay."""
        sequence, pending = [], list(range(len(self._netlist.nodes)))[::-1]
        before = dict(self._before)
        while pending:
            if pending[-1] in before:
                pending += reversed(before.pop(pending[-1]))
            else:
                sequence.append(pending.pop())
        return keep(replace(self._netlist, nodes=tuple(self._nodes)), sequence)

    def reasons(self) -> Iterator[LeftAlone]:
        """For the matches that are still in the body."""
        return (one for i, found in self.left_alone.items() if self._readers[i] for one in found)


def _depth(term: Term) -> int:
    return max((_depth(arg) + 1 for arg in term.args), default=0)


def _may_fit(term: Term, op: Op, *heads: Any) -> bool:
    def fits(part: Term, head: Any) -> bool:
        if part.op is ops.CONST:
            return isinstance(head, int) and part.attr in (None, head)
        return part.op is ops.INPUT or part.op is head

    if op is ops.SUB and heads[0] == 0 and all(arg.op is ops.INPUT for arg in term.args):
        return False  # the language has -x as 0 - x, but `a - b` is not meant to find it
    return term.op is op and any(
        all(fits(part.bare, head) for part, head in zip(way, heads)) for way in term.ways
    )
