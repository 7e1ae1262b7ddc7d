"""Printing the shuffles that move values between rows, bytes and vectors of lanes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from hwgen.engines.cpu.rewriting.ports import BLOCK
from hwgen.engines.llvm.code import Code
from hwgen.engines.llvm.words import Word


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


def blocks(f: Code, units: Sequence[str], lanes: int, bits: int) -> Iterator[str]:
    """Each lane's block: the inverse of `read_rows`."""
    side, vectors = len(units), transpose(f, units, lanes, bits)
    for row in range(lanes):
        start = row // side * side
        picks = range(start, start + side)
        yield shuffle(f, f"<{lanes} x i{bits}>", vectors[row % side], "poison", picks)


def _regroup(f: Code, vector: str, lanes: int) -> str:
    """Transposes the bytes of each four 32-bit lanes."""
    kind, picks = (
        f"<{4 * lanes} x i8>",
        [k & -16 | k >> 2 & 3 | (k & 3) << 2 for k in range(4 * lanes)],
    )
    moved = shuffle(f, kind, f.let(f"bitcast <{lanes} x i32> {vector} to {kind}"), "poison", picks)
    return f.let(f"bitcast {kind} {moved} to <{lanes} x i32>")


def split_bytes(f: Code, vector: str, lanes: int) -> list[str]:
    """A vector of each byte of 32-bit lanes, of which there are 16 or more."""
    quarter = lanes // 4
    rows = ([k for k in range(lanes) if k // 4 % 4 == n] for n in range(4))
    parts = [
        _regroup(f, shuffle(f, f"<{lanes} x i32>", vector, "poison", r), quarter) for r in rows
    ]
    return [
        f.let(f"bitcast <{quarter} x i32> {v} to <{lanes} x i8>")
        for v in transpose(f, parts, quarter, 32)
    ]


def join_bytes(f: Code, vectors: Sequence[str], lanes: int) -> str:
    """The inverse of `split_bytes`."""
    picks = [byte * lanes + lane for lane in range(lanes) for byte in range(4)]
    kind = f"<{4 * lanes} x i8>"
    mixed = shuffle(f, kind, join(f, vectors, 4 * lanes, 8), "poison", picks)
    return f.let(f"bitcast {kind} {mixed} to <{lanes} x i32>")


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


def print_shuffle(f: Code, word: Word, index: str, lanes: int) -> str:
    """A `shuffle` word. Its items fill a register of 256 bits, or two of 512."""
    bits = word.bits
    paired = bits * len(word.attr) > 256
    count = (512 if paired else 256) // bits
    given, register = f"<{lanes} x i{bits}>", f"<{count} x i{bits}>"
    items = [f"i{bits} {item}" for item in word.attr * max(count // len(word.attr), 1)]
    first, *second = (f"<{', '.join(items[k : k + count])}>" for k in range(0, len(items), count))
    if paired:
        name = f"avx512.vpermi2var.{'hi' if bits == 16 else 'd'}.512"
    else:
        name = "avx2.pshuf.b" if bits == 8 else "avx2.permd"
    parts = []
    for start in range(0, lanes, count):
        picks = shuffle(f, given, index, "poison", [(start + k) % lanes for k in range(count)])
        arguments = ", ".join(f"{register} {each}" for each in (first, picks, *second))
        parts.append(f.let(f"call {register} @llvm.x86.{name}({arguments})"))
    if lanes < count:
        return shuffle(f, register, parts[0], "poison", range(lanes))
    return join(f, parts, lanes, bits)
