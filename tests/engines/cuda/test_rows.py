"""Rows of over 16 bytes, which a warp exchanges in shared memory, and repeated cycles."""

import re

import numpy as np
import pytest

from hwgen import Array, Model, Struct, UInt
from hwgen.compiler import compile_reference
from hwgen.engines.cuda.abi import Variant
from hwgen.engines.cuda.compiler import Kernel, lowered
from hwgen.engines.cuda.kernel import cycles_a_pass
from hwgen.running.engines import flat
from hwgen.runtime import Device
from tests.engines.cuda.designs import Reverse

pytestmark = pytest.mark.slow


def rows(*shape, dtype=np.uint32):
    return np.random.default_rng(0).integers(np.iinfo(dtype).max, size=shape, dtype=dtype)


@pytest.mark.parametrize(
    ("dtype", "length", "block", "lanes"),
    [
        (np.uint32, 28, 64, 109),
        (np.uint8, 19, 40, 109),
        (np.uint64, 9, 512, 109),
        (np.uint32, 8, 32, 343),  # the stand-in's 32 blocks come round again, for 5 rows more
    ],
)
def test_each_lane_gets_its_own_row_in_full_warps_and_in_the_last(
    cuda_device, dtype, length, block, lanes
):
    device, x = Device("cuda:0"), rows(3, lanes, length, dtype=dtype)
    kernel = device.compile(Reverse(type=Array(UInt(8 * x.itemsize), length)), block=block)
    queue, y = device.queue(), device.empty(x.shape[:2], kernel.dtypes["y"])
    queue.launch(kernel, x=device.buffer(x), y=y)
    queue.wait()
    assert np.array_equal(y.numpy(), x[..., ::-1])


@pytest.mark.parametrize(("cycles", "lanes"), [(3, 1), (8, 33), (11, 70)])
def test_a_delay_line_runs_for_any_number_of_cycles(cuda_device, cycles, lanes):
    model, x = (
        Model(Reverse(type=Array(UInt(32), 6), delays=2), engine="cuda"),
        rows(cycles, lanes, 6),
    )
    assert cycles_a_pass(model._program.kernel(resets=False).circuit) > 1
    y = model(x=x).y
    assert not y[:2].any()
    assert np.array_equal(y[2:], x[:-2, :, ::-1])


def test_a_field_across_two_stretches_is_moved_whole(cuda_device):
    type = Array(Struct(a=UInt(32), b=UInt(64)), 6)
    x = {"a": rows(40, 6), "b": rows(40, 6, dtype=np.uint64)}
    assert np.array_equal(Model(Reverse(type=type), engine="cuda")(x=x).y.b, x["b"][:, ::-1])


@pytest.mark.parametrize("threads", [256, 1024])
def test_wide_rows_link_within_the_shared_memory_that_a_block_has(threads):
    netlist = flat(compile_reference(Reverse(type=Array(UInt(32), 32), delays=2)))
    kernel = Kernel(netlist, lowered(netlist), Variant(block=(threads, 1, 1)), 90)
    assert bool(re.search(r"ld\.shared\.v", kernel.ptx())) == (threads == 256)
    assert kernel.cubin()[:4] == b"\x7fELF"
