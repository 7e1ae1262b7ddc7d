"""Finding narrow memories that are always read together, such as the bytes of a RAM's words.

Side by side in one bank, they take one load and one cache line. Each is still written by itself.
"""

from __future__ import annotations

from hwgen.ir import Netlist, ops


def joined_memories(netlist: Netlist) -> list[list[int]]:
    """Groups of MEMORY nodes of one shape that fill a word, with the lowest part first."""
    nodes = netlist.nodes
    addresses: dict[int, set[int]] = {}
    places: dict[int, tuple[int, int]] = {}
    for index, node in enumerate(nodes):
        if node.op is ops.READ:
            addresses.setdefault(node.args[0], set()).add(node.args[1])
        elif node.op is ops.CONCAT:
            for position, arg in enumerate(reversed(node.args)):
                if nodes[arg].op is ops.READ:
                    places.setdefault(nodes[arg].args[0], (index, position))
    alike: dict[tuple[int, int, frozenset[int]], list[int]] = {}
    for index in sorted(addresses, key=lambda index: places.get(index, (index, 0))):
        node = nodes[index]
        if node.is_ram and node.width in (8, 16, 32) and not node.signed:
            key = node.width, node.attr.depth, frozenset(addresses[index])
            alike.setdefault(key, []).append(index)
    groups = []
    for (width, *_), members in alike.items():
        while len(members) > 1:
            count = min(64 // width, 1 << len(members).bit_length() - 1)
            groups.append(members[:count])
            del members[:count]
    return groups
