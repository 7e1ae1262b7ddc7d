import json


def test_build_lists_what_it_wrote(cli, tmp_path):
    options = "--target", "asic", "--clock", 10, "-o", tmp_path
    status, printed = cli("build", "designs/poly.py", *options)
    assert status == 0
    assert printed.splitlines()[0] == "Built Poly for asic, with a latency of 3:"
    assert set(printed.split()[9:]) == set(map(str, tmp_path.iterdir()))


def test_build_takes_parameters_and_prints_json(cli, tmp_path):
    _, printed = cli("build", "designs/poly.py", "-p", "coefficients=1,2", "-o", tmp_path, "--json")
    assert json.loads(printed)["ports"][-1]["width"] == 64


def test_an_output_that_is_a_file_exits_with_2(cli, tmp_path):
    (tmp_path / "file").write_text("mine")
    status, printed = cli("build", "designs/poly.py", "-o", tmp_path / "file")
    assert (status, "cannot write the build" in printed) == (2, True)
