"""A small immutable netlist of bit vectors, and one table of operations with their meaning."""

from hwgen.ir import ops
from hwgen.ir.builder import Builder, ranges, rewrite
from hwgen.ir.function import Compound, Function, Parameter
from hwgen.ir.interval import Interval, hull, span, wrap
from hwgen.ir.netlist import (
    Extern,
    Field,
    Instance,
    InstanceOperands,
    Interface,
    Netlist,
    Node,
    Port,
    Protocol,
)
from hwgen.ir.ops import Op
from hwgen.ir.properties import Format, Kind, Property, PropertyOperands, Skipped
from hwgen.ir.state import (
    Contents,
    Crossing,
    Domain,
    MemoryOperands,
    Register,
    RegisterOperands,
    Unknown,
    WritePort,
)

__all__ = [
    "Builder",
    "Compound",
    "Contents",
    "Crossing",
    "Domain",
    "Extern",
    "Field",
    "Format",
    "Function",
    "Instance",
    "InstanceOperands",
    "Interface",
    "Interval",
    "Kind",
    "MemoryOperands",
    "Netlist",
    "Node",
    "Op",
    "Parameter",
    "Port",
    "Property",
    "PropertyOperands",
    "Protocol",
    "Register",
    "RegisterOperands",
    "Skipped",
    "Unknown",
    "WritePort",
    "hull",
    "ops",
    "ranges",
    "rewrite",
    "span",
    "wrap",
]
