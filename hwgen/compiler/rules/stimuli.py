"""The inputs on which a rule is tested, where it is not proved."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hwgen import passes
from hwgen.foreign.prototypes import is_prebuilt
from hwgen.ir import Builder, Field, Function, Netlist, Port, ops, wrap
from hwgen.ir.rows import Rows
from hwgen.passes import comparisons

_BATCH = 1 << 20
_RUN = 4096
_DEPTH = 8
"""The most cycles in which the solver makes two values equal."""
_EFFORT = 0.25
_LITERAL = re.compile(r"\b(0[xX][\da-fA-F]+|[1-9]\d{1,19})[uUlL]*\b")

Batch = tuple[list[Rows], Rows]
"""Each input and the reset, of shape (cycles, lanes, bytes)."""
Script = list[list[int]]
"""For each cycle, the bits of each input and then the reset."""


def every_input(goal: Netlist) -> Iterator[Batch]:
    total = 1 << sum(port.width for port in goal.inputs)
    for start in range(0, total, _BATCH):
        count, inputs = np.arange(start, min(start + _BATCH, total), dtype=np.uint32), []
        for port in goal.inputs:
            values = (count & (1 << port.width) - 1).astype(f"<u{port.size}")
            inputs.append(values.view(np.uint8).reshape(-1, 1, port.size))
            count >>= port.width
        yield inputs, np.zeros((len(count), 1, 1), np.uint8)


def coincidences(goal: Netlist) -> list[Script]:
    """For each wide equality in the logic, inputs that make it hold, if any are found soon."""
    from hwgen.proof import reach

    b = Builder(goal.nodes)
    results = tuple(b.apply(ops.EQ, *pair, width=1) for pair in comparisons.equalities(goal))
    if not results:
        return []
    outputs = tuple(Port(f"equal{number}", (Field(1),)) for number in range(len(results)))
    asked = passes.prune(replace(goal, nodes=tuple(b.nodes), results=results, outputs=outputs))
    answers = reach(asked, _DEPTH if goal.needs_clock() else 1, _EFFORT)
    return [answer.rows for answer in answers if answer.rows]


def random_inputs(goal: Netlist, found: Sequence[Script]) -> Iterator[Batch]:
    """With state, many runs and then one long one. They also draw on the values in `found`."""
    rng, constants = np.random.default_rng(0), comparisons.constants(goal)
    for function in dict.fromkeys(node.attr for node in goal.nodes if node.op is ops.CALL):
        constants += [value + step for value in _literals(function) for step in (-1, 0, 1)]
    inputs = [
        _random(rng, port, [*constants, *(row[number] for rows in found for row in rows)])
        for number, port in enumerate(goal.inputs)
    ]
    if goal.needs_clock():
        shape = _RUN, _BATCH // _RUN
        # Half of the lanes are never reset, so that their state goes far.
        reset = (rng.random(shape) < 0.02) & (np.arange(shape[1]) % 2 == 1)
        yield [x.reshape(*shape, -1) for x in inputs], reset.astype(np.uint8)[..., None]
    yield [x[:, None] for x in inputs], np.zeros((_BATCH, 1, 1), np.uint8)


def _literals(function: Function) -> list[int]:
    """The integers that are written in a C model."""
    text = function.source or ""
    if function.file and not is_prebuilt(function):
        with suppress(OSError):  # compiling it reports that
            text = function.file.read_text(errors="replace")
    return [int(literal, 0) for literal in dict.fromkeys(_LITERAL.findall(text))]


def _random(rng: np.random.Generator, port: Port, special: Sequence[int]) -> NDArray[np.uint8]:
    """Even bits, few ones, few zeros, the ends of the ranges, and some special values."""

    def row(value: int) -> NDArray[np.uint8]:
        return np.frombuffer(wrap(value, port.width, False).to_bytes(port.size, "little"), np.uint8)

    def among(values: Sequence[int]) -> NDArray[np.uint8]:
        return np.array([row(value) for value in values])[rng.integers(0, len(values), _BATCH)]

    x, y, z = rng.integers(0, 256, (3, _BATCH, port.size), np.uint8)
    corners = [end + step for end in (0, 1 << port.width - 1) for step in (-2, -1, 0, 1, 2)]
    kinds = [x, x, x & y & z, x | y | z, among(corners)]
    kinds += [among([*special, *(-value for value in special)])] if special else []
    return np.asarray(np.choose(rng.integers(0, len(kinds), (_BATCH, 1)), kinds) & row(-1))
