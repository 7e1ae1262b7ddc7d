"""The best subset of things that gain or lose by being chosen, as a minimum cut."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable

ALWAYS = 1 << 60
"""A price that is never worth paying."""


class Choice:
    def __init__(self) -> None:
        self.gains: defaultdict[Hashable, int] = defaultdict(int)
        """What choosing each thing gains, or if negative, costs."""
        self._room: defaultdict[Hashable, dict[Hashable, int]] = defaultdict(dict)

    def charge(self, chosen: Hashable, without: Hashable, price: int) -> None:
        """Puts a price on choosing one thing without another."""
        self._room[chosen][without] = self._room[chosen].get(without, 0) + price
        self._room[without].setdefault(chosen, 0)

    def best(self) -> set[Hashable]:
        """Gains flow along the charges to meet costs. What the rest can still reach is chosen."""
        gains, room = self.gains, self._room
        while True:
            reached = [thing for thing, gain in gains.items() if gain > 0]
            came_from: dict[Hashable, Hashable | None] = dict.fromkeys(reached)
            for thing in reached:
                for other, left in room[thing].items():
                    if left and other not in came_from:
                        came_from[other] = thing
                        reached.append(other)
            if all(gains[thing] >= 0 for thing in reached):
                return set(reached)
            # Each cost is passed back along the tree that found it, as far as there is room.
            for thing in reversed(reached):
                source = came_from[thing]
                if source is not None and gains[thing] < 0:
                    amount = min(-gains[thing], room[source][thing])
                    room[source][thing] -= amount
                    room[thing][source] += amount
                    gains[thing] += amount
                    gains[source] -= amount
