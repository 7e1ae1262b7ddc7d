"""Complex numbers, against Python's and NumPy's."""

import pickle

import numpy as np
import pytest

from hwgen import (
    BF16,
    FP32,
    Array,
    Complex,
    Fixed,
    InputError,
    Memory,
    Model,
    SInt,
    UInt,
    delay,
    mux,
)
from hwgen.drivers import template
from hwgen.drivers.python import layout
from hwgen.running.vectors.files import run_file
from tests.lang.bodies import assert_refused, design_of, run

Z = Complex(Fixed(6, 2))
EXPRESSIONS = [
    lambda a, b: a * b,
    lambda a, b: a + b,
    lambda a, b: b.imag - a,
    lambda a, b: a - b.real,
    lambda a, b: b.real * a + 2,
    lambda a, b: -a * b.imag,
    lambda a, b: a.conjugate() * -1j + (2 - 3j),
    lambda a, b: (a == b) | (a != a.real),
    lambda a, b: np.where(a.real > 0, a, b.imag),
]


def numbers(type, *shape):
    random = np.random.default_rng(0)
    return type.quantize(random.normal(0, 3, shape) + 1j * random.normal(0, 3, shape))


@pytest.mark.parametrize("type", [Complex(SInt(4)), Z], ids=str)
def test_arithmetic_is_exact(type):
    a, b = numbers(type, 2, 30)
    b[:3] = a[:3] = [0, 1, 1j]

    def body(a, b):
        return [f(a, b) for f in EXPRESSIONS]

    outputs = run(body, [type] * 2, [None] * len(EXPRESSIONS), a, b, engine="python")
    assert [y.tolist() for y in outputs] == [y.tolist() for y in body(a, b)]


def test_floats_round_at_each_step():
    type = Complex(FP32)
    a, b = numbers(type, 2, 8)
    product, mixed = run(
        lambda a, b: [a * b, b.real - a / b.imag], [type] * 2, [type] * 2, a, b, engine="python"
    )
    assert product.dtype == np.complex64
    assert product.real.tobytes() == (a.real * b.real - a.imag * b.imag).tobytes()
    assert product.imag.tobytes() == (a.real * b.imag + a.imag * b.real).tobytes()
    assert mixed.imag.tobytes() == (-(a.imag / b.imag)).tobytes()


def test_arrays_of_them():
    x, matrix = numbers(Z, 5, 2), np.array([[1, 1j], [2 - 1j, -1]])

    def body(x):
        return [matrix @ x, (x * np.conj(x)).real.sum(), x.conjugate().imag + 1j * x.real]

    outputs = run(body, [Array(Z, 2)], [None] * 3, x, engine="python")
    expected = [x @ matrix.T, (x * x.conj()).real.sum(1), -x.imag + 1j * x.real]
    assert [y.tolist() for y in outputs] == [y.tolist() for y in expected]


def test_conversions_apply_to_each_part():
    small = Complex(SInt(3))

    def body(z):
        return [
            z.saturate(small),
            small.wrap(z << 1),
            z.to(Complex(FP32)),
            z >> 1,
            z.view(UInt(12)),
        ]

    outputs = run(body, [Z], [None] * 5, [5.25 - 1.5j], engine="python")
    assert [y[0] for y in outputs] == [3 - 2j, 2 - 3j, 5.25 - 1.5j, 2.625 - 0.75j, 21 << 6 | 58]
    assert small.saturate([9.5 - 0.5j, 2]) == [3 - 1j, 2]
    assert Z.quantize([0.3 + 99j]).tolist() == [0.25 + 7.75j]
    assert pickle.loads(pickle.dumps(Z)) == Z


def test_they_are_stored():
    def body(z):
        table = Memory(Z, 2, [0.5j, -1])
        return [delay(z, init=0.25 - 1j), table[z.real > 1], mux(z.real > 1, -1j, z.imag)]

    outputs = run(body, [Z], [Z] * 3, [1 + 2j, 3], engine="python")
    assert [y.tolist() for y in outputs] == [[0.25 - 1j, 1 + 2j], [0.5j, -1], [2, -1j]]


def through(type, values, **options):
    return run(lambda z: [z], [type], [type], values, engine="python", **options)[0]


def test_values_in_and_out():
    assert through(Z, (1, 2j)).tolist() == [1, 2j]
    assert through(Z, {"re": [1, 2], "im": 0.5}).tolist() == [1 + 0.5j, 2 + 0.5j]
    assert through(Z, {"re": [63], "im": 1}, raw=True).tolist() == [(63, 1)]
    assert through(Complex(SInt(70)), [2**60 + 1, 3j]).tolist() == [(2**60 + 1, 0), (0, 3)]
    assert through(Complex(BF16), Complex(BF16).quantize([1.5 - 2j])).im.tolist() == [-2]
    odd = np.array([complex(-0.0, np.inf)], np.complex64)
    assert through(Complex(FP32), odd).tobytes() == odd.tobytes()
    with pytest.raises(InputError, match=r"x0\['im'\]\[1\] is 0.1"):
        through(Z, [0, 0.1j])


def test_they_pass_through_vector_files_and_the_driver(tmp_path):
    z = numbers(Z, 4)
    np.savez(tmp_path / "in.npz", x0=z)
    model = Model(design_of(lambda z: [z * 1j], [Z], [None]), engine="python")
    run_file(model, tmp_path / "in.npz", tmp_path / "between.csv")
    run_file(model, tmp_path / "between.csv", tmp_path / "out.npz")
    assert np.load(tmp_path / "out.npz")["y0"].tolist() == (z * 1j).tolist()
    for given in z, z.tolist(), tuple(z[:2].tolist()):
        stored = template.to_memory(layout(Z), given, "z")
        assert stored.tolist() == [(4 * v.real, 4 * v.imag) for v in given]
        assert template.from_memory(layout(Z), stored).tolist() == list(given)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (lambda z: z < z, ["lt does not apply", "z.real"]),
        (lambda z: z.real / z, ["truediv does not apply"]),
        (lambda z: abs(z), ["does not support the operator abs", "z.real**2"]),
        (lambda z: np.maximum(z, 0), ["does not support maximum"]),
        (lambda z: z * 0.5j, ["Complex(T).const(0.5j)"]),
        (lambda z: z * z, ["y0['re'] is Fixed(6, 2), but the value needs"]),
        (lambda z: z.saturate(SInt(4)), ["fitted to a real type", "z.saturate(Complex(T))"]),
        (lambda z: z.real.imag, ["only a Complex has it"]),
        (lambda z: Complex(Z), ["cannot be Complex(Fixed(6, 2))"]),
    ],
)
def test_mistakes_say_the_way_out(body, words):
    assert_refused(body, [Z], Z, *words)
