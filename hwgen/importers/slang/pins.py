"""The top module's ports as pins, their types, and a module that gives it plain pins to ship."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from pyslang import ast

from hwgen.errors import Location
from hwgen.importers.slang.variables import Layout
from hwgen.lang import Array, SInt, Struct, UInt
from hwgen.lang.signal import Type
from hwgen.syntax.names import exact
from hwgen.syntax.text import Parameter, literal


class Bus(NamedTuple):
    """An interface port, or one element of an array of them."""

    port: Any
    instance: Any
    number: int | None = None

    @property
    def name(self) -> str:
        suffix = "" if self.number is None else f"_{self.number}".replace("-", "m")
        return f"{self.port.name}{suffix}"


def buses_of(port: Any) -> list[Bus]:
    """From the lowest index up. There are none if it has several dimensions, or no named type."""
    connected = port.connection[0]
    if not isinstance(connected, ast.InstanceArraySymbol):
        return [Bus(port, connected)] if isinstance(connected, ast.InstanceSymbol) else []
    elements = enumerate(connected.elements, connected.range.lower)
    return [Bus(port, one, n) for n, one in elements if isinstance(one, ast.InstanceSymbol)]


class Pin(NamedTuple):
    """A port, or a member of an interface port."""

    name: str
    layout: Layout
    is_input: bool
    where: Location | None
    symbol: Any
    interface: Bus | None = None
    """What it is a member of."""

    @property
    def is_plain(self) -> bool:
        """Whether a vector can be connected to it."""
        return self.layout.packed and not self.interface and not self.layout.names


def type_of(layout: Layout, structs: bool) -> Type:
    """With `structs`, packed structs and arrays are taken apart as unpacked ones are."""
    if not layout.packed or (structs and not layout.is_union):
        if layout.members:
            return Struct(
                **{name: type_of(part, structs) for name, (_, part) in layout.members.items()}
            )
        if (word := layout.element) and (
            not layout.packed or (word.width > 1 and layout.left > layout.right)
        ):
            return Array(type_of(word, structs), layout.count)
    return (SInt if layout.signed else UInt)(layout.width)


def _leaves(name: str, layout: Layout) -> Iterator[tuple[str, int]]:
    """Each packed part and its width, from the low end of the pin."""
    if layout.packed:
        yield name, layout.width
    elif layout.element:
        for index in range(min(layout.left, layout.right), max(layout.left, layout.right) + 1):
            yield from _leaves(f"{name}[{index}]", layout.element)
    else:
        for member, (_, part) in reversed(list(layout.members.items())):
            yield from _leaves(f"{name}.{exact(member)}", part)


def _declared(name: str, type: Any) -> str:
    dimensions = ""
    while type.isUnpackedArray:
        bounds, type = type.canonicalType.range, type.canonicalType.elementType
        dimensions += f"[{bounds.left}:{bounds.right}]"
    if type.isEnum or not type.isIntegral:
        return f"{type.lexicalPath.removeprefix('$unit::')} {name} {dimensions}"
    kind = ("logic" if type.isFourState else "bit") + " signed" * type.isSigned
    return f"{kind} [{type.bitWidth - 1}:0] {name} {dimensions}"


def _connection(pin: Pin, outer: str, inner: str) -> Iterator[str]:
    type, low = pin.symbol.type, 0
    while type.isUnpackedArray:
        type = type.canonicalType.elementType
    cast = f"{type.lexicalPath.removeprefix('$unit::')}'" * type.isEnum
    for leaf, width in _leaves(inner, pin.layout):
        bits, low = f"{outer}[{low + width - 1}:{low}]", low + width
        yield f"assign {leaf} = {cast}({bits});" if pin.is_input else f"assign {bits} = {leaf};"


def adapter(
    top: str,
    pins: Sequence[Pin],
    names: Mapping[str, str],
    parameters: Sequence[tuple[str, Parameter]],
) -> str:
    """What follows a module's name: a vector for each pin, and an instance of the top."""
    ports, lines, connections = [], list[str](), dict[str, str]()
    buses: dict[Any, dict[str, list[str]]] = {p.interface.port: {} for p in pins if p.interface}
    for number, pin in enumerate(pins):
        outer, own = exact(names.get(pin.name, pin.name)), exact(pin.symbol.name)
        ports.append(
            f"{'input' if pin.is_input else 'output'} wire [{pin.layout.width - 1}:0] {outer}"
        )
        if pin.interface is None and pin.is_plain:
            connections[own] = outer
        elif pin.interface is None:
            connections[own] = f"hwgen_{number}"
            lines += [_declared(connections[own], pin.symbol.type) + ";"]
            lines += _connection(pin, outer, connections[own])
        elif pin.interface.instance.body.findPort(pin.symbol.name):
            buses[pin.interface.port].setdefault(own, []).append(outer)
        else:
            port, _, index = pin.interface
            element = "" if index is None else f"[{index}]"
            lines += _connection(pin, outer, f"{exact(port.name)}{element}.{own}")
    for port, own_ports in buses.items():
        name = connections[exact(port.name)] = exact(port.name)
        bounds, step = "", 1
        if isinstance(array := port.connection[0], ast.InstanceArraySymbol):
            left, right = array.range.left, array.range.right
            bounds, step = f"[{left}:{right}]", -1 if left > right else 1
        given = (
            f".{own}({{{', '.join(outers[::step])}}})" if bounds else f".{own}({outers[0]})"
            for own, outers in own_ports.items()
        )
        lines.insert(0, f"{exact(port.interfaceDef.name)} {name}{bounds}({', '.join(given)});")
    values = ", ".join(f".{exact(name)}({literal(value)})" for name, value in parameters)
    joined = ",\n    ".join(f".{port}({value})" for port, value in connections.items())
    lines.append(f"{exact(top)} {values and f'#({values}) '}hwgen_core(\n    {joined}\n  );")
    return "(\n  " + ",\n  ".join(ports) + "\n);\n  " + "\n  ".join(lines) + "\nendmodule\n"
