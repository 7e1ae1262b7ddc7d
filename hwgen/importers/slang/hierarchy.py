"""Going through instances, their connections and their processes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import Any, NamedTuple

from pyslang import ast, syntax

from hwgen.errors import DesignError, Location
from hwgen.importers.slang import operators
from hwgen.importers.slang.assertions import Assertions
from hwgen.importers.slang.bits import Bits, Z, constant, whole
from hwgen.importers.slang.circuit import Circuit
from hwgen.importers.slang.editing import around, text_of
from hwgen.importers.slang.expressions import described
from hwgen.importers.slang.logic import NO_TRI_STATE
from hwgen.importers.slang.pins import buses_of
from hwgen.importers.slang.places import Place
from hwgen.importers.slang.process import Levels, Process
from hwgen.importers.slang.sources import Parsed, assertions_in
from hwgen.importers.slang.variables import Variable
from hwgen.ir import Kind

_GATES = {"and": "BinaryAnd", "or": "BinaryOr", "xor": "BinaryXor"}
_INVERTING = {"nand": "and", "nor": "or", "xnor": "xor", "not": "buf"}
_PLAIN = (None, "Wire", "Tri", "UWire")
_PULLS = {"pulldown": 0, "pullup": 1}
_SIGNALS = ast.NetSymbol, ast.VariableSymbol
_REFUSED = (ast.CheckerInstanceSymbol, ast.NetAliasSymbol, ast.UninstantiatedDefSymbol)


class _Context(NamedTuple):
    """What a process takes from the scopes round it."""

    path: str = ""
    clock: Any = None
    disable: tuple[Any, Any] | None = None
    is_inner: bool = False
    """Whether it is in a submodule, and not in the top or in what is bound to the top."""


class Hierarchy(Assertions):
    """Connections come first, so that a process can tell which signals are its clock and resets."""

    def __init__(self, circuit: Circuit, parsed: Parsed) -> None:
        super().__init__(circuit, parsed)
        self.modules: set[str] = set()
        """The names of those that the design uses."""
        self.declared: list[tuple[str, Any]] = []
        """Every net and variable of every instance, by each of its paths."""
        self.inner_assumptions: set[Location | None] = set()
        self._blocks: list[tuple[Any, _Context]] = []

    def read_all(self, tops: Sequence[Any]) -> None:
        for top in tops:
            self._instance(top)
        self._blocks.sort(key=lambda pair: pair[0].procedureKind.name != "Initial")
        for block, context in self._blocks:
            self.scope, self.default_clock, self.default_disable, is_inner = context
            first = len(self.circuit.checks)
            self.logic.where = self.parsed.line(block.location)
            if block.procedureKind.name == "Initial":
                self.process = self.circuit.initial
                self.run(block.body)
                self.circuit.waited = False
            elif block.procedureKind.name != "Final":
                self._always(block.body)
            elif any(assertions_in(block.syntax)):
                self.circuit.skip("the model leaves out the assertions of this final block")
            for check in self.circuit.checks[first:] if is_inner else ():
                if check.what.kind is Kind.ASSUME:
                    self.inner_assumptions.add(check.where)
            self.logic.check_size()

    @contextmanager
    def continuously(self) -> Iterator[None]:
        """What is assigned within is driven all the time."""
        self.process = process = Process(self.logic)
        yield
        self.circuit.drive_all(process)

    def _instance(self, instance: Any, is_inner: bool = False) -> None:
        definition, b = instance.definition, self.logic
        if definition.name not in self.modules:
            self.modules.add(definition.name)
            if any(
                one.name == "blackbox" for one in self.parsed.compilation.getAttributes(definition)
            ):
                message = f"the module {definition.name} is missing: it is only a black box"
                raise DesignError(message, hint="add the file that defines it", where=b.where)
        for port in instance.body.portList:
            if (
                isinstance(port, ast.PortSymbol)
                and port.initializer
                and port.direction.name == "Out"
            ):
                self.initialise(self.lookup(port.internalSymbol), port.initializer)
        self._scope(instance.body, _Context(instance.hierarchicalPath, is_inner=is_inner))

    def _defaults(self, scope: Any, context: _Context) -> _Context:
        members = list(getattr(scope.syntax, "members", ()))
        for member in members:
            if isinstance(member, syntax.DefaultDisableDeclarationSyntax):
                context = context._replace(disable=(member.expr, scope))
            elif isinstance(member, syntax.DefaultClockingReferenceSyntax):
                context = context._replace(clock=scope.lookupName(member.name.valueText).event)
        for block in scope:
            if (
                type(block) is ast.ClockingBlockSymbol
                and block.syntax.globalOrDefault.rawText == "default"
            ):
                context = context._replace(clock=block.event)
        return context

    def _scope(self, scope: Any, context: _Context) -> None:
        b = self.logic
        if not isinstance(scope, ast.InstanceArraySymbol | ast.GenerateBlockArraySymbol):
            context = self._defaults(scope, context)
        for member in scope:
            kind = type(member)
            if kind is ast.ProceduralBlockSymbol:
                self._blocks.append((member, context))
            elif kind is ast.NetSymbol or kind is ast.VariableSymbol:
                self.declared.append((self.path_of(member), member))
                self._variable(member)
            elif kind is ast.ContinuousAssignSymbol:
                b.where = self.parsed.line(member.location)
                self.scope = context.path
                self._check_strength(member)
                with self.continuously():
                    self.value(member.assignment)
            elif kind is ast.InstanceSymbol:
                for connection in member.portConnections:
                    self._connect(member, connection)
                b.where = self.parsed.line(member.location)
                is_bound = around(member.syntax, syntax.BindDirectiveSyntax) is not None
                self._instance(member, context.is_inner or (member.isModule and not is_bound))
            elif kind is ast.PrimitiveInstanceSymbol:
                b.where = self.parsed.line(member.location)
                self._check_strength(member)
                with self.continuously():
                    self._gate(member)
            elif kind in (
                ast.GenerateBlockSymbol,
                ast.GenerateBlockArraySymbol,
                ast.InstanceArraySymbol,
            ):
                if not member.isUninstantiated:
                    self._scope(member, context)
            elif kind in _REFUSED:
                b.where = self.parsed.line(member.location)
                raise self.refusal(f"this {described(member)}")

    def _check_strength(self, driver: Any) -> None:
        holder = driver.syntax and driver.syntax.parent
        if "highz" in text_of(getattr(holder, "strength", None)):
            raise self.refusal("a driver with a highz strength", NO_TRI_STATE)

    def _variable(self, symbol: Any) -> None:
        is_net, b = isinstance(symbol, ast.NetSymbol), self.logic
        if not (symbol.initializer or (is_net and symbol.isImplicit)):
            return
        b.where = self.parsed.line(symbol.location)
        first = symbol.parentScope.find(symbol.name)  # which differs if it is declared twice
        place = self.lookup(first)
        if first is not symbol and not is_net:
            self.initialise(place, symbol.initializer)
        if is_net and symbol.isImplicit:
            self.circuit.warn(f"{symbol.name} is not declared, so it is one bit")
        elif is_net:
            self._check_strength(symbol)
            b.target = self.path_of(symbol)
            with self.continuously():
                self.write(place, self.value(symbol.initializer), False)
            b.target = ""

    def inside(self, port: Any) -> Place:
        """A port, as its own module sees it."""
        if port.internalExpr is None:
            return self.lookup(port.internalSymbol)
        if isinstance(port.internalExpr, ast.ConcatenationExpression):
            raise self.refusal(f"the port {port.name}, which is several signals,")
        return self.place(port.internalExpr, True)

    def _connect(self, instance: Any, connection: Any) -> None:
        port, e, b = connection.port, connection.expression, self.logic
        if isinstance(port, ast.InterfacePortSymbol):
            for bus in buses_of(port):
                path = self.path_of(port) + f"[{bus.number}]" * (bus.number is not None)
                members = (one for one in bus.instance.body if isinstance(one, _SIGNALS))
                self.declared += [(f"{path}.{one.name}", one) for one in members]
        if not isinstance(port, ast.PortSymbol) or port.isNullPort:
            return
        if e is None:
            pull = instance.definition.unconnectedDrive.name
            if port.direction.name == "In" and pull in ("Pull0", "Pull1"):
                self.feed(self.inside(port), constant(-int(pull[-1]), self.layout(port).width))
            return
        b.where = self.parsed.line(e.sourceRange.start) or self.parsed.line(instance.location)
        direction = "In" if e.bad else port.direction.name
        with self.continuously():
            if direction == "Out":
                self.give(e, self.read(self.inside(port)))
            elif direction == "In":
                self.feed(self.inside(port), self.value(e))
            else:
                self._join(port, e.left if isinstance(e, ast.AssignmentExpression) else e)

    def feed(self, place: Place, value: Bits) -> None:
        """An input stands for what it is connected to, so that constants reach the logic."""
        root, value = place.root, value.resized(place.layout.width)
        is_whole = isinstance(root, Variable) and root.layout.width == value.width
        is_free = isinstance(root, Variable) and root.net in _PLAIN and not root.cells
        if isinstance(root, Variable) and is_whole and is_free and not value.mask(Z):
            root.fixed = value
        else:
            self.write(place, value, False)

    def _join(self, port: Any, e: Any) -> None:
        """An `inout` or a `ref` port is another name for what it is connected to."""
        place, value = self.inside(port), self.value(e)
        self.feed(place, value)
        is_joined = isinstance(place.root, Variable) and place.root.fixed is not None
        if (
            port.direction.name == "Ref"
            and port.internalSymbol
            and self.layout(port) is self.layout(e)
        ):
            self.named[port.internalSymbol] = self.place(e, True)
        elif not is_joined or value.width != place.layout.width:
            raise self.refusal(f"this connection of the inout {port.name}", NO_TRI_STATE)

    def _gate(self, gate: Any) -> None:
        b, name, pins = self.logic, gate.primitiveType.name, list(gate.portConnections)
        outputs = [pin for pin in pins if isinstance(pin, ast.AssignmentExpression)]
        inputs = [self.value(pin).resized(1) for pin in pins[len(outputs) :]]
        kind = _INVERTING.get(name, name)
        if kind in _GATES:
            value = reduce(
                lambda x, y: operators.BINARY[_GATES[kind]](b, x, y, False, False), inputs
            )
        elif kind == "buf":
            value = inputs[0]
        elif kind in ("bufif0", "bufif1", "notif0", "notif1"):
            driven = inputs[0] if kind.startswith("buf") else operators.inverted(b, inputs[0])
            sides = (driven, whole(Z, 1)) if kind.endswith("1") else (whole(Z, 1), driven)
            value = b.mux(b.truth(inputs[1]), *sides)
        elif kind in _PULLS:
            value = constant(_PULLS[kind], 1)
        else:
            value = b.refused(1, f"the primitive {name} cannot be imported")
        for output in outputs:
            self.give(output, operators.inverted(b, value) if name in _INVERTING else value)

    def _always(self, body: Any) -> None:
        inner, rest = body, []
        while isinstance(inner, ast.BlockStatement) and inner.blockSymbol is None:
            inner = inner.body
        if isinstance(inner, ast.StatementList) and len(inner.list):
            inner, *rest = inner.list
        timing = inner.timing if isinstance(inner, ast.TimedStatement) else None
        if timing is None or isinstance(timing, ast.DelayControl):
            with self.continuously():
                self.run(body)
            return

        def run() -> None:
            self._sequence([inner.stmt, *rest])

        events = list(timing.events) if isinstance(timing, ast.EventListControl) else [timing]
        events = [] if isinstance(timing, ast.ImplicitEventControl) else events
        if not all(isinstance(event, ast.SignalEventControl) for event in events):
            raise self.refusal(f"this {described(timing)}")
        edges = [event for event in events if event.edge.name.endswith(("Edge", "Edges"))]
        if edges and len(edges) == len(events):
            self._clocked(edges, run)
        elif edges or any(event.iffCondition for event in events):
            raise self.refusal("a block that waits for both an edge and a level")
        else:
            self._sensitive(events, run)

    def _sensitive(self, events: Sequence[Any], run: Callable[[], None]) -> None:
        with self.continuously():
            for event in events:
                self.value(event.expr)
            listed = set(self.process.inputs)
            run()
            missed = self.process.inputs - listed - self.process.blocking
        signals = (one for one in missed if one.fixed is None or not one.fixed.is_literal)
        if events and (names := sorted(one.name for one in signals)):
            self.circuit.warn(
                f"this block does not wait for {names[0]}: the model follows it at once, "
                "as hardware does and a simulator may not"
            )

    def _clocked(self, events: Sequence[Any], run: Callable[[], None]) -> None:
        """Of several edges, the clock is the one that the block does not test, or tests last."""
        b, circuit = self.logic, self.circuit
        self.process = Process(b)
        signals = [self.value(event.expr).part(0, 1) for event in events]
        active = [int(event.edge.name != "NegEdge") for event in events]
        clocking = circuit.new_clocking()
        running = b.placeholder(1) if len(events) > 1 else b.yes

        def traced(levels: dict[int, int], path: int, reset: int | None) -> list[Bits]:
            held = Levels(circuit.origin, {signals[n]: level for n, level in levels.items()})
            mixed, checks = set[Variable](), len(circuit.checks)
            while True:
                self.process, self.clock = Process(b, clocking, held), clocking
                self.process.conditions.append(path)
                self.process.mixed = mixed
                gates = [e.iffCondition for e in events if e.iffCondition and reset is None]
                self.process.under(b.all(map(self.truth, gates)), lambda _: run(), None)
                if not (found := self.process.masked & self.process.blocking - mixed):
                    break
                mixed |= found
                del circuit.checks[checks:]
            self.clock = None
            return list(held.read)

        levels = {n: level ^ (len(events) > 1) for n, level in enumerate(active)}
        first = len(circuit.checks)
        tested = traced(levels, running, None)
        idle = [n for n, signal in enumerate(signals) if signal not in tested]
        if len(events) > 1 and not idle:
            idle = [last := signals.index(tested[-1])]
            del circuit.checks[first:]
            traced(levels | {last: active[last]}, running, None)
        circuit.update_all(self.process, running, None)
        clocks = [n for n in idle if not signals[n].is_literal] or idle[:1] or [0]
        number = clocks[0]
        clocking.signal, clocking.falling = signals[number], not active[number]
        has_gated_reset = any(e.iffCondition for n, e in enumerate(events) if n != number)
        is_twice = signals.count(signals[number]) > 1 and not signals[number].is_literal
        if len(clocks) > 1 or is_twice or has_gated_reset:
            clocking.is_refused = True
        clocking.is_refused |= any(event.edge.name == "BothEdges" for event in events)
        resets = []
        for n, signal in enumerate(signals):
            level = b.truth(signal) if active[n] else b.inverse(b.truth(signal))
            if n != number and level != b.no and not clocking.is_refused:
                resets.append(level)
                traced({n: active[n]}, level, level)
                circuit.update_all(self.process, level, level)
        if len(events) > 1:
            b.connect(running, b.inverse(b.any(resets)))
