"""`hwgen test` against cocotb driving each cycle, and a later Verilator build against the first."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

from benchmarks.cocotb_peer import fastest_cocotb
from benchmarks.report import Table, figure, ratio
from benchmarks.verilator import cpu_time
from designs.poly import Poly
from hwgen import Model
from hwgen.checking.checker import Checker
from hwgen.checking.replaying import worth_running
from hwgen.compiler import compile_design
from hwgen.testing import run_bench
from hwgen.testing.simulation import simulate
from hwgen.tools import programs
from hwgen.verilog import emit

TARGET = "fpga"
PER_CYCLE = """\
import pathlib, random, time

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import RisingEdge

@cocotb.test()
async def drive(dut):
    xs = [random.getrandbits(32) for _ in range(30_000)]
    x, y, taps, edge, seen = dut.x, dut.y, dut.taps, RisingEdge(dut.clk), []
    Clock(dut.clk, 10, "ns", impl="gpi").start(start_high=False)
    start = time.process_time()
    for value in xs:
        x.value = value
        await edge
        seen.append((y.value, taps.value))
    rate = len(xs) / (time.process_time() - start)
    assert [int(y) for y, _ in seen[2:]] == [(62 + 42*x + 6*x**2 + 3*x**3) % 2**32 for x in xs[:-2]]
    pathlib.Path(__file__).with_name("rate").write_text(str(rate))
"""
ALONE = """\
module alone;
  reg clk = 0;
  reg [31:0] x, xs[0:{last}];
  Poly dut(.clk(clk), .rst(1'b0), .x(x));
  initial begin
    $readmemh("xs.hex", xs);
    for (int i = 0; i <= {last}; i++) begin
      x = xs[i];
      clk = 0;
      #5 clk = 1;
      #5;
    end
  end
endmodule
"""


def per_cycle_rate(simulator: str) -> float:
    """Of the loop alone, without the start or the comparison."""
    with tempfile.TemporaryDirectory() as folder, fastest_cocotb():
        Path(folder, "per_cycle.py").write_text(PER_CYCLE)
        run_bench(Poly(), Path(folder, "per_cycle.py"), target=TARGET, simulator=simulator)
        return float(Path(folder, "rate").read_text())


def bulk_rate(simulator: str, vectors: int) -> float:
    """Of the whole test once its build is cached: stimuli, reference, simulation and comparison."""
    times = []
    for _ in range(2):
        start = cpu_time()
        simulate(Poly(), target=TARGET, simulator=simulator, engine="cpu", vectors=vectors)
        times.append(cpu_time() - start)
    return vectors / min(times)


def icarus_alone_rate(vectors: int) -> float:
    """On the test's stimuli, with no cocotb and no output. No harness can be faster."""
    hardware = compile_design(Poly(), TARGET)
    verilog = emit(hardware)
    search = Checker(Poly(), vectors, 0, "cpu").compare("", hardware, recording=True).search
    (rows,) = next(worth_running(search, hardware, vectors)).inputs
    xs = rows.view("<u4").ravel().tolist()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file in verilog.synthesis:
            (folder / file).write_bytes(verilog.files[file])
        (folder / "xs.hex").write_text("".join(f"{x:x}\n" for x in xs))
        (folder / "alone.sv").write_text(ALONE.format(last=len(xs) - 1))
        command = [str(programs.find("iverilog")), "-g2012", *verilog.synthesis, "alone.sv"]
        programs.run(command, what="compiling with Icarus", cwd=folder)
        vvp, times = programs.find("vvp"), []
        for _ in range(2):
            start = cpu_time()
            programs.run([vvp, "a.out"], what="running Icarus", cwd=folder)
            times.append(cpu_time() - start)
    return len(xs) / min(times)


def first_result(coefficients: tuple[int, ...]) -> float:
    start = cpu_time()
    out = Model(Poly(coefficients=coefficients), target=TARGET, engine="verilator")(x=1)
    assert out.y[0] == sum(coefficients)
    return cpu_time() - start


def tables() -> Iterator[Table]:
    columns = ["Simulator", "Per-cycle cocotb", "`hwgen test`", "Ratio"]
    table = Table("Simulating Poly, in thousands of cycles a CPU second", columns)
    for simulator, vectors in (("verilator", 2_000_000), ("icarus", 50_000)):
        theirs, ours = per_cycle_rate(simulator), bulk_rate(simulator, vectors)
        table.add(simulator, figure(theirs / 1e3), figure(ours / 1e3), ratio(ours / theirs))
        if simulator == "icarus":
            bound = icarus_alone_rate(vectors)
            cells = figure(theirs / 1e3), figure(bound / 1e3), ratio(bound / theirs)
            table.add("icarus with no test at all, which bounds it", *cells)
    yield table
    with tempfile.TemporaryDirectory() as cache, patch.dict(os.environ, HWGEN_CACHE=cache):
        cold, second = first_result((1, 2, 3)), first_result((4, 5, 6, 7))
    columns = ["Empty cache", "A second design", "Ratio"]
    table = Table("From a design to Verilator's first result, in CPU seconds", columns)
    table.add(figure(cold), figure(second), ratio(cold / second))
    yield table
