"""The externs' own files, which are copied beside the generated ones."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from hwgen.errors import DesignError
from hwgen.ir import Extern, Netlist
from hwgen.syntax.names import Namespace
from hwgen.syntax.scanning import mentions
from hwgen.syntax.sources import COMPILED, definitions, name_in_build, opened_by
from hwgen.syntax.text import Parameter
from hwgen.targets import FAMILIES
from hwgen.verilog.modules import Module


def is_ours(extern: Extern) -> bool:
    """Whether its Verilog comes with hwgen, so that a build may rename its module."""
    return any(f.dsp and f.dsp.verilog in extern.files for f in FAMILIES.values())


def _relocated(text: bytes, extern: Extern) -> bytes:
    """With the name that each file has in the build, in strings and in macros' arguments."""
    for name, _ in extern.opened:
        for form in ('"{}"', "({})"):
            old, new = (os.fsencode(form.format(n)) for n in (name, name_in_build(name)))
            text = text.replace(old, new)
    return text


class SuppliedFiles:
    def __init__(self, top: Netlist) -> None:
        self._texts: dict[Path, bytes] = {}
        self._copied: set[bytes] = set()
        self._stems = Namespace(fold_case=True)
        self.copies: dict[str, bytes] = {}
        """The files copied so far, by their names in the build."""
        self._definitions: dict[str, object] = {}
        self._externs = {n.extern: self._read(n, n.extern) for n in top.modules() if n.extern}
        self.modules = {name for text in self._verilog() for name in mentions(text).modules}
        """The modules that the files declare."""

    def _verilog(self) -> list[bytes]:
        """The sources and the headers. A memory image may be large, and declares nothing."""
        return [text for text in self._texts.values() if b"module" in text]

    def _read(self, netlist: Netlist, extern: Extern) -> Extern:
        """The extern with all the files that it opens."""

        def text_of(path: Path) -> bytes:
            try:
                self._texts[path] = self._texts.get(path) or path.read_bytes()
            except OSError as error:
                message = f"cannot read {netlist.name}'s file {path}: {error.strerror}"
                raise DesignError(message, where=netlist.where) from None
            return self._texts[path]

        found = opened_by(extern, text_of)
        if extern.opened:  # an import has a list, but a simulator may take other `ifdef branches
            listed = dict(extern.opened)
            others = (pair for pair in found if os.path.isabs(pair[0]) and pair[0] not in listed)
            found = (*extern.opened, *others)
        extern = replace(extern, opened=found)
        for path in (*extern.files, *(path for _, path in extern.opened)):
            text_of(path)
        return extern

    def parameters(self, extern: Extern) -> dict[str, Parameter]:
        """Its parameters. One that names a file gives the name of the copy."""
        opened = dict(self._externs[extern].opened)
        return {
            key: name_in_build(value) if isinstance(value, str) and value in opened else value
            for key, value in extern.parameters
        }

    def copy(self, modules: Iterable[Module], taken: Iterable[str], top: str) -> list[str]:
        """Copies what these modules need. Returns the new files that must be compiled, in order."""
        self._stems.reserve(*(Path(name).stem for name in taken))
        compiled = []
        for module in modules:
            netlist = module.netlist
            if netlist.extern is None:
                continue
            extern = self._externs[netlist.extern]
            for name, path in extern.opened:
                text = _relocated(self._texts[path], extern)
                self._keep_name(name_in_build(name), text, netlist)
            for path, text in self._sources(netlist, extern, top):
                if is_ours(extern):
                    path = path.with_stem(module.name)
                    text = text.replace(netlist.name.encode(), module.name.encode())
                compiled.append(self._stems.claim(path.stem) + path.suffix)
                self.copies[compiled[-1]] = text
        return compiled

    def _sources(self, netlist: Netlist, extern: Extern, top: str) -> list[tuple[Path, bytes]]:
        """An extern's files that are not compiled yet, with its macros set around them."""
        sources = []
        for path in extern.files:
            text = _relocated(self._texts[path], extern)
            if path.suffix in COMPILED and netlist.name in mentions(text).modules:
                self._define_once(netlist, (text, sorted(extern.defines)))
            if path.suffix not in COMPILED:
                self._keep_name(path.name, text, netlist)
            elif text not in self._copied:
                self._copied.add(text)
                sources.append((path, text))
        if sources and extern.defines:
            start = _relocated(definitions(extern).encode(), extern)
            end = "".join(f"`undef {name}\n" for name, _ in extern.defines).encode()
            sources.insert(0, (Path(f"{top}_{netlist.name}_defines.sv"), start))
            sources.append((Path(f"{top}_{netlist.name}_undefines.sv"), end))
        return sources

    def _define_once(self, netlist: Netlist, definition: object) -> None:
        if self._definitions.setdefault(netlist.name, definition) != definition:
            raise DesignError(
                f"the design has two modules named {netlist.name}, with different text or macros",
                hint="rename one, or make the difference a parameter",
                where=netlist.where,
            )

    def _keep_name(self, name: str, text: bytes, netlist: Netlist) -> None:
        if self.copies.setdefault(name, text) != text:
            raise DesignError(
                f"{netlist.name} and another extern have different files named {name}",
                hint="rename one: a build has them in one folder",
                where=netlist.where,
            )
