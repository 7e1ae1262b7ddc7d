"""`connect` against cocotbext-axi on Verilator, both filtering an image through the same driver."""

from __future__ import annotations

import os
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import cocotb
import numpy as np
from cocotb.task import bridge
from cocotb.triggers import RisingEdge

from benchmarks.cocotb_peer import fastest_cocotb
from benchmarks.report import Table, best_time, figure, ratio
from benchmarks.verilator import cpu_time
from designs.image_filter import Blur
from hwgen import Design, accelerator, streamed
from hwgen.host import connect
from sim.axi_host import Host, run_with_driver
from sim.images import blurred

WIDTH, HEIGHT, GAIN, TARGET = 1920, 1080, 1.25, "fpga"
PEER_LINES = 32
"""The peer's rate does not change during a job, so it is timed on this many lines, and scaled."""
RUNS = 4
"""Each side's time is the least of this many."""
IMAGE = np.random.default_rng(0).integers(0, 256, WIDTH * HEIGHT, np.uint8)


@cocotb.test()
@cocotb.parametrize(run=range(RUNS))
async def filter_some_lines(dut: Any, run: int) -> None:
    """At its fastest: with no logging or stalls, and waiting for the interrupt without polling."""
    pixels, mhz = IMAGE[: PEER_LINES * WIDTH], os.environ["MHZ"]
    period = 2 * round(5e5 / float(mhz or 100))
    host = Host(dut, 4 * len(pixels), period, period if mhz else None)
    await host.reset()
    source, result = (host.allocate(pixels.shape, np.uint8) for _ in range(2))
    source[:] = pixels
    registers = {"gain": GAIN, "done_enable": 1}
    for name, buffer in {"s_axis": source, "m_axis": result}.items():
        registers |= {f"{name}_address": buffer.device_address, f"{name}_count": len(buffer)}
    for name, value in (registers | {"start": 1}).items():
        await bridge(host.device.__setitem__)(name, value)
    start = time.process_time()
    await RisingEdge(dut.irq)
    seconds = time.process_time() - start
    assert np.array_equal(result, blurred(pixels, WIDTH, GAIN))
    Path(os.environ["FOLDER"], f"{run}.seconds").write_text(str(seconds))


def peer_times(top: Design, mhz: float | None) -> tuple[float, float]:
    """The seconds to build and start, and those that the whole image would take."""
    with tempfile.TemporaryDirectory() as folder, fastest_cocotb():
        start = cpu_time()
        with patch.dict(os.environ, FOLDER=folder, MHZ=str(mhz or "")):
            run_with_driver(top, __name__, Path(folder), target=TARGET, simulator="verilator")
        times = [float(file.read_text()) for file in Path(folder).glob("*.seconds")]
    return cpu_time() - start - sum(times), min(times) * HEIGHT / PEER_LINES


def own_times(top: Design, target: str | None) -> tuple[float, float]:
    """The seconds to compile, and for the whole image, with its copies to and from the memory."""
    start = cpu_time()
    with connect(top, "cpu", target=target) as device:
        device.gain = GAIN
        device.run(s_axis=[0], m_axis=1)
        ready = cpu_time()
        job = partial(device.run, s_axis=IMAGE, m_axis=len(IMAGE))
        result, seconds = job().m_axis, best_time(job, 0, RUNS, cpu_time)
    assert np.array_equal(result, blurred(IMAGE, WIDTH, GAIN))
    return ready - start, seconds


def tables() -> Iterator[Table]:
    columns = ["Clocks", "Runs on", "Compiling", "The image", "Ratio"]
    table = Table(f"Filtering a {WIDTH}x{HEIGHT} image, in CPU seconds", columns)
    for mhz in (None, 150):
        top = accelerator(streamed(Blur(width=WIDTH), static=["gain"]), mhz=mhz)
        clocks = "Two" if mhz else "One"
        compiling, theirs = peer_times(top, mhz)
        table.add(clocks, "cocotbext-axi and Verilator", figure(compiling), figure(theirs), "")
        for target in (TARGET, None):
            compiling, ours = own_times(top, target)
            name = f'`connect(top, target="{target}")`' if target else "`connect(top)`"
            table.add(clocks, name, figure(compiling), figure(ours), ratio(theirs / ours))
    yield table
