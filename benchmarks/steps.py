"""`sim.step` on one lane against cocotb on Verilator, each driven cycle by cycle from Python."""

from __future__ import annotations

import pickle
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np

from benchmarks.case import Case
from benchmarks.cases import CASES
from benchmarks.cocotb_peer import fastest_cocotb
from benchmarks.report import Table, figure, ratio
from designs.poly import Poly
from hwgen import Model, UInt, use
from hwgen.ir import Port
from hwgen.lib import Fifo
from hwgen.testing import run_bench

_CYCLES, _BATCH, _ROUNDS = 10_000, 500, 3
_PEER = """\
import pathlib, pickle, time

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import RisingEdge

@cocotb.test()
async def drive(dut):
    file, seen, times = pathlib.Path(__file__).with_name("data"), [], []
    {handles}
    edge = RisingEdge(dut.clk)
    Clock(dut.clk, 10, "ns", impl="gpi").start(start_high=False)
    for batch in pickle.loads(file.read_bytes()):
        start, shown = time.process_time(), []
        for {values}, in batch:
            {drive}
            await edge
            shown.append(({sample},))
        times.append(time.process_time() - start)
        seen += [[int(value) for value in row] for row in shown]
    file.write_bytes(pickle.dumps((min(times), seen)))
"""
_OWN = """\
def run(step, batch):
    shown = []
    for {values}, in batch:
        out = step({drive})
        shown.append(({sample},))
    return shown
"""
Batches = list[list[tuple[int, ...]]]
Timed = tuple[float, list[list[int]]]
"""The CPU seconds of the quickest batch, and the outputs of every cycle."""


def _peer(case: Case, batches: Batches) -> Timed:
    inputs, outputs = (
        [p.name for p in side] for side in (case.netlist.inputs, case.netlist.outputs)
    )
    text = _PEER.format(
        handles="; ".join(f"{name}_ = dut.{name}" for name in inputs + outputs),
        values=", ".join(inputs),
        drive="; ".join(f"{name}_.value = {name}" for name in inputs),
        sample=", ".join(f"{name}_.value" for name in outputs),
    )
    with tempfile.TemporaryDirectory() as folder, fastest_cocotb():
        Path(folder, "data").write_bytes(pickle.dumps(batches))
        Path(folder, "steps.py").write_text(text)
        run_bench(case.design, Path(folder, "steps.py"))
        timed: Timed = pickle.loads(Path(folder, "data").read_bytes())
    return timed


def _packed(port: Port, values: Any) -> int:
    fields = zip(port.fields, np.ravel(values).tolist())
    return sum(value % 2**field.width << field.lsb for field, value in fields)


def _own(case: Case, model: Model, batches: Batches) -> Timed:
    inputs, outputs, code = [p.name for p in case.netlist.inputs], case.netlist.outputs, {}
    text = _OWN.format(
        values=", ".join(inputs),
        drive=", ".join(f"{name}={name}" for name in inputs),
        sample=", ".join(f"out.{port.name}" for port in outputs),
    )
    exec(text, code)
    step, times, seen = model.start().step, [], []
    for batch in batches:
        start = time.process_time()
        shown = code["run"](step, batch)
        times.append(time.process_time() - start)
        seen += [list(map(_packed, outputs, row)) for row in shown]
    return min(times), seen


def _rates(case: Case) -> list[float]:
    """cocotb's and hwgen's. Both set every input and read every output in each cycle."""
    given, model = case.inputs((_CYCLES,)), case.model(1)
    columns = [np.broadcast_to(given[p.name], _CYCLES).tolist() for p in case.netlist.inputs]
    rows = list(zip(*columns))
    batches = [rows[start : start + _BATCH] for start in range(0, _CYCLES, _BATCH)]
    times = []
    for _ in range(_ROUNDS):
        (theirs, expected), (ours, seen) = _peer(case, batches), _own(case, model, batches)
        if seen[model.latency :] != expected[model.latency :]:
            raise AssertionError(f"cocotb and hwgen differ on {case.name}")
        times.append((theirs, ours))
    return [_BATCH / min(side) for side in zip(*times)]


def tables() -> Iterator[Table]:
    cases = [
        Case("FIFO of 16 bytes", "Clocked", lambda: Fifo(type=UInt(8), depth=16), ()),
        Case("Poly, pipelined", "Clocked", lambda: use(Poly(), "hard_blocks"), ()),
        *(case for case in CASES if case.group == "Clocked"),
    ]
    columns = ["Design", "cocotb on Verilator", "`sim.step`", "Ratio"]
    table, ratios = Table("One lane, step by step: thousands of cycles a second", columns), []
    for case in cases:
        theirs, ours = _rates(case)
        ratios.append(ours / theirs)
        table.add(case.name, figure(theirs / 1e3), figure(ours / 1e3), ratio(ours / theirs))
    table.add("**Geometric mean**", "", "", ratio(geometric_mean(ratios)))
    table.add("**Worst**", "", "", ratio(min(ratios)))
    yield table
