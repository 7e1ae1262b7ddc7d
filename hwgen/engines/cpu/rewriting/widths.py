"""Choosing the lane width in which each narrow node is computed.

A register holds more lanes if they are narrow, but a change of width costs about two operations. So
a few narrow nodes among wide ones are cheaper to compute wide.
"""

from __future__ import annotations

from collections.abc import Mapping

from hwgen.engines.llvm.words import word_bits
from hwgen.ir import Netlist, Op, ops

_TESTS = frozenset({ops.EQ, ops.NE, ops.LT, ops.LE})
_SIZED_BY_ARGUMENTS = _TESTS | {
    ops.DIV, ops.MOD, ops.SHR, ops.SLICE, ops.PARITY, ops.POPCOUNT, ops.BIT_LENGTH,
}  # fmt: skip
_GATES = frozenset({ops.AND, ops.OR, ops.XOR, ops.NOT, ops.MUX})
_FIXED = frozenset({ops.INPUT, ops.MEMORY, ops.READ, ops.CALL, ops.RESULT, ops.SLICE})
_SLOW: Mapping[tuple[Op, int], int] = {
    (ops.MUL, 8): 4,
    (ops.SHL, 8): 10,
    (ops.SHR, 8): 10,
    (ops.SHL, 16): 8,
    (ops.SHR, 16): 8,
    (ops.CONCAT, 8): 2,
}
"""Operations that vector units lack at a width, and how many instructions replace each."""


def lane_sizes(netlist: Netlist) -> dict[int, int]:
    """The lane width in bits of each node that is cheaper to compute wider than it needs."""
    nodes = netlist.nodes
    # Narrow fields that share a port are read in words of 32 bits.
    in_words = [port.size >= 4 for port in netlist.inputs for _ in port.fields]
    sizes: list[int] = []
    for op, width, _, args, attr, *_ in nodes:
        if op is ops.INPUT and width > 1 and in_words[attr]:
            width = max(width, 32)
        if op in _SIZED_BY_ARGUMENTS:
            width = max([nodes[arg].width for arg in (args[:1] if op is ops.SHR else args)])
        if width == 1 and op in _GATES and all([nodes[arg].width == 1 for arg in args]):
            # A gate on the masks from comparisons has their width. One on packed bits has width 0.
            sizes.append(min([sizes[arg] for arg in args]) and max([sizes[arg] for arg in args]))
        else:
            sizes.append(0 if op is ops.CONST or width <= 1 else word_bits(width))
    narrow = {i for i, size in enumerate(sizes) if size in (8, 16) and nodes[i].op not in _FIXED}
    if not narrow:
        return {}

    # A slice keeps its source's lane width, so its users count as users of the source.
    def source(index: int) -> int:
        while nodes[index].op is ops.SLICE and nodes[index].width > 1:
            index = nodes[index].args[0]
        return index

    sources: list[set[int]] = []
    users: list[set[int]] = [set() for _ in nodes]
    for index, node in enumerate(nodes):
        values = node.args[node.op is ops.SELECT :] if node.op is not ops.SLICE else ()
        used = map(source, values)
        sources.append({arg for arg in used if sizes[arg] and sizes[index]})
        for arg in sources[-1]:
            users[arg].add(index)
    shown = {source(r): 8 * f.size for r, f in zip(netlist.results, netlist.output_fields)}

    def cost(piece: set[int], least: int) -> float:
        def size(index: int) -> int:
            return max(sizes[index], least) if index in piece else sizes[index]

        total = 0.0
        for index in piece:
            node, bits = nodes[index], size(index)
            total += bits * (
                _SLOW.get((node.op, bits), 1) + 0.3 * (sizes[index] == node.width < bits)
            )
        for index in piece.union(*[sources[index] for index in piece]):
            bits = size(index)
            wanted = {*map(size, users[index]), shown.get(index, bits)} - {bits}
            total += sum([1.75 * max(bits, other) for other in wanted])
        return total

    chosen: dict[int, int] = {}
    visited: set[int] = set()
    while narrow:
        found = [narrow.pop()]
        for index in found:
            # The users of one value share its change of width, so they are judged together.
            shared = {index, *sources[index]} - visited
            visited |= shared
            near = narrow.intersection(shared.union(*[users[value] for value in shared]))
            narrow -= near
            found += near
        piece = set(found)
        if (least := min((8, 16, 32), key=lambda least: cost(piece, least))) > 8:
            chosen |= dict.fromkeys(piece, least)
    return chosen
