import numpy as np
import pytest

from hwgen import (
    Bit,
    Input,
    Memory,
    Model,
    Output,
    SInt,
    Struct,
    UInt,
    build,
    delay,
    externmodule,
    module,
    reference,
    stage,
    when,
)
from hwgen.ir import Node, Register, ops
from tests.verilog.netlists import Sketch, compare
from tests.verilog.programs import assert_portable, synthesise, yosys_file


def memories():
    s = Sketch()
    a, b, enable = s.input("a", 4, True), s.input("b", 3), s.input("value", 1)
    data = s.input("data", 70, True)
    contents = [(1, [-3]), (2, []), (5, [1, -2, 3]), (8, [7] * 6), (20, range(-9, 9))]
    for depth, init in contents:
        for ports in [(), (a, data, enable, b, a, s.const(1))]:
            memory = s.memory(66, depth, *ports, init=init, signed=True)
            for address in (a, b, s.const(4)):
                word = s.append(Node(ops.READ, 66, True, (memory, address)))
                held = Node(
                    ops.REG, 9, True, (s.bits(word, 1, 4, True), enable, s.reset), Register(-5)
                )
                for node in (held, Node(ops.STAGE, 70, False, (word,), Register(3)), s.nodes[word]):
                    s.output(f"y{len(s.outputs)}", s.append(node))
    return s.netlist(clocked=True)


@pytest.mark.parametrize("simulator", ["verilator", "icarus"])
def test_memories_and_registers_equal_python_ints_in_every_lane(simulator):
    compare(memories(), simulator)


@pytest.mark.parametrize("simulator", ["verilator", "icarus"])
def test_the_widest_register_has_its_power_up_value(simulator):
    init = 2**65536 - 3

    @module
    class Wide:
        x, y = Input(UInt(65536)), Output(UInt(65536))

        @reference
        def definition(self):
            self.y.drive(delay(self.x, init=init))

    out = Model(Wide(), target="generic", engine=simulator)(x=[init - 9, 5])
    assert [init - y for y in out.y] == [0, 9]


Pair = Struct(high=UInt(8), low=SInt(8))


@module
class Ram:
    depth: int = 256
    read: str = "delay"

    address = Input(UInt(8))
    target = Input(UInt(8))
    data = Input(UInt(16))
    write = Input(Bit)
    enable = Input(Bit)
    y = Output(UInt(16))

    @reference
    def definition(self):
        memory = Memory(Pair, self.depth)
        with when(self.write):
            memory.write(self.target, self.data.view(Pair))
        word = memory[self.address]
        late = stage(word) if self.read == "stage" else delay(word, enable=self.enable)
        self.y.drive(late.view(UInt(16)))


@pytest.mark.parametrize("design", [Ram(), Ram(depth=200), Ram(depth=200, read="stage")], ids=repr)
def test_a_registered_read_becomes_block_ram_that_gives_old_data(design, tmp_path):
    built = build(design, out=tmp_path)
    assert_portable(built)
    assert synthesise(built, "synth_ice40")["SB_RAM40_4K"] == 1
    defaults = tmp_path / "defaults.v"
    defaults.write_text("`define NO_ICE40_DEFAULT_ASSIGNMENTS\n")
    files = [defaults, yosys_file("ice40/cells_sim.v"), tmp_path / "synthesised.v"]

    @externmodule(name="Ram", verilog=files, clock="clk", reset="rst", latency=built.latency)
    class Synthesised:
        address, target, data = Input(UInt(8)), Input(UInt(8)), Input(UInt(16))
        write, enable, y = Input(Bit), Input(Bit), Output(UInt(16))

    rng = np.random.default_rng(0)
    inputs = {name: rng.choice([2, 3, 199, 200], 200) for name in ("address", "target")}
    inputs |= {name: rng.integers(0, 2, 200) for name in ("write", "enable")}
    inputs["data"] = rng.integers(0, 1 << 16, 200)
    expected = Model(design, engine="python")(**inputs).y
    assert Model(Synthesised(), engine="icarus")(**inputs).y.tolist() == expected.tolist()


def test_a_large_memory_makes_a_small_file(tmp_path):
    @module
    class Large:
        address, y = Input(UInt(24)), Output(UInt(16))

        @reference
        def definition(self):
            zeros = Memory(UInt(8), 1 << 24, init=[1, 2, 3])
            sevens = Memory(UInt(8), 1 << 16, init=[7] * 65_000 + [9] * 3 + [7] * 533)
            zeros.write(self.address, 5)
            self.y.drive(zeros[self.address] + sevens[self.address])

    (file,) = build(Large(), out=tmp_path).files
    assert file.stat().st_size < 2000
