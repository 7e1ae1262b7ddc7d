"""Many small cases in one design, since a simulator's build is dear."""

from collections.abc import Callable
from functools import cache, cached_property
from typing import NamedTuple

from hwgen import Input, Model, Output, module, reference


class Row(NamedTuple):
    """A body, and what it gives. Each port is a type and a value for each cycle."""

    body: Callable
    """From the inputs, in order, to the output's value."""
    inputs: list
    output: tuple


class Table:
    """Rows side by side. Shorter ones hold their last inputs."""

    def __init__(self, rows, reset=0):
        self.rows = rows
        self.reset = reset
        self.cycles = max(len(row.output[1]) for row in rows.values())
        self.outputs = cache(self._run)

    @cached_property
    def design(self):
        def body(design):
            for name, row in self.rows.items():
                inputs = (getattr(design, f"{name}_in{i}") for i in range(len(row.inputs)))
                getattr(design, name).drive(row.body(*inputs))

        members = {name: Input(type) for name, (type, _) in self._inputs()}
        members |= {name: Output(row.output[0]) for name, row in self.rows.items()}
        return module(type("Table", (), {**members, "body": reference(body)}))()

    def _inputs(self):
        for name, row in self.rows.items():
            yield from ((f"{name}_in{i}", port) for i, port in enumerate(row.inputs))

    def _run(self, engine, target):
        inputs = {n: v + v[-1:] * (self.cycles - len(v)) for n, (_, v) in self._inputs()}
        return Model(self.design, engine=engine, target=target)(rst=self.reset, **inputs)

    def actual(self, name, engine, target=None):
        return self.outputs(engine, target)[name].tolist()[: len(self.expected(name))]

    def expected(self, name):
        return self.rows[name].output[1]
