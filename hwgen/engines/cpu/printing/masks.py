"""Single bits among vectors of wider lanes, on processors that have no mask registers.

LLVM chooses its own lane width for `<N x i1>`, and often repacks it for each gate, or even splits
it into scalars. Here a bit stays in the form that produced it, until a user needs another form.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from hwgen.engines.cpu.printing.printer import Context, Printer
from hwgen.engines.cpu.printing.transposes import splat
from hwgen.engines.llvm.code import Code, Operand
from hwgen.engines.llvm.instructions import Instructions
from hwgen.engines.llvm.words import Word

_LONGEST_KEPT = 12
"""In words."""


@dataclass
class Bit:
    """One bit for each lane, in each of the forms that have been computed so far."""

    size: int = 0
    """The lane width that produced it, or 0 if it was produced packed."""
    loaded: str = ""
    """If it is in memory, an i32 whose low bits are `packed`. Vectors load that form fastest."""
    packed: str = ""
    """An integer with a bit for each lane."""
    test: str = ""
    """A vector of i1."""
    signs: dict[int, str] = field(default_factory=dict)
    """For each lane width, a vector that has the bit at the top of each lane."""
    masks: dict[int, str] = field(default_factory=dict)
    """For each lane width, a vector that has the bit repeated across each lane."""
    constant: int | None = None


def gate(f: Code, op: str, kind: str, operands: Sequence[str]) -> str:
    """Prints a gate or a select of single bits as bitwise operations on whole operands."""
    if op != "select":
        return f.let(f"{op} {kind} {operands[0]}, {operands[1]}")
    condition, a, b = operands
    return gate(
        f, "xor", kind, [gate(f, "and", kind, [gate(f, "xor", kind, [a, b]), condition]), b]
    )


class Masks:
    """Prints the words that take or give single bits."""

    def __init__(self, f: Code, p: Instructions) -> None:
        self.f, self.p = f, p
        self.integer = f"i{p.lanes}"

    def load(self, address: str) -> Bit:
        """It reads 32 bits or more, so there must be padding after the address."""
        return Bit(loaded=self.f.load(address, "i32"), packed=self.f.load(address, self.integer))

    def make(self, word: Word, operands: Sequence[str]) -> Bit:
        """A bit from wider words."""
        size = self.p.source_bits(word)
        bit = Bit(size, test=self.p.compute(word, operands))
        if word.op == "bit":
            bit.signs[size] = self.p.immediate("shl", size, operands[0], size - 1 - word.attr)
        return bit

    def logic(self, word: Word, args: Sequence[Bit]) -> Bit:
        if word.op == "copy":
            return args[0]
        size = max(arg.size for arg in args)
        if not size:
            return Bit(packed=gate(self.f, word.op, self.integer, [*map(self.packed, args)]))
        signs = [self.signs(arg, size) for arg in args]
        result = gate(self.f, word.op, self.p.types[size], signs)
        whole = all(arg.masks.get(size) == sign for arg, sign in zip(args, signs))
        return Bit(size, signs={size: result}, masks={size: result} if whole else {})

    def use(self, word: Word, bit: Bit, operands: Sequence[str]) -> str:
        """A wider word whose first argument is a bit. `operands` are the others."""
        f, p, size = self.f, self.p, word.bits
        if word.op == "zext" and size in bit.masks:
            return p.immediate("and", size, bit.masks[size], 1)
        if word.op == "zext":
            return p.immediate("lshr", size, self.signs(bit, size), size - 1)
        if word.op == "sext":
            return self.mask(bit, size)
        a, b = operands
        zero = p.const(0, size)
        if zero in operands and (bit.size == size or size < 32):
            mask = self.mask(bit, size)
            mask = mask if b == zero else p.immediate("xor", size, mask, -1)
            return f.let(f"and {p.types[size]} {mask}, {a if b == zero else b}")
        if bit.test and bit.size == size:
            return p.select(size, bit.test, a, b)
        return p.select(size, p.immediate("icmp slt", size, self.signs(bit, size), 0), a, b)

    def packed(self, bit: Bit) -> str:
        if bit.constant is not None:
            return str(-bit.constant)
        if not bit.packed:
            bit.packed = self.f.let(f"bitcast {self.p.types[1]} {self.test(bit)} to {self.integer}")
        return bit.packed

    def test(self, bit: Bit) -> str:
        if not bit.test and bit.size:
            bit.test = self.p.immediate("icmp slt", bit.size, bit.signs[bit.size], 0)
        elif not bit.test:
            bit.test = self.f.let(f"bitcast {self.integer} {self.packed(bit)} to {self.p.types[1]}")
        return bit.test

    def signs(self, bit: Bit, size: int) -> str:
        if size not in bit.signs:
            spread = not bit.size and bit.constant is None and size >= 32
            bit.signs[size] = self._spread(bit, size) if spread else self.mask(bit, size)
        return bit.signs[size]

    def mask(self, bit: Bit, size: int) -> str:
        if size not in bit.masks:
            p = self.p
            if bit.constant is not None:
                mask = p.const(-bit.constant, size)
            elif size in bit.signs:
                mask = p.immediate("ashr", size, bit.signs[size], size - 1)
            else:
                mask = self.f.let(f"sext {p.types[1]} {self.test(bit)} to {p.types[size]}")
                mask = p.opaque(mask, size)
            bit.masks[size] = mask
        return bit.masks[size]

    def _spread(self, bit: Bit, size: int) -> str:
        """Every lane gets all the bits, and shifts its own to the top."""
        f, lanes = self.f, self.p.lanes
        word = bit.loaded or self.packed(bit)
        bits = 32 if bit.loaded else lanes
        if bits < size:
            word = f.let(f"zext i{bits} {word} to i{size}")
        steps = ", ".join(f"i{size} {size - 1 - k}" for k in range(lanes))
        return f.let(f"shl {self.p.types[size]} {splat(f, word, size, lanes)}, <{steps}>")


def _extended_bit(printer: Printer, word: Word) -> str | None:
    """A bit of one word as the whole of another, by shifts alone, if the first is at hand."""
    p, bits = printer.p, word.bits
    source = printer.words[word.args[0]] if word.op in ("zext", "sext") else word
    if source.op != "bit" or source.args[0] not in printer.names:
        return None
    if not 16 <= bits >= (size := p.source_bits(source)):
        return None
    whole = p.resize(printer.names[source.args[0]], size, bits)
    if word.op == "zext":
        return p.immediate("and", bits, p.immediate("lshr", bits, whole, source.attr), 1)
    top = p.immediate("shl", bits, whole, bits - 1 - source.attr)
    return p.immediate("ashr", bits, top, bits - 1)


class MaskPrinter(Printer):
    """The name of a single bit is that of its packed form."""

    def __init__(
        self, f: Code, context: Context, rows: Mapping[int, str], lanes: int, first: Operand
    ) -> None:
        super().__init__(f, context, rows, lanes, first)
        self.masks = Masks(f, self.p)
        self.bits: dict[int, Bit] = {}
        self.time = 0
        self.last_uses: dict[int, int] = {}

    @contextmanager
    def skippable(self) -> Iterator[None]:
        for bit in self.bits.values():
            if bit.test and bit.size and bit.size not in bit.signs:
                self.masks.mask(bit, bit.size)
                bit.signs[bit.size] = bit.masks[bit.size]
            bit.test = ""
        kept = self.bits
        self.bits = {i: replace(b, signs={**b.signs}, masks={**b.masks}) for i, b in kept.items()}
        with super().skippable():
            yield
        self.bits = kept

    def save(self, index: int, pointer: str) -> None:
        if self.words[index].bits > 1:
            return super().save(index, pointer)
        self.store(self.masks.packed(self.bit(index)), pointer, 1)

    def reload(self, index: int) -> None:
        """Fetches a word again if it was last used long ago, which is cheaper than a spill."""
        word, idle = self.words[index], self.time - self.last_uses.get(index, self.time)
        self.last_uses[index] = self.time
        if idle <= _LONGEST_KEPT or not (word.op == "state" or index in self.layout.slots):
            return
        # LLVM would merge a plain load with the first.
        kind, pointer = self.p.types[word.bits] if word.bits > 1 else "i32", self.address(index)
        value = self.f.let(f"load volatile {kind}, ptr {pointer}, align 1")
        if word.bits > 1:
            self.names[index] = value
        else:
            self.bits[index] = Bit(loaded=value, packed=self.f.load(pointer, self.masks.integer))

    def print(self, index: int, word: Word) -> None:
        self.time += 1
        for each in (*word.args, index) if self.context.circuit.stateful else ():
            self.reload(each)
        takes_bit = word.args and self.words[word.args[0]].bits == 1
        if word.bits == 1:
            if takes_bit:
                bit = self.masks.logic(word, [*map(self.bit, word.args)])
            else:
                bit = self.masks.make(word, self.operands(word.args))
            self.bits[index] = bit
            if index in self.layout.slots:
                self.define(index, self.masks.packed(bit))
        elif not takes_bit:
            super().print(index, word)
        elif word.bits:
            bit, others = self.bit(word.args[0]), self.operands(word.args[1:])
            self.define(index, _extended_bit(self, word) or self.masks.use(word, bit, others))
        else:
            self.effect(word, self.masks.packed(self.bit(word.args[0])))

    def bit(self, index: int) -> Bit:
        if index not in self.bits:
            word = self.words[index]
            constant = word.op == "const"
            self.bits[index] = (
                Bit(constant=word.attr) if constant else self.masks.load(self.address(index))
            )
        return self.bits[index]

    def store(self, value: str, pointer: str, bits: int) -> None:
        kind = self.masks.integer if bits == 1 else self.p.types[bits]
        if pointer in self.variables.values():
            return self.f.store(value, pointer, kind)
        # Unless it is volatile, LLVM masks an enabled store, which is slow on AMD's cores.
        self.f.do(f"store volatile {kind} {value}, ptr {pointer}, align 1")


class MaskRegisterPrinter(Printer):
    """With AVX-512, whose moves to and from its mask registers all take the same few ports."""

    def print(self, index: int, word: Word) -> None:
        """A register that this segment has just given an enable takes a masked store."""
        op, bits, args, _ = self.words[word.args[0]] if word.op == "commit" else Word("", 0)
        holds = [self.words[arg][::3] == ("state", word.attr) for arg in args[1:]]
        if op != "select" or bits == 1 or not any(holds) or not self.names.keys() >= set(args):
            return super().print(index, word)
        test, value = self.operands([args[0], args[1 + holds[0]]])
        enable = f"{self.p.types[1]} {self.p.immediate('xor', 1, test, int(holds[0]))}"
        pointer = f"ptr align 1 {self.element('%state', self.layout.registers[word.attr], bits)}"
        self.f.do(
            f"call void @llvm.masked.store({self.p.types[bits]} {value}, {pointer}, {enable})"
        )

    def compute(self, word: Word, operands: Sequence[str]) -> str:
        p = self.p
        if word.op == "bit":
            bits = p.source_bits(word)
            return p.immediate(
                "icmp ne", bits, p.immediate("and", bits, operands[0], 1 << word.attr), 0
            )
        return _extended_bit(self, word) or super().compute(word, operands)


class SlicedPrinter(Printer):
    """One-bit logic, with a lane in each bit of a register."""

    def __init__(
        self, f: Code, context: Context, rows: Mapping[int, str], lanes: int, first: Operand
    ) -> None:
        super().__init__(f, context, rows, lanes, first)
        self.type = f"<{lanes // 32} x i32>"

    def compute(self, word: Word, operands: Sequence[str]) -> str:
        return operands[0] if word.op == "copy" else gate(self.f, word.op, self.type, operands)

    def fetch(self, index: int) -> str:
        word = self.words[index]
        return f"splat (i32 {-word.attr})" if word.op == "const" else super().fetch(index)

    def load(self, pointer: str, bits: int) -> str:
        return self.f.load(pointer, self.type)

    def store(self, value: str, pointer: str, bits: int) -> None:
        self.f.store(value, pointer, self.type)
