"""Running statements, along all of their paths at once."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import count, product
from typing import Any

from pyslang import ast

from hwgen.errors import DesignError
from hwgen.importers.slang.bits import EMPTY, Bits, X, Z, constant, whole
from hwgen.importers.slang.calls import Calls
from hwgen.importers.slang.circuit import Circuit
from hwgen.importers.slang.expressions import described
from hwgen.importers.slang.messages import Message
from hwgen.importers.slang.operators import matches
from hwgen.importers.slang.places import Place
from hwgen.importers.slang.process import Table, Target
from hwgen.importers.slang.sources import Parsed
from hwgen.importers.slang.variables import Form, Variable
from hwgen.ir import Kind, ops

_MOST_ROUNDS = {ast.ForeverLoopStatement: 1 << 14, ast.WhileLoopStatement: 1 << 18}
_MOST_COUNTED_ROUNDS = 1 << 22
_MOST_OPEN_ROUNDS = 2048
"""Of a loop whose end depends on signals."""
_DEEPEST_CALLS = 256
_SHORT_TABLE = 1024
_WILDCARDS = {"Normal": (), "WildcardJustZ": (Z,), "WildcardXOrZ": (X, Z), "Inside": (X, Z)}
_BREAK, _CONTINUE, _RETURN = "break", "continue", "return"


class Statements(Calls):
    def __init__(self, circuit: Circuit, parsed: Parsed) -> None:
        super().__init__(circuit, parsed)
        self._targets: list[tuple[Any, Target]] = []
        """Each with the word or the block that leaves it."""
        self._locals: list[tuple[Any, Place | None, Variable]] = []
        """Each with its symbol, and what that stood for before."""
        self._routines: list[Any] = []
        self.label = ""
        """The path of the assertion that is being read, if it has a name."""
        self.statements: dict[type, Callable[[Any], object]] = {
            ast.EmptyStatement: lambda s: None,
            ast.StatementList: lambda s: self._sequence(s.list),
            ast.BlockStatement: self._block,
            ast.ExpressionStatement: lambda s: self.value(s.expr),
            ast.VariableDeclStatement: lambda s: self._declaration(s.symbol),
            ast.ConditionalStatement: self._if,
            ast.CaseStatement: self._case,
            ast.ForLoopStatement: self._for,
            ast.ForeachLoopStatement: self._foreach,
            ast.RepeatLoopStatement: self._repeat,
            ast.WhileLoopStatement: lambda s: self._loop(s, (self.truth(s.cond) for _ in count())),
            ast.DoWhileLoopStatement: lambda s: self._loop(
                s, (self.truth(s.cond) if n else self.logic.yes for n in count())
            ),
            ast.ForeverLoopStatement: lambda s: self._loop(s, (self.logic.yes for _ in count())),
            ast.BreakStatement: lambda s: self._leave(_BREAK),
            ast.ContinueStatement: lambda s: self._leave(_CONTINUE),
            ast.DisableStatement: lambda s: self._leave(s.target.symbol),
            ast.ReturnStatement: self._return,
            ast.TimedStatement: self._timed,
        }

    def run(self, s: Any) -> None:
        b, kind = self.logic, type(s)
        outer = b.where
        if kind is not ast.StatementList:
            b.where = self.parsed.line(s.sourceRange.start) or outer
        if kind not in self.statements:
            raise self.refusal(f"this {described(s)} statement")
        self.statements[kind](s)
        b.where = outer

    def _sequence(self, statements: Iterable[Any]) -> None:
        for statement in statements:
            if self.process.alive:
                self.run(statement)

    @contextmanager
    def _left_by(self, key: Any) -> Iterator[Target]:
        target = self.process.enter()
        self._targets.append((key, target))
        yield target
        self._targets.pop()
        self.process.finish(target)

    def _leave(self, key: Any) -> None:
        found = (target for other, target in reversed(self._targets) if other is key)
        if (target := next(found, None)) is None:
            raise self.refusal("disabling a block from outside it")
        self.process.leave(target)

    def _local(self, symbol: Any) -> Place:
        """A variable that lasts until its block or its call ends."""
        layout = self.layout(symbol)
        variable = Variable(symbol.name, layout, self.logic.where)
        is_static = symbol.lifetime.name == "Static"
        variable.is_local = True
        variable.fixed = whole(X, layout.width) if is_static else self.default(symbol)
        self._locals.append((symbol, self.named.get(symbol), variable))
        place = Place(variable, layout)
        self.named[symbol] = self._declare(symbol) if layout.form is Form.OTHER else place
        return self.named[symbol]

    def _end_locals(self, kept: int) -> None:
        while len(self._locals) > kept:
            symbol, old, variable = self._locals.pop()
            variable.is_gone = True
            if old is None:
                del self.named[symbol]
            else:
                self.named[symbol] = old

    def _declaration(self, symbol: Any) -> None:
        """A static variable keeps its value, unless it is only a function's scratch."""
        if symbol.lifetime.name == "Static":
            is_task = bool(self._routines) and self._routines[-1].subroutineKind.name == "Task"
            if not self._routines or symbol.initializer or (is_task and self.process.clocking):
                return
        place = self._local(symbol)
        if symbol.initializer:
            self.write(place, self.value(symbol.initializer), False)

    def _block(self, s: Any) -> None:
        if s.blockKind.name != "Sequential":
            raise self.refusal("a fork")
        kept, symbol, outer = len(self._locals), s.blockSymbol, self.label
        if symbol is not None and symbol.name:
            is_label = "Assertion" in type(s.body).__name__
            self.label = self.path_of(symbol) if is_label else ""
            with self._left_by(symbol):
                self.run(s.body)
            self.label = outer
        else:
            self.run(s.body)
        self._end_locals(kept)

    def _arm(self, name: str, s: Any) -> None:
        """A branch, which a check reports if it is never taken."""
        b = self.logic
        if self.circuit.covered and not self.process.is_initial and not self.in_action:
            outer = b.where
            b.where = self.parsed.line(s.sourceRange.start) if s and "case" in name else outer
            self.check(Kind.COVER, b.yes, Message(name))
            b.where = outer
        if s is not None:
            self.run(s)

    def _if(self, s: Any) -> None:
        b, condition = self.logic, self.condition(s.conditions)
        if condition in (b.yes, b.no):
            self._sequence(filter(None, [s.ifTrue if condition == b.yes else s.ifFalse]))
            return
        taken, other = (
            partial(self._arm, "the true side of this if", s.ifTrue),
            partial(self._arm, "the false side of this if", s.ifFalse),
        )
        self.process.branch([(condition, taken), (b.inverse(condition), other)])

    def _case(self, s: Any) -> None:
        """The first item that matches is taken, even if the case is called unique or parallel."""
        b, kind, items = self.logic, s.condition.name, list(s.items)
        subject, layout = self.value(s.expr), self.layout(s.expr)
        if layout.form not in (Form.BITS, Form.STRING):
            raise self.refusal(f"a case on a {s.expr.type}")
        wild = _WILDCARDS[kind]
        own = 0 if kind == "Inside" else subject.mask(*wild)
        conditions, earlier = [], b.no
        # While all items are constants, these say which values each takes.
        patterns: list[tuple[int, int, int]] | None = None if subject.mask(X, Z) else []
        plain: set[int] = set()
        for number, item in enumerate(items):
            hits, overlaps = [], False
            for e in item.expressions:
                if isinstance(e, ast.ValueRangeExpression) or not self.layout(e).packed:
                    hits.append(self.is_in(subject, layout.signed, e))
                    patterns = None
                    continue
                value = self.wildcards(e) if wild else self.value(e)
                ignored = value.mask(*wild) | own
                hits.append(matches(b, subject, value, ignored))
                if patterns is None or (bits := value.zeroed(ignored).value) is None:
                    patterns = None
                    continue
                if ignored or len(plain) < len(patterns):
                    overlaps |= any(not (v ^ bits) & ~(m | ignored) for v, m, _ in patterns)
                else:
                    overlaps |= bits in plain
                plain |= set() if ignored else {bits}
                patterns.append((bits, ignored, number))
            hit = b.any(hits)
            conditions.append(
                b.both(hit, b.inverse(earlier)) if overlaps or patterns is None else hit
            )
            earlier = b.either(earlier, hit)
            if earlier == b.yes:
                break
        conditions += [b.no] * (len(items) - len(conditions))
        table, unmatched = None, b.inverse(earlier)
        node = b.node(subject) if patterns else b.no
        width = b.nodes[node].width
        if (
            patterns
            and subject.value is None
            and 1 << width <= max(_SHORT_TABLE, 4 * len(patterns))
        ):
            table = Table(node, _arms(patterns, width, len(items)))
            unmatched = unmatched if len(items) in table.arms else b.no
        statements = [*(item.stmt for item in items), s.defaultCase]
        conditions.append(unmatched)
        if b.yes in conditions:
            self._sequence(filter(None, [statements[conditions.index(b.yes)]]))
            return
        arms = [partial(self._arm, "this case", one) if one else lambda: None for one in statements]
        target = self.process.enter()
        self.process.branch(list(zip(conditions, arms)), table)
        if (
            items
            and not (s.defaultCase or self.process.clocking or unmatched == b.no)
            and self._is_full(s)
        ):
            self.process.undefine(target, unmatched)

    def _is_full(self, s: Any) -> bool:
        """Whether a case claims that one of its items always matches."""
        if s.check.name in ("Unique", "Priority"):
            return True
        if any(one.name == "full_case" for one in self.parsed.compilation.getAttributes(s)):
            return True
        comments = s.syntax.items[0].getFirstToken().trivia
        return any("full_case" in comment.getRawText() for comment in comments)

    def _loop(self, s: Any, rounds: Iterable[int]) -> None:
        """`rounds` gives, before each round, the condition for it to run."""
        b, process, open_rounds = self.logic, self.process, 0
        most = _MOST_ROUNDS.get(type(s), _MOST_COUNTED_ROUNDS)
        with self._left_by(_BREAK) as end:
            for number, condition in enumerate(rounds):
                if condition == b.no:
                    break
                process.leave(end, b.inverse(condition))
                with self._left_by(_CONTINUE):
                    self.run(s.body)
                if since := process.conditions[end.depth :]:
                    process.conditions[end.depth :] = [b.all(since)]
                    open_rounds += 1
                if not process.alive or (open_rounds and process.path == b.no):
                    break
                if number > most or open_rounds > _MOST_OPEN_ROUNDS:
                    hint = "bound it with a constant, and leave it early with break"
                    raise self.refusal(f"a loop that has not ended after {number:,} rounds", hint)
                b.check_size()

    def _for(self, s: Any) -> None:
        def rounds() -> Iterator[int]:
            stop, steps = s.stopExpr, list(s.steps)
            while True:
                yield self.truth(stop) if stop else self.logic.yes
                for step in steps:
                    self.value(step)

        for e in s.initializers:
            self.value(e)
        self._loop(s, rounds())

    def _foreach(self, s: Any) -> None:
        dimensions, kept = [one for one in s.loopDims if one.loopVar], len(self._locals)
        if any(one.range is None for one in dimensions):
            raise self.refusal(f"a loop over a {s.arrayRef.type}")
        places = [self._local(one.loopVar) for one in dimensions]
        ranges = [range(d.range.lower, d.range.upper + 1) for d in dimensions]
        ordered = [
            r[::-1] if d.range.left > d.range.right else r for r, d in zip(ranges, dimensions)
        ]

        def rounds() -> Iterator[int]:
            for indices in product(*ordered):
                for place, index in zip(places, indices):
                    self.write(place, constant(index, place.layout.width), False)
                yield self.logic.yes

        self._loop(s, rounds())
        self._end_locals(kept)

    def _repeat(self, s: Any) -> None:
        b, times = self.logic, self.number(s.count)
        self._loop(s, (b.test(ops.LT, b.const(n), times) for n in count()))

    def _return(self, s: Any) -> None:
        if s.expr:
            self.write(self.lookup(self._routines[-1].returnValVar), self.value(s.expr), False)
        self._leave(_RETURN)

    def _timed(self, s: Any) -> None:
        if not isinstance(s.timing, ast.DelayControl):
            raise self.refusal("waiting for an event anywhere but at the start of an always block")
        if self.process.is_initial:
            self.circuit.waited = True
        elif self.process.clocking:
            self.circuit.warn(
                "a model has no delays, so what follows sees values from before the edge"
            )
        self.run(s.stmt)

    def write(self, place: Place, data: Bits, later: bool, enable: int | None = None) -> None:
        root = place.root
        if self.circuit.waited and isinstance(root, Variable) and not root.is_local:
            start = self.read(place)
            if start.mask(X, Z).bit_count() != start.width and start != data:
                message = f"{root.name} changes after a delay, which cannot be imported"
                data = self.logic.refused(data.width, message, "a model has only clock edges")
        super().write(place, data, later, enable)

    def call(self, e: Any) -> Bits:
        if e.isSystemCall:
            return self.system_call(e)
        routine = e.subroutine
        if e.thisClass or routine.flags & ast.MethodFlags.DPIImport:
            return self.unmodelled(
                e, f"call of {routine.name}, which is not Verilog's own function,"
            )
        if len(self._routines) == _DEEPEST_CALLS:
            message = f"{routine.name} calls itself more than {_DEEPEST_CALLS} deep"
            raise DesignError(message, hint="make the depth a constant", where=self.logic.where)
        pairs, kept = list(zip(routine.arguments, e.arguments)), len(self._locals)
        shared = [(f, self.place(actual, True)) for f, actual in pairs if f.direction.name == "Ref"]
        pairs = [(formal, actual) for formal, actual in pairs if formal.direction.name != "Ref"]
        given = [self._argument(formal, actual) for formal, actual in pairs]
        places = [self._local(formal) for formal, _ in pairs]
        for place, value in zip(places, given):
            if value is not None and isinstance(place.root, Variable):
                place.root.fixed = value
        for formal, place in shared:
            self.named[formal] = place._replace(layout=self._local(formal).layout)
        result = self._local(routine.returnValVar) if self.layout(e).width else None
        self._routines.append(routine)
        with self._left_by(_RETURN), self._left_by(routine):
            self.run(routine.body)
        self._routines.pop()
        value = self.read(result) if result else EMPTY
        outputs = [
            (actual, self.read(place))
            for (formal, actual), place in zip(pairs, places)
            if formal.direction.name != "In" and place.root in self.process.blocking
        ]
        self._end_locals(kept)
        for actual, output in outputs:
            self.give(actual, output)
        return value

    def _argument(self, formal: Any, actual: Any) -> Bits | None:
        if formal.direction.name == "Out":
            return None
        e = (
            actual.left
            if isinstance(actual, ast.AssignmentExpression) and actual.isLValueArg
            else actual
        )
        return self.logic.extended(self.value(e), self.layout(formal).width, self.layout(e).signed)


def _arms(patterns: Sequence[tuple[int, int, int]], width: int, default: int) -> list[int]:
    """The arm that each value takes."""
    arms = [default] * (1 << width)
    for bits, ignored, number in reversed(patterns):
        free = subset = ignored & (1 << width) - 1
        while bits < len(arms):
            arms[bits | subset] = number
            if not subset:
                break
            subset = (subset - 1) & free
    return arms
