"""Ibex and CV32E40P, unedited. `python -m benchmarks cores` adds CVA6 and Verilator."""

from dataclasses import replace
from itertools import groupby

import pytest

from benchmarks.cores import CV32E40P, IBEX, results, stimuli
from hwgen import (
    Input,
    Mismatch,
    Model,
    Output,
    check,
    implementation,
    instance,
    module,
    reference,
)
from hwgen.lang.ports import declared_ports

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore:.*(hides this|leaves out this display)"),
]


@pytest.mark.parametrize("core", [replace(IBEX, simulation=True), CV32E40P], ids=lambda c: c.name)
def test_it_runs_a_program(core):
    """Ibex has its own assertions too."""
    inputs = stimuli((6000,))
    written = Model(core.on_board(), engine="cpu")(**inputs).result.tolist()
    assert [value for value, _ in groupby(written)][:2] == [
        0,
        next(results(int(inputs["seed"][0]))),
    ]


def edited(folder, unit, old, new, **options):
    (file,) = [file for file in IBEX.files if file.stem == unit]
    text = file.read_text()
    assert text.count(old) == 1
    (folder / file.name).write_text(text.replace(old, new))
    core = replace(IBEX, files=[folder / f.name if f == file else f for f in IBEX.files])
    return core.imported(unit, reset_n="rst_ni", **options)


def test_a_units_own_assertion_finds_a_planted_bug(tmp_path):
    unit, old = "ibex_load_store_unit", "{data_addr[31:2], 2'b00}"
    new = "{data_addr[31:2], data_addr[1] & handle_misaligned_q & pmp_err_q, 1'b0}"
    assert check(edited(tmp_path, unit, old, old, simulation=True), vectors=5000).vectors >= 5000
    with pytest.raises(Mismatch, match=r"unit\.sv:622: .*IbexDataAddrUnaligned") as raised:
        check(edited(tmp_path, unit, old, new, simulation=True), vectors=5000)
    assert raised.value.cycle <= 2


def test_the_unedited_unit_finds_a_planted_bug(tmp_path):
    unit, old = "ibex_fetch_fifo", "(valid_q[0] & in_valid_i);"
    good, bad = (
        edited(tmp_path, unit, old, new, parameters={"ResetAll": 1})
        for new in (old, "(valid_q[0] & in_valid_i & ~err_q[0]);")
    )
    ports = declared_ports(good)

    def placed(design):
        def body(self):
            out = instance(design, **{p.name: getattr(self, p.name) for p in ports if p.is_input})
            for port in (port for port in ports if not port.is_input):
                getattr(self, port.name).drive(getattr(out, port.name))

        return body

    members = {p.name: (Input if p.is_input else Output)(p.type) for p in ports}
    members |= {"good": reference(placed(good)), "bad": implementation(placed(bad))}
    with pytest.raises(Mismatch, match="out_valid_o") as raised:
        check(module(type("Fifo", (), members))(), vectors=5000)
    assert raised.value.cycle <= 3
