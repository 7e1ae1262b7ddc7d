"""Each segment as an LLVM function that loops over the lanes of a tile."""

from __future__ import annotations

from hwgen.engines.cpu.branches import ScalarPrinter
from hwgen.engines.cpu.layout import CACHE_LINE, GROUP, LATER
from hwgen.engines.cpu.lengths import best_length
from hwgen.engines.cpu.masks import MaskPrinter, SlicedPrinter
from hwgen.engines.cpu.printer import READS, WRITES, Context, Printer
from hwgen.engines.cpu.schedule import Kind, Segment
from hwgen.engines.llvm.code import Code

_MOST_PREFETCHES = 16
PARAMETERS = "ptr noalias %state, ptr noalias %scratch, i64 %count, i64 %lane"
"""`count` lanes are in use, numbered from `lane`."""


def segment_function(heading: str, segment: Segment, context: Context, fetched: set[int]) -> str:
    """`heading` ends in its name. `fetched` gathers the ports that are already prefetched."""
    f = Code(f"{heading}({PARAMETERS}) #0")
    words, tile = context.circuit.words, context.layout.tile
    used = [words[i] for index in segment.words for i in (index, *words[index].args)]
    numbers = {context.port(word) for word in used if word.op in READS + WRITES}
    cursors = {port: f.at("%scratch", context.layout.cursors[port]) for port in sorted(numbers)}
    rows = {port: f.load(cursor, "ptr") for port, cursor in cursors.items()}
    if segment.kind is Kind.CALL:
        Printer(f, context, rows, 1, 0).call(segment.words)
    elif segment.kind is Kind.ACCESS:
        Printer(f, context, rows, 1, 0).access(segment.words)
    elif tile == 1:
        ScalarPrinter(f, context, rows, 1, 0).run(segment.words)
    elif segment.kind is Kind.SLICED:
        lanes = min(tile, context.vector_bits)
        with f.loop(0, "%count", lanes) as first:
            SlicedPrinter(f, context, rows, lanes, first).run(segment.words)
    else:
        lanes = best_length(words, segment.words, context.vector_bits)
        style = Printer if context.vector_bits == 512 else MaskPrinter
        repeats = next((n for n in (8, 4, 2) if n * len(segment.words) <= 16), 1)
        repeats = min(repeats, GROUP // lanes)
        stop = f.i64("and", f.i64("add", "%count", GROUP - 1), -GROUP)
        later = {
            port: f.load(f.at(cursors[port], LATER), "ptr") for port in sorted(numbers - fetched)
        }
        fetched |= numbers
        with f.loop(0, stop, lanes * repeats) as counter:
            # LLVM's strength reduction is slow on so many addresses, and cannot see through this.
            first = f.let(f"freeze i64 {counter}")
            for port, pointer in later.items():
                _prefetch(f, pointer, first, lanes * repeats, context.row_sizes[port])
            for k in range(repeats):
                start = f.i64("add nuw nsw", first, k * lanes)
                style(f, context, rows, lanes, start).run(segment.words)
    return f.end()


def _prefetch(f: Code, rows: str, first: str, lanes: int, size: int) -> None:
    """The processor cannot foresee a tile's rows, and here their wait is hidden among the work."""
    start = f.i64("mul", first, size)
    for offset in range(0, lanes * size, CACHE_LINE)[:_MOST_PREFETCHES]:
        line = f.let(f"getelementptr i8, ptr {rows}, i64 {f.i64('add', start, offset)}")
        f.do(f"call void @llvm.prefetch.p0(ptr {line}, i32 0, i32 2, i32 1)")
