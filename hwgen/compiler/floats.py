"""Expanding float operators."""

from hwgen.ir import Netlist


def expand_floats(netlist: Netlist, hardware: bool) -> Netlist:
    return netlist
