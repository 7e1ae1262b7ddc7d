"""The glue that checks a struct, a wide integer or a 16-bit float against C's own type for it.

The compiler answers every question, so the checks hold on the host and on a GPU alike. Each check
stands under a `#line` whose file name says what is wrong if that check does not compile.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise
from math import prod
from typing import NamedTuple

from hwgen.foreign.prototypes import familiar, scalars, wide_scalar
from hwgen.ir import Compound

MISMATCH = "hwgen: the prototype differs"
"""What the compiler says if the function is there, but not as it was declared."""
REASON = re.compile("<hwgen: (.*?)>")
UNMARKED = '#line 1 "glue.h"'


class Leaf(NamedTuple):
    """Where a column lies in a value: C expressions for its offset, and for each axis's step."""

    offset: str
    steps: tuple[str, ...]
    axes: tuple[int, ...]
    dense: bool = False
    """Whether the last axis is one of scalars, and not one of structs."""


def because(reason: str, line: str) -> str:
    return f'#line 1 "<hwgen: {reason}>"\n{line}'


def require(condition: str, reason: str) -> str:
    return because(reason, f'HWGEN_ASSERT({condition}, "{MISMATCH}");')


def reason_in(output: str) -> str | None:
    """Why a compiler's first error came about, if that is in one of these checks."""
    first = re.match(r"(?s).*?\berror\b[^\n]*?: [^\n]*", output)
    found = REASON.search(first[0]) if first else None
    return found[1] if found else None


def size(value: Compound, stem: str) -> str:
    return f"({prod(value.axes)} * {_unit_size(value, stem)})"


def _unit_size(value: Compound, stem: str) -> str:
    return str(value.unit.bits // 8) if value.unit else f"sizeof({stem}_unit)"


def leaves(value: Compound, stem: str, outer: Leaf = Leaf("0", (), ())) -> Iterator[Leaf]:  # noqa: B008
    """One for each of `value.columns()`."""
    unit, axes = _unit_size(value, stem), value.axes
    steps = tuple(f"{prod(axes[k + 1 :])} * {unit}" for k in range(len(axes)))
    inner = Leaf(outer.offset, outer.steps + steps, outer.axes + axes)
    if value.unit:
        yield inner._replace(dense=bool(axes))
    for index, (_, member) in enumerate(value.fields):
        offset = f"{inner.offset} + {stem}_{index}_at"
        yield from leaves(member, f"{stem}_{index}", inner._replace(offset=offset))


def checks(value: Compound, stem: str, what: str, language: str, returned: bool) -> Iterator[str]:
    """For a parameter or result whose type is named `stem`. They name its element `stem_unit`."""
    wrong = f"{what} is not {familiar(value)}"
    if value.fields:
        wrong = f"{what} is not {'an array of structs' if value.shape else 'a plain struct'}"
    yield because(wrong, f"typedef HWGEN_TARGET({stem}) {stem}_whole;")
    yield from _unit(value, stem, what, wrong, language)
    if returned:
        yield require(f"!HWGEN_IS_INDIRECT({stem})", f"{what} is not returned by value")
    elif value.out:
        writable = f"HWGEN_IS_INDIRECT({stem}) && !HWGEN_IS_CONST({stem}_unit)"
        yield require(writable, f"{what} is an Out, but the function cannot write to it")
    elif not value.fields and not value.axes:
        yield require(f"!HWGEN_IS_POINTER({stem})", wrong)
    whole = f"HWGEN_IS_POINTER({stem}) || sizeof({stem}_whole) == {size(value, stem)}"
    yield require(whole, wrong_length(value, what))


def wrong_length(value: Compound, what: str) -> str:
    count = prod(value.axes)
    noun = "word" if value.words else "element"
    lengths = " by ".join(map(str, value.axes)) or "1"
    return f"{what} does not have {lengths} {noun}{'s' * (count != 1)}"


def _unit(value: Compound, stem: str, what: str, wrong: str, language: str) -> Iterator[str]:
    """Goes from `stem_whole` through any arrays to `stem_unit`, and checks what that is."""
    levels = [f"{stem}_whole", *(f"{stem}_in{k}" for k in range(len(value.axes)))]
    for outer, inner in pairwise(levels):
        yield because(wrong, f"typedef HWGEN_ELEMENT({outer}) {inner};")
    unit = f"{stem}_unit"
    yield f"typedef {f'HWGEN_PARTS({levels[-1]})' if value.fields else levels[-1]} {unit};"
    if value.fields:
        yield require(f"HWGEN_IS_RECORD({unit})", wrong)
        yield from _fields(value, stem, what, language)
    else:
        yield require(" || ".join(_scalar_tests(value, unit)), wrong)
    # C may give several axes as one, but may not cut them differently.
    rows = {prod(value.axes[k:]) for k in range(len(value.axes))}
    for level in levels[:-1]:
        sizes = [f"sizeof({level}) == {n} * {_unit_size(value, stem)}" for n in sorted(rows)]
        yield require(" || ".join([f"!HWGEN_IS_ARRAY({level})", *sizes]), wrong_length(value, what))


def _scalar_tests(value: Compound, unit: str) -> Iterator[str]:
    assert value.scalar and value.unit
    for name in [*scalars(value), *wide_scalar(value)]:
        same = f"HWGEN_SAME({unit}, {'HWGEN_BOOL' if name == 'bool' else name})"
        yield f"({same} && ((char)-1 < 0) == {value.scalar.signed:d})" if name == "char" else same
    if not (value.words or value.native or value.scalar.floating):
        yield f"(HWGEN_IS_ENUM({unit}) && sizeof({unit}) == {value.unit.bits // 8})"


def _fields(value: Compound, stem: str, what: str, language: str) -> Iterator[str]:
    record = f"{stem}_unit"
    members = [(name, field, f"{stem}_{k}") for k, (name, field) in enumerate(value.fields)]
    for name, _, own in members:
        use = f"typedef HWGEN_TYPE_OF(((void)(({record} *)0)->{name}, 0)) {own}_exists;"
        yield because(f"{what} has no field {name}", use)
    for name, field, own in members:
        label = f"the field {name} of {what}"
        offset = f"enum {{ {own}_at = __builtin_offsetof({record}, {name}) }};"
        yield because(f"{label} is a bit-field, or has no offset", offset)
        yield f"typedef HWGEN_MEMBER({record}, {name}) {own}_whole;"
        wrong = f"{label} is not {familiar(field)}"
        yield from _unit(field, own, label, wrong, language)
        yield require(f"sizeof({own}_whole) == {size(field, own)}", wrong_length(field, label))
    for (earlier, _, before), (name, _, own) in pairwise(members):
        yield require(f"+{before}_at < +{own}_at", f"{what} does not have {earlier} before {name}")
    extra = f"{what} has more fields than were declared"
    yield require(f"{members[0][2]}_at == 0", extra)
    yield from _no_more(record, [name for name, _ in value.fields], extra, language)
    end = "0"
    for name, field, own in members:
        expected = _rounded(end, f"{own}_whole", field)
        moved = f"{what} is packed or has unusual padding, which moves its field {name}"
        yield require(f"{own}_at == {expected}", moved)
        end = f"{own}_at + sizeof({own}_whole)"
    ending = f"{what} is packed, or has more after its field {members[-1][0]}"
    yield require(f"sizeof({record}) == {_rounded(end, record, value)}", ending)


def _no_more(record: str, names: list[str], reason: str, language: str) -> Iterator[str]:
    """A field that was not declared may hide in the padding, where no size or offset shows it."""
    if language == "c":
        excess = ", ".join(["{0}"] * (len(names) + 1))
        test = f"HWGEN_HAS_FEWER({record}, {names[0]}, {excess})"
        check = f'static void {record}_count(void) {{ HWGEN_ASSERT({test}, "{MISMATCH}"); }}'
        yield because(reason, check)
        return
    excess = ", ".join(["{}"] * (len(names) + 1))
    yield f"template <class hwgen_T> decltype(hwgen_T{{{excess}}}, 'a') {record}_more(int);"
    yield f"template <class hwgen_T> long {record}_more(...);"
    yield require(f"!__is_aggregate({record}) || sizeof({record}_more<{record}>(0)) > 1", reason)


def _rounded(offset: str, type: str, value: Compound) -> str:
    """The next place where a value may start."""
    least = max(column.bits for column in value.columns()) // 8
    step = f"(__alignof__({type}) > {least} ? __alignof__({type}) : {least})"
    return f"({offset} + {step} - 1) / {step} * {step}"
