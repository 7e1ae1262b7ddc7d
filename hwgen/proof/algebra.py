"""Settling equalities by algebra. Sums in another order are very hard for a bit-level solver."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from hwgen.ir import Interval, Netlist, Node, ops, ranges, span
from hwgen.passes import prune, simplify

Atom = tuple[int, int]
"""A node, shifted right by that many bits; or with COMPLEMENT, one minus the node."""
COMPLEMENT = -1
Polynomial = dict[tuple[Atom, ...], int]
"""The coefficient of each sorted product of atoms."""

MOST_TERMS = 20_000
_EXACT = 1 << 30


class Form(NamedTuple):
    """A polynomial that equals a node's value in that many low bits."""

    terms: Polynomial
    bits: int


def settle_equalities(netlist: Netlist) -> Netlist:
    """Replaces each EQ whose sides are one polynomial."""
    algebra = _Algebra(netlist)
    nodes = tuple(Node(ops.CONST, 1, attr=1) if algebra.holds(n) else n for n in netlist.nodes)
    return prune(simplify(replace(netlist, nodes=nodes)))


def _sum(parts: Iterable[tuple[int, Polynomial]]) -> Polynomial:
    total: Polynomial = {}
    for scale, terms in parts:
        for term, coefficient in terms.items():
            total[term] = total.get(term, 0) + scale * coefficient
    return {term: coefficient for term, coefficient in total.items() if coefficient}


class _Algebra:
    def __init__(self, netlist: Netlist) -> None:
        self.nodes, self.ranges = netlist.nodes, ranges(netlist)
        self.forms: list[Form] = []
        self.effort = 200 * MOST_TERMS
        """What is left. It bounds the time and memory on a design that algebra does not suit."""
        for index, node in enumerate(self.nodes):
            self.forms.append(self._form(index, node))

    def holds(self, node: Node) -> bool:
        if node.op is not ops.EQ:
            return False
        a, b = (self.ranges[arg] for arg in node.args)
        bits = max(a.hi - b.lo, b.hi - a.lo).bit_length()  # enough to tell any two values apart
        left, right = (self.forms[arg] for arg in node.args)
        if min(left.bits, right.bits) < bits:
            return False
        difference = _sum([(1, left.terms), (-1, right.terms)])
        return not any(coefficient % (1 << bits) for coefficient in difference.values())

    def _form(self, index: int, node: Node) -> Form:
        made = None
        if self.effort > 0:
            wiring = {ops.SLICE: self._slice, ops.CONCAT: self._concat}
            made = wiring.get(node.op, self._arithmetic)(node)
        if made is None or len(made.terms) > MOST_TERMS:
            return Form(self._atom(index), _EXACT)
        self.effort -= len(made.terms)
        terms = made.terms
        if made.bits != _EXACT:
            terms = {term: c for term, c in terms.items() if c % (1 << node.width)}
        bounds, known = self._bounds(terms), self.ranges[index]
        if made.bits != _EXACT and not node.span.holds(bounds):
            return Form(terms, node.width)
        # Within the type's range, only one value has these low bits.
        self.ranges[index] = Interval(max(bounds.lo, known.lo), min(bounds.hi, known.hi))
        return Form(terms, _EXACT)

    def _arithmetic(self, node: Node) -> Form | None:
        op = node.op
        if op is ops.CONST:
            return Form({(): node.attr} if node.attr else {}, _EXACT)
        if op not in (ops.ADD, ops.SUB, ops.NOT, ops.MUL, ops.MUX, ops.OR):
            return None
        forms = [self._within(arg, node.width) for arg in node.args[op is ops.MUX :]]
        x, y = forms[0].terms, forms[-1].terms
        terms: Polynomial | None
        if op is ops.MUL:
            terms = self._product(x, y)
        elif op is ops.MUX:
            terms = self._choice(node.args[0], x, y)
        elif op is ops.NOT:
            terms = _sum([(-1, x), (-1, {(): 1})])
        elif op is ops.OR and not (self._below(node.args[0], y) or self._below(node.args[1], x)):
            return None
        else:
            terms = _sum([(1, x), (-1 if op is ops.SUB else 1, y)])
        exact = self._unwrapped(node) and all(form.bits == _EXACT for form in forms)
        return None if terms is None else Form(terms, _EXACT if exact else node.width)

    def _unwrapped(self, node: Node) -> bool:
        assert node.op.bounds
        return node.span.holds(node.op.bounds(node.attr, *(self.ranges[arg] for arg in node.args)))

    def _below(self, index: int, terms: Polynomial) -> bool:
        """Whether a node's bits all lie below a polynomial's, so that their OR is their sum."""
        values = self.ranges[index]
        return not values.signed and not any(c % (1 << values.width) for c in terms.values())

    def _within(self, index: int, bits: int) -> Form:
        form = self.forms[index]
        return form if form.bits >= bits else Form(self._atom(index), _EXACT)

    def _slice(self, node: Node) -> Form:
        (source,), low = node.args, node.attr
        terms, bits = self._within(source, low + node.width)
        if bits == _EXACT:
            if self._unwrapped(node):
                return Form(self._shifted(source, low), _EXACT)
            return Form(self._field(source, low, node.width, node.signed), _EXACT)
        if any(coefficient % (1 << low) for coefficient in terms.values()):
            return Form(self._field(source, low, node.width, node.signed), _EXACT)
        return Form({term: coefficient >> low for term, coefficient in terms.items()}, node.width)

    def _concat(self, node: Node) -> Form:
        parts, low, bits = [], 0, _EXACT
        for arg, given in zip(node.args[::-1], node.attr[::-1]):
            width = min(given, node.width - low)
            top = low + width == node.width
            if width and top and width <= self.forms[arg].bits < _EXACT:
                parts.append((1 << low, self.forms[arg].terms))
                bits = node.width
            elif width:
                parts.append((1 << low, self._field(arg, 0, width, top and node.signed)))
            low += width
        return Form(_sum(parts), bits)

    def _field(self, index: int, low: int, width: int, signed: bool) -> Polynomial:
        """Some bits of a node, as differences of its shifts, which cancel when fields rejoin."""
        if low == 0 and span(width, signed).holds(self.ranges[index]):
            return self._shifted(index, 0)
        top = low + width
        parts = [(1, self._shifted(index, low)), (-(1 << width), self._shifted(index, top))]
        if signed:
            parts.append((-(1 << width), self._field(index, top - 1, 1, False)))
        return _sum(parts)

    def _shifted(self, index: int, amount: int) -> Polynomial:
        terms = self._within(index, _EXACT).terms
        if not any(coefficient % (1 << amount) for coefficient in terms.values()):
            return {term: coefficient >> amount for term, coefficient in terms.items()}
        atom = index, min(amount, self.nodes[index].width - self.nodes[index].signed)
        return {} if self._range(atom) == (0, 0) else {(atom,): 1}

    def _choice(self, condition: int, a: Polynomial, b: Polynomial) -> Polynomial | None:
        shared = {term: c for term, c in a.items() if b.get(term) == c}
        parts = [(1, shared)]
        for kind, terms in ((0, a), (COMPLEMENT, b)):
            rest = {term: c for term, c in terms.items() if term not in shared}
            if (part := self._product({((condition, kind),): 1}, rest)) is None:
                return None
            parts.append((1, part))
        return _sum(parts)

    def _product(self, a: Polynomial, b: Polynomial) -> Polynomial | None:
        if len(a) * len(b) > MOST_TERMS:
            return None
        total: Polynomial = {}
        for (x, c), (y, d) in product(a.items(), b.items()):
            # A factor that is 0 or 1 is its own square.
            term = tuple(sorted([*x, *(f for f in y if f not in x or self._range(f) != (0, 1))]))
            total[term] = total.get(term, 0) + c * d
        return total

    def _atom(self, index: int) -> Polynomial:
        return {((index, 0),): 1}

    def _range(self, atom: Atom) -> Interval:
        (lo, hi), shift = self.ranges[atom[0]], atom[1]
        return Interval(0, 1) if shift == COMPLEMENT else Interval(lo >> shift, hi >> shift)

    def _bounds(self, terms: Polynomial) -> Interval:
        assert ops.MUL.bounds
        lo = hi = 0
        for term, coefficient in terms.items():
            values = Interval(coefficient, coefficient)
            for atom, power in Counter(term).items():
                low, high = self._range(atom)
                ends = [low**power, high**power, *[0] * (low < 0 < high)]
                values = ops.MUL.bounds(None, values, Interval(min(ends), max(ends)))
            lo, hi = lo + values.lo, hi + values.hi
        return Interval(lo, hi)
