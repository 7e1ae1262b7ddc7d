"""The meaning of the processor's binary32 and binary64 operations, on bit patterns."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

_FORMATS: dict[int, tuple[Any, Any]] = {32: (np.uint32, np.float32), 64: (np.uint64, np.float64)}


def quiet_nan(width: int) -> int:
    """The one NaN that an operation returns."""
    return 0x7FC0_0000 if width == 32 else 0x7FF8_0000_0000_0000


def _on_bits(function: Callable[..., Any]) -> Callable[..., int]:
    def evaluate(width: int, *patterns: int) -> int:
        bits, real = _FORMATS[width]
        with np.errstate(all="ignore"):
            result = real(function(*np.array(patterns, bits).view(real)))
        return quiet_nan(width) if np.isnan(result) else int(result.view(bits))

    return evaluate


def _fused(a: Any, b: Any, c: Any) -> Any:
    if not (np.isfinite(a) and np.isfinite(b)) or a == 0 or b == 0:
        return a * b + c
    if not np.isfinite(c):
        return c
    exact = Fraction(float(a)) * Fraction(float(b)) + Fraction(float(c))
    if exact == 0:
        return 0.0
    info = np.finfo(a.dtype)
    # The denominator is a power of two, so this is the exponent of the leading bit.
    exponent = exact.numerator.bit_length() - exact.denominator.bit_length()
    unit = max(exponent, info.minexp) - info.nmant
    magnitude = np.ldexp(a.dtype.type(round(abs(exact) / Fraction(2) ** unit)), unit)
    return -magnitude if exact < 0 else magnitude


add = _on_bits(np.add)
multiply = _on_bits(np.multiply)
divide = _on_bits(np.divide)
square_root = _on_bits(np.sqrt)
fused_multiply_add = _on_bits(_fused)
