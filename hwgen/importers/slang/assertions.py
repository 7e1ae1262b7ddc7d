"""Immediate and concurrent assertions, as properties of the netlist."""

from __future__ import annotations

from typing import Any

from pyslang import ast, syntax

from hwgen.errors import DesignError
from hwgen.importers.slang.bits import constant
from hwgen.importers.slang.circuit import Check, Circuit
from hwgen.importers.slang.expressions import described
from hwgen.importers.slang.messages import Message
from hwgen.importers.slang.sequences import Monitors, Pattern, single
from hwgen.importers.slang.sources import Parsed
from hwgen.importers.slang.statements import Statements
from hwgen.ir import Kind, Property

_KINDS = {"Assert": Kind.ASSERT, "Assume": Kind.ASSUME, "Restrict": Kind.ASSUME}


class Assertions(Statements):
    def __init__(self, circuit: Circuit, parsed: Parsed) -> None:
        super().__init__(circuit, parsed)
        self.statements[ast.ImmediateAssertionStatement] = self._immediate
        self.statements[ast.ConcurrentAssertionStatement] = self._concurrent
        self.default_clock: Any = None
        self.default_disable: tuple[Any, Any] | None = None
        """Its syntax, and the scope that holds it."""
        self._disabled = self.logic.no
        self._monitors = Monitors(self.logic, self._delay, self._endless)
        self._is_assumed = False

    def _immediate(self, s: Any) -> None:
        b, holds = self.logic, self.truth(s.cond)
        self._outcome(s, holds, b.inverse(holds))

    def _outcome(self, s: Any, passes: int, fails: int) -> None:
        b, kind, checks = (
            self.logic,
            _KINDS.get(s.assertionKind.name, Kind.COVER),
            self.circuit.checks,
        )
        label, self.label = self.label, ""
        if s.ifTrue and passes != b.no:
            self.process.under(passes, self.run, s.ifTrue)
        if kind is Kind.COVER:
            self.check(kind, passes, Message(label or "the Verilog's cover"))
            return
        mark, outer = len(checks), self.in_action
        if s.ifFalse and fails != b.no:
            self.in_action = True
            self.process.under(fails, self.run, s.ifFalse)
            self.in_action = outer
        said = sorted(checks[mark:], key=lambda check: check.what.kind is Kind.DISPLAY)
        del checks[mark:]
        plain = Property(kind, (label or f"the Verilog's {kind.value}") + " does not hold")
        what, values = next(((c.what, c.values) for c in said if c.what.message), (plain, ()))
        fires = b.both(self.process.path, fails)
        self.report(Check(what._replace(kind=kind), fires, values, self.clock, b.where))

    def _concurrent(self, s: Any) -> None:
        b, process, outer = self.logic, self.process, self.clock
        if s.assertionKind.name == "Expect" or process.is_initial:
            raise self.refusal("a concurrent assertion that starts only once")
        process.sampled, conditions, start = True, process.conditions, process.path
        process.conditions = []  # an attempt goes on, whatever path later cycles take
        self._is_assumed = _KINDS.get(s.assertionKind.name) is Kind.ASSUME
        try:
            body = self._unwrapped(s.propertySpec)
            enabled = b.inverse(self._disabled)
            if s.assertionKind.name in _KINDS:
                if s.ifTrue and not isinstance(s.ifTrue, ast.EmptyStatement):
                    raise self.refusal("an action for when a concurrent assertion passes")
                self._outcome(s, b.no, b.both(enabled, self._fails(body, start)))
            else:
                self._outcome(s, b.both(enabled, self._covered(body, start)), b.no)
        except DesignError as error:
            if s.assertionKind.name in _KINDS:
                raise
            self.circuit.warn(f"the model leaves out this cover: {error.message}")
        process.sampled, process.conditions, self.clock = False, conditions, outer

    def _unwrapped(self, e: Any) -> Any:
        """Without its clock and its `disable iff`, which become the current ones."""
        disable, event = None, None if self.clock else self.default_clock
        while True:
            if isinstance(e, ast.ClockingAssertionExpr):
                event, e = e.clocking, e.expr
            elif isinstance(e, ast.DisableIffAssertionExpr):
                disable, e = e.condition, e.expr
            elif (inner := self._inner(e)) is not None:
                e = inner
            else:
                break
        self.clock = self.clocking(event) if event else self.clock
        self._disabled = self.logic.no
        if disable:
            self._disabled = self.truth(disable)
        elif self.default_disable:
            self._disabled = self._spelt(*self.default_disable)
        return e

    def _spelt(self, e: Any, scope: Any) -> int:
        """A `default disable iff`, of which slang gives only the syntax."""
        b, kind = self.logic, e.kind.name
        if kind == "ParenthesizedExpression":
            return self._spelt(e.expression, scope)
        if kind in ("UnaryLogicalNotExpression", "UnaryBitwiseNotExpression"):
            return b.inverse(self._spelt(e.operand, scope))
        if kind in ("LogicalOrExpression", "BinaryOrExpression"):
            return b.either(self._spelt(e.left, scope), self._spelt(e.right, scope))
        if kind in ("LogicalAndExpression", "BinaryAndExpression"):
            return b.both(self._spelt(e.left, scope), self._spelt(e.right, scope))
        if kind.endswith(("EqualityExpression", "InequalityExpression")):
            same = b.equal(*(b.vector(self._spelt(side, scope)) for side in (e.left, e.right)))
            return b.inverse(same) if "Inequality" in kind else same
        is_number = "Literal" in kind or kind == "IntegerVectorExpression"
        if is_number and (text := e.getLastToken().rawText) in ("0", "1", "'0", "'1"):
            return b.const(int(text[-1]))
        if isinstance(e, syntax.IdentifierNameSyntax):
            value = self.read(self.lookup(scope.lookupName(e.identifier.valueText)))
            if value.width == 1:
                return b.truth(value)
        hint = "compute it in a one-bit signal, and name that"
        raise self.refusal("this expression in a `default disable iff`", hint)

    def _inner(self, e: Any) -> Any:
        """What a named property, a repeated clock or a pair of brackets holds."""
        if isinstance(e, ast.ClockingAssertionExpr):
            if self.clocking(e.clocking) is not self.clock:
                raise self.refusal("an assertion with several clocks")
            return e.expr
        if isinstance(e, ast.SimpleAssertionExpr) and not e.repetition:
            return (
                self._body(e.expr) if isinstance(e.expr, ast.AssertionInstanceExpression) else None
            )
        if isinstance(e, ast.SequenceWithMatchExpr) and not (e.repetition or e.matchItems):
            return e.expr
        return None

    def _body(self, instance: Any) -> Any:
        if instance.isRecursiveProperty or len(instance.localVars):
            raise self.refusal("a property that is recursive or has variables")
        return instance.body

    def _delay(self, condition: int) -> int:
        b = self.logic
        if condition == b.no:
            return b.no
        if self.clock is None:
            raise self.refusal("a sequence with no clock", "give it one, as in @(posedge clk)")
        value = b.vector(b.both(condition, b.inverse(self._disabled)))
        return b.truth(
            self.circuit.delayed("an assertion", value, constant(0, 1), self.clock, b.yes)
        )

    def _endless(self) -> None:
        why = "no run is endless, so the model leaves out what must happen only in the end"
        (self.circuit.warn if self._is_assumed else self.circuit.skip)(why)

    def _covered(self, e: Any, start: int) -> int:
        """An implication is covered when both of its sides match."""
        while (inner := self._inner(e)) is not None:
            e = inner
        if isinstance(e, ast.BinaryAssertionExpr) and e.op.name.endswith("Implication"):
            return self._covered(e.right, self._triggered(e, start))
        return self._monitors.matched(self._sequence_of(e), start)

    def _triggered(self, e: Any, start: int) -> int:
        m, left = self._monitors, self._sequence_of(e.left)
        if e.op.name == "NonOverlappedImplication":
            left = m.then(left, single(self.logic.yes))
        return m.matched(left, start)

    def _fails(self, e: Any, start: int, is_side: bool = False) -> int:
        """Whether an attempt at a property, or at a side of an `and`, fails in this cycle."""
        b, m = self.logic, self._monitors
        while (inner := self._inner(e)) is not None:
            e = inner
        op = e.op.name if isinstance(e, ast.UnaryAssertionExpr | ast.BinaryAssertionExpr) else ""
        if op.endswith("Implication"):
            return self._fails(e.right, self._triggered(e, start))
        if op == "And":
            return b.either(self._fails(e.left, start, True), self._fails(e.right, start, True))
        if op == "Not":
            return m.matched(self._sequence_of(e.expr), start)
        if op.endswith(("Always", "NextTime", "Eventually")):
            usual = (1, 1) if op.endswith("NextTime") else (0, None)
            least, most = (e.range.min, e.range.max) if e.range else usual
            if op.endswith("Eventually") and most is None:
                self._endless()
                return b.no
            if op.endswith("Eventually"):
                later = m.delayed(single(b.yes), least, most, self._sequence_of(e.expr))
                return m.failed(later, start, op == "SEventually")
            window = m.repeated(single(b.yes), least + 1, None if most is None else most + 1)
            return self._fails(e.expr, m.matched(window, start))
        if "Until" in op:
            kept, end = self._boolean(e.left), self._boolean(e.right)
            end = b.both(kept, end) if op.endswith("With") else end
            waiting = m.then(m.repeated(single(kept), 0, None), single(end))
            return m.failed(waiting, start, op.startswith("S"))
        if op == "Implies":
            return self._fails(e.right, b.both(start, self._boolean(e.left)))
        if op == "Iff":
            same = b.equal(b.vector(self._boolean(e.left)), b.vector(self._boolean(e.right)))
            return b.both(start, b.inverse(same))
        if isinstance(e, ast.ConditionalAssertionExpr):
            condition = self.truth(e.condition)
            sides = (e.ifExpr, condition), (e.elseExpr, b.inverse(condition))
            return b.any(self._fails(side, b.both(start, taken)) for side, taken in sides if side)
        if isinstance(e, ast.StrongWeakAssertionExpr):
            return m.failed(self._sequence_of(e.expr), start, e.strength.name == "Strong")
        if isinstance(e, ast.FirstMatchAssertionExpr) and not e.matchItems:
            e = e.seq
        pattern = self._sequence_of(e)
        return b.no if is_side and pattern.empty else m.failed(pattern, start)

    def _boolean(self, e: Any) -> int:
        found = self._sequence_of(e)
        if found.empty or any(found.follow):
            raise self.refusal("this operator, on a sequence of several cycles,")
        return self.logic.any(found.conditions[position] for position in found.first & found.last)

    def _sequence_of(self, e: Any) -> Pattern:
        b, m = self.logic, self._monitors
        while (inner := self._inner(e)) is not None:
            e = inner
        if isinstance(e, ast.SimpleAssertionExpr):
            is_named = isinstance(e.expr, ast.AssertionInstanceExpression)
            once = self._sequence_of(self._body(e.expr)) if is_named else single(self.truth(e.expr))
            return self._repetition(once, e.repetition)
        if isinstance(e, ast.SequenceWithMatchExpr) and not e.matchItems:
            return self._repetition(self._sequence_of(e.expr), e.repetition)
        if isinstance(e, ast.SequenceConcatExpr):
            result = single(b.yes)
            for number, one in enumerate(e.elements):
                part = self._sequence_of(one.sequence)
                is_start = not number and one.delay.max == 0
                result = part if is_start else m.delayed(result, one.delay.min, one.delay.max, part)
            return result
        op = e.op.name if isinstance(e, ast.UnaryAssertionExpr | ast.BinaryAssertionExpr) else ""
        if op == "Not":
            return single(b.inverse(self._boolean(e.expr)))
        if op not in ("Or", "And", "Intersect", "Throughout", "Within"):
            what = f"`{op.lower()}`" if op else f"this {described(e)}"
            raise self.refusal(f"{what}, at this place in an assertion,")
        x, y, rest = (
            self._sequence_of(e.left),
            self._sequence_of(e.right),
            m.repeated(single(b.yes), 0, None),
        )
        if op == "Or":
            return m.either(x, y)
        if op == "And":
            return m.either(m.intersection(m.then(x, rest), y), m.intersection(x, m.then(y, rest)))
        if op == "Within":
            x = m.then(m.then(rest, x), rest)
        return m.intersection(m.repeated(x, 0, None) if op == "Throughout" else x, y)

    def _repetition(self, once: Pattern, repetition: Any) -> Pattern:
        if not repetition:
            return once
        m, kind, times = self._monitors, repetition.kind.name, repetition.range
        if kind == "Consecutive":
            return m.repeated(once, times.min, times.max)
        waiting = m.repeated(single(self.logic.inverse(once.conditions[0])), 0, None)
        reached = m.repeated(m.then(waiting, once), times.min, times.max)
        return reached if kind == "GoTo" else m.then(reached, waiting)
