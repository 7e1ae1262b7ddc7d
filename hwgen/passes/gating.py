"""Making a balanced design's state advance only in chosen cycles, while its pipeline runs on."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from functools import cache

from hwgen.errors import DesignError
from hwgen.ir import (
    Builder,
    Field,
    InstanceOperands,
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
from hwgen.passes.graph import resets_followed
from hwgen.passes.observing import observed
from hwgen.passes.ordering import order
from hwgen.passes.pruning import prune, without_observers


@observed
def gate(netlist: Netlist, free: Collection[Netlist] = ()) -> Netlist:
    """Where there is state or a property, adds a last input that says whether a row counts.

    The modules in `free` have only pipeline registers, and are left as they are.
    """
    gated: dict[Netlist, Netlist] = {}
    for module in netlist.modules():
        children = [node for node in module.instances if node.attr.netlist in gated]
        # An extern needs no enable pin just for the covers and displays of its model.
        nodes = (without_observers(module) if module.extern else module).nodes
        acts = any(node.op in (ops.REG, ops.PROPERTY) or node.is_ram for node in nodes)
        if (acts or children) and module not in free and (module.clocked or not module.extern):
            gated[module] = _with_pin(_gate(module, gated))
    return gated.get(netlist, netlist)


def _gate(module: Netlist, gated: dict[Netlist, Netlist]) -> Netlist:
    b = Builder(module.nodes)
    name = free_name("advance", {port.name for port in (*module.inputs, *module.outputs)})
    chain = [b.append(Node(ops.INPUT, 1, attr=len(module.input_fields)))]

    late = resets_followed(module.nodes)

    def beside(reset: int) -> int:
        """The new input, delayed by as many stages as this copy of the reset is."""
        return delayed(chain, late.get(reset, 0))

    def delayed(chain: list[int], cycle: int) -> int:
        start = b.nodes[chain[0]]
        is_reset = start.op is ops.RESET
        while len(chain) <= cycle:
            label = f"{'rst' if is_reset else name}_d{len(chain)}"
            attr = Register(int(is_reset))
            chain.append(b.append(Node(ops.STAGE, 1, False, (chain[-1],), attr, label)))
        return chain[cycle]

    @cache  # so that the registers of a delay stay alike
    def gated_by(condition: int, reset: int) -> int:
        return b.apply(ops.AND, condition, beside(reset), width=1)

    @cache
    def waiting(reset: int) -> int:
        """What `reset_when` adds to a reset counts only with a row."""
        source = reset
        while b.nodes[source].op in (ops.STAGE, ops.SLICE):
            source = b.nodes[source].args[0]
        if reset not in late or b.nodes[source].op is ops.RESET:
            return reset
        own = delayed(resets, late[reset])
        return b.apply(ops.OR, own, gated_by(reset, reset), width=1)

    resets = [b.append(Node(ops.RESET, 1, attr=0))]
    for index, node in enumerate(module.nodes):
        b.where = node.where
        if node.op is ops.INSTANCE and node.attr.netlist in gated:
            attr = replace(node.attr, netlist=gated[node.attr.netlist])
            operands = InstanceOperands.of(attr, node.args)
            args = *map(waiting, operands.resets), *operands.inputs, beside(operands.resets[0])
            b.nodes[index] = node._replace(args=args, attr=attr)
        elif node.op is ops.REG:
            value, enable, reset = RegisterOperands(*node.args)
            b.connect(index, *RegisterOperands(value, gated_by(enable, reset), waiting(reset)))
        elif node.op is ops.MEMORY:
            memory = MemoryOperands.of(node.args)
            ports = [p._replace(enable=gated_by(p.enable, memory.reset)) for p in memory.ports]
            b.connect(index, *replace(memory, ports=ports).args)
        elif node.op is ops.PROPERTY:
            check = PropertyOperands.of(node.args)
            idle = b.apply(ops.NOT, beside(check.reset), width=1)
            holds = b.apply(ops.OR, check.holds, idle, width=1)
            b.connect(index, *replace(check, holds=holds).args)
    inputs = (*module.inputs, Port(name, (Field(1),)))
    return prune(order(replace(module, nodes=tuple(b.nodes), inputs=inputs)))


def _with_pin(module: Netlist) -> Netlist:
    """For an extern, the new input has to be its enable pin."""
    if module.extern is None:
        return module
    if not module.extern.enable or module.latency:
        raise DesignError(
            f"the extern {module.name} has state that cannot wait for a transfer",
            hint="to be streamed, an extern with state needs an enable pin and a latency of 0",
            where=module.where,
        )
    pin = replace(module.inputs[-1], name=module.extern.enable)
    return replace(
        module, inputs=(*module.inputs[:-1], pin), extern=replace(module.extern, enable=None)
    )
