"""Logic without state, as terms for the bitwuzla solver."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import bitwuzla
from bitwuzla import Kind

from hwgen.ir import Builder, Node, Op, hull, ops, wrap
from hwgen.ir.expansions import expand_count, expand_signed_division, tree
from hwgen.ir.ieee import quiet_nan
from hwgen.proof.budget import GATE, NODE, Budget, gates

Term = Any


def expand(b: Builder, node: Node) -> int | None:
    """A `rewrite` rule that replaces bit counts and signed division."""
    divides = node.op in (ops.DIV, ops.MOD)
    return expand_signed_division(b, node) if divides else expand_count(b, node)


class Formula:
    """Bit-vector terms for the nodes of a list that may grow.

    It keeps its own copy of the nodes, in which some operations are expanded into simpler ones.
    """

    def __init__(self, source: Sequence[Node], budget: Budget) -> None:
        self._source, self._budget, self._b = source, budget, Builder()
        self._copies: dict[int, int] = {}
        self._inputs: list[int] = []
        self.nodes = self._b.nodes
        self.manager = bitwuzla.TermManager()
        self.facts: list[Term] = []
        """What the solver must be told besides the terms."""
        self.functions: dict[Any, Term] = {}
        self.terms: list[Term] = []

    def add(self, root: int) -> int:
        """Makes terms for a node of the source and all that it depends on. Gives its copy."""
        copies, pending = self._copies, [root]
        while pending:
            if (index := pending[-1]) in copies:
                pending.pop()
                continue
            node = self._source[index]
            if missing := [arg for arg in node.args if arg not in copies]:
                self._budget.spend(NODE / 8)
                pending += reversed(missing)
                continue
            self._budget.spend(NODE + GATE * gates(self._source, index))
            node = node._replace(args=tuple(copies[arg] for arg in node.args))
            expanded = expand(self._b, node)
            copies[index] = self._b.append(node) if expanded is None else expanded
            if node.op is ops.INPUT:
                self._inputs.append(copies[index])
            for new in self.nodes[len(self.terms) :]:
                self.terms.append(LOWERINGS[new.op](self, new))
        return copies[root]

    def found(self, solver: Any, index: int) -> int:
        """The value that a solver found for a copy."""
        node = self.nodes[index]
        return wrap(int(solver.get_value(self.terms[index]).value(16), 16), node.width, node.signed)

    def inputs(self, solver: Any) -> dict[Any, int]:
        return {self.nodes[index].attr: self.found(solver, index) for index in self._inputs}

    def make(self, kind: Any, *terms: Term, indices: tuple[int, ...] = ()) -> Term:
        return self.manager.mk_term(kind, list(terms), list(indices))

    def value(self, value: int, width: int) -> Term:
        digits = f"{wrap(value, width, False):x}"
        return self.manager.mk_bv_value(self.manager.mk_bv_sort(width), digits, 16)

    def unknown(self, width: int) -> Term:
        return self.manager.mk_const(self.manager.mk_bv_sort(width))

    def fit(self, term: Term, width: int, signed: bool = False, low: int = 0) -> Term:
        """`width` bits of a term from `low` up, extending it where it has none."""
        missing = low + width - term.sort().bv_size()
        if missing > 0:
            kind = Kind.BV_SIGN_EXTEND if signed else Kind.BV_ZERO_EXTEND
            term = self.make(kind, term, indices=(missing,))
        if low or missing < 0:
            term = self.make(Kind.BV_EXTRACT, term, indices=(low + width - 1, low))
        return term

    def arg(self, index: int, width: int, low: int = 0) -> Term:
        node = self.nodes[index]
        return self.fit(self.terms[index], width, node.signed, min(low, node.width))

    def truth(self, index: int, bit: int = 0) -> Term:
        return self.make(Kind.EQUAL, self.arg(index, 1, bit), self.value(1, 1))

    def choose(self, condition: Term, a: Term, b: Term) -> Term:
        return self.make(Kind.ITE, condition, a, b)


def _modular(kind: Any, f: Formula, node: Node) -> Term:
    return f.make(kind, *(f.arg(arg, node.width) for arg in node.args))


def _divide(kind: Any, f: Formula, node: Node) -> Term:
    width = max(f.nodes[arg].width for arg in node.args)
    a, b = (f.arg(arg, width) for arg in node.args)
    zero = f.value(0, width)
    return f.fit(f.choose(f.make(Kind.EQUAL, b, zero), zero, f.make(kind, a, b)), node.width)


def _shift(f: Formula, node: Node) -> Term:
    value, amount = (f.nodes[arg] for arg in node.args)
    width = max(node.width, amount.width, value.width if node.op is ops.SHR else 0)
    kind = Kind.BV_SHL if node.op is ops.SHL else Kind.BV_ASHR if value.signed else Kind.BV_SHR
    shifted = f.make(kind, *(f.arg(arg, width) for arg in node.args))
    return f.fit(shifted, node.width)


def _compare(unsigned: Any, signed: Any, f: Formula, node: Node) -> Term:
    both = hull(*(f.nodes[arg].span for arg in node.args))
    holds = f.make(signed if both.signed else unsigned, *(f.arg(a, both.width) for a in node.args))
    return f.choose(holds, f.value(1, node.width), f.value(0, node.width))


def _select(f: Formula, node: Node) -> Term:
    index, *items = node.args
    bits = (len(items) - 1).bit_length()
    zero = f.value(0, node.width)
    level = [*(f.arg(item, node.width) for item in items), *[zero] * ((1 << bits) - len(items))]
    for bit in range(bits):
        level = [f.choose(f.truth(index, bit), b, a) for a, b in zip(level[::2], level[1::2])]
    width = f.nodes[index].width
    return f.choose(
        f.make(Kind.EQUAL, f.arg(index, width, bits), f.value(0, width)), level[0], zero
    )


def _concat(f: Formula, node: Node) -> Term:
    parts = [f.arg(arg, width) for arg, width in zip(node.args, node.attr) if width]
    return f.fit(tree(partial(f.make, Kind.BV_CONCAT), parts), node.width)


def _float(kind: Any, f: Formula, node: Node) -> Term:
    shape = (8, 24) if node.attr == 32 else (11, 53)
    real = partial(f.make, Kind.FP_TO_FP_FROM_BV, indices=shape)
    nearest = f.manager.mk_rm_value(bitwuzla.RoundingMode.RNE)
    result = f.make(kind, nearest, *(real(f.arg(arg, node.attr)) for arg in node.args))
    bits = f.unknown(node.attr)  # the theory has no way back from a float to its bits
    f.facts.append(f.make(Kind.EQUAL, real(bits), result))
    nan = f.value(quiet_nan(node.attr), node.attr)
    return f.fit(f.choose(f.make(Kind.FP_IS_NAN, result), nan, bits), node.width)


def _result(f: Formula, node: Node) -> Term:
    """All that is known of a function is that equal arguments give equal results."""
    call = f.nodes[node.args[0]]
    if not call.args:
        return f.functions.setdefault((call.attr, node.attr), f.unknown(node.width))
    if (call.attr, node.attr) not in f.functions:
        sorts = [f.manager.mk_bv_sort(64)] * len(call.args)
        sort = f.manager.mk_fun_sort(sorts, f.manager.mk_bv_sort(node.width))
        f.functions[call.attr, node.attr] = f.manager.mk_const(sort)
    return f.make(Kind.APPLY, f.functions[call.attr, node.attr], *(f.arg(a, 64) for a in call.args))


LOWERINGS: dict[Op, Callable[[Formula, Node], Term]] = {
    ops.CONST: lambda f, node: f.value(node.attr, node.width),
    ops.INPUT: lambda f, node: f.unknown(node.width),
    ops.ADD: partial(_modular, Kind.BV_ADD),
    ops.SUB: partial(_modular, Kind.BV_SUB),
    ops.MUL: partial(_modular, Kind.BV_MUL),
    ops.AND: partial(_modular, Kind.BV_AND),
    ops.OR: partial(_modular, Kind.BV_OR),
    ops.XOR: partial(_modular, Kind.BV_XOR),
    ops.NOT: partial(_modular, Kind.BV_NOT),
    ops.DIV: partial(_divide, Kind.BV_UDIV),
    ops.MOD: partial(_divide, Kind.BV_UREM),
    ops.SHL: _shift,
    ops.SHR: _shift,
    ops.EQ: partial(_compare, Kind.EQUAL, Kind.EQUAL),
    ops.NE: partial(_compare, Kind.DISTINCT, Kind.DISTINCT),
    ops.LT: partial(_compare, Kind.BV_ULT, Kind.BV_SLT),
    ops.LE: partial(_compare, Kind.BV_ULE, Kind.BV_SLE),
    ops.MUX: lambda f, n: f.choose(f.truth(n.args[0]), *(f.arg(a, n.width) for a in n.args[1:])),
    ops.SELECT: _select,
    ops.SLICE: lambda f, node: f.arg(node.args[0], node.width, node.attr),
    ops.CONCAT: _concat,
    ops.PARITY: lambda f, node: f.fit(f.make(Kind.BV_REDXOR, f.terms[node.args[0]]), node.width),
    ops.FADD: partial(_float, Kind.FP_ADD),
    ops.FMUL: partial(_float, Kind.FP_MUL),
    ops.FDIV: partial(_float, Kind.FP_DIV),
    ops.FSQRT: partial(_float, Kind.FP_SQRT),
    ops.FFMA: partial(_float, Kind.FP_FMA),
    ops.CALL: lambda f, node: None,
    ops.RESULT: _result,
}
