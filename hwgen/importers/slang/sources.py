"""Having slang parse and elaborate some files, and finding the lines of what it made."""

from __future__ import annotations

import os
from collections.abc import Container, Iterable, Iterator
from dataclasses import replace
from functools import reduce
from operator import or_
from pathlib import Path
from typing import Any

import pyslang
from pyslang import Diags, ast, parsing, syntax

from hwgen.errors import DesignError, HwgenError, InputError, Location, here, suggest
from hwgen.importers.slang.editing import around, nodes_of
from hwgen.importers.slang.mending import Mender
from hwgen.importers.slang.parameters import cut_short, exactly
from hwgen.importers.source import Source
from hwgen.syntax.names import exact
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
_SAID = {
    Diags.WarningTask,
    Diags.CaseStatementEmpty,
    Diags.DirectiveInsideDesignElement,
    Diags.EnumValueDuplicate,
    Diags.EnumValueSizeMismatch,
    Diags.InvalidNetType,
    Diags.InvalidTimeScalePrecision,
    Diags.InvalidTimeScaleSpecifier,
    Diags.ParallelPathWidth,
}
"""Others of that kind, which are worth a warning."""
_STRICT = {Diags.DuplicateDefinition, Diags.UnknownSystemName, Diags.ErrorTask, Diags.FatalTask}
_STRICT |= {Diags.RangeSelectReversed}
"""Its warnings that do not leave the meaning clear."""
_MOST_MENDINGS = 8
_SCOPES = ast.GenerateBlockSymbol, ast.GenerateBlockArraySymbol, ast.InstanceArraySymbol
_PRAGMAS = ("synthesis", "synopsys", "pragma")
_CLAIMS = {
    syntax.SyntaxKind.ImmediateAssertStatement: "assertion",
    syntax.SyntaxKind.AssertPropertyStatement: "assertion",
    syntax.SyntaxKind.ImmediateAssumeStatement: "assumption",
    syntax.SyntaxKind.AssumePropertyStatement: "assumption",
}
_OUTER = "hwgen$top"
_MISSING = {
    Diags.UnknownModule,
    Diags.UnknownPackage,
    Diags.UnknownClassOrPackage,
    Diags.UnknownInterface,
}
_MOST_STEPS = 1 << 24
_FOLDER_HINT = "name its folder in includes=, or in a file list with +incdir+"


class Parsed:
    """The files as one compilation unit."""

    def __init__(self, source: Source, simulation: bool | None = None) -> None:
        self.source = source
        self.simulation = source.simulation if simulation is None else simulation
        self._names: dict[Any, str] = {}
        self.images: dict[tuple[str, Path], tuple[Path, str]] = {}
        """Each image's file and text, by its name and the folder of the Verilog that loads it."""
        self._said: dict[str, None] = {}
        self.prefix = f"{source.top}."
        """What comes before the paths of the top's own signals."""
        self._mended: dict[Path, str] = {}
        self._old: set[Path] = set()
        """The .v files that use SystemVerilog's keywords as names. Others may use SystemVerilog."""
        self._parse()
        errors = first = self._syntax_errors
        while (
            errors and (file := self._file_of(errors[0])).suffix == ".v" and file not in self._old
        ):
            self._old.add(file)
            self._said.clear()
            self._parse()
            errors = self._syntax_errors
        if errors and self._old and len(first) <= len(errors):
            self._old.clear()
            self._parse()

    def _mend(self) -> bool:
        """Parses the files again with the edits that are planned, if there are any."""
        if texts := self.mender.edits.applied(self._mended):
            self._mended |= texts
            self._parse()
        return bool(texts)

    def _parse(self) -> None:
        self.manager = manager = pyslang.SourceManager()
        self._names.clear()
        for path, mended in self._mended.items():
            manager.assignText(str(path), mended)
        lexing, macros = parsing.LexerOptions(), parsing.PreprocessorOptions()
        if not self.simulation:
            skip = syntax.CommentHandler(syntax.CommentHandler.Kind.TranslateOff, "translate_on")
            lexing.commentHandlers = {word: {"translate_off": skip} for word in _PRAGMAS}
            macros.predefines = ["SYNTHESIS=1"]
        macros.additionalIncludePaths = self.source.folders
        macros.ignoreDirectives = {"protect", "endprotect"}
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
                ('`begin_keywords "1364-2001-noconfig"', "`end_keywords")
                if file in self._old
                else ("", "")
            )
            buffers += [manager.assignText(f"`default_nettype wire\n{start}\n"), text]
            buffers.append(manager.assignText(f"{end}\n"))
        self._options = [lexing, macros, parser]
        self.tree = syntax.SyntaxTree.fromBuffers(buffers, manager, pyslang.Bag(self._options))
        self.mender = Mender(self.tree)
        self._syntax_errors = self._errors(self.tree.diagnostics)

    def _file_of(self, diagnostic: Any) -> Path:
        """The listed file that holds it, or that includes the one that does."""
        place = self.manager.getFullyExpandedLoc(diagnostic.location)
        while self.manager.isIncludedFileLoc(place):
            place = self.manager.getFullyExpandedLoc(self.manager.getIncludedFrom(place.buffer))
        return Path(self._names.get(place.buffer, ""))

    def _errors(self, diagnostics: Iterable[Any]) -> list[Any]:
        """Those that cannot be let through. Others become warnings, and `mender` plans for them."""
        errors, engine = [], pyslang.DiagnosticEngine(self.manager)
        for one in diagnostics:
            is_error = one.code in _STRICT or (one.isError() and one.code not in _HARMLESS)
            if one.code in _SAID:
                self._said[f"{self.line(one.location)}: {engine.formatMessage(one)}"] = None
            elif is_error and (meaning := self.mender.mend(one)):
                message = f"{engine.formatMessage(one)}; {meaning}"
                self._said[f"{self.line(one.location)}: {message}"] = None
            elif is_error:
                errors.append(one)
        return errors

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

    def _simulated(self, modules: Container[str]) -> Iterator[tuple[str, Location | None]]:
        """The assertions and the instances that some modules hold.

        An instance of a module that has assertions, at any depth, counts as one too.
        """
        kinds = syntax.SyntaxKind
        found = nodes_of(self.tree.root, kinds.ModuleDeclaration, kinds.InterfaceDeclaration)
        declared = {one.header.name.valueText: one for one in found}
        instances = nodes_of(self.tree.root, kinds.HierarchyInstantiation)
        owners = [around(one, syntax.ModuleDeclarationSyntax) for one in instances]
        uses = [
            (one, owner and owner.header.name.valueText) for one, owner in zip(instances, owners)
        ]
        asserting = {name for name, one in declared.items() if any(assertions_in(one))}
        while more := {owner for one, owner in uses if one.type.valueText in asserting} - asserting:
            asserting |= more
        for name in (name for name in declared if name in modules):
            for node in assertions_in(declared[name]):
                yield "assertion", self.line(node.sourceRange.start)
            for node in nodes_of(declared[name], *_CLAIMS):
                yield _CLAIMS[node.kind], self.line(node.sourceRange.start)
        for node, owner in uses:
            is_bound = node.parent.kind == kinds.BindDirective
            if owner in modules or (
                is_bound and node.parent.target.getLastToken().valueText in modules
            ):
                yield "instance", (where := self.line(node.sourceRange.start))
                if node.type.valueText in asserting:
                    yield "assertion", where

    def unbound(self, modules: Container[str]) -> Iterator[Location | None]:
        """Each `bind` to one of some modules that does nothing, as it is in some other module."""
        for node in nodes_of(self.tree.root, syntax.SyntaxKind.BindDirective):
            owner = around(node, syntax.ModuleDeclarationSyntax)
            is_unused = owner is not None and owner.header.name.valueText not in modules
            if is_unused and node.target.getFirstToken().valueText in modules:
                yield self.line(node.sourceRange.start)

    def hidden(self, modules: Container[str]) -> dict[str, list[Location | None]]:
        """What a simulator would read in some modules, and a synthesiser would not, by its kind."""
        files = [*self.source.extern.files, *self.included().values()]
        texts = (file.read_bytes() for file in files)
        found: dict[str, list[Location | None]] = {}
        if not self.simulation and any(b"SYNTHESIS" in t or b"translate_off" in t for t in texts):
            seen = set(self._simulated(modules))
            for kind, where in dict.fromkeys(Parsed(self.source, True)._simulated(modules)):
                if (kind, where) not in seen:
                    found.setdefault(kind, []).append(where)
        return found

    def _compiled(self, top: str | None) -> Any:
        options = ast.CompilationOptions()
        options.flags = reduce(or_, (ast.CompilationFlags[name] for name in _LENIENCE.split()))
        options.maxConstexprSteps = _MOST_STEPS
        options.defaultTimeScale = pyslang.TimeScale.fromString("1ns/1ps")
        options.topModules = {top} if top else set()
        values = [(name, literal(value)) for name, value in self.source.extern.parameters]
        options.paramOverrides = [f"{name}={text}" for name, text in values if top != _OUTER]
        self.compilation = ast.Compilation(pyslang.Bag([*self._options, options]))
        self.compilation.addSyntaxTree(self.tree)
        self._refuse(self._syntax_errors)
        if top == _OUTER:
            given, name = ", ".join(f".{n}({text})" for n, text in values), self.source.top
            outer = f"module {_OUTER}; {exact(name)} #({given}) {exact(name)}(); endmodule"
            self.compilation.addSyntaxTree(syntax.SyntaxTree.fromText(outer, self.manager))
            self.prefix = f"{_OUTER}.{name}."
        return self.compilation.getRoot()

    def tops(self) -> list[str]:
        """The modules that no other instantiates."""
        return [one.name for one in self._compiled(None).topInstances if one.isModule]

    def missing(self) -> list[str]:
        """The modules and packages that the top needs, and that no file defines."""
        self._compiled(top := self.source.top)
        if top not in (one.name for one in self.compilation.getDefinitions()):
            return [top]
        return [
            str(one.args[0]) for one in self.compilation.getAllDiagnostics() if one.code in _MISSING
        ]

    def elaborate(self) -> Any:
        """The top's instance. `source` then has the parameters as Verilog needs them."""
        given = self.source
        for _ in range(_MOST_MENDINGS):
            self.source = given
            top = self._top()
            errors = self._errors(self._faults(top))
            if not self._mend():
                break
        else:
            raise DesignError(f"cannot make this legal: {list(self._said)[-1]}")
        self._refuse(errors)
        for name, value in self.source.extern.parameters:
            if isinstance(symbol := top.body.find(name), ast.ParameterSymbol):
                for message in cut_short(name, value, symbol.type):
                    self._said[f"{self.line(symbol.location)}: {message}"] = None
        return top

    def _faults(self, top: Any) -> list[Any]:
        """What slang finds as it elaborates, except in modules that the top does not use."""
        found = list(self.compilation.getSemanticDiagnostics())
        if top is None:
            return found
        used, reported = {_OUTER, None}, {one.location for one in found}
        for symbol in _symbols(top):
            if type(symbol) is ast.InstanceSymbol:
                used.add(symbol.definition.name)
            # In a branch that is never taken, slang gives up on a reversed range and says nothing.
            for text in _unread(symbol):
                for select in nodes_of(text, syntax.SyntaxKind.SimpleRangeSelect):
                    if select.sourceRange.start not in reported:
                        self.mender.range(select)
        return [one for one in found if _module_of(one.symbol) in used]

    def _top(self) -> Any:
        top, extern = self.source.top, self.source.extern
        found = list(self._compiled(top).topInstances)
        modules = [one.name for one in self.compilation.getDefinitions()]
        if top not in modules:
            hint = suggest(top, modules)
            raise InputError(f"the Verilog has no module {top!r}", hint=hint, where=here())
        if found and extern.parameters:
            given = dict(extern.parameters)
            for one in found[0].body.parameters:
                if one.isLocalParam and one.name in given and self.mender.parameters(name=one.name):
                    said = f"{one.name} is not in its module's #(...); it is set all the same"
                    self._said[f"{self.line(one.location)}: {said}"] = None
            if self._mend():
                found = list(self._compiled(top).topInstances)
            known = {one.name: one for one in found[0].body.parameters if not one.isLocalParam}
            values = tuple((name, exactly(name, v, known)) for name, v in extern.parameters)
            self.source = replace(self.source, extern=replace(extern, parameters=values))
            if any(isinstance(known[name], ast.TypeParameterSymbol) for name, _ in values):
                found = [self._compiled(_OUTER).topInstances[0].body.find(top)]
            elif any(new is not old for (_, new), (_, old) in zip(values, extern.parameters)):
                found = list(self._compiled(top).topInstances)
        return found[0] if found else None

    def image(self, name: str, where: Location | None) -> tuple[Path, str]:
        """It is looked for in the working folder, then beside the Verilog, then in the others."""
        working, *others = self.source.folders
        key = name, Path(where.file).parent if where else working
        if key not in self.images:
            found = (folder / name for folder in (working, key[1], *others))
            if (file := next((path for path in found if path.is_file()), None)) is None:
                raise DesignError(f"cannot find the file {name!r}", hint=_FOLDER_HINT, where=where)
            self.images[key] = file, file.read_text("utf-8-sig", errors="replace")
        return self.images[key]

    def opened(self) -> dict[str, Path]:
        """What it has included or loaded, by the name that it gives each."""
        return self.included() | {name: file for (name, _), (file, _) in self.images.items()}

    def said(self) -> list[str]:
        """Warnings of what is illegal, and the Verilog's own `$warning`s as it is elaborated."""
        return list(self._said)

    def _refuse(self, errors: Iterable[Any]) -> None:
        for diagnostic in errors:
            raise self._error(diagnostic, self.line(diagnostic.location))

    def _error(self, diagnostic: Any, where: Location | None) -> HwgenError:
        code = diagnostic.code
        if code == Diags.UnknownModule:
            message = f"the module {diagnostic.args[0]} is missing"
            return DesignError(message, hint="add the file that defines it", where=where)
        if code == Diags.CouldNotOpenIncludeFile:
            message = f"cannot find the file {os.fspath(diagnostic.args[0])!r}"
            return DesignError(message, hint=_FOLDER_HINT, where=where)
        message = pyslang.DiagnosticEngine(self.manager).formatMessage(diagnostic)
        if self._syntax_errors:
            message = f"syntax error: {message}"
        if where is None:
            message = f"in the parameters or the macros given: {message}"
        return DesignError(message, where=where)


def assertions_in(root: Any) -> Iterator[Any]:
    """The syntax of each `assert`, and of each `$error` or `$fatal` that stands alone."""
    for node in nodes_of(root, *_CLAIMS, syntax.SyntaxKind.SystemName):
        is_task = node.getFirstToken().valueText in ("$error", "$fatal")
        is_alone = is_task and around(node, syntax.ActionBlockSyntax) is None
        if is_alone or _CLAIMS.get(node.kind) == "assertion":
            yield node


def _symbols(top: Any) -> Iterator[Any]:
    """All that an instance holds, at any depth."""
    for symbol in (pending := [top]):
        yield symbol
        if type(symbol) is ast.InstanceSymbol:
            pending += symbol.body
        elif type(symbol) in _SCOPES and not symbol.isUninstantiated:
            pending += symbol


def _unread(symbol: Any) -> list[Any]:
    """The syntax of those parts of a symbol that slang could not read."""
    kind, parts = type(symbol), []
    if kind in (ast.ProceduralBlockSymbol, ast.SubroutineSymbol):
        return [symbol.syntax] if symbol.syntax and symbol.body.bad else []
    if kind is ast.ContinuousAssignSymbol:
        parts = [symbol.assignment]
    elif kind is ast.InstanceSymbol:
        parts = [connection.expression for connection in symbol.portConnections]
    elif kind in (ast.NetSymbol, ast.VariableSymbol, ast.ParameterSymbol):
        parts = [symbol.initializer]
    return [part.syntax or symbol.syntax for part in parts if part is not None and part.bad]


def _module_of(symbol: Any) -> str | None:
    """The name of the module that it is in. None in an interface or a package."""
    if symbol is None:
        return None
    is_body = isinstance(symbol, ast.InstanceBodySymbol)
    module = symbol.definition if is_body else symbol.declaringDefinition
    return module.name if module and module.definitionKind.name == "Module" else None
