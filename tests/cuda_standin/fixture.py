"""A GPU for tests: a real one if there is one, else the stand-in driver."""

from contextlib import contextmanager

import pytest

from hwgen.engines import cuda

REAL = cuda.available()
"""Asked before the stand-in can be loaded."""


@contextmanager
def gpu_or_stand_in():
    """Inside, `engine="cuda"` works. It gives the stand-in's driver, or None on a real GPU."""
    if REAL:
        yield None
        return
    from tests.cuda_standin.library import stand_in

    with stand_in() as driver:
        yield driver


@pytest.fixture
def cuda_device():
    with gpu_or_stand_in() as driver:
        yield driver


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Makes `-k cuda` take every test that uses a GPU."""
    for item in items:
        if "cuda_device" in item.fixturenames:
            item.extra_keyword_matches.add("cuda")
    if REAL:
        left_out = [item for item in items if "stand_in" in item.fixturenames]
        config.hook.pytest_deselected(items=left_out)
        items[:] = [item for item in items if item not in left_out]


@pytest.fixture
def stand_in(cuda_device):
    """The stand-in's driver. Where there is a real one, tests that ask for this are left out."""
    return cuda_device
