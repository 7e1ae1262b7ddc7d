"""What Verilog's operators compute. slang has already given each operand its width and sign."""

from __future__ import annotations

import math
import operator
import struct
from collections.abc import Callable
from functools import partial
from typing import Any

from hwgen.importers.slang.bits import Bits, X, Z, constant, join
from hwgen.importers.slang.logic import Logic
from hwgen.ir import Op, ops, wrap

Binary = Callable[[Logic, Bits, Bits, bool, bool], Bits]
"""Takes the operands, and whether each is signed."""


def _arithmetic(op: Op, b: Logic, x: Bits, y: Bits, signed: bool, _: bool) -> Bits:
    if x.value is not None and y.value is not None:
        assert op.evaluate
        return constant(op.evaluate(None, x.value, y.value), x.width)
    return b.make(op, x.width, b.node(x, signed), b.node(y, signed), signed=signed)


def _order(op: Op, swap: bool, b: Logic, x: Bits, y: Bits, signed: bool, _: bool) -> Bits:
    x, y = (y, x) if swap else (x, y)
    if x.value is not None and y.value is not None:
        assert op.evaluate
        values = wrap(x.value, x.width, signed), wrap(y.value, y.width, signed)
        return constant(op.evaluate(None, *values), 1)
    return b.vector(b.test(op, b.node(x, signed), b.node(y, signed)))


def matches(b: Logic, x: Bits, y: Bits, ignored: int) -> int:
    """Whether they are equal outside a mask. There an X or a Z equals only another."""
    if any((x.mask(kind) ^ y.mask(kind)) & ~ignored for kind in (X, Z)):
        return b.no
    ignored |= x.mask(X, Z)
    return b.equal(x.zeroed(ignored), y.zeroed(ignored))


def wildcard_equal(b: Logic, x: Bits, pattern: Bits) -> int:
    ignored = pattern.mask(X, Z)
    return b.equal(x.zeroed(ignored), pattern.zeroed(ignored))


def _left(b: Logic, x: Bits, amount: Bits, *_: bool) -> Bits:
    if (count := amount.value) is not None:
        return join([constant(0, min(count, x.width)), x]).part(0, x.width)
    return b.make(ops.SHL, x.width, b.node(x), b.node(amount), attr=x.width)


def _right(b: Logic, x: Bits, amount: Bits, signed: bool, _: bool) -> Bits:
    if (count := amount.value) is not None:
        count = min(count, x.width - signed)
        return b.extended(x.part(count, x.width - count), x.width, signed)
    return b.make(ops.SHR, x.width, b.node(x, signed), b.node(amount), signed=signed)


def _negated(b: Logic, condition: int, value: int) -> int:
    return b.apply(ops.MUX, condition, b.apply(ops.SUB, b.no, value), value)


def _magnitude(b: Logic, value: int) -> int:
    return b.bits(_negated(b, b.test(ops.LT, value, b.no), value), 0, b.nodes[value].width)


def _truncating(op: Op, b: Logic, x: Bits, y: Bits, signed: bool, _: bool) -> Bits:
    """Verilog rounds a quotient toward zero, so a remainder has the dividend's sign."""
    n, d = b.node(x, signed), b.node(y, signed)
    negative = b.test(ops.LT, n, b.no)
    if op is ops.DIV:
        negative = b.test(ops.XOR, negative, b.test(ops.LT, d, b.no))
    result = _negated(b, negative, b.apply(op, _magnitude(b, n), _magnitude(b, d)))
    return b.unknown_if(b.test(ops.EQ, d, b.no), b.vector(result, x.width), "a division by zero")


def _power(b: Logic, x: Bits, y: Bits, x_signed: bool, y_signed: bool) -> Bits:
    base, exponent = b.node(x, x_signed), b.node(y, y_signed)
    result, square = b.yes, base
    for bit in range(b.nodes[exponent].width):
        product = b.apply(ops.MUL, result, square, width=x.width)
        result = b.apply(ops.MUX, b.bits(exponent, bit, 1), product, result, width=x.width)
        square = b.apply(ops.MUL, square, square, width=x.width)
    # Only 1 and -1 have a negative power that is not zero, and it depends on the lowest bit alone.
    negative = b.test(ops.LT, exponent, b.no)
    vanishes = b.both(negative, b.test(ops.NE, _magnitude(b, base), b.yes))
    value = b.make(ops.MUX, x.width, vanishes, b.no, result)
    infinite = b.both(negative, b.test(ops.EQ, base, b.no))
    return b.unknown_if(infinite, value, "a negative power of zero")


def _bitwise(op: Op, b: Logic, x: Bits, y: Bits, *_: bool) -> Bits:
    return _arithmetic(op, b, x, y, False, False)


def inverted(b: Logic, x: Bits) -> Bits:
    if x.value is not None:
        return constant(~x.value, x.width)
    return b.make(ops.NOT, x.width, b.node(x))


BINARY: dict[str, Binary] = {
    "Add": partial(_arithmetic, ops.ADD),
    "Subtract": partial(_arithmetic, ops.SUB),
    "Multiply": partial(_arithmetic, ops.MUL),
    "Divide": partial(_truncating, ops.DIV),
    "Mod": partial(_truncating, ops.MOD),
    "Power": _power,
    "BinaryAnd": partial(_bitwise, ops.AND),
    "BinaryOr": partial(_bitwise, ops.OR),
    "BinaryXor": partial(_bitwise, ops.XOR),
    "BinaryXnor": lambda b, x, y, *_: inverted(b, _bitwise(ops.XOR, b, x, y)),
    "Equality": lambda b, x, y, *_: b.vector(b.equal(x, y)),
    "Inequality": lambda b, x, y, *_: b.vector(b.inverse(b.equal(x, y))),
    "WildcardEquality": lambda b, x, y, *_: b.vector(wildcard_equal(b, x, y)),
    "WildcardInequality": lambda b, x, y, *_: b.vector(b.inverse(wildcard_equal(b, x, y))),
    "LessThan": partial(_order, ops.LT, False),
    "LessThanEqual": partial(_order, ops.LE, False),
    "GreaterThan": partial(_order, ops.LT, True),
    "GreaterThanEqual": partial(_order, ops.LE, True),
    "LogicalEquivalence": lambda b, x, y, *_: b.vector(b.test(ops.EQ, b.truth(x), b.truth(y))),
    "LogicalShiftLeft": _left,
    "ArithmeticShiftLeft": _left,
    "LogicalShiftRight": lambda b, x, y, *_: _right(b, x, y, False, False),
    "ArithmeticShiftRight": _right,
}


def _all_ones(b: Logic, x: Bits) -> int:
    return b.equal(x, constant(-1, x.width))


def _parity(b: Logic, x: Bits) -> int:
    return b.apply(ops.PARITY, b.node(x), width=1)


REDUCTIONS: dict[str, tuple[Callable[[Logic, Bits], int], bool]] = {
    "BitwiseAnd": (_all_ones, False),
    "BitwiseNand": (_all_ones, True),
    "BitwiseOr": (Logic.truth, False),
    "BitwiseNor": (Logic.truth, True),
    "LogicalNot": (Logic.truth, True),
    "BitwiseXor": (_parity, False),
    "BitwiseXnor": (_parity, True),
}
"""Each with whether its result is inverted."""

ON_REALS: dict[str, Callable[..., Any]] = {
    "Add": operator.add,
    "Subtract": operator.sub,
    "Multiply": operator.mul,
    "Divide": operator.truediv,
    "Power": math.pow,
    "Plus": operator.pos,
    "Minus": operator.neg,
    "LogicalNot": operator.not_,
    **dict.fromkeys(("Equality", "CaseEquality"), operator.eq),
    **dict.fromkeys(("Inequality", "CaseInequality"), operator.ne),
    "LessThan": operator.lt,
    "LessThanEqual": operator.le,
    "GreaterThan": operator.gt,
    "GreaterThanEqual": operator.ge,
    "$rtoi": math.trunc,
    "$itor": float,
    "$ln": math.log,
    **{
        f"${n}": getattr(math, n) for n in ("log10", "exp", "sqrt", "pow", "floor", "ceil", "hypot")
    },
    **{f"${n}": getattr(math, n) for n in ("sin", "cos", "tan", "asin", "acos", "atan", "atan2")},
    **{f"${n}": getattr(math, n) for n in ("sinh", "cosh", "tanh", "asinh", "acosh", "atanh")},
}
"""The operators and functions of reals, for constants."""


def real_bits(number: float) -> Bits:
    return constant(int.from_bytes(struct.pack(">d", number)), 64)


def real_of(bits: int) -> float:
    return float(struct.unpack(">d", bits.to_bytes(8))[0])


def rounded(number: float) -> int:
    """To the nearest integer, and a half away from zero."""
    size = math.floor(abs(number))
    return (size + (abs(number) - size >= 0.5)) * (-1 if number < 0 else 1)
