"""Writing the text of an LLVM function, with structured loops and branches."""

from __future__ import annotations

import sys
from array import array
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from hwgen.engines.llvm.circuit import Callee, Table

Operand = str | int


class Code:
    """One function. Its variables are stack slots, which LLVM's SROA pass makes registers."""

    alignment = 1
    """What `load` and `store` promise."""

    def __init__(self, header: str) -> None:
        self._entry = [f"define {header} {{"]
        self._lines: list[str] = []
        self._names = 0

    def __str__(self) -> str:
        return "\n".join([*self._entry, *self._lines, "}"])

    def name(self) -> str:
        self._names += 1
        return f"v{self._names}"

    def do(self, instruction: str) -> None:
        self._lines.append(instruction)

    def let(self, instruction: str) -> str:
        """Adds an instruction, and names its result."""
        self._names += 1
        name = f"%v{self._names}"
        self._lines.append(f"{name} = {instruction}")
        return name

    def i64(self, op: str, a: Operand, b: Operand) -> str:
        """An operation on two i64, such as `add`, `icmp slt` or `smin`."""
        if op in ("smin", "smax", "umin"):
            return self.let(f"call i64 @llvm.{op}.i64(i64 {a}, i64 {b})")
        return self.let(f"{op} i64 {a}, {b}")

    def choose(self, condition: str, a: Operand, b: Operand, kind: str = "i64") -> str:
        return self.let(f"select i1 {condition}, {kind} {a}, {kind} {b}")

    def at(self, pointer: str, index: Operand, kind: str = "i8") -> str:
        if index == 0:
            return pointer
        return self.let(f"getelementptr inbounds {kind}, ptr {pointer}, i64 {index}")

    def load(self, pointer: str, kind: str = "i64") -> str:
        return self.let(f"load {kind}, ptr {pointer}, align {self.alignment}")

    def store(self, value: Operand, pointer: str, kind: str = "i64") -> None:
        self.do(f"store {kind} {value}, ptr {pointer}, align {self.alignment}")

    def stream(self, value: str, pointer: str, kind: str, alignment: int) -> None:
        """A store that bypasses the caches, and keeps its order among others of its kind."""
        place = f"ptr {pointer}, align {alignment}"
        self.do(f"store volatile {kind} {value}, {place}, !nontemporal !{{i32 1}}")

    def prefetch(self, pointer: str, offset: Operand) -> None:
        """The place need not exist."""
        line = self.let(f"getelementptr i8, ptr {pointer}, i64 {offset}")
        self.do(f"call void @llvm.prefetch.p0(ptr {line}, i32 0, i32 2, i32 1)")

    def copy(self, to: str, source: str, size: Operand) -> None:
        self.do(f"call void @llvm.memcpy.p0.p0.i64(ptr {to}, ptr {source}, i64 {size}, i1 0)")

    def clear(self, to: str, size: Operand) -> None:
        self.do(f"call void @llvm.memset.p0.i64(ptr {to}, i8 0, i64 {size}, i1 0)")

    def reserve(self, kind: str) -> str:
        """A pointer to space on the stack."""
        name = f"%{self.name()}"
        self._entry.append(f"{name} = alloca {kind}")
        return name

    def variable(self, value: Operand) -> str:
        """A pointer to an i64 that starts with this value."""
        pointer = self.reserve("i64")
        self.store(value, pointer)
        return pointer

    def label(self, name: str) -> None:
        """Starts a block, which the one before falls into."""
        self.do(f"br label %{name}\n{name}:")

    def leave_if(self, condition: str, label: str) -> None:
        rest = self.name()
        self.do(f"br i1 {condition}, label %{label}, label %{rest}\n{rest}:")

    def give(self, value: str = "void") -> None:
        """Returns. What follows is reached only by a branch to a later label."""
        self.do(f"ret {value}\n{self.name()}:")

    def end(self) -> str:
        """The text of a function that returns nothing."""
        self.do("ret void")
        return str(self)

    @contextmanager
    def when(self, condition: str) -> Iterator[None]:
        inside, after = self.name(), self.name()
        self.do(f"br i1 {condition}, label %{inside}, label %{after}\n{inside}:")
        yield
        self.label(after)

    @contextmanager
    def loop(self, start: Operand, stop: Operand, step: Operand = 1) -> Iterator[str]:
        """Runs its body once, and again for as long as the counter is below `stop`."""
        before, head, tail, after = (self.name() for _ in range(4))
        self.label(before)
        self.label(head)
        counter = self.let(f"phi i64 [{start}, %{before}], [%{tail}.next, %{tail}]")
        yield counter
        self.label(tail)
        self.do(f"%{tail}.next = add i64 {counter}, {step}")
        more = self.i64("icmp slt", f"%{tail}.next", stop)
        self.do(f"br i1 {more}, label %{head}, label %{after}\n{after}:")

    @contextmanager
    def set_bits(self, mask: str) -> Iterator[str]:
        """Runs its body for the position of each bit that is set in an i64."""
        again, done, left = self.name(), self.name(), self.variable(mask)
        self.label(again)
        self.leave_if(self.i64("icmp eq", bits := self.load(left), 0), done)
        yield self.let(f"call i64 @llvm.cttz.i64(i64 {bits}, i1 1)")
        self.store(self.i64("and", bits, self.i64("sub", bits, 1)), left)
        self.do(f"br label %{again}\n{done}:")


def i64s(*values: Operand) -> str:
    """Arguments of a call."""
    return ", ".join(f"i64 {value}" for value in values)


def declarations(symbols: Mapping[Callee, str]) -> Iterator[str]:
    """What a module needs to call these, once for each symbol."""
    for symbol, callee in {symbol: callee for callee, symbol in symbols.items()}.items():
        pointers = ", ptr" * len(callee.inputs + callee.outputs)
        yield callee.definition or f"declare void @{symbol}(i64{pointers})"


def table_initializer(table: Table) -> str:
    """The type and contents of a global that holds a table, as little-endian bytes."""
    assert sys.byteorder == "little"
    data = array({8: "B", 16: "H", 32: "I", 64: "Q"}[table.bits], table.items).tobytes()
    escaped = "\\" + data.hex("\\") if data else ""
    return f'[{len(data)} x i8] c"{escaped}", align 8'
