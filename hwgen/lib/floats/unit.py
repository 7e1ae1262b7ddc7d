"""What the float units share: parameters, ports, rounding directions, exceptions and flags."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Any, ClassVar, NamedTuple

from hwgen.errors import DesignError, suggest
from hwgen.lang import FP32, Enum, Float, Input, Output, Rounding, Signal, UInt, concat, mux
from hwgen.lib.floats.operand import Operand


class Rounded(NamedTuple):
    """The result for finite operands. On overflow, its magnitude means nothing."""

    sign: Signal
    magnitude: Signal
    overflow: Any
    tiny: Any
    inexact: Signal
    up: Any = False
    """Whether 1 is still to be added to the magnitude. That may overflow too."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Unit:
    format: Float = FP32
    rounding: Rounding | None = Rounding.NEAREST_EVEN
    """None adds a port for it."""
    tininess: str = "after"
    """Whether underflow is judged "before" or "after" rounding."""

    operands: ClassVar[int] = 2

    a = Input(lambda p: p.format)
    b = Input(lambda p: p.format if p.operands > 1 else None)
    c = Input(lambda p: p.format if p.operands > 2 else None)
    rounding_port = Input(lambda p: Enum(Rounding) if p.rounding is None else None, name="rounding")
    y = Output(lambda p: p.format)
    flags = Output(UInt(5))

    def __post_init__(self) -> None:
        self.check_types()
        modes = list(Rounding)
        if isinstance(self.format, Float):
            modes.remove(Rounding.NEAREST_UP)
        if self.rounding not in (None, *modes):
            raise DesignError(
                f"{self.rounding!s} is not a rounding mode for {self.format}",
                hint=f"choose from {', '.join(map(str, modes))}, or None for a port",
            )
        if self.tininess not in ("after", "before"):
            raise DesignError(
                f"tininess is judged before or after rounding, not {self.tininess!r}",
                hint=suggest(self.tininess, ["after", "before"]),
            )

    def check_types(self) -> None:
        check_format(self, self.format)

    @property
    def precision(self) -> int:
        return self.format.frac + 1

    def rounds(self, mode: Rounding) -> Any:
        """Whether this is the mode: a Bit, or a bool where it is fixed."""
        return self.rounding_port == mode if self.rounding is None else self.rounding is mode

    def rounds_up(self, sign: Signal, *, odd: Any, half: Any, more: Any) -> Signal:
        """Whether a magnitude goes up, given its last bit, the next, and whether any more are 1."""
        by_mode = {
            Rounding.NEAREST_EVEN: half & (more | odd),
            Rounding.NEAREST_AWAY: half,
            Rounding.NEAREST_UP: half & (more | ~sign),
            Rounding.FLOOR: (half | more) & sign,
            Rounding.CEIL: (half | more) & ~sign,
        }
        return any_of(*(self.rounds(mode) & up for mode, up in by_mode.items()))

    def sign_of_sum(self, sign: Signal, *, is_zero: Signal, signs_differ: Signal) -> Signal:
        """What cancels exactly gives 0.0, or -0.0 when rounding down."""
        return mux(is_zero & signs_differ, self.rounds(Rounding.FLOOR), sign)

    def answer(
        self,
        finite: Rounded,
        operands: list[Operand],
        *,
        invalid: Any = False,
        infinite: Any = False,
        zero: Any = False,
        divide_by_zero: Any = False,
    ) -> None:
        """Drives the outputs: with the finite result, unless an operand or an exception decides."""
        format = self.format
        nan = any_of(invalid, *(x.nan for x in operands))
        ordinary = ~any_of(nan, infinite, zero)
        in_range = ordinary & ~finite.overflow
        overflow = ordinary & (finite.overflow | (finite.magnitude == format.max_bits) & finite.up)
        inexact = overflow | ordinary & finite.inexact
        underflow = ordinary & finite.tiny & finite.inexact
        held = (
            ordinary
            & finite.overflow
            & ~self.rounds_up(finite.sign, odd=True, half=True, more=True)
        )
        if not format.infinity:
            nan |= infinite | overflow & ~held
        extreme = mux(held, format.max_bits, mux(zero, 0, format.max_bits + 1))
        magnitude = mux(in_range, finite.magnitude, mux(nan, format.nan_bits, extreme))
        # Rounding comes last, as what follows the largest number is just what an overflow gives.
        magnitude += in_range & finite.up
        self.y.drive(concat(finite.sign & ~nan, magnitude[: format.width - 1]).view(format))
        invalid = any_of(invalid, *(x.signalling for x in operands))
        self.flags.drive(concat(invalid, divide_by_zero, overflow, underflow, inexact))


def any_of(*bits: Any) -> Signal:
    return reduce(or_, bits, UInt(1).const(0))


def check_format(design: object, format: object) -> None:
    if not isinstance(format, Float):
        raise DesignError(
            f"the format of {type(design).__name__} is a float type, not {format!r}",
            hint="such as FP32, BF16 or Float(6, 9)",
        )
