"""A short run of the fuzzer, and proof that it can catch a bug."""

import re
from functools import cache

import pytest

from hwgen.ir import ops
from hwgen.passes import resets, simplifying
from tests.fuzz.cases import Batch, Case, random_clock
from tests.fuzz.finding import finds, report, shrink
from tests.fuzz.legs import DEFAULT, LEGS
from tests.fuzz.modules import generate

pytestmark = pytest.mark.slow

_FEWER = {"cuda": 20, "verilator": 50, "verilog": 50, "circt": 50}


@cache
def batch(designs, domains=False):
    return Batch([Case(generate(seed, domains)) for seed in range(designs)])


def check(name, cases):
    for find in finds(LEGS[name], cases):
        pytest.fail(report(name, LEGS[name], find, cases), pytrace=False)


@pytest.mark.parametrize("name", [name for name in LEGS if not name.startswith("interval")])
def test_random_designs_agree_with_python_ints(name, request):
    if name.startswith("cuda"):
        request.getfixturevalue("cuda_device")
    check(name, batch(_FEWER.get(LEGS[name].name, 150)))


@pytest.mark.parametrize("name", DEFAULT)
def test_designs_with_several_clocks_agree_with_python_ints(name, request):
    if name.startswith("cuda"):
        request.getfixturevalue("cuda_device")
    check(name, batch(_FEWER.get(LEGS[name].name, 100) // 2, domains=True))


def test_the_design_that_verilators_own_optimiser_got_wrong():
    check("verilator", Batch([Case(generate(1083, domains=True))]))


def test_a_planted_bug_in_a_reset_is_found_and_printed_as_a_script(monkeypatch):
    leg, cases = LEGS["python"], Batch(batch(10, domains=True).cases)
    monkeypatch.setattr(resets, "RELEASE_EDGES", 1)
    found = next(find for find in finds(leg, cases) if not find.case.expected.failures)
    script = compile(report("planted", leg, found, cases), "planted.py", "exec")
    with pytest.raises(AssertionError):
        exec(script, {"__name__": __name__})
    monkeypatch.undo()
    exec(script, {"__name__": __name__})


@pytest.mark.parametrize("seed", range(0, 40, 5))
def test_pipelining_to_a_random_clock_keeps_the_values(seed):
    check("cpu-hardware", Batch(batch(50).cases[seed : seed + 5], **random_clock(seed)))


@pytest.mark.parametrize("seed", range(8))
def test_any_interval_keeps_the_transfers_under_stalls_and_resets(seed):
    options = random_clock(seed) if seed % 2 else {}
    check("interval", Batch([Case(generate(seed, sharing=True))], **options))


def test_a_seed_always_gives_the_same_design():
    assert str(generate(5)) == str(generate(5)) != str(generate(6))


def test_a_planted_bug_is_found_shrunk_and_printed_as_a_script(monkeypatch):
    leg, cases = LEGS["python-hardware"], Batch(batch(150).cases)
    monkeypatch.setitem(simplifying._RULES, ops.MOD, lambda b, node: b.const(0))
    found = next(find for find in finds(leg, cases) if not find.case.expected.failures)
    small = shrink(leg, found, cases)
    assert re.search(r" % |\.rot[lr]\(", str(small.case.source))  # a rotation takes a remainder
    assert len(str(small.case.source)) < len(str(found.case.source))
    script = compile(report("planted", leg, small, cases), "planted.py", "exec")
    with pytest.raises(AssertionError):
        exec(script, {"__name__": __name__})
    monkeypatch.undo()
    exec(script, {"__name__": __name__})
