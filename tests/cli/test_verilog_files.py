"""The commands take Verilog where they take a Python file."""

import csv
import json

import pytest

ADDER = """
module half #(parameter K = 0) (input [7:0] a, output [7:0] y); assign y = a + K; endmodule
module core #(parameter K = 1) (input clk, rst, input [7:0] a, output reg [7:0] y = 0);
  wire [7:0] sum;
  half #(K) u(a, sum);
  always @(posedge clk) y <= rst ? 8'd0 : sum;
endmodule
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "core.v").write_text(ADDER)
    (tmp_path / "in.csv").write_text("a\n1\n2\n")
    return tmp_path


def outputs(folder):
    rows = csv.DictReader((folder / "out.csv").read_text().splitlines())
    return [int(row["y"], 0) for row in rows]


def test_run_with_a_top_and_a_parameter(cli, folder):
    options = "--top", "half", "-p", "K=8'h10", "--engine", "python"
    assert cli("run", "core.v", "in.csv", "-o", "out.csv", *options)[0] == 0
    assert outputs(folder) == [17, 18]


def test_a_file_list(cli, folder):
    (folder / "my rtl").mkdir()
    (folder / "k.vh").write_text("`define K 5\n")
    (folder / "my rtl/m.v").write_text(
        '`include "k.vh"\nmodule m(input [7:0] a, output [7:0] y);\n'
        "half #(`K * `J) u(a, y); endmodule"
    )
    (folder / "my rtl/all.f").write_text("// both\n+incdir+.. +define+J=2\nm.v\n../core.v\n")
    command = "run", "my rtl/all.f", "in.csv", "-o", "out.csv", "--engine", "python"
    status, said = cli(*command)
    assert (status, "name it with --top: core, m" in said) == (2, True)
    assert cli(*command, "--top", "m")[0] == 0
    assert outputs(folder) == [11, 12]


def test_build_ships_the_file_and_test_simulates_it(cli, folder):
    status, said = cli("build", "core.v", "-p", "K=3", "-o", "out", "--json")
    assert status == 0
    assert json.loads(said)["externs"][0]["parameters"] == {"K": 3}
    assert (folder / "out/core.v").read_text() == ADDER
    status, said = cli("test", "core.v", "--top", "core", "--simulator", "icarus", "--vectors", 500)
    assert status == 0, said


@pytest.mark.parametrize(
    "command", ["build", "check", "explore", "export", "report", "run", "show", "test"]
)
def test_every_command_takes_a_top(cli, command):
    rest = {"run": ["in.csv", "-o", "out.csv"], "export": ["--engine", "cpu"]}.get(command, [])
    status, said = cli(command, "core.v", *rest, "--top", "cor")
    assert (status, "did you mean 'core'" in said) == (2, True), said


@pytest.mark.parametrize(
    "listing",
    [
        b"+define+J=8'h10\nm.v\n",
        b"\xef\xbb\xbf+define+J=16+\r\nm.v\r\n",
        b"// caf\xe9's rtl/*.v\n+define+WAIT=#1+J=16 m.v # one */\n",
        b'/* all of\nthem */ +define+J=16 "m.v"',
    ],
)
def test_file_lists_as_people_write_them(cli, folder, listing):
    (folder / "m.v").write_text("module m(input [7:0] a, output [7:0] y); assign y=a+`J; endmodule")
    (folder / "all.f").write_bytes(listing)
    assert cli("run", "all.f", "in.csv", "-o", "out.csv", "--engine", "python")[0] == 0
    assert outputs(folder) == [17, 18]


@pytest.mark.parametrize(
    ("listing", "message"),
    [
        ("/*\n*/ core.v\ncor.v", "all.f:3: there is no file cor.v"),
        ('"core.v', "all.f:1: no closing quotation"),
        ("-x rtl", "all.f:1: -x is not an option"),
        ("-f all.f", "all.f lists itself"),
        ("core.v -y", "all.f:1: nothing follows -y"),
        ("${NO_SUCH_ROOT}/core.v", "all.f:1: the variable NO_SUCH_ROOT is not set"),
        ("// none", "all.f lists no files"),
    ],
)
def test_a_bad_file_list_gives_its_line(cli, folder, listing, message):
    (folder / "all.f").write_text(listing)
    status, said = cli("show", "all.f")
    assert (status, message in said) == (2, True), said


def test_a_negative_parameter_in_verilogs_spelling(cli, folder):
    options = "--top", "half", "-p", "K=-8'sd3", "--engine", "python"
    assert cli("run", "core.v", "in.csv", "-o", "out.csv", *options)[0] == 0
    assert outputs(folder) == [(1 - 3) % 256, (2 - 3) % 256]
