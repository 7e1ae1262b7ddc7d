import pytest

from hwgen import Input, Output, SInt, UInt, build, module, reference
from hwgen.ir import ops
from hwgen.verilog.lowering import STRUCTURE
from hwgen.verilog.operations import EXPANSIONS, LOWERINGS
from tests.verilog.netlists import Sketch, compare, every_operation
from tests.verilog.programs import synthesise

SIMULATORS = ["verilator", "icarus"]


def test_every_operation_has_a_lowering():
    never_in_hardware = {*ops.NATIVE_FLOATS, ops.LANE, ops.WIRE}
    assert {*LOWERINGS, *EXPANSIONS, *STRUCTURE} == set(ops.OPS.values()) - never_in_hardware


@pytest.mark.parametrize(("simulator", "seed"), [("verilator", 0), ("icarus", 0), ("icarus", 3)])
def test_operations_on_mixed_widths_and_signs_equal_python_ints(simulator, seed):
    compare(every_operation(seed), simulator, seed=seed)


@pytest.mark.parametrize("simulator", SIMULATORS)
def test_operations_past_the_simulators_own_limits(simulator):
    s = Sketch()
    a, b, huge = s.input("a", 4200, True), s.input("b", 700, True), s.input("huge", 65_536)
    for op in (ops.DIV, ops.MOD, ops.MUL, ops.LT):
        s.output(op.name, s.apply(op, a, b))
    s.output("masked", s.apply(ops.XOR, huge, s.const(3**41_000)))
    s.output("extended", s.bits(b, 0, 20_000, True))
    compare(s.netlist(), simulator, cycles=6, lanes=1)


def test_a_signed_product_takes_one_multiplier(tmp_path):
    @module
    class Product:
        a, b, y = Input(SInt(16)), Input(UInt(16)), Output(SInt(32))

        @reference
        def definition(self):
            self.y.drive(self.a * self.b)

    cells = synthesise(build(Product(), out=tmp_path), "synth_ecp5 -run :map_ram")
    assert cells == {"MULT18X18D": 1}
