"""The engine that runs a netlist on NVIDIA GPUs, a lane in each thread."""

from __future__ import annotations

import ctypes
from importlib.util import find_spec

from hwgen.ir import Function


def available() -> bool:
    """Whether there is a GPU to run on. Saying no loads nothing but the driver."""
    try:
        driver, count = ctypes.CDLL("libcuda.so.1"), ctypes.c_int()
    except OSError:
        return False
    if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)) or not count.value:
        return False
    return bool(find_spec("cuda") and find_spec("cuda.core"))


def can_call(function: Function) -> bool:
    """Whether a GPU can run a C function: an object file holds the host's code only."""
    from hwgen.foreign.prototypes import is_prebuilt

    return not is_prebuilt(function)
