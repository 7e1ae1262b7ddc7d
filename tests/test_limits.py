"""A design past a limit is refused within 2 GiB of memory."""

import os
import resource
import subprocess
import sys

import pytest

DESIGN = """
from hwgen import *

@module
class Top:
    n: int = 0
    x = Input(UInt(8))
    y = Output(UInt(8))

    @reference
    def body(self):
        x = self.x
        {body}
        self.y.drive(x)
"""
CHILD = "instance(Top(n=self.n + 1), x=x).y"


def cap_memory():
    resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("UInt(10**12)", "limit of 65,536"),
        ("for _ in range(99): x = x * x", "limit of 65,536"),
        ("x << 10**12", "limit of 65,536"),
        ("x[: 10**12]", "limit of 65,536"),
        ("Memory(UInt(64), 10**12)", "limit of 2**30"),
        ("Reg(Array(UInt(8), 10**9))", "5,000,000 operations"),
        ("Wire(Array(Array(Array(Bit, 2000), 2000), 2))", "5,000,000 operations"),
        ("Wire(Array(Array(Bit, 0), 10**12))", "5,000,000 operations"),
        ("Wire(Struct(a=Array(Bit, 3 * 10**6), b=Array(Bit, 3 * 10**6)))", "5,000,000 operations"),
        ("x + range(10**30)", "5,000,000 operations"),
        ("array([[x]] * 3000) * array([x] * 3000)", "5,000,000 operations"),
        ("array([[x] * 200] * 200) @ array([[x] * 200] * 200)", "5,000,000 operations"),
        ("[x] * 10**10", "not enough memory for the body of Top"),
        ("delay(x, 10**12)", "5,000,000 operations"),
        (f"for _ in range(2 * (self.n < 60)): x = {CHILD}", "5,000,000 operations"),
        (f"x = {CHILD}", "200 levels"),
    ],
)
def test_past_a_limit(tmp_path, body, message):
    (tmp_path / "top.py").write_text(DESIGN.format(body=body))
    ran = subprocess.run(
        [sys.executable, "-m", "hwgen", "build", "top.py"],
        cwd=tmp_path,
        env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},  # each thread reserves address space
        preexec_fn=cap_memory,
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 2
    assert ran.stderr.startswith("top.py:13: ")
    assert message in ran.stderr
