"""Rewriting a netlist so that its named signals and its properties show at an extra output.

Every engine can run the result, so none needs code of its own for probes, messages or displays.
"""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cache, reduce
from itertools import islice
from typing import NamedTuple

from hwgen import passes
from hwgen.compiler import flat_model
from hwgen.errors import InputError, here, suggest
from hwgen.ir import (
    Builder,
    Field,
    Format,
    Kind,
    Netlist,
    Node,
    Port,
    Property,
    PropertyOperands,
    hull,
    ops,
    span,
)
from hwgen.ir.netlist import free_name
from hwgen.ir.rows import Rows
from hwgen.lang.aggregates import Array
from hwgen.lang.integers import SInt, UInt
from hwgen.lang.signal import Type
from hwgen.passes.balancing import schedule
from hwgen.passes.flattening import merge

_NO_VALUE = (ops.MEMORY, ops.INSTANCE, ops.CALL, ops.PROPERTY)
_MOST_LISTED = 20


class Column(NamedTuple):
    """A field of the extra output."""

    field: Field
    offset: int
    """In bytes, within a row."""
    latency: int
    """How many clock cycles after a row of inputs it shows its value for that row."""

    def rows(self, extra: Rows, cycles: int, aligned: bool) -> Rows:
        """A view of it, from the extra output in each clock cycle. `aligned` skips its latency."""
        first = self.latency * aligned
        return extra[first : first + cycles, :, self.offset : self.offset + self.field.size]


class Probe(NamedTuple):
    type: Type
    columns: Sequence[Column]
    """One for each scalar."""


class Watched(NamedTuple):
    """A PROPERTY node that was taken out, and where to see what it would have done."""

    node: Node
    fired: Column
    values: Sequence[Column]


@dataclass(frozen=True)
class Exposed:
    netlist: Netlist
    """It has no properties. If there is any column, its last output is the extra one."""
    probes: Mapping[str, Probe]
    properties: Sequence[Watched]
    flush: int
    """The longest latency of any output or column."""


class _Mark(Property):
    """Stands for a named signal while modules are merged, which gives it its path and latency."""


class _Signal(NamedTuple):
    node: int
    field: Field
    latency: int


def expose(netlist: Netlist, paths: Sequence[str] = (), *, simulated: bool = False) -> Exposed:
    """Shows every assumption, assertion and display, and the signals with these paths.

    A path may have wildcards, as in `core.*`. With `simulated`, Verilog files stay as they are.
    """
    fields: list[Field] = []
    timed = netlist.latency > 0 or (
        not netlist.streams and any(map(_is_retimed, netlist.modules()))
    )
    merged = inlined(netlist, simulated, (lambda m: _marked(m, fields, timed)) if paths else None)
    nodes = () if merged.extern else merged.nodes
    b, results, columns = Builder(merged.nodes), list(merged.results), list[Column]()

    def show(node: int, field: Field, latency: int) -> Column:
        last = columns[-1] if columns else None
        offset, lsb = (
            (last.offset + last.field.size, last.field.lsb + last.field.width) if last else (0, 0)
        )
        results.append(node)
        columns.append(Column(field._replace(lsb=lsb, path=f"_{len(columns)}"), offset, latency))
        return columns[-1]

    outputs = {port.name for port in netlist.outputs}
    ports = {p.name + f.path for p in (*netlist.inputs, *netlist.outputs) for f in p.fields}
    seen = Counter(ports | outputs)
    signals, properties = dict[str, _Signal](), list[Watched]()
    for index, node in enumerate(nodes):
        if node.op is not ops.PROPERTY:
            continue
        b.nodes[index] = Node(ops.CONST, 1, attr=0)
        check, latency = PropertyOperands.of(node.args), node.attr.latency
        if isinstance(node.attr, _Mark):
            if node.name and not (node.attr.port and node.name in ports):
                field = fields[int(node.attr.message)]
                signals[_numbered(node.name, seen)] = _Signal(
                    check.values[0], field, latency * timed
                )
        elif node.attr.kind is not Kind.COVER:
            fired = b.apply(ops.NOT, b.apply(ops.OR, check.holds, check.reset), width=1)
            values = [
                show(v, Field(b.nodes[v].width, b.nodes[v].signed), latency) for v in check.values
            ]
            properties.append(Watched(node, show(fired, Field(1), latency), values))

    probes = {}
    for name, (shape, items) in _chosen(netlist, paths, signals, outputs).items():
        whole = hull(*[span(item.field.width, item.field.signed) for item in items])
        field = Field(whole.width, whole.signed)
        scalar: Type = (SInt if field.signed else UInt)(field.width)
        shown = [show(item.node, field, item.latency) for item in items]
        probes[name] = Probe(reduce(Array, reversed(shape), scalar), shown)
    if columns:
        name = free_name("hwgen_shown", {p.name for p in (*netlist.inputs, *netlist.outputs)})
        extra = Port(name, tuple(column.field for column in columns), aggregate=True)
        merged = replace(merged, outputs=(*merged.outputs, extra))
    if not merged.extern:
        merged = passes.prune(replace(merged, nodes=tuple(b.nodes), results=tuple(results)))
    flush = max([netlist.latency, *(column.latency for column in columns)])
    return Exposed(merged, probes, properties, flush)


def inlined(
    netlist: Netlist, simulated: bool, prepare: Callable[[Netlist], Netlist] | None = None
) -> Netlist:
    """One module, whose signals have their paths as names. Each goes through `prepare` first.

    With `simulated`, an extern that has Verilog files stays an instance, so that those files run.
    With `prepare`, an import has the names of its Verilog's signals.
    """

    @cache
    def body_of(module: Netlist) -> Netlist | None:
        if not module.extern:
            return prepare(module) if prepare else module
        if simulated and module.extern.files:
            return None
        model = module if module.extern.modelled else flat_model(module)
        if prepare and module.extern.reread:
            model = module.extern.reread("signals")
        return body_of(replace(model, extern=None))

    top = body_of(netlist)
    return merge(top, body_of) if top else netlist


def _numbered(name: str, seen: Counter[str]) -> str:
    """The second use of a name is `name#2`, and so on."""
    seen[name] += 1
    return name if seen[name] == 1 else f"{name}#{seen[name]}"


def _is_retimed(module: Netlist) -> bool:
    """Whether some of its logic runs late, although its outputs may not."""
    return any(node.attr.lagging for node in module.instances)


def _marked(module: Netlist, fields: list[Field], timed: bool) -> Netlist:
    """With a mark for each port and named signal. Its message is the index of its field."""
    staged = timed and (module.latency > module.manual_latency or _is_retimed(module))
    times = schedule(module)[1] if staged else [0] * len(module.nodes)
    nodes, one = [*module.nodes, Node(ops.CONST, 1, attr=1)], len(module.nodes)

    def mark(index: int, name: str, field: Field, latency: int, port: str | None = None) -> None:
        if field.width:
            attr = _Mark(Kind.DISPLAY, str(len(fields)), max(latency, 0), port, (Format(),))
            nodes.append(Node(ops.PROPERTY, 0, False, (one, one, index), attr, name))
            fields.append(field)

    inputs, outputs = list(_names(module.inputs)), list(_names(module.outputs))
    for index, node in enumerate(module.nodes):
        if node.op is ops.INPUT:
            mark(index, inputs[node.attr], module.input_fields[node.attr], 0, inputs[node.attr])
    for name, field, index in zip(outputs, module.output_fields, module.results):
        mark(index, name, field, module.latency, name)
    driven, instances = set(zip(outputs, module.results)), Counter[str]()
    for index, node in enumerate(module.nodes):
        if node.name and node.op is ops.INSTANCE:
            nodes[index] = node._replace(name=_numbered(node.name, instances))
        elif node.name and node.op not in _NO_VALUE and (node.name, index) not in driven:
            mark(index, node.name, Field(node.width, node.signed), times[index])
    return replace(module, nodes=tuple(nodes))


def _names(ports: Sequence[Port]) -> Iterator[str]:
    return (port.name + field.path for port in ports for field in port.fields)


def _chosen(
    netlist: Netlist, paths: Sequence[str], signals: Mapping[str, _Signal], outputs: Container[str]
) -> dict[str, tuple[tuple[int, ...], list[_Signal]]]:
    """For each probe, its shape and its scalars."""
    chosen: dict[str, tuple[tuple[int, ...], list[_Signal]]] = {}
    for path in paths:
        if path in outputs:
            continue
        names = [path] if path in signals else [n for n in signals if fnmatchcase(n, path)]
        if names or path == "*":
            chosen |= {name: ((), [signals[name]]) for name in names}
        elif array := _array(path, signals):
            chosen[path] = array
        else:
            raise InputError(
                f"{netlist.name} has no signal {path!r} to probe",
                hint=_hint(path, signals),
                where=here(),
            )
    return chosen


def _array(
    path: str, signals: Mapping[str, _Signal]
) -> tuple[tuple[int, ...], list[_Signal]] | None:
    """The netlist has an array's elements as `path_0`, `path_1` and so on."""
    element = re.compile(re.escape(path) + r"((?:_\d+)+)")
    found = {
        tuple(map(int, match[1][1:].split("_"))): signal
        for name, signal in signals.items()
        if (match := element.fullmatch(name))
    }
    shape = tuple(max(axis) + 1 for axis in zip(*found))
    if len(set(map(len, found))) != 1 or math.prod(shape) != len(found):
        return None
    return shape, [found[index] for index in sorted(found)]


def _hint(path: str, signals: Mapping[str, _Signal]) -> str:
    ending = [name for name in signals if name.endswith(f".{path}")]
    near = suggest(path, ending or signals) if signals else "it has no named signals"
    if not ending and near.startswith("choose") and len(signals) > _MOST_LISTED:
        near = f'{suggest(path, islice(signals, _MOST_LISTED))} and more: probes="*" gives all'
    return f'{near}; a signal gets a name from .named("...")'
