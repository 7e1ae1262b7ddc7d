"""The C types that a declaration stands for, and whether two declarations agree."""

from __future__ import annotations

from collections.abc import Iterable
from math import isqrt, prod

from hwgen.errors import DesignError
from hwgen.foreign import names
from hwgen.ir import Compound, Function, Parameter

# Spelt as a demangler spells them, with <stdint.h>'s choice first.
_SIGNED = {8: ["signed char", "char"], 16: ["short"], 32: ["int"], 64: ["long", "long long"]}
_UNSIGNED = {
    8: ["unsigned char", "char"],
    16: ["unsigned short"],
    32: ["unsigned int"],
    64: ["unsigned long", "unsigned long long"],
}
_FLOATS = {32: ["float"], 64: ["double"]}


def scalars(parameter: Parameter | Compound | None) -> list[str]:
    """Each C type that may hold one element or word. hwgen stores a `Parameter` in the first."""
    if parameter is None:
        return ["void"]
    if isinstance(parameter, Compound):
        if parameter.scalar is None:
            return []
        if parameter.words:
            return _UNSIGNED[64] + _SIGNED[64] * parameter.scalar.signed
        native = [f"hwgen{parameter.native}"] if parameter.native else []  # see the preludes
        return native + scalars(parameter.scalar)
    table = _FLOATS if parameter.floating else _SIGNED if parameter.signed else _UNSIGNED
    truth = parameter.width == 1 and not parameter.signed
    return table[parameter.bits] + ["bool"] * truth


def wide_scalar(parameter: Parameter | Compound | None) -> list[str]:
    """The type that holds a value of two words in one piece, if this is such a value."""
    if isinstance(parameter, Compound) and parameter.scalar and parameter.words == 2:
        return ["__int128" if parameter.scalar.signed else "unsigned __int128"]
    return []


def spellings(parameter: Parameter | Compound, *, references: bool) -> list[str]:
    """Each type that a prototype may give a parameter. For a compound, the likeliest."""
    if isinstance(parameter, Compound):
        pointers = ["*"] if parameter.out else [" const*", "*"]
        single = ["*", "&"] if parameter.out else ["", " const&"]
        whole = [
            t + s for t in wide_scalar(parameter) for s in (pointers if parameter.shape else single)
        ]
        return whole + [
            t + s for s in (pointers if parameter.axes else single) for t in scalars(parameter)
        ]
    length = parameter.length
    if length is not None:
        factors = [n for n in range(1, isqrt(length) + 1) if length % n == 0]
        rows = sorted({*factors, *(length // n for n in factors)})
        if nested := parameter.shape:  # C may give several axes as one, but not cut them otherwise
            rows = [prod(nested[k:]) for k in reversed(range(len(nested)))]
        inner = [*(f"[{n}]" for n in rows), *[_lengths(nested[1:])] * (len(nested) > 2)]
        shapes = ["*", *(f" (*) {row}" for row in dict.fromkeys(inner))] + [
            f" (&) [{length}]"
        ] * references
        shapes = shapes if parameter.out else [c + s for s in shapes for c in (" const", "")]
    elif parameter.out:
        shapes = ["*"] + ["&"] * references
    else:
        shapes = [""] + [" const&"] * references
    return [scalar + shape for shape in shapes for scalar in scalars(parameter)]


def _lengths(axes: Iterable[int]) -> str:
    return "".join(f"[{length}]" for length in axes)


def describe(function: Function) -> str:
    """The prototype that a declaration asks for, as its author would write it."""
    listed = ", ".join(familiar(parameter) for parameter in function.parameters)
    returned = familiar(function.returns) if function.returns else "void"
    returned = next(iter(wide_scalar(function.returns)), returned)
    return f"{returned} {names.parse(function.name).qualified}({listed})"


def familiar(parameter: Parameter | Compound, name: str = "") -> str:
    """A parameter's type, or with a name the declaration of a field."""
    if isinstance(parameter, Compound):
        fields = "".join(f"{familiar(field, own)}; " for own, field in parameter.fields)
        unit = familiar(parameter.unit) if parameter.unit else f"struct {{ {fields}}}"
        if parameter.words == 2 and not parameter.out and not parameter.shape and not name:
            return f"{wide_scalar(parameter)[0]} or {unit}[2]"
        lengths = _lengths(parameter.axes) or " *" * parameter.out
        return f"{parameter.native or unit}{' ' * bool(name)}{name}{lengths}"
    integer = f"{'' if parameter.signed else 'u'}int{parameter.bits}_t"
    scalar = scalars(parameter)[0] if parameter.floating else integer
    if parameter.shape:
        return f"{'const ' * (not parameter.out)}{scalar}{_lengths(parameter.shape)}"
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


def has_compounds(function: Function) -> bool:
    return any(isinstance(p, Compound) for p in (function.returns, *function.parameters))


def is_prebuilt(function: Function) -> bool:
    return function.file is not None and function.file.suffix in (".o", ".a")


def _is_checked(function: Function) -> bool:
    """Whether a compiler or a mangled symbol will vouch for the parameters."""
    if function.file is None or not is_prebuilt(function):
        return True
    base = names.parse(function.name).base
    return f"{len(base)}{base}".encode() in function.file.read_bytes()
