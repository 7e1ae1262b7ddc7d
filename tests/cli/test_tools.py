import json


def test_tools_lists_each_program_with_its_version(cli):
    status, printed = cli("tools", "--json")
    found = json.loads(printed)
    assert status == 0
    assert found["verilator"]["version"].startswith("5.")
    assert f"{found['yosys']['version']:<9} {found['yosys']['path']}" in cli("tools", "install")[1]


def test_a_missing_simulator_gives_the_command(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("HWGEN_TOOLS", str(tmp_path))
    assert "verilator  missing" in cli("tools")[1]
    status, printed = cli("test", "designs/poly.py", "--target", "asic")
    assert (status, "hwgen tools install" in printed) == (2, True)
