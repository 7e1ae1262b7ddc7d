"""Arrays of wide Python ints to and from rows of bytes, in compiled code.

`int.to_bytes` and `int.from_bytes` take many times as long as a kernel does on a 256-bit value.
These loops read and write CPython's digits in place. Each gives None where it does not apply,
and the caller then does it the plain way.
"""

from __future__ import annotations

import ctypes
import sys
from collections import deque
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hwgen.engines import arrays
from hwgen.engines.cpu import machine
from hwgen.engines.llvm.code import Code
from hwgen.ir import Field, span

_DIGIT = sys.int_info.bits_per_digit
_KNOWN_LAYOUT = (
    sys.implementation.name == "cpython"
    and sys.version_info < (3, 15)
    and (_DIGIT, int.__basicsize__) == (30, 24)
)
# An int is its reference count, its type, its length and sign, then its digits, lowest first.
_TYPE, _LENGTH, _DIGITS = 8, 16, 24
_TAGGED = sys.version_info >= (3, 12)
"""Whether the length is shifted left by three over a sign of 2, where it used to be negated."""
_WIDEST = 2048
"""The code is straight, so it grows with the width. Past this, Python's own calls cost little."""
_AHEAD = 24
"""How many ints early each is prefetched."""
_HEADING = "i64 @convert(ptr %objects, ptr %rows, i64 %count) nounwind"
_API = """
@PyLong_Type = external global i8
declare ptr @_PyLong_New(i64)
declare ptr @PyLong_FromLongLong(i64)
declare void @Py_DecRef(ptr)
"""
_IMPORTS = ("PyLong_Type", "_PyLong_New", "PyLong_FromLongLong", "Py_DecRef")
_ARENA = 1 << 20

_anchors: deque[int] = deque(maxlen=256)
"""An int from each of the arenas that recent results filled. Python gives an empty arena back to
the system, and fresh pages would take most of the next call's time."""


def to_bytes(values: NDArray[Any], field: Field) -> NDArray[np.uint8] | None:
    """One more axis, of a row's bytes. None unless each item is a plain int that fits."""
    if not _KNOWN_LAYOUT or field.width > _WIDEST or values.dtype != object:
        return None
    rows = arrays.empty((*values.shape, field.size), "a wide input")
    return rows if _run(_pack, field, np.ascontiguousarray(values), rows) else None


def from_bytes(rows: NDArray[np.uint8], field: Field) -> NDArray[Any] | None:
    """The inverse of `to_bytes`."""
    if not _KNOWN_LAYOUT or field.width > _WIDEST:
        return None
    values = np.empty(rows.shape[:-1], object)
    _run(_unpack, field, values, np.ascontiguousarray(rows))
    step = _ARENA // 2 // (_DIGITS + 4 * _digit_count(field))
    _anchors.extend(values.flat[step::step])
    return values


def _run(
    write: Callable[[Field], Code], field: Field, values: NDArray[Any], rows: NDArray[Any]
) -> bool:
    # This kind of prototype holds the GIL, and raises any error that Python's API has set.
    prototype = ctypes.PYFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * 3)
    convert = prototype(_library(write, field)["convert"])
    return not values.size or bool(convert(values.ctypes.data, rows.ctypes.data, values.size))


@cache
def _library(write: Callable[[Field], Code], field: Field) -> Any:
    api = {
        name: ctypes.addressof(ctypes.c_char.in_dll(ctypes.pythonapi, name)) for name in _IMPORTS
    }
    return machine.load(
        machine.compile_object(f"{write(field)}{_API}", machine.host()), "convert", api
    )


def _digit_count(field: Field) -> int:
    return -(-field.width // _DIGIT)


def _pack(field: Field) -> Code:
    f, count = Code(_HEADING), _digit_count(field)
    wide = f"i{_DIGIT * count + 2}"
    nothing = f.variable(0)
    with f.loop(0, "%count") as item:
        ahead = f.i64("smin", f.i64("add", item, _AHEAD), f.i64("sub", "%count", 1))
        later = f.load(f.at("%objects", ahead, "ptr"), "ptr")
        for offset in range(0, _DIGITS + 4 * count + 48, 64):
            f.prefetch(later, offset)
        value = f.load(f.at("%objects", item, "ptr"), "ptr")
        f.leave_if(f.let(f"icmp eq ptr {value}, null"), "unfit")
        f.leave_if(f.let(f"icmp ne ptr {f.load(f.at(value, _TYPE), 'ptr')}, @PyLong_Type"), "unfit")
        header = f.load(f.at(value, _LENGTH))
        if _TAGGED:
            negative = f.i64("icmp eq", f.i64("and", header, 3), 2)
            length = f.i64("lshr", header, 3)
        else:
            negative = f.i64("icmp slt", header, 0)
            length = f.i64("smax", header, f.i64("sub", 0, header))
        f.leave_if(f.i64("icmp sgt", length, count), "unfit")
        number = "0"
        for k in range(count):
            place = f.choose(
                f.i64("icmp sgt", length, k), f.at(value, _DIGITS + 4 * k), nothing, "ptr"
            )
            digit = f.let(f"zext i32 {f.load(place, 'i32')} to {wide}")
            number = f.let(f"or {wide} {number}, {f.let(f'shl {wide} {digit}, {_DIGIT * k}')}")
        if field.signed:
            number = f.choose(negative, f.let(f"sub {wide} 0, {number}"), number, wide)
        else:
            f.leave_if(negative, "unfit")
        above = f.let(f"sub {wide} {number}, {span(field.width, field.signed).lo}")
        f.leave_if(
            f.let(f"icmp ne {wide} {f.let(f'lshr {wide} {above}, {field.width}')}, 0"), "unfit"
        )
        row = f.at("%rows", f.i64("mul", item, field.size))
        f.store(_resized(f, number, _DIGIT * count + 2, 8 * field.size), row, f"i{8 * field.size}")
    f.do("ret i64 1\nunfit:\nret i64 0")
    return f


def _unpack(field: Field) -> Code:
    f, count, bits = Code(_HEADING), _digit_count(field), 8 * field.size
    wide, made = f"i{bits}", f.reserve("ptr")
    with f.loop(0, "%count") as item:
        row = f.at("%rows", f.i64("mul", item, field.size))

        def magnitude() -> tuple[str, str]:
            """Loaded anew after a call, which would have it saved on the stack."""
            number = f.load(row, wide)
            negative = f.let(f"icmp slt {wide} {number}, 0") if field.signed else "0"
            return f.choose(negative, f.let(f"sub {wide} 0, {number}"), number, wide), negative

        small = f.let(f"icmp ult {wide} {magnitude()[0]}, {2**63}")
        with f.when(small):  # Python shares its small ints
            f.store(f.let(f"call ptr @PyLong_FromLongLong(i64 {f.load(row)})"), made, "ptr")
        with f.when(f.let(f"xor i1 {small}, 1")):
            value = f.let(f"call ptr @_PyLong_New(i64 {count})")
            f.leave_if(f.let(f"icmp eq ptr {value}, null"), "full")
            (number, negative), length = magnitude(), "0"
            for k in range(count):
                digit = _resized(f, f.let(f"lshr {wide} {number}, {_DIGIT * k}"), bits, 32)
                digit = f.let(f"and i32 {digit}, {(1 << _DIGIT) - 1}")
                f.store(digit, f.at(value, _DIGITS + 4 * k), "i32")
                length = f.choose(f.let(f"icmp ne i32 {digit}, 0"), k + 1, length)
            if _TAGGED:
                header = f.i64("or", f.i64("shl", length, 3), f.choose(negative, 2, 0))
            else:
                header = f.choose(negative, f.i64("sub", 0, length), length)
            f.store(header, f.at(value, _LENGTH))
            f.store(value, made, "ptr")
        new, place = f.load(made, "ptr"), f.at("%objects", item, "ptr")
        f.leave_if(f.let(f"icmp eq ptr {new}, null"), "full")
        f.do(f"call void @Py_DecRef(ptr {f.load(place, 'ptr')})")
        f.store(new, place, "ptr")
    f.do("ret i64 1\nfull:\nret i64 0")
    return f


def _resized(f: Code, number: str, bits: int, to: int) -> str:
    op = "bitcast" if bits == to else "sext" if bits < to else "trunc"
    return f.let(f"{op} i{bits} {number} to i{to}")
