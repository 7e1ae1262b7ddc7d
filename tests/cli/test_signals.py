import os
import signal
import subprocess
import sys

import pytest

from tests.simulators.processes import running_in, wait_until

WAITING = """
import tempfile
from hwgen.tools import programs

with tempfile.TemporaryDirectory(dir=".") as folder:
    programs.run(["sh", "-c", "sleep 600 & sleep 600"], what="waiting", cwd=folder)
"""


@pytest.mark.parametrize(
    ("ignored", "sent", "status"),
    [
        ("INT", [signal.SIGTERM], 143),
        ("USR1", [signal.SIGHUP], 129),
        ("HUP", [signal.SIGHUP, signal.SIGTERM], 143),
    ],
    ids=["in the background", "the terminal closes", "under nohup"],
)
def test_a_terminated_command_leaves_no_tool_and_no_draft(ignored, sent, status, tmp_path):
    (tmp_path / "waiting.py").write_text(WAITING)
    shell = ["env", "--default-signal=HUP", f"--ignore-signal={ignored}"]
    command = [*shell, sys.executable, "-m", "hwgen", "show", "waiting.py"]
    with subprocess.Popen(command, cwd=tmp_path) as process:
        wait_until(lambda: running_in(tmp_path).count("sleep") == 2)
        for number in sent:
            process.send_signal(number)
        assert process.wait(timeout=60) == status
    wait_until(lambda: not running_in(tmp_path))
    assert os.listdir(tmp_path) == ["waiting.py"]


def test_a_command_gives_the_handlers_back(cli):
    before = signal.getsignal(signal.SIGTERM)
    assert cli("--version")[0] == 0
    assert signal.getsignal(signal.SIGTERM) is before
