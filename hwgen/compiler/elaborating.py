"""The first step: running a module's body, and finding what it has instances of."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

from hwgen import passes
from hwgen.compiler.native_floats import native
from hwgen.errors import DesignError, Location
from hwgen.ir import Netlist, ops
from hwgen.lang import Design
from hwgen.lang.elaborate import elaborate
from hwgen.lang.float_signal import FloatOperation
from hwgen.lang.modules import Implementation
from hwgen.lang.rules import Rule
from hwgen.lib import floats
from hwgen.passes.domains import resolve_domains
from hwgen.passes.graph import feedback

_UNITS: dict[str, Any] = {
    "add": floats.FloatAdd,
    "sub": floats.FloatSub,
    "mul": floats.FloatMul,
    "truediv": floats.FloatDiv,
    "sqrt": floats.FloatSqrt,
    "fma": floats.FloatFma,
    "convert": floats.FloatConvert,
}


class Child(NamedTuple):
    """One instance in a body."""

    node: int
    design: Design
    in_loop: bool
    """Whether it is in a feedback loop, where it can have no latency."""
    where: Location | None


class Outcome(NamedTuple):
    """A rule at one set of types in a body; or, with no uses, a match that it left alone."""

    rule: Rule
    uses: int
    verdict: str
    """How it was proved or tested, or why the match was left alone."""
    place: str
    """The types, or the line of the match."""
    error: DesignError | None = None
    """What tracing the rule there raised."""


@dataclass(frozen=True, eq=False)
class Source:
    """A body as it was written, or as rules left it. Its instances are of declarations."""

    netlist: Netlist
    children: tuple[Child, ...]
    outcomes: tuple[Outcome, ...] = ()
    taken: frozenset[tuple[Design, str]] = frozenset()
    """Each design that was merged into it for a rule, with the name of the body that it took."""

    @staticmethod
    def of(netlist: Netlist, designs: Mapping[Netlist, Design]) -> Source:
        """From a sorted netlist, and the design that each declaration stands for."""
        in_loops = feedback(netlist.nodes) if netlist.instances else set()
        children = (
            Child(index, designs[node.attr.netlist], index in in_loops, node.where)
            for index, node in enumerate(netlist.nodes)
            if node.op is ops.INSTANCE
        )
        return Source(netlist, tuple(children))

    @property
    def designs(self) -> dict[Netlist, Design]:
        """The one that each declaration stands for."""
        return {self.netlist.nodes[c.node].attr.netlist: c.design for c in self.children}

    def linked(self, modules: list[Netlist]) -> Netlist:
        """With a module for each child."""
        nodes = list(self.netlist.nodes)
        for child, module in zip(self.children, modules, strict=True):
            node = nodes[child.node]
            nodes[child.node] = node._replace(attr=replace(node.attr, netlist=module))
        return replace(self.netlist, nodes=tuple(nodes))


def source_of(design: Design, body: Implementation, hardware: bool, points: bool = False) -> Source:
    """In `hardware`, even an extern's model may become Verilog, so it has no native floats."""
    return sorted_source(*elaborate(design, body, points), hardware)


def sorted_source(netlist: Netlist, declared: Mapping[Netlist, Any], hardware: bool) -> Source:
    """From nodes in the order in which they were made."""
    drives = [netlist.nodes[result].where for result in netlist.results]
    netlist = passes.order(netlist)
    placed = (node.attr.netlist if node.op is ops.INSTANCE else None for node in netlist.nodes)
    operators = {i for i, m in enumerate(placed) if m and isinstance(declared[m], FloatOperation)}
    netlist = resolve_domains(netlist, operators, drives)
    designs = {
        module: _float_unit(child, hardware) if isinstance(child, FloatOperation) else child
        for module, child in declared.items()
    }
    return Source.of(netlist, designs)


@cache
def _float_unit(operation: FloatOperation, hardware: bool) -> Any:
    """A library unit, or outside hardware the processor's own operator, if that can do it."""
    if not hardware and (design := native(operation)):
        return design
    source = {"source": operation.source} if operation.name == "convert" else {}
    return _UNITS[operation.name](format=operation.result, rounding=operation.rounding, **source)
