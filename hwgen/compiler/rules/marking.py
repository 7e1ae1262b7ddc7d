"""Giving a design rules."""

from __future__ import annotations

import dataclasses
from typing import Any, TypeVar

from hwgen.compiler.accelerating import Accelerator
from hwgen.compiler.streaming import Streamed
from hwgen.errors import DesignError
from hwgen.lang import Design
from hwgen.lang.modules import declaration, marked_like, rules_of, with_rules
from hwgen.lang.rules import Rule

D = TypeVar("D", bound=Design)


def rewritten(design: D, *rules: Rule) -> D:
    """The same design, with its hardware rewritten by rules. Its reference stays as it is.

    Each rule is proved at the types of each match when the hardware is compiled, and one that is
    wrong raises a `Mismatch` then. In a `streamed` design or an `accelerator`, the rules apply to
    the design inside.

    Args:
        design: The design. The rules reach all of its modules.
        rules: Functions marked `@rule`. Where several match at one place, the first is taken.

    Example:
        >>> from hwgen import *
        >>> @rule
        ... def triple(a):
        ...     return a * 3, stage(a << 1) + a
        >>> @module
        ... class Scale:
        ...     x = Input(UInt(8))
        ...     y = Output(UInt(10))
        ...     @reference
        ...     def definition(self):
        ...         self.y.drive(3 * self.x)
        >>> model = Model(rewritten(Scale(), triple), engine="python")
        >>> model(x=[5]).y.tolist(), model.latency
        ([15], 1)
    """
    declaration(design)
    for given in rules:
        if not isinstance(given, Rule):
            name = getattr(given, "__name__", None)
            raise DesignError(
                f"{name or repr(given)} is not a rule",
                hint="mark its def with @rule"
                if name
                else "as in rewritten(design, first, second)",
            )
    if isinstance(design, Streamed | Accelerator):
        wrapper: Any = design
        changed: D = dataclasses.replace(wrapper, design=rewritten(design.design, *rules))
        return marked_like(changed, design)
    return with_rules(design, tuple(dict.fromkeys([*rules_of(design), *rules])))


def given_rules(design: Design) -> tuple[Rule, ...]:
    """Its own, or those of the design that it wraps."""
    while isinstance(design, Streamed | Accelerator):
        design = design.design
    return rules_of(design)
