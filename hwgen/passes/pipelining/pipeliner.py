"""Giving netlists the stages that a clock needs."""

from __future__ import annotations

from dataclasses import replace

from hwgen.ir import Netlist, Node, ops
from hwgen.passes import balance, optimise, order, prune, simplify
from hwgen.passes.balancing import own_latency
from hwgen.passes.flattening import Bodies, merge
from hwgen.passes.pipelining import logic, products
from hwgen.passes.pipelining.clock import Clock, opened
from hwgen.passes.pipelining.paths import Analysis
from hwgen.passes.pipelining.scheduling import assign_cycles
from hwgen.passes.pipelining.splitting import split
from hwgen.passes.pipelining.tasks import make_tasks
from hwgen.passes.pipelining.timing import Chip

_RULES = logic.RULES | products.RULES
_RELAXATIONS = [1.15**step for step in (*range(8), *range(8, 40, 3))]
"""The longer periods to try, in turn, where the latency is fixed."""


class Pipeliner:
    def __init__(self, clock: Clock) -> None:
        self.clock = clock

    def pipeline(
        self, balanced: Netlist, netlist: Netlist, body_of: Bodies, latency: int | None = None
    ) -> Netlist:
        """The netlist with the stages that it needs, or just `balanced` if that needs no more.

        `body_of` gives each module that may take stages as it was before it was balanced, and
        these are inlined. If a fixed latency is too short for the clock, the latency is kept.
        """
        chip = self.clock.with_costs(balanced, [])
        if Analysis(opened(balanced, chip), chip).longest().delay <= self.clock.budget:
            return balanced
        if (flat := merge(netlist, body_of)) is not netlist:
            netlist = optimise(flat, trees=True)
        chip = self.clock.with_costs(netlist, [node.attr.netlist for node in netlist.instances])
        for relaxation in _RELAXATIONS:
            staged = self._staged(netlist, chip, relaxation, latency or 0)
            if latency in (None, staged.latency):
                return staged
        return balanced

    def _staged(self, netlist: Netlist, chip: Chip, relaxation: float, latency: int) -> Netlist:
        budget, period = (
            round(self.clock.budget * relaxation),
            round(self.clock.period * relaxation),
        )
        parts = split(netlist, chip, budget, period, _RULES)
        netlist = _unshare_shifts(netlist if parts is netlist else optimise(parts))
        tasks = make_tasks(netlist, chip, budget)
        earliest = [0] * len(netlist.nodes)
        for members, cycle in zip(tasks.members, assign_cycles(tasks, budget, latency)):
            for index in members:
                earliest[index] = cycle
        staged = prune(simplify(balance(netlist, latency, earliest)))
        has_stages = any(map(own_latency, staged.nodes))
        return staged.with_clock(has_stages or staged.latency > 0)


def _unshare_shifts(netlist: Netlist) -> Netlist:
    """Gives each user of a shifted value a shift of its own, so registers hold the value itself."""
    nodes = list(netlist.nodes)

    def is_shift(node: Node) -> bool:
        variables = (nodes[arg].op is not ops.CONST for arg in node.args)
        return node.op is ops.CONCAT and not node.name and sum(variables) == 1

    shifts = {index for index, node in enumerate(nodes) if is_shift(node)}
    for index, node in enumerate(netlist.nodes):
        if not shifts.isdisjoint(node.args):
            args = list(node.args)
            for position, arg in enumerate(args):
                if arg in shifts:
                    args[position] = len(nodes)
                    nodes.append(netlist.nodes[arg])
            nodes[index] = node._replace(args=tuple(args))
    return prune(order(replace(netlist, nodes=tuple(nodes)))) if shifts else netlist
