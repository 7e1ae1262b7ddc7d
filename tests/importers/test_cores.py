"""Three RISC-V cores that others wrote."""

import numpy as np
import pytest

from benchmarks.imported import CASES
from benchmarks.rates import peer_rate
from hwgen import (
    Bit,
    Input,
    Memory,
    Model,
    Output,
    Reg,
    UInt,
    Wire,
    instance,
    module,
    mux,
    reference,
    when,
)

U32 = UInt(32)
ADDRESSES = {"PicoRV32": "mem_addr", "SERV": "o_ibus_adr", "VexRiscv": "iBusWishbone_ADR"}


@pytest.mark.parametrize("case", CASES[: len(ADDRESSES)], ids=lambda case: case.name)
def test_every_output_matches_verilator_on_the_original_for_100_000_cycles(case):
    shape, model = (100_000,), case.model(1)
    inputs = case.inputs(shape)
    fetched = model(**inputs)[ADDRESSES[case.name]]
    assert len(np.unique(fetched[-5000:])) > 30, "the core has stopped"
    assert peer_rate(case, model, inputs, shape) > 0  # it raises if any output differs


def immediate(opcode, function, rd, rs1, value):
    return (value & 0xFFF) << 20 | rs1 << 15 | function << 12 | rd << 7 | opcode


def register(function, rd, rs1, rs2, opcode=0x33):
    return rs2 << 20 | rs1 << 15 | function << 12 | rd << 7 | opcode


def branch(function, rs1, rs2, words):
    n = 4 * words & 0x1FFF
    scattered = n >> 12 << 31 | (n >> 5 & 63) << 25 | (n & 30) << 7 | (n >> 11 & 1) << 7
    return scattered | register(function, 0, rs1, rs2, 0x63)


EQUAL, N, STEPS, T = 0, 1, 2, 3
COLLATZ = [
    immediate(0x03, 2, N, 0, 0x400),  # lw n, 0x400
    immediate(0x13, 0, STEPS, 0, -1),  # li steps, -1
    immediate(0x13, 0, STEPS, STEPS, 1),  # loop: addi steps, steps, 1
    immediate(0x13, 0, T, N, -1),  # addi t, n, -1
    branch(EQUAL, T, 0, 9),  # beqz t, done
    immediate(0x13, 7, T, N, 1),  # andi t, n, 1
    branch(EQUAL, T, 0, 5),  # beqz t, even
    immediate(0x13, 1, T, N, 1),  # slli t, n, 1
    register(0, N, N, T),  # add n, n, t
    immediate(0x13, 0, N, N, 1),  # addi n, n, 1
    branch(EQUAL, 0, 0, -8),  # j loop
    immediate(0x13, 5, N, N, 1),  # even: srli n, n, 1
    branch(EQUAL, 0, 0, -10),  # j loop
    register(2, 0, 0, STEPS, 0x23),  # done: sw steps, 0
    0x00100073,  # ebreak
]


@module
class Computer:
    """PicoRV32, with its program in a ROM and `n` at address 0x400."""

    n = Input(U32)
    result = Output(U32)
    halted = Output(Bit)

    @reference
    def wiring(self):
        data, awake, result = Wire(U32), Reg(Bit), Reg(U32)
        awake.drive(1)
        unused = dict.fromkeys(["pcpi_wr", "pcpi_rd", "pcpi_wait", "pcpi_ready", "irq"], 0)
        cpu = instance(CASES[0].design, resetn=awake, mem_ready=1, mem_rdata=data, **unused)
        rom = Memory(U32, len(COLLATZ), init=COLLATZ)
        data.drive(mux(cpu.mem_addr == 0x400, self.n, rom[cpu.mem_addr >> 2]))
        with when(cpu.mem_valid & cpu.mem_wstrb.any()):
            result.drive(cpu.mem_wdata)
        self.result.drive(result)
        self.halted.drive(cpu.trap)


def steps_to_one(n):
    return 0 if n == 1 else 1 + steps_to_one(3 * n + 1 if n % 2 else n // 2)


@pytest.mark.slow
def test_picorv32_runs_a_program_on_different_data_in_each_lane():
    numbers = range(1, 1025)
    out = Model(Computer(), engine="cpu").start(lanes=1024).step(8000, n=numbers)
    assert out.halted.all()
    assert out.result.tolist() == [steps_to_one(n) for n in numbers]
