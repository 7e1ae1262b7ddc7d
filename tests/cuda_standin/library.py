"""Loading the stand-in as this process's libcuda.so.1, so that cuda-core itself runs on it."""

import atexit
import ctypes
import inspect
import os
import threading
import traceback
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from unittest import mock

from cuda.bindings import driver as api

from hwgen.engines.cuda.compiler import Kernel
from hwgen.ir.collector import paused_collector
from hwgen.tools import cache as disk
from hwgen.tools import programs
from tests.cuda_standin.driver import Driver
from tests.cuda_standin.hardware import MEMORY, Refusal, demand
from tests.cuda_standin.kernels import HostKernel, address

SOURCE = Path(__file__).with_name("shim.c")
DISPATCH = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p, ctypes.POINTER(ctypes.c_size_t))
CALLS = {name: f for name, f in vars(Driver).items() if name.startswith("cu") and name[2].isupper()}


def compiled_shim():
    calls = "".join(f"CALL({name})\n" for name in CALLS)

    def make(folder):
        (folder / "calls.h").write_text(calls)
        options = ["-O1", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-I.", "-o", "shim.so"]
        programs.run([programs.find("cc"), *options, SOURCE], what="the stand-in", cwd=folder)

    key = [SOURCE.read_bytes(), calls, programs.version("cc")]
    return disk.entry("cuda-standin", key, make) / "shim.so"


class StandIn(Driver):
    """`misuses` lists what went wrong. `failing` maps calls to the errors that they must give."""

    def __init__(self):
        super().__init__()
        self.misuses, self.failing, self.calls = [], {}, set()
        self.process = os.getpid()
        self.lock = threading.RLock()
        self.shim = ctypes.CDLL(str(compiled_shim()))
        self.shim.dispatch = DISPATCH(self.dispatch)
        hook = ctypes.c_void_p.in_dll(self.shim, "standin_dispatch")
        hook.value = address(self.shim.dispatch)
        atexit.register(setattr, hook, "value", None)

    def dispatch(self, name, words):
        name = name.decode()
        # A real driver starts no finaliser, which would call it again in the middle of a call.
        with self.lock, paused_collector():
            try:
                self.calls.add(name)
                demand(os.getpid() == self.process, "a call from a forked child")
                if name in self.failing:
                    raise Refusal(self.failing[name])
                CALLS[name](self, *arguments(name, words))
            except Refusal as refusal:
                return int(getattr(api.CUresult, str(refusal)))
            except Exception:
                self.misuses.append(f"{name}: {traceback.format_exc()}")
                return int(api.CUresult.CUDA_ERROR_UNKNOWN)
        return 0


@cache
def are_ints(name):
    parameters = list(inspect.signature(CALLS[name]).parameters.values())[1:]
    kinds = [parameter.annotation is int for parameter in parameters]
    return kinds + [False, False] * (bool(kinds) and parameters[-1].kind.name == "VAR_POSITIONAL")


def arguments(name, words):
    return [ctypes.c_int(words[k]).value if i else words[k] for k, i in enumerate(are_ints(name))]


@cache
def loaded():
    return StandIn()


@contextmanager
def stand_in():
    """Inside, the process has two GPUs. Any misuse of them is an AssertionError at the end."""
    driver, link = loaded(), Kernel.cubin
    if driver.visible:
        yield driver
        return

    def recorded(kernel):
        cubin = link(kernel)
        if cubin not in driver.images:
            driver.images[cubin] = HostKernel(kernel)
        return cubin

    driver.visible = True
    try:
        with mock.patch.object(Kernel, "cubin", recorded):
            yield driver
    finally:
        misuses, driver.misuses = driver.misuses, []
        driver.visible, driver.native_atomics, driver.memory.capacity = False, True, MEMORY
        for record in (driver.failing, driver.calls, driver.launches, driver.images):
            record.clear()
        assert not misuses, "\n".join(misuses)
