"""Small flat netlists for the provers' tests."""

from hwgen import (
    Bit,
    Input,
    Output,
    Reg,
    Stream,
    UInt,
    Wire,
    instance,
    module,
    passes,
    reference,
    when,
)
from hwgen.compiler import compile_design, flat_model
from hwgen.engines.python import Lane
from hwgen.ir import Builder, Contents, Field, Netlist, Node, Port, Register, ops
from hwgen.lib import Fifo


class Circuit(Builder):
    """A builder with an input for each (width, signed)."""

    def __init__(self, *types):
        super().__init__()
        self.ports = tuple(Port(f"x{n}", (Field(*type),)) for n, type in enumerate(types))
        self.inputs = [self.append(Node(ops.INPUT, *type, (), n)) for n, type in enumerate(types)]
        self.reset = self.append(Node(ops.RESET, 1, attr=0))

    def register(self, width, init=0, signed=False):
        return self.append(Node(ops.REG, width, signed, (), Register(init)))

    def counter(self, width, enable, step=1):
        count = self.register(width)
        self.connect(count, self.apply(ops.ADD, count, self.const(step)), enable, self.reset)
        return count

    def memory(self, width, depth, init, *ports, signed=False):
        args = (self.reset, *ports)
        return self.append(Node(ops.MEMORY, width, signed, args, Contents(depth, init)))

    def equals(self, node, value):
        return self.apply(ops.EQ, node, self.const(value), width=1)

    def finish(self, *goals, latency=0):
        outputs = (Port("goals", (Field(1),) * len(goals)),)
        return Netlist("circuit", self.ports, outputs, tuple(self.nodes), goals, latency)


def last_row(netlist, rows, state=None):
    """The results in the last of some rows."""
    lane = Lane(netlist)
    lane.state |= {n: dict(v) if isinstance(v, dict) else v for n, v in (state or {}).items()}
    return [lane.cycle(row[:-1], row[-1])[0] for row in rows][-1]


def two_queues(width, depths, flaw=0):
    """Two FIFOs take the same words, and a scoreboard follows any one word through each."""
    word = UInt(width)

    @module
    class Miter:
        data = Input(word)
        valid = Input(Bit)
        pick = Input(Bit)
        ready = Input(UInt(2))
        wrong = Output(Bit)

        @reference
        def body(self):
            push, picked, kept = Wire(Bit), Reg(Bit), Reg(word)
            picking = push & self.pick & ~picked
            with when(picking):
                picked.drive(1)
                kept.drive(self.data)
            wrong, room = 0, self.valid
            for side, depth in enumerate(depths):
                source = Wire(Stream(word))
                source.valid.drive(push)
                source.data.drive(self.data)
                out = instance(Fifo(type=word, depth=depth), s_axis=source).m_axis
                out.ready.drive(self.ready[side])
                room &= source.ready
                pop = out.valid & self.ready[side]
                ahead = Reg(UInt(depth.bit_length()))
                ahead.drive((ahead + (push & ~picked) - (pop & (ahead != 0))).wrap(ahead.type))
                seen = out.data ^ ((kept == flaw) << width - 1) if flaw else out.data
                wrong |= picked & pop & (ahead == 1) & (seen != kept)
            push.drive(room)
            self.wrong.drive(wrong)

    return passes.optimise(flat_model(compile_design(Miter())))
