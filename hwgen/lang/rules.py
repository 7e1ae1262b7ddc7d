"""Rewrite rules: declaring one, and running its function to get both of its halves."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, get_args, overload

from hwgen.errors import DesignError, Location, here
from hwgen.ir import Field, Interval, Netlist, Port, ops
from hwgen.lang.body import Body, active
from hwgen.lang.decorators import check_targets, externmodule
from hwgen.lang.expressions import watch_line
from hwgen.lang.integers import Integer, IntSignal, fewest
from hwgen.lang.signal import Type, as_signal
from hwgen.lang.variables import name_by_variables

_POSITIONAL = inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD
_HOST = externmodule(type("Rule", (), {}))()
"""A rule's function runs as the body of this design, which has no ports and one domain."""


class Operand(NamedTuple):
    """What a rule's function is given for one parameter."""

    type: Integer | None
    """None for a plain int."""
    value: int | None = None
    """That of a constant."""

    def __str__(self) -> str:
        return str(self.type if self.value is None else self.value)


class Variable(NamedTuple):
    """A parameter of a rule, and what its annotation asks for."""

    name: str
    type: Integer | None = None
    plain: bool = False
    """Whether a constant comes as a plain int."""
    constant: bool = False
    """Whether it stands only for constants."""

    def operand(self, values: Interval) -> Operand | None:
        """For something with these values, or None if it cannot stand here."""
        value = values.lo if values.lo == values.hi else None
        if value is not None and self.plain:
            return Operand(None, value)
        if self.constant or (self.type and not self.type._span.holds(values)):
            return None
        return Operand(self.type or fewest(values if values.width else Interval(0, 1)), value)


class Halves(NamedTuple):
    """A rule at some types."""

    netlist: Netlist
    """With an input for each operand, a result for each half, and its nodes as they were made."""
    declared: dict[Netlist, Any]
    """The design or the float operation that each instance's declaration stands for."""
    values: Interval
    """Those that the first half can have."""


@dataclass(frozen=True, eq=False, repr=False)
class Rule:
    function: Callable[..., Any]
    targets: tuple[str, ...]
    when: Callable[..., Any] | None
    where: Location | None

    @property
    def name(self) -> str:
        return self.function.__name__

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> str:
        """It is pickled by name, as a function is."""
        return self.function.__qualname__

    def suits(self, target: str | None) -> bool:
        return not self.targets or any(f"{target}.".startswith(f"{t}.") for t in self.targets)

    @cached_property
    def variables(self) -> tuple[Variable, ...]:
        parameters = inspect.signature(self.function).parameters.values()
        return tuple(self._variable(p) for p in parameters if p.default is p.empty)

    def _variable(self, parameter: inspect.Parameter) -> Variable:
        name, kind = parameter.name, parameter.annotation
        if parameter.kind not in _POSITIONAL:
            raise DesignError(
                f"the rule {self} takes {parameter}, but each operand needs a plain parameter",
                hint="as in def one_adder(c, a, b)",
                where=self.where,
            )
        if isinstance(kind, str):
            try:
                kind = eval(kind, self.function.__globals__)
            except NameError as error:
                raise DesignError(
                    f"the annotation of {name} in the rule {self} cannot be read: {error}",
                    hint="use names from the top of the file",
                    where=self.where,
                ) from None
        if isinstance(kind, Type) and not isinstance(kind, Integer):
            raise DesignError(
                f"{name} in the rule {self} is {kind}, but a rule's operands are integers",
                hint="a rule sees fixed point as its raw integers; for a float operator, add an "
                "@implementation(of=...) to its unit",
                where=self.where,
            )
        fixed = kind if isinstance(kind, Integer) else None
        return Variable(name, fixed, int in (kind, *get_args(kind)), kind is int)

    def described(self, operands: Sequence[Operand]) -> str:
        return ", ".join(f"{v.name}: {operand}" for v, operand in zip(self.variables, operands))

    def trace(self, operands: Sequence[Operand], *, ask: bool = True) -> Halves | None:
        """Gives None if `when` is asked, and says no."""
        body = Body(_HOST, Rule.trace.__code__)
        token = active.set(body)
        try:
            given = [_given(operand, number) for number, operand in enumerate(operands)]
            if ask and self.when and not self.when(*given):
                return None
            body.watcher = watch_line
            halves = self._halves(self.function(*given))
            name_by_variables(body)
            # A result of its own for each half counts as a use of it.
            results = [body.add(ops.WIRE, _bits(half._range), (half._node,)) for half in halves]
            body.finish()
        finally:
            active.reset(token)
        fields = [Field(o.type.width, o.type.signed) if o.type else Field(0) for o in operands]
        inputs = tuple(Port(v.name, (field,)) for v, field in zip(self.variables, fields))
        netlist = Netlist(
            self.name, inputs, (), tuple(body.nodes), tuple(results), where=self.where
        )
        declared = {netlist: child for child, netlist in body.children.items()}
        return Halves(netlist, declared, halves[0]._range)

    def _halves(self, returned: Any) -> list[IntSignal]:
        if not isinstance(returned, tuple | list) or len(returned) != 2:
            raise DesignError(
                f"the rule {self} must return two values: what to find, and what to put there",
                hint="as in return a * 2, a + a",
                where=self.where,
            )
        halves: list[Any] = [as_signal(half) for half in returned]
        for half in halves:
            if not isinstance(half, IntSignal):
                raise DesignError(
                    f"a half of the rule {self} is {half.type}, but each must be an integer",
                    hint="x.view(T) gives its bits",
                    where=self.where,
                )
        return halves


def _bits(values: Interval) -> Interval:
    return values if values.width else Interval(0, 1)


def _given(operand: Operand, number: int) -> Any:
    type, value = operand
    if type is None:
        return value
    return type._node(ops.INPUT, attr=number) if value is None else type.const(value)


@overload
def rule(function: Callable[..., Any], /) -> Rule: ...
@overload
def rule(
    *targets: str, when: Callable[..., Any] | None = None
) -> Callable[[Callable[..., Any]], Rule]: ...
def rule(*targets: Any, when: Any = None) -> Any:
    """Marks a function that returns what to find in a design, and what to put there.

    Its parameters stand for any integer signals. One annotated `int` stands for any constant, and
    one annotated with a type, such as `UInt(8)`, for any signal that the type holds. `rewritten`
    applies the rule, once it has proved the two halves equal at the types of each match.

    Args:
        targets: The targets that it is for, such as `"fpga.xc7"`. With none, it is for any.
        when: A function of the same parameters that says whether it applies at their types.

    Example:
        >>> from hwgen import *
        >>> @rule(when=lambda a: a.type.width > 4)
        ... def triple(a):
        ...     return a * 3, (a << 1) + a
    """
    if len(targets) == 1 and callable(targets[0]):
        return rule(when=when)(targets[0])
    check_targets(targets)
    if when is not None and not callable(when):
        raise DesignError(
            f"`when` is a function of the rule's parameters, not {when!r}",
            hint="as in when=lambda a, b: a.type.width > 8",
        )

    def mark(function: Any) -> Rule:
        if not inspect.isfunction(function):
            raise DesignError(f"@rule marks a function, not {function!r}", hint="put it on a def")
        made = Rule(function, targets, when, here())
        vars(made).update(
            __module__=function.__module__, __doc__=function.__doc__, __wrapped__=function
        )
        names = [variable.name for variable in made.variables]
        try:
            inspect.signature(when or function).bind(*names)
        except TypeError:
            raise DesignError(
                f"`when` must take the parameters of the rule {made}",
                hint=f"as in when=lambda {', '.join(names)}: ...",
            ) from None
        return made

    return mark
