import subprocess
import sys
import threading
import time

import pytest

from hwgen.errors import ToolError
from hwgen.tools import cache


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HWGEN_CACHE", str(tmp_path / "le caché"))
    return tmp_path / "le caché"


class Maker:
    calls = 0

    def __call__(self, folder):
        self.calls += 1
        time.sleep(0.02)
        (folder / "sub").mkdir()
        (folder / "sub" / "data").write_bytes(b"0123456789")


def test_an_entry_is_made_once_for_each_key():
    make = Maker()
    keys = [["ab", "c"], ["a", "bc"], [b"ab", b"c"]]
    first, second, third = (cache.entry("kind", key, make) for key in keys)
    assert first == third != second
    assert make.calls == 2


def test_concurrent_callers_wait_for_one_builder():
    make, seen = Maker(), []

    def ask():
        seen.append((cache.entry("kind", ["key"], make) / "sub" / "data").read_bytes())

    threads = [threading.Thread(target=ask) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (make.calls, seen) == (1, [b"0123456789"] * 4)


@pytest.mark.parametrize("name", ["sub/data", ".seal.json"])
@pytest.mark.parametrize("content", [b"01234", b"\0" * 10, None])
def test_a_damaged_entry_is_rebuilt(name, content):
    file = cache.entry("kind", ["key"], Maker()) / name
    file.unlink()
    if content:
        file.write_bytes(content)
    assert (cache.entry("kind", ["key"], Maker()) / "sub/data").read_bytes() == b"0123456789"


def test_a_builder_that_is_killed_leaves_nothing_behind(folder):
    script = """
import os
from hwgen.tools import cache
cache.entry("kind", ["key"], lambda path: ((path / "half").touch(), os.kill(os.getpid(), 9)))
"""
    assert subprocess.run([sys.executable, "-c", script], timeout=60).returncode == -9
    assert list(folder.rglob("half"))
    assert (cache.entry("kind", ["key"], Maker()) / "sub/data").read_bytes() == b"0123456789"
    assert not list(folder.rglob("half"))


def test_a_failure_is_not_kept():
    with pytest.raises(ZeroDivisionError):
        cache.entry("kind", ["key"], lambda _: 1 // 0)
    assert cache.usage() == {}


def test_clearing_removes_only_entries(folder):
    cache.entry("kind", ["key"], Maker())
    own = folder / "kind" / ("0" * 32) / "notes.txt"
    own.parent.mkdir()
    own.write_text("mine")
    assert cache.usage()["kind"].entries == 1
    cache.clear()
    assert [path for path in folder.rglob("*") if path.is_file()] == [own]


def test_a_cache_that_cannot_be_written_names_the_way_out(folder):
    folder.write_text("a file")
    with pytest.raises(ToolError, match="set HWGEN_CACHE"):
        cache.entry("kind", ["key"], Maker())
