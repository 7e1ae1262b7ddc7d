"""Turning random or scripted values into stimuli that keep to the protocols of the ports."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from hwgen.checking.bench.accesses import in_turns, kept_apart, served
from hwgen.checking.bench.buses import legal_traffic, likely_traffic
from hwgen.checking.bench.clocks import edge_of, handshakes, legal_clocks, random_clocks, reset_of
from hwgen.checking.bench.controls import Changes, Controls, Knob
from hwgen.checking.bench.logic import Logic
from hwgen.checking.bench.pair import Pair
from hwgen.checking.bench.placing import Row, Values, by_port, fields_of
from hwgen.checking.bench.preconditions import repair
from hwgen.checking.bench.stimuli import Stimuli
from hwgen.ir import Port, ops
from hwgen.passes import comparisons

_MOST_HOLD_KNOBS = 16


class Pace(NamedTuple):
    """What the scoreboard tells the driver. All of it comes from registers."""

    room: dict[str, int]
    """For some streams, whether the scoreboard can take another transfer."""
    at_rest: int
    """Whether nothing moved on either side in the last cycle, nor was going to."""
    drained: int
    """Whether, besides, no transfer was waiting."""
    spoilt: int
    """Whether nothing can be compared until the next reset."""


class Driver:
    """`row` is what the design gets. Call `drive` once the design and the scoreboard exist."""

    def __init__(self, b: Logic, pair: Pair, controls: Controls) -> None:
        self._b, self._pair, self._controls = b, pair, controls
        wires = [b.wire(field.width, field.signed) for field in pair.row.fields]
        self.row = Row.of(pair, wires)._replace(driven=True)
        self._before = {
            name: [b.delayed(field) for field in fields] for name, fields in self.row.inputs.items()
        }
        self._first = b.no(b.delayed(b.high))

    def draw(self, stimuli: Stimuli, outputs: Values, pace: Pace, echo: int | None) -> Row:
        """Random wishes for `drive`."""
        b, pair = self._b, self._pair
        constants = [c for side in pair.sides for c in comparisons.constants(side.flat)]
        types = [type for types in pair.scalars.values() for type in types]
        fields = [stimuli.value(type, constants, echo) for type in types]
        clocks = random_clocks(stimuli, pair, self._controls)
        fields += fields_of(clocks, [port.name for port in pair.ports.inputs[len(pair.scalars) :]])
        # Some lanes go without, as a precondition may also allow what the constraints do not.
        repairs = b.no(self._controls.get("unrepaired", Knob.FLAG))
        inputs = by_port(pair.ports.inputs, repair(stimuli, pair.specification, fields, repairs))
        unknowns = {key: stimuli.noise(field.width) for key, (field, _) in pair.unknowns.items()}
        if not pair.remembers:
            reset = stimuli.chance("reset", Knob.RESET) if pair.clocked else b.low
            return Row(inputs, reset, unknowns)
        resting = self._resting(stimuli, pace) if pair.by_transfers else b.low
        plain = pair.plain(inputs=True)
        payloads = [name for stream in pair.streams(inputs=True) for name in stream.payload]
        for number, name in enumerate([*(port.name for port in plain), *payloads]):
            hold = stimuli.chance(f"hold {number % _MOST_HOLD_KNOBS}", Knob.HOLD)
            if pair.by_transfers:  # each change of a plain input costs a rest
                hold = b.any(hold, resting if name in payloads else stimuli.noise(1))
            inputs[name] = self._held(name, b.all(hold, b.no(self._first)), inputs[name])
        ports = handshakes(b, pair, self.row, outputs)
        waits = self._controls.get("waits", Knob.FLAG) if pair.ports.streams else b.low
        for stream in pair.ports.streams:
            if stream.is_input:
                inputs[stream["valid"]] = [b.all(*inputs[stream["valid"]], b.no(resting))]
            else:  # a consumer may wait for valid, and in some lanes it does
                stalled = b.all(*outputs[stream["valid"]], b.no(*ports[stream["ready"]]))
                wished = b.all(*inputs[stream["ready"]], b.no(self._controls.get("stalled")))
                willing = b.any(wished, resting)
                inputs[stream["ready"]] = [b.all(willing, b.any(b.no(waits), b.delayed(stalled)))]
        inputs |= likely_traffic(stimuli, pair, inputs, resting)
        if pair.by_transfers and served(pair):
            rested = self._rested(pace)
            inputs |= in_turns(b, pair, self._controls, self.row, outputs, inputs, rested)
        return Row(inputs, stimuli.chance("reset", Knob.RESET), unknowns)

    def _resting(self, stimuli: Stimuli, pace: Pace) -> int:
        """Whether to offer nothing new and take all that comes, until nothing moves."""
        b = self._b
        resting = b.register()
        wanted = b.no(b.has_value(self._controls.get("rest", Knob.REST, 16), 0))
        going_on = b.all(resting, wanted, b.no(pace.at_rest))
        b.load(resting, b.any(going_on, stimuli.chance("rest", Knob.REST)))
        return resting

    def _held(self, name: str, hold: int, fields: list[int]) -> list[int]:
        return [self._b.mux(hold, old, new) for old, new in zip(self._before[name], fields)]

    def drive(self, wish: Row, outputs: Values, pace: Pace, forced_reset: int) -> None:
        """Gives the design the wishes, as far as the protocols and the scoreboard allow."""
        b, pair = self._b, self._pair
        inputs = wish.inputs | {
            name: [_member(b, f, type._members()) for f, type in zip(wish.inputs[name], types)]
            for name, types in pair.scalars.items()
        }
        reset, settling = wish.reset if pair.clocked else b.low, b.low
        if pair.by_transfers:
            gentle = self._controls.get("gentle resets")
            reset = b.all(reset, b.any(b.no(gentle), pace.drained))
        reset = b.any(reset, forced_reset, pace.spoilt)
        inputs |= legal_clocks(b, pair, inputs, reset)
        for port in pair.plain(inputs=True) if pair.domains else ():
            moves = b.any(self._first, b.delayed(edge_of(b, pair, self.row, port.name)))
            inputs[port.name] = self._held(port.name, b.no(moves), inputs[port.name])
        ports = handshakes(b, pair, self.row, outputs)
        if pair.by_transfers and (plain := pair.plain(inputs=True)):
            settling = self._change_at_rest(inputs, plain, pace, reset, gentle)
        inputs |= legal_traffic(b, pair, self.row, outputs, inputs)
        if pair.by_transfers and served(pair):
            rested = self._rested(pace)
            inputs |= kept_apart(b, pair, self._controls, self.row, outputs, inputs, rested)
        for stream in pair.ports.streams:
            room = pace.room.get(stream.name, b.high)
            if not stream.is_input:
                inputs[stream["ready"]] = [b.all(*inputs[stream["ready"]], room)]
                continue
            refused = b.all(*self.row.inputs[stream["valid"]], b.no(*ports[stream["ready"]]))
            waiting = b.delayed(refused)
            offer = b.all(*inputs[stream["valid"]], room, b.no(settling))
            in_reset = reset_of(b, pair, Row(inputs, reset, {}), stream)
            inputs[stream["valid"]] = [b.all(b.any(waiting, offer), b.no(in_reset))]
            inputs |= {name: self._held(name, waiting, inputs[name]) for name in stream.payload}
        unknowns = {
            key: b.mux(self._first, wish.unknowns[key], b.delayed(self.row.unknowns[key]))
            if lasting
            else wish.unknowns[key]
            for key, (_, lasting) in pair.unknowns.items()
        }
        for wire, value in zip(self.row.fields, Row(inputs, reset, unknowns).fields):
            b.connect(wire, value)

    def _rested(self, pace: Pace) -> int:
        drained = self._b.has_value(self._controls.get("changes", width=2), Changes.DRAINED)
        return self._b.mux(drained, pace.drained, pace.at_rest)

    def _change_at_rest(
        self, inputs: Values, plain: list[Port], pace: Pace, reset: int, gentle: int
    ) -> int:
        """Holds the plain inputs but at rest. Gives whether the design is still taking a change in.

        If the reference passes a setting through registers, no transfer is offered until it has.
        """
        b, names = self._b, [port.name for port in plain]
        any_time = b.has_value(self._controls.get("changes", width=2), Changes.ANY_TIME)
        hold = b.no(b.any(self._first, reset, self._rested(pace), any_time))
        inputs |= {name: self._held(name, hold, inputs[name]) for name in names}
        if self._pair.hardware.late:
            inputs |= self._one_domain(inputs, names, b.no(hold), b.any(reset, self._first))
        changed = b.differ(fields_of(inputs, names), fields_of(self._before, names))
        fresh, settles = b.any(reset, self._first), self._controls.get("settles")
        start = b.any(b.all(b.any(changed, fresh), settles), b.all(fresh, gentle))
        waited = b.register(32)
        # A design whose outputs never stop comes to no rest, so the wait has a limit.
        goes_on = b.all(
            b.no(pace.at_rest), b.less(waited, self._controls.get("patience", width=32))
        )
        settling = b.any(start, b.all(b.no(b.has_value(waited, 0)), goes_on))
        count = b.mux(start, b.high, b.apply(ops.ADD, waited, b.high, width=32))
        b.load(waited, b.mux(settling, count, b.low))
        return b.all(settling, b.no(any_time))

    def _one_domain(self, inputs: Values, names: list[str], changing: int, fresh: int) -> Values:
        """By a control, the domains take turns to change their inputs, from zero at a reset."""
        b, pair = self._b, self._pair
        domains = sorted({pair.ports.port_domains[name] for name in names})
        turn = b.register(len(domains).bit_length())
        wraps = b.all(changing, b.has_value(turn, len(domains) - 1))
        b.load(turn, b.apply(ops.ADD, turn, b.high), changing, wraps)
        values: Values = {}
        for name in names:
            own = b.has_value(turn, domains.index(pair.ports.port_domains[name]))
            waits = b.all(self._controls.get("one domain"), b.no(own))
            zeros = (_member(b, b.low, type._members()) for type in pair.scalars[name])
            kept = (b.mux(fresh, zero, old) for zero, old in zip(zeros, self._before[name]))
            values[name] = [b.mux(waits, old, new) for old, new in zip(kept, inputs[name])]
        return values


def _member(b: Logic, field: int, members: Sequence[int] | None) -> int:
    """The field, or the first member of its enum if it is none of them."""
    if not members:
        return field
    legal = b.any(*(b.has_value(field, member) for member in members))
    return b.mux(legal, field, b.const(members[0]))
