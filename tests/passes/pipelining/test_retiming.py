"""A design's own registers move into its logic, and every cycle keeps its values."""

from collections import deque
from contextlib import nullcontext
from random import Random

import pytest

from hwgen import (
    Bit,
    DesignError,
    Domain,
    Input,
    Model,
    Output,
    UInt,
    Wire,
    delay,
    module,
    reference,
    reset_when,
    streamed,
)
from hwgen.compiler import compile_design
from hwgen.compiler.compilation import Compilation
from hwgen.ir import ops
from hwgen.ir.names import Kept
from hwgen.passes.pipelining import Clock
from hwgen.passes.pipelining.clock import opened
from hwgen.passes.pipelining.paths import Analysis

ECP5 = "fpga.ecp5"
WORD, MASK = UInt(12), 0xFFF
OPERATIONS = [
    lambda a, b: a + b,
    lambda a, b: (a - b) ^ 0x5A5,
    lambda a, b: (a >> 3) + (b ^ a),
    lambda a, b: (a * b >> 5) + 1,
    lambda a, b: a + 3 * (a < b),
]


class Circuit:
    """Random logic between random delays. It runs on Python ints, and builds itself of signals."""

    def __init__(self, seed, feedback=True):
        random = Random(seed)
        self.steps, self.delays = [], []
        count = random.randint(1, 3)
        for _ in range(random.randint(4, 9)):
            known = 1 + count * feedback + len(self.steps)
            self.steps.append((random.choice(OPERATIONS), known - 1, random.randrange(known)))
        known = 1 + count * feedback + len(self.steps)
        for number in range(count):
            source = known - 1 if number == 0 else random.randrange(1, known)
            length = random.choice([1, 2, 3, 5, 8, 12, 16, 40] if number else [4, 8, 12, 16, 40])
            enable = random.choice(["always", "go", "go", "own"][: 3 + feedback])
            init = random.choice([0, random.getrandbits(12)])
            self.delays.append((source, length, init, enable, random.random() < 0.3))
        self.feedback, self.shows_logic = feedback, feedback and random.random() < 0.6

    def logic(self, x, old, wrap):
        values = [x, *(old[::-1] if self.feedback else [])]
        for operation, a, b in self.steps:
            values.append(wrap(operation(values[a], values[b])))
        y = values[-1] if self.shows_logic else old[0]
        return values, y ^ old[-1] if len(old) > 1 else y

    def run(self, rows):
        lines = [deque([init] * length, length) for _, length, init, _, _ in self.delays]
        for x, go, clear, rst in rows:
            old = [line[0] for line in lines]
            values, y = self.logic(x, old, lambda value: value & MASK)
            yield y
            enables = {"always": 1, "go": go, "own": go | old[0] & 1}
            for line, (source, length, init, enable, clears) in zip(lines, self.delays):
                if rst or (clears and clear):
                    line.extend([init] * length)
                elif enables[enable]:
                    line.append(values[source])

    def design(self, **options):
        def body(ports):
            old = [Wire(WORD) for _ in self.delays]
            values, y = self.logic(ports.x, old, WORD.wrap)
            enables = {"always": None, "go": ports.go, "own": ports.go | old[0][0]}
            for wire, (source, length, init, enable, clears) in zip(old, self.delays):
                with reset_when(ports.clear) if clears else nullcontext():
                    wire.drive(delay(values[source], length, init=init, enable=enables[enable]))
            ports.y.drive(y)

        ports = {"x": Input(WORD), "go": Input(Bit), "clear": Input(Bit), "y": Output(WORD)}
        return module(**options)(type("Loops", (), {**ports, "body": reference(body)}))()


def stimuli(seed, count=260):
    """Stretches with no stall, some and many, and resets of one cycle and of several."""
    random, rows = Random(seed), []
    while len(rows) < count:
        going = random.choice([1, 1, 0.7, 0.2])
        for _ in range(random.choice([1, 3, 20, 70])):
            go, clear = random.random() < going, random.random() < 0.01
            rows.append((random.getrandbits(12), int(go), int(clear), 0))
        rows += [(random.getrandbits(12), 1, 0, 1)] * random.choice([0, 0, 1, 1, 2])
    return rows


def lags(netlist):
    return [n for m in netlist.modules() for n in m.instances if n.attr.lagging]


def hardware(top, seed):
    """A model at the fastest of a few clocks that the design can meet."""
    target, scale = Random(seed).choice([(ECP5, 1), (ECP5, 1), ("fpga.xc7", 2), ("asic", 5)])
    for mhz in (200, 140, 90, 50, 20):
        try:
            model = Model(top, target=target, clock_mhz=mhz * scale, engine="python")
        except DesignError as error:
            assert "cannot meet" in str(error)
        else:
            return model
    raise AssertionError("no clock was met")


def agrees(seed, kind):
    """Whether registers moved. It raises if a value did."""
    circuit, rows = Circuit(seed, feedback=kind != "forward"), stimuli(seed)
    if kind == "streamed":
        rows = [(*row[:3], 0) for row in rows[:90]]
        model = hardware(streamed(circuit.design()), seed)
        sent = [{"x": x, "go": go, "clear": clear} for x, go, clear, _ in rows]
        found = model.transfers(s_axis=sent, stall=Random(seed).choice([0.1, 0.5])).m_axis
    else:
        model = hardware(circuit.design(**({} if kind == "free" else {"latency": 0})), seed)
        x, go, clear, rst = zip(*rows)
        found = model(x=x, go=go, clear=clear, rst=rst).y
    assert found.tolist() == list(circuit.run(rows)), f"seed {seed}"
    return bool(lags(model._netlist))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["free", "fixed", "forward", "streamed"])
def test_random_delays_keep_their_values_under_stalls_and_resets(kind):
    assert sum(agrees(seed, kind) for seed in range(2 if kind == "streamed" else 6)) >= 2


def looped(step, length):
    """y = step(x, y as it was `length` cycles ago)."""

    def body(ports):
        y = Wire(WORD)
        y.drive(WORD.wrap(step(ports.x, delay(y, length, init=3))))
        ports.y.drive(y)

    ports = {"x": Input(WORD), "y": Output(WORD), "body": reference(body)}
    return module(type("Loop", (), ports))()


def expected(step, length, xs, resets=()):
    line = deque([3] * length, length)
    for row, x in enumerate(xs):
        line.append(step(x, line[0]) & MASK)
        yield line[-1]
        line.extend([3] * length * (row in resets))


def cubic(x, old):
    return ((old * x >> 11) * old >> 9) + x


XS = [row[0] for row in stimuli(0)[:100]]
RESETS = (0, 30, 33, 70, 71)


def estimate(netlist, clock):
    return Analysis(opened(netlist, clock.chip), clock.chip).longest().delay


@pytest.mark.parametrize("engine", ["python", "cpu", "icarus"])
def test_products_in_a_long_loop_go_between_the_registers_of_dsp_blocks(engine):
    top, clock = looped(cubic, 16), Clock(ECP5, 150)
    netlist = compile_design(top, ECP5, 150)
    assert sum(node.attr.netlist.latency == 2 for node in netlist.instances) == 2
    assert estimate(netlist, clock) <= clock.budget
    model = Model(top, target=ECP5, clock_mhz=150, engine=engine)
    found = model(x=XS, rst=[int(row in RESETS) for row in range(len(XS))]).y
    assert found.tolist() == list(expected(cubic, 16, XS, RESETS))


def test_a_loop_may_give_all_its_registers_to_a_dsp_block():
    def product(x, old):
        return old * (x | 1)

    top = looped(product, 2)
    model = Model(top, target=ECP5, clock_mhz=180, engine="python")
    (line,) = lags(compile_design(top, ECP5, 180))
    assert not any(n.op is ops.REG and n.width > 1 for n in line.attr.netlist.nodes)
    found = model(x=XS, rst=[int(row in RESETS) for row in range(len(XS))]).y
    assert found.tolist() == list(expected(product, 2, XS, RESETS))


def test_a_loop_too_short_for_dsp_registers_still_gets_its_own_between_the_products():
    def delay_with(registers):
        top, clock = looped(cubic, registers), Clock(ECP5, 100)
        return estimate(Compilation(top, ECP5, 100, insist=False).hardware, clock)

    assert delay_with(3) <= Clock(ECP5, 100).budget < 0.7 * delay_with(1)


def test_a_loop_that_meets_the_clock_keeps_its_registers():
    top = looped(lambda x, old: old + (x * x * x >> 20), 8)
    netlist = compile_design(top, ECP5, 150)
    assert netlist.latency > 0 and not lags(netlist)


def test_a_kept_register_stays_where_it_is():
    def step(x, old):
        return cubic(x, old.kept())

    netlist = compile_design(looped(step, 16), ECP5, 150)
    assert lags(netlist)
    assert [node.op for node in netlist.nodes if isinstance(node.name, Kept)] == [ops.REG]


def test_a_probe_in_a_retimed_loop_shows_the_rows_of_the_reference():
    @module
    class Late:
        x = Input(WORD)
        y = Output(WORD)

        @reference
        def definition(self):
            new = Wire(WORD)
            self.y.drive(old := delay(new, 16, init=3))
            new.drive(WORD.wrap(cubic(self.x, old)).named("next"))

    model = Model(Late(), target=ECP5, clock_mhz=150, engine="python", probes=["next"])
    assert model.latency == 0
    assert model(x=XS)["next"].tolist() == list(expected(cubic, 16, XS))


def test_covers_do_not_change_where_registers_go():
    for seed in range(3):
        top = Circuit(seed).design()
        plain, covered = (
            Compilation(top, ECP5, 140, insist=False, points=points).hardware
            for points in (False, True)
        )
        assert plain.latency == covered.latency
        assert [n.attr.netlist.doc for n in lags(plain)] == [
            n.attr.netlist.doc for n in lags(covered)
        ]


@pytest.mark.parametrize("enabled", [False, True])
def test_an_asynchronous_reset_clears_retimed_registers_at_once(enabled):
    @module(latency=0)
    class Late:
        clock = Domain(clock="clk", reset="rst", asynchronous=True)
        x = Input(WORD)
        y = Output(WORD)

        @reference
        def definition(self):
            go = self.x[0] | self.x[1] if enabled else None
            self.y.drive(delay(WORD.wrap(cubic(self.x, self.x ^ 77)), 9, init=3, enable=go))

    rows = {"x": XS, "rst": [int(row in RESETS) for row in range(len(XS))]}
    assert lags(compile_design(Late(), ECP5, 150))
    found = Model(Late(), target=ECP5, clock_mhz=150, engine="python")(**rows).y
    assert found.tolist() == Model(Late(), engine="python")(**rows).y.tolist()


def test_registers_at_the_inputs_move_forward_where_the_latency_is_fixed():
    @module(latency=0)
    class Early:
        x = Input(WORD)
        go = Input(Bit)
        y = Output(WORD)

        @reference
        def definition(self):
            old = delay(self.x, 8, init=900, enable=self.go)
            self.y.drive(WORD.wrap(cubic(old, old ^ 77)))

    rows, line, wanted = stimuli(1), deque([900] * 8, 8), []
    for x, go, _, rst in rows:
        wanted.append(cubic(line[0], line[0] ^ 77) & MASK)
        line.extend([900] * 8 if rst else [x] * go)
    x, go, _, rst = zip(*rows)
    model = Model(Early(), target=ECP5, clock_mhz=150, engine="python")
    assert model(x=x, go=go, rst=rst).y.tolist() == wanted
