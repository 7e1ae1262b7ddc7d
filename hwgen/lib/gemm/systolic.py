"""Gemm's systolic array, and the memories and counters that feed and drain it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from hwgen.lang import (
    Array,
    Bit,
    Reg,
    Signal,
    Stream,
    Wire,
    array,
    concat,
    delay,
    instance,
    mux,
    when,
)
from hwgen.lib.gemm.cell import GemmCell
from hwgen.lib.gemm.counting import Count, count, flag
from hwgen.lib.rams import BANK_BITS, READ_CYCLES, line, ram
from hwgen.lib.streams import Fifo, payload, tally

_FETCH_CYCLES = READ_CYCLES + 4
"""From the start of a round to its first operands: two cycles before the RAM, and two after."""
_FEWEST_MULTIPLY_CYCLES = 3
"""A DSP block's two registers, and one for the wire to the adder."""
_REFILL_CYCLES = 6
"""About how long a row of B takes to be replaced, apart from reading and writing its words."""


@dataclass(frozen=True, eq=False)
class _Round:
    """Where the work has got to. The two counts matter only in a cycle with `go`."""

    go: Signal
    """Whether a round with work starts."""
    opening: Signal
    """Whether any round starts."""
    index: Count
    group: Count
    is_first_group: Signal
    tile: Signal
    strip: Signal
    """These two count within every round, a cycle late."""

    def held(self, value: Signal) -> Any:
        """The value that it had at the start, throughout the round but a cycle late."""
        return delay(value, enable=self.opening)

    def after(self, event: Signal) -> Signal:
        """An event at the start of a round, moved to when the round has been read."""
        return self.opening & self.held(event)  # type: ignore[no-any-return]


class _Place(NamedTuple):
    """Where a transfer of A or C belongs."""

    word: Signal
    strip: Signal
    turn: Signal
    """The row of cells."""
    ends_group: Signal
    ends_matrix: Signal


@dataclass(frozen=True)
class Systolic:
    """`rows` by `columns` cells work through A in groups of rows, and for each through all of B.

    Each row of cells takes `strips` neighbouring rows of a group, and each cell keeps a sum for
    every tile of those. In a **round**, a cell adds one product to each of its sums. So B is used
    in the order that it comes, and an adder has a whole round before its result is needed.

    Nothing stalls. If a round's operands have not come, it adds zeros. Each row of cells is a round
    behind the one above, so the finished sums appear in the order of C.
    """

    m: int
    k: int
    words: int
    """The transfers in a row of A."""
    tiles: int
    """The transfers in a row of B or C."""
    rows: int
    columns: int
    interleave: int
    total: Any
    """The type of a sum."""

    def build(self, a: Signal, b: Signal, c: Signal) -> None:
        has_a, has_b, drained = Wire(Bit), Wire(Bit), Wire(Bit)
        now = self._schedule(has_a, has_b, drained)
        live = delay(now.held(now.go), _FETCH_CYCLES - 2)
        zero = Array(a.data[0].type, 1).const([0])
        west = delay(mux(live, self._fetch_a(a, now, has_a), zero))
        north = delay(mux(live, self._fetch_b(b, now, has_b), zero))
        first = delay(now.held(now.index.value == 0), _FETCH_CYCLES - 1)
        totals = self._cells(west, north, first)
        cycles = _FETCH_CYCLES + self._multiply_cycles + self.interleave
        self._drain(c, totals, delay(now.index.done, cycles - 2), drained)

    def _schedule(self, has_a: Signal, has_b: Signal, drained: Signal) -> _Round:
        go, awake = Wire(Bit), Wire(Bit)
        tile = count("tile", self.tiles, awake)
        strip = count("strip", self._strips, tile.done)
        index = count("index", self.k, go)
        group = count("group", self._groups, index.done)
        is_first_group = delay(group.last, init=1, enable=index.done)
        results_wait = flag("results_wait", index.done, drained)
        able = has_a & (has_b | ~is_first_group) & ~(index.last & results_wait)
        go.drive(able if self._sums == 1 else delay(able & strip.done))
        late = delay(tile.value), delay(strip.value)
        opening = Bit.const(1) if self._sums == 1 else delay(strip.done)
        now = _Round(go, opening, index, group, is_first_group, *late)
        # With no work the counters rest, which also shows a model that nothing more will come.
        awake.drive(delay(has_a | results_wait | now.held(go)))
        return now

    def _fetch_a(self, a: Signal, now: _Round, has_a: Signal) -> Signal:
        """An element for each row of cells. There is room for the next group beside this one."""
        taken = a.valid & a.ready
        place = self._place("a", self.words, taken)
        loaded = taken & place.ends_group
        has_a.drive(tally(2, delay(loaded), now.index.done)[0])
        a.ready.drive(tally(2, loaded, now.after(now.index.done))[1])
        to = delay(concat(count("a_half", 2, loaded).value, place.strip, place.word))

        element = count("element", self.columns, now.go, restart=now.index.last)
        word = count("word", self.words, element.done | now.index.done)
        half = count("half", 2, now.index.done)
        read = delay(concat(now.held(half.value), now.strip, now.held(word.value)))
        words = (
            ram(f"a_{i}", delay(a.data), delay(taken & (place.turn == i)), to, read)
            for i in range(self.rows)
        )
        chosen = delay(now.held(element.value), READ_CYCLES + 1)
        return delay(array(word[chosen] for word in words))  # type: ignore[no-any-return]

    def _fetch_b(self, b: Signal, now: _Round, has_b: Signal) -> Signal:
        """A word of B. A row is kept until the last group has used it."""
        depth = self.k if self._groups > 1 else 2 + -(-_REFILL_CYCLES // self._sums)
        taken = b.valid & b.ready
        loaded = count("b_tile", self.tiles, taken).done
        has_b.drive(tally(depth, delay(loaded), now.go & now.is_first_group)[0])
        b.ready.drive(tally(depth, loaded, now.after(now.go & now.group.last))[1])
        to = delay(count("b_address", depth * self.tiles, taken).value)

        row = now.index if self._groups > 1 else count("b_row", depth, now.go)
        start = Reg(to.type)
        with when(now.go):
            start.drive(mux(row.last, 0, start + self.tiles).wrap(start.type))
        read = delay((now.held(start) + now.tile).wrap(start.type))
        return delay(ram("b", delay(b.data), delay(taken), to, read))  # type: ignore[no-any-return]

    def _cells(self, west: Signal, north: Signal, first: Signal) -> Signal:
        """Each cell's sums. A cell is a cycle behind the one to its west."""
        cell = GemmCell(
            type=west[0].type,
            accumulator=self.total,
            sums=self._sums,
            multiply_cycles=self._multiply_cycles,
            add_cycles=self.interleave,
        )
        bs, totals = array(delay(b, j) for j, b in enumerate(north)), []
        for i in range(self.rows):
            a, clears = line(f"skew_{i}", west[i], i * self._sums), first
            for j in range(self.columns):
                totals.append(instance(cell, f"cell_{i}_{j}", a=a, b=bs[j], first=clears).total)
                a, clears = delay(a), delay(clears)
            if i + 1 < self.rows:
                bs, first = line(f"south_{i}", bs, self._sums), delay(first, self._sums)
        return array(totals).reshape(self.rows, self.columns)

    def _drain(self, c: Signal, totals: Signal, finished: Signal, drained: Signal) -> None:
        """Queues the sums that start to appear two cycles after `finished`."""
        collecting = Wire(Bit)
        place = self._place("c", self.tiles, collecting)
        collecting.drive(flag("collects", finished, place.ends_group))
        picked = (column[delay(place.turn, j + 1)] for j, column in enumerate(totals.T))

        out = Wire(Stream(totals[0].type, last=True))
        out.data.drive([delay(x, self.columns - j) for j, x in enumerate(picked)])
        out.valid.drive(delay(collecting, self.columns + 1))
        out.last.drive(delay(place.ends_matrix, self.columns + 1))
        # A group's last round waits until the queue is empty, so it always has room.
        depth = min(self.rows * self._strips, self.m) * self.tiles
        head = _queued(out, depth)
        head.ready.drive(c.ready)
        sent = self._place("sent", self.tiles, delay(head.valid & c.ready))
        drained.drive(delay(sent.ends_group))
        c.valid.drive(head.valid)
        c.last.drive(head.last)
        c.data.drive(head.data if self.total == c.data[0].type else head.data.wrap(c.data.type))

    def _place(self, name: str, words: int, step: Signal) -> _Place:
        """Follows the transfers of a matrix that has so many in each row."""
        word = count(f"{name}_word", words, step)
        row = count(f"{name}_row", self.m, word.done)
        strip = count(f"{name}_strip", self._strips, word.done, restart=row.last)
        turn = count(f"{name}_turn", self.rows, strip.done | row.done, restart=row.last)
        return _Place(word.value, strip.value, turn.value, turn.done | row.done, row.done)

    @cached_property
    def _strips(self) -> int:
        """Enough to give the adder its cycles, and chosen to leave the fewest rows idle."""
        least, needed = -(-self.interleave // self.tiles), -(-self.m // self.rows)
        return min(range(least, 2 * least), key=lambda strips: -(-needed // strips) * strips)

    @property
    def _groups(self) -> int:
        return -(-self.m // (self.rows * self._strips))

    @property
    def _sums(self) -> int:
        """Those of each cell, which is also the number of cycles in a round."""
        return self._strips * self.tiles

    @property
    def _multiply_cycles(self) -> int:
        return max(self.interleave, _FEWEST_MULTIPLY_CYCLES)


def _queued(given: Signal, depth: int) -> Any:
    """The same transfers, of which it never has to hold more than `depth`."""
    if depth <= 1 << BANK_BITS:
        return instance(Fifo(type=given.type, depth=depth), "results", s_axis=given).m_axis
    # A deep Fifo would give the slow output of a block RAM. So a short one is filled in advance.
    short, fetched, fetch = 2 * (READ_CYCLES + 2), Wire(given.type), Wire(Bit)
    head = _queued(fetched, short)
    given.ready.drive(1)
    stored, _ = tally(depth, given.valid, fetch)
    _, room = tally(short, fetch, head.valid & head.ready)
    fetch.drive(stored & room)
    to, read = count("tail", depth, given.valid).value, count("head", depth, fetch).value
    payload(fetched).drive(delay(ram("stored", payload(given), given.valid, to, read)))
    fetched.valid.drive(delay(fetch, READ_CYCLES + 1))
    return head
