"""Object files: what they define, and sealing one so that it links beside any other."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from hwgen.errors import DesignError
from hwgen.foreign import names
from hwgen.foreign.prototypes import has_compounds, scalars, spellings
from hwgen.foreign.refusals import ambiguous, differing, missing
from hwgen.foreign.sources import Source
from hwgen.ir import Function
from hwgen.tools import programs

_FUNCTIONS = "TWti"


@cache
def _companion(compiler: Path, name: str) -> str:
    """One of the binutils that a compiler comes with."""
    asked = programs.run([compiler, f"-print-prog-name={name}"], what=f"looking for {name}")
    return asked.stdout.strip()


def _symbols(source: Source, file: Path, *options: str) -> dict[str, str]:
    """Each symbol that a file defines, with nm's letter for its kind."""
    command = [_companion(source.compiler, "nm"), "--defined-only", "-P", *options, str(file)]
    listing = programs.run(command, what=f"reading the symbols of {source.title}").stdout
    return dict(re.findall(r"^(\S+) (\w) [0-9a-f]+", listing, re.MULTILINE))


def functions_in(source: Source, file: Path, *options: str) -> dict[str, str]:
    """Each function's symbol, with its signature if that is mangled into it."""
    symbols = _symbols(source, file, *options)
    return {symbol: names.demangle(symbol) for symbol in symbols if symbols[symbol] in _FUNCTIONS}


def seal(source: Source, inputs: Sequence[Path], entries: Sequence[str], output: Path) -> None:
    """Joins object files into one that exports only `entries`, and holds only what they need."""
    what = f"linking {source.title}"
    roots = [f"-Wl,-u,{symbol}" for symbol in entries]
    joining = ["-r", "-nostdlib", "-Wl,-d,--gc-sections,--force-group-allocation", *roots]
    programs.run([source.compiler, *joining, *inputs, "-o", output], what=what)
    # A template's static data cannot be made local, so everything gets a name of its own too.
    private = [symbol for symbol in _symbols(source, output, "-g") if symbol not in entries]
    renames = output.with_suffix(".names")
    renames.write_text("".join(f"{symbol} {symbol}.{entries[0]}\n" for symbol in private))
    exports = [f"--keep-global-symbol={symbol}" for symbol in entries]
    options = [f"--redefine-syms={renames}"] * bool(private) + exports
    programs.run([_companion(source.compiler, "objcopy"), *options, output], what=what)
    renames.unlink()


def prebuilt_prototype(function: Function, source: Source, alias: str) -> str:
    """A C++ declaration of `alias` as the function of an object file or an archive."""
    if has_compounds(function):
        raise DesignError(
            f"{source.title} does not say how {function.name} takes a struct, "
            "an integer of over 64 bits or a 16-bit float",
            hint="give its source, or declare words and bits as UInt and arrays of UInt",
            where=function.where,
        )
    defined = functions_in(source, source.path, "-g")
    name = names.parse(function.name)
    if function.name in defined:
        named = [function.name]
    else:
        named = [symbol for symbol in defined if _is_called(names.parse(symbol), name)]
    if not named:
        raise missing(function, source, list(defined.values()))
    fitting = [symbol for symbol in named if _takes(names.parse(symbol), function)]
    if name.parameters is not None and len(fitting) > 1:
        wanted = _squeezed(name.parameters)
        exact = [s for s in fitting if _squeezed(names.parse(s).parameters or "") == wanted]
        fitting = exact or fitting
    if not fitting:
        raise differing(function, source, [defined[symbol] for symbol in named])
    if len(fitting) > 1:
        raise ambiguous(function, source, [defined[symbol] for symbol in fitting])
    listed = names.parse(fitting[0]).parameters
    if listed is None:
        listed = ", ".join(spellings(p, references=False)[0] for p in function.parameters)
    return f'{scalars(function.returns)[0]} {alias}({listed}) __asm__("{fitting[0]}");\n'


def _squeezed(text: str) -> str:
    return text.replace(" ", "")


def _is_called(symbol: names.Name, name: names.Name) -> bool:
    wanted = _squeezed(name.qualified).removeprefix("::")
    return wanted in (_squeezed(symbol.qualified), symbol.template)


def _takes(symbol: names.Name, function: Function) -> bool:
    if symbol.parameters is None:
        return True
    listed = symbol.parameters.split(", ") if symbol.parameters else []
    return len(listed) == len(function.parameters) and all(
        actual in spellings(parameter, references=True)
        for actual, parameter in zip(listed, function.parameters)
    )
