"""Designs from CIRCT IR and from PyCDE, by way of the Verilog that CIRCT writes for them."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from hwgen import passes
from hwgen.circt import dialects
from hwgen.errors import DesignError, HwgenError, InputError, Location, here
from hwgen.importers.blocks import check_pins, fit
from hwgen.importers.domains import Resets, as_declared, port_domains, with_crossings, with_resets
from hwgen.importers.source import Source
from hwgen.ir import Domain, Extern, Netlist, Port
from hwgen.lang import Array, Bundle, Design, SInt, Stream, Struct, UInt, flipped, ports
from hwgen.lang.domains import domains_of, extern_pins
from hwgen.lang.modules import declaration
from hwgen.lang.prebuilt import imported
from hwgen.lang.signal import Type

_ESI_PINS = {"data": "", "valid": "_valid", "ready": "_ready"}
"""What follows a channel's name in that of each of its pins."""
_POWER_UP = re.compile(r"`ifdef SYNTHESIS \S+ `else (\S+) `endif")
"""In hwgen's Verilog, a reset synchroniser starts in reset on a chip, and not in a model."""


class Origin(NamedTuple):
    """What `to_pycde` leaves on a class, so that its domains and bundles can be had back."""

    design: Design
    power_up_values: bool


def from_pycde(
    cls: type,
    *,
    reset: Resets = None,
    reset_n: Resets = None,
    like: Design | None = None,
    streams: bool = False,
) -> Any:
    """Imports a PyCDE module or state machine as a design.

    It has a domain for each clock. What `to_pycde` made of a design with domains or bundles gets
    those back.

    Args:
        cls: The module's class.
        reset: An active-high input to tie to hwgen's own reset. Each run then starts from the
            state that one cycle of reset leaves. Otherwise a reset is an ordinary input.
            With several clocks it may be a list, and each resets the domains that it reaches.
        reset_n: The same, for an active-low input.
        like: A design whose ports and domains it is to have. Its pins are matched by name.
        streams: Whether each ESI channel becomes a `Stream`, and not three plain ports. An ESI
            bundle always becomes a `Bundle` of streams.

    Example:
        >>> import pycde
        >>> from hwgen import Model, from_pycde
        >>> class Twice(pycde.Module):
        ...     x = pycde.Input(pycde.types.UInt(8))
        ...     y = pycde.Output(pycde.types.UInt(9))
        ...
        ...     @pycde.generator
        ...     def construct(self):
        ...         self.y = self.x + self.x
        >>> Model(from_pycde(Twice), engine="python")(x=[1, 200]).y.tolist()
        [2, 400]
    """
    check_pins(reset=reset, reset_n=reset_n)
    lowered = dialects.lower(*dialects.generate(cls))
    origin = getattr(cls, "hwgen_origin", None)
    if isinstance(origin, Origin) and not (reset or reset_n or like):
        lowered = lowered._replace(verilog=_POWER_UP.sub(r"\1", lowered.verilog))
        reset = "rst" if lowered.clocks and not domains_of(origin.design) else None
        return _design(lowered, None, reset, None, origin.design, False, not origin.power_up_values)
    return _design(lowered, None, reset, reset_n, like, streams)


def from_circt(
    text: str,
    top: str | None = None,
    *,
    clock: str | None = None,
    reset: Resets = None,
    reset_n: Resets = None,
    like: Design | None = None,
    streams: bool = False,
) -> Any:
    """Imports a module of CIRCT IR as a design. A build writes hwgen's own Verilog for it.

    Args:
        text: IR in the `hw`, `comb`, `seq`, `sv`, `hwarith` and `fsm` dialects.
        top: The name of the module. By default it is the one that no other instantiates.
        clock: The name of its first clock. Each input that clocks its state is found by itself.
        reset: An active-high input to tie to hwgen's own reset. Each run then starts from the
            state that one cycle of reset leaves. Otherwise a reset is an ordinary input.
            With several clocks it may be a list, and each resets the domains that it reaches.
        reset_n: The same, for an active-low input.
        like: A design whose ports and domains it is to have. Its pins are matched by name.
        streams: Whether each ESI channel becomes a `Stream`, and not three plain ports. An ESI
            bundle always becomes a `Bundle` of streams.

    Example:
        >>> from hwgen import Model, from_circt
        >>> square = from_circt('''
        ...     hw.module @Square(in %x: i8, out y: i8) {
        ...       %y = comb.mul %x, %x : i8
        ...       hw.output %y : i8
        ...     }''')
        >>> Model(square, engine="python")(x=[3, 17]).y.tolist()
        [9, 33]
    """
    if not isinstance(text, str):
        raise InputError(f"{text!r} is not the text of CIRCT IR", where=here())
    check_pins(clock=clock, reset=reset, reset_n=reset_n)
    return _design(dialects.lower(text, top), clock, reset, reset_n, like, streams)


def _design(
    lowered: dialects.Lowered,
    clock: str | None,
    reset: Resets,
    reset_n: Resets,
    like: Design | None,
    streams: bool,
    reset_first: bool = True,
) -> Any:
    declared = _domains_like(like)
    if declared and (clock or reset or reset_n):
        raise InputError(
            "the domains of the design given as like= already name the clocks and the resets",
            hint="leave out clock, reset and reset_n",
            where=here(),
        )
    first = clock or (lowered.clocks[0] if len(lowered.clocks) == 1 else None)
    inner = _read(lowered, declared, None if declared else first)
    types = {name: _type(shape) for name, shape in (lowered.inputs | lowered.outputs).items()}
    clocks = {domain.clock for domain in inner.domains}

    def renamed(found: Iterable[Port], names: Iterable[str]) -> tuple[Port, ...]:
        """CIRCT changes a name that is a keyword, and leaves out a port with no bits."""
        kept = [name for name in names if types[name].width and name not in clocks]
        return tuple(replace(port, name=name) for port, name in zip(found, kept, strict=True))

    # What ships is hwgen's own Verilog for this netlist, so nothing in it is undefined.
    inner = replace(
        passes.optimise(passes.zeroed(inner)),
        inputs=renamed(inner.inputs, lowered.inputs),
        outputs=renamed(inner.outputs, lowered.outputs),
    )
    pins = declared or with_resets(inner, inner.domains, reset, reset_n)
    controls = {pin for domain in pins for pin in domain.pins}
    if like is None:
        whole = _ports_of(
            lowered, inner, {n: t for n, t in types.items() if n not in controls}, streams
        )
    else:
        whole = [port._replace(where=None) for port in ports.declared_ports(like)]
    parts = [part for port in whole for part in port.parts()]
    block = replace(
        inner,
        name=lowered.name,
        inputs=tuple(part.layout for part in parts if part.is_input),
        outputs=tuple(part.layout for part in parts if not part.is_input),
        domains=domains_of(like)
        if like and declared
        else as_declared(pins, [p.name for p in parts]),
        interfaces=ports.interfaces_of(whole),
        pin_order=tuple(part.name for part in parts),
    )
    if like is not None and not declared and len(pins) > 1:
        raise DesignError(
            f"{lowered.name} has several clocks, but {type(like).__name__} declares no domains",
            hint=f'declare one for each, as in Domain(clock="{pins[1].clock}")',
            where=here(),
        )
    inner = _with_names_of(block, inner)
    fitted = fit(inner, block, Extern(domains=pins), reset_first=reset_first)
    return imported(with_crossings(fitted), tuple(whole))


def _domains_like(like: Design | None) -> tuple[Domain, ...]:
    """The pins that its domains have. An extern's may have no reset."""
    if like is None:
        return ()
    return extern_pins(like) if declaration(like).extern and extern_pins(like) else domains_of(like)


def _ports_of(
    lowered: dialects.Lowered, inner: Netlist, types: dict[str, Type], streams: bool
) -> list[ports.Port]:
    """With ESI's channels and bundles put together again, and each port in its domain."""
    plain, groups, whole = dict(types), dict[str, str](), list[ports.Port]()
    for name, (is_input, members) in lowered.connections.items():
        channels = {member: f"{name}_{member}" for member in members} or {"": name}
        pins = [channel + end for channel in channels.values() for end in _ESI_PINS.values()]
        if (members or streams) and all(pin in plain for pin in pins):
            made: dict[str, Any] = {}
            for member, channel in channels.items():
                stream = Stream(types[channel])
                made[member] = (
                    stream if (channel in lowered.inputs) == is_input else flipped(stream)
                )
            whole.append(ports.Port(name, Bundle(**made) if members else made[""], is_input, None))
            groups |= dict.fromkeys([name, *pins], name)
            plain = {pin: type for pin, type in plain.items() if pin not in pins}
    whole += [ports.Port(name, type, name in lowered.inputs, None) for name, type in plain.items()]
    homes = port_domains(inner, groups)
    return [port._replace(domain=homes.get(port.name, 0)) for port in whole]


def _with_names_of(block: Netlist, inner: Netlist) -> Netlist:
    """With the block's names for the pins of ESI's channels."""
    own = {port.name for port in (*inner.inputs, *inner.outputs)}
    names: dict[str, str] = {}
    for stream in block.streams:
        for role, pin in stream.members:
            if role in _ESI_PINS and pin not in own:
                names[stream.name + _ESI_PINS[role]] = pin
    inputs, outputs = (
        tuple(replace(port, name=names.get(port.name, port.name)) for port in side)
        for side in (inner.inputs, inner.outputs)
    )
    return replace(inner, inputs=inputs, outputs=outputs)


def _read(lowered: dialects.Lowered, declared: Sequence[Domain], first: str | None) -> Netlist:
    from hwgen.importers.slang.translation import Clocked, read

    lines = lowered.verilog.splitlines()

    @cache
    def origin(where: Location | None) -> Location | None:
        """CIRCT ends a statement with a comment that says where it came from."""
        if where is None or where.file != str(file):
            return where
        comments = (line.partition("\t// ")[2] for line in lines[where.line - 1 : where.line + 19])
        return next(filter(None, map(dialects.place, comments)), None)

    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "circt.sv")
        file.write_text(lowered.verilog, "utf-8")
        source = Source(
            lowered.verilog_name, Extern((file,), defines=(("ENABLE_INITIAL_MEM_", ""),))
        )
        try:
            netlist = read(source, Clocked(declared, first)).warn()
        except HwgenError as error:
            error.where = origin(error.where) or here()
            raise
    nodes = tuple(node._replace(where=origin(node.where)) for node in netlist.nodes)
    return replace(netlist, name=lowered.name, nodes=nodes, where=origin(netlist.where))


def _type(shape: dialects.Shape) -> Type:
    if isinstance(shape, int):
        return SInt(-shape) if shape < 0 else UInt(shape)
    if isinstance(shape, tuple):
        return Array(_type(shape[0]), shape[1])
    return Struct(**{name: _type(field) for name, field in shape.items()})
