"""The first half of a rule, as a tree of terms."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

from hwgen import passes
from hwgen.compiler.rules.logic import Logic, shared, size
from hwgen.errors import DesignError
from hwgen.ir import Op, ops
from hwgen.lang import Bit, SInt, UInt
from hwgen.lang.integers import Integer
from hwgen.lang.rules import Halves, Operand, Rule, Variable

_ASSOCIATIVE = frozenset({ops.ADD, ops.MUL, ops.AND, ops.OR, ops.XOR})
_LONGEST_CHAIN = 4
"""A sum of more terms than this matches only with its own brackets."""
_MOST_OPERATIONS = 300
_TRIAL_TYPES = [kind(width) for width in (5, 8, 16, 32, 48) for kind in (UInt, SInt)]


@dataclass(eq=False)
class Term:
    """An operation on other terms. An INPUT is the rule's parameter of that number."""

    op: Op
    args: tuple[Term, ...] = ()
    attr: Any = None
    """For a CONST, None stands for any value."""
    width: int = 0
    signed: bool = False
    wraps: bool = False
    """Whether its width may cut its result."""
    inverted: bool = False
    """For a condition, whether the parameter stands for its opposite."""
    is_cast: bool = field(init=False)

    def __post_init__(self) -> None:
        self.is_cast = self.op is ops.SLICE and not self.attr

    @property
    def bare(self) -> Term:
        """What it is a cast of, or else itself."""
        return self.args[0].bare if self.is_cast else self

    @cached_property
    def ways(self) -> list[tuple[Term, ...]]:
        """Each order of operands that gives the same value."""
        if self.op is ops.MUX and self.args[0].op is ops.INPUT:
            c, if_true, if_false = self.args
            return [self.args, (replace(c, inverted=True), if_false, if_true)]
        if not self.op.commutative:
            return [self.args]
        ways = [self.args, self.args[::-1]]
        parts = self._chain()
        # A rule about a plain sum is about its brackets.
        if 2 < len(parts) <= _LONGEST_CHAIN and any(part.bare.args for part in parts):
            places = range(len(parts))
            for left in (c for count in places[1:] for c in combinations(places, count)):
                right = [place for place in places if place not in left]
                ways.append(tuple(self._joined([parts[i] for i in s]) for s in (left, right)))
        return ways

    def _chain(self) -> list[Term]:
        inside = (a.op is self.op and a.op in _ASSOCIATIVE and not a.wraps for a in self.args)
        return [t for arg, so in zip(self.args, inside) for t in (arg._chain() if so else [arg])]

    def _joined(self, parts: Sequence[Term]) -> Term:
        return parts[0] if len(parts) == 1 else Term(self.op, (self._joined(parts[:-1]), parts[-1]))

    def walk(self) -> list[Term]:
        """Each term once, from the top."""
        found = [self]
        for term in found:
            found += [arg for arg in dict.fromkeys(term.args) if arg not in found]
        return found


def pattern(rule: Rule, halves: Halves, standing_for: Mapping[int, int] | None = None) -> Term:
    """`standing_for` has the number of the parameter that some constants are the value of."""
    netlist = passes.order(halves.netlist)
    # Nothing but the first half's own value keeps a node alive.
    nodes = tuple(n._replace(name=None) for n in netlist.nodes)
    logic = Logic(shared(replace(netlist, nodes=nodes, results=netlist.results[:1])))
    terms: dict[int, Term] = {}

    def term(index: int, depth: int = 0) -> Term:
        node, value = logic.nodes[index], logic.constant(index)
        if value is not None:
            number = (standing_for or {}).get(value)
            return Term(ops.CONST, (), value) if number is None else Term(ops.INPUT, (), number)
        if index not in terms:
            if not (node.op.evaluate or node.op is ops.INPUT):
                raise DesignError(
                    f"the first half of the rule {rule} has state, an instance, a table or a call",
                    hint="a rule finds integer logic; to replace a module, give it an "
                    "@implementation",
                    where=node.where or rule.where,
                )
            if len(terms) + depth > _MOST_OPERATIONS:
                raise DesignError(
                    f"the first half of the rule {rule} has over {_MOST_OPERATIONS} operations",
                    hint="make that logic a module, and give it an @implementation",
                    where=rule.where,
                )
            args = tuple([term(arg, depth + 2) for arg in node.args])
            wraps = bool(args) and logic.wraps(index)
            terms[index] = Term(node.op, args, node.attr, node.width, node.signed, wraps)
        return terms[index]

    return term(logic.netlist.results[0])


class Shape(NamedTuple):
    """What a rule's first half looks like, whatever its widths."""

    rule: Rule
    term: Term
    variables: tuple[Variable, ...]
    size: float
    """About that of the second half."""
    repeats: bool
    """Whether a parameter is always there twice, among its operands and theirs."""


def shapes(rule: Rule) -> list[Shape]:
    """Found by tracing it at some types. They may differ, as `abs` does with a sign and without."""
    found: dict[tuple[Any, ...], list[tuple[tuple[Operand, ...], Term]]] = {}
    missing = set(range(len(rule.variables)))
    for operands, halves in _trials(rule):
        plain = {o.value: n for n, o in enumerate(operands) if o.value is not None}
        term = pattern(rule, halves, plain).bare
        present = {part.attr for part in term.walk() if part.op is ops.INPUT}
        missing -= present
        if term.args and len(present) == len(operands):
            found.setdefault(_outline(term), []).append((operands, term))
            second = replace(halves.netlist, results=halves.netlist.results[1:])
    if not found:
        names = ", ".join(rule.variables[number].name for number in sorted(missing))
        raise DesignError(
            f"the first half of the rule {rule} " + (f"lacks {names}" if names else "does nothing"),
            hint="it must be an operation in which each parameter is an operand",
            where=rule.where,
        )
    nodes = passes.prune(passes.order(second)).nodes
    made, area = [], sum(size(nodes, index) for index in range(len(nodes)))
    for trials in found.values():
        operands, term = trials[-1]
        widths = {max([o.type.width for o in given if o.type], default=0) for given, _ in trials}
        for same in zip(*(_constants(other) for _, other in reversed(trials))):
            if len(widths) == 1 or len({constant.attr for constant in same}) > 1:
                same[0].attr = None
        variables = tuple(
            v if o.type else v._replace(plain=True, constant=v.constant or not v.plain)
            for v, o in zip(rule.variables, operands)
        )
        made.append(Shape(rule, term, variables, area, all(map(_repeats, term.ways))))
    # Where narrow types fold the rule's own operation away, what is left is not what it is for.
    made.sort(key=lambda shape: -sum(not part.is_cast for part in shape.term.walk()))
    return [shape for shape in made if shape.term.op is made[0].term.op]


def _repeats(operands: Sequence[Term]) -> bool:
    near = [term.bare for term in operands]
    near += [arg.bare for term in near if len(term.ways) <= 2 for arg in term.args]
    numbers = [term.attr for term in near if term.op is ops.INPUT]
    return len(set(numbers)) < len(numbers)


def _outline(term: Term) -> tuple[Any, ...]:
    if term.op is ops.INPUT:
        return (term.attr,)
    if term.is_cast and term.bare.op is not ops.INPUT:
        return _outline(term.bare)
    return term.op, *map(_outline, term.args)


def _constants(term: Term) -> list[Term]:
    return [term] if term.op is ops.CONST else [c for arg in term.args for c in _constants(arg)]


def _trials(rule: Rule) -> Iterator[tuple[tuple[Operand, ...], Halves]]:
    """Its parameters take each trial type in turn, but for those that cannot, as a condition."""
    traced: dict[tuple[Operand, ...], Halves | None] = {}
    errors: list[Exception] = []

    def works(operands: tuple[Operand, ...]) -> bool:
        if operands not in traced:
            try:
                traced[operands] = rule.trace(operands, ask=False)
            except Exception as error:  # a rule may refuse any types in any way
                traced[operands] = None
                errors.append(error)
        return traced[operands] is not None

    def given(type: Integer, plain: Sequence[int], trial: int) -> tuple[Operand, ...]:
        return tuple(
            Operand(None, 11 + 2 * (n + trial))
            if v.constant or n in plain
            else Operand(v.type or type)
            for n, v in enumerate(rule.variables)
        )

    places = range(len(rule.variables))
    choices = (plain for count in range(3) for plain in combinations(places, count))
    starts = ((t, plain) for plain in choices for t in (Bit, *_TRIAL_TYPES))
    start = next(((t, plain) for t, plain in starts if works(given(t, plain, 0))), None)
    if start is None:
        error = errors[0]
        if isinstance(error, DesignError) and error.where != rule.where:
            note = f"if the rule {rule} needs certain types, annotate them, as in a: UInt(12)"
            error.hint = "; ".join(filter(None, [error.hint, note]))
        raise error
    operands, seen = given(*start, 0), set()
    for trial, type in enumerate(_TRIAL_TYPES):
        wanted = given(type, start[1], trial)
        if works(wanted):
            operands = wanted
        for n in places:
            if works(changed := (*operands[:n], wanted[n], *operands[n + 1 :])):
                operands = changed
        if operands not in seen and (halves := traced[operands]):
            seen.add(operands)
            yield operands, halves
