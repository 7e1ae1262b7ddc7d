"""Comparing pieces of hardware with one design's reference, and keeping what that has shown."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

from hwgen.checking.bench.accesses import other_inputs, served
from hwgen.checking.bench.buses import buses
from hwgen.checking.bench.pair import Pair, Side
from hwgen.checking.bench.points import Cover
from hwgen.checking.comparing import Comparison
from hwgen.checking.domains import compare_with_late_bits, crossing_hazards, domain_limits
from hwgen.checking.exhaustive import exhaust
from hwgen.checking.observing import Judge
from hwgen.checking.replaying import simulate, vectors_of, worth_running
from hwgen.checking.search import USUAL_VECTORS, Effort
from hwgen.compiler import compile_reference, flat_model
from hwgen.compiler.accelerating import Accelerator
from hwgen.compiler.externs import latency_of_verilog, with_imported_models
from hwgen.compiler.streaming import Streamed
from hwgen.errors import HwgenError, InputError, Mismatch, here
from hwgen.ir import Kind, Netlist, Node, Skipped, ops
from hwgen.lang import Design
from hwgen.lang.elaborate import interface
from hwgen.lang.modules import REFERENCE, choices, marked_like, routing, use_within, with_routing
from hwgen.lang.ports import declared_ports
from hwgen.passes.clocking import late_crossings
from hwgen.running import engines
from hwgen.running.ports import Ports, at_least
from hwgen.simulators import SimulatorProgram

Progress = Callable[[str, int, int], None]
"""Is told what is running, how much of it is done, and how much there is."""

_SLOW_VECTORS = 2_000
"""The usual number on an engine that is not compiled."""
_SEARCHED_PER_SIMULATED = 100


def has_two_forms(module: Netlist) -> bool:
    """Whether it is an extern with both Verilog and a model of its own."""
    return bool(module.extern and module.extern.files and module.extern.own_model)


def _misdeclared(hardware: Netlist) -> str | None:
    for block in filter(has_two_forms, hardware.modules(models=False)):
        if (real := latency_of_verilog(block)) not in (None, block.latency):
            return (
                f"{block.name} is declared with a latency of {block.latency}, but the shortest "
                f"path through its Verilog needs latency={real} in its @externmodule"
            )
    return None


def asserts(netlist: Netlist) -> bool:
    nodes = (node for module in netlist.modules() for node in module.nodes)
    return any(node.op is ops.PROPERTY and node.attr.kind is Kind.ASSERT for node in nodes)


def crosses(netlist: Netlist) -> bool:
    """Whether any signal passes from one of its clocks to another."""
    return len(netlist.domains) > 1 and bool(late_crossings(flat_model(netlist)))


def kernel_of(design: Design) -> Design | None:
    """The design inside an accelerator, with the implementations that were chosen for it."""
    if not isinstance(design, Accelerator):
        return None
    if settled := routing(design):
        settled = settled._replace(clock_mhz=getattr(design, "mhz", None) or settled.clock_mhz)
    return with_routing(use_within(design.design, choices(design)), settled)


def at_full_rate(design: Design) -> Design | None:
    """A streamed design without its interval, which makes each deep state slower to reach."""
    if not isinstance(design, Streamed) or design.interval in (1, "auto"):
        return None
    return marked_like(replace(design, interval=1), design)


def unchecked_outputs(design: Design) -> tuple[str, ...]:
    skipped = {port.name for port in interface(design).outputs if not port.checked}
    ports = declared_ports(design)
    return tuple(port.name for port in ports if any(p.name in skipped for p in port.parts()))


class Checker:
    """Each method that compares gives the number of rows, or raises `Mismatch`."""

    def __init__(
        self,
        design: Design,
        vectors: int | None,
        seed: int,
        engine: str,
        progress: Progress | None = None,
    ) -> None:
        engines.check_name(engine)
        self.design, self.seed, self._asked = design, seed, engine
        self.engine = engine
        """The one that ran last."""
        self._wrapper = kernel_of(design) is not None
        """An accelerator's wrapper is library code, with no points and only a shallow search."""
        # The Python engine takes the reference as it was written, so that it judges the passes too.
        self.reference = Side(
            compile_reference(design, points=not self._wrapper), engine != "python"
        )
        usual = USUAL_VECTORS if engine in ("auto", "cpu", "cuda") else _SLOW_VECTORS
        self.vectors = usual if vectors is None else at_least(1, vectors, "vectors")
        self._bounded = vectors is None
        self.progress = progress or (lambda *_: None)
        self.comparisons: dict[Netlist, Comparison] = {}
        self.late: dict[Netlist, Comparison] = {}
        """Those with late bits."""
        self._read: dict[Netlist, Netlist] = {}
        self.verified: set[str] = set()
        """The externs whose Verilog was compared."""

    @property
    def searched(self) -> list[Comparison]:
        return [*self.comparisons.values(), *self.late.values()]

    def pair(self, name: str, hardware: Netlist) -> Pair:
        if hardware is self.reference.netlist:
            return Pair(self.design, name, self.reference, None)
        return Pair(self.design, name, Side(hardware), self._to_compare_with)

    @property
    def _to_compare_with(self) -> Side | None:
        """An accelerator's wrapper has one form, and its kernel is compared by itself."""
        return None if self._wrapper else self.reference

    def compare(
        self, name: str, hardware: Netlist, *, recording: bool = False, judging: bool = True
    ) -> Comparison:
        """Searches on an engine. With `recording`, a simulator is to run the same stimuli."""
        if hardware not in self.comparisons:
            effort = self._effort(name, recording)
            found = Comparison(
                self.pair(name, hardware), effort, recording=recording, judging=judging
            )
            self.comparisons[hardware], self.engine = found, found.search.engine
            if judging and found.pair.by_transfers and buses(hardware):
                # That has held the buses' traffic back, so their rules get a run of their own.
                Comparison(Pair(self.design, name, found.pair.hardware, None), effort)
        return self.comparisons[hardware]

    def _effort(self, name: str, simulated: bool) -> Effort:
        engine = "auto" if self._asked in engines.SIMULATORS else self._asked
        vectors = self.vectors
        if simulated and engine != "python":
            vectors = max(min(_SEARCHED_PER_SIMULATED * vectors, USUAL_VECTORS), vectors)
        progress = partial(self.progress, name)
        return Effort(vectors, self.seed, engine, progress, self._bounded, self._wrapper)

    def with_late_bits(
        self, name: str, hardware: Netlist, simulated: bool = False
    ) -> list[Comparison]:
        """Searches again with late bits, if anything crosses between its clocks."""
        if hardware not in self.late and crosses(hardware):
            pair = Pair(self.design, name, Side(hardware), self._to_compare_with)
            self.late[hardware] = compare_with_late_bits(pair, self._effort(name, simulated))
        return [self.late[hardware]] if hardware in self.late else []

    def sample(self, name: str, hardware: Netlist) -> int:
        """Searches for a difference, also with each extern's Verilog in place of its model."""
        if self._asked in engines.SIMULATORS and hardware is not self.reference.netlist:
            compared = self.simulate(
                name, SimulatorProgram(engines.runnable(hardware), self._asked)
            )
            self.engine = self._asked
            return compared
        if self._wrapper and (late := self.with_late_bits(name, hardware)):
            # With no reference to compare it with, a run without late bits would ask nothing more.
            self.engine = late[0].search.engine
            return late[0].search.compared
        compared = self.compare(name, hardware).search.compared
        self._verify_externs(name, hardware)
        return min([compared, *(c.search.compared for c in self.with_late_bits(name, hardware))])

    def _verify_externs(self, name: str, hardware: Netlist) -> None:
        blocks = {m.name for m in hardware.modules(models=False) if has_two_forms(m)}
        if not blocks or hardware is self.reference.netlist:
            return
        read = self.forms(hardware)[-1]
        unread = {m.name for m in read.modules(models=False) if has_two_forms(m)}
        try:
            if read is not hardware:
                self.compare(name, read)
                self.verified |= blocks - unread
            if unread:  # what cannot be imported, a simulator may still run
                self._try_simulators(name, hardware)
        except Mismatch as mismatch:
            note = f"it passes with the model of {' and '.join(sorted(blocks))}, not the Verilog"
            mismatch.hint = "; ".join(filter(None, [note, _misdeclared(hardware) or mismatch.hint]))
            raise

    def _try_simulators(self, name: str, hardware: Netlist) -> None:
        """If none can run it, its externs stay among what was taken on trust."""
        checker = Checker(self.design, min(self.vectors, _SLOW_VECTORS), self.seed, "auto")
        for simulator in ("icarus", "verilator"):
            try:
                checker.simulate(name, SimulatorProgram(engines.runnable(hardware), simulator))
            except Mismatch:
                raise
            except HwgenError:
                continue
            self.verified |= checker.verified
            return

    def simulate(
        self,
        name: str,
        program: SimulatorProgram,
        waves: Path | None = None,
        with_points: Netlist | None = None,
    ) -> int:
        """Searches on an engine, and then runs the Verilog on what was worth running.

        `with_points` is the same hardware with the points of coverage, to search in its place.
        """
        hardware, searched = program.netlist, self._searchable(with_points or program.netlist)
        engine = "auto" if self._asked in engines.SIMULATORS else self._asked
        judge = partial(Judge, self.design, name, hardware, engine=engine)
        try:
            for netlist in searched:
                comparison = self.compare(name, netlist, recording=True)
        except Mismatch as mismatch:
            # What the Verilog itself shows comes first: it may be an X, or another value.
            vectors = vectors_of(mismatch, Ports(self.design))
            try:
                simulate(program, judge(self.reference), vectors, self.seed, waves)
            except Mismatch as shown:
                if not hardware.streams or "X" in shown.actual.values():
                    shown.parting = mismatch.parting
                    raise shown from None
            raise
        for netlist in searched:
            self.with_late_bits(name, netlist, simulated=True)
        # Where the timing differs, the netlist has given the reference's transfers for these rows.
        by_itself = comparison.pair.by_transfers or not self._to_compare_with
        judging = judge(comparison.pair.hardware if by_itself else self.reference)
        compared = 0
        for vectors in worth_running(comparison.search, hardware, self.vectors):
            try:
                compared += simulate(
                    program, judging, vectors, self.seed, None if compared else waves
                )
            except Mismatch:
                if compared and waves:
                    simulate(program, judging, vectors, self.seed, waves)
                raise
        self.engine = judging.engine
        self.verified |= {m.name for m in hardware.modules(models=False) if has_two_forms(m)}
        return compared

    def _searchable(self, hardware: Netlist) -> list[Netlist]:
        """The forms of the hardware that an engine can run. If there is none, the reference."""
        forms = self.forms(with_imported_models(hardware))
        runnable = [n for n in forms if all(m.extern.modelled for m in n.modules() if m.extern)]
        return runnable or [self.reference.netlist]

    def exhaust(self, name: str, hardware: Netlist, scheduler: str | None = None) -> int:
        if self.reference.netlist.clocked or hardware.streams:
            raise InputError(
                f"{self.reference.netlist.name} has state, so its inputs cannot be counted through",
                hint="check it on random vectors, or prove it",
                where=here(),
            )
        if self._asked in engines.SIMULATORS:
            raise InputError(
                "a simulator cannot check exhaustively", hint="use the cpu or cuda engine"
            )
        for netlist in self.forms(hardware):
            pair = self.pair(name, netlist)
            compared = exhaust(pair, self._asked, partial(self.progress, name), scheduler)
        # Counting repeats most inputs from cycle to cycle, never resets, and measures no coverage.
        self.sample(name, hardware)
        return compared

    def forms(self, hardware: Netlist) -> list[Netlist]:
        """The hardware; and if that differs, with each extern's Verilog in place of its model."""
        if hardware not in self._read:
            own = hardware is self.reference.netlist
            self._read[hardware] = (
                hardware if own else with_imported_models(hardware, has_two_forms)
            )
        return list(dict.fromkeys([hardware, self._read[hardware]]))

    def assumed(self, netlists: Iterable[Netlist]) -> tuple[str, ...]:
        """The externs in them that were taken at their model's word."""
        modules = (module for netlist in netlists for module in netlist.modules())
        names = {module.name for module in modules if module.extern and module.extern.own_model}
        return tuple(sorted(names - self.verified))

    def skipped(self, netlists: Iterable[Netlist]) -> tuple[Skipped, ...]:
        """The assertions of Verilog, in them or in the reference, that no model holds."""
        forms = (form for one in (self.reference.netlist, *netlists) for form in self.forms(one))
        externs = (module.extern for form in forms for module in form.modules() if module.extern)
        return tuple(dict.fromkeys(one for extern in externs for one in extern.skipped))

    def hazards(self) -> tuple[str, ...]:
        return crossing_hazards(self.searched)

    def limits(self) -> tuple[str, ...]:
        """What the stimuli left out, mostly since the reference's own results depend on it."""
        comparisons = self.searched
        every = [c.manners for c in comparisons if c.pair.by_transfers]
        left_out = {
            "a run long enough to fill its delay lines": not all(
                c.search.filled for c in comparisons
            ),
            "a reset with transfers in flight": not all(m.sudden_resets for m in every),
            "a consumer that waits for valid": not all(m.waiting_consumers for m in every),
            "a new offer that overtakes one waiting since a rest": not all(
                m.overtaking for m in every
            ),
            "a register access straight after another": not all(m.queued_accesses for m in every),
            "comparing a read with a write in flight": not all(m.overlaps for m in every),
            "comparing a register access with other streams in flight": any(
                c.pair.by_transfers and served(c.pair) and other_inputs(c.pair) for c in comparisons
            ),
            "a transfer straight after a plain input changes": not all(
                c.manners.prompt_offers for c in self.comparisons.values()
            ),
            "late bits on transfers while a plain input changes": any(
                c.pair.by_transfers and not c.manners.prompt_offers for c in self.late.values()
            ),
            "late bits when plain inputs of two domains change together": not all(
                m.together for m in every
            ),
            "late bits on transfers that depend on timing": any(
                c.timing_matters for c in self.late.values()
            ),
        }
        return *(what for what, so in left_out.items() if so), *domain_limits(comparisons)

    def only_at_rest(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(n for c in self.comparisons.values() for n in c.only_at_rest))

    def _cover_reference(self, effort: Effort) -> list[Comparison]:
        """Runs the reference alone, since beside hardware of other timing it is never stalled."""
        flat = flat_model(self.reference.netlist)
        if not self.reference.properties(Kind.COVER):
            return []
        handshakes = {stream[role] for stream in flat.streams for role in ("valid", "ready")}
        kept = [port.name in handshakes for port in flat.outputs for _ in port.fields]
        results = tuple(r if keep else len(flat.nodes) for r, keep in zip(flat.results, kept))
        nodes = (*flat.nodes, Node(ops.CONST, 1, attr=0))
        control = Side(replace(flat, nodes=nodes, results=results))
        effort = replace(effort, vectors=effort.vectors // 4 + 1)
        return [Comparison(Pair(self.design, REFERENCE, control, None), effort, judging=False)]

    def coverage(self) -> dict[Cover, bool | None]:
        """For each point: True if it was reached, False if it cannot be, and else None."""
        if self._wrapper:
            return {}
        comparisons = list(self.comparisons.values())
        by_transfers = [c.search for c in comparisons if c.pair.by_transfers]
        if by_transfers and self.reference.netlist not in self.comparisons:
            comparisons += self._cover_reference(by_transfers[0].effort)
        reached = {p for c in comparisons for p, hit in c.search.covers.items() if hit}
        points: dict[Cover, bool | None] = {}
        for search in dict.fromkeys(comparison.search for comparison in comparisons):
            search.prove_unreachable([p for p in search.covers if p not in reached])
            for point in search.covers:
                dead = point in search.unreachable and points.get(point, False) is False
                points[point] = True if point in reached else False if dead else None
        return points
