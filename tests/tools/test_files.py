from pathlib import Path

import pytest

from hwgen.errors import InputError
from hwgen.tools.files import write_atomically


def test_it_keeps_a_link_and_the_mode(tmp_path):
    real, link = tmp_path / "new folder" / "real", tmp_path / "link"
    write_atomically(real, b"old")
    real.chmod(0o640)
    link.symlink_to(real)
    write_atomically(link, b"new")
    assert (real.read_bytes(), real.stat().st_mode & 0o777) == (b"new", 0o640)
    assert link.is_symlink()


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def full(path, data):
        path.write_text("ha")
        raise OSError(28, "No space left on device")

    write_atomically(tmp_path / "file", b"old")
    monkeypatch.setattr(Path, "write_bytes", full)
    with pytest.raises(InputError, match=r"cannot write .*file: No space left"):
        write_atomically(tmp_path / "file", b"half")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="Is a directory"):
        write_atomically(tmp_path, b"")
