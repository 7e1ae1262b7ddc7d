"""The values of expressions, and assigning to them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Any

from pyslang import ast

from hwgen.errors import DesignError
from hwgen.importers.slang import mending, operators
from hwgen.importers.slang.bits import EMPTY, Bits, X, Z, constant, join, of_digits, whole
from hwgen.importers.slang.circuit import Circuit
from hwgen.importers.slang.operators import matches, real_bits, real_of, wildcard_equal
from hwgen.importers.slang.places import Place, Places
from hwgen.importers.slang.sources import Parsed
from hwgen.importers.slang.variables import Form, Layout, Layouts, Variable
from hwgen.ir import ops, wrap
from hwgen.ir.netlist import MAX_MEMORY_BITS

_CONSTANTS = (ast.ParameterSymbol, ast.EnumValueSymbol, ast.SpecparamSymbol)
_NAMES = (ast.NamedValueExpression, ast.HierarchicalValueExpression)
_PATTERNS = (
    ast.SimpleAssignmentPatternExpression,
    ast.StructuredAssignmentPatternExpression,
    ast.ReplicatedAssignmentPatternExpression,
)
_STEPS = {"Preincrement": 1, "Postincrement": 1, "Predecrement": -1, "Postdecrement": -1}


def described(node: Any) -> str:
    """slang's kind of a node, in words."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", node.kind.name).lower()


def number_bits(number: Any) -> Bits:
    """From slang's integer."""
    width = number.bitWidth
    if not number.hasUnknown:
        return constant(int(number), width)
    if number.countXs() == width:
        return whole(X, width)
    return of_digits("".join(str(number[bit]) for bit in reversed(range(width))))


def constant_bits(value: Any, layout: Layout) -> Bits:
    """From slang's constant."""
    if layout.form is Form.STRING:
        return number_bits(value.convertToInt().value).resized(layout.width)
    if layout.form is Form.REAL:
        return real_bits(value.value)
    if layout.packed:
        return number_bits(value.value).resized(layout.width)
    items = value.value
    kinds = (
        [layout.element] * len(items) if layout.element else [m for _, m in layout.members.values()]
    )
    return join(reversed([constant_bits(item, kind) for item, kind in zip(items, kinds)]))


class Expressions(Places):
    def __init__(self, circuit: Circuit, parsed: Parsed) -> None:
        super().__init__(circuit)
        self.parsed, self.layouts = parsed, Layouts()
        self.named: dict[Any, Place] = {}
        """What each symbol stands for."""
        self._given: list[Bits] = []
        """What an output port or argument holds, or the old value in `x += y`."""
        selects = ast.ElementSelectExpression, ast.RangeSelectExpression, ast.MemberAccessExpression
        self._values: dict[type, Callable[[Any], Bits]] = {
            **dict.fromkeys((*_NAMES, *selects), lambda e: self.read(self.place(e))),
            **dict.fromkeys(_PATTERNS, self._pattern),
            ast.IntegerLiteral: lambda e: number_bits(e.value),
            ast.UnbasedUnsizedIntegerLiteral: lambda e: number_bits(e.value),
            ast.StringLiteral: lambda e: number_bits(e.intValue.value).resized(
                self.layout(e).width
            ),
            ast.RealLiteral: lambda e: real_bits(e.value),
            ast.TimeLiteral: lambda e: real_bits(e.value),
            ast.EmptyArgumentExpression: lambda e: self._given[-1],
            ast.LValueReferenceExpression: lambda e: self._given[-1],
            ast.MinTypMaxExpression: lambda e: self.value(e.selected),
            ast.UnaryExpression: self._unary,
            ast.BinaryExpression: self._binary,
            ast.ConditionalExpression: self._conditional,
            ast.ConversionExpression: self._conversion,
            ast.ConcatenationExpression: self._concatenation,
            ast.ReplicationExpression: self._replication,
            ast.StreamingConcatenationExpression: self._streamed,
            ast.InsideExpression: self._inside,
            ast.AssignmentExpression: self._assignment,
            ast.AssertionInstanceExpression: lambda e: self.value(e.body.expr),
            ast.CallExpression: self.call,
        }

    def call(self, e: Any) -> Bits:
        raise NotImplementedError

    def refusal(self, what: str, hint: str | None = None) -> DesignError:
        return DesignError(f"{what} cannot be imported", hint=hint, where=self.logic.where)

    def refused(self, e: Any, what: str) -> Bits:
        """In place of an expression's value."""
        return self.logic.refused(self.layout(e).width, f"{what} cannot be imported")

    def layout(self, typed: Any) -> Layout:
        return self.layouts[typed.type]

    def path_of(self, symbol: Any) -> str:
        """From within the top module."""
        return str(symbol.hierarchicalPath).removeprefix(self.parsed.prefix)

    def lookup(self, symbol: Any) -> Place:
        return self.named.get(symbol) or self._declare(symbol)

    def _declare(self, symbol: Any) -> Place:
        layout, b = self.layout(symbol), self.logic
        if isinstance(symbol, ast.ModportPortSymbol):
            explicit = symbol.explicitConnection
            place = self.place(explicit) if explicit else self.lookup(symbol.internalSymbol)
        elif layout.form is Form.OTHER or isinstance(symbol, ast.ClockVarSymbol):
            what = "a clocking block's signal" if layout.form is Form.BITS else f"a {symbol.type}"
            message = f"{symbol.name} is {what}, which cannot be imported"
            place = Place(b.refused(layout.width, message), layout)
        elif isinstance(symbol, _CONSTANTS):
            place = Place(constant_bits(symbol.value, layout), layout)
        else:
            where = self.parsed.line(symbol.location)
            if layout.width > MAX_MEMORY_BITS:
                message = f"this memory has more than {MAX_MEMORY_BITS:,} bits, which is the limit"
                raise DesignError(message, where=where)
            variable = Variable(self.path_of(symbol), layout, where)
            place = self.named[symbol] = Place(variable, layout)
            if isinstance(symbol, ast.NetSymbol):
                variable.net = symbol.netType.netKind.name
            elif symbol.initializer:
                self.initialise(place, symbol.initializer)
            elif layout.has_defaults:
                self.circuit.initial.write(variable, 0, self.default(symbol), b.yes, False)
        self.named[symbol] = place
        return place

    def default(self, symbol: Any) -> Bits:
        """What a variable with no initial value starts with."""
        if (layout := self.layout(symbol)).has_defaults:
            return constant_bits(symbol.type.defaultValue, layout)
        return layout.blank(layout.width)

    def initialise(self, place: Place, e: Any) -> None:
        outer, self.process = self.process, self.circuit.initial
        self.write(place, self.value(e), False)
        self.process = outer

    def value(self, e: Any) -> Bits:
        if method := self._values.get(type(e)):
            return method(e)
        if e.bad:
            raise self.refusal("this expression, which slang cannot read,")
        return self.refused(e, f"this {described(e)} expression")

    def truth(self, e: Any) -> int:
        value = self.value(e)
        if value.width == 64 and value.value is not None and self.layout(e).form is Form.REAL:
            return self.logic.const(int(real_of(value.value) != 0))
        return self.logic.truth(value)

    def number(self, e: Any) -> int:
        """As a node, with its sign."""
        value, signed = self.value(e), self.layout(e).signed
        if (known := value.value) is not None:
            return self.logic.const(wrap(known, value.width, signed))
        return self.logic.node(value, signed)

    def integer(self, e: Any) -> int:
        if (value := self.logic.value(self.number(e))) is None:
            raise DesignError("this needs a constant", where=self.logic.where)
        return value

    def place(self, e: Any, writing: bool = False) -> Place:
        kind = type(e)
        if kind in _NAMES:
            return self.lookup(e.symbol)
        if kind not in (
            ast.ElementSelectExpression,
            ast.RangeSelectExpression,
            ast.MemberAccessExpression,
        ):
            return Place(self.value(e), self.layout(e))
        base, layout = self.place(e.value, writing), self.layout(e)
        if base.layout.form is not Form.BITS:
            if writing and isinstance(base.root, Variable):
                raise self.refusal(f"assigning to a part of a {e.value.type}")
            return Place(self.refused(e, f"a part of a {e.value.type}"), layout)
        if base.window:
            if writing:
                raise self.refusal("assigning to a part of a part-select")
            base = Place(self.read(base), base.layout)
        if kind is ast.ElementSelectExpression:
            return self.element(base, self.number(e.selector), layout)
        if kind is ast.MemberAccessExpression:
            return base._replace(
                layout=layout, low=base.low + base.layout.members[e.member.name][0]
            )
        b, selection = self.logic, e.selectionKind.name
        if misfit := self._misfit(e.right, base.layout):
            if writing:
                raise self.refusal(misfit)
            return Place(self.refused(e, misfit), layout)
        index, other = self.number(e.left), self.integer(e.right)
        if selection == "Simple":
            first = self.integer(e.left)
            index, other = b.const(min(first, other)), abs(first - other) + 1
        elif selection == "IndexedDown":
            index = b.apply(ops.SUB, index, b.const(other - 1))
        return self.elements(base, index, other, layout)

    def _misfit(self, width: Any, vector: Layout) -> str | None:
        """What was wrong with a part-select before `Mender` made it legal."""
        if type(width) is not ast.MinTypMaxExpression:
            return None
        written, kind = self.integer(width.min), self.integer(width.max)
        if kind != mending.RANGE:
            return "a part-select of no bits" if kind == mending.WIDTH and written < 1 else None
        is_reversed = written and (written < 0) != (vector.left < vector.right)
        return "a part-select that runs against its vector's range" if is_reversed else None

    def assign(self, e: Any, data: Bits, later: bool = False) -> None:
        """Every index is worked out before any part is assigned."""
        for place, part in list(self._parts(e, data, later)):
            self.write(place, part, later)

    def _parts(self, e: Any, data: Bits, later: bool) -> Iterator[tuple[Place, Bits]]:
        kind = type(e)
        if kind is ast.StreamingConcatenationExpression:
            width = e.bitstreamWidth
            data, parts = data.part(data.width - width, width), [one.operand for one in e.streams]
            if size := e.sliceSize:
                tops = range(width, 0, -size)
                data = join(data.part(max(top - size, 0), min(size, top)) for top in tops)
        elif kind is ast.ConcatenationExpression:
            parts = list(e.operands)
        elif kind in _PATTERNS:
            low = data.width
            for one in e.elements:
                size = self.layout(e).width // len(e.elements) if self.layout(e).element else 0
                low -= (size := size or self.layout(_innermost(one.right)).width)
                self.give(one, data.part(low, size), later)
            return
        else:
            yield self.place(e, True), data.resized(self.layout(e).width)
            return
        low = 0
        for part in reversed(parts):
            is_stream = isinstance(part, ast.StreamingConcatenationExpression)
            width = part.bitstreamWidth if is_stream else self.layout(part).width
            yield from self._parts(part, data.part(low, width), later)
            low += width

    def give(self, e: Any, value: Bits, later: bool = False) -> None:
        """Assigns a value to what an output port or an output argument is connected to."""
        self._given.append(value)
        self.assign(e.left, self.value(e.right), later)
        self._given.pop()

    def _assignment(self, e: Any) -> Bits:
        timing, circuit, waited = e.timingControl, self.circuit, self.circuit.waited
        if timing is not None and not isinstance(timing, ast.DelayControl):
            raise self.refusal("an assignment that waits for an event")
        circuit.waited |= timing is not None and self.process.is_initial
        data = self._assigned(e)
        circuit.waited = waited if e.isNonBlocking else circuit.waited
        return data

    def _assigned(self, e: Any) -> Bits:
        left, b = e.left, self.logic
        if type(left) in (
            ast.ConcatenationExpression,
            ast.StreamingConcatenationExpression,
            *_PATTERNS,
        ):
            self._given.append(self.value(left) if e.isCompound else EMPTY)
            self.assign(left, data := self.value(e.right), e.isNonBlocking)
        else:
            place, outer = self.place(left, True), b.target
            b.target = place.root.name if isinstance(place.root, Variable) else outer
            self._given.append(self.read(place) if e.isCompound else EMPTY)
            data = self.value(e.right)
            if data.width != (width := place.layout.width):  # a stream fills from the left
                data = join([constant(0, max(width - data.width, 0)), data]).resized(width)
            self.write(place, data, e.isNonBlocking)
            b.target = outer
        self._given.pop()
        return data

    def _unary(self, e: Any) -> Bits:
        name, b = e.op.name, self.logic
        if self.layout(e.operand).form is not Form.BITS:
            return self.on_reals(e, name, [e.operand])
        if name in _STEPS:
            place = self.place(e.operand, True)
            old = self.read(place)
            new = operators.BINARY["Add"](b, old, constant(_STEPS[name], old.width), False, False)
            self.write(place, new, False)
            return old if name.startswith("Post") else new
        x = self.value(e.operand)
        if name == "BitwiseNot":
            return operators.inverted(b, x)
        if name in operators.REDUCTIONS:
            reduction, inverts = operators.REDUCTIONS[name]
            return b.vector(b.inverse(reduction(b, x)) if inverts else reduction(b, x))
        if name == "Minus":
            return operators.BINARY["Subtract"](b, constant(0, x.width), x, False, False)
        return x

    def _binary(self, e: Any) -> Bits:
        name, b, left, right = e.op.name, self.logic, e.left, e.right
        if name in ("LogicalAnd", "LogicalOr", "LogicalImplication"):
            first = self.truth(left)
            needed = b.inverse(first) if name == "LogicalOr" else first
            second = b.no if needed == b.no else self.process.under(needed, self.truth, right)
            if name == "LogicalAnd":
                return b.vector(b.both(first, second))
            return b.vector(b.either(first if name == "LogicalOr" else b.inverse(first), second))
        first_type, second_type = self.layout(left), self.layout(right)
        is_ordered = first_type.form is Form.STRING and "quality" not in name
        if is_ordered or Form.REAL in (first_type.form, second_type.form):
            return self.on_reals(e, name, [left, right])
        x, y = self.value(left), (self.wildcards if "Wildcard" in name else self.value)(right)
        if name in ("CaseEquality", "CaseInequality"):
            same = self.identical(x, y)
            return b.vector(same if name == "CaseEquality" else b.inverse(same))
        return operators.BINARY[name](b, x, y, first_type.signed, second_type.signed)

    def wildcards(self, e: Any) -> Bits:
        """The value of a pattern. Logic that chooses among its X and Z bits would lose them."""
        count, value = len(self.logic.undefined), self.value(e)
        if len(self.logic.undefined) > count:
            return self.refused(e, "a pattern whose wildcards depend on a signal")
        return value

    def identical(self, x: Bits, y: Bits) -> int:
        """`===`. An X that the Verilog spells out is identical to another, and to nothing else."""
        b = self.logic
        if not (x.mask(X, Z) or y.mask(X, Z)):
            return b.equal(x, y)
        return self.circuit.deferred(lambda traced: matches(b, traced(x), traced(y), 0))

    def on_reals(self, e: Any, name: str, operands: list[Any]) -> Bits:
        numbers = [self._real(operand) for operand in operands]
        if name not in operators.ON_REALS or None in numbers:
            return self.refused(e, "arithmetic on a real or a string that is not constant")
        try:
            return self._from_real(operators.ON_REALS[name](*numbers), self.layout(e))
        except (ArithmeticError, ValueError):
            return self.refused(e, "a real that is not finite")

    def _real(self, e: Any) -> float | None:
        value, layout = self.value(e).value, self.layout(e)
        if value is None or layout.form not in (Form.BITS, Form.REAL):
            return None
        return (
            real_of(value) if layout.form is Form.REAL else wrap(value, layout.width, layout.signed)
        )

    def _from_real(self, number: float, layout: Layout) -> Bits:
        if layout.form is Form.REAL:
            return real_bits(float(number))
        return constant(operators.rounded(number), layout.width)

    def condition(self, conditions: Any) -> int:
        """Of an `if` or a `?:`."""
        if any(one.pattern for one in conditions):
            raise self.refusal("pattern matching")
        return self.logic.all(self.truth(one.expr) for one in conditions)

    def _conditional(self, e: Any) -> Bits:
        b, condition = self.logic, self.condition(e.conditions)
        if condition in (b.yes, b.no):
            return self.value(e.left if condition == b.yes else e.right)
        x = self.process.under(condition, self.value, e.left)
        y = self.process.under(b.inverse(condition), self.value, e.right)
        layout = self.layout(e)
        return join(b.mux(condition, *pair) for pair in zip(layout.cut(x), layout.cut(y)))

    def _conversion(self, e: Any) -> Bits:
        operand, new = e.operand, self.layout(e)
        old = self.layout(operand)
        if Form.OTHER in (old.form, new.form):
            return self.refused(e, f"a {(e if new.form is Form.OTHER else operand).type}")
        if Form.REAL in (old.form, new.form):
            return self.on_reals(e, "Plus", [operand])
        value = self.value(operand)
        if value.width != new.width:
            kind = e.conversionKind.name
            signed = new.signed if kind == "Propagated" else old.signed
            if kind == "StreamingConcat":
                value = join([constant(0, max(new.width - value.width, 0)), value])
            elif value.runs and value.runs[-1][0] in (X, Z) and type(operand) is ast.IntegerLiteral:
                signed = signed or operand.isDeclaredUnsized
            value = self.logic.extended(value, new.width, signed)
        return value.known() if new.two_state and not old.two_state else value

    def _joined(self, e: Any, parts: list[Bits]) -> Bits:
        """Highest first."""
        if self.layout(e).form is not Form.STRING:
            return join(reversed(parts))
        if any(part.value is None for part in parts):
            return self.refused(e, "a string that is not constant")
        texts = (part.resized(-(-(part.value or 0).bit_length() // 8) * 8) for part in parts[::-1])
        return join(texts).resized(self.layout(e).width)

    def _concatenation(self, e: Any) -> Bits:
        return self._joined(e, [self.value(operand) for operand in e.operands])

    def _replication(self, e: Any) -> Bits:
        count = self.integer(e.count)
        part = self.value(e.concat) if count else EMPTY
        if part.width == 1:
            return self.logic.extended(part, count, True)
        return self._joined(e, [part] * count)

    def _pattern(self, e: Any) -> Bits:
        if self.layout(e).form is Form.OTHER:
            return self.refused(e, f"a {e.type}")
        value = join(reversed([self.value(element) for element in e.elements]))
        return join([value] * (self.layout(e).width // value.width))

    def _streamed(self, e: Any) -> Bits:
        if any(one.withExpr for one in e.streams):
            raise self.refusal("a stream with a range")
        value = join(reversed([self.value(one.operand) for one in e.streams]))
        return join(reversed(value.pieces(e.sliceSize))) if e.sliceSize else value

    def _inside(self, e: Any) -> Bits:
        b, x, signed = self.logic, self.value(e.left), self.layout(e.left).signed
        return b.vector(b.any(self.is_in(x, signed, item) for item in e.rangeList))

    def is_in(self, x: Bits, signed: bool, item: Any) -> int:
        """For one item of an `inside`: a value, a range or an array."""
        b, layout = self.logic, self.layout(item)
        if layout.form is Form.REAL:
            return b.truth(b.refused(1, "a real in an `inside` cannot be imported"))
        if isinstance(item, ast.ValueRangeExpression):
            ends = zip((item.left, item.right), ("GreaterThanEqual", "LessThanEqual"))
            return b.all(
                b.truth(operators.BINARY[name](b, x, self.value(end), signed, signed))
                for end, name in ends
                if not _innermost(end).type.isUnbounded
            )
        while layout.is_unpacked_array and layout.element:
            layout = layout.element
        words = self.wildcards(item).pieces(layout.width)
        return b.any(wildcard_equal(b, x, b.extended(word, x.width, signed)) for word in words)


def _innermost(e: Any) -> Any:
    """Without the conversions round it."""
    while isinstance(e, ast.ConversionExpression):
        e = e.operand
    return e
