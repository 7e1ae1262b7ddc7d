"""Making a balanced design's state advance only in chosen cycles, while its pipeline runs on."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from hwgen.errors import DesignError
from hwgen.ir import Builder, Field, Netlist, Node, Port, ops
from hwgen.ir.netlist import free_name
from hwgen.passes.ordering import order

_ENABLES = {ops.REG: slice(1, 2), ops.MEMORY: slice(3, None, 3), ops.REQUIRE: slice(0, 1)}
"""The arguments that say whether a node acts. For a requirement, its condition."""


def gate(netlist: Netlist, free: Collection[Netlist] = ()) -> Netlist:
    """Where there is state or a requirement, adds a last input that says whether a row counts.

    The modules in `free` have only pipeline registers, and are left as they are.
    """
    gated: dict[Netlist, Netlist] = {}
    for module in netlist.modules():
        children = [node for node in module.instances if node.attr.netlist in gated]
        acts = any(node.op in _ENABLES and len(node.args) > 1 for node in module.nodes)
        if (acts or children) and module not in free and (module.clocked or not module.extern):
            gated[module] = _with_pin(_gate(module, gated))
    return gated.get(netlist, netlist)


def _gate(module: Netlist, gated: dict[Netlist, Netlist]) -> Netlist:
    b = Builder(module.nodes)
    name = free_name("advance", {port.name for port in (*module.inputs, *module.outputs)})
    chain = [b.append(Node(ops.INPUT, 1, attr=len(module.input_fields)))]

    def beside(reset: int) -> int:
        """The new input, delayed as far as this copy of the reset is."""
        cycle = 0
        while b.nodes[reset].op in (ops.STAGE, ops.SLICE):
            cycle, reset = cycle + (b.nodes[reset].op is ops.STAGE), b.nodes[reset].args[0]
        while len(chain) <= cycle:
            chain.append(
                b.append(Node(ops.STAGE, 1, False, (chain[-1],), 0, f"{name}_d{len(chain)}"))
            )
        return chain[cycle]

    for index, node in enumerate(module.nodes):
        args, b.where = list(node.args), node.where
        if node.op is ops.INSTANCE and node.attr.netlist in gated:
            attr = replace(node.attr, netlist=gated[node.attr.netlist])
            b.nodes[index] = node._replace(args=(*args, beside(args[0])), attr=attr)
        elif node.op in _ENABLES:
            advance = beside(args[ops.RESET_ARGUMENT[node.op]])
            op = ops.AND
            if node.op is ops.REQUIRE:
                op, advance = ops.OR, b.apply(ops.NOT, advance, width=1)
            enables = _ENABLES[node.op]
            args[enables] = [b.apply(op, arg, advance, width=1) for arg in args[enables]]
            b.connect(index, *args)
    inputs = (*module.inputs, Port(name, (Field(1),)))
    return order(replace(module, nodes=tuple(b.nodes), inputs=inputs))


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
