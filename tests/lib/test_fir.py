"""Fir, against NumPy's convolution."""

import numpy as np
import pytest

from hwgen import DesignError, Fixed, Model, SInt, UInt, use
from hwgen.compiler import compile_design
from hwgen.ir import ops
from hwgen.lib import Fir

MIRRORED = [[3, -7, 21, -7, 3], [5, 11, 11, 5], [-3, 7, 0, -7, 3], [9, -9], [0, 0]]
OTHERS = [[1], [-5], [0, 0, 3, 0], [127, -128, 0, 43, -683, 6]]
FORMS = ["reference", "transposed", "shift_add"]
CASES = [(t, form) for t in MIRRORED + OTHERS for form in FORMS]
CASES += [(taps, "symmetric") for taps in MIRRORED]


@pytest.mark.parametrize(("taps", "form"), CASES, ids=str)
def test_it_convolves(taps, form):
    for type, lo, hi, scale in [
        (SInt(8), -128, 127, 1),
        (UInt(4), 0, 15, 1),
        (Fixed(6, 2), -8, 7.75, 1 / 16),
    ]:
        weights = np.array(taps) * scale
        worst = [np.where(weights[::-1] > 0, a, b) for a, b in ((lo, hi), (hi, lo))]
        x = np.hstack([*worst, np.random.default_rng(0).integers(lo, hi, 20)])
        out = Model(use(Fir(taps=weights, type=type), form), engine="python")(x=x)
        assert out.y.tolist() == np.convolve(x, weights)[: len(x)].tolist()


def test_each_form_has_its_multipliers():
    def multipliers(form):
        netlist = compile_design(use(Fir(taps=[3, -7, 21, -7, 3], type=SInt(8)), form))
        return sum(node.op is ops.MUL for node in netlist.nodes)

    assert list(map(multipliers, [*FORMS, "symmetric"])) == [5, 3, 0, 3]


def test_only_mirrored_taps_have_the_symmetric_form():
    with pytest.raises(DesignError, match="does not apply"):
        use(Fir(taps=[1, 2, -1], type=SInt(8)), "symmetric")


@pytest.mark.parametrize(
    ("taps", "message"),
    [([], "one tap or more"), (3, "one tap or more"), ([[1], [2]], "finite"), ([np.inf], "finite")],
)
def test_senseless_taps(taps, message):
    with pytest.raises(DesignError, match=message):
        Fir(taps=taps, type=SInt(8))
