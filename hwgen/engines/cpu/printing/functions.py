"""Each segment as an LLVM function that loops over the lanes of a tile."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import partial, reduce

from hwgen.engines.arrays import CACHE_LINE
from hwgen.engines.cpu.printing.guards import guard_flags, print_blocks
from hwgen.engines.cpu.printing.masks import MaskPrinter, MaskRegisterPrinter, SlicedPrinter
from hwgen.engines.cpu.printing.prefetches import Prefetches
from hwgen.engines.cpu.printing.printer import READS, WRITES, Context, Printer
from hwgen.engines.cpu.printing.scalar import ScalarPrinter
from hwgen.engines.cpu.rewriting.ports import BLOCK
from hwgen.engines.cpu.scheduling.layout import GROUP, LATER, STREAMED
from hwgen.engines.cpu.scheduling.loops import best_length
from hwgen.engines.cpu.scheduling.segments import Kind, Segment
from hwgen.engines.llvm.code import Code

_MEMORY_BOUND = 1500
"""Above this many bits computed for each byte of output, a kernel is not limited by memory."""
PARAMETERS = "ptr noalias %state, ptr noalias %scratch, i64 %count, i64 %lane"
"""`count` lanes are in use, numbered from `lane`."""


def segment_function(
    heading: str, segment: Segment, context: Context, shares: Mapping[int, Prefetches]
) -> str:
    """`heading` ends with the function's name. `shares` is what it prefetches of each port."""
    f = Code(f"{heading}({PARAMETERS}) #0")
    words, tile = context.circuit.words, context.layout.tile
    if tile == 1:
        printer = ScalarPrinter(f, context)
        (printer.call if segment.kind is Kind.CALL else printer.run)(segment.words)
        return f.end()
    numbers = {context.port(word) for word in segment.touched(words) if word.op in READS + WRITES}
    cursors = context.layout.cursors
    rows = {port: f.load(f.at("%scratch", cursors[port]), "ptr") for port in sorted(numbers)}
    if segment.kind is Kind.CALL:
        Printer(f, context, rows, 1, 0).call(segment.words)
    elif segment.kind is Kind.ACCESS:
        Printer(f, context, rows, 1, 0).access(segment.words)
    elif segment.kind is Kind.SLICED:
        lanes = min(tile, context.vector_bits)
        with f.loop(0, "%count", lanes) as first:
            SlicedPrinter(f, context, rows, lanes, first).run(segment.words)
    else:
        lanes = best_length(words, segment.words, context.vector_bits)
        loop = partial(_vector_loop, f, context, segment, lanes, rows, shares)
        if streamed := _streamable(context, segment.words, lanes):
            flags = [f.load(f.at("%scratch", cursors[port] + STREAMED)) for port in streamed]
            with f.when(f.i64("icmp ne", reduce(partial(f.i64, "and"), flags), 0)):
                loop(streamed)
                f.give()
        loop(())
    return f.end()


def _streamable(context: Context, segment: Sequence[int], lanes: int) -> list[int]:
    """The outputs that could go straight to memory: each iteration writes whole lines of them."""
    words, sizes = context.circuit.words, context.row_sizes
    written = Counter[int]()
    for word in (words[index] for index in segment):
        if word.op == "write_row":
            written[context.port(word)] += BLOCK
        elif word.op == "output" and words[word.args[0]].bits == 8 * sizes[context.port(word)]:
            written[context.port(word)] += sizes[context.port(word)]
    if context.circuit.bits > _MEMORY_BOUND * sum(sizes[context.inputs :]):
        return []
    whole = [port for port, size in written.items() if size == sizes[port]]
    return [port for port in whole if sizes[port] * lanes % CACHE_LINE == 0]


def _vector_loop(
    f: Code,
    context: Context,
    segment: Segment,
    lanes: int,
    rows: Mapping[int, str],
    shares: Mapping[int, Prefetches],
    streamed: Collection[int],
) -> None:
    style = MaskRegisterPrinter if context.vector_bits == 512 else MaskPrinter
    repeats = min(next((n for n in (8, 4, 2) if n * len(segment.words) <= 16), 1), GROUP // lanes)
    stop = f.i64("and", f.i64("add", "%count", GROUP - 1), -GROUP)
    places = {port: context.layout.cursors[port] + LATER for port in shares if port not in streamed}
    later = {port: f.load(f.at("%scratch", place), "ptr") for port, place in places.items()}
    flags = guard_flags(Printer(f, context, rows, 1, 0), segment.blocks)
    with f.loop(0, stop, lanes * repeats) as counter:
        # The freeze hides the counter from LLVM's strength reduction, which is slow on so many
        # addresses.
        first = f.let(f"freeze i64 {counter}")
        for port, pointer in later.items():
            shares[port].print(f, pointer, first, lanes * repeats)
        for k in range(repeats):
            printer = style(f, context, rows, lanes, f.i64("add nuw nsw", first, k * lanes))
            printer.streamed = streamed
            print_blocks(printer, segment.blocks, flags)
