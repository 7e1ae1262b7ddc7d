"""IntSqrt, against Python's."""

import math
from random import Random

import pytest

from hwgen import DesignError, Model, SInt, UInt, check, use
from hwgen.lib import IntSqrt


@pytest.mark.parametrize("body", ["reference", "restoring"])
@pytest.mark.parametrize("width", [0, 1, 2, 7, 8, 67])
def test_it_gives_the_root_and_the_remainder(width, body):
    random, size = Random(0), 1 << width
    squares = [math.isqrt(random.randrange(size)) ** 2 for _ in range(10)]
    xs = range(size) if width <= 8 else [size - 1, *squares, *(x - 1 for x in squares)]
    out = Model(use(IntSqrt(type=UInt(width)), body), engine="python")(x=list(xs))
    assert out.y.tolist() == [math.isqrt(x) for x in xs]
    assert out.remainder.tolist() == [x - math.isqrt(x) ** 2 for x in xs]


@pytest.mark.slow
def test_the_implementation_agrees_on_every_input():
    assert check(IntSqrt(type=UInt(17)), exhaustive=True).implementations == ("restoring",)


def test_it_takes_no_signed_type():
    with pytest.raises(DesignError, match=r"takes a UInt type, not SInt\(8\)"):
        IntSqrt(type=SInt(8))
