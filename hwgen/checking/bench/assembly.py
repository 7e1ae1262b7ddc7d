"""Putting a test bench together, for each of its uses."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hwgen import passes
from hwgen.checking.bench import points
from hwgen.checking.bench.clocks import slow_cycles
from hwgen.checking.bench.controls import Controls, Knob
from hwgen.checking.bench.driver import Driver
from hwgen.checking.bench.logic import Logic
from hwgen.checking.bench.pair import Pair
from hwgen.checking.bench.placing import Fault, Placed, Row, by_port, fields_of, place
from hwgen.checking.bench.points import Carry, Condition, Point
from hwgen.checking.bench.scoreboard import Finding, Rule, Score, cycle_for_cycle, known
from hwgen.checking.bench.stimuli import Stimuli, counted
from hwgen.checking.bench.transfers import by_transfers
from hwgen.ir import Field, Kind, Netlist, Node, Port, Property, ops
from hwgen.ir.collector import paused_collector
from hwgen.passes import comparisons

_MOST_ECHOES = 32
_MOST_REJECTED = 64
"""After this many rows in a row that break a precondition, a lane is reset."""


@dataclass(frozen=True, eq=False)
class Testbench:
    """Its inputs are a row of stimuli and the controls. Its outputs are known by their names."""

    __test__ = False

    pair: Pair
    netlist: Netlist
    findings: list[Finding]
    controls: np.dtype[Any]
    knobs: Mapping[str, Knob]
    points: list[Point] = field(default_factory=list)
    counters: list[str] = field(default_factory=list)
    excusable: list[Finding] = field(default_factory=list)
    """What may fail after a reset of one domain alone. Each has a point."""

    def output(self, name: str) -> int:
        return [port.name for port in self.netlist.outputs].index(name)

    def excused(self, seen: NDArray[np.bool_]) -> list[Finding]:
        """From the flags of a search, what has failed after a reset of one domain alone."""
        reached = {point for point, hit in zip(self.points, seen[len(self.findings) :]) if hit}
        return [finding for n, finding in enumerate(self.excusable) if _excuse(n) in reached]


def _excuse(number: int) -> Point:
    return Condition("scoreboard", number, 1)


class _Assembly:
    """The parts that every use has. `row` is what the hardware gets, and `given` the input."""

    def __init__(
        self, pair: Pair, extra: Sequence[Field] = (), fixed: Mapping[str, int] | None = None
    ) -> None:
        self.b, self.pair = Logic(), pair
        self.port = Port("row", (*pair.row.fields, *extra), True)
        fields = [
            self.b.apply(ops.INPUT, attr=number, width=f.width, signed=f.signed)
            for number, f in enumerate(self.port.fields)
        ]
        self.given, self.extra = Row.of(pair, fields), fields[len(pair.row.fields) :]
        self.controls = Controls(self.b, len(fields), fixed)
        self.outputs: dict[str, tuple[Port, Sequence[int]]] = {}

    def compare(
        self,
        row: Row,
        hardware: Placed,
        depths: tuple[int, int] | None = None,
        tracking: int | None = None,
    ) -> Score:
        b, pair = self.b, self.pair
        if pair.by_transfers:
            depths = depths or (pair.queue_depth, pair.queue_depth)
            score = by_transfers(b, pair, self.controls, row, hardware, depths, tracking)
        else:
            reference = place(b, pair.reference, row) if pair.reference else None
            counts = row.inputs[pair.qualifier][0] if pair.qualifier else b.high
            score = cycle_for_cycle(b, pair, row, hardware, reference, counts)
        return score

    def show(self, name: str, nodes: Sequence[int], fields: Sequence[Field] | None = None) -> None:
        """Adds an output."""
        nodes = nodes or [self.b.low]
        kinds = (self.b.nodes[node] for node in nodes)
        port = Port(name, tuple(fields or [Field(n.width, n.signed) for n in kinds]), True)
        self.outputs[name] = port, nodes

    def show_row(self, row: Row, advance: int) -> None:
        self.show("row", row.fields, self.pair.row.fields)
        self.show("advance", [advance])

    def show_score(self, score: Score) -> None:
        """All that it takes to explain a failure."""
        ports, names = self.pair.ports, [port.name for port in self.pair.ports.outputs]
        self.show("fails", [watch.fails for watch in score.watches])
        self.show("causes", [w.fails if w.cause is None else w.cause for w in score.watches])
        self.show("compared", [score.compared])
        self.show("expected", fields_of(score.expected, names), ports.output_fields)
        self.show("actual", fields_of(score.actual, names), ports.output_fields)
        self.show("reference row", score.reference_row.fields, self.pair.row.fields)
        for number, watch in enumerate(score.watches):
            if watch.values:
                self.show(f"values {number}", watch.values)

    def finish(self, score: Score, advance: int | None = None, **more: Any) -> Testbench:
        if advance is not None and self.pair.specification.properties(Kind.ASSUME):
            self.b.gate(advance)
        ports = tuple(port for port, _ in self.outputs.values())
        results = tuple(node for _, nodes in self.outputs.values() for node in nodes)
        inputs = self.port, self.controls.port
        netlist = Netlist("check", inputs, ports, tuple(self.b.nodes), results)
        findings = [watch.finding for watch in score.watches]
        controls = self.controls
        netlist = passes.prune(passes.order(netlist))
        return Testbench(self.pair, netlist, findings, controls.dtype, controls.knobs, **more)


@paused_collector()
def searching(
    pair: Pair, *, recording: bool, faults: Callable[[Controls], Fault] | None = None
) -> Testbench:
    """Makes its own stimuli, or takes the given row where the control `scripted` is 1.

    `seen` has a bit for each finding and then each point, which stays set once that has occurred.
    With `faults` it has no points. With `recording`, it shows the rows that the hardware got.
    """
    a = _Assembly(pair)
    b, controls = a.b, a.controls
    driver = Driver(b, pair, controls)
    hardware = place(b, pair.hardware, driver.row, faults(controls) if faults else None)
    score = a.compare(driver.row, hardware)
    sides = {"hardware": hardware} | ({"reference": score.reference} if score.reference else {})
    advance = score.legal
    score.progress |= slow_cycles(b, pair, controls, driver.row)

    cycle = b.counter(32, b.high, gated=False)
    spread = b.apply(ops.MUL, cycle, b.const(0x9E37_79B9), width=32)
    key = b.apply(ops.XOR, controls.get("key", Knob.KEY, 32), spread, width=32)
    stimuli = Stimuli(b, controls, key)
    echoes = [s.nodes[i] for s in sides.values() for i in comparisons.echoes(s.side.flat)]
    echoes *= pair.remembers
    echo = stimuli.among(echoes[:_MOST_ECHOES]) if echoes else None
    wish = driver.draw(stimuli, hardware.outputs, score.pace, echo)
    if pair.remembers or recording:
        scripted = controls.get("scripted")
        wish = Row.of(pair, [b.mux(scripted, x, y) for x, y in zip(a.given.fields, wish.fields)])
    rejected = b.counter(8, b.high, advance, gated=False)
    stalls = pair.remembers and pair.specification.properties(Kind.ASSUME)
    forced = b.less(b.const(_MOST_REJECTED), rejected) if stalls else b.low
    driver.drive(wish, hardware.outputs, score.pace, forced)

    hits, counters = ({}, {}) if faults else _points(b, pair, sides, score)
    flags = [*(watch.fails for watch in score.watches), *hits.values()]
    flags += [b.high if score.rested is None else score.rested]
    a.show("seen", [_sticky(b, flags[n : n + 8], advance) for n in range(0, len(flags), 8)])
    counts = b.all(score.compared, advance)
    a.show("compared", [b.apply(ops.ADD, b.counter(32, counts, gated=False), counts, width=32)])
    a.show("spoilt", [score.pace.spoilt])
    a.show("counters", [b.bits(value, 0, 32) for value in counters.values()] or [cycle])
    if recording:
        # A simulator knows of no excuses, so a lane that has needed one ends in reset.
        reset = b.any(driver.row.reset, score.ended or b.low)
        a.show_row(driver.row._replace(reset=reset), advance)
    excusable = list(score.excused)
    return a.finish(score, advance, points=list(hits), counters=list(counters), excusable=excusable)


def _points(
    b: Logic, pair: Pair, sides: Mapping[str, Placed], score: Score
) -> tuple[dict[Point, int], dict[str, int]]:
    """Whether each point is reached in this cycle, and the value of each counter."""
    # A reference whose consumers are always ready cannot reach all of its own points.
    hits = points.covers(b, list(sides.values())[: 1 if pair.by_transfers else 2])
    hits |= {_excuse(number): hit for number, hit in enumerate(score.excused.values())}
    counters = {name: (value, value) for name, value in score.progress.items()}
    for name, side in sides.items():
        hits |= points.conditions(b, name, side)
        counters |= points.counters(b, name, side)
    for name, (_, changed) in counters.items():
        width = b.nodes[changed].width - b.nodes[changed].signed
        hits |= {Carry(name, bit): b.bits(changed, bit, 1) for bit in range(width)}
    return hits, {name: value for name, (value, _) in counters.items()}


def _sticky(b: Logic, flags: Sequence[int], advance: int) -> int:
    """A byte of flags, each of which stays set from the first cycle in which it is."""
    byte = b.apply(ops.CONCAT, *flags[::-1], attr=(1,) * len(flags), width=8)
    register = b.register(8, gated=False)
    value = b.apply(ops.OR, register, b.mux(advance, byte, b.low), width=8)
    b.load(register, value)
    return value


def _scripted(
    a: _Assembly, fault: Fault | None = None, **options: Any
) -> tuple[Row, Placed, Score]:
    driver = Driver(a.b, a.pair, a.controls)
    hardware = place(a.b, a.pair.hardware, driver.row, fault)
    score = a.compare(driver.row, hardware, **options)
    driver.drive(a.given, hardware.outputs, score.pace, a.b.low)
    return driver.row, hardware, score


@paused_collector()
def replaying(pair: Pair) -> Testbench:
    """Takes any rows, mends what breaks a protocol in them, and shows all that happens."""
    a = _Assembly(pair)
    row, _, score = _scripted(a)
    score.watches = [w._replace(fails=a.b.all(w.fails, score.legal)) for w in score.watches]
    a.show_row(row, score.legal)
    a.show("moves", [score.moves or a.b.low])
    a.show_score(score)
    return a.finish(score, score.legal)


@paused_collector()
def following(pair: Pair, depth: int) -> Testbench:
    """Takes the rows as they are. `depth` is that of its queues, as it cannot hold a row back."""
    a = _Assembly(pair)
    score = a.compare(a.given, place(a.b, pair.hardware, a.given), (depth, depth))
    a.show_score(score)
    a.show("at rest", [score.pace.at_rest])
    return a.finish(score)


@paused_collector()
def handshaking(pair: Pair) -> Netlist:
    """Only the logic that says whether a handshake differs, for rows that are given."""
    a = _Assembly(pair, fixed={})
    _, _, score = _scripted(a)
    a.show("differs", [w.fails for w in score.watches if w.finding.rule is Rule.HANDSHAKE])
    return a.finish(score, score.legal).netlist


@paused_collector()
def observing(pair: Pair, *, stored: bool) -> Testbench:
    """Judges a run that was made elsewhere, cycle for cycle.

    After each row come whether it counts, the outputs that answer it, and for each output whether
    it had an X. With `stored`, the reference's outputs come last.
    """
    outputs, fields = pair.ports.outputs, pair.ports.output_fields
    a = _Assembly(pair, [Field(1), *fields, *(Field(1) for _ in outputs), *fields * stored])
    b, (counts, *rest) = a.b, a.extra
    hardware = Placed(pair.hardware, [], by_port(outputs, rest), [])
    reference = place(b, pair.specification, a.given)
    if stored:
        reference.outputs = by_port(outputs, rest[len(fields) + len(outputs) :])
    score = cycle_for_cycle(b, pair, a.given, hardware, reference, counts)
    unknown = {port.name: node for port, node in zip(outputs, rest[len(fields) :])}
    score.watches += known(b, pair, score, unknown)
    a.show_score(score)
    return a.finish(score)


@paused_collector()
def counting(pair: Pair, cycles: int, lanes: int, *, recording: bool = False) -> Testbench:
    """Tries every input. Its assertion fires on a wrong row, and its assumption on a skipped one.

    With `recording`, it only shows the rows.
    """
    a = _Assembly(pair, fixed={})
    b = a.b
    cycle, lane = b.counter(32, b.high) if cycles > 1 else b.low, b.append(Node(ops.LANE, 64))
    number = b.apply(ops.ADD, b.apply(ops.MUL, cycle, b.const(lanes)), lane, width=64)
    fields, legal = counted(b, number, [type for types in pair.scalars.values() for type in types])
    stimuli = Stimuli(b, a.controls, b.bits(number, 0, 32))
    unknowns = [stimuli.noise(field.width) for field, _ in pair.unknowns.values()]
    row = Row.of(pair, [*fields, b.low, *unknowns])
    hardware, reference = (place(b, side, row) for side in (pair.hardware, pair.specification))
    score = cycle_for_cycle(b, pair, row, hardware, reference if pair.reference else None, legal)
    if recording:
        a.show_row(row, b.high)
        return a.finish(score)
    fails, latency = _aligned(b, pair, score)
    for kind, holds, late in (
        (Kind.ASSERT, b.no(fails), latency),
        (Kind.ASSUME, score.compared, pair.ports.latency),
    ):
        b.append(Node(ops.PROPERTY, 0, False, (holds, b.low), Property(kind, "", late)))
    return a.finish(score)


def _aligned(b: Logic, pair: Pair, score: Score) -> tuple[int, int]:
    """Whether a row fails in any way, and how many cycles after the row that is known."""
    latency = max([pair.ports.latency, *(watch.finding.latency for watch in score.watches)])
    return b.any(*(b.delayed(w.fails, latency - w.finding.latency) for w in score.watches)), latency


@paused_collector()
def reaching(pair: Pair, goals: Sequence[Point]) -> Netlist:
    """For a solver: a result for each goal, from rows that keep to the preconditions."""
    # Without the scoreboard to hold the stimuli back, no fewer points can be reached.
    free = Pair(pair.design, pair.name, pair.hardware, pair.reference)
    a = _Assembly(free, fixed={})
    _, hardware, score = _scripted(a)
    sides = {"hardware": hardware} | ({"reference": score.reference} if score.reference else {})
    legal = a.b.high if pair.by_transfers else score.legal
    hits, _ = _points(a.b, pair, sides, score)
    a.show("goals", [a.b.all(hits[goal], legal) for goal in goals])
    return passes.optimise(a.finish(score, legal).netlist)


@paused_collector()
def proving(
    pair: Pair,
    settings: Mapping[str, int],
    depths: tuple[int, int],
    fault: Fault | None,
    ignored: Collection[Finding],
) -> Netlist:
    """For a prover: one result, which is whether the row of `latency` cycles ago fails."""
    a = _Assembly(pair, [Field(1)], settings)
    b = a.b
    _, _, score = _scripted(a, fault, depths=depths, tracking=a.extra[0])
    if pair.by_transfers:
        score.watches = [watch for watch in score.watches if watch.finding not in ignored]
    fails, latency = _aligned(b, pair, score)
    # With no state in the reference, a row that breaks a precondition just does not count.
    stateful = pair.specification.netlist.clocked
    a.show("fails", [b.all(fails, score.legal if stateful else b.high)])
    bench = a.finish(score, score.legal if stateful else None)
    return passes.optimise(replace(bench.netlist, latency=0 if pair.ports.streams else latency))
