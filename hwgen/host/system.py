"""A design together with a manager for its registers, and a memory."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from typing import Any

from hwgen.errors import InputError, here
from hwgen.host.memory import BusMemory
from hwgen.lang import (
    Bit,
    Design,
    Domain,
    Input,
    Output,
    Reg,
    Signal,
    Struct,
    UInt,
    Wire,
    delay,
    instance,
    module,
    mux,
    reference,
    when,
)
from hwgen.lang.domains import domains_of
from hwgen.lang.elaborate import interface
from hwgen.lang.modules import choices, routing, use_within, with_routing
from hwgen.lang.ports import Port, declared_ports
from hwgen.lib.axi.buses import Axi, AxiLite, moves


def buses_of(design: Design) -> tuple[Port, Port | None]:
    """The port that has the registers, and the one that goes to memory."""
    name, ports = type(design).__name__, declared_ports(design)
    inputs = [p for p in ports if p.is_input and isinstance(p.type, AxiLite)]
    outputs = [p for p in ports if not p.is_input and isinstance(p.type, Axi)]
    if len(inputs) != 1 or len(outputs) > 1:
        raise InputError(
            f"{name} has {len(inputs)} AxiLite inputs and {len(outputs)} Axi outputs, but a host "
            "needs one of the first and at most one of the second",
            hint="wrap a design with streams as accelerator(design), or give it Registers",
            where=here(),
        )
    return inputs[0], next(iter(outputs), None)


def _manager(bus: Signal, request: Signal) -> Signal:
    """Makes one access for each change of the request's `turn`, which the answer then has too."""
    turn, started, cycles = Reg(Bit), Reg(Bit), Reg(UInt(64))
    cycles.drive((cycles + 1).wrap(cycles.type))
    starts, ends = (request["turn"] != turn) & ~started, bus["bvalid"] | bus["rvalid"]
    started.drive(starts | (started & ~ends))
    with when(ends):
        turn.drive(~turn)
    for channel in ("aw", "w", "ar"):
        offered = Reg(Bit)
        wanted = request["write"] != (channel == "ar")
        offered.drive((starts & wanted) | (offered & ~moves(bus, channel)))
        bus[f"{channel}valid"].drive(offered)
    given = {"awaddr": request["address"], "araddr": request["address"], "wdata": request["word"]}
    fixed = {
        "wstrb": bus["wstrb"].type.wrap(-1),
        "awprot": 0,
        "arprot": 0,
        "bready": 1,
        "rready": 1,
    }
    for name, value in (*given.items(), *fixed.items()):
        bus[name].drive(value)
    response = delay(mux(bus["bvalid"], bus["bresp"], bus["rresp"]), enable=ends)
    word = delay(bus["rdata"], enable=bus["rvalid"])
    return _answer(bus.type)(turn=turn, response=response, word=word, cycles=cycles)


def _answer(bus: Any) -> Struct:
    return Struct(turn=Bit, response=UInt(2), word=UInt(bus.data), cycles=UInt(64))


def system(design: Design, size: int) -> Design:
    """It has the design's domains and its other ports, and ports named `host_...` for the host."""
    control, dma = buses_of(design)
    bus: Any = control.type
    domains = {domain.name: Domain(*domain[1:]) for domain in domains_of(design)}
    order = list(domains.values())
    others = [port for port in declared_ports(design) if port not in (control, dma)]
    members: dict[str, Any] = dict(domains)

    def add(kind: Any, name: str, type: Any, beside: Port) -> None:
        domain = order[beside.domain] if order else None
        members[f"_port_{name}"] = kind(type, name=name, domain=domain)

    for port in others:
        add(Input if port.is_input else Output, port.name, port.type, port)
    request = Struct(turn=Bit, write=Bit, address=UInt(bus.address), word=UInt(bus.data))
    add(Input, "host_request", request, control)
    add(Output, "host_answer", _answer(bus), control)
    if dma:
        memory = BusMemory(bus=dma.type, size=size)  # type: ignore[arg-type]
        for port in declared_ports(memory)[1:]:
            name = "host_memory" if port.name == "host" else f"host_{port.name}"
            add(Input if port.is_input else Output, name, port.type, dma)

    def definition(self: Any) -> None:
        def pin(name: str) -> Any:
            return getattr(self, f"_port_{name}")

        def domain_of(port: Port) -> AbstractContextManager[None]:
            return getattr(self, order[port.domain].name) if order else nullcontext()

        registers = Wire(bus)
        inputs = {port.name: pin(port.name) for port in others if port.is_input}
        inputs |= {control.name: registers} | {name: getattr(self, name) for name in domains}
        placed = instance(design, "device", **inputs)
        for port in (port for port in others if not port.is_input):
            pin(port.name).drive(placed[port.name])
        with domain_of(control):
            pin("host_answer").drive(_manager(registers, pin("host_request")))
        if dma:
            with domain_of(dma):
                given = {"latency": pin("host_latency"), "host": pin("host_memory")}
                pin("host_word").drive(instance(memory, s_axi=placed[dma.name], **given).word)

    members["definition"] = reference(definition)
    members["_is_never_built"] = True  # so its memory and its manager need not meet a clock
    made: Design = module(type(f"{interface(design).name}Host", (), members))()
    made = with_routing(made, routing(design))
    return use_within(made, choices(design)) if choices(design) else made
