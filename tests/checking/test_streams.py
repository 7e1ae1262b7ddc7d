"""The rules for designs with streams, and that right designs of any timing keep to them."""

from dataclasses import replace

import numpy as np
import pytest

from hwgen import (
    Bit,
    DesignError,
    Input,
    LaunchError,
    Mismatch,
    Model,
    Output,
    Reg,
    Stream,
    UInt,
    Wire,
    array,
    check,
    delay,
    implementation,
    instance,
    module,
    mux,
    reference,
    use,
    when,
)
from hwgen.checking.bench.scoreboard import Finding, Rule
from hwgen.checking.checker import Checker
from hwgen.checking.comparing import explain
from hwgen.checking.lanes import Manners
from hwgen.checking.shrinking import Replayer
from hwgen.checking.variants import variants
from tests.checking.parts import QUICK, U8, counter, mapped, moves, queued, sticky, without_solver


@module
class Scaler:
    """It has a setting, a total that does not depend on timing, and a pulse for each packet."""

    gain = Input(U8)
    s = Input(Stream(U8, last=True))
    m = Output(Stream(U8, last=True))
    total = Output(UInt(12))
    done = Output(Bit)

    def finish(self, stream, total=None, done=None):
        self.m.drive(stream)
        self.total.drive(counter(12, moves(self.m)) if total is None else total)
        self.done.drive(delay(moves(self.m) & self.m.last) if done is None else done)

    def scaled(self, stream, gain=None):
        return mapped(stream, lambda x: U8.wrap(x * (self.gain if gain is None else gain)))

    @reference
    def definition(self):
        self.finish(self.scaled(self.s))

    @implementation
    def later(self):
        self.finish(queued(self.scaled(self.s)))

    @implementation
    def late_gain(self):
        gain = mux(counter(4, moves(self.s)) == 15, delay(self.gain), self.gain)
        self.finish(queued(self.scaled(self.s, gain)))

    @implementation
    def whole_packets(self):
        """Holds a packet back until it is whole, or fills the queue."""
        inner, out = queued(self.scaled(self.s), 8), Wire(self.s.type)
        whole = counter(4, moves(self.s) & self.s.last) != counter(4, moves(out) & out.last)
        go = whole | ~self.s.ready | delay(out.valid & ~out.ready)
        out.data.drive(inner.data)
        out.last.drive(inner.last)
        out.valid.drive(inner.valid & go)
        inner.ready.drive(out.ready & go)
        self.finish(out)

    @implementation
    def stale_gain(self):
        self.finish(queued(self.scaled(self.s, delay(self.gain, enable=~delay(Bit.const(1))))))

    @implementation
    def wrong_total(self):
        self.finish(queued(self.scaled(self.s)), total=counter(7, moves(self.m)))

    @implementation
    def never_done(self):
        self.finish(queued(self.scaled(self.s)), done=0)

    @implementation
    def done_for_each_word(self):
        self.finish(queued(self.scaled(self.s)), done=moves(self.m))

    @implementation
    def done_twice(self):
        end = moves(self.m) & self.m.last
        self.finish(queued(self.scaled(self.s)), done=end | delay(end))

    @implementation
    def done_too_late(self):
        self.finish(self.scaled(self.s), done=delay(moves(self.m) & self.m.last, 2))

    @implementation
    def stops_in_mid_packet(self):
        inner, out = queued(self.scaled(self.s)), Wire(self.s.type)
        alive = ~sticky(moves(out) & ~out.last & (out.data == 200))
        out.data.drive(inner.data)
        out.last.drive(inner.last)
        out.valid.drive(inner.valid & alive)
        inner.ready.drive(out.ready & alive)
        self.finish(out)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["later", "whole_packets"])
def test_another_timing_passes(name):
    result = check(use(Scaler(), name), **QUICK)
    assert (result.implementations, result.unchecked) == ((name,), ())
    assert result.at_rest == ("total",) and "compared only at rest: total" in str(result)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "says"),
    [
        ("stale_gain", r"differs from the reference in transfer \d+ of m"),
        ("late_gain", r"(?s)in transfer \d+ of m.*gain was \d+ up to cycle \d+"),
        ("done_for_each_word", "raises done between two rests, and|number of pulses on done"),
        ("done_twice", "(?s)another number of pulses on done.*expected: done=1.*actual: +done=2"),
        ("wrong_total", "differs from the reference in total at rest"),
        ("never_done", "never raises done"),
        ("done_too_late", "differs from the reference in done\n"),
        ("stops_in_mid_packet", "hangs, or loses a transfer"),
    ],
)
def test_every_output_is_compared(name, says):
    with pytest.raises(Mismatch, match=says):
        check(use(Scaler(), name), **QUICK)


@pytest.mark.slow
def test_a_trace_ends_with_the_wrong_transfer():
    design = use(Scaler(), "stale_gain")
    with pytest.raises(Mismatch) as caught:
        check(design, **QUICK)
    found, out = caught.value, Model(design)(**caught.value.trace)
    assert (out.m_tvalid[-1], found.trace["m_tready"][-1]) == (1, 1)
    assert out.m_tdata[-1] == found.actual["m_tdata"] != found.expected["m_tdata"]
    assert len(out.m_tdata) < 16


@module
class Flags:
    """The reference registers its setting, and has flags that tell of timing."""

    gain, s, m = Input(U8), Input(Stream(U8)), Output(Stream(U8))
    full, busy, large, error = (Output(Bit) for _ in range(4))

    @reference
    def definition(self):
        self.m.drive(mapped(self.s, lambda x: x ^ delay(self.gain)))
        self.full.drive(~self.s.ready)
        self.large.drive(self.gain > 99)
        self.busy.drive(0)
        self.error.drive(0)

    @implementation
    def buffered(self, error=0):
        self.m.drive(queued(mapped(self.s, lambda x: x ^ delay(self.gain, 3))))
        self.full.drive(~self.s.ready)
        self.large.drive(delay(self.gain > 99, 2))
        self.busy.drive(self.m.valid)
        self.error.drive(moves(self.m) & (self.m.data == error) if error else 0)

    @implementation
    def false_alarm(self):
        self.buffered(error=7)


@pytest.mark.slow
def test_what_depends_on_timing_in_the_reference_is_named_and_not_failed():
    result = check(use(Flags(), "buffered"), **QUICK)
    assert "a transfer straight after a plain input changes" in result.limits
    assert {"full", "busy"} <= set(result.at_rest) and "error" not in result.at_rest
    with pytest.raises(Mismatch, match="error between two rests"):
        check(use(Flags(), "false_alarm"), **QUICK)


@pytest.mark.slow
def test_a_failure_is_explained_though_its_lane_changed_its_habits():
    """The gain changes at a rest that is one only while the consumer waits for valid."""
    checker = Checker(Scaler(), 1, 0, "python")
    pair = replace(
        checker.pair("stale_gain", dict(variants(Scaler()))["stale_gain"]), by_transfers=True
    )
    trace = np.zeros((24, pair.row.size), np.uint8)
    trace[8:, pair.columns["gain"]] = trace[8:, pair.columns["s_tdata"]] = 1
    trace[8, pair.columns["s_tvalid"]] = trace[10:, pair.columns["m_tready"]] = 1
    replayer, finding = Replayer(pair, "python", Manners().settings), Finding(Rule.TRANSFER, "m")
    with pytest.raises(LaunchError):
        explain(replayer, trace, finding, 0, values=False)
    habits = {"waits": (np.arange(24) < 9).astype(np.uint8)}
    assert explain(replayer, trace, finding, 0, habits=habits).expected["m_tdata"] == 1


@module
class Runs:
    """Gives the length of each run of equal bits."""

    s, m = Input(Stream(Bit)), Output(Stream(U8))

    def lengths(self, depth, loses=False):
        length, out = Reg(U8), Wire(self.m.type)
        ends = length.all() | (self.s.data != delay(self.s.data, enable=moves(self.s)))
        with when(moves(self.s)):
            length.drive(mux(ends, 0, U8.wrap(length + 1)))
        waiting = counter(4, moves(out) - moves(self.m))
        out.data.drive(length)
        out.valid.drive(self.s.valid & ends & ~(length.all() & (waiting == 5) & loses))
        self.s.ready.drive(out.ready)
        self.m.drive(queued(out, depth))

    @reference
    def definition(self):
        self.lengths(2)

    @implementation
    def deeper(self):
        self.lengths(8, loses=True)


@pytest.mark.slow
def test_a_count_at_its_end_meets_back_pressure():
    with pytest.raises(Mismatch) as caught:
        check(Runs())
    assert caught.value.expected == {"m_tdata": 255}


def timed(checked):
    @module
    class Timed:
        s, m = Input(Stream(U8)), Output(Stream(U8))
        stalls = Output(U8, checked=checked)

        @reference
        def definition(self):
            self.m.drive(self.s)
            self.stalls.drive(counter(8, self.s.valid & ~self.s.ready))

        @implementation
        def buffered(self):
            self.m.drive(queued(self.s))
            self.stalls.drive(counter(8, self.s.valid & ~self.s.ready))

    return Timed()


@pytest.mark.slow
def test_an_output_that_depends_on_timing_has_to_be_declared():
    with pytest.raises(
        DesignError, match=r"(?s)stalls cannot be compared.*Output\(.*checked=False"
    ):
        check(timed(True), **QUICK)
    result = check(timed(False), **QUICK)
    assert result.unchecked == ("stalls",)
    assert "declared unchecked: stalls" in str(result)


@module
class Join:
    a, b = Input(Stream(U8)), Input(Stream(U8))
    m = Output(Stream(UInt(9)))

    def join(self, a, b, shown=1):
        both = a.valid & b.valid
        self.m.valid.drive(both & shown)
        self.m.data.drive(a.data + b.data)
        for stream in (a, b):
            stream.ready.drive(both & self.m.ready & shown)

    @reference
    def definition(self):
        self.join(self.a, self.b)

    @implementation
    def buffered(self):
        self.join(queued(self.a, 5), queued(self.b, 2))

    @implementation
    def keeps_the_last(self):
        """It shows a sum only once the next operand has come."""
        a = queued(self.a, 5)
        self.join(a, queued(self.b, 2), counter(3, moves(self.a) - moves(a)) > 1)


@pytest.mark.slow
def test_no_transfer_of_a_join_is_excused():
    assert check(use(Join(), "buffered"), **QUICK).limits == ()
    with pytest.raises(Mismatch, match="m stops after 0"):
        check(use(Join(), "keeps_the_last"), **QUICK)


@pytest.mark.slow
def test_a_slow_design_is_not_taken_to_hang():
    @module
    class Slow:
        s, m = Input(Stream(U8)), Output(Stream(U8))

        @reference
        def definition(self):
            self.m.drive(self.s)

        @implementation
        def once_in_a_while(self):
            turn = (counter(11) == 0) | delay(self.m.valid & ~self.m.ready)
            self.m.data.drive(self.s.data)
            self.m.valid.drive(self.s.valid & turn)
            self.s.ready.drive(self.m.ready & turn)

    assert check(Slow(), **QUICK).implementations == ("once_in_a_while",)


@module
class Through:
    drops: int | None = None
    s, m = Input(Stream(UInt(32))), Output(Stream(UInt(32)))

    @reference
    def definition(self):
        self.m.drive(self.s)

    @implementation
    def buffered(self):
        keep = 1 if self.drops is None else self.s.data != self.drops
        self.m.drive(queued(mapped(self.s, lambda x: x, keep)))

    @implementation
    def skid(self):
        from hwgen.lib import SkidBuffer

        self.m.drive(instance(SkidBuffer(type=UInt(32)), s_axis=self.s).m_axis)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["buffered", "skid"])
def test_buffers_are_proved_for_all_cycles(name):
    assert check(use(Through(), name), prove=True, vectors=1000).verdict == "proved"


@pytest.mark.slow
def test_a_proof_finds_a_lost_transfer(monkeypatch):
    monkeypatch.setattr("hwgen.passes.comparisons.constants", lambda netlist: [])
    without_solver(monkeypatch)
    design = use(Through(drops=0xDEAD_BEEF), "buffered")
    assert check(design, vectors=1000).verdict == "tested"
    with pytest.raises(Mismatch) as caught:
        check(design, prove=True, vectors=1000)
    assert caught.value.expected == {"m_tdata": 0xDEAD_BEEF}


@module
class Merge:
    """Takes turns, a packet at a time. Without `packets`, each transfer is one."""

    packets: bool
    a, b, c = (Input(Stream(U8, last=True)) for _ in range(3))
    m = Output(Stream(U8, last=True))

    def merged(self, fair):
        out, sources = Wire(self.a.type), [self.a, self.b, self.c]
        latest, locked = Reg(UInt(2)), Reg(Bit)
        asking = array([source.valid for source in sources])
        after = latest if fair else UInt(2).const(2)
        first, second = (after + 1) % 3, (after + 2) % 3
        owner = mux(locked, latest, mux(asking[first], first, mux(asking[second], second, after)))
        out.valid.drive(asking[owner])
        out.data.drive(array([source.data for source in sources])[owner])
        out.last.drive(array([source.last for source in sources])[owner])
        for number, source in enumerate(sources):
            source.ready.drive(out.ready & (owner == number))
        with when(out.valid):
            latest.drive(owner)
            locked.drive(~(out.ready & (out.last if self.packets else 1)))
        return out

    @reference
    def definition(self):
        self.m.drive(self.merged(fair=True))

    @implementation
    def buffered(self):
        self.m.drive(queued(self.merged(fair=True), 1))

    @implementation
    def unfair(self):
        self.m.drive(queued(self.merged(fair=False), 1))


@pytest.mark.slow
@pytest.mark.parametrize("packets", [False, True])
def test_an_arbiter_of_other_timing_has_to_make_the_references_choices(packets):
    limits = check(use(Merge(packets=packets), "buffered"), **QUICK).limits
    assert limits == ("a new offer that overtakes one waiting since a rest",) * packets
    with pytest.raises(Mismatch, match=r"differs from the reference in transfer \d of m"):
        check(use(Merge(packets=packets), "unfair"), **QUICK)


@pytest.mark.slow
def test_hardware_that_swallows_one_input_and_refuses_the_other_hangs():
    @module
    class Pairs:
        a, b, m = Input(Stream(U8)), Input(Stream(U8)), Output(Stream(U8, last=True))

        @reference
        def definition(self):
            both = self.a.valid & self.b.valid
            self.m.valid.drive(both)
            self.m.data.drive(self.a.data ^ self.b.data)
            self.m.last.drive(counter(2, moves(self.m)) == 3)
            for stream in (self.a, self.b):
                stream.ready.drive(both & self.m.ready)

        @implementation
        def swallows(self):
            for signal in (self.m.valid, self.m.data, self.m.last, self.a.ready):
                signal.drive(0)
            self.b.ready.drive(1)

    with pytest.raises(Mismatch, match="hangs"):
        check(Pairs(), **QUICK)


def test_an_implementation_may_be_busy_where_its_reference_never_is():
    @module
    class Busy:
        s = Input(Stream(U8))
        m = Output(Stream(U8))
        busy = Output(Bit)

        @reference
        def wires(self):
            self.m.drive(self.s)
            self.busy.drive(0)

        @implementation
        def buffered(self):
            self.m.drive(queued(self.s))
            self.busy.drive(self.m.valid)

    assert check(Busy(), **QUICK).at_rest == ("busy",)
