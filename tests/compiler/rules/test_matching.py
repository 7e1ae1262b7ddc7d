"""What rules match, and what they leave alone."""

import pytest

from hwgen import (
    Bit,
    DesignError,
    Mismatch,
    SInt,
    UInt,
    check,
    instance,
    mux,
    rewritten,
    rule,
)
from hwgen.compiler import compile_design
from hwgen.compiler.compilation import Compilation
from hwgen.ir import ops
from hwgen.lib import ConstMul
from tests.compiler.rules.parts import (
    S4,
    S8,
    U4,
    U8,
    Product,
    add_or_subtract,
    assert_computes,
    count,
    design,
    on_mac,
    triple,
    uses,
)


@pytest.mark.parametrize("type", [U4, S8, SInt(70)])
def test_a_rule_matches_at_any_width_and_with_the_arms_swapped(type):
    types = {"c": Bit, "a": type, "b": S4}
    plain = design(lambda c, a, b: mux(c, a - b, b + a) ^ mux(c, a + 5, a - 5), **types)
    top = rewritten(plain, add_or_subtract)
    assert uses(top) == {"add_or_subtract": 2} and count(top, ops.MUX) == 0
    assert_computes(top, lambda c, a, b: (a - b) ^ (a + 5) if c else (a + b) ^ (a - 5), **types)


def test_operands_take_the_order_that_fits_the_cell():
    types = {"a": U4, "b": U8, "c": U8}
    top = rewritten(design(lambda a, b, c: (c + a * b) ^ a, **types), on_mac)
    assert assert_computes(top, lambda a, b, c: (c + a * b) ^ a, **types).latency == 2


def test_the_terms_of_a_sum_match_in_any_order():
    @rule
    def factored(a, b, c, d):
        return a * b + a * c + d, a * (b + c) + d

    types = dict.fromkeys("wxyz", U4)
    top = rewritten(design(lambda w, x, y, z: z + x * w + w * y, w=U4, x=U4, v=U4, z=U4), factored)
    assert count(top, ops.MUL) == 1
    del types["y"]
    assert_computes(top, lambda w, x, z, v: z + w * (x + v), **types, v=U4)


def test_an_int_parameter_stands_for_any_constant():
    @rule
    def by_adders(a, k: int):
        return a * k, instance(ConstMul(constant=k, type=a.type), x=a).y

    top = rewritten(design(lambda a, b: 23 * a + b * -7 + a * b, a=U8, b=S4), by_adders)
    assert uses(top, "fpga") == {"by_adders": 2} and count(top, ops.MUL, "fpga") == 1
    assert_computes(top, lambda a, b: 23 * a - 7 * b + a * b, "fpga", a=U8, b=S4)


def test_a_constant_in_the_pattern_matches_only_itself():
    assert uses(rewritten(design(lambda a: 3 * a ^ a * 5, a=U8), triple)) == {"triple": 1}


def test_one_proof_serves_all_constants_of_a_type_unless_the_rule_needs_their_values():
    def places(function):
        top = rewritten(design(lambda a: (a + 9) ^ (a + 11) ^ (a + 14), a=U8), rule(function))
        return sorted((one.place, one.uses) for one in Compilation(top).rules.rewrites if one.uses)

    assert places(lambda a, b: (a + b, a - ~b.wrap(S8) - 1)) == [("a: UInt(8), b: UInt(4)", 3)]
    assert places(lambda a, b: (a + b, a - ~(b | 8).wrap(S8) - 1)) == [
        (f"a: UInt(8), b: {b}", 1) for b in (11, 14, 9)
    ]
    with pytest.raises(Mismatch, match=r"wrong for a: UInt\(8\), b: 14"):
        places(lambda a, b: (a + b, a - ~(b | 1).wrap(S8) - 1))


def test_a_pattern_may_depend_on_the_width():
    @rule
    def sign(a):
        return (a >> a.type.width - 1) & 1, a[-1]

    top = rewritten(design(lambda a, b: (a >> 10 & 1) + (b >> 2 & 1), a=SInt(11), b=S8), sign)
    assert uses(top) == {"sign": 1}


def test_a_wrap_inside_the_logic_is_no_match_unless_its_bits_go_unused():
    types = {"a": U8, "b": U4, "c": U8}
    with pytest.raises(DesignError, match="the rule on_mac matches nowhere in Top"):
        compile_design(rewritten(design(lambda a, b, c: (a * b).wrap(U8) + c, **types), on_mac))
    top = rewritten(design(lambda a, b, c: ((a * b).wrap(U8) + c).wrap(U8), **types), on_mac)
    assert uses(top) == {"on_mac": 1}
    assert_computes(top, lambda a, b, c: (a * b + c) % 256, **types)


def test_a_match_reaches_across_the_hierarchy():
    types = {"a": U8, "b": U4}
    inner = design(lambda a, b: instance(Product(), a=a, b=b).y, **types)
    top = rewritten(design(lambda a, b: instance(inner, a=a, b=b).y + a, **types), on_mac)
    assert uses(top) == {"on_mac": 1}
    assert_computes(top, lambda a, b: a * b + a, **types)


def test_modules_stay_where_no_match_leaves_them_and_each_instance_counts():
    inner = design(lambda a: a * 3, a=U4)
    top = rewritten(
        design(lambda a, b: instance(inner, a=a).y ^ instance(inner, a=b).y, a=U4, b=U4), triple
    )
    assert uses(top) == {"triple": 2} and len(compile_design(top).instances) == 2


def test_a_match_whose_inner_value_is_needed_elsewhere_is_left_alone():
    top = rewritten(design(lambda a, b: (a * b + a) ^ (a * b), a=U8, b=U4), on_mac)
    with pytest.raises(DesignError, match=r"used nowhere in Top:\n.*py:\d+, .*is needed elsewhere"):
        compile_design(top)


def test_it_is_rewritten_all_the_same_if_that_adds_no_logic():
    @rule
    def cancel(a, b):
        return a + b - b, a

    top = rewritten(design(lambda a, b: (a + b - b) * (a + b), a=U4, b=U4), cancel)
    assert count(top, ops.SUB) == 0


def test_one_rewrite_leads_to_the_next_along_a_chain():
    @rule
    def negated(a, b):
        return -a + -b, -(a + b)

    def total(a):
        return sum((-(a ^ n) for n in range(1, 250)), -a)

    top = rewritten(design(total, a=U8), negated)
    assert uses(top) == {"negated": 249}
    assert_computes(top, total, a=U8)


def test_targets_and_when_limit_a_rule():
    @rule("fpga.xc7", when=lambda a: a.type.width > 4)
    def wide(a):
        return a * 3, (a << 2) - a

    top = rewritten(design(lambda a, b: 3 * a ^ 3 * b, a=U8, b=U4), wide)
    assert uses(top, "fpga.xc7") == {"wide": 1} and uses(top, "fpga.ecp5") == {}
    assert check(top, vectors=20, engine="python").implementations == ("wide on fpga.xc7",)


def test_a_misspelt_target_is_an_error_and_another_one_is_not():
    def top(target):
        return rewritten(design(lambda a: 3 * a, a=U4), rule(target)(triple.function))

    for typo, meant in {"fgpa": "fpga", "FPGA": "fpga", "fpga.xcc7": "fpga.xc7"}.items():
        with pytest.raises(DesignError, match=f"did you mean '{meant}'"):
            uses(top(typo), "fpga.xc7")
    assert uses(top("fpga.xc6"), "fpga.xc7") == uses(top("my_chip"), "fpga.xc7") == {}


def test_no_hint_says_to_cut_an_operand():
    with pytest.raises(DesignError, match="hint: place a wider block"):
        compile_design(rewritten(design(lambda a: a * a + 1, a=UInt(9)), on_mac))
