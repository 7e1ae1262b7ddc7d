"""A circuit as the LLVM module of one kernel, with the parameters that `abi.py` describes."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from hwgen.engines.cuda import rows
from hwgen.engines.cuda.abi import ENTRY, TALLY_SIZE, Job, StateLayout, Strided, Variant
from hwgen.engines.cuda.code import BARRIERS, GLOBAL, SHARED, KernelCode
from hwgen.engines.cuda.tallies import Tallies
from hwgen.engines.llvm.circuit import Callee, Circuit, Table
from hwgen.engines.llvm.code import declarations, table_initializer
from hwgen.engines.llvm.instructions import Instructions
from hwgen.engines.llvm.words import Word
from hwgen.engines.program import row_sizes
from hwgen.ir import Netlist, Parameter

_SHARED_MEMORY = 48 << 10
_SHARED_TABLES = 16 << 10
"""In bytes. More would leave room for fewer blocks at a time."""
_MEMORY_BOUND = 200
"""With fewer words than this, one lane in a thread keeps too few loads in flight."""
_MOST_REPEATED = 1000


def lanes_a_thread(netlist: Netlist, circuit: Circuit) -> int:
    small = len(circuit.words) < _MEMORY_BOUND and max(row_sizes(netlist)) <= rows.VECTOR
    return 4 if small and not circuit.stateful and not circuit.callees else 1


def cycles_a_pass(circuit: Circuit) -> int:
    """How many cycles the loop holds. A delay line moves its values once in each pass."""
    moves = sum(word.op == "copy" for word in circuit.words)
    short = len(circuit.words) <= _MOST_REPEATED and not circuit.callees
    return 4 if short and 10 * moves > len(circuit.words) > 10 and circuit.stateful else 1


def module_text(
    netlist: Netlist, circuit: Circuit, variant: Variant, symbols: Mapping[Callee, str]
) -> str:
    """`symbols` names each callee."""
    kernel = _Writer(netlist, circuit, variant, symbols).text()
    return "\n".join([*BARRIERS, *declarations(symbols), kernel])


class _Lane:
    """One lane of a thread, and its words in the present cycle."""

    def __init__(self, index: str, real: str = "1") -> None:
        self.index = index
        self.real = real
        """Whether it is in range. If not it repeats another, and must have no effect."""
        self.names: dict[int, str] = {}
        self.rows: dict[int, str] = {}


class _Writer:
    def __init__(
        self, netlist: Netlist, circuit: Circuit, variant: Variant, symbols: Mapping[Callee, str]
    ) -> None:
        self.circuit, self.variant, self.symbols = circuit, variant, symbols
        self.words = circuit.words
        self.sizes = row_sizes(netlist)
        self.reset = len(netlist.inputs)
        self.layout = StateLayout(circuit)
        self.together = lanes_a_thread(netlist, circuit)
        self.inputs = {word.attr: k for k, word in enumerate(self.words) if word.op == "input"}
        self.stretches: dict[tuple[int, int], rows.Stretch] = {}
        self.f = f = KernelCode(self.header())
        self.p = Instructions(f, self.words)
        self.globals: list[str] = []
        self.tables: dict[Table, tuple[str, str]] = {}
        self.arrays: dict[Callee, list[str]] = {}
        self.registers = [f.reserve(f"i{register.bits}") for register in circuit.registers]
        x, y, _ = variant.block
        tid = {axis: f.register(f"tid.{axis}") for axis, n in zip("xyz", variant.block) if n > 1}
        self.thread = f.linear(tid.get("x", 0), f.linear(tid.get("y", 0), tid.get("z", 0), y), x)
        self.tallies = Tallies(f, circuit.requirements, self.thread, variant)

    def header(self) -> str:
        ports = [f"{name}{port}" for port in range(len(self.sizes)) for name in Strided._fields]
        parameters = ", ".join(f"i64 %{name}" for name in (*Job._fields, *ports))
        bounds = {"reqntid": self.variant.block}
        if math.prod(self.variant.cluster) > 1:
            bounds["cluster_dim"] = self.variant.cluster
        listed = " ".join(f'"nvvm.{name}"="{x},{y},{z}"' for name, (x, y, z) in bounds.items())
        return f"ptx_kernel void @{ENTRY}({parameters}) nounwind {listed}"

    def text(self) -> str:
        f = self.f
        shared = self.place_tables()
        self.place_rows(_SHARED_MEMORY - shared - TALLY_SIZE * self.tallies.shared)
        if self.tallies.clear() or shared:
            f.barrier()
        if self.circuit.stateful:
            with self.lanes() as (lane,):
                self.restore(lane)
                self.cycles(lane)
                self.save(lane)
        else:
            height = self.variant.cluster[1]
            band, bands = (f.i64("udiv", f.register(f"{n}.y"), height) for n in ("ctaid", "nctaid"))
            with f.each(f.i64("add", "%start", band), "%stop", bands) as cycle:
                self.aim(cycle)
                with self.lanes() as lanes:
                    self.clock(cycle, lanes)
        self.tallies.flush()
        return "\n".join([*self.globals, *self.tallies.globals, f.end()])

    def cycles(self, lane: _Lane) -> None:
        f, count, rest = self.f, cycles_a_pass(self.circuit), "%start"

        def run(cycle: str) -> None:
            self.aim(cycle)
            self.clock(cycle, [_Lane(lane.index)])

        if count > 1:
            rest = f.i64("sub", "%stop", f.i64("urem", f.i64("sub", "%stop", "%start"), count))
            with f.each("%start", rest, count) as first:
                for k in range(count):
                    run(f.i64("add", first, k))
        with f.each(rest, "%stop", 1) if count > 1 else f.loop(rest, "%stop") as cycle:
            run(cycle)

    @contextmanager
    def lanes(self) -> Iterator[list[_Lane]]:
        """Loops over the thread's lanes. Neighbouring threads take neighbouring lanes."""
        f, threads, together = self.f, self.variant.threads, self.together
        _, height, depth = self.variant.cluster
        block, blocks = f.register("ctaid.x"), f.i64("mul", f.register("nctaid.x"), height * depth)
        if height * depth > 1:
            block = f.linear(f.i64("urem", f.register("ctaid.y"), height), block, height)
            block = f.linear(f.register("ctaid.z"), block, depth)
        first = f.linear(self.thread, block, threads * together)
        with f.each(first, "%lanes", f.i64("mul", blocks, threads * together)) as index:
            lanes = [_Lane(index)]
            for k in range(1, together):
                other = f.i64("add", index, k * threads)
                real = f.i64("icmp slt", other, "%lanes")
                lanes.append(_Lane(f.choose(real, other, index), real))
            if self.stretches:
                pitch = max(stretch.pitch for stretch in self.stretches.values())
                self.warp = rows.Warp(f, self.thread, index, self.variant, pitch)
            yield lanes
            if self.stretches:
                # The next pass may have fewer threads, whose barriers would not wait for the rest.
                self.warp.wait()

    def constant(self, table: Table) -> str:
        name = f"@table{len(self.globals)}"
        self.globals.append(f"{name} = internal addrspace(1) constant {table_initializer(table)}")
        return name

    def place_tables(self) -> int:
        """Has the block copy the smallest tables to shared memory. Gives the bytes they take."""
        f, taken = self.f, 0
        tables = dict.fromkeys(word.attr for word in self.words if word.op == "table")
        for table in sorted(tables, key=lambda table: len(table.items) * table.bits):
            name, bits, count = self.constant(table), table.bits, len(table.items)
            self.tables[table] = name, GLOBAL
            if taken + (size := count * bits // 8 + 8) <= _SHARED_TABLES:
                taken += size
                copy = f"{name}_copy"
                self.tables[table] = copy, SHARED
                kind = f"[{count * bits // 8} x i8]"
                self.globals.append(f"{copy} = internal addrspace(3) global {kind} undef, align 8")
                with f.each(self.thread, count, self.variant.threads) as k:
                    item = f.read(f.item(name, k, bits), bits, constant=True)
                    f.write(item, f.item(copy, k, bits, SHARED), bits, SHARED)
        return taken

    def place_rows(self, room: int) -> None:
        """Chooses the fields of ports that pass through shared memory."""
        fields = {place: self.words[index].bits // 8 for place, index in self.inputs.items()}
        for word in self.words:
            if word.op == "output":
                fields[self.place(word)] = self.words[word.args[0]].bits // 8
        self.stretches = rows.stretches(fields, self.sizes, self.variant, room - rows.VECTOR)
        self.globals += rows.declaration([*self.stretches.values()], self.variant)

    def place(self, output: Word) -> tuple[int, int]:
        """Its port's number among all, and its offset."""
        return self.reset + 1 + output.attr[0], output.attr[1]

    def kept(self, lane: _Lane, offset: int, bits: int, row: str | None = None) -> str:
        """Where a lane keeps a register, or a row of a memory."""
        f = self.f
        index = f.i64("add", "%state_lane", lane.index)
        if row:
            index = f.linear(index, row, "%state_lanes")
        return f.item(f.pointer(f.linear("%state", "%state_lanes", offset)), index, max(bits, 8))

    def kept_registers(self, lane: _Lane) -> Iterator[tuple[str, str, int]]:
        """Each register's variable, the place where it is kept, and its bits."""
        for number, register in enumerate(self.circuit.registers):
            place = self.kept(lane, self.layout.registers[number], register.bits)
            yield self.registers[number], place, register.bits

    def restore(self, lane: _Lane) -> None:
        f, circuit = self.f, self.circuit
        for register, variable in zip(circuit.registers, self.registers):
            f.store(register.init, variable, f"i{register.bits}")
        with f.when(f.i64("icmp ne", "%start", 0)):
            for variable, place, bits in self.kept_registers(lane):
                f.store(f.read(place, bits), variable, f"i{bits}")
        for memory, at in zip(circuit.memories, self.layout.memories):
            if any(memory.init.items):
                name, bits = self.constant(memory.init), memory.bits
                with f.when(f.i64("icmp eq", "%start", 0)), f.loop(0, len(memory.init.items)) as k:
                    item = f.read(f.item(name, k, bits), bits, constant=True)
                    f.write(item, self.kept(lane, at, bits, k), bits)

    def save(self, lane: _Lane) -> None:
        f = self.f
        with f.when(f.i64("icmp ne", "%state", 0)):
            for variable, place, bits in self.kept_registers(lane):
                f.write(f.load(variable, f"i{bits}"), place, bits)

    def aim(self, cycle: str) -> None:
        """Finds this cycle's row of each port."""
        f = self.f
        given, shown = (f.i64("sub", cycle, f"%first_{side}") for side in ("input", "output"))
        held = f.i64("smin", given, f.i64("sub", "%rows", 1))
        self.within = f.i64("icmp slt", given, "%rows")
        self.shown = f.i64("icmp ult", shown, "%rows")
        self.rows = [
            f.linear(f"%address{port}", shown if port > self.reset else held, f"%row_stride{port}")
            for port in range(len(self.sizes))
        ]

    def field(self, lane: _Lane, port: int, offset: int) -> tuple[str, int]:
        """A pointer into a lane's row, and its alignment, which lets LLVM join accesses."""
        f = self.f
        if port not in lane.rows:
            within = f.scaled(lane.index, f"%lane_stride{port}")
            lane.rows[port] = f.item(f.pointer(self.rows[port]), within)
        alignment = math.gcd(self.variant.alignment, self.sizes[port], offset)
        return f.item(lane.rows[port], offset), alignment

    def clock(self, cycle: str, lanes: Sequence[_Lane]) -> None:
        """One cycle. All stores come last, so that no load has to wait for one."""
        f, words = self.f, self.words
        effects: dict[str, list[Word]] = {"output": [], "require": [], "commit": [], "store": []}
        for index, word in enumerate(words):
            for lane in lanes if word.op not in ("const", "input", "state", "lane") else ():
                operands = [lane.names.get(arg) or self.leaf(lane, arg) for arg in word.args]
                if word.op not in effects:
                    lane.names[index] = self.compute(lane, word, operands)
            if word.op in effects:
                effects[word.op].append(word)
        for lane in lanes:
            self.show(lane, effects["output"])
            failed = {word.attr: lane.names[word.args[0]] for word in effects["require"]}
            self.tallies.count(failed, cycle, lane.index, lane.real)
            for word in effects["commit"] + effects["store"]:
                *row, value = (lane.names[arg] for arg in word.args)
                bits = words[word.args[-1]].bits
                if row:
                    f.write(value, self.memory_row(lane, word.attr[0], row[0]), bits)
                else:
                    f.store(value, self.registers[word.attr], f"i{bits}")

    def leaf(self, lane: _Lane, index: int) -> str:
        """A word with no arguments, fetched when it is first needed to spare registers."""
        f, word = self.f, self.words[index]
        if word.op == "const":
            name = self.p.const(word.attr, word.bits)
        elif word.op == "lane":
            name = f.i64("add", "%first_lane", lane.index)
        elif word.op == "state":
            name = f.load(self.registers[word.attr], f"i{word.bits}")
        elif stretch := self.stretches.get(word.attr):
            self.fetch(lane, stretch)
            name = lane.names[index]
        else:
            port, offset = word.attr
            pointer, alignment = self.field(lane, port, offset)
            name = f.read(pointer, word.bits, GLOBAL, alignment, port not in self.variant.peers)
            if port == self.reset:
                name = f.choose(self.within, name, 0, "i8")
        lane.names[index] = name
        return name

    def fetch(self, lane: _Lane, stretch: rows.Stretch) -> None:
        """Reads all of its fields, since the next stretch takes its place."""
        port = stretch.port
        self.warp.fetch(stretch, self.rows[port], port not in self.variant.peers)
        for place, index in self.inputs.items():
            if self.stretches.get(place) == stretch:
                pointer, alignment = self.warp.field(stretch, place[1])
                lane.names[index] = self.f.read(pointer, self.words[index].bits, SHARED, alignment)

    def memory_row(self, lane: _Lane, memory: int, index: str) -> str:
        bits = self.circuit.memories[memory].bits
        return self.kept(lane, self.layout.memories[memory], bits, self.f.widen(index))

    def compute(self, lane: _Lane, word: Word, operands: Sequence[str]) -> str:
        f = self.f
        if word.op == "load":
            return f.read(self.memory_row(lane, word.attr, operands[0]), word.bits)
        if word.op == "table":
            name, space = self.tables[word.attr]
            item = f.item(name, f.widen(operands[0]), word.bits, space)
            return f.read(item, word.bits, space, constant=space == GLOBAL)
        if word.op == "call":
            return self.call(word.attr, operands)
        if word.op == "result":
            return operands[0].split()[int(word.attr)]
        return self.p.compute(word, operands)

    def call(self, callee: Callee, operands: Sequence[str]) -> str:
        """The names of all its results, with spaces between."""
        f, parameters = self.f, callee.inputs + callee.outputs
        if callee not in self.arrays:
            kinds = [f"[{max(p.elements, 1)} x i{p.bits}], align 8" for p in parameters]
            self.arrays[callee] = [f.reserve(kind) for kind in kinds]
        arrays = self.arrays[callee]

        def elements(side: Sequence[Parameter], first: int) -> Iterator[tuple[str, int]]:
            for p, array in zip(side, arrays[first:]):
                yield from ((f.item(array, k, p.bits, "ptr"), p.bits) for k in range(p.elements))

        for operand, (pointer, bits) in zip(operands, elements(callee.inputs, 0)):
            f.write(operand, pointer, bits, "ptr")
        f.do(f"call void @{self.symbols[callee]}(i64 1{''.join(f', ptr {a}' for a in arrays)})")
        results = elements(callee.outputs, len(callee.inputs))
        return " ".join(f.read(pointer, bits, "ptr") for pointer, bits in results)

    def show(self, lane: _Lane, outputs: Sequence[Word]) -> None:
        f = self.f
        groups: dict[tuple[int, rows.Stretch | None], list[Word]] = {}
        for word in outputs:
            place = self.place(word)
            groups.setdefault((place[0], self.stretches.get(place)), []).append(word)
        for (port, stretch), stores in groups.items():
            wanted = f.let(f"and i1 {self.shown}, {f.i64('icmp ne', f'%address{port}', 0)}")
            with f.when(f.let(f"and i1 {wanted}, {lane.real}")):
                if stretch:
                    self.warp.wait()
                for _, _, (arg,), (_, offset) in stores:
                    pointer, alignment = (
                        self.warp.field(stretch, offset)
                        if stretch
                        else self.field(lane, port, offset)
                    )
                    space = SHARED if stretch else GLOBAL
                    f.write(lane.names[arg], pointer, self.words[arg].bits, space, alignment)
                if stretch:
                    self.warp.deliver(stretch, self.rows[port])
