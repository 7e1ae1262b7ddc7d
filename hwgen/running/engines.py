"""Choosing an engine by name, and making a netlist ready to run on it."""

from __future__ import annotations

from hwgen import passes
from hwgen.compiler import flat_model
from hwgen.engines.program import Program
from hwgen.errors import InputError, here, suggest
from hwgen.ir import Kind, Netlist, Node, ops
from hwgen.ir.collector import paused_collector
from hwgen.passes.carries import fold_carries
from hwgen.passes.clocking import on_one_clock
from hwgen.passes.pipelining.lines import shorten_lines_for_cpu
from hwgen.passes.settling import settle
from hwgen.passes.tabulating import tabulate
from hwgen.running.auto import AutoProgram, Work, gpu_can_run
from hwgen.tools.programs import SIMULATORS as SIMULATORS

ENGINES = ("auto", "python", "cpu", "cuda", *SIMULATORS)


def check_name(engine: str) -> None:
    if engine not in ENGINES:
        raise InputError(
            f"there is no engine {engine!r}", hint=suggest(engine, ENGINES), where=here()
        )


def resolve(engine: str, *netlists: Netlist, work: tuple[int, int] | None = None) -> str:
    """The one engine that a name stands for, to run these netlists.

    "auto" is a GPU if there is one that can run them. If `work` gives a run's cycles and lanes,
    it must also have rows that can run side by side. To choose for each run, and to fall back to
    the CPU if the card fails, `load` the engine "auto" instead.
    """
    check_name(engine)
    if engine != "auto":
        return engine
    if work and not all(Work(netlist).suits_a_gpu(*work, prefer_gpu=True) for netlist in netlists):
        return "cpu"
    return "cuda" if gpu_can_run(*netlists) else "cpu"


def last_used(program: Program, engine: str) -> str:
    """The engine on which a program ran last, given the name that it was loaded with."""
    return program.engine if isinstance(program, AutoProgram) else engine


def flat(netlist: Netlist, late: bool = False) -> Netlist:
    """As the compiled engines take it: one optimised module, made `runnable`."""
    with paused_collector():
        optimised = passes.optimise(fold_carries(_one_module(netlist, late)))
        settled = settle(optimised)
        return tabulate(optimised if settled is optimised else passes.optimise(settled))


def _one_module(netlist: Netlist, late: bool) -> Netlist:
    return runnable(on_one_clock(flat_model(netlist), late=late))


def runnable(netlist: Netlist) -> Netlist:
    """With zero for each unknown value, and only the properties that can fail."""
    new: dict[Netlist, Netlist] = {}
    for module in netlist.modules():
        changed = passes.zeroed(module.relinked(new), _becomes_zero)
        if changed is not module:
            new[module] = changed
    return new.get(netlist, netlist)


def _becomes_zero(node: Node) -> bool:
    if node.op is ops.PROPERTY:
        return node.attr.kind in (Kind.COVER, Kind.DISPLAY)
    return node.op is ops.UNKNOWN


def load(
    netlist: Netlist,
    engine: str,
    threads: int | None = None,
    *,
    prefer_gpu: bool = False,
    late: bool = False,
) -> Program:
    """The netlist, ready to run. Each engine is imported only when it is used.

    "auto" chooses for each run. With `prefer_gpu`, even a small run goes to the GPU if it has rows
    that can run side by side. With `late`, it takes the input for late bits.
    """
    check_name(engine)
    if engine == "auto":
        return AutoProgram(flat(netlist, late), threads, prefer_gpu)
    if engine in SIMULATORS:
        from hwgen.simulators import SimulatorProgram

        return SimulatorProgram(runnable(netlist), engine)
    if engine == "python":
        from hwgen.engines.python import PythonProgram

        return PythonProgram(_one_module(netlist, late))
    if engine == "cuda":
        from hwgen.engines.cuda import CudaProgram

        return CudaProgram(flat(netlist, late))
    from hwgen.engines.cpu import CpuProgram

    with paused_collector():
        return CpuProgram(shorten_lines_for_cpu(flat(netlist, late)), threads)
