"""Following each process's clock back to an input, through inverters and clock gates."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple

from hwgen.errors import InputError, here, suggest
from hwgen.importers.slang.bits import whole
from hwgen.importers.slang.decisions import FALSE, TRUE, Diagrams, TooLarge
from hwgen.importers.slang.process import Clocking
from hwgen.importers.slang.signals import Signals
from hwgen.importers.slang.variables import Cell
from hwgen.ir import Domain
from hwgen.syntax.names import spelling

Edge = tuple[str, bool]
"""An input, and whether it falls."""
_EDGES = ("rising edge (posedge)", "falling edge (negedge)")
_DEEPEST = 256


class Tick(NamedTuple):
    """When a process runs: at an edge, if a condition holds. With no edge, never."""

    edge: Edge | None
    enable: int


class Refusal(NamedTuple):
    message: str
    """It follows the name of the state."""
    hint: str | None = None


class Clocks:
    """Each edge of an input that clocks something is a domain, unless it is `unused`.

    If any domains are `declared`, they are all that there may be. Otherwise `first` names a clock
    to put before the others.
    """

    def __init__(
        self,
        signals: Signals,
        pins: Mapping[int, str],
        declared: Sequence[Domain],
        first: str | None,
        unused: Container[Edge],
    ) -> None:
        self._signals, self._pins, self._b = signals, pins, signals.logic
        self._ticks: dict[Clocking, Tick | None] = {}
        self._found: dict[tuple[int, bool], Tick | None] = {}
        names = list(pins.values())
        for clock in filter(None, [first, *(domain.clock for domain in declared)]):
            if clock not in names:
                message = f"there is no one-bit input {clock!r} to be the clock"
                raise InputError(message, hint=suggest(clock, names), where=here())
        ticks = [self._tick(clocking) for clocking in signals.circuit.clockings]
        edges = {tick.edge for tick in ticks if tick and tick.edge and tick.edge not in unused}
        used = sorted(edges, key=lambda edge: (edge[0] != first, names.index(edge[0]), edge[1]))
        if first and not any(clock == first for clock, _ in used):
            used.insert(0, (first, False))
        self.domains = tuple(declared) or tuple(
            Domain(
                spelling(clock) + "_falling" * (falling and (clock, False) in used), clock, None
            )._replace(falling=falling)
            for clock, falling in used
        )
        """With the Verilog's own names for their pins."""
        self._numbers = {
            (d.clock, d.falling): n for n, d in reversed(list(enumerate(self.domains)))
        }

    def timing(self, clocking: Clocking) -> tuple[int, int] | Refusal:
        """Its domain, and the condition on which an edge of that runs it."""
        if clocking.is_refused:
            return Refusal("is in a block that waits for a second clock or a second edge")
        if (tick := self._tick(clocking)) is None:
            source, low, _ = clocking.signal.runs[0]
            name = (
                source.variable.label(source.low + low, 1) if isinstance(source, Cell) else "logic"
            )
            return Refusal(
                f"is clocked by {name}, a gated or derived clock",
                "a clock must be an input, or come through a gate whose enable is latched",
            )
        if tick.edge is None:
            return 0, self._b.no
        if tick.edge not in self._numbers:
            clock, falling = tick.edge
            return Refusal(
                f"changes on the {_EDGES[falling]} of {clock}, and no domain is declared for that",
                f'declare one, as in Domain(clock="{clock}"{", falling=True" * falling})',
            )
        return self._numbers[tick.edge], tick.enable

    def _tick(self, clocking: Clocking) -> Tick | None:
        if clocking not in self._ticks:
            self._ticks[clocking] = None  # in case it clocks itself
            if not clocking.is_refused:
                self._b.where = clocking.where
                key = self._b.node(self._signals.traced(clocking.signal).known()), clocking.falling
                if key not in self._found:
                    self._found[key] = self._followed(*key)
                self._ticks[clocking] = self._found[key]
        return self._ticks[clocking]

    def _followed(self, signal: int, falling: bool) -> Tick | None:
        self._signals.settle()
        d = Diagrams(self._b)
        try:
            f = d.of(signal, _DEEPEST)
            f = d.inverse(f) if falling else f
            if f in (FALSE, TRUE):
                return Tick(None, self._b.no)
            for atom in d.support(f):
                for level in (True, False) if d.atoms[atom][0] in self._pins else ():
                    if (enable := self._gated(d, f, atom, level)) is not None:
                        return Tick((self._pins[d.atoms[atom][0]], not level), enable)
        except (TooLarge, RecursionError):
            pass
        return None

    def _gated(self, d: Diagrams, f: int, clock: int, level: bool) -> int | None:
        """The condition on which `f` rises as the clock goes to a level, if it rises only then."""
        before, after = d.given(f, clock, not level), d.given(f, clock, level)
        if before != FALSE and after != TRUE:
            return None
        # An AND's enable must not change while the clock is at that level, nor an OR's before.
        enable, steady = (after, level) if before == FALSE else (d.inverse(before), not level)
        b, pin, values = self._b, self._pins[d.atoms[clock][0]], {}
        for atom in d.support(enable):
            wire, bit = d.atoms[atom]
            if latch := self._signals.latches.get(wire):
                is_open, low = d.of(latch.enable, _DEEPEST), d.given(enable, atom, False)
                matters = d.choose(d.given(enable, atom, True), d.inverse(low), low)
                leaks = d.choose(matters, d.given(is_open, clock, steady), FALSE)
                if leaks != FALSE or d.given(is_open, clock, not steady) != TRUE:
                    return None
                value, circuit = latch.data.part(bit, 1), self._signals.circuit
                if steady != level:  # it closed at the clock's other edge
                    closing = circuit.clocking(whole(d.atoms[clock][0], 1), level)
                    first = latch.first.part(bit, 1)
                    value = self._signals.delayed(latch.name, value, first, closing)
                values[atom] = b.truth(value)
            elif stored := self._signals.stored.get(wire):
                ticks = [self._tick(update.clocking) for update in stored.updates]
                if not all(tick and tick.edge == (pin, steady) for tick in ticks):
                    return None
                values[atom] = b.bits(wire, bit, 1)
            else:
                return None
        return d.fold(
            enable, lambda atom, low, high: b.choose(values[atom], high, low), (b.no, b.yes)
        )
