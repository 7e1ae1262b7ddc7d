import os
import subprocess
import sys

from benchmarks import designs, gpu
from scripts import gpu_check

ABSENT = """pycde cocotb cocotb_tools rattler softfloatpy apytypes bitwuzla amaranth
    pythondata_cpu_picorv32"""
"""What a GPU host lacks."""


def test_it_fails_where_there_is_no_gpu():
    hidden = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
    ran = subprocess.run([sys.executable, gpu_check.__file__], env=hidden, capture_output=True)
    assert ran.returncode == 2
    assert b"there is no NVIDIA GPU" in ran.stderr


def test_its_suite_loads_with_only_a_gpu_hosts_packages():
    script = (
        f"import sys, pytest; sys.modules.update(dict.fromkeys({ABSENT.split()}));"
        "import benchmarks.__main__, benchmarks.gpu;"
        "from scripts.gpu_check import pytest_arguments;"
        "sys.exit(pytest.main(['--collect-only', *pytest_arguments()]))"
    )
    command = [sys.executable, "-c", script]
    bare = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    ran = subprocess.run(command, cwd=gpu_check.ROOT, env=bare, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout[-3000:] + ran.stderr
    assert "test_values.py::" in ran.stdout


def test_its_timings_run_and_name_the_device(stand_in, monkeypatch):
    monkeypatch.setattr(gpu, "best_time", lambda run: (run(), 1.0)[1])
    rates = gpu.measure("Poly", designs.PolyValue(), 4, port_bytes=800)
    assert rates.model == 100
    assert "stand-in on the CPU" in str(gpu.table([rates]))
