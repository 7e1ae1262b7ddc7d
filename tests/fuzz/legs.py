"""The ways to run a batch. To add one, put it in `LEGS`."""

from dataclasses import dataclass
from typing import Protocol

from hwgen.flows import engines
from tests.fuzz.cases import LANES

_VECTOR_LANES = 35  # more than a vector, and not a whole number of them
_IN_A_KERNEL = 20  # the time to compile a kernel grows faster than its size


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


LEGS: dict[str, Leg] = {
    "python": Engine("python"),
    "python-hardware": Engine("python", hardware=True),
    "cpu": Engine("cpu", lanes=_VECTOR_LANES),
    "cpu-hardware": Engine("cpu", hardware=True, lanes=_VECTOR_LANES),
    "cuda": Engine("cuda", most=_IN_A_KERNEL),
    "cuda-hardware": Engine("cuda", hardware=True, most=_IN_A_KERNEL),
    "verilator": Engine("verilator", hardware=True),
    "icarus": Engine("icarus", hardware=True),
}
DEFAULT = ("python", "python-hardware", "cpu", "cuda-hardware", "verilator", "icarus")
