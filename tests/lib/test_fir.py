"""Fir, against NumPy's convolution."""

import numpy as np
import pytest
from scipy.signal import upfirdn

from hwgen import DesignError, Fixed, Model, SInt, UInt, check, use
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


@pytest.mark.parametrize(("up", "down"), [(1, 3), (1, 9), (2, 1), (9, 1), (2, 3), (4, 2)])
def test_it_changes_the_rate_as_scipy_does(up, down):
    for taps in [3, -7, 0, 21, 0, -7, 3], [-128, 5, 0, 0, 0, 127]:
        fir = Fir(taps=np.array(taps) / 4, type=Fixed(6, 1), interpolation=up, decimation=down)
        x = np.random.default_rng(0).choice([-16, -0.5, 3, 15.5], 20 * down)
        expected = np.append(upfirdn(fir.taps, x, up, down), [0] * up)[: 20 * up].tolist()
        for form in FORMS + ["symmetric"] * (up == 1 and taps[0] == 3):
            y = Model(use(fir, form), engine="python")(x=x.reshape(20, down).squeeze()).y
            assert y.ravel().tolist() == expected


@pytest.mark.slow
def test_the_forms_agree_through_resets_when_the_rate_changes():
    fir = Fir(taps=[3, -7, 21, 9, -2, 1, 5], type=SInt(4), interpolation=2, decimation=3)
    assert check(fir, vectors=500).implementations == ("transposed", "shift_add")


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


@pytest.mark.parametrize("name", ["decimation", "interpolation"])
def test_senseless_rates(name):
    with pytest.raises(DesignError, match=f"{name} must be an int of 1 or more"):
        Fir(taps=[1], type=SInt(8), **{name: 0})
