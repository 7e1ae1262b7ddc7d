"""Runs the conformance cases and the timings on a real GPU.

It needs numpy, llvmlite, ml-dtypes, cuda-core with NVRTC and nvJitLink, typer, rich, pytest and a
C compiler, and hwgen need not be installed. Exit status: 0 fine, 1 a failure or a missed goal,
2 no GPU.
"""

from __future__ import annotations

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SUITE = [
    "tests/conformance",
    "tests/engines/cuda/test_program.py",
    "tests/engines/cuda/test_state.py",
    "tests/engines/cuda/test_rows.py",
    "tests/engines/cuda/test_arithmetic.py",
    "tests/engines/cuda/test_memory.py",
    "tests/engines/cuda/test_discovery.py",
    "tests/runtime",
    "tests/runtime/test_export.py",
]
COPY_SHARE = 0.8
"""Of a device-to-device copy's rate, for poly."""
TIMES_THE_HOST = 30
"""For 300 mixed operations, against all cores."""


def pytest_arguments() -> list[str]:
    """Every test that uses a GPU, but for those whose oracle is not installed."""
    files = [] if find_spec("softfloatpy") else sorted(ROOT.glob("tests/conformance/test_*.py"))
    left_out = [path.relative_to(ROOT) for path in files if "softfloat" in path.read_text()]
    for path in left_out:
        print(f"Leaving out {path}: it needs softfloatpy", flush=True)
    ignored = [f"--ignore={path}" for path in left_out]
    return ["-q", "-k", "cuda and not verilator and not icarus", *ignored, *SUITE]


def main() -> int:
    sys.path.insert(0, str(ROOT))
    from benchmarks import gpu
    from hwgen import ToolError
    from hwgen.engines.cuda.discovery import architectures

    try:
        print("GPUs:", ", ".join(f"sm_{arch}" for arch in architectures()), flush=True)
    except ToolError as error:
        print(error.message, file=sys.stderr)
        return 2
    command = [sys.executable, "-m", "pytest", *pytest_arguments()]
    passed = subprocess.run(command, cwd=ROOT, check=False).returncode == 0
    poly, mixed, *_ = measured = gpu.measure_all()
    print(gpu.table(measured), end="\n\n")
    goals = {
        "the tests pass": passed,
        f"poly reaches {COPY_SHARE:.0%} of a copy's rate": poly.gpu >= COPY_SHARE * poly.copy,
        f"300 operations reach {TIMES_THE_HOST}x the host": mixed.gpu >= TIMES_THE_HOST * mixed.cpu,
    }
    for goal, met in goals.items():
        print(f"{'met' if met else 'MISSED':8}{goal}")
    return 0 if all(goals.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
