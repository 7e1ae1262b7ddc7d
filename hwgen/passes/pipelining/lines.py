"""Turning long runs of registers into RAM."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from hwgen.ir import (
    Builder,
    Contents,
    MemoryOperands,
    Netlist,
    Node,
    Register,
    RegisterOperands,
    WritePort,
    ops,
)
from hwgen.ir.names import Kept
from hwgen.passes.observing import observed
from hwgen.passes.ordering import order
from hwgen.passes.pipelining.timing import DEEPEST_LUT_RAM, UNKNOWN, Chip
from hwgen.passes.pruning import prune

_KEPT = 3
"""The registers that remain: one before the memory, the memory's own, and one after."""
_SHALLOWEST = 16
_FEWEST_BITS = 256
"""A delay line with fewer bits stays as registers, since a RAM needs an address counter."""
LONG_FOR_A_CPU = 256
"""Shorter runs cost little in vectors, and with no memory a long lane can be cut into chunks."""


def shorten_lines(top: Netlist, chip: Chip, budget: int = UNKNOWN) -> Netlist:
    """The same values in every cycle, with a circular buffer for each long run that has no taps.

    `budget` is the time that a clock leaves for reading a RAM, if there is a clock.
    """
    new: dict[Netlist, Netlist] = {}
    for old in top.modules(models=False):
        if not old.extern and (module := _shorten(old, chip, budget).relinked(new)) is not old:
            new[old] = module
    return new.get(top, top)


@observed
def _shorten(netlist: Netlist, chip: Chip, budget: int) -> Netlist:
    pieces = (_pieces(netlist.nodes, run, chip, budget) for run in runs(netlist))
    return _in_ram(netlist, [piece for found in pieces for piece in found])


@observed
def shorten_lines_for_cpu(netlist: Netlist) -> Netlist:
    """The same, for each run that a processor would take longer to shift than to index."""
    return _in_ram(netlist, [run for run in runs(netlist) if len(run) >= LONG_FOR_A_CPU])


def _in_ram(netlist: Netlist, lines: Sequence[Sequence[int]]) -> Netlist:
    if not lines:
        return netlist
    nodes = netlist.nodes
    b = Builder(nodes)
    counters: dict[tuple[int, ...], tuple[int, int]] = {}
    for run in lines:
        last, depth = nodes[run[-1]], len(run) - _KEPT
        b.where = last.where
        enable, reset = b.const(1), b.const(0)
        if last.op is ops.REG:
            _, enable, reset = RegisterOperands(*last.args)
        key = depth, enable, reset, last.attr.domain
        address, filled = counters.get(key) or counters.setdefault(key, _counter(b, *key))
        contents = Contents(1 << b.nodes[address].width, domain=last.attr.domain)
        add = partial(b.apply, width=last.width, signed=last.signed)
        operands = MemoryOperands(reset, [WritePort(address, run[0], enable)])
        memory = add(ops.MEMORY, *operands.args, attr=contents)
        word = add(ops.READ, memory, address)
        word = add(ops.REG, word, enable, b.const(0), attr=Register(0, last.attr.domain))
        if last.op is ops.REG:  # a reset cannot clear a memory, so hide what it held
            word = add(ops.MUX, filled, word, b.const(last.attr.init))
        b.connect(run[-1], word, *last.args[1:])
    return prune(order(replace(netlist, nodes=tuple(b.nodes))))


def runs(netlist: Netlist) -> Iterator[list[int]]:
    """Two or more registers in a row that are alike, each read only by the next.

    None is a synchroniser's. Only the last may be kept, or be state with a name of its own.
    """
    nodes = netlist.nodes
    uses = netlist.uses()
    names = Counter[str | None](node.name for node in nodes if node.op is ops.REG and node.name)
    following = {}
    for index, node in enumerate(nodes):
        if node.op is ops.REG or (node.op is ops.STAGE and not node.attr.init):
            before = nodes[node.args[0]]
            alike = before[:3] == node[:3] and before.attr == node.attr
            crosses = before.args and nodes[before.args[0]].op is ops.CROSSING
            if (
                alike
                and not crosses
                and not isinstance(before.name, Kept)
                and names[before.name] != 1
                and before.args[1:] == node.args[1:]
                and uses[node.args[0]] == 1
            ):
                following[node.args[0]] = index
    for first in sorted(following.keys() - following.values()):
        run = [first]
        while run[-1] in following:
            run.append(following[run[-1]])
        yield run


def _pieces(nodes: Sequence[Node], run: list[int], chip: Chip, budget: int) -> list[list[int]]:
    """The parts of a run to put in RAM: all of it, or if block RAM is too slow, shallow pieces."""
    node, family, delays = nodes[run[0]], chip.family, chip.delays
    if not family.lut_inputs or (node.op is ops.STAGE and family.shift_registers):
        return []

    def suits(piece: list[int]) -> bool:
        depth = len(piece) - _KEPT
        if depth < _SHALLOWEST or depth * node.width < _FEWEST_BITS:
            return False
        bits = (depth - 1).bit_length()
        read = chip.lookup(depth) + delays.fanout(node.width)
        if not family.lut_ram or chip.is_block_ram(node._replace(attr=Contents(1 << bits))):
            read = delays.ram_launch + delays.lut * (node.op is ops.REG)
        return max(read, delays.add(bits) + chip.gate) <= budget

    step = len(run) if suits(run) else DEEPEST_LUT_RAM + _KEPT
    return list(filter(suits, (run[first : first + step] for first in range(0, len(run), step))))


def _counter(b: Builder, depth: int, enable: int, reset: int, domain: int) -> tuple[int, int]:
    """A circular address, and whether the word that was read last was written since the reset."""

    def register(width: int) -> int:
        return b.apply(ops.REG, enable, enable, reset, attr=Register(0, domain), width=width)

    width = (depth - 1).bit_length()
    address, wrapped, filled = register(width), register(1), register(1)
    at_end = b.apply(ops.EQ, address, b.const(depth - 1))
    following = b.apply(ops.ADD, address, b.const(1), width=width)
    b.connect(address, b.apply(ops.MUX, at_end, b.const(0), following), enable, reset)
    b.connect(wrapped, b.apply(ops.OR, wrapped, at_end), enable, reset)
    b.connect(filled, wrapped, enable, reset)
    return address, filled
