"""The C types that a declaration stands for, and whether two declarations agree."""

from __future__ import annotations

from collections.abc import Iterable
from math import isqrt

from hwgen.errors import DesignError
from hwgen.foreign import names
from hwgen.ir import Function, Parameter

# Spelt as a demangler spells them, with <stdint.h>'s choice first.
_SIGNED = {8: ["signed char", "char"], 16: ["short"], 32: ["int"], 64: ["long", "long long"]}
_UNSIGNED = {
    8: ["unsigned char", "char"],
    16: ["unsigned short"],
    32: ["unsigned int"],
    64: ["unsigned long", "unsigned long long"],
}
_FLOATS = {32: ["float"], 64: ["double"]}


def scalars(parameter: Parameter | None) -> list[str]:
    """Each C type that may hold one element. The first is the one that hwgen stores it in."""
    if parameter is None:
        return ["void"]
    table = _FLOATS if parameter.floating else _SIGNED if parameter.signed else _UNSIGNED
    truth = parameter.width == 1 and not parameter.signed
    return table[parameter.bits] + ["bool"] * truth


def spellings(parameter: Parameter, *, references: bool) -> list[str]:
    """Each type that a prototype may give a parameter."""
    length = parameter.length
    if length is not None:
        factors = [n for n in range(1, isqrt(length) + 1) if length % n == 0]
        rows = sorted({*factors, *(length // n for n in factors)})
        shapes = ["*", *(f" (*) [{n}]" for n in rows)] + [f" (&) [{length}]"] * references
        shapes = shapes if parameter.out else [c + s for s in shapes for c in (" const", "")]
    elif parameter.out:
        shapes = ["*"] + ["&"] * references
    else:
        shapes = [""] + [" const&"] * references
    return [scalar + shape for shape in shapes for scalar in scalars(parameter)]


def describe(function: Function) -> str:
    """The prototype that a declaration asks for, as its author would write it."""
    listed = ", ".join(_familiar(parameter) for parameter in function.parameters)
    returned = _familiar(function.returns) if function.returns else "void"
    return f"{returned} {names.parse(function.name).qualified}({listed})"


def _familiar(parameter: Parameter) -> str:
    integer = f"{'' if parameter.signed else 'u'}int{parameter.bits}_t"
    scalar = scalars(parameter)[0] if parameter.floating else integer
    if parameter.out:
        return f"{scalar} *"
    return scalar if parameter.length is None else f"const {scalar} *"


def identity(function: Function) -> str:
    """Text that differs between any two unequal declarations on one source."""
    return repr((function.name, function.parameters, function.returns, function.flags))


def check_agreement(functions: Iterable[Function]) -> None:
    """Refuses two prototypes for one name in a design, unless one source may well have both."""
    seen: dict[names.Name, list[Function]] = {}
    for function in dict.fromkeys(functions):
        namesakes = seen.setdefault(names.parse(function.name), [])
        for other in namesakes:
            together = (other.source, other.file) == (function.source, function.file)
            if describe(other) != describe(function) and not (together and _is_checked(other)):
                raise DesignError(
                    f"{function.name} is declared two ways: here as {describe(function)}, "
                    f"and at {other.where} as {describe(other)}",
                    hint="declare it once and share that, or rename one of two different functions",
                    where=function.where,
                )
        namesakes.append(function)


def is_prebuilt(function: Function) -> bool:
    return function.file is not None and function.file.suffix in (".o", ".a")


def _is_checked(function: Function) -> bool:
    """Whether a compiler or a mangled symbol will vouch for the parameters."""
    if function.file is None or not is_prebuilt(function):
        return True
    base = names.parse(function.name).base
    return f"{len(base)}{base}".encode() in function.file.read_bytes()
