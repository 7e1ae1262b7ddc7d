"""A shared unit: multiplexers for its operands, an operator, and perhaps an accumulator."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from hwgen.ir import (
    Builder,
    Field,
    Instance,
    Netlist,
    Node,
    Op,
    Port,
    Register,
    RegisterOperands,
    ops,
    wrap,
)
from hwgen.passes.sharing.sums import dot_range, low_bits, total


class Operator(NamedTuple):
    """What a unit does in each step. A MUL adds up the products of each pair of operands."""

    op: Op
    attr: Any
    """For an INSTANCE, its module. For a READ, the MEMORY node."""
    operands: tuple[Field, ...]
    results: tuple[Field, ...]
    start: int = 0
    """What the accumulator starts each job from."""


@dataclass(eq=False)
class Unit:
    operator: Operator
    jobs: list[Job] = field(default_factory=list)


@dataclass(eq=False)
class Job:
    """Steps that a unit takes in a row. Until it has a place in time, an INSTANCE stands for it."""

    unit: Unit
    steps: int
    number: int


class Feed(enum.Enum):
    """How an operand that is not one constant gets to the operator."""

    SELECTED = enum.auto()
    """The unit has an input for each step of each job."""
    TABLE = enum.auto()
    """It is a constant in each step, so the unit has one input, which a table drives."""


class Shape(NamedTuple):
    """All that a unit's hardware depends on."""

    operator: Operator
    steps: tuple[int, ...]
    """For each job."""
    feeds: tuple[Feed | int, ...]
    """For each operand."""

    @property
    def accumulates(self) -> bool:
        return max(self.steps) > 1

    @property
    def step_bits(self) -> int:
        return (max(self.steps) - 1).bit_length()

    @property
    def index_bits(self) -> int:
        """The index has the number of the job, above that of the step."""
        return self.step_bits + (len(self.steps) - 1).bit_length()


def module_of(name: str, b: Builder, results: Sequence[int], outputs: Sequence[Field]) -> Netlist:
    """With a port for each of the builder's INPUTs."""
    given = [Field(node.width, node.signed) for node in b.nodes if node.op is ops.INPUT]
    module = Netlist(
        name,
        inputs=tuple(Port(f"x{number}", (one,)) for number, one in enumerate(given)),
        outputs=tuple(Port(f"y{number}", (one,)) for number, one in enumerate(outputs)),
        nodes=tuple(b.nodes),
        results=tuple(results),
    )
    return module.with_clock(module.needs_clock())


class _UnitBuilder(Builder):
    def __init__(self) -> None:
        super().__init__()
        self.inputs = 0

    def input(self, width: int, signed: bool = False) -> int:
        self.inputs += 1
        return self.append(Node(ops.INPUT, width, signed, (), self.inputs - 1))

    def pick(self, index: int, bits: int, items: list[int]) -> int:
        """Items are repeated to fill the index's range, so that nothing has to test it."""
        while len(items) < 1 << bits:
            lowest = len(items) & -len(items)
            items = items + items[-lowest:]
        return self.apply(ops.SELECT, index, *items)


def unit_module(shape: Shape, in_dsp: bool, timed: bool) -> Netlist:
    """Its inputs are the index, whether an accumulator starts again, and then the operands.

    With `in_dsp`, the accumulator has the form that synthesis moves into a DSP block. It then
    starts again in a job's first step, and has the sum a cycle after the last. Otherwise it is
    cleared after the last step, which needs no multiplexer.

    If it is `timed`, a whole module takes its operands from registers. Such units lie far apart,
    so the wires to their multiplexers are long.
    """
    b, operator = _UnitBuilder(), shape.operator
    index, again = b.input(max(shape.index_bits, 1)), b.input(1)
    low, high = shape.step_bits, shape.index_bits - shape.step_bits
    step, job = b.bits(index, 0, low), b.bits(index, low, high)
    operands = []
    for (width, signed, *_), feed in zip(operator.operands, shape.feeds):
        if feed is Feed.SELECTED:
            given = [[b.input(width, signed) for _ in range(steps)] for steps in shape.steps]
            picked = b.pick(job, high, [b.pick(step, low, items) for items in given])
            if timed and operator.op is ops.INSTANCE:
                picked = b.apply(ops.STAGE, picked, attr=Register(), width=width, signed=signed)
            operands.append(picked)
        else:
            operands.append(b.const(feed) if isinstance(feed, int) else b.input(width, signed))
    results = _operate(b, operator, operands)
    if shape.accumulates:
        results = [_accumulate(b, operator, results[0], again, in_dsp)]
    name = operator.attr.name if operator.op is ops.INSTANCE else operator.op.name.title()
    return module_of(f"Shared{name}", b, results, operator.results)


def _operate(b: Builder, operator: Operator, operands: list[int]) -> list[int]:
    op, attr, _, results, _ = operator
    if op is ops.INSTANCE:
        args = b.append(Node(ops.RESET, 1, attr=0)), *operands
        placed = b.append(Node(op, 0, False, args, Instance(attr)))
        return [
            b.apply(ops.RESULT, placed, attr=number, width=one.width, signed=one.signed)
            for number, one in enumerate(results)
        ]
    width, signed, *_ = results[0]
    if op is ops.MUL:
        products = []
        for pair in zip(operands[::2], operands[1::2]):
            bits, sign = low_bits(dot_range(b, [pair]), width)
            products.append(b.apply(op, *pair, width=bits, signed=sign))
        return [b.bits(total(b, products, width), 0, width, signed)]
    if op is ops.READ:
        operands, attr = [b.append(attr._replace(args=(b.const(0),))), *operands], None
    return [b.apply(op, *operands, attr=attr, width=width, signed=signed)]


def _accumulate(b: Builder, operator: Operator, term: int, again: int, in_dsp: bool) -> int:
    width, signed, *_ = operator.results[0]
    start = wrap(operator.start, width, signed)
    attr = Register(start, transient=True)
    held = b.append(Node(ops.REG, width, signed, (), attr, "accumulator"))
    before = b.apply(ops.MUX, again, b.const(start), held) if in_dsp else held
    after = b.apply(ops.ADD, before, term, width=width, signed=signed)
    b.connect(held, *RegisterOperands(after, b.const(1), b.const(0) if in_dsp else again))
    return held if in_dsp else after
