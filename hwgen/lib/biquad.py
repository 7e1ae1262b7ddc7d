"""A second-order recursive filter."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from hwgen.errors import DesignError
from hwgen.lang import (
    Fixed,
    Input,
    Output,
    Rounding,
    Signal,
    Wire,
    delay,
    implementation,
    module,
    reference,
)
from hwgen.lib.coefficients import Exact, coefficients, is_sequence


@module
class Biquad:
    """A second-order recursive filter.

    a[0] y[t] = b[0] x[t] + b[1] x[t - 1] + b[2] x[t - 2] - a[1] y[t - 1] - a[2] y[t - 2].
    The sum is exact. Each y is rounded once and saturated, and that is the value that is fed back.
    Samples from before the end of a reset count as 0.

    Args:
        b: Three coefficients for x. They may have fraction bits.
        a: Three coefficients for y. The first is a power of two, such as 1.
        type: A `UInt`, `SInt` or `Fixed` type for x and y.
        rounding: How y is rounded.

    Example:
        >>> from hwgen import *
        >>> from hwgen.lib import Biquad
        >>> design = Biquad(b=[1, 0, 0], a=[1, -0.5, 0], type=SInt(8))
        >>> Model(design, engine="python")(x=[64, 0, 0]).y.tolist()
        [64, 32, 16]
    """

    b: Any
    a: Any
    type: Exact
    rounding: Rounding = Rounding.NEAREST_UP

    x = Input(lambda p: p.type)
    y = Output(lambda p: p.type)

    def __post_init__(self) -> None:
        for name, given in ("b", self.b), ("a", self.a):
            if not is_sequence(given) or len(given) != 3:
                raise DesignError(
                    f"Biquad's {name} is a list of three coefficients, not {given!r}",
                    hint="pad a first-order filter with 0; for a higher order, chain several",
                )
        if not isinstance(self.rounding, Rounding):
            raise DesignError(f"Biquad's rounding is a Rounding, not {self.rounding!r}")
        if (scale := self._weights[1][0]) < 0 or scale.bit_count() != 1:
            raise DesignError(
                f"Biquad's a[0] must be a power of two, not {self.a[0]}",
                hint="divide b and a by it, and then round them",
            )

    @cached_property
    def _weights(self) -> tuple[tuple[int, ...], ...]:
        """b and a, scaled to integers."""
        type = self._fixed if isinstance(self.type, Exact) else self.type
        return coefficients([self.b, self.a], type, "Biquad").rows

    @property
    def _fixed(self) -> Fixed:
        return Fixed(self.type.width, self.type.frac, self.type.signed)

    @reference
    def direct(self) -> None:
        (b0, b1, b2), (_, a1, a2) = self._weights
        x, y = self.x.view(self._fixed), Wire(self._fixed)
        total = b0 * x + b1 * delay(x) + b2 * delay(x, 2) - a1 * delay(y) - a2 * delay(y, 2)
        self._answer(y, total, self.rounding)

    @implementation("asic")
    def short_loop(self) -> None:
        """All that does not depend on the last y is summed a cycle ahead.

        On an FPGA, the reference is smaller and faster where its multipliers are shared.
        """
        (b0, b1, b2), (a0, a1, a2) = self._weights
        x, y = self.x.view(self._fixed), Wire(self._fixed)
        forward, rounding = b0 * x + delay(b1 * x + delay(b2 * x)), self.rounding
        if rounding is Rounding.NEAREST_UP:
            half = Fixed(1, self.type.frac + 1, signed=False).const(2.0 ** -(self.type.frac + 1))
            forward, rounding = forward + a0 * half, Rounding.FLOOR
        self._answer(y, forward - delay(a2 * delay(y)) - a1 * delay(y), rounding)

    def _answer(self, y: Signal, total: Signal, rounding: Rounding) -> None:
        places = self._weights[1][0].bit_length() - 1
        y.drive((total >> places).saturate(y.type, rounding=rounding))
        self.y.drive(y.view(self.type))
