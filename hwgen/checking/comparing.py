"""Comparing one piece of hardware with its reference: which rules apply, and what fails them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hwgen.checking.bench import accesses, assembly
from hwgen.checking.bench.controls import Changes
from hwgen.checking.bench.pair import Pair, Trace
from hwgen.checking.bench.rates import AT_RATES, declared_periods, rates_hint
from hwgen.checking.bench.scoreboard import OF_PULSES, Finding, Rule
from hwgen.checking.bench.transfers import has_contests
from hwgen.checking.explaining import Explanation, Run
from hwgen.checking.lanes import NO_RESET, Manners
from hwgen.checking.record import Failure
from hwgen.checking.search import Effort, Search
from hwgen.checking.shrinking import Replayer, held_rows
from hwgen.errors import DesignError, InputError, LaunchError, Mismatch
from hwgen.ir import ops
from hwgen.ir.rows import Rows
from hwgen.lang.ports import ports_of
from hwgen.running import engines

_OF_HARDWARE_ALONE = Rule.PROPERTY, Rule.PROTOCOL
_OF_TRANSFERS = Rule.TRANSFER, Rule.LOST, Rule.EXTRA
_AFTER_A_WAIT = Rule.LOST, Rule.EXTRA, Rule.VALUE, *OF_PULSES
_CALIBRATING = {"no levels": 1}
_LONGEST_WAIT = 1 << 20
_WAIT_WORK = 2e9
_GLANCE_WORK = 40_000
_LONGEST_LEAD = 1 << 15


class Comparison:
    """Making one runs the search, and raises `Mismatch` if that finds a failure."""

    def __init__(
        self, pair: Pair, effort: Effort, *, recording: bool = False, judging: bool = True
    ) -> None:
        """Without `judging`, nothing fails: the search is only for its stimuli and its coverage."""
        self._effort, self._recording = effort, recording
        # With late bits, a setting that crosses may lose a race against the next transfer.
        is_racing = pair.hardware.late and pair.plain(inputs=True)
        patience = Manners.patience + 4 * (pair.interval - 1)
        self.manners = Manners(prompt_offers=not is_racing, patience=patience)
        self.ignored = {Finding(Rule.UNFAIR)}
        """What cannot be asked of streams that are compared by their transfers."""
        self._calibrated = False
        self._handshake: tuple[Search, Failure] | None = None
        pair = replace(pair, by_transfers=_timing_differs_at_once(pair))
        self.search = Search(pair, effort, recording=recording)
        ignored = self.ignored if judging else self.search.bench.findings
        self._conclude(self.search.run(self.manners.settings, ignored))
        if not self.search.compared:
            raise nothing_compared(pair.ports.name)

    @property
    def pair(self) -> Pair:
        return self.search.pair

    @property
    def timing_matters(self) -> bool:
        """Whether the reference's own transfers are known to depend on timing."""
        return any(finding.rule in _OF_TRANSFERS for finding in self.ignored)

    def try_script(self, trace: Trace) -> None:
        """Runs more rows from power-up, and raises `Mismatch` if they fail."""
        self._conclude(self.search.run_script(trace))

    def _conclude(self, failure: Failure | None) -> None:
        if failure and failure.finding.rule is Rule.HANDSHAKE:
            self._handshake = self.search, failure
            # A handshake that seldom differs may be where a transfer goes wrong.
            leads = [self.search.trace(failure)] if failure.history.age <= _LONGEST_LEAD else []
            pair = replace(self.pair, by_transfers=True)
            self.search = Search(pair, self._effort, recording=self._recording)
            self.search.leads = leads
            failure = self.search.run(self.manners.settings, self.ignored)
        if self.pair.by_transfers:
            self._judge_transfers(failure)
        elif failure:
            raise self.explain(self.search, failure)

    def _judge_transfers(self, failure: Failure | None) -> None:
        while failure:
            if self._was_only_slow(failure):
                self.manners = replace(self.manners, patience=16 * self.manners.patience)
            elif failure.finding.rule in _OF_HARDWARE_ALONE:
                raise self.explain(self.search, failure)
            elif not self.allow_other_timing():
                if self.manners.together and self._inputs_may_race:
                    self.manners = replace(self.manners, together=False)
                elif self._is_status(failure.finding):
                    self.ignored.add(failure.finding)
                else:
                    raise self.explain(self.search, failure)
            elif self.timing_matters and not self.pair.hardware.late:
                stream = min(f.subject for f in self.ignored if f.rule in _OF_TRANSFERS)
                raise self._timing_matters(failure, stream)
            failure = self.search.run(self.manners.settings, self.ignored)
        never_rests = not self.search.record.known[-1]
        for port in () if self.pair.hardware.late else self.pair.plain(inputs=False):
            if never_rests or Finding(Rule.VALUE, port.name) in self.ignored:
                raise _incomparable(self.pair, port.name, never_rests)

    def _timing_matters(self, failure: Failure, stream: str) -> Mismatch:
        if self._handshake is None:
            lockstep = Search(replace(self.pair, by_transfers=False), self._effort)
            found = lockstep.run()
            self._handshake = (lockstep, found) if found else (self.search, failure)
        mismatch = self.explain(*self._handshake)
        mismatch.hint = (
            f"the reference's own transfers on {stream} depend on timing, so the hardware has to "
            "match its handshakes cycle for cycle; if they should not, it loses or repeats some "
            "under stalls; if they should, @module(latency=0) keeps a clock from adding stages"
        )
        return mismatch

    def allow_other_timing(self) -> bool:
        """Holds the reference to the same rules, and drops what it fails itself. Gives if any.

        With its own timing changed, a reference may give other transfers after a reset in mid-job,
        since its memories keep what they were given. Nothing can be asked of hardware then.
        """
        if self._calibrated:
            return False
        self._calibrated, pair = True, replace(self.pair, by_transfers=True)
        effort = replace(self._effort, vectors=max(self._effort.vectors // 4, 1), shallow=True)
        search = Search(replace(pair, hardware=pair.specification), effort)
        ignored = {f for f in search.bench.findings if f.rule in _OF_HARDWARE_ALONE} | self.ignored

        def fails(manners: Manners) -> Failure | None:
            """It is better to leave a flag's pulses uncounted than to give up a liberty."""
            while failure := search.run(manners.settings | _CALIBRATING, ignored):
                if failure.finding.rule not in (Rule.STRAY_PULSE, Rule.PULSE_COUNT):
                    break
                ignored.add(failure.finding)
                if manners.changes is not Changes.ANY_TIME:  # which no hardware is given
                    self.ignored.add(failure.finding)
            return failure

        before = self.manners, len(self.ignored)
        served = bool(accesses.served(pair))
        manners = Manners(
            waiting_consumers=False,
            sudden_resets=False,
            overtaking=not has_contests(pair),
            changes=Changes.DRAINED,
            patience=self.manners.patience,
            queued_accesses=not served,
            prompt_offers=not pair.plain(inputs=True),
        )
        manners = replace(manners, overlaps=not served)
        while failure := fails(manners):
            ignored.add(failure.finding)
            self.ignored.add(failure.finding)
        for liberty in (
            "waiting_consumers",
            "sudden_resets",
            "overtaking",
            "queued_accesses",
            "overlaps",
        ):
            change: dict[str, Any] = {liberty: True}
            if (freer := replace(manners, **change)) != manners and not fails(freer):
                manners = freer
        prompt = replace(manners, prompt_offers=self.manners.prompt_offers)
        if prompt != manners and not fails(prompt):
            manners = prompt
        # If it does not matter when a plain input changes, it cannot matter at rest either.
        freest = Changes.AT_REST if served else Changes.ANY_TIME
        if not (served or pair.plain(inputs=True)) or not fails(replace(manners, changes=freest)):
            manners = replace(manners, changes=Changes.AT_REST)
        self.manners = manners
        return (manners, len(self.ignored)) != before

    @property
    def _inputs_may_race(self) -> bool:
        """With late bits, no design can say which of two domains' inputs changed first."""
        plain = self.pair.plain(inputs=True) if self.pair.hardware.late else []
        return len({self.pair.ports.port_domains[port.name] for port in plain}) > 1

    def _is_status(self, finding: Finding) -> bool:
        """Whether a flag whose pulses differ turns out to tell of timing, as `full` does.

        It may take a long run to show that. A reference without state may also tie a flag such as
        `busy` to 0, and then only the hardware can show what kind it is.
        """
        if finding.rule not in OF_PULSES:
            return False
        side = self.pair.specification
        names = (port.name for port in side.flat.outputs for _ in port.fields)
        if side.flat.nodes[dict(zip(names, side.flat.results))[finding.subject]].op is ops.CONST:
            side, finding = self.pair.hardware, finding._replace(rule=Rule.PULSE_COUNT)
        search = Search(replace(self.pair, hardware=side, reference=side), self._effort)
        others = [other for other in search.bench.findings if other != finding]
        return bool(search.run(self.manners.settings | _CALIBRATING, others))

    @property
    def only_at_rest(self) -> list[str]:
        """The plain outputs of which nothing is asked while transfers are in flight."""
        counted = set(self.search.bench.findings) - self.ignored
        plain = self.pair.plain(inputs=False) if self.pair.by_transfers else []
        return [port.name for port in plain if Finding(Rule.PULSE_COUNT, port.name) not in counted]

    def _was_only_slow(self, failure: Failure) -> bool:
        """Whether a design that seemed to be at rest goes on, given much longer."""
        patience = self.manners.patience
        if failure.finding.rule not in _AFTER_A_WAIT or patience >= _LONGEST_WAIT:
            return False
        (trace, habits), replayer = self.search.replay(failure), _replayer(self.search, failure)
        held = held_rows(self.pair, trace)
        if held < patience:  # no state was changing, so nothing ever will
            return False
        scale = 1e-4 if self.search.engine == "python" else 1
        wait = int(min(max(_WAIT_WORK * scale / replayer.lanes.size, 16 * patience), _LONGEST_WAIT))
        longer = np.concatenate([trace, np.tile(self.pair.steady(trace[-1]), (wait, 1))])
        limits = np.full(len(longer), patience)
        limits[len(trace) - held :] = 2 * wait
        varied = {name: np.pad(values, (0, wait), "edge") for name, values in habits.items()}
        return bool(
            replayer.run(longer, varied | {"patience": limits})["moves"][len(trace) - 1 :].any()
        )

    def explain(self, search: Search, failure: Failure) -> Mismatch:
        (trace, habits), finding, at_rates = search.replay(failure), failure.finding, False
        if declared_periods(search.pair.domains) and not search.pair.fixed_rates:
            # A failure at the declared rates says more, so look for one, and shrink it at them.
            if rates_hint(search.pair, trace):
                others = [other for other in search.bench.findings if other != finding]
                failure = search.run({**search.lanes.settings, AT_RATES: 1}, others) or failure
                trace, habits = search.replay(failure)
            at_rates = not rates_hint(search.pair, trace)
        replayer = _replayer(search, failure, at_rates=at_rates)
        return explain(replayer, trace, finding, self._effort.seed, habits=habits)


def _timing_differs_at_once(pair: Pair) -> bool:
    """A few interpreted cycles often show it, and save compiling a bench that would end at once."""
    if not pair.reference or not pair.ports.streams:
        return False
    if pair.hardware.late:
        return True
    netlist = assembly.handshaking(pair)
    cycles = min(_GLANCE_WORK // len(netlist.nodes), 64)
    rows = np.zeros((cycles, 1, pair.row.size), np.uint8)
    for stream in pair.ports.streams:
        rows[:, :, pair.columns[stream["valid" if stream.is_input else "ready"]]] = 1
        if not stream.is_input:
            rows[cycles // 2 :, :, pair.columns[stream["ready"]]] = 0
    outcome = engines.load(netlist, "python").run(cycles, 1, [rows, NO_RESET], NO_RESET)
    return bool(outcome.outputs[0].any())


def _replayer(search: Search, failure: Failure, *, at_rates: bool = False) -> Replayer:
    controls = failure.history.controls
    settings = {name: int(controls[name]) for name in controls.dtype.names or ()}
    pair = replace(search.pair, at_rates=True) if at_rates else search.pair
    return Replayer(pair, search.engine, settings)


def explain(
    replayer: Replayer,
    trace: Trace,
    finding: Finding,
    seed: int | None,
    *,
    values: bool = True,
    habits: Mapping[str, NDArray[np.uint8]] | None = None,
) -> Mismatch:
    """Shrinks a trace that fails, and says what is wrong in it.

    Shrinking needs one set of habits for all rows. If the trace fails under none of those that its
    lane had, it is run as it was.
    """
    own = habits or {}

    def attempts() -> Iterator[dict[str, Rows]]:
        choices = (dict.fromkeys([rows[-1], rows.max(), rows.min()]) for rows in own.values())
        for choice in product(*choices):
            replayer.lanes.setting(replayer.controls, dict(zip(own, choice)))
            yield replayer.run(replayer.shrink(trace, finding, values=values))
        yield replayer.run(trace, own)

    for outputs in attempts():
        run = Run(replayer.bench, outputs["row"], outputs)
        if found := run.failure([finding]):
            return Explanation(run, *found, seed, replayer.lanes.engine).mismatch()
    raise LaunchError(
        f"{replayer.pair.name} differed from the reference, but not when that was run again",
        hint="a C model must be a pure function of its arguments",
    )


def nothing_compared(module: str) -> InputError:
    return InputError(
        f"nothing was compared: no vector met the requirements of the reference of {module}",
        hint="try more vectors, or narrow the ports' types to the values that are allowed",
    )


def _incomparable(pair: Pair, output: str, never_rests: bool) -> DesignError:
    why = "the design never comes to rest" if never_rests else "even at rest it depends on timing"
    return DesignError(
        f"{type(pair.design).__name__}.{output} cannot be compared: the handshakes of {pair.name} "
        f"differ from the reference's, and {why}",
        hint=f"give both the same timing, or declare it {output} = Output(..., checked=False)",
        where=next(port.where for port in ports_of(pair.design) if port.name == output),
    )
