"""From Python to Verilog: against PyCDE's signal API, and as the design grows."""

from __future__ import annotations

import contextlib
import io
import random
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import reduce
from multiprocessing import get_context
from operator import add, mul, sub, xor
from pathlib import Path
from typing import Any

from benchmarks.report import Table, figure, megabytes, ratio
from hwgen import Input, Model, Output, UInt, build, externmodule, module, reference

U32 = UInt(32)
Operate = Callable[[Any, Any, Any], Any]


def compute(operations: int, a: Any, b: Any, operate: Operate) -> Any:
    """Random 32-bit operators, each on the last result and one of the sixteen before it."""
    rng, values = random.Random(1), [a, b]
    for step in range(operations):
        operator = rng.choice([add, sub, mul] if step % 2 else [xor])
        values.append(operate(operator, values[-1], rng.choice(values[-17:-1])))
    return reduce(lambda x, y: operate(xor, x, y), values[-4:])


@module
class Chain:
    operations: int

    a = Input(U32)
    b = Input(U32)
    y = Output(U32)

    @reference
    def definition(self) -> None:
        self.y.drive(compute(self.operations, self.a, self.b, lambda f, x, y: f(x, y).wrap(U32)))


def with_hwgen(operations: int, folder: Path) -> list[Path]:
    return build(Chain(operations=operations), out=folder).files


def with_pycde(operations: int, folder: Path) -> list[Path]:
    import pycde
    from pycde.dialects import comb
    from pycde.types import Bits

    # Its quickest route: one call an operation, where its `+` would need three casts besides.
    calls = {add: comb.AddOp, sub: comb.SubOp, mul: comb.MulOp, xor: comb.XorOp}

    class Chain(pycde.Module):
        a = pycde.Input(Bits(32))
        b = pycde.Input(Bits(32))
        y = pycde.Output(Bits(32))

        @pycde.generator
        def construct(ports: Any) -> None:
            ports.y = compute(operations, ports.a, ports.b, lambda f, x, y: calls[f](x, y))

    with contextlib.redirect_stdout(io.StringIO()):
        pycde.System([Chain], name="Chain", output_directory=str(folder)).compile()
    return [folder / "hw" / "Chain.sv"]


def assert_both_agree() -> None:
    with tempfile.TemporaryDirectory() as folder:

        @externmodule(name="Chain", verilog=with_pycde(200, Path(folder)))
        class Theirs:
            a, b, y = Input(U32), Input(U32), Output(U32)

        inputs = {"a": [1, 0xDEAD_BEEF, 77], "b": [3, 0x1234_5677, 0xFFFF_FFFF]}
        theirs, ours = (Model(d, engine="icarus") for d in (Theirs(), Chain(operations=200)))
        assert theirs(**inputs).y.tolist() == ours(**inputs).y.tolist()


def _cost(generate: Callable[[int, Path], object], operations: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        generate(10, Path(folder, "small"))  # loads the libraries
        memory, start = megabytes("VmRSS"), time.process_time()
        generate(operations, Path(folder, "large"))
        return time.process_time() - start, megabytes("VmHWM") - memory


def cost(generate: Callable[[int, Path], object], operations: int, runs: int) -> tuple[float, ...]:
    """The CPU seconds and the megabytes that it adds to a new process, at best."""
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        return min(pool.map(_cost, [generate] * runs, [operations] * runs))


def tables() -> Iterator[Table]:
    assert_both_agree()
    theirs = cost(with_pycde, 10_000, 1)
    small, large = cost(with_hwgen, 10_000, 3), cost(with_hwgen, 100_000, 2)
    table = Table("From Python to Verilog", ["", "CPU seconds", "Added memory, MB"])
    table.add("PyCDE's signal API, 10,000 operations", *map(figure, theirs))
    table.add("hwgen, 10,000 operations", *map(figure, small))
    table.add("hwgen, 100,000 operations", *map(figure, large))
    table.add("PyCDE over hwgen", *(ratio(a / b) for a, b in zip(theirs, small)))
    table.add("Ten times the design", *(ratio(a / b) for a, b in zip(large, small)))
    yield table
