"""A delay whose input comes late, because some of its cycles were spent in the logic before it."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from hwgen.ir import (
    Builder,
    Contents,
    Domain,
    Field,
    MemoryOperands,
    Netlist,
    Node,
    Port,
    Register,
    WritePort,
    ops,
)
from hwgen.ir.names import Hint
from hwgen.passes.pipelining.timing import DEEPEST_LUT_RAM
from hwgen.passes.pruning import prune


class Delay(NamedTuple):
    """Registers in a row, with one enable and one reset."""

    width: int
    signed: bool
    init: int
    length: int
    has_enable: bool
    stalls: bool
    """Whether it has an enable, or may be given one by `passes.gating`."""


@cache
def lagging_delay(delay: Delay, lag: int, lut_ram: bool) -> Netlist:
    """The delay's output in every cycle, from a value that comes `lag` cycles after its controls.

    The stages that make the value late never stall and have no reset. So a delay that can stall
    catches what they give in a queue, and after a reset the output hides what they held.
    """
    assert 0 < lag <= delay.length
    b = _Parts(delay)
    if delay.stalls:
        words = _queue_length(delay.length, lag, lut_ram)
        value, filled = b.queue(words, lag)
    else:
        words, value, filled = lag, b.value, b.const(1)
        for _ in range(lag):
            filled = b.register(filled, b.enable, b.reset)
    if words == delay.length:
        value = b.word(ops.MUX, filled, value, b.const(delay.init))
    reset = b.apply(ops.OR, b.reset, b.apply(ops.NOT, filled, width=1))
    for _ in range(delay.length - words):
        value, reset = b.word(ops.REG, value, b.enable, reset, attr=Register(delay.init)), b.reset
    field = (Field(delay.width, delay.signed),)
    netlist = Netlist(
        name="LaggingDelay",
        inputs=(Port("d", field), *[Port("enable", (Field(1),))] * delay.has_enable),
        outputs=(Port("q", field),),
        nodes=tuple(b.nodes),
        results=(value,),
        domains=(Domain(),),
        doc=f"A delay of {delay.length}, whose input comes {lag} cycles late.",
    )
    return prune(netlist)


def _queue_length(length: int, lag: int, lut_ram: bool) -> int:
    """How many of the registers become the queue's words. If it can, it leaves one to end with."""
    if lut_ram and length <= DEEPEST_LUT_RAM + 1:
        return max(length - 1, lag)
    room = max(1 << lag.bit_length(), DEEPEST_LUT_RAM // 2 * lut_ram)
    return max(min(length - 1, room), lag)


class _Parts(Builder):
    def __init__(self, delay: Delay) -> None:
        super().__init__()
        self.delay = delay
        self.value = self.append(Node(ops.INPUT, delay.width, delay.signed, (), 0))
        self.enable = self.append(Node(ops.INPUT, 1, attr=1)) if delay.has_enable else self.const(1)
        self.reset = self.append(Node(ops.RESET, 1, attr=0))

    def word(self, op: ops.Op, *args: int, attr: object = None) -> int:
        return self.apply(op, *args, attr=attr, width=self.delay.width, signed=self.delay.signed)

    def register(self, value: int, enable: int, reset: int, width: int = 1, init: int = 0) -> int:
        return self.apply(ops.REG, value, enable, reset, attr=Register(init), width=width)

    def late(self, control: int, cycles: int) -> int:
        """A late reset starts as 1, like those that balancing makes."""
        attr = Register(int(control == self.reset))
        for _ in range(cycles if self.nodes[control].op is not ops.CONST else 0):
            control = self.apply(ops.STAGE, control, attr=attr, width=1)
        return control

    def counter(self, width: int, init: int, enable: int, reset: int, name: str) -> int:
        count = self.register(enable, enable, reset, width, init)
        self.nodes[count] = self.nodes[count]._replace(name=name)
        self.connect(count, self.apply(ops.ADD, count, self.const(1), width=width), enable, reset)
        return count

    def queue(self, words: int, lag: int) -> tuple[int, int]:
        """The value of that many enabled cycles ago, and whether that was since the reset."""
        enable, reset = self.late(self.enable, lag), self.late(self.reset, lag)
        # With no word to spare, the one that is wanted may be arriving only now. The counters
        # then need to tell that from a full queue.
        bypasses, address_bits = words == lag, (words - 1).bit_length()
        width = words.bit_length() if bypasses else address_bits
        tail = self.counter(width, 0, enable, reset, Hint("tail"))
        head = self.counter(width, (1 << width) - words, self.enable, self.reset, Hint("head"))
        filled = self.register(head, self.enable, self.reset)
        wraps = self.apply(ops.EQ, head, self.const((1 << width) - 1))
        self.connect(filled, self.apply(ops.OR, filled, wraps), self.enable, self.reset)
        if address_bits:
            port = WritePort(self.bits(tail, 0, address_bits), self.value, enable)
            operands = MemoryOperands(reset, [port])
            memory = self.word(ops.MEMORY, *operands.args, attr=Contents(1 << address_bits))
            word = self.word(ops.READ, memory, self.bits(head, 0, address_bits))
        else:
            word = self.word(ops.REG, self.value, enable, reset, attr=Register())
        if bypasses:
            word = self.word(ops.MUX, self.apply(ops.EQ, head, tail), self.value, word)
        return word, filled
