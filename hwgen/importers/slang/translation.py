"""From some Verilog to one flat netlist."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from pyslang import ast

from hwgen import passes
from hwgen.errors import DesignError, HwgenError, Location
from hwgen.importers.domains import with_crossings
from hwgen.importers.slang.bits import whole
from hwgen.importers.slang.circuit import Circuit
from hwgen.importers.slang.clocks import Clocks, Edge
from hwgen.importers.slang.hierarchy import Hierarchy
from hwgen.importers.slang.logic import NO_TRI_STATE
from hwgen.importers.slang.signals import Signals
from hwgen.importers.slang.sources import Parsed
from hwgen.importers.slang.state import State
from hwgen.importers.slang.variables import Form, Layout
from hwgen.importers.source import Source
from hwgen.ir import Domain, Field, Netlist, Node, Port, ops
from hwgen.ir.collector import paused_collector
from hwgen.passes.pruning import is_observer, keep, liveness

_DEEPEST = 20_000
_CLOCK_HINT = "a model has one value a cycle, so a clock can only clock registers"


class Reading(NamedTuple):
    netlist: Netlist
    """Its clocks are not among its inputs."""
    files: dict[str, Path]
    """What the Verilog included or loaded, by the name that it gives each."""
    hidden: Iterator[str]
    """Warnings of what only a simulator would have read."""


@dataclass(frozen=True)
class Clocked:
    """What is known of the clocks before the Verilog is read."""

    declared: Sequence[Domain] = ()
    """If there are any, they are all that there may be."""
    first: str | None = None
    """A clock to put before the others."""
    by_state: bool = False
    """Whether only state that matters makes an input a clock."""


def translate(source: Source, clocked: Clocked, name: str | None = None) -> Reading:
    """An edge that turns out to clock nothing that matters is no domain."""
    parsed = Parsed(source)
    top, unused = parsed.elaborate(), set[Edge]()
    with paused_collector(), _deep_recursion():
        while True:
            attempt = _Translation(parsed, top, clocked, unused)
            netlist = attempt.netlist(name or source.top)
            if not (idle := attempt.idle_edges(netlist) - unused):
                break
            unused |= idle
        netlist = attempt.without_refusals(netlist)
    circuit = attempt.circuit
    for message in (*parsed.said(), *circuit.warnings):
        warnings.warn(message, stacklevel=1)
    return Reading(
        netlist, parsed.included() | circuit.images, parsed.hidden(attempt.reader.modules)
    )


@contextmanager
def _deep_recursion() -> Iterator[None]:
    """Generated Verilog has long chains of `else if` and of operators."""
    old = sys.getrecursionlimit()
    sys.setrecursionlimit(max(old, _DEEPEST))
    try:
        yield
    except RecursionError:
        raise DesignError(
            "an expression or a statement of the Verilog is nested too deeply"
        ) from None
    finally:
        sys.setrecursionlimit(old)


def _needed(netlist: Netlist) -> Netlist:
    """A loop in logic that nothing uses does no harm."""
    return keep(netlist, [index for index, is_live in enumerate(liveness(netlist)) if is_live])


class _Translation:
    def __init__(
        self, parsed: Parsed, top: Any, clocked: Clocked, unused: Collection[Edge]
    ) -> None:
        self.parsed, self.top, self.clocked, self.unused = parsed, top, clocked, unused
        self.circuit = Circuit()
        self.logic, self.reader = self.circuit.logic, Hierarchy(self.circuit, parsed)
        self._clock_refusals: set[str] = set()
        self._outputs: list[Location | None] = []

    def _ports(self) -> Iterator[tuple[Any, Layout]]:
        b = self.logic
        for port in self.top.body.portList:
            b.where = self.parsed.line(port.location)
            if not isinstance(port, ast.PortSymbol):
                raise self.reader.refusal(f"the port {port.name}, which is not one signal,")
            if port.isNullPort:
                continue
            if port.direction.name not in ("In", "Out"):
                message = f"{port.name} is an inout, and a tri-state port cannot be imported"
                raise DesignError(message, hint=NO_TRI_STATE, where=b.where)
            if (layout := self.reader.layout(port)).form is not Form.BITS:
                raise self.reader.refusal(f"the port {port.name}, which is a {port.type},")
            yield port, layout

    def netlist(self, name: str) -> Netlist:
        b, reader = self.logic, self.reader
        inputs, outputs = dict[int, Port](), list[tuple[Port, Any]]()
        for port, layout in self._ports():
            made = Port(port.name, (Field(layout.width, layout.signed),))
            if port.direction.name == "Out":
                outputs.append((made, port))
                self._outputs.append(b.where)
                continue
            inputs[wire := b.placeholder(layout.width)] = made
            with reader.continuously():
                reader.feed(reader.inside(port), layout.by_index(whole(wire, layout.width)))
        b.where = self.parsed.line(self.top.definition.location)
        where = b.where
        reader.read_all([self.top])
        results = []
        for (made, port), b.where in zip(outputs, self._outputs):
            with reader.continuously():
                value = reader.layout(port).by_index(reader.read(reader.inside(port)))
            results.append(b.node(value, made.fields[0].signed))
        signals = Signals(self.circuit)
        pins = {wire: port.name for wire, port in inputs.items() if port.width == 1}
        clocks = Clocks(signals, pins, self.clocked.declared, self.clocked.first, self.unused)
        self.state = State(signals, clocks)
        self.state.connect()
        kept = self._connect_inputs(inputs, {domain.clock for domain in clocks.domains})
        shown = tuple(made for made, _ in outputs)
        netlist = Netlist(
            name, kept, shown, tuple(b.nodes), tuple(results), domains=clocks.domains, where=where
        )
        netlist = with_crossings(passes.order(_needed(netlist)), at_ports=False)
        return passes.optimise(passes.simplify(netlist))

    def _connect_inputs(self, inputs: dict[int, Port], clocks: set[str | None]) -> tuple[Port, ...]:
        b, kept = self.logic, list[Port]()
        for wire, port in inputs.items():
            b.where = None
            if port.name in clocks:
                node = b.node(b.refused(1, f"the clock {port.name} is used as data", _CLOCK_HINT))
                self._clock_refusals.add(b.nodes[node].attr.label)
            else:
                node = b.append(Node(ops.INPUT, port.width, port.fields[0].signed, attr=len(kept)))
                kept.append(port)
            b.connect(wire, node)
        return tuple(kept)

    def _refused(self, netlist: Netlist) -> list[int]:
        nodes, refusals = enumerate(netlist.nodes), self.logic.refusals
        return [i for i, node in nodes if node.op is ops.UNKNOWN and node.attr.label in refusals]

    def idle_edges(self, netlist: Netlist) -> set[Edge]:
        """If none clocks anything that matters, the first stays a clock, unless it is data."""
        if self.clocked.declared:
            return set()
        nodes, by_state = netlist.nodes, self.clocked.by_state
        used = {node.attr.domain for node in nodes if node.op is ops.REG or node.is_ram}
        labels = {nodes[index].attr.label for index in self._refused(netlist)}
        used = used.union(*(self.state.refused_in.get(label, ()) for label in labels))
        if not by_state:
            watched = (node for node in nodes if node.op is ops.PROPERTY and not is_observer(node))
            used |= {node.attr.domain for node in watched}
            used = used or (set() if labels & self._clock_refusals else {0})
        idle = (d for number, d in enumerate(netlist.domains) if number not in used)
        return {(domain.clock, domain.falling) for domain in idle if domain.clock}

    def without_refusals(self, netlist: Netlist) -> Netlist:
        """Raises what an output or an assertion depends on. A cover or a display is dropped."""
        if not (refused := self._refused(netlist)):
            return netlist
        nodes, users = list(netlist.nodes), [list[int]() for _ in netlist.nodes]
        for index, node in enumerate(nodes):
            for arg in node.args:
                users[arg].append(index)
        causes = {index: index for index in refused}
        for index in (pending := list(refused)):
            for user in users[index]:
                if user not in causes:
                    causes[user] = causes[index]
                    pending.append(user)

        def error(cause: int, where: Location | None) -> HwgenError:
            found = self.logic.refusals[nodes[cause].attr.label]
            if nodes[cause].attr.label in self._clock_refusals:
                found.where = next(
                    filter(None, (nodes[user].where for user in users[cause])), where
                )
            return found

        for result, where in zip(netlist.results, self._outputs):
            if result in causes:
                raise error(causes[result], where)
        for index, cause in causes.items():
            if (node := nodes[index]).op is ops.PROPERTY:
                if not is_observer(node):
                    raise error(cause, node.where)
                self.logic.where, nodes[index] = node.where, Node(ops.CONST, 1, attr=0)
                why = error(cause, node.where).message
                self.circuit.warn(f"the model leaves out this {node.attr.kind.value}: {why}")
        return passes.prune(replace(netlist, nodes=tuple(nodes)))
