"""Buffers for streams, and what all stream elements share."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from hwgen.errors import DesignError
from hwgen.lang import (
    Bit,
    Input,
    Memory,
    Output,
    Reg,
    Signal,
    Stream,
    Type,
    UInt,
    Wire,
    array,
    delay,
    implementation,
    module,
    mux,
    reference,
    when,
)
from hwgen.lib.counter import counting
from hwgen.lib.parameters import make_ints

_ECP5_BLOCKS = {16384: 1, 8192: 2, 4096: 4, 2048: 9, 1024: 18, 512: 36}
"""The widest word that a block RAM holds at each depth."""


def tally(most: int, up: Signal, down: Signal) -> tuple[Signal, Signal]:
    """Counts from 0 to `most`. Gives whether the count is above 0, and whether it is below `most`.

    `up` and `down` depend on both results. To keep that path short, both are registers, and the
    adders do not wait for `up` or `down`.
    """
    count = Reg(UInt(most.bit_length()))
    some = Reg(Bit)
    room = Reg(Bit, init=1)
    with when(up != down):
        count.drive(mux(up, count + 1, count - 1).wrap(count.type))
        some.drive(up | (count != 1))
        room.drive(down | (count != most - 1))
    return some, room


def payload(stream: Any) -> Signal:
    """All that a transfer carries, as one struct."""
    carried: Signal = stream.payload
    return carried


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class StreamElement:
    """The parameters that describe an element's streams, and its ports if it has one of each."""

    type: Type
    last: bool = False
    keep: bool = False
    user: Type | None = None
    id: Type | None = None
    dest: Type | None = None

    s_axis = Input(lambda p: p.stream)
    m_axis = Output(lambda p: p.stream)

    def __post_init__(self) -> None:
        given = self.type if isinstance(self.type, Stream) else self._declared
        for name in ("last", "keep", "user", "id", "dest"):
            if getattr(self, name) not in (None, False, getattr(given, name)):
                raise DesignError(
                    f"{type(self).__name__} has {name}={getattr(self, name)}, but its type is "
                    f"{given}",
                    hint="give the sidebands in the Stream, or give only the data's type",
                )
            object.__setattr__(self, name, getattr(given, name))
        object.__setattr__(self, "type", given.data)

    @property
    def stream(self) -> Stream:
        return self._declared

    @property
    def _declared(self) -> Stream:
        return Stream(self.type, self.last, self.keep, self.user, self.id, self.dest)

    def incoming(self) -> Signal:
        return payload(self.s_axis)

    def offer(self, word: Signal, valid: Signal) -> None:
        self.m_axis.valid.drive(valid)
        payload(self.m_axis).drive(word)


@module
class SkidBuffer(StreamElement):
    """Passes `s_axis` to `m_axis` with a register on every path, including that of `ready`.

    It passes one transfer a cycle.

    Args:
        type: The type that each transfer carries, or a whole `Stream` with its sidebands.
        last: Whether the streams have `last`.
        keep: Whether they have `keep`.
        user: The type of their `user`, if any.
        id: The type of their `id`, if any.
        dest: The type of their `dest`, if any.

    Example:
        >>> from hwgen import *
        >>> from hwgen.lib import SkidBuffer
        >>> model = Model(SkidBuffer(type=UInt(8)), engine="python")
        >>> out = model(s_axis_tdata=[7, 8, 9], s_axis_tvalid=1, m_axis_tready=1)
        >>> out.m_axis_tdata[out.m_axis_tvalid == 1].tolist()
        [7, 8]
    """

    @reference
    def two_registers(self) -> None:
        word = self.incoming()
        out = Reg(word.type)
        out_valid = Reg(Bit)
        spare = Reg(word.type)
        spare_valid = Reg(Bit)

        moving = self.m_axis.ready | ~out_valid
        waiting = spare_valid | self.s_axis.valid
        with when(moving):
            out.drive(mux(spare_valid, spare, word))
            out_valid.drive(waiting)
        with when(~spare_valid):
            spare.drive(word)
        spare_valid.drive(waiting & ~moving)

        self.s_axis.ready.drive(~spare_valid)
        self.offer(out, out_valid)


@module
class Fifo(StreamElement):
    """A queue from the stream `s_axis` to the stream `m_axis`.

    Args:
        type: The type that each transfer carries, or a whole `Stream` with its sidebands.
        depth: It holds at least this many transfers. From a depth of 2, it passes one a cycle.
        last: Whether the streams have `last`.
        keep: Whether they have `keep`.
        user: The type of their `user`, if any.
        id: The type of their `id`, if any.
        dest: The type of their `dest`, if any.

    Example:
        >>> from hwgen import *
        >>> from hwgen.lib import Fifo
        >>> model = Model(Fifo(type=UInt(8)), engine="python")
        >>> out = model(s_axis_tdata=[7, 8, 9], s_axis_tvalid=1, m_axis_tready=1)
        >>> out.m_axis_tdata[out.m_axis_tvalid == 1].tolist()
        [7, 8]
    """

    depth: int = 16

    def __post_init__(self) -> None:
        super().__post_init__()
        make_ints(self, "depth", least=1)

    @reference
    def registers(self) -> None:
        """The oldest word is read in the same cycle."""
        word = self.incoming()
        words = Memory(word.type, self.depth)
        push = (self.s_axis.valid & self.s_axis.ready).named("push")
        pop = Wire(Bit)
        stored, room = tally(self.depth, push, pop)
        pop.drive(self.m_axis.ready & stored)
        self.s_axis.ready.drive(room)

        tail = counting(self.depth, push).named("tail")
        with when(push):
            words.write(tail, word)
        self.offer(words[counting(self.depth, pop).named("head")], stored)

    @implementation("fpga", when=lambda p: p.depth > 16 and p.depth * p.type.width >= 1024)
    def block_ram(self) -> None:
        """One memory. Within one block, a depth that is a power of two is free, and faster."""
        self.ahead_of_time(1 << (self.depth - 1).bit_length() if self.depth <= 512 else self.depth)

    @implementation("fpga.ecp5", when=lambda p: p.depth > 512 and p.depth * p.type.width >= 1024)
    def banks(self) -> None:
        """Memories that are each one block deep, so that a stage can come before their choice."""
        width, most = self.incoming().type.width, 1 << (self.depth - 1).bit_length()

        def blocks(depth: int) -> int:
            return -(-self.depth // depth) * -(-width // _ECP5_BLOCKS[depth])

        depth = min((depth for depth in _ECP5_BLOCKS if depth <= most), key=blocks)
        self.ahead_of_time(depth, -(-self.depth // depth))

    def ahead_of_time(self, depth: int, banks: int = 1) -> None:
        """The oldest word moves into the RAM's output register before it is asked for.

        That register is the last place in the queue, so the RAM always has a word free, and it is
        empty exactly when its two addresses are equal. A read waits until they differ. Synthesis
        can prove from that alone that no word is read while it is written, and adds no bypass.
        """
        word = self.incoming()
        push = (self.s_axis.valid & self.s_axis.ready).named("push")
        pop = Wire(Bit)
        head = counting(depth * banks, pop).named("head")
        ahead = Reg(head.type, init=2)  # two places past the tail
        tail = delay(delay(ahead, init=1, enable=push), enable=push)
        with when(push):
            ahead.drive(mux(ahead == depth * banks - 1, 0, ahead + 1).wrap(ahead.type))

        room = Reg(Bit, init=1)
        room.drive(pop | room & ~(push & (ahead == head)))
        self.s_axis.ready.drive(room)

        valid = Reg(Bit)
        moving = self.m_axis.ready | ~valid
        pop.drive(moving & (head != tail))
        valid.drive(pop | ~moving)

        bits, oldest = (depth - 1).bit_length(), list[Signal]()
        for bank in range(banks):
            words = Memory(word.type, depth)
            with when(push & (tail >> bits == bank)):
                words.write(tail[:bits], word)
            oldest.append(delay(words[head[:bits]], enable=pop & (head >> bits == bank)))
        chosen = array(oldest)[delay(head >> bits, enable=pop)]
        self.offer(chosen, valid)
