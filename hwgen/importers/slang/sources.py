"""Having slang parse and elaborate some files, and finding the lines of what it made."""

from __future__ import annotations

import os
from collections.abc import Container, Iterable, Iterator
from functools import reduce
from operator import or_
from pathlib import Path
from typing import Any

import pyslang
from pyslang import Diags, ast, parsing, syntax

from hwgen.errors import DesignError, HwgenError, InputError, Location, here, suggest
from hwgen.importers.source import Source
from hwgen.syntax.sources import COMPILED, definitions
from hwgen.syntax.text import literal

_LENIENCE = (
    "AllowUseBeforeDeclare AllowHierarchicalConst RelaxEnumConversions RelaxStringConversions "
    "AllowRecursiveImplicitCall AllowBareValParamAssignment AllowSelfDeterminedStreamConcat "
    "AllowMergingAnsiPorts AllowUnnamedGenerate AllowArrayConcatAssignPattern "
    "AllowTopLevelIfacePorts DisableInstanceCaching"
)
_HARMLESS = {Diags.MisplacedTrailingSeparator, Diags.MissingTimeScale}
"""slang's errors that other tools accept, and that leave the meaning clear."""
_SAID = {Diags.WarningTask}
_STRICT = {Diags.DuplicateDefinition, Diags.Redefinition, Diags.ErrorTask, Diags.FatalTask}
"""Its warnings that do not."""
_PRAGMAS = ("synthesis", "synopsys", "pragma")
_SIMULATED = {
    syntax.SyntaxKind.ImmediateAssertStatement: "assertion",
    syntax.SyntaxKind.ImmediateAssumeStatement: "assertion",
    syntax.SyntaxKind.AssertPropertyStatement: "assertion",
    syntax.SyntaxKind.AssumePropertyStatement: "assertion",
    syntax.SyntaxKind.HierarchyInstantiation: "instance",
}
_MOST_STEPS = 1 << 24
FOLDER_HINT = "name its folder in includes=, or in a file list with +incdir+"


class Parsed:
    """The files as one compilation unit."""

    def __init__(self, source: Source, simulation: bool | None = None) -> None:
        self.source = source
        self.simulation = source.simulation if simulation is None else simulation
        self._names: dict[Any, str] = {}
        self._parse(())
        # A .v file may use SystemVerilog's keywords as names, or SystemVerilog itself.
        old: set[Path] = set()
        errors = first = self._errors(self.tree.diagnostics)
        while errors and (file := self._file_of(errors[0])).suffix == ".v" and file not in old:
            old.add(file)
            self._parse(old)
            errors = self._errors(self.tree.diagnostics)
        if errors and old and len(first) <= len(errors):
            self._parse(())

    def _parse(self, old: Container[Path]) -> None:
        self.manager = manager = pyslang.SourceManager()
        self._names.clear()
        lexing, macros = parsing.LexerOptions(), parsing.PreprocessorOptions()
        if not self.simulation:
            skip = syntax.CommentHandler(syntax.CommentHandler.Kind.TranslateOff, "translate_on")
            lexing.commentHandlers = {word: {"translate_off": skip} for word in _PRAGMAS}
            macros.predefines = ["SYNTHESIS=1"]
        macros.additionalIncludePaths = self.source.folders
        parser = parsing.ParserOptions()
        parser.maxRecursionDepth = 4096
        buffers = [manager.assignText(definitions(self.source.extern))]
        for file in dict.fromkeys(self.source.extern.files):
            if file.suffix not in COMPILED:
                continue
            try:
                text = manager.readSource(file)
            except (OSError, RuntimeError) as error:
                raise InputError(f"cannot read {file}: {error}", where=here()) from None
            self._names[text.id] = str(file)
            start, end = (
                ('`begin_keywords "1364-2005"', "`end_keywords") if file in old else ("", "")
            )
            buffers += [manager.assignText(f"`default_nettype wire\n{start}\n"), text]
            buffers.append(manager.assignText(f"{end}\n"))
        self._options = [lexing, macros, parser]
        self.tree = syntax.SyntaxTree.fromBuffers(buffers, manager, pyslang.Bag(self._options))

    def _file_of(self, diagnostic: Any) -> Path:
        """The listed file that holds it, or that includes the one that does."""
        place = self.manager.getFullyExpandedLoc(diagnostic.location)
        while self.manager.isIncludedFileLoc(place):
            place = self.manager.getFullyExpandedLoc(self.manager.getIncludedFrom(place.buffer))
        return Path(self._names.get(place.buffer, ""))

    def _errors(self, diagnostics: Iterable[Any]) -> list[Any]:
        return [
            d for d in diagnostics if d.code in _STRICT or (d.isError() and d.code not in _HARMLESS)
        ]

    def line(self, place: Any) -> Location | None:
        """In a macro, it is the line that uses the macro."""
        place = self.manager.getFullyExpandedLoc(place)
        buffer = place.buffer
        if (name := self._names.get(buffer)) is None:
            path = self.manager.getFullPath(buffer)
            name = self._names[buffer] = str(path) if path.is_absolute() else ""
        return Location(name, self.manager.getLineNumber(place)) if name else None

    def included(self) -> dict[str, Path]:
        """Each header, by the name that the Verilog gives it."""
        found = self.tree.getIncludeDirectives()
        return {one.path: self.manager.getFullPath(one.buffer.id) for one in found if one.buffer}

    def simulated(self, modules: Container[str]) -> Iterator[tuple[str, Location | None]]:
        """The assertions and the instances that some modules hold."""
        nodes: list[Any] = []
        self.tree.root.visit(lookup_table=dict.fromkeys(_SIMULATED, nodes.append))
        for node in nodes:
            module = node
            while module is not None and not isinstance(module, syntax.ModuleDeclarationSyntax):
                module = module.parent
            if module is not None and module.header.name.valueText in modules:
                yield _SIMULATED[node.kind], self.line(node.sourceRange.start)

    def hidden(self, modules: Container[str]) -> Iterator[str]:
        """Warnings of what a simulator would read in some modules, and a synthesiser would not."""
        files = [*self.source.extern.files, *self.included().values()]
        texts = (file.read_bytes() for file in files)
        if self.simulation or not any(b"SYNTHESIS" in t or b"translate_off" in t for t in texts):
            return
        seen = set(self.simulated(modules))
        others = [one for one in Parsed(self.source, True).simulated(modules) if one not in seen]
        for kind in dict.fromkeys(kind for kind, _ in others):
            places = [where for other, where in others if other == kind]
            more = f", and {len(places) - 1} more" * (len(places) > 1)
            yield (
                f"{places[0]}: SYNTHESIS or translate_off hides this {kind}{more}; "
                "to have them, import with simulation=True or --simulation"
            )

    def _compiled(self, top: str | None) -> Any:
        options = ast.CompilationOptions()
        options.flags = reduce(or_, (ast.CompilationFlags[name] for name in _LENIENCE.split()))
        options.maxConstexprSteps = options.maxGenerateSteps = _MOST_STEPS
        options.defaultTimeScale = pyslang.TimeScale.fromString("1ns/1ps")
        options.topModules = {top} if top else set()
        options.paramOverrides = [f"{n}={literal(v)}" for n, v in self.source.extern.parameters]
        self.compilation = ast.Compilation(pyslang.Bag([*self._options, options]))
        self.compilation.addSyntaxTree(self.tree)
        self._refuse(self.tree.diagnostics)
        return self.compilation.getRoot()

    def tops(self) -> list[str]:
        """The modules that no other instantiates."""
        return [one.name for one in self._compiled(None).topInstances if one.isModule]

    def elaborate(self) -> Any:
        """The instance of the top module."""
        top = self.source.top
        found = list(self._compiled(top).topInstances)
        modules = [one.name for one in self.compilation.getDefinitions()]
        if top not in modules:
            hint = suggest(top, modules)
            raise InputError(f"the Verilog has no module {top!r}", hint=hint, where=here())
        for body in (one.body for one in found):
            known = [one.name for one in body.parameters if not one.isLocalParam]
            for name, _ in self.source.extern.parameters:
                if name not in known:
                    raise DesignError(f"there is no parameter {name!r}", hint=suggest(name, known))
        self._refuse(self.compilation.getAllDiagnostics())
        return found[0]

    def said(self) -> Iterator[str]:
        """What the Verilog's own `$warning`s say while it is elaborated."""
        engine = pyslang.DiagnosticEngine(self.manager)
        for one in self.compilation.getAllDiagnostics():
            if one.code in _SAID:
                yield f"{self.line(one.location)}: {engine.formatMessage(one)}"

    def _refuse(self, diagnostics: Iterable[Any]) -> None:
        for diagnostic in self._errors(diagnostics):
            raise self._error(diagnostic, self.line(diagnostic.location))

    def _error(self, diagnostic: Any, where: Location | None) -> HwgenError:
        code = diagnostic.code
        if code == Diags.UnknownModule:
            message = f"the module {diagnostic.args[0]} is missing"
            return DesignError(message, hint="add the file that defines it", where=where)
        if code == Diags.CouldNotOpenIncludeFile:
            message = f"cannot find the file {os.fspath(diagnostic.args[0])!r}"
            return DesignError(message, hint=FOLDER_HINT, where=where)
        message = pyslang.DiagnosticEngine(self.manager).formatMessage(diagnostic)
        if self._errors(self.tree.diagnostics):
            message = f"syntax error: {message}"
        if where is None:
            message = f"in the parameters or the macros given: {message}"
        return DesignError(message, where=where)
