"""RAM with the registers that let it run fast, and the tables and delay lines made of it."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from hwgen.lang import (
    Bit,
    Input,
    Memory,
    Output,
    Signal,
    UInt,
    array,
    concat,
    delay,
    externmodule,
    implementation,
    instance,
    module,
    reference,
    when,
)
from hwgen.lib.counter import counting

READ_CYCLES = 2
"""A block RAM takes one, and is too slow to feed any logic in the next."""
BANK_BITS = 4
"""The address bits of the smallest LUT RAM."""
_MOST_BANKED_BITS = 6
"""With an address of up to this many bits, banks of LUT RAM are small, and faster than a block."""
_SHORTEST_LINE, _FEWEST_BITS = 6, 96
"""Below either of these, a line's registers cost less than a RAM and its counter."""


class _Ram:
    """`found` is the word at `read`, after `READ_CYCLES`."""

    write = Input(Bit)
    to = Input(lambda p: UInt(p.address_bits))
    word = Input(lambda p: UInt(p.width))
    read = Input(lambda p: UInt(p.address_bits))
    found = Output(lambda p: UInt(p.width))

    def use(self, words: Memory) -> None:
        with when(self.write):
            words.write(self.to, self.word)
        self.found.drive(delay(words[self.read], READ_CYCLES))


@externmodule(
    "hwgen_ecp5_ram",
    verilog=Path(__file__).with_name("hwgen_ecp5_ram.sv"),
    clock="clk",
    reset="rst",
    enable="enable",
    parameters=lambda block: {"WIDTH": block.width, "INIT": block.packed()},
)
class Ecp5Ram(_Ram):
    """One block, of 18 or 36 bits a word."""

    width: int
    init: tuple[int, ...] = ()

    @property
    def address_bits(self) -> int:
        return 9 if self.width == 36 else 10

    def packed(self) -> int:
        parts = (word >> low for word in self.init for low in range(0, self.width, 18))
        return sum(part % (1 << 18) << 20 * number for number, part in enumerate(parts))

    @reference
    def model(self) -> None:
        self.use(Memory(self.word.type, 1 << self.address_bits, self.init))


@module
class BlockRam(_Ram):
    """Its user never needs a word that is read in the cycle that writes it, so it has no bypass."""

    width: int
    address_bits: int
    init: tuple[int, ...] = ()

    @reference
    def definition(self) -> None:
        self.use(Memory(self.word.type, 1 << self.address_bits, self.init).kept(no_rw_check=1))

    @implementation("fpga.ecp5")
    def registered_blocks(self) -> None:
        width, bits = (36, 9) if self.address_bits <= 9 else (18, 10)
        banks = []
        for bank in range(1 << max(self.address_bits - bits, 0)):
            inputs = {"write": self.write & (self.to >> bits == bank)}
            inputs |= {"to": self.to.wrap(UInt(bits)), "read": self.read.wrap(UInt(bits))}
            words, parts = self.init[bank << bits : bank + 1 << bits], []
            for low in range(0, self.width, width):
                block = Ecp5Ram(width=width, init=tuple((w >> low) % (1 << width) for w in words))
                parts.append(instance(block, word=self.word[low : low + width], **inputs).found)
            banks.append(concat(*reversed(parts))[: self.width])
        self.found.drive(array(banks)[delay(self.read >> bits, READ_CYCLES)])


def ram(name: str, word: Signal, write: Signal, to: Signal, read: Signal) -> Any:
    """Writes `word` at `to`, and gives the word at `read` after `READ_CYCLES`."""
    bits, width = to.type.width, word.type.width
    if bits > _MOST_BANKED_BITS and width:
        inputs = {"write": write, "to": to, "word": word.view(UInt(width)), "read": read}
        block = BlockRam(width=width, address_bits=bits)
        return instance(block, name, **inputs).found.view(word.type)
    low, banks = min(bits, BANK_BITS), []
    for number in range(1 << bits - low):
        words = Memory(word.type, 1 << low).named(f"{name}_{number}")
        with when(write & (to >> low == number)):
            words.write(to[:low], word)
        banks.append(words[read[:low]])
    return delay(delay(array(banks))[delay(read >> low)])


def table(name: str, words: Iterable[int], width: int, read: Signal) -> Any:
    """The word at `read`, after `READ_CYCLES`."""
    bits, init = read.type.width, tuple(words)
    if bits < _MOST_BANKED_BITS:
        return delay(Memory(UInt(width), 1 << bits, init).named(name)[read], READ_CYCLES)
    block = BlockRam(width=width, address_bits=bits, init=init)
    return instance(block, name, write=0, to=0, word=0, read=read).found


def line(name: str, x: Signal, cycles: int) -> Any:
    """As `delay(x, cycles)`, but for that many cycles after a reset it may give anything."""
    if cycles < _SHORTEST_LINE or cycles * x.type.width < _FEWEST_BITS:
        return delay(x, cycles)
    # The wires of a block are long, so it has a register of the line after it.
    after = int(cycles - READ_CYCLES >= 1 << _MOST_BANKED_BITS)
    words, always = cycles - after - READ_CYCLES + 1, Bit.const(1)
    oldest = counting(words, always).named(f"{name}_oldest")
    return delay(ram(name, x, always, delay(oldest, init=words - 1), oldest), after)
