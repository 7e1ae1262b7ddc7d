"""`hwgen test`: simulating a target's Verilog, and comparing it with the reference."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hwgen.checking import replaying
from hwgen.checking.checker import Checker, kernel_of, unchecked_outputs
from hwgen.checking.observing import Judge, Vectors, counting_rows
from hwgen.checking.results import Unreached, caveats, coverage_of, percent
from hwgen.compiler import compile_design
from hwgen.compiler.compilation import Compilation
from hwgen.errors import HwgenError, Mismatch
from hwgen.ir import Netlist
from hwgen.lang import Design
from hwgen.lang.modules import REFERENCE
from hwgen.running.ports import Ports
from hwgen.running.vectors import read_rows
from hwgen.simulators import Observation, SimulatorProgram
from hwgen.verilog import refuse_calls, simulated_by

VECTORS = 10_000
_LATENCY_SEARCH = 64
"""How many cycles past an extern's declared latency its real one is looked for."""
_SUSPECTS = 4
"""How many externs are tried alone to explain a mismatch."""


@dataclass(frozen=True)
class Simulated:
    """What a simulation that passed has shown."""

    top: str
    target: str
    implementation: str
    latency: int
    simulator: str
    engine: str | None
    """The one that gave the reference, or None for stored vectors."""
    vectors: int
    seed: int | None
    externs: Mapping[str, str | None]
    """For each, whether its "verilog" or its "model" was simulated."""
    searched: int = 0
    """The rows on which the hardware's netlist was compared first, on an engine."""
    cycles: int = 0
    """The longest run of that search."""
    unchecked: tuple[str, ...] = ()
    limits: tuple[str, ...] = ()
    hazards: tuple[str, ...] = ()
    at_rest: tuple[str, ...] = ()
    coverage: float | None = None
    """Of that search."""
    unreached: tuple[Unreached, ...] = ()

    def __str__(self) -> str:
        source = f"the {self.engine} engine, seed {self.seed}" if self.engine else "the stored file"
        search = f"search: {self.searched:,} vectors, in runs of up to {self.cycles:,} cycles"
        lines = [
            f"{self.top} for {self.target}: {self.implementation}, latency {self.latency}",
            *(
                f"extern {name}: simulated from its {'model' if how == 'model' else 'Verilog'}"
                for name, how in self.externs.items()
            ),
            *[search] * bool(self.searched),
            *([] if self.coverage is None else [f"coverage: {percent(self.coverage)}"]),
            *caveats(self.unreached, (), self.unchecked, self.at_rest, self.limits, self.hazards),
            f"reference: {source}",
            f"PASS: {self.vectors:,} vectors agree in {self.simulator}",
        ]
        return "\n".join(lines)


def read_expected(design: Design, path: Path) -> Vectors:
    """A vector file with the inputs and outputs of a design."""
    ports = Ports(design)
    rows = read_rows(ports, path)
    inputs, outputs = ([rows[name] for name in names] for names in (ports.inputs, ports.outputs))
    return Vectors(inputs, rows[ports.reset], outputs)


def simulate(
    design: Design,
    *,
    target: str = "generic",
    simulator: str = "verilator",
    engine: str = "auto",
    vectors: int = VECTORS,
    seed: int = 0,
    clock_mhz: float | None = None,
    expected: Vectors | None = None,
    waves: Path | None = None,
) -> Simulated:
    """Raises `Mismatch` if they differ. `waves` records the lane that did, or else the first."""
    compilation = Compilation(design, target, clock_mhz)
    hardware = compilation.hardware
    refuse_calls(hardware)
    program = SimulatorProgram(hardware, simulator)
    verilog = program.verilog
    externs = {m.name: simulated_by(m, verilog) for m in verilog.modules if m.netlist.extern}
    implementation = "extern" if hardware.extern else hardware.implementation
    facts = hardware.name, target, implementation, hardware.latency, simulator
    name = name_of(hardware, (rule.name for rule in compilation.rules.used))
    try:
        if expected:
            judge = Judge(design, name, hardware, None, "cpu")
            count = replaying.simulate(program, judge, expected, None, waves)
            return Simulated(
                *facts, None, count, None, externs, unchecked=unchecked_outputs(design)
            )
        if kernel := kernel_of(design):  # which alone has a reference to compare with
            options = {"simulator": simulator, "engine": engine, "vectors": vectors, "seed": seed}
            mhz = hardware.domains[-1].mhz if target != "generic" or clock_mhz else None
            inner = simulate(kernel, target=target, clock_mhz=mhz, waves=waves, **options)  # type: ignore[arg-type]
        checker = Checker(design, vectors, seed, engine)
        pointed = (
            hardware if kernel else Compilation(design, target, clock_mhz, points=True).hardware
        )
        measured = _shape(pointed) == _shape(hardware)
        count = _compare(checker, name, program, waves, pointed if measured else None)
    except Mismatch as mismatch:
        if not hardware.extern:
            mismatch.hint = _blame_externs(compilation, hardware, simulator) or mismatch.hint
        if expected and hardware.streams:
            note = (
                "a stored file is compared cycle for cycle, and streams may have other timing than "
                f"the reference's: write it with `hwgen run --target {target}`, and compare the "
                "transfers with the reference's by running `hwgen test` without --expected"
            )
            mismatch.hint = "; ".join(filter(None, [mismatch.hint, note]))
        raise
    searches = [comparison.search for comparison in checker.comparisons.values()]
    searched, longest = min(s.compared for s in searches), max(s.longest for s in searches)
    trusted = unchecked_outputs(design), checker.limits(), checker.hazards(), checker.only_at_rest()
    result = Simulated(*facts, checker.engine, count, seed, externs, searched, longest, *trusted)
    if kernel:
        limits = tuple(dict.fromkeys(inner.limits + result.limits))
        result = replace(result, limits=limits, at_rest=inner.at_rest)
        return replace(result, coverage=inner.coverage, unreached=inner.unreached)
    if not measured:
        return result
    coverage, unreached = coverage_of(checker.coverage())
    return replace(result, coverage=coverage, unreached=unreached)


def _shape(hardware: Netlist) -> list[tuple[str, str, int]]:
    """Points keep logic alive, which could change what the compiler chooses."""
    return [(m.name, m.implementation, m.latency) for m in hardware.modules()]


def name_of(hardware: Netlist, rules: Iterable[str] = ()) -> str:
    """What a mismatch calls it. The hardware of a reference goes by what was put into it."""
    if hardware.extern:
        return "its Verilog"
    if hardware.implementation != REFERENCE:
        return hardware.implementation
    blocks = (module.name for module in hardware.modules(models=False) if module.extern)
    parts = " and ".join(dict.fromkeys([*(f"the rule {name}" for name in rules), *blocks]))
    return f"its hardware, with {parts}," if parts else "its hardware"


def _compare(
    checker: Checker,
    name: str,
    program: SimulatorProgram,
    waves: Path | None = None,
    with_points: Netlist | None = None,
) -> int:
    block = program.netlist
    try:
        return checker.simulate(name, program, waves, with_points)
    except Mismatch as mismatch:
        real = _real_latency(checker, program) if block.extern and block.clocked else None
        if real is not None and real != block.latency:
            mismatch.message = (
                f"{block.name} is declared with a latency of {block.latency}, "
                f"but its Verilog has a latency of {real}"
            )
            mismatch.hint = f"declare latency={real} in its @externmodule"
        raise


def _real_latency(checker: Checker, program: SimulatorProgram) -> int | None:
    """The latency, if there is one, at which an extern's Verilog agrees with its model."""
    block, reference = program.netlist, checker.reference
    search = checker.compare("", reference.netlist, recording=True, judging=False).search
    vectors = next(replaying.worth_running(search, block, VECTORS // 10))
    (cycles, lanes), longest = vectors.shape, 2 * block.latency + _LATENCY_SEARCH
    padding = (0, longest), (0, 0), (0, 0)
    inputs = [np.pad(rows, padding, "edge") for rows in vectors.inputs]
    unaligned = SimulatorProgram(replace(block, latency=0), program.simulator)
    seen = unaligned.observe(cycles + longest, lanes, inputs, np.pad(vectors.reset, padding))
    judge = Judge(checker.design, "", block, reference, "cpu")
    for latency in range(longest + 1):
        outputs = [rows[latency:][:cycles] for rows in seen.outputs]
        unknown = [mask[latency:][:cycles] for mask in seen.unknown]
        counts = counting_rows(replace(block, latency=latency), vectors.reset)
        if counts.any() and judge.agrees(vectors, Observation(outputs, [], unknown), counts):
            return latency
    return None


def _blame_externs(compilation: Compilation, hardware: Netlist, simulator: str) -> str | None:
    """Tests the externs that have Verilog one at a time, and says what is wrong with the first."""
    modules = filter(compilation.designs.__contains__, hardware.modules(models=False))
    blocks = [module for module in modules if module.extern and module.extern.files]
    for block in blocks[-_SUSPECTS:]:
        design = compilation.designs[block]
        try:
            program = SimulatorProgram(compile_design(design), simulator)
            _compare(Checker(design, VECTORS // 10, 0, "auto"), name_of(block), program)
        except Mismatch as mismatch:
            return "; ".join(filter(None, [mismatch.message, mismatch.hint or f"in {design!r}"]))
        except HwgenError:  # one that cannot be tested alone is not shown to be at fault
            continue
    return None
