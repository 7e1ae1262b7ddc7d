"""Clock domains, and the named operands of registers and memories.

A node's arguments are a flat tuple, so that a pass can walk them without knowing the operation.
Code that cares which is which reads them through the classes here. Each is generic, so a back end
can use it on its own values as well as on the numbers of nodes.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T")


class Domain(NamedTuple):
    """A clock and its reset. State names one by its index in `Netlist.domains`.

    A module's domain has a clock pin and one reset pin. An extern's may lack any of them.
    """

    name: str = ""
    """Empty for the domain of a module that declares none."""
    clock: str | None = "clk"
    reset: str | None = "rst"
    reset_n: str | None = None
    asynchronous: bool = False
    falling: bool = False
    mhz: float | None = None
    resets_alone: bool = False
    """Whether the design's assertions must hold after a reset of this domain alone."""
    fixed: bool = False
    """Whether the design has to work only at `mhz`."""

    @property
    def pins(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.clock, self.reset, self.reset_n)))

    @property
    def has_reset(self) -> bool:
        return bool(self.reset or self.reset_n)


class Crossing(NamedTuple):
    """The attr of a CROSSING."""

    source: int
    sink: int
    key: tuple[int, ...]
    """Sets it apart in the whole design: the number of each instance above it, and its own."""
    synchronized: bool = False
    """Whether `synchronize` made it, so that it must come straight from a register or an input."""
    is_word: bool = False
    """Whether it is read from a memory of the source, at an address of the sink."""


class Register(NamedTuple):
    """The attr of a REG or a STAGE."""

    init: int = 0
    """Its value at power-up, and for a REG after a reset."""
    domain: int = 0
    asynchronous: bool = False
    """Whether its reset acts at once. Only the compiler's last step sets this."""
    power_up: int | None = None
    """Its value at power-up, if that is not `init`. Only a reset synchroniser has one."""
    transient: bool = False
    """Whether it is always written before its value is used, so that it needs no reset."""

    def __repr__(self) -> str:
        others = [f"{k}={v}" for k, v in self._asdict().items() if v != self._field_defaults[k]]
        return f"Register({', '.join(dict.fromkeys([f'init={self.init}', *others]))})"


class RegisterOperands(NamedTuple, Generic[T]):
    """The arguments of a REG, in order. The reset overrides the enable."""

    next: T
    enable: T
    reset: T


@dataclass(frozen=True, eq=False)
class Contents:
    """The attr of a MEMORY: its size, and its first words at power-up. The rest are zero."""

    depth: int
    init: tuple[int, ...] = ()
    domain: int = 0
    """That of its write ports. A read has no clock."""
    parts: tuple[tuple[int, int], ...] = ()
    """For each write port, the lowest bit and the number of bits that its data goes to. Empty if
    all write whole words, as they do after `flatten`."""


class WritePort(NamedTuple, Generic[T]):
    address: T
    data: T
    enable: T


@dataclass(frozen=True)
class MemoryOperands(Generic[T]):
    """The arguments of a MEMORY. The last port wins; under reset or out of range none writes."""

    reset: T
    ports: Sequence[WritePort[T]] = ()

    @staticmethod
    def of(args: Sequence[T]) -> MemoryOperands[T]:
        starts = range(1, len(args), len(WritePort._fields))
        return MemoryOperands(args[0], [WritePort(*args[n : n + 3]) for n in starts])

    @property
    def args(self) -> tuple[T, ...]:
        return self.reset, *chain.from_iterable(self.ports)


class Unknown(NamedTuple):
    """The attr of an UNKNOWN."""

    label: str
    """What it is, in the user's terms. It differs for each UNKNOWN of a module."""
    lasting: bool = False
    """Whether it keeps one value throughout a run, as what state holds at power-up does."""


def clock_pins(domains: Sequence[Domain]) -> dict[str | None, tuple[list[int], list[int]]]:
    """For each clock, the domains on its rising edge and those on its falling edge."""
    pins: dict[str | None, tuple[list[int], list[int]]] = {}
    for number, domain in enumerate(domains):
        pins.setdefault(domain.clock, ([], []))[domain.falling].append(number)
    return pins


def edge_rates(domains: Sequence[Domain]) -> list[float]:
    """For each clock, how often it has an edge that is used. With no rate, it is the fastest."""
    fastest = max(domain.mhz or 0 for domain in domains) or 1
    return [
        next(filter(None, (domains[n].mhz for n in (*rising, *falling))), fastest)
        * (2 if rising and falling else 1)
        for rising, falling in clock_pins(domains).values()
    ]
