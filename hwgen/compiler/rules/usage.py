"""What the rules did to a whole design."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from hwgen.compiler.plans import Plan
from hwgen.compiler.rules.proving import PROVED
from hwgen.compiler.rules.rewriter import OFF, ON
from hwgen.errors import DesignError, suggest
from hwgen.lang.modules import rules_of
from hwgen.lang.rules import Rule
from hwgen.lib.rules import TARGET_RULES
from hwgen.targets import BUILT_IN_TARGETS

_MOST_REASONS = 10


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
        self.left_alone: dict[Rule, dict[str, None]] = {}
        """For each rule, the places where it was not used, each with its reason."""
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
                elif not uses:
                    self.left_alone.setdefault(rule, {})[f"at {place}, {verdict}"] = None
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
        """The rules that must be used. With one switched off, another may have nothing to find."""
        if any(choices.get(rule.name) == OFF for rule in self.given):
            return []
        return [rule for rule in self.given if rule.suits(target)]


def refuse_unused(rules: Iterable[Rule], usages: Sequence[Usage], module: str) -> None:
    """Each but a target's own must be used in one of the ways in which a design was built."""
    for rule in rules:
        if rule in TARGET_RULES or any(rule in usage.used for usage in usages):
            continue
        if reasons := [why for usage in usages for why in usage.left_alone.get(rule, ())]:
            listed = list(dict.fromkeys(reasons))[:_MOST_REASONS]
            raise DesignError(
                "\n    ".join([f"the rule {rule} is used nowhere in {module}:", *listed]),
                hint=f"change the rule or the design, or leave the rule out: --use {rule}=off",
                where=rule.where,
            )
        for error in (usage.errors[rule] for usage in usages if rule in usage.errors):
            message = f"the rule {rule} fits nowhere in {module}, as {error.message}"
            raise DesignError(message, hint=error.hint, where=error.where)
        raise DesignError(
            f"the rule {rule} matches nowhere in {module}",
            hint="its first half must have the operations of the implementation that is built, "
            "and cannot reach into an extern or an import; otherwise leave the rule out",
            where=rule.where,
        )


def refuse_misspelt(rules: Iterable[Rule], target: str, choices: Mapping[str, str]) -> None:
    """Any name may be a target, so only one that is nearly that of this build is a mistake."""
    parts = target.split(".")
    for rule in rules:
        if rule.suits(target) or choices.get(rule.name) == OFF:
            continue
        for name in (name for name in rule.targets if name not in BUILT_IN_TARGETS):
            own = name.split(".")
            if len(own) <= len(parts) and all(map(_is_near, own, parts)):
                raise DesignError(
                    f"the rule {rule} is for {name!r}, which is not a target that hwgen knows",
                    hint=f"did you mean {'.'.join(parts[: len(own)])!r}? If it is a target of "
                    f"your own, build this one with --use {rule}=off",
                    where=rule.where,
                )


def _is_near(word: str, known: str) -> bool:
    """Names that differ in a number, as xc6 and xc7 do, are different families."""
    numbers = [re.findall(r"\d+", text) for text in (word, known)]
    ratio = SequenceMatcher(None, word.lower(), known.lower()).ratio()
    return numbers[0] == numbers[1] and ratio >= 0.75
