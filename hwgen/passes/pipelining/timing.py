"""Estimating how long each node takes, in picoseconds."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from hwgen.ir import Netlist, Node, Op, ops
from hwgen.targets import Curve, Delays, Family, delays_of

UNKNOWN = 10**9
"""The delay of what hwgen cannot see into. It gets a cycle to itself."""
DEEPEST_LUT_RAM = 32
"""Up to this depth, a memory of any width is cheaper in LUTs than in blocks."""

WIRING = frozenset({ops.SLICE, ops.CONCAT, ops.RESULT, ops.CROSSING})
_GATES = frozenset({ops.AND, ops.OR, ops.XOR})
_SUMS = frozenset({ops.ADD, ops.SUB})
_CHAINS = _SUMS | {ops.LT, ops.LE}
_REGISTERS = frozenset({ops.REG, ops.STAGE})
_STEERING = {
    **dict.fromkeys((ops.MUX, ops.SELECT, ops.CASE), (0,)),
    ops.SHL: (1,),
    ops.SHR: (1,),
    ops.REG: (1, 2),
    ops.READ: (1,),
}
"""The arguments that reach every bit of a node."""


class _Kind(IntEnum):
    """What a value comes from."""

    REGISTER = 0
    LOGIC = 1
    BLOCK = 2
    """A comparison's carry chain or a multiplier, which shares no LUT with what follows."""
    SUM = 3
    """An adder's carry chain, whose low bits are ready before its high ones."""


class Cost(NamedTuple):
    delay: int = 0
    """From the arguments to the value, or to the registers inside."""
    launch: int | None = None
    """For what holds registers: how much later than a flip-flop's its value comes."""
    through: bool = True
    """Whether the value follows the arguments within a cycle."""
    merges: int | None = None
    """For plain logic: how much of the delay is saved by sharing LUTs with the logic before."""


class Arc(NamedTuple):
    """The path from one argument through a node."""

    arg: int
    delay: int
    saving: int
    """Comes off the delay unless a register is put between the two."""


_FREE = Cost()
_REGISTER = Cost(0, 0, False)


@dataclass
class Chip:
    """The costs of nodes on one family."""

    family: Family
    blocks: dict[Netlist, Cost] = field(default_factory=dict)
    """The costs of instances, by module."""

    table: Delays | None = None
    """By default, the family's own."""

    def __post_init__(self) -> None:
        self.delays: Delays = self.table or delays_of(self.family.name)
        self.gate = self.delays.gate
        self._gate_cost, self._mux_cost = self._logic(self.gate), self._logic(self.delays.mux)

    def is_block_ram(self, memory: Node) -> bool:
        depth = memory.attr.depth
        is_shallow = self.family.lut_ram and depth <= DEEPEST_LUT_RAM
        return 0 < self.family.block_ram_bits <= memory.width * depth and not is_shallow

    def cost(self, nodes: Sequence[Node], node: Node) -> Cost:
        op, delays = node.op, self.delays
        if op in WIRING or not node.args:
            return _FREE
        if op in _REGISTERS:
            return _REGISTER
        if op is ops.INSTANCE:
            return self.blocks.get(node.attr.netlist, _REGISTER)
        if op is ops.MEMORY:
            return Cost(max(delays.ram_setup, delays.lut), 0, False)
        args = [nodes[arg] for arg in node.args]
        if op is ops.MUX:
            is_gate = args[1].op is ops.CONST or args[2].op is ops.CONST
            return self._gate_cost if is_gate else self._mux_cost
        if op is ops.OR and (_fits_below(nodes, *args) or _fits_below(nodes, *args[::-1])):
            return _FREE
        if op in _GATES and all(arg.op is not ops.CONST for arg in args):
            return self._gate_cost
        if op is ops.NOT or op is ops.XOR:
            return Cost(delays.lut, merges=delays.lut)
        if op in (ops.AND, ops.OR, ops.CALL, ops.PROPERTY):
            return _FREE
        widest = max(arg.width for arg in args)
        if op is ops.ADD or op is ops.SUB:
            width = min(node.width, widest + 1)
            if width < self.family.shortest_carry_chain and ops.CONST in (args[0].op, args[1].op):
                return self._logic(self._test(width))
            cost = self._chain(width, delays.add)
            inverts = op is ops.SUB and cost.merges is None and args[1].op is not ops.CONST
            return Cost(cost.delay + delays.invert) if inverts else cost
        if op is ops.LT or op is ops.LE:
            return self._comparison(op, *args)
        if op is ops.MUL:
            return Cost(max(delays.multiply(self._size(node, args)), delays.lut))
        if op is ops.DIV or op is ops.MOD:
            return Cost(args[0].width * (delays.add(args[1].width + 1) + delays.lut))
        if op is ops.POPCOUNT:
            return self._logic(_levels(widest) * delays.count)
        if op in (ops.EQ, ops.NE, ops.PARITY):
            return self._logic(self._test(sum(a.width for a in args if a.op is not ops.CONST)))
        if op is ops.CASE:
            return self._levelled(self._case(node, args))
        if op is ops.READ:
            return Cost(self.lookup(args[0].attr.depth, is_rom=args[0].is_rom), merges=0)
        if op is ops.SELECT:
            return self._levelled(delays.case * _levels(len(args) - 1))
        if op is ops.SHL or op is ops.SHR:
            levels = min(args[1].width, _levels(max(node.width, args[0].width)) + 1)
        else:
            levels = _levels(widest)
        return self._levelled(delays.mux * levels)

    def _comparison(self, op: Op, a: Node, b: Node) -> Cost:
        delays, bits = self.delays, _bits_tested(op, a, b)
        if bits is None:
            cost = self._chain(max(a.width, b.width), delays.compare)
        elif bits < self.family.shortest_carry_chain:
            cost = self._logic(self._test(bits))
        else:  # a constant takes no inverter
            cost = Cost((delays.add if delays.invert else delays.compare)(bits))
        if cost.merges is not None:
            return cost
        more = delays.signed * (a.signed or b.signed) + delays.or_equal * (op is ops.LE)
        return Cost(cost.delay + more)

    def _test(self, bits: int) -> int:
        """The delay of one bit that depends on that many."""
        if bits >= 8:
            return self.delays.equal(bits // 2)
        return round(self.gate * math.log2(max(bits, 2)))

    def _case(self, node: Node, args: Sequence[Node]) -> int:
        """Every case is decoded at once, and a tree picks among the distinct values."""
        subject, level = args[0].width, self.delays.case
        most = max(map(len, node.attr.values))
        decode = self._test(subject) + self.gate * (most - 1).bit_length()
        levels = _levels(len(set(node.args[1:])))
        delay = min(decode + level * levels, level * subject)
        is_table = all(arg.op is ops.CONST for arg in args[1:])
        return min(delay, self.lookup(1 << subject, is_rom=True)) if is_table else delay

    def lookup(self, depth: int, *, is_rom: bool = False) -> int:
        """The delay of a memory made of LUTs or gates. If it is written, a tree picks a bank."""
        levels = _levels(depth) - max(self.family.lut_inputs, 1)
        return self.delays.lut + max(levels, 0) * (
            self.delays.table if is_rom else self.delays.case
        )

    def _size(self, product: Node, args: Sequence[Node]) -> int:
        """The width of operands at which the table has a multiplier like this one."""
        widths = sorted((min(arg.width, product.width) for arg in args), reverse=True)
        if not (dsp := self.family.dsp):
            return widths[0]
        blocks = math.prod(-(-width // most) for width, most in zip(widths, dsp.widths))
        return min(widths[0], round(16 * math.sqrt(blocks)))

    def _chain(self, width: int, curve: Curve) -> Cost:
        is_logic = width < self.family.shortest_carry_chain
        return self._logic(self.gate * (width + 1)) if is_logic else Cost(curve(width))

    def _logic(self, delay: int) -> Cost:
        whole = max(delay, self.delays.lut)
        return Cost(whole, merges=whole - delay)

    def _levelled(self, delay: int) -> Cost:
        """Levels of multiplexers. As in a run of single ones, the first takes a whole LUT."""
        first = self._mux_cost.merges or 0
        return Cost(delay + first, merges=first)

    def costs(self, nodes: Sequence[Node]) -> list[Cost]:
        """Of every node."""
        costs = [self.cost(nodes, node) for node in nodes]
        for register, read in self.ram_registers(nodes).items():
            memory, address = (nodes[arg] for arg in nodes[read].args)
            # A multiplexer follows the block, to give a word out of range or a first value.
            is_masked = address.signed or address.span.hi >= memory.attr.depth
            masking = self.delays.lut if is_masked or nodes[register].attr.init else 0
            costs[read] = Cost(max(self.delays.ram_setup, 1))
            costs[register] = Cost(0, self.delays.ram_launch + masking, False)
        return costs

    def ram_registers(self, nodes: Sequence[Node]) -> dict[int, int]:
        """Each register that becomes part of a block RAM, and the READ that feeds it."""
        words: dict[int, int] = {}
        for index, node in enumerate(nodes):
            if node.op is ops.READ and self.is_block_ram(nodes[node.args[0]]):
                words[index] = index
            elif node.op in (ops.SLICE, ops.CROSSING) and node.args[0] in words:
                words[index] = words[node.args[0]]
        held, bare = {}, set()
        for index, node in enumerate(nodes if words else ()):
            for position, arg in enumerate(node.args):
                if arg in words and node.op in _REGISTERS and position == 0:
                    held[index] = words[arg]
                elif arg in words and node.op not in (ops.SLICE, ops.CROSSING):
                    bare.add(words[arg])
        return {register: read for register, read in held.items() if read not in bare}

    def arcs(self, nodes: Sequence[Node], costs: Sequence[Cost]) -> list[list[Arc]]:
        """The arcs into each node."""
        sizes = [_steered(nodes, node, cost) for node, cost in zip(nodes, costs)]
        delays, spread, wire = (
            self.delays,
            self._spreads(nodes, sizes),
            self._crowding(sizes, costs),
        )
        kinds = [_Kind.REGISTER] * len(nodes)
        arcs, uses = [], Counter(arg for node in nodes for arg in node.args)
        for index, node in enumerate(nodes):
            delay, _, through, merges = costs[index]
            args = [(at, arg) for at, arg in enumerate(node.args) if nodes[arg].op is not ops.CONST]
            if not delay and node.op is not ops.REG:
                if through and args:
                    kinds[index] = max([kinds[arg] for _, arg in args])
                    if kinds[index] is _Kind.SUM and _drops_low_bits(nodes, node):
                        kinds[index] = _Kind.BLOCK
                arcs.append([Arc(arg, 0, 0) for _, arg in args])
                continue
            if node.op is ops.REG:
                ends = [0, delays.enable + wire, delays.enable + wire]
                arcs.append([Arc(arg, ends[at] + spread[arg], 0) for at, arg in args])
                continue
            kind, steering = _Kind.BLOCK, _STEERING.get(node.op, ()) if node.width > 1 else ()
            if merges is None:
                savings = [0, delays.into_block, delays.between_blocks, delays.between_blocks]
                if node.op in _SUMS:
                    kind = _Kind.SUM
                if node.op in _CHAINS and self.family.lut_inputs:
                    savings[_Kind.SUM] += delays.overlap * (delay - delays.add(0)) // 1000
            else:
                kind, merged = _Kind.LOGIC, merges * (delays.lut + wire) // delays.lut
                savings = [0, merged, delays.after_block, delays.after_block]
            kinds[index] = kind if through else _Kind.REGISTER
            own, inverted = [], _inverted(nodes, node) if merges is None else ()
            # Synthesis makes one sum of adders in a row. That is quicker unless they are a tree.
            merged_in = [arg for _, arg in args if nodes[arg].op in _SUMS and uses[arg] == 1]
            for at, arg in args:
                saving, whole = savings[kinds[arg]], delay + wire
                if inverted and at not in inverted:
                    whole -= delays.invert
                elif inverted and kinds[arg] is _Kind.LOGIC:
                    saving += delays.invert
                if at in steering and kinds[arg] is _Kind.LOGIC:
                    saving = min(saving, delays.into_select)
                elif at in steering and kinds[arg]:
                    saving = 0 - delays.late_select
                elif kind is _Kind.SUM and merged_in == [arg]:
                    saving += delays.merged_sum
                elif kind is _Kind.SUM and arg in merged_in:
                    saving -= delays.sum_tree
                own.append(Arc(arg, whole + spread[arg], min(saving, whole)))
            arcs.append(own)
        return arcs

    def _crowding(self, sizes: Sequence[int], costs: Sequence[Cost]) -> int:
        """How much longer each wire is than in a small design."""
        bits = (size for size, cost in zip(sizes, costs) if cost.delay)
        curve = self.delays.crowding
        return curve(min(sum(bits), curve.sizes[-1]))

    def _spreads(self, nodes: Sequence[Node], sizes: Sequence[int]) -> list[int]:
        """For each node, the delay from the fan-out of its most used bit, through any wiring."""
        loads = [0] * len(nodes)
        for node, size in zip(nodes, sizes):
            if node.op not in WIRING:
                for arg in node.args:
                    loads[arg] += 1
                for position in _STEERING.get(node.op, ()):
                    loads[node.args[position]] += size - 1
        for index in range(len(nodes) - 1, -1, -1):
            node = nodes[index]
            # Narrow slices mostly take different bits, so their loads do not add up.
            if node.op in WIRING:
                for arg in node.args:
                    if 2 * node.width > nodes[arg].width:
                        loads[arg] += loads[index]
        for index, node in enumerate(nodes):
            if node.op is ops.CONST:
                loads[index] = 0  # it takes no wire, however many use it
            elif node.op in WIRING and len(node.args) <= 2:
                loads[index] = max(loads[index], *[loads[arg] for arg in node.args])
        curve = {count: self.delays.fanout(count) for count in set(loads)}
        return [curve[count] for count in loads]


def _steered(nodes: Sequence[Node], node: Node, cost: Cost) -> int:
    """About how many LUTs it takes, and so how many its select reaches."""
    if node.op is ops.READ and cost.merges is not None:  # otherwise it is a block RAM's
        memory = nodes[node.args[0]]
        words: int = memory.attr.depth // (32 if memory.is_rom else 16)
        return node.width * max(words, 1)
    if node.op is ops.CASE or node.op is ops.SELECT:
        return node.width * max(len(set(node.args[1:])) // 2, 1)
    return node.width


def _inverted(nodes: Sequence[Node], node: Node) -> tuple[int, ...]:
    """The arguments that may go through an inverter on their way into a carry chain."""
    if node.op not in _CHAINS or node.op is ops.ADD or nodes[node.args[1]].op is ops.CONST:
        return ()
    if node.op is ops.SUB:
        return (1,)
    return () if nodes[node.args[0]].op is ops.CONST else (0, 1)


def _bits_tested(op: Op, a: Node, b: Node) -> int | None:
    """Of a comparison with a constant, in which the bits below its lowest one do not matter."""
    if b.op is ops.CONST:
        value, threshold = a, b.attr + (op is ops.LE)
    elif a.op is ops.CONST:
        value, threshold = b, a.attr + (op is ops.LT)
    else:
        return None
    return max(value.width - (threshold & -threshold).bit_length() + 1, 1) if threshold else 1


def _fits_below(nodes: Sequence[Node], shifted: Node, low: Node) -> bool:
    """Whether one value fills only the zeros that a shift left in another."""
    if shifted.op is not ops.CONCAT or low.signed or shifted.attr[-1] < low.width:
        return False
    filling = nodes[shifted.args[-1]]
    return filling.op is ops.CONST and not filling.attr


def _drops_low_bits(nodes: Sequence[Node], node: Node) -> bool:
    return node.op is ops.SLICE and 2 * node.attr >= nodes[node.args[0]].width


def _levels(items: int) -> int:
    return max((items - 1).bit_length(), 1)
