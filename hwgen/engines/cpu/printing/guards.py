"""The branches around the blocks of a vector loop that a tile may skip."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cache, reduce
from itertools import starmap

from hwgen.engines.cpu.printing.printer import Printer
from hwgen.engines.cpu.printing.transposes import splat
from hwgen.engines.cpu.scheduling.guards import ALWAYS, Block, Guard
from hwgen.engines.cpu.scheduling.layout import GROUP
from hwgen.engines.llvm.words import Word


def guard_flags(printer: Printer, blocks: Sequence[Block]) -> dict[Guard, str]:
    """Whether each guard holds. It comes before the loop, which may overwrite the bits."""
    f, groups = printer.f, printer.layout.tile // GROUP
    kind, tests = f"<{groups} x i{GROUP}>", f"<{groups} x i1>"

    @cache
    def in_use() -> str:
        firsts = ", ".join(f"i64 {GROUP * k}" for k in range(groups))
        return f.let(f"icmp sgt <{groups} x i64> {splat(f, '%count', 64, groups)}, <{firsts}>")

    @cache
    def in_some_lane(bit: int, level: int) -> str:
        bits, other = f.load(printer.address(bit), kind), f"splat (i{GROUP} {level - 1})"
        found = f.let(f"and {tests} {f.let(f'icmp ne {kind} {bits}, {other}')}, {in_use()}")
        return f.let(f"call i1 @llvm.vector.reduce.or({tests} {found})")

    def gate(op: str, flags: Iterable[str]) -> str:
        return reduce(lambda a, b: f.let(f"{op} i1 {a}, {b}"), flags)

    flags = {}
    for guard in dict.fromkeys(block.guard for block in blocks if block.guard != ALWAYS):
        terms = sorted(map(sorted, guard))
        flags[guard] = gate("or", [gate("and", starmap(in_some_lane, term)) for term in terms])
    return flags


def print_blocks(printer: Printer, blocks: Sequence[Block], flags: Mapping[Guard, str]) -> None:
    f, words, users = printer.f, printer.words, printer.context.circuit.users
    for guard, indices in blocks:
        if guard == ALWAYS:
            printer.run(indices)
            continue
        inside = set(indices)
        leaving = [i for i in indices if i not in printer.layout.slots and set(users[i]) - inside]
        for index in leaving:
            kind = printer.p.types[bits] if (bits := words[index].bits) > 1 else "i32"
            pointer = printer.variables[index] = f.reserve(kind)
            other = index
            while other in inside and (arm := _untaken(words[other], guard)) is not None:
                other = arm
            if other in inside:
                f.store(f.let(f"freeze {kind} poison"), pointer, kind)
            else:
                printer.save(other, pointer)
        with printer.skippable(), f.when(flags[guard]):
            printer.run(indices)
            for index in leaving:
                printer.save(index, printer.variables[index])


def _untaken(word: Word, guard: Guard) -> int | None:
    """The value of a select whose test is a part of the guard, where that part fails."""
    for level in (0, 1) if word.op == "select" else ():
        if all((word.args[0], level) in term for term in guard):
            return word.args[1 + level]
    return None
