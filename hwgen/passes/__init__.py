"""Functions from netlist to netlist."""

from hwgen.ir import Netlist
from hwgen.passes.balancing import balance
from hwgen.passes.flattening import flatten
from hwgen.passes.folding import fold
from hwgen.passes.narrowing import narrow
from hwgen.passes.ordering import order
from hwgen.passes.pruning import prune
from hwgen.passes.trees import make_trees

__all__ = ["balance", "flatten", "fold", "make_trees", "narrow", "optimise", "order", "prune"]


def optimise(netlist: Netlist, *, trees: bool = False) -> Netlist:
    """The same outputs in every cycle, from less logic. Trees make hardware shallower."""
    netlist = prune(fold(narrow(netlist)))
    return make_trees(netlist) if trees else netlist
