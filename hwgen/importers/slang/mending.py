"""Mending illegal Verilog that other tools take, so that slang takes it too.

Instances with different parameters share their text. So a mended expression has its old value and
width wherever it was legal.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from pyslang import Diags, parsing, syntax

from hwgen.importers.slang.editing import Edits, around, nodes_of, text_of

Kind = syntax.SyntaxKind
WIDTH, RANGE = -1, -2
"""A mended part-select has a `min:typ:max` for its width, with one of these as the `max`. The `min`
is then the width that was written, or else `left - right`."""

_ANCHORS = {
    Kind.MultipleConcatenationExpression: "expression",
    Kind.AscendingRangeSelect: "right",
    Kind.DescendingRangeSelect: "right",
    Kind.NamedParamAssignment: "name",
}
"""The part at which slang reports a fault, where that is not the start."""
_WIDTHS = Kind.AscendingRangeSelect, Kind.DescendingRangeSelect
_AS_WIDE = Kind.ParenthesizedExpression, Kind.UnaryBitwiseNotExpression
_BY_WIDTH = (
    Kind.ConcatenationExpression,
    Kind.UnaryBitwiseAndExpression,
    Kind.UnaryBitwiseNandExpression,
)
_MESSAGES = ("$display", "$write", "$info", "$warning")
_UNUSABLE = "nothing may depend on it"


def _items(listed: Any) -> list[Any]:
    """Without the commas."""
    return [one for one in listed if not isinstance(one, parsing.Token)]


def _reg(type: Any) -> str:
    """What makes a variable of a net's type."""
    return "reg" if type.kind == Kind.ImplicitType else ""


class Mender:
    """Each method that mends plans some edits, and says what the Verilog will then mean."""

    def __init__(self, tree: Any) -> None:
        self.edits, self._root = Edits(tree), tree.root
        self._places: dict[Any, dict[Any, Any]] = {}
        replication = Kind.MultipleConcatenationExpression
        self._menders: dict[Any, tuple[Any, ...]] = {
            Diags.AssignToNet: (self._net, Kind.IdentifierName, Kind.IdentifierSelectName),
            Diags.MultipleDefaultCases: (self._default, Kind.DefaultCaseItem),
            Diags.ReplicationZeroOutsideConcat: (self._count, replication),
            Diags.ValueMustBePositive: (self._count, replication, *_WIDTHS),
            Diags.EmptyConcatNotAllowed: (self._braces, Kind.ConcatenationExpression),
            Diags.RangeSelectReversed: (self._live_range, Kind.SimpleRangeSelect),
            Diags.MixingOrderedAndNamedPorts: (self._comma, Kind.EmptyPortConnection),
            Diags.TooManyPortConnections: (self._comma, Kind.EmptyPortConnection),
            Diags.TimingInFuncNotAllowed: (self._delay, Kind.DelayControl),
            Diags.BlockingInAlwaysFF: (self._delay, Kind.DelayControl),
            Diags.UndeclaredIdentifier: (self._message, Kind.IdentifierName),
            Diags.DeclarationsAtStart: (self._declaration, Kind.DataDeclaration),
            Diags.NotAllowedInGenerate: (lambda _: "it changes nothing", Kind.GenerateRegion),
            Diags.AssignedToLocalBodyParam: (
                lambda node: self.parameters(name=node.name.valueText),
                Kind.NamedParamAssignment,
            ),
        }

    def mend(self, fault: Any) -> str | None:
        """For one of slang's diagnostics. None if it cannot be mended."""
        if fault.code == Diags.TooManyParamAssignments:
            return self.parameters(module=fault.args[0])
        if fault.code == Diags.DefParamLocal:
            return self.parameters(name=fault.args[0])
        if fault.code not in self._menders:
            return None
        method, *kinds = self._menders[fault.code]
        nodes = (self._by_place(kind).get(fault.location) for kind in kinds)
        meaning: str | None = next((method(node) for node in nodes if node is not None), None)
        return meaning

    def _by_place(self, kind: Any) -> dict[Any, Any]:
        def places(node: Any) -> Iterator[Any]:
            part = getattr(node, _ANCHORS[kind]) if kind in _ANCHORS else node
            yield (part if isinstance(part, parsing.Token) else part.getFirstToken()).location
            while part.kind == Kind.ParenthesizedExpression:
                yield (part := part.expression).getFirstToken().location

        if kind not in self._places:
            nodes = nodes_of(self._root, kind)
            self._places[kind] = {place: node for node in nodes for place in places(node)}
        return self._places[kind]

    def _replace(self, node: Any, text: str, meaning: str) -> str | None:
        return meaning if self.edits.replace(node, (node, text)) else None

    def _net(self, use: Any) -> str | None:
        """Makes a variable of each net in the module that has the name."""
        module, name = around(use, syntax.ModuleDeclarationSyntax), use.identifier.valueText
        named = [one for one in nodes_of(module, Kind.Declarator) if one.name.valueText == name]
        nets = [one for one in named if one.parent.kind == Kind.NetDeclaration]
        ports = [one for one in named if one.parent.parent in (module, module.header.ports)]
        if any(one.initializer or one.parent.netType.valueText != "wire" for one in nets):
            return None
        done = [
            self.edits.replace(net, (net.name, f"\\{name}$net"))
            and self._declare(net, net.parent.type)
            for net in nets
        ] or [self._output(port) for port in ports if "Port" in port.parent.kind.name]
        return f"{name} is taken for a reg" if done and all(done) else None

    def _declare(self, declarator: Any, type: Any) -> bool:
        """As a variable, after the declaration that holds it."""
        text = f"{_reg(type)}{text_of(type, declarator)};"
        return self.edits.add(declarator, declarator.parent.semi, text)

    def _output(self, declarator: Any) -> bool:
        """A port with no header of its own has that of the one before."""
        port = declarator.parent
        if is_ansi := port.kind == Kind.ImplicitAnsiPort:
            ports = _items(port.parent.ports)
            port = next(p for p in ports[ports.index(port) :: -1] if text_of(p.header).strip())
        header = port.header
        if header.kind == Kind.InterfacePortHeader or header.direction.valueText != "output":
            return False
        if is_ansi or header.kind == Kind.NetPortHeader:
            text = f"output {_reg(header.dataType)}{text_of(header.dataType)}"
            return self.edits.replace(port, (header, text))
        return self._declare(declarator, header.dataType)

    def parameters(self, module: str | None = None, name: str | None = None) -> str | None:
        """Moves a body's parameters to its `#(...)`: in one module, or in those that have one."""
        meaning = None
        for one in nodes_of(self._root, Kind.ModuleDeclaration, Kind.InterfaceDeclaration):
            listed = one.header.parameters
            own = [
                member.parameter
                for member in one.members
                if member.kind == Kind.ParameterDeclarationStatement
                and member.parameter.keyword.valueText == "parameter"
            ]
            names = [d.name.valueText for p in own for d in _items(p.declarators)]
            if listed is None or not (module == one.header.name.valueText or name in names):
                continue
            text = "," * bool(listed.declarations) + ",".join(map(text_of, own))
            changes = [(listed.closeParen, f"{text})"), *((p.parent, "") for p in own)]
            if own and self.edits.replace(one, *changes):
                meaning = "it is set all the same"
        return meaning

    def _default(self, item: Any) -> str | None:
        others = [(one, "") for one in item.parent.items if one.kind == item.kind][:-1]
        return "the last one counts" if self.edits.replace(item, *others) else None

    def _count(self, e: Any) -> str | None:
        """For a replication or a part-select of no bits."""
        if e.kind in _WIDTHS:
            n = f"({text_of(e.right)})"
            return self._replace(e.right, f"({n} : {n} < 1 ? 1 : {n} : {WIDTH})", _UNUSABLE)
        n, parts, user = f"({text_of(e.expression)})", text_of(e.concatenation), e.parent
        if user.kind == Kind.ConcatenationExpression:
            return self._replace(e.expression, f"({n} < 0 ? 0 : {n})", "it has no bits")
        while user.kind in _AS_WIDE:
            user = user.parent
        if user.kind in _BY_WIDTH:
            return None
        new = f"({n} < 1 ? 1'b0 : {{({n} < 1 ? 1 : {n}) {parts}}})"
        return self._replace(e, new, "it is taken for zero")

    def _braces(self, e: Any) -> str | None:
        if len(e.expressions) > 1 or e.parent.kind == Kind.MultipleConcatenationExpression:
            return None
        return self._replace(e, text_of(e.expressions), "it has no bits")

    def _live_range(self, select: Any) -> str | None:
        is_constant = around(select, syntax.ParameterDeclarationBaseSyntax) is not None
        return None if is_constant else self.range(select)

    def range(self, select: Any) -> str | None:
        """Makes a `[left:right]` legal whichever way it runs."""
        x, y = (f"$rtoi($itor({text_of(end)}))" for end in (select.left, select.right))
        width = f"({x} - {y} : ({x} < {y} ? {y} - {x} : {x} - {y}) + 1 : {RANGE})"
        return self._replace(select, f"({x} < {y} ? {x} : {y}) +: {width}", _UNUSABLE)

    def _comma(self, connection: Any) -> str | None:
        listed = connection.parent.connections
        place = next(number for number, one in enumerate(listed) if one is connection)
        is_done = self.edits.replace(connection, (listed[place - 1], ""))
        return "the spare comma is left out" if is_done else None

    def _delay(self, delay: Any) -> str | None:
        return self._replace(delay, "", "the delay takes no time")

    def _message(self, name: Any) -> str | None:
        """A unit's message may name a signal of a parent that is not there."""
        statement = around(name, syntax.ExpressionStatementSyntax)
        if statement is None or name.parent.kind != Kind.ScopedName:
            return None
        if statement.expr.getFirstToken().valueText not in _MESSAGES:
            return None
        return self._replace(statement.expr, "", "the model leaves out this message")

    def _declaration(self, declaration: Any) -> str | None:
        has_value = any(one.initializer for one in _items(declaration.declarators))
        return None if has_value else "it is taken to come first"
