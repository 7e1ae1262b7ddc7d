"""Choosing how many lanes a segment's loop takes at a time."""

from __future__ import annotations

import math
from collections.abc import Sequence

from hwgen.engines.llvm.words import Word

_LATENCIES = {"mul": 3, "mul32": 3, "smul32": 3, "select": 2, "zext": 3, "sext": 3, "trunc": 4}
_ISSUED = 3.5
"""Instructions a cycle."""
_WINDOW = 100
"""How many instructions can wait for their operands, and so how far iterations overlap."""


def best_length(words: Sequence[Word], segment: Sequence[int], vector_bits: int) -> int:
    """More lanes fill registers and hide latency, until their values no longer fit and spill."""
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
        waiting = max(ready.values()) * min(instructions / _WINDOW, 1)
        # The small charge for length favours code that compiles sooner.
        return max(instructions / _ISSUED, waiting) / lanes * math.pow(lanes, 0.1)

    return min((8, 16, 32) if single else (4, 8, 16, 32), key=cycles)
