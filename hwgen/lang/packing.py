"""Any signal as one vector of bits, and back."""

from __future__ import annotations

from hwgen.errors import DesignError
from hwgen.ir import ops
from hwgen.lang.integers import IntSignal, compute, join
from hwgen.lang.scalar import ScalarSignal
from hwgen.lang.signal import Signal, Type


def pack(signal: Signal, what: str) -> IntSignal:
    """The bits of any signal, as in its Verilog vector."""
    placed = sorted(zip(signal.type._leaves(), signal._scalars()), key=lambda pair: -pair[0].lsb)
    for _, scalar in placed:
        scalar._need_declared(what)
    return join([scalar for _, scalar in placed])


def unpack(bits: ScalarSignal, type: Type) -> Signal:
    return type._assemble(
        compute(ops.SLICE, bits, attr=leaf.lsb, to=leaf.type)._as(leaf.type)
        for leaf in type._leaves()
    )


def view(signal: Signal, type: Type) -> Signal:
    bits = pack(signal, "view")
    if bits.type.width != type.width:
        raise DesignError(
            f"{signal.type} has {bits.type.width} bits, but {type} has {type.width}",
            hint="view keeps every bit; wrap or slice to change the width",
        )
    return unpack(bits, type)
