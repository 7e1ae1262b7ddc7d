"""A small immutable netlist of bit vectors, and one table of operations with their meaning."""

from hwgen.ir import ops
from hwgen.ir.builder import Builder, ranges, rewrite
from hwgen.ir.function import Function, Parameter
from hwgen.ir.interval import Interval, hull, span, wrap
from hwgen.ir.netlist import Contents, Extern, Field, Instance, Netlist, Node, Port, Requirement
from hwgen.ir.ops import Op

__all__ = [
    "Builder",
    "Contents",
    "Extern",
    "Field",
    "Function",
    "Instance",
    "Interval",
    "Netlist",
    "Node",
    "Op",
    "Parameter",
    "Port",
    "Requirement",
    "hull",
    "ops",
    "ranges",
    "rewrite",
    "span",
    "wrap",
]
