"""Turning long runs of registers into RAM."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

from hwgen.ir import Builder, Contents, Netlist, Node, ops
from hwgen.passes.ordering import order
from hwgen.passes.pipelining.timing import Chip
from hwgen.passes.pruning import prune

_KEPT = 3
"""The registers that stay: one before the memory, its own, and one after."""
_SHALLOWEST = 16
_FEWEST_BITS = 256
"""Less than this is not worth a counter."""


def shorten_lines(netlist: Netlist, chip: Chip, budget: int) -> Netlist:
    """The same values in every cycle, with a circular buffer for each long run that has no taps."""
    nodes = netlist.nodes
    runs = [run for run in _runs(netlist) if _is_better_in_ram(nodes, run, chip, budget)]
    if not runs:
        return netlist
    b = Builder()
    for node in nodes:
        b.append(node)
    counters: dict[tuple[int, ...], tuple[int, int]] = {}
    for run in runs:
        last, depth = nodes[run[-1]], len(run) - _KEPT
        b.where = last.where
        enable, reset = last.args[1:] or (b.const(1), b.const(0))
        key = depth, enable, reset
        address, filled = counters.get(key) or counters.setdefault(key, _counter(b, *key))
        contents = Contents(1 << b.nodes[address].width)
        shape = {"width": last.width, "signed": last.signed}
        memory = b.apply(ops.MEMORY, reset, address, run[0], enable, attr=contents, **shape)
        word = b.apply(ops.READ, memory, address, **shape)
        word = b.apply(ops.REG, word, enable, b.const(0), attr=0, **shape)
        if last.op is ops.REG:  # a reset cannot clear a memory, so hide what it held
            word = b.apply(ops.MUX, filled, word, b.const(last.attr), **shape)
        b.connect(run[-1], word, *last.args[1:])
    return prune(order(replace(netlist, nodes=tuple(b.nodes))))


def _runs(netlist: Netlist) -> Iterator[list[int]]:
    """Registers in a row that are alike, each read only by the next."""
    nodes = netlist.nodes
    uses = Counter(chain(netlist.results, chain.from_iterable(node.args for node in nodes)))
    following = {}
    for index, node in enumerate(nodes):
        if node.op is ops.REG or (node.op is ops.STAGE and not node.attr):
            before = nodes[node.args[0]]
            alike = before[:3] == node[:3] and before.attr == node.attr
            if alike and before.args[1:] == node.args[1:] and uses[node.args[0]] == 1:
                following[node.args[0]] = index
    for first in sorted(following.keys() - following.values()):
        run = [first]
        while run[-1] in following:
            run.append(following[run[-1]])
        yield run


def _is_better_in_ram(nodes: Sequence[Node], run: list[int], chip: Chip, budget: int) -> bool:
    node, depth, family = nodes[run[0]], len(run) - _KEPT, chip.family
    if not family.lut_inputs or depth < _SHALLOWEST or depth * node.width < _FEWEST_BITS:
        return False
    if node.op is ops.STAGE and family.shift_registers:
        return False
    bits = (depth - 1).bit_length()
    in_block = node.width << bits >= family.block_ram_bits or not family.lut_ram
    read = chip.delays.ram_launch + chip.delays.lut if in_block else chip.lookup(depth)
    return max(read + chip.delays.fanout(node.width), chip.delays.add(bits) + chip.gate) <= budget


def _counter(b: Builder, depth: int, enable: int, reset: int) -> tuple[int, int]:
    """An address that goes round, and whether the word read last was written since the reset."""

    def register(width: int) -> int:
        return b.apply(ops.REG, enable, enable, reset, attr=0, width=width)

    width = (depth - 1).bit_length()
    address, wrapped, filled = register(width), register(1), register(1)
    at_end = b.apply(ops.EQ, address, b.const(depth - 1))
    following = b.apply(ops.ADD, address, b.const(1), width=width)
    b.connect(address, b.apply(ops.MUX, at_end, b.const(0), following), enable, reset)
    b.connect(wrapped, b.apply(ops.OR, wrapped, at_end), enable, reset)
    b.connect(filled, wrapped, enable, reset)
    return address, filled
