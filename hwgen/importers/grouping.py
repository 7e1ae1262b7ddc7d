"""Putting an import's pins together as interfaces, streams and buses."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from hwgen.errors import DesignError
from hwgen.lang import Bit, Bundle, Stream, flipped
from hwgen.lang.ports import Port
from hwgen.lang.signal import Type
from hwgen.lib.axi.buses import Axi, AxiLite

_HANDSHAKES = ("tvalid", "awvalid", "arvalid")
_ROLES = {role for roles in Axi.channels.values() for role in roles} | {
    f"t{role}" for role in ("valid", "ready", "data", "keep", "last", "user", "id", "dest")
}


class Channels(Bundle):
    """The channels of an AXI bus that lacks some of the pins of `Axi` and of `AxiLite`."""

    @cached_property
    def channels(self) -> Mapping[str, Sequence[str]]:  # type: ignore[override]
        found = {c: [n for n in names if n in self._members] for c, names in Axi.channels.items()}
        return {channel: names for channel, names in found.items() if names}


def axi_names(names: Sequence[str]) -> dict[str, str]:
    """Each pin that is named as AXI's in another case, with the name that hwgen gives it."""
    split = [(name, *name.rpartition("_")[::2]) for name in names]
    prefixes = {prefix for _, prefix, role in split if prefix and role.lower() in _HANDSHAKES}
    new = {
        name: f"{prefix}_{role.lower()}"
        for name, prefix, role in split
        if prefix in prefixes and role.lower() in _ROLES
    }
    return {old: name for old, name in new.items() if name not in names}


def _bundle(kind: type[Bundle], members: Mapping[str, Port], is_input: bool) -> Bundle:
    return kind(
        **{n: p.type if p.is_input == is_input else flipped(p.type) for n, p in members.items()}
    )


def _candidates(prefix: str, pins: Mapping[str, Port]) -> list[Port]:
    """What the pins with one prefix may be, best first. They go by the rest of their names."""
    found: list[Port] = []

    def type_of(role: str) -> Any:
        return pins[role].type if role in pins else None

    if "tvalid" in pins and "tdata" in pins:
        data, keep = type_of("tdata"), type_of("tkeep")
        sidebands = {name: type_of(f"t{name}") for name in ("user", "id", "dest")}
        has_keep = keep is not None and keep.width * 8 == data.width
        stream = Stream(data, last=type_of("tlast") == Bit, keep=has_keep, **sidebands)
        found.append(Port(prefix, stream, pins["tvalid"].is_input, None))
    if first := pins.get("awvalid") or pins.get("arvalid"):
        width = {role: pin.type.width for role, pin in pins.items()}
        sizes = width.get("awaddr", 0), width.get("wdata", 0)
        kinds: list[Type] = []
        with suppress(DesignError):
            kinds.append(Axi(*sizes, width.get("awid", 0)) if "awlen" in pins else AxiLite(*sizes))
        with suppress(DesignError):
            roles = (role for names in Axi.channels.values() for role in names if role in pins)
            kinds.append(_bundle(Channels, {role: pins[role] for role in roles}, first.is_input))
        found += [Port(prefix, kind, first.is_input, None) for kind in kinds]
    return found


def grouped(pins: Sequence[Port], interfaces: Mapping[str, str], streams: bool) -> list[Port]:
    """`interfaces` gives the port that some pins are members of. What does not fit stays a pin."""
    by_name, owners = {pin.name: pin for pin in pins}, dict[str, Port]()
    families: dict[str, dict[str, Port]] = {}
    for pin in pins:
        prefix = interfaces.get(pin.name) or pin.name.rpartition("_")[0]
        families.setdefault(prefix, {})[pin.name[len(prefix) + 1 :]] = pin
    for prefix, members in families.items():
        found = _candidates(prefix, members) if streams and prefix else []
        if prefix in interfaces.values():
            own = {role: pin for role, pin in members.items() if pin.name in interfaces}
            is_input = next(iter(own.values())).is_input
            with suppress(DesignError):
                found.append(Port(prefix, _bundle(Bundle, own, is_input), is_input, None))
        for port in found if prefix not in by_name else ():
            parts = [part for part in port.parts() if part.type.width]
            if all(part.name in by_name and by_name[part.name][:3] == part[:3] for part in parts):
                owners |= dict.fromkeys((part.name for part in parts), port)
                break
    whole = (owners.get(pin.name, pin) for pin in pins)
    return list({port.name: port for port in whole}.values())
