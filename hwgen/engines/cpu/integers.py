"""Arrays of wide Python ints to and from rows of bytes, in compiled code.

`int.to_bytes` and `int.from_bytes` take many times as long as a kernel does on a 256-bit value.
These loops read and write CPython's digits in place. Each gives None where it does not apply,
and the caller then does it the plain way.
"""

from __future__ import annotations

import ctypes
import sys
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hwgen.engines.cpu import machine
from hwgen.engines.llvm.code import Code
from hwgen.ir import Field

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
_SLACK = 16
"""The loops move eight bytes at a time, and so reach past the end of a number."""
_PARAMETERS = "ptr %objects, ptr %rows, i64 %count, i64 %limbs, i64 %width, i64 %signed, ptr %extra"


def to_bytes(values: NDArray[Any], field: Field) -> NDArray[np.uint8] | None:
    """One more axis, of a row's bytes. None unless each item is a plain int that fits."""
    if not _KNOWN_LAYOUT or values.dtype != object:
        return None
    values = np.require(values, requirements="C")
    rows = np.zeros(values.size * field.size + _SLACK, np.uint8)
    if not _run("pack", values, rows, field, id(int)):
        return None
    return rows[:-_SLACK].reshape(*values.shape, field.size)


def from_bytes(rows: NDArray[np.uint8], field: Field) -> NDArray[Any] | None:
    """The inverse of `to_bytes`."""
    if not _KNOWN_LAYOUT:
        return None
    values, number = np.empty(rows.shape[:-1], object), np.zeros(field.size + _SLACK, np.uint8)
    _run("unpack", values, np.ascontiguousarray(rows), field, number.ctypes.data)
    return values


def _run(name: str, values: NDArray[Any], rows: NDArray[Any], field: Field, extra: int) -> bool:
    # This kind of prototype holds the GIL, and raises any error that Python's API has set.
    prototype = ctypes.PYFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * 7)
    numbers = values.size, field.size // 8, field.width, field.signed, extra
    function = prototype(_library(name)[name])
    return not values.size or bool(function(values.ctypes.data, rows.ctypes.data, *numbers))


@cache
def _library(name: str) -> Any:
    text = {"pack": _pack, "unpack": _unpack}[name]()
    used = ("_PyLong_New", "PyLong_FromLongLong", "Py_DecRef")
    api = {n: ctypes.cast(getattr(ctypes.pythonapi, n), ctypes.c_void_p).value or 0 for n in used}
    return machine.load(machine.compile_object(text, machine.host()), name, api)


def _negate(f: Code, number: str) -> None:
    carry = f.variable(1)
    with f.loop(0, "%limbs") as k:
        limb = f.at(number, k, "i64")
        negated = f.i64("add", f.i64("xor", f.load(limb), -1), f.load(carry))
        f.store(negated, limb)
        f.store(f.choose(f.i64("icmp eq", negated, 0), f.load(carry), 0), carry)


def _bit_length(f: Code, top: str, below: str) -> str:
    """Of a number whose top word is `top`, with that many bits below it."""
    zeros = f.let(f"call i64 @llvm.ctlz.i64(i64 {top}, i1 0)")
    return f.i64("add", below, f.i64("sub", 64, zeros))


def _pack() -> str:
    """Fills zeroed rows. `extra` is the type `int`."""
    f = Code(f"i64 @pack({_PARAMETERS}) nounwind")
    with f.loop(0, "%count") as item:
        value = f.load(f.at("%objects", item, "ptr"), "ptr")
        row = f.at("%rows", f.i64("mul", item, "%limbs"), "i64")
        f.leave_if(f.let(f"icmp eq ptr {value}, null"), "unfit")
        f.leave_if(f.let(f"icmp ne ptr {f.load(f.at(value, _TYPE), 'ptr')}, %extra"), "unfit")
        header = f.load(f.at(value, _LENGTH))
        if _TAGGED:
            negative, length = (
                f.i64("icmp eq", f.i64("and", header, 3), 2),
                f.i64("lshr", header, 3),
            )
        else:
            negative = f.i64("icmp slt", header, 0)
            length = f.i64("smax", header, f.i64("sub", 0, header))

        def digit(k: str, digits: str = f.at(value, _DIGITS)) -> str:
            return f.let(f"zext i32 {f.load(f.at(digits, k, 'i32'), 'i32')} to i64")

        with f.when(f.i64("icmp ne", length, 0)):
            top = f.i64("sub", length, 1)
            room = f.choose(
                negative, f.i64("mul", "%width", "%signed"), f.i64("sub", "%width", "%signed")
            )
            bits = _bit_length(f, digit(top), f.i64("mul", top, _DIGIT))
            f.leave_if(f.i64("icmp sgt", bits, room), "unfit")
            pending = f.variable(0)
            with f.loop(0, length) as k:
                position = f.i64("mul", k, _DIGIT)
                within = f.i64("and", position, 7)
                window = f.i64("or", f.load(pending), f.i64("shl", digit(k), within))
                f.store(window, f.at(row, f.i64("lshr", position, 3)))
                f.store(
                    f.i64("lshr", window, f.i64("and", f.i64("add", within, _DIGIT), -8)), pending
                )
            with f.when(negative):
                _negate(f, row)
                high = f.load(f.at(row, f.i64("sub", "%limbs", 1), "i64"))
                sign = f.i64("ashr", high, f.i64("and", f.i64("sub", "%width", 1), 63))
                f.leave_if(f.i64("icmp ne", sign, -1), "unfit")
    f.do("ret i64 1\nunfit:\nret i64 0")
    return str(f)


def _unpack() -> str:
    """Replaces each object. `extra` is zeroed space for one row, and the slack."""
    f = Code(f"i64 @unpack({_PARAMETERS}) nounwind")
    with f.loop(0, "%count") as item:
        row = f.at("%rows", f.i64("mul", item, "%limbs"), "i64")
        high = f.load(f.at(row, f.i64("sub", "%limbs", 1), "i64"))
        negative = f.i64("icmp slt", f.i64("mul", high, "%signed"), 0)
        f.copy("%extra", row, f.i64("mul", "%limbs", 8))
        with f.when(negative):
            _negate(f, "%extra")
        highest, made = f.variable(0), f.reserve("ptr")
        with f.loop(0, "%limbs") as k:
            used = f.i64("icmp ne", f.load(f.at("%extra", k, "i64")), 0)
            f.store(f.choose(used, k, f.load(highest)), highest)
        top = f.load(highest)
        bits = _bit_length(f, f.load(f.at("%extra", top, "i64")), f.i64("mul", top, 64))
        with f.when(f.i64("icmp slt", bits, 64)):  # Python shares its small ints
            f.store(f.let(f"call ptr @PyLong_FromLongLong(i64 {f.load(row)})"), made, "ptr")
        with f.when(f.i64("icmp sge", bits, 64)):
            length = f.i64("udiv", f.i64("add", bits, _DIGIT - 1), _DIGIT)
            value = f.let(f"call ptr @_PyLong_New(i64 {length})")
            f.leave_if(f.let(f"icmp eq ptr {value}, null"), "full")
            with f.loop(0, length) as k:
                position = f.i64("mul", k, _DIGIT)
                window = f.load(f.at("%extra", f.i64("lshr", position, 3)))
                digit = f.i64("lshr", window, f.i64("and", position, 7))
                digit = f.let(f"trunc i64 {f.i64('and', digit, (1 << _DIGIT) - 1)} to i32")
                f.store(digit, f.at(f.at(value, _DIGITS), k, "i32"), "i32")
            with f.when(negative):
                header = f.load(f.at(value, _LENGTH))
                header = f.i64("or", header, 2) if _TAGGED else f.i64("sub", 0, header)
                f.store(header, f.at(value, _LENGTH))
            f.store(value, made, "ptr")
        new, place = f.load(made, "ptr"), f.at("%objects", item, "ptr")
        f.leave_if(f.let(f"icmp eq ptr {new}, null"), "full")
        f.do(f"call void @Py_DecRef(ptr {f.load(place, 'ptr')})")
        f.store(new, place, "ptr")
    f.do("ret i64 1\nfull:\nret i64 0")
    declared = ("ptr @_PyLong_New(i64)", "ptr @PyLong_FromLongLong(i64)", "void @Py_DecRef(ptr)")
    return "\n".join([str(f), *(f"declare {function}" for function in declared)])
