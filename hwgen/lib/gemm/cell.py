"""One cell of the systolic array, and the arithmetic that every Gemm does."""

from __future__ import annotations

from typing import Any

from hwgen.lang import (
    Bit,
    Float,
    Input,
    Memory,
    Output,
    Signal,
    Struct,
    Type,
    UInt,
    delay,
    module,
    mux,
    reference,
    when,
)


def multiply(a: Signal, b: Signal, accumulator: Type) -> Signal:
    return a.to(accumulator) * b.to(accumulator) if isinstance(accumulator, Float) else a * b


def accumulate(total: Signal, product: Signal) -> Signal:
    """The total's type holds any sum of integers that a Gemm forms, so wrapping loses nothing."""
    return total + product if isinstance(total.type, Float) else (total + product).wrap(total.type)


def command_type(tiles: int) -> Struct:
    """What to do with a product: which tile's sum it joins, and whether it is first or last."""
    return Struct(valid=Bit, first=Bit, last=Bit, tile=UInt((tiles - 1).bit_length()))


@module(latency=0)
class GemmCell:
    """Sums one element of each tile, and passes a east and b south. `command` is a cycle late."""

    type: Any
    accumulator: Any
    tiles: int

    a = Input(lambda p: p.type)
    b = Input(lambda p: p.type)
    command = Input(lambda p: command_type(p.tiles))
    address = Input(lambda p: UInt((p.tiles - 1).bit_length()))
    east = Output(lambda p: p.type)
    south = Output(lambda p: p.type)
    result = Output(lambda p: p.accumulator)

    @reference
    def multiply_add(self) -> None:
        self.east.drive(delay(self.a))
        self.south.drive(delay(self.b))
        product = delay(multiply(self.a, self.b, self.accumulator))

        # Finished sums have a memory of their own, to be read while the next are formed.
        sums = Memory(self.accumulator, self.tiles)
        results = Memory(self.accumulator, self.tiles)
        tile = self.command["tile"]
        so_far = mux(self.command["first"], self.accumulator.const(0), sums[tile])
        total = accumulate(so_far, product)
        with when(self.command["valid"]):
            sums.write(tile, total)
            with when(self.command["last"]):
                results.write(tile, total)
        self.result.drive(results[self.address])
