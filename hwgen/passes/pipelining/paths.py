"""The longest paths between registers."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

from hwgen.ir import Netlist, ops
from hwgen.passes.graph import components
from hwgen.passes.pipelining.timing import UNKNOWN, Chip, Cost
from hwgen.passes.pruning import without_observers

_NEVER = -(10**18)


class Path(NamedTuple):
    delay: int
    nodes: list[int]
    """From the register or input where it starts."""


def built_costs(netlist: Netlist, chip: Chip) -> list[Cost]:
    """Logic that only a property needs is never built, so it takes no time."""
    netlist = without_observers(netlist)
    nodes = netlist.nodes
    costs = chip.costs(nodes)
    if all(node.op is not ops.PROPERTY for node in nodes):
        return costs
    roots = [*netlist.results, *(i for i, node in enumerate(nodes) if node.op is ops.INSTANCE)]
    built = {i for found in components([node.args for node in nodes], roots) for i in found}
    return [cost if i in built else cost._replace(delay=0) for i, cost in enumerate(costs)]


class Analysis:
    """The arcs of a netlist whose inputs come from registers, and whose outputs go to some."""

    def __init__(self, netlist: Netlist, chip: Chip) -> None:
        self.netlist = netlist = without_observers(netlist)
        self.costs = built_costs(netlist, chip)
        self.arcs = chip.arcs(netlist.nodes, self.costs)

    def longest(self, starts: Collection[int] = (), passes: Collection[int] = ()) -> Path:
        """The slowest path. One that starts in `starts`, or meets more of `passes`, comes first."""
        times = self._arrivals(
            [(cost.launch or 0) + UNKNOWN * (i in starts) for i, cost in enumerate(self.costs)],
            passes,
        )
        ends = [(times[result], result, False) for result in self.netlist.results]
        ends += [
            (self._entry(index, times, passes)[0], index, True)
            for index, cost in enumerate(self.costs)
            if cost.launch is not None
        ]
        delay, index, entering = max(ends, default=(0, -1, False))
        nodes = [index] * (index >= 0)
        while nodes:
            time, arg = self._entry(index, times, passes)
            follows = self.costs[index].through and time == times[index] and arg < index
            if arg < 0 or not (entering or follows):
                break
            nodes.append(index := arg)
            entering = False
        return Path(delay, nodes[::-1])

    def finishes(self) -> list[int]:
        """For each node, the later of when it has its value and when it has taken its arguments."""
        times = self._arrivals([cost.launch or 0 for cost in self.costs])
        return [max(time, self._entry(index, times)[0]) for index, time in enumerate(times)]

    def summary(self) -> Cost:
        """The cost of the whole netlist, as an instance in its parent."""
        nodes, results = self.netlist.nodes, self.netlist.results
        outside = self._arrivals([0 if node.op is ops.INPUT else _NEVER for node in nodes])
        inside = self._arrivals([_NEVER if c.launch is None else c.launch for c in self.costs])
        through = max((outside[result] for result in results), default=_NEVER)
        enter = max(through, 0, *(self._entry(index, outside)[0] for index in range(len(nodes))))
        return Cost(enter, max([0, *(inside[result] for result in results)]), through >= 0)

    def _arrivals(self, launches: Sequence[int], passes: Collection[int] = ()) -> list[int]:
        times = list(launches)
        for index, cost in enumerate(self.costs):
            if cost.through:
                times[index] = max(times[index], self._entry(index, times, passes)[0])
        return times

    def _entry(
        self, index: int, times: Sequence[int], passes: Collection[int] = ()
    ) -> tuple[int, int]:
        """When the last argument has passed through a node, and which that is."""
        arrivals = [(times[arg] + delay - saving, arg) for arg, delay, saving in self.arcs[index]]
        time, arg = max(arrivals, default=(_NEVER, -1))
        return time + UNKNOWN * (index in passes), arg
