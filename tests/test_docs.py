import importlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [p for p in PAGES if examples(p)], ids=lambda page: page.name)
def test_a_pages_examples_run_in_order(page, tmp_path):
    for folder in ("designs", "sim"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    script = tmp_path / "page.py"
    script.write_text("\n\n".join(examples(page)))
    ran = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    links = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("package", ["", ".lib", ".runtime", ".synthesis", ".testing"])
def test_every_public_name_is_documented(package):
    public = importlib.import_module(f"hwgen{package}")
    spans = " ".join(re.findall(r"`[^`\n]+`?", "\n".join(page.read_text() for page in PAGES)))
    assert all(hasattr(public, name) for name in public.__all__)
    assert set(public.__all__) - set(re.findall(r"\w+", spans)) == set()
