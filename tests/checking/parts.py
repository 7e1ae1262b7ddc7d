"""Pieces of the designs that the checker's tests plant bugs in."""

from hwgen import Reg, UInt, Wire, instance, when
from hwgen.lib import Fifo

U8, U32 = UInt(8), UInt(32)
QUICK = {"vectors": 50_000}


def counter(width, step=1):
    total = Reg(UInt(width))
    total.drive((total + step).wrap(total.type))
    return total


def moves(stream):
    return stream.valid & stream.ready


def queued(stream, depth=4):
    fifo = Fifo(type=stream.data.type, depth=depth, last=stream.type.last)
    return instance(fifo, s_axis=stream).m_axis


def mapped(stream, function, keep=1):
    """The stream with other data, and only those transfers for which `keep` is 1."""
    out = Wire(stream.type)
    out.data.drive(function(stream.data))
    out.valid.drive(stream.valid & keep)
    if stream.type.last:
        out.last.drive(stream.last)
    stream.ready.drive(out.ready)
    return out


def sticky(event):
    flag = Reg(UInt(1))
    with when(event):
        flag.drive(1)
    return flag


def without_solver(monkeypatch):
    """Leaves the search only its stimuli."""
    monkeypatch.setattr("hwgen.proof.reach", lambda *arguments, **options: ())
