"""What a clock does to a design: where stages go, where they may not, and what is refused."""

import json
from random import Random

import pytest

from hwgen import (
    Bit,
    DesignError,
    Input,
    InputError,
    LaunchError,
    Memory,
    Model,
    Output,
    Reg,
    UInt,
    Wire,
    build,
    delay,
    externmodule,
    implementation,
    instance,
    module,
    mux,
    reference,
    require,
    stage,
    streamed,
)
from hwgen.compiler import compile_design
from hwgen.compiler.compilation import Compilation
from hwgen.ir import Builder, Node, ops
from hwgen.passes import flatten
from hwgen.passes.pipelining import Clock, refuse_slow_paths
from hwgen.passes.pipelining.paths import Analysis

U32 = UInt(32)
ECP5 = "fpga.ecp5"
XS = [Random(0).getrandbits(32) * n % 2**32 for n in range(1, 80)]


def design(body, **options):
    members = {"x": Input(U32), "y": Output(U32)}
    members["body"] = reference(lambda self: self.y.drive(U32.wrap(body(self.x))))
    return module(**options)(type("Design", (), members))()


def mix(x, rounds=6):
    """Adders in a row. It works on ints too."""
    for k in range(rounds):
        x = (x + (x >> 3) ^ 0x9E37_79B9 * k) & 0xFFFF_FFFF
    return x


def register_bits(netlist):
    return sum(n.width for n in flatten(netlist).nodes if n.op in (ops.REG, ops.STAGE))


def run(top, mhz, target=ECP5, engine="python"):
    return Model(top, target=target, clock_mhz=mhz, engine=engine)(x=XS).y.tolist()


def test_a_faster_clock_takes_more_stages_and_changes_no_value():
    top = design(mix)
    latencies = [compile_design(top, ECP5, mhz).latency for mhz in (5, 50, 100, 200, 300)]
    assert latencies[0] == 0 and latencies == sorted(set(latencies))
    for mhz in (5, 100, 300):
        assert run(top, mhz) == [mix(x) for x in XS]


def test_pipelined_values_are_the_same_on_every_engine(engine):
    def body(x):
        total = Reg(U32, init=7)
        total.drive(U32.wrap(total + mix(x, 2)))
        return delay(total * x, 24, init=5) + mix(x, 3)

    totals = [(7 + sum(mix(x, 2) for x in XS[:n])) * XS[n] for n in range(len(XS))]
    expected = [(late + mix(x, 3)) % 2**32 for late, x in zip([5] * 24 + totals, XS)]
    assert run(design(body), 150, engine=engine) == expected


@pytest.mark.parametrize("target", [ECP5, "fpga.xc7", "fpga.ice40", "asic", "generic"])
def test_every_path_fits_the_period(target):
    random = Random(target)
    mhz = {"fpga.ice40": 30, "asic": 900}.get(target, 120) * random.uniform(0.8, 1.2)
    netlist = compile_design(design(lambda x: mix(x * x >> x[:3]) // 10), target, mhz)
    assert netlist.latency > 3
    clock = Clock(target, mhz)
    assert Analysis(netlist, clock.chip).longest().delay <= clock.budget
    assert refuse_slow_paths(clock, netlist) is None
    beyond = 1.05 * float(clock.reached(Analysis(netlist, clock.chip).longest().delay))
    assert "may not meet" in refuse_slow_paths(Clock(target, beyond), netlist)


def test_a_design_that_is_fast_enough_keeps_its_hierarchy():
    top = design(lambda x: instance(design(lambda x: x + 1), x=x).y)
    netlist = compile_design(top, ECP5, 100)
    assert (netlist.latency, netlist.clocked, len(netlist.instances)) == (0, False, 1)


def test_small_instances_cost_no_more_than_their_logic(tmp_path):
    step = design(lambda x: mix(x, 1))

    def placed(x):
        for number in range(12):
            x = instance(step, f"step{number}", x=x).y
        return x

    def written_out(x):
        for _ in range(12):
            x = mix(x, 1)
        return x

    nested, flat = (compile_design(design(body), ECP5, 60) for body in (placed, written_out))
    assert 0 < nested.latency == flat.latency < 6
    assert register_bits(nested) == register_bits(flat)
    build(design(placed), target=ECP5, clock_mhz=60, out=tmp_path)
    instances = json.loads((tmp_path / "manifest.json").read_text())["instances"]
    assert "Design.step11" in [entry["path"] for entry in instances]


def test_registers_go_where_signals_are_narrow():
    slow = compile_design(design(lambda x: mix(x, 12)), ECP5, 150)

    def narrowed_early(x):  # one bit to carry, and not 32
        return mix(x, 12) ^ (x == 12345)

    def widened_late(x):  # two bits to carry, and not 32
        return mix(x, 12) ^ U32.wrap(x[:2] * 0x5555_5555)

    for body, bits in (narrowed_early, 1), (widened_late, 2):
        netlist = compile_design(design(body), ECP5, 150)
        assert netlist.latency <= slow.latency + 1
        assert register_bits(netlist) <= register_bits(slow) + bits * netlist.latency + 2 * 32


def test_stages_placed_by_hand_stay_and_are_used():
    staged = design(lambda x: stage(stage(x + 1) + x))
    assert compile_design(staged, ECP5, 150).latency == 2

    def beside(x):
        late = x
        for _ in range(8):
            late = stage(late)
        return late ^ mix(x, 4)

    assert compile_design(design(beside), ECP5, 150).latency == 8
    assert run(design(beside), 150) == [x ^ mix(x, 4) for x in XS]


def test_a_fixed_latency_is_spread_along_the_logic():
    fixed = design(mix, latency=9)
    netlist = compile_design(fixed, ECP5, 150)
    assert netlist.latency == 9
    assert run(fixed, 150) == [mix(x) for x in XS]
    parent = design(lambda x: instance(fixed, x=x).y)
    assert compile_design(parent, ECP5, 150).latency == 9


@pytest.mark.parametrize(("latency", "mhz"), [(0, 150), (1, 250)])
def test_a_fixed_latency_that_is_too_short_says_what_it_reaches(latency, mhz):
    with pytest.raises(DesignError, match=r"can take no stage reaches about \d+ MHz") as raised:
        compile_design(design(mix, latency=latency), ECP5, mhz)
    assert "x = (x + (x >> 3)" in str(raised.value)


def test_a_module_of_latency_zero_gets_registers_around_it_and_none_inside():
    rigid = design(lambda x: mix(x, 2), latency=0)
    top = design(lambda x: mix(instance(rigid, x=U32.wrap(mix(x, 2))).y, 2))
    netlist = compile_design(top, ECP5, 100)
    assert netlist.latency == 2
    assert [node.attr.netlist.latency for node in netlist.instances] == [0]
    assert run(top, 100) == [mix(mix(mix(x, 2), 2), 2) for x in XS]


def test_a_body_pipelined_by_hand_keeps_its_declared_latency():
    @module
    class ByHand:
        x = Input(U32)
        y = Output(U32)

        @reference
        def definition(self):
            self.y.drive(mix(self.x))

        @implementation(latency=2)
        def late(self):
            self.y.drive(delay(mix(self.x), 2))

    top = design(lambda x: instance(ByHand(), x=x).y + x)
    assert run(top, 150) == [(mix(x) + x) % 2**32 for x in XS]


def test_a_slow_loop_is_reported_with_its_lines_and_its_rate():
    def body(x):
        state = Reg(U32)
        squared = state * state
        state.drive(U32.wrap(squared + x))
        return state

    with pytest.raises(DesignError) as raised:
        compile_design(design(body), ECP5, 200)
    text = str(raised.value)
    assert "cannot meet 200 MHz on fpga.ecp5: a feedback loop reaches about" in text
    assert "squared = state * state" in text and "state.drive(U32.wrap(squared + x))" in text
    reached = int(text.split("about ")[1].split()[0])
    assert "the loop's registers: state\n" in text
    assert Compilation(design(body), ECP5, reached).doubts == []
    (doubt,) = Compilation(design(body), ECP5, reached * 1.2).doubts
    assert f"a feedback loop reaches about {reached} MHz" in doubt
    with pytest.raises(DesignError):
        compile_design(design(body), ECP5, reached * 2)


def test_a_refusal_names_the_registers_of_a_loop_inside_an_instance():
    def body(x):
        y = Wire(U32)
        older = delay(delay(y))
        y.drive(U32.wrap(older * x))
        return y

    top = design(lambda x: instance(design(body, latency=0), "inner", x=x).y, latency=0)
    with pytest.raises(DesignError, match=r"the loop's registers: .*inner\.older"):
        compile_design(top, ECP5, 400)


def test_plain_logic_is_never_refused_as_synthesis_may_shrink_it():
    def body(x):
        state = crc = Reg(U32)
        for bit in range(32):
            crc = mux(crc[0] ^ x[bit], crc >> 1 ^ 0xEDB8_8320, crc >> 1)
        state.drive(crc)
        return state

    (doubt,) = Compilation(design(body), ECP5, 150).doubts
    assert doubt.startswith("Design may not meet 150 MHz on fpga.ecp5: a feedback loop")


def test_a_requirement_adds_no_latency_and_names_its_own_cycle():
    def checked(x):
        y = mix(x)
        require(mix(y, 20) != mix(mix(XS[5]), 20), "not that one")
        return y

    top = design(checked)
    assert compile_design(top, ECP5, 150).latency == compile_design(design(mix), ECP5, 150).latency
    with pytest.raises(LaunchError, match="cycle 5"):
        run(top, 150)


def test_an_extern_that_cannot_be_seen_into_gets_a_cycle_to_itself():
    @externmodule
    class Opaque:
        x = Input(U32)
        y = Output(U32)

    top = design(lambda x: instance(Opaque(), x=U32.wrap(x + 3)).y + x)
    netlist = compile_design(top, ECP5, 50)
    assert (netlist.latency, netlist.instances[0].attr.latency) == (2, 1)


def memory(x, depth=1024):
    words = Memory(U32, depth)
    words.write(x[:3], x)
    return mix(words[x[3:6] + x[20:]], 3)


def test_a_large_memory_is_read_straight_into_a_register():
    netlist = compile_design(design(memory), ECP5, 100)
    (read,) = (i for i, node in enumerate(netlist.nodes) if node.op is ops.READ)
    assert {node.op for node in netlist.nodes if read in node.args} == {ops.STAGE}
    small = [x % 64 for x in XS]
    found = Model(design(memory), target=ECP5, clock_mhz=100, engine="python")(x=small).y
    words, expected = {}, []
    for x in small:
        expected.append(mix(words.get(x >> 3, 0), 3))
        words[x % 8] = x
    assert found.tolist() == expected


def deep_enough(x):
    words = Memory(U32, 1024)
    words.write(x[:10], x)
    return words[x[10:20]]


def test_a_block_ram_with_no_multiplexer_after_it_reaches_140_mhz():
    fast_enough = Compilation(design(deep_enough), ECP5, 140)
    assert fast_enough.doubts == []
    assert fast_enough.hardware.latency == 1  # in LUTs it would be slower still
    (doubt,) = Compilation(design(memory), ECP5, 140).doubts  # its address can run past the depth
    assert "a path from a block RAM" in doubt


def test_a_block_ram_is_doubted_at_150_mhz_but_not_refused():
    """It routes at 143 to 147 MHz, and the shortest wire would allow 154."""
    (doubt,) = Compilation(design(deep_enough), ECP5, 150).doubts
    assert "a path from a block RAM reaches about 144 MHz" in doubt


def estimate(body):
    return Analysis(compile_design(design(body), ECP5), Clock(ECP5, 100).chip).longest().delay


def test_an_ecp5_subtracts_as_quickly_as_it_adds():
    assert estimate(lambda x: x[:16] - x[16:]) == estimate(lambda x: x[:16] + x[16:])


def test_a_shift_is_no_slower_for_sharing_its_zeros_with_other_logic():
    def path(others):
        b = Builder()
        x, y, z = (b.append(Node(ops.INPUT, 8, False, (), number)) for number in range(3))
        shifted = b.apply(ops.CONCAT, x, b.const(0), attr=(8, 1), width=9)
        for _ in range(others):
            b.append(Node(ops.EQ, 1, False, (z, b.const(0))))
        total, chip = b.apply(ops.ADD, shifted, y), Clock(ECP5, 100).chip
        return chip.arcs(b.nodes, chip.costs(b.nodes))[total]

    assert path(100) == path(0)


def test_a_block_ram_that_is_too_slow_is_named():
    with pytest.raises(DesignError, match=r"a path from a block RAM reaches about 1\d\d MHz"):
        compile_design(design(memory), ECP5, 250)


@pytest.mark.parametrize("cycles", [19, 20, 35, 36, 100])
def test_a_long_delay_becomes_ram_and_keeps_its_enable_and_reset(cycles):
    @module
    class Line:
        x = Input(U32)
        go = Input(Bit)
        y = Output(U32)

        @reference
        def definition(self):
            self.y.drive(delay(self.x, cycles, init=9, enable=self.go))

    assert register_bits(compile_design(Line(), ECP5, 80)) < 4 * 32
    random, rows = Random(cycles), 600
    x, go = [random.getrandbits(32) for _ in range(rows)], random.choices([0, 1, 1], k=rows)
    rst = [int(row in (7, 300)) for row in range(rows)]
    held, expected = [9] * cycles, []
    for row in range(rows):
        expected.append(held[0])
        held = [9] * cycles if rst[row] else [*held[1:], x[row]] if go[row] else held
    model = Model(Line(), target=ECP5, clock_mhz=80, engine="python")
    assert model(x=x, go=go, rst=rst).y.tolist() == expected


@pytest.mark.parametrize("wrap", [lambda top: top, streamed], ids=["plain", "streamed"])
def test_a_long_delay_is_ram_with_no_clock_where_the_target_has_ram(wrap):
    def deepest(target):
        nodes = flatten(compile_design(wrap(design(lambda x: delay(x, 64))), target)).nodes
        return max((node.attr.depth for node in nodes if node.is_ram), default=0)

    assert deepest(ECP5) == deepest("fpga.ice40") == 64
    assert deepest("asic") == deepest(None) < 16


def test_a_named_register_in_a_long_delay_stays_a_register():
    top = design(lambda x: delay(delay(x, 30).named("middle"), 30))
    nodes = compile_design(top, ECP5).nodes
    assert [node.op for node in nodes if node.name == "middle"] == [ops.REG]
    assert sum(node.is_ram for node in nodes) == 2
    found = Model(top, target=ECP5, engine="python", probes=["middle"])(x=XS)
    assert found["middle"].tolist() == [0] * 30 + XS[:-30]


@pytest.mark.slow
def test_a_long_wait_for_the_pipeline_becomes_ram_or_a_shift_register():
    top = design(lambda x: mix(x, 100) ^ x)

    def depths(target, mhz):
        nodes = compile_design(top, target, mhz).nodes
        return [node.attr.depth for node in nodes if node.op is ops.MEMORY]

    assert depths(ECP5, 80) == [64]
    assert set(depths(ECP5, 180)) == {32}  # block RAM is too slow
    assert depths("fpga.xc7", 180) == depths("asic", 1000) == []
    assert run(top, 80) == run(top, 180) == [mix(x, 100) ^ x for x in XS]


def test_a_streamed_design_is_pipelined_inside_its_streams():
    def body(x):
        total = Reg(U32)
        total.drive(U32.wrap(total + mix(x)))
        return mix(total)

    model = Model(streamed(design(body)), target=ECP5, clock_mhz=100, engine="python")
    assert model.latency == 0
    random, sim, sent, received = Random(0), model.start(), 0, []
    while len(received) < 40:
        valid, ready = random.random() < 0.7, random.random() < 0.7
        out = sim.step(s_axis_tdata=XS[sent], s_axis_tvalid=valid, m_axis_tready=ready)
        sent += bool(valid and out.s_axis_tready[0])
        received += [int(out.m_axis_tdata[0])] * bool(ready and out.m_axis_tvalid[0])
    assert received == [mix(sum(map(mix, XS[:n])) % 2**32) for n in range(40)]


@pytest.mark.parametrize("mhz", [0, -5, float("nan"), float("inf"), "200", True])
def test_a_senseless_clock_is_refused(mhz):
    with pytest.raises(InputError, match="a positive number of MHz"):
        compile_design(design(mix), ECP5, mhz)


def test_a_clock_in_hertz_is_refused():
    with pytest.raises(DesignError, match=r"nothing on fpga\.ecp5 runs at 1e\+08 MHz"):
        compile_design(design(mix), ECP5, 100e6)


def test_an_operation_with_too_many_parts_is_refused_before_it_is_split():
    wide = UInt(30_000)
    top = design(lambda x: (wide.wrap(x << x[:15]) // wide.wrap(x << x[16:31])).popcount())
    with pytest.raises(DesignError, match="more than 5,000,000 operations"):
        compile_design(top, ECP5, 200)
