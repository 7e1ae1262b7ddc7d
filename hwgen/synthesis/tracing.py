"""Finding a critical path in the netlist that the Verilog came from."""

from __future__ import annotations

import copy
from collections.abc import Collection
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from hwgen.errors import Location
from hwgen.ir import ops
from hwgen.passes import optimise
from hwgen.passes.pipelining.paths import Analysis
from hwgen.passes.pipelining.refusing import loop_registers
from hwgen.passes.pipelining.timing import Chip
from hwgen.verilog import Verilog
from hwgen.verilog.crossings import capturing_domains, flattened, reaching_domains
from hwgen.verilog.modules import domains_in


class Step(NamedTuple):
    """The operations that a path meets in a row on one line."""

    where: Location | None
    operations: tuple[str, ...]


class Trace(NamedTuple):
    steps: tuple[Step, ...]
    period: int
    """The shortest that the slowest path allows, by the table of delays."""
    found: bool
    """Whether the steps are those of the path that was named."""
    loop: str
    """The registers of the feedback loop that the steps run along, if they do."""


class Tracer:
    """A design's paths, by the table of delays."""

    def __init__(self, verilog: Verilog, chip: Chip) -> None:
        self.chip, top = chip, verilog.top
        flat = flattened(verilog, chip.blocks)
        # The pipeliner and synthesis both optimise across modules.
        self.flat = flat = optimise(flat) if len(flat.merged) > len(top.netlist.merged) else flat
        self.domains = domains_in(top.netlist)
        self.analysis = Analysis(flat, chip)
        self.reaching = reaching_domains(flat) if len(self.domains) > 1 else []
        self.in_ram = chip.ram_registers(flat.nodes)
        self.inputs = [top.ports.get(port.name) for port in flat.inputs for _ in port.fields]
        outputs = [top.ports.get(port.name) for port in flat.outputs for _ in port.fields]
        self.named = [*zip(outputs, flat.results)]
        for index, node in enumerate(flat.nodes):
            self.named.append((node.name, index))
            if node.op is ops.RESET:
                self.named.append((self.domains[node.attr].pins[-1], index))
            elif node.op is ops.INPUT:
                self.named.append((self.inputs[node.attr], index))
            elif index in self.in_ram:
                self.named.append((flat.nodes[flat.nodes[self.in_ram[index]].args[0]].name, index))

    def trace(
        self, source: str, sink: str, starts: Collection[str] = (), passes: Collection[str] = ()
    ) -> Trace | None:
        """The slowest path between two clocks, among those that best match names in the Verilog."""
        first, rest = ({i for name, i in self.named if name in names} for names in (starts, passes))
        traces = []
        for edges in product((False, True), repeat=2):
            sources, sinks = (
                {n for n, d in enumerate(self.domains) if (d.clock, d.falling) == (clock, falling)}
                for clock, falling in zip((source, sink), edges)
            )
            if not (sources and sinks):
                continue
            analysis = self._between(sources, sinks) if self.reaching else self.analysis
            path = slowest = analysis.longest()
            if self.reaching and (slowest.delay < 0 or not slowest.nodes):
                continue
            if first or rest:
                path = analysis.longest(first, rest)
            has_half_a_cycle = source == sink and sources != sinks
            overhead = self.chip.delays.register + self.chip.delays.stray
            period = (max(slowest.delay, 0) + overhead) * (1 + has_half_a_cycle)
            found = not (first | rest).isdisjoint(path.nodes)
            loop = loop_registers(self.flat.nodes, path.nodes)
            traces.append(Trace(self._steps(path.nodes), period, found, loop))
        best = max(traces, key=lambda trace: (trace.found, trace.period), default=None)
        return best and best._replace(period=max(trace.period for trace in traces))

    def _between(self, sources: set[int], sinks: set[int]) -> Analysis:
        """With only the paths that start in some domains and end in others."""
        analysis, flat = copy.copy(self.analysis), self.analysis.netlist
        reached = [not sources.isdisjoint(domains) for domains in self.reaching]
        analysis.arcs = []
        for node, arcs in zip(flat.nodes, self.analysis.arcs):
            ends = capturing_domains(node)
            taken = {arg for arg, domain in zip(node.args, ends) if domain in sinks}
            analysis.arcs.append(
                [a for a in arcs if reached[a.arg] and (a.arg in taken or not ends)]
            )
        domains = (port.domain for port in flat.outputs for _ in port.fields)
        results = (r for r, domain in zip(flat.results, domains) if domain in sinks and reached[r])
        analysis.netlist = replace(flat, results=tuple(results))
        return analysis

    def clocks_with_products(self) -> set[str | None]:
        """The clocks whose paths may meet a DSP block."""
        domains = {
            domain
            for node, reaching in zip(self.flat.nodes, self.reaching)
            if node.op in (ops.MUL, ops.INSTANCE)
            for domain in reaching
        }
        return {self.domains[domain].clock for domain in domains or range(len(self.domains))}

    def _steps(self, path: list[int]) -> tuple[Step, ...]:
        steps: list[Step] = []
        for index in path:
            node = self.flat.nodes[index]
            if node.op in (ops.SLICE, ops.CONCAT, ops.RESULT):
                continue
            kind = node.attr.netlist.name if node.op is ops.INSTANCE else node.op.name
            kind = "block RAM's register" if index in self.in_ram else kind
            name = self.inputs[node.attr] if node.op is ops.INPUT else node.name
            before = steps.pop().operations if steps and steps[-1].where == node.where else ()
            steps.append(Step(node.where, (*before, f"{kind} {name}" if name else kind)))
        return tuple(steps)
