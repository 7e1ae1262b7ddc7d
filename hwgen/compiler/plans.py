"""What the choice of implementations gives: a plan for each distinct module."""

from __future__ import annotations

from collections.abc import Container, Iterator
from dataclasses import dataclass
from functools import cached_property

from hwgen.compiler.elaborating import Source
from hwgen.lang import Design
from hwgen.lang.modules import Implementation, declaration


@dataclass(frozen=True, eq=False)
class Plan:
    """One way to build a design. Equal plans share one object.

    An extern has no source, and its only child is its model, if it has one. A design whose
    netlist is prebuilt has no source either, and as its child the plan that it was made from.
    """

    design: Design
    timed: bool
    """Hardware, and not the reference's values alone."""
    children: tuple[Plan, ...] = ()
    source: Source | None = None
    body: Implementation | None = None
    latency: int | None = None
    """The latency that its module is fixed at."""
    mhz: float | None = None
    """The rate of its first domain."""
    points: bool = False
    """Whether an import is to have its points of coverage."""
    waits: bool = False
    """Whether it is pipelined alone and inside a streamed design, so that it may get an enable."""

    @cached_property
    def operations(self) -> int:
        if netlist := declaration(self.design).netlist:
            sizes: dict[object, int] = {}
            for module in netlist.modules():
                inner = sum(sizes[node.attr.netlist] for node in module.instances)
                sizes[module] = len(module.nodes) + inner
            return sizes[netlist]
        own = len(self.source.netlist.nodes) if self.source else 0
        return own + sum(child.operations for child in self.children)

    @cached_property
    def levels(self) -> int:
        """Of hierarchy, counting itself."""
        inner = max((child.levels for child in self.children), default=0)
        return inner + 1 if self.source else max(inner, 1)

    def walk(self, known: Container[Plan] = ()) -> Iterator[Plan]:
        """Each distinct plan once, children first, without those that are `known`."""
        seen: set[Plan] = set()
        stack = [(self, False)]
        while stack:
            plan, expanded = stack.pop()
            if expanded:
                yield plan
            elif plan not in seen and plan not in known:
                seen.add(plan)
                stack += [(plan, True), *((child, False) for child in reversed(plan.children))]
