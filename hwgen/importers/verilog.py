"""Designs, and the models of externs, from Verilog."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hwgen.errors import InputError, here
from hwgen.importers.blocks import check_pins, fit, without_latency
from hwgen.importers.domains import Resets, with_crossings
from hwgen.importers.file_lists import Listed
from hwgen.importers.source import Aggregate, Source
from hwgen.ir import Extern, Kind, Netlist, Skipped, ops
from hwgen.lang.modules import Files
from hwgen.syntax.scanning import mentions
from hwgen.syntax.sources import COMPILED
from hwgen.syntax.text import Parameter

FIND: Any = "any reset"
"""As `reset`, it ties the inputs that turn out to be resets. No pin has such a name."""


def from_verilog(
    *files: str | os.PathLike[str],
    top: str,
    parameters: Mapping[str, Any] | None = None,
    clock: str | None = None,
    reset: Resets = None,
    reset_n: Resets = None,
    includes: Files = (),
    defines: Mapping[str, Any] | None = None,
    simulation: bool = False,
    structs: bool = False,
    streams: bool = False,
) -> Any:
    """Imports a Verilog module as a design.

    Its model is what slang reads from the files, and a build ships the files themselves. A `Model`
    takes an undefined value as zero, and `check` tries other values for it. With several clocks, or
    a falling edge, it has a domain for each, which takes the name of its clock.

    Args:
        *files: The `.v` and `.sv` files, or `.f` lists of them. A relative path starts at the
            working folder, or else at the folder of the Python file that names it.
        top: The name of the module.
        parameters: Values for its parameters, each an int, bool, float or str. A list is an
            array and a dict a struct. For an enum or a type, a str is its name in Verilog.
        clock: The name of its first clock. Each input that clocks its state is found by itself.
        reset: An active-high input to tie to hwgen's own reset. Each run then starts from the
            state that one cycle of reset leaves. Otherwise a reset is an ordinary input.
            With several clocks it may be a list, and each resets the domains that it reaches.
        reset_n: The same, for an active-low input.
        includes: More folders to search for included files and memory images.
        defines: Macros and their values. None defines a macro with no text.
        simulation: Reads the files as a simulator does, and not as a synthesiser: `SYNTHESIS` is
            not defined, and `translate_off` hides nothing. Many assertions are there only then.
        structs: Whether a port that is a packed struct or a packed array of words becomes a
            `Struct` or an `Array`, and not one integer. Unpacked ones always do.
        streams: Whether ports that are named as AXI's become a `Stream`, an `AxiLite` or an `Axi`.

    Example:
        >>> import pathlib, tempfile
        >>> from hwgen import Model, from_verilog
        >>> text = "module inc(input [7:0] x, output [7:0] y); assign y = x + 1; endmodule"
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     file = pathlib.Path(folder, "inc.v")
        ...     _ = file.write_text(text)
        ...     Model(from_verilog(file, top="inc"), engine="python")(x=[1, 255]).y.tolist()
        [2, 0]
    """
    from hwgen.importers.slang.designs import Import

    check_pins(clock=clock, reset=reset, reset_n=reset_n)
    _check_name(top, "module")
    source, libraries = _source(top, files, includes, defines, simulation)
    values = tuple(_parameter(*item) for item in _items(parameters, "parameters"))
    source = replace(source, extern=replace(source.extern, parameters=values))
    made = Import(_with_libraries(source, libraries), structs, streams)
    return made.design(clock, None if reset is FIND else (reset, reset_n))


def _source(
    top: str, files: Iterable[Any], includes: Files, defines: Any, simulation: bool
) -> tuple[Source, list[Path]]:
    """Also the folders in which to look for missing modules."""
    listed = Listed()
    for file in files:
        listed.add(_existing(file, "file"))
    if not (listed.libraries or any(file.suffix in COMPILED for file in listed.files)):
        raise InputError(f"give a file whose name ends in {' or '.join(COMPILED)}", where=here())
    is_one = isinstance(includes, str) or not isinstance(includes, Iterable)
    given: Any = [includes] if is_one else includes
    folders = (*(_existing(folder, "folder") for folder in given), *listed.includes)
    macros = listed.defines | dict(_items(defines, "defines"))
    extern = Extern(tuple(listed.files), defines=tuple(_define(*item) for item in macros.items()))
    return Source(top, extern, folders, simulation), listed.libraries


def _with_libraries(source: Source, libraries: list[Path]) -> Source:
    """With the file of each missing module or package. A package comes before its users."""
    from hwgen.importers.slang.sources import Parsed

    while libraries:
        files, names = source.extern.files, Parsed(source).missing()
        paths = ([f / f"{name}{end}" for f in libraries for end in COMPILED] for name in names)
        found = (next((path for path in some if path.is_file()), None) for some in paths)
        if not (new := dict.fromkeys(path for path in found if path and path not in files)):
            break
        packages = [path for path in new if not mentions(path.read_bytes()).modules]
        files = tuple(dict.fromkeys([*packages, *files, *new]))
        source = replace(source, extern=replace(source.extern, files=files))
    return source


def model_of(block: Netlist, latency: int) -> tuple[Netlist, tuple[Skipped, ...]]:
    """What an extern's Verilog computes, with its latency taken out, as in a reference."""
    from hwgen.importers.slang.translation import Clocked, read

    assert block.extern
    declared = block.extern.domains if block.extern.has_clock else ()
    reading = read(Source(block.name, block.extern), Clocked(declared, by_state=True))
    inner = reading.warn()
    if inner.domains and not declared:
        raise InputError(
            f"the Verilog of {block.name} has state, but the extern has no clock",
            hint=f'name its clock pin: clock="{inner.domains[0].clock}"',
            where=block.where,
        )
    model = fit(inner, replace(block, extern=None, latency=0), block.extern)
    if len(declared) > 1:
        return with_crossings(model), reading.skipped
    skipped = reading.skipped
    if latency:
        why = "the model of an extern that has a latency holds no assertion"
        checks = (node for node in model.nodes if node.op is ops.PROPERTY)
        skipped += tuple(Skipped(n.where, why) for n in checks if n.attr.kind is Kind.ASSERT)
        model = without_latency(model, latency)
    return replace(model, domains=()).with_clock(model.needs_clock()), skipped


def top_of(file: Path, simulation: bool) -> str:
    """The one module of a file or a file list that no other instantiates."""
    from hwgen.importers.slang.sources import Parsed

    tops = Parsed(_source("", [file], (), None, simulation)[0]).tops()
    if len(tops) != 1:
        hint = f"name it with --top{': ' * bool(tops)}{', '.join(tops)}"
        raise InputError("cannot tell which module of the Verilog is the top", hint=hint)
    return tops[0]


def _existing(given: Any, kind: str) -> Path:
    """Finds a path from the working folder, or else from the Python file that names it."""
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"{given!r} is not the path of a {kind}", where=here())
    caller = here()
    for folder in (Path.cwd(), *([Path(caller.file).absolute().parent] if caller else [])):
        if (folder / given).is_file() if kind == "file" else (folder / given).is_dir():
            return folder / given
    raise InputError(f"there is no {kind} {given}", where=caller)


def _items(given: Mapping[str, Any] | None, option: str) -> Iterable[tuple[str, Any]]:
    if given and not isinstance(given, Mapping):
        raise InputError(
            f"{option} maps names to values, but it is {given!r}",
            hint=f'give a dict, as in {option}={{"WIDTH": 8}}',
            where=here(),
        )
    return (given or {}).items()


def _check_name(name: Any, kind: str) -> None:
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z_][\w$]*", name, re.ASCII):
        raise InputError(f"{name!r} cannot be the name of a Verilog {kind}", where=here())


def _parameter(name: str, value: Any) -> tuple[str, Any]:
    _check_name(name, "parameter")
    return name, _value(name, value)


def _value(name: str, value: Any) -> Parameter:
    value = value.tolist() if isinstance(value, np.generic | np.ndarray) else value
    value = os.fspath(value) if isinstance(value, os.PathLike) else value
    if isinstance(value, Mapping) and value:
        for member in value:
            _check_name(member, "member")
        return Aggregate.of({member: _value(name, one) for member, one in value.items()})
    if isinstance(value, list | tuple) and value:
        return Aggregate.of([_value(name, one) for one in value])
    if isinstance(value, int | str) or (isinstance(value, float) and math.isfinite(value)):
        return value
    raise InputError(
        f"{name} is {value!r}, but a Verilog parameter is an int, bool, finite float or str, "
        "or a list or a dict of them",
        where=here(),
    )


def _define(name: str, value: Any) -> tuple[str, str]:
    _check_name(name, "macro")
    text = "" if value is None else str(int(value) if isinstance(value, bool) else value)
    return name, text.replace("\n", " \\\n")
