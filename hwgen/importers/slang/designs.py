"""Making a design of some Verilog: its ports, its domains and what a build ships."""

from __future__ import annotations

import warnings
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from hwgen.importers.blocks import fit, with_duties
from hwgen.importers.domains import Resets, as_declared, port_domains, with_crossings, with_resets
from hwgen.importers.grouping import axi_names, grouped
from hwgen.importers.resetting import found_resets
from hwgen.importers.slang.pins import adapter, type_of
from hwgen.importers.slang.sources import Parsed
from hwgen.importers.slang.translation import Clocked, Reading, translate, with_names
from hwgen.importers.source import Source
from hwgen.ir import Extern, Netlist
from hwgen.lang import ports
from hwgen.lang.prebuilt import imported
from hwgen.syntax.sources import name_in_build
from hwgen.tools import cache


class Import:
    """It keeps what slang read, and so can give the netlist again with more in it."""

    def __init__(self, source: Source, structs: bool, streams: bool) -> None:
        self._source, self._structs, self._streams = source, structs, streams
        self._again: dict[str, Netlist] = {}

    @cached_property
    def _elaborated(self) -> tuple[Parsed, Any]:
        parsed = Parsed(self._source)
        return parsed, parsed.elaborate()

    def __getstate__(self) -> dict[str, Any]:
        return {name: v for name, v in vars(self).items() if name != "_elaborated"} | {"_again": {}}

    def __repr__(self) -> str:
        return f"<Import {self._digest}>"

    def design(self, clock: str | None, resets: tuple[Resets, Resets] | None) -> Any:
        """`resets` are the active-high and the active-low ones. With None it finds them."""
        parsed, top = self._elaborated
        reading = translate(parsed, top, Clocked(first=clock))
        reading = reading.with_hidden(parsed, "import with simulation=True or --simulation")
        reading.warn()
        files = [*parsed.source.extern.files, *parsed.included().values()]
        self._digest = cache.digest([str(self._source.simulation), *map(Path.read_bytes, files)])
        self._duties = reading.inner_assumptions
        self._clocks = Clocked(reading.netlist.domains, by_state=True)
        self._names = axi_names([pin.name for pin in reading.pins]) if self._streams else {}
        inner = self._renamed(reading.netlist)
        domains = with_resets(inner, inner.domains, *(resets or _found(inner)))
        extern = replace(parsed.source.extern, domains=domains, skipped=reading.skipped)
        name, extern = self._shipped(reading, extern)
        whole = self._ports(reading, inner, {pin for domain in domains for pin in domain.pins})
        parts = [part for port in whole for part in port.parts()]
        self._block = replace(
            inner,
            name=name,
            inputs=tuple(part.layout for part in parts if part.is_input),
            outputs=tuple(part.layout for part in parts if not part.is_input),
            nodes=(),
            results=(),
            domains=as_declared(domains, [part.name for part in parts]),
            interfaces=ports.interfaces_of(whole),
            pin_order=tuple(part.name for part in parts) if len(parts) > len(whole) else (),
            extern=extern,
        )
        return imported(self._fitted(inner), tuple(whole))

    def __call__(self, more: str) -> Netlist:
        if more not in self._again:
            inner = translate(*self._elaborated, self._clocks, more).netlist
            self._again[more] = with_names(self._fitted(self._renamed(inner)))
        return self._again[more]

    def _renamed(self, inner: Netlist) -> Netlist:
        inputs, outputs = (
            tuple(replace(port, name=self._names.get(port.name, port.name)) for port in side)
            for side in (inner.inputs, inner.outputs)
        )
        return replace(inner, inputs=inputs, outputs=outputs)

    def _fitted(self, inner: Netlist) -> Netlist:
        block, extern = self._block, self._block.extern
        assert extern
        sides = (block.inputs, inner.inputs), (block.outputs, inner.outputs)
        is_same = all([replace(p, domain=0) for p in mine] == [*theirs] for mine, theirs in sides)
        if is_same and not extern.has_reset:
            block = replace(block, nodes=inner.nodes, results=inner.results)
        else:
            block = fit(inner, replace(block, extern=None), extern)
        block = with_duties(block, self._duties)
        return replace(with_crossings(block), extern=replace(extern, reread=self))

    def _ports(self, reading: Reading, inner: Netlist, controls: set[str]) -> list[ports.Port]:
        pins, interfaces = [], dict[str, str]()
        for pin in reading.pins:
            if (name := self._names.get(pin.name, pin.name)) not in controls:
                pins.append(
                    ports.Port(name, type_of(pin.layout, self._structs), pin.is_input, None)
                )
                interfaces |= {name: pin.interface.name} if pin.interface else {}
        whole = grouped(sorted(pins, key=lambda pin: not pin.is_input), interfaces, self._streams)
        groups = {part.name: port.name for port in whole for part in (port, *port.parts())}
        homes = port_domains(
            inner, {pin: port for pin, port in groups.items() if port not in (p.name for p in pins)}
        )
        return [port._replace(domain=homes.get(port.name, 0)) for port in whole]

    def _shipped(self, reading: Reading, extern: Extern) -> tuple[str, Extern]:
        """With the files that it opens. If its pins are not plain, an adapter makes them so."""
        opened, top = self._elaborated[0].opened(), self._source.top
        parameters = tuple(
            (name, name_in_build(value) if isinstance(value, str) and value in opened else value)
            for name, value in extern.parameters
        )
        extern = replace(extern, parameters=parameters, opened=tuple(opened.items()))
        if not self._names and all(pin.is_plain for pin in reading.pins):
            return top, extern
        rest = adapter(top, reading.pins, self._names, parameters)
        name = f"{top}_pins" + f"_{cache.digest([rest])[:6]}" * bool(parameters)

        def write(folder: Path) -> None:
            (folder / f"{name}.sv").write_text(
                f"// {top}, with a vector for each pin.\nmodule {name}{rest}"
            )

        file = cache.entry("import", [name, rest], write) / f"{name}.sv"
        return name, replace(extern, files=(*extern.files, file), parameters=())


def _found(inner: Netlist) -> tuple[Resets, Resets]:
    """With one clock, a second reset stays an ordinary input."""
    levels = found_resets(inner)
    levels = dict(list(levels.items())[: len(inner.domains)])
    for pin, level in levels.items():
        warnings.warn(
            f"runs start after {pin} has been {'high' if level else 'low'} for a cycle; "
            "name another reset with --reset or --reset-n",
            stacklevel=1,
        )
    return [pin for pin in levels if levels[pin]], [pin for pin in levels if not levels[pin]]
