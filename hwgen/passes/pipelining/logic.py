"""How to split adders, comparators, shifters, selectors and tables."""

from __future__ import annotations

from bisect import bisect_right
from functools import partial

from hwgen.ir import Builder, Contents, Interval, Node, Op, Register, hull, ops
from hwgen.ir.expansions import expand_count, matches, tree
from hwgen.passes.pipelining.splitting import Rule, Splitter

_PACKING = 3
"""An operation that is free to split is split if it takes a third of a cycle, to fill cycles."""
_SHORTEST_CHAIN = 4
_LARGEST_TABLE_IN_LOGIC = 1 << 16
"""In bits, on a chip that has block RAM."""


def _add(b: Splitter, node: Node) -> int | None:
    if not b.is_slow(node):
        return None
    width = min(node.width, max(b.nodes[arg].width for arg in node.args) + 2)
    if node.op is ops.SUB and b.chip.delays.invert and b.value(node.args[1]) is None:
        # As x + ~y + 1, a register can go between the inverter and the carry chain.
        x, y = node.args[0], b.apply(ops.NOT, node.args[1], width=width)
        x, y = (b.join([(value, width), (b.const(1), 1)]) for value in (x, y))
        return b.bits(b.apply(ops.ADD, x, y, width=width + 1), 1, width, signed=True)
    longest = bisect_right(range(width + 2), b.budget, key=b.chip.delays.add) - 3
    has_chains = b.chip.family.lut_inputs and longest >= _SHORTEST_CHAIN
    return _carry_stages(b, node, width, longest) if has_chains else _prefix_adder(b, node, width)


def _carry_stages(b: Splitter, node: Node, width: int, longest: int) -> int:
    """An adder as several short carry chains. Each takes the carry of the one before."""
    step = -(-width // -(-width // longest))
    parts, carry = [], None
    for low in range(0, width, step):
        size = min(step, width - low)
        x, y = (b.bits(arg, low, size) for arg in node.args)
        extra = int(carry is not None)
        if carry is not None:
            x = b.join([(x, size), (b.const(int(node.op is ops.ADD)), 1)])
            y = b.join([(y, size), (carry, 1)])
        total = b.apply(node.op, x, y, width=size + extra + 1)
        parts.append((b.bits(total, extra, size), size))
        carry = b.bits(total, extra + size, 1)
    return b.join(parts[::-1], signed=True)


def _prefix_adder(b: Splitter, node: Node, width: int) -> int:
    """A Kogge-Stone adder, made of gates. It computes x - y as ~(~x + y)."""

    def gate(op: Op, *args: int) -> int:
        return b.apply(op, *args, width=width)

    x, y = node.args
    x = gate(ops.NOT, x) if node.op is ops.SUB else x
    half_sum = propagate = gate(ops.XOR, x, y)
    generate = gate(ops.AND, x, y)
    for level in range(max(width - 2, 0).bit_length()):
        below = [b.left(value, 1 << level, width) for value in (generate, propagate)]
        generate = gate(ops.OR, generate, gate(ops.AND, propagate, below[0]))
        propagate = gate(ops.AND, propagate, below[1])
    total = gate(ops.XOR, half_sum, b.left(generate, 1, width))
    return b.bits(gate(ops.NOT, total) if node.op is ops.SUB else total, 0, width, signed=True)


def _compare(b: Splitter, node: Node) -> int | None:
    """The high halves decide, unless they are equal."""
    if (sign := _by_difference(b, node)) is not None:
        return sign
    half = max(b.nodes[arg].width for arg in node.args) // 2
    if not half or not b.is_slow(node):
        return None
    highs = [b.high(arg, half) for arg in node.args]
    lows = b.apply(node.op, *[b.bits(arg, 0, half) for arg in node.args])
    if node.op.commutative:
        return b.apply(ops.AND if node.op is ops.EQ else ops.OR, b.apply(node.op, *highs), lows)
    return b.apply(ops.MUX, b.apply(ops.EQ, *highs), lows, b.apply(ops.LT, *highs))


def _by_difference(b: Splitter, node: Node) -> int | None:
    """A comparison as the sign of a difference, where that is quicker.

    Yosys follows the carry of `<` with an inverter, and gives `<=` a test for equality besides.
    For signs it takes two carries from the chain, which nextpnr must then break.
    """
    is_or_equal, is_signed = node.op is ops.LE, any(b.nodes[arg].signed for arg in node.args)
    gains = is_or_equal or is_signed or b.chip.family.chain_subtracts
    if node.op.commutative or not b.chip.family.placer or not gains:
        return None
    if b.chip.cost(b.nodes, node).merges is not None:
        return None  # it is plain logic

    def against(value: int, limit: int) -> tuple[int, int]:
        zeros = max((limit & -limit).bit_length() - 1, 0)
        return b.high(value, zeros), b.const(limit >> zeros)

    assert ops.SUB.bounds
    x, y = node.args
    if (low := b.value(x)) is not None:  # a constant is subtracted, which takes no inverter
        args, inverts = against(y, low + (not is_or_equal)), True
    elif (high := b.value(y)) is not None:
        args, inverts = against(x, high + is_or_equal), False
    else:
        args, inverts = (y, x) if is_or_equal else (x, y), is_or_equal
    width = hull(ops.SUB.bounds(None, *[b.ranges[arg] for arg in args]), Interval(-1, -1)).width
    if b.is_slow(difference := Node(ops.SUB, width, True, args, where=b.where)):
        return None
    sign = b.bits(b.append(difference), width - 1, 1)
    return b.apply(ops.NOT, sign, width=1) if inverts else sign


def _parity(b: Splitter, node: Node) -> int | None:
    (value,) = node.args
    half = b.nodes[value].width // 2
    if not half or not b.is_slow(node):
        return None
    halves = b.high(value, half), b.bits(value, 0, half)
    return b.apply(ops.XOR, *[b.apply(ops.PARITY, part) for part in halves])


def _count(b: Splitter, node: Node) -> int | None:
    return expand_count(b, node) if b.is_slow(node, _PACKING) else None


def _shift(b: Splitter, node: Node) -> int | None:
    """A multiplexer for each bit of the amount, in the order that keeps values narrowest."""
    if not b.is_slow(node, _PACKING):
        return None
    value, amount = node.args
    is_left = node.op is ops.SHL
    reach = node.width if is_left else b.nodes[value].width
    bits = min(b.ranges[amount].width, (reach - 1).bit_length())
    for bit in range(bits) if is_left else reversed(range(bits)):
        moved = b.left(value, 1 << bit, node.width) if is_left else b.high(value, 1 << bit)
        width = node.width if is_left else node.width + (1 << bit) - 1
        value = b.low(ops.MUX, width, b.bits(amount, bit, 1), moved, value)
    emptied = b.const(0) if is_left else b.high(node.args[0], reach)
    too_far = b.apply(ops.NE, b.high(amount, bits), b.const(0))
    return b.low(ops.MUX, node.width, too_far, emptied, value)


def _select(b: Splitter, node: Node) -> int | None:
    if not b.is_slow(node, _PACKING):
        return None
    index, *items = node.args
    zero, bits = b.const(0), (len(items) - 1).bit_length()
    for bit in range(bits):
        odd = b.bits(index, bit, 1)
        pairs = zip([*items[1::2], zero], items[::2])
        items = [b.low(ops.MUX, node.width, odd, *pair) for pair in pairs]
    inside = b.apply(ops.EQ, b.high(index, bits), zero)
    return b.low(ops.MUX, node.width, inside, items[0], zero)


def _case(b: Splitter, node: Node) -> int | None:
    """Each case passes its value or zero, and a tree of ORs joins them."""
    if not b.is_slow(node):
        return None
    subject, *items = node.args
    either, zero = partial(b.low, ops.OR, node.width), b.const(0)
    hits = [matches(b, subject, values) for values in node.attr.values]
    hits.append(b.apply(ops.NOT, tree(either, hits), width=1))
    by_item: dict[int, list[int]] = {}
    for item, hit in zip(items, hits):
        by_item.setdefault(item, []).append(hit)
    gated = [b.low(ops.MUX, node.width, tree(either, h), item, zero) for item, h in by_item.items()]
    return tree(either, gated)


def _read(b: Splitter, node: Node) -> int | None:
    """A large memory gets the register that makes it block RAM. A slow table is halved."""
    memory, address = b.nodes[node.args[0]], node.args[1]
    depth, init = memory.attr.depth, memory.attr.init
    is_table = memory.is_rom
    if b.chip.is_block_ram(memory):
        is_small = depth * memory.width <= _LARGEST_TABLE_IN_LOGIC
        if not (is_table and is_small and b.chip.delays.ram_launch > b.period):
            if node in b.in_block_ram:
                return None
            word = Builder.append(b, node._replace(name=None))
            return b.like(node, ops.STAGE, word, attr=Register(0, memory.attr.domain))
    elif not (is_table and b.is_slow(node)):
        return None
    bits = (depth - 1).bit_length() - 1
    if bits < 1:
        return None
    halves = []
    for words in (init[: 1 << bits], init[1 << bits : depth]):
        half = Builder.append(b, memory._replace(attr=Contents(1 << bits, words), name=None))
        is_zero = not any(words)
        halves.append(
            b.const(0) if is_zero else b.like(node, ops.READ, half, b.bits(address, 0, bits))
        )
    return b.like(node, ops.SELECT, b.high(address, bits), *halves)


RULES: dict[Op, Rule] = {
    **dict.fromkeys((ops.ADD, ops.SUB), _add),
    **dict.fromkeys((ops.EQ, ops.NE, ops.LT, ops.LE), _compare),
    **dict.fromkeys((ops.POPCOUNT, ops.BIT_LENGTH), _count),
    **dict.fromkeys((ops.SHL, ops.SHR), _shift),
    ops.PARITY: _parity,
    ops.SELECT: _select,
    ops.CASE: _case,
    ops.READ: _read,
}
