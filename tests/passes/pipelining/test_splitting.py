"""Operations that are split keep Python's values, and their parts fit the clock."""

import operator
from itertools import product
from random import Random

import pytest

from hwgen import Array, Input, Memory, Model, Output, SInt, UInt, array, module, reference
from hwgen.compiler import compile_design
from hwgen.ir import ops
from hwgen.passes import flatten

CLOCKS = [
    # Two operand widths for each. The faster the clock, the more parts a bit takes.
    ("fpga.ecp5", 200, 37, 19),
    ("fpga.ecp5", 400, 6, 5),
    ("fpga.xc7", 150, 35, 20),
    ("fpga.ice40", 70, 18, 9),
    ("asic", 1500, 20, 11),
    ("asic", 4000, 7, 4),
]
TABLE = [(n * n * 37) % 251 - 100 for n in range(300)]

# Each is written once, for signals and for ints, unless the second form is given.
OPERATIONS = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "square": lambda a, b: b * b,
    "by_constants": lambda a, b: a * -0x1234_5678_9ABC_DEF1 + b * 7 - b * -33,
    "low_product": (lambda a, b: (a * b).wrap(UInt(21)), lambda a, b: a * b % 2**21),
    "divide": (operator.floordiv, lambda a, b: a // b if b else 0),
    "remainder": (operator.mod, lambda a, b: a % b if b else 0),
    "over_constants": lambda a, b: a // 7 + b // -10,
    "modulo_constants": lambda a, b: a % 1000 + b % -3,
    "order": lambda a, b: (a < b) + 2 * (a <= b) + 4 * (a == b) + 8 * (b != 5),
    "left": (lambda a, b: a << b[:5], lambda a, b: a << b % 32),
    "right": (lambda a, b: a >> b[:9], lambda a, b: a >> b % 512),
    "far_left": (lambda a, b: a[:20].shl(b[:7]), lambda a, b: (a << b % 128) % 2**20),
    "parity": (lambda a, b: a[:33].parity(), lambda a, b: (a % 2**33).bit_count() % 2),
    "popcount": (lambda a, b: a[:33].popcount(), lambda a, b: (a % 2**33).bit_count()),
    "zeros": (lambda a, b: a[:33].leading_zeros(), lambda a, b: 33 - (a % 2**33).bit_length()),
    "select": (
        lambda a, b: array([a[k : k + 8] for k in range(21)])[b[:5]],
        lambda a, b: (a >> b % 32) % 256 if b % 32 < 21 else 0,
    ),
    "table": (
        lambda a, b: Memory(SInt(9), len(TABLE), TABLE)[b[:9]],
        lambda a, b: TABLE[b % 512] if b % 512 < len(TABLE) else 0,
    ),
}


def form(name, which):
    forms = OPERATIONS[name]
    return forms[which] if isinstance(forms, tuple) else forms


@module
class Operations:
    a_type: UInt | SInt
    b_type: UInt | SInt
    names: tuple[str, ...] = tuple(OPERATIONS)

    a = Input(lambda p: p.a_type)
    b = Input(lambda p: p.b_type)
    y = Output(lambda p: Array(SInt(150), len(p.names)))

    @reference
    def definition(self):
        self.y.drive([form(name, 0)(self.a, self.b) for name in self.names])


def samples(type, random, count):
    least = -(2 ** (type.width - 1)) if type.signed else 0
    most = least + 2**type.width - 1
    values = [least, most, 0, 1, 5, -1 if type.signed else most - 1]
    values += [random.randint(least, most) >> random.choice([0, 0, 9, 20]) for _ in range(count)]
    return random.choices(values, k=count)


@pytest.mark.slow
@pytest.mark.parametrize(("target", "mhz", "wide", "narrow"), CLOCKS)
def test_split_operations_give_pythons_values(target, mhz, wide, narrow):
    random = Random(f"{target} {mhz}")
    for types in (UInt(wide), UInt(narrow)), (SInt(wide), random.choice([SInt, UInt])(narrow)):
        model = Model(
            Operations(a_type=types[0], b_type=types[1]), target=target, clock_mhz=mhz, engine="cpu"
        )
        a, b = (samples(type, random, 300) for type in types)
        assert model.latency > 3
        for name, found in zip(OPERATIONS, model(a=a, b=b).y.T.tolist()):
            assert found == [form(name, 1)(x, y) for x, y in zip(a, b)], name


@pytest.mark.parametrize("target", ["fpga.ecp5", "fpga.xc7"])
def test_registered_multipliers_simulate(target):
    names, random = ("multiply", "low_product"), Random(1)
    design = Operations(a_type=SInt(40), b_type=UInt(20), names=names)
    mhz = {"fpga.ecp5": 200, "fpga.xc7": 300}[target]
    assert compile_design(design, target, mhz).instances
    a, b = samples(SInt(40), random, 50), samples(UInt(20), random, 50)
    found = Model(design, target=target, clock_mhz=mhz, engine="icarus")(a=a, b=b).y
    assert found.tolist() == [[x * y, x * y % 2**21] for x, y in zip(a, b)]


def multipliers(target, mhz, a_type, b_type):
    design = Operations(a_type=a_type, b_type=b_type, names=("multiply",))
    return sum(node.op is ops.MUL for node in flatten(compile_design(design, target, mhz)).nodes)


def test_a_wide_product_takes_the_fewest_blocks():
    assert multipliers("fpga.ecp5", 150, UInt(72), UInt(72)) == 16
    assert multipliers("fpga.ecp5", 150, SInt(35), SInt(35)) == 4
    assert multipliers("fpga.xc7", 300, SInt(35), SInt(49)) == 4


def test_past_the_blocks_rate_a_product_is_made_of_logic():
    assert multipliers("fpga.ecp5", 300, UInt(16), UInt(16)) == 0


def orders(a, b, low=lambda x, bits: x % 2**bits):
    tests = a - 3 <= b, a < b, a > b, a <= 77, a < -77, a >= -45, a > 45, b >= 21, b <= 21
    tests += a < -76, a <= 75, a >= -44, a > 43, low(a, 7) < low(b, 6), low(a, 8) < 100
    return sum(test << place for place, test in enumerate(tests))


@pytest.mark.parametrize("b_type", [SInt(6), UInt(6)])
def test_a_comparison_that_becomes_a_difference_keeps_its_value(b_type):
    @module
    class Orders:
        a, b, y = Input(SInt(8)), Input(b_type), Output(UInt(15))

        @reference
        def definition(self):
            self.y.drive(orders(self.a, self.b, lambda x, bits: x[:bits]))

    nodes = compile_design(Orders(), "fpga.ecp5", 200).nodes
    assert not any(node.op in (ops.LT, ops.LE) for node in nodes)
    least = -32 * b_type.signed
    a, b = zip(*product(range(-128, 128), range(least, least + 64, 5)), (21, 21), (20, 20))
    model = Model(Orders(), target="fpga.ecp5", clock_mhz=200, engine="python")
    assert model(a=a, b=b).y.tolist() == list(map(orders, a, b))
