"""Writing a GPU's LLVM IR: address spaces, thread indices, barriers and atomics."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from hwgen.engines.llvm.code import Code, Operand

GLOBAL = "ptr addrspace(1)"
SHARED = "ptr addrspace(3)"
BARRIERS = (
    "declare void @llvm.nvvm.barrier0() convergent",
    "declare void @llvm.nvvm.bar.warp.sync(i32) convergent",
)


class KernelCode(Code):
    def register(self, name: str) -> str:
        """A special register, such as `tid.x`."""
        return self.widen(self.let(f"call i32 @llvm.nvvm.read.ptx.sreg.{name}()"))

    def widen(self, value: str) -> str:
        return self.let(f"zext i32 {value} to i64")

    def narrow(self, value: str) -> str:
        return self.let(f"trunc i64 {value} to i32")

    def i32(self, op: str, a: Operand, b: Operand) -> str:
        return self.let(f"{op} i32 {a}, {b}")

    def scaled(self, a: str, b: str) -> str:
        """The product of two i64 that are below 2**32, which is one instruction."""
        x, y = (self.widen(self.narrow(value)) for value in (a, b))
        return self.i64("mul", x, y)

    def linear(self, base: Operand, index: Operand, stride: Operand) -> str:
        return self.i64("add", base, self.i64("mul", index, stride))

    def pointer(self, address: str) -> str:
        return self.let(f"inttoptr i64 {address} to {GLOBAL}")

    def item(self, pointer: str, index: Operand, bits: int = 8, space: str = GLOBAL) -> str:
        return self.let(f"getelementptr i{bits}, {space} {pointer}, i64 {index}")

    def read(
        self, pointer: str, bits: int, space: str = GLOBAL, align: int = 0, constant: bool = False
    ) -> str:
        """`constant` promises that nothing writes there during the launch."""
        size = max(bits, 8)
        promise = ", !invariant.load !{}" * constant
        value = self.let(f"load i{size}, {space} {pointer}, align {align or size // 8}{promise}")
        return value if bits == size else self.let(f"trunc i8 {value} to i1")

    def write(
        self, value: Operand, pointer: str, bits: int, space: str = GLOBAL, align: int = 0
    ) -> None:
        if bits == 1:
            value, bits = self.let(f"zext i1 {value} to i8"), 8
        self.do(f"store i{bits} {value}, {space} {pointer}, align {align or bits // 8}")

    def atomic(self, op: str, pointer: str, value: str, space: str, system: bool = False) -> None:
        """`add` or `max`. With `system` it is atomic across GPUs, which `atomicrmw` cannot say."""
        if system:
            name = f"llvm.nvvm.atomic.{op}.gen.i.sys.i64.p1"
            self.let(f"call i64 @{name}({space} {pointer}, i64 {value})")
        else:
            self.let(f"atomicrmw {op} {space} {pointer}, i64 {value} monotonic, align 8")

    def barrier(self) -> None:
        self.do("call void @llvm.nvvm.barrier0()")

    def warp_barrier(self, members: str) -> None:
        """`members` has a bit for each thread of the warp that comes here."""
        self.do(f"call void @llvm.nvvm.bar.warp.sync(i32 {members})")

    @contextmanager
    def each(self, start: Operand, stop: Operand, step: Operand) -> Iterator[str]:
        """A loop that may run no times."""
        with self.when(self.i64("icmp slt", start, stop)), self.loop(start, stop, step) as counter:
            yield counter
