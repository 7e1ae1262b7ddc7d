"""What a reset does to the rows that are inside an extern with latency and a reset pin."""

from __future__ import annotations

from dataclasses import replace
from functools import partial, reduce

from hwgen.ir import Builder, Netlist, Node, Register, RegisterOperands, ops
from hwgen.passes.observing import observed
from hwgen.passes.ordering import order
from hwgen.passes.pruning import prune, without_observers


def clears_rows(module: Netlist) -> bool:
    """Whether it is an extern whose reset pin discards rows."""
    return bool(module.extern and module.extern.has_reset and module.latency)


def is_only_a_pipeline(model: Netlist) -> bool:
    """Whether no state and no property in it needs to know of a reset."""
    nodes = (node for module in model.modules() for node in without_observers(module).nodes)
    return not any(node.op in (ops.REG, ops.PROPERTY) or node.is_ram for node in nodes)


def losing_rows(model: Netlist) -> Netlist:
    """A block's balanced model, giving zero for each row that was inside it at a reset."""
    assert model.extern
    b = Builder(model.nodes)
    resets = [b.append(Node(ops.RESET, 1, attr=0))]
    while len(resets) < model.latency:
        resets.append(b.append(Node(ops.STAGE, 1, False, (resets[-1],), Register(1))))
    # The oldest row is at the outputs already, where only an asynchronous reset reaches it.
    if not (clearing := resets[not model.extern.domains[0].asynchronous :]):
        return model
    lost = reduce(partial(b.apply, ops.OR, width=1), clearing)
    results = tuple(b.apply(ops.MUX, lost, b.const(0), result) for result in model.results)
    return prune(order(replace(model, nodes=tuple(b.nodes), results=results)))


@observed
def drained_before_reset(top: Netlist) -> Netlist:
    """Gives each block that `drains` its reset only once that has lasted past the block's latency.

    No row is inside it by then, so it loses none, and it still gets the reset at power-up.
    """
    new: dict[Netlist, Netlist] = {}
    for module in top.modules(models=False):
        changed = module.relinked(new)
        if not module.extern and any(map(_drains, module.instances)):
            changed = _with_late_resets(changed)
        if changed is not module:
            new[module] = changed
    return new.get(top, top)


def _drains(node: Node) -> bool:
    extern = node.attr.netlist.extern if node.op is ops.INSTANCE else None
    return bool(extern and extern.drains)


def _with_late_resets(module: Netlist) -> Netlist:
    b, chains = Builder(module.nodes), dict[int, list[int]]()
    for index, node in enumerate(module.nodes):
        if _drains(node):
            (reset, *inputs), length = node.args, node.attr.netlist.latency + 1
            # Not stages, which would count as latency before the block.
            attr = Register(1, node.attr.domains[0], transient=True)
            chain = chains.setdefault(reset, [reset])
            while len(chain) < length:
                args = tuple(RegisterOperands(chain[-1], b.const(1), b.const(0)))
                chain.append(b.append(Node(ops.REG, 1, False, args, attr, None, node.where)))
            b.connect(index, reduce(partial(b.apply, ops.AND, width=1), chain[:length]), *inputs)
    return order(replace(module, nodes=tuple(b.nodes)))
