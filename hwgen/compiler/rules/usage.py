"""What the rules did to a whole design."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from hwgen.compiler.plans import Plan
from hwgen.compiler.rules.proving import PROVED
from hwgen.compiler.rules.rewriter import OFF, ON
from hwgen.errors import DesignError, suggest
from hwgen.lang.modules import rules_of
from hwgen.lang.rules import Rule
from hwgen.lib.rules import TARGET_RULES


class Rewrite(NamedTuple):
    """A rule at one set of types; or, with no uses, a match that it left alone."""

    rule: str
    place: str
    """The types, or the line of the match."""
    verdict: str
    """`PROVED`, or how it was tested; or why the match was left alone."""
    uses: int


def summary(rewrites: Sequence[Rewrite]) -> Iterator[str]:
    """A line for each rule, and under it all that is not a proved use."""
    for name in dict.fromkeys(one.rule for one in rewrites):
        own = [one for one in rewrites if one.rule == name]
        uses = sum(one.uses for one in own)
        proved = uses and all(one.verdict == PROVED for one in own if one.uses)
        yield f"The rule {name} has {uses:,} use{'s' * (uses != 1)}{', proved' * bool(proved)}."
        for _, place, verdict, count in own:
            if not count:
                yield f"  left alone at {place}: {verdict}"
            elif verdict != PROVED:
                yield f"  not proved for {place}: {verdict}"


class Usage:
    def __init__(self, top: Plan) -> None:
        self.given: dict[Rule, None] = {}
        """The rules that the design and its modules were given, for any target."""
        self.used: dict[Rule, None] = {}
        self.matched: set[Rule] = set()
        """Those that were used, or that left a match alone."""
        self.errors: dict[Rule, DesignError] = {}
        """Why a rule could not take the types of a match."""
        copies, counts = Counter({top: 1}), Counter[tuple[str, str, str]]()
        for plan in reversed(list(top.walk())):
            if not plan.timed:
                continue
            self.given |= dict.fromkeys(rules_of(plan.design))
            for child in plan.children:
                copies[child] += copies[plan]
            for rule, uses, verdict, place, error in plan.source.outcomes if plan.source else ():
                if error:
                    self.errors.setdefault(rule, error)
                else:
                    self.matched.add(rule)
                if uses:
                    self.used[rule] = None
                if uses or rule in rules_of(plan.design):
                    counts[rule.name, place, verdict] += uses * copies[plan]
        self.rewrites = tuple(Rewrite(*key, uses) for key, uses in counts.items())

    @property
    def counts(self) -> dict[str, int]:
        """The uses of each rule that matched."""
        counts: dict[str, int] = {}
        for one in self.rewrites:
            counts[one.rule] = counts.get(one.rule, 0) + one.uses
        return counts

    def other_choices(self, choices: Mapping[str, str]) -> dict[str, str]:
        """Those that are not about rules."""
        names = {rule.name for rule in (*self.given, *TARGET_RULES)}
        for name, choice in choices.items():
            if name in names and choice not in (ON, OFF):
                raise DesignError(f"the rule {name} is {ON} or {OFF}, not {choice!r}")
            if name not in names and choice in (ON, OFF) and name.islower():
                raise DesignError(
                    f"the design has no rule {name!r}", hint=suggest(name, sorted(names))
                )
        return {name: choice for name, choice in choices.items() if name not in names}

    def expected(self, target: str | None, choices: Mapping[str, str]) -> list[Rule]:
        """The rules that must match. With one switched off, another may have nothing to find."""
        if any(choices.get(rule.name) == OFF for rule in self.given):
            return []
        return [rule for rule in self.given if rule.suits(target)]


def refuse_unmatched(rules: Iterable[Rule], usages: Sequence[Usage], module: str) -> None:
    """Each but a target's own must match in one of the ways in which a design was built."""
    for rule in rules:
        if rule in TARGET_RULES or any(rule in usage.matched for usage in usages):
            continue
        for error in (usage.errors[rule] for usage in usages if rule in usage.errors):
            message = f"the rule {rule} fits nowhere in {module}, as {error.message}"
            raise DesignError(message, hint=error.hint, where=error.where)
        raise DesignError(
            f"the rule {rule} matches nowhere in {module}",
            hint="its first half must have the operations of the implementation that is built, "
            "and cannot reach into an extern or an import; otherwise leave the rule out",
            where=rule.where,
        )
