"""Why a function that compiles for a GPU may fail there, or give other bits than on the host."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

from hwgen.foreign import names
from hwgen.foreign.ptx import Definition

MOST_STACK = 4096
"""In bytes. The driver reserves this for each of some 250,000 threads, which makes 1 GiB."""

_EXACT = re.compile(
    r"(__)?(sqrt|fma|f?abs|copysign|floor|ceil|trunc|l?l?round|l?l?rint|nearbyint|fmod|remainder"
    r"|fdim|ldexp|scalbl?n|frexp|logb|modf|nextafter|isnan|isinf|isfinite|finite|signbit"
    r"|int_as_float)f?"
)
"""The maths functions whose every result is fixed by IEEE 754. `fmin` and `fmax` are not among
them, because they may give either of +0 and -0."""
_HARMLESS_FLAG = re.compile(
    r"(?!-)|-([DUIWwg]|iquote|isystem|include|std=|pedantic|O[0-3sg]?$|march=|mtune=)"
    r"|-f(wrapv|PIC|no-strict-aliasing|fp-contract=off|unroll-loops)$"
)
"""Flags that NVRTC is given too or that change no result, and the values that follow flags."""


def from_flags(flags: Sequence[str]) -> Iterator[str]:
    for flag in flags:
        if not _HARMLESS_FLAG.match(flag):
            yield f"the flag {flag} may not mean the same to NVRTC"


def from_code(functions: Mapping[str, Definition], entry: str) -> Iterator[str]:
    """Only the functions that `entry` can reach count."""
    calls: dict[str, frozenset[str]] = {}
    pending = [entry]
    while pending:
        if (symbol := pending.pop()) in calls:
            continue
        calls[symbol] = frozenset()
        if symbol not in functions:
            if symbol == "malloc":
                yield "it allocates memory, and all of a GPU's threads share a heap of 8 MiB"
            elif symbol not in ("free", "vprintf", "__assertfail"):
                yield f"it calls {names.demangle(symbol)}, whose code hwgen cannot find"
            continue
        function, name = functions[symbol], names.parse(symbol).base
        if name in ("hwgen_widen", "hwgen_narrow"):
            yield "it computes with 16-bit floats, where a compiler chooses which steps to round"
        elif not function.built_in:
            calls[symbol] = function.callees
            pending += sorted(function.callees)
        elif function.has_floats and not _EXACT.fullmatch(name):
            yield f"it calls {name}, whose result may differ from the host's"
        if function.calls_pointers:
            yield "it calls through a pointer, so the stack that it needs is unknown"
    stack: dict[str, int] = {}
    try:
        for symbol in TopologicalSorter(calls).static_order():
            frame = functions[symbol].frame if symbol in functions else 0
            stack[symbol] = frame + max((stack[callee] for callee in calls[symbol]), default=0)
    except CycleError:
        yield "it is recursive, and a GPU's thread has a stack of 1 KiB"
    else:
        if stack[entry] > MOST_STACK:
            yield f"its local variables take {stack[entry]:,} bytes, which is over {MOST_STACK:,}"
