"""Arithmetic that NVIDIA's compilers get wrong, or leave undefined, unless hwgen steps in.

The stand-in runs neither PTX nor cubins, so the tests of values mean most on a real GPU.
"""

import re

import pytest

from hwgen import ExternalFunction, Input, InputError, Model, Output, SInt, module, reference
from hwgen.compiler import compile_reference
from hwgen.engines.cuda import program
from hwgen.engines.llvm.lower import lower
from hwgen.foreign import ptx
from hwgen.running.engines import resolve
from hwgen.runtime import Device

S16, S32 = SInt(16), SInt(32)
MISCOMPILED = re.compile(r"\b(neg|abs|sub)\.s16\b")


@module
class Negate:
    x = Input(S16)
    z = Input(S16)
    negated = Output(S32)
    size = Output(S32)
    difference = Output(S32)

    @reference
    def definition(self):
        self.negated.drive(S16.wrap(-self.x))
        self.size.drive(S16.wrap(abs(self.x)))
        self.difference.drive(S16.wrap(self.z - self.x))


def calling(source):
    function = ExternalFunction("f", [S32], S32, source=source)

    @module
    class Calling:
        x, y = Input(S32), Output(S32)

        @reference
        def definition(self):
            self.y.drive(function(self.x))

    return Calling()


def test_the_least_16_bit_number_is_its_own_negation(cuda_device):
    out = Model(Negate(), engine="cuda")(x=[-32768, -5, 32767], z=0)
    assert out.negated.tolist() == out.difference.tolist() == [-32768, 5, -32767]
    assert out.size.tolist() == [-32768, 5, 32767]


def test_a_kernel_has_no_16_bit_negation(cuda_device, monkeypatch):
    # Kernels compute in 32 bits, but LLVM is free to narrow them again.
    monkeypatch.setattr(program, "lowered", lower)
    kernel = Device("cuda").compile(Negate())
    assert not MISCOMPILED.search(kernel.ptx())
    monkeypatch.setattr(ptx, "widened", lambda text: text)
    assert "neg.s16" in kernel.ptx(), "the design no longer tests anything"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "x", "y"),
    [
        ("x + 1 > x", 2**31 - 1, 0),
        ("x * 2 / 2", 2**30, -(2**30)),
        ("-x == x", -(2**31), 1),
        ("(short)-(short)x", -32768, -32768),
    ],
)
def test_signed_overflow_in_a_c_model_wraps(cuda_device, body, x, y):
    design = calling(f"int f(int x) {{ return {body}; }}")
    for engine in ("cpu", "cuda"):
        assert Model(design, engine=engine)(x=[x]).y.tolist() == [y]


@pytest.mark.slow
def test_only_a_gpu_that_is_asked_for_by_name_runs_an_inexact_model(cuda_device):
    design = calling("#include <math.h>\nint f(int x) { return 100 * sin(x); }")
    assert resolve("auto", compile_reference(design)) == "cpu"
    assert Model(design, engine="cuda")(x=[1]).y.tolist() == [84]
    with pytest.raises(InputError, match=r"(?s)same results on the GPU: it calls sin.*\"cpu\""):
        Device().compile(design)
    assert Device("cuda").compile(design).latency == 0
