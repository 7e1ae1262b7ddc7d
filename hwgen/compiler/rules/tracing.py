"""A rule at the types and constants of a match."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

from hwgen import passes
from hwgen.compiler.elaborating import Source, sorted_source
from hwgen.compiler.rules.logic import shared
from hwgen.compiler.rules.patterns import Term, pattern
from hwgen.errors import DesignError
from hwgen.ir import Netlist, Node, ops
from hwgen.lang.rules import Halves, Operand, Rule


@dataclass(frozen=True, eq=False)
class Traced:
    rule: Rule
    operands: tuple[Operand, ...]
    halves: Halves

    @cached_property
    def pattern(self) -> Term:
        return pattern(self.rule, self.halves)

    @cached_property
    def source(self) -> Source:
        """Both halves. Each is a result."""
        if any(node.op is ops.CROSSING for node in self.halves.netlist.nodes):
            raise DesignError(
                f"the rule {self.rule} has a crossing",
                hint="a rule works within one clock domain",
                where=self.rule.where,
            )
        return sorted_source(self.halves.netlist, self.halves.declared, hardware=True)

    @cached_property
    def is_logic(self) -> bool:
        """Whether it has no state and no instance."""
        plain = ops.INPUT, ops.RESET, ops.READ
        nodes = self.source.netlist.nodes
        return all(node.op.evaluate or node.op in plain or node.is_rom for node in nodes)

    @cached_property
    def has_stages(self) -> bool:
        return any(node.op is ops.STAGE for node in self.halves.netlist.nodes)

    def restages(self, maker: Traced) -> bool:
        """Whether it would only stage again what `maker` has staged, as in `stage(a * b)`."""
        is_same = maker.rule is self.rule and Counter(maker.operands) == Counter(self.operands)
        return is_same and self.has_stages

    def compared(self, width: int) -> int | None:
        """How many low bits of the halves must agree in a node of this width. None is all."""
        return width if width < self.halves.values.width else None

    def replacement(self, width: int, signed: bool) -> Netlist:
        """The second half, for a node of this type."""
        netlist = self.source.netlist
        cast = Node(ops.SLICE, width, signed, netlist.results[1:], 0)
        netlist = replace(netlist, nodes=(*netlist.nodes, cast), results=(len(netlist.nodes),))
        return passes.prune(shared(passes.narrow(netlist)))
