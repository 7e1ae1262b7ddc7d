import numpy as np
import pytest

from designs.poly import Poly
from hwgen import (
    FP16,
    FP32,
    Bit,
    ExternalFunction,
    Input,
    Memory,
    Mismatch,
    Output,
    Reg,
    SInt,
    UInt,
    Undecided,
    check,
    delay,
    implementation,
    module,
    mux,
    reference,
    require,
    stage,
    streamed,
    use,
    when,
)
from hwgen.lib import ConstMatMul, Fir, FloatAdd, Multiply
from hwgen.proof.budget import Stopped

NEEDLE = 0x9E37_79B9_7F4A_7C15
U64 = UInt(64)


@pytest.fixture(autouse=True)
def blind_search(monkeypatch):
    """Only the prover may find these bugs."""
    monkeypatch.setattr("hwgen.passes.comparisons.constants", lambda netlist: [])
    monkeypatch.setattr("hwgen.checking.search.Search._solve", lambda search: False)


@pytest.fixture
def without_abc(monkeypatch):
    def refuse(*_):
        raise Stopped

    monkeypatch.setattr("hwgen.proof.induction.ModelCheck", refuse)


def proved(design, **options):
    return check(design, prove=True, engine="python", **{"timeout": 120, "vectors": 100, **options})


@module
class Mix:
    x = Input(U64)
    y = Output(U64)

    @reference
    def definition(self):
        require(self.x != 12345)
        self.y.drive((self.x * 5).wrap(U64))

    @implementation
    def planted(self):
        self.y.drive(stage(mux(self.x == NEEDLE, 0, self.x + (self.x << 2))).wrap(U64))

    @implementation(latency=2)
    def free_where_allowed(self):
        self.y.drive(delay(mux(self.x == 12345, 0, self.x + (self.x << 2)), 2).wrap(U64))


@module
class Counter:
    limit: int = 200

    step = Input(Bit)
    key = Input(U64)
    y = Output(Bit)

    @reference
    def definition(self):
        self.y.drive(self.count(self.step) == self.limit)

    @implementation
    def wrong_after_a_long_time(self):
        self.y.drive(self.count(self.step) == self.limit + 1)

    @implementation
    def wrong_after_three_keys(self):
        keys = self.count(self.key == NEEDLE)
        self.y.drive((self.count(self.step) == 200) | (stage(keys) == 3))

    def count(self, step):
        count = Reg(UInt(8))
        with when(step):
            count.drive((count + 1).wrap(UInt(8)))
        return count


@module
class Accumulate:
    x = Input(UInt(16))
    y = Output(UInt(16))

    @reference
    def definition(self):
        self.y.drive(self.total(self.x))

    @implementation
    def staged(self):
        self.y.drive(stage(self.total(stage(self.x))))

    def total(self, x):
        total = Reg(UInt(16))
        total.drive((total + x).wrap(UInt(16)))
        return total


@module
class Store:
    address = Input(UInt(2))
    data = Input(U64)
    y = Output(U64)

    @reference
    def definition(self):
        self.y.drive(self.through(self.data))

    @implementation
    def staged(self):
        self.y.drive(stage(self.through(stage(self.data))))

    @implementation
    def corrupts(self):
        self.y.drive(self.through(mux(self.data == NEEDLE, 0, self.data)))

    def through(self, data):
        words = Memory(U64, 3, init=[7])
        words.write(self.address, data)
        return words[self.address]


@pytest.mark.parametrize(
    "design",
    [
        use(Poly(coefficients=(3, 1, 4, 1, 5, 9, 2, 6)), "running_power"),
        use(Mix(), "free_where_allowed"),
        Accumulate(),
        ConstMatMul(matrix=np.random.default_rng(0).integers(-128, 128, (8, 8)), type=SInt(8)),
        Fir(taps=(3, 5, -7, 100, -7, 5, 3), type=SInt(12)),
        use(Multiply(a_type=SInt(32), b_type=SInt(32)), "dsp48"),
    ],
    ids=lambda design: type(design).__name__,
)
def test_proved(design):
    assert proved(design).verdict == "proved"


@pytest.mark.slow
def test_the_half_precision_adders_are_proved_in_every_rounding_mode():
    result = proved(FloatAdd(format=FP16, rounding=None), timeout=600)
    assert result.proofs == {"single_path": None, "dual_path": None}


def test_a_bug_on_one_input_in_2_to_the_64_is_found():
    design = use(Mix(), "planted")
    assert check(design, vectors=10_000).verdict == "tested"
    with pytest.raises(Mismatch) as caught:
        proved(design)
    assert caught.value.inputs == {"x": NEEDLE}
    assert (caught.value.expected, caught.value.actual) == ({"y": NEEDLE * 5 % 2**64}, {"y": 0})


@pytest.mark.parametrize(
    ("design", "cycle"),
    [(use(Counter(), "wrong_after_three_keys"), 3), (use(Store(), "corrupts"), 1)],
)
def test_a_counterexample_may_take_several_cycles(design, cycle):
    with pytest.raises(Mismatch) as caught:
        proved(design)
    assert caught.value.cycle == cycle


@pytest.mark.parametrize(
    "design", [use(Counter(), "wrong_after_a_long_time"), use(Store(), "staged")]
)
def test_a_bounded_proof_says_how_far_it_goes(design, without_abc):
    assert proved(design, cycles=5).verdict == "proved for 5 cycles"


@pytest.mark.parametrize(("depth", "verdict"), [(1, "proved"), (2, "proved for 5 cycles")])
def test_a_value_behind_an_enable_is_state(depth, verdict, without_abc):
    @module
    class Held:
        x = Input(UInt(4))
        go = Input(Bit)
        y = Output(UInt(4))

        @reference
        def definition(self):
            self.y.drive(delay(self.x, depth, enable=self.go))

        @implementation
        def inverted(self):
            self.y.drive(~delay(~self.x, depth, init=15, enable=self.go))

    assert proved(Held(), cycles=5).verdict == verdict


@pytest.mark.slow
def test_abc_goes_past_the_bound():
    assert proved(use(Store(), "staged"), cycles=5).verdict == "proved"
    with pytest.raises(Mismatch) as caught:
        proved(use(Counter(limit=40), "wrong_after_a_long_time"), cycles=5, vectors=1)
    assert caught.value.cycle == 40


@pytest.mark.slow
def test_a_streamed_pipeline_is_proved_for_all_cycles():
    assert check(streamed(Accumulate()), prove=True, vectors=100).verdict == "proved"


@pytest.mark.slow
def test_native_floats_are_understood():
    @module
    class Double:
        x = Input(FP32)
        y = Output(FP32)

        @reference
        def definition(self):
            self.y.drive(self.x + FP32.const(0.0))

        @implementation
        def nearly(self):
            self.y.drive(
                mux(self.x.view(UInt(32)) == 0x1234_5678, FP32.const(1.0), self.x + FP32.const(0.0))
            )

    with pytest.raises(Mismatch) as caught:
        proved(Double())
    assert caught.value.actual == {"y": 1.0}


@pytest.mark.slow
def test_undecided_is_never_a_pass(cli):
    with pytest.raises(Undecided, match="undecided after 0 seconds"):
        proved(Accumulate(), timeout=0)
    status, printed = cli(
        "check", f"{__file__}:Accumulate", "--prove", "--timeout", 0, "--vectors", 100
    )
    assert (status, "undecided" in printed) == (1, True)


def test_what_a_c_function_returns_is_unknown():
    twice = ExternalFunction(
        "twice", [U64], U64, source="unsigned long twice(unsigned long x) { return 2 * x; }"
    )

    @module
    class Twice:
        x = Input(U64)
        y = Output(U64)

        @reference
        def definition(self):
            self.y.drive(twice(self.x))

        @implementation
        def shifted(self):
            self.y.drive(self.x.shl(1))

    with pytest.raises(Undecided, match="C function"):
        proved(Twice())
