"""Rules that are wrong, endless or malformed."""

import pytest

from hwgen import (
    DesignError,
    ExternalFunction,
    Input,
    Mismatch,
    Model,
    Output,
    Reg,
    SInt,
    UInt,
    build,
    check,
    delay,
    externmodule,
    implementation,
    instance,
    module,
    mux,
    reference,
    require,
    rewritten,
    rule,
    stage,
    streamed,
)
from hwgen.compiler import compile_design
from hwgen.compiler.rules import proving
from tests.compiler.rules.parts import (
    S8,
    U4,
    U8,
    Product,
    assert_computes,
    design,
    on_mac,
    triple,
    uses,
)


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
