import errno
import json
from pathlib import Path

import numpy as np
import pytest

from designs.poly import Poly
from hwgen import (
    DesignError,
    Input,
    InputError,
    Memory,
    Output,
    Reg,
    UInt,
    build,
    externmodule,
    instance,
    module,
    reference,
    stage,
)

U8 = UInt(8)


def contents(folder):
    return {str(f.relative_to(folder)): f.is_file() and f.read_bytes() for f in folder.rglob("*")}


def manifest(built):
    return json.loads((built.directory / "manifest.json").read_text())


def holding(child_name, amount=1):
    def definition(self):
        self.y.drive(U8.wrap(self.x + amount))

    body = {"x": Input(U8), "y": Output(U8), "definition": reference(definition)}
    child = module(type(child_name, (), body))

    @module
    class Top:
        x, y = Input(U8), Output(U8)

        @reference
        def definition(self):
            self.y.drive(instance(child(), x=self.x).y)

    return Top()


def test_a_build_has_its_files_and_manifest(tmp_path, monkeypatch):
    (tmp_path / "é dir").mkdir()
    monkeypatch.chdir(tmp_path / "é dir")
    built = build(Poly(), target="fpga")
    assert (built.directory, built.top, built.latency) == (
        Path.cwd() / "build/Poly/fpga",
        "Poly",
        2,
    )
    assert built.files == [built.directory / "power.sv", built.directory / "Poly.sv"]
    assert (built.directory / "Poly.f").read_text() == "power.sv\nPoly.sv\n"
    assert (built.directory / "Poly.mlir").read_text() == built.mlir
    assert built.mlir.count("hw.module.extern") == 1
    facts = manifest(built)
    assert (facts["format"], facts["latency"], facts["clock"]) == (1, 2, "clk")
    assert [(p["name"], p["width"]) for p in facts["ports"]] == [
        ("x", 32),
        ("y", 32),
        ("taps", 128),
    ]
    assert [(i["path"], i["implementation"]) for i in facts["instances"][:2]] == [
        ("Poly", "hard_blocks"),
        ("Poly.u_power", "extern"),
    ]
    assert [e["parameters"]["exp"] for e in facts["externs"]] == [0, 1, 2, 3]


def test_the_asic_manifest_says_what_power_up_values_did(tmp_path):
    @module
    class Late:
        x, y = Input(U8), Output(U8)

        @reference
        def definition(self):
            last = Reg(U8)
            last.drive(stage(stage(self.x)))
            self.y.drive(Memory(U8, 200, init=range(200))[last])

    facts = manifest(build(Late(), target="asic", out=tmp_path))
    assert facts["reset_cycles"] == 3
    assert facts["initialised_memories"] == []  # the table became logic
    assert "reset_cycles" not in manifest(build(Late(), target="fpga", out=tmp_path))


def test_rewrite_edits_the_circt_module(tmp_path):
    def add_a_hundred(circt_module):
        from pycde.circt import ir

        (constant,) = [
            op for op in circt_module.body.operations[0].body.blocks[0] if "value" in op.attributes
        ]
        constant.attributes["value"] = ir.IntegerAttr.get(constant.result.type, 100)

    built = build(holding("Child"), out=tmp_path, rewrite=add_a_hundred)
    assert "x + 8'h64" in built.files[0].read_text()
    assert "hw.constant 100" in built.mlir
    with pytest.raises(DesignError, match="removed or renamed the top module Top"):
        build(holding("Child"), out=tmp_path, rewrite=lambda m: m.body.operations[1].erase())


def test_old_files_go_and_the_users_stay(tmp_path):
    build(holding("Old"), out=tmp_path)
    (tmp_path / "mine.sv").write_text("module mine; endmodule")
    build(holding("Edited"), out=tmp_path)
    with (tmp_path / "Top_Edited.sv").open("a") as file:
        file.write("// by hand")
    build(holding("New"), out=tmp_path)
    assert {f.name for f in tmp_path.glob("*.sv")} == {
        "Top.sv",
        "Top_New.sv",
        "mine.sv",
        "Top_Edited.sv",
    }


def test_a_rebuild_never_erases_added_pins(tmp_path):
    build(Poly(), target="fpga.ice40", clock_mhz=12, out=tmp_path)
    with (tmp_path / "Poly.pcf").open("a") as file:
        file.write("set_io clk 35\n")
    build(Poly(), target="fpga.ice40", out=tmp_path)
    with pytest.raises(InputError, match=r"overwrite .*Poly\.pcf"):
        build(Poly(), target="fpga.ice40", clock_mhz=12, out=tmp_path)
    assert (tmp_path / "Poly.pcf").read_text().endswith("set_io clk 35\n")


def test_a_folder_whose_manifest_has_no_checksum_rebuilds(tmp_path):
    facts = manifest(build(holding("Old"), out=tmp_path / "old"))
    del facts["checksum"]
    (tmp_path / "old/manifest.json").write_text(json.dumps(facts))
    for folder in ("old", "fresh"):
        build(holding("New"), out=tmp_path / folder)
    assert contents(tmp_path / "old") == contents(tmp_path / "fresh")


def test_a_users_file_is_never_overwritten(tmp_path):
    (tmp_path / "Top_Child.sv").write_text("mine")
    with pytest.raises(InputError, match=r"overwrite .*Child\.sv, which hwgen did not write"):
        build(holding("Child"), out=tmp_path)
    assert contents(tmp_path) == {"Top_Child.sv": b"mine"}


def test_building_beside_an_externs_source_does_not_adopt_it(tmp_path):
    (tmp_path / "ip.sv").write_text("module ip(input [7:0] x); endmodule")

    @externmodule(name="ip", verilog=tmp_path / "ip.sv")
    class Block:
        x = Input(U8)

    build(Block(), out=tmp_path)
    build(holding("Child"), out=tmp_path)
    assert (tmp_path / "ip.sv").exists()


@pytest.mark.parametrize(
    "fault",
    [
        OSError(errno.ENOSPC, "No space left"),
        OSError(errno.EROFS, "Read-only"),
        KeyboardInterrupt(),
    ],
    ids=repr,
)
def test_a_failed_write_leaves_the_previous_build_whole(fault, tmp_path, monkeypatch):
    build(holding("Old"), out=tmp_path)
    before, write, written = contents(tmp_path), Path.write_bytes, []

    def write_two(path, data):
        written.append(write(path, data))
        if len(written) == 3:
            raise fault

    monkeypatch.setattr(Path, "write_bytes", write_two)
    with pytest.raises(InputError if isinstance(fault, OSError) else KeyboardInterrupt):
        build(holding("New"), out=tmp_path)
    assert contents(tmp_path) == before


def test_ctrl_c_between_two_files_still_leaves_one_whole_build(tmp_path, monkeypatch):
    build(holding("New"), out=tmp_path / "expected")
    build(holding("Old"), out=tmp_path / "actual")
    replace = Path.replace

    def interrupted(path, target):
        monkeypatch.undo()
        replace(path, target)
        raise KeyboardInterrupt

    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        build(holding("New"), out=tmp_path / "actual")
    assert contents(tmp_path / "actual") == contents(tmp_path / "expected")


def test_a_clock_rate_gives_constraint_files(tmp_path):
    built = build(Poly(), target="fpga.ecp5", clock_mhz=np.int64(40), out=tmp_path)
    assert manifest(built)["clock_mhz"] == 40
    assert "create_clock -name clk -period 25.000" in (tmp_path / "Poly.sdc").read_text()
    assert 'FREQUENCY PORT "clk" 40 MHZ;' in (tmp_path / "Poly.lpf").read_text()
