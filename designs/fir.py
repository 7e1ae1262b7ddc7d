"""A streaming low-pass filter for 16-bit samples."""

import numpy as np
from numpy.typing import NDArray

from hwgen import Fixed, Input, Output, Rounding, instance, module, reference, streamed
from hwgen.lib import Fir

SAMPLE = Fixed(16, 15)


@module
class LowPass:
    """Keeps what is below `cutoff`, which is a fraction of the sample rate."""

    length: int = 31
    cutoff: float = 0.125

    x = Input(SAMPLE)
    y = Output(SAMPLE)

    def taps(self) -> NDArray[np.float64]:
        """A sinc under a Hamming window, with a gain of 1, rounded to the type of a sample."""
        time = np.arange(self.length) - (self.length - 1) / 2
        ideal = np.sinc(2 * self.cutoff * time) * np.hamming(self.length)
        return SAMPLE.quantize(ideal / ideal.sum())

    @reference
    def definition(self) -> None:
        # The target picks the filter's form. Each is exact, so the one rounding is here.
        exact = instance(Fir(taps=self.taps(), type=SAMPLE), x=self.x).y
        self.y.drive(exact.saturate(SAMPLE, rounding=Rounding.NEAREST_EVEN))


top = streamed(LowPass(), last=True)
