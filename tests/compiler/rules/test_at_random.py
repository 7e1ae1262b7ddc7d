"""Sound rules on random designs, in which wraps and instances come between the operations.

A rule is proved only against its own first half. This tests that a match has that half's value.
"""

import random

import pytest

from hwgen import (
    Input,
    Output,
    Reg,
    SInt,
    UInt,
    concat,
    delay,
    instance,
    maximum,
    minimum,
    module,
    mux,
    reference,
    rewritten,
    rule,
    stage,
)
from hwgen.compiler import compile_reference, flat_model
from hwgen.compiler.compilation import Compilation
from hwgen.engines.python import Lane
from hwgen.ir import span

U3, S3 = UInt(3), SInt(3)
RULES = [
    rule(function)
    for function in (
        lambda a, b, c: (a * b + c, c - a * -b),
        lambda a, b, c: ((a + b) >> 1 ^ c, ((a & b) + ((a ^ b) >> 1)) ^ c),
        lambda a, b, c: (a + b < c, c - a > b),
        lambda a: (abs(a), maximum(a, -a)),
        lambda a, b: (~a & b, (b ^ a & b) & (-1 if a.type.signed else (1 << a.type.width) - 1)),
        lambda a, b, c: ((a - b).wrap(U3) | c, (a + (b ^ 7) + 1).wrap(U3) | c),
        lambda a, b, c: (concat(a, (b + c).wrap(SInt(4))), (a[:] << 4) + (b + c & 15)),
        lambda a, b, n: ((a - b) << n, (a << n) - stage(b << n)),
        lambda a, b: ((a + b).saturate(S3), maximum(minimum(b, 3 - a), -4 - a) + a),
        lambda a, b: ((a ^ b)[1:3], a[1:3] ^ b[1:3]),
    )
]


def any_type(rng, most):
    return rng.choice([UInt, SInt])(rng.randint(1, most))


def operation(rng, values, depth):
    a, b, c = (rng.choice([*values, *values, U3.const(rng.randrange(8))]) for _ in range(3))

    def cut(x):
        return x if rng.random() < 0.6 else x.wrap(any_type(rng, 8))

    def accumulated():
        total = Reg(any_type(rng, 5))
        total.drive((total * a + b).wrap(total.type))
        return total

    def placed():
        child = design(rng.getrandbits(30), depth + 1, [x.type for x in (a, b, c)])
        return instance(child, a=a, b=b, c=c).y

    makers = [
        lambda: mux(c[0], cut(cut(a) - b), cut(b + a)),
        lambda: mux(c[0], cut(a + b), cut(a - b)),
        lambda: c + cut(a * b),
        lambda: cut(cut(a + b) >> 1) ^ c,
        lambda: cut(a + b) < c,
        lambda: abs(a),
        lambda: cut(~a.wrap(a.type)) & b,
        lambda: (a - b).wrap(rng.choice([U3, S3, UInt(4)])) | c,
        lambda: concat(a.wrap(a.type), (b + c).wrap(rng.choice([SInt(4), UInt(4), U3]))),
        lambda: cut(a - b) << c[:2],
        lambda: cut(a + b).saturate(S3),
        lambda: cut(a ^ b)[1:3],
        lambda: a + rng.choice([-1000, 1000, 3]),
        lambda: a * b,
        lambda: delay(a),
        accumulated,
    ]
    return rng.choice(makers + [placed] * (2 - depth))()


def design(seed, depth=0, types=None):
    def definition(self):
        rng, values = random.Random(seed), [self.a, self.b, self.c]
        for _ in range(rng.randint(1, 2 if depth else 7)):
            x = operation(rng, values, depth)
            is_cut = not 0 < x.type.width <= 12 or rng.random() < 0.4
            values += [x.wrap(any_type(rng, 7)) if is_cut else x] * 2
        y = values[-1]
        for x in values[3:-2:2]:
            y = y ^ x if rng.random() < 0.6 else y
        self.y.drive(y.wrap(SInt(rng.choice([3, 6, 16]))))

    types = types or [any_type(random.Random(3 * seed + n), 5) for n in range(3)]
    ports = {name: Input(type) for name, type in zip("abc", types)}
    return module(type("Random", (), {**ports, "y": Output(), "body": reference(definition)}))()


def uses_if_equal(seed):
    plain, rng = design(seed), random.Random(seed)
    compilation = Compilation(rewritten(plain, *RULES), "asic", one_of_many=True)
    hardware = compilation.hardware
    spans = [span(field.width, field.signed) for field in hardware.input_fields]
    rows = [[rng.choice([*ends, rng.randint(*ends)]) for ends in spans] for _ in range(50)]
    lanes = Lane(flat_model(compile_reference(plain))), Lane(flat_model(hardware))
    expected, actual = ([lane.cycle(row, 0)[0] for row in rows] for lane in lanes)
    assert actual[hardware.latency :] == expected[: len(rows) - hardware.latency], seed
    return sum(compilation.rules.counts.values())


@pytest.mark.slow
def test_rewritten_hardware_equals_the_reference():
    assert sum(map(uses_if_equal, range(12))) >= 12
