"""Rewrite rules. Each target applies those of `TARGET_RULES` that suit it to every design."""

from __future__ import annotations

from typing import Any

from hwgen.lang import Bit, Signal, externmodule, instance, mux, rule
from hwgen.lib.dsp import DSP48E1

_LEAST_BITS = 4
"""With an operand narrower than this, a product is cheaper in logic than in a block."""
_MOST_BITS = 128
"""The proof for a wider adder takes seconds."""


@rule(when=lambda c, a, b: b.type.width > 1 and max(a.type.width, b.type.width) <= _MOST_BITS)
def one_adder(c: Signal, a: Signal, b: Signal) -> tuple[Signal, Signal]:
    """Adds or subtracts with one carry chain, since a - b is a + ~b + 1.

    It takes operands of up to 128 bits. It leaves a counter that steps by one as it is, so that
    its adders need not wait for `c`.

    Args:
        c: The condition for subtracting.
        a: The first operand.
        b: The second operand.

    Example:
        >>> from hwgen.lib import one_adder
        >>> one_adder.targets
        ()
    """
    # A further low bit brings the carry in.
    return mux(c, a - b, a + b), ((a << 1 | 1) + ((b ^ -c) << 1 | c)) >> 1


@externmodule(
    "DSP48E1",
    parameters=lambda block: block.attributes(),
    tied=lambda block: block.controls() | {"CLK": Bit.const(0)},
)
class UnclockedDSP48E1(DSP48E1):
    """The multiply-add block of Xilinx's 7 series, with no register, so that it needs no clock."""

    latency: int = 0


def _signed_width(x: Any) -> int:
    """The bits that hold it as a signed number."""
    if isinstance(x, int):
        return max(x, ~x).bit_length() + 1
    return int(x.type.width + (not x.type.signed))


def _fills_a_dsp48(a: Any, d: Any, b: Any, c: Any) -> bool:
    """A constant with few ones is cheaper as shifts and adders."""
    total, factor = max(_signed_width(a), _signed_width(d)) + 1, _signed_width(b)
    is_cheap = isinstance(b, int) and (3 * b ^ b).bit_count() <= 2
    fits = _LEAST_BITS < total <= 25 and _LEAST_BITS < factor <= 18 and _signed_width(c) < 48
    return fits and not (is_cheap or isinstance(a, int) or isinstance(d, int))


@rule("fpga.xc7", when=_fills_a_dsp48)
def dsp48_preadder(
    a: Signal | int, d: Signal | int, b: Signal | int, c: Signal | int
) -> tuple[Any, Signal]:
    """Puts `(a + d) * b + c` in one `DSP48E1`, with no latency.

    Args:
        a: One operand of the first sum, which must fit 25 signed bits.
        d: The other.
        b: A factor of up to 18 signed bits.
        c: An addend of up to 47 signed bits.

    Example:
        >>> from hwgen.lib import dsp48_preadder
        >>> dsp48_preadder.targets
        ('fpga.xc7',)
    """
    return (a + d) * b + c, instance(UnclockedDSP48E1(preadd=True), A=a, D=d, B=b, C=c).P


@rule("fpga.xc7", when=_fills_a_dsp48)
def dsp48_preadder_registered(
    a: Signal | int, d: Signal | int, b: Signal | int, c: Signal | int
) -> tuple[Any, Signal]:
    """Puts `(a + d) * b + c` in one `DSP48E1` that registers its product and its sum.

    No target applies it unasked, since it adds two cycles of latency.

    Args:
        a: One operand of the first sum, which must fit 25 signed bits.
        d: The other.
        b: A factor of up to 18 signed bits.
        c: An addend of up to 47 signed bits.

    Example:
        >>> from hwgen import *
        >>> from hwgen.lib import dsp48_preadder_registered
        >>> @module
        ... class Tap:
        ...     a = Input(SInt(12))
        ...     d = Input(SInt(12))
        ...     y = Output()
        ...     @reference
        ...     def definition(self):
        ...         self.y.drive((self.a + self.d) * 45 + 7)
        >>> top = rewritten(Tap(), dsp48_preadder_registered)
        >>> Model(top, target="fpga.xc7", engine="python").latency
        2
    """
    return (a + d) * b + c, instance(DSP48E1(preadd=True), A=a, D=d, B=b, C=c).P


TARGET_RULES = dsp48_preadder, one_adder
