"""The C interface of a compiled kernel.

    struct hwgen_port { void *data; int64_t cycle_stride, lane_stride; };
    struct hwgen_job { ... };   // the fields of `Job`
    struct hwgen_tally { int64_t times, cycle, lane; };

    void hwgen_run(struct hwgen_job *job, void *workspace, struct hwgen_tally *tallies);

Any number of threads may run one job, and each returns when no lanes are left to take. Each needs
its own `Kernel.workspace_size` bytes, aligned to 64, and its own zeroed tally for each
requirement. A tally's cycle and lane are those of the first failure that the thread saw.
"""

from __future__ import annotations

from ctypes import POINTER, Structure, c_int64, c_void_p

ENTRY = "hwgen_run"


class PortRows(Structure):
    """A port's row for cycle t of lane i is at `data + t * cycle_stride + i * lane_stride`.

    An input's strides may be zero. An output may not overlap any other port, and is dropped
    if its `data` is null.
    """

    _fields_ = (("data", c_void_p), ("cycle_stride", c_int64), ("lane_stride", c_int64))


class Job(Structure):
    _fields_ = (
        # The inputs, then `rst` with one byte a row, then the outputs.
        ("ports", POINTER(PortRows)),
        # `Kernel.state_size` bytes for each tile, aligned to 64, to keep state from one job to
        # the next. Null if it need not be kept.
        ("state", c_void_p),
        ("lanes", c_int64),
        # The number of lane 0, for LANE and for the tallies.
        ("first_lane", c_int64),
        # How many lanes go in each tile, from 1 to `Kernel.tile`.
        ("tile_lanes", c_int64),
        # How many lanes a thread takes at a time: a multiple of `tile_lanes`.
        ("grain", c_int64),
        # The clock cycles to run, at least one. Cycle 0 starts with power-up.
        ("start", c_int64),
        ("stop", c_int64),
        # How many rows each port has. Past them the inputs hold and `rst` is low.
        ("rows", c_int64),
        # The cycle whose outputs are row 0.
        ("first_output", c_int64),
        # 1 to count each requirement as of its input row, and 0 as of the clock cycle.
        ("aligned", c_int64),
        # 1 if the outputs are too large to be worth keeping in the caches.
        ("streamed", c_int64),
        # Zero at first. The threads count the lanes taken here.
        ("taken", c_int64),
        # Zero at first. Set it, and the threads return within a cycle.
        ("cancelled", c_int64),
    )
