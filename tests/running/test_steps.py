"""Steps of a single lane, which the cpu engine takes in place."""

import copy
import pickle

import numpy as np
import pytest

from hwgen import (
    FP32,
    Array,
    Bit,
    Enum,
    Fixed,
    Input,
    InputError,
    LaunchError,
    Model,
    Output,
    SInt,
    Struct,
    UInt,
    delay,
    module,
    reference,
    require,
    stage,
)
from tests.running.designs import Chatty, Mode, Picky, Total

TYPES = {
    "bit": Bit,
    "small": SInt(5),
    "word": UInt(64),
    "wide": SInt(100),
    "mode": Enum(Mode),
    "fixed": Fixed(8, 2),
    "real": FP32,
    "pair": Array(UInt(8), 2),
    "record": Struct(a=Bit, b=UInt(9)),
}
GIVEN = [
    *(0, 1, 2, 15, 16, -16, -17, 31, 2**64 - 1, 2**64, -(2**99), 2**99, True, 1.0, 0.25, "1", None),
    *(np.uint8(1), np.int64(-1), np.True_, np.array([1], np.uint8), np.array([-1], np.int8)),
    *(np.array([1], np.uint64), np.array([[1]]), np.ma.array([1], mask=[1]), Mode.FAST),
    *([1], [1, 2], [1, 256], (1, 300), {"a": 1, "b": 2}),
]


def echo(self):
    for name in TYPES:
        getattr(self, f"{name}_out").drive(stage(getattr(self, name)))


Echo = module(
    type(
        "Echo",
        (),
        {name: Input(type) for name, type in TYPES.items()}
        | {f"{name}_out": Output(type) for name, type in TYPES.items()}
        | {"definition": reference(echo)},
    )
)


@module
class Pair:
    a = Input(UInt(8))
    b = Input(UInt(8))
    total = Output(UInt(9))

    @reference
    def definition(self):
        require(self.a != 7)
        self.total.drive(delay(self.a + self.b))


@module
class Hiding:
    x = Input(Fixed(8, 2))
    keys = Output(Fixed(8, 2))

    @reference
    def definition(self):
        self.keys.drive(self.x)


def test_an_output_hides_a_method_of_its_name():
    assert Model(Hiding(), engine="cpu").start().step(x=1.5).keys.tolist() == [1.5]


def outcome(sim, *cycles, **inputs):
    try:
        out = sim.step(*cycles, **inputs)
    except (InputError, LaunchError) as error:
        return type(error), error.message, error.hint, sim.cycle
    arrays = [(name, out[name].dtype, out[name].shape, out[name].tolist()) for name in out]
    return repr(arrays), [failure.message for failure in out.failures], sim.cycle


@pytest.mark.parametrize("options", [{}, {"raw": True}, {"wide": "words"}])
def test_every_value_is_taken_or_refused_as_on_the_python_engine(options):
    quick, plain = (
        Model(Echo(), target="generic", engine=name, **options).start()
        for name in ("cpu", "python")
    )
    for name in (*TYPES, "rst", "bitt"):
        for value in GIVEN:
            assert outcome(quick, **{name: value}) == outcome(plain, **{name: value}), (name, value)
    for cycles in (0, -1, 1.0, None, True, np.int8(2), 3):
        assert outcome(quick, cycles, rst=0) == outcome(plain, cycles, rst=0)


def test_a_refused_step_changes_no_input():
    sim = Model(Pair(), engine="cpu").start()
    sim.step(a=1, b=2)
    with pytest.raises(InputError, match=r"b is 256, which UInt\(8\) cannot hold"):
        sim.step(a=100, b=256)
    assert (sim.step(2).total.tolist(), sim.cycle) == ([3], 3)


def test_results_stay_as_they_were_whenever_they_are_read(tmp_path):
    sim = Model(Total(), target="generic", engine="cpu").start()
    outs = [sim.step(x=x) for x in range(1, 9)]
    outs[2].y[0] = 99
    assert [int(out.y[0]) for out in outs] == [0, 0, 99, 3, 6, 10, 15, 21]
    for out in (pickle.loads(pickle.dumps(outs[5])), copy.deepcopy(outs[5]), outs[5]):
        assert (repr(out), out.keys(), out.failures) == ("y = array([10], dtype=int16)", ["y"], [])
        out.waves(tmp_path / "step.vcd")
        assert "b110 " in (tmp_path / "step.vcd").read_text()  # x was 6
    with pytest.raises(InputError, match="there is no output 'z'"):
        outs[0].z  # noqa: B018


def test_steps_runs_and_copies_share_their_held_inputs_and_nothing_more():
    sim = Model(Pair(), engine="cpu").start()
    sim.run(a=[1, 2], b=[10, 20])
    assert [int(sim.step(a=a).total[0]) for a in (3, 4)] == [22, 23]
    twin = sim.copy()
    assert sim.run(b=[30, 40]).total.tolist() == [24, 34]
    assert twin.step(2, a=5).total.tolist() == [25]
    assert (sim.step(2).total.tolist(), sim.cycle, twin.cycle) == ([44], 8, 6)


@pytest.mark.parametrize("options", [{}, {"on_failure": "record"}, {"probes": "*"}])
@pytest.mark.parametrize(
    ("design", "name", "values"),
    [
        (Pair(), "a", [1, 2, 7, 3, 7]),
        (Picky(), "x", [1, 2, 201, 13, 4]),
        (Chatty(), "x", [1, -2, 9]),
    ],
)
def test_failures_and_displays_come_in_their_own_step(design, name, values, options, capsys):
    seen = []
    for engine in ("cpu", "python"):
        sim = Model(design, target="generic", engine=engine, **options).start()
        steps = [outcome(sim, cycles, **{name: v}) for cycles in (1, 1, 3) for v in values]
        seen.append((steps, capsys.readouterr().out))
    assert seen[0] == seen[1]
    assert "failed in lane 0, cycle" in str(seen[0])
