"""The table from each operation with a value to the words that compute it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import pairwise

from hwgen.engines.llvm import products
from hwgen.engines.llvm.builder import Arithmetic
from hwgen.engines.llvm.values import (
    Computed,
    Value,
    constant,
    is_extended,
    limb_count,
)
from hwgen.ir import Op, hull, ops, span
from hwgen.ir.expansions import tree

_LONGEST_MUX_TREE = 8
"""Past this many constants, a choice among them is a table in memory."""
_MOST_BITS, _MOST_PARTS = 4, 16
"""A shift that picks one of so few bits, or parts of a wide value, is a choice among those."""


def _constant(b: Arithmetic, width: int, value: int) -> Computed:
    return b.parts(constant(value), width), True


def _bitwise(op: str, b: Arithmetic, width: int, _: None, x: Value, y: Value) -> Computed:
    words = [b.binary(op, p, q) for p, q in zip(b.parts(x, width), b.parts(y, width))]
    if op == "and" and any(v.clean and not v.signed and v.width <= width for v in (x, y)):
        return words, True
    return words, is_extended(x, width) and is_extended(y, width)


def _not(b: Arithmetic, width: int, _: None, x: Value) -> Computed:
    return [b.invert(p) for p in b.parts(x, width)], is_extended(x, width)


def _sum(op: str, b: Arithmetic, width: int, _: None, x: Value, y: Value) -> Computed:
    xs, ys = b.parts(x, width), b.parts(y, width)
    words = [b.binary(op, xs[0], ys[0])]
    for k in range(1, len(xs)):
        # x - y borrows where (x - y) + y carries. The carry is the top bit of a majority.
        p, q, total = xs[k - 1], ys[k - 1], words[-1]
        if op == "sub":
            p, total = total, p
        either = b.binary("and", b.binary("or", p, q), b.invert(total))
        carry = b.shift("lshr", b.binary("or", b.binary("and", p, q), either), 63)
        words.append(b.binary(op, b.binary(op, xs[k], ys[k]), carry))
    return words, is_extended(x, width) and is_extended(y, width)


def _comparable(b: Arithmetic, x: Value, y: Value) -> tuple[list[int], list[int], bool]:
    """Both values in words of one size, and whether the top ones can be read as signed."""
    both = hull(x.range, y.range)
    width = both.width
    xs, ys = b.parts(x, width, extend=True), b.parts(y, width, extend=True)
    return xs, ys, both.signed or width < b.bits(xs[0]) * len(xs)


def _equal(negate: bool, b: Arithmetic, _: int, __: None, x: Value, y: Value) -> Computed:
    xs, ys = _comparable(b, x, y)[:2]
    if len(xs) > 1:
        differences = [b.binary("xor", p, q) for p, q in zip(xs, ys)]
        xs, ys = [reduce(partial(b.binary, "or"), differences)], [b.const(0, 64)]
    return [b.immediate("xor", b.compare("eq", xs[0], ys[0]), negate)], True


def _less(b: Arithmetic, _: int, __: None, x: Value, y: Value) -> Computed:
    xs, ys, signed = _comparable(b, x, y)
    less = b.const(0, 1)
    for k, (p, q) in enumerate(zip(xs, ys)):
        here = b.compare("slt" if signed and k == len(xs) - 1 else "ult", p, q)
        less = b.select(b.compare("eq", p, q), less, here) if k else here
    return [less], True


def _at_most(b: Arithmetic, width: int, _: None, x: Value, y: Value) -> Computed:
    return [b.invert(_less(b, width, None, y, x)[0][0])], True


def _mux(b: Arithmetic, width: int, _: None, c: Value, x: Value, y: Value) -> Computed:
    test = b.bit_of(c, 0)
    words = [b.select(test, p, q) for p, q in zip(b.parts(x, width), b.parts(y, width))]
    return words, is_extended(x, width) and is_extended(y, width)


def _select(b: Arithmetic, width: int, _: None, index: Value, *items: Value) -> Computed:
    items = items[: max(index.range.hi + 1, 1)]
    if len(items) > _LONGEST_MUX_TREE and not any(item.words for item in items):
        return b.look_up(index, tuple([item.range.lo for item in items]), width), True
    level = [b.parts(item, width) for item in items]
    for position in range((len(items) - 1).bit_length()):
        test = b.bit_of(index, position)
        pairs = zip(level[::2], level[1::2])
        chosen = [[b.select(test, q, p) for p, q in zip(*pair)] for pair in pairs]
        level = chosen + level[2 * len(chosen) :]
    inside = b.is_below(index, len(items))
    words = [b.select(inside, word, b.const(0, b.bits(word))) for word in level[0]]
    return words, all(is_extended(item, width) for item in items)


def _slice(b: Arithmetic, width: int, low: int, x: Value) -> Computed:
    if width == 1:
        return [b.bit_of(x, low)], False
    if low == 0 and width <= x.width:
        return list(x.words[: limb_count(width)]), x.clean
    inside = low + width <= x.width
    if width > x.width or not x.words:
        limbs = b.parts(x, max(width, x.width), extend=True)
    else:
        limbs = list(x.words) if inside and not x.clean else b.whole(x)
    if inside and b.bits(limbs[0]) == 64 and low % 32 + width <= 32:
        # The half is shared by all the fields in it, and its lanes are half the size.
        half, is_top = b.half(limbs[low // 64], low & 32), x.width <= (low & -32) + 32
        return [b.shift("lshr", half, low % 32)], x.clean and not x.signed and is_top
    starts = range(0, width, 64)
    words = [b.extract(limbs, low + k, min(width - k, 64), x.signed) for k in starts]
    return words, len(limbs) == 1 and (x.clean or not inside)


def _concat(b: Arithmetic, width: int, widths: Sequence[int], *parts: Value) -> Computed:
    bits, pieces, position, extended = b.size(width), [], 0, True
    for size, part in zip(reversed(widths), reversed(parts)):
        kept = min(size, width - position)
        if kept > 0:
            # What spills from the top part falls above the width, so it may stay.
            field = b.cast(part, kept)
            top = position + kept == width
            words = b.parts(field, kept, bits, extend=not top)
            extended &= not top or is_extended(field, kept)
            for k, word in enumerate(words):
                pieces.append((word, position + 64 * k, min(kept - 64 * k, 64)))
        position += size
    return b.pack(pieces, bits, limb_count(width)), extended


def _shift(op: str, b: Arithmetic, width: int, x: Value, amount: Value) -> Computed:
    """A shift by a signal, of a value extended to `width`."""
    bits = b.size(max(width, 2))
    limbs = b.parts(x, width, bits, extend=True)
    total = bits * len(limbs)
    if amount.width > bits or len(limbs) > 1:
        far = b.apply(ops.LT, constant(total), amount)
        amount = b.apply(ops.MUX, far, constant(total), amount, width=total.bit_length())
    if len(limbs) == 1:
        by = b.word(amount, bits)
        if by in b.constants:
            return [b.shift(op, limbs[0], b.constants[by])], True
        return [b.make(op, bits, (limbs[0], by), amount.range.hi >= bits)], True
    # Whole limbs move first, by the largest steps first, so that few of them are needed when
    # only a part of the result is.
    fill = b.fill(limbs[-1], op == "ashr")
    if op == "shl":
        limbs.reverse()
    for position in reversed(range(6, amount.width)):
        test, step = b.bit_of(amount, position), 1 << position - 6
        limbs = [b.select(test, p, q) for p, q in zip(limbs[step:] + [fill] * step, limbs)]
    near = b.immediate("and", b.word(amount, 64), 63)
    rest = b.binary("sub", b.const(64, 64), near)
    along, back = ("shl", "lshr") if op == "shl" else ("lshr", "shl")
    words = [
        b.binary("or", b.make(along, 64, (p, near)), b.make(back, 64, (q, rest), True))
        for p, q in pairwise(limbs)
    ]
    words.append(b.make(op, 64, (limbs[-1], near)))
    return words[::-1] if op == "shl" else words, True


def _shift_left(b: Arithmetic, width: int, _: int, x: Value, amount: Value) -> Computed:
    if not amount.words:
        low = min(amount.range.lo, width)
        return _concat(b, width, (width - low, low), x, constant(0))[0], False
    return _shift("shl", b, width, x, amount)


def _shift_right(b: Arithmetic, width: int, _: None, x: Value, amount: Value) -> Computed:
    if not amount.words:
        return _slice(b, width, amount.range.lo, x)
    step = b.low_zeros(amount.words[0])
    starts = range(0, min(amount.range.hi + 1, x.width), 1 << step)
    most = _MOST_BITS if width == 1 else _MOST_PARTS * (x.width > 64 and width <= 1 << step)
    if len(starts) <= most and not x.signed:
        parts = (b.apply(ops.SLICE, x, attr=start, width=width) for start in starts)
        return _select(b, width, None, b.apply(ops.SLICE, amount, attr=step), *parts)[0], False
    words = _shift("ashr" if x.signed else "lshr", b, max(width, x.width), x, amount)[0]
    return words[: limb_count(width)], True


def _bytes_or_more(b: Arithmetic, x: Value) -> list[int]:
    return b.parts(x, x.width, b.size(max(x.width, 2)), extend=True)


def _popcount(b: Arithmetic, width: int, _: None, x: Value) -> Computed:
    counts = [b.make("ctpop", b.bits(word), (word,)) for word in _bytes_or_more(b, x)]
    return [tree(partial(b.binary, "add"), counts)], True


def _parity(b: Arithmetic, _: int, __: None, x: Value) -> Computed:
    word = tree(partial(b.binary, "xor"), _bytes_or_more(b, x))
    return [b.make("parity", 1, (word,))], True


def _bit_length(b: Arithmetic, width: int, _: None, x: Value) -> Computed:
    limbs = _bytes_or_more(b, x)
    bits = b.bits(limbs[0])
    length = b.make("bit_length", bits, (limbs[0],), min(x.width, bits))
    for k, limb in enumerate(limbs[1:], 1):
        here = b.immediate("add", b.make("bit_length", bits, (limb,), bits), bits * k)
        length = b.select(b.compare("eq", limb, b.const(0, bits)), length, here)
    return [length], True


def _float(op: str, b: Arithmetic, width: int, bits: int, *args: Value) -> Computed:
    word = b.make(op, bits, tuple(b.word(arg, bits) for arg in args))
    return b.parts(Value((word,), span(bits, False), bits, False), width), True


LOWERINGS: dict[Op, Callable[..., Computed]] = {
    ops.CONST: _constant,
    ops.ADD: partial(_sum, "add"),
    ops.SUB: partial(_sum, "sub"),
    ops.MUL: products.multiply,
    ops.DIV: partial(products.divide, 0),
    ops.MOD: partial(products.divide, 1),
    ops.AND: partial(_bitwise, "and"),
    ops.OR: partial(_bitwise, "or"),
    ops.XOR: partial(_bitwise, "xor"),
    ops.NOT: _not,
    ops.SHL: _shift_left,
    ops.SHR: _shift_right,
    ops.EQ: partial(_equal, False),
    ops.NE: partial(_equal, True),
    ops.LT: _less,
    ops.LE: _at_most,
    ops.MUX: _mux,
    ops.SELECT: _select,
    ops.SLICE: _slice,
    ops.CONCAT: _concat,
    ops.PARITY: _parity,
    ops.POPCOUNT: _popcount,
    ops.BIT_LENGTH: _bit_length,
    **{op: partial(_float, op.name) for op in ops.NATIVE_FLOATS},
}
"""Each takes the result's width, the node's attr and its arguments."""
