"""`streamed(design, interval=n)`: the same transfers from fewer operators."""

import json
from random import Random

import numpy as np
import pytest

from hwgen import (
    FP16,
    Array,
    DesignError,
    Input,
    Memory,
    Mismatch,
    Model,
    Output,
    SInt,
    UInt,
    Wire,
    build,
    check,
    delay,
    externmodule,
    implementation,
    instance,
    module,
    reference,
    require,
    stage,
    streamed,
)
from hwgen.compiler import compile_design
from hwgen.compiler.compilation import Compilation
from hwgen.ir import ops
from hwgen.passes import flatten
from hwgen.passes.sharing.control import Control

S8, S16, U8 = SInt(8), SInt(16), UInt(8)
ECP5 = {"target": "fpga.ecp5", "clock_mhz": 150}


def numbers(*shape, low=-128, high=128):
    return np.random.default_rng(1).integers(low, high, shape)


def count(op, design, target="fpga", clock_mhz=None):
    nodes = flatten(compile_design(design, target, clock_mhz)).nodes
    return sum(n.op is op and all(nodes[arg].width > 1 for arg in n.args) for n in nodes)


def results(design, items, stall=0.3, **given):
    options = {name: given.pop(name) for name in ("target", "clock_mhz") if name in given}
    model = Model(design, engine="python", **(options or {"target": "fpga"}))
    return model.transfers(s_axis=items, stall=stall, **given).m_axis.tolist()


def gaps(model, cycles=60):
    ready = (
        model.start().run(cycles, s_axis_tdata=1, s_axis_tvalid=1, m_axis_tready=1).s_axis_tready
    )
    return set(np.diff(np.flatnonzero(ready)).tolist())


@module
class Filter:
    taps: int = 6

    x = Input(S8)
    h = Input(lambda p: Array(S8, p.taps))
    y = Output()

    @reference
    def definition(self):
        self.y.drive(sum(delay(self.x, k) * h for k, h in enumerate(self.h)))


@module
class Matrix:
    weights: np.ndarray

    x = Input(lambda p: Array(S8, p.weights.shape[1]))
    y = Output(lambda p: Array(SInt(24), len(p.weights)))

    @reference
    def definition(self):
        self.y.drive(self.weights @ self.x)


@module
class Resonator:
    x = Input(S16)
    y = Output(S16)

    @reference
    def definition(self):
        y = Wire(S16)
        y.drive(((901 * self.x + 23001 * delay(y) - 9011 * delay(y, 2)) >> 14).saturate(S16))
        self.y.drive(y)


def resonator(items):
    ys = [0, 0]
    for x in items:
        ys.append(min(max((901 * x + 23001 * ys[-1] - 9011 * ys[-2]) >> 14, -32768), 32767))
    return ys[2:]


@pytest.mark.parametrize("interval", [2, 3, 4, 6, 9])
@pytest.mark.parametrize("target", ["fpga", "fpga.xc7", "asic"])
def test_a_filter_takes_the_fewest_multipliers(target, interval):
    design, xs, h = streamed(Filter(), static="h", interval=interval), numbers(12), numbers(6)
    assert count(ops.MUL, design, target) == -(-6 // interval)
    assert results(design, xs, h=h, target=target) == np.convolve(xs, h)[:12].tolist()


@pytest.mark.parametrize("options", [{}, {"target": "fpga"}, ECP5], ids=str)
def test_transfers_come_exactly_an_interval_apart(options):
    assert gaps(Model(streamed(Resonator(), interval=7), engine="python", **options)) == {7}


def test_a_matrix_of_constants_becomes_tables_and_a_multiplier_for_each_row():
    weights, xs = numbers(4, 16), numbers(3, 16)
    design = streamed(Matrix(weights=weights), interval=16)
    assert count(ops.MUL, design) == 4
    assert results(design, xs) == (xs @ weights.T).tolist()


@module
class Negated:
    x = Input(U8)
    y = Output(S16)

    @reference
    def definition(self):
        self.y.drive(stage(self.x).wrap(SInt(3)) * self.x + stage(self.x >> 4).wrap(SInt(1)))


def test_a_stage_that_narrows_its_value_still_does():
    expected = [((x + 4) % 8 - 4) * x - (x >> 4 & 1) for x in range(40)]
    assert results(streamed(Negated(), interval=2), range(40)) == expected


@module
class Chained:
    """The last rows of its matrix take a value that comes from the first."""

    late: int

    x = Input(Array(S8, 7))
    y = Output()

    @reference
    def definition(self):
        weights, xs = numbers(8, 8).tolist(), list(self.x)
        first = sum(w * x for w, x in zip(weights[0], xs))
        xs.append(delay(S8.wrap(first >> 3), self.late))
        self.y.drive([sum(w * x for w, x in zip(row, xs)) for row in weights[1:]])


@pytest.mark.parametrize("late", [0, 1])
def test_filling_a_matrix_with_zeros_makes_no_loop(late):
    weights, xs = numbers(8, 8), numbers(6, 7)
    extra = np.pad((xs @ weights[0, :7] >> 3).astype(np.int8), (late, 0))[: len(xs)]
    expected = np.column_stack([xs, extra]) @ weights[1:].T
    assert results(streamed(Chained(late=late), interval=16), xs, **ECP5) == expected.tolist()


@module
class Quotients:
    x = Input(Array(UInt(12), 4))
    y = Output(UInt(16))

    @reference
    def definition(self):
        self.y.drive(sum(a // (b | 1) for a, b in zip(self.x, self.x[::-1])))


def test_dividers_are_shared():
    design, xs = streamed(Quotients(), interval=4), numbers(5, 4, low=0, high=4096)
    assert count(ops.DIV, design) == 1
    assert results(design, xs) == (xs // (xs[:, ::-1] | 1)).sum(axis=1).tolist()


@module
class Cube:
    x = Input(FP16)
    y = Output(FP16)

    @reference
    def definition(self):
        self.y.drive((self.x * self.x + 1) * self.x + 3)


@pytest.mark.slow
def test_float_units_are_shared():
    design, xs = streamed(Cube(), interval=2), (numbers(5) / 7).astype(np.float16)
    assert count(ops.MUL, design) == 1
    assert results(design, xs) == ((xs * xs + 1) * xs + 3).tolist()


@externmodule(latency=2, clock="clk")
class Scramble:
    x = Input(U8)
    y = Output(U8)

    @reference
    def model(self):
        self.y.drive((self.x * 5 + 1).wrap(U8))


@module
class Thrice:
    x = Input(U8)
    y = Output(U8)

    @reference
    def definition(self):
        y = self.x
        for _ in range(3):
            y = instance(Scramble(), x=y).y
        self.y.drive(y)


def test_a_hard_block_is_shared():
    design = streamed(Thrice(), interval=3)
    hardware = compile_design(design, "fpga")
    placed = [node for m in hardware.modules() for node in m.instances if node.attr.netlist.extern]
    assert len(placed) == 1
    assert results(design, range(9)) == [(125 * x + 31) % 256 for x in range(9)]


@pytest.mark.slow
def test_a_loop_that_is_too_long_gives_the_least_interval_and_auto_takes_it():
    least = compile_design(streamed(Resonator(), interval="auto"), **ECP5).interval
    assert least > 2
    with pytest.raises(DesignError, match=f"interval={least}") as caught:
        compile_design(streamed(Resonator(), interval=least - 1), **ECP5)
    assert "y.drive(((901" in str(caught.value)
    assert f"interval={least}" in Compilation(streamed(Resonator()), **ECP5).doubts[0]
    with pytest.raises(DesignError, match=r"stream Resonator with interval=\d"):
        compile_design(streamed(Resonator()), "fpga.ecp5", 280)
    xs = numbers(12, low=-32768, high=32768).tolist()
    assert results(streamed(Resonator(), interval=least), xs, **ECP5) == resonator(xs)


def test_auto_is_one_where_no_loop_is_too_slow():
    assert compile_design(streamed(Filter(), interval="auto"), **ECP5).interval == 1
    assert compile_design(streamed(Resonator(), interval="auto"), "fpga").interval == 1


@pytest.mark.parametrize("interval", [0, -1, 1.5, True, "4", None, 1 << 20])
def test_a_wrong_interval_is_refused(interval):
    with pytest.raises(DesignError, match="whole number of cycles") as caught:
        streamed(Filter(), interval=interval)
    assert "streamed(Filter()" in caught.value.where.text


def test_sidebands_pass_through_with_their_transfers():
    model = Model(
        streamed(Thrice(), last=True, user=U8, interval=3), target="fpga", engine="python"
    )
    out = model.transfers(s_axis=range(7), s_axis_tuser=range(10, 17), stall=0.4)
    assert out.m_axis_tuser.tolist() == list(range(10, 17))
    assert out.m_axis_tlast.tolist() == [0] * 6 + [1]


@module
class Counts:
    """How often each square has come."""

    x = Input(UInt(2))
    y = Output(U8)

    @reference
    def definition(self):
        require(self.x != 0, "idle cycles carry zero, and must not count")
        seen, place = Memory(U8, 16), self.x * self.x
        seen.write(place, (seen[place] + 1).wrap(U8))
        self.y.drive(seen[place])


@pytest.mark.parametrize("wait", range(4))
def test_a_memory_keeps_every_transfer_that_was_taken_before_a_reset(wait):
    sim = Model(streamed(Counts(), interval=3), engine="python", **ECP5).start()

    def send():
        while not sim.step(s_axis_tdata=3, s_axis_tvalid=1, m_axis_tready=0, rst=0).s_axis_tready[
            0
        ]:
            pass

    send()
    for cycle in range(wait + 1):
        sim.step(s_axis_tdata=0, s_axis_tvalid=0, m_axis_tready=0, rst=cycle == wait)
    send()
    outs = [sim.step(s_axis_tdata=0, s_axis_tvalid=0, m_axis_tready=1) for _ in range(30)]
    assert [out.m_axis_tdata[0] for out in outs if out.m_axis_tvalid[0]] == [1]


@pytest.mark.slow
@pytest.mark.parametrize("interval", [5])
def test_check_compares_the_shared_hardware_and_finds_a_fault_in_it(interval, monkeypatch):
    design = streamed(Filter(), interval=interval)
    assert check(design, vectors=20_000).verdict == "tested"
    right = Control.periodic

    def late(self, values, field):
        return right(self, {(p + 1) % self.interval: v for p, v in values.items()}, field)

    monkeypatch.setattr(Control, "periodic", late)
    with pytest.raises(Mismatch):
        check(design, vectors=20_000)


@module
class Forgets:
    """Its hardware is wrong for a value in a thousand, and only after 30 others."""

    x = Input(UInt(10))
    y = Output(UInt(10))

    @reference
    def definition(self):
        self.y.drive(delay(self.x, 30))

    @implementation("fpga")
    def wrong(self):
        late = delay(self.x, 30)
        self.y.drive(late ^ ((late * 773 + 5).wrap(UInt(10)) // 1023))


@pytest.mark.slow
def test_a_long_interval_does_not_thin_out_the_transfers_of_a_check():
    with pytest.raises(Mismatch):
        check(streamed(Forgets(), interval=100), vectors=20_000)


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["cpu", "icarus"])
def test_the_verilog_gives_the_same_transfers(engine):
    xs = [Random(n).randint(-32768, 32767) for n in range(20)]
    model = Model(streamed(Resonator(), interval=8), engine=engine, **ECP5)
    assert model.transfers(s_axis=xs, stall=0.3).m_axis.tolist() == resonator(xs)


@pytest.mark.slow
def test_the_manifest_has_the_interval(tmp_path):
    build(streamed(Filter(), interval=3), target="fpga", out=tmp_path)
    assert json.loads((tmp_path / "manifest.json").read_text())["interval"] == 3
