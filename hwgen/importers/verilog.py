"""Designs, and the models of externs, from Verilog."""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hwgen.errors import InputError, here
from hwgen.importers.blocks import check_pins, fit, without_latency
from hwgen.importers.domains import Resets, as_declared, port_domains, with_crossings, with_resets
from hwgen.importers.source import Source
from hwgen.ir import Extern, Netlist
from hwgen.lang.modules import Files
from hwgen.lang.prebuilt import imported
from hwgen.syntax.sources import COMPILED, name_in_build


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
) -> Any:
    """Imports a Verilog module as a design.

    Its model is what slang reads from the files, and a build ships the files themselves. A `Model`
    takes an undefined value as zero, and `check` tries other values for it. With several clocks, or
    a falling edge, it has a domain for each, which takes the name of its clock.

    Args:
        *files: The `.v` and `.sv` files. A relative path starts at the working folder, or else at
            the folder of the Python file that names it.
        top: The name of the module.
        parameters: Values for its parameters, each an int, bool, float or str.
        clock: The name of its first clock. Each input that clocks its state is found by itself.
        reset: An active-high input to tie to hwgen's own reset. Each run then starts from the
            state that one cycle of reset leaves. Otherwise a reset is an ordinary input.
            With several clocks it may be a list, and each resets the domains that it reaches.
        reset_n: The same, for an active-low input.
        includes: More folders to search for included files and memory images.
        defines: Macros and their values. None defines a macro with no text.
        simulation: Reads the files as a simulator does, and not as a synthesiser: `SYNTHESIS` is
            not defined, and `translate_off` hides nothing. Many assertions are there only then.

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
    from hwgen.importers.slang.translation import Clocked, translate

    check_pins(clock=clock, reset=reset, reset_n=reset_n)
    folders = (
        [includes] if isinstance(includes, str) or not isinstance(includes, Iterable) else includes
    )
    extern = Extern(
        files=tuple(_existing(file, "file") for file in files),
        parameters=tuple(_parameter(*item) for item in _items(parameters, "parameters")),
        defines=tuple(_define(*item) for item in _items(defines, "defines")),
    )
    if not any(file.suffix in COMPILED for file in extern.files):
        raise InputError(f"give a file whose name ends in {' or '.join(COMPILED)}", where=here())
    _check_name(top, "module")
    searched = tuple(_existing(folder, "folder") for folder in folders)
    reading = translate(Source(top, extern, searched, simulation), Clocked(first=clock))
    inner = reading.netlist
    for message in reading.hidden:
        warnings.warn(message, stacklevel=2)
    extern = replace(extern, domains=with_resets(inner, inner.domains, reset, reset_n))
    tied, homes = {pin for d in extern.domains for pin in d.pins}, port_domains(inner)
    inputs, outputs = (
        tuple(replace(port, domain=homes[port.name]) for port in side if port.name not in left_out)
        for side, left_out in ((inner.inputs, tied), (inner.outputs, set()))
    )
    domains = as_declared(extern.domains, [port.name for port in (*inputs, *outputs)])
    block = replace(inner, inputs=inputs, outputs=outputs, domains=domains)
    if extern.has_reset:
        block = fit(inner, block, extern)
    return imported(replace(with_crossings(block), extern=_self_contained(extern, reading.files)))


def model_of(block: Netlist, latency: int) -> Netlist:
    """What an extern's Verilog computes, with its latency taken out, as in a reference."""
    from hwgen.importers.slang.translation import Clocked, translate

    assert block.extern
    declared = block.extern.domains if block.extern.has_clock else ()
    inner = translate(Source(block.name, block.extern), Clocked(declared, by_state=True)).netlist
    if inner.domains and not declared:
        raise InputError(
            f"the Verilog of {block.name} has state, but the extern has no clock",
            hint=f'name its clock pin: clock="{inner.domains[0].clock}"',
            where=block.where,
        )
    model = fit(inner, replace(block, extern=None, latency=0), block.extern)
    if len(declared) > 1:
        return with_crossings(model)
    model = without_latency(model, latency) if latency else model
    return replace(model, domains=()).with_clock(model.needs_clock())


def top_of(files: Iterable[Path], includes: Iterable[Path], defines: Mapping[str, str]) -> str:
    """The one module that no other instantiates."""
    from hwgen.importers.slang.sources import Parsed

    found = tuple(_existing(file, "file") for file in files)
    extern = Extern(files=found, defines=tuple(_define(*item) for item in defines.items()))
    tops = Parsed(Source("", extern, tuple(includes))).tops()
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
    value = value.item() if isinstance(value, np.generic) else value
    value = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(value, int | float | str):
        raise InputError(
            f"{name} is {value!r}, but a Verilog parameter is an int, bool, float or str",
            where=here(),
        )
    return name, value


def _define(name: str, value: Any) -> tuple[str, str]:
    _check_name(name, "macro")
    text = "" if value is None else str(int(value) if isinstance(value, bool) else value)
    return name, text.replace("\n", " \\\n")


def _self_contained(extern: Extern, files: Mapping[str, Path]) -> Extern:
    """Adds the files that the Verilog includes or loads, under the names that it gives them."""
    parameters = tuple(
        (name, name_in_build(value) if isinstance(value, str) and value in files else value)
        for name, value in extern.parameters
    )
    return replace(extern, parameters=parameters, opened=tuple(files.items()))
