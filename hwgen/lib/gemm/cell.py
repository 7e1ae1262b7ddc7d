"""One cell of the systolic array, and the arithmetic of Gemm's implementations."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from hwgen.lang import (
    Bit,
    Float,
    Input,
    Output,
    Signal,
    Type,
    Wire,
    delay,
    instance,
    module,
    mux,
    reference,
)
from hwgen.lib.floats import FloatMul, exact
from hwgen.lib.floats.datapath import GUARD, Unrounded, normalise_once, place, rounded
from hwgen.lib.floats.operand import unpack
from hwgen.lib.rams import line


@module
class WideningMul(FloatMul):
    """y = a * b, in a format that holds every value of `source`, from a multiplier for `source`."""

    source: Float

    a = Input(lambda p: p.source)
    b = Input(lambda p: p.source)

    @reference
    def definition(self) -> None:
        x, y = (exact.value(unpack(factor), self.source) for factor in (self.a, self.b))
        self.finish(exact.rounded(self, exact.product(x, y)))

    def around(self, multiply: Callable[[Signal, Signal], Signal]) -> None:
        a, b = unpack(self.a), unpack(self.b)
        exponent = a.exponent + b.exponent + (1 - 2 * self.source.bias + self.format.bias)
        product = Unrounded(exponent, multiply(a.significand, b.significand))
        most = self.source.frac + 1
        if self.source.exp == self.format.exp:  # so the product of two subnormals is subnormal
            zeros = mux(a.significand[-1], b.significand, a.significand).leading_zeros()
        else:
            zeros, most = a.significand.leading_zeros() + b.significand.leading_zeros(), 2 * most
        product = place(product, self.precision + GUARD + 1, zeros, most)
        self.finish(rounded(self, a.sign ^ b.sign, normalise_once(product)))


def widened_product(a: Signal, b: Signal, accumulator: Type) -> Signal:
    """The product as Gemm defines it: floats are converted first."""
    return a.to(accumulator) * b.to(accumulator) if isinstance(accumulator, Float) else a * b


def multiply(a: Signal, b: Signal, accumulator: Type) -> Signal:
    """The same value. Where converting is exact, it comes after the multiplier."""
    if (
        isinstance(accumulator, Float)
        and isinstance(a.type, Float)
        and _is_wider(accumulator, a.type)
    ):
        return instance(WideningMul(source=a.type, format=accumulator), a=a, b=b).y
    return widened_product(a, b, accumulator)


def _is_wider(wide: Float, narrow: Float) -> bool:
    same_range = (wide.exp, wide.infinity) == (narrow.exp, narrow.infinity)
    return wide != narrow and wide.frac >= narrow.frac and (wide.exp > narrow.exp or same_range)


def accumulate(total: Signal, product: Signal) -> Signal:
    """The total's type holds any exact sum that a Gemm forms, so wrapping loses nothing."""
    return total + product if isinstance(total.type, Float) else (total + product).wrap(total.type)


@module(latency=0)
class GemmCell:
    """Adds a * b to each of its `sums` in turn, one a cycle. With `first`, the sum starts from 0.

    `total` is the new sum, after `multiply_cycles + add_cycles`. The registers follow the
    multiplier and the adder, and a clock rate moves them inside.
    """

    type: Any
    accumulator: Any
    sums: int
    multiply_cycles: int
    add_cycles: int

    a = Input(lambda p: p.type)
    b = Input(lambda p: p.type)
    first = Input(Bit)
    total = Output(lambda p: p.accumulator)

    @reference
    def multiply_add(self) -> None:
        product = delay(multiply(self.a, self.b, self.accumulator), self.multiply_cycles)
        so_far = Wire(self.accumulator)
        total = delay(accumulate(so_far, product), self.add_cycles - 1)
        self.total.drive(delay(total))
        if self.sums > self.add_cycles:
            total = line("sums", delay(total), self.sums - self.add_cycles - 1)
        # Clearing is free just before a register, which has a reset pin for it.
        clears = delay(self.first, self.multiply_cycles - 1)
        so_far.drive(delay(mux(clears, self.accumulator.const(0), total)))
