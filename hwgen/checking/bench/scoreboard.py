"""The scoreboard: what counts as a failure, and the comparison of two sides cycle for cycle.

`transfers.py` has the part that compares streams whose timing differs.
"""

from __future__ import annotations

import enum
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple

from hwgen.checking.bench.buses import channels, violations
from hwgen.checking.bench.clocks import any_reset, edge_of, handshakes, reset_of, since_lone_reset
from hwgen.checking.bench.driver import Pace
from hwgen.checking.bench.logic import Logic
from hwgen.checking.bench.pair import Pair
from hwgen.checking.bench.payloads import carried
from hwgen.checking.bench.placing import Firing, Placed, Row, Values, fields_of, place
from hwgen.ir import Interface, Kind, Node


class Rule(enum.Enum):
    """The ways to fail. Of several in one cycle, the first here is reported."""

    PROPERTY = enum.auto()
    """An assertion, or a requirement that is not a precondition, does not hold."""
    KNOWN = enum.auto()
    """A simulator shows an X."""
    HANDSHAKE = enum.auto()
    """Cycle for cycle, a valid or an input's transfer differs."""
    VALUE = enum.auto()
    """A plain output differs."""
    TRANSFER = enum.auto()
    PROTOCOL = enum.auto()
    """An output stream drops valid, or changes its payload, in a stall. Or a bus breaks a rule."""
    LOST = enum.auto()
    EXTRA = enum.auto()
    INVENTED = enum.auto()
    """After a reset of one domain alone, more transfers have come out than were offered."""
    PULSE = enum.auto()
    """Between two rests, the reference raised a one-bit output and the hardware never did."""
    STRAY_PULSE = enum.auto()
    """The hardware raised it, and the reference never did."""
    PULSE_COUNT = enum.auto()
    """They raised it for different numbers of cycles."""
    STUCK = enum.auto()
    """The hardware takes nothing more, though the reference would. Only a proof asks."""
    UNFAIR = enum.auto()
    """Stimuli from outside, or too short a queue, leave the two sides nothing to agree on."""


OF_PULSES = Rule.PULSE, Rule.STRAY_PULSE, Rule.PULSE_COUNT


class Finding(NamedTuple):
    """One way in which one port, stream or property can fail."""

    rule: Rule
    subject: str = ""
    property: Node | None = None
    latency: int = 0
    """How many cycles after the row that is to blame it shows."""
    bus_rule: str = ""
    """For a rule between the channels of a bus, what breaks it."""


class Watch(NamedTuple):
    finding: Finding
    fails: int
    values: Sequence[int] = ()
    """Those of a property's message, or the number of a transfer."""
    cause: int | None = None
    """Where a failure is reported late, whether it happens in this cycle."""


@dataclass
class Score:
    """The nodes that a scoreboard gives."""

    watches: list[Watch]
    compared: int
    """Whether the row that the outputs answer in this cycle counts."""
    legal: int
    """Whether this cycle's row meets the preconditions."""
    reference: Placed | None
    reference_row: Row
    expected: Values
    actual: Values
    pace: Pace
    progress: dict[str, int] = field(default_factory=dict)
    """Counts that a search should try to raise, such as the transfers in flight."""
    rested: int | None = None
    """Where plain outputs are compared only at rest, whether they are in this cycle."""
    moves: int | None = None
    """Where a wait decides that both sides are at rest, whether an output shows otherwise."""
    excused: dict[Finding, int] = field(default_factory=dict)
    """What fails in this cycle, but after a reset that the design does not claim to bear."""
    ended: int | None = None
    """Whether that has happened by this cycle. Nothing in the lane counts from then on."""


def properties(hardware: Placed, reference: Placed | None) -> tuple[list[Firing], list[Firing]]:
    """The preconditions, and what the hardware must then keep to."""
    assumptions = (reference or hardware).properties(Kind.ASSUME)
    obligations = hardware.properties(Kind.ASSERT, *[Kind.ASSUME] * bool(reference))
    if hardware.side.late:  # its state runs apart from the reference's, so each has its own to meet
        known = {(a.node.where, a.node.attr.kind, a.node.attr.message) for a in assumptions}
        own = [o for o in obligations if (o.node.where, *o.node.attr[:2]) in known]
        return assumptions + own, [o for o in obligations if o not in own]
    return assumptions, obligations


def cycle_for_cycle(
    b: Logic, pair: Pair, row: Row, hardware: Placed, reference: Placed | None, legal: int
) -> Score:
    """A row does not count where `legal` is 0."""
    assumptions, obligations = properties(hardware, reference)
    latency, lost = pair.ports.latency, pair.hardware.rows_lost_at_reset
    running = b.no(row.reset) if pair.ports.streams else b.high
    if not all(side.answers_in_reset for side in pair.sides):
        running = b.no(any_reset(b, pair, row))
    counts = [b.all(legal, running, *(a.holds for a in assumptions))]
    resets = [row.reset]

    @cache
    def counted(age: int) -> int:
        """Whether the row of that many cycles ago counts."""
        while len(counts) <= age:
            counts.append(b.delayed(counts[-1]))
            resets.append(b.delayed(resets[-1]))
        return b.all(counts[age], b.no(b.any(*resets[max(age - lost, 0) : age])))

    watches = [
        Watch(Finding(Rule.PROPERTY, "", node, node.attr.latency), fires, values)
        for node, _, fires, values in obligations
    ]
    actual = expected = hardware.outputs
    if reference and not pair.hardware.late:
        expected = {
            name: [b.delayed(field, latency) for field in fields]
            for name, fields in reference.outputs.items()
        }
        watches += _differences(b, pair, row, expected, actual)
    elif reference and pair.bracketed:
        expected = reference.outputs
        watches += _mixtures(b, pair, row, expected, actual)
    watches += protocol(b, pair, row, hardware)

    def judged(finding: Finding) -> int:
        if finding.property and finding.property.attr.in_reset and not finding.latency:
            return b.all(legal, *(a.holds for a in assumptions))
        return counted(finding.latency)

    watches = [w._replace(fails=b.all(w.fails, judged(w.finding))) for w in watches]
    meets = b.no(b.any(*(assumption.fires for assumption in assumptions)))
    if pair.domains:  # an input is held until its clock's edge, so it must be legal from the start
        meets = b.any(row.reset, b.all(*(assumption.holds for assumption in assumptions)))
    unhindered = Pace({}, b.high, b.high, b.low)
    score = Score(watches, counted(latency), meets, reference, row, expected, actual, unhindered)
    return with_excuses(b, pair, row, score)


def with_excuses(b: Logic, pair: Pair, row: Row, score: Score) -> Score:
    """Many a right design relies on its domains being reset together, as a Gray counter does.

    So an assertion or a protocol that a reset of one alone breaks is only noted, unless that domain
    is declared `resets_alone`. Rows that a user gave get no such excuse.
    """
    domains = [d for group in pair.lone_resets for d in group if not d.resets_alone]
    own = [w for w in score.watches if w.finding.rule in (Rule.PROPERTY, Rule.PROTOCOL)]
    if not (domains and own and row.driven):
        return score
    shaken, over = since_lone_reset(b, pair, row, domains), b.register()
    excused: dict[Finding, int] = {}
    for finding, fails, *_ in own:
        excused[finding] = b.any(excused.get(finding, b.low), b.all(fails, shaken, b.no(over)))
    ended = b.any(over, *excused.values())
    b.load(over, ended)
    return replace(
        score,
        watches=[w._replace(fails=b.all(w.fails, b.no(ended))) for w in score.watches],
        compared=b.all(score.compared, b.no(ended)),
        pace=score.pace._replace(spoilt=b.any(score.pace.spoilt, over)),
        excused=excused,
        ended=ended,
    )


def _differences(b: Logic, pair: Pair, row: Row, expected: Values, actual: Values) -> list[Watch]:
    def differ(*names: str) -> int:
        return b.differ(fields_of(expected, names), fields_of(actual, names))

    latency = pair.ports.latency
    watches = [
        Watch(Finding(Rule.VALUE, port.name, None, latency), differ(port.name))
        for port in pair.plain(inputs=False)
    ]
    for stream in pair.streams(inputs=True):
        edge = edge_of(b, pair, row, stream["ready"])
        fails = b.all(*row.inputs[stream["valid"]], edge, differ(stream["ready"]))
        watches.append(Watch(Finding(Rule.HANDSHAKE, stream.name), fails))
    for stream in pair.streams(inputs=False):
        both = b.all(*expected[stream["valid"]], *actual[stream["valid"]])
        watches.append(Watch(Finding(Rule.HANDSHAKE, stream.name), differ(stream["valid"])))
        payloads = (carried(b, pair, stream, side) for side in (expected, actual))
        watches.append(Watch(Finding(Rule.VALUE, stream.name), b.all(both, b.differ(*payloads))))
    return watches


def _mixtures(b: Logic, pair: Pair, row: Row, on_time: Values, actual: Values) -> Iterator[Watch]:
    """A value that crosses may come an edge late, but not as a mixture of the old and the new."""
    side, given = pair.late_reference, len(pair.specification.flat.inputs)
    every_bit = {port.name: [b.const((1 << port.width) - 1)] for port in side.flat.inputs[given:]}
    all_late = place(b, side, row._replace(inputs=row.inputs | every_bit)).outputs
    together = b.no(since_lone_reset(b, pair, row, pair.domains))
    for name in sorted(pair.bracketed):
        neither = (b.differ(outputs[name], actual[name]) for outputs in (on_time, all_late))
        yield Watch(Finding(Rule.VALUE, name), b.all(together, *neither))


def breaks_protocol(b: Logic, stream: Interface, ports: Values, reset: int) -> int:
    """Whether a producer takes back, or changes, what it offered in the last cycle."""
    (valid,), payload = ports[stream["valid"]], fields_of(ports, stream.payload)
    stalled = b.delayed(b.all(valid, b.no(*ports[stream["ready"]]), b.no(reset)))
    changed = b.any(b.no(valid), b.differ(payload, [b.delayed(field) for field in payload]))
    return b.all(stalled, changed, b.no(reset))


def plain_inputs_change(b: Logic, pair: Pair, row: Row) -> int:
    fields = fields_of(row.inputs, [port.name for port in pair.plain(inputs=True)])
    return b.all(b.differ(fields, [b.delayed(field) for field in fields]), b.delayed(b.high))


def producers_misbehave(b: Logic, pair: Pair, row: Row, outputs: Values) -> int:
    if row.driven:
        return b.low
    ports, streams = handshakes(b, pair, row, outputs), pair.streams(inputs=True)
    return b.any(*(breaks_protocol(b, s, ports, reset_of(b, pair, row, s)) for s in streams))


def protocol(b: Logic, pair: Pair, row: Row, hardware: Placed) -> Iterator[Watch]:
    """Cycle for cycle, a plain input may change what a stream offers in a stall, but not a bus."""
    if not pair.ports.streams:
        return
    ports, of_buses = handshakes(b, pair, row, hardware.outputs), channels(pair)
    misbehave = producers_misbehave(b, pair, row, hardware.outputs)
    changed = b.low if pair.by_transfers else plain_inputs_change(b, pair, row)
    wronged, upset = (
        b.any(e, b.latch(e, row.reset)) for e in (misbehave, b.any(misbehave, changed))
    )
    for stream in pair.streams(inputs=False):
        broken = breaks_protocol(b, stream, ports, reset_of(b, pair, row, stream))
        excused = wronged if stream in of_buses else upset
        yield Watch(Finding(Rule.PROTOCOL, stream.name), b.all(broken, b.no(excused)))
    for stream, rule, fails in violations(b, pair, row, hardware):
        yield Watch(Finding(Rule.PROTOCOL, stream.name, bus_rule=rule), b.all(fails, b.no(wronged)))


def known(b: Logic, pair: Pair, score: Score, unknown: dict[str, int]) -> Iterator[Watch]:
    """From whether each output has an X. A payload may have one while its stream is idle."""
    offered = {
        name: score.actual[stream["valid"]]
        for stream in pair.streams(inputs=False)
        for name in stream.payload
    }
    for port in pair.ports.outputs:
        if port.checked:
            fails = b.all(unknown[port.name], score.compared, *offered.get(port.name, ()))
            yield Watch(Finding(Rule.KNOWN, port.name, None, pair.ports.latency), fails)
