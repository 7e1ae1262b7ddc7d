"""The kernel's entry point: the loops over tiles and cycles, power-up, ports and tallies."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby

from hwgen.engines.cpu.abi import ENTRY, Job
from hwgen.engines.cpu.layout import CACHE_LINE, GROUP
from hwgen.engines.cpu.ports import splat
from hwgen.engines.cpu.segments import READS, Context
from hwgen.engines.llvm.circuit import Table
from hwgen.engines.llvm.code import Code, Operand, table_initializer

_AHEAD = 4
"""How many cycles early a tile's rows are prefetched: they lie too far apart for the processor."""


def frame(context: Context, segments: Sequence[str]) -> Iterator[str]:
    """The entry point, which calls the named functions each cycle, and all else that it needs."""
    circuit, layout = context.circuit, context.layout
    yield "@low = private constant i8 0"
    yield _entry(context, segments)
    yield from _power_up(context)
    if circuit.requirements:
        latencies = Table(64, tuple(node.attr.latency for node in circuit.requirements))
        yield f"@latencies = private constant {table_initializer(latencies)}"
        yield _tally(context)
    if layout.tile > 1:
        yield _copy_rows()
        yield _prefetch()
        sizes = {context.row_sizes[port] for port in _used_inputs(context)}
        yield from (_fetch_rows(size, layout.tile) for size in sorted(sizes))
        yield _aim_rows()
        yield _deliver_rows()


def _used_inputs(context: Context) -> list[int]:
    return sorted({word.attr[0] for word in context.circuit.words if word.op in READS})


def _entry(context: Context, segments: Sequence[str]) -> str:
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
    start = f.let(f"atomicrmw add ptr {place['taken']}, i64 {job['grain']} monotonic")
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
        ports = (_ScalarPorts if layout.tile == 1 else _Ports)(f, context, job, lane, count)
        with f.loop(job["start"], job["stop"]) as cycle:
            cancelled = f.let(f"load atomic i64, ptr {place['cancelled']} monotonic, align 8")
            f.leave_if(f.i64("icmp ne", cancelled, 0), "done")
            ports.before(cycle)
            for name in segments:
                f.do(f"call void @{name}(ptr {state}, ptr %scratch, i64 {count}, i64 {number})")
            ports.after()
            if context.circuit.requirements:
                numbers = (cycle, job["rows"], job["aligned"], count, number)
                f.do(f"call void @tally(ptr %scratch, ptr %tallies, {_i64s(*numbers)})")
    f.do("br label %take\ndone:")
    return f.end()


def _i64s(*values: Operand) -> str:
    return ", ".join(f"i64 {value}" for value in values)


def _port_fields(f: Code, port: str) -> tuple[str, str, str]:
    """The data, cycle stride and lane stride of a `PortRows`."""
    return f.load(port, "ptr"), f.load(f.at(port, 8)), f.load(f.at(port, 16))


def _row_address(f: Code, port: str, row: Operand, lane: Operand) -> str:
    data, cycle_stride, lane_stride = _port_fields(f, port)
    offset = f.i64("add", f.i64("mul", row, cycle_stride), f.i64("mul", lane, lane_stride))
    return f.let(f"getelementptr i8, ptr {data}, i64 {offset}")


class _Ports:
    """Points each port's entry in `Layout.rows` at the rows of a tile, cycle by cycle."""

    def __init__(
        self, f: Code, context: Context, job: dict[str, str], lane: str, count: str
    ) -> None:
        self.f, self.context, self.job, self.lane, self.count = f, context, job, lane, count
        self.outputs = range(context.inputs, len(context.row_sizes))
        self.row = self.shown = ""

    def port(self, number: int) -> str:
        return self.f.at(self.job["ports"], 3 * number, "i64")

    def buffer(self, number: int) -> str:
        return self.f.at("%scratch", self.context.layout.buffers[number])

    def before(self, cycle: str) -> None:
        f, job, table = self.f, self.job, self.context.layout.rows
        row = f.i64("smin", cycle, f.i64("sub", job["rows"], 1))
        for number in _used_inputs(self.context):
            past = "0"
            if number == self.context.inputs - 1:
                past = f.i64("icmp sge", cycle, job["rows"])
            f.store(self.input(number, row, past), f.at("%scratch", table + 8 * number), "ptr")
        self.row = f.i64("sub", cycle, job["first_output"])
        self.shown = f.i64("icmp ult", self.row, job["rows"])
        for number in self.outputs:
            f.store(self.output(number), f.at("%scratch", table + 8 * number), "ptr")

    def arguments(self, number: int, row: str) -> str:
        numbers = _i64s(row, self.lane, self.count, self.context.row_sizes[number])
        return f"ptr {self.port(number)}, ptr {self.buffer(number)}, {numbers}"

    def input(self, number: int, row: str, past: str) -> str:
        source = self.f.at("%scratch", self.context.layout.sources + 8 * number)
        name = f"fetch_rows_{self.context.row_sizes[number]}"
        return self.f.let(
            f"call ptr @{name}({self.arguments(number, row)}, ptr {source}, i1 {past})"
        )

    def output(self, number: int) -> str:
        return self.f.let(
            f"call ptr @aim_rows({self.arguments(number, self.row)}, i1 {self.shown})"
        )

    def after(self) -> None:
        with self.f.when(self.shown):
            for number in self.outputs:
                self.f.do(f"call void @deliver_rows({self.arguments(number, self.row)})")


class _ScalarPorts(_Ports):
    """A single lane's rows are always used in place."""

    def input(self, number: int, row: str, past: str) -> str:
        return self.f.choose(
            past, "@low", _row_address(self.f, self.port(number), row, self.lane), "ptr"
        )

    def output(self, number: int) -> str:
        f, port = self.f, self.port(number)
        wanted = f.let(f"and i1 {self.shown}, {_has_data(f, port)}")
        return f.choose(
            wanted, _row_address(f, port, self.row, self.lane), self.buffer(number), "ptr"
        )

    def after(self) -> None:
        pass


_ROWS = "ptr %port, ptr %buffer, i64 %row, i64 %lane, i64 %count, i64 %size"


def _has_data(f: Code, port: str) -> str:
    return f.let(f"icmp ne ptr {f.load(port, 'ptr')}, null")


def _in_place(f: Code) -> str:
    """Whether the rows lie side by side, and fill whole groups."""
    gap = f.i64("xor", _port_fields(f, "%port")[2], "%size")
    return f.i64("icmp eq", f.i64("or", gap, f.i64("and", "%count", GROUP - 1)), 0)


def _use_in_place(f: Code, rows: str) -> None:
    with f.when(_in_place(f)):
        f.do(f"call void @prefetch(ptr %port, ptr {rows}, i64 {f.i64('mul', '%count', '%size')})")
        f.give(f"ptr {rows}")


def _prefetch() -> str:
    f = Code("internal void @prefetch(ptr %port, ptr %rows, i64 %bytes) #0")
    stride = _port_fields(f, "%port")[1]
    with f.when(f.i64("icmp sgt", stride, "%bytes")):
        later = f.let(f"getelementptr i8, ptr %rows, i64 {f.i64('mul', stride, _AHEAD)}")
        with f.loop(0, "%bytes", CACHE_LINE) as offset:
            line = f.let(f"getelementptr i8, ptr {later}, i64 {offset}")
            f.do(f"call void @llvm.prefetch.p0(ptr {line}, i32 0, i32 2, i32 1)")
    return f.end()


def _copy_rows() -> str:
    strides = "i64 %to_stride, i64 %from_stride, i64 %count, i64 %size"
    f = Code(f"internal void @copy_rows(ptr %to, ptr %from, {strides}) #0")
    gaps = f.i64("or", f.i64("xor", "%to_stride", "%size"), f.i64("xor", "%from_stride", "%size"))
    with f.when(f.i64("icmp eq", gaps, 0)):
        f.copy("%to", "%from", f.i64("mul", "%count", "%size"))
        f.give()
    with f.loop(0, "%count") as k:
        to = f.at("%to", f.i64("mul", k, "%to_stride"))
        f.copy(to, f.at("%from", f.i64("mul", k, "%from_stride")), "%size")
    return f.end()


def _fetch_rows(size: int, tile: int) -> str:
    f = Code(f"internal ptr @fetch_rows_{size}({_ROWS}, ptr %source, i1 %past) #0")
    rows = f.choose("%past", "@low", _row_address(f, "%port", "%row", "%lane"), "ptr")
    stride = f.choose("%past", 0, _port_fields(f, "%port")[2])
    with f.when(f.i64("icmp eq", stride, 0)):
        with f.when(f.let(f"icmp ne ptr {rows}, {f.load('%source', 'ptr')}")):
            f.store(rows, "%source", "ptr")
            if size in (1, 2, 4, 8):
                group = splat(f, f.load(rows, f"i{8 * size}"), 8 * size, GROUP)
                with f.loop(0, size * tile, size * GROUP) as offset:
                    f.store(group, f.at("%buffer", offset), f"<{GROUP} x i{8 * size}>")
            else:
                f.do(f"call void @copy_rows(ptr %buffer, ptr {rows}, {_i64s(size, 0, tile, size)})")
        f.give("ptr %buffer")
    _use_in_place(f, rows)
    f.store("null", "%source", "ptr")
    f.do(f"call void @copy_rows(ptr %buffer, ptr {rows}, {_i64s(size, stride, '%count', size)})")
    f.do("ret ptr %buffer")
    return str(f)


def _aim_rows() -> str:
    f = Code(f"internal ptr @aim_rows({_ROWS}, i1 %shown) #0")
    with f.when(f.let(f"and i1 %shown, {_has_data(f, '%port')}")):
        _use_in_place(f, _row_address(f, "%port", "%row", "%lane"))
    f.do("ret ptr %buffer")
    return str(f)


def _deliver_rows() -> str:
    f = Code(f"internal void @deliver_rows({_ROWS}) #0")
    with f.when(f.let(f"icmp ugt i1 {_has_data(f, '%port')}, {_in_place(f)}")):
        to, stride = _row_address(f, "%port", "%row", "%lane"), _port_fields(f, "%port")[2]
        numbers = _i64s(stride, "%size", "%count", "%size")
        f.do(f"call void @copy_rows(ptr {to}, ptr %buffer, {numbers})")
    return f.end()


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
                # A thread takes lanes in rising order, so only an earlier cycle can come first.
                earlier = f.i64("icmp slt", row, f.load(f.at(tally, 8)))
                with f.when(f.let(f"or i1 {earlier}, {f.i64('icmp eq', times, 0)}")):
                    within = f.let(f"call i64 @llvm.cttz.i64(i64 {bits}, i1 1)")
                    f.store(row, f.at(tally, 8))
                    f.store(f.i64("add", f.i64("add", "%lane", first), within), f.at(tally, 16))
    return f.end()
