"""Taking each body of a design through the rules that apply to it."""

from __future__ import annotations

import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import islice
from typing import Protocol

from hwgen.compiler.elaborating import Child, Outcome, Source
from hwgen.compiler.plans import Plan
from hwgen.compiler.rules.applying import Endless, Rewriting, Use
from hwgen.compiler.rules.marking import rewritten
from hwgen.compiler.rules.matching import resembles
from hwgen.compiler.rules.opening import opened
from hwgen.compiler.rules.pairing import paired
from hwgen.compiler.rules.patterns import Shape, shapes
from hwgen.compiler.rules.proving import PROVED, verdict
from hwgen.compiler.rules.tracing import Traced
from hwgen.errors import DesignError, Location, Mismatch
from hwgen.ir import Netlist
from hwgen.lang import Design
from hwgen.lang.elaborate import interface
from hwgen.lang.modules import Implementation, cycles, declaration, rules_of
from hwgen.lang.rules import Operand, Rule
from hwgen.lib.rules import TARGET_RULES, one_adder
from hwgen.passes.balancing import without_stages

ON, OFF = "on", "off"
"""What a choice may say of a rule."""
_PROVED_IF_ENDLESS = 4
_library_shapes = cache(shapes)


class Planner(Protocol):
    """What rewriting asks of the step that chooses implementations."""

    def source(self, design: Design, body: Implementation) -> Source:
        """A body as it was written."""

    def hardware(self, design: Design, may_be_late: bool) -> Plan: ...

    def latency(self, plan: Plan) -> int: ...

    def reference(self, design: Design) -> Netlist: ...


class Rewriter:
    """It keeps its work for one compilation only, since a rule may read variables that change."""

    def __init__(self, planner: Planner, target: str | None, choices: Mapping[str, str]) -> None:
        self._planner, self._target = planner, target
        self._off = {name for name, choice in choices.items() if choice == OFF}
        self._own = self.applying(TARGET_RULES if target is not None else ())
        self._shapes = cache(lambda r: _library_shapes(r) if r in TARGET_RULES else shapes(r))
        self._trace = cache(_trace)
        self._rewritten, self._body = cache(self._rewrite), cache(self._mergeable)
        self._verdicts: dict[Use, str] = {}
        self._is_proved = cache(self._proves)
        self._results: dict[tuple[object, ...], list[Source]] = {}
        self._asked = {name for name, choice in choices.items() if choice == ON}
        self.unasked: dict[Rule, bool] = {}
        """The target's own rules that it has used unasked, and whether each placed an instance."""

    def applying(self, rules: Sequence[Rule]) -> tuple[Rule, ...]:
        return tuple(r for r in rules if r.suits(self._target) and r.name not in self._off)

    def rewritten(self, design: Design, source: Source, may_be_late: bool) -> Source:
        """The body for the design's hardware. Its children have the design's rules too."""
        return self._rewritten(source, self.applying(rules_of(design)), may_be_late)

    def _rewrite(self, written: Source, rules: tuple[Rule, ...], may_be_late: bool) -> Source:
        """The design's rules go first, so that the target's own take no match away from them."""
        source, placed = written, dict[Netlist, Design]()
        if given := [shape for rule in rules for shape in self._shapes(rule)]:
            whole = opened(
                source, given, lambda c: self._body(c.design, may_be_late and not c.in_loop)
            )
            source = self._apply(given, source, whole, placed, may_be_late, asked=True)
        names = {rule.name for rule in rules}  # a user's rule takes the place of its namesake
        own = [s for rule in self._own if rule.name not in names for s in self._shapes(rule)]
        whole = source
        if (
            any(s.rule is one_adder for s in own)
            and (joined := paired(source.netlist)) is not source.netlist
        ):
            whole = replace(Source.of(joined, source.designs), taken=source.taken)
        if any(_appears(shape, whole.netlist) for shape in own):
            source = self._apply(own, source, whole, placed, may_be_late, asked=False)
        if source is written:
            return written
        # What a rule places is built as it is: its own reference may well be the rule's pattern.
        nodes = source.netlist.nodes
        children = tuple(
            child if nodes[child.node].attr.netlist in placed else _inheriting(child, rules)
            for child in source.children
        )
        # Places with and without a cycle to spare still share a module, if it came out the same.
        others = self._results.setdefault((written, children, source.outcomes), [])
        others.append(replace(source, children=children))
        return next(other for other in others if other.netlist.nodes == nodes)

    def _apply(
        self,
        patterns: Sequence[Shape],
        source: Source,
        whole: Source,
        placed: dict[Netlist, Design],
        may_be_late: bool,
        asked: bool,
    ) -> Source:
        """`whole` is the source, opened or paired for matching. It adds to `placed`."""
        work = Rewriting(
            whole.netlist,
            patterns,
            self._trace,
            self._is_late,
            self._is_proved,
            may_be_late=may_be_late,
            keep_names=not asked,
        )
        try:
            netlist = work.run()
        except Endless:
            for use in islice(work.uses, _PROVED_IF_ENDLESS):  # that a rule is wrong matters more
                self._verdict(use, work.first_lines[use])
            raise
        outcomes = list(source.outcomes)
        for use, count in work.uses.items():
            rule, operands = use.traced.rule, use.traced.operands
            if not asked and rule.name not in self._asked:
                self.unasked[rule] = bool(use.traced.source.children)
            proof, types = self._verdict(use, work.first_lines[use]), rule.described(operands)
            if proof != PROVED:
                warnings.warn(f"the rule {rule} is not proved for {types}: {proof}", stacklevel=1)
            outcomes.append(Outcome(rule, count, proof, types))
            placed |= use.traced.source.designs
        for rule, why, where, error in dict.fromkeys(work.reasons()):
            outcomes.append(Outcome(rule, 0, why, str(where or netlist.name), error))
        if work.uses:
            source = replace(Source.of(netlist, whole.designs | placed), taken=whole.taken)
        return replace(source, outcomes=tuple(outcomes))

    def _mergeable(self, design: Design, may_be_late: bool) -> Source | None:
        """That of a child whose logic may become its parent's."""
        declared = declaration(design)
        if declared.extern or declared.latency is not None or rules_of(design):
            return None
        if interface(design).has_flipped_pins:
            return None
        plan = self._planner.hardware(design, may_be_late)
        if not plan.body or plan.latency is not None or cycles(plan.body.latency, design):
            return None
        body = self._planner.source(design, plan.body)
        return None if body.netlist.domains else body

    def _is_late(self, traced: Traced) -> bool:
        plans = (self._planner.hardware(child.design, False) for child in traced.source.children)
        return traced.has_stages or any(map(self._planner.latency, plans))

    def _proves(self, use: Use) -> bool:
        try:
            return self._verdict(use, None) == PROVED
        except Mismatch:
            return False

    def _verdict(self, use: Use, where: Location | None) -> str:
        if use not in self._verdicts:
            source = use.traced.source
            modules = [self._planner.reference(child.design) for child in source.children]
            halves = without_stages(source.linked(modules))
            self._verdicts[use] = verdict(use, halves, where)
        return self._verdicts[use]


def _trace(rule: Rule, operands: tuple[Operand, ...]) -> Traced | DesignError | None:
    try:
        halves = rule.trace(operands)
    except DesignError as error:
        # The usual advice for a value that does not fit is to cut it, which makes a rule wrong.
        cuts = (
            re.search(r"\b(wrap|saturate)\b", error.hint or "") and "value needs" in error.message
        )
        return DesignError(
            f"it cannot be traced for {rule.described(operands)}: {error.message}",
            hint="place a wider block, or narrow those signals in the design"
            if cuts
            else error.hint,
            where=error.where or rule.where,
        )
    return halves and Traced(rule, operands, halves)


def _appears(shape: Shape, netlist: Netlist) -> bool:
    nodes, term = netlist.nodes, shape.term
    return any(resembles(term, nodes, i) for i, node in enumerate(nodes) if node.op is term.op)


def _inheriting(child: Child, rules: Sequence[Rule]) -> Child:
    if not rules or declaration(child.design).extern:
        return child
    return child._replace(design=rewritten(child.design, *rules))
