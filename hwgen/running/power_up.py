"""Giving what imported Verilog leaves undefined at power-up another value in each lane."""

from __future__ import annotations

import random
from dataclasses import replace

from hwgen import passes
from hwgen.compiler import flat_model
from hwgen.ir import Builder, Netlist, Node, ops


def with_random_power_up(netlist: Netlist) -> Netlist:
    """The values come from the lane's number, so a run can be repeated."""
    flat, rng = flat_model(netlist), random.Random(0)
    b = Builder(flat.nodes)
    lane = b.append(Node(ops.LANE, 64))

    def word() -> int:
        value = b.apply(ops.ADD, lane, b.const(rng.getrandbits(64)), width=64)
        for _ in range(2):
            value = b.apply(ops.MUL, value, b.const(rng.getrandbits(64) | 1), width=64)
            value = b.apply(ops.XOR, value, b.bits(value, 32, 32), width=64)
        return value

    for index, node in enumerate(flat.nodes):
        if node.op is ops.UNKNOWN and node.attr.lasting:
            words = [word() for _ in range(0, node.width, 64)]
            value = b.apply(ops.CONCAT, *words, attr=(64,) * len(words), width=node.width)
            b.nodes[index] = node._replace(op=ops.WIRE, args=(value,), attr=None)
    return passes.prune(passes.order(replace(flat, nodes=tuple(b.nodes))))
