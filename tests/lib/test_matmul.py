"""ConstMatMul and ConstMul."""

import pickle
from fractions import Fraction

import numpy as np
import pytest

from benchmarks.adders import adders_and_depth
from hwgen import FP16, DesignError, Fixed, Model, SInt, UInt, use
from hwgen.compiler import compile_design
from hwgen.lib import ConstMatMul, ConstMul
from hwgen.lib.shift_add.planning import plan

BODIES = ["reference", "shift_add"]


def extremes(matrix, lo, hi):
    """For each row, the inputs that make it least and greatest."""
    return np.vstack([np.where(matrix > 0, lo, hi), np.where(matrix > 0, hi, lo)])


@pytest.mark.parametrize("body", BODIES)
@pytest.mark.parametrize(("type", "lo", "hi"), [(SInt(8), -128, 127), (UInt(5), 0, 31)])
@pytest.mark.parametrize("shape", [(8, 8), (1, 5), (40, 1)])
def test_it_equals_numpy(body, type, lo, hi, shape):
    random = np.random.default_rng(1)
    matrix = random.integers(-128, 128, shape, np.int8)
    x = np.vstack([extremes(matrix, lo, hi), random.integers(lo, hi + 1, (20, shape[1]))])
    out = Model(use(ConstMatMul(matrix=matrix, type=type), body), engine="python")(x=x)
    assert out.y.tolist() == (x @ matrix.T.astype(int)).tolist()


@pytest.mark.parametrize("body", BODIES)
@pytest.mark.parametrize("matrix", [[[0, 0]], [[0.75, -1.125], [0, 0], [-3, -20]]])
def test_fixed_point_with_fractions_and_zero_rows(body, matrix):
    x = extremes(np.array(matrix), -8, 7.9375)
    out = Model(use(ConstMatMul(matrix=matrix, type=Fixed(8, 4)), body), engine="python")(x=x)
    assert out.y.tolist() == (x @ np.array(matrix).T).tolist()


@pytest.mark.parametrize("body", BODIES)
@pytest.mark.parametrize("constant", [0, 1, -1, -5, 683, -255, -32767, -32768, 3**50])
def test_a_single_constant(body, constant):
    model = Model(use(ConstMul(constant=constant, type=SInt(4)), body), engine="python")
    assert model(x=range(-8, 8)).y.tolist() == [constant * x for x in range(-8, 8)]


def test_the_netlist_has_the_planned_adders_and_no_multiplier():
    matrix = np.random.default_rng(2).integers(-128, 128, (6, 6))
    netlist = compile_design(ConstMatMul(matrix=matrix, type=SInt(8)))
    assert adders_and_depth(netlist)[0] == plan(tuple(map(tuple, matrix.tolist()))).cost[0]
    singles = (compile_design(ConstMul(constant=c, type=SInt(8))) for c in (3, 11, 43, 683))
    assert [adders_and_depth(netlist)[0] for netlist in singles] == [1, 2, 3, 4]


def test_a_design_is_a_plain_value():
    design = ConstMatMul(matrix=np.eye(2, dtype=int), type=SInt(8))
    assert pickle.loads(pickle.dumps(design)) == design


@pytest.mark.parametrize(
    ("matrix", "type", "message"),
    [
        ([[1, 2], [3]], SInt(8), "ragged: row 1 has length 1, but row 0 has length 2"),
        ([], SInt(8), "empty"),
        (np.zeros((3, 0)), SInt(8), "empty"),
        ([1, 2], SInt(8), "a list of rows"),
        (5, SInt(8), "a list of rows"),
        (np.ones((2, 2, 2)), SInt(8), "finite numbers"),
        ([["1"]], SInt(8), "finite numbers"),
        ([[np.nan]], SInt(8), "finite numbers"),
        ([[0.5]], SInt(8), r"(?s)by integers.*Fixed\(8, 0\)"),
        ([[0.1]], Fixed(8, 4), "(?s)exactly.*quantize"),
        ([[Fraction(1, 3)]], Fixed(8, 4), "exactly"),
        ([[1 << 1024]], SInt(8), "limit of 1,024"),
        ([[1]], FP16, "UInt, SInt or Fixed"),
    ],
)
def test_senseless_parameters(matrix, type, message):
    with pytest.raises(DesignError, match=message) as raised:
        ConstMatMul(matrix=matrix, type=type)
    assert raised.value.where.file == __file__
