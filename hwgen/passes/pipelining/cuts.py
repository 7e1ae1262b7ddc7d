"""The least cut of a flow network."""

from __future__ import annotations

SOURCE, SINK = 0, 1
UNCUTTABLE = 1 << 60

_LEAST_ROUNDS = 8
_EFFORT = 400_000
"""Visits to arcs. Past this and `_LEAST_ROUNDS`, a good cut will do, and time stays linear."""


class Network:
    def __init__(self) -> None:
        self.leaving: list[list[int]] = [[], []]
        self.heads: list[int] = []
        self.room: list[int] = []
        """Of each arc. Arcs come in pairs, so `arc ^ 1` is the way back."""

    def vertex(self) -> int:
        self.leaving.append([])
        return len(self.leaving) - 1

    def connect(self, tail: int, head: int, capacity: int) -> None:
        self.leaving[tail].append(len(self.heads))
        self.leaving[head].append(len(self.heads) + 1)
        self.heads += head, tail
        self.room += capacity, 0

    def cut(self) -> list[bool]:
        """Whether each vertex is on the source's side. No uncuttable arc leaves that side.

        This is Dinic's method, but each round serves the sink at every distance.
        """
        levels = self._levels()
        for _ in range(max(_LEAST_ROUNDS, _EFFORT // (len(self.heads) + 1))):
            if not self._push(levels):
                break
            levels = self._levels()
        return [level >= 0 for level in levels]

    def _levels(self) -> list[int]:
        """Each vertex's distance from the source along arcs with room, not through the sink."""
        levels = [-1] * len(self.leaving)
        levels[SOURCE] = 0
        heads, room, queue = self.heads, self.room, [SOURCE]
        for vertex in queue:
            for arc in self.leaving[vertex]:
                if room[arc] and levels[head := heads[arc]] < 0 and head != SINK:
                    levels[head] = levels[vertex] + 1
                    queue.append(head)
        return levels

    def _push(self, levels: list[int]) -> int:
        """Sends what it can along arcs that lead one level on, in one walk. Returns how much."""
        heads, room, leaving = self.heads, self.room, self.leaving
        tried = [0] * len(leaving)
        path: list[int] = []
        offered, left = [UNCUTTABLE], [UNCUTTABLE]  # for the source, then each vertex on the path
        vertex = SOURCE
        while True:
            arcs = leaving[vertex]
            if vertex == SINK:
                left[-1] = 0
            elif left[-1] and tried[vertex] < len(arcs):
                arc = arcs[tried[vertex]]
                head = heads[arc]
                if room[arc] and (levels[head] == levels[vertex] + 1 or head == SINK):
                    path.append(arc)
                    offered.append(min(left[-1], room[arc]))
                    left.append(offered[-1])
                    vertex = head
                else:
                    tried[vertex] += 1
                continue
            refused = left.pop()
            sent = offered.pop() - refused
            if not path:
                return sent
            arc = path.pop()
            room[arc] -= sent
            room[arc ^ 1] += sent
            left[-1] -= sent
            vertex = heads[arc ^ 1]
            tried[vertex] += bool(refused)
