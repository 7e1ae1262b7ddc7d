"""A quantised neural network that reads a handwritten digit each cycle.

digits_training.py makes its weights.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hwgen import (
    Array,
    Input,
    Output,
    Signal,
    SInt,
    UInt,
    implementation,
    instance,
    module,
    reference,
    stage,
    streamed,
)
from hwgen.lib import ConstMatMul

Weights = NDArray[np.int64]
TRAINED = dict(np.load(Path(__file__).with_name("digits.npz")))
if TRAINED["version"] != 1:
    raise ValueError("digits.npz has an unknown format: run digits_training.py")


@module
class Digits:
    """Two layers with a ReLU between them. An image is 8 by 8 pixels, each from 0 to 16."""

    w1: Weights = TRAINED["w1"]
    b1: Weights = TRAINED["b1"]
    shift: int = int(TRAINED["shift"])
    w2: Weights = TRAINED["w2"]
    b2: Weights = TRAINED["b2"]

    pixels = Input(Array(UInt(5), 64))
    scores = Output(Array(SInt(18), 10))
    digit = Output(UInt(4))

    @reference
    def definition(self) -> None:
        self.classify(lambda w, x: w @ x)

    @implementation("fpga", "asic")
    def shift_add(self) -> None:
        def product(w: Weights, x: Signal) -> Signal:
            return stage(instance(ConstMatMul(matrix=w, type=x[0].type), x=x).y)

        self.classify(product)

    def classify(self, product: Callable[[Weights, Signal], Signal]) -> None:
        hidden = UInt(8).saturate(product(self.w1, self.pixels) + self.b1 >> self.shift)
        scores = product(self.w2, hidden) + self.b2
        self.scores.drive(scores)
        self.digit.drive(scores.argmax())


top = streamed(Digits(), last=True)
