"""Yosys has no model of MULT18X18D, so the instance is compared with the one that it makes."""

import shutil

import pytest

from hwgen.synthesis import yosys
from hwgen.targets import FAMILIES

TOP = """
module top(input clk, input {sign} [17:0] a, b, output [35:0] y);
  {body}
endmodule
"""


def block(folder, signed, body):
    """The block's parameters, and the port bit or the constant at each of its pins."""
    shutil.copy(FAMILIES["fpga.ecp5"].dsp.verilog, folder / "block.sv")
    (folder / "top.sv").write_text(TOP.format(sign="signed" * signed, body=body))
    steps = ["synth_ecp5 -top top", "hierarchy -check", f"write_json {yosys.NETLIST}"]
    yosys.run(folder, [yosys.read(["block.sv", "top.sv"]), *steps], "mapping a product")
    top = yosys.module(folder, "top")
    bits = {
        bit: f"{name}[{index}]"
        for name, port in top["ports"].items()
        for index, bit in enumerate(port["bits"])
    }
    (cell,) = (cell for cell in top["cells"].values() if cell["type"] != "$scopeinfo")
    assert cell["type"] == "MULT18X18D"
    pins = {pin: bits.get(bit, bit) for pin, (bit,) in cell["connections"].items()}
    return cell["parameters"], pins


@pytest.mark.parametrize("signed", [0, 1])
def test_it_is_wired_as_yosys_wires_a_product_but_for_its_registers(tmp_path, signed):
    plain, plain_pins = block(tmp_path, signed, "assign y = a * b;")
    ours, pins = block(tmp_path, signed, f"hwgen_ecp5_multiplier #({signed}) u(clk, a, b, y);")
    assert pins == plain_pins | {"CLK0": "clk[0]", "CE0": "1", "RST0": "0"}
    assert ours == plain | {f"REG_{at}_CLK": "CLK0" for at in ("INPUTA", "INPUTB", "OUTPUT")}
