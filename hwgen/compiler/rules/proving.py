"""Showing that the halves of a rule are equal at some types: by proof, or else by test."""

from __future__ import annotations

import pickle
from dataclasses import replace
from functools import reduce
from pathlib import Path

import numpy as np

from hwgen import passes
from hwgen.compiler.externs import flat_model
from hwgen.compiler.rules.applying import Use
from hwgen.compiler.rules.stimuli import Script, coincidences, every_input, random_inputs
from hwgen.engines.python import Lane
from hwgen.errors import Location, Mismatch, ToolError
from hwgen.ir import Builder, Field, Netlist, Node, Port, PropertyOperands, ops, wrap
from hwgen.passes.pruning import is_observer
from hwgen.tools import cache

PROVED = "proved"
SECONDS = 10.0
"""For the solver, on one set of types."""
_FORMAT = "2"
_VERDICT = "verdict.txt"
_MOST_EXHAUSTIVE_BITS = 28
_MOST_BITS_FOR_C = 22
_CYCLES = 64
"""How many the solver tries from power-up, where it cannot prove all."""


def verdict(use: Use, halves: Netlist, where: Location | None) -> str:
    """`PROVED`, or how it was tested. Raises `Mismatch` if the halves differ.

    `halves` has the references of whatever the rule places. The cache is keyed by all of that
    logic and by nothing else, so no edit to a rule or a model can leave a stale verdict.
    """
    question = _Question(use, halves, where)
    nodes = question.goal.nodes
    if nodes[question.goal.results[0]][::4] == (ops.CONST, 0):
        return PROVED
    if question.calls_c:  # the netlist does not say what the C computes
        return question.answer()

    def make(folder: Path) -> None:
        (folder / _VERDICT).write_text(question.answer())

    key = _FORMAT, pickle.dumps([(node[:5]) for node in nodes]), repr(question.goal.results)
    try:
        return (cache.entry("rules", key, make) / _VERDICT).read_text()
    except (ToolError, OSError):  # a design must build without a cache
        return question.answer()


class _Question:
    def __init__(self, use: Use, halves: Netlist, where: Location | None) -> None:
        self._use, self._where = use, where
        self._shown = _with_difference(passes.zeroed(flat_model(halves), is_observer), use.bits)
        """Gives whether the rule fails, the two halves, and whether each property fires."""
        self.goal = passes.optimise(replace(self._shown, results=self._shown.results[:1]))
        self.goal = replace(self.goal, outputs=(Port("fails", (Field(1),)),))
        self.calls_c = any(node.op is ops.CALL for node in self.goal.nodes)
        self._has_state = self.goal.needs_clock()
        self._widths = [port.width for port in self.goal.inputs]

    def answer(self) -> str:
        from hwgen.proof import prove_never

        most = _MOST_BITS_FOR_C if self.calls_c else _MOST_EXHAUSTIVE_BITS
        countable = not self._has_state and sum(self._widths) <= most
        result = prove_never(self.goal, _CYCLES, SECONDS / 5 if countable else SECONDS)
        if result.counterexample:
            self._refuse_if_wrong(result.counterexample)  # the solver only guesses what C gives
        elif result.cycles is None:
            return PROVED
        return self._test(countable)

    def _test(self, countable: bool) -> str:
        from hwgen.engines.cpu import CpuProgram

        found = [] if countable else coincidences(self.goal)
        for script in found:
            self._refuse_if_wrong(script)
        program, tried, longest = CpuProgram(self.goal), 0, 0
        for inputs, reset in (
            every_input(self.goal) if countable else random_inputs(self.goal, found)
        ):
            cycles, lanes = reset.shape[:2]
            fails = program.run(cycles, lanes, inputs, reset).outputs[0][:, :, 0]
            if fails.any():
                cycle, lane = np.unravel_index(np.argmax(fails), fails.shape)
                rows = range(cycle + 1) if self._has_state else [cycle]
                self._refuse_if_wrong(
                    [[int.from_bytes(x[t, lane], "little") for x in (*inputs, reset)] for t in rows]
                )
                raise ToolError(
                    f"the rule {self._use.traced.rule} failed, but not when that was run again",
                    hint="a C model must be a pure function of its arguments",
                )
            tried, longest = tried + cycles * lanes, max(longest, cycles)
        depth = f", in runs of up to {longest:,} cycles" * self._has_state
        return f"tested on {'all ' * countable}{tried:,} inputs{depth}"

    def _refuse_if_wrong(self, script: Script) -> None:
        lane = Lane(self._shown)
        for cycle, row in enumerate(script):
            (fails, expected, actual, *fired), _ = lane.cycle(row[:-1], row[-1])
            if fails:
                raise self._mismatch(script[: cycle + 1], expected, actual, any(fired))

    def _mismatch(self, script: Script, expected: int, actual: int, fired: bool) -> Mismatch:
        (traced, bits), rule = self._use, self._use.traced.rule
        trace = {
            variable.name: [
                wrap(row[number], type.width, type.signed) if type and value is None else value
                for row in script
            ]
            for number, (variable, (type, value)) in enumerate(zip(rule.variables, traced.operands))
        }
        if bits:
            signed = traced.halves.values.lo < 0
            expected, actual = wrap(expected, bits, signed), wrap(actual, bits, signed)
        hint = "mend the rule, or limit it with `when`"
        if fired:
            hint = f"a require or an ensure in its second half does not hold; {hint}"
        elif self._has_state:
            hint = f"a delay changes the values, and a stage only the latency; {hint}"
        return Mismatch(
            f"the rule {rule} is wrong for {rule.described(traced.operands)}"
            + (f", in the {bits} bits that are used" if bits else "")
            + (f", as at {self._where}" if self._where else ""),
            implementation=rule.name,
            inputs={name: values[-1] for name, values in trace.items()},
            expected={"value": expected},
            actual={"value": actual},
            cycle=len(script) - 1,
            trace={n: np.array(v) for n, v in (trace | {"rst": [r[-1] for r in script]}).items()},
            hint=hint,
            where=rule.where,
        )


def _with_difference(flat: Netlist, bits: int | None) -> Netlist:
    """Every input becomes unsigned, each unknown value a further input, and a property a result."""
    b = Builder(flat.nodes)
    widths = [max(port.width, 1) for port in flat.inputs]
    fired = []
    for index, node in enumerate(flat.nodes):
        if node.op is ops.UNKNOWN:
            widths.append(node.width)
        if node.op is ops.INPUT or node.op is ops.UNKNOWN:
            number = node.attr if node.op is ops.INPUT else len(widths) - 1
            given = b.apply(ops.INPUT, attr=number, width=node.width)
            b.nodes[index] = node._replace(op=ops.SLICE, args=(given,), attr=0)
        elif node.op is ops.PROPERTY:
            check = PropertyOperands.of(node.args)
            fired.append(b.apply(ops.NOT, b.apply(ops.OR, check.holds, check.reset), width=1))
            b.nodes[index] = Node(ops.CONST, 1, attr=0)
    compared = [b.bits(half, 0, bits) if bits else half for half in flat.results]
    # The provers settle an EQ by algebra, and not an NE.
    differs = b.apply(ops.NOT, b.apply(ops.EQ, *compared, width=1), width=1)
    fails = reduce(lambda x, y: b.apply(ops.OR, x, y, width=1), fired, differs)
    inputs = tuple(Port(f"x{number}", (Field(width),)) for number, width in enumerate(widths))
    results = fails, *flat.results, *fired
    netlist = replace(flat, inputs=inputs, nodes=tuple(b.nodes), results=results)
    return passes.order(netlist.with_clock(netlist.needs_clock()))
