"""Moving the fields of array and struct ports between rows and vectors, 16 bytes at a time.

`widen` gives a circuit two more kinds of word, for ports whose rows hold several fields:

| op        | args  | attr                 | meaning                                     |
|-----------|-------|----------------------|---------------------------------------------|
| read_row  |       | port, offset, number | One of the equal units in 16 bytes of a row |
| write_row | units | port, offset         | Stores 16 bytes of a row                    |
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from hwgen.engines.llvm.circuit import Circuit, rebuild
from hwgen.engines.llvm.code import Code
from hwgen.engines.llvm.values import Limbs
from hwgen.engines.llvm.words import Word

BLOCK = 16
"""The bytes within which every vector unit shuffles cheaply."""


def widen(circuit: Circuit, row_sizes: Sequence[int]) -> Circuit:
    """Reads and writes neighbouring fields together."""
    words = circuit.words
    reads = [w for w in words if w.op == "input" and 8 * row_sizes[w.attr[0]] != w.bits]
    writes: dict[int, list[int]] = {}
    for index, word in enumerate(words):
        if word.op == "output":
            writes.setdefault(word.attr[0], []).append(index)
    if not reads and all(len(indices) == 1 for indices in writes.values()):
        return circuit
    wide = {(w.attr[0], w.attr[1] // BLOCK) for w in reads if w.bits == 64}
    runs = {run[-1]: run for indices in writes.values() for run in _runs(words, indices)}
    values: dict[int, int] = {}
    b = Limbs()

    def rule(index: int, word: Word) -> int | None:
        if word.op == "input":
            port, offset = word.attr
            return _read(b, word, row_sizes[port], 8 if (port, offset // BLOCK) in wide else 4)
        if word.op != "output":
            return None
        values[index] = word.args[0]
        if index in runs:
            _write(b, [values[i] for i in runs[index]], words[runs[index][0]].attr)
        return word.args[0]

    return rebuild(circuit, b, rule)


def _read(b: Limbs, word: Word, row_size: int, unit: int) -> int | None:
    port, offset = word.attr
    size = BLOCK
    while offset // size * size + size > row_size:
        size //= 2
    start, unit = offset // size * size, unit if size == BLOCK else size
    number, within = divmod(offset - start, unit)
    if within + word.bits // 8 > unit:
        return None
    if size == BLOCK:
        whole = b.make("read_row", 8 * unit, (), (port, start, number))
    else:
        whole = b.make("input", 8 * unit, (), (port, start))
    return b.resize(b.shift("lshr", whole, 8 * within), word.bits)


def _unit(sizes: Sequence[int]) -> int:
    """The bytes of the words in which a run of fields is stored."""
    return sum(sizes) if sum(sizes) < BLOCK else max(4, *sizes)


def _runs(words: Sequence[Word], outputs: Sequence[int]) -> list[Sequence[int]]:
    """A port's outputs, in runs that fill 16, 8, 4, 2 or 1 bytes with no field across a unit."""
    sizes = [words[words[index].args[0]].bits // 8 for index in outputs]
    cuts = [0]
    while cuts[-1] < len(sizes):
        start, ends = cuts[-1], [0]
        for stop, size in enumerate(sizes[start : start + BLOCK], start + 1):
            total = ends[-1] + size
            ends.append(total)
            if total <= BLOCK and total.bit_count() == 1:
                unit = _unit(sizes[start:stop])
                if set(range(0, total, unit)) <= set(ends):
                    best = stop
        cuts.append(best)
    return [outputs[start:stop] for start, stop in pairwise(cuts)]


def _write(b: Limbs, fields: Sequence[int], place: tuple[int, int]) -> None:
    bits = 8 * _unit([b.bits(field) // 8 for field in fields])
    pieces, position = [], 0
    for field in fields:
        pieces.append((b.resize(field, bits), position, b.bits(field)))
        position += b.bits(field)
    units = tuple(b.pack(pieces, bits, position // bits))
    b.make("write_row" if len(units) > 1 else "output", 0, units, place)


def shuffle(f: Code, kind: str, a: str, b: str, picks: Sequence[int]) -> str:
    listed = ", ".join(f"i32 {pick}" for pick in picks)
    return f.let(f"shufflevector {kind} {a}, {kind} {b}, <{len(picks)} x i32> <{listed}>")


def join(f: Code, parts: Sequence[str], lanes: int, bits: int) -> str:
    """One vector from a power of two of equal parts."""
    while len(parts) > 1:
        length = lanes // len(parts)
        kind, pairs = f"<{length} x i{bits}>", zip(parts[::2], parts[1::2])
        parts = [shuffle(f, kind, *pair, range(2 * length)) for pair in pairs]
    return parts[0]


def transpose(f: Code, vectors: Sequence[str], lanes: int, bits: int) -> list[str]:
    """Transposes the square that each block of two or four vectors makes."""
    kind, side = f"<{lanes} x i{bits}>", len(vectors)

    def interleave(a: str, b: str, run: int) -> list[str]:
        return [
            shuffle(f, kind, a, b, [
                source + block + half + start + k
                for block in range(0, lanes, side)
                for start in range(0, side // 2, run)
                for source in (0, lanes)
                for k in range(run)
            ])
            for half in (0, side // 2)
        ]  # fmt: skip

    if side == 2:
        return interleave(vectors[0], vectors[1], 1)
    pairs = zip(interleave(vectors[0], vectors[1], 1), interleave(vectors[2], vectors[3], 1))
    return [vector for a, b in pairs for vector in interleave(a, b, 2)]


def read_rows(f: Code, first: str, row_size: int, lanes: int, bits: int) -> list[str]:
    """A vector of lanes for each unit of a block, which in lane 0 is at `first`."""
    side = 8 * BLOCK // bits
    vectors = []
    for start in range(side):
        rows = range(start, lanes, side)
        parts = [f.load(f.at(first, row * row_size), f"<{side} x i{bits}>") for row in rows]
        vectors.append(join(f, parts, lanes, bits))
    return transpose(f, vectors, lanes, bits)


def write_rows(
    f: Code, units: Sequence[str], first: str, row_size: int, lanes: int, bits: int
) -> None:
    """The inverse of `read_rows`."""
    side, vectors = len(units), transpose(f, units, lanes, bits)
    for row in range(lanes):
        start = row // side * side
        picks = range(start, start + side)
        block = shuffle(f, f"<{lanes} x i{bits}>", vectors[row % side], "poison", picks)
        f.store(block, f.at(first, row * row_size), f"<{side} x i{bits}>")


def read_field(f: Code, first: str, row_size: int, lanes: int, bits: int) -> str:
    """A field that has no neighbours to be read with."""
    vector = "poison"
    for row in range(lanes):
        value = f.load(f.at(first, row * row_size), f"i{bits}")
        vector = f.let(f"insertelement <{lanes} x i{bits}> {vector}, i{bits} {value}, i32 {row}")
    return vector


def write_field(f: Code, vector: str, first: str, row_size: int, lanes: int, bits: int) -> None:
    for row in range(lanes):
        value = f.let(f"extractelement <{lanes} x i{bits}> {vector}, i32 {row}")
        f.store(value, f.at(first, row * row_size), f"i{bits}")


def splat(f: Code, value: str, bits: int, lanes: int) -> str:
    """A vector with the value in every lane."""
    kind = f"<{lanes} x i{bits}>"
    one = f.let(f"insertelement {kind} poison, i{bits} {value}, i32 0")
    return shuffle(f, kind, one, "poison", [0] * lanes)
