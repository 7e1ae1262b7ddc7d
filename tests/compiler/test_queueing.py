"""A module with streams takes stages in its datapath, and gives the same transfers."""

from random import Random

import pytest

from hwgen import (
    Bit,
    DesignError,
    Input,
    Memory,
    Model,
    Output,
    Reg,
    SInt,
    Stream,
    UInt,
    accelerator,
    delay,
    ensure,
    instance,
    module,
    mux,
    reference,
    stage,
    streamed,
    when,
)
from hwgen.compiler import compile_design
from hwgen.lib import Fifo, Fork, Join
from hwgen.passes.pipelining import Clock, Pipeliner

ECP5, MHZ = "fpga.ecp5", 150
WORD, MASK = UInt(12), 0xFFF
ITEMS = Random(0).choices(range(1 << 12), k=60)
READY = [1] * 200 + [0] * 150 + Random(1).choices([0, 1], [2, 1], k=350) + [1] * 200


def cubic(x, y):
    return (x * y >> 7) * y >> 9


def passing(ports):
    ports.s.ready.drive(ports.m.ready)
    ports.m.valid.drive(ports.s.valid)
    return ports.s.data, ports.s.valid & ports.s.ready


def direct(ports):
    x, _ = passing(ports)
    ports.m.data.drive(WORD.wrap(cubic(x, x ^ 77)))


def registered(ports):
    x, moving = ports.s.data, ports.m.ready | ~ports.m.valid
    old = delay(x, init=900, enable=moving & ports.s.valid)
    ports.s.ready.drive(moving)
    ports.m.valid.drive(delay(ports.s.valid, enable=moving))
    ports.m.data.drive(delay(WORD.wrap(cubic(x, old)), enable=moving))


def summing(ports):
    x, taken = passing(ports)
    total, seen = Reg(WORD, init=5), Memory(WORD, 4)
    with when(taken):
        total.drive(WORD.wrap(total + cubic(x, x)))
        seen.write(x[:2], total)
    ports.m.data.drive(WORD.wrap(cubic(total, seen[x[:2]])))


def sums(items):
    total, seen = 5, [0] * 4
    for x in items:
        yield cubic(total, seen[x % 4])
        total, seen[x % 4] = total + cubic(x, x) & MASK, total


def dropping(ports):
    ports.s.ready.drive(ports.m.ready)
    ports.m.valid.drive(ports.s.valid & cubic(ports.s.data, ports.s.data)[3])
    ports.m.data.drive(ports.s.data)


def repeating(ports):
    """The datapath reads a register and a memory of the control."""
    count, table = Reg(UInt(2)), Memory(UInt(2), 4, [1, 0, 2, 3])
    times = table[ports.s.data[:2]]
    ports.m.valid.drive(ports.s.valid)
    ports.s.ready.drive(ports.m.ready & (count == times))
    with when(ports.m.valid & ports.m.ready):
        count.drive(mux(ports.s.ready, 0, count + 1).wrap(count.type))
        with when(ports.s.ready):
            table.write(ports.s.data[:2], ports.s.data[2:4])
    ports.m.data.drive(WORD.wrap(cubic(ports.s.data + count, ports.s.data + times)))


def repeats(items):
    table = [1, 0, 2, 3]
    for x in items:
        yield from (cubic(x + count, x + table[x % 4]) for count in range(table[x % 4] + 1))
        table[x % 4] = x >> 2 & 3


def design(body, options=None, **more):
    ports = {"s": Input(Stream(WORD)), "m": Output(Stream(WORD)), "body": reference(body), **more}
    return module(**options or {})(type("Top", (), ports))()


def composed(ports):
    left, right = instance(Fork(type=WORD), s_axis=ports.s).m_axis
    left = instance(design(direct), s=left).m
    both = [instance(Fifo(type=WORD, depth=4), s_axis=one).m_axis for one in (left, right)]
    pair = instance(Join(type=WORD), s_axis=both).m_axis
    pair.ready.drive(ports.m.ready)
    ports.m.valid.drive(pair.valid)
    ports.m.data.drive(WORD.wrap(cubic(*pair.data)))


CASES = {
    direct: lambda items: (cubic(x, x ^ 77) for x in items),
    registered: lambda items: map(cubic, items, [900, *items]),
    summing: sums,
    dropping: lambda items: (x for x in items if cubic(x, x) & 8),
    repeating: repeats,
    composed: lambda items: (cubic(cubic(x, x ^ 77) & MASK, x) for x in items),
}


def expected(body, items=ITEMS):
    return [value & MASK for value in CASES[body](items)]


def queues(netlist):
    return [module for module in netlist.modules() if module.name == "ResultQueue"]


@pytest.mark.slow
@pytest.mark.parametrize("body", CASES)
def test_it_meets_the_clock_with_the_same_transfers(body):
    netlist = compile_design(design(body), ECP5, 120)
    assert queues(netlist) and Pipeliner(Clock(ECP5, 120)).meets(netlist)
    model = Model(design(body), target=ECP5, clock_mhz=120, engine="python")
    for stall in (0, 0.6):
        assert model.transfers(s=ITEMS, stall=stall).m.tolist() == expected(body)


def exchange(model, rows):
    """The transfers in and out in each stretch between resets. Each row is valid, ready, reset."""
    valid, ready, reset = zip(*rows)
    data = [ITEMS[cycle % len(ITEMS)] for cycle in range(len(rows))]
    out = model(s_tdata=data, s_tvalid=valid, m_tready=ready, rst=reset)
    stretches = [([], [])]
    for cycle, (offers, takes, resets) in enumerate(rows):
        if resets:
            stretches.append(([], []))
            continue
        stretches[-1][0].extend([data[cycle]] * int(offers & out.s_tready[cycle]))
        stretches[-1][1].extend([int(out.m_tdata[cycle])] * int(takes & out.m_tvalid[cycle]))
    return stretches


@pytest.mark.slow
def test_it_passes_one_transfer_a_cycle_and_a_reset_drops_those_on_their_way():
    model = Model(design(registered), target=ECP5, clock_mhz=MHZ, engine="python")
    flowing, held, idle, reset = (1, 1, 0), (1, 0, 0), (0, 1, 0), (0, 1, 1)
    rows = [*[flowing] * 70, reset, *[held] * 40, reset, *[flowing] * 3, reset]
    stretches = exchange(model, [*rows, *[held] * 40, *[flowing] * 9, *[idle] * 45])
    assert len(stretches[0][0]) == 70 and len(stretches[0][1]) > 45
    for taken, given in stretches:
        assert given == expected(registered, taken)[: len(given)]
    assert len(given) == len(taken) > 9


def test_only_a_slow_stream_gets_a_queue_and_plain_inputs_count_when_a_transfer_is_taken():
    @module
    class Two:
        gain = Input(SInt(12))
        s = Input(Stream(SInt(12), last=True))
        slow = Output(Stream(SInt(20), last=True))
        fast = Output(Stream(SInt(12), last=True))

        @reference
        def definition(self):
            one, other = instance(Fork(type=self.s.type), s_axis=self.s).m_axis
            self.fast.drive(other)
            one.ready.drive(self.slow.ready)
            self.slow.valid.drive(one.valid)
            self.slow.last.drive(one.last)
            self.slow.data.drive(cubic(one.data, self.gain).wrap(SInt(20)))

    xs, gains = [-2000, 7, 1500, *[0] * 17], [1000, -2048, -999, *[1] * 17]
    valid, last = [1] * 3 + [0] * 17, [0, 1] * 10
    out = Model(Two(), target=ECP5, clock_mhz=MHZ, engine="python")(
        gain=gains, s_tdata=xs, s_tvalid=valid, s_tlast=last, slow_tready=1, fast_tready=1
    )
    assert out.fast_tvalid.tolist() == valid != out.slow_tvalid.tolist()
    assert out.slow_tdata[out.slow_tvalid == 1].tolist() == list(map(cubic, xs[:3], gains))
    assert out.slow_tlast[out.slow_tvalid == 1].tolist() == last[:3]


def flagged(ports):
    direct(ports)
    ports.odd.drive(ports.s.data[0])


@pytest.mark.parametrize(
    "top",
    [design(flagged, odd=Output(Bit)), design(direct, {"latency": 0})],
    ids=["plain", "fixed"],
)
def test_timing_that_something_else_may_rely_on_is_kept(top):
    with pytest.raises(DesignError, match="cannot meet 150 MHz"):
        compile_design(top, ECP5, MHZ)


def test_a_parent_may_rely_on_the_timing_of_its_instance():
    def parent(ports):
        inner = instance(design(direct), s=ports.s).m
        inner.ready.drive(ports.m.ready)
        ports.m.valid.drive(ports.s.valid)
        ports.m.data.drive(inner.data ^ ports.s.data)

    model = Model(design(parent), target=ECP5, clock_mhz=MHZ, engine="python")
    found = model.transfers(s=ITEMS[:20], stall=0.3).m.tolist()
    assert found == [x ^ y for x, y in zip(ITEMS[:20], expected(direct))]


def test_a_module_that_meets_its_clock_gets_no_queue():
    assert not queues(compile_design(design(summing), ECP5, 20))


@pytest.mark.slow
def test_an_assertion_in_the_datapath_still_fails():
    def body(ports):
        direct(ports)
        ensure(~ports.s.valid | (ports.m.data != expected(direct)[9]), "the tenth")

    model = Model(design(body), target=ECP5, clock_mhz=MHZ, engine="python")
    assert model.transfers(s=ITEMS[:9]).m.tolist() == expected(direct)[:9]
    with pytest.raises(Exception, match="the tenth"):
        model.transfers(s=ITEMS[:10])


@pytest.mark.slow
def test_an_accelerator_pipelines_its_kernel():
    assert queues(compile_design(accelerator(design(summing), mhz=120), ECP5))


@pytest.mark.slow
@pytest.mark.parametrize("interval", [1, 2])
def test_a_long_pipeline_at_a_fast_clock_keeps_its_results_out_of_block_ram(interval):
    @module
    class Long:
        x = Input(UInt(40))
        y = Output(UInt(40))

        @reference
        def definition(self):
            x = self.x
            for _ in range(70):
                x = stage(x ^ x >> 1)
            self.y.drive(x)

    top, clock = streamed(Long(), interval=interval), Clock(ECP5, MHZ)
    netlist = compile_design(top, ECP5, MHZ)
    memories = [node for module in netlist.modules() for node in module.nodes if node.is_ram]
    assert memories and not any(map(clock.chip.is_block_ram, memories))
    model = Model(top, target=ECP5, clock_mhz=MHZ, engine="cpu")
    out = model(900, s_axis_tdata=range(900), s_axis_tvalid=1, m_axis_tready=READY)
    wanted = out.s_axis_tready.nonzero()[0].tolist()
    assert len([cycle for cycle in wanted if cycle < 200]) == 200 // interval
    for _ in range(70):
        wanted = [x ^ x >> 1 for x in wanted]
    found = out.m_axis_tdata[(out.m_axis_tvalid & READY) == 1].tolist()
    assert found == wanted[: len(found)] and len(found) > 200
