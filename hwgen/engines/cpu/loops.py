"""Choosing where to cut a run of words into loops, and how many lanes each takes at a time.

A processor overlaps the iterations of a short loop, which hides the wait for each result. But a
value that passes from one loop to another costs a store and a load. More lanes hide the wait too,
until their values no longer fit the registers.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate

from hwgen.engines.llvm.circuit import Circuit
from hwgen.engines.llvm.words import Word

# In cycles.
_LATENCIES = {"mul": 3, "mul32": 3, "smul32": 3, "select": 2, "zext": 3, "sext": 3, "trunc": 4}
_INSTRUCTION = 0.25
_STORE, _LOAD = 0.2, 0.08
_PACKING = 0.6
"""For a single bit that enters or leaves a loop."""
_LOOP = 1.5
_WINDOW = 70
"""How many instructions can wait for their operands, and so how far iterations overlap."""
_STEP = 8
"""A cut is tried at one place in each run of this many words."""
_FEW_WORDS, _MOST_WORDS = 40, 160
"""A few words wait mostly for memory, and one loop hides that best."""


def _cycles(busy: float, depth: int) -> float:
    """Of an iteration that keeps the units busy that long, and whose longest chain has `depth`."""
    waiting = depth / (1 + _WINDOW * _INSTRUCTION / busy)
    return math.cbrt(busy**3 + waiting**3)


def cut(circuit: Circuit, run: Sequence[int]) -> list[list[int]]:
    """The run's words, in the loops that are quickest together."""
    if len(run) <= _FEW_WORDS:
        return [list(run)]
    words, positions = circuit.words, {index: k for k, index in enumerate(run)}
    ends = [
        max([positions.get(user, len(run)) for user in circuit.users[index]], default=k)
        for k, index in enumerate(run)
    ]
    changes = [0.0] * (len(run) + 2)
    for k, index in enumerate(run):
        changes[k + 1] += _passing(words[index], _STORE)
        changes[ends[k] + 1] -= _passing(words[index], _STORE)
    alive = list(accumulate(changes))
    starts = range(_STEP // 2, len(run) - _STEP, _STEP)
    places = [0, *(min(range(k, k + _STEP), key=alive.__getitem__) for k in starts), len(run)]
    best = dict.fromkeys(places, (math.inf, 0)) | {0: (0.0, 0)}
    for start in places[:-1]:
        for stop, busy, depth in _growing(words, run, ends, start):
            if stop in best:
                best[stop] = min(best[stop], (best[start][0] + _cycles(busy, depth), start))
    loops, stop = [], len(run)
    while stop:
        start = best[stop][1]
        loops.append(list(run[start:stop]))
        stop = start
    return loops[::-1]


def _registers(bits: int) -> float:
    """What a word fills, in a loop of the usual length. A mask has no size of its own."""
    return 2 if bits == 1 else max(bits / 16, 1)


def _passing(word: Word, price: float) -> float:
    return _registers(word.bits) * (_PACKING if word.bits == 1 else price) if word.bits else 0


def _growing(
    words: Sequence[Word], run: Sequence[int], ends: Sequence[int], start: int
) -> Iterator[tuple[int, float, int]]:
    """For each place where a loop could stop: that, the cycles of its work, and its depth."""
    ready: dict[int, int] = {}
    saved: dict[int, float] = {}
    """By position: the stores that a loop needs only if it stops before there."""
    busy, depth = _LOOP, 0
    for k in range(start, min(start + _MOST_WORDS, len(run))):
        word, begins = words[run[k]], 0
        for arg in word.args:
            if arg not in ready:
                ready[arg] = 0
                busy += _passing(words[arg], _LOAD) * (words[arg].op != "const")
            begins = max(begins, ready[arg])
        ready[run[k]] = begins = begins + _LATENCIES.get(word.op, 1)
        depth, store = max(depth, begins), _passing(word, _STORE)
        saved[ends[k]] = saved.get(ends[k], 0) + store
        busy += _INSTRUCTION * _registers(word.bits) + store - saved.get(k, 0)
        yield k + 1, busy, depth


def best_length(words: Sequence[Word], segment: Sequence[int], vector_bits: int) -> int:
    """How many lanes a loop should take at a time."""
    if any(words[index].op in ("byte", "bytes") for index in segment):
        return 32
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
        # A mask has the size of what it was made from.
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
            instructions += count[widest[index]] * (1 + spilled)
        # The small charge for length favours code that compiles sooner.
        return _cycles(instructions * _INSTRUCTION, max(ready.values())) / math.pow(lanes, 0.9)

    return min((8, 16, 32) if single else (4, 8, 16, 32), key=cycles)
