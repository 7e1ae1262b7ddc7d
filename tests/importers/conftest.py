import textwrap

import pytest


@pytest.fixture
def write(tmp_path):
    """Writes a file, whose first line follows the opening quotes, and gives its path."""

    def write(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).removeprefix("\n"))
        return path

    return write
