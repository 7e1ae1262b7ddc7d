"""One call and one `step` mean the same on every engine."""

import re
from functools import cache

import numpy as np
import pytest

from hwgen import (
    Array,
    Bit,
    Input,
    InputError,
    LaunchError,
    Model,
    Output,
    Reg,
    SInt,
    Struct,
    UInt,
    module,
    reference,
    require,
    stage,
    when,
)

WIDTHS = Struct(bit=Bit, u9=UInt(9), s17=SInt(17), s64=SInt(64), s65=SInt(65))


@module
class Meter:
    """Sums `x`, two stages late, and shows it in other shapes."""

    x = Input(SInt(8))
    gains = Input(Array(UInt(4), 2))
    total = Output(SInt(16))
    scaled = Output(Array(SInt(12), 2))
    sized = Output(WIDTHS)

    @reference
    def body(self):
        x = stage(stage(self.x))
        total = Reg(SInt(16))
        total.drive((total + x).wrap(SInt(16)))
        with when(self.gains[0] == 15):
            require(x != 99, 'x is "99" at 100% gain')
        self.total.drive(total)
        self.scaled.drive(self.gains * x)
        self.sized.drive({name: type.wrap(x) for name, type in WIDTHS.fields})


@cache
def meter(engine, raw=False):
    return Model(Meter(), target="generic", engine=engine, raw=raw)


def test_rows_answer_rows_whatever_the_latency(engine):
    model = meter(engine)
    out = model(x=[1, 2, 3], gains=[2, 3])
    assert (model.engine, model.latency) == (engine, 2)
    assert out.total.tolist() == [0, 1, 3]
    assert out["scaled"].tolist() == [[2, 3], [4, 6], [6, 9]]


def test_a_scalar_is_constant_and_each_call_starts_from_reset(engine):
    for _ in range(2):
        assert meter(engine)(4, x=5, gains=0).total.tolist() == [0, 5, 10, 15]


def test_no_cycles_give_no_rows(engine):
    assert meter(engine)(0, x=5, gains=0).scaled.shape == (0, 2)


def test_further_axes_are_independent_lanes(engine):
    x = np.arange(-12, 12).reshape(4, 2, 3)
    gains = np.arange(8).reshape(4, 2)  # by time, and the same in every lane
    out = meter(engine)(x=x, gains=gains)
    assert out.total.tolist() == (x.cumsum(axis=0) - x).tolist()
    assert out.scaled.tolist() == (x[..., None] * gains[:, None, None]).tolist()


def test_each_lane_has_its_own_reset(engine):
    out = meter(engine)(x=1, gains=0, rst=[[0, 0], [0, 1], [1, 0], [0, 0]])
    assert out.total.T.tolist() == [[0, 1, 2, 0], [0, 1, 0, 1]]


def test_values_take_the_smallest_dtype(engine):
    sized = meter(engine)(x=[-1], gains=0).sized
    assert [sized.dtype[i] for i in range(5)] == [np.uint8, np.uint16, np.int32, np.int64, object]
    assert sized.tolist() == [(1, 511, -1, -1, -1)]


def test_raw_values_are_unsigned_bits(engine):
    out = meter(engine, raw=True)(x=[0xFF], gains=[1, 2])
    assert out.scaled.tolist() == [[0xFFF, 0xFFE]]
    assert out.sized.tolist() == [(1, 511, 2**17 - 1, 2**64 - 1, 2**65 - 1)]


@pytest.mark.parametrize("value", [128, -129, 0.5])
def test_a_value_that_does_not_fit_is_refused(value, engine):
    with pytest.raises(InputError, match=re.escape(f"x[1] is {value}, which SInt(8) cannot hold")):
        meter(engine)(x=[0, value], gains=0)


def test_a_failed_requirement_names_its_lane_and_cycle(engine):
    message = 'lane 1, cycle 2: x is "99" at 100% gain'
    with pytest.raises(LaunchError, match=message) as failure:
        meter(engine)(x=[[0, 0], [0, 0], [0, 99], [99, 99]], gains=15)
    assert failure.value.where.text.startswith("require(")


def test_a_requirement_is_off_under_reset_and_outside_its_when(engine):
    out = meter(engine)(x=[99, 99, 0], gains=[[15, 0], [1, 0], [15, 0]], rst=[1, 0, 0])
    assert out.total.tolist() == [0, 0, 99]


def test_steps_keep_state_and_inputs_and_lag_by_the_latency(engine):
    sim = meter(engine).start(lanes=2)
    assert sim.step(3).total.tolist() == [0, 0]
    assert sim.step(x=[1, -2], gains=[1, 3]).scaled.tolist() == [[0, 0], [0, 0]]
    assert sim.step().scaled.tolist() == [[0, 0], [0, 0]]
    assert sim.step().scaled.tolist() == [[1, 3], [-2, -6]]
    assert sim.step(10).total.tolist() == [10, -20]
    assert sim.step(rst=1).total.tolist() == [11, -22]
    assert sim.step(4, rst=0).total.tolist() == [1, -2]


def test_simulations_do_not_share_state(engine):
    first, second = meter(engine).start(), meter(engine).start()
    first.step(10, x=1)
    assert second.step(5, x=2).total.tolist() == [4]
    assert first.step().total.tolist() == [8]
