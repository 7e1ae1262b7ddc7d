"""Running each case through `streamed` at a random interval, with stalls and resets."""

from dataclasses import dataclass, replace
from itertools import pairwise
from random import Random

import numpy as np

import hwgen
from hwgen import passes
from hwgen.compiler.compilation import Compilation
from hwgen.passes.pipelining import SlowPath
from hwgen.running import engines
from hwgen.running.ports import Ports
from hwgen.running.values import from_bytes
from tests.fuzz.cases import Observed
from tests.fuzz.clocks import LANES, ONE
from tests.fuzz.expressions import value_of

_INTERVALS = 2, 2, 3, 3, 4, 5, 6, 8, 11, 16
_STALLS = 0.3, 0.3, 0.1, 0.1, 0, 0
"""For each lane, how often the source has nothing and how often the sink is not ready."""


@dataclass(frozen=True)
class Folded:
    engine: str

    def __call__(self, batch):
        return [self._run(case, batch.options) for case in batch.cases]

    def options(self, batch):
        return {"engine": self.engine, **batch.options}

    def _run(self, case, options):
        random, source = Random(case.source.name), case.source
        design, hardware = _compiled(source.design(hwgen), random.choice(_INTERVALS), options)
        handshakes = _handshakes(hardware, random)
        lanes = [_Lane(case, n % LANES, *lane, random) for n, lane in enumerate(handshakes)]
        cycles = max(len(lane.rows) for lane in lanes)
        rows = [[*lane.rows, *[lane.idle()] * (cycles - len(lane.rows))] for lane in lanes]
        pins = {
            name: np.array([[row[name] for row in lane] for lane in rows], object).T
            for name in rows[0][0]
        }
        data = {name: pins.pop(name) for name, _ in source.inputs}
        pins["s_axis_tdata"] = data if len(data) > 1 else next(iter(data.values()))
        ports = Ports(design)
        shape, given, reset = ports.rows(None, pins)
        program = engines.load(hardware, self.engine, threads=1)
        outcome = program.run(cycles, len(lanes), given, reset)
        out = {
            name: from_bytes(type, values)
            for (name, type), values in zip(ports.outputs.items(), outcome.outputs)
        }
        moved = (out["m_axis_tvalid"] == 1) & (pins["m_axis_tready"] == 1) & (pins["rst"] == 0)
        outputs = {}
        for name, _ in source.outputs:
            words = out["m_axis_tdata"][name] if len(source.outputs) > 1 else out["m_axis_tdata"]
            words = np.broadcast_to(words, shape)
            outputs[name] = [
                lane.results(moved[:, n], words[:, n].tolist()) for n, lane in enumerate(lanes)
            ]
        # A row that a reset drops may not reach its requirements. The first lane has no reset.
        fired, expected = {f.requirement.attr.message for f in outcome.failures}, case.expected
        certain = {message for message, (_, lane) in expected.failures.items() if not lane}
        is_right = certain <= fired <= expected.failures.keys()
        return Observed(outputs, None if is_right else dict.fromkeys(fired))


def _compiled(core, interval, options):
    try:
        design = hwgen.streamed(core, interval=interval)
        hardware = Compilation(design, **options, insist=False).hardware
    except SlowPath:
        design = hwgen.streamed(core, interval="auto")
        hardware = Compilation(design, **options, insist=False).hardware
    return design, replace(hardware, power_up_values=True)


def _handshakes(hardware, random):
    """For each lane: `valid` and `ready` in each cycle after a reset, and when transfers happen.

    These depend on no data, so they come from a run of the control logic alone.
    """
    wanted = [p for p in hardware.outputs if p.name in ("s_axis_tready", "m_axis_tvalid")]
    owners = [port for port in hardware.outputs for _ in port.fields]
    results = tuple(r for port, r in zip(owners, hardware.results) if port in wanted)
    flat = passes.flatten(replace(hardware, outputs=tuple(wanted), results=results, interfaces=()))
    flat = passes.optimise(passes.zeroed(flat, lambda node: node.op.name == "property"))
    interval, latency = hardware.interval, max(module.latency for module in hardware.modules())
    cycles = 3 * ONE.rows * interval + 3 * latency + 60
    chances = np.random.default_rng(random.getrandbits(32)).random((2, cycles, len(_STALLS)))
    valid, ready = (chances >= _STALLS).astype(np.uint8)
    pins = {"s_axis_tvalid": valid, "m_axis_tready": ready}
    given = [
        pins[p.name][..., None] if p.name in pins else np.zeros((1, 1, p.size), np.uint8)
        for p in flat.inputs
    ]
    program = engines.load(flat, "python")
    outcome = program.run(cycles, len(_STALLS), given, np.zeros((1, 1, 1), np.uint8))
    out = {port.name: values[..., 0] for port, values in zip(wanted, outcome.outputs)}
    for lane, stalls in enumerate(_STALLS):
        ins = np.flatnonzero((out["s_axis_tready"] & valid)[:, lane]).tolist()
        outs = np.flatnonzero((out["m_axis_tvalid"] & ready)[:, lane]).tolist()
        gaps = {b - a for a, b in pairwise(ins)}
        assert stalls or gaps == {interval}, f"transfers come {gaps} apart, not {interval}"
        yield valid[:, lane].tolist(), ready[:, lane].tolist(), ins, outs


class _Lane:
    """The case's rows in the cycles that take them, and noise in the others."""

    def __init__(self, case, lane, valid, ready, ins, outs, random):
        self.case, self.random, self.rows = case, random, []
        self.parts = []
        """Between resets: the first and last cycle, the case's rows, and how many must come out."""
        resets = [row for row, high in enumerate(ONE.inputs["rst"][lane]) if high]
        for before, after in pairwise([-1, *resets, ONE.rows]):
            taken = dict(zip(ins, range(before + 1, after)))
            offered = max(taken, default=-1) + 1
            length = outs[len(taken) - 1] + 1 if taken else 0
            if after < ONE.rows:  # the reset comes at any time while rows are in flight
                length = random.choice((offered, random.randint(offered, length + 2)))
            else:
                length += 2 * (ins[1] - ins[0])
            count = sum(cycle < length for cycle in outs[: len(taken)])
            self.parts.append((len(self.rows), len(self.rows) + length, taken.values(), count))
            for cycle in range(length):
                row = {"s_axis_tvalid": valid[cycle] * (cycle < offered)}
                self.rows.append(self.idle() | row | {"m_axis_tready": ready[cycle]})
                if cycle in taken:
                    self.rows[-1] |= {n: v[lane][taken[cycle]] for n, v in case.inputs.items()}
            if after < ONE.rows:
                self.rows.append(self.idle() | {"rst": 1, "s_axis_tvalid": random.getrandbits(1)})

    def idle(self):
        noise = {name: value_of(self.random, type) for name, type in self.case.source.inputs}
        return noise | {"s_axis_tvalid": 0, "m_axis_tready": 1, "rst": 0}

    def results(self, moved, words):
        """For each of the case's rows, its result, or None if a reset came first."""
        results = [None] * ONE.rows
        for first, end, rows, count in self.parts:
            end = len(words) if end == len(self.rows) else end
            came = [words[cycle] for cycle in range(first, end) if moved[cycle]]
            assert len(came) == count, f"{len(came)} transfers came out, not {count}"
            for row, word in zip(rows, came):
                results[row] = word
        return results
