"""Making an imported netlist the model of a block: its ports, its pins and its latency."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial, reduce

from hwgen import passes
from hwgen.errors import DesignError, InputError, Location, here, suggest
from hwgen.importers.resetting import RESET_NAME, after_reset
from hwgen.importers.unknowns import Unknowns
from hwgen.ir import (
    Builder,
    Extern,
    Instance,
    Kind,
    MemoryOperands,
    Netlist,
    Node,
    Port,
    RegisterOperands,
    WritePort,
    ops,
)
from hwgen.ir.builder import LOOP_BREAKERS
from hwgen.ir.expansions import read_after_writes


def check_pins(**pins: object) -> None:
    """Each option is the name of a port, or None. For resets it may be a list of names."""
    for option, name in pins.items():
        names = name if option != "clock" and isinstance(name, list | tuple) else [name]
        if name is not None and not all(isinstance(one, str) for one in names):
            raise InputError(
                f"{option} is the name of a port, not {name!r}",
                hint=f'give a string, as in {option}="..."',
                where=here(),
            )


def fit(inner: Netlist, block: Netlist, pins: Extern, *, reset_first: bool = True) -> Netlist:
    """The block, with nodes that connect its ports and pins to those of `inner`, by name.

    An input that nothing drives is unknown. With `reset_first`, it starts as a reset leaves it.
    """
    b = Builder()
    domains = tuple(range(max(len(inner.domains), 1)))
    resets = [b.append(Node(ops.RESET, 1, attr=domain)) for domain in domains]
    controls: dict[str | None, int] = {}
    for domain in pins.domains:
        own = domain.reset, domain.reset_n
        sharing = (
            r for r, other in zip(resets, pins.domains) if (other.reset, other.reset_n) == own
        )
        reset = reduce(partial(b.apply, ops.OR), sharing)
        controls |= {domain.reset: reset, domain.reset_n: b.apply(ops.NOT, reset, width=1)}
    controls |= {pins.enable: b.const(1)} | {pin: b.const(value) for pin, _, value in pins.tied}
    drivers = {_find(block, inner.inputs, pin): node for pin, node in controls.items() if pin}
    numbers = iter(range(len(block.input_fields)))
    for port in block.inputs:
        fields = sorted(zip(port.fields, numbers), key=lambda pair: -pair[0].lsb)
        if port.width:
            parts = [b.apply(ops.INPUT, attr=n, width=f.width, signed=f.signed) for f, n in fields]
            packed = b.apply(ops.CONCAT, *parts, attr=tuple(f.width for f, _ in fields))
            drivers[_find(block, inner.inputs, port.name, port.width)] = packed
    unknowns, b.where = Unknowns(b), block.where
    for number, port in enumerate(inner.inputs):
        if number not in drivers:
            drivers[number] = unknowns.make(f"the unconnected input {port.name}", port.width)
    b.where = None
    args = [b.bits(drivers[n], 0, f.width, f.signed) for n, f in enumerate(inner.input_fields)]
    instance = b.append(Node(ops.INSTANCE, 0, False, (*resets, *args), Instance(inner, 0, domains)))
    results = []
    for port in block.outputs:
        number = port.width and _find(block, inner.outputs, port.name, port.width)
        packed = b.apply(ops.RESULT, instance, attr=number, width=port.width)
        results += [b.bits(packed, f.lsb, f.width, f.signed) for f in port.fields]
    fitted = passes.flatten(replace(block, nodes=tuple(b.nodes), results=tuple(results)))
    return passes.optimise(after_reset(fitted) if pins.has_reset and reset_first else fitted)


def with_duties(netlist: Netlist, lines: Collection[Location | None]) -> Netlist:
    """Asserts each assumption at those lines that no input but a reset can change in its cycle."""
    names = [port.name for port in netlist.inputs for _ in port.fields]
    nodes, steered = list(netlist.nodes), set[int]()
    for index, node in enumerate(nodes if lines else ()):
        if node.op is ops.PROPERTY and node.attr.kind is Kind.ASSUME and node.where in lines:
            if node.args[0] not in steered:
                nodes[index] = node._replace(attr=node.attr._replace(kind=Kind.ASSERT))
        elif node.op is ops.INPUT:
            steered |= set() if RESET_NAME.search(names[node.attr]) else {index}
        elif node.op not in LOOP_BREAKERS and not steered.isdisjoint(node.args):
            steered.add(index)
    return replace(netlist, nodes=tuple(nodes))


def _find(block: Netlist, ports: Sequence[Port], name: str, width: int | None = None) -> int:
    names = [port.name for port in ports]
    if name not in names:
        raise DesignError(
            f"the Verilog of {block.name} has no port {name!r} in that direction",
            hint=suggest(name, names),
            where=block.where,
        )
    if width not in (None, found := ports[names.index(name)].width):
        raise DesignError(
            f"{block.name}.{name} is declared with {width} bits, but has {found} in its Verilog",
            where=block.where,
        )
    return names.index(name)


def without_latency(netlist: Netlist, latency: int) -> Netlist:
    """Gives in each cycle the outputs that are due `latency` cycles later, if no reset comes.

    It works out each of those cycles from the one before. Registers that only delay a value are
    then left unused, and those that hold state remain.
    """
    b = Builder(netlist.nodes)
    fields = len(netlist.input_fields)
    writes: defaultdict[int, list[WritePort[int]]] = defaultdict(list)
    before: list[int] = []
    for cycle in range(latency + 1):
        now: list[int] = []
        for index, node in enumerate(netlist.nodes):
            if node.op is ops.RESET or node.op is ops.PROPERTY:
                now.append(b.const(0))
            elif node.op is ops.MEMORY or (node.op in (ops.REG, ops.INPUT) and not cycle):
                now.append(index)
            elif node.op is ops.REG:
                now.append(
                    b.bits(before[RegisterOperands(*node.args).next], 0, node.width, node.signed)
                )
            elif node.op is ops.INPUT:  # an input of a later cycle
                now.append(b.append(node._replace(attr=fields + node.attr)))
            else:
                value = b.append(node._replace(args=tuple(now[arg] for arg in node.args)))
                if node.op is ops.READ:
                    memory, address = b.nodes[value].args
                    value = read_after_writes(b, b.nodes[memory], address, value, writes[memory])
                now.append(value)
        for index, node in enumerate(netlist.nodes):
            if node.op is ops.MEMORY:
                writes[index] += MemoryOperands.of([now[arg] for arg in node.args]).ports
        before = now
    results = tuple(before[result] for result in netlist.results)
    model = passes.optimise(
        passes.simplify(replace(netlist, nodes=tuple(b.nodes), results=results))
    )

    def is_early(node: Node) -> bool:
        return node.op is ops.INPUT and node.attr >= fields

    known = passes.optimise(passes.zeroed(model))
    if early := [node.attr - fields for node in known.nodes if is_early(node)]:
        owners = [port.name for port in netlist.inputs for _ in port.fields]
        raise DesignError(
            f"{netlist.name} is declared with a latency of {latency}, but in its Verilog "
            f"{owners[early[0]]} reaches an output sooner",
            hint="declare the latency of its shortest path from an input to an output",
            where=netlist.where,
        )
    # An input that is still early only chooses between unknown values.
    return passes.optimise(passes.zeroed(model, is_early))
