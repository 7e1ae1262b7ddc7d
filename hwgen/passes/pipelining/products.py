"""How to split multipliers and dividers."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

from hwgen.ir import Instance, Node, Op, ops, wrap
from hwgen.ir.expansions import expand_signed_division, tree
from hwgen.passes.pipelining.blocks import registered_multiplier
from hwgen.passes.pipelining.splitting import Rule, Splitter
from hwgen.targets import Dsp

_NARROWEST_IN_DSP = 3
"""With an operand narrower than this, a product is cheaper in logic than in a DSP block."""
_ADDERS_A_DSP = 2
"""A product with a constant uses no DSP block if it takes at most this many adders."""


class Term(NamedTuple):
    """`value << shift`, to be added or subtracted."""

    shift: int
    value: int
    negative: bool = False


def _multiply(b: Splitter, node: Node) -> int | None:
    x, y = (b.bits(a, 0, node.width) if b.nodes[a].width > node.width else a for a in node.args)
    if b.value(x) is not None or (b.value(y) is None and b.nodes[x].width < b.nodes[y].width):
        x, y = y, x
    dsp, delays = b.chip.family.dsp, b.chip.delays
    rows = _rows(b, y, node.width)
    keeps_up = delays.dsp_inside <= b.period + delays.stray  # it has no wire to go astray
    tiles = _tiles(b, dsp, x, y, node.width) if dsp and keeps_up else []
    is_narrow = min(b.nodes[x].width, b.nodes[y].width) < _NARROWEST_IN_DSP
    is_cheap = b.value(y) is not None and len(rows) - 1 <= _ADDERS_A_DSP * len(tiles)
    if tiles and not is_cheap and not is_narrow:
        if tiles in ([(0, x, y)], [(0, y, x)]):
            # The block's registers cost no cycle more, unless an adder could share the product's.
            with_adder = b.chip.cost(b.nodes, node).delay + delays.add(node.width)
            return _in_block(b, *tiles[0][1:]) if with_adder > b.budget else None
        terms = [Term(s, b.low(ops.MUL, node.width - s, p, q)) for s, p, q in tiles]
    elif dsp or b.is_slow(node, 2):
        b.expect(len(rows) * (1 + delays.add(node.width) // b.budget))
        zero = b.const(0)
        terms = [
            Term(shift, b.low(ops.MUX, node.width - shift, bit, x, zero), negative)
            for shift, bit, negative in rows
        ]
    else:
        return None
    return _total(b, terms, node.width)


def _rows(b: Splitter, y: int, width: int) -> list[Term]:
    """A multiplier as bits with weights. A constant has the fewest signed digits."""
    if (constant := b.value(y)) is None:
        node = b.nodes[y]
        return [
            Term(bit, b.bits(y, bit, 1), node.signed and bit == node.width - 1)
            for bit in range(node.width)
        ]
    constant = wrap(constant, width, signed=True)
    # The bits in which 3c and c differ are the digits of c's non-adjacent form, times two.
    digits, one = (3 * constant ^ constant) >> 1, b.const(1)
    return [
        Term(bit, one, bool(constant >> bit + 1 & 1))
        for bit in range(min(digits.bit_length(), width))
        if digits >> bit & 1
    ]


def _tiles(b: Splitter, dsp: Dsp, x: int, y: int, width: int) -> list[tuple[int, int, int]]:
    """The shift and the operands of each product that fits one block."""
    sign = int(not dsp.unsigned or b.nodes[x].signed or b.nodes[y].signed)

    def pieces(value: int, size: int) -> list[tuple[int, int]]:
        node, step = b.nodes[value], size - sign
        *lows, top = range(0, max(node.width - node.signed, 1), step)
        found = [*((low, b.bits(value, low, step)) for low in lows), (top, b.high(value, top))]
        return [(low, piece) for low, piece in found if b.value(piece) != 0]

    if b.nodes[x].width < b.nodes[y].width:
        x, y = y, x
    rows, columns = pieces(x, dsp.widths[0]), pieces(y, dsp.widths[1])
    b.expect(8 * len(rows) * len(columns))
    return [(i + j, p, q) for i, p in rows for j, q in columns if i + j < width]


def _in_block(b: Splitter, x: int, y: int) -> int:
    assert b.chip.family.dsp and ops.MUL.bounds
    signed = not b.chip.family.dsp.unsigned or b.nodes[x].signed or b.nodes[y].signed
    block = registered_multiplier(b.chip.family.dsp, signed)
    args = b.const(0), x, y
    instance = b.append(Node(ops.INSTANCE, 0, False, args, Instance(block), None, b.where))
    product = b.apply(ops.RESULT, instance, attr=0, width=block.outputs[0].width, signed=signed)
    exact = ops.MUL.bounds(None, b.ranges[x], b.ranges[y])
    return b.bits(product, 0, exact.width, exact.signed)


def _total(b: Splitter, terms: list[Term], width: int) -> int:
    """The low bits of the terms' sum."""
    if not terms:
        return b.const(0)
    terms = sorted(terms)
    terms = _side_by_side(b, terms) if b.chip.family.lut_inputs else _compressed(b, terms, width)
    shift, value, negative = tree(partial(_pair, b, width), terms)
    value = b.low(ops.SUB, width, b.const(0), value) if negative else value
    return b.left(value, shift, width)


def _pair(b: Splitter, width: int, first: Term, second: Term) -> Term:
    """Only where two terms overlap is there anything to add."""
    low, high = sorted((first, second))
    gap, room = high.shift - low.shift, width - low.shift
    if low.negative and not high.negative:
        return Term(low.shift, b.low(ops.SUB, room, b.left(high.value, gap, room), low.value))
    op = ops.ADD if low.negative == high.negative else ops.SUB
    top = b.low(op, room - gap, b.high(low.value, gap), high.value)
    total = b.join([(top, b.nodes[top].width), (low.value, gap)], b.nodes[top].signed)
    return Term(low.shift, total, low.negative)


def _side_by_side(b: Splitter, terms: list[Term]) -> list[Term]:
    """Joins terms that share no bit, which saves an adder each time."""
    joined: list[Term] = []
    open_ends: dict[int, int] = {}  # from the bit just past a term to its place in `joined`
    for term in terms:
        node = b.nodes[term.value]
        place = None if term.negative else open_ends.pop(term.shift, None)
        if place is None:
            place = len(joined)
            joined.append(term)
        else:
            shift, below, _ = joined[place]
            parts = [(term.value, node.width), (below, term.shift - shift)]
            joined[place] = Term(shift, b.join(parts, node.signed))
        if not (node.signed or term.negative):
            open_ends[term.shift + node.width] = place
    return joined


def _compressed(b: Splitter, terms: list[Term], width: int) -> list[Term]:
    """Reduces the terms to two with the same sum, by carry-save adders."""
    if len(terms) <= 2:
        return terms
    negated = [term for term in terms if term.negative]
    terms = [Term(s, b.apply(ops.NOT, v) if negative else v) for s, v, negative in terms]
    if negated:  # -v is ~v + 1
        terms.append(Term(0, b.const(sum(1 << term.shift for term in negated))))
    while len(terms) > 2:
        rest, groups = terms[len(terms) // 3 * 3 :], zip(terms[::3], terms[1::3], terms[2::3])
        terms = []
        for group in groups:
            shift = min(term.shift for term in group)
            room = width - shift
            x, y, z = (b.left(term.value, term.shift - shift, room) for term in group)
            odd = b.low(ops.XOR, room, x, y)
            terms.append(Term(shift, b.low(ops.XOR, room, odd, z)))
            if room > 1:
                carries = b.low(ops.AND, room - 1, x, y), b.low(ops.AND, room - 1, odd, z)
                terms.append(Term(shift + 1, b.low(ops.OR, room - 1, *carries)))
        terms += rest
    return terms


def _divide(b: Splitter, node: Node) -> int | None:
    if not b.is_slow(node, 2):
        return None
    if (expanded := expand_signed_division(b, node)) is not None:
        return expanded
    n, d = node.args
    size, zero = b.ranges[n].width, b.const(0)
    if divisor := b.value(d):
        # The reciprocal, rounded up, is precise enough to give every quotient exactly.
        places = size + (divisor - 1).bit_length()
        quotient = b.high(b.apply(ops.MUL, n, b.const(-(-(1 << places) // divisor))), places)
        if node.op is ops.DIV:
            return quotient
        bits = (divisor - 1).bit_length()
        return b.apply(ops.SUB, n, b.apply(ops.MUL, quotient, d, width=bits), width=bits)
    b.expect(size * 6 * (1 + b.chip.delays.add(b.ranges[d].width) // b.budget))
    remainder, misses = zero, []
    for step in range(1, size + 1):
        width = min(step, b.ranges[d].width)
        shifted = b.join([(remainder, min(step - 1, width)), (b.bits(n, size - step, 1), 1)])
        trial = b.apply(ops.SUB, shifted, d, width=b.ranges[d].width + 2, signed=True)
        misses.append((b.bits(trial, b.ranges[d].width + 1, 1), 1))
        remainder = b.apply(ops.MUX, misses[-1][0], shifted, trial, width=width)
    result = b.apply(ops.NOT, b.join(misses), width=size) if node.op is ops.DIV else remainder
    return b.apply(ops.MUX, b.apply(ops.EQ, d, zero), zero, result)


RULES: dict[Op, Rule] = {ops.MUL: _multiply, ops.DIV: _divide, ops.MOD: _divide}
