"""The two sides of a comparison, and the layout of a row of stimuli for them."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hwgen import passes
from hwgen.checking.bench.hazards import Hazards
from hwgen.compiler import flat_model
from hwgen.errors import Location
from hwgen.ir import Domain, Field, Interface, Kind, Netlist, Node, Port, ops
from hwgen.ir.collector import paused_collector
from hwgen.ir.rows import Rows
from hwgen.lang import Design
from hwgen.lang.ports import ports_of
from hwgen.lang.scalar import Scalar
from hwgen.passes.block_resets import clears_rows
from hwgen.passes.clocking import on_one_clock
from hwgen.passes.graph import longest_chain

Trace = NDArray[np.uint8]
"""Rows of stimuli from power-up, of shape (cycles, bytes). `Pair.row` has their layout."""

_DEEPEST_QUEUE = 1 << 17


class UnknownKey(NamedTuple):
    """Tells an X from the others. One that both sides import has the same key in each."""

    label: str
    where: Location | None
    copy: int


@dataclass(frozen=True, eq=False)
class Side:
    """A reference or an implementation."""

    netlist: Netlist
    optimised: bool = True
    late: bool = False
    """Whether the bits at its crossings may be late."""

    @cached_property
    def flat(self) -> Netlist:
        with paused_collector():
            flat = self.hazards.watched() if self.late else flat_model(self.netlist)
            flat = on_one_clock(flat, late=self.late)
            return passes.optimise(flat) if self.optimised else flat

    @cached_property
    def hazards(self) -> Hazards:
        return Hazards(self.netlist, flat_model(self.netlist))

    @cached_property
    def unknowns(self) -> dict[int, UnknownKey]:
        copies: Counter[object] = Counter()
        keys = {}
        for index, node in enumerate(self.flat.nodes):
            if node.op is ops.UNKNOWN:
                keys[index] = UnknownKey(node.attr.label, node.where, copies[node.attr, node.where])
                copies[node.attr, node.where] += 1
        return keys

    def properties(self, *kinds: Kind) -> list[Node]:
        return [node for node in self._properties if node.attr.kind in kinds]

    @cached_property
    def _properties(self) -> list[Node]:
        return [node for node in self.flat.nodes if node.op is ops.PROPERTY]

    @cached_property
    def has_ram(self) -> bool:
        return any(node.is_ram for node in self.flat.nodes)

    @cached_property
    def capacity(self) -> int:
        """About the most transfers that it could hold."""
        nodes = self.flat.nodes
        registers = sum(node.op in (ops.REG, ops.STAGE) for node in nodes)
        return registers + sum(int(node.attr.depth) for node in nodes if node.is_ram)

    @cached_property
    def rows_lost_at_reset(self) -> int:
        """How many rows before a reset have no answer, since it clears the registers they are in.

        Stages have no reset, so only a pipeline made by hand or inside an extern loses any.
        An extern that drains first loses none, unless it is the top and gets the reset itself.
        """
        lost: dict[Netlist, int] = {}
        for module in self.netlist.modules(models=False):
            if module.extern:
                drains = module.extern.drains and module is not self.netlist
                lost[module] = module.latency if clears_rows(module) and not drains else 0
                continue
            inner = max((lost[node.attr.netlist] for node in module.instances), default=0)
            # The oldest row of a pipeline is at its outputs already when the reset comes.
            lost[module] = inner + module.manual_latency - (module.manual_latency > 0 == inner)
        return min(lost[self.netlist], self.netlist.latency)

    @cached_property
    def answers_in_reset(self) -> bool:
        """Whether the row of a reset has defined outputs."""
        if self.netlist.latency and any(domain.asynchronous for domain in self.netlist.domains):
            return False  # the reset reaches a later stage through registers, so not at once
        modules = self.netlist.modules()
        return not any(module.manual_latency or _has_reset_pin(module) for module in modules)


def _has_reset_pin(module: Netlist) -> bool:
    return bool(module.extern and module.extern.has_reset)


@dataclass(frozen=True, eq=False)
class Pair:
    """Without a reference, only the hardware's assertions and its protocol are checked."""

    design: Design
    name: str
    hardware: Side
    reference: Side | None
    by_transfers: bool = False
    """Whether streams are compared by their transfers, and not cycle for cycle."""
    qualifier: str | None = None
    """A one-bit input, if only the rows in which that is 1 count."""
    bracketed: frozenset[str] = frozenset()
    """With late bits, the outputs that must be the reference's with no bit late, or with all."""
    at_rates: bool = False
    """Whether the clocks keep to their declared rates, even if those are not declared fixed."""

    @cached_property
    def ports(self) -> Netlist:
        """The hardware, with the inputs for its clocks."""
        netlist = self.hardware.netlist
        return replace(netlist, inputs=self.hardware.flat.inputs) if self.domains else netlist

    @property
    def domains(self) -> tuple[Domain, ...]:
        """The design's, if it has several."""
        domains = self.hardware.netlist.domains
        return domains if len(domains) > 1 else ()

    @property
    def fixed_rates(self) -> bool:
        return self.at_rates or any(domain.fixed for domain in self.domains)

    @property
    def lone_resets(self) -> list[list[Domain]]:
        """For each reset pin that stimuli raise by itself, its domains.

        Such a reset parts the hardware from a reference of other timing, which can then no longer
        say whether the inputs meet its preconditions.
        """
        pins: dict[str, list[Domain]] = {}
        for domain in self.domains:
            pins.setdefault(domain.pins[1], []).append(domain)
        blind = self.by_transfers and self.specification.properties(Kind.ASSUME)
        return list(pins.values()) if len(pins) > 1 and not blind else []

    @cached_property
    def late_reference(self) -> Side:
        return replace(self.specification, late=True)

    @property
    def late_port(self) -> tuple[Port, ...]:
        return self.ports.inputs[-1:] if self.hardware.late else ()

    @property
    def sides(self) -> list[Side]:
        return [self.hardware, *filter(None, [self.reference])]

    @property
    def specification(self) -> Side:
        """The side whose assumptions are preconditions."""
        return self.reference or self.hardware

    @property
    def clocked(self) -> bool:
        return any(side.netlist.clocked for side in self.sides) or bool(self.ports.streams)

    @cached_property
    def remembers(self) -> bool:
        """Whether a row's outputs may depend on earlier rows. Stages alone do not make them."""
        nodes = (node for side in self.sides for node in side.flat.nodes)
        return bool(self.ports.streams or self.domains) or any(
            node.op is ops.REG or node.is_ram for node in nodes
        )

    @cached_property
    def lag(self) -> int:
        """The cycles after a row by which its outputs have come, and its properties are judged."""
        checks = (node for side in self.sides for node in side.properties(Kind.ASSUME, Kind.ASSERT))
        return max([self.ports.latency, *(node.attr.latency for node in checks)])

    @cached_property
    def interval(self) -> int:
        """The most cycles that any streamed design in it takes for each transfer."""
        return max(module.interval for side in self.sides for module in side.netlist.modules())

    @cached_property
    def filling(self) -> int:
        """The fewest cycles in which a value can pass through the longest chain of registers."""
        chains = longest_chain(self.specification.flat.nodes) * self.interval
        return max(chains, longest_chain(self.hardware.flat.nodes))

    @property
    def queue_depth(self) -> int:
        """A power of two that is well past what either side can hold."""
        held = sum(side.capacity for side in self.sides) + 16
        return min(2 << held.bit_length(), _DEEPEST_QUEUE)

    def streams(self, *, inputs: bool) -> list[Interface]:
        """The input streams, or the output streams that are compared."""
        skipped = {port.name for port in self.ports.outputs if not port.checked}
        found = (stream for stream in self.ports.streams if stream.is_input == inputs)
        return [stream for stream in found if stream["valid"] not in skipped]

    def plain(self, *, inputs: bool) -> list[Port]:
        """The inputs, or the outputs that are compared, which are in no stream."""
        members = {port for stream in self.ports.streams for _, port in stream.members}
        ports = self.hardware.netlist.inputs if inputs else self.ports.outputs
        return [port for port in ports if port.name not in members and port.checked]

    @cached_property
    def scalars(self) -> dict[str, list[Scalar]]:
        """The type of each field of each of the design's own inputs."""
        ports = (port for port in ports_of(self.design) if port.is_input)
        return {port.name: [leaf.type for leaf in port.type._leaves()] for port in ports}

    @cached_property
    def unknowns(self) -> dict[UnknownKey, tuple[Field, bool]]:
        """Each X, and whether it keeps its value. One that is on both sides has to."""
        found: dict[UnknownKey, tuple[Field, bool]] = {}
        for side in self.sides:
            for index, key in side.unknowns.items():
                node = side.flat.nodes[index]
                found[key] = Field(node.width), node.attr.lasting or key in found
        return found

    @cached_property
    def row(self) -> Port:
        """Every input's fields, then the reset, then a value for each X."""
        unknowns = (field for field, _ in self.unknowns.values())
        return Port("row", (*self.ports.input_fields, Field(1), *unknowns), True)

    @cached_property
    def columns(self) -> dict[str, slice]:
        """Where each input is in the bytes of a row."""
        ends = accumulate(port.size for port in self.ports.inputs)
        return {p.name: slice(end - p.size, end) for p, end in zip(self.ports.inputs, ends)}

    @property
    def reset_column(self) -> int:
        return sum(port.size for port in self.ports.inputs)

    @cached_property
    def unknown_columns(self) -> dict[UnknownKey, slice]:
        sizes = [field.size for field, _ in self.unknowns.values()]
        edges = accumulate(sizes, initial=self.reset_column + 1)
        return {key: slice(*ends) for key, ends in zip(self.unknowns, pairwise(edges))}

    def steady(self, rows: Rows) -> Rows:
        """A copy in which every clock has an edge, and no bit is late."""
        rows = rows.copy()
        for port in self.ports.inputs[len(self.hardware.netlist.inputs) :]:
            rows[..., self.columns[port.name]] = any(port.name == d.name for d in self.domains)
        return rows

    def settling(self, trace: Trace, cycles: int, *, ready: bool = True) -> Trace:
        """With more rows, in which what is in flight comes out. Nothing new is offered in them.

        That takes the latency, or where streams are compared by their transfers, `cycles`.
        """
        idle = self.steady(trace[-1])
        idle[self.reset_column] = 0
        for stream in self.ports.streams if self.by_transfers else ():
            if stream.is_input:
                idle[self.columns[stream["valid"]]] = 0
            elif ready:
                idle[self.columns[stream["ready"]]] = 1
        count = cycles if self.by_transfers else self.lag
        return np.concatenate([trace, np.tile(idle, (count, 1))])

    def split(self, rows: Rows) -> tuple[list[Rows], Rows]:
        """Rows of any shape, as an engine takes them: each input, and the reset."""
        inputs = [np.ascontiguousarray(rows[..., columns]) for columns in self.columns.values()]
        return inputs, np.ascontiguousarray(rows[..., self.reset_column, None])

    def adopt(self, other: Pair, trace: Trace) -> Trace:
        """The rows of another pair of the same design. An X that it does not have is zero."""
        rows = np.zeros((len(trace), self.row.size), np.uint8)
        rows[:, : self.reset_column + 1] = trace[:, : self.reset_column + 1]
        for key in self.unknowns.keys() & other.unknowns.keys():
            if self.unknowns[key][0] == other.unknowns[key][0]:
                rows[:, self.unknown_columns[key]] = trace[:, other.unknown_columns[key]]
        return rows

    def join(self, inputs: list[Rows], reset: Rows, shape: tuple[int, int]) -> Rows:
        """The reverse of `split`, with zero for each X."""
        rows = np.zeros((*shape, self.row.size), np.uint8)
        for columns, data in zip(self.columns.values(), inputs):
            rows[..., columns] = data
        rows[..., self.reset_column, None] = reset
        return rows
