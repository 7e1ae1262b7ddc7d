"""The ways to run a batch. To add one, put it in `LEGS`."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from hwgen import Model, from_circt, from_verilog
from hwgen.ir import wrap
from hwgen.running import engines
from hwgen.verilog import emit
from tests.fuzz.clocks import LANES, ONE
from tests.fuzz.intervals import Folded

_VECTOR_LANES = 35  # more than a vector, and not a whole number of them
_IN_A_KERNEL = 2  # the time to compile a kernel grows faster than its size


class Leg(Protocol):
    def __call__(self, batch):
        """An `Observed` for each case: see `Batch.run`, or `Batch.inputs` and `Batch.split`."""

    def options(self, batch):
        """The options of `Model` that come nearest to this leg, to print with a failure."""


@dataclass(frozen=True)
class Engine:
    name: str
    hardware: bool = False
    lanes: int = LANES
    most: int | None = None
    """Designs in one build."""

    def __call__(self, batch):
        if self.most and len(batch.cases) > self.most:
            starts = range(0, len(batch.cases), self.most)
            return [seen for i in starts for seen in self(batch.of(batch.cases[i : i + self.most]))]
        netlist = batch.hardware if self.hardware else batch.reference
        return batch.run(engines.load(netlist, self.name, threads=1), self.lanes)

    def options(self, batch):
        return {"engine": self.name, **(batch.options if self.hardware else {})}


@dataclass(frozen=True)
class RoundTrip:
    """Builds the batch, which has one clock, and runs its Verilog or CIRCT IR, imported again."""

    name: str

    def __call__(self, batch):
        hardware = batch.hardware
        verilog, clock = emit(hardware), "clk" if hardware.clocked else None
        if self.name == "circt":
            design = from_circt(verilog.mlir, verilog.top.name, clock=clock)
        else:
            with tempfile.TemporaryDirectory() as folder:
                for name, text in verilog.files.items():
                    Path(folder, name).write_bytes(text)
                files = [Path(folder, name) for name in verilog.synthesis]
                design = from_verilog(*files, top=verilog.top.name, clock=clock)
        # It has come back with no latency, with `rst` as an input, and with unsigned ports.
        given, flush = batch.inputs(), ((0, hardware.latency), (0, 0))
        inputs = {
            port.name: np.pad(given[port.name] % (1 << port.width), flush, "edge")
            for port in hardware.inputs
            if port.width
        }
        reset = np.pad(given["rst"], flush)
        out = Model(design, engine="python")(len(reset), **inputs, rst=reset)
        outputs = {}
        for port, (width, signed, *_) in zip(hardware.outputs, hardware.output_fields):
            rows = out[port.name][-ONE.rows :].tolist() if width else [[0] * LANES] * ONE.rows
            values = [[wrap(value, width, signed) for value in row] for row in rows]
            outputs[port.name] = np.array(values, object)
        return batch.split(outputs)

    def options(self, batch):
        return {"engine": "python", **batch.options}


LEGS: dict[str, Leg] = {
    "python": Engine("python"),
    "python-hardware": Engine("python", hardware=True),
    "cpu": Engine("cpu", lanes=_VECTOR_LANES),
    "cpu-hardware": Engine("cpu", hardware=True, lanes=_VECTOR_LANES),
    "cpu-scalar": Engine("cpu", hardware=True, most=3),  # a larger one would get draft code
    "cuda": Engine("cuda", most=_IN_A_KERNEL),
    "cuda-hardware": Engine("cuda", hardware=True, most=_IN_A_KERNEL),
    "verilator": Engine("verilator", hardware=True),
    "icarus": Engine("icarus", hardware=True),
    "interval": Folded("python"),
    "interval-cpu": Folded("cpu"),
    "interval-icarus": Folded("icarus"),
    "interval-verilator": Folded("verilator"),
    "from-verilog": RoundTrip("verilog"),
    "from-circt": RoundTrip("circt"),
}
DEFAULT = ("python", "python-hardware", "cpu", "cuda-hardware", "verilator", "icarus")
