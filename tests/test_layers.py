import ast
import subprocess
import sys
from functools import cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

import hwgen

PACKAGE = Path(hwgen.__file__).parent
ROWS = [
    {"cli"},
    {"building"},
    {"testing", "runtime", "synthesis", "host"},
    {"checking"},
    {"running"},
    {"simulators"},
    {"verilog"},
    {"compiler", "drivers"},
    {"importers"},
    {"lib"},
    {"lang", "proof"},
    {"passes", "engines", "circt", "syntax"},
    {"foreign"},
    {"ir"},
    {"targets", "tools"},
    {"errors"},
]
ROW = {name: number for number, row in enumerate(ROWS) for name in row}
SOURCES = [
    path
    for path in sorted(PACKAGE.rglob("*.py"))
    if not (path.parent == PACKAGE and path.name.startswith("__")) and "template" not in path.parts
]


def layer(path):
    return path.relative_to(PACKAGE).parts[0].removesuffix(".py")


@cache
def imports(path):
    """Each name that it imports anywhere: in a function or under TYPE_CHECKING too."""
    names = []
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            names += [f"{node.module}.{alias.name}" for alias in node.names]
    return names


def circle(package):
    """Some modules of a package that import each other in a circle, or none."""
    files = {
        ".".join(path.relative_to(package.parent).with_suffix("").parts): path
        for path in sorted(package.rglob("*.py"))
    }
    files = {name.removesuffix(".__init__"): path for name, path in files.items()}
    # `from a import b` needs the module a.b if there is one, and otherwise a itself.
    graph = {
        module: [name if name in files else name.rpartition(".")[0] for name in imports(path)]
        for module, path in files.items()
    }
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return error.args[1][::-1]
    return []


@pytest.mark.slow
def test_imports_point_down():
    wrong = [
        f"{path.relative_to(PACKAGE)} imports {name}"
        for path in SOURCES
        for name in imports(path)
        if name.startswith("hwgen.")
        and (other := name.split(".")[1]) != layer(path)
        and ROW.get(other, -1) <= ROW[layer(path)]
    ]
    assert wrong == []


def test_no_files_import_each_other_in_a_circle():
    assert circle(PACKAGE) == []


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("def later():\n    import top.a", {"top.a", "top.b"}),
        ("if TYPE_CHECKING:\n    from top.a import A", {"top.a", "top.b"}),
        ("from top import A", {"top", "top.a", "top.b"}),
        ("from top import c", set()),
    ],
)
def test_a_circle_is_found_wherever_the_import_is(text, found, tmp_path):
    files = {"__init__": "from top.a import A", "a": "from top import b", "b": text, "c": ""}
    (package := tmp_path / "top").mkdir()
    for name, source in files.items():
        (package / f"{name}.py").write_text(source)
    assert set(circle(package)) == found


def test_only_circt_and_to_pycde_import_pycde():
    users = [p for p in SOURCES if any(name.startswith("pycde") for name in imports(p))]
    assert {p for p in users if layer(p) != "circt"} == {PACKAGE / "verilog" / "embedding.py"}


def test_the_library_uses_only_the_public_language():
    private = [
        f"{path.relative_to(PACKAGE)} imports {name}"
        for path in SOURCES
        if layer(path) == "lib"
        for name in imports(path)
        if name.startswith("hwgen.lang.") and name.removeprefix("hwgen.lang.") not in hwgen.__all__
    ]
    # Only `Registers` has something to tell the compiler: its map.
    assert [line for line in private if "hwgen.lang.register_maps." not in line] == []


@pytest.mark.parametrize(
    "start", ["import hwgen, hwgen.lib", "from hwgen.cli import main; main(['--help'])"]
)
def test_starting_loads_nothing_heavy(start):
    script = f"import atexit, sys; atexit.register(lambda: print(*sys.modules)); {start}"
    printed = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    loaded = {name.partition(".")[0] for name in printed.stdout.splitlines()[-1].split()}
    assert "hwgen" in loaded
    assert not loaded & {"pycde", "llvmlite", "cocotb", "cocotb_tools", "cuda", "dask", "bitwuzla"}
