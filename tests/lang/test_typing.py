"""A user's design type-checks."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
DESIGNS = ["designs/poly.py", "designs/sha256.py", "designs/fir.py"]
WRONG = """\
from designs.poly import Poly

Poly(coefficient=(1, 2))
Poly().x.wrapp
"""


@pytest.mark.parametrize(
    "checker",
    [
        ["mypy", "--strict", "--explicit-package-bases"],
        ["pyright", "--pythonpath", sys.executable],
    ],
    ids=["mypy", "pyright"],
)
def test_designs_pass_and_mistakes_do_not(checker, tmp_path):
    wrong = tmp_path / "wrong.py"
    wrong.write_text(WRONG)
    command = [sys.executable, "-m", *checker, *DESIGNS, wrong]
    printed = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    errors = [line for line in printed.splitlines() if " error: " in line]
    # By name alone: mypy's cache repeats the path at which it first saw this text.
    places = [Path(line.strip().partition(" error: ")[0]).name.split(":")[:2] for line in errors]
    assert places == [["wrong.py", "3"], ["wrong.py", "4"]], printed
