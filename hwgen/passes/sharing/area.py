"""Rough sizes of logic, to weigh what sharing saves against what it adds.

The unit is one bit of an adder, which is one LUT on an FPGA.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence

from hwgen.ir import Node, ops
from hwgen.targets import Family

_MUX = 0.7
"""For each bit of each input after the first."""
_GATE = 0.4
_DSP = 300
"""A chip has several hundred LUTs for each DSP block."""
_TABLE_BITS = 16
"""Those in one LUT."""


class Areas:
    def __init__(self, family: Family) -> None:
        self.dsp = family.dsp
        self.register = 0.25 if family.lut_inputs else 1.0
        """One bit. An FPGA has a flip-flop beside each LUT, so there it is nearly free."""

    def of(self, nodes: Sequence[Node], node: Node) -> float:
        """Wiring, state and instances count as nothing."""
        op, width = node.op, node.width
        widths = [nodes[arg].width for arg in node.args]
        if op is ops.MUL:
            return self.multiplier(*(min(size, width) for size in widths))
        if op in (ops.DIV, ops.MOD):
            return 2 * widths[0] * widths[1]
        if op in (ops.SHL, ops.SHR):
            return _MUX * max(width, widths[0]) * widths[1]
        if op in (ops.ADD, ops.SUB):
            return width
        if op in (ops.LT, ops.LE, ops.BIT_LENGTH):
            return max(widths)
        if op is ops.POPCOUNT:
            return 2 * widths[0]
        if op in (ops.MUX, ops.SELECT, ops.CASE):
            return self.selector(nodes, node.args[1:], width)
        if op is ops.READ:
            return self.table(nodes[node.args[0]].attr.depth, width)
        is_gate = op in (ops.AND, ops.OR, ops.XOR, ops.EQ, ops.NE, ops.PARITY)
        return _GATE * max(widths) if is_gate else 0

    def multiplier(self, a: int, b: int) -> float:
        if not self.dsp or min(a, b) < 2:
            return self.multiplier_in_logic(a, b)
        wide, narrow = self.dsp.widths
        return _DSP * -(-max(a, b) // wide) * -(-min(a, b) // narrow)

    def multiplier_in_logic(self, a: int, b: int) -> float:
        return 1.5 * a * b

    def table(self, depth: int, width: int) -> float:
        return width * -(-depth // _TABLE_BITS)

    def selector(self, nodes: Sequence[Node], sources: Collection[int], width: int) -> float:
        """What picks one of some values. The constants among them are a table."""
        distinct = set(sources)
        constants = sum(nodes[source].op is ops.CONST for source in distinct)
        inputs = len(distinct) - constants + bool(constants)
        return self.mux(width) * (inputs - 1) + self.table(constants, width) * (constants > 1)

    def mux(self, width: int) -> float:
        """One more input to a multiplexer."""
        return _MUX * width
