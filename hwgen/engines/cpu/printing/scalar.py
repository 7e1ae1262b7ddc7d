"""Code for a single lane, with the words of `scheduling/statements.py`."""

from __future__ import annotations

from collections.abc import Sequence

from hwgen.engines.cpu.printing.printer import Context, Printer
from hwgen.engines.cpu.printing.resets import reset_symbol
from hwgen.engines.cpu.scheduling.layout import Layout
from hwgen.engines.llvm.circuit import Table
from hwgen.engines.llvm.code import Code
from hwgen.engines.llvm.words import Word

_MOST_MOVES = 24
"""A block copy of more registers is worth its wait for the stores before it."""


def pick_table(word: Word, words: Sequence[Word], layout: Layout) -> Table:
    """Where each of a `pick`'s values is, in the state."""
    offsets, zero = layout.registers, layout.zero
    starts = [offsets[words[a].attr] if words[a].op == "state" else zero for a in word.args[1:]]
    return Table(32, tuple(start + offset for start, offset in zip(starts, word.attr)))


class ScalarPrinter(Printer):
    def __init__(self, f: Code, context: Context) -> None:
        super().__init__(f, context, {}, 1, 0)
        self.branches: list[tuple[dict[int, str], str]] = []
        """For each that is open: the labels of the arms still to come, and that of its end."""

    def print(self, index: int, word: Word) -> None:
        f, layout = self.f, self.layout
        op, bits, args, attr = word
        if op == "branch":
            self.branch(word)
        elif op == "arm":
            labels, end = self.branches[-1]
            f.do(f"br label %{end}\n{labels.pop(attr)}:")
        elif op == "end":
            labels, end = self.branches.pop()
            for label in (*labels.values(), end):
                f.do(f"br label %{end}\n{label}:")
        elif op == "variable":
            if index not in layout.slots:
                self.variables[index] = f.reserve(f"i{bits}")
        elif op == "set":
            variable, (value,), bits = args[0], self.operands(args[1:]), self.words[args[0]].bits
            if variable in self.variables:
                f.store(value, self.variables[variable], f"i{bits}")
            else:
                self.store(value, self.address(variable), bits)
        elif op == "commit" and attr in layout.overtaken:
            pointer = f.at("%scratch", layout.next + layout.registers[attr])
            self.store(self.operand(args[0]), pointer, self.words[args[0]].bits)
        elif op == "edge":
            self.edge()
        elif op == "reset":
            with f.when(self.operand(args[0])):
                f.do(f"call void @{reset_symbol(attr[0])}(ptr %state, ptr null, i64 1)")
                f.copy(f.at("%scratch", layout.next), "%state", layout.next_size)
        elif op == "table":
            item = f.at(
                self.context.tables[index], self.p.resize(self.operand(args[0]), 32, 64), f"i{bits}"
            )
            self.define(index, self.load(item, bits))
        elif op == "pick":
            number = self.p.resize(self.operand(args[0]), 32, 64)
            offset = f.load(f.at(self.context.tables[index], number, "i32"), "i32")
            self.define(index, self.load(f.at("%state", self.p.resize(offset, 32, 64)), bits))
        elif op == "among":
            self.define(index, self.among(args[0], attr))
        elif op == "select":
            test, a, b = self.operands(args)
            # Otherwise LLVM makes branches of its own.
            text = f"select i1 {test}, i{bits} {a}, i{bits} {b}, !unpredictable !{{}}"
            self.define(index, f.let(text))
        else:
            super().print(index, word)

    def operand(self, index: int) -> str:
        return self.operands([index])[0]

    def branch(self, word: Word) -> None:
        f, (subject,), bits = self.f, self.operands(word.args), self.words[word.args[0]].bits
        labels = [f.name() for _ in range(len(word.attr) + 1)]
        if bits == 1:
            f.do(f"br i1 {subject}, label %{labels[0]}, label %{labels[1]}, !unpredictable !{{}}")
        else:
            cases = [f"i{bits} {v}, label %{to}" for vs, to in zip(word.attr, labels) for v in vs]
            f.do(f"switch i{bits} {subject}, label %{labels[-1]} [{' '.join(cases)}]")
        f.do(f"{f.name()}:")
        self.branches.append((dict(enumerate(labels)), f.name()))

    def among(self, index: int, values: Sequence[int]) -> str:
        """Values that are near each other are the bits of a mask. They must be in order."""
        f, bits, (subject,) = self.f, self.words[index].bits, self.operands([index])
        runs: list[list[int]] = []
        for value in values:
            if not runs or value - runs[-1][0] >= 64:
                runs.append([])
            runs[-1].append(value)
        result, wide = "0", self.p.resize(subject, bits, 64)
        for run in runs:
            low = run[0] * (run[-1] >= 64 or run[-1] - run[0] < len(run))
            offset = f.i64("sub", wide, low)
            tests = [f.i64("icmp ule", offset, run[-1] - low)]
            if len(run) == 2:
                tests = [f.i64("icmp eq", wide, value) for value in run]
            elif run[-1] - low >= len(run):
                mask = sum(1 << value - low for value in run)
                bit = f.i64("and", f.i64("lshr", mask, f.i64("and", offset, 63)), 1)
                tests = [f.let(f"and i1 {tests[0]}, {f.i64('icmp ne', bit, 0)}")]
            for test in tests:
                result = f.let(f"or i1 {result}, {test}")
        return result

    def edge(self) -> None:
        f, layout = self.f, self.layout
        sizes = [
            (layout.registers[number], layout.bytes(self.context.circuit.registers[number].bits))
            for number in sorted(layout.overtaken)
        ]
        if len(sizes) > _MOST_MOVES:
            sizes = [(0, layout.next_size)]
        for at, size in sizes:
            f.copy(f.at("%state", at), f.at("%scratch", layout.next + at), size)

    def fetch(self, index: int) -> str:
        """It is loaded again for each use, which is cheaper than a spill."""
        if index in self.variables:
            return self.f.load(self.variables[index], f"i{self.words[index].bits}")
        name = super().fetch(index)
        del self.names[index]
        return name

    def field(self, word: Word) -> str:
        cursor = self.f.at("%scratch", self.layout.cursors[self.context.port(word)])
        return self.f.at(self.f.load(cursor, "ptr"), word.attr[1])
