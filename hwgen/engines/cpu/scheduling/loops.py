"""Choosing where to cut a run of words into loops, and how many lanes each takes at a time.

A processor overlaps the iterations of a short loop, which hides the wait for each result. But a
value that passes from one loop to another costs a store and a load. More lanes hide the wait too,
until their values no longer fit the registers.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from hwgen.engines.cpu.rewriting.byte_packing import TRANSPOSED
from hwgen.engines.llvm.circuit import Circuit
from hwgen.engines.llvm.words import Word

# In cycles.
_LATENCIES = {
    **dict.fromkeys(("mul", "mul32", "smul32", "zext", "sext"), 3),
    **dict.fromkeys(("ctpop", "parity", "bit_length", *TRANSPOSED), 8),
    **{"select": 2, "trunc": 4, "udiv": 20},
}
_INSTRUCTION = 0.25
_STORE, _LOAD = 0.2, 0.08
_PACKING = 0.6
"""The cycles to pack or unpack a single bit that enters or leaves a loop."""
_LOOP = 1.5
_SPILL = 0.6
"""The extra cost, in instructions, of a value that does not fit in the registers."""
_REGISTERS = {0: 1, 1: 2, 8: 1, 16: 1, 32: 2, 64: 4}
"""How many vector registers a word of each width takes, in a loop of the usual length."""
_WINDOW = 80
"""How many instructions can be waiting for operands. It limits how far iterations overlap."""
_STEP = 8
"""Only one place to cut is tried in each run of this many words."""
_FEW_WORDS, _MOST_WORDS = 40, 96
"""A run of few words is never cut: it mostly waits for memory, which one loop hides best."""


def _cycles(busy: float, depth: int) -> float:
    """Estimates an iteration's cycles, from those of its work and of its longest chain."""
    waiting = depth / (1 + _WINDOW * _INSTRUCTION / busy)
    return math.cbrt(busy**3 + waiting**3)


class _Step(NamedTuple):
    """What a word adds to a loop, in cycles."""

    word: int
    args: list[tuple[int, float]]
    """Each argument, with the cost of loading it."""
    latency: int
    work: float
    store: float
    """The cost of storing it, which is saved if the loop includes its last user, at `end`."""
    end: int


def cut(circuit: Circuit, run: Sequence[int]) -> list[list[int]]:
    """Cuts the run into the loops that take the least time in total."""
    if len(run) <= _FEW_WORDS:
        return [list(run)]
    steps = list(_steps(circuit, run))
    changes = [0.0] * (len(run) + 2)
    for k, step in enumerate(steps):
        changes[k + 1] += step.store
        changes[step.end + 1] -= step.store
    alive = list(accumulate(changes))
    starts = range(_STEP // 2, len(run) - _STEP, _STEP)
    places = [0, *(min(range(k, k + _STEP), key=alive.__getitem__) for k in starts), len(run)]
    best = dict.fromkeys(places, (math.inf, 0)) | {0: (0.0, 0)}
    longest = len(run) if len(run) <= 2 * _MOST_WORDS else _MOST_WORDS
    for start in places[:-1]:
        for stop, (busy, depth) in enumerate(_growing(steps, start, longest), start + 1):
            if stop in best:
                best[stop] = min(best[stop], (best[start][0] + _cycles(busy, depth), start))
    loops, stop = [], len(run)
    while stop:
        start = best[stop][1]
        loops.append(list(run[start:stop]))
        stop = start
    return loops[::-1]


def _steps(circuit: Circuit, run: Sequence[int]) -> Iterator[_Step]:
    def passing(bits: int, price: float) -> float:
        return _REGISTERS[bits] * (_PACKING if bits == 1 else price)

    words, positions = circuit.words, {index: k for k, index in enumerate(run)}
    for k, index in enumerate(run):
        op, bits, args, _ = words[index]
        loads = [(arg, passing(words[arg].bits, _LOAD)) for arg in args if words[arg].op != "const"]
        end = max([positions.get(user, len(run)) for user in circuit.users[index]], default=k)
        work, store = _INSTRUCTION * _REGISTERS[bits], passing(bits, _STORE) if bits else 0
        yield _Step(index, loads, _LATENCIES.get(op, 1), work, store, end)


def _growing(steps: Sequence[_Step], start: int, longest: int) -> Iterator[tuple[float, int]]:
    """For a loop of one word, then two and so on: the cycles of its work, and its depth."""
    ready: dict[int, int] = {}
    saved: dict[int, float] = {}
    busy, depth = _LOOP, 0
    for k, (index, args, latency, work, store, end) in enumerate(steps[start : start + longest]):
        begins = 0
        for arg, load in args:
            if arg not in ready:
                ready[arg] = 0
                busy += load
            elif ready[arg] > begins:
                begins = ready[arg]
        ready[index] = begins + latency
        depth = max(depth, begins + latency)
        saved[end] = saved.get(end, 0) + store
        busy += work + store - saved.get(start + k, 0)
        yield busy, depth


def best_length(words: Sequence[Word], segment: Sequence[int], vector_bits: int) -> int:
    """How many lanes a loop should take at a time."""
    registers = 15 if vector_bits == 256 else 31
    last_use = {arg: index for index in segment for arg in words[index].args}
    sizes: dict[int, int] = {}
    widest: dict[int, int] = {}
    ready: dict[int, int] = {}
    for index in segment:
        op, bits, args, _ = words[index]
        for arg in args:
            if words[arg].op != "const":
                sizes.setdefault(arg, max(words[arg].bits, 8))
        # A one-bit mask is as wide as the values that it was computed from.
        widest[index] = max([bits, 8, *[sizes.get(arg, 0) for arg in args]])
        sizes[index] = bits if bits > 1 else widest[index]
        ready[index] = max([ready.get(arg, 0) for arg in args], default=0) + _LATENCIES.get(op, 1)
    single = [index for index in sizes if words[index].bits == 1]
    crossing = sum(index not in ready or index not in last_use for index in single)

    def cycles(lanes: int) -> float:
        count = {size: max(size * lanes // vector_bits, 1) for size in (8, 16, 32, 64)}
        alive: dict[int, int] = {}
        instructions, pressure = 3.0 + 2 * crossing, 0
        for index in segment:
            for value in (index, *words[index].args):
                if value in sizes and value not in alive:
                    alive[value] = count[sizes[value]]
                    pressure += alive[value]
                if last_use.get(value, index) == index:
                    pressure -= alive.pop(value, 0)
            spilled = max(1 - registers / (pressure + count[sizes[index]]), 0)
            instructions += count[widest[index]] * (1 + _SPILL * spilled)
        # The exponent is just under 1 to favour fewer lanes, which compile faster.
        return _cycles(instructions * _INSTRUCTION, max(ready.values())) / math.pow(lanes, 0.9)

    fewest = 16 if any(words[index].op in TRANSPOSED for index in segment) else 8 if single else 4
    return min((lanes for lanes in (4, 8, 16, 32) if lanes >= fewest), key=cycles)
