"""Building the hardware of a timetable: the logic, registers that hold values, and the units."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

from hwgen.ir import (
    Builder,
    Field,
    Instance,
    InstanceOperands,
    MemoryOperands,
    Netlist,
    Node,
    Port,
    PropertyOperands,
    Register,
    RegisterOperands,
    ops,
)
from hwgen.ir.netlist import free_name
from hwgen.passes.flattening import merge
from hwgen.passes.graph import resets_followed
from hwgen.passes.ordering import order
from hwgen.passes.sharing.control import Control
from hwgen.passes.sharing.hierarchy import has_properties, has_state
from hwgen.passes.sharing.timetable import Timetable, is_state
from hwgen.passes.sharing.units import Feed, Shape, Unit


class Built(NamedTuple):
    """The hardware of a unit."""

    shape: Shape
    module: Netlist
    in_dsp: bool
    gated: bool
    """Whether it has a last operand that says whether the step counts."""

    @property
    def latency(self) -> int:
        return self.module.latency + (self.in_dsp and self.shape.accumulates)


class Assembler:
    """`gated` has the form with an enable of each other module that needs one."""

    def __init__(
        self,
        netlist: Netlist,
        times: Timetable,
        units: Mapping[Unit, Built],
        gated: Mapping[Netlist, Netlist],
        staged: Callable[[Netlist], Netlist],
    ) -> None:
        self.netlist, self.times, self.units, self.gated = netlist, times, units, gated
        self.b = b = Builder()
        self._followed = resets_followed(netlist.nodes)
        taken = b.append(Node(ops.INPUT, 1, attr=len(netlist.input_fields)))
        self.control = Control(b, times.interval, taken, self._drain(), staged)
        self._needed = {i: max(map(max, uses.values())) for i, uses in times.uses().items()}
        # Every node has its place from the start, since a unit's results come before its operands.
        self._new = [b.append(Node(ops.WIRE, node.width, node.signed)) for node in netlist.nodes]
        self._holds: dict[int, list[int]] = defaultdict(list)
        self._rewired: dict[tuple[int, int], int] = {}
        self._named: set[int] = set()

    def _drain(self) -> int:
        """The cycles that the rows in flight need, if some state would outlast a reset."""
        nodes, start = self.netlist.nodes, self.times.start
        lasts = any(
            node.is_ram
            or (node.op is ops.REG and RegisterOperands(*node.args).reset not in self._followed)
            or (node.op is ops.INSTANCE and has_state(node.attr.netlist))
            for node in nodes
        )
        return max([self.times.latency, *start]) + 1 if lasts else 0

    def run(self) -> Netlist:
        """Its last input says that a row is taken. Its last outputs say when one may be, and when
        the results are there."""
        b, netlist, times, control = self.b, self.netlist, self.times, self.control
        jobs: dict[Unit, dict[int, int]] = defaultdict(dict)
        for index, node in enumerate(netlist.nodes):
            b.where = node.where
            if job := times.job(node):
                jobs[job.unit][job.number] = index
            is_placed = not job and index not in times.wires
            b.nodes[self._new[index]] = (
                self._node(index) if is_placed else Node(ops.CONST, 1, attr=0)
            )
        placed: dict[int, int] = {}
        for unit, numbered in jobs.items():
            indices = [numbered[number] for number in range(len(numbered))]
            b.where = netlist.nodes[indices[0]].where
            placed |= dict.fromkeys(indices, self._unit(self.units[unit], indices))
        for index, node in enumerate(netlist.nodes):
            if node.op is ops.RESULT and node.args[0] in placed:
                b.connect(self._new[index], placed[node.args[0]])
        results = [self._at(result, times.latency) for result in netlist.results]
        results += map(control.outside_reset, (control.strobe(0), control.row(times.latency)))
        names = {port.name for port in (*netlist.inputs, *netlist.outputs)}
        taken, *flags = (
            Port(free_name(n, names), (Field(1),)) for n in ("advance", "open", "done")
        )
        whole = replace(
            netlist.with_clock(),
            inputs=(*netlist.inputs, taken),
            outputs=(*netlist.outputs, *flags),
            nodes=tuple(b.nodes),
            results=tuple(results),
            latency=times.latency,
            interval=times.interval,
            manual_latency=0,
        )
        own = {built.module for built in self.units.values()} | control.tables
        whole = merge(order(whole), lambda module: module if module in own else None)
        inner = [
            (f"{p}.{path}", m) for p, unit in whole.merged if unit in own for path, m in unit.merged
        ]
        return replace(whole, merged=(*(m for m in whole.merged if m[1] not in own), *inner))

    def _at(self, index: int, cycle: int) -> int:
        """The node's value for the row that was taken that many cycles ago."""
        nodes, wires, chain = self.netlist.nodes, self.times.wires, []
        while index in wires and (index, cycle) not in self._rewired:
            chain.append(index)
            index = wires[index]
        value = self._rewired[index, cycle] if index in wires else self._held(index, cycle)
        for link in reversed(chain):
            node = nodes[link]
            if node.op is ops.STAGE:  # which may also be a cast
                node = node._replace(op=ops.SLICE, attr=0)
            args = tuple(
                value if arg == wires[link] else self._new_constant(arg) for arg in node.args
            )
            name = None if link in self._named else node.name
            self._named.add(link)
            value = self.b.append(node._replace(args=args, name=name))
            self._rewired[link, cycle] = value
        return value

    def _new_constant(self, index: int) -> int:
        return self.b.const(self.netlist.nodes[index].attr)

    def _held(self, index: int, cycle: int) -> int:
        """One register holds a value for a whole interval, and then passes it to the next."""
        b, node, n = self.b, self.netlist.nodes[index], self.times.interval
        last, holds = self.times.last[index], self._holds[index]
        if cycle <= last:
            return self._new[index]
        while last + len(holds) * n < cycle:
            now = last + len(holds) * n
            enable = b.const(1) if self._needed[index] == now + 1 else self.control.strobe(now % n)
            args = RegisterOperands(holds[-1] if holds else self._new[index], enable, b.const(0))
            attr = Register(transient=True)
            holds.append(b.append(Node(ops.REG, *node[1:3], tuple(args), attr, None, node.where)))
        return holds[(cycle - last - 1) // n]

    def _node(self, index: int) -> Node:
        """State and properties act only with a row."""
        node, control, cycle = self.netlist.nodes[index], self.control, self.times.start[index]
        if node.op is ops.RESET:  # which leaves what `reset_when` adds to a reset
            return Node(ops.CONST, 1, attr=0)
        if node.op is ops.RESULT or node.is_rom:
            return node._replace(args=(self._new[node.args[0]],) if node.width else ())
        args, attr = tuple(self._at(arg, cycle) for arg in node.args), node.attr
        if not is_state(node) and node.op not in (ops.PROPERTY, ops.INSTANCE):
            return node._replace(args=args)
        row = control.row(cycle)

        def reset(place: int) -> int:
            own = control.both(row, args[place])
            return control.either(control.reset, own) if node.args[place] in self._followed else own

        if node.op is ops.REG:
            args = tuple(RegisterOperands(args[0], control.both(row, args[1]), reset(2)))
        elif node.op is ops.MEMORY:
            ports = MemoryOperands.of(args).ports
            ports = [port._replace(enable=control.both(row, port.enable)) for port in ports]
            args = MemoryOperands(reset(0), ports).args
        elif node.op is ops.PROPERTY:
            check = PropertyOperands.of(args)
            holds = control.either(check.holds, self.b.apply(ops.NOT, row, width=1))
            args = PropertyOperands(
                holds, control.either(control.resetting, check.reset), check.values
            ).args
            attr = attr._replace(latency=cycle)
        else:
            module, inputs = attr.netlist, InstanceOperands.of(attr, args).inputs
            own = reset(0)
            if module in self.gated:
                attr, inputs = replace(attr, netlist=self.gated[module]), (*inputs, row)
            elif not module.clocked and has_properties(module):
                own = control.either(own, self.b.apply(ops.NOT, row, width=1))
            args = InstanceOperands([own], inputs).args
        return node._replace(args=args, attr=attr)

    def _unit(self, built: Built, jobs: list[int]) -> int:
        """Places a unit, with the tables that steer it."""
        b, control, shape, n = self.b, self.control, built.shape, self.times.interval
        index, again = dict[int, int](), dict.fromkeys(range(n), 1)
        steps: list[tuple[int, list[int]]] = []
        count = len(shape.feeds) - built.gated
        for number, (job, length) in enumerate(zip(jobs, shape.steps)):
            args = self.netlist.nodes[job].args[1:]
            for step in range(length):
                cycle = self.times.start[job] + step
                index[cycle % n] = number << shape.step_bits | step
                again[cycle % n] = int(step == (0 if built.in_dsp else length - 1))
                steps.append((cycle, list(args[step * count : (step + 1) * count])))
        inputs = [
            control.periodic(index, Field(shape.index_bits)),
            control.periodic(again, Field(1)),
        ]
        for place, (feed, field) in enumerate(zip(shape.feeds[:count], shape.operator.operands)):
            if feed is Feed.SELECTED:
                inputs += [self._at(args[place], cycle) for cycle, args in steps]
            elif feed is Feed.TABLE:
                words = {cycle % n: self.netlist.nodes[args[place]].attr for cycle, args in steps}
                inputs.append(control.periodic(words, field))
        inputs += [control.outside_reset(control.row(cycle)) for cycle, _ in steps if built.gated]
        args = control.reset, *inputs
        return b.append(Node(ops.INSTANCE, 0, False, args, Instance(built.module), None, b.where))
