"""The points that a search tries to reach."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import permutations
from typing import NamedTuple

from hwgen.checking.bench.logic import Logic
from hwgen.checking.bench.placing import Placed
from hwgen.errors import Location
from hwgen.ir import Kind, MemoryOperands, Node, RegisterOperands, ops
from hwgen.passes.comparisons import COMPARISONS

_MOST_CONDITIONS = 384
_MOST_COINCIDENCES, _MOST_TERMS = 48, 16
_NARROWEST_RARE_COUNT = 5
_MOST_COUNTERS = 24
_MOST_COUNTER_BITS = 40
_CHOICES = dict.fromkeys([ops.SLICE, ops.AND, ops.OR], slice(None)) | {
    ops.MUX: slice(1, None),
    ops.SELECT: slice(1, None),
    ops.CONCAT: slice(-1, None),
}
"""For each operation that can pass the low bits of an argument on, those arguments."""


class Cover(NamedTuple):
    """A point that users see: a `cover`, a branch, a side of a `mux`, or a state of an enum."""

    name: str
    where: Location | None


class Condition(NamedTuple):
    """A one-bit node of a side has a value. It only guides the search."""

    side: str
    node: int
    value: int


class Carry(NamedTuple):
    """A step of a counter changes one of its bits."""

    counter: str
    bit: int


class Meeting(NamedTuple):
    """Two conditions hold at once. It is a step towards a gate that needs more."""

    rare: Condition
    other: Condition


Point = Cover | Condition | Carry | Meeting


def covers(b: Logic, sides: Sequence[Placed]) -> dict[Point, int]:
    """Whether each is reached in this cycle, in any of its instances."""
    found: dict[Point, list[int]] = {}
    for side in sides:
        for node, _, fires, _ in side.properties(Kind.COVER):
            found.setdefault(Cover(node.attr.message, node.where), []).append(fires)
    return {point: b.any(*hits) for point, hits in found.items()}


def conditions(b: Logic, name: str, placed: Placed) -> dict[Point, int]:
    """Both values of each comparison and of each bit that steers something, the rarest first."""
    nodes = placed.side.flat.nodes
    found = {i for i, node in enumerate(nodes) if node.op in COMPARISONS}
    for node in nodes:
        found.update(i for i in _steering(nodes, node) if nodes[i].op not in (ops.CONST, ops.INPUT))

    def bits_compared(index: int) -> int:
        node = nodes[index]
        return max(nodes[arg].width for arg in node.args) if node.op in COMPARISONS else 8

    chosen = {*sorted(sorted(found), key=bits_compared, reverse=True)[:_MOST_CONDITIONS]}
    gates = coincidences(nodes)
    chosen |= {index for gate, counts in gates.items() for index in (gate, *counts)}

    def holds(condition: Condition) -> int:
        return b.has_value(placed.nodes[condition.node], condition.value)

    every = (Condition(name, index, value) for index in sorted(chosen) for value in (0, 1))
    hits: dict[Point, int] = {condition: holds(condition) for condition in every}
    for gate, counts in gates.items():
        terms = list(_terms(nodes, Condition(name, gate, int(nodes[gate].op is ops.AND))))
        for count, other in permutations(terms, 2) if len(terms) > 2 else ():
            if count.node in counts and nodes[other.node].op in COMPARISONS:
                hits[Meeting(count, other)] = b.all(holds(count), holds(other))
    return hits


def _terms(nodes: Sequence[Node], condition: Condition) -> Iterator[Condition]:
    """Conditions which together make up that one."""
    pending = [condition]
    for term in pending:
        node = nodes[term.node]
        joins = node.op in (ops.NOT, ops.AND if term.value else ops.OR)
        if joins and node.width == 1 and len(pending) < _MOST_TERMS:
            value = term.value ^ (node.op is ops.NOT)
            pending += [term._replace(node=arg, value=value) for arg in node.args]
        else:
            yield term


def coincidences(nodes: Sequence[Node]) -> dict[int, set[int]]:
    """The gates that join a comparison of a counter with something else, and those comparisons."""
    counting = {
        index
        for index, node in enumerate(nodes)
        if node.op is ops.REG
        and node.width >= _NARROWEST_RARE_COUNT
        and _steps(nodes, index, RegisterOperands(*node.args).next)
    }
    reads: dict[int, set[int]] = {}
    gates: dict[int, set[int]] = {}
    for index, node in enumerate(nodes):
        if node.op in (ops.SLICE, ops.ADD, ops.SUB, *COMPARISONS) and counting & {*node.args}:
            if node.op in COMPARISONS:
                reads[index] = {index}
            else:
                counting.add(index)
        elif node.width == 1 and node.op in (ops.AND, ops.OR, ops.NOT):
            reads[index] = {count for arg in node.args for count in reads.get(arg, ())}
            if reads[index] and node.op is not ops.NOT and len(gates) < _MOST_COINCIDENCES:
                gates[index] = reads[index]
    return gates


def _steering(nodes: Sequence[Node], node: Node) -> Iterator[int]:
    """The arguments that are bits which decide something."""
    if node.op is ops.MUX:
        yield node.args[0]
    elif node.op is ops.REG:
        yield RegisterOperands(*node.args).enable
    elif node.op is ops.MEMORY:
        yield from (port.enable for port in MemoryOperands.of(node.args).ports)
    if node.op in (ops.REG, ops.XOR, ops.ADD, ops.OR) or node.width > 1:
        # The end of a conjunction, which may be as rare as a wide comparison.
        yield from (i for i in node.args if nodes[i].op is ops.AND and nodes[i].width == 1)


def counters(b: Logic, name: str, placed: Placed) -> dict[str, tuple[int, int]]:
    """Each register that adds to itself, and the bits that such a step changes in this cycle."""
    nodes, copies, found = placed.side.flat.nodes, placed.nodes, {}
    registers = [i for i, node in enumerate(nodes) if node.op is ops.REG and node.width > 1]
    for index in sorted(registers, key=lambda i: -nodes[i].width):
        value, enable, _ = RegisterOperands(*nodes[index].args)
        if steps := _steps(nodes, index, value):
            old, new = copies[index], b.like(copies[index], copies[value])
            widths = {step: min(nodes[index].width, nodes[step].width) for step in steps}
            stepping = b.any(
                *(b.equal(b.bits(new, 0, w), b.bits(copies[s], 0, w)) for s, w in widths.items())
            )
            changed = b.apply(ops.XOR, old, new, width=min(nodes[index].width, _MOST_COUNTER_BITS))
            found[f"{name} {index}"] = old, b.mux(b.all(copies[enable], stepping), changed, b.low)
        if len(found) == _MOST_COUNTERS:
            break
    return found


def _steps(nodes: Sequence[Node], register: int, value: int) -> list[int]:
    """The sums of a register and something else, among what its next value is chosen from."""

    def holds_register(index: int, depth: int = 4) -> bool:
        node = nodes[index]
        through = depth > 0 and node.op in (ops.SLICE, ops.ADD, ops.SUB, ops.MUX)
        return index == register or (
            through and any(holds_register(a, depth - 1) for a in node.args)
        )

    pending, steps = [value], []
    for index in pending:
        node = nodes[index]
        if node.op in (ops.ADD, ops.SUB) and holds_register(index):
            steps.append(index)
        elif node.op in _CHOICES and len(pending) < 64:
            pending += [arg for arg in node.args[_CHOICES[node.op]] if arg not in pending]
    return steps
