"""A netlist's cycles side by side, as logic without state."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from hwgen.ir import MemoryOperands, Netlist, Node, RegisterOperands, WritePort, ops
from hwgen.ir.expansions import read_after_writes
from hwgen.passes import prune
from hwgen.passes.simplifying import Simplifier
from hwgen.proof.budget import NODE, Budget

State = Mapping[int, Any]
"""By node: a register's value, or a memory's written words by address. The rest is at power-up."""
POWER_UP: State = {}
Rows = list[list[int]]
"""For each cycle, the input fields and then the reset."""


class Variable(NamedTuple):
    """The attr of an unrolled INPUT."""

    cycle: int | None
    """None for the first value of a register."""
    position: int
    """Among the input fields, with the reset last; or the register's node."""


@dataclass(frozen=True)
class UnknownContents:
    """The attr of a CALL that reads what a memory held at first."""

    memory: int


def rows_of(netlist: Netlist, values: Mapping[Any, int], cycles: int) -> Rows:
    """From the values of some `Variable`s. The other inputs are zero."""
    fields = range(len(netlist.input_fields) + 1)
    return [[values.get(Variable(cycle, i), 0) for i in fields] for cycle in range(cycles)]


class Unrolling:
    """It starts from a given state or, with None, from any state at all, as induction needs.

    A node is unrolled only when something that is asked for depends on it.
    """

    def __init__(self, netlist: Netlist, start: State | None, budget: Budget | None = None) -> None:
        self.netlist, self.start = netlist, start
        self.budget = budget or Budget()
        self.b = Simplifier()
        self._values: dict[tuple[int, int], Any] = {}
        """By node and cycle: a node of `b`, or for a memory a tuple of the writes before then."""

    def output(self, cycle: int, result: int = 0) -> int:
        return self.value(self.netlist.results[result], cycle)

    def value(self, index: int, cycle: int) -> int:
        """The node of `b` that has the value of a node of the netlist in a cycle."""
        values, pending = self._values, [(index, cycle)]
        while pending:
            if (key := pending[-1]) in values:
                pending.pop()
                continue
            self.budget.spend(NODE / 4)
            needs = self._needs(*key)
            if missing := [need for need in needs if need not in values]:
                pending += reversed(missing)
            else:
                self.budget.spend(NODE / 2)
                values[key] = self._make(*key, [values[need] for need in needs])
        return int(values[index, cycle])

    def cone(self, goal: int) -> Netlist:
        """Just the logic that a node of `b` depends on."""
        return prune(Netlist("goal", (), (), tuple(self.b.nodes), (goal,)))

    def _needs(self, index: int, cycle: int) -> list[tuple[int, int]]:
        node = self.netlist.nodes[index]
        if node.op not in (ops.REG, ops.STAGE, ops.MEMORY):
            return [(arg, cycle) for arg in node.args]
        if not cycle or node.is_rom:
            return []
        sources = node.args if node.op is ops.STAGE else (index, *node.args)
        return [(source, cycle - 1) for source in sources]

    def _make(self, index: int, cycle: int, args: list[Any]) -> Any:
        b, node = self.b, self.netlist.nodes[index]
        if node.op in (ops.INPUT, ops.RESET):
            position = len(self.netlist.input_fields) if node.op is ops.RESET else node.attr
            return b.like(node, ops.INPUT, attr=Variable(cycle, position))
        if node.op is ops.READ:
            return self._read(node.args[0], *args)
        if node.op is ops.MEMORY:
            return (*args[0], *self._writes(node, MemoryOperands.of(args[1:]))) if args else ()
        if node.op not in (ops.REG, ops.STAGE):
            return b.like(node, node.op, *args, attr=node.attr)
        if not cycle and self.start is None:
            return b.like(node, ops.INPUT, attr=Variable(None, index))
        if not cycle and self.start is not None:
            return b.const(self.start.get(index, node.attr.init))
        if node.op is ops.STAGE:
            return b.cast(node, args[0])
        value, enable, reset = RegisterOperands(*args[1:])
        value = b.like(node, ops.MUX, enable, b.cast(node, value), args[0])
        return b.like(node, ops.MUX, reset, b.const(node.attr.init), value)

    def _writes(self, memory: Node, operands: MemoryOperands[int]) -> list[WritePort[int]]:
        b = self.b
        return [
            WritePort(
                address,
                b.cast(memory, data),
                b.apply(ops.MUX, operands.reset, b.const(0), enable, width=1),
            )
            for address, data, enable in operands.ports
        ]

    def _read(self, memory: int, writes: tuple[WritePort[int], ...], address: int) -> int:
        b, node = self.b, self.netlist.nodes[memory]
        written = (self.start or {}).get(memory, {})
        self.budget.spend(NODE * (len(node.attr.init) / 4 + 2 * (len(written) + len(writes))))
        if self.start is not None or node.is_rom:
            word = b.like(node, ops.SELECT, address, *map(b.const, node.attr.init or (0,)))
        else:
            call = b.append(
                Node(ops.CALL, 0, False, (b.bits(address, 0, 32),), UnknownContents(memory))
            )
            word = b.like(node, ops.RESULT, call, attr=0)
        earlier = [WritePort(b.const(at), b.const(v), b.const(1)) for at, v in written.items()]
        return read_after_writes(b, node, address, word, [*earlier, *writes])
