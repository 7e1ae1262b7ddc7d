"""Building words from operations on values, as each lowering does for its own steps."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from hwgen.engines.llvm.circuit import Callee, Table
from hwgen.engines.llvm.values import (
    Computed,
    Limbs,
    Value,
    constant,
    limb_count,
)
from hwgen.engines.llvm.words import ones, word_bits
from hwgen.ir import Op, ops, span, wrap


class Arithmetic(Limbs):
    """Applies netlist operations to values."""

    def __init__(self, lowerings: Mapping[Op, Callable[..., Computed]]) -> None:
        super().__init__()
        self._lowerings = lowerings
        self._tables: dict[tuple[tuple[int, ...], int], list[Table]] = {}

    def apply(
        self, op: Op, *args: Value, attr: Any = None, width: int | None = None, signed: bool = False
    ) -> Value:
        """The result wrapped to `width`, or without one, exact."""
        assert op.bounds is not None and op.evaluate is not None
        if not any([arg.words for arg in args]):
            value = op.evaluate(attr, *[arg.range.lo for arg in args])
            return constant(value if width is None else wrap(value, width, signed))
        bounds = op.bounds(attr, *[arg.range for arg in args])
        exact = width is None or span(width, signed).holds(bounds)
        if width is None or exact:
            if bounds.lo == bounds.hi:
                return constant(bounds.lo)
            width, signed = bounds.width, bounds.signed
        else:
            bounds = span(width, signed)
        words, extended = self._lowerings[op](self, width, attr, *map(self.cleanest, args))
        clean = (exact and extended) or width == self.bits(words[0]) * len(words)
        return Value(tuple(words), bounds, width, signed, clean)

    def cast(self, v: Value, width: int, signed: bool = False) -> Value:
        return self.apply(ops.SLICE, v, attr=0, width=width, signed=signed)

    def call(self, callee: Callee, args: Sequence[int]) -> list[int]:
        """A word for each element of each output."""
        call = self.make("call", 0, tuple(map(self.stored, args)), callee)
        sizes = [p.bits for p in callee.outputs for _ in range(p.elements)]
        return [self.make("result", bits, (call,), k) for k, bits in enumerate(sizes)]

    def place(self, index: Value, depth: int, outside: int, enable: int | None = None) -> int:
        """A 32-bit word: the index where it is below `depth` and enabled, else `outside`."""
        inside = self.is_below(index, depth)
        if enable is not None:
            inside = self.binary("and", inside, enable)
        most = depth - 1 if self.constants.get(inside) else outside
        bits = max(word_bits(most.bit_length()), 8)
        chosen = self.select(inside, self.word(index, bits), self.const(outside, bits))
        return self.resize(self.stored(chosen), 32)

    def is_below(self, index: Value, limit: int) -> int:
        """A bit: whether 0 <= index < limit."""
        low = self.apply(ops.LE, constant(0), index)
        high = self.apply(ops.LT, index, constant(limit))
        return self.binary("and", self.word(low, 1), self.word(high, 1))

    def look_up(self, index: Value, items: tuple[int, ...], width: int) -> list[int]:
        """The words of the constant that an index picks, or of zero."""
        bits = max(word_bits(width), 8)
        place = self.place(index, len(items), len(items))
        if index.signed or index.range.hi >= len(items):
            items = (*items, 0)
        if (items, width) not in self._tables:
            self._tables[items, width] = [
                Table(bits, tuple([item >> 64 * k & ones(bits) for item in items]))
                for k in range(limb_count(width))
            ]
        return [self.make("table", bits, (place,), table) for table in self._tables[items, width]]
