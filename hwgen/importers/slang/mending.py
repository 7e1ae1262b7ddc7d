"""Mending illegal Verilog that other tools take, by rewriting its syntax for slang.

Instances with different parameters share their syntax. So a rewritten expression has its old value
and width wherever that was legal.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from pyslang import Diags, parsing, syntax

from hwgen.errors import Location

Kind = syntax.SyntaxKind
Edit = Callable[[Any], object]
"""Is given slang's rewriter."""

_ANCHORS = {
    Kind.MultipleConcatenationExpression: "expression",
    Kind.AscendingRangeSelect: "right",
    Kind.DescendingRangeSelect: "right",
    Kind.NamedParamAssignment: "name",
}
"""The part at which slang reports a fault, where that is not the start."""
_NAMES = Kind.IdentifierName, Kind.IdentifierSelectName
_AS_WIDE = Kind.ParenthesizedExpression, Kind.UnaryBitwiseNotExpression
_BY_WIDTH = (
    Kind.ConcatenationExpression,
    Kind.UnaryBitwiseAndExpression,
    Kind.UnaryBitwiseNandExpression,
)


def nodes_of(root: Any, *kinds: Any) -> list[Any]:
    found: list[Any] = []
    root.visit(lookup_table=dict.fromkeys(kinds, found.append))
    return found


def around(node: Any, type: type) -> Any:
    """The innermost node of a type that holds another, or None."""
    while node is not None and not isinstance(node, type):
        node = node.parent
    return node


def _text(*parts: Any) -> str:
    """With macros expanded, and with names escaped, since a .v file may use keywords as names."""

    def words(part: Any) -> Iterator[str]:
        if isinstance(part, str):
            yield part
        elif isinstance(part, parsing.Token):
            is_name = part.kind == parsing.TokenKind.Identifier
            yield f"\\{part.valueText}" if is_name else part.rawText
        elif isinstance(part, syntax.IntegerVectorExpressionSyntax):
            yield "".join(token.rawText for token in part)
        elif part is not None:
            for inner in part:
                yield from words(inner)

    return f" {' '.join(words(parts))} "


def _items(listed: Any) -> list[Any]:
    """Without the commas."""
    return [one for one in listed if not isinstance(one, parsing.Token)]


def _variable(type: Any) -> str:
    """What declares a variable of a net's type."""
    return _text("var", "logic" * (type.kind == Kind.ImplicitType), type)


class Mender:
    """Each method that mends plans some edits, and says what the Verilog will then mean."""

    def __init__(self, tree: Any, line: Callable[[Any], Location | None]) -> None:
        self.tree, self._line = tree, line
        self.lines: dict[Any, Location | None] = {}
        """For the buffer of each new piece of text, the line of what it replaced."""
        self._trees = [tree]
        self._edits: dict[tuple[Any, Any], list[Edit]] = {}
        self._places: dict[Any, dict[Any, Any]] = {}
        widths = Kind.AscendingRangeSelect, Kind.DescendingRangeSelect
        self._menders: dict[Any, tuple[Any, ...]] = {
            Diags.AssignToNet: (self._net, *_NAMES),
            Diags.MultipleDefaultCases: (self._default, Kind.DefaultCaseItem),
            Diags.ReplicationZeroOutsideConcat: (self._count, Kind.MultipleConcatenationExpression),
            Diags.ValueMustBePositive: (self._count, Kind.MultipleConcatenationExpression, *widths),
            Diags.EmptyConcatNotAllowed: (self._braces, Kind.ConcatenationExpression),
            Diags.RangeSelectReversed: (self._live_range, Kind.SimpleRangeSelect),
            Diags.MixingOrderedAndNamedPorts: (self._comma, Kind.EmptyPortConnection),
            Diags.TooManyPortConnections: (self._comma, Kind.EmptyPortConnection),
            Diags.TimingInFuncNotAllowed: (self._delay, Kind.DelayControl),
            Diags.BlockingInAlwaysFF: (self._delay, Kind.DelayControl),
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

    def apply(self) -> bool:
        """Whether there were any edits to make."""
        edits, self._edits, self._places = self._edits, {}, {}
        kinds = {kind for kind, _ in edits}

        def edit(node: Any, rewriter: Any) -> None:
            if node.kind in kinds:
                for one in edits.get((node.kind, node.sourceRange.start), ()):
                    one(rewriter)

        if edits:
            self.tree = syntax.rewrite(self.tree, edit)
            self._trees.append(self.tree)
        return bool(edits)

    def _by_place(self, kind: Any) -> dict[Any, Any]:
        def place(node: Any) -> Any:
            part = getattr(node, _ANCHORS[kind]) if kind in _ANCHORS else node
            return (part if isinstance(part, parsing.Token) else part.getFirstToken()).location

        if kind not in self._places:
            self._places[kind] = {place(node): node for node in nodes_of(self.tree.root, kind)}
        return self._places[kind]

    def _plan(self, node: Any, *edits: Edit) -> None:
        self._edits[node.kind, node.sourceRange.start] = list(edits)

    def _made(self, old: Any, kind: Any, rest: str) -> Any:
        """The first node of a kind in a module, of which `rest` follows the name."""
        tree = syntax.SyntaxTree.fromText(f"module m {rest} endmodule", self.tree.sourceManager)
        self._trees.append(tree)
        self.lines[tree.root.sourceRange.start.buffer] = self._line(old.sourceRange.start)
        return nodes_of(tree.root, kind)[0]

    def _replace(self, old: Any, new: Any) -> None:
        self._plan(old, lambda rewriter: rewriter.replace(old, rewriter.deepClone(new)))

    def _remove(self, node: Any) -> None:
        self._plan(node, lambda rewriter: rewriter.remove(node))

    def _net(self, use: Any) -> str | None:
        """Makes a variable of each net in the module that has the name."""
        module, name = around(use, syntax.ModuleDeclarationSyntax), use.identifier.valueText
        named = [one for one in nodes_of(module, Kind.Declarator) if one.name.valueText == name]
        nets = [one for one in named if one.parent.kind == Kind.NetDeclaration]
        ports = [one for one in named if one.parent.parent in (module, module.header.ports)]
        ports = [one for one in ports if "Port" in one.parent.kind.name]
        if any(one.initializer or one.parent.netType.valueText != "wire" for one in nets):
            return None
        for net in nets:
            self._beside(net, _text(_variable(net.parent.type), net))
        is_mended = bool(nets) or any(map(self._output, ports))
        return f"{name} is taken for a reg" if is_mended else None

    def _beside(self, old: Any, declaration: str, keep: bool = False) -> None:
        """Declares a variable after the declaration that holds `old`."""
        new = self._made(old, Kind.DataDeclaration, f"; {declaration};")
        edits: list[Edit] = [lambda r: r.insertAfter(old.parent, r.deepClone(new))]
        self._plan(old, *edits, *[lambda rewriter: rewriter.remove(old)] * (not keep))

    def _output(self, declarator: Any) -> bool:
        """A port with no header of its own has that of the one before."""
        port = declarator.parent
        if is_ansi := port.kind == Kind.ImplicitAnsiPort:
            ports = _items(port.parent.ports)
            port = next(p for p in ports[ports.index(port) :: -1] if _text(p.header).strip())
        header = port.header
        if header.kind == Kind.InterfacePortHeader or header.direction.valueText != "output":
            return False
        variable = _variable(header.dataType)
        if is_ansi or header.kind == Kind.NetPortHeader:
            new = self._made(header, Kind.VariablePortHeader, f"(output {variable} y);")
            self._replace(header, new)
        else:
            self._beside(declarator, _text(variable, declarator), keep=True)
        return True

    def parameters(self, module: str | None = None, name: str | None = None) -> str | None:
        """Moves a body's parameters to its `#(...)`: in one module, or in those that have one."""
        meaning = None
        for one in nodes_of(self.tree.root, Kind.ModuleDeclaration, Kind.InterfaceDeclaration):
            listed = one.header.parameters
            own = [
                member.parameter
                for member in one.members
                if member.kind == Kind.ParameterDeclarationStatement
                and member.parameter.keyword.valueText == "parameter"
            ]
            names = [d.name.valueText for p in own for d in _items(p.declarators)]
            if (
                listed is not None
                and own
                and (module == one.header.name.valueText or name in names)
            ):
                text = ",".join(map(_text, [*_items(listed.declarations), *own]))
                self._replace(listed, self._made(listed, listed.kind, f"#({text}) ();"))
                for parameter in own:
                    self._remove(parameter.parent)
                meaning = "it is set all the same"
        return meaning

    def _default(self, item: Any) -> str:
        for other in [one for one in item.parent.items if one.kind == item.kind][:-1]:
            self._remove(other)
        return "the last one counts"

    def _count(self, e: Any) -> str | None:
        """For a replication or a part-select of no bits."""
        if e.kind != Kind.MultipleConcatenationExpression:
            n = _text(e.right)
            return self._select(e, _text(e.left, e.range), f"({n} : ({n}) < 1 ? 1 : ({n}) : 0)")
        n, parts, user = f"({_text(e.expression)})", _text(e.concatenation), e.parent
        if user.kind == Kind.ConcatenationExpression:
            new = f"{{({n} < 0 ? 0 : {n}) {parts}}}"
            self._replace(e, self._made(e, e.kind, f"; assign y = {new};"))
            return "it has no bits"
        while user.kind in _AS_WIDE:
            user = user.parent
        if user.kind in _BY_WIDTH:
            return None
        new = f"({n} < 1 ? 1'b0 : {{({n} < 1 ? 1 : {n}) {parts}}})"
        self._replace(e, self._made(e, Kind.ParenthesizedExpression, f"; assign y = {new};"))
        return "it is taken for zero"

    def _braces(self, e: Any) -> str | None:
        if len(e.expressions) > 1 or e.parent.kind == Kind.MultipleConcatenationExpression:
            return None
        self._replace(e, e.expressions[0])
        return "it has no bits"

    def _live_range(self, select: Any) -> str | None:
        is_constant = around(select, syntax.ParameterDeclarationBaseSyntax) is not None
        return None if is_constant else self.range(select)

    def range(self, select: Any) -> str:
        """Makes a `[left:right]` legal whichever way it runs."""
        x, y = (f"$rtoi($itor({_text(end)}))" for end in (select.left, select.right))
        width = f"({x} - {y} : ({x} < {y} ? {y} - {x} : {x} - {y}) + 1 : 1)"
        return self._select(select, f"({x} < {y} ? {x} : {y}) +:", width)

    def _select(self, old: Any, start: str, width: str) -> str:
        """`width` is a `min:typ:max`, so that the reader can tell what was written.

        Its `min` is the width that was written, or with a `max` of 1 it is `left - right`.
        """
        self._replace(
            old, self._made(old, Kind.ElementSelect, f"; assign y = x[{start} {width}];").selector
        )
        return "nothing may depend on it"

    def _comma(self, connection: Any) -> str:
        self._remove(connection)
        return "the spare comma is left out"

    def _delay(self, delay: Any) -> str:
        timed = delay.parent
        is_statement = timed.kind == Kind.TimingControlStatement
        self._replace(timed, timed.statement if is_statement else timed.expr)
        return "the delay takes no time"

    def _declaration(self, declaration: Any) -> str | None:
        has_value = any(one.initializer for one in _items(declaration.declarators))
        return None if has_value else "it is taken to come first"
