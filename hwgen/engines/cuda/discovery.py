"""Finding the GPUs and the packages that drive them. Without a GPU, no package is loaded."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from hwgen.errors import ToolError

OLDEST_ARCH = 75
_OLDEST_DRIVER = 13_000
_MAJOR, _MINOR = 75, 76
"""The device attributes that hold the compute capability."""


def architectures() -> list[int]:
    """Each GPU's compute capability, such as 90. An error says why the first cannot be used."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        raise _unusable("no NVIDIA driver is installed") from None

    def check(status: int) -> None:
        if status:
            name = ctypes.c_char_p(b"an unknown error")
            driver.cuGetErrorName(status, ctypes.byref(name))
            raise _unusable(f"the driver reports {(name.value or b'an error').decode()}")

    def ask(function: str, *arguments: int) -> int:
        answer = ctypes.c_int()
        check(driver[function](ctypes.byref(answer), *arguments))
        return answer.value

    check(driver.cuInit(0))
    if (version := ask("cuDriverGetVersion")) < _OLDEST_DRIVER:
        raise _unusable(f"the driver is for CUDA {version // 1000}, and 13 (driver 580) is needed")
    found = [
        10 * ask("cuDeviceGetAttribute", _MAJOR, gpu) + ask("cuDeviceGetAttribute", _MINOR, gpu)
        for gpu in (ask("cuDeviceGet", number) for number in range(ask("cuDeviceGetCount")))
    ]
    if not found or found[0] < OLDEST_ARCH:
        raise _unusable("the driver finds none of compute capability 7.5 or more")
    require_packages()
    return found


def require_packages() -> None:
    """They are loaded, since those that another library pinned may not work together."""
    with needing("cuda-core"):
        import_module("cuda.core")
    linker_version()


def linker_version() -> tuple[int, int]:
    with needing("nvJitLink"):
        major, minor = import_module("cuda.bindings.nvjitlink").version()
    return major, minor


@contextmanager
def needing(library: str, hint: str = "pip install 'hwgen[cuda]'") -> Iterator[None]:
    try:
        yield
    except (ImportError, RuntimeError) as error:
        reason = str(error).partition("\n")[0]
        raise ToolError(f"the cuda engine needs {library}: {reason}", hint=hint) from None


def _unusable(reason: str) -> ToolError:
    return ToolError(
        f"there is no NVIDIA GPU to run on: {reason}",
        hint='"cpu" gives the same results, and the engine "auto" uses a GPU only if there is one',
    )


def available() -> bool:
    """Whether there is a GPU to run on."""
    try:
        return bool(architectures())
    except ToolError:
        return False
