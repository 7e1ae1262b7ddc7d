"""Checking the inputs that a user gives for a design's ports, and shaping them into rows."""

from __future__ import annotations

import copy
import math
from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np

from hwgen.errors import InputError, here, suggest
from hwgen.ir import Domain, Port
from hwgen.ir.netlist import free_name
from hwgen.ir.rows import Rows
from hwgen.lang import Design
from hwgen.lang.domains import domains_of
from hwgen.lang.integers import Bit, UInt
from hwgen.lang.ports import ports_of
from hwgen.lang.signal import Type
from hwgen.running.clocks import Clocks, Phase
from hwgen.running.values import Bytes, aligned, common_shape, to_bytes


class Ports:
    """Converts between users' arrays and a design's rows. The last input is the reset."""

    def __init__(
        self, design: Design, raw: bool = False, words: bool = False, clock_mhz: float | None = None
    ) -> None:
        ports = ports_of(design)
        self.module = type(design).__name__
        self.raw = raw
        self.words = words
        self.inputs: dict[str, Type] = {port.name: port.type for port in ports if port.is_input}
        self.outputs: dict[str, Type] = {p.name: p.type for p in ports if not p.is_input}
        self.required = list(self.inputs)
        """The design's own inputs. Those of its clocks may be left out."""
        domains = _rated(domains_of(design), clock_mhz)
        self.clocks = Clocks(domains) if len(domains) > 1 else None
        self.inputs |= dict.fromkeys(self.clocks.names if self.clocks else (), Bit)
        self.reset = free_name("rst", {port.name for port in ports})
        self.names = [*self.inputs, self.reset]

    def with_input(self, port: Port) -> Ports:
        """With a further unsigned input, after the others."""
        more = copy.copy(self)
        more.inputs = self.inputs | {port.name: UInt(port.width)}
        more.names = [*more.inputs, self.reset]
        return more

    def encode(self, inputs: Mapping[str, Any]) -> dict[int, Bytes]:
        """The bytes of each input that is given, by its position."""
        for name in inputs:
            if name not in self.inputs and name != self.reset:
                hint = suggest(name, self.inputs)
                if name == "cycles":
                    hint = "the number of cycles goes first, without a name"
                raise InputError(f"{self.module} has no input {name!r}", hint=hint, where=here())
        return {
            position: to_bytes(self.inputs.get(name, Bit), inputs[name], name, self.raw, self.words)
            for position, name in enumerate(self.names)
            if name in inputs
        }

    def one_row(self, inputs: Mapping[str, Any], lanes: int) -> dict[int, Rows]:
        """The row of each input that is given for a step, by its position."""
        encoded = self.encode(inputs)
        self.check_lanes(encoded, lanes, 0, "a step takes one value, or one for each lane")
        return {k: aligned(data, 1)[None] for k, data in encoded.items()}

    def check_lanes(self, encoded: Mapping[int, Bytes], lanes: int, axis: int, hint: str) -> None:
        for position, data in encoded.items():
            if data.shape[axis:-1] not in ((), (1,), (lanes,)):
                raise InputError(
                    f"{self.names[position]} has the shape {data.shape[:-1]}, "
                    f"but there are {lanes} lanes",
                    hint=hint,
                    where=here(),
                )

    def rows(
        self, cycles: int | None, inputs: Mapping[str, Any]
    ) -> tuple[tuple[int, ...], list[Rows], Rows]:
        """The shape of a whole run, each input's rows, and the reset's."""
        encoded = self.encode(inputs)
        for name in self.required:
            if name not in inputs:
                raise InputError(
                    f"{self.module} needs the input {name!r}", hint=f"pass {name}=...", where=here()
                )
        encoded.setdefault(len(self.inputs), np.zeros(1, np.uint8))
        shape = self.shape(cycles, encoded)
        given = {k: _as_rows(aligned(data, len(shape)), shape) for k, data in encoded.items()}
        reset = given.pop(len(self.inputs))
        rows = [given[position] for position in range(len(self.required))]
        if self.clocks:
            named = {self.names[position]: data for position, data in given.items()}
            rows += self.clocks.complete(named, reset, shape[0], Phase())[0]
        return shape, rows + [given[k] for k in range(len(rows), len(self.inputs))], reset

    def shape(self, cycles: int | None, encoded: Mapping[int, Bytes]) -> tuple[int, ...]:
        """The cycles and the lanes that some encoded inputs have together."""
        shapes = {self.names[position]: data.shape[:-1] for position, data in encoded.items()}
        shape = common_shape(shapes) or (1,)
        if cycles is not None:
            if shape[0] not in (1, at_least(0, cycles, "cycles")):
                raise InputError(
                    f"the inputs have {shape[0]} rows, but {cycles} cycles are asked for",
                    hint="leave the number of cycles out",
                    where=here(),
                )
            shape = (int(cycles), *shape[1:])
        return shape


def _rated(domains: tuple[Domain, ...], clock_mhz: float | None) -> tuple[Domain, ...]:
    return (domains[0]._replace(mhz=clock_mhz), *domains[1:]) if clock_mhz and domains else domains


def _as_rows(data: Bytes, shape: tuple[int, ...]) -> Rows:
    cycles, *lanes, size = data.shape
    if math.prod(lanes) == 1:
        return data.reshape(cycles, 1, size)
    if tuple(lanes) == shape[1:]:
        return data.reshape(cycles, math.prod(lanes), size)
    spread = np.ascontiguousarray(np.broadcast_to(data, (cycles, *shape[1:], size)))
    return spread.reshape(cycles, math.prod(shape[1:]), size)


def at_least(least: int, value: Any, what: str) -> int:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{what} must be an int of at least {least}, not {value!r}", where=here())
    return int(value)
