"""A design with its stimulus and expected values, and many of those as one design."""

from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf
from random import Random
from typing import NamedTuple

import numpy as np

import hwgen
from hwgen.compiler import compile_reference
from hwgen.compiler.compilation import Compilation
from hwgen.running.ports import Ports
from hwgen.running.values import from_bytes
from tests.fuzz import plain
from tests.fuzz.clocks import LANES, ONE, SEVERAL
from tests.fuzz.expressions import value_of
from tests.fuzz.source import Source

_FASTEST_MHZ = {"fpga.ecp5": 480, "fpga.xc7": 500, "fpga.ice40": 190, "asic": 4900}


class Observed(NamedTuple):
    outputs: dict
    """For each port, lists by lane and cycle. A row that a stream dropped in a reset is None."""
    failures: dict | None
    """For each requirement's message, its first failing cycle and lane. None if unseen."""


@dataclass(frozen=True)
class Case:
    source: Source

    @property
    def clocks(self):
        return SEVERAL if self.source.bound else ONE

    @cached_property
    def inputs(self):
        """By port, lane and cycle. A port keeps its values while the design is shrunk."""
        inputs = {}
        for name, type in self.source.inputs:
            random = Random(f"{self.source.name}.{name}")
            inputs[name] = [
                [value_of(random, type) for _ in range(self.clocks.rows)] for _ in range(LANES)
            ]
        return inputs

    @cached_property
    def expected(self):
        design = self.source.design(plain)
        outputs = {name: [[] for _ in range(LANES)] for name, _ in self.source.outputs}
        failures, names = {}, list(self.clocks.domains)
        bound = [names.index(domain) for domain in self.source.bound] or [0]
        for lane in range(LANES):
            running = plain.Instance(design)
            for cycle, clocks in enumerate(self.clocks.seen(lane)):
                inputs = {name: values[lane][cycle] for name, values in self.inputs.items()}
                for name, output in running.settle(inputs, [clocks[n] for n in bound]).items():
                    outputs[name][lane].append(output.value)
                for message in running.failed:
                    failures[message] = min(failures.get(message, (inf,)), (cycle, lane))
                running.end_row()
        return Observed(outputs, failures)

    def difference(self, observed):
        """What is wrong, in words, or None."""
        for name, expected in self.expected.outputs.items():
            for lane, rows in enumerate(observed.outputs[name]):
                for cycle, (want, got) in enumerate(zip(expected[lane % LANES], rows, strict=True)):
                    if want != got and got is not None:
                        return f"{name} is {got}, not {want}, in lane {lane}, cycle {cycle}"
        if observed.failures not in (None, self.expected.failures):
            return f"requirements failed at {observed.failures}, not {self.expected.failures}"
        return None

    def script(self, options):
        """A Python file that runs the design with these options of `Model`."""
        arguments = "".join(f", {name}={value!r}" for name, value in options.items())
        given, top = self.inputs | self.clocks.inputs, self._top()
        lines = [
            f"from hwgen import *\n\n\n{top}\n",
            f"out = Model({top.name}(){arguments})(",
            *(f"    {name}={list(map(list, zip(*lanes)))}," for name, lanes in given.items()),
            ")",
            *(f"assert out.{n}.T.tolist() == {v}" for n, v in self.expected.outputs.items()),
        ]
        if self.expected.failures:
            lines.append(f"# These requirements fail, by cycle and lane: {self.expected.failures}")
        return "\n".join(lines) + "\n"

    def _top(self):
        """The design, inside a module with the batch's domains if that has several."""
        source = self.source
        if not source.bound:
            return source
        given = [f"{own}=self.{outer}" for own, outer in zip(source.domains, source.bound)]
        given += [f"{name}=self.{name}" for name, _ in source.inputs]
        statements = [f"with self.{source.bound[0]}:"]
        statements += [f"    inner = instance({source.name}(), {', '.join(given)})"]
        statements += [f"self.{name}.drive(inner.{name})" for name, _ in source.outputs]
        homes = {name: source.bound_of(name) for name, _ in (*source.inputs, *source.outputs)}
        ports = source.inputs, source.outputs
        return Source("Top", *ports, tuple(statements), (source,), (), SEVERAL.domains, homes)


def random_clock(seed):
    """A target and a clock in MHz, from the fastest that it allows to a sixteenth of that."""
    random = Random(seed)
    target, fastest = random.choice(list(_FASTEST_MHZ.items()))
    return {"target": target, "clock_mhz": round(fastest / 2 ** random.uniform(0, 4))}


class Batch:
    """Cases side by side, so that they share a build. Port `p` of case 3 is `d3_p`."""

    def __init__(self, cases, target="generic", clock_mhz=None):
        self.cases, self.clocks = cases, cases[0].clocks
        self.options = {"target": target, "clock_mhz": clock_mhz}

    def of(self, cases):
        """Other cases, with the same options."""
        return Batch(cases, **self.options)

    @cached_property
    def design(self):
        sources = [case.source for case in self.cases]
        designs = [source.design(hwgen) for source in sources]

        def body(top):
            for i, (source, design) in enumerate(zip(sources, designs)):
                inputs = {name: getattr(top, f"d{i}_{name}") for name, _ in source.inputs}
                bound = [getattr(top, name) for name in source.bound]
                with bound[0] if bound else nullcontext():
                    domains = dict(zip(source.domains, bound))
                    outputs = hwgen.instance(design, f"d{i}", **domains, **inputs)
                for name, _ in source.outputs:
                    getattr(top, f"d{i}_{name}").drive(outputs[name])

        members = {name: hwgen.Domain(**options) for name, options in self.clocks.domains.items()}
        members["body"] = hwgen.reference(body)
        for i, source in enumerate(sources):
            for port, ports in (hwgen.Input, source.inputs), (hwgen.Output, source.outputs):
                for name, (width, signed) in ports:
                    type_ = (hwgen.SInt if signed else hwgen.UInt)(width)
                    domain = members[source.bound_of(name)] if source.bound else None
                    members[f"d{i}_{name}"] = port(type_, domain=domain)
        return hwgen.module(type("Batch", (), members))()

    @cached_property
    def reference(self):
        return compile_reference(self.design)

    @cached_property
    def hardware(self):
        # A random loop may be too slow for the clock, but its values must still be right.
        hardware = Compilation(self.design, **self.options, insist=False).hardware
        # A random design may read a word before it writes it, which an ASIC does not allow.
        return replace(hardware, power_up_values=True)

    def inputs(self, lanes=LANES):
        """As `Model` takes them. Further lanes repeat the first."""
        ports = {
            f"d{i}_{n}": v for i, case in enumerate(self.cases) for n, v in case.inputs.items()
        }
        repeated = np.arange(lanes) % LANES
        return {n: np.array(v, object)[repeated].T for n, v in (ports | self.clocks.inputs).items()}

    def run(self, program, lanes=LANES):
        """Not through `Model`, which would stop at the first requirement that fails."""
        ports = Ports(self.design)
        shape, rows, reset = ports.rows(None, self.inputs(lanes))
        outcome = program.run(self.clocks.rows, lanes, rows, reset)
        failures = {}
        for node, cycle, lane, _ in outcome.failures:
            message = node.attr.message
            failures[message] = min(failures.get(message, (inf,)), (cycle, lane))
        outputs = {
            name: np.broadcast_to(from_bytes(type, data), shape)
            for (name, type), data in zip(ports.outputs.items(), outcome.outputs)
        }
        return self.split(outputs, failures)

    def split(self, outputs, failures=None):
        """What each case saw, from the batch's outputs as `Model` gives them."""
        return [
            Observed(
                {name: outputs[f"d{i}_{name}"].T.tolist() for name, _ in case.source.outputs},
                failures and {m: at for m, at in failures.items() if m in case.source.messages},
            )
            for i, case in enumerate(self.cases)
        ]
