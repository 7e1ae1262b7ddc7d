"""System functions and tasks, and the methods of enums and arrays."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from pyslang import ast

from hwgen.errors import DesignError
from hwgen.importers.slang import images, operators
from hwgen.importers.slang.bits import EMPTY, Bits, X, Z, constant, whole
from hwgen.importers.slang.circuit import Check, Circuit
from hwgen.importers.slang.expressions import Expressions, constant_bits
from hwgen.importers.slang.messages import Message, message_of, text_of
from hwgen.importers.slang.process import Clocking
from hwgen.importers.slang.sources import Parsed
from hwgen.importers.slang.variables import Form, Variable
from hwgen.ir import Kind, Property, ops

_SAME = ("$signed", "$unsigned", "$realtobits", "$bitstoreal")
_RANDOM = ("$random", "$urandom", "$urandom_range")
_PRINTS = {
    f"${name}{suffix}": base
    for name in ("display", "write", "strobe")
    for suffix, base in (("", "d"), ("b", "b"), ("o", "o"), ("h", "h"))
} | {"$info": "d", "$warning": "d"}
_FOLDS = {
    "sum": "Add",
    "product": "Multiply",
    "and": "BinaryAnd",
    "or": "BinaryOr",
    "xor": "BinaryXor",
}


class Calls(Expressions):
    def __init__(self, circuit: Circuit, parsed: Parsed) -> None:
        super().__init__(circuit, parsed)
        self.clock: Clocking | None = None
        """That of the process or the assertion that is being read."""
        self.scope = ""
        """The path of the instance that is being read."""
        self.in_action = False
        """Whether this is the `else` of an assertion, which takes its message from here."""
        self._said = ""
        """The last that an `initial` block displayed."""
        b = self.logic
        self._calls: dict[str, Callable[[Any, Sequence[Any]], Bits]] = {
            **dict.fromkeys(_SAME, lambda e, args: self.value(args[0])),
            **dict.fromkeys(_RANDOM, self._random),
            **dict.fromkeys([*_PRINTS, "$error", "$fatal", "$finish", "$stop"], self._print),
            **dict.fromkeys(("$countones", "$onehot", "$onehot0", "$clog2"), self._counted),
            **dict.fromkeys(("$past", "$stable", "$changed", "$rose", "$fell"), self._sampled),
            **dict.fromkeys(("$readmemh", "$readmemb"), self._load),
            **dict.fromkeys(("$test$plusargs", "$value$plusargs"), lambda e, args: constant(0, 32)),
            **dict.fromkeys(("next", "prev"), self._neighbour),
            "$isunknown": lambda e, args: b.vector(self._has_unknown(self.value(args[0]))),
            "$sampled": self._before_edge,
            "$countbits": self._count_bits,
            "$sformatf": self._formatted,
        }

    def system_call(self, e: Any) -> Bits:
        name, args, layout = e.subroutineName, list(e.arguments), self.layout(e)
        if name in self._calls:
            return self._calls[name](e, args).resized(layout.width)
        if name in operators.ON_REALS:
            return self.on_reals(e, name, args)
        if name in _FOLDS and self.layout(args[0]).is_unpacked_array and not e.subroutine.extraInfo:
            fold, words = operators.BINARY[_FOLDS[name]], self.value(args[0]).pieces(layout.width)
            return reduce(lambda x, y: fold(self.logic, x, y, False, False), words)
        if layout.width and layout.form is not Form.OTHER:
            value = e.eval(ast.EvalContext(self.parsed.compilation.getRoot()))
            if value:
                return constant_bits(value, layout)
        return self.unmodelled(e, name)

    def unmodelled(self, e: Any, name: str) -> Bits:
        """A call whose results are refused, and whose other effects are left out."""
        outputs = [arg for arg in e.arguments if isinstance(arg, ast.AssignmentExpression)]
        for output in outputs:
            self.assign(output.left, self.refused(output.left, name))
        if not self.layout(e).width and not outputs:
            self.circuit.warn(f"the model leaves out this {name}")
        return self.refused(e, name)

    def _random(self, e: Any, args: Sequence[Any]) -> Bits:
        """As a first value, it is one that the design must not depend on."""
        if self.process.is_initial:
            return whole(X, self.layout(e).width)
        return self.unmodelled(e, f"{e.subroutineName}, which no hardware computes,")

    def _has_unknown(self, value: Bits) -> int:
        b = self.logic
        return self.circuit.deferred(lambda traced: b.const(int(traced(value).mask(X, Z) != 0)))

    def _counted(self, e: Any, args: Sequence[Any]) -> Bits:
        b, name = self.logic, e.subroutineName
        x = b.node(self.value(args[0]).known())
        if name == "$clog2":
            less = b.apply(ops.SUB, x, b.test(ops.NE, x, b.no), width=b.nodes[x].width)
            return b.vector(b.apply(ops.BIT_LENGTH, less), 32)
        count = b.apply(ops.POPCOUNT, x)
        if name == "$countones":
            return b.vector(count, 32)
        return b.vector(b.test(ops.EQ if name == "$onehot" else ops.LE, count, b.yes))

    def _count_bits(self, e: Any, args: Sequence[Any]) -> Bits:
        b, value, total = self.logic, self.value(args[0]), self.logic.no
        controls = {self.value(arg).part(0, 1) for arg in args[1:]}
        if not (value.mask(X, Z) == 0 and all(control.is_literal for control in controls)):
            return self.refused(e, "this use of $countbits")
        for level, bits in enumerate([operators.inverted(b, value), value]):
            if constant(level, 1) in controls:
                total = b.apply(ops.ADD, total, b.apply(ops.POPCOUNT, b.node(bits)))
        return b.vector(total, 32)

    def _neighbour(self, e: Any, args: Sequence[Any]) -> Bits:
        b, layout = self.logic, self.layout(args[0])
        if not layout.names:
            return self.unmodelled(e, e.subroutineName)
        step = (self.integer(args[1]) if args[1:] else 1) * (
            1 if e.subroutineName == "next" else -1
        )
        members = [constant(value, layout.width) for value, _ in layout.names]
        value, result = self.value(args[0]), layout.blank(layout.width)
        for number, member in enumerate(members):
            result = b.mux(b.equal(value, member), members[(number + step) % len(members)], result)
        return result

    def _sampled(self, e: Any, args: Sequence[Any]) -> Bits:
        b, name, process = self.logic, e.subroutineName, self.process
        given = [None if isinstance(arg, ast.EmptyArgumentExpression) else arg for arg in args]
        events = [arg for arg in given if isinstance(arg, ast.ClockingEventExpression)]
        clock = self.clocking(events[0].timingControl) if events else self.clock
        if clock is None:
            return self.refused(e, f"{name} with no clock")
        _, count, gate, *_ = *given, None, None
        outer, process.sampled = process.sampled, True
        now = self.value(args[0])
        enable = self.truth(gate) if name == "$past" and gate else b.yes
        process.sampled = outer
        old = self._at_start(args[0])
        if name in ("$rose", "$fell"):  # a change from X counts
            now, old = now.part(0, 1), old.part(0, 1)
            old = constant(name == "$fell", 1) if old.value is None else old
        first, old = old, now
        for _ in range(self.integer(count) if name == "$past" and count else 1):
            old = self.circuit.delayed(name, old, first, clock, enable)
        if name == "$past":
            return old
        same = b.equal(now, old)
        level = {"$rose": b.truth(now), "$fell": b.inverse(b.truth(now))}.get(name, b.yes)
        return b.vector(same if name == "$stable" else b.both(b.inverse(same), level))

    def _before_edge(self, e: Any, args: Sequence[Any]) -> Bits:
        process, outer = self.process, self.process.sampled
        process.sampled |= process.clocking is not None
        value, process.sampled = self.value(args[0]), outer
        return value

    def _at_start(self, e: Any) -> Bits:
        """What an expression is taken to have been before the first edge."""
        outer, self.process = self.process, self.circuit.initial
        value, self.process = self.value(e), outer
        return value if value.is_literal else self.layout(e).blank(value.width)

    def clocking(self, event: Any) -> Clocking:
        """For an assertion's own clock."""
        is_edge = isinstance(event, ast.SignalEventControl) and not event.iffCondition
        if not is_edge or event.edge.name not in ("PosEdge", "NegEdge"):
            raise self.refusal("an assertion whose clock is not one rising or falling edge")
        return self.circuit.clocking(
            self.value(event.expr).part(0, 1), event.edge.name == "NegEdge"
        )

    def _formatted(self, e: Any, args: Sequence[Any]) -> Bits:
        message = message_of(self, args, self.scope)
        if message.slots:
            return self.refused(e, "a string that is not constant")
        return constant(int.from_bytes(message.text.encode()), self.layout(e).width)

    def _print(self, e: Any, args: Sequence[Any]) -> Bits:
        name, b = e.subroutineName, self.logic
        if name in ("$finish", "$stop"):
            args = []
        elif name == "$fatal" and args and not isinstance(args[0], ast.StringLiteral):
            args = args[1:]
        text, slots = message_of(self, args, self.scope, _PRINTS.get(name, "d"))
        text = text.removesuffix("\n")
        if name not in _PRINTS and not text and not self.in_action:
            text = f"the Verilog calls {name}"
            text = f"{self._said} ({text})" if self.process.is_initial and self._said else text
        self._said = text if self.process.is_initial else ""
        kind = Kind.DISPLAY if name in _PRINTS else Kind.ASSERT
        self.check(kind, b.yes, Message(text, slots))
        return EMPTY

    def check(self, kind: Kind, condition: int, message: Message) -> None:
        """A property that fires where the current path is taken and a condition holds."""
        b = self.logic
        what = Property(kind, message.text, formats=tuple(slot.format for slot in message.slots))
        fires, values = b.both(self.process.path, condition), [slot.node for slot in message.slots]
        self.report(Check(what, fires, values, self.clock, b.where))

    def report(self, check: Check) -> None:
        """What an `initial` block says, it says during the import."""
        b, what = self.logic, check.what
        if not self.process.is_initial or self.in_action or check.clocking:
            self.circuit.checks.append(check)
        elif check.fires == b.yes and what.kind in (Kind.ASSERT, Kind.ASSUME):
            raise DesignError(what.message, where=check.where)
        elif check.fires == b.yes and what.kind is Kind.DISPLAY and not check.values:
            self.circuit.warn(what.message)
        elif check.fires != b.no:
            say = self.circuit.skip if what.kind is Kind.ASSERT else self.circuit.warn
            say(f"the model leaves out this {what.kind.value}, which runs at time 0")

    def _load(self, e: Any, args: Sequence[Any]) -> Bits:
        b, place = self.logic, self.place(args[1].left, True)
        if not self.process.is_initial:
            raise self.refusal(f"{e.subroutineName} outside an initial block")
        if (name := text_of(self.value(args[0]))) is None:
            raise self.refusal("a memory image whose name is not constant")
        array = place.layout
        if not (array.is_unpacked_array and array.element and isinstance(place.root, Variable)):
            raise self.refusal(f"{e.subroutineName} into a {args[1].left.type}")
        file, text = self.parsed.image(name, b.where)
        low, high = sorted((array.left, array.right))
        start, end = [*map(self.integer, args[2:]), *(low, high)[len(args) - 2 :]]
        if not low <= min(start, end) <= max(start, end) <= high:
            message = f"{start} to {end} is outside {place.root.name}, which is {low} to {high}"
            if not low <= start <= high:
                raise DesignError(message, where=b.where)
            self.circuit.warn(message)
            end = min(max(end, low), high)
        row = Variable("", array.element, None)
        if row.dimensions:
            if len(args) > 2 or "@" in text:
                raise self.refusal("an image with addresses, for an array of several dimensions,")
            start, end = 0, array.count * row.depth - 1
        width, digit = row.word.width, 4 if e.subroutineName.endswith("h") else 1
        if place.steps or (self.circuit.waited and place.root in self.process.blocking):
            raise self.refusal(f"{e.subroutineName} after a delay, or at an index that changes,")
        rises = array.left < array.right
        for address, word in images.words(file, text, digit, width, start, end, self.circuit.warn):
            index, inner = divmod(address, row.depth) if row.dimensions else (address - low, 0)
            position = (array.count - 1 - index if rises else index) * row.depth + row.address(
                inner
            )
            word = word.known() if row.word.two_state else word
            self.process.write(place.root, place.low + position * width, word, b.yes, False)
        return EMPTY
