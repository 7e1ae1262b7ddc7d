"""Running one lane a few cycles at a time, with all that a launch needs made only once."""

from __future__ import annotations

from collections.abc import Sequence
from ctypes import CFUNCTYPE, byref, c_char, cast
from functools import partial

import numpy as np

from hwgen.engines import arrays
from hwgen.engines.cpu.abi import Job, PortRows
from hwgen.engines.cpu.execution.launch import failures_in
from hwgen.engines.cpu.kernel import Kernel
from hwgen.engines.program import Failure
from hwgen.ir.rows import Rows

START, STOP, FIRST_OUTPUT, TAKEN = (
    field.offset // 8 for field in (Job.start, Job.stop, Job.first_output, Job.taken)
)


class Ticks:
    """A job on ports that stay in place. It runs on the calling thread, so it must be brief."""

    def __init__(self, kernel: Kernel, state: Rows, tile_lanes: int, ports: Sequence[Rows]) -> None:
        self._requirements = kernel.circuit.requirements
        self.clean = bytes(24 * len(self._requirements) + 8)
        self.tallies = bytearray(self.clean)
        """Equal to `clean` unless something has failed."""
        space = arrays.empty((kernel.workspace_size,), "the design's working memory")
        job = Job(
            ports=(PortRows * len(ports))(*[PortRows(arrays.address(rows)) for rows in ports]),
            state=arrays.address(state),
            lanes=1,
            tile_lanes=tile_lanes,
            grain=tile_lanes,
            rows=2**63 - 1,
        )
        self._kept = kernel, state, ports  # the job has only their addresses
        self.job = memoryview(job).cast("B").cast("q")
        """Its fields, of which those named above are to be set before each run."""
        # With no types declared, ctypes passes these on without checking them each time.
        entry = cast(kernel.entry, CFUNCTYPE(None))  # type: ignore[arg-type]
        memory = (byref(c_char.from_buffer(each)) for each in (space.data, self.tallies))
        self.run = partial(entry, byref(job), *memory)

    def failures(self) -> list[Failure]:
        """Those since the last call."""
        counts = np.frombuffer(bytes(self.tallies), np.uint8)
        self.tallies[:] = self.clean
        return failures_in(self._requirements, counts[None])
