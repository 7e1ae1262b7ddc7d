"""Pointing the segments at each cycle's rows: in place where they can be, else through a buffer."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from hwgen.engines.arrays import CACHE_LINE
from hwgen.engines.cpu.printing.printer import READS, Context
from hwgen.engines.cpu.printing.transposes import splat
from hwgen.engines.cpu.scheduling.layout import GROUP, LATER, SOURCE, STREAMED
from hwgen.engines.llvm.code import Code, i64s

_AHEAD = 2
"""How many cycles ahead the rows are prefetched, or failing that, how many tiles."""
_PARAMETERS = "ptr %port, ptr %cursor, ptr %buffer, i64 %row, i64 %lane, i64 %count, i64 %size"


class PortBuffers:
    """Prints what the entry point does with the ports around each cycle of a tile."""

    def __init__(
        self, f: Code, context: Context, job: Mapping[str, str], lane: str, count: str
    ) -> None:
        self.f, self.context, self.job, self.lane, self.count = f, context, job, lane, count
        self.outputs = range(context.inputs, len(context.row_sizes))

    def port(self, number: int) -> str:
        return self.f.at(self.job["ports"], 3 * number, "i64")

    def cursor(self, number: int) -> str:
        return self.f.at("%scratch", self.context.layout.cursors[number])

    def buffer(self, number: int) -> str:
        return self.f.at("%scratch", self.context.layout.buffers[number])

    def call(self, name: str, number: int, row: str, flag: str, *more: str) -> None:
        pointers = f"ptr {self.port(number)}, ptr {self.cursor(number)}, ptr {self.buffer(number)}"
        numbers = i64s(row, self.lane, self.count, self.context.row_sizes[number], *more)
        self.f.do(f"call void @{name}({pointers}, {numbers}, i1 {flag})")

    @contextmanager
    def cycles(self) -> Iterator[str]:
        """The loop over the job's cycles."""
        f, job = self.f, self.job
        with f.loop(job["start"], job["stop"]) as cycle:
            row = f.i64("smin", cycle, f.i64("sub", job["rows"], 1))
            for number in _used_inputs(self.context):
                is_reset = number == self.context.inputs - 1
                low = f.i64("icmp sge", cycle, job["rows"]) if is_reset else "0"
                self.call(f"fetch_rows_{self.context.row_sizes[number]}", number, row, low)
            row = f.i64("sub", cycle, job["first_output"])
            shown = f.i64("icmp ult", row, job["rows"])
            for number in self.outputs:
                self.call("aim_rows", number, row, shown, job["streamed"])
            yield cycle
            for number in self.outputs:
                self.call("deliver_rows", number, row, shown)

    def definitions(self) -> Iterator[str]:
        yield "@low = private constant i8 0"
        yield from (_copy_rows(), _aim_rows(), _deliver_rows())
        sizes = {self.context.row_sizes[port] for port in _used_inputs(self.context)}
        yield from (_fetch_rows(size, self.context.layout.tile) for size in sorted(sizes))


class ScalarPortBuffers(PortBuffers):
    """A single lane's rows are always used in place, and each cycle adds a stride to each."""

    @contextmanager
    def cycles(self) -> Iterator[str]:
        f, job, layout = self.f, self.job, self.context.layout
        ends = job["rows"], job["first_output"], f.i64("add", job["first_output"], job["rows"])
        again = f.name()
        variable = f.variable(job["start"])
        f.label(again)
        start = f.load(variable)
        # The strides change only where the inputs end, and where the outputs begin and end.
        more = f.i64("sub", f.i64("sub", job["stop"], start), 1)
        for end in ends:
            more = f.i64("umin", more, f.i64("sub", f.i64("sub", end, start), 1))
        stop = f.i64("add", f.i64("add", start, more), 1)
        self.aim(start)
        with f.loop(start, stop) as cycle:
            yield cycle
            for at in range(0, layout.strides, 32):
                cursors, strides = (f.at("%scratch", k + at) for k in (0, layout.strides))
                moved = f"{f.load(cursors, '<4 x i64>')}, {f.load(strides, '<4 x i64>')}"
                f.store(f.let(f"add <4 x i64> {moved}"), cursors, "<4 x i64>")
        f.store(stop, variable)
        f.leave_if(f.i64("icmp slt", stop, job["stop"]), again)

    def aim(self, cycle: str) -> None:
        f, job, layout, inputs = self.f, self.job, self.context.layout, self.context.inputs

        def point(first: int, stop: int, row: str, moving: str, other: str | None) -> None:
            """Ports that do not move stay at that row, or else go to the other place."""
            with f.loop(first, stop) as number:
                port = f.at(job["ports"], number, "[3 x i64]")
                data, stride, across = f.load(port, "ptr"), *_strides(f, port)
                offset = f.i64("add", f.i64("mul", row, stride), f.i64("mul", self.lane, across))
                moves = f.let(f"and i1 {moving}, {f.let(f'icmp ne ptr {data}, null')}")
                rows, cursor = _offset(f, data, offset), f.at("%scratch", number, "i64")
                f.store(f.choose(moves, rows, other or rows, "ptr"), cursor, "ptr")
                f.store(f.choose(moves, stride, 0), f.at(cursor, layout.strides))

        row = f.i64("smin", cycle, f.i64("sub", job["rows"], 1))
        given = f.i64("icmp slt", cycle, job["rows"])
        if inputs > 1:
            point(0, inputs - 1, row, given, None)
        point(inputs - 1, inputs, row, given, "@low")
        if self.outputs:
            row = f.i64("sub", cycle, job["first_output"])
            spare = self.buffer(max(self.outputs, key=self.context.row_sizes.__getitem__))
            point(inputs, self.outputs.stop, row, f.i64("icmp ult", row, job["rows"]), spare)

    def definitions(self) -> Iterator[str]:
        yield "@low = private constant i8 0"


def _used_inputs(context: Context) -> list[int]:
    return sorted({word.attr[0] for word in context.circuit.words if word.op in READS})


def _strides(f: Code, port: str = "%port") -> tuple[str, str]:
    """Between cycles and between lanes."""
    return f.load(f.at(port, 8)), f.load(f.at(port, 16))


def _offset(f: Code, pointer: str, offset: str) -> str:
    """Unlike `Code.at`, this may point outside the rows."""
    return f.let(f"getelementptr i8, ptr {pointer}, i64 {offset}")


def _row_address(f: Code) -> str:
    cycle_stride, lane_stride = _strides(f)
    offset = f.i64("add", f.i64("mul", "%row", cycle_stride), f.i64("mul", "%lane", lane_stride))
    return _offset(f, f.load("%port", "ptr"), offset)


def _wanted(f: Code) -> str:
    has_data = f.let(f"icmp ne ptr {f.load('%port', 'ptr')}, null")
    return f.let(f"and i1 %shown, {has_data}")


def _in_place(f: Code) -> str:
    """Whether the rows lie side by side, and fill whole groups."""
    gap = f.i64("xor", _strides(f)[1], "%size")
    return f.i64("icmp eq", f.i64("or", gap, f.i64("and", "%count", GROUP - 1)), 0)


def _point(f: Code, rows: str, later: str) -> None:
    f.store(rows, "%cursor", "ptr")
    f.store(later, f.at("%cursor", LATER), "ptr")


def _point_in_place(f: Code, rows: str) -> None:
    with f.when(_in_place(f)):
        step = f.i64("smax", _strides(f)[0], f.i64("mul", "%count", "%size"))
        _point(f, rows, _offset(f, rows, f.i64("mul", step, _AHEAD)))
        f.give()


def _copy_rows() -> str:
    strides = "i64 %to_stride, i64 %from_stride, i64 %count, i64 %size"
    f = Code(f"internal void @copy_rows(ptr %to, ptr %from, {strides}) #0")
    gaps = f.i64("or", f.i64("xor", "%to_stride", "%size"), f.i64("xor", "%from_stride", "%size"))
    with f.when(f.i64("icmp eq", gaps, 0)):
        f.copy("%to", "%from", f.i64("mul", "%count", "%size"))
        f.give()
    for size in (1, 2, 4, 8, "%size"):  # a copy of a known size is no call
        with f.when(f.i64("icmp eq", "%size", size)):
            with f.loop(0, "%count") as k:
                to = f.at("%to", f.i64("mul", k, "%to_stride"))
                f.copy(to, f.at("%from", f.i64("mul", k, "%from_stride")), size)
            f.give()
    return f.end()


def _fetch_rows(size: int, tile: int) -> str:
    f = Code(f"internal void @fetch_rows_{size}({_PARAMETERS}, i1 %low) #0")
    rows, source = f.choose("%low", "@low", _row_address(f), "ptr"), f.at("%cursor", SOURCE)
    stride = f.choose("%low", 0, _strides(f)[1])
    _point(f, "%buffer", "%buffer")
    with f.when(f.i64("icmp eq", stride, 0)):
        with f.when(f.let(f"icmp ne ptr {rows}, {f.load(source, 'ptr')}")):
            f.store(rows, source, "ptr")
            if size in (1, 2, 4, 8):
                group = splat(f, f.load(rows, f"i{8 * size}"), 8 * size, GROUP)
                with f.loop(0, size * tile, size * GROUP) as offset:
                    f.store(group, f.at("%buffer", offset), f"<{GROUP} x i{8 * size}>")
            else:
                f.do(f"call void @copy_rows(ptr %buffer, ptr {rows}, {i64s(size, 0, tile, size)})")
        f.give()
    _point_in_place(f, rows)
    f.store("null", source, "ptr")
    f.do(f"call void @copy_rows(ptr %buffer, ptr {rows}, {i64s(size, stride, '%count', size)})")
    return f.end()


def _aim_rows() -> str:
    f = Code(f"internal void @aim_rows({_PARAMETERS}, i64 %streamed, i1 %shown) #0")
    with f.when(_wanted(f)):
        rows = _row_address(f)
        within = f.i64("and", f.let(f"ptrtoint ptr {rows} to i64"), CACHE_LINE - 1)
        f.store(f.choose(f.i64("icmp eq", within, 0), "%streamed", 0), f.at("%cursor", STREAMED))
        _point_in_place(f, rows)
    f.store(0, f.at("%cursor", STREAMED))
    _point(f, "%buffer", "%buffer")
    return f.end()


def _deliver_rows() -> str:
    f = Code(f"internal void @deliver_rows({_PARAMETERS}, i1 %shown) #0")
    buffered = f.let(f"icmp eq ptr {f.load('%cursor', 'ptr')}, %buffer")
    with f.when(buffered), f.when(_wanted(f)):
        numbers = i64s(_strides(f)[1], "%size", "%count", "%size")
        f.do(f"call void @copy_rows(ptr {_row_address(f)}, ptr %buffer, {numbers})")
    return f.end()
