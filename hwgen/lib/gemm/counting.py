"""Counters that can be chained like nested loops."""

from __future__ import annotations

from typing import Any, NamedTuple

from hwgen.lang import Bit, Reg, Signal, UInt, mux, when


class Count(NamedTuple):
    value: Signal
    last: Signal
    """Whether the value is the greatest. It is a register, which keeps a chain of counters fast."""
    done: Signal
    """Whether it wraps to 0 in this cycle. The enclosing counter steps when it does."""


def count(name: str, length: int, step: Signal, restart: Any = 0) -> Count:
    """Counts steps from 0 to `length - 1`, and wraps. A step with `restart` goes to 0."""
    if length == 1:
        return Count(UInt(0).const(0), Bit.const(1), step)
    value = Reg(UInt((length - 1).bit_length())).named(name)
    last = Reg(Bit).named(f"{name}_is_last")
    with when(step):
        value.drive(mux(last | restart, 0, value + 1).wrap(value.type))
        last.drive(mux(restart, 0, value == length - 2))
    return Count(value, last, step & last)


def flag(name: str, raise_: Signal, lower: Signal) -> Signal:
    """A bit that is 1 from the cycle after `raise_` to that of `lower`."""
    state = Reg(Bit).named(name)
    state.drive(raise_ | state & ~lower)
    return state
