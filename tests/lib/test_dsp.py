"""The blocks' models against the simulation models that Yosys ships, under cocotb."""

import re
from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from hwgen import Array, DesignError, Input, Model, Output, SInt, UInt, instance, module, reference
from hwgen.lib import DSP48E1, SB_MAC16, Multiply
from hwgen.tools import programs

VECTORS = 100_000
EITHER = (False, True)
XILINX = [
    DSP48E1(latency=latency, subtract=subtract, preadd=preadd)
    for latency, subtract, preadd in product(range(3), EITHER, EITHER)
]
LATTICE = [
    SB_MAC16(latency=latency, subtract=subtract, a_signed=a, b_signed=b)
    for latency, subtract, a, b in product(range(3), EITHER, EITHER, EITHER)
]


@module
class EveryXilinxMode:
    a = Input(SInt(30))
    b = Input(SInt(18))
    c = Input(SInt(48))
    d = Input(SInt(25))
    y = Output(Array(SInt(48), len(XILINX)))
    product = Output(SInt(73))

    @reference
    def definition(self):
        pins = {"A": self.a, "B": self.b, "C": self.c}
        with_d = {**pins, "D": self.d}
        self.y.drive([instance(b, **(with_d if b.preadd else pins)).P for b in XILINX])
        self.product.drive(
            instance(Multiply(a_type=SInt(48), b_type=SInt(25)), a=self.c, b=self.d).y
        )


@module
class EveryLatticeMode:
    a = Input(UInt(16))
    b = Input(UInt(16))
    c = Input(UInt(32))
    y = Output(Array(UInt(32), len(LATTICE)))
    product = Output(SInt(48))

    @reference
    def definition(self):
        def read(x, signed):
            return x.view(SInt(16)) if signed else x

        addend = {"C": self.c[16:], "D": self.c[:16]}
        self.y.drive(
            [
                instance(b, A=read(self.a, b.a_signed), B=read(self.b, b.b_signed), **addend).O
                for b in LATTICE
            ]
        )
        multiply = Multiply(a_type=SInt(16), b_type=UInt(32))
        self.product.drive(instance(multiply, a=read(self.a, True), b=self.c).y)


def stimuli(**types):
    """Every combination of corners, then random vectors."""
    rng = np.random.default_rng(0)
    lows = [-(1 << type.width - 1) if type.signed else 0 for type in types.values()]
    ends = [(low, low + (1 << type.width) - 1) for low, type in zip(lows, types.values())]
    corners = [{lo, lo + 1, max(lo, -1), 0, 1, hi // 2, hi // 2 + 1, hi} for lo, hi in ends]
    return {
        name: np.concatenate([column, rng.integers(lo, hi, VECTORS, endpoint=True)])
        for name, column, (lo, hi) in zip(types, zip(*product(*corners)), ends)
    }


def simulate(design, block, family, target, inputs, tmp_path, monkeypatch):
    """The outputs with the block's own model, once they equal those with the vendor's."""
    modelled = Model(design, engine="cpu")(**inputs)
    cells = programs.find("yosys").resolve().parents[1] / "share/yosys" / family / "cells_sim.v"
    text = re.search(rf"(?ms)^module {block.__name__}\b.*?^endmodule", cells.read_text())[0]
    vendor = tmp_path / f"{block.__name__}.v"
    vendor.write_text(f"{text}\n")
    monkeypatch.setattr(block._hwgen, "extern", replace(block._hwgen.extern, files=(vendor,)))
    simulated = Model(design, target=target, engine="verilator")(**inputs)
    assert np.array_equal(simulated.y, modelled.y)
    assert np.array_equal(simulated.product, modelled.product)
    return modelled


def test_dsp48e1_agrees_with_the_model_that_yosys_ships(tmp_path, monkeypatch):
    x = stimuli(a=SInt(30), b=SInt(18), c=SInt(48), d=SInt(25))
    out = simulate(EveryXilinxMode(), DSP48E1, "xilinx", "fpga.xc7", x, tmp_path, monkeypatch)
    low_a = (x["a"] + 2**24) % 2**25 - 2**24
    assert np.array_equal(out.y[:, 0] % 2**48, (x["c"] + low_a * x["b"]) % 2**48)


def test_sb_mac16_agrees_with_the_model_that_yosys_ships(tmp_path, monkeypatch):
    x = stimuli(a=UInt(16), b=UInt(16), c=UInt(32))
    out = simulate(EveryLatticeMode(), SB_MAC16, "ice40", "fpga.ice40", x, tmp_path, monkeypatch)
    assert np.array_equal(out.y[:, 0], (x["c"] + x["a"] * x["b"]) % 2**32)


@pytest.mark.parametrize("block", [DSP48E1, SB_MAC16])
def test_a_latency_that_the_block_lacks_is_refused(block):
    with pytest.raises(DesignError, match="has a latency of 0, 1 or 2, not 3"):
        block(latency=3)
