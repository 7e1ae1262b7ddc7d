"""Wrapping a design of fixed latency in streams."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, Literal

from hwgen.compiler.elaborating import Source, source_of
from hwgen.compiler.queueing import queue_depths, queued
from hwgen.errors import DesignError, suggest
from hwgen.ir import Domain, Netlist
from hwgen.lang import (
    Bit,
    Design,
    Input,
    Output,
    Signal,
    Struct,
    Type,
    Wire,
    delay,
    instance,
    module,
    reference,
)
from hwgen.lang.body import current
from hwgen.lang.domains import domains_of
from hwgen.lang.elaborate import interface
from hwgen.lang.modules import REFERENCE, Implementation, declaration
from hwgen.lang.ports import Port, declared_ports, ports_of
from hwgen.lang.prebuilt import prebuilt
from hwgen.lang.streams import Stream
from hwgen.lib.counter import counting
from hwgen.lib.streams import tally
from hwgen.passes.balancing import without_stages
from hwgen.passes.flattening import merge
from hwgen.passes.sharing import MAX_INTERVAL
from hwgen.passes.sharing.hierarchy import is_closed

_CORE = "core"


@module
class Streamed:
    """A design between two streams.

    Its pipeline never stalls. A transfer is let in only while the queue behind the pipeline has
    room for everything in flight, and the design's state advances only with a transfer.
    """

    design: Design
    last: bool | tuple[str, ...] = False
    static: tuple[str, ...] = ()
    interval: int | Literal["auto"] = 1
    keep: bool = False
    user: Type | None = None
    id: Type | None = None
    dest: Type | None = None

    s_axis = Input(lambda p: p._stream(True))
    m_axis = Output(lambda p: p._stream(False))

    def __post_init__(self) -> None:
        given = self.interval
        if isinstance(given, Integral) and not isinstance(given, bool):
            object.__setattr__(self, "interval", int(given))
            if 1 <= int(given) <= MAX_INTERVAL:
                return
        if not (isinstance(given, str) and given == "auto"):
            raise DesignError(
                f"the interval must be a whole number of cycles from 1 to {MAX_INTERVAL:,}, "
                f'or "auto", not {given!r}',
                hint="interval=4 takes a transfer every 4 cycles",
            )

    @property
    def _module_name(self) -> str:
        return f"Streamed{interface(self.design).name}"

    @property
    def _domains(self) -> tuple[Domain, ...]:
        return domains_of(self.design)

    @property
    def _more_ports(self) -> list[Port]:
        ports = declared_ports(self.design)
        return [pin for port in ports if port.name in self.static for pin in port.parts()]

    def _lasts(self, inputs: bool) -> list[str]:
        """The design's ports that are a stream's `last`."""
        names = self.last if isinstance(self.last, tuple) else ()
        return [p.name for p in ports_of(self.design) if p.name in names and p.is_input == inputs]

    def _fields(self, inputs: bool) -> dict[str, Type]:
        """The design's ports that travel as a stream's data."""
        apart = {*(port.name for port in self._more_ports), *self._lasts(inputs)}
        ports = (port for port in ports_of(self.design) if port.name not in apart)
        return {port.name: port.type for port in ports if port.is_input == inputs}

    def _stream(self, inputs: bool) -> Stream:
        fields = self._fields(inputs)
        data = next(iter(fields.values())) if len(fields) == 1 else Struct(**fields)
        return Stream(data, bool(self.last), self.keep, self.user, self.id, self.dest)

    def paced(self, core: Netlist) -> int:
        """The cycles from one transfer to the next. A reference keeps to a given interval too."""
        return core.interval if self.interval == "auto" else self.interval

    @reference
    def around(self, core: Netlist, in_luts: bool) -> None:
        """The compiler supplies the core, since the wrapper depends on its latency."""
        inputs, outputs = self._fields(True), self._fields(False)
        interval = self.paced(core)
        depths = queue_depths(core.latency + 1, in_luts, interval)  # room takes a cycle to return
        taken = (self.s_axis.valid & self.s_axis.ready).named("taken")
        _, room = tally(sum(depths), taken, self.m_axis.valid & self.m_axis.ready)

        data, types = self.s_axis.data, {port.name: port.type for port in ports_of(self.design)}
        values = {name: data if len(inputs) == 1 else data[name] for name in inputs}
        values |= {name: self.s_axis.last for name in self._lasts(True)}
        values |= {port.name: current().ports[port.name] for port in self._more_ports}
        values |= {port.name: taken for port in core.inputs if port.name not in types}
        results = instance(prebuilt(core, types), _CORE, **values)

        arriving = Wire(self.m_axis.type)
        turn: Signal | None
        if core.interval > 1:
            turn, done = (results[port.name] for port in core.outputs[-2:])
        else:
            turn = counting(interval, Bit.const(1)) == interval - 1 if interval > 1 else None
            done = delay(taken, core.latency)
        self.s_axis.ready.drive(room if turn is None else room & turn)
        arriving.valid.drive(done)
        for name in outputs:
            (arriving.data if len(outputs) == 1 else arriving.data[name]).drive(results[name])
        turns = -(-core.latency // interval)
        for name, _ in self._stream(False).payload.fields[1:]:
            if name == "last" and (computed := self._lasts(False)):
                arriving.last.drive(results[computed[0]])
            else:
                arriving[name].drive(delay(self.s_axis[name], turns, enable=turn))
        self.m_axis.drive(queued(arriving, depths))


def wrapper_source(
    design: Streamed, core: Netlist, hardware: bool, in_luts: bool
) -> tuple[Source, Implementation]:
    """The wrapper around a scheduled core, which is its first child."""
    body = Implementation(REFERENCE, partial(Streamed.around, core=core, in_luts=in_luts))
    source = source_of(design, body, hardware)
    children = sorted(source.children, key=lambda c: source.netlist.nodes[c.node].name != _CORE)
    nodes = list(source.netlist.nodes)
    placed = nodes[children[0].node]
    # The wrapper delays its valid bit to match the core, and nothing else is to be delayed.
    nodes[children[0].node] = placed._replace(attr=replace(placed.attr, balanced=False))
    netlist = replace(source.netlist, nodes=tuple(nodes), doc=core.doc, where=core.where)
    netlist = replace(netlist, interval=design.paced(core))
    return Source(netlist, tuple(children)), body


def without_latency(core: Netlist) -> Netlist:
    """The core of a streamed design inside another, whose cycles are then the outer one's rows."""
    if not core.latency:
        return core
    flat = without_stages(merge(core, lambda module: None if is_closed(module) else module))
    blocks = (core, *(node.attr.netlist for node in flat.instances))
    if late := next((block for block in blocks if is_closed(block) and block.latency), None):
        raise DesignError(
            f"{late.name} has a latency of its own, so it cannot be in a streamed design that is "
            "inside another: its pipeline cannot wait for the outer one's transfers",
            hint="place the inner design without streamed, or give the outer one Stream ports",
            where=late.where,
        )
    return replace(flat, latency=0)


def streamed(
    design: Design,
    *,
    last: bool | str | Iterable[str] = False,
    static: str | Iterable[str] = (),
    interval: int | Literal["auto"] = 1,
    keep: bool = False,
    user: Type | None = None,
    id: Type | None = None,
    dest: Type | None = None,
) -> Streamed:
    """The design with its inputs on the stream `s_axis`, and its outputs on `m_axis`.

    Each transfer in gives one transfer out, and the design's state advances only with a transfer.
    Several ports travel together as a struct.

    Args:
        design: A design that has no streams.
        last: Whether the streams have `last`. It passes through with each transfer. It may instead
            name a `Bit` input of the design that reads it, a `Bit` output that gives it, or both.
        static: The names of inputs that stay plain ports. A transfer uses the values that they
            have in the cycle when it is taken.
        interval: It takes a transfer every so many cycles. Costly operators are then shared, and a
            feedback loop may take that long. `"auto"` is the least that meets the clock.
        keep: Whether the streams have `keep`. It passes through, so they must be equally wide.
        user: The type of a `user` that passes through, if any.
        id: The type of an `id` that passes through, if any.
        dest: The type of a `dest` that passes through, if any.

    Example:
        >>> from hwgen import *
        >>> from hwgen.lib import Fir
        >>> model = Model(streamed(Fir(taps=(1, 10), type=UInt(8))), engine="python")
        >>> model.transfers(s_axis=[1, 2, 3], stall=0.5).m_axis.tolist()
        [1, 12, 23]
    """
    declaration(design)
    ports = interface(design)
    if ports.streams:
        raise DesignError(f"{type(design).__name__} already has streams", hint="use it as it is")
    if ports.has_flipped_pins:
        raise DesignError(
            f"{type(design).__name__} has a bundle with flipped members, so it cannot be streamed",
            hint="stream the part of it that has only inputs and outputs",
        )
    if len(domains_of(design)) > 1:
        raise DesignError(
            f"{type(design).__name__} has several domains, so it cannot be streamed",
            hint="stream each domain's part, and join the parts with an AsyncFifo",
        )
    ends = _last_ports(design, last) if isinstance(last, Iterable) else bool(last)
    static = _static_ports(design, static, ends if isinstance(ends, tuple) else ())
    sidebands: dict[str, Any] = {"last": ends, "keep": keep, "user": user, "id": id, "dest": dest}
    made = Streamed(design=design, static=static, interval=interval, **sidebands)
    source, sink = made._stream(True).data, made._stream(False).data
    if keep and source.width != sink.width:
        raise DesignError(
            f"keep cannot pass through {ports.name}, which takes {source} and gives {sink}",
            hint="give them the same number of bytes, or carry your own mask in `user`",
        )
    ports_of(made)  # which refuses a static input that has the name of a stream's pin
    return made


def _names(given: str | Iterable[str], known: Collection[str], what: str) -> tuple[str, ...]:
    """In the order of those known, so that equal choices give equal designs."""
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    for name in names:
        if not isinstance(name, str) or name not in known:
            raise DesignError(f"{what} {name!r}", hint=suggest(name, known))
    return tuple(name for name in known if name in names)


def _last_ports(design: Design, given: str | Iterable[str]) -> tuple[str, ...]:
    bits = {port.name: port.is_input for port in ports_of(design) if port.type == Bit}
    names = _names(given, bits, f"for `last`, {type(design).__name__} has no Bit port")
    if len({bits[name] for name in names}) < len(names):
        raise DesignError(
            f"`last` names {', '.join(names)}", hint="name one input, one output, or one of each"
        )
    return names


def _static_ports(
    design: Design, given: str | Iterable[str], lasts: Collection[str]
) -> tuple[str, ...]:
    inputs = [p.name for p in declared_ports(design) if p.is_input and p.name not in lasts]
    names = _names(given, inputs, f"for `static`, {type(design).__name__} has no input")
    for name in {"s_axis", "m_axis"}.intersection(names):
        raise DesignError(f"the static input {name} has the name of a stream", hint="rename it")
    return names
