"""The stand-in must catch what would go wrong on a GPU."""

import ctypes

import numpy as np
import pytest

from hwgen import Array, LaunchError, Model, UInt
from hwgen.engines.cuda import compiler, gpu
from hwgen.engines.cuda.abi import Job, Strided
from hwgen.engines.cuda.code import KernelCode
from tests.engines.cuda.designs import SQUARES, Lookup, Reverse, Total


@pytest.mark.parametrize(
    ("mistake", "complaint"),
    [
        (lambda x, y, lanes: (x, y, lanes + 1), "outside all memory"),
        (lambda x, y, lanes: (x + 1, y, lanes - 1), "misaligned"),
        (lambda x, y, lanes: (x, x, lanes), "mixes read-only loads with writes"),
        (lambda x, y, lanes: (x, 4096, lanes), "outside all memory"),
    ],
)
def test_a_bad_access_is_caught(stand_in, mistake, complaint):
    card = gpu.gpu(0)
    kernel = Model(Total(), engine="cuda")._program.kernel(resets=False)
    with pytest.raises(LaunchError), card.current():
        memories, stream = [card.zeros(40, "a test") for _ in range(2)], card.stream()
        x, y, lanes = mistake(*(memory.address for memory in memories), 10)
        card.launch(kernel, Job(lanes, 0, 1, 1), [Strided(x, 0, 4), (0, 0, 0), (y, 0, 4)], stream)
        stream.sync()
    assert complaint in stand_in.misuses.pop()


def test_a_copy_from_freed_memory_is_caught(stand_in):
    card, data = gpu.gpu(0), np.zeros(8, np.uint8)
    with pytest.raises(LaunchError), card.current():
        card.transfer(data.ctypes.data, card.allocate(8, "a test").address, 8)
    assert "freed memory" in stand_in.misuses.pop()


def test_a_block_other_than_the_launch_bounds_is_caught(stand_in, monkeypatch):
    text = compiler.module_text
    monkeypatch.setattr(compiler, "module_text", lambda *a: text(*a).replace("256,1,1", "64,1,1"))
    with pytest.raises(LaunchError):
        Model(Lookup(), engine="cuda")(x=[1])
    assert "launch bounds" in stand_in.misuses.pop()


@pytest.mark.parametrize(
    ("barrier", "design", "x"),
    [
        ("barrier", Lookup(), [2] * 10),
        ("warp_barrier", Reverse(type=Array(UInt(32), 8)), [[0] * 8] * 10),
    ],
)
def test_a_missing_barrier_is_caught(stand_in, monkeypatch, barrier, design, x):
    monkeypatch.setattr(KernelCode, barrier, lambda *_: None)
    with pytest.raises(LaunchError):
        Model(design, engine="cuda")(x=x)
    assert "races with another thread" in stand_in.misuses.pop()


def test_a_missing_wait_gives_wrong_results(stand_in, monkeypatch):
    model = Model(Lookup(), engine="cuda")
    with monkeypatch.context() as patch:
        patch.setattr(gpu.Gpu, "wait", lambda *_: None)
        assert model(x=[17, 19, 23]).y.tolist() != [SQUARES[n] for n in (17, 19, 23)]
    stand_in.drain()


def test_a_thread_that_python_has_left_releases_its_context_without_python(stand_in):
    libc, thread, name = ctypes.CDLL(None), ctypes.c_void_p(), "cuDevicePrimaryCtxRelease_v2"
    assert libc.pthread_create(ctypes.byref(thread), None, stand_in.shim[name], None) == 0
    assert libc.pthread_join(thread, None) == 0
    assert name not in stand_in.calls
