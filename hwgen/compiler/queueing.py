"""The queues that catch what a pipeline gives, so that it never has to stall."""

from __future__ import annotations

from typing import Any

from hwgen.ir import Netlist
from hwgen.lang import (
    Bit,
    Input,
    Output,
    Reg,
    SInt,
    Stream,
    UInt,
    Wire,
    delay,
    instance,
    module,
    reference,
)
from hwgen.lib.streams import Fifo
from hwgen.passes.pipelining import Clock
from hwgen.passes.pipelining.timing import DEEPEST_LUT_RAM

_THROUGH_A_FIFO = 2
"""The most cycles that a word takes."""


def needs_lut_ram(clock: Clock | None) -> bool:
    """Whether a block RAM would leave no time for a gate after it, and LUTs can stand in."""
    if clock is None or not clock.chip.family.lut_ram:
        return False
    return clock.chip.delays.ram_launch + clock.chip.delays.lut > clock.budget


def queue_depths(cycles: int, in_luts: bool, interval: int = 1) -> list[int]:
    """Of the Fifos in a row, where a word's place is also reserved for `cycles` outside them."""
    count = 1
    while True:
        total = -(-(cycles + _THROUGH_A_FIFO * count) // interval)
        if not in_luts or total <= DEEPEST_LUT_RAM * count:
            return [(total + number) // count for number in range(count)]
        count += 1


def queued(stream: Any, depths: list[int]) -> Any:
    for number, depth in enumerate(depths):
        name = f"queue_{number}" if number else "queue"
        stream = instance(Fifo(type=stream.type, depth=depth), name, s_axis=stream).m_axis
    return stream


@module
class ResultQueue:
    """Each cycle with `room` reserves a place for the `word` that comes `cycles` later, if any."""

    width: int
    cycles: int
    in_luts: bool

    valid = Input(Bit)
    word = Input(lambda p: UInt(p.width))
    room = Output(Bit)
    m_axis = Output(lambda p: Stream(UInt(p.width)))

    @reference
    def definition(self) -> None:
        # `room` follows from a count that is three cycles old, so two more places may be taken.
        depths = queue_depths(self.cycles + 3, self.in_luts)
        room, reserved = Reg(Bit, init=1), Reg(UInt(sum(depths).bit_length()))
        due = delay(room, self.cycles)
        arriving = Wire(self.m_axis.type)
        arriving.valid.drive(due & self.valid)
        arriving.data.drive(self.word)
        self.m_axis.drive(queued(arriving, depths))

        unused, sent = due & ~self.valid, self.m_axis.valid & self.m_axis.ready
        change = delay((room - unused - sent).wrap(SInt(2)))
        reserved.drive((reserved + change).wrap(reserved.type))
        room.drive(reserved < sum(depths) - 2)
        self.room.drive(room)


def may_queue(netlist: Netlist) -> bool:
    """Whether all that it gives is in streams. Another output could fall out of step."""
    in_streams = {port for stream in netlist.streams for _, port in stream.members}
    has_others = any(port.width and port.name not in in_streams for port in netlist.outputs)
    return bool(in_streams) and not has_others and len(netlist.domains) < 2
