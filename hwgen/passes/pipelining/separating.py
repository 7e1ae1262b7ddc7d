"""Separating a module with streams into its control, and a datapath that may take stages.

The control is all that some `ready` depends on, which must be known in its own cycle. The rest only
follows the control, so it may run any number of cycles late, and is pipelined like any module.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from hwgen.ir import Builder, Field, Instance, Interface, Netlist, Node, Port, Register, ops
from hwgen.ir.netlist import free_name
from hwgen.passes import optimise, order, prune
from hwgen.passes.graph import components
from hwgen.passes.observing import observed
from hwgen.passes.pipelining.paths import Analysis
from hwgen.passes.pipelining.timing import Chip
from hwgen.passes.pruning import liveness

_NOTHING = Node(ops.CONST, 1, attr=0)
_COPIED = frozenset({ops.CONST, ops.INPUT, ops.RESET, ops.STAGE})
_MOVABLE = _COPIED | {ops.REG, ops.MEMORY, ops.READ, ops.RESULT, ops.PROPERTY}


class Late(NamedTuple):
    """An output stream that the datapath gives."""

    stream: Interface
    places: dict[int, tuple[int, Field]]
    """For each of the module's results that is in its word: its lowest bit there, and its size."""
    width: int
    """Of that word."""


class Parts(NamedTuple):
    control: Netlist
    """Its last output has the state that the datapath reads, at its last inputs."""
    datapath: Netlist
    """It has a valid and a word for each late stream."""
    late: Sequence[Late]


def separated(flat: Netlist, chip: Chip, budget: int) -> Parts | None:
    """None if no slow logic is outside the control."""
    nodes, places = flat.nodes, _places(flat.outputs)
    graph: list[list[int]] = [list(node.args) for node in nodes]
    for index, node in enumerate(nodes):
        if _is_part(nodes, node):
            graph[node.args[0]].append(index)

    def cone(results: Iterable[int], more: Iterable[int] = ()) -> set[int]:
        roots = [*(flat.results[result] for result in results), *more]
        return {index for found in components(graph, roots) for index in found}

    def results_of(streams: Iterable[Interface]) -> set[int]:
        return {r for stream in streams for _, port in stream.members for r in places.get(port, ())}

    everything, fixed = range(len(flat.results)), [i for i, n in enumerate(nodes) if _is_fixed(n)]
    streams = [stream for stream in flat.streams if not stream.is_input]
    early = cone(set(everything) - results_of(streams), fixed)
    slow = {i for i, time in enumerate(Analysis(flat, chip).finishes()) if time > budget} - early
    for found in components(graph):
        if any(index in slow or not slow.isdisjoint(graph[index]) for index in found):
            slow.update(found)
    streams = [s for s in streams if any(flat.results[r] in slow for r in results_of([s]))]
    if not streams:
        return None
    early = cone(set(everything) - results_of(streams), fixed)
    late = [_late(flat, stream) for stream in streams]
    datapath, read = _datapath(flat, early, late, chip)
    return Parts(_control(flat, early, late, read), datapath, late)


def _places(ports: Iterable[Port]) -> dict[str, range]:
    """The numbers of each port's fields."""
    places, end = {}, 0
    for port in ports:
        places[port.name] = range(end, end := end + len(port.fields))
    return places


def _is_part(nodes: Sequence[Node], node: Node) -> bool:
    return node.op is ops.RESULT or (node.op is ops.READ and nodes[node.args[0]].is_ram)


def _is_fixed(node: Node) -> bool:
    """Whether it must stay in its cycle, as an instance whose state may have no reset must."""
    if node.op is ops.INSTANCE:
        return bool(node.attr.netlist.clocked)
    return not node.op.evaluate and node.op not in _MOVABLE


def _late(flat: Netlist, stream: Interface) -> Late:
    """Its word leaves out constants, and holds a value once however often it is given."""
    ports, width = _places(flat.outputs), 0
    held: dict[int, tuple[int, Field]] = {}
    results = [result for port in stream.payload for result in ports[port]]
    for index in (flat.results[result] for result in results):
        if (node := flat.nodes[index]).op is not ops.CONST and index not in held:
            held[index], width = (width, Field(node.width, node.signed)), width + node.width
    places = {r: held[flat.results[r]] for r in results if flat.results[r] in held}
    return Late(stream, places, max(width, 1))


def _datapath(
    flat: Netlist, early: Collection[int], late: Sequence[Late], chip: Chip
) -> tuple[Netlist, list[int]]:
    """Also gives the control's nodes that it reads. It has its own copy of the logic after them."""
    b, ports = Builder(flat.nodes), _places(flat.outputs)
    state = set()
    for index in early:
        node = flat.nodes[index]
        is_table = node.is_rom or (node.op is ops.READ and flat.nodes[node.args[0]].is_rom)
        b.nodes[index] = node._replace(name=None)
        if not (node.op.evaluate or node.op in _COPIED or is_table):
            state.add(index)
            b.nodes[index] = _NOTHING
    outputs, results = list[Port](), list[int]()
    for stream, places, width in late:
        parts = {low: (flat.results[r], field.width) for r, (low, field) in places.items()}
        values, widths = zip(*reversed(parts.values())) if parts else ([b.const(0)], [1])
        results.append(flat.results[ports[stream["valid"]][0]])
        results.append(b.apply(ops.CONCAT, *values, attr=tuple(widths), width=width))
        for role, size in (("valid", 1), ("word", width)):
            name = free_name(f"{role}_{len(outputs) // 2}", flat.port_domains)
            outputs.append(Port(name, (Field(size),)))
    whole = Netlist(f"{flat.name}Datapath", flat.inputs, tuple(outputs), tuple(b.nodes))
    live = liveness(replace(whole, results=tuple(results)))
    read, in_block_ram = sorted(i for i in state if live[i]), chip.ram_registers(flat.nodes)
    inputs = list(flat.inputs)
    for number, index in enumerate(read):
        node = flat.nodes[index]
        name = free_name(f"state_{number}", flat.port_domains)
        inputs.append(Port(name, (Field(node.width, node.signed),)))
        given = node._replace(
            op=ops.INPUT, args=(), attr=len(flat.input_fields) + number, name=None
        )
        # The pipeliner takes each input to come straight from a flip-flop.
        if node.op is not ops.REG or index in in_block_ram:
            given = given._replace(op=ops.STAGE, args=(b.append(given),), attr=Register())
        b.nodes[index] = given
    made = replace(
        whole,
        inputs=tuple(inputs),
        nodes=tuple(b.nodes),
        results=tuple(results),
        domains=flat.domains,
        doc=f"What {flat.name} sends, some cycles after its handshakes.",
        where=flat.where,
    )
    return optimise(order(made)), read


def _control(
    flat: Netlist, early: Collection[int], late: Sequence[Late], read: Sequence[int]
) -> Netlist:
    """It gives zero for each result that is late."""
    nodes = [n if i in early or n.op is ops.CONST else _NOTHING for i, n in enumerate(flat.nodes)]
    results, ports = list(flat.results), _places(flat.outputs)
    for one in late:
        for result in (*one.places, *ports[one.stream["valid"]]):
            results[result] = len(nodes)
    state = Port("state", tuple(Field(nodes[i].width, nodes[i].signed) for i in read))
    outputs = *flat.outputs, state
    return prune(
        replace(flat, outputs=outputs, nodes=(*nodes, _NOTHING), results=(*results, *read))
    )


@observed
def joined(
    control: Netlist, datapath: Netlist, late: Sequence[Late], queues: Sequence[Netlist]
) -> Netlist:
    """The module again, with a queue for each late stream.

    A queue takes `valid`, `word` and the stream's own `ready`. It gives the `ready` that the module
    sees, and then the stream's word and its `valid`.
    """
    b, outputs = Builder(control.nodes), control.outputs[:-1]
    count = sum(len(port.fields) for port in outputs)
    results, state = list(control.results[:count]), control.results[count:]
    sources, sinks = _places(control.inputs), _places(outputs)
    fields = enumerate(control.input_fields)
    pins = [
        b.append(Node(ops.INPUT, f.width, f.signed, (), n)) if f.width else 0 for n, f in fields
    ]
    seen = [pin if f.width else b.const(0) for pin, f in zip(pins, control.input_fields)]
    readies = [sources[one.stream["ready"]][0] for one in late]
    for ready in readies:
        seen[ready] = b.append(Node(ops.WIRE, 1))
    for index, node in enumerate(control.nodes):
        if node.op is ops.INPUT:
            b.nodes[index] = node._replace(op=ops.WIRE, args=(seen[node.attr],), attr=None)
    reset = b.append(Node(ops.RESET, 1, attr=0))

    def placed(module: Netlist, name: str, *args: int) -> list[int]:
        attr = Instance(module, balanced=not module.latency)
        made = b.append(Node(ops.INSTANCE, 0, False, (reset, *args), attr, name, control.where))
        fields = enumerate(module.output_fields)
        return [b.apply(ops.RESULT, made, attr=n, width=field.width) for n, field in fields]

    names = {*(node.name or "" for node in control.nodes), *control.port_domains}
    given = iter(placed(datapath, free_name("datapath", names), *seen, *state))
    for (stream, places, _), ready, queue in zip(late, readies, queues):
        name = free_name(f"{stream.name}_queue", names)
        room, word, valid = placed(queue, name, next(given), next(given), pins[ready])
        b.connect(seen[ready], room)
        results[sinks[stream["valid"]][0]] = valid
        for result, (low, field) in places.items():
            results[result] = b.bits(word, low, field.width, field.signed)
    whole = replace(control, outputs=outputs, nodes=tuple(b.nodes), results=tuple(results))
    return prune(order(whole.with_clock()))
