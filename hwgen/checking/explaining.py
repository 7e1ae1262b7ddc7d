"""From a run that failed to the `Mismatch` that tells the user why."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hwgen.checking.bench.assembly import Testbench
from hwgen.checking.bench.clocks import rows_at_steep_rates
from hwgen.checking.bench.rates import declared_rates, rates_hint
from hwgen.checking.bench.scoreboard import OF_PULSES, Finding, Rule
from hwgen.checking.shrinking import held_rows
from hwgen.checking.signals import Recording, SideRun
from hwgen.compiler import flat_model
from hwgen.errors import Location, Mismatch, as_text
from hwgen.ir import Interface, Kind, Netlist, Port
from hwgen.ir.rows import Rows, decode
from hwgen.lang.modules import declaration
from hwgen.passes.block_resets import clears_rows
from hwgen.passes.clocking import late_crossings, reset_input
from hwgen.running.ports import Ports
from hwgen.running.values import from_bytes, plain

_RECENT_TRANSFERS, _RECENT_SETTINGS = 8, 3


@dataclass
class Run:
    """One lane's outputs from a replaying or an observing test bench, with a row for each cycle."""

    bench: Testbench
    rows: NDArray[np.uint8]
    """The stimuli."""
    outputs: Mapping[str, Rows]

    def failure(self, only: Collection[Finding] | None = None) -> tuple[Finding, int] | None:
        """The first, and the cycle in which it shows."""
        findings = self.bench.findings
        columns = [n for n, finding in enumerate(findings) if only is None or finding in only]
        fails = self.outputs["fails"]
        cycles = [int(fails[:, n].argmax()) for n in columns if fails[:, n].any()]
        if not cycles:
            return None
        cycle = min(cycles)
        found = [findings[n] for n in columns if fails[cycle, n]]
        return min(found, key=lambda finding: finding.rule.value), cycle


@dataclass
class Explanation:
    run: Run
    finding: Finding
    shown: int
    """The cycle in which the failure shows."""
    seed: int | None = None
    engine: str = "cpu"
    unknown: Collection[str] = ()
    """The outputs that have an X then."""

    def __post_init__(self) -> None:
        self._pair = self.run.bench.pair
        self._ports = reduce(Ports.with_input, self._pair.late_port, Ports(self._pair.design))
        findings = self.run.bench.findings  # a simulator's own assertion is not among them
        self._number = findings.index(self.finding) if self.finding in findings else None
        resets = np.flatnonzero(self.run.rows[: self.shown, self._pair.reset_column])
        self._since = int(resets[-1]) + 1 if resets.size else 0

    def mismatch(self, hardware: Netlist | None = None) -> Mismatch:
        """`hardware` is what ran, if the bench only watched it."""
        pair, row = self._pair, self._row
        trace = self.run.rows[: row + 1]
        arrays, reset = pair.split(trace)
        types = self._ports.inputs
        given = {name: from_bytes(type, data) for (name, type), data in zip(types.items(), arrays)}
        expected, actual = self._outputs("expected"), self._outputs("actual")
        recording = self._recording(hardware or pair.hardware.netlist)
        comparable = not (pair.by_transfers or pair.late_port) and hardware is None
        hints = self._hint(expected, actual), self._clocks_hint()
        return Mismatch(
            f"{self._ports.module}: {pair.name} {self._what()}",
            implementation=pair.name,
            inputs=self._inputs(),
            expected=expected,
            actual=actual | {name: "X" for name in self.unknown if name in actual},
            cycle=row,
            seed=self.seed,
            trace={n: rows for n, rows in given.items() if n not in self._idle}
            | {self._ports.reset: reset[:, 0]},
            draw=recording.write,
            parting=recording.first_difference() if comparable else None,
            hint="; ".join(filter(None, hints)) or None,
            where=self._where(),
        )

    @cached_property
    def _idle(self) -> set[str]:
        """The optional inputs that are zero throughout, and so need not be shown."""
        pair = self._pair
        names = [*map(reset_input, pair.domains), *(port.name for port in pair.late_port)]
        return {name for name in names if not self._column("", name)[: self._row + 1].any()}

    @cached_property
    def _stream(self) -> Interface | None:
        return next((s for s in self._pair.ports.streams if s.name == self.finding.subject), None)

    def _values(self, cycle: int) -> list[int]:
        name = f"values {self._number}"
        if name not in self.run.outputs:
            return []
        port = self.run.bench.netlist.outputs[self.run.bench.output(name)]
        return decode(port, self.run.outputs[name][cycle].tobytes())

    def _column(self, side: str, name: str) -> Rows:
        """One port's bytes in each cycle, from the stimuli or from a side's outputs."""
        if name in self._pair.columns:
            return self.run.rows[:, self._pair.columns[name]]
        ports = self._pair.ports.outputs
        ends = zip(ports, accumulate(port.size for port in ports))
        port, end = next((port, end) for port, end in ends if port.name == name)
        return self.run.outputs[side][:, end - port.size : end]

    def _transfers(self, stream: Interface, end: int) -> NDArray[np.intp]:
        """The cycles since the last reset in which the hardware's stream moved."""
        valid, ready = (self._column("actual", stream[role])[:, 0] for role in ("valid", "ready"))
        if domains := self._pair.domains:
            clock = domains[self._pair.ports.port_domains[stream["valid"]]].name
            ready = ready & self._column("actual", clock)[:, 0]
        return self._since + np.flatnonzero((valid & ready)[self._since : end + 1])

    @cached_property
    def _caused(self) -> int:
        if self._number is None:
            return self.shown
        causes = np.flatnonzero(
            self.run.outputs["causes"][self._since : self.shown + 1, self._number]
        )
        return self._since + int(causes[0]) if causes.size else self.shown

    @cached_property
    def _row(self) -> int:
        """The row of stimuli whose outputs are wrong."""
        if self.finding.rule in (Rule.TRANSFER, Rule.EXTRA) and self._stream:
            return int(self._transfers(self._stream, self.shown)[self._values(self.shown)[0]])
        if self.finding.rule is Rule.LOST:  # the wait that showed it is of no interest
            moved = [self._transfers(stream, self.shown) for stream in self._pair.ports.streams]
            last_change = self.shown - held_rows(self._pair, self.run.rows[: self.shown + 1])
            return min(int(np.concatenate([[last_change], *moved]).max()) + 1, self.shown)
        return max(self._caused - self.finding.latency, 0)

    def _what(self) -> str:
        subject, check = self.finding.subject, self.finding.property
        if check:
            kind = "requirement" if check.attr.kind is Kind.ASSUME else "assertion"
            return f"breaks its {kind} {check.attr.text(self._values(self._caused))!r}"
        if self.finding.bus_rule:
            return f"breaks the protocol on {subject}: {self.finding.bus_rule}"
        number = next(iter(self._values(self.shown)), 0)
        at_rest = " at rest" * self._pair.by_transfers
        return {
            Rule.HANDSHAKE: f"differs from the reference in the handshake of {subject}",
            Rule.TRANSFER: f"differs from the reference in transfer {number} of {subject}",
            Rule.PROTOCOL: f"takes back or changes what it offers on {subject}, in a stall",
            Rule.LOST: f"hangs, or loses a transfer: {subject} stops after {number}",
            Rule.EXTRA: f"gives more than the reference's {number} transfers on {subject}",
            Rule.INVENTED: f"gives more transfers on {subject} than it was offered",
            Rule.PULSE: f"never raises {subject} between two rests, though the reference does",
            Rule.STRAY_PULSE: f"raises {subject} between two rests, and the reference never does",
            Rule.PULSE_COUNT: f"gives another number of pulses on {subject} between two rests",
        }.get(self.finding.rule, f"differs from the reference in {subject}{at_rest}")

    def _shown(self, side: str, names: Iterable[str], cycles: Any, raw: bool = False) -> Any:
        types = self._ports.inputs | self._ports.outputs
        rows = {name: np.ascontiguousarray(self._column(side, name)[cycles]) for name in names}
        return {name: plain(from_bytes(types[name], data, raw)) for name, data in rows.items()}

    def _one(
        self, side: str, names: Iterable[str], cycle: int, raw: bool = False
    ) -> dict[str, Any]:
        return {name: values[0] for name, values in self._shown(side, names, [cycle], raw).items()}

    @property
    def _lists_transfers(self) -> bool:
        return self._pair.by_transfers and self.finding.rule is not Rule.PROTOCOL

    def _inputs(self) -> dict[str, Any]:
        pair = self._pair
        if not self._lists_transfers:
            return self._one("actual", [n for n in pair.columns if n not in self._idle], self._row)
        inputs = self._one("actual", [port.name for port in pair.plain(inputs=True)], self._row)
        for stream in pair.streams(inputs=True):
            recent = self._transfers(stream, self._row)[-_RECENT_TRANSFERS:]
            inputs |= self._shown("actual", stream.payload, recent)
        return inputs

    def _outputs(self, side: str, raw: bool = False) -> dict[str, Any]:
        pair, rule, stream = self._pair, self.finding.rule, self._stream
        if self.finding.bus_rule and side == "expected":
            return {}
        if rule is Rule.PROTOCOL and stream:  # what was offered is what was to be expected
            cycle = self._caused - (side == "expected")
            return self._one("actual", [stream["valid"], *stream.payload], cycle, raw)
        names = [port.name for port in pair.ports.outputs if port.checked]
        if pair.by_transfers:
            names = (
                list(stream.payload) if stream else [n for n in names if n == self.finding.subject]
            )
        missing = {Rule.LOST: "actual", Rule.EXTRA: "expected", Rule.INVENTED: "expected"}.get(
            rule
        ) == side
        alone = not pair.reference or (pair.late_port and not (pair.by_transfers or pair.bracketed))
        if missing or (side == "expected" and alone):
            return {}
        if rule is Rule.PULSE_COUNT:
            count, surplus = self._values(self.shown)
            return {self.finding.subject: (count + surplus * (side == "actual")) % 2**32}
        if rule in OF_PULSES:
            return {self.finding.subject: int((side == "expected") == (rule is Rule.PULSE))}
        cycle = self.shown if pair.by_transfers else self._row + pair.ports.latency
        return self._one(side, names, min(cycle, len(self.run.rows) - 1), raw)

    def _hint(self, expected: Mapping[str, Any], actual: Mapping[str, Any]) -> str | None:
        wanted, found = self._outputs("expected", raw=True), self._outputs("actual", raw=True)
        for name in wanted.keys() & found.keys():
            if wanted[name] != found[name] and as_text(expected[name]) == as_text(actual[name]):
                bits = f"{as_text(wanted[name])} and {as_text(found[name])}"
                return f"NaNs must match too: the bits of {name} are {bits}"
        pair, trace = self._pair, self.run.rows[: self._row + 1]
        alone = [
            f"{name} was high in cycle {np.flatnonzero(trace[:, pair.columns[name]])[-1]}, while "
            "other domains ran"
            for name in map(reset_input, pair.domains)
            if name not in self._idle
        ]
        late = [self._late_hint(port) for port in pair.late_port if port.name not in self._idle]
        if alone or late:
            return "; ".join([*alone[:1], *late])
        if blamed := [
            key for key, columns in pair.unknown_columns.items() if trace[:, columns].any()
        ]:
            named = "; ".join(
                f"{key.label} ({key.where})" if key.where else key.label for key in blamed[:3]
            )
            return f"it depends on what the Verilog leaves unknown, and Model takes as 0: {named}"
        notes = []
        if (resets := np.flatnonzero(trace[:-1, pair.reset_column])).size:
            notes = [
                f"rst was high in cycle {resets[-1]}; a reset clears registers, but not memories",
                *self._lost_rows(),
            ]
        elif self._lists_transfers:
            notes = ["the inputs are the last that it took"]
        if self._lists_transfers:
            notes += self._earlier_settings()
        if self.finding.rule in OF_PULSES:
            notes.append(
                f"if {self.finding.subject} only tells of timing, declare it with checked=False"
            )
        return "; ".join(notes) or None

    def _lost_rows(self) -> Iterator[str]:
        side = self._pair.hardware
        names = dict.fromkeys(
            m.name
            for m in side.netlist.modules(models=False)
            if m.manual_latency or (m.extern and clears_rows(m) and not m.extern.drains)
        )
        if names and side.has_ram:
            yield (
                f"it discards the rows inside {' and '.join(names)}, so a memory after that misses "
                "their writes: pipeline with stage, or tie an extern's reset pin"
            )

    def _earlier_settings(self) -> Iterator[str]:
        """A stale value of a plain input may be what explains a wrong transfer."""
        for port in self._pair.plain(inputs=True):
            rows = self._column("", port.name)[: self._row + 1]
            ends = np.flatnonzero((rows[1:] != rows[:-1]).any(axis=1))[-_RECENT_SETTINGS:].tolist()
            values = (as_text(self._one("", [port.name], end)[port.name]) for end in ends)
            if spans := [f"{value} up to cycle {end}" for value, end in zip(values, ends)]:
                yield f"{port.name} was {', then '.join(spans)}"

    def _clocks_hint(self) -> str | None:
        if self.seed is None:  # the user gave the edges
            return None
        if hint := rates_hint(self._pair, self.run.rows[: self.shown + 1]):
            return hint
        steep = rows_at_steep_rates(self._pair)
        return (
            f"the clocks run as declared ({declared_rates(self._pair.domains)})" if steep else None
        )

    def _late_hint(self, port: Port) -> str:
        flat = flat_model(self._pair.hardware.netlist)
        rows = self._column("", port.name)[: self._row + 1]
        bits = int.from_bytes(np.bitwise_or.reduce(rows).tobytes(), "little")
        places: dict[str, None] = {}
        for node in (flat.nodes[index] for index in late_crossings(flat)):
            if bits & (1 << node.width) - 1:
                places[str(node.where or "hwgen.lib")] = None
            bits >>= node.width
        return (
            f"it fails when bits arrive late at a crossing ({', '.join(places)}), as after "
            "metastability: change only one bit at a time, as a Gray code does, or cross with a "
            "handshake"
        )

    def _where(self) -> Location | None:
        if self.finding.property:
            return self.finding.property.where
        declared = declaration(self._pair.design)
        bodies = (body for body in declared.implementations if body.name == self._pair.name)
        return next((body.where for body in bodies), declared.where)

    def _recording(self, hardware: Netlist) -> Recording:
        pair, end = self._pair, (self.shown if self._pair.by_transfers else self._row) + 1
        sides = [
            SideRun(
                "implementation",
                hardware,
                *pair.split(self.run.rows[:end, None]),
                bool(pair.late_port),
            )
        ]
        if pair.reference and pair.reference is not pair.hardware:
            fed, reset = pair.split(self.run.outputs["reference row"][:end, None])
            own = fed[: len(fed) - len(pair.late_port)]
            sides.insert(0, SideRun("reference", pair.reference.netlist, own, reset))
        return Recording(self._ports.module, sides, "python" if self.engine == "python" else "cpu")
