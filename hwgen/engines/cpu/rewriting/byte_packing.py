"""Taking 32-bit words apart into bytes, and putting them together, four at a time.

One transposition does the work of many shifts and changes of size. It has two kinds of word:

| op    | args       | attr     | meaning                          |
|-------|------------|----------|----------------------------------|
| byte  | 32 bits    | position | One of its bytes                 |
| bytes | four bytes |          | All four in a word, lowest first |
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from hwgen.engines.llvm.circuit import Circuit, rebuild
from hwgen.engines.llvm.words import Word, Words

TRANSPOSED = ("byte", "bytes")
_FEWEST = 3


def transpose_bytes(circuit: Circuit) -> Circuit:
    words = circuit.words
    taken = {i: found for i, word in enumerate(words) if (found := _taken(words, word))}
    counts = Counter((source, position // 4) for source, position in taken.values())
    taken = {
        i: (source, k) for i, (source, k) in taken.items() if counts[source, k // 4] >= _FEWEST
    }
    joined = {index: parts for index, parts in _joined(words).items() if len(parts) >= _FEWEST}
    if not taken and not joined:
        return circuit
    b = Words()
    made: list[int] = []

    def rule(index: int, word: Word) -> int | None:
        if index in taken:
            source, position = taken[index]
            return split(b, b.half(made[source], position // 4 * 32))[position % 4]
        if word.op in ("zext", "sext") and word.bits == 32 and words[index].args[0] in taken:
            source, position = taken[words[index].args[0]]
            field = b.shift("lshr", b.half(made[source], position // 4 * 32), position % 4 * 8)
            return b.extend(field, 8, word.op == "sext")
        if index in joined:
            parts = {position: made[byte] for position, byte in joined[index].items()}
            return join(b, [parts.get(k, b.const(0, 8)) for k in range(word.bits // 8)])
        return None

    return rebuild(circuit, b, rule, new=made)


def split(b: Words, word: int) -> list[int]:
    """Splits 32 bits into bytes. All four are made at once, so that they land in one loop."""
    return [b.make("byte", 8, (word,), position) for position in range(4)]


def join(b: Words, parts: Sequence[int]) -> int:
    """A word of four or eight bytes."""
    bits = 8 * len(parts)
    word = b.const(0, bits)
    for k in range(0, len(parts), 4):
        if set(four := tuple(parts[k : k + 4])) != {b.const(0, 8)}:
            half = b.resize(b.make("bytes", 32, four), bits)
            word = b.binary("or", word, b.shift("shl", half, 8 * k))
    return word


def _bytes_shifted(words: Sequence[Word], shift: Word) -> int:
    """How many bytes a shift moves its value, or 0 unless that is a constant whole number."""
    op, _, _, amount = words[shift.args[1]]
    return int(amount) // 8 if op == "const" and amount % 8 == 0 else 0


def _taken(words: Sequence[Word], word: Word) -> tuple[int, int] | None:
    """The wider word of which this is a byte, and its position there."""
    if word.op != "trunc" or word.bits != 8 or (source := words[word.args[0]]).bits < 32:
        return None
    position = _bytes_shifted(words, source) if source.op == "lshr" else 0
    return (source if position else word).args[0], position


def _joined(words: Sequence[Word]) -> dict[int, dict[int, int]]:
    """Finds the wide words that are made only of bytes, and gives each one's bytes by position."""
    joined: dict[int, dict[int, int]] = {}
    for index, word in enumerate(words):
        if word.bits < 32:
            continue
        parts = [joined.get(arg, {}) for arg in word.args]
        if word.op == "zext" and words[word.args[0]].bits == 8:
            joined[index] = {0: word.args[0]}
        elif word.op == "shl" and parts[0] and (by := _bytes_shifted(words, word)):
            joined[index] = {
                k + by: part for k, part in parts[0].items() if 8 * (k + by) < word.bits
            }
        elif word.op == "or" and all(parts) and parts[0].keys().isdisjoint(parts[1]):
            joined[index] = parts[0] | parts[1]
    return joined
