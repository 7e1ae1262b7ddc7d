"""From some Verilog to one flat netlist."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from pyslang import ast

from hwgen import passes
from hwgen.errors import DesignError, HwgenError, Location
from hwgen.importers.domains import with_crossings
from hwgen.importers.slang.bits import whole
from hwgen.importers.slang.circuit import Check, Circuit
from hwgen.importers.slang.clocks import Clocks, Edge
from hwgen.importers.slang.hierarchy import Hierarchy
from hwgen.importers.slang.logic import NO_TRI_STATE
from hwgen.importers.slang.loops import ordered, users_of
from hwgen.importers.slang.pins import Bus, Pin, buses_of
from hwgen.importers.slang.places import Place
from hwgen.importers.slang.process import Process
from hwgen.importers.slang.signals import Signals
from hwgen.importers.slang.sources import Parsed
from hwgen.importers.slang.state import State
from hwgen.importers.slang.variables import Form, Layout
from hwgen.importers.source import Source
from hwgen.ir import Domain, Field, Format, Kind, Netlist, Node, Port, Property, Skipped, ops
from hwgen.ir.collector import paused_collector
from hwgen.passes.pruning import is_observer

_DEEPEST = 20_000
_CLOCK_HINT = "a model has one value a cycle, so a clock can only clock registers"


class Reading(NamedTuple):
    netlist: Netlist
    """Its clocks are not among its inputs."""
    pins: Sequence[Pin]
    warnings: Sequence[str]
    modules: Collection[str]
    """The names of those that it is made of."""
    skipped: tuple[Skipped, ...]
    inner_assumptions: Collection[Location | None]
    """The lines of those in submodules."""

    def with_hidden(self, parsed: Parsed, remedy: str | None) -> Reading:
        """With what only a simulator reads. If there is a remedy, that has warnings too."""
        hidden, why = parsed.hidden(self.modules), "SYNTHESIS or translate_off hides"
        said = [
            f"{first}: {why} this {kind}{f', and {len(more)} more' * bool(more)}; {remedy}"
            for kind, (first, *more) in hidden.items()
            if remedy
        ]
        reason = "; ".join(filter(None, [f"{why} it", remedy]))
        skipped = (Skipped(where, reason) for where in hidden.get("assertion", ()))
        return self._replace(warnings=[*self.warnings, *said], skipped=(*self.skipped, *skipped))

    def warn(self) -> Netlist:
        for message in self.warnings:
            warnings.warn(message, stacklevel=4)
        return self.netlist


@dataclass(frozen=True)
class Clocked:
    """What is known of the clocks before the Verilog is read."""

    declared: Sequence[Domain] = ()
    """If there are any, they are all that there may be."""
    first: str | None = None
    """A clock to put before the others."""
    by_state: bool = False
    """Whether only state that matters makes an input a clock."""


class _Signal(str):
    """The message of a display that only carries a signal through the passes."""

    field: Field

    @classmethod
    def of(cls, path: str, layout: Layout) -> _Signal:
        made = cls(path)
        made.field = Field(layout.width, layout.signed)
        return made


def with_names(netlist: Netlist) -> Netlist:
    """With a named node in place of the display of each signal."""

    def named(node: Node) -> Node:
        if node.op is not ops.PROPERTY or not isinstance(path := node.attr.message, _Signal):
            return node
        return Node(ops.SLICE, path.field.width, path.field.signed, node.args[-1:], 0, path[:])

    return replace(netlist, nodes=tuple(map(named, netlist.nodes)))


def read(source: Source, clocked: Clocked) -> Reading:
    parsed = Parsed(source)
    return translate(parsed, parsed.elaborate(), clocked).with_hidden(parsed, None)


def translate(parsed: Parsed, top: Any, clocked: Clocked, more: str = "") -> Reading:
    """With `more`, it has "points" of coverage, or a display for each of its "signals".

    An edge that turns out to clock nothing that matters is no domain.
    """
    unused = set[Edge]()
    with paused_collector(), _deep_recursion():
        while True:
            attempt = _Translation(parsed, top, clocked, unused, more)
            netlist = attempt.netlist()
            if not (idle := attempt.idle_edges(netlist) - unused):
                break
            unused |= idle
        netlist = attempt.without_refusals(netlist)
    for where in parsed.unbound(attempt.reader.modules):
        attempt.logic.where = where
        attempt.circuit.skip("this bind is in a module that the top does not use; move it outside")
    said = [*parsed.said(), *attempt.circuit.warnings]
    return Reading(
        netlist,
        attempt.pins,
        said,
        attempt.reader.modules,
        (*attempt.circuit.skipped,),
        attempt.reader.inner_assumptions,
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


def _port_of(pin: Pin) -> Port:
    return Port(pin.name, (Field(pin.layout.width, pin.layout.signed),))


class _Translation:
    def __init__(
        self, parsed: Parsed, top: Any, clocked: Clocked, unused: Collection[Edge], more: str
    ) -> None:
        self.parsed, self.top, self.clocked, self.unused = parsed, top, clocked, unused
        self.circuit, self._has_signals = Circuit(more == "points"), more == "signals"
        self.logic, self.reader = self.circuit.logic, Hierarchy(self.circuit, parsed)
        self.pins: list[Pin] = []
        self._inputs: dict[int, Pin] = {}
        """By the WIRE that stands for each."""
        self._clock_refusals: set[str] = set()

    def _place(self, pin: Pin) -> Place:
        return self.reader.lookup(pin.symbol) if pin.interface else self.reader.inside(pin.symbol)

    def _add(self, name: str, symbol: Any, is_input: bool, interface: Bus | None = None) -> None:
        b, reader, layout = self.logic, self.reader, self.reader.layout(symbol)
        if layout.form is not Form.BITS:
            raise reader.refusal(f"the port {name}, which is a {symbol.type},")
        if any(pin.name == name for pin in self.pins):
            raise DesignError(f"two ports have the name {name}", hint="rename one", where=b.where)
        self.pins.append(pin := Pin(name, layout, is_input, b.where, symbol, interface))
        if is_input:
            self._inputs[wire := b.placeholder(layout.width)] = pin
            with reader.continuously():
                reader.feed(self._place(pin), layout.by_index(whole(wire, layout.width)))

    def _port(self, port: Any) -> None:
        if not isinstance(port, ast.PortSymbol):
            raise self.reader.refusal(f"the port {port.name}, which is not one signal,")
        if port.direction.name not in ("In", "Out"):
            message = f"{port.name} is an inout, and a tri-state port cannot be imported"
            raise DesignError(message, hint=NO_TRI_STATE, where=self.logic.where)
        if not port.isNullPort:
            self._add(port.name, port, port.direction.name == "In")

    def _members(self, bus: Bus) -> None:
        """What the design drives is an output, and the rest are inputs, if a modport has them."""
        circuit, port, instance = self.circuit, bus.port, bus.instance
        modport = instance.body.find(port.modport) if port.modport else None
        driven = {cell.variable for cell in (*circuit.drivers, *circuit.updates)} | {
            *circuit.writes
        }
        listed = [one for one in modport or () if isinstance(one, ast.ModportPortSymbol)]
        if any(
            one.internalSymbol is None or one.direction.name not in ("In", "Out") for one in listed
        ):
            raise self.reader.refusal(f"the port {port.name}, with an inout or an expression,")
        ways = {one.internalSymbol: one.direction.name for one in listed}
        for member in instance.body:
            if isinstance(member, ast.NetSymbol | ast.VariableSymbol):
                is_driven = self.reader.lookup(member).root in driven
                usual = "Out" if is_driven else "In"
                is_own_input = instance.body.findPort(member.name) and not is_driven
                way = ways.get(member, "" if modport and not is_own_input else usual)
                if way == "Out" or (way == "In" and not is_driven):
                    self._add(f"{bus.name}_{member.name}", member, way == "In", bus)

    def _read(self) -> None:
        b, buses = self.logic, []
        for port in self.top.body.portList:
            b.where = self.parsed.line(port.location)
            if not isinstance(port, ast.InterfacePortSymbol):
                self._port(port)
            elif found := buses_of(port):
                buses += [(bus, b.where) for bus in found]
            else:
                hint = "wrap the module in one that declares the interfaces"
                raise self.reader.refusal(
                    f"the port {port.name}, which is not one interface or one row of them,", hint
                )
        self.reader.read_all([*(bus.instance for bus, _ in buses), self.top])
        for bus, b.where in buses:
            self._members(bus)

    def _show_signals(self) -> None:
        b, reader = self.logic, self.reader
        reader.process, ports = Process(b), {pin.name for pin in self.pins}
        for path, symbol in reader.declared:
            if path not in ports and reader.layout(symbol).form is Form.BITS:
                place = reader.lookup(symbol)
                for name, low, part in place.layout.named_parts(path):
                    value = b.node(reader.read(place._replace(layout=part, low=place.low + low)))
                    what = Property(Kind.DISPLAY, _Signal.of(name, part), formats=(Format(),))
                    self.circuit.checks.append(Check(what, b.yes, [value], None, None))

    def netlist(self) -> Netlist:
        b, reader, results = self.logic, self.reader, []
        self._read()
        outputs = [pin for pin in self.pins if not pin.is_input]
        for pin in outputs:
            b.where = pin.where
            with reader.continuously():
                value = pin.layout.by_index(reader.read(self._place(pin)))
            results.append(b.node(value, pin.layout.signed))
        if self._has_signals:
            self._show_signals()
        signals = Signals(self.circuit)
        bits = {wire: pin.name for wire, pin in self._inputs.items() if pin.layout.width == 1}
        clocks = Clocks(signals, bits, self.clocked.declared, self.clocked.first, self.unused)
        self.state = State(signals, clocks)
        self.state.connect()
        inputs = self._connect_inputs({domain.clock for domain in clocks.domains})
        netlist = Netlist(
            self.parsed.source.top,
            inputs,
            tuple(map(_port_of, outputs)),
            tuple(b.nodes),
            tuple(results),
            domains=clocks.domains,
            where=self.parsed.line(self.top.definition.location),
        )
        netlist = with_crossings(ordered(netlist), at_ports=False)
        return passes.optimise(passes.simplify(netlist))

    def _connect_inputs(self, clocks: set[str | None]) -> tuple[Port, ...]:
        b, kept = self.logic, list[Port]()
        for wire, pin in self._inputs.items():
            b.where, port = None, _port_of(pin)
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
        nodes, users = list(netlist.nodes), users_of(netlist)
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

        for result, pin in zip(netlist.results, [pin for pin in self.pins if not pin.is_input]):
            if result in causes:
                raise error(causes[result], pin.where)
        for index, cause in causes.items():
            if (node := nodes[index]).op is ops.PROPERTY:
                if not is_observer(node):
                    raise error(cause, node.where)
                self.logic.where, nodes[index] = node.where, Node(ops.CONST, 1, attr=0)
                why = error(cause, node.where).message
                self.circuit.warn(f"the model leaves out this {node.attr.kind.value}: {why}")
        return passes.prune(replace(netlist, nodes=tuple(nodes)))
