"""Putting instances' nodes into their parent."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from hwgen.errors import Location
from hwgen.ir import (
    Contents,
    Crossing,
    Instance,
    InstanceOperands,
    Netlist,
    Node,
    Property,
    Register,
    ops,
)
from hwgen.ir.names import prefixed
from hwgen.passes.observing import observed
from hwgen.passes.ordering import order
from hwgen.passes.reducing import reduce_to_basics

Bodies = Callable[[Netlist], Netlist | None]
"""For a module, the nodes to put in place of its instances, or None to keep them."""


def flatten(netlist: Netlist) -> Netlist:
    """A netlist with no instances, and only the basic operations, for engines and provers.

    An extern gives the nodes that it has, model or not.
    """
    return reduce_to_basics(merge(netlist, lambda module: module, named=False))


class _Opened(NamedTuple):
    """A module whose nodes are to go into the result, and how it was placed."""

    module: Netlist
    outer: InstanceOperands[int] | None = None
    latency: int = 0
    domains: tuple[int, ...] | None = None
    """The result's domain for each of its own, where those are not the same numbers."""
    path: str = ""
    placed: Location | None = None
    numbers: tuple[int, ...] = ()
    """Those of the instances above it."""


@observed
def merge(netlist: Netlist, body_of: Bodies, *, named: bool = True) -> Netlist:
    """Opens some instances, at every depth. If `named`, their signals keep names, behind a path."""
    if all(body_of(node.attr.netlist) is None for node in netlist.instances):
        return netlist
    nodes: list[Node] = []
    merged: list[tuple[str, Netlist]] = []
    # Each module's nodes keep their order, from a base.
    pending = [_Opened(netlist)]
    end = len(netlist.nodes)
    for module, outer, latency, domains, path, placed, numbers in pending:
        base = len(nodes)
        opened: dict[int, tuple[int, Netlist]] = {}
        unnamed: Counter[str] = Counter()
        for index, (op, width, signed, args, attr, name, where) in enumerate(module.nodes):
            moved = tuple([base + arg for arg in args])
            name, where = prefixed(path, name) if named else None, where or placed
            if domains:
                attr = _in_domains(attr, domains)
            if op is ops.CROSSING:
                attr = attr._replace(key=(*numbers, *attr.key))
            if op is ops.INSTANCE and (body := body_of(attr.netlist)):
                if named:
                    unnamed[body.name] += not name
                    name = name or f"{path}{body.name}_{unnamed[body.name] - 1}"
                    merged.append((name, attr.netlist))
                given = InstanceOperands.of(attr, moved)
                same = attr.domains == tuple(range(len(attr.domains)))
                bound = None if same else attr.domains
                start, above = latency + attr.latency, (*numbers, *attr.numbers)
                pending.append(_Opened(body, given, start, bound, f"{name}.", where, above))
                opened[index], end = (end, body), end + len(body.nodes)
                op, width, moved, attr = ops.CONST, 1, (), 0
            elif op is ops.INSTANCE:
                attr = replace(attr, latency=attr.latency + latency, numbers=numbers + attr.numbers)
            elif op is ops.RESULT and args[0] in opened:
                start, child = opened[args[0]]
                if not named:  # for the path of a combinational loop
                    name = f"out of {module.nodes[args[0]].name or child.name}"
                op, moved = ops.WIRE, (start + child.results[attr],)
            elif outer and (op is ops.INPUT or op is ops.RESET):
                op, moved = ops.WIRE, ((outer.resets if op is ops.RESET else outer.inputs)[attr],)
            elif op is ops.PROPERTY:
                attr = attr._replace(latency=attr.latency + latency)
            nodes.append(Node(op, width, signed, moved, attr, name, where))
    flat = replace(netlist, nodes=tuple(nodes), merged=(*netlist.merged, *merged))
    return order(flat, stages_may_loop=True)


def _in_domains(attr: Any, domains: tuple[int, ...]) -> Any:
    """The attr of a child's node, with its parent's numbers for the domains."""
    if isinstance(attr, Register | Property):
        return attr._replace(domain=domains[attr.domain])
    if isinstance(attr, Crossing):
        return attr._replace(source=domains[attr.source], sink=domains[attr.sink])
    if isinstance(attr, Contents):
        return replace(attr, domain=domains[attr.domain])
    if isinstance(attr, Instance):
        return replace(attr, domains=tuple(domains[domain] for domain in attr.domains))
    return attr
