"""A delay that synthesis and routing cannot beat, for telling when a clock is hopeless.

Synthesis may turn any amount of plain logic into very little, so only what it builds as it is
given counts: carry chains, multipliers, dividers and block RAM.
"""

from __future__ import annotations

from collections.abc import Sequence

from hwgen.ir import Netlist, Node, ops
from hwgen.ir.names import Kept
from hwgen.passes.pipelining.paths import Analysis
from hwgen.passes.pipelining.timing import WIRING, Arc, Chip

_LUCK = 0.7
"""The least share of its usual time that a block takes, with the shortest of wires."""
_RAM_LUCK = 0.95
"""A block RAM's delay is nearly all inside it."""
_NARROWEST = 8
"""In bits. An operation on less may become plain logic."""
_SURELY_BLOCK_RAM = 4
"""How many times the usual size of a memory that goes into block RAM."""
_SUMS = frozenset({ops.ADD, ops.SUB, ops.MUL})


def least_delay(flat: Netlist, chip: Chip) -> int:
    """Of the slowest path between registers, on the family's default part."""
    analysis, delays = Analysis(flat, chip), chip.delays
    nodes, usual = analysis.netlist.nodes, analysis.costs
    launches = {
        register: round(delays.ram_launch * _RAM_LUCK)
        for register, read in chip.ram_registers(nodes).items()
        if _is_surely_block_ram(chip, nodes[nodes[read].args[0]])
    }
    is_sum, is_late = [False] * len(nodes), [False] * len(nodes)
    analysis.costs, analysis.arcs = [], []
    for index, (node, cost) in enumerate(zip(nodes, usual)):
        first, later = _block(chip, nodes, node) if cost.delay else (0, 0)
        first += delays.stray * bool(first)
        arcs = []
        for arg in node.args:
            # Carry chains in a row overlap in time, and synthesis may merge those of one sum.
            merges = node.op in (ops.ADD, ops.SUB) and is_sum[arg]
            delay = 0 if merges else later if is_late[arg] else first
            arcs.append(Arc(arg, round(delay * _LUCK), 0))
        if cost.through:
            is_sum[index] = node.op in _SUMS or (
                node.op in WIRING and any(is_sum[arg] for arg in node.args)
            )
            is_late[index] = first > 0 or any(is_late[arg] for arg in node.args)
        launch = None if cost.launch is None else launches.get(index, 0)
        analysis.costs.append(cost._replace(launch=launch))
        analysis.arcs.append(arcs)
    return analysis.longest().delay


def _is_surely_block_ram(chip: Chip, memory: Node) -> bool:
    bits = memory.width * memory.attr.depth
    is_free = not isinstance(memory.name, Kept)  # an attribute may ask for LUTs
    return is_free and not memory.is_rom and bits >= _SURELY_BLOCK_RAM * chip.family.block_ram_bits


def _block(chip: Chip, nodes: Sequence[Node], node: Node) -> tuple[int, int]:
    """Its usual delay as the first block on a path, and as a later one. Zero for plain logic."""
    if len(node.args) != 2:
        return 0, 0
    delays, args = chip.delays, [nodes[arg] for arg in node.args]
    widths = [min(arg.width, node.width) if node.op.modular else arg.width for arg in args]
    has_constant = any(arg.op is ops.CONST for arg in args)
    # Only on an FPGA is an adder the same chain whatever its operands.
    is_fixed = chip.family.lut_inputs or not has_constant
    if node.op is ops.MUL and min(widths) >= _NARROWEST and is_fixed:
        delay = delays.multiply(min(widths))
        return delay, min(delay, delays.dsp_inside or delay // 2)
    step = min(delays.add(0) - delays.between_blocks, 3 * delays.lut // 2)
    if node.op in (ops.ADD, ops.SUB) and max(widths) >= _NARROWEST and is_fixed:
        return delays.add(min(widths) if not has_constant else _NARROWEST), step
    if min(widths) >= _NARROWEST // 2 and not has_constant:
        if node.op in (ops.LT, ops.LE) and min(widths) >= _NARROWEST:
            return delays.add(min(widths)), step
        if node.op in (ops.DIV, ops.MOD) and widths[0] >= _NARROWEST:
            return widths[0] * delays.lut, widths[0] * delays.lut
    return 0, 0
