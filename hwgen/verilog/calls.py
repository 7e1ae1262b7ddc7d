"""Calls of C functions, as DPI imports."""

from __future__ import annotations

from collections.abc import Sequence

from hwgen.errors import DesignError
from hwgen.ir import Function, Netlist, Parameter, ops
from hwgen.verilog.body import Body, Value, constant

_TYPES = {8: "byte", 16: "shortint", 32: "int", 64: "longint"}


def refuse_calls(netlist: Netlist) -> None:
    """Raises if the hardware itself, and not only an extern's model, calls a function."""
    for module in netlist.modules(models=False):
        for node in () if module.extern else module.nodes:
            if node.op is ops.CALL:
                raise DesignError(
                    f"{module.name} calls the C function {node.attr.name}, "
                    "which would reach synthesis",
                    hint="move the call into an @externmodule's @reference, or give "
                    f"{module.name} an @implementation without it for this target",
                    where=node.where or module.where,
                )


def _size(parameters: Sequence[Parameter]) -> int:
    return sum(p.bits * p.elements for p in parameters)


def _declare(body: Body, function: Function) -> str:
    """The import, and a function from all its inputs in one vector to all its results in one."""
    from hwgen import foreign

    symbol = foreign.dpi_code(function).symbol
    name = body.names.invent(f"call_{function.name}")
    formals, variables, statements = [], [], {"input": list[str](), "output": list[str]()}
    for direction, parameters in (("input", function.inputs), ("output", function.outputs)):
        low = 0
        for number, p in enumerate(parameters):
            variable = f"{direction}_{number}"
            size = "" if p.length is None else f"[{p.length}]"
            formals.append((variable, f"{direction} {_TYPES[p.bits]} {variable}{size}"))
            variables.append(f"{_TYPES[p.bits]} {variable}{size};")
            loop = f"for (int i = 0; i < {p.length}; i++) " if size else ""
            element = f"{variable}[i]" if size else variable
            bits = f"[{low}{f' + {p.bits} * i' if size else ''} +: {p.bits}]"
            move = f"{element} = inputs{bits};" if direction == "input" else ""
            statements[direction].append(loop + (move or f"{name}{bits} = {element};"))
            low += p.bits * p.elements
    call = f"{symbol}({', '.join(variable for variable, _ in formals)});"
    inputs, outputs = max(_size(function.inputs), 1), _size(function.outputs)
    lines = [
        f'import "DPI-C" function void {symbol}({", ".join(formal for _, formal in formals)});',
        f"function automatic [{outputs - 1}:0] {name}(input [{inputs - 1}:0] inputs);",
        *(f"  {line}" for line in [*variables, *statements["input"], call, *statements["output"]]),
        "endfunction",
    ]
    body.verbatim("\n".join(lines))
    return name


def _element_bits(parameters: Sequence[Parameter]) -> list[int]:
    return [p.bits for p in parameters for _ in range(p.elements)]


def call(body: Body, function: Function, args: Sequence[Value]) -> list[Value]:
    """The results of one call."""
    if not function.outputs:
        return []
    if function not in body.functions:
        body.functions[function] = _declare(body, function)
    parts = [body.cast(arg, bits) for arg, bits in zip(args, _element_bits(function.inputs))]
    inputs = body.concat(parts[::-1]) if parts else constant(0)
    size = _size(function.outputs)
    ref = body.expression(body.functions[function] + "({{0}})", [inputs], size)
    packed = Value(body.wire(ref, size, body.names.invent(f"{function.name}_result")), size)
    results, low = [], 0
    for bits in _element_bits(function.outputs):
        results.append(Value(body.extract(packed, low, bits), bits))
        low += bits
    return results
