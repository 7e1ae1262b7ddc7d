"""The kernel's entry point: the loops over tiles and cycles, power-up and tallies."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby

from hwgen.engines.cpu.abi import ENTRY, Job
from hwgen.engines.cpu.printing.port_buffers import PortBuffers, ScalarPortBuffers
from hwgen.engines.cpu.printing.printer import Context
from hwgen.engines.cpu.printing.transposes import splat
from hwgen.engines.cpu.scheduling.layout import GROUP
from hwgen.engines.llvm.circuit import Table
from hwgen.engines.llvm.code import Code, i64s, table_initializer


def entry_point(context: Context, segments: Sequence[str]) -> Iterator[str]:
    """The entry point, which calls the named functions each cycle, and all else that it needs."""
    circuit = context.circuit
    yield from _entry(context, segments)
    yield from _power_up(context)
    if circuit.requirements:
        latencies = Table(64, tuple(node.attr.latency for node in circuit.requirements))
        yield f"@latencies = private constant {table_initializer(latencies)}"
        yield _tally(context)


def _entry(context: Context, segments: Sequence[str]) -> Iterator[str]:
    layout = context.layout
    f = Code(f"void @{ENTRY}(ptr %job, ptr %scratch, ptr %tallies) #0")
    place = {name: f.at("%job", getattr(Job, name).offset) for name, *_ in Job._fields_}
    job = {
        name: f.load(pointer, "ptr" if name in ("ports", "state") else "i64")
        for name, pointer in place.items()
        if name not in ("taken", "cancelled")
    }
    # Lanes that are not in use still compute, and need inputs that are in range.
    f.clear("%scratch", layout.failed)
    f.label("take")
    # This also completes streamed stores, which a thread's return would not.
    start = f.let(f"atomicrmw add ptr {place['taken']}, i64 {job['grain']} seq_cst")
    f.leave_if(f.i64("icmp sge", start, job["lanes"]), "done")
    stop = f.i64("smin", f.i64("add", start, job["grain"]), job["lanes"])
    with f.loop(start, stop, job["tile_lanes"]) as lane:
        count = f.i64("smin", f.i64("sub", stop, lane), job["tile_lanes"])
        number = f.i64("add", lane, job["first_lane"])
        state = f.at("%scratch", layout.scratch.size)
        if context.circuit.stateful:
            offset = f.i64("mul", f.i64("udiv", lane, job["tile_lanes"]), layout.state.size)
            kept = f.let(f"icmp ne ptr {job['state']}, null")
            state = f.choose(kept, f.at(job["state"], offset), state, "ptr")
            with f.when(f.i64("icmp eq", job["start"], 0)):
                f.do(f"call void @power_up(ptr {state})")
            if layout.next_size:
                f.copy(f.at("%scratch", layout.next), state, layout.next_size)
        ports = (ScalarPortBuffers if layout.tile == 1 else PortBuffers)(
            f, context, job, lane, count
        )
        with ports.cycles() as cycle:
            cancelled = f.let(f"load atomic i64, ptr {place['cancelled']} monotonic, align 8")
            f.leave_if(f.i64("icmp ne", cancelled, 0), "done")
            for name in segments:
                f.do(f"call void @{name}(ptr {state}, ptr %scratch, i64 {count}, i64 {number})")
            if context.circuit.requirements:
                numbers = (cycle, job["rows"], job["aligned"], count, number)
                f.do(f"call void @tally(ptr %scratch, ptr %tallies, {i64s(*numbers)})")
    f.do("br label %take\ndone:")
    yield f.end()
    yield from ports.definitions()


def _power_up(context: Context) -> Iterator[str]:
    """Zeroes a tile's state, then fills in the rest from tables, so that the code stays short."""
    circuit, layout = context.circuit, context.layout
    if not circuit.stateful:
        return
    f = Code("internal void @power_up(ptr %state) #0")
    f.clear("%state", layout.state.size)

    def fill(offset: str, value: str, bits: int, lanes: int) -> None:
        step = min(lanes, GROUP) if lanes > GROUP else 1
        group = splat(f, value, bits, step)
        with f.loop(0, lanes, step) as k:
            f.store(group, f.at(f.at("%state", offset), k, f"i{bits}"), f"<{step} x i{bits}>")

    starts = sorted((r.bits, at, r.init) for r, at in zip(circuit.registers, layout.registers))
    for bits, group in groupby([start for start in starts if start[2]], lambda start: start[0]):
        ones = 0xFF if bits == 1 and layout.tile > 1 else 0
        pairs = Table(64, tuple(n for _, at, init in group for n in (at, init | ones)))
        yield f"@registers{bits} = private constant {table_initializer(pairs)}"
        size = max(bits, 8)
        with f.loop(0, len(pairs.items), 2) as k:
            pair = f.at(f"@registers{bits}", k, "i64")
            fill(
                f.load(pair),
                f.load(f.at(pair, 8), f"i{size}"),
                size,
                layout.bytes(bits) * 8 // size,
            )
    for number, (memory, start) in enumerate(zip(circuit.memories, layout.memories)):
        if any(memory.init.items):
            yield f"@memory{number} = private constant {table_initializer(memory.init)}"
            kind = f"i{memory.bits}"
            with f.loop(0, len(memory.init.items)) as k:
                offset = f.i64("add", f.i64("mul", k, layout.bytes(memory.bits)), start)
                fill(
                    offset,
                    f.load(f.at(f"@memory{number}", k, kind), kind),
                    memory.bits,
                    layout.tile,
                )
    yield f.end()


def _tally(context: Context) -> str:
    layout = context.layout
    numbers = "i64 %cycle, i64 %rows, i64 %aligned, i64 %count, i64 %lane"
    f = Code(f"internal void @tally(ptr %scratch, ptr %tallies, {numbers}) #0")
    if layout.tile == 1:
        # A single lane has a byte for each requirement, so a few loads tell that none failed.
        size, failures = len(context.circuit.requirements), "0"
        for start in range(0, size, 8):
            flags = f.load(f.at("%scratch", layout.failed + start))
            failures = f.i64("or", failures, f.i64("shl", flags, 8 * max(start + 8 - size, 0)))
        with f.when(f.i64("icmp eq", failures, 0)):
            f.give()
    chunk = min(8 * layout.bytes(1), 64)
    with f.loop(0, len(context.circuit.requirements)) as number:
        latency = f.load(f.at("@latencies", number, "i64"))
        row = f.i64("sub", "%cycle", f.i64("mul", latency, "%aligned"))
        failed = f.at(f.at("%scratch", layout.failed), f.i64("mul", number, layout.bytes(1)))
        tally = f.at("%tallies", number, "[3 x i64]")
        with f.when(f.i64("icmp ult", row, "%rows")), f.loop(0, "%count", chunk) as first:
            bits = f.load(f.at(failed, f.i64("lshr", first, 3)), f"i{chunk}")
            if chunk < 64:
                bits = f.let(f"zext i{chunk} {bits} to i64")
            unused = f.i64("sub", 64, f.i64("smin", f.i64("sub", "%count", first), 64))
            bits = f.i64("and", bits, f.i64("lshr", -1, unused))
            with f.when(f.i64("icmp ne", bits, 0)):
                times = f.load(tally)
                more = f.let(f"call i64 @llvm.ctpop.i64(i64 {bits})")
                f.store(f.i64("add", times, more), tally)
                # A thread runs its lanes in rising order, so a new failure is the first only if its
                # cycle is earlier.
                earlier = f.i64("icmp slt", row, f.load(f.at(tally, 8)))
                with f.when(f.let(f"or i1 {earlier}, {f.i64('icmp eq', times, 0)}")):
                    within = f.let(f"call i64 @llvm.cttz.i64(i64 {bits}, i1 1)")
                    f.store(row, f.at(tally, 8))
                    f.store(f.i64("add", f.i64("add", "%lane", first), within), f.at(tally, 16))
    return f.end()
