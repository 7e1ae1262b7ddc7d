"""What is known of a design: its declaration, and the implementations chosen for it."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from hwgen.errors import DesignError, Location, here, suggest
from hwgen.ir import Netlist
from hwgen.lang.body import count_of
from hwgen.lang.design import Design
from hwgen.lang.domains import Domain
from hwgen.lang.ports import PortDeclaration
from hwgen.lang.signal import Type

D = TypeVar("D", bound=Design)
Files = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

REFERENCE = "reference"


@dataclass(frozen=True)
class Implementation:
    """A body of a module. The reference is one too."""

    name: str
    body: Callable[[Any], object]
    targets: tuple[str, ...] = ()
    when: Callable[[Any], bool] | None = None
    latency: int | Callable[[Any], int] = 0
    where: Location | None = None


@dataclass(frozen=True)
class ExternDeclaration:
    name: str | None
    files: tuple[Path, ...]
    pins: Mapping[str, str | None]
    parameters: Callable[[Any], Mapping[str, Any]] | None
    tied: Callable[[Any], Mapping[str, Any]] | Mapping[str, Any]


class Routing(NamedTuple):
    """A pipeline that was settled by placing and routing, and how it was placed."""

    target: str
    clock_mhz: float | None
    stretches: tuple[tuple[float, float], ...]
    """Each clock rate, and how many times the usual time for logic its stages get."""
    part: str | None = None
    seed: int | None = None
    wide_luts: bool = True


@dataclass
class Declaration:
    """What a module's class says."""

    ports: list[PortDeclaration]
    reference: Implementation | None
    implementations: list[Implementation]
    latency: int | Callable[[Any], int] | None
    extern: ExternDeclaration | None
    doc: str
    output_types: Callable[[Any], Mapping[str, Type]]
    """Gives, for a design, the type of each output that was declared without one."""
    domains: list[Domain] = field(default_factory=list)
    where: Location | None = field(default_factory=here)
    netlist: Netlist | None = None
    """What a prebuilt design compiles to."""


def declaration(design: Design) -> Declaration:
    found: Declaration | None = vars(type(design)).get("_hwgen")
    if found is None:
        hint = "decorate its class with @module"
        if isinstance(design, type):
            hint = f"call the class to get one: {design.__name__}()"
        raise DesignError(f"{design!r} is not a design", hint=hint)
    return found


def parameters_of(design: Design) -> dict[str, Any]:
    return {f.name: getattr(design, f.name) for f in dataclasses.fields(design) if f.init}


def working_copy(design: D) -> D:
    """The same design, for a body to run on: it gives the same object at each read of a parameter.

    The design itself restores a parameter that has changed, each time that it is read.
    """
    snapshots = vars(design).get("_snapshots")
    return _marked(design, **{n: s.value() for n, s in snapshots.items()}) if snapshots else design


def cycles(latency: int | Callable[[Any], int], design: Design) -> int:
    """A declared latency, which may be a function of the design."""
    return count_of(latency(design) if callable(latency) else latency, "a latency")


def implementations_of(design: Design) -> list[Implementation]:
    """Those that apply to the design's parameters, the class's own first."""
    return [i for i in declaration(design).implementations if i.when is None or i.when(design)]


def use(design: D, name: str) -> D:
    """The same design, held to one implementation on every target.

    Args:
        design: The design.
        name: An implementation's name, or `"reference"`.

    Example:
        >>> from hwgen import *
        >>> from hwgen.lib import Crc
        >>> use(Crc(), "parallel") == Crc()
        False
    """
    names = [REFERENCE, *(i.name for i in implementations_of(design))]
    if name not in names:
        if any(i.name == name for i in declaration(design).implementations):
            raise DesignError(
                f"the implementation {name!r} does not apply to {design!r}",
                hint=f"its `when` rules these parameters out; choose from {', '.join(names)}",
            )
        raise DesignError(
            f"{type(design).__name__} has no implementation {name!r}", hint=suggest(name, names)
        )
    return _marked(design, _held=name)


def use_within(design: D, by_module: Mapping[str, str]) -> D:
    """The same design, where modules take these implementations, by class name, if they can."""
    return _marked(design, _choices={**choices(design), **by_module})


def with_routing(design: D, settled: Routing | None) -> D:
    """The same design, held to a pipeline that was placed and routed, or with None, to none."""
    return design if settled == routing(design) else _marked(design, _routing=settled)


def with_rules(design: D, rules: tuple[Any, ...]) -> D:
    """The same design, with these rewrite rules for its hardware."""
    return _marked(design, _rules=rules)


def released(design: D) -> D:
    """The same design, with no choices made and no rules."""
    return _marked(design, _held=None, _choices={}, _routing=None, _rules=())


def marked_like(design: D, other: Design) -> D:
    """With the other's choices and rules. What routing found holds only for the other."""
    design = _marked(design, _choices=choices(other), _rules=rules_of(other))
    return use(design, name) if (name := held(other)) else design


def _marked(design: D, **marks: Any) -> D:
    marked = object.__new__(type(design))
    vars(marked).update(vars(design), **marks)
    return marked


def held(design: Design) -> str | None:
    return vars(design).get("_held")


def routing(design: Design) -> Routing | None:
    return vars(design).get("_routing")


def choices(design: Design) -> Mapping[str, str]:
    return vars(design).get("_choices", {})  # type: ignore[no-any-return]


def rules_of(design: Design) -> tuple[Any, ...]:
    return tuple(vars(design).get("_rules", ()))
