"""Running a design on arrays of values."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from typing import Any, Literal

from hwgen.compiler import compile_design, compile_reference, flat_model
from hwgen.compiler.compilation import as_routed
from hwgen.compiler.rules.marking import given_rules
from hwgen.engines.program import Program
from hwgen.errors import InputError, here, suggest
from hwgen.ir import Netlist
from hwgen.lang import Design
from hwgen.lang.modules import choices, declaration, held
from hwgen.passes.clocking import late_crossings, late_input, on_one_clock
from hwgen.running import engines
from hwgen.running.ports import Ports, at_least
from hwgen.running.results import Values, values_of
from hwgen.running.runner import Runner
from hwgen.running.simulation import Simulation
from hwgen.running.stream_bench import stream_bench
from hwgen.running.transfers import run_transfers


def netlist_of(
    design: Design,
    target: str | None = None,
    clock_mhz: float | None = None,
    *,
    hardware: bool = False,
) -> Netlist:
    """What a model runs: the references as they were written, unless anything asks for hardware."""
    target, clock_mhz = as_routed(design, target, clock_mhz)
    is_marked = held(design) or choices(design) or given_rules(design)
    if hardware or target is not None or clock_mhz is not None or is_marked:
        # An engine shifts a short delay faster than it indexes a RAM.
        as_built = hardware or clock_mhz is not None
        return compile_design(design, target, clock_mhz, delays_in_ram=as_built)
    return compile_reference(design)


class Model:
    """Runs a design's references, or with a target its hardware, on arrays of values.

    Args:
        design: What to run. One that `use` holds to an implementation runs as that hardware.
        target: Runs this target's hardware, with its pipeline registers.
        engine: "python", "cpu", "cuda", "verilator" or "icarus". "auto" chooses for each call: a
            GPU for a large run with many rows side by side, and otherwise the CPU.
        clock_mhz: Pipelines the hardware for this clock.
        raw: Takes and gives every scalar as its unsigned bit pattern.
        threads: The most cores that the CPU engine uses. By default it uses all.
        probes: The paths of inner signals to give as further outputs, such as "core.state". A
            path may have wildcards, and "*" is every signal that has a name.
        on_failure: What a failed `require` or `ensure` does: "raise" a `LaunchError`, or "record"
            one for each failing lane in the result's `failures`.
        wide: How values of over 64 bits are taken and given: as Python "ints", or, much faster, as
            "words", a last axis of `uint64` with the lowest word first.
        power_up: What imported state with no initial value starts as: "zero", or "random", which
            differs from lane to lane and so shows a missing reset.

    Attributes:
        latency: The cycles from a row of inputs to its outputs.
        engine: The engine that ran last. With "auto" it is "cpu" until a call uses a GPU.

    Example:
        >>> from hwgen import UInt
        >>> from hwgen.lib import Fir
        >>> model = Model(Fir(taps=(1, 10), type=UInt(8)), engine="python")
        >>> model(x=[1, 2, 3]).y.tolist()
        [1, 12, 23]
    """

    def __init__(
        self,
        design: Design,
        *,
        target: str | None = None,
        engine: str = "auto",
        clock_mhz: float | None = None,
        raw: bool = False,
        threads: int | None = None,
        probes: str | Iterable[str] = (),
        on_failure: Literal["raise", "record"] = "raise",
        wide: Literal["ints", "words"] = "ints",
        power_up: Literal["zero", "random"] = "zero",
    ) -> None:
        declaration(design)
        engines.check_name(engine)
        _check_option("on_failure", on_failure, ("raise", "record"))
        _check_option("wide", wide, ("ints", "words"))
        _check_option("power_up", power_up, ("zero", "random"))
        self._threads = None if threads is None else at_least(1, threads, "threads")
        paths = _paths(probes)
        target, clock_mhz = as_routed(design, target, clock_mhz)
        self._options: dict[str, Any] = {
            "target": target, "engine": engine, "clock_mhz": clock_mhz, "raw": raw,
            "threads": threads, "probes": paths, "on_failure": on_failure, "wide": wide,
            "power_up": power_up,
        }  # fmt: skip
        simulated, random = engine in engines.SIMULATORS, power_up == "random"
        if simulated and random:
            hint = "use the cpu engine; icarus shows such state as an X"
            raise InputError(f"{engine} has no random power-up", hint=hint, where=here())
        if paths and (clock_mhz is not None or target is not None):  # RAM would hide registers
            self._netlist = compile_design(design, target, clock_mhz, delays_in_ram=False)
        else:
            self._netlist = netlist_of(design, target, clock_mhz, hardware=simulated)
        self._netlist = self._to_run(self._netlist)
        self.design = design
        self.target = target
        self.raw = raw
        self.latency = self._netlist.latency
        self._ports = Ports(design, raw, wide == "words", clock_mhz)
        self._runner = Runner(
            self._netlist, engine, self._threads, paths, on_failure == "record", random=random
        )
        self.engine = engines.last_used(self._program, engine)

    def _to_run(self, netlist: Netlist) -> Netlist:
        return netlist

    @property
    def _program(self) -> Program:
        return self._runner.program

    def __call__(self, cycles: int | None = None, /, **inputs: Any) -> Values:
        """Runs from power-up. Row t of the outputs answers row t of the inputs.

        Args:
            cycles: How many rows to run, if no input has a row for each.
            **inputs: An array for each input. Axis 0 is time, and further axes are lanes, which
                are independent copies of the design. `rst` is an optional input. With several
                domains, so are each one's edges and reset, and the `late` bits of a failing trace.
        """
        ports, runner = self._ports, self._runner
        if ports.clocks and late_input([*ports.inputs, *ports.outputs]) in inputs:
            ports, runner = self._with_late_bits
        shape, rows, reset = ports.rows(cycles, inputs)
        result = runner.run(shape, rows, reset)
        self.engine = result.engine
        return values_of(ports, result, shape, [*rows, reset], runner.record)

    @cached_property
    def _with_late_bits(self) -> tuple[Ports, Runner]:
        runner, flat = self._runner, flat_model(self._netlist)
        if runner.simulated or not late_crossings(flat):
            why = "a simulator has none" if runner.simulated else "nothing crosses its domains"
            raise InputError(
                f"{self._ports.module} takes no late bits: {why}",
                hint="leave that input out" + ", or use the cpu engine" * runner.simulated,
                where=here(),
            )
        ports = self._ports.with_input(on_one_clock(flat, late=True).inputs[-1])
        probes = self._options["probes"]
        return ports, Runner(
            self._netlist, runner.engine, self._threads, probes, runner.record, True, runner.random
        )

    def start(self, lanes: int = 1) -> Simulation:
        """A simulation that keeps its state from one call to the next.

        Args:
            lanes: How many independent copies of the design it runs.
        """
        stepper = self._runner.start(at_least(1, lanes, "lanes"))
        return Simulation(self._ports, stepper, partial(setattr, self, "engine"))

    def transfers(self, /, stall: float = 0.0, seed: int = 0, **inputs: Any) -> Values:
        """Feeds each input stream its array, and gives each output stream's transfers.

        The result has a stream's data under the stream's name, its sidebands under their pins'
        names, such as `<name>_tlast`, and the number of clock cycles up to the last transfer as
        `cycles`. A design that stops before it has taken every input, or that never stops, raises
        `LaunchError`.

        Args:
            stall: The chance that each producer and consumer waits in any one cycle.
            seed: The same seed gives the same stalls.
            **inputs: An array for each input stream, and one value for each plain input. A
                sideband that is not given is 0, but `keep` is all ones, and `last` is 1 in the
                final transfer. A channel of a bus takes an array for each pin of its payload.

        Example:
            >>> from hwgen import UInt
            >>> from hwgen.lib import Fifo
            >>> model = Model(Fifo(type=UInt(8)), engine="python")
            >>> model.transfers(s_axis=[3, 1, 4], stall=0.5).m_axis.tolist()
            [3, 1, 4]
        """
        if not self._netlist.streams:
            raise InputError(
                f"{self._ports.module} has no streams",
                hint="call the model on arrays, or give the design streams with streamed(design)",
                where=here(),
            )
        self.engine = self._bench.stepping_engine
        return run_transfers(self._netlist, self._ports, self._bench, stall, seed, inputs)

    @cached_property
    def _bench(self) -> Runner:
        runner = self._runner
        netlist = stream_bench(self._netlist, runner.simulated)
        return Runner(
            netlist, runner.engine, self._threads, record=runner.record, random=runner.random
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """Compiled code cannot be pickled, so the model is made again from its design."""
        return partial(type(self), **self._options), (self.design,)

    def __repr__(self) -> str:
        what = "reference" if self.target is None else f"target {self.target}"
        return f"<Model of {self.design!r}: {what}, latency {self.latency}, on {self.engine}>"


def _check_option(name: str, value: str, known: Sequence[str]) -> None:
    if value not in known:
        raise InputError(f"{name} cannot be {value!r}", hint=suggest(value, known), where=here())


def _paths(probes: str | Iterable[str]) -> tuple[str, ...]:
    several = isinstance(probes, Iterable) and not isinstance(probes, str)
    paths: tuple[Any, ...] = tuple(probes) if several else (probes,)
    if not all(isinstance(path, str) for path in paths):
        raise InputError(
            f"probes must be the paths of signals, not {probes!r}",
            hint='such as probes=["core.state"], or probes="*" for all',
            where=here(),
        )
    return paths
