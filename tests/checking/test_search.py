"""What the search reaches, and what it says about the rest."""

import enum
import pickle

import numpy as np
import pytest
from vcd.reader import TokenKind, tokenize

from benchmarks.bugs.control import Watchdog
from hwgen import (
    Bit,
    Enum,
    Input,
    LaunchError,
    Mismatch,
    Model,
    Output,
    Reg,
    UInt,
    array,
    check,
    concat,
    cover,
    delay,
    elsewhen,
    ensure,
    implementation,
    module,
    mux,
    otherwise,
    reference,
    require,
    stage,
    streamed,
    use,
    when,
)
from tests.checking.parts import QUICK, U8, U32, counter, sticky, without_solver


def flagged(event, given=U8, allowed=lambda x: 1):
    """A design whose implementation is wrong just when the event happens."""

    @module
    class Flagged:
        x, y = Input(given), Output(Bit)

        @reference
        def definition(self):
            require(allowed(self.x), "x is {}", self.x)
            self.y.drive(0)

        @implementation
        def wrong(self):
            self.y.drive(event(self.x))

    return use(Flagged(), "wrong")


def failing(design, **options):
    with pytest.raises(Mismatch) as caught:
        check(design, **options)
    assert Model(design)(**caught.value.trace).y.tolist()[-1] == 1
    return caught.value


def lock(key):
    def event(x):
        step = Reg(UInt(8))
        step.drive(mux(x == array(key)[step], step + 1, 0).wrap(U8))
        return step == len(key)

    return event


def test_a_long_magic_sequence_is_found_step_by_step(monkeypatch):
    without_solver(monkeypatch)
    key = list(b"open sesame!")
    assert failing(flagged(lock(key))).trace["x"].tolist()[:-1] == key


def test_a_value_from_the_designs_state_is_fed_back(monkeypatch):
    without_solver(monkeypatch)
    found = failing(flagged(lambda x: x == counter(32, x * 77 + 12345) ^ 0x5555_1234, U32), **QUICK)
    *earlier, last = found.trace["x"].tolist()
    assert last == sum(x * 77 + 12345 for x in earlier) % 2**32 ^ 0x5555_1234


def test_the_solver_reaches_what_no_value_at_hand_does():
    found = failing(flagged(lambda x: U32.wrap(x * 0x9E37_79B1) == 0x1234_5678, U32))
    assert found.inputs["x"] * 0x9E37_79B1 % 2**32 == 0x1234_5678


def late_event(x):
    return delay(x == 3, 5000)


def shifted_event(x):
    bits = Reg(UInt(5000))
    bits.drive(concat(bits[0:4999], x == 3))
    return bits[4999]


@pytest.mark.slow
@pytest.mark.parametrize("event", [late_event, shifted_event])
def test_a_long_delay_line_is_filled(event):
    assert failing(flagged(event)).trace["x"][-5001] == 3


def test_a_delay_line_that_was_not_filled_is_named():
    passed = check(flagged(lambda x: delay(x == 3, 300)), vectors=20, engine="python")
    assert passed.limits == ("a run long enough to fill its delay lines",)


@pytest.mark.slow
def test_an_interval_hides_no_deep_fault():
    """At this interval the counter would take 2^28 cycles to get there."""
    design = streamed(flagged(lambda x: counter(13, x[0])[12]), interval=65_536)
    with pytest.raises(Mismatch, match="interval=1") as caught:
        check(design)
    assert caught.value.cycle >= 2**12


@pytest.mark.slow
def test_a_counter_of_24_bits_wraps():
    found = failing(flagged(lambda x: counter(25, x[0])[24]))
    assert found.trace["x"][:-1].sum() >= 2**24


def countdown(x):
    left = Reg(UInt(20), init=1 << 17)
    left.drive((left - x[0]).wrap(left.type))
    return left == 0


def prescaled(x):
    """The event needs an input in just the cycle of a late tick."""
    cycles = Reg(UInt(16))
    cycles.drive(mux(cycles == 39_999, 0, cycles + 1).wrap(cycles.type))
    return (counter(3, cycles == 39_999) == 5) & (cycles == 39_999) & (x == 7)


def shift_register_timer(x):
    state = Reg(UInt(16), init=1)
    state.drive(concat(state[0:15], state[15] ^ state[14] ^ state[12] ^ state[3]))
    return state == 0x8000


@pytest.mark.slow
@pytest.mark.parametrize(
    ("timer", "cycles"), [(countdown, 2**17), (prescaled, 239_999), (shift_register_timer, 65_534)]
)
def test_a_timer_of_any_kind_runs_out(timer, cycles):
    assert failing(flagged(timer)).cycle >= cycles


@pytest.mark.parametrize(
    "event",
    [lambda x: (x ^ 1 << 19) + 1 >> 32, lambda x: concat(x[27:32] ^ 10, x[0:27]) + 1 >> 32],
    ids=["one bit from a corner", "a long carry"],
)
def test_values_that_no_comparison_points_to_are_tried(monkeypatch, event):
    without_solver(monkeypatch)
    failing(flagged(event, U32), **QUICK)


@pytest.mark.slow
def test_the_solver_finds_a_short_failure_that_has_no_point():
    def event(x):
        mixed = U32.wrap(delay(x) * 0x9E37_79B1) ^ 0x1234_5678
        return mixed + 1 >> 32

    *_, cause, _ = failing(flagged(event, U32)).trace["x"].tolist()
    assert cause * 0x9E37_79B1 % 2**32 == 0xEDCB_A987


@pytest.mark.slow
def test_a_long_run_also_follows_a_restart():
    with pytest.raises(Mismatch, match="bite"):
        check(Watchdog(bug="kick_leaves_prescaler"))


def test_a_rare_precondition_is_met_by_construction():
    def allowed(x):
        return (x % 4096 == 8) & (x > 2**30) & (x < 2**31)

    found = failing(flagged(lambda x: counter(6, x[20]) == 50, U32, allowed), **QUICK)
    assert all(allowed(x) for x in found.trace["x"].tolist())


def test_a_late_failure_shrinks_to_the_rows_that_matter():
    from hwgen.checking.bench.scoreboard import Finding, Rule
    from hwgen.checking.checker import Checker
    from hwgen.checking.comparing import explain
    from hwgen.checking.shrinking import Replayer
    from hwgen.compiler import compile_design

    design = flagged(lambda x: sticky(sticky(x == 201) & (x == 202)) & (x == 203))
    pair = Checker(design, None, 0, "cpu").pair("wrong", compile_design(design))
    rows = np.zeros((100_001, 2), np.uint8)
    rows[:, 0] = np.random.default_rng(0).integers(0, 200, len(rows))
    rows[[17, 61_234, 100_000], 0] = 201, 202, 203
    found = explain(Replayer(pair, "cpu", {}), rows, Finding(Rule.VALUE, "y"), 0)
    assert found.trace["x"].tolist() == [201, 202, 203]


def test_the_same_seed_gives_the_same_run():
    design = flagged(lambda x: counter(8, x) * 3 == counter(8, ~x) + 77)
    first, again = (failing(design, seed=3, **QUICK).trace["x"].tolist() for _ in range(2))
    assert first == again
    right = flagged(lambda x: counter(9, x[0]) > 511)
    assert check(right, seed=1, **QUICK) == check(right, seed=1, **QUICK)


class Phase(enum.Enum):
    IDLE, BUSY, LOST = range(3)


@module
class Machine:
    broken: bool = False
    go, busy = Input(Bit), Output(Bit)

    @reference
    def definition(self):
        phase, ticks = Reg(Enum(Phase)), Reg(UInt(4))
        with when(phase == Phase.IDLE):
            ticks.drive(0)
            phase.drive(mux(self.go, Phase.BUSY, Phase.IDLE))
        with elsewhen(ticks < 9 + self.broken):
            ticks.drive((ticks + 1).wrap(UInt(4)))
        with otherwise():
            phase.drive(Phase.IDLE)
        ensure(ticks < 10, "ticks is {}", ticks)
        cover(ticks == 12, "twelve")
        self.busy.drive(phase == Phase.BUSY)


def test_an_assertion_needs_no_implementation():
    assert check(Machine(), prove=True, **QUICK).verdict == "proved"
    with pytest.raises(Mismatch, match="breaks its assertion 'ticks is 10'") as caught:
        check(Machine(broken=True), **QUICK)
    assert "ensure(" in caught.value.where.text
    with pytest.raises(LaunchError) as failed:
        Model(Machine(broken=True))(**caught.value.trace)
    assert failed.value.cycle == caught.value.cycle == 11


def test_points_that_were_not_reached_are_listed_with_their_lines():
    result = check(Machine())
    listed = {(point.name, point.where.text[:5], point.unreachable) for point in result.unreached}
    assert listed == {("twelve", "cover", True), ("phase is Phase.LOST", "phase", True)}
    assert result.coverage == 1 - 2 / 9
    assert result.cycles > 1000


@module
class Blend:
    a, b, y = Input(U8), Input(U8), Output(U8)

    def blend(self, total):
        self.y.drive(U8.wrap(total.named("total") * 3).named("scaled") ^ 1)

    @reference
    def definition(self):
        self.blend(self.a + self.b)

    @implementation
    def no_carry(self):
        self.blend(stage(self.a) ^ self.b)

    @implementation
    def swapped(self):
        self.blend(stage(self.b) + self.a)


@pytest.mark.slow
def test_a_failure_names_the_first_signal_that_differs_and_draws_both_sides(tmp_path):
    with pytest.raises(Mismatch, match="first part at total, in cycle 0") as caught:
        check(use(Blend(), "no_carry"), **QUICK)
    pickle.loads(pickle.dumps(caught.value)).waves(tmp_path / "w.vcd")
    with (tmp_path / "w.vcd").open("rb") as file:
        tokens = list(tokenize(file))
    scopes = [token.data.ident for token in tokens if token.kind is TokenKind.SCOPE]
    names = [token.data.reference for token in tokens if token.kind is TokenKind.VAR]
    assert sorted(scopes) == ["Blend", "implementation", "reference"]
    assert [names.count(name) for name in ("a", "total", "y")] == [2, 2, 2]


def test_mutants_are_caught_or_proved_harmless():
    result = check(use(Blend(), "swapped"), mutate=True, **QUICK)
    assert (result.mutants >= 12, result.survivors) == (True, ())


@pytest.mark.slow
def test_a_mutant_that_no_assertion_notices_survives_only_if_it_cannot_be_settled(monkeypatch):
    design = flagged(lambda x: (x == 77) & (x * x == 5), U32)
    assert check(design, mutate=True, **QUICK).survivors == ()
    (survivor, *_) = check(design, mutate=True, timeout=0, **QUICK).survivors
    assert "x * x" in survivor.where.text


def test_the_command_line_grades_and_draws(cli, tmp_path):
    status, printed = cli("check", f"{__file__}:Blend", "--use", "Blend=swapped", "--mutate")
    assert (status, "caught or proved harmless" in printed) == (0, True)
    status, printed = cli("check", f"{__file__}:Blend", "--waves", tmp_path / "w.vcd")
    assert (status, (tmp_path / "w.vcd").exists()) == (1, True)


def test_a_changed_output_that_no_assertion_watches_survives():
    @module
    class HalfWatched:
        x, low, high = Input(U8), Output(U8), Output(UInt(9))

        @reference
        def definition(self):
            self.low.drive(self.x % 10)
            ensure(self.low < 10, "a digit")
            self.high.drive((self.x + 77).named("unwatched"))

    survivors = check(HalfWatched(), mutate=True, **QUICK).survivors
    assert sum("unwatched" in mutant.where.text for mutant in survivors) == 3
