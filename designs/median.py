"""A sorting network, checked against a C++ model that calls std::sort."""

from collections.abc import Iterator

from hwgen import (
    Array,
    ExternalFunction,
    Input,
    Out,
    Output,
    SInt,
    UInt,
    implementation,
    maximum,
    minimum,
    module,
    reference,
    stage,
)

SAMPLE, SPREAD, N = SInt(16), UInt(16), 16
median = ExternalFunction(
    f"dsp::median<std::int16_t, {N}>",
    [Array(SAMPLE, N), Out(SPREAD)],
    SAMPLE,
    file="models/median.hpp",
)


def layers(n: int) -> Iterator[list[tuple[int, int]]]:
    """The pairs that each layer of a bitonic sorter puts in order, for a power of two."""
    for level in range(1, n.bit_length()):
        for mask in [(1 << level) - 1, *(1 << bit for bit in reversed(range(level - 1)))]:
            yield [(i, i ^ mask) for i in range(n) if i < i ^ mask]


@module
class Median:
    """The median of 16 samples, and the distance between their quartiles."""

    window = Input(Array(SAMPLE, N))
    y = Output(SAMPLE)
    spread = Output(SPREAD)

    @reference
    def golden(self) -> None:
        y, spread = median(self.window)
        self.y.drive(y)
        self.spread.drive(spread)

    @implementation()
    def bitonic(self) -> None:
        samples = list(self.window)
        for layer in layers(N):
            for low, high in layer:
                pair = samples[low], samples[high]
                samples[low], samples[high] = stage(minimum(*pair)), stage(maximum(*pair))
        self.y.drive(samples[N // 2])
        self.spread.drive((samples[3 * N // 4] - samples[N // 4]).wrap(SPREAD))
