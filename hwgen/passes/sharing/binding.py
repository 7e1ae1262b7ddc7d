"""Choosing which operations share a unit."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from hwgen.ir import Builder, Field, Instance, Netlist, Node, Port, hull, ops
from hwgen.ir.names import Kept
from hwgen.passes.graph import components, feedback
from hwgen.passes.ordering import order
from hwgen.passes.pruning import without_observers
from hwgen.passes.sharing.area import Areas
from hwgen.passes.sharing.sums import Dot, Product, Sums, dot_range, low_bits, total
from hwgen.passes.sharing.units import Job, Operator, Unit

T = TypeVar("T")

_COSTLY = frozenset({ops.DIV, ops.MOD, ops.SHL, ops.SHR, ops.READ, ops.POPCOUNT, ops.BIT_LENGTH})
_CHEAP = frozenset({ops.ADD, ops.SUB, ops.LT, ops.LE})
"""These are not worth the cycles that sharing adds to a feedback loop."""


class _Run(NamedTuple):
    """Some of a dot's products, as one job."""

    dot: Dot
    steps: list[Sequence[Product]]

    @property
    def products(self) -> list[Product]:
        return [product for step in self.steps for product in step]


class Terms(NamedTuple):
    """What may be shared, and how."""

    interval: int
    areas: Areas
    modules: Collection[Netlist]
    """Those whose instances may share one."""
    accumulates: Callable[[int], bool]
    """Whether the clock allows an accumulator of a width."""
    loops: bool = True
    """Whether what is in a feedback loop is shared too."""
    mixes: bool = True
    """Whether it may share with what is not."""


def bind(netlist: Netlist, terms: Terms) -> tuple[Netlist, dict[Netlist, Job]]:
    """With an instance in place of each job, and the job that each one's module stands for."""
    binder = _Binder(netlist, terms)
    return order(replace(netlist, nodes=tuple(binder.b.nodes))), binder.jobs


class _Binder:
    def __init__(self, netlist: Netlist, terms: Terms) -> None:
        self.b, self.terms, self.nodes = Builder(netlist.nodes), terms, netlist.nodes
        self.jobs: dict[Netlist, Job] = {}
        self.looped = feedback(netlist.nodes)
        # Logic that only a property needs is never built, so there is nothing to save.
        roots = [*netlist.results, *(i for i, n in enumerate(self.nodes) if n.op is ops.INSTANCE)]
        graph = [node.args for node in self.nodes]
        free = {index for found in components(graph, roots) for index in found}
        free -= set() if terms.loops else self.looped
        sums = Sums(self.b, free, without_observers(netlist).uses(), terms.areas, terms.interval)
        self._bind_dots(sums.dots)
        self._results: dict[int, list[int]] = defaultdict(list)
        kinds: dict[Any, list[int]] = defaultdict(list)
        for index, node in enumerate(self.nodes):
            if node.op is ops.RESULT:
                self._results[node.args[0]].append(index)
            elif index in free and index not in sums.taken and (kind := self._kind(index)):
                kinds[kind, self._is_apart(index)].append(index)
        for alike in kinds.values():
            alike.sort(key=lambda index: -terms.areas.of(self.nodes, self.nodes[index]))
            for group in _evenly(alike, terms.interval):
                self._bind_operations(sorted(group))

    def _is_apart(self, index: int) -> bool:
        return not self.terms.mixes and index in self.looped

    def _kind(self, index: int) -> Any:
        """Equal for the nodes that one operator can serve."""
        node = self.nodes[index]
        if node.op is ops.INSTANCE:
            reset = self.nodes[node.args[0]]
            while reset.op is ops.SLICE:  # what is left of its stages, under a clock
                reset = self.nodes[reset.args[0]]
            has_own_reset = reset.op not in (ops.RESET, ops.CONST, ops.STAGE)
            return (
                not has_own_reset and node.attr.netlist in self.terms.modules and node.attr.netlist
            )
        if type(node.name) is Kept:
            return None
        if node.op is ops.READ:
            memory = self.nodes[node.args[0]]
            return memory.is_rom and (*memory[1:3], memory.attr.depth, memory.attr.init)
        is_fixed = tuple(self.nodes[arg].op is ops.CONST for arg in node.args)
        is_worthy = node.op in _COSTLY or (node.op in _CHEAP and index not in self.looped)
        return is_worthy and (node.op, is_fixed)

    def _fields(self, steps: Sequence[Sequence[int]]) -> tuple[Field, ...]:
        """For each operand, what holds its value in every step."""
        ranges = (hull(*(self.b.ranges[source] for source in column)) for column in zip(*steps))
        return tuple(Field(max(values.width, 1), values.signed) for values in ranges)

    def _job(self, unit: Unit, steps: Sequence[Sequence[int]]) -> int:
        operands = Port("x", unit.operator.operands * len(steps))
        module = Netlist("Job", (operands,), (Port("y", unit.operator.results),))
        self.jobs[module] = Job(unit, len(steps), len(unit.jobs))
        unit.jobs.append(self.jobs[module])
        args = self.b.const(0), *(source for step in steps for source in step)
        return self.b.append(
            Node(ops.INSTANCE, 0, False, args, Instance(module), None, self.b.where)
        )

    def _result(self, job: int, number: int = 0) -> int:
        width, signed, *_ = self.b.nodes[job].attr.netlist.output_fields[number]
        return self.b.apply(ops.RESULT, job, attr=number, width=width, signed=signed)

    def _bind_operations(self, group: list[int]) -> None:
        b, areas = self.b, self.terms.areas
        nodes = [self.nodes[index] for index in group]
        op, attr = nodes[0].op, nodes[0].attr
        steps = [node.args[op in (ops.INSTANCE, ops.READ) :] for node in nodes]
        operands = self._fields(steps)
        if len(group) < 2:
            return
        if op is ops.INSTANCE:
            attr = attr.netlist
            unit = Unit(Operator(op, attr, operands, attr.output_fields))
        else:
            width, sizes = (
                max(node.width for node in nodes),
                [areas.of(self.nodes, n) for n in nodes],
            )
            columns = [(set(column), one.width) for column, one in zip(zip(*steps), operands)]
            added = sum(areas.selector(self.nodes, *column) for column in columns)
            held = [self.nodes[s].width for c, _ in columns for s in c if self.nodes[s].args]
            if added + areas.register * (sum(held) + width * len(nodes)) >= sum(sizes) - max(sizes):
                return
            if op is ops.SHL or op is ops.READ:
                attr = width if op is ops.SHL else self.nodes[nodes[0].args[0]]
            unit = Unit(Operator(op, attr, operands, (Field(width, nodes[0].signed),)))
        for index, node, step in zip(group, nodes, steps):
            b.where = node.where
            job = self._job(unit, [step])
            for value in self._results[index] if op is ops.INSTANCE else [index]:
                result = self._result(job, self.nodes[value].attr if op is ops.INSTANCE else 0)
                b.nodes[value] = self.nodes[value]._replace(op=ops.WIRE, args=(result,), attr=None)
            if op is ops.INSTANCE:
                b.nodes[index] = Node(ops.CONST, 1, attr=0)

    def _bind_dots(self, dots: list[Dot]) -> None:
        """A long sum gets multipliers side by side. What is left over shares single ones."""
        b, interval = self.b, self.terms.interval
        units: list[list[_Run]] = []
        rest: dict[bool, list[_Run]] = defaultdict(list)
        for dot in sorted(dots, key=lambda dot: dot.root):
            products, short = (
                sorted(dot.products, key=self._lateness),
                rest[self._is_apart(dot.root)],
            )
            if not self.terms.accumulates(b.nodes[dot.wire].width):
                short += [_Run(dot, [[product]]) for product in products]
                continue
            whole = len(products) - len(products) % interval
            if whole:
                units.append(
                    [_Run(dot, [products[step:whole:interval] for step in range(interval)])]
                )
            if products[whole:]:
                short.append(_Run(dot, [[product] for product in products[whole:]]))
        for runs in rest.values():
            runs.sort(key=lambda run: -self._multiplier(run.products))
            units += min((_packed(runs, interval, cut) for cut in (False, True)), key=self._area)
        parts: dict[Dot, list[int]] = {dot: [] for dot in dots}
        for runs in units:
            for run, value in zip(runs, self._bind_runs(runs)):
                parts[run.dot].append(value)
        for dot, values in parts.items():
            b.where = b.nodes[dot.wire].where
            b.connect(dot.wire, total(b, [*values, b.const(dot.constant)], b.nodes[dot.wire].width))

    def _lateness(self, product: Product) -> tuple[bool, int]:
        """What a loop has only just computed is needed last."""
        looped = [index for index in product if index in self.looped]
        return bool(looped), -min(map(self._registers_behind, looped), default=0)

    def _registers_behind(self, index: int) -> int:
        seen: set[int] = set()
        while self.nodes[index].op in (ops.REG, ops.SLICE) and index not in seen and len(seen) < 8:
            seen.add(index)
            index = self.nodes[index].args[0]
        return sum(self.nodes[index].op is ops.REG for index in seen)

    def _multiplier(self, products: Sequence[Product]) -> float:
        return self.terms.areas.multiplier(*(one.width for one in self._fields(products)))

    def _area(self, units: list[list[_Run]]) -> float:
        """Units that pick among the same values in the same order share a multiplexer."""
        area, selectors = 0.0, set()
        for runs in units:
            products = [product for run in runs for product in run.products]
            area += self._multiplier(products) + sum(self.b.nodes[r.dot.wire].width for r in runs)
            selectors |= set(zip(zip(*products), (one.width for one in self._fields(products))))
        return area + sum(self.terms.areas.selector(self.b.nodes, *one) for one in selectors)

    def _bind_runs(self, runs: list[_Run]) -> list[int]:
        """Gives the value of each. The only job of an accumulator takes its dot's constant too."""
        b, first = self.b, runs[0]
        start = 0
        if len(runs) == 1 and len(first.steps) > 1:
            start, first.dot.constant = first.dot.constant, 0
        kinds = [low_bits(dot_range(b, r.products, start), b.nodes[r.dot.wire].width) for r in runs]
        if len(runs) == len(first.steps) == 1:
            return [b.apply(ops.MUL, *first.products[0], width=kinds[0][0], signed=kinds[0][1])]
        steps = [[[x for product in step for x in product] for step in run.steps] for run in runs]
        operands = self._fields([step for job in steps for step in job])
        result = Field(max(kinds)[0], max(kinds)[1])
        unit, values = Unit(Operator(ops.MUL, None, operands, (result,), start)), []
        for run, job, kind in zip(runs, steps, kinds):
            b.where = b.nodes[run.dot.wire].where
            values.append(b.bits(self._result(self._job(unit, job)), 0, *kind))
        return values


def _evenly(items: list[T], most: int) -> Iterator[list[T]]:
    """In the fewest groups of at most that many."""
    size = -(-len(items) // -(-len(items) // most))
    return (items[start : start + size] for start in range(0, len(items), size))


def _packed(runs: list[_Run], interval: int, cut: bool) -> list[list[_Run]]:
    """Fills units in turn. With `cut`, a run that does not fit goes on in the next one."""
    units: list[list[_Run]] = []
    room = 0
    for run in runs:
        if cut and 0 < room < len(run.steps):
            units[-1].append(run._replace(steps=run.steps[:room]))
            run, room = run._replace(steps=run.steps[room:]), 0
        if room < len(run.steps):
            units.append([])
            room = interval
        units[-1].append(run)
        room -= len(run.steps)
    return units
