"""Proving that no stimuli at all make the scoreboard fail."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import cycle

from hwgen.checking.bench import assembly
from hwgen.checking.bench.pair import Pair, Side, Trace
from hwgen.checking.bench.placing import Fault, by_port, fields_of
from hwgen.checking.bench.scoreboard import Finding, Rule
from hwgen.checking.comparing import Comparison
from hwgen.checking.search import script_of
from hwgen.compiler.externs import with_imported_models
from hwgen.compiler.streaming import Streamed
from hwgen.errors import Undecided
from hwgen.ir import Builder, Field, Netlist, Node, Port, Register, ops
from hwgen.ir.netlist import free_name
from hwgen.lang.ports import ports_of
from hwgen.lang.prebuilt import prebuilt

_ATTEMPTS = 4
"""How often a proof of streams starts again, with longer queues and a longer wait for rest."""


class Prover:
    """For one comparison that has passed its search."""

    def __init__(self, comparison: Comparison, cycles: int, seconds: float) -> None:
        self._comparison, self._cycles, self._seconds = comparison, cycles, seconds
        self._deadline = time.monotonic() + seconds

    def prove(self) -> int | None:
        """Gives the cycles that are proved, None for all. Raises `Mismatch` or `Undecided`."""
        comparison = self._comparison
        # The solver cannot see into C, but it can into the Verilog that the C stands for.
        hardware, *reference = (
            Side(with_imported_models(side.netlist, _calls_c), late=side.late)
            for side in comparison.pair.sides
        )
        pair = replace(comparison.pair, hardware=hardware, reference=next(iter(reference), None))
        what = f"{pair.ports.name}: {pair.name} is undecided"
        if self._in_parts(pair):
            return None
        proved, trace = self.attempt(pair, self._deadline)
        if trace is not None:
            self._confirm(pair, trace)
            if comparison.pair.by_transfers != pair.by_transfers:
                return self.prove()  # the counterexample was only a handshake that differs
            if any(_calls_c(side.netlist) for side in pair.sides):
                raise Undecided(
                    f"{what}: it depends on what a C function returns, which the solver cannot see",
                    hint="write that model in hwgen's own operations, or check without a proof",
                )
        if proved == 0:
            raise Undecided(
                f"{what} after {self._seconds:g} seconds",
                hint="allow more time, prove a narrower design, or check every input instead",
            )
        return proved

    def attempt(
        self, pair: Pair, deadline: float, fault: Fault | None = None
    ) -> tuple[int | None, Trace | None]:
        """The cycles that are proved, and a counterexample if there is one.

        The scoreboard of a proof has short queues and little patience. What only those cause is no
        failure, so the proof then starts again with more of both.
        """
        from hwgen.proof import prove_never

        ignored = self._comparison.ignored - {Finding(Rule.UNFAIR)}
        held = sum(side.capacity for side in pair.sides)
        depths, patience = (2, 1 << held.bit_length()), 4 + _deepest_pipeline(pair)
        for _ in range(_ATTEMPTS if pair.by_transfers else 1):
            settings = {"waits": 1} | replace(self._comparison.manners, patience=patience).settings
            goal = assembly.proving(pair, settings, depths, fault, ignored)
            result = prove_never(goal, self._cycles, deadline - time.monotonic())
            if result.counterexample is None:
                return result.cycles, None
            trace = script_of(pair, result.counterexample)
            if pair.by_transfers and pair.name and not fault:
                self._confirm(pair, trace)
            depths, patience = (4 * depths[0], 2 * depths[1]), 4 * patience
        return result.cycles, trace

    def _confirm(self, pair: Pair, trace: Trace) -> None:
        """Raises if the rows fail the real scoreboard too."""
        self._comparison.try_script(self._comparison.pair.adopt(pair, trace))

    def _in_parts(self, pair: Pair) -> bool:
        """Proves a `streamed` design in parts, which keeps its arithmetic from ABC.

        The cores agree on every row that is a transfer. And each wrapper gives just the transfers
        that it takes, when its core is a pipeline of the same latency that passes its inputs on.
        """
        wrappers = [side.netlist for side in pair.sides]
        cores = [n.attr.netlist for w in wrappers for n in w.instances if not n.attr.balanced]
        if not isinstance(pair.design, Streamed) or len(cores) != 2 or not pair.by_transfers:
            return False
        if any(wrapper.interval > 1 for wrapper in wrappers):
            return False
        types = {port.name: port.type for port in ports_of(pair.design.design)}
        gate = next((p.name for core in cores for p in core.inputs if p.name not in types), None)
        gate = gate or free_name("advance", types)
        hardware, reference = (_with_input(core, gate) for core in cores)
        inner = Pair(prebuilt(reference, types), "", Side(hardware), Side(reference), False, gate)
        parts, static = [inner], [port.name for port in pair.plain(inputs=True)]
        for wrapper, core in zip(wrappers, cores):
            hollow = Side(wrapper.relinked({core: _passing(core, {gate, *static})}))
            parts.append(replace(pair, name="", hardware=hollow, reference=Side(_wires(wrapper))))
        deadline = (time.monotonic() + 3 * self._deadline) / 4
        return all(self.attempt(part, deadline) == (None, None) for part in parts)


def _calls_c(block: Netlist) -> bool:
    return any(node.op is ops.CALL for module in block.modules() for node in module.nodes)


def _deepest_pipeline(pair: Pair) -> int:
    return max(module.latency for side in pair.sides for module in side.netlist.modules())


def _with_input(core: Netlist, name: str) -> Netlist:
    if any(port.name == name for port in core.inputs):
        return core
    return replace(core, inputs=(*core.inputs, Port(name, (Field(1),))))


def _repeated(b: Builder, inputs: Mapping[int, Field], outputs: Sequence[Field]) -> list[int]:
    """A value for each output, made of the bits of some of the module's inputs, over and over."""
    values = [b.apply(ops.INPUT, attr=n, width=f.width, signed=f.signed) for n, f in inputs.items()]
    every = [
        b.bits(value, low, 1) for value, f in zip(values, inputs.values()) for low in range(f.width)
    ]
    bits, results = cycle(every or [b.const(0)]), []
    for field in outputs:
        parts = [next(bits) for _ in range(field.width)][::-1]
        joined = b.apply(ops.CONCAT, *parts, attr=(1,) * len(parts), width=field.width)
        results.append(b.bits(joined, 0, field.width, field.signed))
    return results


def _passing(core: Netlist, unused: set[str]) -> Netlist:
    """A module with the core's ports and latency, which only passes its inputs on."""
    b = Builder()
    numbers = by_port(core.inputs, range(len(core.input_fields)))
    passed = fields_of(numbers, [name for name in numbers if name not in unused])
    inputs = {number: core.input_fields[number] for number in passed}
    results = _repeated(b, inputs, core.output_fields)
    for _ in range(core.latency):
        results = [b.append(Node(ops.STAGE, *b.nodes[r][1:3], (r,), Register())) for r in results]
    nodes = tuple(b.nodes)
    return replace(core, nodes=nodes, results=tuple(results), extern=None, manual_latency=0)


def _wires(wrapper: Netlist) -> Netlist:
    """A module with the wrapper's ports, which passes on the same bits at once."""
    b, (source, sink) = Builder(), wrapper.streams
    numbers = by_port(wrapper.inputs, range(len(wrapper.input_fields)))
    fields = {port.name: port.fields for port in (*wrapper.inputs, *wrapper.outputs)}
    data = dict(zip(numbers[source["data"]], fields[source["data"]]))
    outputs = {sink["data"]: _repeated(b, data, fields[sink["data"]])}
    for role in dict(sink.members).keys() - {"data"}:
        given, taken = (sink, source) if role == "ready" else (source, sink)
        outputs[taken[role]] = [
            b.apply(ops.INPUT, attr=n, width=f.width, signed=f.signed)
            for n, f in zip(numbers[given[role]], fields[given[role]])
        ]
    results = fields_of(outputs, [port.name for port in wrapper.outputs])
    return replace(wrapper, nodes=tuple(b.nodes), results=tuple(results))
