"""A function for each `reset` word, which reads its registers and their values from a table."""

from __future__ import annotations

from collections.abc import Iterator

from hwgen.engines.cpu.printing.transposes import splat
from hwgen.engines.cpu.scheduling.layout import GROUP, Layout
from hwgen.engines.llvm.circuit import Circuit, Table
from hwgen.engines.llvm.code import Code, table_initializer

PARAMETERS = "ptr %state, ptr %tests, i64 %count"
"""`tests` has a packed bit for each lane. A single lane is always reset, and has none."""


def reset_symbol(group: int) -> str:
    return f"reset{group}"


def reset_functions(circuit: Circuit, layout: Layout) -> Iterator[str]:
    groups = {w.attr[0]: dict[int, list[int]]() for w in circuit.words if w.op == "reset"}
    for register, offset in zip(circuit.registers, layout.registers):
        for group, forced in register.resets:
            groups[group].setdefault(register.bits, []).extend((offset, forced))
    for group, sizes in groups.items():
        symbol = reset_symbol(group)
        tables = {bits: f"@{symbol}_{bits}" for bits in sizes}
        for bits, name in tables.items():
            yield f"{name} = private constant {table_initializer(Table(64, tuple(sizes[bits])))}"
        f = Code(f"hidden void @{symbol}({PARAMETERS}) #0")
        with f.loop(0, "%count", GROUP) as first:
            tests = "1"
            if layout.tile > 1:
                tests = f.load(f.at("%tests", f.i64("lshr", first, 3)), f"i{GROUP}")
            with f.when(f.let(f"icmp ne i{GROUP} {tests}, 0")):
                for bits, name in tables.items():
                    with f.loop(0, len(sizes[bits]), 2) as k:
                        pair = f.at(name, k, "i64")
                        start = f.at("%state", f.load(pair))
                        value = f.load(f.at(pair, 8), f"i{max(bits, 8)}")
                        if layout.tile > 1:
                            _set_lanes(f, start, first, tests, value, bits)
                        else:
                            f.store(value, start, f"i{max(bits, 8)}")
        yield f.end()


def _set_lanes(f: Code, start: str, first: str, tests: str, value: str, bits: int) -> None:
    if bits == 1:
        kind, pointer = f"i{GROUP}", f.at(start, f.i64("lshr", first, 3))
        ones = f.let(f"or {kind} {f.load(pointer, kind)}, {tests}")
        cleared = f.choose(f.let(f"icmp eq i8 {value}, 0"), tests, 0, kind)
        f.store(f.let(f"xor {kind} {ones}, {cleared}"), pointer, kind)
        return
    kind, pointer = f"<{GROUP} x i{bits}>", f.at(start, first, f"i{bits}")
    mask = f.let(f"bitcast i{GROUP} {tests} to <{GROUP} x i1>")
    values = f"{kind} {splat(f, value, bits, GROUP)}, {kind} {f.load(pointer, kind)}"
    f.store(f.let(f"select <{GROUP} x i1> {mask}, {values}"), pointer, kind)
