"""Arrays and structs."""

import enum

import numpy as np
import pytest

from hwgen import FP16, Array, Bit, Enum, Fixed, InputError, Reg, Stream, Struct, UInt, Wire, array
from tests.lang.bodies import assert_refused, run

U8 = UInt(8)
Pair = Struct(low_half=U8, flag=Bit)
Mode = enum.Enum("Mode", {"OFF": 0, "SLOW": 1, "FAST": 2})


@pytest.mark.parametrize("type", [U8, Fixed(8, 4), FP16, Enum(Mode)], ids=str)
def test_registers_gathered_into_an_array_can_be_driven(type):
    def body(index, value):
        pair, grid = [Reg(type), Reg(type)], Reg(Array(Array(type, 2), 2))
        array(pair)[index].drive(value)
        grid[:, 1].drive([value, value])
        return [pair, grid[0]]

    outputs = run(body, [Bit, type], [Array(type, 2)] * 2, [1, 0, 0], [2, 1, 0], engine="python")
    assert [y.tolist() for y in outputs] == [[[0, 0], [0, 2], [1, 2]], [[0, 0], [0, 2], [0, 1]]]


def test_outside_a_body_an_array_type_gives_plain_numbers():
    assert Array(U8, 2).wrap([300, -1]) == [300 % 256, -1 % 256]
    assert Array(Array(U8, 1), 2).saturate([[300], [-1]]) == [[255], [0]]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (lambda x: x.reshape(3, 2), ["cannot take the shape 3, 2", "product is 4"]),
        (lambda x: x.sum(axis=2), ["has no axis 2", "from 0 to 0"]),
        (lambda x: x[len(x) / 2 :], ["a slice takes plain ints", "//"]),
        (lambda x: x[0][::0], ["a step that is not 0"]),
        (lambda x: x[()], ["has no element ()"]),
        (lambda x: Pair(x[0], 1), ["fields by name", "low_half=..., flag=..."]),
        (lambda x: Pair(low_half=x[0], flag=1).flag, ["not an attribute", 's["flag"]']),
        (lambda x: round(x[0]), ["does not support round", "rounding="]),
        (lambda x: Pair.quantize([1]), ["nothing is rounded to Struct"]),
        (lambda x: Pair.const({0: 1}), ["has no field 0", "low_half, flag"]),
        (lambda x: Wire(Array(Pair, 2))[0]["low_half"], ["wire[0]['low_half'] is never driven"]),
        (lambda x: Wire(Stream(U8)).data, ["wire.data is never driven"]),
    ],
)
def test_mistakes_say_the_way_out(body, words):
    assert_refused(body, [Array(U8, 4)], U8, *words)


def test_an_array_type_quantizes_its_elements():
    assert Array(Fixed(8, 4), 2).quantize([[0.1, 100]]).tolist() == [[2 / 16, 127 / 16]]


def test_a_sum_can_keep_its_axis():
    def body(x):
        return [np.sum(x, axis=1, keepdims=True)]

    inputs, outputs = [Array(Array(Bit, 2), 2)], [Array(Array(U8, 1), 2)]
    (y,) = run(body, inputs, outputs, [[1, 1], [0, 1]], engine="python")
    assert y.tolist() == [[[2], [1]]]


def test_the_fields_of_an_array_of_structs_have_its_axes_last():
    def through(**fields):
        return run(lambda x: [x], [Array(Pair, 2)], [Array(Pair, 2)], fields, engine="python")[0]

    rows = [[1, 2], [3, 4]]
    assert through(low_half=rows, flag=[0, 1]).tolist() == [[(1, 0), (2, 1)], [(3, 0), (4, 1)]]
    assert through(low_half=rows, flag=1).tolist() == [[(1, 1), (2, 1)], [(3, 1), (4, 1)]]
    lanes = through(low_half=[rows, rows], flag=[[0, 1], [1, 1]])
    assert lanes["flag"].tolist() == [[[0, 1], [0, 1]], [[1, 1], [1, 1]]]
    with pytest.raises(InputError, match=r"x0\['flag'\].* last axes must be \(2,\)"):
        through(low_half=rows, flag=[0, 1, 0])


def test_bytes_are_an_array_of_numbers():
    assert run(lambda x: [x], [U8], [U8], b"a\0", engine="python")[0].tolist() == [97, 0]
