"""Rebuilding long chains of branches, so that their delay grows only with their logarithm.

Branches that compare one value with different constants become a CASE. Others keep their
priority, in a tree of multiplexers.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from hwgen.ir import Netlist, Node, Op, ops
from hwgen.ir.names import Enumeration, Member
from hwgen.passes.observing import observed
from hwgen.passes.ordering import order
from hwgen.passes.pruning import prune, without_observers
from hwgen.passes.simplifying import Simplifier, simplify
from hwgen.passes.trees import arrival_of

_FEWEST_CASES = 5
_LEAST_GAIN = 3
"""In levels of logic. A chain that would gain less stays as it was written."""
_LONG = 8


class _Test(NamedTuple):
    """A condition that is `rest`, and a test of a subject against some constants."""

    subject: int
    values: int
    """A bit for each constant."""
    rest: int | None = None


class _Link(NamedTuple):
    """`value` where the condition is `level`, and otherwise `below`."""

    condition: int
    level: bool
    value: int
    below: int


class _Branch(NamedTuple):
    condition: int | None
    """None for the default."""
    value: int
    time: int


class _Prefix(NamedTuple):
    """A gate in a run of ANDs, or of ORs, as an earlier gate and a tree of the terms since."""

    place: int
    earlier: int
    terms: int


@observed
def shorten_branches(netlist: Netlist) -> Netlist:
    """The netlist must be simplified and have no dead code. The result is like that too."""
    if sum(node.op is ops.MUX or _is_gate(node) for node in netlist.nodes) < _FEWEST_CASES:
        return netlist
    hardware = without_observers(netlist)
    b = _Rebuilder(netlist.nodes)
    chains, wires = _chains(b, hardware), {}
    for index, node in enumerate(hardware.nodes):
        b.where, b.times[index] = node.where, arrival_of(node, index, b.times)
        better = b.condition(index) if node.width == 1 and not node.signed else index
        if index in chains:
            better = b.chain(index, chains[index]) or better
        if better != index:
            wires[index] = node._replace(op=ops.WIRE, args=(better,), attr=None)
            b.times[index] = b.time(better)
    if not wires:
        return netlist
    nodes = tuple(wires.get(index, node) for index, node in enumerate(b.nodes))
    return prune(simplify(prune(order(replace(netlist, nodes=nodes)))))


def _is_gate(node: Node) -> bool:
    return node.width == 1 and not node.signed and (node.op is ops.AND or node.op is ops.OR)


def _chains(b: _Rebuilder, hardware: Netlist) -> dict[int, list[_Link]]:
    """The links of each long chain, by its last node, with the highest priority first."""
    nodes, uses = hardware.nodes, hardware.uses()
    links: dict[int, _Link] = {}
    lengths: dict[int, int] = {}

    def length(link: _Link) -> int:
        is_own = uses[link.below] == 1 and not nodes[link.below].name
        return lengths.get(link.below, 0) * is_own

    for index, node in enumerate(nodes):
        if node.op is ops.MUX:
            c, t, f = node.args
            ways = [_Link(c, True, t, f), _Link(c, False, f, t)]
        elif _is_gate(node) and b.are_bits(node.args):  # a multiplexer with a constant side
            level, (x, y) = node.op is ops.OR, node.args
            ways = [
                _Link(x, level, b.const(int(level)), y),
                _Link(y, level, b.const(int(level)), x),
            ]
        else:
            continue
        links[index] = max(ways, key=length)
        lengths[index] = length(links[index]) + 1
    chains, inside = {}, set()
    for root in reversed(links):
        if root in inside or lengths[root] < _FEWEST_CASES:
            continue
        members = [root]
        while length(link := links[members[-1]]):
            node, following = nodes[link.below], links[link.below]
            sides = b.ranges[following.value], b.ranges[following.below]
            if node.width < nodes[root].width and not all(map(node.span.holds, sides)):
                break
            members.append(link.below)
        inside.update(members)
        if sum(nodes[member].op is ops.MUX for member in members) > 1:
            chains[root] = [links[member] for member in members]
    return chains


class _Rebuilder(Simplifier):
    """It is shown a netlist's nodes in order, and adds what should stand for them."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        super().__init__()
        self.adopt(nodes)
        self.times = [0] * len(nodes)
        self._hits: dict[int, _Test] = {}
        """Conditions whose test is 1 just where the subject has one of the values."""
        self._misses: dict[int, _Test] = {}
        """Conditions whose test is 0 only where it has."""
        self._places: dict[int, dict[int, int]] = {}
        """For each subject, the bit that stands for each constant."""
        self._enums: dict[int, Enumeration] = {}
        self._prefixes: dict[int, _Prefix] = {}

    def time(self, index: int) -> int:
        for new in range(len(self.times), index + 1):
            self.times.append(arrival_of(self.nodes[new], new, self.times))
        return self.times[index]

    def are_bits(self, args: Sequence[int]) -> bool:
        return all(self.nodes[arg][1:3] == (1, False) for arg in args)

    def gate(self, op: Op, x: int | None, y: int | None) -> int | None:
        """Of those that there are."""
        return y if x is None else x if y is None else self.apply(op, x, y, width=1)

    def condition(self, index: int) -> int:
        """The quickest node that equals a bit."""
        node = self.nodes[index]
        if node.name:
            return index
        if node.op is ops.EQ or node.op is ops.NE:
            self._note_comparison(index)
        elif node.op is ops.NOT and (hit := self._hits.get(node.args[0])):
            self._misses[index] = hit._replace(rest=None)
        elif _is_gate(node) and self.are_bits(node.args):
            if node.op is ops.OR:
                self._note_either(index)
            elif (unguarded := self._note_both(index)) is not None:
                return unguarded
            return self._prefix(index)
        return index

    def _note_comparison(self, index: int) -> None:
        node = self.nodes[index]
        for subject, other in node.args, node.args[::-1]:
            if (constant := self.nodes[other]).op is ops.CONST:
                places = self._places.setdefault(subject, {})
                test = _Test(subject, 1 << places.setdefault(constant.attr, len(places)))
                (self._hits if node.op is ops.EQ else self._misses)[index] = test
                if isinstance(constant.name, Member):
                    self._enums[subject] = constant.name.of

    def _note_either(self, index: int) -> None:
        x, y = map(self._hits.get, self.nodes[index].args)
        if x and y and (x.subject, x.rest) == (y.subject, y.rest):
            self._hits[index] = x._replace(values=x.values | y.values)

    def _note_both(self, index: int) -> int | None:
        """An `elsewhen` need not ask whether earlier branches applied, if they exclude it."""
        args = sorted(self.nodes[index].args)
        for guard, own in args, args[::-1]:
            if not (earlier := self._misses.get(guard)):
                continue
            hit, miss = self._hits.get(own), self._misses.get(own)
            if hit and hit.subject == earlier.subject and not hit.values & earlier.values:
                self._hits[index] = hit._replace(rest=self.gate(ops.AND, earlier.rest, hit.rest))
                return self.gate(ops.AND, earlier.rest, own)
            if miss and miss.subject == earlier.subject:
                rest = self.gate(ops.AND, earlier.rest, miss.rest)
                self._misses[index] = _Test(miss.subject, miss.values | earlier.values, rest)
                return None
        for guard, own in args, args[::-1]:
            for tests in self._hits, self._misses:
                if test := tests.get(own):
                    tests[index] = test._replace(rest=self.gate(ops.AND, guard, test.rest))
                    return None
        return None

    def _prefix(self, index: int) -> int:
        """Each gate in a run is needed, so they share trees of 2, 4, 8... terms."""
        op, known = self.nodes[index].op, self._prefixes

        def place(arg: int) -> int:
            return known[arg].place if arg in known and self.nodes[arg].op is op else 0

        terms, earlier = sorted(self.nodes[index].args, key=place)
        own, size = place(earlier) + 1, 2
        while own % size == 0:
            terms = self.apply(op, known[earlier].terms, terms, width=1)
            earlier, size = known[earlier].earlier, 2 * size
        known[index] = _Prefix(own, earlier, terms)
        if max(self.time(earlier), self.time(terms)) + 1 + _LEAST_GAIN > self.time(index):
            return index
        return self.apply(op, earlier, terms, width=1)

    def chain(self, index: int, links: Sequence[_Link]) -> int | None:
        """A quicker node that equals the chain's last, if there is one."""
        root, value, has_cases = self.nodes[index], links[-1].below, False
        pending: list[_Link] = []
        for run in reversed(list(self._runs(links))):
            if len(run) < _FEWEST_CASES:
                pending[:0] = run
            else:
                value, has_cases = self._case(root, run, self._tree(root, pending, value)), True
                pending = []
        value = self._tree(root, pending, value)
        # A late value at the end of a long chain hides what the others gain.
        least = 0 if len(links) >= _LONG else _LEAST_GAIN
        return value if has_cases or self.time(value) + least <= self.time(index) else None

    def _runs(self, links: Sequence[_Link]) -> Iterator[Sequence[_Link]]:
        """The links, in runs whose conditions exclude each other."""
        starts, last = [], None
        for place, link in enumerate(links):
            hit = self._hits.get(link.condition) if link.level else None
            if hit and last and hit[::2] == last[::2] and not hit.values & last.values:
                last = hit._replace(values=hit.values | last.values)
            else:
                starts.append(place)
                last = hit
        return (links[start:end] for start, end in pairwise([*starts, len(links)]))

    def _case(self, root: Node, run: Sequence[_Link], other: int) -> int:
        subject, _, rest = self._hits[run[0].condition]
        constants, run = list(self._places[subject]), run[::-1]
        values = (_chosen(constants, self._hits[link.condition].values) for link in run)
        cases = ops.Cases(tuple(values), self._enums.get(subject))
        found = self.like(root, ops.CASE, subject, *(link.value for link in run), other, attr=cases)
        return found if rest is None else self.like(root, ops.MUX, rest, found, other)

    def _tree(self, root: Node, links: Sequence[_Link], other: int) -> int:
        """Joins neighbours, and the earliest first. Two apply as one where either does."""
        branches = []
        for condition, level, value, _ in links:
            condition = condition if level else self.apply(ops.NOT, condition, width=1)
            branches.append(_Branch(condition, value, max(self.time(condition), self.time(value))))
        stack: list[_Branch] = []

        def join() -> None:
            second, first = stack.pop(), stack.pop()
            assert first.condition is not None
            value = self.like(root, ops.MUX, first.condition, first.value, second.value)
            either = None
            if second.condition is not None:
                either = self.gate(ops.OR, first.condition, second.condition)
            stack.append(_Branch(either, value, max(first.time, second.time) + 1))

        for branch in (*branches, _Branch(None, other, self.time(other))):
            while len(stack) > 1 and stack[-2].time <= max(stack[-1].time, branch.time):
                join()
            stack.append(branch)
        while len(stack) > 1:
            join()
        return stack[0].value


def _chosen(constants: Sequence[int], bits: int) -> tuple[int, ...]:
    found = []
    while bits:
        found.append(constants[place := bits.bit_length() - 1])
        bits ^= 1 << place
    return tuple(sorted(found))
