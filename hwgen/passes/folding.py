"""Folding constants and identities, and sharing equal nodes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from typing import Any

from hwgen.errors import Location
from hwgen.ir import Builder, Interval, Netlist, Node, Op, hull, ops, span, wrap
from hwgen.ir.builder import LOOP_BREAKERS
from hwgen.ir.netlist import make_node
from hwgen.passes.untangle import Fields

_UNSHARED = frozenset({ops.MEMORY, ops.INSTANCE, ops.REQUIRE})
_MOST_FIELDS = 8
"""A slice of more fields than this keeps its concatenation, so that sizes stay in proportion."""
_NEED_A_CONSTANT = frozenset({ops.ADD, ops.SUB, ops.MUL, ops.AND, ops.OR, ops.XOR})
"""Their rules apply only with a constant argument, or with two that are the same."""


@lru_cache(maxsize=4096)
def _infer(
    op: Op, width: int, signed: bool, attr: Any, *ranges: Interval
) -> tuple[Interval, int, bool, bool]:
    """A node's range, the fewest bits and the sign that hold it, and if an argument is constant."""
    whole = span(width, signed)
    constants = [lo for lo, hi in ranges if lo == hi]
    if not op.bounds:
        values = hull(ranges[0], Interval(attr, attr))
    elif op.evaluate and len(constants) == len(ranges):
        value = wrap(op.evaluate(attr, *constants), width, signed)
        values = Interval(value, value)
    else:
        values = op.bounds(attr, *ranges)
    if whole.lo <= values.lo and values.hi <= whole.hi:
        return values, values.width, values.lo < 0, bool(constants)
    return whole, width, signed, bool(constants)


class Folder(Builder):
    """A builder that simplifies each node as it is added. It may return an earlier one."""

    def __init__(self) -> None:
        super().__init__()
        self.known: dict[tuple[Any, ...], int] = {}
        self.fields: dict[int, Fields] = {}

    def append(self, node: Node) -> int:
        return self.add(*node)

    def add(
        self,
        op: Op,
        width: int,
        signed: bool,
        args: tuple[int, ...],
        attr: Any,
        name: str | None,
        where: Location | None,
    ) -> int:
        """As `append`, but from a node's fields, which saves making one that folds away."""
        if op is ops.CONST:
            return self.const(wrap(attr, width, signed))
        rule = _RULES.get(op)
        if op.bounds or op is ops.REG or op is ops.STAGE:
            ranges = map(self.ranges.__getitem__, args)
            values, width, signed, constant = _infer(op, width, signed, attr, *ranges)
            if values.lo == values.hi:
                return self.const(values.lo)
            if not constant and op in _NEED_A_CONSTANT and args[0] != args[1]:
                rule = None
            if op.commutative and args[0] > args[1]:
                args = args[::-1]
        else:
            values = span(width, signed)
        key = op, width, signed, args, attr
        index = None if op in _UNSHARED else self.known.get(key)
        if index is None:
            node = make_node((op, width, signed, args, attr, name, where))
            index = rule(self, node) if rule else None
            if index is None:
                index = self._keep(node, values)
            self.known[key] = index
        return self._named(index, name, where) if name else index

    def adopt(self, nodes: Sequence[Node]) -> None:
        """Starts from nodes as they are. New ones are not shared with these."""
        ranges = self.ranges
        for index, (op, width, signed, args, attr, _, _) in enumerate(nodes):
            if op.bounds or op is ops.STAGE or (op is ops.REG and max(args) < index):
                ranges.append(_infer(op, width, signed, attr, *map(ranges.__getitem__, args))[0])
            else:
                ranges.append(span(width, signed))
        self.nodes += nodes

    def _keep(self, node: Node, values: Interval) -> int:
        self.nodes.append(node)
        self.ranges.append(values)
        return len(self.nodes) - 1

    def _named(self, index: int, name: str, where: Location | None) -> int:
        """The user's name survives: on the node that stands for theirs, or on a copy of it."""
        node = self.nodes[index]
        if node.name == name or node.op is ops.CONST:
            return index
        if node.name or node.op is ops.INPUT:
            copy = Node(ops.SLICE, node.width, node.signed, (index,), 0, name, where)
            return self._keep(copy, self.ranges[index])
        self.nodes[index] = node._replace(name=name)
        return index

    def value(self, index: int) -> int | None:
        node = self.nodes[index]
        return node.attr if node.op is ops.CONST else None

    def like(self, node: Node, op: Op, *args: int, attr: Any = None) -> int:
        """Another operation, with the node's type."""
        return self.append(make_node((op, node.width, node.signed, args, attr, None, node.where)))

    def cast(self, node: Node, arg: int) -> int:
        return self.like(node, ops.SLICE, arg, attr=0)

    def shifted(self, node: Node, arg: int, amount: int) -> int:
        if amount >= node.width:
            return self.const(0)
        return self.like(node, ops.CONCAT, arg, self.const(0), attr=(node.width - amount, amount))


def _operand_and_constant(b: Folder, node: Node) -> tuple[int, int | None]:
    """For a commutative operation. The constant is reduced to the bits that matter."""
    x, y = node.args
    x, value = (y, b.value(x)) if b.nodes[x].op is ops.CONST else (x, b.value(y))
    return x, value and wrap(value, node.width, False)


def _log2(value: int | None) -> int | None:
    return value.bit_length() - 1 if value and value > 0 and value.bit_count() == 1 else None


def _add(b: Folder, node: Node) -> int | None:
    x, value = _operand_and_constant(b, node)
    return b.cast(node, x) if value == 0 else None


def _sub(b: Folder, node: Node) -> int | None:
    x, y = node.args
    return b.const(0) if x == y else b.cast(node, x) if b.value(y) == 0 else None


def _mul(b: Folder, node: Node) -> int | None:
    x, value = _operand_and_constant(b, node)
    if value == 0:
        return b.const(0)
    amount = _log2(value)
    return None if amount is None else b.shifted(node, x, amount)


def _div(b: Folder, node: Node) -> int | None:
    amount = _log2(b.value(node.args[1]))
    return None if amount is None else b.like(node, ops.SLICE, node.args[0], attr=amount)


def _mod(b: Folder, node: Node) -> int | None:
    bits = _log2(b.value(node.args[1]))
    return None if bits is None else b.cast(node, b.bits(node.args[0], 0, bits))


def _and(b: Folder, node: Node) -> int | None:
    x, value = _operand_and_constant(b, node)
    if value is None:
        return b.cast(node, x) if x == node.args[1] else None
    bits = _log2(value + 1)
    return None if bits is None else b.cast(node, b.bits(x, 0, bits))


def _or(b: Folder, node: Node) -> int | None:
    x, value = _operand_and_constant(b, node)
    if value == (1 << node.width) - 1:
        return b.const(wrap(-1, node.width, node.signed))
    return b.cast(node, x) if value == 0 or node.args[0] == node.args[1] else None


def _xor(b: Folder, node: Node) -> int | None:
    x, value = _operand_and_constant(b, node)
    if value == (1 << node.width) - 1:
        return b.like(node, ops.NOT, x)
    return b.const(0) if node.args[0] == node.args[1] else _add(b, node)


def _not(b: Folder, node: Node) -> int | None:
    inner = b.nodes[node.args[0]]
    twice = inner.op is ops.NOT and inner.width >= node.width and not inner.name
    return b.cast(node, inner.args[0]) if twice else None


def _shl(b: Folder, node: Node) -> int | None:
    amount = b.value(node.args[1])
    return None if amount is None else b.shifted(node, node.args[0], amount)


def _shr(b: Folder, node: Node) -> int | None:
    amount = b.value(node.args[1])
    return None if amount is None else b.like(node, ops.SLICE, node.args[0], attr=amount)


def _compare(b: Folder, node: Node) -> int | None:
    x, y = node.args
    if x == y:
        return b.const(wrap(int(node.op in (ops.EQ, ops.LE)), node.width, node.signed))
    x, value = (y, b.value(x)) if b.nodes[x].op is ops.CONST else (x, b.value(y))
    if value is None:
        return None
    if not node.op.commutative:
        above = x == y
        return _threshold(b, node, x, value + (above == (node.op is ops.LT)), above)
    if b.ranges[x] == (0, 1):
        same = (node.op is ops.EQ) == (value == 1)
        return b.cast(node, x if same else b.apply(ops.NOT, x, width=1))
    return None


def _threshold(b: Folder, node: Node, x: int, bound: int, above: bool) -> int | None:
    """`x >= bound`, or `x < bound`. Against 0 or a power of two, it needs no carry chain."""
    width, low = b.nodes[x].width, _log2(bound)
    if bound == 0:
        low = width - 1
    elif low is None or b.ranges[x].signed:
        return None
    any_set = above == (bound != 0)
    return b.like(node, ops.NE if any_set else ops.EQ, b.bits(x, low, width - low), b.const(0))


def _mux(b: Folder, node: Node) -> int | None:
    c, t, f = node.args
    if (value := b.value(c)) is not None or t == f:
        return b.cast(node, t if value else f)
    if b.nodes[c].op is ops.NOT and b.ranges[b.nodes[c].args[0]] == (0, 1) and not b.nodes[c].name:
        return b.like(node, ops.MUX, b.nodes[c].args[0], f, t)
    if b.value(t) == 1 and b.ranges[f].lo == 0 and b.ranges[f].hi <= 1:
        return b.like(node, ops.OR, c, f)
    if b.value(f) == 0 and b.ranges[t] == (0, 1):
        return b.like(node, ops.AND, c, t)
    return None


def _select(b: Folder, node: Node) -> int | None:
    index, *items = node.args
    lo, hi = b.ranges[index]
    if lo >= 0 and hi < len(items) and len(set(items[lo : hi + 1])) == 1:
        return b.cast(node, items[lo])
    if (lo, hi) == (0, 1):
        return b.like(node, ops.MUX, index, items[1] if items[1:] else b.const(0), items[0])
    return b.like(node, ops.SELECT, index, *items[: hi + 1]) if hi + 1 < len(items) else None


def _slice(b: Folder, node: Node) -> int | None:
    source, low = node.args[0], node.attr
    inner = b.nodes[source]
    if low == 0 and node.span.holds(inner.span):
        return source
    if low >= inner.width:  # only the sign is left
        return b.like(node, ops.SLICE, source, attr=inner.width - 1) if inner.signed else b.const(0)
    if inner.name or (inner.signed and low + node.width > inner.width):
        return None
    width = min(node.width, inner.width - low)
    part = node._replace(width=width, signed=node.signed and width == node.width)
    if inner.op is ops.SLICE:
        return b.like(part, ops.SLICE, inner.args[0], attr=inner.attr + low)
    if inner.op is ops.CONCAT:
        fields = b.fields.get(source) or b.fields.setdefault(source, Fields(inner))
        parts = list(islice(fields.overlapping(low, width), _MOST_FIELDS + 1))[::-1]
        if len(parts) <= _MOST_FIELDS and (len(parts) < len(inner.args) or len(parts) == 1):
            args = [b.bits(*p) if p[1] else p[0] for p in parts]
            return b.like(part, ops.CONCAT, *args, attr=tuple(p[2] for p in parts))
    return None


def _concat(b: Folder, node: Node) -> int | None:
    runs: list[tuple[int, int, int]] = []  # lowest first: a source, its lowest bit, a width
    room = node.width
    for arg, width in zip(node.args[::-1], node.attr[::-1]):
        width = min(width, room)
        room -= width
        part = b.nodes[arg]
        sliced = part.op is ops.SLICE and part.width >= width and not part.name
        source, low = (part.args[0], part.attr) if sliced else (arg, 0)
        last, last_low, last_width = runs[-1] if runs else (-1, 0, 0)
        if source == last and low == last_low + last_width:
            runs[-1] = last, last_low, last_width + width
        elif runs and part.op is ops.CONST and (below := b.value(last)) is not None:
            joined = wrap(part.attr, width, False) << last_width | wrap(below, last_width, False)
            runs[-1] = b.const(joined), 0, last_width + width
        elif width:
            runs.append((source, low, width))
    if runs and b.value(runs[-1][0]) == 0:
        runs.pop()
    if len(runs) <= 1:
        return b.cast(node, b.bits(*runs[0])) if runs else b.const(0)
    widths = tuple(run[2] for run in runs[::-1])
    if widths == node.attr:
        return None
    args = [b.bits(*run) if run[1] else run[0] for run in runs[::-1]]
    return b.like(node, ops.CONCAT, *args, attr=widths)


def _reg(b: Folder, node: Node) -> int | None:
    return b.const(node.attr) if b.value(node.args[1]) == 0 else None


def _memory(b: Folder, node: Node) -> int | None:
    reset, *ports = node.args
    live = [
        a for i in range(0, len(ports), 3) if b.value(ports[i + 2]) != 0 for a in ports[i : i + 3]
    ]
    return b.like(node, ops.MEMORY, reset, *live, attr=node.attr) if live != ports else None


def _read(b: Folder, node: Node) -> int | None:
    memory, address = b.nodes[node.args[0]], b.value(node.args[1])
    if address is None or (len(memory.args) > 1 and 0 <= address < memory.attr.depth):
        return None
    word = memory.attr.init[address] if 0 <= address < len(memory.attr.init) else 0
    return b.const(wrap(word, node.width, node.signed))


def _require(b: Folder, node: Node) -> int | None:
    return b.const(0) if b.value(node.args[0]) == 1 else None


_RULES: dict[Op, Callable[[Folder, Node], int | None]] = {
    ops.ADD: _add,
    ops.SUB: _sub,
    ops.MUL: _mul,
    ops.DIV: _div,
    ops.MOD: _mod,
    ops.AND: _and,
    ops.OR: _or,
    ops.XOR: _xor,
    ops.NOT: _not,
    ops.SHL: _shl,
    ops.SHR: _shr,
    ops.EQ: _compare,
    ops.NE: _compare,
    ops.LT: _compare,
    ops.LE: _compare,
    ops.MUX: _mux,
    ops.SELECT: _select,
    ops.SLICE: _slice,
    ops.CONCAT: _concat,
    ops.REG: _reg,
    ops.MEMORY: _memory,
    ops.READ: _read,
    ops.REQUIRE: _require,
}


def _stuck(nodes: Sequence[Node], index: int) -> bool:
    """Whether a node in a loop is a register that never leaves its initial value."""
    node = nodes[index]
    if node.op is not ops.REG:
        return False
    enable = nodes[node.args[1]]
    return node.args[0] == index or (enable.op is ops.CONST and not enable.attr)


def fold(netlist: Netlist) -> Netlist:
    """Leaves dead nodes behind. It is `rewrite` written out, as every design comes through here."""
    b = Folder()
    new: list[int] = []
    moved = new.__getitem__
    open_loops = []
    for index, node in enumerate(netlist.nodes):
        op, width, signed, args, attr, name, b.where = node
        if op is ops.SLICE and not attr and not name and b.nodes[new[args[0]]][1:3] == node[1:3]:
            new.append(new[args[0]])  # what narrowing leaves of most wraps
        elif op not in LOOP_BREAKERS or max(args) < index:
            new.append(b.add(op, width, signed, tuple(map(moved, args)), attr, name, b.where))
        elif _stuck(netlist.nodes, index):
            new.append(b.const(attr))
        else:
            open_loops.append(index)
            new.append(Builder.append(b, node))
    for index in open_loops:
        b.connect(new[index], *map(moved, netlist.nodes[index].args))
    return replace(netlist, nodes=tuple(b.nodes), results=tuple(map(moved, netlist.results)))
