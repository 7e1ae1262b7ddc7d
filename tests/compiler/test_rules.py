"""Rewrite rules: what they match, what they leave alone, and that a wrong one is refused."""

import functools
import itertools
import json
import pickle
import random

import pytest

from designs.sad import Sad, on_sad_cell
from hwgen import (
    Bit,
    DesignError,
    ExternalFunction,
    Input,
    Mismatch,
    Model,
    Output,
    Reg,
    SInt,
    UInt,
    Wire,
    accelerator,
    build,
    case,
    check,
    default,
    delay,
    externmodule,
    implementation,
    instance,
    module,
    mux,
    otherwise,
    reference,
    require,
    rewritten,
    rule,
    stage,
    streamed,
    switch,
    use,
    when,
)
from hwgen.compiler import compile_design, flat_model
from hwgen.compiler.compilation import Compilation
from hwgen.compiler.rules import proving
from hwgen.ir import ops
from hwgen.lang.modules import use_within
from hwgen.lib import ConstMul, dsp48_preadder_registered
from hwgen.synthesis.explore.candidates import candidates
from hwgen.synthesis.explore.choices import Choices

U4, S4, U8, S8 = UInt(4), SInt(4), UInt(8), SInt(8)


def design(function, latency=None, **types):
    """A module whose output `y` is a function of its inputs."""

    def definition(self):
        self.y.drive(function(*(getattr(self, name) for name in types)))

    ports = {name: Input(type) for name, type in types.items()}
    members = {**ports, "y": Output(), "definition": reference(definition)}
    return module(latency=latency)(type("Top", (), members))()


def uses(top, target="generic", clock=None):
    return Compilation(top, target, clock).rules.counts


def reasons(top):
    rewrites = Compilation(top, "generic").rules.rewrites
    return " ".join(one.verdict for one in rewrites if not one.uses)


def count(top, op, target="generic"):
    return sum(node.op is op for node in flat_model(compile_design(top, target)).nodes)


def assert_computes(top, function, target=None, clock=None, **types):
    """Against Python ints, on the ends of each type and on random values."""
    rng = random.Random(0)
    spans = [type._span for type in types.values()]
    rows = [*itertools.product(*spans), *([rng.randint(*s) for s in spans] for _ in range(20))]
    model = Model(top, target=target, clock_mhz=clock, engine="python")
    assert model(**dict(zip(types, map(list, zip(*rows))))).y.tolist() == [
        function(*row) for row in rows
    ]
    return model


@rule
def add_or_subtract(c, a, b):
    return mux(c, a - b, a + b), a + (b ^ -c) + c


@externmodule(latency=2, clock="clk")
class Mac:
    a = Input(U8)
    b = Input(U4)
    c = Input(UInt(16))
    y = Output(UInt(17))

    @reference
    def model(self):
        self.y.drive(self.a * self.b + self.c)


@rule
def on_mac(a, b, c):
    return a * b + c, instance(Mac(), a=a, b=b, c=c).y


@rule
def triple(a):
    return a * 3, (a << 1) + a


@rule
def late_triple(a):
    return a * 3, stage(a << 1) + a


# Matching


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


@module
class Product:
    a = Input(U8)
    b = Input(U4)
    y = Output(UInt(12))

    @reference
    def definition(self):
        self.y.drive(self.a * self.b)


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


# Wrong rules


def test_a_mismatch_shows_only_the_bits_that_are_used():
    wrong = rule(lambda a, b: (a + b, (a - -b) ^ ((a & b) == 255)))
    with pytest.raises(Mismatch, match="in the 8 bits that are used") as error:
        compile_design(rewritten(design(lambda a, b: (a + b).wrap(U8), a=U8, b=U8), wrong))
    assert (error.value.expected, error.value.actual) == ({"value": 254}, {"value": 255})


def wrong_from_cycle_5000(a, b):
    count = Reg(UInt(16))
    count.drive((count + 1).wrap(UInt(16)))
    return a | b, a ^ b ^ (a & b) ^ (count == 5000)


def wrong_for_one_sum(a, b):
    return a | b, a ^ b ^ (a & b) ^ (5 * a + b == 12345678901)


def wrong_in_c(a, b):
    source = "unsigned f(unsigned a, unsigned b) { return (a | b) + (a == 1234567891u); }"
    f = ExternalFunction("f", [a.type, b.type], a.type, source=source)

    @externmodule
    class Cell:
        x = Input(a.type)
        z = Input(b.type)
        y = Output(a.type)

        @reference
        def model(self):
            self.y.drive(f(self.x, self.z))

    return a | b, instance(Cell(), x=a, z=b).y


@pytest.mark.slow
@pytest.mark.parametrize(
    ("function", "is_it"),
    [
        (wrong_from_cycle_5000, lambda cycle, a, b: cycle == 5000),
        (wrong_for_one_sum, lambda cycle, a, b: 5 * a + b == 12345678901),
        (wrong_in_c, lambda cycle, a, b: a == 1234567891),
    ],
)
def test_the_test_of_an_undecided_rule_finds_a_rare_fault(function, is_it, monkeypatch):
    monkeypatch.setattr(proving, "SECONDS", 0)
    plain = design(lambda a, b: a | b, a=UInt(32), b=UInt(32))
    with pytest.raises(Mismatch) as error:
        compile_design(rewritten(plain, rule(function)))
    assert is_it(error.value.cycle, **error.value.inputs)


@rule
def negate_in_place(a, b):
    return a - b, a + (-b).wrap(b.type)


@pytest.mark.parametrize(
    "attempt",
    [
        lambda top, out: build(top, out=out),
        lambda top, out: Model(top),
        lambda top, out: Model(streamed(top), target="asic"),
        lambda top, out: check(top),
    ],
)
def test_a_rule_that_is_wrong_for_the_most_negative_input_is_refused(attempt, tmp_path):
    top = rewritten(design(lambda a, b: a - b, a=S8, b=SInt(32)), negate_in_place)
    with pytest.raises(Mismatch, match=r"wrong for a: SInt\(8\), b: SInt\(32\), as at ") as error:
        attempt(top, tmp_path)
    found = error.value
    assert found.inputs["b"] == -(2**31) and found.implementation == "negate_in_place"
    assert found.expected == {"value": found.inputs["a"] + 2**31}
    assert found.actual == {"value": found.inputs["a"] - 2**31}
    assert "@rule" in found.where.text and not list(tmp_path.iterdir())


def test_an_abs_that_keeps_its_sign_bit_is_refused():
    @rule
    def magnitude(a):
        return abs(a), mux(a[-1], (~a + 1).wrap(a.type), a)

    with pytest.raises(Mismatch) as error:
        compile_design(rewritten(design(abs, a=S8), magnitude))
    assert (error.value.inputs, error.value.actual) == ({"a": -128}, {"value": -128})


def test_a_rule_that_is_wrong_at_one_width_is_refused_only_there():
    @rule
    def doubled(a):
        width = a.type.width
        return a + a, (a << 1).wrap(UInt(width + (width != 13)))

    assert uses(rewritten(design(lambda a, b: a + a ^ b + b, a=UInt(12), b=UInt(14)), doubled))
    with pytest.raises(Mismatch, match=r"doubled is wrong for a: UInt\(13\)") as error:
        compile_design(rewritten(design(lambda a, b: a + a ^ b + b, a=U8, b=UInt(13)), doubled))
    assert error.value.inputs["a"] >= 2**12


def test_state_in_the_second_half_is_proved_over_time():
    @rule
    def tires(a):
        age = Reg(UInt(3))
        age.drive((age + 1).wrap(age.type))
        return a * 3, (a << 1) + mux(age == 5, 0, a)

    with pytest.raises(Mismatch, match="a delay changes the values") as error:
        compile_design(rewritten(design(lambda a: a * 3, a=U4), tires))
    assert error.value.cycle == 5 and len(error.value.trace["a"]) == 6


def test_a_precondition_of_what_is_placed_must_hold():
    @rule
    def choosy(a):
        require(a != 9, "not nine")
        return a * 3, (a << 1) + a

    with pytest.raises(Mismatch, match="a require or an ensure") as error:
        compile_design(rewritten(design(lambda a: a * 3, a=U4), choosy))
    assert error.value.inputs == {"a": 9}


def test_the_cache_follows_closures_and_models_and_saves_the_proof(monkeypatch, tmp_path):
    monkeypatch.setenv("HWGEN_CACHE", str(tmp_path))
    errors = {"rule": 0, "model": 0}

    @externmodule
    class Cell:
        a = Input(U8)
        y = Output(UInt(10))

        @reference
        def model(self):
            self.y.drive(4 * self.a - self.a + errors["model"] * (self.a == 7) & 1023)

    @rule
    def on_cell(a):
        return a * 3, instance(Cell(), a=a).y + errors["rule"] * (a == 8)

    top = rewritten(design(lambda a: a * 3, a=U8), on_cell)
    assert uses(top) == {"on_cell": 1}
    for part, wrong in (("rule", 8), ("model", 7)):
        with monkeypatch.context() as edited, pytest.raises(Mismatch, match=f"a={wrong}"):
            edited.setitem(errors, part, 1)
            compile_design(top)
    monkeypatch.setattr("hwgen.proof.prove_never", None)
    assert uses(top) == {"on_cell": 1}


@pytest.mark.slow
@pytest.mark.parametrize(("width", "verdict"), [(8, "all 65,536"), (16, "1,048,576")])
def test_an_undecided_rule_is_tested_and_the_build_says_so(width, verdict, monkeypatch, tmp_path):
    monkeypatch.setenv("HWGEN_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(proving, "SECONDS", 0)
    plain = design(lambda a, b: a - b, a=SInt(width), b=SInt(width))

    @rule
    def complemented(a, b):
        return a - b, (a ^ b) + ~((~a & b) << 1).wrap(SInt(width + 1)) + 1

    with pytest.warns(UserWarning, match="complemented is not proved"):
        manifest = build(rewritten(plain, complemented), out=tmp_path / "out").manifest
    assert manifest["rules"] == {"complemented": 1}
    assert manifest["rewrites"][0]["verdict"] == f"tested on {verdict} inputs"
    with pytest.raises(Mismatch) as error:
        compile_design(rewritten(plain, negate_in_place))
    assert error.value.inputs["b"] == -(2 ** (width - 1))


@pytest.mark.slow
def test_check_compares_a_placed_extern_with_its_verilog(tmp_path):
    verilog = tmp_path / "cell.sv"
    verilog.write_text(
        "module Cell(input [3:0] a, output [5:0] y); assign y = a == 11 ? 0 : 3 * a; endmodule"
    )

    @externmodule(verilog=verilog)
    class Cell:
        a = Input(U4)
        y = Output(UInt(6))

        @reference
        def model(self):
            self.y.drive(3 * self.a)

    top = rewritten(design(lambda a: a * 3, a=U4), rule(lambda a: (a * 3, instance(Cell(), a=a).y)))
    with pytest.raises(Mismatch, match="passes with the model of Cell, not the Verilog") as error:
        check(top, vectors=200, engine="python")
    assert error.value.inputs == {"a": 11}


def test_check_still_tries_the_implementations_of_a_module_that_a_match_merged():
    @module
    class Faulty(Product):
        @implementation("fpga")
        def wrong(self):
            self.y.drive(self.a * (self.b | 1))

    top = design(lambda a, b: instance(Faulty(), a=a, b=b).y + a, a=U8, b=U4)
    with pytest.raises(Mismatch) as error:
        check(rewritten(top, on_mac), vectors=50, engine="python")
    assert error.value.implementation == "Faulty.wrong"


def test_rules_that_never_finish_are_named():
    @rule
    def there(a):
        return a * 2, a + a

    @rule
    def back(a):
        return a + a, a * 2

    with pytest.raises(DesignError, match="the rules back and there never finish rewriting Top"):
        compile_design(rewritten(design(lambda a: a * 2 ^ a * 3, a=U4), triple, there, back))
    with pytest.raises(DesignError, match="the rule <lambda> never finishes"):
        compile_design(rewritten(Product(), rule(lambda a, b: (a * b, b * a))))
    with pytest.raises(Mismatch):
        compile_design(rewritten(Product(), rule(lambda a, b: (a * b, a * b + (a == 7)))))


def test_a_rule_that_only_adds_stages_does_so_once():
    top = rewritten(Product(), rule(lambda a, b: (a * b, stage(stage(a) * b))))
    assert assert_computes(top, int.__mul__, a=U8, b=U4).latency == 2


@pytest.mark.parametrize("attempt", [compile_design, Model, check])
def test_a_rule_that_matches_nowhere_is_an_error(attempt):
    with pytest.raises(DesignError, match="the rule triple matches nowhere in Top") as error:
        attempt(rewritten(design(lambda a: a * 5, a=U4), triple))
    assert "@rule" in error.value.where.text


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda a: a + 1, "must return two values"),
        (lambda a: (a, a), "first half of the rule <lambda> does nothing"),
        (lambda a, b: (a + 1, b), "first half of the rule <lambda> lacks b"),
        (lambda a: (delay(a) + 1, a), "has state, an instance, a table or a call"),
        (lambda *a: a, "each operand needs a plain parameter"),
        (on_mac.function, r"fits nowhere in Top, .* Mac.a is UInt\(8\), but the value needs"),
    ],
)
def test_a_malformed_rule_is_explained(function, message):
    with pytest.raises(DesignError, match=message):
        compile_design(rewritten(design(lambda a: a * a + 1, a=UInt(9)), rule(function)))


def test_rewritten_takes_only_rules():
    with pytest.raises(DesignError, match="abs is not a rule"):
        rewritten(Product(), abs)


# Latency, and a rewritten design as a design like any other


def accumulated(a):
    total = Reg(U8)
    total.drive((total * 3 + a * 3).wrap(U8))
    return total


def test_a_rule_with_latency_stays_out_of_a_feedback_loop():
    top = rewritten(design(accumulated, a=U4), late_triple)
    assert uses(top) == {"late_triple": 1} and "is in a feedback loop" in reasons(top)
    model = Model(top, engine="python")
    assert model(a=[1, 2, 3, 4]).y.tolist() == [0, 3, 15, 54] and model.latency == 1
    assert uses(rewritten(top, triple)) == {"late_triple": 1, "triple": 1}


@pytest.mark.parametrize(("latency", "used"), [(0, 0), (1, 0), (2, 1), (3, 1)])
def test_a_fixed_latency_is_kept(latency, used):
    top = rewritten(design(lambda a, b: a * b + a, latency, a=U8, b=U4), on_mac)
    if used:
        assert uses(top) == {"on_mac": 1} and compile_design(top).latency == latency
    else:
        with pytest.raises(DesignError, match=r"(?s)used nowhere.*no cycle to spare"):
            compile_design(top)


def test_a_rule_that_matches_only_in_a_loop_is_an_error():
    top = rewritten(design(accumulated, a=U4), rule(lambda a, b: (a + b, stage(a) + b)))
    with pytest.raises(DesignError, match=r"(?s)used nowhere.*is in a feedback loop"):
        compile_design(streamed(top, interval=8))


def test_the_clock_adds_stages_around_what_is_placed():
    def function(a, b, c):
        return (a * b + 1) * c

    types = {"a": U8, "b": U4, "c": UInt(24)}
    top = rewritten(design(function, **types), on_mac)
    assert assert_computes(top, function, "fpga.ecp5", 150, **types).latency > 2


def test_rules_go_through_wrappers_instances_and_use():
    plain = design(lambda a: 3 * a, a=U4)
    top = rewritten(plain, late_triple)
    assert top != plain and repr(top) == "rewritten(Top(), late_triple)"
    assert streamed(top) == rewritten(streamed(plain), late_triple)
    model = Model(streamed(top), engine="python")
    assert model.transfers(s_axis=[1, 15, 4], stall=0.5).m_axis.tolist() == [3, 45, 12]
    parent = design(lambda a: instance(top, a=a).y + a * 3, a=U4)
    for holder in (
        use(top, "reference"),
        parent,
        rewritten(accelerator(streamed(plain)), late_triple),
    ):
        assert uses(holder) == {"late_triple": 1}
    assert check(parent, vectors=20, engine="python").implementations == ("late_triple",)


@pytest.mark.parametrize("clock", [None, 100])
def test_an_interval_shares_the_cells_that_a_rule_places(clock):
    def dot(a, b):
        return sum((a ^ n) * (b ^ n) for n in range(4)) + 7

    def chain(a, b):
        return functools.reduce(lambda total, n: (a ^ n) * (b ^ n) + total, range(4), 7)

    top = rewritten(streamed(design(chain, a=U8, b=U4), interval=4), on_mac)
    compilation = Compilation(top, "fpga.ecp5", clock)
    placed = [n.attr.netlist for m in compilation.hardware.modules() for n in m.instances]
    assert compilation.rules.counts == {"on_mac": 4} and sum(bool(m.extern) for m in placed) == 1
    rows = {"a": [1, 200, 255], "b": [3, 15, 0]}
    model = Model(top, target="fpga.ecp5", clock_mhz=clock)
    assert model.transfers(s_axis=rows).m_axis.tolist() == list(map(dot, *rows.values()))


def test_a_rewritten_design_pickles():
    top = rewritten(Sad(pixels=2), on_sad_cell)
    assert pickle.loads(pickle.dumps(top)) == top


def test_explore_tries_each_rule_on_and_off():
    top = rewritten(design(lambda c, a: mux(c, a - 9, a + 9) ^ 3 * a, c=Bit, a=U8), triple)
    found = candidates(lambda _: top, Choices("asic"), {}, [None], [None], [True])
    tried = {frozenset(n for n, c in chosen.use.items() if c == "on"): d for chosen, d in found}
    assert len(tried) == 4
    for names, candidate in tried.items():
        assert set(uses(candidate, "asic")) == names


@pytest.mark.slow
def test_the_command_line_keeps_the_rules_and_counts_them(cli, tmp_path):
    status, printed = cli("build", "designs/sad.py", "-p", "pixels=3", "--out", tmp_path)
    assert status == 0 and "The rule on_sad_cell has 3 uses, proved." in printed
    assert json.loads((tmp_path / "manifest.json").read_text())["rules"] == {"on_sad_cell": 3}
    status, printed = cli("build", "designs/sad.py", "--use", "on_sad_cell=off", "--out", tmp_path)
    assert status == 0 and "sad_cell.sv" not in printed
    status, printed = cli("build", "designs/sad.py", "--use", "on_sad=off", "--out", tmp_path)
    assert status == 2 and "did you mean 'on_sad_cell'?" in printed


# The targets' own


def rotated(c, a, b):
    y = Wire(S8)
    with when(c):
        y.drive((a - (b >> 2)).wrap(S8))
    with otherwise():
        y.drive((a + (b >> 2)).wrap(S8))
    return y


def test_an_adder_and_a_subtractor_are_one_by_default_and_two_in_the_reference():
    types = {"c": Bit, "a": S8, "b": S8}
    top = design(rotated, **types)
    assert uses(top) == {"one_adder": 1} and count(top, ops.ADD) == 1
    assert uses(top, None) == uses(use_within(top, {"one_adder": "off"})) == {}
    expected = lambda c, a, b: S8.wrap(a - (b >> 2) if c else a + (b >> 2))  # noqa: E731
    assert_computes(top, expected, "asic", **types)


@pytest.mark.parametrize(
    ("adds", "subtracts"), [((0,), (1,)), ((3,), (2,)), ((0, 3), (1, 2)), ((2,), ()), ((), (1, 5))]
)
def test_the_cases_of_a_switch_share_one_adder(adds, subtracts):
    """No values stand for the default case."""

    def alu(op, a, b):
        y = Wire(U8)
        y.drive(0)
        cases = [((7,), a & b), (adds, b + a), (subtracts, a - b)]
        with switch(op):
            for values, value in sorted(cases, key=lambda one: not one[0]):
                with case(*values) if values else default():
                    y.drive(value.wrap(U8))
        return y

    top = design(alu, op=UInt(3), a=U8, b=U8)
    assert uses(top) == {"one_adder": 1}
    results = {7: 8} | dict.fromkeys(adds, 21) | dict.fromkeys(subtracts, 253)
    other = 21 if not adds else 253 if not subtracts else 0
    given = Model(top, target="generic", engine="python")(op=range(8), a=9, b=12).y
    assert given.tolist() == [results.get(op, other) for op in range(8)]


def test_the_targets_own_rule_takes_no_match_from_the_designs():
    @rule
    def late_difference(a, b):
        return a - b, stage(a - b)

    top = rewritten(design(rotated, c=Bit, a=S8, b=S8), late_difference)
    assert uses(top) == {"late_difference": 1}


def test_a_rule_takes_the_place_of_the_targets_own_of_that_name():
    @rule(when=lambda c, a, b: a.type.signed)
    def one_adder(c, a, b):
        return mux(c, a - b, a + b), a + (b ^ -c) + c

    plain = design(lambda c, a, b: rotated(c, a, b) ^ mux(c, b[:] - 9, b[:] + 9), c=Bit, a=S8, b=S8)
    assert uses(plain) == {"one_adder": 2} and uses(rewritten(plain, one_adder)) == {"one_adder": 1}


def test_the_targets_own_rule_keeps_a_named_signal():
    top = design(lambda c, a, b: mux(c, a - b, (a + b).named("total")), c=Bit, a=U4, b=U4)
    model = Model(top, target="fpga", probes=["total"], engine="python")
    assert model(c=[1], a=[7], b=[2])["total"].tolist() == [9]


def test_the_targets_own_rule_gives_way_to_the_clock():
    def tracking(x):
        level = Reg(SInt(32))
        level.drive(mux(x < level, level - x, level + x).wrap(level.type))
        return level

    top = design(tracking, x=SInt(32))
    found = set()
    for mhz in range(60, 200, 10):
        try:
            compile_design(use_within(top, {"one_adder": "off"}), "fpga.ecp5", mhz)
        except DesignError:
            break
        found.add(bool(uses(top, "fpga.ecp5", mhz)))
    assert found == {True, False}


def test_a_multiply_add_with_a_pre_adder_takes_one_dsp48():
    def function(a, d, b, c):
        return c + b * (a + d)

    types = {"a": SInt(24), "d": UInt(16), "b": SInt(18), "c": SInt(47)}
    top = design(function, **types)
    assert uses(top, "fpga.xc7") == {"dsp48_preadder": 1} and uses(top, "fpga.ecp5") == {}
    assert not compile_design(top, "fpga.xc7").clocked
    assert uses(design(function, **types | {"a": SInt(25)}), "fpga.xc7") == {}
    assert assert_computes(top, function, "fpga.xc7", **types).latency == 0
    registered = rewritten(top, dsp48_preadder_registered)
    assert assert_computes(registered, function, "fpga.xc7", **types).latency == 2
