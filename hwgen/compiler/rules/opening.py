"""Merging into a body the instances that a match may reach into."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from hwgen.compiler.elaborating import Child, Source
from hwgen.compiler.rules.patterns import Shape
from hwgen.ir import InstanceOperands, Netlist, Op, ops
from hwgen.passes.flattening import merge

_HIDDEN = frozenset({ops.RESULT, ops.INSTANCE})
"""Any operation may lie behind these."""


class _Ends(NamedTuple):
    """The operations on either side of each of a netlist's nodes, looking through casts."""

    behind: list[Op]
    readers: dict[int, set[Op]]
    """For its INPUTs and RESULTs."""


def _ends(netlist: Netlist) -> _Ends:
    nodes = netlist.nodes
    source = list(range(len(nodes)))
    for index, node in enumerate(nodes):
        if node.op is ops.SLICE and not node.attr:
            source[index] = source[node.args[0]]
    readers: dict[int, set[Op]] = {
        index: set() for index, node in enumerate(nodes) if node.op in (ops.INPUT, ops.RESULT)
    }
    for index, node in enumerate(nodes):
        for arg in node.args if source[index] == index else ():
            if source[arg] in readers:
                readers[source[arg]].add(node.op)
    return _Ends([nodes[index].op for index in source], readers)


class _Links:
    """Which operations some pattern has one above the other."""

    def __init__(self, shapes: Sequence[Shape]) -> None:
        self._pairs: set[tuple[Op, Op]] = set()
        self.repeat = False
        """Whether a pattern has one parameter in two places."""
        for shape in shapes:
            below = [(t.op, a.bare) for t in shape.term.walk() if not t.is_cast for a in t.args]
            numbers = [arg.attr for _, arg in below if arg.op is ops.INPUT]
            self.repeat |= len(set(numbers)) < len(numbers)
            for op, arg in below:
                if arg.op is not ops.INPUT:
                    self._pairs.add((op, arg.op))
                elif shape.variables[arg.attr].constant:
                    self._pairs.add((op, ops.CONST))

    def join(self, readers: set[Op], giver: Op) -> bool:
        return any(
            (upper in readers or not _HIDDEN.isdisjoint(readers))
            and (lower is giver or (giver in _HIDDEN and lower is not ops.CONST))
            for upper, lower in self._pairs
        )


def opened(
    source: Source, shapes: Sequence[Shape], body_of: Callable[[Child], Source | None]
) -> Source:
    """`body_of` gives the body that a child takes, or None if it must stay a module."""
    links = _Links(shapes)
    inner_ends: dict[Netlist, _Ends] = {}
    while source.children:
        netlist, outer = source.netlist, _ends(source.netlist)
        results: dict[int, list[int]] = {}
        for index in outer.readers:
            if netlist.nodes[index].op is ops.RESULT:
                results.setdefault(netlist.nodes[index].args[0], []).append(index)
        bodies: dict[int, Source] = {}
        for child in source.children:
            if body := body_of(child):
                if body.netlist not in inner_ends:
                    inner_ends[body.netlist] = _ends(body.netlist)
                own = results.get(child.node, [])
                inner = inner_ends[body.netlist]
                if _may_cross(links, netlist, outer, child.node, own, body.netlist, inner):
                    bodies[child.node] = body
        if not bodies:
            break
        designs, taken = source.designs, set(source.taken)
        for body in bodies.values():
            designs |= body.designs
        modules = []
        for child in source.children:
            if body := bodies.get(child.node):
                taken.add((child.design, body.netlist.implementation))
            modules.append(body.netlist if body else netlist.nodes[child.node].attr.netlist)
        flat = merge(source.linked(modules), lambda module: module if module.nodes else None)
        source = replace(Source.of(flat, designs), taken=frozenset(taken))
    return source


def _may_cross(
    links: _Links,
    parent: Netlist,
    outer: _Ends,
    instance: int,
    results: Sequence[int],
    child: Netlist,
    inner: _Ends,
) -> bool:
    node = parent.nodes[instance]
    given = InstanceOperands.of(node.attr, node.args).inputs
    if links.repeat and len(set(given)) < len(given):
        return True
    for index in results:
        giver = inner.behind[child.results[parent.nodes[index].attr]]
        giver = ops.RESULT if giver is ops.INPUT else giver  # it passes its parent's value on
        if links.join(outer.readers[index], giver):
            return True
    inputs = ((child.nodes[index], readers) for index, readers in inner.readers.items())
    return any(
        port.op is ops.INPUT and links.join(readers, outer.behind[given[port.attr]])
        for port, readers in inputs
    )
