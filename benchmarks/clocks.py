"""Clock rates after place and route on an ECP5, and the time that pipelining takes.

python -m benchmarks.clocks            # twenty designs at three clocks: some minutes
python -m benchmarks.clocks --route    # also the stages that routing takes away: half an hour
python -m benchmarks.clocks --retimed  # larger designs beside Yosys's retiming: about an hour
"""

from __future__ import annotations

import argparse
import math
import statistics
import sys
import time
from collections.abc import Iterable, Iterator
from functools import partial
from random import Random

import numpy as np

from benchmarks.kernels_to_clock import DESIGNS
from benchmarks.report import Table, figure, ratio
from designs.poly import Poly
from hwgen import FP32, Input, Output, SInt, UInt, module, mux, reference, use
from hwgen.compiler import compile_design
from hwgen.lang import Design
from hwgen.lib import ConstMatMul, Fir
from hwgen.lib.floats import FloatAdd, FloatFma, FloatMul
from hwgen.lib.multiply import Multiply
from hwgen.passes import balance, flatten
from hwgen.synthesis import report
from hwgen.synthesis.jobs import prepare
from hwgen.synthesis.measuring import measure
from hwgen.synthesis.routing import Attempt, fewest_stages, finish, once, stages
from hwgen.synthesis.yosys import resources
from hwgen.targets import family_of
from hwgen.verilog import emit

TARGET = "fpga.ecp5"
CLOCKS = (100, 150, 200)
ICE40_CLOCKS = (30, 45, 60)
RETIMING = (
    "synth_ecp5 -top {{top}} {options} -run :map_ffs; dffunmap; abc -dff -D 1; "
    "synth_ecp5 {options} -run map_ffs:"
)


def accuracy(names: Iterable[str], route: bool, ice40: bool) -> Iterator[Table]:
    """How often a pipeline meets its clock, and by how much it overshoots.

    Routing never loses a clock that was met, so without `route` it is tried only on the misses.
    """
    target, clocks = ("fpga.ice40", ICE40_CLOCKS) if ice40 else (TARGET, CLOCKS)
    columns = ["Design", *(f"{mhz} MHz" for mhz in clocks)]
    table = Table(f"MHz reached on {target} / cycles; after an arrow, with --route", columns)
    usual, settled = list[Attempt](), list[Attempt]()
    for name in names:
        cells, design = [], DESIGNS[name]
        for mhz in clocks:
            ready = partial(prepare, target=target, clock_mhz=mhz, part=None, place=True)
            tries = [finish(once(design, ready(design)))]
            if route or not tries[0].report.met:
                tries.append(finish(fewest_stages(design, ready)))
            usual.append(tries[0])
            settled.append(tries[-1])
            cells.append(" → ".join(map(_shown, tries)))
        table.add(name, *cells)
        print(*table.rows[-1], sep=" | ", file=sys.stderr, flush=True)
    yield table
    table = Table("In all", ["Pipelines", "Met", "Median overshoot", "Worst", "Cycles"])
    for way, found in ("By default", usual), (f"--route{' on the misses' * (not route)}", settled):
        shares = [a.report.fmax_mhz / a.report.clock_mhz - 1 for a in found]
        met = f"{sum(bool(a.report.met) for a in found)} of {len(found)}"
        figures = f"{statistics.median(shares):.1%}", f"{min(shares):.1%}"
        table.add(way, met, *figures, str(sum(map(_cycles, found))))
    yield table


def _cycles(attempt: Attempt) -> int:
    return stages(attempt.job.netlist)[1]


def _shown(attempt: Attempt) -> str:
    return f"{attempt.report.fmax_mhz:.0f} / {_cycles(attempt)}" + " (missed)" * (
        not attempt.report.met
    )


def designs() -> dict[str, Design]:
    random = np.random.default_rng(0)
    return {
        "FP32 add": FloatAdd(format=FP32),
        "FP32 multiply": FloatMul(format=FP32),
        "FP32 fused multiply-add": FloatFma(format=FP32),
        "64-bit multiply": Multiply(a_type=UInt(64), b_type=UInt(64)),
        "FIR, 16 taps of 16 bits": Fir(taps=random.integers(-(2**15), 2**15, 16), type=SInt(16)),
        # Its implementation for FPGAs is an extern, and nothing can pipeline the inside of that.
        "poly, from its reference": use(Poly(), "reference"),
        "ConstMatMul, 16x16 int8": ConstMatMul(
            matrix=random.integers(-128, 128, (16, 16)), type=SInt(8)
        ),
    }


def retimed(design: Design, latency: int, options: str) -> tuple[float, int]:
    """The rate and flip-flops with that many registers at the outputs, for Yosys to move."""
    job = prepare(design, TARGET, None, None, place=True)
    late = balance(flatten(job.netlist), latency).with_clock()
    found = measure(emit(late), RETIMING.format(options=options), job.placement)
    return found.mhz, resources(family_of(TARGET), found.cells)["flip_flops"]


def rates(names: Iterable[str]) -> Table:
    columns = ["Design", "MHz asked", "MHz", "Latency", "Flip-flops", "LUTs", "DSPs"]
    table = Table("ECP5 after place and route", [*columns, "Retimed: MHz", "Flip-flops"])
    for name in names:
        design = designs()[name]
        reports = [report(design, target=TARGET, clock_mhz=clock) for clock in CLOCKS]
        # ABC moves no register across a carry chain. So the peer gets the better of two flows:
        # without them, and with them and the longest of our pipelines.
        with_chains = retimed(design, reports[-1].latency, "")
        for clock, ours in zip(CLOCKS, reports):
            row = [clock, ours.fmax_mhz, ours.latency, ours.flip_flops, ours.luts, ours.dsps]
            row += max(with_chains, retimed(design, ours.latency, "-noccu2"))
            table.add(name, *(f"{cell:,.0f}" for cell in row))
            print(*table.rows[-1], sep=" | ", file=sys.stderr, flush=True)
    return table


@module
class Mixer:
    """A long run of operations, each on some recent values or on an input."""

    operations: int

    x = Input(UInt(16))
    k = Input(UInt(16))
    y = Output(UInt(16))

    @reference
    def definition(self) -> None:
        random, values = Random(0), [self.x, self.k]
        for step in range(self.operations):
            a, b = values[-1], random.choice([*values[-9:-1], self.k])
            kinds = (lambda: a + b, lambda: a ^ b, lambda: a - b, lambda: mux(a[step % 16], a, b))  # noqa: B023
            values.append(random.choice(kinds)().wrap(UInt(16)))
        self.y.drive(values[-1])


def growth() -> Table:
    table = Table("Time to compile for 150 MHz", ["Operations", "Latency", "CPU seconds", "Growth"])
    first = 0.0
    for operations, runs in (10_000, 3), (100_000, 1):
        seconds = math.inf
        for _ in range(runs):
            start = time.process_time()
            latency = compile_design(Mixer(operations=operations), TARGET, 150).latency
            seconds = min(seconds, time.process_time() - start)
        first = first or seconds
        table.add(f"{operations:,}", f"{latency:,}", figure(seconds), ratio(seconds / first))
    return table


def tables() -> Iterator[Table]:
    yield growth()


if __name__ == "__main__":  # too long for `python -m benchmarks`, until the results are cached
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="Only the designs whose names have one of these.")
    parser.add_argument("--route", action="store_true")
    parser.add_argument("--ice40", action="store_true", help="On an iCE40, at slower clocks.")
    parser.add_argument("--retimed", action="store_true")
    options = parser.parse_args()
    known = designs() if options.retimed else DESIGNS
    chosen = [name for name in known if any(word in name for word in options.words or [""])]
    found = [rates(chosen)] if options.retimed else accuracy(chosen, options.route, options.ice40)
    print(*found, sep="\n\n")
