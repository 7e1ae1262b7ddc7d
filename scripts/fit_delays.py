"""Fits a family's delays to designs that are placed and routed, and adds them to its table.

python -m scripts.fit_delays fpga.ecp5 --designs 69
python -m scripts.fit_delays fpga.ecp5 --designs 69 --kernels 20 --refine

The designs are random ones, memories, and the kernels of scripts/kernels.py at three clocks. Each
is pipelined by the table as it then is, and takes some seconds to route. Its netlist and its rate
are kept in a folder, so a later run routes only the designs that are new. A pipeliner leans on a
table's errors, so refine a first fit on designs that it has pipelined.
"""

from __future__ import annotations

import argparse
import json
import pickle
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, islice, product
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import least_squares

from hwgen.compiler.compilation import Compilation
from hwgen.ir import Netlist
from hwgen.lang import Design
from hwgen.passes.pipelining.clock import Clock, chip_of, opened
from hwgen.passes.pipelining.paths import Analysis
from hwgen.synthesis.jobs import prepare
from hwgen.synthesis.routing import stages
from hwgen.targets import FAMILIES, Delays, delays_of
from hwgen.targets.delays import TABLES, from_table
from hwgen.tools.files import write_atomically
from scripts.kernels import DESIGNS
from scripts.random_designs import Lookup, random_design

FIXED = ("register", "invert", "dsp_inside", "ram_launch", "multiply", "equal")
"""These are mostly the cells' own delays, which the probes show exactly. A wide test keeps its
probe's delay too: synthesis often makes it deeper than a fit expects, and a fast clock then misses.
"""
NOISE = 0.07
"""About how far a rate is from any prediction, as a share of it."""
ROUNDS = 5
MET = 0.95
"""The share of pipelines that the margin lets meet their clocks."""
FOLDS = 4
LARGE = (1000, 1000, 1500, 1500, 2500, 2500)
"""The LUTs of the last few random designs, which show how wires grow."""


class Case(NamedTuple):
    name: str
    design: Design
    mhz: int


class Sample(NamedTuple):
    netlist: Netlist
    period: float
    """As routed, in picoseconds."""


class Sloped:
    """A delay, with how much it grows with each figure of the table."""

    __slots__ = ("slopes", "value")

    def __init__(self, value: float, slopes: np.ndarray) -> None:
        self.value, self.slopes = value, slopes

    def __add__(self, other: Any) -> Sloped:
        if isinstance(other, Sloped):
            return Sloped(self.value + other.value, self.slopes + other.slopes)
        return Sloped(self.value + other, self.slopes)

    def __mul__(self, other: Any) -> Sloped:
        if isinstance(other, Sloped):
            slopes = self.slopes * other.value + other.slopes * self.value
            return Sloped(self.value * other.value, slopes)
        return Sloped(self.value * other, self.slopes * other)

    def __sub__(self, other: Any) -> Sloped:
        return self + other * -1

    def __rsub__(self, other: Any) -> Sloped:
        return self * -1 + other

    def __truediv__(self, other: Any) -> Sloped:
        if isinstance(other, Sloped):
            return self * Sloped(1 / other.value, other.slopes / -(other.value**2))
        return self * (1 / other)

    def __round__(self) -> Sloped:
        return self

    def __float__(self) -> float:
        return float(self.value)

    def __bool__(self) -> bool:
        return bool(self.value)

    def __lt__(self, other: Any) -> bool:
        return self.value < float(other)

    def __eq__(self, other: object) -> bool:
        return self.value == getattr(other, "value", other)

    def __gt__(self, other: Any) -> bool:
        return self.value > float(other)

    __radd__, __rmul__, __floordiv__ = __add__, __mul__, __truediv__


class Figures:
    """A table as a vector. A curve is its rises, so that it can only go up."""

    def __init__(self, table: dict[str, Any], refines: bool) -> None:
        self.table = {key: value for key, value in table.items() if key != "fitted"}
        start = table["fitted"] if refines else table
        self.delays = {k: v for k, v in start["delays"].items() if k not in FIXED}
        self.curves = {k: v for k, v in start["curves"].items() if k not in FIXED}
        rises = (np.diff([0, *points.values()]) for points in self.curves.values())
        self.start = np.concatenate([[*self.delays.values()], *rises]).astype(float)
        self.spread = np.maximum(0.25 * self.start, 0.2 * table["delays"]["lut"])
        """How far each may well be from where it starts."""

    def fitted(self, vector: Any) -> dict[str, Any]:
        values = iter(vector)
        delays = {name: next(values) for name in self.delays}
        curves = {
            name: dict(zip(points, accumulate([next(values) for _ in points])))
            for name, points in self.curves.items()
        }
        probed = self.table["curves"]["equal"]
        curves["equal"] = {bits: delay - delays["stray"] for bits, delay in probed.items()}
        known = {key: self.table[key] for key in ("source", "margin")}
        return known | {
            "delays": self.table["delays"] | delays,
            "curves": self.table["curves"] | curves,
        }

    def as_delays(self, vector: Any) -> Delays:
        return from_table(self.table | {"fitted": self.fitted(vector)})


def cases(family: str, designs: int, kernels: int) -> Iterator[Case]:
    """Each clock leaves from 3 to 8 of the probes' LUTs in a cycle."""
    lut = json.loads((TABLES / f"{family}.json").read_text())["delays"]["lut"]
    for seed in range(designs):
        random = Random(f"clock {seed}")
        luts = random.choice([150, 200, 300, 500])
        luts = LARGE[seed - designs] if seed >= designs - len(LARGE) else luts
        mhz = round(120_000 / lut * 2.5 ** random.random())
        yield Case(str(seed), random_design(seed, luts), mhz)
    for bits, is_rom in product((6, 8, 10), (False, True)) if FAMILIES[family].lut_ram else ():
        yield Case(f"{'rom' if is_rom else 'ram'}-{bits}", Lookup(bits=bits, is_rom=is_rom), 10)
    for number, design in enumerate(islice(DESIGNS.values(), kernels)):
        for mhz in (round(142_000 / lut * times) for times in (1, 1.5, 2)):
            yield Case(f"kernel-{number}-{mhz}", design, mhz)


def samples(family: str, chosen: list[Case], folder: Path) -> Iterator[Sample]:
    folder.mkdir(parents=True, exist_ok=True)
    for name, design, mhz in chosen:
        if not (file := folder / f"{family}-{name}.pickle").exists():
            job = prepare(design, family, mhz, None, place=True)
            reached = job.measure().mhz
            print(f"design {name}: {reached:.0f} MHz of {mhz}", flush=True)
            write_atomically(file, pickle.dumps((job.netlist, 1e6 / reached)))
        netlist, period = pickle.loads(file.read_bytes())
        yield Sample(opened(netlist, chip_of(family)), period)


def predicted(family: str, netlist: Netlist, delays: Delays) -> Any:
    """The period. Every module that is left in the netlist is a DSP block."""
    chip = replace(chip_of(family), table=delays)
    block = next(iter(chip.blocks.values()))
    block = block._replace(delay=delays.dsp_setup, launch=delays.dsp_launch)
    chip.blocks = {node.attr.netlist: block for node in netlist.instances}
    return Analysis(netlist, chip).longest().delay + delays.register + delays.stray


def fit(family: str, figures: Figures, found: list[Sample]) -> np.ndarray:
    """Each round finds every design's slowest path, and fits to the slowest of those so far."""
    vector, units = figures.start + 1, np.eye(len(figures.start))
    measured = np.log([sample.period for sample in found])
    slopes, offsets = [], []
    for _ in range(ROUNDS):
        delays = figures.as_delays(map(Sloped, vector, units))
        periods = [predicted(family, sample.netlist, delays) for sample in found]
        slopes.append([period.slopes for period in periods])
        offsets.append([period.value - period.slopes @ vector for period in periods])
        paths, bases = np.array(slopes), np.array(offsets)

        def errors(trial: np.ndarray, paths: Any = paths, bases: Any = bases) -> np.ndarray:
            wrong = np.log((paths @ trial + bases).max(axis=0)) - measured
            return np.concatenate([wrong / NOISE, (trial - figures.start) / figures.spread])

        options = {"loss": "soft_l1", "f_scale": 1.5, "x_scale": figures.spread, "max_nfev": 40}
        vector = least_squares(errors, vector, bounds=(0, np.inf), **options).x
    return np.round(vector).astype(int)


def surprises(
    family: str, figures: Figures, chosen: list[Case], found: list[Sample]
) -> Iterator[float]:
    """Each routed period, over what a fit that left its design out predicts."""
    designs = list(dict.fromkeys(case.design for case in chosen))
    folds = [designs.index(case.design) % FOLDS for case in chosen]
    for left_out in range(FOLDS):
        rest = [sample for sample, fold in zip(found, folds) if fold != left_out]
        delays = figures.as_delays(fit(family, figures, rest).tolist())
        for sample, fold in zip(found, folds):
            if fold == left_out:
                yield sample.period / predicted(family, sample.netlist, delays)


def fills(family: str, chosen: list[Case]) -> Iterator[float]:
    """With the table as it now is, the share of its time that each slowest stage uses."""
    for _, design, mhz in chosen:
        clock, netlist = Clock(family, mhz), Compilation(design, family, mhz, insist=False).hardware
        delay = Analysis(opened(netlist, clock.chip), clock.chip).longest().delay
        if delay <= clock.budget and stages(netlist)[1]:
            yield (delay + clock.overhead) / (clock.budget + clock.overhead)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("family", choices=[name for name, f in FAMILIES.items() if f.placer])
    parser.add_argument("--designs", type=int, default=120, help="How many random ones.")
    parser.add_argument("--kernels", type=int, default=0, help="How many written ones.")
    parser.add_argument("--refine", action="store_true", help="Start from the last fit.")
    parser.add_argument("--folder", type=Path, default=Path("build", "delays"))
    options = parser.parse_args()
    family, file = options.family, TABLES / f"{options.family}.json"
    chosen = list(cases(family, options.designs, options.kernels))
    found = list(samples(family, chosen, options.folder))
    figures = Figures(json.loads(file.read_text()), options.refine)
    vector = fit(family, figures, found).tolist()
    ratios = list(surprises(family, figures, chosen, found))
    low, middle, high = np.percentile(ratios, [5, 50, 95])
    print(f"routed / predicted: {low:.2f} to {high:.2f} for nine in ten, median {middle:.2f}")

    def save(fitted: dict[str, Any]) -> None:
        text = json.dumps(figures.table | {"fitted": fitted}, indent=2)
        write_atomically(file, f"{text}\n".encode())
        delays_of.cache_clear()

    counts = (options.designs, "random designs"), (options.kernels, "kernels")
    used = " and ".join(f"{count} {kind}" for count, kind in counts if count)
    source = f"{figures.table['source']}, fitted on {used}"
    save(fitted := figures.fitted(vector) | {"source": source})
    margin = np.quantile(np.outer(ratios, list(fills(family, chosen))), MET)
    save(fitted | {"margin": round(float(margin), 3)})
    print(f"margin: {margin:.3f}")


if __name__ == "__main__":
    main()
