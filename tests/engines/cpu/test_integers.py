import random
import sys

import numpy as np
import pytest

from hwgen.engines.cpu import integers
from hwgen.ir import Field, span
from tests.engines.cpu.netlists import corner


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("width", [65, 90, 120, 128, 129, 256, 2048])
def test_ints_become_their_bytes_and_back(width, signed):
    rng, field = random.Random(width), Field(width, signed)
    numbers = [*span(width, signed), *(corner(rng, width, signed) for _ in range(598))]
    values = np.array(numbers, object).reshape(20, 30).T
    rows = integers.to_bytes(values, field)
    expected = b"".join(n.to_bytes(field.size, "little", signed=signed) for n in values.flat)
    assert rows.shape == (30, 20, field.size) and rows.tobytes() == expected
    back = integers.from_bytes(rows, field)
    assert back.tolist() == values.tolist()
    assert [hash(n) for n in back.flat] == [hash(n) for n in values.flat]


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("width", [65, 128])
def test_anything_but_an_int_that_fits_is_left_to_the_caller(width, signed):
    lo, hi = span(width, signed)
    for item in (lo - 1, hi + 1, 2 * lo - 1, 1 << 5000, -(1 << 5000), 1.0, "1", None, np.int8(1)):
        assert integers.to_bytes(np.array([0, item], object), Field(width, signed)) is None


def test_new_ints_belong_to_their_array_alone():
    values = integers.from_bytes(np.full((1, 16), 7, np.uint8), Field(128))
    plain = np.array([int.from_bytes(bytes([7] * 16), "little")], object)
    counts = [sys.getrefcount(array[0]) for array in (values, plain)]
    assert counts[0] == counts[1]
