"""Putting every instance's nodes into its parent."""

from __future__ import annotations

from dataclasses import replace

from hwgen.errors import DesignError
from hwgen.ir import Netlist, Node, ops
from hwgen.passes.ordering import order


def flatten(netlist: Netlist, *, need_models: bool = True) -> Netlist:
    """A netlist with no instances. Without `need_models`, an extern that has none gives zeros."""
    for module in netlist.modules():
        if need_models and module.extern and not module.extern.modelled:
            raise DesignError(
                f"the extern {module.name} has no model, so it cannot run",
                hint="give it a @reference; a simulator needs only its Verilog",
                where=module.where,
            )
    if not netlist.instances:
        return netlist
    nodes: list[Node] = []
    # Each module's nodes keep their order, from a base. `outer` is its reset and its inputs.
    pending: list[tuple[Netlist, tuple[int, ...], int]] = [(netlist, (), 0)]
    end = len(netlist.nodes)
    for module, outer, latency in pending:
        base = len(nodes)
        bases = {}
        for index, (op, width, signed, args, attr, name, where) in enumerate(module.nodes):
            moved = tuple([base + arg for arg in args])
            name = None
            if op is ops.INSTANCE:
                pending.append((attr.netlist, moved, latency + attr.latency))
                bases[index], end = end, end + len(attr.netlist.nodes)
                op, width, moved, attr = ops.CONST, 1, (), 0
            elif op is ops.RESULT and args[0] in bases:
                child = module.nodes[args[0]].attr.netlist
                name = f"out of {module.nodes[args[0]].name or child.name}"
                op, moved = ops.WIRE, (bases[args[0]] + child.results[attr],)
            elif outer and (op is ops.INPUT or op is ops.RESET):
                op, moved = ops.WIRE, (outer[0 if op is ops.RESET else attr + 1],)
            elif op is ops.REQUIRE:
                attr = attr._replace(latency=attr.latency + latency)
            nodes.append(Node(op, width, signed, moved, attr, name, where))
    return order(replace(netlist, nodes=tuple(nodes)))
