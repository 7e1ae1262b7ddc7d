"""Making stimuli meet a reference's preconditions, where random values seldom would.

A precondition is a clause of terms. Where some terms depend on data inputs alone, making one of
those true meets it in any state. The rest is left to the bench, which drops a row that breaks one.
"""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, reduce
from random import Random

from hwgen import passes
from hwgen.checking.bench.logic import Logic
from hwgen.checking.bench.pair import Side
from hwgen.checking.bench.placing import Row, by_port, place
from hwgen.checking.bench.stimuli import Stimuli
from hwgen.engines.python import Lane
from hwgen.ir import Field, Kind, Netlist, Node, Port, PropertyOperands, ops, span

_SOLUTIONS = 64
_TRIALS = 32

_Term = tuple[int, bool]
"""A one-bit node, and the value that it is to have."""


@dataclass(frozen=True)
class Constraint:
    """A condition on some input fields, and what the solver found of it."""

    condition: Side
    solutions: Sequence[dict[int, int]]
    bounds: dict[int, tuple[int, int]]
    """The least and the greatest value of each field that it depends on."""


def repair(stimuli: Stimuli, side: Side, fields: Sequence[int], enabled: int) -> list[int]:
    """The drawn fields if they meet the constraints; else folded into range; else a solution."""
    b, fields = stimuli.b, list(fields)

    def meets(constraint: Constraint, values: Sequence[int]) -> int:
        row = Row(by_port(constraint.condition.flat.inputs, values), b.low, {})
        return place(b, constraint.condition, row).outputs["holds"][0]

    for constraint in _constraints(side):
        folded, which = list(fields), stimuli.half()
        for field, bounds in constraint.bounds.items():
            values = [solution[field] for solution in constraint.solutions]
            folded[field] = _folded(b, fields[field], bounds, values)
        keep, fold = b.any(meets(constraint, fields), b.no(enabled)), meets(constraint, folded)
        for field in constraint.bounds:
            solved = stimuli.among([b.const(s[field]) for s in constraint.solutions], which)
            fields[field] = b.mux(keep, fields[field], b.mux(fold, folded[field], solved))
    return fields


def _folded(b: Logic, value: int, bounds: tuple[int, int], solutions: Sequence[int]) -> int:
    """A value within the bounds, with the low bits that all solutions share."""
    least, size = b.const(bounds[0]), bounds[1] - bounds[0] + 1
    offset = b.bits(b.apply(ops.SUB, value, least), 0, (size - 1).bit_length())
    offset = b.mux(b.less(offset, b.const(size)), offset, b.apply(ops.SUB, offset, b.const(size)))
    varying = reduce(operator.or_, (solution - bounds[0] for solution in solutions))
    aligned = b.apply(ops.AND, offset, b.const(-(varying & -varying)))
    return b.like(value, b.apply(ops.ADD, aligned, least))


def _solved(condition: Side, used: frozenset[int]) -> Constraint | None:
    from hwgen.proof import solutions

    found = solutions(condition.flat, _SOLUTIONS, 0)
    if not found.rows:
        return None
    rows = [{field: row[field] for field in used} for row in found.rows]
    return Constraint(condition, rows, {field: found.ranges[field] for field in sorted(used)})


@lru_cache(maxsize=2)
def _constraints(side: Side) -> list[Constraint]:
    """One for each group of clauses that share fields, if random values seldom meet it."""
    flat = side.flat
    assumptions = side.properties(Kind.ASSUME)
    support = _data_support(flat) if assumptions else []
    groups: list[tuple[frozenset[int], list[list[_Term]]]] = []
    for node in assumptions:
        for conjunct in _split(flat.nodes, (PropertyOperands.of(node.args).holds, True), ops.AND):
            terms = [term for term in _split(flat.nodes, conjunct, ops.OR) if support[term[0]]]
            used = frozenset[int]().union(*(support[node] or () for node, _ in terms))
            clauses = [terms]
            for group in [group for group in groups if group[0] & used]:
                groups.remove(group)
                used, clauses = used | group[0], group[1] + clauses
            groups += [(used, clauses)] * bool(terms)
    conditions = ((_condition(flat, clauses), used) for used, clauses in groups)
    solved = (_solved(Side(cone), used) for cone, used in conditions if _is_rare(cone))
    return list(filter(None, solved))


def _data_support(flat: Netlist) -> list[frozenset[int] | None]:
    """The input fields that each node depends on. None, if it depends on more than data."""
    handshakes = {stream[role] for stream in flat.streams for role in ("valid", "ready")}
    owners = [port.name for port in flat.inputs for _ in port.fields]
    support: list[frozenset[int] | None] = []
    for node in flat.nodes:
        if node.op is ops.INPUT:
            support.append(None if owners[node.attr] in handshakes else frozenset([node.attr]))
        elif node.is_rom:
            support.append(frozenset())
        elif node.op.evaluate or node.op is ops.READ:
            parts = [part for arg in node.args if (part := support[arg]) is not None]
            support.append(frozenset[int]().union(*parts) if len(parts) == len(node.args) else None)
        else:
            support.append(None)
    return support


def _split(nodes: Sequence[Node], whole: _Term, op: ops.Op) -> Iterator[_Term]:
    """The terms that AND or OR joins to make a condition."""
    pending, seen = [whole], set()
    while pending:
        index, wanted = term = pending.pop()
        node = nodes[index]
        if term in seen:
            continue
        seen.add(term)
        of_bits = all(nodes[arg][1:3] == (1, False) for arg in node.args)
        if of_bits and node.op is ops.NOT:
            pending.append((node.args[0], not wanted))
        elif of_bits and node.op in (ops.AND, ops.OR) and (node.op is op) == wanted:
            pending += [(arg, wanted) for arg in node.args]
        else:
            yield term


def _condition(flat: Netlist, clauses: Sequence[Sequence[_Term]]) -> Netlist:
    b = Logic()
    row = Row(by_port(flat.inputs, _inputs(b, flat.input_fields)), b.low, {})
    side = Side(flat, optimised=False)
    copies = place(b, side, row._replace(unknowns=dict.fromkeys(side.unknowns.values(), b.low)))
    holds = b.all(*(b.any(*(b.has_value(copies.nodes[i], v) for i, v in c)) for c in clauses))
    ports = replace(flat, outputs=(Port("holds", (Field(1),)),), interfaces=(), domains=())
    return passes.prune(replace(ports, nodes=tuple(b.nodes), results=(holds,)))


def _inputs(b: Logic, fields: Sequence[Field]) -> list[int]:
    return [
        b.apply(ops.INPUT, attr=n, width=f.width, signed=f.signed) for n, f in enumerate(fields)
    ]


def _is_rare(condition: Netlist) -> bool:
    random, lane = Random(0), Lane(condition)
    spans = [span(field.width, field.signed) for field in condition.input_fields]
    rows = ([random.randint(lo, hi) for lo, hi in spans] for _ in range(_TRIALS))
    return sum(lane.cycle(row, 0)[0][0] for row in rows) < 3 * _TRIALS // 4
