"""Torch's and CuPy's arrays on a real GPU, for each of the two that is installed."""

from importlib import import_module
from importlib.util import find_spec

import numpy as np
import pytest

from hwgen import Input, Output, SInt, module, reference
from hwgen.runtime import Device
from tests.cuda_standin.fixture import REAL

S32 = SInt(32)


@module
class Square:
    x = Input(S32)
    y = Output(S32)

    @reference
    def definition(self):
        self.y.drive(S32.wrap(self.x * self.x))


@pytest.mark.skipif(not REAL, reason="there is no GPU")
def test_cuda_arrays_pass_both_ways_with_no_copy():
    device = Device("cuda:0")
    kernel = device.compile(Square())
    for name in filter(find_spec, ("torch", "cupy")):
        library, options = import_module(name), {"device": "cuda"} if name == "torch" else {}
        theirs = library.arange(9, dtype=library.int32, **options)
        x, y = device.buffer(theirs[1:]), device.empty(8, np.int32)
        theirs += 1
        device.queue().launch(kernel, x=x, y=y)
        back = library.from_dlpack(y)
        assert back.tolist() == [n * n for n in range(2, 10)]
        back += 1
        assert y.numpy().tolist() == [n * n + 1 for n in range(2, 10)]
