"""Putting instances' nodes into their parent."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from hwgen.errors import DesignError, Location
from hwgen.ir import Instance, Netlist, Node, ops
from hwgen.passes.ordering import order

Bodies = Callable[[Netlist], Netlist | None]
"""For a module, the nodes to put in place of its instances, or None to keep them."""


def flatten(netlist: Netlist, *, need_models: bool = True) -> Netlist:
    """A netlist with no instances. Without `need_models`, an extern that has none gives zeros."""
    bodies = {module: _modelled(module) if need_models else module for module in netlist.modules()}
    return merge(bodies[netlist], bodies.get, named=False)


def _modelled(module: Netlist) -> Netlist:
    if module.extern is None or module.extern.modelled:
        return module
    if module.extern.imported is None:
        raise DesignError(
            f"the extern {module.name} has no model, so it cannot run",
            hint="give it a @reference, or its Verilog",
            where=module.where,
        )
    return module.extern.imported()


def merge(netlist: Netlist, body_of: Bodies, *, named: bool = True) -> Netlist:
    """Opens some instances, at every depth. If `named`, their signals keep names, behind a path."""
    if all(body_of(node.attr.netlist) is None for node in netlist.instances):
        return netlist
    nodes: list[Node] = []
    merged: list[tuple[str, Netlist]] = []
    # Each module's nodes keep their order, from a base. `outer` is its reset and its inputs.
    pending: list[tuple[Netlist, tuple[int, ...], int, str, Location | None]]
    pending = [(netlist, (), 0, "", None)]
    end = len(netlist.nodes)
    for module, outer, latency, path, placed in pending:
        base = len(nodes)
        opened: dict[int, tuple[int, Netlist]] = {}
        unnamed: Counter[str] = Counter()
        for index, (op, width, signed, args, attr, name, where) in enumerate(module.nodes):
            moved = tuple([base + arg for arg in args])
            name, where = path + name if named and name else None, where or placed
            if op is ops.INSTANCE and (body := body_of(attr.netlist)):
                if named:
                    unnamed[body.name] += not name
                    name = name or f"{path}{body.name}_{unnamed[body.name] - 1}"
                    merged.append((name, attr.netlist))
                pending.append((body, moved, latency + attr.latency, f"{name}.", where))
                opened[index], end = (end, body), end + len(body.nodes)
                op, width, moved, attr = ops.CONST, 1, (), 0
            elif op is ops.INSTANCE:
                attr = Instance(attr.netlist, attr.latency + latency)
            elif op is ops.RESULT and args[0] in opened:
                start, child = opened[args[0]]
                if not named:  # for the path of a combinational loop
                    name = f"out of {module.nodes[args[0]].name or child.name}"
                op, moved = ops.WIRE, (start + child.results[attr],)
            elif outer and (op is ops.INPUT or op is ops.RESET):
                op, moved = ops.WIRE, (outer[0 if op is ops.RESET else attr + 1],)
            elif op is ops.REQUIRE:
                attr = attr._replace(latency=attr.latency + latency)
            nodes.append(Node(op, width, signed, moved, attr, name, where))
    return order(replace(netlist, nodes=tuple(nodes), merged=(*netlist.merged, *merged)))
