"""Finding sums of products, which a multiplier and an accumulator can work through in steps."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

from hwgen.ir import Builder, Interval, Node, hull, ops, span, wrap
from hwgen.ir.expansions import tree
from hwgen.ir.names import Kept
from hwgen.passes.graph import components, timing_graph
from hwgen.passes.sharing.area import Areas

Product = tuple[int, int]
"""Two nodes. A constant comes second."""

_MOST_COLUMNS = 1024
_WORTHWHILE = 0.7
"""A matrix is rebuilt only if its estimated area falls to this share."""
_SPARSEST = 4
"""A row is part of a matrix if it has at least one term for so many of the fullest row's."""


@dataclass(eq=False)
class Dot:
    """A constant plus some products."""

    products: list[Product]
    constant: int
    wire: int
    """The WIRE that stands for it, and has no driver yet. Its width is that of the sum."""
    root: int
    """The node of the design that it is part of."""


class _Form(NamedTuple):
    """A node's value, as a constant and a multiple of each of some other nodes."""

    terms: dict[int, int]
    constant: int
    exact: bool
    """If not, they are equal only in the node's own bits."""


def low_bits(values: Interval, width: int) -> tuple[int, bool]:
    """The width and sign for those values, of which only `width` bits are needed."""
    return max(min(values.width, width), 1), values.signed


def total(b: Builder, values: Sequence[int], width: int) -> int:
    """The low bits of their sum."""
    return tree(partial(_low, b, ops.ADD, width), values)


def _low(b: Builder, op: ops.Op, width: int, *args: int) -> int:
    assert op.bounds
    bits, signed = low_bits(op.bounds(None, *(b.ranges[arg] for arg in args)), width)
    return b.apply(op, *args, width=bits, signed=signed)


def dot_range(b: Builder, products: Iterable[Product], constant: int = 0) -> Interval:
    assert ops.MUL.bounds
    parts = [ops.MUL.bounds(None, b.ranges[x], b.ranges[y]) for x, y in products]
    return Interval(constant + sum(p.lo for p in parts), constant + sum(p.hi for p in parts))


def _zeros(value: int) -> int:
    """How many of its lowest bits are zero."""
    return (value & -value).bit_length() - 1


class Sums:
    """Replaces each sum of products among the `free` nodes with wires, which `dots` describes."""

    def __init__(
        self, b: Builder, free: Collection[int], uses: Counter[int], areas: Areas, interval: int
    ) -> None:
        self.b, self.free, self.uses, self.areas, self.interval = b, free, uses, areas, interval
        self.nodes = tuple(b.nodes)
        self.dots: list[Dot] = []
        self.taken: set[int] = set()
        """The nodes whose work the dots now do."""
        self._plain: set[int] = set()
        """Those in sums that have no product."""
        self._find_matrices()
        for index in sorted(free, reverse=True):
            is_new = index not in self.taken and index not in self._plain
            if is_new and self.nodes[index].op in (ops.ADD, ops.SUB, ops.MUL):
                self._find_products(index)

    def _parts(self, index: int) -> list[tuple[int, int]] | None:
        """Nodes and factors whose weighted sum has the same bits as this node, if there are any."""
        op, width, _, args, attr, name, _ = self.nodes[index]
        if index not in self.free or type(name) is Kept:
            return None
        if op is ops.ADD or op is ops.SUB:
            return [(args[0], 1), (args[1], 1 if op is ops.ADD else -1)]
        if op is ops.STAGE or (op is ops.SLICE and not attr):
            return [(args[0], 1)]
        if op is ops.MUL and self.nodes[(pair := self._ordered(args))[1]].op is ops.CONST:
            return [(pair[0], self.nodes[pair[1]].attr)]
        is_shift = op is ops.CONCAT and len(args) == 2 and self.b.ranges[args[1]] == (0, 0)
        if is_shift and (width <= sum(attr) or span(attr[0], False).holds(self.b.ranges[args[0]])):
            return [(args[0], 1 << attr[1])]
        return None

    def _ordered(self, args: Sequence[int]) -> Product:
        """A constant second, or else the narrower."""
        x, y = sorted(args, key=lambda a: (self.nodes[a].op is ops.CONST, -self.nodes[a].width))
        return x, y

    def _range(self, terms: Iterable[tuple[int, int]], constant: int = 0) -> Interval:
        lo = hi = constant
        for index, factor in terms:
            low, high = self.b.ranges[index][:: 1 if factor > 0 else -1]
            lo, hi = lo + factor * low, hi + factor * high
        return Interval(lo, hi)

    def _find_products(self, root: int) -> None:
        """Follows a sum down through the nodes that nothing else uses."""
        b, nodes, width = self.b, self.nodes, self.nodes[root].width
        groups: dict[int, list[Product]] = defaultdict(list)
        others, constant, pending = list[tuple[int, int]](), 0, [(root, 1)]
        inner = []
        while pending:
            index, factor = pending.pop()
            node, parts = nodes[index], self._parts(index)
            is_own = index == root or (self.uses[index] == 1 and type(node.name) is not Kept)
            is_own = is_own and index in self.free and index not in self.taken
            if node.op is ops.CONST:
                constant += factor * node.attr
            elif not is_own or not self._keeps(index, parts, width - _zeros(factor)):
                others.append((index, factor))
            elif node.op is ops.MUL and min(nodes[arg].width for arg in node.args) > 1:
                x, y = self._ordered(node.args)
                if nodes[y].op is ops.CONST:
                    y, factor = self._constant(factor * nodes[y].attr, width), 1
                groups[factor].append((x, y))
                inner.append(index)
            elif parts and node.op is not ops.MUL:
                pending += [(part, factor * scale) for part, scale in reversed(parts)]
                inner.append(index)
            else:
                others.append((index, factor))
        (self.taken if groups else self._plain).update(inner)
        if not groups:
            return
        b.where = nodes[root].where
        for factor, products in groups.items():
            others.append((self._dot(root, sorted(products), constant * (factor == 1)), factor))
        values = [b.const(constant * (1 not in groups))]
        values += [self._scaled(index, factor, width) for index, factor in others if factor > 0]
        value = total(b, values, width)
        if less := [self._scaled(index, -factor, width) for index, factor in others if factor < 0]:
            value = _low(b, ops.SUB, width, value, total(b, less, width))
        self._replace(root, value)

    def _keeps(self, index: int, parts: list[tuple[int, int]] | None, bits: int) -> bool:
        """Whether the node's wrapping leaves that many low bits as they are."""
        node = self.nodes[index]
        if node.op is ops.MUL:
            values = dot_range(self.b, [self._ordered(node.args)])
        elif parts:
            values = self._range(parts)
        else:
            return False
        return node.width >= bits or node.span.holds(values)

    def _constant(self, value: int, width: int) -> int:
        """The smaller of the two with the same low bits."""
        return self.b.const(min(wrap(value, width, False), wrap(value, width, True), key=abs))

    def _scaled(self, index: int, factor: int, width: int) -> int:
        return _low(self.b, ops.MUL, width, index, self.b.const(factor))

    def _dot(self, root: int, products: list[Product], constant: int) -> int:
        node = self.nodes[root]
        width, signed = low_bits(dot_range(self.b, products, constant), node.width)
        wire = self.b.append(Node(ops.WIRE, width, signed, where=node.where))
        self.dots.append(Dot(products, constant, wire, root))
        return wire

    def _replace(self, root: int, value: int) -> None:
        self.b.nodes[root] = self.nodes[root]._replace(op=ops.WIRE, args=(value,), attr=None)

    def _find_matrices(self) -> None:
        """Sums of the same values with different constants, however their adders were shared."""
        forms: dict[int, _Form] = {}
        inside: Counter[int] = Counter()
        links: list[list[int]] = [[] for _ in self.nodes]
        for index in sorted(self.free):
            if (parts := self._parts(index)) is None:
                continue
            forms[index] = form = self._form(index, parts, forms)
            for part, _ in parts:
                if self.nodes[part].op is not ops.CONST:
                    inside[part] += part not in form.terms
                    links[index].append(part)
                    links[part].append(index)
        for found in components(links, forms):
            members = [index for index in found if index in forms]
            rows = [index for index in sorted(members) if self.uses[index] > inside[index]]
            self._rebuild(members, {row: forms[row] for row in rows})

    def _form(self, index: int, parts: list[tuple[int, int]], forms: dict[int, _Form]) -> _Form:
        node = self.nodes[index]
        terms: dict[int, int] = {}
        constant = 0
        for part, factor in parts:
            inner = forms.get(part)
            if self.nodes[part].op is ops.CONST:
                inner = _Form({}, self.nodes[part].attr, True)
            elif (
                inner is None
                or len(inner.terms) > _MOST_COLUMNS
                or not (inner.exact or self.nodes[part].width + _zeros(factor) >= node.width)
            ):
                inner = _Form({part: 1}, 0, True)
            constant += factor * inner.constant
            if not terms and factor == 1:
                terms = dict(inner.terms)
            else:
                for leaf, scale in inner.terms.items():
                    terms[leaf] = terms.get(leaf, 0) + factor * scale
        return _Form(terms, constant, node.span.holds(self._range(terms.items(), constant)))

    def _rebuild(self, members: list[int], ends: dict[int, _Form]) -> None:
        """Gives every row a product for every column, so that all rows share one multiplexer."""
        b, nodes = self.b, self.nodes
        fullest = max((len(form.terms) for form in ends.values()), default=0)
        rows = {row: f for row, f in ends.items() if _SPARSEST * len(f.terms) >= fullest > 0}
        columns = sorted({leaf for form in rows.values() for leaf in form.terms})
        if not columns or any(nodes[leaf].op is ops.MUL for leaf in columns):
            return
        if not self._pays(members, rows, columns):
            return
        for row, form in rows.items():
            width, b.where = nodes[row].width, nodes[row].where
            # A product with zero must not make the row wait for a value that needs the row.
            own = [x for x in columns if x in form.terms or self._places[x] < self._places[row]]
            products = [(x, self._constant(form.terms.get(x, 0), width)) for x in own]
            self._replace(row, self._dot(row, products, form.constant))
        needed = [index for index in members if index in ends and index not in rows]
        graph = {index: () if index in rows else nodes[index].args for index in members}
        while needed:  # the rows that were left out keep their adders
            needed += graph.pop(needed.pop(), ())
        self.taken.update(graph, rows)

    @cached_property
    def _places(self) -> list[tuple[int, int]]:
        """An order of dependence, even through registers, with each node as late as it can be."""
        graph, levels = timing_graph(self.nodes), [0] * len(self.nodes)
        for found in reversed([*components(graph)]):
            level = min(levels[index] for index in found)
            for arg in (arg for index in found for arg in graph[index]):
                levels[arg] = min(levels[arg], level - 1)
            for index in found:
                levels[index] = level
        return [(level, index) for index, level in enumerate(levels)]

    def _pays(self, members: list[int], rows: dict[int, _Form], columns: list[int]) -> bool:
        nodes, areas, steps = self.nodes, self.areas, self.interval
        factors = [factor for form in rows.values() for factor in form.terms.values()]
        sizes = hull(*(self.b.ranges[x] for x in columns)), Interval(min(factors), max(factors))
        width, multiplier = sizes[0].width, areas.multiplier_in_logic(*(s.width for s in sizes))
        unit = (
            multiplier + max(nodes[row].width for row in rows) + areas.table(steps, sizes[1].width)
        )
        matrix = -(-len(rows) * len(columns) // steps) * unit + len(columns) * areas.mux(width)
        adders = sorted(nodes[i].width for i in members if nodes[i].op in (ops.ADD, ops.SUB))
        products = sum(nodes[index].op is ops.MUL for index in members)
        # As they are, the products would be shared too, and each would take an adder with it.
        plain = -(-products // steps) * unit + products * areas.mux(width) + sum(adders[products:])
        return matrix < _WORTHWHILE * plain
