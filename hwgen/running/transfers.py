"""Feeding arrays to a design's input streams, and collecting what its output streams give."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hwgen.errors import InputError, LaunchError, here, suggest
from hwgen.ir import Interface, Netlist
from hwgen.ir.netlist import free_name
from hwgen.ir.rows import Rows
from hwgen.running.clocks import Phase
from hwgen.running.ports import Ports, at_least
from hwgen.running.results import Values, errors_of
from hwgen.running.runner import Runner
from hwgen.running.stream_bench import QUEUE_BITS, period_of
from hwgen.running.values import Bytes, from_bytes, idle_bytes, to_bytes

_CAPACITY = (1 << QUEUE_BITS) - 1
_SHORTEST, _LONGEST = 32, _CAPACITY // 2
"""The cycles in one call of the engine. A queue holds twice the longest, so it never runs empty."""
_PATIENCE, _SLOW_PATIENCE = 1 << 20, 1 << 14
"""The cycles to wait for a design whose state keeps changing, on the CPU and on other engines."""
_LOW = np.zeros((1, 1, 1), np.uint8)


def run_transfers(
    design: Netlist, ports: Ports, bench: Runner, stall: float, seed: int, inputs: Mapping[str, Any]
) -> Values:
    """`bench` runs the design's `stream_bench`."""
    if not isinstance(stall, Real) or not 0 <= stall < 1:
        raise InputError(
            f"stall must be at least 0 and less than 1, not {stall!r}",
            hint="it is the chance that a producer or a consumer waits in a cycle",
            where=here(),
        )
    random = np.random.default_rng(at_least(0, seed, "seed"))
    run = _Run(design, ports, bench, *_encoded(design, ports, inputs))
    cycles = _SHORTEST
    while True:
        willing = random.random((len(design.streams), cycles)) >= stall
        if run.is_quiet:  # only without stalls can it be seen that nothing more will move
            willing[:, -run.settling :] = True
        if run.advance(willing):
            return run.values()
        cycles = min(2 * cycles, _LONGEST)


def _data_names(streams: Iterable[Interface]) -> dict[str, str]:
    """For the port of each stream's data, the stream's name."""
    return {port: s.name for s in streams for role, port in s.members if role == "data"}


def _encoded(
    design: Netlist, ports: Ports, inputs: Mapping[str, Any]
) -> tuple[dict[str, Bytes], dict[Interface, int]]:
    """The rows of each port, and the number of transfers on each input stream.

    A plain input has one row, and a stream's payload has one for each transfer.
    """
    sources = [stream for stream in design.streams if stream.is_input]
    in_streams = {port for stream in design.streams for _, port in stream.members}
    plain = [name for name in ports.required if name not in in_streams]
    keywords = {port: port for stream in sources for port in stream.payload}
    keywords |= _data_names(sources)
    keywords |= {name: name for name in plain}
    for port, keyword in keywords.items():
        if keyword in ("stall", "seed"):
            keywords[port] = free_name(keyword, keywords.values())
    for keyword in inputs:
        if keyword not in keywords.values():
            raise InputError(
                f"transfers of {ports.module} take no input {keyword!r}",
                hint=suggest(keyword, keywords.values()),
                where=here(),
            )
    for port in [*plain, *_data_names(sources)]:
        if keywords[port] not in inputs:
            raise InputError(
                f"{ports.module} needs the input {keywords[port]!r}",
                hint=f"pass {keywords[port]}=...",
                where=here(),
            )
    data = {
        port: to_bytes(ports.inputs[port], inputs[keyword], keyword, ports.raw, ports.words)
        for port, keyword in keywords.items()
        if keyword in inputs
    }

    def refuse(port: str, rule: str) -> InputError:
        shape = data[port].shape[:-1]
        return InputError(f"{keywords[port]} has the shape {shape}", hint=rule, where=here())

    for port in plain:
        if data[port].ndim != 1:
            raise refuse(port, "a plain input is constant during transfers, so give one value")
    counts = {}
    for stream in sources:
        roles = dict(stream.members)
        # A channel of a bus has no data. Its longest member says how many transfers it has.
        given = [roles["data"]] if "data" in roles else [p for p in stream.payload if p in data]
        longest = max(given, key=lambda port: data[port].ndim, default=None)
        if longest and data[longest].ndim != 2:
            raise refuse(longest, "give a stream a list or an array, with one axis of items")
        count = counts[stream] = len(data[longest]) if longest else 0
        if (last := roles.get("last")) and last not in data:
            data[last] = (np.arange(count) == count - 1).astype(np.uint8)[:, None]
        if (keep := roles.get("keep")) and keep not in data:
            type = ports.inputs[keep]
            data[keep] = to_bytes(type, (1 << type.width) - 1, keep, False, False)
        for port in stream.payload:
            data.setdefault(port, idle_bytes(ports.inputs[port]))
            if data[port].shape[:-1] not in ((), (count,)):
                raise refuse(port, f"give one value, or one for each of the {count:,} transfers")
            data[port] = np.broadcast_to(data[port], (count, data[port].shape[-1]))
    return data, counts


class _Run:
    """One call's progress."""

    def __init__(
        self,
        design: Netlist,
        ports: Ports,
        bench: Runner,
        data: Mapping[str, Bytes],
        totals: Mapping[Interface, int],
    ) -> None:
        self.design, self.ports, self.data = design, ports, data
        self.stepper = bench.start(1)
        self.patience = _PATIENCE if bench.stepping_engine == "cpu" else _SLOW_PATIENCE
        self.patience += 4 * max(module.interval + module.latency for module in design.modules())
        self.totals = totals
        self.pushed = dict.fromkeys(self.totals, 0)
        self.taken = dict.fromkeys(self.totals, 0)
        self.received: dict[str, list[Bytes]] = {
            port: [] for stream in design.streams if not stream.is_input for port in stream.payload
        }
        self.failures: list[LaunchError] = []
        self.phase = Phase()
        self.settling = 1 + (
            ports.clocks.longest_gap if ports.clocks else 2 * period_of(design) - 1
        )
        """If nothing changes in this many rows, nothing ever will."""
        self.end = 0
        """The cycle after the last transfer."""
        self.is_quiet = False
        """Whether the last call of the engine had no transfer."""
        self.last_input = self.outputs_since = 0
        """About when the design last took a transfer, and how many it has given since."""

    def advance(self, willing: NDArray[np.bool_]) -> bool:
        """Runs a cycle for each column, which says which partners do not stall. True at the end."""
        design, start, cycles = self.design, self.stepper.cycle, willing.shape[1]
        result = self.stepper.run(cycles, self._inputs(willing), _LOW)
        self.failures = self.failures or errors_of(result, (), self.stepper.runner.record)
        outputs = {port.name: rows[:, 0] for port, rows in zip(design.outputs, result.outputs)}
        *moved, changed = (rows.ravel() != 0 for rows in result.outputs[len(design.outputs) :])
        for stream, flags in zip(design.streams, moved):
            count = np.count_nonzero(flags)
            if not stream.is_input:
                self.outputs_since += int(count)
                for port in stream.payload:
                    self.received[port].append(outputs[port][flags])
            elif count:
                self.taken[stream] += int(count)
                self.last_input, self.outputs_since = start + cycles, 0
        busy = np.flatnonzero(np.any(moved, axis=0))
        self.is_quiet = not busy.size
        self.end = start + int(busy[-1]) + 1 if busy.size else self.end
        idle = start + cycles - self.end
        still = willing[:, -self.settling :].all() and not changed[1 - self.settling :].any()
        if idle > self.patience or (min(idle, cycles) >= self.settling and still):
            self._check_all_taken()
            return True
        self._check_it_ends()
        return False

    def _inputs(self, willing: NDArray[np.bool_]) -> list[Rows]:
        cycles, given, offers = willing.shape[1], dict(self.data), []
        for stream, flags in zip(self.design.streams, willing.view(np.uint8)[..., None]):
            if stream.is_input:
                given |= self._pushes(stream, cycles)
                offers.append(flags)
            else:
                given[stream["ready"]] = flags
        rows = [*(given[port.name] for port in self.design.inputs), *offers]
        rows = [np.ascontiguousarray(np.atleast_2d(data)[:, None]) for data in rows]
        if clocks := self.ports.clocks:
            pins, self.phase = clocks.complete({}, _LOW, cycles, self.phase)
            count, domains = len(clocks.edges), self.design.port_domains
            rows += [pins[domains[stream["valid"]]] for stream in self.design.streams]
            rows += [*pins[:count], _LOW + 1, *pins[count:], _LOW]
        return rows

    def _pushes(self, stream: Interface, cycles: int) -> dict[str, Bytes]:
        first = self.pushed[stream]
        count = min(cycles, self.totals[stream] - first, _CAPACITY - first + self.taken[stream])
        self.pushed[stream] += count
        given = {stream["valid"]: (np.arange(cycles) < count).view(np.uint8)[:, None]}
        for port in stream.payload:
            idle = np.tile(idle_bytes(self.ports.inputs[port]), (cycles - count, 1))
            given[port] = np.concatenate([self.data[port][first : first + count], idle])
        return given

    def _check_all_taken(self) -> None:
        for stream, total in self.totals.items():
            if self.taken[stream] < total and not self.failures:
                raise LaunchError(
                    f"{self.design.name} hangs: it took {self.taken[stream]:,} of the {total:,} "
                    f"transfers on {stream.name}, and nothing moved after {self.end:,} cycles",
                    hint="it may be waiting for more on another input stream, or for a plain input",
                    where=here(),
                )

    def _check_it_ends(self) -> None:
        given = 16 * sum(self.taken.values())
        cycles = self.end - self.last_input
        if self.outputs_since > self.patience + given or cycles > 64 * (self.patience + given):
            raise LaunchError(
                f"{self.design.name} does not stop: it has given {self.outputs_since:,} transfers "
                "since it last took one",
                hint="to run such a design for a number of cycles, use model.start() and sim.run",
                where=here(),
            )

    def values(self) -> Values:
        ports = self.ports
        names = _data_names(self.design.streams)
        arrays = {
            names.get(port, port): from_bytes(
                ports.outputs[port], np.concatenate(parts), ports.raw, ports.words
            )
            for port, parts in self.received.items()
        }
        return Values(arrays, failures=self.failures, cycles=self.end)
