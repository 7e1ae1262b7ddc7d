import random

import numpy as np
import pytest

from designs.poly import Poly
from hwgen import (
    Array,
    DesignError,
    Input,
    Memory,
    Mismatch,
    Model,
    Output,
    Reg,
    Stream,
    Struct,
    UInt,
    Wire,
    check,
    externmodule,
    implementation,
    instance,
    module,
    otherwise,
    reference,
    require,
    stage,
    streamed,
    when,
)
from hwgen.compiler import compile_design
from hwgen.lib import Fifo, SkidBuffer

U16 = UInt(16)


def exchange(model, items, offers, takes, seed=0):
    """The transfers that come out, with their cycles, given the odds of each side being willing."""
    rng, sim = random.Random(seed), model.start()
    pending, received, valid = list(items), [], False
    for cycle in range(30 * len(items)):
        valid = bool(pending) and (valid or rng.random() < offers)
        ready = rng.random() < takes
        out = sim.step(
            s_axis_tdata=pending[0] if valid else 0, s_axis_tvalid=valid, m_axis_tready=ready
        )
        if valid and out.s_axis_tready[0]:
            pending.pop(0)
            valid = False
        if ready and out.m_axis_tvalid[0]:
            received.append((cycle, out.m_axis_tdata[0]))
        if len(received) == len(items):
            break
    return received


@module
class History:
    """The running sum, plus the last value that had the same low bits."""

    x = Input(U16)
    y = Output(U16)

    @reference
    def definition(self):
        require(self.x != 0, "idle cycles carry zero, and must not count")
        total, seen = Reg(U16), Memory(U16, 4)
        x = stage(stage(self.x))
        total.drive((total + x).wrap(U16))
        seen.write(x[:2], x)
        self.y.drive(stage(total + seen[x[:2]]).wrap(U16))


def history(items):
    total, seen, results = 0, [0] * 4, []
    for x in items:
        results.append((total + seen[x % 4]) % 2**16)
        total, seen[x % 4] = total + x, x
    return results


CASES = {
    "skid": (SkidBuffer(type=U16), list),
    "registers": (Fifo(type=U16, depth=3), list),
    "block_ram": (Fifo(type=U16, depth=70), list),
    "streamed": (streamed(History()), history),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(("offers", "takes"), [(1, 1), (0.5, 0.5), (1, 0.2), (0.2, 1)])
def test_no_transfer_is_lost_repeated_or_reordered(case, offers, takes):
    design, expected = CASES[case]
    items = random.Random(1).sample(range(1, 2**16), 120)
    received = exchange(Model(design, target="fpga", engine="python"), items, offers, takes)
    assert [data for _, data in received] == expected(items)
    if offers == takes == 1:
        assert received[-1][0] - received[0][0] == len(items) - 1


@pytest.mark.slow
def test_hard_blocks_without_an_enable_can_be_streamed():
    received = exchange(Model(streamed(Poly()), target="fpga", engine="cpu"), range(40), 0.7, 0.4)
    assert [data["y"] for _, data in received] == [
        62 + 42 * x + 6 * x**2 + 3 * x**3 for x in range(40)
    ]


@pytest.mark.parametrize(
    ("depth", "target", "held"),
    [(1, "asic", 1), (5, "asic", 5), (100, "fpga", 128), (128, "fpga", 128), (520, "fpga", 520)],
)
def test_a_fifo_holds_its_depth(depth, target, held):
    model = Model(Fifo(type=U16, depth=depth), target=target, engine="python")
    out = model(held + 9, s_axis_tdata=1, s_axis_tvalid=1, m_axis_tready=0)
    assert out.s_axis_tready.sum() == held


@pytest.mark.slow
@pytest.mark.parametrize(("width", "depth", "held"), [(33, 1500, 1536), (16, 2000, 2048)])
def test_a_fifo_of_several_blocks_fills_and_wraps_round(width, depth, held):
    model = Model(Fifo(type=UInt(width), depth=depth), target="fpga.ecp5", engine="cpu")
    rng = np.random.default_rng(0)
    ready = np.r_[np.zeros(held + 9), rng.random(9000) < 0.4, np.ones(9000)].astype(int)
    valid = np.r_[np.ones(held + 9), rng.random(15000) < 0.6, np.zeros(3000)].astype(int)
    data = rng.integers(0, 1 << width, len(valid))
    out = model(s_axis_tdata=data, s_axis_tvalid=valid, m_axis_tready=ready)
    assert out.s_axis_tready[: held + 9].sum() == held
    given = out.m_axis_tdata[(out.m_axis_tvalid & ready) == 1]
    assert given.tolist() == data[(out.s_axis_tready & valid) == 1].tolist()


def with_body(body):
    ports = {"s": Input(Stream(U16)), "m": Output(Stream(U16))}
    return module(type("Top", (), {**ports, "body": reference(body)}))()


def twice(self):
    self.m.drive(self.s)
    instance(Fifo(type=U16), s_axis=self.s)


def staged(self):
    self.m.data.drive(stage(self.s.data))
    self.m.valid.drive(self.s.valid)
    self.s.ready.drive(self.m.ready)


def dangling(self):
    instance(Fifo(type=U16), s_axis=self.s)
    self.m.data.drive(0)
    self.m.valid.drive(0)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (twice, "already has its one consumer"),
        (staged, "wrap a pipeline with streamed"),
        (dangling, "Fifo.m_axis.ready is never driven"),
        (lambda self: self.m.drive(self.s.data), "not a stream"),
        (lambda self: self.m.drive(Wire(Stream(U16, last=True))), "the same `last`"),
        (lambda self: self.s.last, r"only a Stream\(T, last=True\)"),
    ],
)
def test_mistakes_with_streams(body, message):
    with pytest.raises(DesignError, match=message):
        compile_design(with_body(body))


@pytest.mark.parametrize("enable", ["ce", None])
def test_an_extern_with_state_waits_through_its_enable_pin(enable):
    @externmodule(clock="clk", enable=enable)
    class Count:
        x = Input(U16)
        y = Output(U16)

        @reference
        def model(self):
            count = Reg(U16)
            count.drive((count + 1).wrap(U16))
            self.y.drive(count)

    if enable is None:
        with pytest.raises(DesignError, match="needs an enable pin"):
            compile_design(streamed(Count()))
    else:
        model = Model(streamed(Count()), target="generic", engine="icarus")
        assert [data for _, data in exchange(model, [0] * 9, 0.5, 0.5)] == list(range(9))


def test_a_buffer_checks_its_parameters_at_once():
    assert Fifo(type=U16, depth=np.uint8(200)) == Fifo(type=U16, depth=200)
    with pytest.raises(DesignError, match="depth must be an int of 1 or more, not 0"):
        Fifo(type=U16, depth=0)
    for buffer in (Fifo, SkidBuffer):
        with pytest.raises(DesignError, match="needs a type, not 16"):
            buffer(type=16)


@module
class Hidden:
    """Plain ports around a streamed design."""

    inner: object

    x = Input(U16)
    y = Output(U16)

    @reference
    def definition(self):
        always = Wire(Stream(U16))
        always.data.drive(self.x)
        always.valid.drive(1)
        answers = instance(streamed(self.inner), s_axis=always).m_axis
        answers.ready.drive(1)
        self.y.drive(answers.data)


@pytest.mark.slow
@pytest.mark.parametrize("interval", [1, 3])
@pytest.mark.parametrize(
    "options", [{}, {"target": "fpga"}, {"target": "fpga.ecp5", "clock_mhz": 50}], ids=str
)
def test_a_streamed_design_inside_another_moves_on_with_the_outer_transfers(options, interval):
    design, items = streamed(Hidden(inner=History()), interval=interval), range(1, 20)
    received = exchange(Model(design, engine="python", **options), items, 0.5, 0.5)
    assert [data for _, data in received] == [0, *history(items)[:-1]]


@module
class Reverse:
    n: int = 3

    s = Input(lambda p: Array(Stream(U16), p.n))
    m = Output(lambda p: Array(Stream(U16), p.n))

    @reference
    def wires(self):
        self.m.drive(self.s[::-1])

    @implementation("fpga")
    def buffered(self):
        self.m.drive([instance(SkidBuffer(type=U16), s_axis=s).m_axis for s in self.s[::-1]])


@module
class Grid:
    s = Input(Array(Array(Stream(U16), 2), 1))
    m = Output(Array(Stream(U16), 2))

    @reference
    def definition(self):
        instance(Reverse(n=0), s=[])
        self.m.drive(instance(Reverse(n=2), s=self.s[0]).m)


@pytest.mark.parametrize("engine", ["python", "icarus"])
def test_each_stream_of_an_array_has_its_own_handshake(engine):
    given = {"s_0_0_tdata": [1, 2, 3], "s_0_1_tdata": [4, 5, 6], "s_0_0_tvalid": [1, 0, 1]}
    ready = {"m_0_tready": [0, 1, 1], "m_1_tready": [1, 1, 0]}
    out = Model(Grid(), engine=engine)(**given, **ready, s_0_1_tvalid=1)
    assert {name: out[name].tolist() for name in out} == {
        "s_0_0_tready": [1, 1, 0],
        "s_0_1_tready": [0, 1, 1],
        "m_0_tdata": [4, 5, 6],
        "m_0_tvalid": [1, 1, 1],
        "m_1_tdata": [1, 2, 3],
        "m_1_tvalid": [1, 0, 1],
    }


@pytest.mark.slow
def test_arrays_of_streams_are_compared_on_their_transfers():
    @module
    class Wrong(Reverse):
        @implementation
        def buffered(self):
            order = self.s[2], self.s[0], self.s[1]
            self.m.drive([instance(SkidBuffer(type=U16), s_axis=s).m_axis for s in order])

    assert check(Reverse(), vectors=256).vectors >= 256
    with pytest.raises(Mismatch, match=r"m_[12]"):
        check(Wrong(), vectors=256)


def test_a_stream_cannot_hide_in_data():
    with pytest.raises(DesignError, match="cannot carry streams"):
        Stream(Struct(lanes=Array(Stream(U16), 2)))
    ports = {"s": Input(Array(Struct(a=Stream(U16)), 2)), "body": reference(lambda self: None)}
    with pytest.raises(DesignError, match="the port s has a stream inside a struct"):
        compile_design(module(type("Top", (), ports))())


@pytest.mark.slow
def test_an_instance_under_when_takes_only_the_transfers_that_apply():
    @module
    class Odd:
        s_axis = Input(Stream(U16))
        m_axis = Output(Stream(U16))

        @reference
        def definition(self):
            with when(self.s_axis.data[0]):
                queue = instance(Fifo(type=U16), s_axis=self.s_axis)
            with otherwise():
                self.s_axis.ready.drive(1)
            self.m_axis.drive(queue.m_axis)

    received = exchange(Model(Odd(), engine="python"), range(20), 0.7, 0.4)
    assert [data for _, data in received] == list(range(1, 20, 2))
