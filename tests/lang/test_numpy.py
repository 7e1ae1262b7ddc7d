"""NumPy's functions on signals, against the same functions on numbers."""

import numpy as np
import pytest

from hwgen import FP16, Array, Bit, Fixed, Model, Reg, Signal, SInt, Struct, UInt, array
from hwgen.compiler import compile_design
from hwgen.ir import ops
from tests.lang.bodies import assert_refused, design_of, holding, run

SHAPE = (2, 3, 2)
FUNCTIONS = [
    lambda x: np.maximum(x, x[::-1]),
    lambda x: np.minimum(1, x),
    lambda x: np.maximum(np.array([[0], [1], [-2]]), x),
    lambda x: np.maximum(x[0, 0, 0], x[1, 1, 1]),
    lambda x: np.where(x > 0, x, -1),
    lambda x: np.where(x[0], 2, x),
    lambda x: np.where([True, False], x, x[0]),
    lambda x: np.clip(x, -1, 1),
    lambda x: np.clip(x, x[0], x[1]),
    lambda x: np.clip(x, None, 0),
    lambda x: np.clip(x[0, 1, 1], min=0),
    lambda x: np.clip(np.array([1, -1]), x[0], 3),
    lambda x: x.max(),
    lambda x: np.min(x, axis=(2, 0)),
    lambda x: np.amax(x, -2, keepdims=True),
    lambda x: x.argmax(),
    lambda x: x.argmin(axis=1),
    lambda x: np.argmax(x, axis=-1, keepdims=True),
    lambda x: np.argmin(x),
    lambda x: x[:1].argmax(0),
    lambda x: x.T,
    lambda x: x.transpose(1, 2, 0),
    lambda x: np.transpose(x, (0, -1, 1)).flatten(),
    lambda x: np.transpose(x),
    lambda x: np.concatenate([x[0], -x[1]]),
    lambda x: np.abs(x),
    lambda x: x.clip(-1, 1),
    lambda x: np.all(x),
    lambda x: np.all(x, axis=2),
    lambda x: np.any(x > 0, axis=(0, 2), keepdims=True),
    lambda x: np.any(x[0, 0, 0]),
    lambda x: np.count_nonzero(x, axis=1),
    lambda x: np.logical_and(x[0], x[1]),
    lambda x: np.logical_or(x[0], [0, 2]),
    lambda x: np.logical_xor(x[0], x[1]),
    lambda x: np.logical_not(x),
]


@pytest.mark.parametrize(
    ("type", "values"),
    [
        (SInt(3), [-4, -1, 0, 1, 3]),
        (Fixed(5, 2), [-4, -0.25, 0, 0.25, 3.75]),
        (FP16, [-np.inf, -1.5, -0.0, 0.0, 2**-24, 1.5] * 3 + [np.inf, np.nan]),
    ],
    ids=str,
)
def test_each_function_gives_what_numpy_does(type, values):
    xs = np.random.default_rng(0).choice(values, (25, *SHAPE))
    port = Array(Array(Array(type, 2), 3), 2)
    design = design_of(lambda x: [f(x) for f in FUNCTIONS], [port], [None] * len(FUNCTIONS))
    out = Model(design, engine="python")(x0=xs)
    for number, function in enumerate(FUNCTIONS):
        expected = np.array([function(x) for x in xs], float)
        np.testing.assert_array_equal(out[f"y{number}"].astype(float), expected, strict=True)


@pytest.mark.parametrize("search", [np.max, np.argmin])
def test_a_search_is_a_tree(search):
    nodes = compile_design(design_of(lambda x: [search(x)], [Array(UInt(8), 16)], [UInt(8)])).nodes
    depths = []
    for node in nodes:
        depths.append(max((depths[arg] for arg in node.args), default=0) + (node.op is ops.LT))
    assert max(depths) == 4


def test_an_ndarrays_operators_give_signals_and_leave_it_alone():
    weights = np.array([3, 1])

    def body(x):
        total, objects = weights, np.asarray(x)
        doubled = objects
        total += x
        doubled += x
        state = holding(Reg(UInt(2), init=2))
        results = [total, doubled, weights <= x, weights >= state, np.uint8(2) * x, weights @ x]
        assert all(isinstance(result, Signal) for result in results)
        np.add(objects, x[::-1], out=objects)
        return [*results, objects]

    outputs = run(body, [Array(UInt(2), 2)], [None] * 7, [[2, 1]], engine="python")
    assert [y[0].tolist() for y in outputs] == [[5, 2], [4, 2], [0, 1], [1, 0], [4, 2], 7, [3, 3]]
    assert weights.tolist() == [3, 1]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (lambda x: x.max(axis=1), ["has no axis 1", "from 0 to 0"]),
        (lambda x: np.argmax(x, axis="0"), ["has no axis '0'"]),
        (lambda x: x[:0].argmin(), ["is empty, so it has no argmin"]),
        (lambda x: x[0].max(), ["does not support max", "maximum(a, b)"]),
        (lambda x: x.argmax == 1, ["is compared, and not called"]),
        (lambda x: x.transpose(1, 0), ["in the order 1, 0", "each axis from 0 to 0 once"]),
        (lambda x: np.where(x), ["a condition and two values", "argmax"]),
        (lambda x: np.clip(x, 0, 1, out=x), ["takes no `out`", "y.drive(np.clip(...))"]),
        (lambda x: np.max(x, out=x), ["takes no `out`"]),
        (lambda x: np.add(x, x, out=x), ["only as its operands"]),
        (lambda x: np.maximum.accumulate(x), ["its operands and nothing else"]),
        (lambda x: np.fmod(x, 3), ["np.fmod cannot do this on signals"]),
        (lambda x: np.sum(x, initial=3), ["np.sum cannot do this on signals", "initial"]),
        (lambda x: np.all(x, axis=4), ["np.all cannot do this on signals", "axis 4"]),
        (lambda x: np.maximum(x, 0.5), ["T.const(0.5)"]),
        (lambda x: array([Struct(a=Bit)(a=0)] * 2).argmax(), ["does not apply"]),
    ],
)
def test_mistakes_say_the_way_out(body, words):
    assert_refused(body, [Array(UInt(8), 4)], UInt(8), *words)
