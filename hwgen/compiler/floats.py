"""Choosing the design that computes each float operator of a body."""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from typing import Any

from hwgen.compiler.native_floats import native
from hwgen.ir import Netlist, ops
from hwgen.lang.float_signal import FloatOperation
from hwgen.lib import floats

_UNITS: dict[str, Any] = {
    "add": floats.FloatAdd,
    "sub": floats.FloatSub,
    "mul": floats.FloatMul,
    "truediv": floats.FloatDiv,
    "sqrt": floats.FloatSqrt,
    "fma": floats.FloatFma,
    "convert": floats.FloatConvert,
}


def expand_floats(netlist: Netlist, hardware: bool) -> Netlist:
    """Each operator becomes a library unit, or outside hardware the processor's own, if it can."""
    if not any(isinstance(node.attr, FloatOperation) for node in netlist.instances):
        return netlist
    nodes = (
        node._replace(attr=_design(node.attr, hardware))
        if node.op is ops.INSTANCE and isinstance(node.attr, FloatOperation)
        else node
        for node in netlist.nodes
    )
    return replace(netlist, nodes=tuple(nodes))


@cache
def _design(operation: FloatOperation, hardware: bool) -> Any:
    if not hardware and (design := native(operation)):
        return design
    source = {"source": operation.source} if operation.name == "convert" else {}
    return _UNITS[operation.name](format=operation.result, rounding=operation.rounding, **source)
