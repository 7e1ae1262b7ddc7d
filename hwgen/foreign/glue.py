"""The C and C++ text that checks a function's prototype and gives it hwgen's entry points."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import count, product
from pathlib import Path
from typing import NamedTuple

from hwgen.foreign import compounds, names, written
from hwgen.foreign.compounds import MISMATCH
from hwgen.foreign.prototypes import is_prebuilt, scalars, spellings, wide_scalar
from hwgen.foreign.written import Statement
from hwgen.ir import Compound, Function, Parameter

PRELUDES = {
    "c": Path(__file__).with_name("prelude.h"),
    "c++": Path(__file__).with_name("prelude.hpp"),
}
"""What glue needs. It goes before the user's source, out of reach of its macros."""

_MOST_GUESSES = 32
_OLD_STYLE = "it is in the old K&R style, so write the type of each parameter inside the brackets"
_Access = Callable[[int, Sequence[str], Sequence[int]], str]
"""An element in the caller's memory, from its column's number, its indices and their lengths."""
_Port = tuple[Parameter | Compound, str, str]
"""A parameter or the result, the name of its variable, and the name of its type."""


class Place(NamedTuple):
    """Where a column lies in the caller's memory. The distances are in bytes."""

    pointer: int
    offset: int
    row: int
    """From one call to the next."""
    steps: tuple[int, ...]
    """Along each of the column's own axes. A `Parameter` has at most one."""


class _Element(NamedTuple):
    """An element of a column, in a variable of the glue."""

    column: Parameter
    axes: tuple[int, ...]
    text: str
    """It has `{}` for each index."""
    dense: bool
    """Whether those along the last axis lie side by side."""


def batch_entry(
    function: Function, symbol: str, language: str, known: Sequence[Statement] = ()
) -> str:
    """The package's entry point. For compounds in C, `known` has the source's declarations."""

    def access(column: int, indices: Sequence[str], axes: Sequence[int]) -> str:
        flat = "0"
        for index, length in zip(indices, axes):
            flat = index if flat == "0" else f"({flat} * {length} + {index})"
        return f"hwgen_p{column}[{f'{flat} * hwgen_n + ' * (flat != '0')}hwgen_i]"

    columns = enumerate(function.inputs + function.outputs)
    parameters = ["long long hwgen_n", *(f"{_c(p)} *__restrict hwgen_p{k}" for k, p in columns)]
    body = _calls(function, symbol, language, access)
    return _check(function, symbol, language, known) + _definition(
        symbol, parameters, body, language
    )


def map_entry(
    function: Function,
    symbol: str,
    language: str,
    known: Sequence[Statement],
    places: Sequence[Place],
) -> str:
    """Makes the calls from one row up to another, in place, and wraps each result to its width."""
    columns = function.inputs + function.outputs

    def access(column: int, indices: Sequence[str], _: Sequence[int]) -> str:
        pointer, offset, row, steps = places[column]
        terms = "".join(f" + {index} * {step}L" for index, step in zip(indices, steps))
        return f"*({symbol}_c{column} *)(hwgen_p{pointer} + hwgen_i * {row} + {offset}{terms})"

    # The fields of a NumPy record need not be aligned.
    types = "".join(
        f"typedef {_c(p)} {symbol}_c{k} __attribute__((aligned(1), may_alias));\n"
        for k, p in enumerate(columns)
    )
    pointers = [f"char *__restrict hwgen_p{k}" for k in sorted({p.pointer for p in places})]
    parameters = ["long long hwgen_first", "long long hwgen_n", *pointers]
    body = _calls(function, symbol, language, access, places)
    check = _check(function, symbol, language, known) + "".join(_kept(function, symbol, language))
    return check + types + _definition(symbol, parameters, body, language)


def dpi_entry(function: Function, symbol: str, batch: str, language: str) -> str:
    """One call, as SystemVerilog's DPI makes it: a float travels as an integer's bits."""
    parameters, arguments = [], ["1"]
    for index, parameter in enumerate(function.inputs + function.outputs):
        by_value = index < len(function.inputs) and _by_value(parameter)
        bits = _c(Parameter(parameter.bits, signed=True))
        parameters.append(f"{bits} {'' if by_value else '*'}hwgen_p{index}")
        arguments.append(f"({_c(parameter)} *){'&' * by_value}hwgen_p{index}")
    return _definition(symbol, parameters, [f"{batch}({', '.join(arguments)});"], language)


def _definition(symbol: str, parameters: Sequence[str], body: Sequence[str], language: str) -> str:
    linkage = 'extern "C" ' if language == "c++" else ""
    head = f"{linkage}void {symbol}({', '.join(parameters) or 'void'}) {{"
    return "\n  ".join([head, *body]) + "\n}\n"


def _c(parameter: Parameter) -> str:
    return scalars(parameter)[0]


def _by_value(parameter: Parameter) -> bool:
    return parameter.length is None and not parameter.out


def _calls(
    function: Function,
    symbol: str,
    language: str,
    access: _Access,
    places: Sequence[Place] | None = None,
) -> list[str]:
    """The loop of calls and copies, for `map` if there are `places`.

    Every name in it has a prefix, to keep clear of macros.
    """
    ports = [(p, f"hwgen_v{k}", f"{symbol}_t{k}") for k, p in enumerate(function.parameters)]
    inputs, outputs = [p for p in ports if not p[0].out], [p for p in ports if p[0].out]
    result = [(function.returns, "(&hwgen_r)", f"{symbol}_r")] if function.returns else []
    once: list[str] = []
    before: list[str] = []
    after: list[str] = []
    first = 0
    for position, (value, local, stem) in enumerate([*inputs, *result, *outputs]):
        elements, out = list(_elements(value, local, stem)), position >= len(inputs)
        copies = [_copy(e, k, access, out, bool(places)) for k, e in enumerate(elements, first)]
        if places and isinstance(value, Parameter) and value.length:
            before += _in_place(value, local, stem, access(first, ["0"], ()), copies)
            after += copies * (out and value.width < value.bits)
        elif out:
            before += [_storage(value, local, stem)] * value.out
            after += copies
        elif places and isinstance(value, Compound) and not places[first].row:
            # All calls share this value, and it may be large.
            once += [_storage(value, local, stem), *copies]
            again = " ".join([f"__builtin_memset({local}, 0, sizeof {local});", *copies])
            before.append(f"if (!{stem}_kept) {{ {again} }}")
        else:
            before += [_storage(value, local, stem), *copies]
        first += len(elements)
    body = [f"  {line}" for line in [*before, _call(function, symbol, language, ports), *after]]
    start = f"long long hwgen_i = {0 if places is None else 'hwgen_first'};"
    return [start, *once, "for (; hwgen_i < hwgen_n; hwgen_i++) {", *body, "}"]


def _in_place(value: Parameter, local: str, stem: str, start: str, copies: list[str]) -> list[str]:
    """Passes an array where it lies, unless it is an input that the function may change."""
    lines = [f"{_c(value)} *{local} = ({_c(value)} *)&{start};"]
    if value.out:
        return [*lines, f"__builtin_memset({local}, 0, {value.elements}L * sizeof *{local});"]
    copy = " ".join([f"{local} = {local}_copy;", *copies])
    return [*lines, _storage(value, f"{local}_copy", stem), f"if (!{stem}_kept) {{ {copy} }}"]


def _copy(element: _Element, number: int, access: _Access, out: bool, mapped: bool) -> str:
    """Copies a column to or from the caller. Only `map` leaves the wrapping of results to it."""
    column, axes, own, dense = element
    wraps = out and column.width < column.bits and (mapped or column.unfit is not None)
    # Word by word, GCC would move an `__int128` through memory, which stalls the processor.
    at_once = mapped and dense and not wraps
    # Code for a GPU would keep even a loop of one turn.
    turns = (*axes[:-1], 1) if at_once else axes
    indices = [f"hwgen_k{k}" if length > 1 else "0" for k, length in enumerate(turns)]
    inside, outside = own.format(*indices), access(number, indices, axes)
    target, source = (outside, inside) if out else (inside, outside)
    text = f"{target} = {_wrapped(source, column) if wraps else source};"
    if at_once:
        text = f"__builtin_memcpy(&{target}, &{source}, {axes[-1] * column.bits // 8});"
    for index, length in reversed(list(zip(indices, turns))):
        if length > 1:
            text = f"{{ int {index}; for ({index} = 0; {index} < {length}; {index}++) {text} }}"
    return text


def _call(function: Function, symbol: str, language: str, ports: Sequence[_Port]) -> str:
    if language == "c":
        arguments = [_c_argument(*port) for port in ports]
        call = f"({names.parse(function.name).qualified})({', '.join(arguments)})"
    else:
        kind = _pointer_type(symbol)
        arguments = [
            f"hwgen_glue::Argument<{k}, {kind}>::from(hwgen_v{k})" for k in range(len(ports))
        ]
        call = f"{symbol}_target({', '.join(arguments)})"
    if isinstance(function.returns, Compound):
        call = f"{symbol}_r hwgen_r {_aligned(f'{symbol}_r')} = {call}"
    elif function.returns:
        call = f"{_c(function.returns)} hwgen_r = ({_c(function.returns)}){call}"
    return f"{call};"


def _elements(value: Parameter | Compound, local: str, stem: str) -> Iterator[_Element]:
    if isinstance(value, Parameter):
        own = f"{local}[{{}}]" if value.length else f"*{local}"
        yield _Element(value, (value.length,) if value.length else (), own, bool(value.length))
        return
    for column, leaf in zip(value.columns(), compounds.leaves(value, stem)):
        terms = "".join(f" + {{}} * {step}" for step in leaf.steps)
        own = f"*({_c(column)} *)((char *){local} + {leaf.offset}{terms})"
        yield _Element(column, leaf.axes, own, leaf.dense)


def _wrapped(element: str, column: Parameter) -> str:
    """The low bits of an integer with their sign extended, or else the column's `unfit`."""
    mask, sign = (1 << column.width) - 1, column.signed << column.width >> 1
    low = f"({_c(column)})((({element} & {mask}) ^ {sign}) - {sign})"
    return low if column.unfit is None else f"({low} == {element} ? {element} : {column.unfit})"


def _storage(value: Parameter | Compound, local: str, stem: str) -> str:
    """An `Out` starts as zero. So does padding, which a function may well copy or hash."""
    if isinstance(value, Parameter):
        return f"{_c(value)} {local}[{value.elements}]{' = {0}' * value.out};"
    zero = " = {0}" * (value.out or bool(value.fields))
    return f"unsigned char {local}[{compounds.size(value, stem)}] {_aligned(f'{stem}_unit')}{zero};"


def _aligned(type: str) -> str:
    return f"__attribute__((aligned(__alignof__({type}) > 8 ? __alignof__({type}) : 8)))"


def _c_argument(value: Parameter | Compound, local: str, stem: str) -> str:
    if isinstance(value, Parameter):
        return f"*{local}" if _by_value(value) else f"(void *){local}"
    return f"__builtin_choose_expr(HWGEN_IS_INDIRECT({stem}), (void *){local}, *({stem} *){local})"


def _pointer_type(symbol: str) -> str:
    return f"decltype(hwgen_glue::Only::one({symbol}_target))"


def _compounds(function: Function, symbol: str) -> Iterator[tuple[int | None, Compound, str, str]]:
    """Each one's position (None for the result), the name of its type, and what errors call it."""
    for index, value in enumerate(function.parameters):
        if isinstance(value, Compound):
            yield index, value, f"{symbol}_t{index}", f"parameter {index + 1}"
    if isinstance(function.returns, Compound):
        yield None, function.returns, f"{symbol}_r", "the result"


def _check(function: Function, symbol: str, language: str, known: Sequence[Statement]) -> str:
    name = names.parse(function.name)
    special = list(_compounds(function, symbol))
    if language == "c":
        lines = list(_c_types(function, name, symbol, known)) if special else []
        lines.append(_c_check(function, name, symbol))
    else:
        lines, kind = [_cpp_check(function, name, symbol)], _pointer_type(symbol)
        for index, _, stem, _ in special:
            type = (
                f"Signature<{kind}>::result"
                if index is None
                else f"Argument<{index}, {kind}>::type"
            )
            lines.append(f"typedef hwgen_glue::{type} {stem};")
    for index, value, stem, what in special:
        lines += [*compounds.checks(value, stem, what, language, index is None), compounds.UNMARKED]
    return "\n".join([*lines, ""])


def _c_types(
    function: Function, name: names.Name, symbol: str, known: Sequence[Statement]
) -> Iterator[str]:
    """Names the type that C has for each compound. The check of the prototype confirms them."""
    listed = next((listed for _, listed in written.prototypes(known, name.base)), [])
    if len(listed) != len(function.parameters):
        yield compounds.require("0", "the number of parameters differs")
        return
    for index, _, stem, what in _compounds(function, symbol):
        if index is None:
            arguments = ", ".join(
                f"*({symbol}_t{k} *)0" if isinstance(p, Compound) else "0"
                for k, p in enumerate(function.parameters)
            )
            line = f"typedef __typeof__(({name.qualified})({arguments})) {stem};"
            yield compounds.because("the parameters differ", line)
        else:
            line = written.typedef(listed, index, stem)
            yield compounds.because(f"the type of {what} cannot be read", line)
    yield compounds.UNMARKED


def stated_lengths(function: Function, symbol: str, known: Sequence[Statement]) -> str:
    """For C++, checks on the lengths that the parameters were written with, as in `x[4]`.

    They follow the entry. Their text may mean nothing outside its template or class, so only a
    failed assertion counts.
    """
    name = names.parse(function.name)
    scope = name.template.removesuffix(name.base).removesuffix("::")
    lines, numbers = [], count()
    for _, listed in written.prototypes(known, name.base):
        for index, value, stem, what in _compounds(function, symbol):
            if index is None or len(listed) != len(function.parameters) or not value.axes:
                continue
            if {"*", "&"} & set(listed[index]):
                continue
            taken = f"hwgen_glue::Signature<{_pointer_type(symbol)}>::parameters"
            fits = (
                f"!hwgen_glue::OneOf<{taken}, void({', '.join(listed)})>::value"
                f" || HWGEN_IS_POINTER(hwgen_T) || sizeof(hwgen_T) == {compounds.size(value, stem)}"
            )
            lines += [
                f"namespace {symbol}_n{next(numbers)} {{",
                f"using namespace {scope};" * bool(scope),
                written.typedef(listed, index, "hwgen_T"),
                compounds.require(fits, compounds.wrong_length(value, what)),
                "}\n",
            ]
    return "\n".join(lines)


def _kept(function: Function, symbol: str, language: str) -> Iterator[str]:
    """Defines `stem_kept` for each array and compound: whether the function only reads it."""
    for index, value in enumerate(function.parameters):
        stem = f"{symbol}_t{index}"
        if value.out or (isinstance(value, Parameter) and not value.length):
            continue
        if isinstance(value, Compound):
            kept = f"!HWGEN_IS_INDIRECT({stem}) || HWGEN_IS_CONST({stem}_unit)"
        elif is_prebuilt(function):  # its prototype may be a guess
            kept = "0"
        elif language == "c++":
            yield f"typedef hwgen_glue::Argument<{index}, {_pointer_type(symbol)}>::type {stem};\n"
            kept = f"HWGEN_IS_CONST(HWGEN_TARGET({stem}))"
        else:
            types = [t for t in spellings(value, references=False) if "const" in t]
            yield _any_of(types, f"{stem}_const") + "\n"
            listed = [
                f"{symbol}_t{k}{'_const' * (k == index)}" for k in range(len(function.parameters))
            ]
            kept = _c_fits(function, symbol, ", ".join(listed))
        yield f"enum {{ {stem}_kept = {kept} }};\n"


def _c_check(function: Function, name: names.Name, symbol: str) -> str:
    lines = [
        _any_of(spellings(value, references=False), f"{symbol}_t{index}")
        for index, value in enumerate(function.parameters)
        if isinstance(value, Parameter)
    ]
    lists = [", ".join(f"{symbol}_t{k}" for k in range(len(function.parameters)))]
    lists += [] if name.parameters is None else [name.parameters]
    lines += _prototyped(function, symbol)
    lines += [f'_Static_assert({_c_fits(function, symbol, each)}, "{MISMATCH}");' for each in lists]
    if not function.parameters:  # `f()` is right for these, unless an old definition has some
        again = f"extern __typeof__(({name.qualified})()) ({name.qualified})(void);"
        lines += [compounds.because(_OLD_STYLE, again), compounds.UNMARKED]
    # Without this, C's `inline` alone defines nothing for a call that is not inlined.
    return "\n".join([*lines, f"extern __typeof__({name.qualified}) {name.qualified};", ""])


def _prototyped(function: Function, symbol: str) -> list[str]:
    """A function with no prototype is compatible with almost any parameters, even made-up ones."""
    if not function.parameters:
        return []
    fits_any = _c_fits(function, symbol, "struct hwgen_nothing *")
    return [compounds.require(f"!({fits_any})", _OLD_STYLE), compounds.UNMARKED]


def _any_of(types: Sequence[str], name: str) -> str:
    # A transparent union is compatible with each of its members, which spares listing every
    # combination of const, long long and so on.
    types = [f"__typeof__({t.replace('bool', '_Bool')})" for t in types]
    if len(types) == 1:
        return f"typedef {types[0]} {name};"
    members = " ".join(f"{t} hwgen_m{n};" for n, t in enumerate(types))
    return f"typedef union __attribute__((transparent_union)) {{ {members} }} {name};"


def _c_fits(function: Function, symbol: str, parameters: str) -> str:
    results = [t.replace("bool", "_Bool") for t in scalars(function.returns)]
    results = [f"{symbol}_r"] if isinstance(function.returns, Compound) else results
    actual = f"__typeof__({names.parse(function.name).qualified})"
    return " || ".join(
        f"__builtin_types_compatible_p({actual}, {result} ({parameters or 'void'}))"
        for result in results
    )


def _cpp_check(function: Function, name: names.Name, symbol: str) -> str:
    """Defines `symbol_target`: the only function of that name, or the overload that fits."""
    lists = [name.parameters] if name.parameters is not None else _guesses(function)
    choices = [] if name.parameters is not None else [f"hwgen_T::one(&{name.qualified})"]
    choices += [
        f"static_cast<typename hwgen_glue::Delayed<{result} (*)({listed}), hwgen_T>::type>"
        f"(&{name.qualified})"
        for listed in lists
        for result in wide_scalar(function.returns) or scalars(function.returns)
    ]
    if not scalars(function.returns):  # a struct, which has no name here
        choices += [
            f"hwgen_glue::Delayed<hwgen_glue::Taking<void({listed})>, hwgen_T>::type"
            f"::one(&{name.qualified})"
            for listed in lists
        ]
    lines = [
        f"template <class hwgen_T> constexpr auto {symbol}_find(hwgen_glue::Rank<{rank}>)"
        f" -> decltype({choice}) {{ return {choice}; }}"
        for rank, choice in enumerate(reversed([*choices, "0"]))
    ]
    found = f"{symbol}_find<hwgen_glue::Only>(hwgen_glue::Rank<{len(choices)}>())"
    types = [scalars(function.returns)]
    types += [spellings(parameter, references=True) for parameter in function.parameters]
    declared = ", ".join(
        "hwgen_glue::Any" if isinstance(p, Compound) else f"hwgen_glue::Types<{', '.join(each)}>"
        for p, each in zip((function.returns, *function.parameters), types)
    )
    fits = f"hwgen_glue::Fits<decltype(hwgen_glue::Only::one({found})), {declared}>::value"
    lines += [
        f'static_assert(!hwgen_glue::OneOf<decltype({found}), int>::value, "{MISMATCH}");',
        f'static_assert({fits}, "{MISMATCH}");',
        f"static constexpr auto {symbol}_target = {found};",
    ]
    return "\n".join([*lines, ""])


def _guesses(function: Function) -> list[str]:
    """Parameter lists to try on overloads, the likeliest first. Equal types are spelt alike."""
    kinds = {
        parameter: [t for t in spellings(parameter, references=True) if "(*)" not in t]
        for parameter in function.parameters
    }
    guesses: list[tuple[dict[Parameter | Compound, str], int]] = [({}, 0)]
    for parameter, types in kinds.items():
        grown = [
            ({**chosen, parameter: spelling}, cost + rank)
            for (chosen, cost), (rank, spelling) in product(guesses, enumerate(types))
        ]
        guesses = sorted(grown, key=lambda guess: guess[1])[:_MOST_GUESSES]
    return [", ".join(chosen[p] for p in function.parameters) for chosen, _ in guesses]
