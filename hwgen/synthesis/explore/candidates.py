"""The ways in which a design can be built."""

from __future__ import annotations

import ast
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice, product
from typing import Any

from hwgen.compiler.compilation import Compilation
from hwgen.compiler.implementations import matching
from hwgen.compiler.rules.marking import given_rules
from hwgen.compiler.rules.rewriter import OFF, ON
from hwgen.errors import DesignError, InputError, Mismatch
from hwgen.lang import Design
from hwgen.lang.modules import REFERENCE, declaration, held
from hwgen.synthesis.explore.choices import Choices, Interval, Maker, with_choices

MOST_CANDIDATES = 1000


def sweep_values(name: str, text: str) -> list[str]:
    """From `8,12,16` or `range(8, 17, 4)` to the text of each value."""
    try:
        match ast.parse(text, mode="eval").body:
            case ast.Tuple(elts=items) | ast.List(elts=items):
                values = [ast.unparse(item) for item in items]
            case ast.Call(func=ast.Name(id="range"), args=args, keywords=[]):
                values = list(map(str, range(*map(ast.literal_eval, args))[: MOST_CANDIDATES + 1]))
            case _:
                values = [text]
    except (SyntaxError, ValueError, TypeError):
        values = []
    if not values:
        raise InputError(
            f"--sweep {name}={text} gives no values",
            hint=f"write {name}=8,12,16 or {name}=range(8,17,4)",
        )
    return values


def candidates(
    make: Maker,
    fixed: Choices,
    sweeps: Mapping[str, Sequence[str]],
    clocks: Sequence[float | None],
    intervals: Sequence[Interval | None],
    wide_luts: Sequence[bool],
) -> list[tuple[Choices, Design]]:
    """Every combination of the options and the design's implementations, each with its design."""

    def each() -> Iterator[tuple[Choices, Design]]:
        for values in product(*sweeps.values()):
            parameters = {**fixed.parameters, **dict(zip(sweeps, values))}
            design = make(parameters)
            for uses, *rest in product(_uses(design, fixed), intervals, clocks, wide_luts):
                options: dict[str, Any] = dict(zip(("interval", "clock_mhz", "wide_luts"), rest))
                choices = replace(fixed, parameters=parameters, use=uses, **options)
                yield choices, choices.applied_to(design)

    if math.prod(map(len, [clocks, intervals, *sweeps.values()])) > MOST_CANDIDATES:
        raise _too_many()
    found = list(islice(each(), MOST_CANDIDATES + 1))
    if len(found) > MOST_CANDIDATES:
        raise _too_many()
    return found


def _uses(design: Design, fixed: Choices) -> list[dict[str, str]]:
    """Every choice of implementations and rules. Which there are depends on the choices so far."""
    complete: list[dict[str, str]] = []
    pending = [dict(fixed.use)]
    while pending:
        if len(complete) + len(pending) > MOST_CANDIDATES:
            raise _too_many()
        uses = pending.pop()
        options = _open_choices(with_choices(design, uses), fixed.target, uses)
        if module := next(iter(options), None):
            pending += [{**uses, module: name} for name in reversed(options[module])]
        else:
            complete.append(uses)
    return complete


def _open_choices(design: Design, target: str, made: Mapping[str, str]) -> dict[str, list[str]]:
    """Those of each rule and each module that are not yet made, outermost first."""
    met, rules = [design], [rule for rule in given_rules(design) if rule.suits(target)]
    if all(rule.name in made for rule in rules) and (held(design) or not matching(design, target)):
        try:
            compilation = Compilation(design, target, one_of_many=True)
        except (DesignError, Mismatch):  # the error is reported when this candidate is measured
            return {}
        met, usage = compilation.met[::-1], compilation.rules
        rules = [rule for rule in (*usage.given, *usage.used) if rule.suits(target)]
    options: dict[str, list[str]] = {}
    for inner in met:
        module = type(inner).__name__
        if not (held(inner) or module in made or declaration(inner).extern):
            for body in matching(inner, target):
                names = options.setdefault(module, [REFERENCE])
                names += [body.name] * (body.name not in names)
    return options | {rule.name: [ON, OFF] for rule in rules if rule.name not in made}


def _too_many() -> InputError:
    return InputError(
        f"there are over {MOST_CANDIDATES:,} candidates, which is the limit",
        hint="hold some modules with --use, or try fewer clocks and parameters",
    )
