"""Shorthands for declaring a function and for reading what it returns."""

import struct
from pathlib import Path

from cuda.bindings import nvjitlink

from hwgen import foreign
from hwgen.ir import Function, Parameter, wrap

U8, U16, U32, U64 = (Parameter(width) for width in (8, 16, 32, 64))
S8, S16, S32, S64 = (Parameter(width, signed=True) for width in (8, 16, 32, 64))
F32, F64 = (Parameter(width, floating=True) for width in (32, 64))


def array(element, length):
    return element._replace(length=length)


def out(parameter):
    return parameter._replace(out=True)


def declared(name, parameters, returns=None, source=None, *, file=None, flags=()):
    function = Function(name, tuple(parameters), returns, source, file and Path(file), tuple(flags))
    foreign.declare(function)
    return function


def results(function, *args):
    kinds = [p for p in function.outputs for _ in range(p.elements)]
    return [wrap(v, p.width, p.signed) for v, p in zip(foreign.call(function, args), kinds)]


def f32(value):
    return struct.unpack("I", struct.pack("f", value))[0]


def f64(value):
    return struct.unpack("Q", struct.pack("d", value))[0]


def cubin_calling(*functions):
    """Links a kernel that calls each function's device code."""
    lines, calls, codes = [".version 8.0", ".target sm_90", ".address_size 64"], [], []
    for function in functions:
        code = foreign.device_code(function, "sm_90")
        count = 1 + len(function.inputs + function.outputs)
        formals = ", ".join(f".param .b64 p{n}" for n in range(count))
        lines.append(f".extern .func {code.symbol}({formals});")
        calls.append(f"call.uni {code.symbol}, ({', '.join(['%p'] * count)});")
        codes.append(code.ptx)
    lines += [".visible .entry k(.param .b64 p) {", ".reg .b64 %p;", "ld.param.b64 %p, [p];"]
    codes.append("\n".join([*lines, *calls, "ret;", "}"]).encode())
    linker = nvjitlink.create(1, ["-arch=sm_90"])
    try:
        for ptx in codes:
            nvjitlink.add_data(linker, nvjitlink.InputType.PTX, ptx, len(ptx), "input")
        nvjitlink.complete(linker)
        cubin = bytearray(nvjitlink.get_linked_cubin_size(linker))
        nvjitlink.get_linked_cubin(linker, cubin)
    finally:
        nvjitlink.destroy(linker)
    return bytes(cubin)
