"""Designs, rules and helpers for the tests of rewrite rules."""

import itertools
import random

from hwgen import (
    Input,
    Model,
    Output,
    SInt,
    UInt,
    externmodule,
    instance,
    module,
    mux,
    reference,
    rule,
    stage,
)
from hwgen.compiler import compile_design, flat_model
from hwgen.compiler.compilation import Compilation

U4, S4, U8, S8 = UInt(4), SInt(4), UInt(8), SInt(8)


def design(function, latency=None, **types):
    """A module whose output `y` is a function of its inputs."""

    def definition(self):
        self.y.drive(function(*(getattr(self, name) for name in types)))

    ports = {name: Input(type) for name, type in types.items()}
    members = {**ports, "y": Output(), "definition": reference(definition)}
    return module(latency=latency)(type("Top", (), members))()


def uses(top, target="generic", clock=None):
    return Compilation(top, target, clock).rules.counts


def reasons(top):
    rewrites = Compilation(top, "generic").rules.rewrites
    return " ".join(one.verdict for one in rewrites if not one.uses)


def count(top, op, target="generic"):
    return sum(node.op is op for node in flat_model(compile_design(top, target)).nodes)


def assert_computes(top, function, target=None, clock=None, **types):
    """Against Python ints, on the ends of each type and on random values."""
    rng = random.Random(0)
    spans = [type._span for type in types.values()]
    rows = [*itertools.product(*spans), *([rng.randint(*s) for s in spans] for _ in range(20))]
    model = Model(top, target=target, clock_mhz=clock, engine="python")
    assert model(**dict(zip(types, map(list, zip(*rows))))).y.tolist() == [
        function(*row) for row in rows
    ]
    return model


@rule
def add_or_subtract(c, a, b):
    return mux(c, a - b, a + b), a + (b ^ -c) + c


@externmodule(latency=2, clock="clk")
class Mac:
    a = Input(U8)
    b = Input(U4)
    c = Input(UInt(16))
    y = Output(UInt(17))

    @reference
    def model(self):
        self.y.drive(self.a * self.b + self.c)


@rule
def on_mac(a, b, c):
    return a * b + c, instance(Mac(), a=a, b=b, c=c).y


@rule
def triple(a):
    return a * 3, (a << 1) + a


@rule
def late_triple(a):
    return a * 3, stage(a << 1) + a


@module
class Product:
    a = Input(U8)
    b = Input(U4)
    y = Output(UInt(12))

    @reference
    def definition(self):
        self.y.drive(self.a * self.b)
