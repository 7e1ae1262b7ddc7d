"""Yosys has no model of DP16KD, so the instance is compared with the one that it makes."""

import shutil
from pathlib import Path
from random import Random

import numpy as np
import pytest

from hwgen import Model, check
from hwgen.lib import rams
from hwgen.synthesis import yosys

TOP = """
module top(input clk, write, input [{bits}-1:0] to, read, input [{width}-1:0] word,
           output logic [{width}-1:0] found);
  {body}
endmodule
"""
INFERRED = """
  (* no_rw_check *) logic [{width}-1:0] words[1 << {bits}];
  initial $readmemh("words.hex", words);
  always @(posedge clk) begin
    if (write) words[to] <= word;
    found <= words[read];
  end
"""


def filled(width):
    random = Random(0)
    return rams.Ecp5Ram(
        width=width, init=tuple(random.getrandbits(width) for _ in range(18432 // width))
    )


def block(folder, ram, body):
    """The block's parameters, and the port bit or the constant at each of its pins."""
    shutil.copy(Path(rams.__file__).with_name("hwgen_ecp5_ram.sv"), folder / "block.sv")
    sizes = {"width": ram.width, "bits": ram.address_bits}
    (folder / "top.sv").write_text(TOP.format(body=body.format(**sizes), **sizes))
    (folder / "words.hex").write_text("\n".join(f"{word:x}" for word in ram.init))
    steps = ["synth_ecp5 -top top", "hierarchy -check", f"write_json {yosys.NETLIST}"]
    yosys.run(folder, [yosys.read(["block.sv", "top.sv"]), *steps], "mapping a RAM")
    top = yosys.module(folder, "top")
    ports = top["ports"].items()
    bits = {bit: f"{name}[{i}]" for name, port in ports for i, bit in enumerate(port["bits"])}
    (cell,) = (cell for cell in top["cells"].values() if cell["type"] != "$scopeinfo")
    return cell["parameters"], {
        pin: bits.get(bit, bit) for pin, (bit,) in cell["connections"].items()
    }


@pytest.mark.parametrize("width", [18, 36])
def test_it_is_wired_and_filled_as_yosys_does_but_for_its_register(tmp_path, width):
    ram = filled(width)
    plain, plain_pins = block(tmp_path, ram, INFERRED)
    ports = ".rst(1'b0), .enable(1'b1), .clk, .write, .to, .word, .read, .found"
    ours, pins = block(
        tmp_path, ram, f"hwgen_ecp5_ram #({width}, 20480'h{ram.packed():x}) u({ports});"
    )
    # Yosys writes by the byte enables, and hwgen by the port's clock enable.
    writing = {pin: "1" for pin, bit in plain_pins.items() if bit == "write[0]"} | {
        "CEA": "write[0]"
    }
    unused = {pin: "0" for pin, bit in plain_pins.items() if bit == "x"}
    assert pins == plain_pins | writing | unused | {"OCEA": "1"}
    modes = {"REGMODE_A": "OUTREG", "REGMODE_B": "OUTREG"}
    modes |= {"RESETMODE": "SYNC", "ASYNC_RESET_RELEASE": "SYNC"}
    assert ours == {name: v for name, v in plain.items() if "WRITEMODE" not in name} | modes


@pytest.mark.slow
def test_its_verilog_for_simulators_equals_its_model():
    found = check(filled(36), vectors=2000, engine="cpu")
    assert "Verilog compared with its model: hwgen_ecp5_ram" in str(found)


@pytest.mark.parametrize(("width", "bits"), [(40, 7), (20, 11)])
def test_blocks_make_up_any_size(width, bits):
    random = np.random.default_rng(0)
    words = random.integers(0, 1 << width, 1 << bits).tolist()
    model = Model(
        rams.BlockRam(width=width, address_bits=bits, init=tuple(words)),
        target="fpga.ecp5",
        engine="python",
    )
    to, read = random.choice(random.integers(0, 1 << bits, 20), (2, 100))
    write, word = random.integers(0, 2, 100), random.integers(0, 1 << width, 100)
    expected = [0, 0]
    for t in range(100):
        expected.append(words[read[t]])
        words[to[t]] = word[t] if write[t] else words[to[t]]
    assert model(write=write, to=to, word=word, read=read).found.tolist() == expected[:-2]
