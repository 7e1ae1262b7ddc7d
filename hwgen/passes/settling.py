"""Finding the registers that never leave their initial values, such as those of a unit tied off.

Each register is taken to be constant until its inputs show otherwise. So this finds groups that
only keep each other still, which no rule about one node can.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from heapq import heappop, heappush

from hwgen.ir import Interval, Netlist, Node, RegisterOperands, ops, wrap
from hwgen.ir.names import Kept
from hwgen.passes.observing import observed


@observed
def settle(netlist: Netlist) -> Netlist:
    """With constants in their place. It gives the netlist itself if there are none."""
    nodes = netlist.nodes
    registers = [index for index, node in enumerate(nodes) if node.op in (ops.REG, ops.STAGE)]
    if not registers:
        return netlist
    users: list[list[int]] = [[] for _ in nodes]
    values: list[int | None] = []
    """Each node's only value so far, or None once it may have another."""
    for index, node in enumerate(nodes):
        for arg in node.args:
            users[arg].append(index)
        is_register = node.op in (ops.REG, ops.STAGE) and type(node.name) is not Kept
        values.append(node.attr.init if is_register else _value(nodes, node, values))
    pending, waiting = list(registers), set(registers)
    while pending:
        waiting.remove(index := heappop(pending))
        if values[index] is not None and _value(nodes, nodes[index], values) != values[index]:
            values[index] = None
            for user in users[index]:
                if values[user] is not None and user not in waiting:
                    waiting.add(user)
                    heappush(pending, user)
    still = {index for index in registers if values[index] is not None}
    if not still:
        return netlist
    settled = (
        Node(ops.CONST, node.width, node.signed, (), values[index]) if index in still else node
        for index, node in enumerate(nodes)
    )
    return replace(netlist, nodes=tuple(settled))


def _value(nodes: Sequence[Node], node: Node, values: Sequence[int | None]) -> int | None:
    """A node's value, or a register's next, if those of its arguments decide it."""
    op = node.op
    if type(node.name) is Kept or not (op.evaluate or op is ops.REG or op is ops.STAGE):
        return None
    args = [values[arg] for arg in node.args]
    if op is ops.REG:
        register = RegisterOperands(*args)
        value = node.attr.init if register.enable == 0 else register.next
    elif op is ops.STAGE:
        value = args[0]
    elif None not in args:
        assert op.evaluate
        value = op.evaluate(node.attr, *args)
    elif op is ops.MUX:
        same = args[1] if args[1] == args[2] else None
        value = same if args[0] is None else args[2 - args[0]]
    elif op is ops.OR and node.width == 1 and any(arg is not None and arg & 1 for arg in args):
        value = 1
    else:
        assert op.bounds
        spans = (nodes[a].span if n is None else Interval(n, n) for a, n in zip(node.args, args))
        lo, hi = op.bounds(node.attr, *spans)
        value = lo if lo == hi else None
    return None if value is None else wrap(value, node.width, node.signed)
