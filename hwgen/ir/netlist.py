"""The immutable netlist: nodes, ports, and what the structural operations carry."""

from __future__ import annotations

import enum
from collections import Counter
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from hwgen.errors import Location
from hwgen.ir import ops
from hwgen.ir.interval import Interval, span
from hwgen.ir.ops import Op
from hwgen.ir.properties import Skipped
from hwgen.ir.state import Domain

T = TypeVar("T")

MAX_SCALAR_BITS = 65_536
MAX_OPERATIONS = 5_000_000
MAX_MEMORY_BITS = 1 << 30
MAX_DEPTH = 200


class Node(NamedTuple):
    """One operation. Its width is at least 1, except where it has no value of its own."""

    op: Op
    width: int
    signed: bool = False
    args: tuple[int, ...] = ()
    attr: Any = None
    name: str | None = None
    where: Location | None = None

    @property
    def span(self) -> Interval:
        return span(self.width, self.signed)

    @property
    def is_ram(self) -> bool:
        """Whether it is a MEMORY with a write port."""
        return self.op is ops.MEMORY and len(self.args) > 1

    @property
    def is_rom(self) -> bool:
        """Whether it is a MEMORY with none: a table."""
        return self.op is ops.MEMORY and len(self.args) == 1


make_node: Callable[[tuple[Any, ...]], Node] = partial(tuple.__new__, Node)
"""A node from all of its fields, in a third of the time that `Node(...)` takes."""


def free_name(name: str, taken: Container[str]) -> str:
    """The name, with the fewest underscores after it that set it apart from those taken."""
    while name in taken:
        name += "_"
    return name


class Field(NamedTuple):
    """One scalar of a port. It may have no bits, and is then always zero."""

    width: int
    signed: bool = False
    lsb: int = 0
    """Where it starts in the port's packed Verilog vector."""
    path: str = ""
    """Where it is in the port's type, such as `_2_re`."""

    @property
    def size(self) -> int:
        """The bytes that hold it in an engine's row: 1, 2, 4 or a multiple of 8."""
        return next((n for n in (1, 2, 4) if self.width <= 8 * n), -(-self.width // 64) * 8)


@dataclass(frozen=True)
class Port:
    """A named list of scalars: arrays and structs are already taken apart."""

    name: str
    fields: tuple[Field, ...]
    aggregate: bool = False
    checked: bool = True
    """Whether a check compares it. Only an output may opt out."""
    domain: int = 0

    @cached_property
    def width(self) -> int:
        return sum(f.width for f in self.fields)

    @cached_property
    def size(self) -> int:
        """The bytes of one row: its fields in order, little-endian, sign-extended, unpadded."""
        return sum(f.size for f in self.fields)


class Protocol(enum.Enum):
    STREAM = "stream"
    """AXI4-Stream: `valid`, `ready`, and a payload of every other member."""
    BUNDLE = "bundle"
    """Pins that run either way, with no rules. A stream among them is also an interface itself."""
    AXI4_LITE = "axi4-lite"
    """A bundle whose roles have AMBA's names. Each of its channels is also a STREAM."""
    AXI4 = "axi4"


@dataclass(frozen=True)
class Interface:
    """Ports that belong together, and the protocol that they follow."""

    name: str
    protocol: Protocol
    is_input: bool
    """Whether this module is the consumer, or a bus's subordinate."""
    members: tuple[tuple[str, str], ...]
    """Each member's role, such as `valid`, and the name of its port."""
    registers: Any = None
    """For a bus that `Registers` serves, the language's `RegisterMap`."""

    def __getitem__(self, role: str) -> str:
        return dict(self.members)[role]

    @property
    def payload(self) -> tuple[str, ...]:
        """The names of the ports that a transfer carries."""
        return tuple(port for role, port in self.members if role not in ("valid", "ready"))


@dataclass(frozen=True, eq=False)
class Instance:
    """The attr of an INSTANCE."""

    netlist: Netlist
    """Its module. Until the compiler has chosen one, a declaration: the ports and no nodes."""
    latency: int = 0
    """How many cycles after its parent's inputs its own arrive."""
    domains: tuple[int, ...] = (0,)
    """The parent's domain for each of the module's. A module with no clock still takes one."""
    balanced: bool = True
    """Whether what meets its outputs is delayed to match. If not, the parent waits by itself."""
    numbers: tuple[int, ...] = ()
    """Its place in the body that made it, after those of any instances that were merged."""
    lagging: bool = False
    """Whether its first input is meant to come later than the others. Only retiming makes one."""


@dataclass(frozen=True)
class InstanceOperands(Generic[T]):
    """The arguments of an INSTANCE."""

    resets: Sequence[T]
    """One for each of its domains."""
    inputs: Sequence[T]
    """A value for each input field, within that field's range."""

    @staticmethod
    def of(instance: Instance, args: Sequence[T]) -> InstanceOperands[T]:
        return InstanceOperands(args[: len(instance.domains)], args[len(instance.domains) :])

    @property
    def args(self) -> tuple[T, ...]:
        return *self.resets, *self.inputs


@dataclass(frozen=True)
class Extern:
    """How to instantiate a block that hwgen does not generate. The pins are optional."""

    files: tuple[Path, ...] = ()
    parameters: tuple[tuple[str, int | bool | float | str], ...] = ()
    domains: tuple[Domain, ...] = ()
    """Its own pins for each of the netlist's domains. Empty if it has no clock and no reset."""
    enable: str | None = None
    """Tied high."""
    tied: tuple[tuple[str, int, int], ...] = ()
    """Pins held at a constant: a name, a width and an unsigned value."""
    modelled: bool = True
    """Whether the netlist's nodes are its model, with the latency."""
    own_model: bool = False
    """Whether that model is the user's own, and was not read from its Verilog."""
    defines: tuple[tuple[str, str], ...] = ()
    """The macros that its files are read with."""
    opened: tuple[tuple[str, Path], ...] = ()
    """What its files include or load, each under the name that they use."""
    latency: int = 0
    """That of its Verilog. In a reference, the netlist's own is 0."""
    drains: bool = False
    """Whether it is only a pipeline with a reset pin, so that a reset can wait for its rows."""
    skipped: tuple[Skipped, ...] = field(default=(), compare=False, repr=False)
    """The assertions of its Verilog that its model lacks."""
    reread: Callable[[str], Netlist] | None = field(default=None, compare=False)
    """For an import, gives its netlist with more in it: "points" of coverage, or its "signals"."""

    @property
    def has_clock(self) -> bool:
        return any(domain.clock for domain in self.domains)

    @property
    def has_reset(self) -> bool:
        return any(domain.has_reset for domain in self.domains)

    @staticmethod
    def one_domain(
        clock: str | None, reset: str | None = None, reset_n: str | None = None
    ) -> tuple[Domain, ...]:
        """The `domains` of a block with those pins."""
        return (Domain("", clock, reset, reset_n),) if clock or reset or reset_n else ()


@dataclass(frozen=True, eq=False, repr=False)
class Netlist:
    """One module. Equal modules of a design share one object, so compare them by identity.

    Arguments come before the node that uses them, except that those of a REG, a MEMORY or an
    INSTANCE in a feedback loop may come later. A flat netlist has no INSTANCE.
    """

    name: str
    """The class's name, or an extern's Verilog name. Several netlists may have the same."""
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    nodes: tuple[Node, ...] = ()
    results: tuple[int, ...] = ()
    """The node that drives each of `output_fields`. Its value is within the field's range."""
    latency: int = 0
    interval: int = 1
    """The cycles from one row of inputs to the next."""
    manual_latency: int = 0
    """The part of the latency that is made of registers with a reset, which lose what they hold."""
    domains: tuple[Domain, ...] = ()
    """Its clocks. A module without state needs none."""
    interfaces: tuple[Interface, ...] = ()
    """Its groups of ports. A port that is in no stream is plain."""
    pin_order: tuple[str, ...] = ()
    """The names of its ports as they were declared. Read it through `pins`."""
    power_up_values: bool = True
    """Whether the target can give state a value at power-up. The top module's holds for all."""
    extern: Extern | None = None
    implementation: str = "reference"
    merged: tuple[tuple[str, Netlist], ...] = ()
    """The path and module of each instance that pipelining merged into this one."""
    doc: str = ""
    parameters: tuple[tuple[str, str], ...] = ()
    """Each parameter's name and a short text of its value, for comments and reports."""
    where: Location | None = None

    @cached_property
    def input_fields(self) -> tuple[Field, ...]:
        return tuple(f for port in self.inputs for f in port.fields)

    @cached_property
    def output_fields(self) -> tuple[Field, ...]:
        return tuple(f for port in self.outputs for f in port.fields)

    @cached_property
    def instances(self) -> tuple[Node, ...]:
        return tuple(node for node in self.nodes if node.op is ops.INSTANCE)

    @property
    def clocked(self) -> bool:
        return bool(self.domains)

    @cached_property
    def port_domains(self) -> dict[str, int]:
        return {port.name: port.domain for port in (*self.inputs, *self.outputs)}

    @property
    def streams(self) -> tuple[Interface, ...]:
        return tuple(one for one in self.interfaces if one.protocol is Protocol.STREAM)

    @property
    def has_flipped_pins(self) -> bool:
        """Whether a member of an interface runs against it, as a stream's `ready` does."""
        inputs = {port.name for port in self.inputs}
        return any((p in inputs) != i.is_input for i in self.interfaces for _, p in i.members)

    @property
    def pins(self) -> list[tuple[Port, bool]]:
        """Each port and whether it is an input, as declared. Any that a pass added come last."""
        place = {name: index for index, name in enumerate(self.pin_order)}
        pins = [*((port, True) for port in self.inputs), *((port, False) for port in self.outputs)]
        return sorted(pins, key=lambda pin: place.get(pin[0].name, len(place)))

    def with_clock(self, needed: bool = True) -> Netlist:
        """With the default domain, if it needs a clock and has none."""
        return replace(self, domains=(Domain(),)) if needed and not self.domains else self

    def needs_clock(self) -> bool:
        """Whether it has a register, a written memory or a clocked instance."""
        return any(
            node.op in (ops.REG, ops.STAGE)
            or node.is_ram
            or (node.op is ops.INSTANCE and node.attr.netlist.clocked)
            for node in self.nodes
        )

    def uses(self) -> Counter[int]:
        """How many arguments and results each node is."""
        return Counter(chain(self.results, *[node.args for node in self.nodes]))

    def relinked(self, new: Mapping[Netlist, Netlist]) -> Netlist:
        """With its instances of some modules made instances of others. Itself, if it has none."""
        if not any(node.attr.netlist in new for node in self.instances):
            return self
        nodes = (
            node._replace(attr=replace(node.attr, netlist=new[node.attr.netlist]))
            if node.op is ops.INSTANCE and node.attr.netlist in new
            else node
            for node in self.nodes
        )
        return replace(self, nodes=tuple(nodes))

    def modules(self, *, models: bool = True) -> Iterator[Netlist]:
        """Each distinct module once, children first; without `models`, none inside an extern."""
        seen: set[Netlist] = set()
        stack = [(self, False)]
        while stack:
            netlist, expanded = stack.pop()
            if expanded:
                yield netlist
            elif netlist not in seen:
                seen.add(netlist)
                stack.append((netlist, True))
                if models or netlist.extern is None:
                    stack += [(node.attr.netlist, False) for node in reversed(netlist.instances)]

    def __repr__(self) -> str:
        timing = f"latency {self.latency}, interval {self.interval}"
        return f"<Netlist {self.name}: {len(self.nodes)} nodes, {timing}>"

    def __str__(self) -> str:
        """One line a node: `%2: u9 = add %0 %1`."""
        lines = []
        for index, node in enumerate(self.nodes):
            words = [f"%{index}: {'s' if node.signed else 'u'}{node.width} = {node.op.name}"]
            words += [f"%{arg}" for arg in node.args]
            words += [] if node.attr is None else [repr(node.attr)]
            lines.append(" ".join(words) + (f"  # {node.name}" if node.name else ""))
        return "\n".join([*lines, " ".join(["return", *(f"%{r}" for r in self.results)])])
