"""Finding the tables and the arrays that RTL spells out, so that an engine can index them.

A `case` statement arrives as a chain of muxes, with a comparison for each. Whatever its shape,
logic that depends on only one narrow value is a table, and muxes that it steers are a SELECT.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from functools import partial

from hwgen.ir import Builder, Netlist, Node, ops, wrap
from hwgen.passes.observing import observed
from hwgen.passes.ordering import order
from hwgen.passes.pruning import prune

_MOST_ITEMS = 1024
_FEWEST_NODES = 6
"""A table must replace this many, and another for each `_BITS_A_NODE` of its contents."""
_BITS_A_NODE = 128
_FEWEST_CHOICES = 8
_WORK, _WORK_A_NODE = 1 << 20, 32
"""How many values may be computed in all, which keeps the time in step with the design."""


@observed
def tabulate(netlist: Netlist) -> Netlist:
    """The same outputs. It gives the netlist itself if it finds nothing."""
    finder = _Finder(netlist)
    b, replaced = finder.b, set[int]()
    for index in reversed(range(len(netlist.nodes))):
        node = netlist.nodes[index]
        if finder.is_spent:
            break
        if index in replaced or node.width == 1:
            continue
        if found := finder.table(index) or finder.array(index):
            args, inside = found
            b.nodes[index] = node._replace(op=ops.SELECT, args=args, attr=None)
            replaced |= inside
    return prune(order(replace(netlist, nodes=tuple(b.nodes)))) if replaced else netlist


class _Finder:
    def __init__(self, netlist: Netlist) -> None:
        self.nodes = netlist.nodes
        self.b = Builder(self.nodes)
        self.uses = netlist.uses()
        self.subjects: list[int | None] = []
        """For each node, the nearest narrow one that alone decides its value."""
        for node in self.nodes:
            self.subjects.append(self.common(node.args) if node.op.evaluate else None)
        self._work = _WORK + _WORK_A_NODE * len(self.nodes)
        self._numbers: dict[Hashable, int] = {}
        self._columns: list[Sequence[int]] = []
        """Values for each value of a subject. Instances of one module share them."""

    @property
    def is_spent(self) -> bool:
        return self._work < 0

    def nearest(self, index: int) -> int | None:
        lo, hi = self.b.ranges[index]
        return index if lo >= 0 and hi < _MOST_ITEMS else self.subjects[index]

    def common(self, indices: Iterable[int]) -> int | None:
        """The nearest narrow node that alone decides all of these."""
        found = None
        for index in indices:
            if self.nodes[index].op is not ops.CONST:
                other = self.nearest(index)
                found = other if found is None else found
                while found != other and found is not None and other is not None:
                    found, other = min(found, other), self.subjects[max(found, other)]
                if found is None or other is None:
                    return None
        return found

    def table(self, root: int) -> tuple[tuple[int, ...], set[int]] | None:
        """The arguments of a SELECT of constants for a node, and the nodes that it replaces."""
        nodes, subject = self.nodes, self.subjects[root]
        if subject is None:
            return None
        inside, taken = [root], Counter[int]()
        for index in inside:
            for arg in nodes[index].args:
                taken[arg] += 1
                if taken[arg] == self.uses[arg] and arg != subject and nodes[arg].args:
                    inside.append(arg)
        bits = (self.b.ranges[subject].hi + 1) * nodes[root].width
        if sum(_cost(nodes[index]) for index in inside) < _FEWEST_NODES + bits / _BITS_A_NODE:
            return None
        values = self.values([root], subject)
        return ((subject, *map(self.b.const, values[root])), set(inside)) if values else None

    def array(self, root: int) -> tuple[tuple[int, ...], set[int]] | None:
        """Likewise for muxes that choose among many values which are there in any case."""
        nodes, ranges = self.nodes, self.b.ranges
        if nodes[root].op is not ops.MUX or (subject := self.common(nodes[root].args[:1])) is None:
            return None
        muxes = [root]
        for index in muxes:
            for arg in nodes[index].args[1:]:
                inner = nodes[arg]
                if inner.op is ops.MUX and self.uses[arg] == 1:
                    exact = all(inner.span.holds(ranges[arm]) for arm in inner.args[1:])
                    shared = self.common((subject, inner.args[0]))
                    if shared is not None and (exact or inner.width >= nodes[root].width):
                        subject = shared
                        muxes.append(arg)
        inside, count = set(muxes), ranges[subject].hi + 1
        leaves = {arg for index in muxes for arg in nodes[index].args[1:]} - inside
        stored = sum(self.uses[i] > 1 or nodes[i].op in (ops.SLICE, ops.REG) for i in leaves)
        if stored < max(_FEWEST_CHOICES, count / 2):
            return None
        tests = self.values([nodes[index].args[0] for index in muxes], subject)
        if not tests:
            return None

        def chosen(value: int) -> int:
            index = root
            while index in inside:
                test, yes, no = nodes[index].args
                index = yes if tests[test][value] else no
            return index

        return (subject, *map(chosen, range(count))), inside

    def values(self, roots: Sequence[int], subject: int) -> dict[int, Sequence[int]]:
        """Those of some nodes, for each value of their subject. Empty once the work is spent."""
        nodes, count = self.nodes, self.b.ranges[subject].hi + 1
        needed, stack = {subject}, list(roots)
        while stack:
            if (index := stack.pop()) not in needed:
                needed.add(index)
                stack += nodes[index].args
        numbers: dict[int, int] = {}
        for index in sorted(needed):
            op, width, signed, args, attr, *_ = nodes[index]
            args = () if index == subject else tuple([numbers[arg] for arg in args])
            key = count if index == subject else (count, op, width, signed, attr, args)
            if key not in self._numbers:
                self._work -= count
            if self.is_spent:
                return {}
            numbers[index] = self._numbers.setdefault(key, len(self._columns))
            if numbers[index] < len(self._columns):
                continue
            if index == subject:
                self._columns.append(range(count))
                continue
            assert op.evaluate
            columns = [self._columns[arg] for arg in args]
            exact = list(map(partial(op.evaluate, attr), *columns)) if args else [attr] * count
            lo, hi = nodes[index].span
            fits = lo <= min(exact) and max(exact) <= hi
            self._columns.append(exact if fits else [wrap(n, width, signed) for n in exact])
        return {root: self._columns[numbers[root]] for root in roots}


def _cost(node: Node) -> float:
    """Gates on single bits are cheap among many lanes, and a SELECT is a lookup already."""
    if node.op is ops.SELECT:
        return _FEWEST_NODES
    return 0 if node.op is ops.SLICE else 1 if node.width > 1 else 0.25
