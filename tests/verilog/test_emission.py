import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from hwgen import (
    Array,
    Bit,
    Input,
    LaunchError,
    Model,
    Output,
    Reg,
    SInt,
    Struct,
    UInt,
    build,
    delay,
    instance,
    module,
    reference,
    require,
    streamed,
    when,
)
from hwgen.cli.loading import load_design
from hwgen.ir import Node, Register, ops
from hwgen.syntax.names import KEYWORDS
from hwgen.tools import programs
from hwgen.verilog import emit
from tests.verilog.netlists import Sketch, compare
from tests.verilog.programs import assert_portable

FILES = sorted(Path(__file__).parents[2].glob("designs/*.py"))
DESIGNS = [file for file in FILES if re.search(r"^(@module|top =)", file.read_text(), re.M)]
AWKWARD = 'a "b" \\ */ /* {{0}} `c %d é\r\nverilator lint_on\n synopsys translate_off \\'


@pytest.mark.slow
@pytest.mark.parametrize("target", ["fpga", "asic"])
@pytest.mark.parametrize("file", DESIGNS, ids=lambda file: file.stem)
def test_every_example_is_portable(file, target, tmp_path):
    assert_portable(build(load_design(str(file)), target=target, out=tmp_path))


@module
class Module:
    input, reg, x, x_0, clk, delete, größe = (Input(UInt(4)) for _ in range(7))
    nothing = Input(UInt(0))
    logic, Module = Output(UInt(8)), Output(UInt(4))

    @reference
    def definition(self):
        total = self.input + self.reg + self.x + 2 * self.x_0 + self.clk + self.delete + self.größe
        last = Reg(UInt(4))
        last.drive(self.x)
        self.logic.drive(total.named("wire"))
        self.Module.drive(last)


def test_keywords_as_names_give_legal_verilog(tmp_path):
    built = build(Module(), out=tmp_path)
    assert_portable(built)
    ports = json.loads((tmp_path / "manifest.json").read_text())["ports"]
    assert built.top == "Module"
    assert {p["name"]: p["verilog"] for p in ports if p["name"] != p["verilog"]} == {
        "input": "input_1",
        "reg": "reg_1",
        "clk": "clk_1",
        "größe": "gro_e",
        "nothing": None,
        "logic": "logic_1",
        "Module": "Module_1",
    }
    inputs = {"input": 1, "reg": 2, "x": 3, "x_0": 4, "clk": 5, "delete": 6, "größe": 7}
    out = Model(Module(), engine="icarus")(2, nothing=0, **inputs)
    assert (out.logic.tolist(), out.Module.tolist()) == ([32, 32], [0, 3])


@pytest.mark.parametrize("simulator", ["verilator", "icarus"])
def test_every_keyword_can_name_a_port_a_register_and_a_module(simulator):
    s = Sketch("module")
    for word in sorted(KEYWORDS):
        s.output(
            f"{word}_1", s.append(Node(ops.STAGE, 2, False, (s.input(word, 2),), Register(0), word))
        )
    compare(s.netlist(clocked=True), simulator, cycles=3, lanes=1)


@pytest.mark.slow
def test_equal_names_are_numbered_and_give_way_to_the_users_own():
    s = Sketch()
    value = x = s.input("x", 8)
    for name in ["t"] * 20_000 + ["t_1"]:
        value = s.append(Node(ops.ADD, 8, False, (value, x), None, name))
    s.output("y", value)
    names = re.findall(r"wire \[7:0\] (\w+)", emit(s.netlist()).files["Top.sv"].decode())
    assert names == ["t", *(f"t_{n}" for n in range(2, 20_001)), "t_1"]


@pytest.mark.slow
def test_a_long_chain_needs_no_recursion():
    s = Sketch()
    value = x = s.input("x", 8)
    for step in range(100_000):
        value = s.apply([ops.ADD, ops.XOR][step % 2], value, x, width=8)
    s.output("y", value)
    assert emit(s.netlist()).files["Top.sv"].count(b"^") == 50_000


def adder(amount):
    @module
    class Add:
        x, y = Input(UInt(8)), Output(UInt(9))

        @reference
        def definition(self):
            self.y.drive(self.x + amount)

    return Add


def test_modules_of_one_name_stay_apart_and_equal_ones_are_shared(tmp_path):
    one, two = adder(1), adder(2)

    @module
    class Add:
        x, y = Input(UInt(8)), Output(UInt(11))

        @reference
        def definition(self):
            parts = [instance(design(), "part", x=self.x).y for design in (one, two, one)]
            self.y.drive(sum(parts))

    built = build(Add(), out=tmp_path)
    assert [path.name for path in built.files] == ["Add_Add.sv", "Add_Add_1.sv", "Add.sv"]
    placed = re.findall(r"(Add_\w+) (\w+) \(", built.files[-1].read_text())
    assert placed == [("Add_Add", "part"), ("Add_Add_1", "part_1"), ("Add_Add", "part_2")]
    assert Model(Add(), engine="icarus")(x=[10]).y.tolist() == [34]


def test_two_builds_can_be_read_together(tmp_path):
    def side(name, width):
        @module
        class Square:
            x, y = Input(UInt(width)), Output(UInt(2 * width))

            @reference
            def definition(self):
                self.y.drive(self.x * self.x)

        Square.__name__ = name
        return build(streamed(Square()), target="fpga.ecp5", clock_mhz=170, out=tmp_path / name)

    files = [*side("Rx", 12).files, *side("Tx", 16).files]
    names = {file.name for file in files}
    assert {"StreamedRx_Fifo.sv", "StreamedTx_hwgen_ecp5_multiplier.sv"} <= names
    assert len(names) == len(files)
    programs.run([programs.find("iverilog"), "-g2012", "-t", "null", *files], what="iverilog")


def test_only_a_pure_delay_is_named_as_one(tmp_path):
    @module
    class Flags:
        done, go, y = Input(Bit), Input(Bit), Output(UInt(3))

        @reference
        def definition(self):
            flags = [*map(Reg, [Bit])]
            with when(self.go):
                flags[0].drive(self.done)
            self.y.drive(flags[0] + delay(self.go, enable=self.done) + delay(self.done, 2))

    text = build(Flags(), out=tmp_path).files[0].read_text()
    assert len(re.findall(r"^  reg ", text, re.M)) == 4
    assert set(re.findall(r"\w+_d\d\w*", text)) == {"done_d1", "done_d2"}


def test_registers_are_joined_before_circt_takes_quadratic_time_over_it(tmp_path):
    @module
    class Lines:
        x, c, y = Input(UInt(8)), Input(Bit), Output(UInt(8))

        @reference
        def definition(self):
            self.y.drive(delay(delay(self.x, 20), 20, enable=self.c))

    mlir = build(Lines(), out=tmp_path).mlir
    assert [mlir.count(op) for op in ("sv.alwaysff", "sv.if")] == [1, 1]


def test_element_zero_is_lowest_and_the_first_field_highest(tmp_path):
    @module
    class Unpack:
        x = Input(Array(Struct(a=UInt(3), b=SInt(5)), 2))
        y = Output(UInt(3))

        @reference
        def definition(self):
            self.y.drive(self.x[1]["a"])

    assert "assign y = x[15:13];" in build(Unpack(), out=tmp_path).files[0].read_text()


@pytest.mark.parametrize("clocked", [False, True])
def test_text_stays_text(clocked, tmp_path):
    @module
    class Wordy:
        __doc__ = AWKWARD
        label: str = AWKWARD
        x, y = Input(UInt(8)), Output(UInt(9))

        @reference
        def definition(self):
            require(self.x != 3, AWKWARD)
            if clocked:
                Reg(UInt(8)).drive(self.x)
            self.y.drive((self.x + 1).named(AWKWARD))

    built = build(Wordy(), out=tmp_path)
    assert_portable(built)
    assert built.files[0].read_text().startswith('// a "b" \\ */ /* {{0}} `c %d é\n// > verilator')
    model = Model(Wordy(), engine="icarus")
    assert model(x=[1]).y.tolist() == [2]
    with pytest.raises(LaunchError, match=re.escape(AWKWARD)):
        model(x=[3])


def test_two_processes_write_the_same_bytes_with_no_machine_path(tmp_path):
    poly = next(file for file in DESIGNS if file.stem == "poly")
    script = "import sys, hwgen.cli; hwgen.cli.main(sys.argv[1:])"
    subprocess.run(
        [sys.executable, "-c", script, "build", poly, "--target", "fpga", "-o", tmp_path / "a"],
        check=True,
        env={**os.environ, "PYTHONHASHSEED": "1"},
    )
    build(load_design(str(poly)), target="fpga", out=tmp_path / "b")
    first, second = ({f.name: f.read_bytes() for f in (tmp_path / d).iterdir()} for d in "ab")
    assert first == second
    assert not any(bytes(poly.parent) in text or bytes(tmp_path) in text for text in first.values())
