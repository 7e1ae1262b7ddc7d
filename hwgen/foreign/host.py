"""Compiling declared functions for this processor, and calling them."""

from __future__ import annotations

import ctypes
import os
import re
import shutil
import tempfile
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from hwgen.errors import HwgenError, ToolError
from hwgen.foreign import compounds, diagnosis, glue, names, objects, sources, written
from hwgen.foreign.glue import Place
from hwgen.foreign.prototypes import has_compounds, identity, is_prebuilt
from hwgen.foreign.refusals import differing, undefined
from hwgen.foreign.sources import Source, Stamps
from hwgen.foreign.written import Statement
from hwgen.ir import Function
from hwgen.tools import cache, programs

_OBJECT = "functions.o"
_LIBRARY = "functions.so"
_Places = tuple[Place, ...] | None
"""What an entry for `map` is compiled for. None stands for the package's own entry points."""
_ELEMENTS: dict[int, Any] = {
    8: ctypes.c_uint8,
    16: ctypes.c_uint16,
    32: ctypes.c_uint32,
    64: ctypes.c_uint64,
}


@dataclass(frozen=True)
class DpiCode:
    """The C side of a DPI import: the inputs, then the results as `output` arguments."""

    symbol: str
    objects: tuple[Path, ...]


@dataclass(frozen=True)
class HostCode:
    """An entry point. Its symbol changes with anything that its code depends on."""

    symbol: str
    objects: tuple[Path, ...]
    """Position-independent, for the C++ compiler to link. Functions may share one."""

    @property
    def address(self) -> int:
        """Where it is in this process. It stays there."""
        return ctypes.cast(self.entry, ctypes.c_void_p).value or 0

    @cached_property
    def entry(self) -> Any:
        entry = _load(self.objects[0].with_name(_LIBRARY))[self.symbol]
        entry.restype = None
        return entry


@dataclass(frozen=True)
class _Built:
    code: HostCode
    watched: Stamps
    environment: tuple[str | None, ...]

    @property
    def is_fresh(self) -> bool:
        return self.environment == _environment() and sources.unchanged(self.watched)


_lock = threading.RLock()
_declared: dict[tuple[object, ...], set[Function]] = {}
_built: dict[tuple[Function, _Places], _Built] = {}
_libraries: dict[str, ctypes.CDLL] = {}


def _environment() -> tuple[str | None, ...]:
    return tuple(map(os.environ.get, ("PATH", "CPATH", "HWGEN_CACHE")))


def _origin(function: Function) -> tuple[object, ...]:
    return function.source, function.file, function.flags


def declare(function: Function) -> None:
    """Notes a function, so that it is compiled together with the others of its source."""
    with _lock:
        _declared.setdefault(_origin(function), set()).add(function)


def check(function: Function) -> None:
    """Raises an error if the declaration does not match its source.

    A machine that only runs the GPU engine needs no host compiler: `device_code` checks too.
    """
    if sources.has_compiler():
        host_code(function)


def host_code(function: Function) -> HostCode:
    with _lock:
        if not _is_built(function):
            _build_with_others(function)
        return _built[function, None].code


def map_code(function: Function, places: tuple[Place, ...]) -> HostCode:
    """An entry for arrays that are laid out in one way, which the compiler can then vectorise."""
    with _lock:
        if (built := _built.get((function, places))) and built.is_fresh:
            return built.code
        _build([function], sources.source_of(function), places)
        return _built[function, places].code


def dpi_code(function: Function) -> DpiCode:
    code = host_code(function)
    return DpiCode(f"{code.symbol}_dpi", code.objects)


def call(function: Function, args: Sequence[int]) -> list[int]:
    """One call, on the elements of the inputs. Each result is its C type's unsigned bits."""
    remaining = iter(args)
    inputs = [
        (_ELEMENTS[p.bits] * p.elements)(*islice(remaining, p.elements)) for p in function.inputs
    ]
    outputs = [(_ELEMENTS[p.bits] * p.elements)() for p in function.outputs]
    host_code(function).entry(ctypes.c_int64(1), *inputs, *outputs)
    return [element for output in outputs for element in output]


def _is_built(function: Function) -> bool:
    built = _built.get((function, None))
    return built is not None and built.is_fresh


def _build_with_others(function: Function) -> None:
    source = sources.source_of(function)
    declared = _declared.get(_origin(function), set())
    others = {other for other in declared if other != function and not _is_built(other)}
    if others:
        try:
            return _build([function, *others], source)
        except HwgenError:
            declared.clear()  # one of them is wrong, so compile each alone and report its own error
    _build([function], source)


def _build(functions: list[Function], source: Source, places: _Places = None) -> None:
    """Compiles functions of one source. An error speaks of the first."""
    first = functions[0]
    content, watched = sources.fingerprint(source, first)
    functions = sorted(functions, key=identity)
    stems = [
        f"hwgen_{names.parse(function.name).word}_{index}"
        for index, function in enumerate(functions)
    ]
    # The glue is part of the key, and the key is part of each symbol in the glue.
    known = written.statements(source) if any(map(has_compounds, functions)) else []
    draft = _glue(functions, stems, source, known, places)
    prelude = glue.PRELUDES[source.language].read_bytes()
    key = cache.digest([content, draft, *map(identity, functions), prelude])
    symbols = [f"{stem}_{key[:16]}" for stem in stems]

    def make(folder: Path) -> None:
        (folder / "glue.h").write_text(_glue(functions, symbols, source, known, places))
        _compile(first, functions, source, folder)
        if source.language == "c++":
            _check_lengths(functions, symbols, source, known, folder)
        entries = symbols + [f"{symbol}_dpi" for symbol in symbols if places is None]
        _link(first, entries, source, folder)
        if not sources.unchanged(watched):
            raise ToolError(f"{source.title} changed while it was compiled", hint="run it again")

    compiled = cache.entry("c-host", [key], make) / _OBJECT
    # An entry for `map` is loaded at once and never linked, so it does not need its files again.
    files = [compiled, compiled.with_name(_LIBRARY)] if places is None else []
    kept = watched + sources.stamps(files)
    for function, symbol in zip(functions, symbols):
        _built[function, places] = _Built(HostCode(symbol, (compiled,)), kept, _environment())


def _glue(
    functions: Sequence[Function],
    symbols: Sequence[str],
    source: Source,
    known: Sequence[Statement],
    places: _Places,
) -> str:
    parts = ["#pragma GCC system_header\n#pragma GCC visibility push(default)\n"]
    for function, symbol in zip(functions, symbols):
        if is_prebuilt(function):
            parts.append(objects.prebuilt_prototype(function, source, f"{symbol}_prebuilt"))
            function = replace(function, name=f"{symbol}_prebuilt")
        if places is None:
            parts.append(glue.batch_entry(function, symbol, source.language, known))
            parts.append(glue.dpi_entry(function, f"{symbol}_dpi", symbol, source.language))
        else:
            parts.append(glue.map_entry(function, symbol, source.language, known, places))
    return "".join(parts)


def _includes(source: Source, folder: Path, prebuilt: bool = False) -> list[str]:
    parts = [glue.PRELUDES[source.language], *[source.path] * (not prebuilt), folder / "glue.h"]
    return [option for part in parts for option in ("-include", str(part))]


def _compile(first: Function, functions: Sequence[Function], source: Source, folder: Path) -> None:
    options = _includes(source, folder, is_prebuilt(first))
    if first.source is not None or first.file is not None:
        # A model may well be called `round` or `sqrtf`, and must not give way to the compiler's.
        options += [f"-fno-builtin-{names.parse(function.name).word}" for function in functions]
    compiled = source.compile(*options, "-c", os.devnull, "-o", folder / "glue.o")
    if compiled.returncode and len(functions) == 1 and not is_prebuilt(first):
        raise diagnosis.explain(first, source, compiled.stderr)
    if compiled.returncode:
        raise source.error(first, "does not compile", compiled.stderr)


def _check_lengths(
    functions: Sequence[Function],
    symbols: Sequence[str],
    source: Source,
    known: Sequence[Statement],
    folder: Path,
) -> None:
    if text := "".join(glue.stated_lengths(*pair, known) for pair in zip(functions, symbols)):
        (probe := folder / "lengths").write_text(text)
        said = source.compile(*_includes(source, folder), "-fsyntax-only", probe).stderr
        if failed := re.search(rf"{compounds.REASON.pattern}.*error.*{compounds.MISMATCH}", said):
            raise differing(functions[0], source, [], failed[1])


def _link(first: Function, entries: Sequence[str], source: Source, folder: Path) -> None:
    raw = folder / "glue.o"
    objects.seal(source, [raw, *[source.path] * is_prebuilt(first)], entries, folder / _OBJECT)
    raw.unlink()
    linking = ["-shared", "-Wl,--no-undefined", _OBJECT, "-lm", "-o", _LIBRARY]
    what = f"linking {source.title}"
    linked = programs.run([source.compiler, *linking], what=what, cwd=folder, check=False)
    if absent := re.findall(r"undefined reference to .(.*)'", linked.stderr):
        raise undefined(first, source, absent)
    if linked.returncode:
        raise source.error(first, "does not link", linked.stderr)


def _load(library: Path) -> ctypes.CDLL:
    # Damage to a mapped file would crash this process, so it maps a copy that has no name.
    key = library.parent.name
    if key not in _libraries:
        try:
            with tempfile.NamedTemporaryFile(dir=library.parent.parent, prefix=key) as copy:
                shutil.copyfile(library, copy.name)
                _libraries[key] = ctypes.CDLL(copy.name)
        except OSError as error:
            raise ToolError(f"cannot load {library}: {error}") from None
    return _libraries[key]
