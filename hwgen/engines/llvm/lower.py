"""From a flat netlist to a circuit of machine words."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import Any

from hwgen.engines.llvm.arithmetic import LOWERINGS
from hwgen.engines.llvm.builder import Arithmetic
from hwgen.engines.llvm.circuit import Bank, Callee, Circuit, Register, Table, prune
from hwgen.engines.llvm.polynomials import use_horner
from hwgen.engines.llvm.values import Value, constant, limb_count
from hwgen.engines.llvm.words import ones, word_bits
from hwgen.ir import (
    Field,
    MemoryOperands,
    Netlist,
    Node,
    Op,
    Port,
    PropertyOperands,
    RegisterOperands,
    ops,
    span,
)


def lower(
    netlist: Netlist,
    *,
    resets: bool = True,
    sizes: Mapping[int, int] | None = None,
    joined: Sequence[Sequence[int]] = (),
) -> Circuit:
    """Without `resets`, the circuit is only right while `rst` is low, and has less to do.

    `sizes` gives the fewest bits in which to compute some nodes. Each group of memories in `joined`
    shares a bank, and a `store` to one of them has a third number in its attr: its first byte.
    """
    return use_horner(_Lowering(netlist, resets, joined).circuit(sizes or {}))


def _places(ports: Sequence[Port]) -> Iterator[tuple[Field, int, int]]:
    """Each field, with the number of its port and its offset in a row."""
    for number, port in enumerate(ports):
        offset = 0
        for field in port.fields:
            yield field, number, offset
            offset += field.size


def _typed(words: Sequence[int], kind: Node | Field, *, clean: bool = True) -> Value:
    return Value(tuple(words), span(kind.width, kind.signed), kind.width, kind.signed, clean)


def _source(nodes: Sequence[Node], index: int, bit: int) -> tuple[int, int]:
    """The node and the position that a bit of a node comes from, through any slices."""
    while nodes[index].op is ops.SLICE and (bit < nodes[index].width or nodes[index].signed):
        index, bit = nodes[index].args[0], nodes[index].attr + min(bit, nodes[index].width - 1)
    return index, bit


def _repeated(nodes: Sequence[Node], index: int, width: int) -> tuple[int, int] | None:
    """The source of a node's low bits, if they are several copies of one."""
    source = _source(nodes, index, 0)
    return source if width > 1 and source == _source(nodes, index, width - 1) else None


def _muxes_into_registers(nodes: Sequence[Node]) -> set[int]:
    """Their arms are cleaned instead of their result, so a register that holds is seen to."""
    found: set[int] = set()
    stack = [node.args[0] for node in nodes if node.op is ops.REG and node.width > 1]
    while stack:
        if nodes[index := stack.pop()].op is ops.MUX and index not in found:
            found.add(index)
            stack += nodes[index].args[1:]
    return found


class _Lowering:
    def __init__(self, netlist: Netlist, resets: bool, joined: Sequence[Sequence[int]]) -> None:
        self.netlist = netlist
        self.resets = resets
        self.b = Arithmetic(LOWERINGS)
        self.fields = list(_places(netlist.inputs))
        self.values: list[Any] = []
        """A node's `Value`; for a MEMORY its limbs' numbers, and for a CALL its results."""
        self.registers: list[Register] = []
        self.memories: list[Bank] = []
        self.requirements: list[Node] = []
        self.shares: dict[int, tuple[int, int]] = {}
        """For each joined memory, its bank and its lowest bit there."""
        for group in joined:
            width, depth = netlist.nodes[group[0]].width, netlist.nodes[group[0]].attr.depth
            self.shares |= {index: (len(self.memories), width * k) for k, index in enumerate(group)}
            rows = zip_longest(*[netlist.nodes[index].attr.init for index in group], fillvalue=0)
            init = tuple(sum(n % 2**width << width * k for k, n in enumerate(row)) for row in rows)
            self.memories.append(Bank(depth + 2, Table(width * len(group), init)))

    def circuit(self, sizes: Mapping[int, int]) -> Circuit:
        b, values, nodes = self.b, self.values, self.netlist.nodes
        stored = _muxes_into_registers(nodes)
        for index, node in enumerate(nodes):
            b.least = sizes.get(index, 8)
            if node.op.evaluate:
                args = [values[arg] for arg in node.args]
                if index in stored:
                    args[1:] = [self.cleaned(arg, node) for arg in args[1:]]
                attr = node.attr
                if node.op is ops.CONCAT:
                    attr, args = self.rejoined(node)
                values.append(
                    b.apply(node.op, *args, attr=attr, width=node.width, signed=node.signed)
                )
            elif index in self.shares:
                values.append(None)
            else:
                values.append(STRUCTURE[node.op](self, node))
        b.least = 8
        for (field, port, offset), result in zip(
            _places(self.netlist.outputs), self.netlist.results
        ):
            width = 8 * field.size
            for k, word in enumerate(b.parts(values[result], width)):
                b.make("output", 0, (word,), (port, offset + 8 * k))
        for index, (node, value) in enumerate(zip(nodes, values)):
            if node.op is ops.MEMORY:
                self.store(node, value, self.shares.get(index))
            elif node.op in (ops.REG, ops.STAGE):
                self.commit(node, value)
        return prune(b.list, self.registers, self.memories, self.requirements)

    def input(self, node: Node) -> Value:
        field, port, offset = self.fields[node.attr]
        if not field.width:
            return constant(0)
        bits = min(8 * field.size, 64)
        starts = range(offset, offset + field.size, 8)
        value = _typed([self.b.make("input", bits, (), (port, at)) for at in starts], field)
        return self.b.cast(value, node.width, node.signed)

    def reset(self, node: Node) -> Value:
        if not self.resets:
            return constant(0)
        return _typed([self.b.make("input", 8, (), (len(self.netlist.inputs), 0))], node)

    def lane(self, node: Node) -> Value:
        return self.b.cast(_typed([self.b.make("lane", 64)], Field(64)), node.width, node.signed)

    def register(self, node: Node) -> Value:
        bits, words = self.b.size(node.width), []
        for k in range(limb_count(node.width)):
            words.append(self.b.make("state", bits, (), len(self.registers)))
            used = bits if node.signed else min(node.width - 64 * k, bits)
            self.registers.append(Register(bits, node.attr.init >> 64 * k & ones(bits), used))
        return _typed(words, node)

    def held(self, value: Value, node: Node, bits: int) -> list[int]:
        """The clean words of a value, as a register or memory holds it."""
        wrapped = self.b.cast(value, node.width, node.signed)
        return self.b.parts(wrapped, node.width, bits, extend=True)

    def cleaned(self, value: Value, node: Node) -> Value:
        """The value as the node wraps it, in clean words."""
        value = self.b.cast(value, node.width, node.signed)
        return (
            value._replace(words=tuple(self.b.whole(value)), clean=True) if value.words else value
        )

    def commit(self, node: Node, present: Value) -> None:
        b = self.b
        args = [self.values[arg] for arg in node.args]
        operands = RegisterOperands(*args) if node.op is ops.REG else None
        value = operands.next if operands else args[0]
        for old, new in zip(present.words, self.held(value, node, b.bits(present.words[0]))):
            register = b.list[old].attr
            if operands:
                enable, reset = b.bit_of(operands.enable, 0), b.bit_of(operands.reset, 0)
                init = b.const(self.registers[register].init, b.bits(old))
                new = b.select(reset, init, b.select(enable, new, old))
            b.commit(register, new)

    def memory(self, node: Node) -> range:
        first, bits = len(self.memories), max(word_bits(node.width), 8)
        if node.is_ram:
            for k in range(limb_count(node.width)):
                init = tuple(item >> 64 * k & ones(bits) for item in node.attr.init)
                self.memories.append(Bank(node.attr.depth + 2, Table(bits, init)))
        return range(first, len(self.memories))

    def shared_row(self, read: Node) -> tuple[int, int]:
        """The word that holds what is read from a joined memory, and its lowest bit there."""
        bank, low = self.shares[read.args[0]]
        rows, bits = self.memories[bank].rows, self.memories[bank].bits
        place = self.b.place(self.values[read.args[1]], rows - 2, rows - 2)
        return self.b.make("load", bits, (place,), bank), low

    def field(self, word: int, low: int, width: int) -> Value:
        whole = _typed([word], Field(self.b.bits(word)))
        return self.b.apply(ops.SLICE, whole, attr=low, width=width)

    def rejoined(self, concat: Node) -> tuple[tuple[int, ...], list[Value]]:
        """Its widths and arguments, with some neighbours taken as one.

        Those are the parts of a bank's row, and a field with the copies of its top bit above it.
        """
        nodes, parts = self.netlist.nodes, list[tuple[int, Value]]()
        last, above = None, None
        for width, arg in zip(concat.attr, concat.args):
            node, value, row = nodes[arg], self.values[arg], None
            is_shared = node.op is ops.READ and node.args[0] in self.shares
            if is_shared and width == node.width == nodes[node.args[0]].width:
                word, low = row = self.shared_row(node)
                if last == (word, low + width):
                    width += parts.pop()[0]
                    value = self.field(word, low, width)
            elif width > 1 and above == _source(nodes, arg, width - 1):
                value = self.b.cast(value, width, signed=True)
                width += parts.pop()[0]
            parts.append((width, value))
            last, above = row, _repeated(nodes, arg, width)
        return tuple(width for width, _ in parts), [value for _, value in parts]

    def read(self, node: Node) -> Value:
        b, memory = self.b, self.netlist.nodes[node.args[0]]
        if node.args[0] in self.shares:
            return b.cast(self.field(*self.shared_row(node), memory.width), node.width, node.signed)
        limbs, address = (self.values[arg] for arg in node.args)
        if limbs:
            place = b.place(address, memory.attr.depth, memory.attr.depth)
            words = [b.make("load", self.memories[limb].bits, (place,), limb) for limb in limbs]
        else:
            words = b.look_up(address, tuple(memory.attr.init), memory.width)
        return b.cast(_typed(words, memory), node.width, node.signed)

    def store(self, node: Node, limbs: range, share: tuple[int, int] | None) -> None:
        b, depth = self.b, node.attr.depth
        memory = MemoryOperands.of([self.values[arg] for arg in node.args])
        for port, (address, data, enable) in enumerate(memory.ports):
            writing = b.binary("and", b.bit_of(enable, 0), b.invert(b.bit_of(memory.reset, 0)))
            place = b.place(address, depth, depth + 1, writing)
            if share:
                (word,) = self.held(data, node, node.width)
                b.make("store", 0, (place, b.stored(word)), (share[0], port, share[1] // 8))
                continue
            for limb, word in zip(limbs, self.held(data, node, self.memories[limbs[0]].bits)):
                b.make("store", 0, (place, b.stored(word)), (limb, port))

    def require(self, node: Node) -> None:
        b = self.b
        check = PropertyOperands.of([self.values[arg] for arg in node.args])
        holds, reset = b.bit_of(check.holds, 0), b.bit_of(check.reset, 0)
        b.make("require", 0, (b.invert(b.binary("or", holds, reset)),), len(self.requirements))
        self.requirements.append(node)

    def call(self, node: Node) -> list[Value]:
        b, function = self.b, node.attr
        inputs = [p for p in function.inputs for _ in range(p.elements)]
        outputs = [p for p in function.outputs for _ in range(p.elements)]
        args = [b.word(self.values[arg], p.bits) for arg, p in zip(node.args, inputs)]
        words = b.call(Callee(function.inputs, function.outputs, function), args)
        return [
            _typed([word], Field(p.width, p.signed), clean=p.width == p.bits)
            if p.width
            else constant(0)
            for word, p in zip(words, outputs)
        ]

    def result(self, node: Node) -> Value:
        return self.b.cast(self.values[node.args[0]][node.attr], node.width, node.signed)


STRUCTURE: dict[Op, Callable[[_Lowering, Node], Any]] = {
    ops.INPUT: _Lowering.input,
    ops.RESET: _Lowering.reset,
    ops.LANE: _Lowering.lane,
    ops.UNKNOWN: lambda _, node: constant(0),
    ops.REG: _Lowering.register,
    ops.STAGE: _Lowering.register,
    ops.MEMORY: _Lowering.memory,
    ops.READ: _Lowering.read,
    ops.PROPERTY: _Lowering.require,
    ops.CALL: _Lowering.call,
    ops.RESULT: _Lowering.result,
}
"""The operations of a flat netlist that `arithmetic.LOWERINGS` leaves out."""
