"""The tables of delays, and which family a target is timed as."""

import pytest

from hwgen.targets import FAMILIES, Curve, delays_of, family_of


def test_a_curve_runs_through_its_points_and_on_past_the_last():
    chain = Curve((4, 16, 32), (100, 220, 380), linear=True)
    assert [chain(size) for size in (1, 4, 10, 32, 64)] == [100, 100, 160, 380, 700]
    tree = Curve((4, 16), (100, 300))
    assert [tree(size) for size in (8, 16, 256)] == [200, 300, 700]


@pytest.mark.parametrize("family", FAMILIES)
def test_each_table_is_whole_and_wider_is_slower(family):
    delays = delays_of(family)
    assert "Yosys" in delays.source and delays.register > 0 and delays.lut > 0 and delays.mux > 0
    for curve in (delays.add, delays.compare, delays.equal, delays.multiply):
        assert delays.lut // 2 < curve(4) < curve(32) < curve(1000)
    assert bool(delays.ram_launch) == bool(FAMILIES[family].block_ram_bits)


def test_a_target_is_timed_as_the_family_that_it_starts_with():
    assert family_of("asic.sky130") is FAMILIES["asic"]
    assert family_of("fpga.xc7.artix") is FAMILIES["fpga.xc7"]
    for other in (None, "generic", "fpga", "asicx", "fpga.ecp55"):
        assert family_of(other).name == "fpga.ecp5" and not family_of(other).dsp.verilog
