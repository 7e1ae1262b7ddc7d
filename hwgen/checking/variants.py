"""Building a design once for each implementation that is in it."""

from __future__ import annotations

from collections.abc import Iterator

from hwgen.checking.checker import has_two_forms
from hwgen.compiler.compilation import Compilation
from hwgen.compiler.rules.rewriter import OFF
from hwgen.compiler.rules.usage import refuse_unused
from hwgen.ir import Netlist
from hwgen.lang import Design
from hwgen.lang.modules import REFERENCE, choices, held, implementations_of, released, use
from hwgen.lang.rules import Rule

Picks = dict[Design, str]
"""The name of an implementation for each of some designs."""


def variants(design: Design) -> Iterator[tuple[str, Netlist]]:
    """The design once for each implementation in it, with references wherever else they can be.

    A name comes again where the module has other parameters, as in each level of a recursion.
    Rules apply in each, and one that is only for some targets gets a design for each of those.
    """
    tops = [(held(design) or REFERENCE, design)]
    if not held(design):
        tops += [(body.name, use(design, body.name)) for body in implementations_of(design)]
    # Each has a name, a top, the picks that lead to the designs that it is for, and its own picks.
    pending: list[tuple[str, Design, Picks, Picks]] = [(name, top, {}, {}) for name, top in tops]
    compared: set[tuple[Design, str]] = set()
    given: dict[Rule, tuple[Design, Picks]] = {}
    usages = []
    for name, top, path, own in pending:
        if own and own.items() <= compared:
            continue
        compilation = Compilation(top, picks=path | own, points=True, one_of_many=True)
        usages.append(compilation.rules)
        given = dict.fromkeys(compilation.rules.given, (top, path | own)) | given
        hardware = compilation.hardware
        taken = compilation.taken
        if own and not (own.items() & taken) - compared:
            continue  # it has latency and is in a loop, say, so no target takes it either
        compared |= taken
        if top is design and name == REFERENCE:
            inside = [module for module in hardware.modules(models=False) if module is not hardware]
            fixed = [m for m in inside if m.implementation != REFERENCE]
            name = ", ".join(dict.fromkeys(f"{m.name}.{m.implementation}" for m in fixed))
            blocks = dict.fromkeys(
                m.name for m in hardware.modules(models=False) if has_two_forms(m)
            )
            name = name or ", ".join(f"{block}.verilog" for block in blocks)
            folded = (m for m in inside if m.interval > 1 and not m.streams)
            name = name or ", ".join(dict.fromkeys(f"{m.name}.shared" for m in folded))
            name = ", ".join(filter(None, [name, *(rule.name for rule in compilation.rules.used)]))
        if name:
            yield name, hardware
        pending += [(inner, top, path | own, picks) for inner, picks in _inner(compilation).items()]
    wanted = [rule for rule in given if choices(design).get(rule.name) != OFF]
    tried: set[tuple[object, ...]] = set()
    for rule in wanted:
        top, picks = given[rule]
        for target in rule.targets:
            if (key := (target, top, *picks.items())) not in tried:
                tried.add(key)
                compilation = Compilation(
                    top, target, insist=False, picks=picks, points=True, one_of_many=True
                )
                usages.append(compilation.rules)
                if used := [one.name for one in compilation.rules.used if one.targets]:
                    yield f"{', '.join(used)} on {target}", compilation.staged
    if len(wanted) == len(given):  # with one turned off, another may have nothing to find
        refuse_unused(wanted, usages, type(design).__name__)


def _inner(compilation: Compilation) -> dict[str, Picks]:
    """For each `Module.implementation` below the top, the designs that are free to take it."""
    found: dict[str, Picks] = {}
    for inner in compilation.met:
        module = type(inner).__name__
        if not (inner is compilation.top or held(inner) or module in choices(compilation.top)):
            for body in implementations_of(inner):
                found.setdefault(f"{module}.{body.name}", {})[released(inner)] = body.name
    return found
