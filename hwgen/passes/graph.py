"""Loops in a graph of nodes, and how to show one to the user."""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence

from hwgen.errors import Location
from hwgen.ir import Netlist, Node, ops

Graph = Sequence[Sequence[int]]
"""For each node, the nodes that it depends on."""


def components(graph: Graph, roots: Iterable[int] | None = None) -> Iterator[list[int]]:
    """The strongly connected components that the roots reach, each after those it depends on."""
    done = len(graph) + 1
    number = [0] * len(graph)  # in order of discovery; then the least that the node reaches
    pending: list[int] = []
    for root in range(len(graph)) if roots is None else roots:
        if number[root]:
            continue
        for arg in graph[root]:
            if not number[arg]:
                break
        else:  # by far the commonest case, since nodes are nearly in order already
            number[root] = done
            yield [root]
            continue
        pending.append(root)
        number[root] = 1
        stack = [(root, 1, iter(graph[root]))]
        while stack:
            node, own, args = stack[-1]
            for arg in args:
                if not number[arg]:
                    pending.append(arg)
                    number[arg] = len(pending)
                    stack.append((arg, len(pending), iter(graph[arg])))
                    break
                number[node] = min(number[node], number[arg])
            else:
                stack.pop()
                if number[node] < own:
                    number[stack[-1][0]] = min(number[stack[-1][0]], number[node])
                    continue
                component = pending[own - 1 :]
                del pending[own - 1 :]
                for member in component:
                    number[member] = done
                yield component


def is_loop(graph: Graph, component: Sequence[int]) -> bool:
    return len(component) > 1 or component[0] in graph[component[0]]


def timing_graph(nodes: Sequence[Node]) -> Graph:
    """Dependencies for latency: the reads of a written memory share a cycle with its writes."""
    graph: list[Sequence[int]] = [node.args for node in nodes]
    reads: dict[int, list[int]] = {}
    for index, node in enumerate(nodes):
        if node.op is ops.READ and nodes[node.args[0]].is_ram:
            reads.setdefault(node.args[0], []).append(node.args[1])
        elif node.op is ops.INSTANCE and node.attr.lagging:
            graph[index] = node.args[:1] + node.args[2:]
    for memory, addresses in reads.items():
        graph[memory] = [*graph[memory], *addresses]
    return graph


def feedback(nodes: Sequence[Node]) -> set[int]:
    """The nodes in feedback loops, where there can be no latency."""
    graph = timing_graph(nodes)
    return {node for found in components(graph) if is_loop(graph, found) for node in found}


def resets_followed(nodes: Sequence[Node]) -> dict[int, int]:
    """The nodes that are 1 whenever a domain's reset was, and how many cycles ago that was."""
    late: dict[int, int] = {}
    for index, (op, width, _, args, attr, _, _) in enumerate(nodes):
        if op is ops.RESET or (op is ops.REG and attr.power_up is not None):
            late[index] = 0
        elif width == 1 and (op is ops.OR or op is ops.STAGE or (op is ops.SLICE and not attr)):
            found = [late[arg] + (op is ops.STAGE) for arg in args if arg in late]
            late |= {index: min(found)} if found else {}
    return late


def fewest_cycles(flat: Netlist) -> int | None:
    """The registers on the shortest path from any input to an output, if there is such a path."""
    queue, seen = deque((result, 0) for result in flat.results), set[int]()
    while queue:
        index, cycles = queue.popleft()
        if (node := flat.nodes[index]).op is ops.INPUT:
            return cycles
        if index not in seen:
            seen.add(index)
            if node.op in (ops.REG, ops.STAGE, ops.MEMORY):
                queue.extend((arg, cycles + 1) for arg in node.args)
            else:
                queue.extendleft((arg, cycles) for arg in node.args)
    return None


def longest_chain(nodes: Sequence[Node]) -> int:
    """The most registers that a value may pass through, going round each loop once.

    A loop counts as at least the width of its widest register, which may be shifted bit by bit.
    """
    graph, lengths = [node.args for node in nodes], [0] * len(nodes)
    for found in components(graph):
        widths = [nodes[i].width for i in found if nodes[i].op in (ops.REG, ops.STAGE)]
        own = max([len(widths), *(widths if is_loop(graph, found) else ())])
        length = own + max((lengths[arg] for i in found for arg in graph[i]), default=0)
        for index in found:
            lengths[index] = length
    return max(lengths, default=0)


def loop_through(graph: Graph, start: int, component: Collection[int]) -> list[int]:
    """The shortest loop through a node, in the direction that values flow."""
    members = set(component)
    user: dict[int, int] = {}
    queue = deque([start])
    while start not in user:
        node = queue.popleft()
        for arg in graph[node]:
            if arg in members and arg not in user:
                user[arg] = node
                queue.append(arg)
    path = [start]
    while user[path[-1]] != start:
        path.append(user[path[-1]])
    return path


def describe_path(nodes: Iterable[Node], most: int = 40) -> tuple[str, Location | None]:
    """A path as the user's lines, and the first of them."""
    steps: list[tuple[Location | None, dict[str, None]]] = []
    for node in nodes:
        if not steps or steps[-1][0] != node.where:
            steps.append((node.where, {}))
        if node.name:
            steps[-1][1][node.name] = None
    lines = [
        f"\n    {where or 'hwgen'}: {where.text if where else ''}"
        + (f"  ({', '.join(list(names)[:8])})" if names else "")
        for where, names in steps[:most]
    ]
    lines += [f"\n    and {len(steps) - most} more"] * (len(steps) > most)
    return "".join(lines), next((where for where, _ in steps if where), None)
