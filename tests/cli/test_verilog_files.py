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
    assert (status, "name it with --top: m, core" in said) == (2, True)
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
