"""What rewrite rules cost in compile time, and what they save in area."""

from __future__ import annotations

import os
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from math import atan, pi
from typing import Any
from unittest.mock import patch

from benchmarks.designs import Mixed
from benchmarks.report import Table, figure, ratio
from designs import sad
from hwgen import Input, Output, SInt, build, module, mux, reference, rewritten, rule, synthesis
from hwgen.compiler.compilation import Compilation
from hwgen.lang.modules import use_within

_OPERATIONS = 100_000


def _rules() -> list[Any]:
    """Twenty, of the kinds that an optimiser has. The first ones match in `Mixed`."""

    def exclusive(a: Any, b: Any, c: Any) -> Any:
        return (a ^ b) - c, (a ^ b) + ~c.wrap(SInt(c.type.width + 1)) + 1

    def odd_product(a: Any, b: Any, c: Any) -> Any:
        return a * (b | 1) + c, c - a * -(b | 1)

    def masked_sum(a: Any, b: Any, c: Any, k: Any) -> Any:
        return (a + (b & k)) ^ c, (a + (b | k ^ -1) - (k ^ -1)) ^ c

    def two_differences(a: Any, b: Any, c: Any) -> Any:
        return a - b - c, a - (b + c)

    def shifted_sum(a: Any, b: Any, c: Any, n: int) -> Any:
        return (a ^ b >> n) + c, (a | b >> n) + c - (a & b >> n)

    functions: list[Callable[..., Any]] = [
        *(exclusive, odd_product, masked_sum, two_differences, shifted_sum),
        lambda a, b: (a + b - b, a),
        lambda a, b: (a - b + b, a),
        lambda a, b: (a ^ b ^ b, a),
        lambda a, b: (a - (a - b), b),
        lambda a, b: ((a | b) - (a & b), a ^ b),
        lambda a, b: ((a | b) + (a & b), a + b),
        lambda a, b: ((a ^ b) + (a & b), a | b),
        lambda a, b, c: (a * b + a * c, a * (b + c)),
        lambda a, b, c: (a * b - a * c, a * (b - c)),
        lambda a, b, c: (a & b ^ a & c, a & (b ^ c)),
        lambda c, a, b, d: (mux(c, a + b, a + d), a + mux(c, b, d)),
        lambda c, a, b, d: (mux(c, a * b, a * d), a * mux(c, b, d)),
        lambda c, a, b: (mux(c, a ^ b, a), a ^ b & -c),
        lambda a, b: (mux(a < b, b, a) - mux(a < b, a, b), abs(a - b)),
        lambda a: (a * 3, (a << 1) + a),
    ]
    return [rule(function) for function in functions]


@module
class Everywhere(Mixed):
    """`Mixed`, with one more match for each rule, since a rule must match somewhere."""

    rules: tuple[Any, ...] = ()

    extra = Output(SInt(32))

    @reference
    def definition(self) -> None:
        Mixed.definition(self)
        total: Any = 0
        for number, one in enumerate(self.rules):
            given = {v.name: self.a[number + n :][:8] for n, v in enumerate(one.variables)}
            given |= {v.name: 5 for v in one.variables if v.constant}
            given |= {"c": self.b[number]} if one.variables[0].name == "c" else {}
            total ^= one.function(**given)[0].kept()
        self.extra.drive(total.wrap(SInt(32)))


@module
class Cordic:
    """Rotates a vector by an angle, in steps that each add or subtract."""

    steps: int = 12

    x = Input(SInt(16))
    y = Input(SInt(16))
    angle = Input(SInt(16))
    u = Output(SInt(16))
    v = Output(SInt(16))

    @reference
    def definition(self) -> None:
        x, y, z, word = self.x, self.y, self.angle, self.x.type
        for i in range(self.steps):
            up, turn = z >= 0, round(atan(2**-i) / pi * 2**15)
            x, y, z = (
                mux(up, x - (y >> i), x + (y >> i)).wrap(word),
                mux(up, y + (x >> i), y - (x >> i)).wrap(word),
                mux(up, z - turn, z + turn).wrap(word),
            )
        self.u.drive(x)
        self.v.drive(y)


@module
class PreAdded:
    a = Input(SInt(16))
    d = Input(SInt(16))
    b = Input(SInt(18))
    c = Input(SInt(40))
    y = Output()

    @reference
    def definition(self) -> None:
        self.y.drive((self.a + self.d) * self.b + self.c)


def _build(with_rules: bool, cache: str) -> tuple[float, float, int]:
    """The CPU seconds until there is a netlist and until there is Verilog, and the rules' uses."""
    rules, times = _rules(), []
    plain = Everywhere(operations=_OPERATIONS, rules=rules)

    def compiled(*arguments: Any) -> Compilation:
        compilation = Compilation(*arguments)
        times.append(time.process_time())
        return compilation

    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, HWGEN_CACHE=cache):
        build(Mixed(operations=1), out=f"{folder}/first")  # loads CIRCT
        start = time.process_time()
        with patch("hwgen.verilog.building.Compilation", compiled):
            built = build(rewritten(plain, *rules) if with_rules else plain, out=f"{folder}/out")
        return times[0] - start, time.process_time() - start, sum(built.manifest["rules"].values())


def compile_times() -> Table:
    # A second build of one design is faster, so each has a process of its own.
    with tempfile.TemporaryDirectory() as cache, ProcessPoolExecutor(1, max_tasks_per_child=1) as p:
        plain, first, again = p.map(_build, [False, True, True], [cache] * 3)
    table = Table(
        f"CPU seconds for 20 rules on {_OPERATIONS:,} operations, with {first[2]:,} uses",
        ["Step", "No rules", "Rules", "Ratio", "With the proofs cached", "Its ratio"],
    )
    for step, alone, *ruled in zip(["To a netlist", "To Verilog"], plain, first, again):
        cells = [cell for one in ruled for cell in (figure(one), ratio(one / alone))]
        table.add(step, figure(alone), *cells)
    return table


def savings() -> Table:
    table = Table("LUTs, from Yosys", ["Design", "Rule", "Target", "Without", "With"])
    cases = [
        ("CORDIC, 12 steps of 16 bits", Cordic(), "one_adder", "fpga.ecp5"),
        ("CORDIC, 12 steps of 16 bits", Cordic(), "one_adder", "fpga.xc7"),
        ("(a + d) * b + c, and one DSP", PreAdded(), "dsp48_preadder", "fpga.xc7"),
        ("designs/sad.py", sad.top, "on_sad_cell", "fpga.ecp5"),
    ]
    for title, design, name, target in cases:
        forms = use_within(design, {name: "off"}), design
        luts = [synthesis.report(form, target=target, place=False).luts for form in forms]
        table.add(title, name, target, *(f"{count:,}" for count in luts))
    return table


def tables() -> Iterator[Table]:
    yield compile_times()
    yield savings()
