"""Verilog's operators, for each mix of signs, against Python ints."""

import itertools
import operator

import pytest

from hwgen import Model, from_verilog
from hwgen.ir import wrap

A, B, Y = 4, 3, 7
ONES = (1 << Y) - 1


def quotient(a, b):
    return b and abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def power(a, b):
    return a**b if b >= 0 else a ** (b % 2) * (abs(a) == 1)


# Both operands are unsigned unless both are signed.
JOINT = {
    "a + b": operator.add,
    "a - b": operator.sub,
    "a * b": operator.mul,
    "a / b": quotient,
    "a % b": lambda a, b: b and a - b * quotient(a, b),
    "a & b": operator.and_,
    "a | b": operator.or_,
    "a ^ b": operator.xor,
    "a ~^ b": lambda a, b: ~(a ^ b),
    "a < b": operator.lt,
    "a <= b": operator.le,
    "a > b": operator.gt,
    "a >= b": operator.ge,
    "a == b": operator.eq,
    "a != b": operator.ne,
    "a === b": operator.eq,
    "a !== b": operator.ne,
    "a && b": lambda a, b: bool(a and b),
    "a || b": lambda a, b: bool(a or b),
    "a[0] ? a : b": lambda a, b: a if a & 1 else b,
}
SEPARATE = {
    "-a": lambda a, b: -a,
    "~a": lambda a, b: ~a,
    "!a": lambda a, b: not a,
    "&a": lambda a, b: a & 15 == 15,
    "|a": lambda a, b: a != 0,
    "^a": lambda a, b: (a & 15).bit_count() & 1,
    "~^a": lambda a, b: ~(a & 15).bit_count() & 1,
    "&{a[3], b[1:0], 1'b1}": lambda a, b: a & 8 == 8 and b & 3 == 3,
    "{a[1:0], {3{b[2]}}, 2'b10}": lambda a, b: (a & 3) << 5 | (b >> 2 & 1) * 28 | 2,
    "a << b": lambda a, b: a << (b & 7),
    "a <<< b": lambda a, b: a << (b & 7),
    "a >> b": lambda a, b: (a & ONES) >> (b & 7),
    "a >>> b": lambda a, b: a >> (b & 7),
    "a[b]": lambda a, b: b >= 0 and (a & 15) >> b & 1,
    "a[b+:2]": lambda a, b: ((a & 15) << 4 >> b + 4) & 3,
    "placed": lambda a, b: (a & 3) << b + 4 >> 4,
    "a ** b": power,
}


@pytest.mark.parametrize("signs", [*itertools.product([False, True], repeat=2)], ids=str)
def test_operators(write, signs):
    expressions = [*JOINT, *SEPARATE]
    kinds = ["signed" if sign else "" for sign in signs]
    text = f"module m(input {kinds[0]} [{A - 1}:0] a, input {kinds[1]} [{B - 1}:0] b"
    text += "".join(f", output [{Y - 1}:0] y{i}" for i in range(len(expressions))) + ");\n"
    text += f"reg [{Y - 1}:0] placed; always @* begin placed = 0; placed[b+:2] = a[1:0]; end\n"
    text += "".join(f"assign y{i} = {e};\n" for i, e in enumerate(expressions)) + "endmodule"
    pairs = [(wrap(a, A, signs[0]), wrap(b, B, signs[1])) for a in range(16) for b in range(8)]
    a, b = zip(*pairs)
    out = Model(from_verilog(write("m.v", text), top="m"), engine="python")(a=a, b=b)
    joint = pairs if all(signs) else [(a & 15, b & 7) for a, b in pairs]
    for i, expression in enumerate(expressions):
        function = (JOINT | SEPARATE)[expression]
        expected = [function(*pair) & ONES for pair in (joint if expression in JOINT else pairs)]
        assert out[f"y{i}"].tolist() == expected, expression
