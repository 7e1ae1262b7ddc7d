"""A netlist that puts a producer on each input stream of a design, and a consumer on each output.

A producer is a queue. The host pushes up to one transfer into it in each cycle, which it can do
for many cycles at once, since it need not know when the design takes them.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from itertools import islice, repeat
from math import lcm

from hwgen import passes
from hwgen.ir import (
    Builder,
    Contents,
    Domain,
    Field,
    Instance,
    Interface,
    MemoryOperands,
    Netlist,
    Node,
    Port,
    Register,
    WritePort,
    ops,
)
from hwgen.ir.expansions import tree
from hwgen.running.probes import inlined

QUEUE_BITS = 14
"""A producer holds fewer than 2**QUEUE_BITS transfers."""
_BIT = Port("", (Field(1),))
_HOST = Domain("hwgen_host", "hwgen_host_clk", "hwgen_host_rst")


def period_of(design: Netlist) -> int:
    """The cycles after which an idle design's phase counters are all back where they were."""
    return lcm(*(module.interval for module in design.modules()))


def stream_bench(design: Netlist, simulated: bool) -> Netlist:
    """The design with its partners.

    Its inputs are those of the design, where an input stream's `valid` pushes its payload into the
    queue, and an output stream's `ready` is that of the consumer. Then comes a bit for each input
    stream, which lets its producer offer a transfer. Its outputs are those of the design, then a
    bit for each stream that is 1 in a transfer, and last a bit that is 1 once in each period that
    changed any state that the handshakes depend on.

    With several domains, each stream's clock edges are a further input. The partners are then in a
    last domain of their own, which has an edge in every row.
    """
    b = Builder()
    several = len(design.domains) > 1
    domains = tuple(range(max(len(design.domains), 1)))
    host = len(domains) * several
    resets = [b.append(Node(ops.RESET, 1, attr=domain)) for domain in domains]
    sources = [stream for stream in design.streams if stream.is_input]
    inputs = [*design.inputs, *[_BIT] * (len(sources) + several * len(design.streams))]
    fields = [field for port in inputs for field in port.fields]
    pins = [_value(b, ops.INPUT, field, (), k) for k, field in enumerate(fields)]
    placed = b.append(Node(ops.INSTANCE, 0, attr=Instance(design, 0, domains, balanced=False)))
    results = [_value(b, ops.RESULT, f, (placed,), k) for k, f in enumerate(design.output_fields)]
    left = iter([*pins[: len(design.input_fields)], *results])
    nodes = {p.name: list(islice(left, len(p.fields))) for p in (*design.inputs, *design.outputs)}
    extra = pins[len(design.input_fields) :]
    edges = zip(design.streams, extra[len(sources) :] or repeat(b.const(1)))
    readys = {stream: b.apply(ops.AND, *nodes[stream["ready"]], edge) for stream, edge in edges}
    for stream, offering in zip(sources, extra):
        _add_producer(b, stream, nodes, offering, readys[stream], host)
    b.connect(placed, *resets, *[n for p in design.inputs for n in nodes[p.name]])
    moved = [b.apply(ops.AND, *nodes[s["valid"]], readys[s]) for s in design.streams]
    shown = *results, *moved, b.const(1)
    outputs = [*design.outputs, *[_BIT] * (len(moved) + 1)]
    bench = Netlist(
        "hwgen_streams",
        tuple(replace(port, name=f"in{k}") for k, port in enumerate(inputs)),
        tuple(replace(port, name=f"out{k}") for k, port in enumerate(outputs)),
        tuple(b.nodes),
        shown,
        domains=(*design.domains, *[_HOST] * several),
    )
    bench = passes.order(bench.with_clock())
    period = 1 if several else period_of(design)
    return _with_change_flag(inlined(bench, simulated), len(moved), host, period)


def _value(b: Builder, op: ops.Op, field: Field, args: tuple[int, ...], number: int) -> int:
    return b.apply(op, *args, attr=number, width=field.width, signed=field.signed)


def _add_producer(
    b: Builder,
    stream: Interface,
    nodes: dict[str, list[int]],
    offering: int,
    ready: int,
    domain: int,
) -> None:
    """Puts a queue between the host and the stream's inputs, which it changes in `nodes`."""
    (push,), one, reset = nodes[stream["valid"]], b.const(1), b.const(0)
    head, tail, waiting = (
        b.append(Node(ops.REG, width, attr=Register(0, domain)))
        for width in (QUEUE_BITS, QUEUE_BITS, 1)
    )
    empty = b.apply(ops.EQ, head, tail)
    has_one = b.apply(ops.OR, b.apply(ops.NE, head, tail), push)
    # Once it has offered a transfer, a producer must go on offering it.
    valid = b.apply(ops.AND, has_one, b.apply(ops.OR, offering, waiting))
    b.connect(waiting, b.apply(ops.MUX, ready, b.const(0), valid), one, reset)
    for pointer, advance in ((head, b.apply(ops.AND, valid, ready)), (tail, push)):
        b.connect(pointer, b.apply(ops.ADD, pointer, one, width=QUEUE_BITS), advance, reset)
    nodes[stream["valid"]] = [valid]

    def queued(pushed: int) -> int:
        if b.nodes[pushed].op is ops.CONST:
            return pushed
        add = partial(b.apply, width=b.nodes[pushed].width, signed=b.nodes[pushed].signed)
        operands = MemoryOperands(reset, [WritePort(tail, pushed, push)])
        memory = add(ops.MEMORY, *operands.args, attr=Contents(1 << QUEUE_BITS, (), domain))
        return add(ops.MUX, empty, pushed, add(ops.READ, memory, head))

    for name in stream.payload:
        nodes[name] = [queued(pushed) for pushed in nodes[name]]


def _with_change_flag(bench: Netlist, streams: int, domain: int, period: int) -> Netlist:
    """Drives the last output. It stays 1 if a handshake depends on state inside an extern."""
    cone, pending = set[int](), list(bench.results[-1 - streams : -1])
    while pending:
        if (index := pending.pop()) not in cone:
            cone.add(index)
            pending += bench.nodes[index].args
    b = Builder(bench.nodes)
    zero, one = b.const(0), b.const(1)
    phase = b.append(Node(ops.REG, period.bit_length(), attr=Register(0, domain)))
    looks = b.apply(ops.EQ, phase, b.const(period - 1)) if period > 1 else one
    after = b.apply(ops.ADD, phase, one, width=period.bit_length())
    b.connect(phase, after, one, looks)
    changes, writes = [zero], [zero]

    def before(index: int, enable: int) -> int:
        _, width, signed, *_ = b.nodes[index]
        return b.append(Node(ops.REG, width, signed, (index, enable, zero), Register(0, domain)))

    for index in sorted(cone):
        node = bench.nodes[index]
        if node.op in (ops.REG, ops.STAGE):
            changes.append(b.apply(ops.NE, index, before(index, looks)))
        elif node.op is ops.MEMORY:
            writes += [before(port.enable, one) for port in MemoryOperands.of(node.args).ports]
        elif node.op is ops.INSTANCE and node.attr.netlist.clocked:
            return bench
    any_of = partial(tree, partial(b.apply, ops.OR))
    changed = any_of([b.apply(ops.AND, looks, any_of(changes)), *writes])
    return replace(bench, nodes=tuple(b.nodes), results=(*bench.results[:-1], changed))
