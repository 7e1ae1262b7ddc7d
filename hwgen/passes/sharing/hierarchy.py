"""Choosing the modules that are shared whole, and opening the others."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from hwgen.ir import Netlist, ops
from hwgen.passes.flattening import merge
from hwgen.passes.graph import feedback
from hwgen.passes.sharing.area import Areas


class _Size(NamedTuple):
    logic: float
    products: int
    multipliers: float
    """The area of those products."""


def is_closed(module: Netlist) -> bool:
    """Whether its timing is its own, so that it can never be opened."""
    return bool(module.extern or module.manual_latency)


def has_state(module: Netlist) -> bool:
    """The registers of a module that is pipelined by hand are only stages."""
    nodes = (node for inner in module.modules() for node in inner.nodes)
    return not module.manual_latency and any(n.op is ops.REG or n.is_ram for n in nodes)


def has_properties(module: Netlist) -> bool:
    return any(node.op is ops.PROPERTY for inner in module.modules() for node in inner.nodes)


def shared_modules(top: Netlist, interval: int, areas: Areas) -> set[Netlist]:
    """Those for which a few instances with multiplexers are smaller than sharing their products."""
    modules = list(top.modules(models=False))
    sizes: dict[Netlist, _Size] = {}
    for module in modules:
        products = [areas.of(module.nodes, node) for node in module.nodes if node.op is ops.MUL]
        logic = sum(areas.of(module.nodes, node) for node in module.nodes) - sum(products)
        inner = [sizes.get(node.attr.netlist, _Size(0, 0, 0)) for node in module.instances]
        sizes[module] = _Size(*map(sum, zip((logic, len(products), sum(products)), *inner)))
    counts, shared = Counter([top]), set()
    for module in reversed(modules):
        count = counts[module]
        if (
            count > 1
            and _may_share(module)
            and _pays(module, sizes[module], count, interval, areas)
        ):
            shared.add(module)
        elif not is_closed(module):
            for node in module.instances:
                counts[node.attr.netlist] += count
    return shared


def _may_share(module: Netlist) -> bool:
    """An extern must be known to have no state, and it cannot be told which steps are idle."""
    if has_state(module) or module.streams:
        return False
    closed = (inner for inner in module.modules(models=False) if inner.extern)
    return all(m.extern and m.extern.modelled and not has_properties(m) for m in closed)


def _pays(module: Netlist, size: _Size, count: int, interval: int, areas: Areas) -> bool:
    if any(map(is_closed, module.modules())):
        return True
    inputs, outputs = (sum(port.width for port in ps) for ps in (module.inputs, module.outputs))
    whole = -(-count // interval) * (size.logic + size.multipliers)
    whole += count * (areas.mux(inputs) + areas.register * (inputs + outputs))
    multipliers = -(-count * size.products // interval) / max(size.products, 1) * size.multipliers
    return whole < count * (size.logic + areas.mux(inputs) * bool(size.products)) + multipliers


def opened(top: Netlist, shared: Collection[Netlist], *, loops: bool) -> Netlist:
    """With only the shared and the closed modules left. `loops` opens any shared one in a loop."""
    flat = merge(top, lambda module: None if module in shared or is_closed(module) else module)
    if not loops:
        return flat
    nodes, copies = list(flat.nodes), {m: replace(m) for m in shared if not is_closed(m)}
    for index in feedback(nodes):
        if nodes[index].op is ops.INSTANCE and (copy := copies.get(nodes[index].attr.netlist)):
            nodes[index] = nodes[index]._replace(attr=replace(nodes[index].attr, netlist=copy))
    return opened(replace(flat, nodes=tuple(nodes)), shared, loops=False)
