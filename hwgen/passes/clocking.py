"""Putting a design on one clock, with the edges of its own clocks as inputs.

Every engine runs the result, so none knows of domains, crossings or asynchronous resets. A row is
then a moment, at the end of which some of the design's clocks have an edge.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial, reduce

from hwgen.ir import (
    Builder,
    Domain,
    Field,
    MemoryOperands,
    Netlist,
    Node,
    Port,
    PropertyOperands,
    Register,
    RegisterOperands,
    ops,
)
from hwgen.ir.netlist import free_name
from hwgen.passes.observing import observed
from hwgen.passes.ordering import order
from hwgen.passes.pruning import prune


def reset_input(domain: Domain) -> str:
    return f"{domain.name}_rst"


def clock_inputs(domains: Sequence[Domain]) -> tuple[Port, ...]:
    """The inputs that follow a design's own: each domain's edges, and then each one's reset."""
    names = [*(domain.name for domain in domains), *map(reset_input, domains)]
    return tuple(Port(name, (Field(1),)) for name in names if len(domains) > 1)


def late_input(names: Iterable[str]) -> str:
    """The name of the input for late bits, beside those ports and domains."""
    return free_name("late", set(names))


def late_crossings(flat: Netlist) -> list[int]:
    """The crossings between different clocks, in the order of their bits in that input."""
    clocks = [domain.clock for domain in flat.domains]
    found = [
        (node.attr.key, index)
        for index, node in enumerate(flat.nodes)
        if node.op is ops.CROSSING and clocks and clocks[node.attr.source] != clocks[node.attr.sink]
    ]
    return [index for _, index in sorted(found)]


@observed
def on_one_clock(flat: Netlist, *, late: bool = False) -> Netlist:
    """With `clock_inputs` after its own. The reset resets all, with an edge of every clock.

    With `late`, a last input has a bit for each bit of each crossing. Where that is 1, a bit that
    changed at the last edge of its own clock keeps its old value until the other clock has had one.
    """
    special = (
        node.op is ops.CROSSING or (node.op is ops.REG and node.attr.asynchronous)
        for node in flat.nodes
    )
    if len(flat.domains) < 2 and not any(special):
        return flat
    return _Lowering(flat, late).run()


class _Lowering:
    def __init__(self, flat: Netlist, late: bool) -> None:
        self.flat, self.b = flat, Builder(flat.nodes)
        b, count = self.b, len(flat.domains)
        self.inputs = [*flat.inputs, *clock_inputs(flat.domains)]
        self.reset = b.append(Node(ops.RESET, 1, attr=0))
        self.edges, self.resets = [b.const(1)], [self.reset]
        if count > 1:
            first = len(flat.input_fields)
            given = [b.append(Node(ops.INPUT, 1, attr=first + n)) for n in range(2 * count)]
            given = [self._any(self.reset, bit) for bit in given]
            self.edges, self.resets = given[:count], given[count:]
        self.late: dict[int, int] = {}
        """For each crossing that may be late, which of its bits are."""
        if late and (crossings := late_crossings(flat)):
            width = sum(flat.nodes[index].width for index in crossings)
            bits = b.append(Node(ops.INPUT, width, attr=len(flat.input_fields) + 2 * count))
            names = [port.name for port in (*self.inputs, *flat.outputs)]
            self.inputs.append(Port(late_input(names), (Field(width),)))
            for index in crossings[::-1]:
                width -= flat.nodes[index].width
                self.late[index] = b.bits(bits, width, flat.nodes[index].width)

    def _all(self, *bits: int) -> int:
        return reduce(partial(self.b.apply, ops.AND, width=1), bits)

    def _any(self, *bits: int) -> int:
        return reduce(partial(self.b.apply, ops.OR, width=1), bits)

    def _no(self, bit: int) -> int:
        return self.b.apply(ops.NOT, bit, width=1)

    def run(self) -> Netlist:
        b = self.b
        for index, node in enumerate(self.flat.nodes):
            b.where = node.where
            if node.op is ops.RESET:
                b.nodes[index] = Node(ops.WIRE, 1, False, (self.resets[node.attr],))
            elif node.op is ops.CROSSING:
                value = self._late(index, node) if index in self.late else node.args[0]
                b.nodes[index] = node._replace(op=ops.SLICE, args=(value,), attr=0)
            elif node.op is ops.REG or (node.op is ops.STAGE and len(self.edges) > 1):
                b.nodes[index] = self._register(node)
            elif node.op is ops.MEMORY:
                memory = MemoryOperands.of(node.args)
                args = replace(memory, reset=self._idle(memory.reset, node.attr.domain)).args
                b.nodes[index] = node._replace(args=args, attr=replace(node.attr, domain=0))
            elif node.op is ops.PROPERTY:
                check = PropertyOperands.of(node.args)
                args = replace(check, reset=self._idle(check.reset, node.attr.domain)).args
                # A row is a moment, so a count of one clock's cycles no longer leads to a row.
                latency = node.attr.latency * (len(self.edges) == 1)
                attr = node.attr._replace(domain=0, latency=latency)
                b.nodes[index] = node._replace(args=args, attr=attr)
        lowered = replace(self.flat, nodes=tuple(b.nodes), inputs=tuple(self.inputs))
        return prune(order(replace(lowered, domains=(Domain(),) if self.flat.domains else ())))

    def _idle(self, reset: int, domain: int) -> int:
        return self._any(reset, self._no(self.edges[domain]))

    def _register(self, node: Node) -> Node:
        b, (init, domain, asynchronous, power_up, _) = self.b, node.attr
        always = (b.const(1), b.const(0)) if node.op is ops.STAGE else ()
        value, enable, reset = RegisterOperands(*node.args, *always)
        enable = self._all(enable, self.edges[domain])
        if not asynchronous:
            args = value, enable, self._all(reset, self.edges[domain])
            return node._replace(op=ops.REG, args=args, attr=Register(init))
        args = value, enable, reset
        if power_up is not None:
            args = (
                b.apply(ops.MUX, reset, b.const(init), value),
                self._any(enable, reset),
                b.const(0),
            )
        attr = Register(init if power_up is None else power_up)
        held = b.append(node._replace(args=args, attr=attr, name=None))
        return node._replace(op=ops.MUX, args=(reset, b.const(init), held), attr=None)

    def _late(self, index: int, node: Node) -> int:
        b, (value,) = self.b, node.args
        source, sink = self.edges[node.attr.source], self.edges[node.attr.sink]
        either, arms = self._any(source, sink), b.const(1)
        if node.attr.is_word:  # an edge of the sink may change the address, which is never late
            writes = [
                port.enable
                for memory in self.flat.nodes
                if memory.op is ops.MEMORY and memory.attr.domain == node.attr.source
                for port in MemoryOperands.of(memory.args).ports
            ]
            arms = self._all(self._no(sink), self._any(b.const(0), *writes))
        add = partial(b.apply, width=node.width, signed=node.signed)
        old = add(ops.REG, value, either, b.const(0), attr=Register())
        armed = b.apply(ops.REG, arms, either, self.reset, attr=Register(), width=1)
        changed = add(ops.AND, add(ops.XOR, value, old), self.late[index])
        return add(ops.XOR, value, add(ops.MUX, armed, changed, b.const(0)))
