"""A matrix engine with queues at its inputs, for int8 or BF16."""

from hwgen import BF16, FP32, Array, Float, Input, Output, SInt, Stream, instance, module, reference
from hwgen.lib import Fifo, Gemm


@module
class MatrixEngine:
    """C = A @ B on `size` by `size` multipliers, with sums of 32 bits."""

    m: int = 13
    k: int = 18
    n: int = 11
    size: int = 4
    bf16: bool = False

    a = Input(lambda p: Stream(Array(p.element(), p.size)))
    b = Input(lambda p: Stream(Array(p.element(), p.size)))
    c = Output(lambda p: Stream(Array(p.total(), p.size), last=True))

    def element(self) -> Float | SInt:
        return BF16 if self.bf16 else SInt(8)

    def total(self) -> Float | SInt:
        return FP32 if self.bf16 else SInt(32)

    def gemm(self) -> Gemm:
        """Its `pack` and `unpack` turn matrices into transfers and back."""
        return Gemm(
            m=self.m,
            k=self.k,
            n=self.n,
            type=self.element(),
            accumulator=self.total(),
            rows=self.size,
            columns=self.size,
        )

    @reference
    def definition(self) -> None:
        queue = Fifo(type=self.a.data.type, depth=4)
        a = instance(queue, "a_queue", s_axis=self.a).m_axis
        b = instance(queue, "b_queue", s_axis=self.b).m_axis
        self.c.drive(instance(self.gemm(), "gemm", a=a, b=b).c)
